import base64
import io

import numpy as np
import pytest
import torch
from PIL import Image

from course_utils.diagnosis.pictures import draw
from tests.diagnosis.rules.building import sample_of, zeros

ROLES = {("image",): "image", ("mask",): "mask", ("boxes",): "boxes"}
BLACK = zeros(3, 8, 16)


def pixels(image, **more):
    ((_, address),) = draw([sample_of({"image": image} | more)], ROLES)
    encoded = address.removeprefix("data:image/png;base64,")
    return np.array(Image.open(io.BytesIO(base64.b64decode(encoded))))


@pytest.mark.parametrize(
    ("left", "right", "dtype", "shades"),
    [
        (0, 1, torch.uint8, [0, 1]),
        (100, 200, torch.uint8, [100, 200]),
        (-1, 0, torch.float32, [0, 127]),
        (1, 4, torch.float32, [63, 255]),
    ],
)
def test_an_image_is_enlarged_the_right_way_round_without_blending(left, right, dtype, shades):
    image = torch.tensor([left] * 8 + [right] * 8, dtype=dtype).repeat(8, 1)
    assert pixels(image)[0, :, 0].tolist() == [shades[0]] * 64 + [shades[1]] * 64


def test_an_image_without_real_numbers_is_not_drawn():
    assert draw([sample_of({"image": BLACK.cfloat()})], ROLES) == []


def test_the_colours_of_a_mask_begin_again_after_seven_and_have_sharp_edges():
    mask = torch.arange(1, 9).repeat_interleave(4).repeat(8, 1)
    row = pixels(BLACK, mask=mask)[0]
    assert len(np.unique(row, axis=0)) == 7
    assert (row[:16] == row[-16:]).all()


@pytest.mark.parametrize(
    "more", [{"mask": "a.png"}, {"mask": zeros(3)}, {"boxes": zeros(0, 4)}, {"boxes": "a.xml"}]
)
def test_a_target_that_cannot_be_drawn_leaves_the_image_as_it_is(more):
    assert not pixels(BLACK, **more).any()


def test_every_box_is_outlined_on_all_sides():
    boxes = torch.tensor([[1, 1, 4, 3], [3, 5, 10, 7]])
    is_drawn = pixels(BLACK, boxes=boxes).any(axis=2)
    assert np.flatnonzero(is_drawn[:, 28]).tolist() == [8, 9, 23, 24, 40, 41, 55, 56]
    assert np.flatnonzero(is_drawn[48]).tolist() == [24, 25, 79, 80]


def test_a_box_on_an_upright_image_is_enlarged_as_much_as_the_image():
    is_drawn = pixels(zeros(3, 16, 8), boxes=torch.tensor([[1, 1, 4, 3]])).any(axis=2)
    assert np.flatnonzero(is_drawn[16]).tolist() == [8, 9, 31, 32]
