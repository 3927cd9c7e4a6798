"""Conversions to 8 bits that lose pixels."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import functional

from course_utils.diagnosis.probes.conversions import lossy_conversions


@pytest.mark.parametrize(
    ("values", "dtype", "mode", "lost"),
    [
        ([0, 256], "u2", "RGB", {"convert": (0, 256)}),
        ([0, 300], "f4", "L", {"convert": (0, 300)}),
        ([7, 300], "i4", "RGBA", {"convert": (7, 300)}),
        ([], "i4", "RGB", {}),
        ([-5, 255], "i4", "RGB", {}),
        ([0, 300], "i4", "F", {}),
    ],
)
def test_a_conversion_that_clips_is_noticed(values, dtype, mode, lost):
    with lossy_conversions() as seen:
        assert Image.fromarray(np.array([values], dtype)).convert(mode).mode == mode
    assert seen == lost


@pytest.mark.parametrize(
    ("value", "channels", "mode", "lost"),
    [
        (1.003, 3, None, False),
        (1.005, 3, None, True),
        (-0.003, 3, None, False),
        (-0.005, 3, None, True),
        (9.0, 1, "F", False),
        (np.uint8(200), 3, None, False),
    ],
)
def test_floats_that_wrap_round_in_to_pil_image_are_noticed(value, channels, mode, lost):
    with lossy_conversions() as seen:
        functional.to_pil_image(torch.tensor(value).expand(channels, 2, 2), mode)
    assert list(seen) == (["to_pil_image"] if lost else [])


def test_the_first_loss_is_kept_and_watching_ends_with_the_block():
    usual = (Image.Image.convert, Image.frombuffer)
    with lossy_conversions() as seen:
        Image.new("I", (1, 1), 300).convert("L")
        Image.new("I", (1, 1), 400).convert("L")
    assert seen == {"convert": (300, 300)}
    assert (Image.Image.convert, Image.frombuffer) == usual


def test_the_range_of_an_array_that_wraps_round_is_noted():
    with lossy_conversions() as seen:
        functional.to_pil_image(np.linspace(-2, 3, 12).reshape(2, 2, 3))
    assert seen == {"to_pil_image": (-2, 3)}


def test_other_callers_of_pillow_lose_nothing():
    pixels = np.zeros((2, 2), "u1")

    def show(pic):
        return Image.fromarray(pixels)

    def to_pil_image():
        return Image.fromarray(pixels)

    with lossy_conversions() as seen:
        assert show(np.full(2, 9.0)).size == to_pil_image().size == (2, 2)
    assert seen == {}


@pytest.mark.parametrize(("calls_between", "lost"), [(2, True), (3, False)])
def test_to_pil_image_is_blamed_only_if_it_is_among_the_nearest_callers(calls_between, lost):
    def hand_on(calls):
        return hand_on(calls - 1) if calls > 1 else Image.fromarray(np.zeros((2, 2), "u1"))

    def to_pil_image(pic):
        return hand_on(calls_between)

    with lossy_conversions() as seen:
        to_pil_image(np.full(2, 9.0))
    assert bool(seen) == lost
