import pytest
import torch
from PIL import Image

from course_utils.diagnosis.observations import Normalise
from course_utils.diagnosis.rules import pixels, values
from tests.diagnosis.rules.building import (
    observe,
    only,
    ramp,
    says,
    severity,
    zeros,
)

NAN = torch.nan
NORMALISES = {"normalises": (Normalise((0.5,) * 3, (0.25,) * 3),)}  # 0..1 becomes -2..2.


def judge(images, **given):
    return pixels.value_range(observe([{"image": image} for image in images], **given))


@pytest.mark.parametrize(
    ("low", "high", "channels", "words"),
    [
        (0, 1, 3, None),
        (0, 0, 3, None),
        (0, 1 / 255, 3, "runs from 0 to 0.00392, so its pixels were divided by 255 twice"),
        (0, 1.005 / 255, 3, "divided by 255 twice"),
        (0, 1.015 / 255, 3, None),
        (0, 0.1 / 255, 3, "divided by 255 twice"),
        (0, 0.31 / 255, 1, "divided by 255 twice"),
        (0, 0.29 / 255, 1, None),
        (-2 / 255, 2.9 / 255, 3, "normalised and then divided"),
        (-0.35 / 255, 0, 3, "normalised and then divided"),
        (-0.25 / 255, 0, 3, None),
        (-2 / 255, 3.1 / 255, 3, None),
        (-2 / 255, 2 / 255, 1, None),
        (-2, -1.971, 3, "varies by only 0.029 within a channel"),
        (-2, -1.969, 3, None),
        (-2, -2, 3, None),
        (-0.31, -0.3, 3, "varies by only"),
        (-0.29, -0.28, 3, None),
        (-2.9, 260, 3, "normalised without being scaled"),
        (-0.35, 260, 3, "normalised without being scaled"),
        (-0.25, 260, 3, "where most models take"),
        (-3, 260, 3, "where most models take"),
        (-2, 255, 3, "where most models take"),
        (-2, 256, 3, "normalised without being scaled"),
        (-2, 260, 1, None),
        (0, 100, 3, None),
        (0, 101, 3, "note value-range: The image in field `image` runs from 0 to 101, where"),
        (0, 1399, 3, "where most models take"),
        (0, 1400, 3, None),
    ],
)
def test_the_range_of_an_image(low, high, channels, words):
    assert says(judge([ramp(low, high, channels)]), words)


def test_the_range_is_taken_over_all_the_images():
    assert says(judge([ramp(0, 1 / 255), ramp(0, 1)]), None)
    assert says(judge([ramp(-2, -1.99), ramp(-2, 2)]), None)
    assert says(judge([ramp(5, 150), ramp(0, 90).round()]), "runs from 0 to 150")


def test_whole_numbers_up_to_255_and_pillow_images_are_as_stored():
    assert says(judge([ramp(0, 255).round()]), None)
    assert says(judge([Image.new("RGB", (8, 8), "white")] * 8), None)


def dotted(count, dot=1.0, ground=0.0, channels=3, side=10):
    image = torch.full((channels, side * side), ground)
    image[:, :count] = dot
    return image.view(channels, side, side)


def test_pixels_cast_to_integers():
    assert says(judge([dotted(1), dotted(0)]), "were cast to integers")
    assert says(judge([dotted(17, side=30)]), "were cast to integers")
    assert says(judge([dotted(1), dotted(2)]), None)
    assert says(judge([dotted(1, dot=2.0, side=30)]), None)
    assert says(judge([dotted(1, channels=1)]), None)
    assert says(judge([dotted(1, ground=0.001)]), None)


@pytest.mark.parametrize(
    ("means", "words"),
    [
        ([2.19, -2.19] * 2, None),
        ([2.21, 2.21], "which Normalize cannot make"),
        ([-2.21, -2.21], "which Normalize cannot make"),
        ([2.25, 0], None),
        ([2.25] * 2 + [0] * 18, "which Normalize cannot make"),
        ([2.25] * 2 + [0] * 19, None),
        ([99], None),
        ([100], "normalised without being scaled"),
    ],
)
def test_images_that_normalize_cannot_have_made(means, words):
    assert says(judge([ramp(mean - 1, mean + 1) for mean in means], **NORMALISES), words)


def test_the_widest_of_several_normalize_steps_and_channels_sets_the_range():
    steps = (Normalise((0.5,) * 3, (0.25, 0.25, 0.1)), Normalise((0.5,), (0.5,)))
    assert says(judge([ramp(4, 6), ramp(-6, -4)] * 2, normalises=steps), None)


def test_only_the_first_image_and_only_floats_must_pass_through_normalize():
    original = ramp(0, 255).round()
    evidence = observe([{"image": ramp(-2, 2), "photo": original}], **NORMALISES)
    assert says(pixels.value_range(evidence), None)
    assert says(judge([original.byte()], **NORMALISES), None)
    twice = observe([{"image": ramp(), "photo": ramp() / 255, "scan": ramp() / 255}])
    assert says(pixels.value_range(twice), "field `photo`")


@pytest.mark.parametrize(
    ("dark", "top", "count", "given", "expected"),
    [
        (1, 1.0, 8, {}, "warning"),
        (1, 255.0, 8, {}, "warning"),
        (1, 1.0, 7, {}, None),
        (2, 1.0, 8, {}, "note"),
        (26, 1.0, 8, {}, "note"),
        (27, 1.0, 8, {}, None),
        (1, 2.0, 8, {}, None),
        (1, 0.5, 8, NORMALISES, "warning"),
        (0, 0.5, 8, NORMALISES, None),
    ],
)
def test_images_that_are_white_but_for_a_few_of_900_pixels(dark, top, count, given, expected):
    image = dotted(dark, dot=0.0, ground=top, side=30)
    assert severity(judge([image] * count, **given)) == expected


def test_whiteness_is_that_of_the_middle_image():
    white = dotted(0, ground=1.0)
    assert says(judge([white] * 5 + [ramp()] * 3), "is 100.0% white")
    assert says(judge([white] * 3 + [ramp()] * 5), None)


def test_a_second_image_may_be_nearly_white_below_1():
    page = dotted(1, dot=0.0, ground=0.5)
    evidence = observe([{"image": ramp(-2, 2), "photo": page}] * 8, **NORMALISES)
    assert says(pixels.value_range(evidence), None)


def test_three_channels_of_a_scan_with_a_mask_are_measurements():
    volume = ramp(0, 500)[:, None].repeat(1, 5, 1, 1)
    assert says(judge([volume]), "where most models take")
    scan = observe([{"image": volume, "mask": zeros(5, 8, 8)}])
    assert says(pixels.value_range(scan), None)


def test_only_samples_with_a_picture_are_judged_and_shown():
    given = {"batch_size": 1, "roles": {"image": "image"}}
    assert says(judge([zeros(3) + 500], **given), None)
    finding = only(judge([zeros(3) + 500, ramp() / 255], **given))
    assert [sample.index for sample in finding.samples] == [1]


def test_a_lossy_conversion_is_the_one_cause_told():
    dim = [ramp() / 255]
    assert says(judge(dim, lossy={"convert": (0, 4095)}), "values up to 4095 to 8 bits")
    assert says(judge(dim, lossy={"to_pil_image": (-2, 2.5)}), "floats from -2 to 2.5. It")


GAPS = torch.tensor([NAN, 2, NAN])
FLAGS = torch.tensor([0, 1, 0])


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ({"x": zeros(3)}, None),
        ({"x": torch.tensor([0, -torch.inf])}, None),
        ({"x": torch.tensor([1, -torch.inf])}, "warning"),
        ({"x": torch.tensor([0, NAN])}, "warning"),
        ({"x": GAPS, "y": zeros(2)}, "warning"),
        ({"x": zeros(2), "depth": GAPS}, "note"),
        ({"label": GAPS}, "note"),
        ({"name": "a.png", "x": GAPS}, "warning"),
        ({"audio": -GAPS, "known": FLAGS}, "warning"),
        ({"x": GAPS, "known": FLAGS}, "note"),
        ({"x": GAPS.repeat(2, 1), "known": FLAGS}, "note"),
        ({"x": GAPS, "known": True}, "note"),
        ({"x": GAPS, "known": FLAGS[:2]}, "warning"),
        ({"x": GAPS, "known": 1}, "warning"),
        ({"x": GAPS, "known": FLAGS + 1}, "warning"),
        ({"x": GAPS, "known": "yes"}, "warning"),
        ({"x": GAPS, "label": FLAGS}, "warning"),
        ({"x": GAPS.repeat(30), "other": torch.arange(90)}, "warning"),
        ({"x": zeros(2), "boxes": torch.tensor([[NAN, 1, 2, 3]])}, "warning"),
        ({"image": ramp(-1, 1).sqrt(), "known": True}, "warning"),
    ],
)
def test_values_that_are_not_finite(sample, expected):
    assert severity(values.non_finite(observe([sample]))) == expected


def test_nan_and_infinity_are_counted_in_the_first_sample_that_has_them():
    infinite = torch.tensor([0, 0, torch.inf])
    words = "Samples 1, 2, the whole value: NaN, in 2 of the first one's values. Look for"
    assert says(values.non_finite(observe([zeros(3), GAPS, infinite])), words)
    assert says(values.non_finite(observe([infinite, GAPS])), "infinity, in 1 of")


def test_a_mask_of_classes_does_not_say_which_values_are_known():
    evidence = observe([{"x": GAPS, "seg": FLAGS}], roles={"seg": "mask"})
    assert severity(values.non_finite(evidence)) == "warning"


def test_an_additive_mask_excuses_no_other_sample_or_field():
    additive = torch.tensor([0, 0, -torch.inf])
    assert says(values.non_finite(observe([additive, GAPS])), "Samples 0, 1")
    assert says(values.non_finite(observe([{"bias": additive, "x": GAPS}])), "field `x`")


def test_nan_is_found_in_an_array_that_belongs_to_the_whole_batch():
    evidence = observe([{"x": GAPS}], collate=lambda _: {"x": GAPS})
    assert says(values.non_finite(evidence), "or another in its batch, field `x`: NaN")


def test_gradients():
    leaf = torch.ones(2, requires_grad=True)
    assert says(values.requires_grad(observe([zeros(2)])), None)
    assert says(
        values.requires_grad(observe([zeros(2), leaf, leaf])), "note requires-grad: Sample 1"
    )
    assert severity(values.requires_grad(observe([leaf * 2]))) == "warning"
    assert severity(values.requires_grad(observe([leaf], workers=1))) == "error"
