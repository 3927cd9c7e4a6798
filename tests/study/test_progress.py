import re

import pytest
from nbformat import v4

from course_utils.cli import main
from course_utils.study import catalogue
from course_utils.study.progress import START_PAGE
from course_utils.teaching import check
from course_utils.teaching.exercise import EXERCISES
from tests.cli.small_course import use_small_course
from tools import lessons


@pytest.fixture
def start(tmp_path, tmp_path_factory, monkeypatch, capsys):
    def run():
        capsys.readouterr()
        main(["start", str(tmp_path), "--no-launch"])
        return capsys.readouterr().out

    use_small_course(monkeypatch, tmp_path_factory)
    monkeypatch.chdir(tmp_path)
    return run


def test_verdicts_reach_the_page_at_once_and_the_next_start(start, tmp_path):
    assert f"0 of {len(EXERCISES)} exercises right" in start()
    check("00-count", len)
    check("01-predict", (8, 5))
    check("04-shapes", ["short side", "channels", "never ran"], strict=True)  # As a solution does.
    page = (tmp_path / START_PAGE).read_text("utf-8")
    assert "✓&nbsp;count" in page and "✗&nbsp;predict" in page and "○&nbsp;shapes" in page
    assert re.search(r"Next: .*\(01_collate_fn.ipynb\)", page)
    links = set(re.findall(r"\]\((.+?)\)", page))
    assert links == {path.name for path in lessons.NOTEBOOKS.glob("*.ipynb")}
    assert re.search(r"10 min +1 of 1 right +00-count", start())


def test_outside_a_learners_folder_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert check("00-count", len) and not list(tmp_path.iterdir())


def test_a_blank_copy_of_an_exercise_takes_no_tick_away(start, tmp_path):
    start()
    check("01-predict", (5, 8))
    check("01-predict", ...)
    assert f"1 of {len(EXERCISES)} exercises right" in start()


def test_notes_on_the_start_page_are_kept(start, tmp_path):
    start(), start()
    assert len(list(tmp_path.glob("*.md"))) == 1
    page = tmp_path / START_PAGE
    page.write_text(edited := "my note\n" + page.read_text("utf-8"), "utf-8")
    check("00-count", len)
    assert (tmp_path / "START_HERE.edited-1.md").read_text("utf-8") == edited


def test_the_catalogue_and_the_readme_agree():
    assert {id for lesson in catalogue.lessons() for id in lesson.exercises} == set(EXERCISES)
    readme = (lessons.ROOT / "README.md").read_text("utf-8")
    for lesson in catalogue.lessons():
        assert lesson.file in readme.partition(f"## {lesson.part}\n")[2].partition("\n## ")[0]


def test_a_finished_course_has_nothing_next_and_each_answer_can_be_shown(start, tmp_path):
    start()
    for id in EXERCISES:
        (tmp_path / ".progress" / id).write_text("right")
    assert f"{len(EXERCISES)} of {len(EXERCISES)} exercises right" in start()
    assert "That is all of them." in (tmp_path / START_PAGE).read_text("utf-8")
    assert catalogue.worked_answer("01-predict") == 'lengths = (5, 8)\ncheck("01-predict", lengths)'
    assert catalogue.exercise_in(v4.new_markdown_cell('check("01-pad", f)')) is None
