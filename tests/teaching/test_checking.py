import pytest
import torch

from course_utils.teaching import check, expect_error, hint


def test_a_wrong_answer_shows_expected_beside_actual():
    verdict = check("00-count", lambda images: images.shape[1])
    assert verdict.status == "wrong" and not verdict
    assert verdict.card.detail.split() == ["Expected", "Yours", "4", "3"]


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
    before = torch.get_rng_state()
    check("01-mixed", lambda samples: samples)
    assert torch.equal(torch.get_rng_state(), before)


def test_hints_come_one_at_a_time(capsys):
    shown = []
    for _ in range(4):
        hint("01-pad")
        shown.append(capsys.readouterr().out.splitlines()[0])
    assert shown == [f"01-pad: hint {n} of 3" for n in (1, 2, 3, 3)]


def test_an_unknown_id_suggests_the_lessons_own():
    with pytest.raises(ValueError, match="01-pad"):
        hint("01-padd")


def test_expect_error_shows_the_error(capsys):
    with expect_error(ValueError, "invalid literal"):
        int("x")
    assert "ValueError: invalid literal" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "kind", "match", "raised"),
    [
        ("1", ValueError, "", AssertionError),
        ("x", KeyError, "", ValueError),
        ("x", ValueError, "something else", ValueError),
    ],
)
def test_expect_error_fails_on_anything_else(text, kind, match, raised):
    with pytest.raises(raised), expect_error(kind, match):
        int(text)
