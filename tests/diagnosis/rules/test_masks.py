import pytest
import torch
from PIL import Image
from torchvision import tv_tensors

from course_utils.diagnosis.rules.masks import mask_values
from tests.diagnosis.rules.building import (
    observe,
    only,
    says,
    severity,
    zeros,
)


def bands(*values):
    """A mask with a wide band of each value."""
    return torch.tensor(values).float().repeat_interleave(4).repeat(5, 1)


def rimmed(*rim, top=9):
    """A mask that steps from 0 to `top` through a line of each value."""
    return torch.tensor([0] * 8 + [*rim] + [top] * 8).float().repeat(5, 1)


def judge(masks, **given):
    samples = [{"mask": mask} for mask in masks]
    return mask_values(observe(samples, batch_size=1, roles={"mask": "mask"}, **given))


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([0, 1, 2], None),
        ([0, 1], None),
        ([0, 1 / 255, 63 / 255, 1], "holds 1/255, 63/255, and not class numbers"),
        ([n / 255 for n in range(8)], "holds 1/255, 2/255, 3/255, 4/255, 5/255, and not"),
        ([0, 1 / 255, 64 / 255], None),
        ([0, 0.9992 / 255], "holds 1/255, and not"),
        ([0, 0.9988 / 255], None),
        ([0, 1.0008 / 255], "warning mask-values"),
        ([0, 1.0015 / 255], None),
        ([0, 1 / 255, 2], None),
        ([-1.5, 2], "holds -1.5, 2, as if it had been normalised"),
        ([n - 0.5 for n in range(63)], "holds -0.5, 0.5, 1.5, 2.5, 3.5, as if"),
        ([n - 0.5 for n in range(64)], None),
        ([-1.5, -1.5], None),
        ([-0.5, 2], "as if it had been normalised"),
        ([-1, 0, 2], None),
        ([0, 1.5], None),
        ([0, 255], "note mask-values: The mask in field `mask` holds only 0 and 255."),
        ([0, 1, 255], None),
    ],
)
def test_the_values_in_a_mask(values, words):
    assert says(judge([bands(*values)]), words)


def test_black_and_white_is_fine_in_a_mask_that_is_still_as_stored():
    stored = bands(0, 255).byte()
    assert says(judge([stored]), None)
    assert says(judge([Image.fromarray(stored.numpy())]), None)


def test_a_field_with_no_numbers_is_passed_over():
    assert says(judge(["a.png"]), None)


@pytest.mark.parametrize(
    ("count", "length", "expected"),
    [
        (7, 7, None),
        (8, 8, "warning"),
        (8, 9, "note"),
        (63, 1000, "note"),
        (64, 1000, "warning"),
        (8, None, "note"),
    ],
)
def test_masks_that_are_all_empty(count, length, expected):
    assert severity(judge([zeros(2)] * count, length=length)) == expected


def test_empty_masks_are_a_note_when_training_on_normal_samples_alone():
    validation = observe([{"label": 0}, {"label": 1}])
    samples = [{"mask": zeros(2), "label": 0}] * 8
    evidence = observe(samples, roles={"mask": "mask"}, validation=validation)
    assert severity(mask_values(evidence)) == "note"


@pytest.mark.parametrize(
    ("several", "one", "clean", "expected"),
    [
        (1, 0, 0, None),
        (2, 0, 0, "warning"),
        (3, 0, 7, "warning"),
        (3, 0, 8, None),
        (5, 0, 12, None),
        (0, 3, 7, "note"),
        (2, 8, 0, "note"),
        (3, 7, 0, "warning"),
    ],
)
def test_how_many_masks_must_have_blended_rims(several, one, clean, expected):
    masks = [rimmed(3, 6)] * several + [rimmed(3)] * one + [rimmed()] * clean
    assert severity(judge(masks)) == expected


def test_shades_up_to_1_may_be_a_soft_matte():
    matte = rimmed(0.3, 0.7, top=1)
    assert severity(judge([matte, matte])) == "note"
    assert severity(judge([matte, rimmed(0.3, 0.7, top=2)])) == "warning"


def test_a_blended_mask_is_named_with_its_values():
    finding = only(judge([rimmed(), rimmed(3, 6), rimmed(2, 4)]))
    assert finding.message.endswith("in 2 of 3 samples. In sample 1: 3, 6.")
    assert finding.lesson == 'Lesson 12, "Resize without blending"'
    assert [sample.index for sample in finding.samples] == [1, 2]


def test_a_field_with_no_numbers_does_not_hide_the_next_mask():
    sample = {"name": "a.png", "mask": bands(0, 255)}
    evidence = observe([sample], roles={"name": "mask", "mask": "mask"})
    assert says(mask_values(evidence), "holds only 0 and 255")


def test_values_are_taken_over_all_the_masks():
    assert says(judge([zeros(2)] * 8 + [bands(0, 1)]), None)
    assert says(judge([bands(0, 2 / 255), bands(0, 1 / 255)]), "holds 1/255, 2/255, and not")
    assert says(judge([bands(0, 1 / 255), bands(0, 2)]), None)


def in_colour(highest, channels=3):
    return bands(0, highest).repeat(channels, 1, 1)


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (in_colour(64).long(), "warning mask-values: The mask in field `mask` is Tensor [3, 5, 8]"),
        (in_colour(64).byte(), "note mask-values: The mask in field `mask` is Tensor [3, 5, 8]"),
        (in_colour(255), "colours, and not class numbers"),
        (in_colour(63).long(), None),
        (in_colour(64, channels=2).long(), None),
        (in_colour(64, channels=4).long(), None),
        (tv_tensors.Mask(in_colour(64).long()), None),
    ],
)
def test_three_channels_that_reach_64_are_colours_unless_declared_a_mask(mask, words):
    assert says(judge([mask]), words)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([0, 3, 16], "note mask-values: The mask in field `mask` holds 3, 16, which do not count"),
        ([0, 3, 15], None),
        ([0, 2, 16], None),
        ([0, 4, 5, 24], "holds 4, 5, 24, which"),
        ([0, 4, 5, 23], None),
        ([0, 1, 38, 75], None),
        ([0, 38, 254], "holds 38, 254, which"),
        ([0, 38, 255], None),
    ],
)
def test_scattered_class_numbers_may_be_shades_of_grey(values, words):
    assert says(judge([bands(*values).long()]), words)


def test_scattered_values_are_fine_in_a_mask_that_is_not_yet_int64():
    assert says(judge([bands(0, 38, 75).byte()]), None)


@pytest.mark.parametrize(
    "mask", [bands(0, 1 / 255), bands(0, 255), in_colour(64), bands(0, 38, 75).long()]
)
def test_lost_class_numbers_show_the_masks_and_point_to_their_section(mask):
    finding = only(judge([mask, mask]))
    assert finding.lesson == 'Lesson 12, "Keep the numbers"'
    assert [sample.index for sample in finding.samples] == [0, 1]
