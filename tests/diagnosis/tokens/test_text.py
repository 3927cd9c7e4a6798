import pytest

from course_utils.diagnosis.tokens import usual
from tests.diagnosis.tokens.spelling import RAGGED, row, spell, text_of


@pytest.mark.parametrize(
    ("values", "expected"),
    [([7] * 6, 7), ([7] * 5, None), ([1, 2] + [7] * 8, 7), ([7] * 7 + [1, 2], None)],
)
def test_what_is_usual_takes_six_rows_and_four_in_five(values, expected):
    assert usual(values) == expected


def test_the_padding_token_is_what_the_mask_hides_or_else_what_makes_runs():
    all_shown = [row(ids, mask="11111111") for ids in RAGGED]
    assert text_of([*all_shown, row("abcdef>>", mask="11111100")]).pad == 2
    assert text_of(all_shown).pad == 0
    assert text_of(all_shown, mask=None).pad == 0
    assert text_of(all_shown[:1]).pad is None


@pytest.mark.parametrize(("mask", "real"), [(("mask",), "a_b__"), (None, "a_b")])
def test_the_mask_has_the_last_word_on_what_is_real(mask, real):
    text = text_of([row("_a_b____", mask="01111100"), *map(row, RAGGED)], mask=mask)
    assert text.real(text.rows[0]).tolist() == spell(real).tolist()


def test_rows_without_labels_or_without_text_are_not_labelled():
    text = text_of([row("ab__"), row("____", "...."), row("ab__", "ab..")])
    assert [one.index for one, _ in text.labelled] == [2]


@pytest.mark.parametrize(
    ("labels", "expected"), [(["abcd", "abcd"], True), (["abcd", "abc"], False), ([None], False)]
)
def test_labels_go_place_by_place_only_if_every_width_agrees(labels, expected):
    text = text_of([row("abcd", one) for one in labels])
    assert text.has_a_label_for_each_place is expected


def test_a_label_is_scored_unless_it_is_negative_or_the_padding():
    text = text_of([row("ab>>", mask="1100")])
    assert text.scored(spell(".!0a>")).tolist() == [2, 3]


@pytest.mark.parametrize(
    ("ids", "labels", "step"),
    [
        ("<abcde>____", "<abcde>....", 0),
        ("<abcde>____", "abcde>.....", 1),
        ("<abcde>____", "bcde>......", 2),
        ("<abcde>____", "cde>.......", None),
        ("<abcde>____", ".<abcde>...", -1),
        ("<abcde>____", "..<abcde>..", None),
        ("<abcde>____", "<abcdx>....", None),
        # Padded on different sides.
        ("<abcde>____", "....<abcde>", -4),
        ("____<abcde>", "<abcde>....", 4),
        # Up to two labels may look beyond the text.
        ("<abcde>____", "abcde>xy...", 1),
        ("<abcde>____", "abcde>xyz..", None),
        ("<abc>", "abc>x", 1),
        ("<abc>", "x<abc", -1),
        # Two must match.
        ("<abcde>____", "<a.........", 0),
        ("<abcde>____", ".a.........", None),
        ("<abcde>____", "......>x...", None),
        ("<abcde>____", "<abcde>", None),
    ],
)
def test_the_step_is_how_far_ahead_of_the_ids_the_labels_look(ids, labels, step):
    assert text_of([row(ids, labels)] * 6).step == step


@pytest.mark.parametrize(
    ("copies", "others", "found"),
    [(6, [], 6), (5, [], 0), (8, ["wxyz"] * 2, 8), (7, ["wxyz"] * 2, 0), (6, ["w..."] * 9, 6)],
)
def test_labels_are_copies_if_six_rows_and_four_in_five_that_can_tell_are(copies, others, found):
    rows = [row("abcd", labels) for labels in ["abcd"] * copies + others]
    assert len(text_of(rows).steps) == found
