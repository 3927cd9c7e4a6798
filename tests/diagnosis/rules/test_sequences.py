import pytest

from course_utils.diagnosis.rules import sequences
from tests.diagnosis.rules.building import sample_of, zeros

LABELS = [int(digit) for digit in "011010011100101000111011"]  # 24, in no pattern.


def run(*columns):
    """Samples with a field for each column."""
    return [sample_of(values) for values in zip(*columns, strict=False)]


def test_a_sample_that_lacks_a_field_has_no_fingerprint_of_it():
    samples = [sample_of({"a": 1}), sample_of({"b": 1}), sample_of({"a": 1, "b": 2})]
    first, second, third = sequences.field_values(samples, ("a",))
    assert first == third
    assert second is None


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([1, 2, 3, 4], [1, 2, 3, 4], True),
        ([1, 2, 3, 4], [1, 2, 3, 4, 5], True),
        ([1, 2, 3, 4, 5], [1, 2, 3, 4], True),
        ([1, 2, 3, 4], [1, 2, 4, 3], False),
        ([1, 2, 3, 3], [1, 2, 3, 3], False),
    ],
)
def test_runs_are_the_same_if_four_different_samples_agree_as_far_as_both_go(
    first, second, expected
):
    assert sequences.are_the_same(run(first), run(second)) is expected
    assert sequences.in_step(run(first), run(second)) is expected


@pytest.mark.parametrize(
    ("digits", "expected"),
    [
        ("012345677", True),
        ("012345678", False),
        ("012012012012", True),
        ("0123401234", True),
        ("01234501234", False),
    ],
)
def test_a_pattern_has_under_eight_changes_or_comes_twice(digits, expected):
    assert sequences._has_a_pattern(list(digits)) is expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (LABELS, LABELS, True),
        (LABELS + [0], LABELS, True),
        (LABELS, LABELS + [0], True),
        (LABELS[:23], LABELS, False),
        (LABELS, LABELS[::-1], False),
        ([0, 1, 2] * 8, [0, 1, 2] * 8, False),
    ],
)
def test_24_labels_in_no_pattern_show_one_order_whatever_the_rest_is(first, second, expected):
    assert sequences.in_step(run(range(30), first), run(range(30, 60), second)) is expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2], True),
        ([1], False),
        ([1, 2, 2], False),
        ([3, 2, 1], False),
        (["a", "b"], False),
    ],
)
def test_samples_count_up_if_a_single_number_always_rises(values, expected):
    assert sequences.counts_up(run([7, 7, 7], values)) is expected


def test_pictures_that_grow_brighter_do_not_number_the_samples():
    assert not sequences.counts_up(run([zeros(2), zeros(2) + 1]))


def test_a_number_that_some_samples_lack_still_counts_up():
    assert sequences.counts_up([sample_of({"id": 1}), sample_of({}), sample_of({"id": 2})])


BRIGHTNESS = [6.0, 4.0] * 12
NOISE = [1, 1, -1, -1] * 6  # As strong as the changes of brightness, and unrelated to them.


def noisy(strength):
    return [value + strength * noise for value, noise in zip(BRIGHTNESS, NOISE, strict=True)]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (BRIGHTNESS, noisy(0.74), True),  # A correlation of 0.804.
        (BRIGHTNESS, noisy(0.76), False),  # And of 0.796.
        (BRIGHTNESS + [9.0], BRIGHTNESS, True),
        (BRIGHTNESS[:23], BRIGHTNESS, False),
        (BRIGHTNESS, [value / 100 for value in BRIGHTNESS], True),
        (BRIGHTNESS, BRIGHTNESS[::-1], False),
        (BRIGHTNESS, [5.0] * 24, False),
        (BRIGHTNESS, [*BRIGHTNESS[:23], None], False),
        ([*BRIGHTNESS[:23], None], BRIGHTNESS, False),
    ],
)
@pytest.mark.filterwarnings("error")
def test_runs_look_alike_if_24_are_bright_and_dark_together(first, second, expected):
    assert sequences.look_alike(run(first), run(second), (0,)) is expected


def test_brightness_that_the_labels_explain_does_not_count():
    labels = [1, 0] * 12
    assert sequences.look_alike(run(noisy(0.1)), run(noisy(-0.1)), (0,))
    assert not sequences.look_alike(run(noisy(0.1), labels), run(noisy(-0.1), labels), (0,))
    assert sequences.look_alike(run(noisy(0.1), labels), run(noisy(0.2), labels), (0,))
