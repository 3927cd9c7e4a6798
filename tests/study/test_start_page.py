"""What a learner is shown of their progress, in a course of three lessons."""

import pytest

from course_utils.study import progress
from course_utils.study.catalogue import Lesson

LESSONS = [
    Lesson("00_a.ipynb", "00 · The `first`", 10, ("00-one",)),
    Lesson("01_b.ipynb", "01 · The second", 45, ("01-two", "01-two-more", "01-three")),
    Lesson("06_c.ipynb", "06 · The third", 100, ("06-four",)),
]


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setattr(progress, "lessons", lambda: LESSONS)
    (tmp_path / ".progress").mkdir()
    progress.record(tmp_path, "00-one", "right")
    progress.record(tmp_path, "01-two", "right")
    progress.record(tmp_path, "01-two-more", "wrong")
    return tmp_path


def page(folder):
    return (folder / "START_HERE.md").read_text("utf-8")


def test_start_lists_each_lesson_under_its_part_with_the_right_answers(folder):
    assert progress.as_text(folder) == [
        "",
        "The core: five errors",
        "  00 The first                                 10 min   1 of 1 right  00-one",
        "  01 The second                                45 min   1 of 3 right  01-two",
        "",
        "Speed and scale",
        "  06 The third                                100 min   0 of 1 right",
        "",
        "2 of 5 exercises right.",
    ]


def test_the_page_marks_each_exercise_under_its_lesson_and_part(folder):
    text = page(folder).replace("&nbsp;", " ").replace(" &ensp;", ",").replace(" &emsp;", ":")
    assert text[text.index("## ") :].splitlines()[:9] == [
        "## The core: five errors",
        "",
        "- **[00 · The `first`](00_a.ipynb)** (10 min): ✓ one",
        "- **[01 · The second](01_b.ipynb)** (45 min): ✓ two, ✗ two-more, ○ three",
        "",
        "## Speed and scale",
        "",
        "- **[06 · The third](06_c.ipynb)** (100 min): ○ four",
        "",
    ]


def test_the_next_lesson_is_the_first_with_an_exercise_that_is_not_right(folder):
    progress.record(folder, "01-three", "right")
    assert "**3 of 5 exercises right.** Next: **[01 · The second](01_b.ipynb)**" in page(folder)
    progress.record(folder, "01-two-more", "right")
    assert "Next: **[06 · The third]" in page(folder)


def test_a_damaged_record_counts_as_not_attempted(folder):
    (folder / ".progress/00-one").write_bytes(b"\xff")
    assert progress.as_text(folder)[-1] == "1 of 5 exercises right."


def test_a_note_below_the_seal_is_kept_too(folder):
    edited = page(folder) + "my note\n"
    (folder / "START_HERE.md").write_text(edited, "utf-8")
    progress.write_start_page(folder)
    assert (folder / "START_HERE.edited-1.md").read_text("utf-8") == edited
    assert "my note" not in page(folder)


def test_only_ticks_are_adopted_from_outputs_and_they_replace_no_verdict(folder):
    shown = [["✓ 01-three", ": right"], "✓ 01-two-more: right", "✗ 06-four: not right yet"]
    outputs = [{"data": {"text/plain": text}} for text in [*shown, "✓ 06-four: right, it said"]]
    progress.adopt_verdicts(folder, [{}, {"outputs": [{"text": "printed"}, *outputs]}])
    records = {path.name: path.read_text() for path in (folder / ".progress").iterdir()}
    assert records == {
        "00-one": "right",
        "01-two": "right",
        "01-two-more": "wrong",
        "01-three": "right",
    }
