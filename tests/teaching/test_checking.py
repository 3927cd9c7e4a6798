import re
import sys
from collections import Counter

import pytest
import torch

from course_utils.study import progress
from course_utils.teaching import check, checking, hint, solution
from course_utils.teaching.exercise import EXERCISES, Exercise, Mistake


@pytest.fixture(autouse=True)
def no_hints_given_yet(monkeypatch):
    monkeypatch.setattr(checking, "_hints_given", Counter())


@pytest.fixture
def learners_folder(tmp_path, monkeypatch):
    (tmp_path / ".progress").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(progress, "write_start_page", lambda folder: None)
    return tmp_path


def test_a_wrong_answer_shows_expected_beside_actual():
    verdict = check("00-count", lambda images: images.shape[1])
    assert verdict.status == "wrong" and not verdict
    assert verdict.card.detail == "Expected    Yours\n4           3"
    assert verdict.card.columns == (("Expected", "4"), ("Yours", "3"))


def test_an_exception_is_reported_with_its_line():
    def answer(images):
        return images.lenght

    detail = check("00-count", answer).card.detail
    assert "return images.lenght" in detail and "AttributeError" in detail


@pytest.mark.parametrize("answer", [..., lambda images: ..., lambda images: 0, 4])
def test_strict_accepts_nothing_but_right(answer):
    with pytest.raises(AssertionError):
        check("00-count", answer, strict=True)


def test_checking_leaves_the_random_state_alone():
    torch.manual_seed(1)
    before = torch.get_rng_state()
    check("00-count", lambda images: torch.rand(1))
    assert torch.equal(torch.get_rng_state(), before)


def test_hints_come_one_at_a_time(capsys):
    shown = []
    for _ in range(4):
        hint("01-pad")
        shown.append(capsys.readouterr().out.splitlines()[0])
    assert shown == [f"01-pad: hint {n} of 3" for n in (1, 2, 3, 3)]


def test_an_unknown_id_suggests_the_lessons_own():
    with pytest.raises(ValueError, match="one of 01-predict, 01-mixed, 01-pad, 01-owners[?]"):
        hint("01-padd")


@pytest.mark.parametrize(
    ("id", "answer", "secret"),
    [
        ("01-predict", (1, 2), "[58]"),
        ("01-predict", 3, "[58]"),
        ("04-shapes", ["channels"] * 3, "short|never"),
    ],
)
def test_a_quiz_does_not_give_its_answer_away(id, answer, secret):
    verdict = check(id, answer)
    assert verdict.status == "wrong" and not re.search(secret, str(verdict))


def test_the_last_hint_leads_to_a_solution_that_can_be_pasted(capsys):
    for _ in range(3):
        hint("00-count")
    assert 'solution("00-count")' in capsys.readouterr().out
    solution("00-count")
    code = capsys.readouterr().out.split("\n", 2)[2]
    exec(code, {"check": check})
    assert "strict" not in code and "00-count: right" in capsys.readouterr().out


def test_each_hint_repeats_the_earlier_ones_and_says_what_comes_next(capsys):
    hint("00-count")
    _, first, offer = capsys.readouterr().out.splitlines()
    assert first.startswith("1. A tensor's .shape")
    assert offer == "Run it again for another."
    hint("00-count")
    _, again, second, offer = capsys.readouterr().out.splitlines()
    assert again == first
    assert second.startswith("2. Samples are the first axis")
    assert offer.endswith('run: from course_utils.teaching import solution; solution("00-count")')


def test_a_notebook_that_has_imported_solution_is_not_told_to(monkeypatch, capsys):
    monkeypatch.setattr(sys.modules["__main__"], "solution", solution, raising=False)
    hint("00-count")
    hint("00-count")
    assert capsys.readouterr().out.endswith('run: solution("00-count")\n')


def test_an_unknown_lesson_suggests_every_exercise():
    with pytest.raises(ValueError, match="00-count, .*13-undo|13-undo, .*00-count"):
        solution("99-nothing")


def test_a_verdict_with_nothing_to_compare_has_no_columns():
    card = check("01-predict", (1, 2)).card
    assert card.text == 'Those are not the lengths. For a hint, run hint("01-predict").'
    assert (card.detail, card.columns) == ("", ())


@pytest.mark.parametrize("answer", [..., lambda images: ..., lambda images: (4, ...)])
def test_a_gap_is_not_attempted(answer):
    verdict = check("00-count", answer)
    assert verdict.status == "not attempted" and not verdict


def test_only_an_error_from_a_gap_mentions_the_gap():
    assert "Replace each ..." in check("00-count", lambda images: ... + 1).card.text
    assert "Replace each ..." not in check("00-count", lambda images: None + 1).card.text


def test_an_answer_that_exits_gets_a_verdict():
    assert "SystemExit" in str(check("00-count", lambda images: sys.exit()))


def test_a_long_traceback_is_cut_to_its_last_three_lines():
    def answer(images, depth=9):
        return answer(images, depth - 1) if depth else 1 / 0

    lines = check("00-count", answer).card.detail.splitlines()
    assert [line.split()[0] for line in lines] == ["line", "line", "line", "ZeroDivisionError:"]


def test_a_traceback_shows_other_cells_and_no_library():
    cell = compile("def helper(images):\n    return images.lenght", "ipykernel_7/1.py", "exec")
    names = {}
    exec(cell, names)
    detail = check("00-count", lambda images: names["helper"](images)).card.detail
    assert re.findall(r", in (\S+):", detail) == ["<lambda>", "helper"]


def test_every_check_tries_the_same_inputs():
    seen = []
    for seed in (1, 2):
        torch.manual_seed(seed)
        check("09-second", lambda image: seen.append(image.tolist()))
    assert seen[0] == seen[1]


def test_the_latest_verdict_is_recorded(learners_folder):
    record = learners_folder / ".progress" / "00-count"
    check("00-count", len)
    assert record.read_text() == "right"
    check("00-count", lambda images: 0)
    assert record.read_text() == "wrong"


def test_a_solution_notebook_records_nothing(learners_folder, capsys):
    assert check("00-count", len, strict=True)
    assert capsys.readouterr().out == "✓ 00-count: right\n"
    assert list((learners_folder / ".progress").iterdir()) == []


def test_a_notebook_that_changed_folder_records_where_it_began(learners_folder, monkeypatch):
    elsewhere = learners_folder / "photos"
    elsewhere.mkdir()
    monkeypatch.chdir(elsewhere)
    monkeypatch.setattr(checking, "_FIRST_FOLDER", learners_folder)
    check("00-count", len)
    assert (learners_folder / ".progress" / "00-count").read_text() == "right"
    assert list(elsewhere.iterdir()) == []


def test_a_full_disk_does_not_withhold_the_verdict(learners_folder, monkeypatch):
    def fail(*args):
        raise OSError("No space left on device")

    monkeypatch.setattr(progress, "record", fail)
    assert check("00-count", len)


def test_columns_of_different_lengths_stay_in_line(monkeypatch):
    def judge(answer):
        raise Mistake("No.", "a longer line\nb", "x\ny\nz")

    monkeypatch.setitem(EXERCISES, "99-new", Exercise(judge, ()))
    assert check("99-new", len).card.detail.splitlines() == [
        "Expected         Yours",
        "a longer line    x",
        "b                y",
        "                 z",
    ]


@pytest.mark.parametrize(
    ("answer", "title", "tone"),
    [
        (len, "✓ 00-count: right", "good"),
        (lambda images: 0, "✗ 00-count: not right yet", "warn"),
        (..., "○ 00-count: not attempted", "plain"),
    ],
)
def test_each_verdict_is_displayed_with_its_own_mark_and_tone(capsys, answer, title, tone):
    assert check("00-count", answer).card.tone == tone
    assert capsys.readouterr().out.splitlines()[0] == title


def test_the_lines_that_are_kept_of_a_traceback_are_the_nearest_to_the_error():
    def inner():
        return 1 / 0

    def answer(images, depth=3):
        return answer(images, depth - 1) if depth else inner()

    detail = check("00-count", answer).card.detail
    assert re.findall(r", in (\S+):", detail) == ["answer", "answer", "inner"]


def test_only_the_present_folder_gets_the_verdict_if_both_are_a_learners(
    learners_folder, monkeypatch
):
    first = learners_folder / "first"
    (first / ".progress").mkdir(parents=True)
    monkeypatch.setattr(checking, "_FIRST_FOLDER", first)
    check("00-count", len)
    assert list(learners_folder.rglob("00-count")) == [learners_folder / ".progress/00-count"]


def test_each_exercise_counts_its_own_hints(capsys):
    hint("00-count")
    hint("01-pad")
    assert "01-pad: hint 1 of 3" in capsys.readouterr().out
