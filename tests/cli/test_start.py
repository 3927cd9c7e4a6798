import errno
import json
import shutil
from pathlib import Path
from unittest import mock

import nbformat
import pytest

from course_utils.__main__ import main
from course_utils.cli import start
from tests.cli.small_course import use_small_course
from tools import lessons


def rewrite(path, **parts):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | parts))


@pytest.fixture
def course(monkeypatch, tmp_path_factory):
    return use_small_course(monkeypatch, tmp_path_factory)


def test_every_notebook_is_copied_and_none_is_overwritten(tmp_path):
    folder = tmp_path / "mes leçons"
    assert main(["start", str(folder), "--no-launch"]) == 0
    assert len(list(folder.rglob("*.ipynb"))) == 2 * len(lessons.sources())
    edited, deleted = sorted(folder.glob("*.ipynb"))[:2]
    edited.write_text("my work")
    deleted.unlink()
    assert main(["start", str(folder), "--no-launch"]) == 0
    assert edited.read_text() == "my work"
    assert deleted.read_bytes() == (lessons.NOTEBOOKS / deleted.name).read_bytes()


def test_a_folder_that_cannot_be_made_is_explained(tmp_path, capsys):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match="1"):
        main(["start", str(tmp_path / "file"), "--no-launch"])
    assert "Cannot put the lessons in" in capsys.readouterr().err


def test_a_second_start_names_only_the_notebooks_with_a_newer_version(course, tmp_path, capsys):
    main(["start", str(tmp_path), "--no-launch"])
    worked_on, older = sorted(tmp_path.glob("*.ipynb"))[:2]
    for path in (worked_on, older):
        notebook = nbformat.read(path, 4)
        notebook.cells[1].source = "my notes"
        if path == older:
            notebook.metadata.lesson.version = "earlier"
        nbformat.write(notebook, path)
    before = older.read_bytes()
    main(["start", str(tmp_path), "--no-launch"])
    output = capsys.readouterr().out
    assert (
        "--update" in output
        and older.name in output
        and output.count(".ipynb") == 1
        and older.read_bytes() == before
    )


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_text(" "), "are empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:999]), "damaged"),
        (lambda path: path.write_bytes(b"\xff\0\xfe"), "damaged"),
        (lambda path: path.write_text("[]"), "damaged"),
        (lambda path: path.write_text('{"cells": [3], "metadata": {}}'), "damaged"),
        (lambda path: rewrite(path, metadata=[]), "damaged"),
        (lambda path: path.write_text("{}"), "damaged"),
        (lambda path: rewrite(path, cells=[]), "emptied"),
        (lambda path: rewrite(path, cells=[{"cell_type": "code", "source": " "}]), "emptied"),
        (lambda path: rewrite(path, metadata={}), "do not say"),
        (lambda path: path.unlink() or path.mkdir(), "not notebooks"),
        (lambda path: path.unlink() or path.symlink_to("gone"), "dead links"),
    ],
)
def test_a_spoilt_notebook_is_called_what_it_is(course, tmp_path, capsys, spoil, words):
    main(["start", str(tmp_path), "--no-launch"])
    spoil(path := tmp_path / "01_collate_fn.ipynb")
    before = path.lstat().st_mtime_ns
    assert main(["start", str(tmp_path), "--no-launch", "--update"]) == 0
    output = capsys.readouterr().out
    assert words in output and path.name in output and "another version" not in output
    assert "rename yours" in output
    assert path.lstat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("folder", "words"),
    [
        ("notebooks", "would overwrite"),
        ("notebooks/solutions/mine", "would overwrite"),
        ("link", "would overwrite"),
        ("loop", "not a folder"),
        ("~no-such-user/x", "no home folder for ~no-such-user"),
        ("x" * 5000, "too long"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_an_unsafe_or_impossible_folder_is_refused(course, monkeypatch, capsys, folder, words):
    monkeypatch.chdir(course.parent)
    Path("link").symlink_to(course / "solutions", target_is_directory=True)
    Path("loop").symlink_to("loop")
    with pytest.raises(SystemExit, match="1"):
        main(["start", str(folder), "--no-launch"])
    assert words in capsys.readouterr().err


def test_a_command_must_be_given(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "required: command" in capsys.readouterr().err


def test_jupyter_opens_on_my_lessons_and_its_status_is_ours(course, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    launch = mock.Mock(return_value=7)
    monkeypatch.setattr("course_utils.cli.launch", launch)
    assert main(["start"]) == 7
    launch.assert_called_once_with(Path("my-lessons"))


def test_a_folder_is_made_with_its_parents_and_may_start_at_home(course, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    main(["start", "~/a/b", "--no-launch"])
    assert (tmp_path / "a/b/START_HERE.md").is_file()


def test_the_tools_alone_have_no_lessons_to_hand_out(course, tmp_path):
    shutil.rmtree(course)
    with pytest.raises(ValueError, match="only the tools are installed"):
        start.lay_out(tmp_path)
    assert list(tmp_path.iterdir()) == []


def make_outdated(path):
    rewrite(path, metadata={"lesson": {"version": "earlier"}})


def remarks(lines):
    """What `start` says before its list of lessons."""
    return lines[: lines.index("")]


def test_what_was_added_updated_and_left_is_counted(course, tmp_path):
    first = remarks(start.lay_out(tmp_path))
    assert first == [f"{tmp_path}: added 5 notebooks, left 0 as they were."]
    (tmp_path / "00_setup_and_tour.ipynb").unlink()
    make_outdated(tmp_path / "01_collate_fn.ipynb")
    assert remarks(start.lay_out(tmp_path, updating=True)) == [
        f"{tmp_path}: added 1 notebooks, left 3 as they were.",
        "These are now up to date:",
        "  01_collate_fn.ipynb",
    ]


def test_nothing_is_updated_unless_that_is_asked_for(course, tmp_path):
    start.lay_out(tmp_path)
    make_outdated(tmp_path / "01_collate_fn.ipynb")
    assert remarks(start.lay_out(tmp_path))[1:] == [
        "These are from another version of the course. Add --update to bring your work over:",
        "  01_collate_fn.ipynb",
    ]


def test_an_update_that_fails_says_why(course, monkeypatch, tmp_path):
    start.lay_out(tmp_path)
    make_outdated(tmp_path / "01_collate_fn.ipynb")
    monkeypatch.setattr(start, "update", mock.Mock(side_effect=OSError(errno.ENOSPC, "Disk full")))
    assert remarks(start.lay_out(tmp_path, updating=True)) == [
        f"{tmp_path}: added 0 notebooks, left 5 as they were.",
        "These could not be updated, and are as they were:",
        "  01_collate_fn.ipynb: Disk full",
    ]


def test_a_link_to_the_courses_own_notebook_is_pointed_out(course, tmp_path):
    (tmp_path / "01_collate_fn.ipynb").symlink_to(course / "01_collate_fn.ipynb")
    _, heading, name, _ = remarks(start.lay_out(tmp_path))
    assert "the course's own files" in heading
    assert name == "  01_collate_fn.ipynb"


def test_a_notebook_that_cannot_be_read_is_named_with_the_reason(course, monkeypatch, tmp_path):
    read_bytes = Path.read_bytes

    def refuse_one(path):
        if path == tmp_path / "01_collate_fn.ipynb":
            raise OSError(errno.EACCES, "Not yours")
        return read_bytes(path)

    start.lay_out(tmp_path)
    monkeypatch.setattr(Path, "read_bytes", refuse_one)
    assert "These could not be read (Not yours):" in start.lay_out(tmp_path)


def test_one_empty_cell_does_not_make_a_notebook_emptied(course, tmp_path):
    start.lay_out(tmp_path)
    cells = [{"cell_type": "code", "source": text} for text in ("", "x = 1")]
    rewrite(tmp_path / "01_collate_fn.ipynb", cells=cells)
    assert remarks(start.lay_out(tmp_path))[1:] == []


def test_the_folder_has_a_place_for_verdicts_and_the_original_of_each_notebook(course, tmp_path):
    start.lay_out(tmp_path)
    assert (tmp_path / ".progress").is_dir()
    assert len(list((tmp_path / ".originals").rglob("*.json"))) == 5
