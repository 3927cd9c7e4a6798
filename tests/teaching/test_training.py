import pytest

from course_utils.teaching import expect_result, full_or_brief


def test_a_result_that_does_not_hold_says_what_to_do(monkeypatch):
    monkeypatch.delenv("COURSE_BRIEF", raising=False)
    assert full_or_brief(20, 2) == 20
    expect_result(True, "it learns")
    with pytest.raises(AssertionError, match="did not show that it learns.*run the training cell"):
        expect_result(False, "it learns")


def test_brief_training_is_short_and_says_so_in_place_of_failing(monkeypatch, capsys):
    monkeypatch.setenv("COURSE_BRIEF", "1")
    assert (full_or_brief(20), full_or_brief(20, 2)) == (1, 2)
    expect_result(False, "it learns")
    assert "too short to show that it learns" in capsys.readouterr().out


def test_only_a_1_cuts_training_short(monkeypatch):
    monkeypatch.setenv("COURSE_BRIEF", "0")
    assert full_or_brief(20) == 20


def test_a_result_that_holds_is_not_mentioned(monkeypatch, capsys):
    monkeypatch.setenv("COURSE_BRIEF", "1")
    expect_result(True, "it learns")
    assert capsys.readouterr().out == ""
