"""`start --update`, on notebooks of format 1 exactly as they were released."""

import copy
import json
import os
import random
import stat
from pathlib import Path

import nbformat
import pytest
from nbformat import v4

from course_utils.cli import main
from course_utils.cli.update import originals, update
from course_utils.cli.update.merge import merge
from course_utils.teaching import check
from tests.cli.small_course import use_small_course
from tests.kernels import printed
from tools import lessons
from tools.build_notebooks import execute

RELEASED = sorted(Path(__file__).with_name("released").glob("*.json"))


@pytest.fixture
def course(monkeypatch, tmp_path_factory):
    return use_small_course(monkeypatch, tmp_path_factory)


def start(folder, *flags):
    assert main(["start", str(folder), "--no-launch", *flags]) == 0


def worked_on(released, folder, edit=lambda notebook: None):
    notebook = nbformat.read(released, 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace("...  # your code here", "helper('é')")
        cell.source = cell.source.replace("PHOTOS = None", "PHOTOS = '~/pets'")
    edit(notebook)
    nbformat.write(notebook, path := folder / f"{released.stem}.ipynb")
    return path


def exercises(notebook):
    return [cell for cell in notebook.cells if "exercise" in lessons.tags(cell)]


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: path.stem)
def test_answers_settings_and_added_cells_carry_over_and_the_old_file_stays(
    course, tmp_path, released
):
    def add_cells(notebook):
        at = notebook.cells.index(exercises(notebook)[1])
        notebook.cells.insert(at, v4.new_code_cell("def helper(x): return x"))
        notebook.cells.append(v4.new_markdown_cell("my own note"))

    path = worked_on(released, tmp_path, add_cells)
    before, old = path.read_bytes(), nbformat.read(path, 4)
    start(tmp_path)
    assert path.read_bytes() == before
    for _ in range(2):  # The second finds nothing to do.
        start(tmp_path, "--update")
    (kept,) = tmp_path.glob("backups/**/*.ipynb")
    new, current = nbformat.read(path, 4), nbformat.read(lessons.NOTEBOOKS / path.name, 4)
    nbformat.validate(new)
    assert kept.read_bytes() == before and new.metadata == current.metadata
    assert [c.source for c in exercises(new)] == [c.source for c in exercises(old)]
    sources = [cell.source for cell in new.cells]
    assert len(sources) == len(current.cells) + 2 and "my own note" in sources
    assert sources.index("def helper(x): return x") < sources.index(exercises(new)[1].source)
    assert not any("PHOTOS = None" in source for source in sources)


def without_its_check(notebook):
    cell = exercises(notebook)[1]
    cell.source = cell.source.partition("check(")[0]


def copied(notebook):
    cell = exercises(notebook)[1]
    notebook.cells.insert(
        notebook.cells.index(cell) + 1, v4.new_code_cell(cell.source + " # again")
    )


def saved_elsewhere(notebook):
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"x{number}", {}
        cell.source = cell.source.replace('check("01-pad"', "check( '01-pad'")


@pytest.mark.parametrize("edit", [without_its_check, copied, saved_elsewhere])
def test_no_answer_is_lost_however_the_notebook_was_rearranged(course, tmp_path, edit):
    path = worked_on(RELEASED[0], tmp_path, edit)
    answers = [cell.source for cell in nbformat.read(path, 4).cells if "helper(" in cell.source]
    start(tmp_path, "--update")
    sources = [cell.source for cell in nbformat.read(path, 4).cells]
    assert [source for source in sources if "helper(" in source] == answers
    assert not any("your code here" in source for source in sources)


def test_an_earlier_backup_and_a_damaged_notebook_are_left_alone(course, tmp_path):
    worked_on(RELEASED[0], tmp_path)
    (tmp_path / "backups").mkdir()
    names = ("backups/01_collate_fn.before-update-1.ipynb", "02_detection_targets.ipynb")
    for name in names:
        (tmp_path / name).write_text("mine")
    start(tmp_path, "--update")
    assert all((tmp_path / name).read_text() == "mine" for name in names)
    assert (tmp_path / "backups/01_collate_fn.before-update-2.ipynb").exists()


# The archive holds lessons 00 to 13. Later ones have only ever been handed out by `start`.
NAMES = [Path(path.name) for path in sorted(lessons.NOTEBOOKS.glob("*.ipynb"))[:14]]


def latest_release(name):
    *_, notebook = originals.released(Path(name))
    return nbformat.reads(json.dumps(notebook), 4)


def cell_with(notebook, text):
    return next(cell for cell in notebook.cells if text in cell.source)


def updated(notebook, folder, name):
    """The notebook after an update, and what was said of it."""
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / ".progress").mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(notebook), "utf-8")
    said = update(folder, Path(name), lessons.NOTEBOOKS / name)
    result = nbformat.read(folder / name, 4)
    nbformat.validate(result)
    assert len({cell["id"] for cell in json.loads((folder / name).read_bytes())["cells"]}) == len(
        result.cells
    )
    return result, said


EDITS = ["insert", "append", "replace", "add", "delete", "move", "split", "all"]


def edit_at_random(notebook, rng):
    """Type into cells, add, delete, move and split them. Each line typed has "MINE" in it."""
    for number in range(rng.randint(1, 12)):
        at = rng.randrange(len(notebook.cells))
        cell = notebook.cells[at]
        lines = cell.source.split("\n")
        line = rng.randrange(len(lines))
        typed = rng.choice(["# MINE {} é", "MINE_{} = device", "import os  # MINE {}", "MINE {} ("])
        typed = typed.format(number)
        action = rng.choice(EDITS)
        if action == "insert":
            lines.insert(line, typed)
        elif action == "append":
            lines[line] += f"  # MINE {number}"
        elif action == "replace":
            lines[line] = typed
        elif action == "all":
            lines = [typed]
        elif action == "add":
            notebook.cells.insert(at, rng.choice([v4.new_code_cell, v4.new_markdown_cell])(typed))
        elif action == "delete":
            del notebook.cells[at]
        elif action == "move":
            notebook.cells.insert(rng.randrange(len(notebook.cells)), notebook.cells.pop(at))
        else:
            notebook.cells.insert(at + 1, v4.new_code_cell("\n".join([typed, *lines[line:]])))
            lines = lines[:line]
        cell.source = "\n".join(lines)
    if rng.random() < 0.4:  # As some editors do.
        for number, cell in enumerate(notebook.cells):
            cell.update(id=f"x{number}", metadata={})


def typed_lines(notebook):
    return [line for cell in notebook.cells for line in cell.source.split("\n") if "MINE" in line]


@pytest.mark.parametrize("name", NAMES, ids=str)
def test_every_line_that_the_learner_wrote_is_still_there_in_order(tmp_path, name):
    current = nbformat.read(lessons.NOTEBOOKS / name, 4)
    releases = list(originals.released(name))
    rng = random.Random(name.stem)
    notebook = nbformat.reads(json.dumps(rng.choice(releases)), 4)
    edit_at_random(notebook, rng)
    result, _ = updated(notebook, tmp_path, name)
    assert typed_lines(result) == typed_lines(notebook)
    assert len(result.cells) >= len(current.cells)


def test_that_holds_too_for_many_small_lessons_which_the_course_changed_as_freely():
    sources = ["import os", "device = 0", "a = 1\nb = a\nshow(a, b)", "def f(x):\n    return x + b"]
    sources += ["c = f(a)\nshow(c)", "show(c)", "for n in c:\n    show(n)"] * 3
    original = v4.new_notebook(cells=[v4.new_code_cell(source) for source in sources])
    for seed in range(60):
        rng = random.Random(seed)
        mine = copy.deepcopy(original)
        edit_at_random(mine, rng)
        new = copy.deepcopy(original)
        edit_at_random(new, rng)
        for cell in new.cells:
            cell.source = cell.source.replace("MINE", "COURSE")
        cells, _ = merge(original.cells, mine.cells, new.cells)
        assert typed_lines(nbformat.from_dict({"cells": cells})) == typed_lines(mine), seed


def test_unchanged_notebooks_become_the_new_ones_with_no_backup(course, tmp_path):
    (tmp_path / "solutions").mkdir()
    names = [path.relative_to(course) for path in course.rglob("*.ipynb")]
    for name in names:
        oldest = next(originals.released(name))
        (tmp_path / name).write_text(json.dumps(oldest), "utf-8")
    start(tmp_path, "--update")
    for name in names:
        assert nbformat.read(tmp_path / name, 4) == nbformat.read(lessons.NOTEBOOKS / name, 4)
    assert not (tmp_path / "backups").exists()


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: path.stem)
def test_the_archive_holds_what_was_released(released):
    assert json.loads(released.read_bytes()) in originals.released(Path(f"{released.stem}.ipynb"))


def test_a_setting_stays_in_force_when_the_course_adds_others_to_its_cell(tmp_path):
    notebook = latest_release(name := "13_your_own_classifier.ipynb")
    cell = cell_with(notebook, "PHOTOS = None")
    cell.source = cell.source.replace("PHOTOS = None", "PHOTOS = '~/cats'")
    result, said = updated(notebook, tmp_path, name)
    (cell,) = [cell for cell in result.cells if cell.source.startswith("PHOTOS = ")]
    assert cell.cell_type == "code" and "PHOTOS = '~/cats'" in cell.source
    assert "FLIP = True" in cell.source and "Update note" in said
    assert "both changed" in result.cells[result.cells.index(cell) - 1].source


def test_where_both_changed_a_line_both_are_kept_and_the_lesson_still_runs():
    original, mine, new = ([v4.new_code_cell(f"epochs = {n}", id="cell-0")] for n in (1, 2, 3))
    cells, notes = merge(original, mine, new)
    assert [cell["cell_type"] for cell in cells] == ["code", "markdown", "raw"]
    assert (cells[0]["source"], cells[2]["source"], notes) == ("epochs = 3", "epochs = 2", 1)


def test_a_scratch_check_is_not_taken_for_the_answer(course, tmp_path):
    def scratch_first(notebook):
        cell = cell_with(notebook, 'check("01-pad"')
        notebook.cells.insert(notebook.cells.index(cell), v4.new_code_cell('check("01-pad", len)'))
        saved_elsewhere(notebook)

    path = worked_on(RELEASED[0], tmp_path, scratch_first)
    start(tmp_path, "--update")
    notebook = nbformat.read(path, 4)
    assert "def collate_sentences" in exercises(notebook)[2].source
    assert "helper(" in exercises(notebook)[2].source and cell_with(notebook, "len)")


@pytest.mark.slow
def test_run_all_works_with_cells_that_use_moved_and_removed_names(tmp_path, monkeypatch):
    notebook = latest_release(name := "01_collate_fn.ipynb")
    cell_with(notebook, "get_device()").source += "\nimport statistics"
    for after, code in {
        "scenes = Scenes(": "print('old scenes', len(scenes), statistics.mean([1, 3]))",
        "def tiny_loader": "print('tiny', len(list(tiny_loader(range(4), 2))))",
        "def collate_padded": "print('mask', mask.dtype)",
        "def classify_boxes": "print('device', device, classify_boxes.__name__)",
    }.items():
        at = notebook.cells.index(cell_with(notebook, after))
        notebook.cells.insert(at + 1, v4.new_code_cell(code))
    result, _ = updated(notebook, tmp_path, name)
    monkeypatch.setenv("COURSE_BRIEF", "1")
    execute(result, tmp_path)
    for words in ("old scenes 320 2", "tiny 2", "mask torch.bool", " classify_boxes"):
        assert words in printed(result)


def test_a_later_update_compares_with_what_start_handed_out(course, tmp_path):
    name = Path("01_collate_fn.ipynb")
    start(folder := tmp_path / "mine")
    mine, new = (nbformat.read(folder / name, 4) for _ in range(2))
    mine.cells[1].source += "\nmy note"
    new.cells[3].source = "the course's new text"
    new.metadata.lesson.version = "later"
    nbformat.write(mine, folder / name)
    nbformat.write(new, tmp_path / name)
    assert "unknown" not in update(folder, name, tmp_path / name)
    new.cells[1].source = mine.cells[1].source
    assert nbformat.read(folder / name, 4).cells == new.cells


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions and links")
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_private_linked_notebook_stays_private_and_linked(course, tmp_path, link):
    real = worked_on(RELEASED[0], tmp_path)
    real.chmod(0o600)
    (folder := tmp_path / "mine").mkdir()
    link(real, folder / real.name)
    start(folder, "--update")
    assert real.samefile(folder / real.name) and "The short answer" in real.read_text("utf-8")
    (backup,) = folder.glob("backups/*.ipynb")
    assert {stat.S_IMODE(file.stat().st_mode) for file in (real, backup)} == {0o600}


def test_ticks_in_old_outputs_are_kept_and_a_backup_takes_none_away(
    course, tmp_path, monkeypatch, capsys
):
    def answered(notebook):
        shown = v4.new_output("display_data", {"text/plain": "✓ 01-predict: right"})
        exercises(notebook)[0].outputs = [shown]

    worked_on(RELEASED[0], tmp_path, answered)
    start(tmp_path, "--update")
    monkeypatch.chdir(tmp_path / "backups")
    check("01-predict", (0, 0))
    capsys.readouterr()
    start(tmp_path)
    assert "1 of 4 right  01-predict" in capsys.readouterr().out


@pytest.mark.parametrize("name", NAMES, ids=str)
def test_a_finished_lesson_keeps_each_answer_and_all_the_names_that_it_uses(tmp_path, name):
    solved = originals.released(Path("solutions") / name)
    for blank, solution in zip(originals.released(name), solved, strict=True):
        notebook, answers = (nbformat.reads(json.dumps(n), 4) for n in (blank, solution))
        for cell, answer in zip(exercises(notebook), exercises(answers), strict=True):
            cell.source = answer.source.replace(", strict=True)", ")  # MINE")
        result, _ = updated(notebook, tmp_path, name)
        current = nbformat.read(lessons.NOTEBOOKS / name, 4)
        assert len(exercises(result)) == len(exercises(current))
        assert sum("MINE" in cell.source for cell in exercises(result)) == len(exercises(notebook))
        assert not [cell for cell in result.cells if "so it may fail" in cell.source]
