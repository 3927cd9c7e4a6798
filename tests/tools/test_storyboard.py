import jupytext
import pytest
from nbformat import v4

from tools import lessons
from tools.site.storyboard import storyboard, storyboard_of

STORY = ["symptom", "cause", "fix", "proof", "recap"]
SLIDE = '# %% [markdown] tags=["slide", "cause"]\n# ## Why\n\n'


def solution_of(*pairs):
    """A stored solution, from each code cell's text and what it printed."""
    cells = []
    for code, printed in pairs:
        cells.append(v4.new_code_cell(code, outputs=[v4.new_output("stream", text=printed)]))
    return v4.new_notebook(cells=cells)


def slides_of(text, *pairs):
    return storyboard(jupytext.reads(text, fmt="py:percent"), solution_of(*pairs))


@pytest.mark.parametrize("source", lessons.sources(), ids=lambda path: path.stem[:2])
def test_each_deck_tells_the_story_in_15_to_20_slides(source):
    steps = ["question", *(slide.step for slide in storyboard_of(source))]
    assert steps[-1] == "recap", "Tag this lesson's slides: see CONTRIBUTING.md."
    assert "predict" in steps
    if not source.name.startswith("00"):  # The tour has nothing to fix.
        assert 15 <= len(steps) <= 20
        assert [step for step in dict.fromkeys(steps) if step in STORY] == STORY


def test_slides_leave_no_trace_in_the_notebooks(tmp_path):
    head = "# ---\n# jupyter:\n#   lesson: {teaching_minutes: 1, exercise_minutes: 1}\n# ---\n\n"
    head += "# %% [markdown]\n# # 99 · Title\n\n"
    plain = '# %%\nx = 1\n\n# %% tags=["setup"]\ny = 2\n'
    tagged = '# %% tags=["slide-code"] excerpt=["x", "x"]\nx = 1\n\n'
    tagged += '# %% tags=["setup", "slide-output"]\ny = 2\n'
    (tmp_path / "99_plain.py").write_text(head + plain, "utf-8")
    (tmp_path / "99_tagged.py").write_text(head + SLIDE + tagged, "utf-8")
    for solution in (False, True):
        expected = lessons.generate(tmp_path / "99_plain.py", solution=solution)
        assert lessons.generate(tmp_path / "99_tagged.py", solution=solution) == expected


def test_a_slide_shows_what_is_tagged_and_its_notes_are_the_prose_around_it():
    text = "# %% [markdown]\n# Earlier.\n#\n# ## The cause\n#\n# Look.\n\n"
    text += '# %% [markdown] tags=["slide", "predict"]\n# ## What?\n#\n# ---\n#\n# One.\n\n'
    text += '# %%\nhidden = 1\n\n# %% tags=["slide-code", "slide-output"]\nprint(hidden)\n\n'
    text += "# %% [markdown]\n# It printed.\n#\n# ## The fix\n#\n# Later.\n"
    (slide,) = slides_of(text, ("hidden = 1", ""), ("print(hidden)", "1"))
    (exhibit,) = slide.exhibits
    assert (slide.step, slide.above.strip(), slide.below.strip()) == ("predict", "## What?", "One.")
    assert (exhibit.code, exhibit.outputs[0].text) == ("print(hidden)", "1")
    assert slide.notes.strip() == "## The cause\n\nLook.\n\nIt printed."


@pytest.mark.parametrize(
    ("options", "code", "shown"),
    [
        ("", "x = 1\nassert (\n    x\n)\nx", "x = 1\nx"),
        ("", 'with expect_error(KeyError, "a"):\n    if x:\n        x["a"]', 'if x:\n    x["a"]'),
        (
            ' excerpt=["for", "x()"]',
            "def f():\n    x()\n    for _ in y:\n        x()\n    z()",
            "for _ in y:\n    x()",
        ),
        (
            "",
            "def f():\n    # BEGIN ANSWER\n    return 7\n    # END ANSWER",
            "def f():\n    return ...  # your code here",
        ),
    ],
)
def test_code_is_shown_without_scaffolding_or_answers(options, code, shown):
    (slide,) = slides_of(f'{SLIDE}# %% tags=["slide-code"]{options}\n{code}\n')
    assert slide.exhibits[0].code == shown


def test_two_cells_with_the_same_code_each_show_their_own_output():
    text = SLIDE + '# %% tags=["slide-output"]\nnext(batches)\n\n' * 2
    (slide,) = slides_of(text, ("next(batches)", "first"), ("next(batches)", "second"))
    assert [exhibit.outputs[0].text for exhibit in slide.exhibits] == ["first", "second"]


def test_outputs_are_found_in_a_solution_that_is_a_few_edits_behind():
    codes = ["describe(batch)", "import added", "print(total, count)", "describe(batch)"]
    text = SLIDE
    for code in codes:
        text += (
            f"# %%\n{code}\n\n" if "added" in code else f'# %% tags=["slide-output"]\n{code}\n\n'
        )
    stored = [("removed = 1", "no"), ("describe(batch)", "first")]
    stored += [("print(total)", "edited"), ("describe(batch)", "second")]
    (slide,) = slides_of(text, *stored)
    assert [exhibit.outputs[0].text for exhibit in slide.exhibits] == ["first", "edited", "second"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (SLIDE.replace('"cause"', '"reason"'), "needs one more tag, out of background"),
        (SLIDE.replace("## Why", "Why"), "must begin with a heading"),
        (SLIDE + '# %% tags=["slide-cod"]\nx\n', "It can have slide-code or slide-output"),
        (SLIDE + '# %% tags=["slide-output"]\nx\n', "run make notebooks"),
        (SLIDE + '# %% tags=["slide-code"] excerpt=["x", "gone"]\nx\n', "names 'gone'"),
        (SLIDE + '# %% tags=["slide-code"] excerpt="xy"\nx\ny\n', "a list of two strings"),
        (SLIDE + '# %% [markdown] tags=["slide-table"]\n# Words.\n', "and no table"),
        ('# %% tags=["slide-code"]\nx\n\n' + SLIDE, "before any slide begins"),
    ],
)
def test_a_slip_in_the_tags_is_named(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        slides_of(text, ("something_else()", "printed"))


def test_an_untagged_lesson_has_no_slides_and_no_error():
    assert slides_of("# %%\nx = 1\n") == []
