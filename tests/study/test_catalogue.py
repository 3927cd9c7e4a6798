import json

import pytest

from course_utils.study import catalogue
from course_utils.study.catalogue import Lesson, exercise_in, has_tag


def code(source):
    return {"cell_type": "code", "source": source}


@pytest.mark.parametrize(
    ("source", "id"),
    [
        ('x = 1\ncheck("01-pad", x)', "01-pad"),
        (["x = 1\n", "check('01-two-words', x)"], "01-two-words"),
        ('verdict = check(\n    id = "01-pad", answer=x)', "01-pad"),
        ('# check("01-pad", x)', None),
        ('recheck("01-pad", x)', None),
        ('check("1-pad", x)', None),
        ('hint("01-pad")', None),
    ],
)
def test_an_exercise_is_known_by_its_call_of_check(source, id):
    assert exercise_in(code(source)) == id


def test_a_cell_may_have_no_tags_or_no_metadata():
    assert has_tag({"metadata": {"tags": ["a", "setup"]}}, "setup")
    assert not has_tag({"metadata": {"tags": ["a"]}}, "setup")
    assert not has_tag({"metadata": {}}, "setup")
    assert not has_tag({}, "setup")


def test_lessons_are_read_from_the_numbered_notebooks_in_order(monkeypatch, tmp_path):
    (tmp_path / "notebooks").mkdir()
    title = {"cell_type": "markdown", "source": "# A title\n\nIts opening."}
    notebook = {
        "cells": [title, code('check("01-b", x)'), code("x = 1"), code('check("01-a", x)')],
        "metadata": {"lesson": {"teaching_minutes": 20, "exercise_minutes": 5}},
    }
    for name in ("02_b.ipynb", "01_a.ipynb", "Untitled.ipynb"):
        (tmp_path / "notebooks" / name).write_text(json.dumps(notebook))
    monkeypatch.setattr(catalogue, "course_path", tmp_path.joinpath)
    assert catalogue.lessons.__wrapped__() == [
        Lesson("01_a.ipynb", "A title", 25, ("01-b", "01-a")),
        Lesson("02_b.ipynb", "A title", 25, ("01-b", "01-a")),
    ]
