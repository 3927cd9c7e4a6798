"""The names at the top of the package, which load on first use."""

from importlib import import_module

import pytest

import course_utils


@pytest.mark.parametrize("name", course_utils.__all__)
def test_each_name_is_listed_and_loads(name):
    assert name in dir(course_utils)
    assert getattr(course_utils, name).__name__ == name


@pytest.mark.parametrize("name", ["data", "diagnosis", "display", "teaching"])
def test_a_subpackage_needs_no_import_of_its_own(monkeypatch, name):
    module = import_module(f"course_utils.{name}")
    monkeypatch.delattr(course_utils, name)
    assert getattr(course_utils, name) is module


def test_any_other_name_is_missing_in_the_usual_way():
    with pytest.raises(AttributeError, match="'course_utils' has no attribute 'diagnoze'"):
        _ = course_utils.diagnoze
