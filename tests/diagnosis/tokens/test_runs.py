import numpy as np
import pytest

from course_utils.diagnosis.tokens import runs
from tests.diagnosis.tokens.spelling import RAGGED, spell


def flags(digits):
    return spell(digits) == 1


@pytest.mark.parametrize(("digits", "count"), [("0111", 0), ("1101", 2), ("111", 3)])
def test_leading_flags_are_counted_up_to_the_first_gap(digits, count):
    assert runs.leading(flags(digits)) == count


def test_runs_are_told_apart_by_whether_they_touch_an_end():
    row = flags("101101011")
    assert np.flatnonzero(runs.at_the_ends(row)).tolist() == [0, 7, 8]
    assert runs.runs_inside(row) == [(2, 2), (5, 1)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (RAGGED, 0),
        ([ids[::-1] for ids in RAGGED], 0),
        (["abc>>>", "de>>>>", "fg>>>>"], 2),
        (RAGGED[:2], None),
        (["<abcd>__", *RAGGED[1:]], None),  # Two may be a doubled end token.
        (["________", *RAGGED[1:]], None),
        (["<abc>___"] * 3, None),  # A fixed run is part of a template.
        (RAGGED + ["<abcdef>"] * 27, 0),
        (RAGGED + ["<abcdef>"] * 28, None),
    ],
)
def test_padding_is_known_by_three_runs_of_several_lengths_in_a_tenth_of_the_rows(rows, expected):
    assert runs.padding_by_runs(list(map(spell, rows))) == expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(["ab___", "ab____", "ab_____"], None), (["ab___", "a____", "abc___", "abcdef"], 0)],
)
def test_a_row_with_a_width_of_its_own_was_not_padded(rows, expected):
    assert runs.padding_by_runs(list(map(spell, rows))) == expected


def test_of_two_ids_that_make_runs_the_commoner_is_padding():
    rows = ["abcdexxx", "abcdxxxx", *RAGGED]
    assert runs.padding_by_runs(list(map(spell, rows))) == 0


@pytest.mark.parametrize(
    ("padded", "inside", "expected"),
    [(8, "a__b__cd", 0), (7, "a__b__cd", None), (3, "a_b_c_de", 0)],
)
def test_padding_makes_at_most_one_run_inside_a_row_for_four_at_the_ends(padded, inside, expected):
    rows = [*(RAGGED * 3)[:padded], inside]
    assert runs.padding_by_runs(list(map(spell, rows))) == expected


@pytest.mark.parametrize(("last", "expected"), [("klmnopq____", 0), ("kkmnopq____", None)])
def test_runs_mean_nothing_where_over_three_tokens_in_ten_repeat(last, expected):
    rows = ["aabbccde___", "ffgghh_____", last]
    assert runs.padding_by_runs(list(map(spell, rows))) == expected


@pytest.mark.parametrize(
    ("ids", "hidden", "expected"),
    [
        ("abc___", "000000", None),
        ("abc___", "011111", 0),
        ("abcd__", "001111", None),
        ("abcd>>", "000011", 2),
        ("a_b_c___", "01010111", 0),
        ("a_b_cd__", "01010011", None),
        ("a__b__cd", "01101100", 0),
    ],
)
def test_a_mask_shows_padding_if_it_mostly_hides_one_id_in_runs(ids, hidden, expected):
    assert runs.padding_by_mask([spell(ids)], [flags(hidden)]) == expected
