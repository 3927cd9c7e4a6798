"""Which version a learner began from, and what an update then says, on lessons of a cell or two."""

import json
from pathlib import Path

import pytest
from nbformat import v4

from course_utils.cli.update import originals, update

NAME = Path("99_new.ipynb")


def lesson(version, *sources):
    cells = [v4.new_code_cell(source, id=f"cell-{n}") for n, source in enumerate(sources)]
    return v4.new_notebook(cells=cells, metadata={"lesson": {"version": version}})


def saved(notebook, path):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(notebook), "utf-8")
    return path


def hand_out(notebook, folder, name=NAME):
    originals.remember(folder, name, saved(notebook, folder / "course.json"))


def began_from(folder, mine, name=NAME):
    original, is_known = originals.find_original(folder, name, mine, lesson("new", "n"))
    return originals.version_of(original), is_known


@pytest.mark.parametrize(
    ("mine", "expected"),
    [
        (lesson("one", "b", "c"), ("one", True)),
        (lesson("two", "a"), ("two", True)),
        (lesson("new", "a"), ("new", True)),
        (lesson("other", "b", "c"), ("two", False)),
        (lesson("other", "a"), ("one", False)),
        (lesson("other", "n"), ("new", False)),
    ],
)
def test_the_original_is_found_by_its_version_or_else_by_its_cells(tmp_path, mine, expected):
    hand_out(lesson("one", "a", "b"), tmp_path)
    hand_out(lesson("two", "b", "c"), tmp_path)
    assert began_from(tmp_path, mine) == expected


def test_a_lesson_is_not_compared_with_its_solution_or_with_another_lesson(tmp_path):
    hand_out(lesson("one", "a"), tmp_path, "solutions" / NAME)
    hand_out(lesson("one", "a"), tmp_path, Path("98_other.ipynb"))
    assert began_from(tmp_path, lesson("one", "a")) == ("new", False)
    assert began_from(tmp_path, lesson("one", "a"), "solutions" / NAME) == ("one", True)


def test_an_original_is_kept_without_outputs_and_a_damaged_one_is_passed_over(tmp_path):
    notebook = lesson("one", "a")
    notebook.cells[0].outputs = [v4.new_output("stream", text="a large picture")]
    hand_out(notebook, tmp_path)
    kept = tmp_path / ".originals/99_new.one.json"
    assert "a large picture" not in kept.read_text()
    kept.write_text("{")
    assert began_from(tmp_path, notebook) == ("new", False)


def said_of(mine, folder, name=NAME):
    """What an update says, where the course changed `x = 1` to `x = 2`."""
    (folder / ".progress").mkdir()
    hand_out(lesson("one", "x = 1"), folder, name)
    saved(mine, folder / name)
    return update(folder, name, saved(lesson("two", "x = 2"), folder / "course.json"))


BACKUP = Path("backups/99_new.before-update-1.ipynb")
KEPT = f"99_new.ipynb: your work is kept, and so is the old file: {BACKUP}"


@pytest.mark.parametrize(
    ("mine", "said"),
    [
        (lesson("one", "x = 1"), "99_new.ipynb"),
        (lesson("one", "x = 1", "mine()"), KEPT),
        (
            lesson("one", "x = 3"),
            f'{KEPT}; you and the course both changed it: look for "Update note" (1)',
        ),
        (
            lesson("other", "x = 1", "mine()"),
            f"{KEPT}; its version is unknown, so all that differs from the course's is kept",
        ),
    ],
)
def test_an_update_says_only_what_applies(tmp_path, mine, said):
    assert said_of(mine, tmp_path) == said


def test_a_cell_that_only_changed_its_type_is_work_too(tmp_path):
    mine = lesson("one")
    mine.cells = [v4.new_raw_cell("x = 1")]
    assert said_of(mine, tmp_path) == KEPT


def test_a_solution_is_backed_up_apart_from_its_lesson(tmp_path):
    said_of(lesson("one", "x = 1", "mine()"), tmp_path, "solutions" / NAME)
    assert (tmp_path / "backups/solutions/99_new.before-update-1.ipynb").is_file()


def test_the_learners_choice_of_kernel_stays_and_the_version_is_the_new_one(tmp_path):
    mine = lesson("one", "x = 1")
    mine.metadata.kernelspec = {"name": "mine"}
    saved(mine, tmp_path / NAME)
    new = lesson("two", "x = 1")
    new.metadata.update(kernelspec={"name": "python3"}, added=True)
    update(tmp_path, NAME, saved(new, tmp_path / "course.json"))
    metadata = json.loads((tmp_path / NAME).read_bytes())["metadata"]
    assert metadata == {"lesson": {"version": "two"}, "kernelspec": {"name": "mine"}, "added": True}


@pytest.mark.parametrize(("name", "ticks"), [(NAME, ["99-a"]), ("solutions" / NAME, [])])
def test_the_ticks_in_a_solution_are_not_the_learners(tmp_path, name, ticks):
    mine = lesson("one", "x = 1")
    mine.cells[0].outputs = [v4.new_output("display_data", {"text/plain": "✓ 99-a: right"})]
    said_of(mine, tmp_path, name)
    assert [path.name for path in (tmp_path / ".progress").iterdir()] == ticks
