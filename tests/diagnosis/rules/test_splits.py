import pytest
import torch

from course_utils.diagnosis.observations import Normalise
from course_utils.diagnosis.rules import splits
from tests.diagnosis.rules.building import (
    both,
    draws_of,
    facts,
    observe,
    only,
    ramp,
    row,
    says,
    severity,
)


@pytest.mark.parametrize(
    ("theirs", "words"),
    [
        ({"ant": 0, "bee": 1}, None),
        ({"ant": 0, "fly": 1}, None),
        ({"ant": 0, "cat": 1}, "'cat' is class 2 in training and 1 in validation. In all, 1 of 2"),
    ],
)
def test_classes_numbered_differently(theirs, words):
    evidence = facts(classes={"ant": 0, "bee": 1, "cat": 2}, validation=facts(classes=theirs))
    assert says(splits.class_mismatch(evidence), words)


def around(centre, spread):
    return torch.tensor([centre - spread, centre + spread]).float()


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (around(0, 1), around(0, 3.9), None),
        (around(0, 1), around(0, 4), None),
        (around(10, 1), around(18, 2), None),
        (around(18.2, 2), around(10, 1), "warning"),
        (around(0, 1), around(0, 4.1), "warning"),
        (around(0, 8.2), around(0, 2), "warning"),
        (around(10, 1), around(17.8, 2), None),
        (around(10, 1), around(18.2, 2), "warning"),
        (around(0, 1), around(0, 0), None),
        (around(0, 1), around(2, 2), None),
        (ramp(0, 1), ramp(-0.35, 1.4), "warning"),
        (ramp(0, 1), ramp(-0.35, 1.3), None),
        (ramp(0, 1), ramp(-0.25, 1.9), None),
        (ramp(0, 1), ramp(-0.29, 1.9), None),
        (ramp(-0.31, 1.9), ramp(0, 1), "warning"),
        (ramp(0.2, 1), ramp(-1, 1), "warning"),
        (ramp(-0.1, 0.9), ramp(-1, 1), None),
        (around(0, 1).long(), around(0, 9).long(), None),
    ],
)
def test_splits_on_different_scales(ours, theirs, expected):
    assert severity(splits.scaled_differently(both([ours] * 4, [theirs] * 4))) == expected


def test_a_scale_needs_four_samples_and_counts_the_spread_between_them():
    wide = [around(centre, 3) for centre in (6, 6, 14, 14)]
    narrow = [around(10, 1)] * 4
    words = "3 to 17, with a spread of 5. In validation it runs from 9 to 11, with a spread of 1."
    assert says(splits.scaled_differently(both(wide, narrow)), words)
    assert says(splits.scaled_differently(both(wide, narrow[:3])), None)
    assert says(splits.scaled_differently(both(wide[:3], narrow)), None)


def test_the_main_input_is_the_image_or_else_the_first_array_of_floats():
    def split(scale, **more):
        return [{"name": "a", "weight": 1.0, "x": around(0, scale)} | more] * 4

    assert says(splits.scaled_differently(both(split(1), split(9))), "field `x`")
    with_images = both(split(1, image=ramp()), split(9, image=ramp()))
    assert says(splits.scaled_differently(with_images), None)


HALF = Normalise((0.5,), (0.5,))
QUARTER = Normalise((0.5,), (0.25,))


@pytest.mark.parametrize(
    ("ours", "theirs", "words"),
    [
        ((HALF,), (QUARTER,), "std [0.5], and validation with mean [0.5] and std [0.25]."),
        ((HALF, QUARTER), (QUARTER,), None),
        ((HALF,), (), None),
        ((), (HALF,), None),
    ],
)
def test_splits_with_different_normalize_steps(ours, theirs, words):
    validation = observe([ramp()] * 4, normalises=theirs)
    evidence = observe([ramp()] * 4, normalises=ours, validation=validation)
    assert says(splits.scaled_differently(evidence), words)


def coloured(red, green, blue, noise=0.0, count=8):
    """Plain images, whose red is by turns above and below its mean by `noise`."""
    colours = [[red + noise * (-1) ** n, green, blue] for n in range(count)]
    return [torch.tensor(colour).view(3, 1, 1).repeat(1, 5, 5) for colour in colours]


WARM = (0.7, 0.5, 0.2)
COLD = (0.2, 0.5, 0.7)


@pytest.mark.parametrize(
    ("ours", "theirs", "swapped"),
    [
        (coloured(*WARM), coloured(*WARM), False),
        (coloured(*WARM), coloured(*COLD), True),
        (coloured(*WARM), coloured(*COLD, count=7), False),
        (coloured(*WARM, count=7), coloured(*COLD), False),
        (coloured(*COLD), coloured(*WARM), True),
        (coloured(*WARM), coloured(0.2, 0.18, 0.7), False),
        (coloured(*WARM, noise=0.38), coloured(*COLD, noise=0.38), True),
        (coloured(*WARM, noise=0.42), coloured(*COLD, noise=0.42), False),
        (coloured(*WARM), coloured(0.2, 0.78, 0.7), True),
        (coloured(*WARM), coloured(0.2, 0.82, 0.7), False),
        (coloured(*WARM), coloured(0.2, 0.5, 0.48), True),
        (coloured(*WARM), coloured(0.2, 0.5, 0.46), False),
        pytest.param(coloured(0.2, 0.5, 0.5), coloured(0.2, 0.5, 0.596), True, id="normalised"),
        ([ramp(channels=1)] * 8, [ramp(channels=1)] * 8, False),
        ([row(1)] * 8, [row(2)] * 8, False),
    ],
)
def test_red_and_blue_swapped(ours, theirs, swapped):
    assert says(splits.colours_swapped(both(ours, theirs)), "seem swapped" if swapped else None)


def test_swapped_colours_are_quoted():
    evidence = both(coloured(*WARM), coloured(*COLD))
    words = "average 0.70, 0.50, 0.20 in training, and 0.20, 0.50, 0.70 in validation."
    assert says(splits.colours_swapped(evidence), words)


@pytest.mark.parametrize(
    ("first", "again", "expected"),
    [
        ((ramp(), 0), (ramp(), 0), None),
        ((ramp(), 0), (ramp(), 1), None),
        ((ramp(), 0), (ramp(1, 0), 0), "warning"),
        ((ramp(), 0), (ramp(1, 0), 1), "note"),
        ((ramp(),), (ramp(1, 0),), "warning"),
        ((ramp(), 0), (ramp(1, 0),), "note"),
        ((row(1), 0), (row(2), 0), "note"),
    ],
)
def test_validation_that_changes_on_each_load(first, again, expected):
    evidence = both([first], [first], redraws=[draws_of(first, again)])
    assert severity(splits.augmented_validation(evidence)) == expected


def test_validation_that_changes_is_shown_by_the_first_index_that_was_redrawn():
    draws = draws_of(ramp(), ramp(1, 0), index=5)
    evidence = both([ramp()], [ramp()], redraws=[draws, draws_of(ramp(), ramp(), index=6)])
    finding = only(splits.augmented_validation(evidence))
    assert finding.message.startswith("Validation sample 5 has another")
    assert finding.samples is draws


def test_augmented_training_is_fine():
    redraws = [draws_of(ramp(), ramp(1, 0))]
    evidence = observe([ramp()], redraws=redraws, validation=observe([ramp()]))
    assert says(splits.augmented_validation(evidence), None)


@pytest.mark.parametrize(
    "judge",
    [
        splits.class_mismatch,
        splits.scaled_differently,
        splits.colours_swapped,
        splits.augmented_validation,
    ],
)
def test_splits_are_compared_only_if_there_are_two_with_an_input(judge):
    assert says(judge(observe([ramp()])), None)
    assert says(judge(both([1], [2])), None)


def test_a_class_with_a_higher_number_in_validation_differs_too():
    evidence = facts(classes={"bee": 0}, validation=facts(classes={"ant": 0, "bee": 1}))
    (finding,) = splits.class_mismatch(evidence)
    assert finding.message.startswith("'bee' is class 0 in training and 1 in validation.")
