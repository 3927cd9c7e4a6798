import pytest
import torch

from course_utils.diagnosis.observations import Overlap
from course_utils.diagnosis.rules import leaks
from tests.diagnosis.rules.building import (
    both,
    draws_of,
    facts,
    observe,
    row,
    says,
    severity,
)


def rows(numbers):
    return [row(number) for number in numbers]


@pytest.mark.parametrize(
    ("make", "leaked"),
    [
        (row, True),
        (lambda n: torch.full([8], n + 1), True),
        (lambda n: torch.full([2, 4], n + 1), True),
        (lambda n: torch.full([7], n + 1), False),
        (lambda n: n + 0.5, False),
        (lambda n: f"{n:025}", True),
        (lambda n: f"{n:024}", False),
        (lambda n: (object(),) * 8, False),
        (lambda n: {"ids": [n] * 8}, True),
    ],
)
def test_which_fields_identify_a_sample(make, leaked):
    evidence = both([make(n) for n in range(4)], [make(n) for n in range(3, 6)])
    words = "1 of the 3 validation samples compared are identical to one of 4 training samples."
    assert says(leaks.leak(evidence), words if leaked else None)


def test_no_leak_without_a_copy_or_without_two_splits():
    assert says(leaks.leak(both(rows([1, 2]), rows([3, 4]))), None)
    assert says(leaks.leak(observe(rows([1, 2]))), None)
    assert leaks.identical(both(rows([1, 2]), [])) == ([], 0)
    assert leaks.identical(both([], rows([1, 2]))) == ([], 0)


def test_a_field_that_is_augmented_on_either_side_is_left_out():
    trained = [(row(n), row(n)) for n in range(3)]
    held_out = [(row(n), row(n + 9)) for n in range(3)]
    redraws = [draws_of((row(0), row(1)), (row(0), row(1)), (row(0), row(2)))]
    assert says(leaks.leak(both(trained, held_out)), None)
    assert says(leaks.leak(both(trained, held_out, redraws=redraws)), "3 of the 3")
    evidence = observe(trained, redraws=redraws, validation=observe(held_out))
    assert says(leaks.leak(evidence), "3 of the 3")


def test_rows_may_repeat_a_little_within_a_split_and_still_identify_samples():
    assert says(leaks.leak(both(rows([0, *range(19)]), rows([0]))), "1 of the 1")
    assert says(leaks.leak(both(rows([0, 0, *range(18)]), rows([0]))), None)
    assert says(leaks.leak(both(rows(range(9)), rows([0, 0]))), None)


@pytest.mark.parametrize(
    ("distinct", "values", "leaked"),
    [
        (24, 24, True),
        (23, 23, False),
        (24, 16, True),
        (24, 15, False),
        (60, 18, True),
        (60, 17, False),
    ],
)
def test_oversampled_rows_leak_only_if_a_column_is_continuous(distinct, values, leaked):
    table = [torch.tensor([n % values, n // values + 0.5]) for n in range(distinct)]
    assert says(leaks.leak(both(table, table[:1] * 2)), "2 of the 2" if leaked else None)


def test_of_oversampled_arrays_only_whole_and_steady_copies_count():
    trained = [(torch.rand(2, 40), 0) for _ in range(24)]
    array = trained[0][0]
    assert says(leaks.leak(both(trained, [(array, 0), (array, 1)])), "1 of the 2")
    redraws = [draws_of((array, 0), (array, 1))]
    assert says(leaks.leak(both(trained, [(array, 0), (array, 1)], redraws=redraws)), None)


def test_a_list_of_eight_arrays_is_not_itself_a_field_to_compare():
    assert leaks.identical(both([(object(),) * 8], [(object(),) * 8])) == ([], 0)


def test_an_index_that_is_drawn_again_is_compared_once():
    evidence = both(rows([1, 2]), rows([2, 3]))
    evidence.collations *= 2
    evidence.validation.collations *= 2
    assert says(leaks.leak(evidence), "warning leak: 1 of the 2")


def test_a_training_sample_may_lack_the_field_that_is_compared():
    trained = [{"x": row(n)} for n in range(24)] + [{}]
    assert says(leaks.leak(both(trained, [{"x": row(0)}])), "1 of the 1")
    assert says(leaks.leak(both(trained, [{"x": row(0)}] * 2)), "2 of the 2")


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda n: f"{n:025}", id="texts"),
        pytest.param(lambda n: torch.full([2, 4], n), id="tables"),
        pytest.param(lambda n: torch.arange(80.0).view(2, 40) * (n == 0) + n, id="one is varied"),
    ],
)
def test_repeats_of_what_has_no_continuous_column_may_be_chance(make):
    trained = [{"x": make(n)} for n in range(24)]
    assert leaks.identical(both(trained, trained[:1] * 2)) == ([], 0)


def test_one_continuous_field_is_enough_among_oversampled_rows():
    trained = [(row(n), row(0)) for n in range(24)]
    assert says(leaks.leak(both(trained, trained[:1] * 2)), "2 of the 2")


@pytest.mark.parametrize(
    ("leaked", "going_by", "expected"),
    [
        (0, "content", None),
        (19, "content", "note"),
        (20, "content", "warning"),
        (19, "stored values", "note"),
        (1, "file", "warning"),
        (1, "index", "warning"),
    ],
)
def test_copies_in_under_one_sample_in_fifty_are_only_a_note(leaked, going_by, expected):
    evidence = facts(validation=facts(), overlap=Overlap(leaked, 1000, going_by))
    assert severity(leaks.leak(evidence)) == expected


def test_a_leak_by_origin_is_told_before_one_by_value():
    evidence = both(rows([1, 2]), rows([2, 3]))
    evidence.overlap = Overlap(1200, 5000, "file")
    assert says(leaks.leak(evidence), "1,200 of the 5,000 validation samples compared are also")
    evidence.overlap = Overlap(0, 5000, "file")
    assert says(leaks.leak(evidence), "1 of the 2 validation samples compared are identical")
