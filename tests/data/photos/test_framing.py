import random

import numpy as np
import pytest
import torch

from course_utils.data.photos import framing
from course_utils.data.photos.framing import Framing, centre_window, random_window

# A try at a window, as where its area and its ratio lie in their ranges.
SMALL_SQUARE = (0, 0.5)
TOO_WIDE = (1, 1)


class Draws:
    """A generator that gives these tries, and puts a window as far as `place` takes it."""

    def __init__(self, *tries, place=max):
        self.shares = (share for shares in tries for share in shares)
        self.randint = place

    def uniform(self, low, high):
        return low + (high - low) * next(self.shares)


def ramp(height, width):
    """Red is x, and green is y."""
    y, x = np.indices((height, width), np.uint8)
    return np.stack([x, y, x * 0])


@pytest.mark.parametrize(
    ("photo", "ratio", "window"),
    [
        ((10, 31), 1, (0, 10, 10, 10)),
        ((31, 10), 2, (13, 0, 5, 10)),
        ((10, 30), 0.5, (0, 12, 10, 5)),
        ((10, 11), 3, (3, 0, 4, 11)),
        ((11, 10), 1 / 3, (0, 3, 11, 4)),
        ((5, 5), 100, (2, 0, 1, 5)),
        ((5, 5), 0.01, (0, 2, 5, 1)),
    ],
)
def test_the_centre_window_is_as_large_as_fits_and_never_empty(photo, ratio, window):
    assert centre_window(photo, ratio) == window


@pytest.mark.parametrize(
    ("shares", "sides"),
    [
        (SMALL_SQUARE, (283, 283)),
        ((0, 0), (327, 245)),
        ((0, 1), (245, 327)),
        ((1, 0.5), (1000, 1000)),
    ],
)
def test_a_window_has_from_8_percent_to_all_of_the_area_and_sides_up_to_4_to_3(shares, sides):
    assert random_window((1000, 1000), Draws(shares, place=min)) == (0, 0, *sides)


def test_a_window_may_reach_the_far_corner():
    assert random_window((50, 100), Draws(SMALL_SQUARE)) == (30, 80, 20, 20)


@pytest.mark.parametrize(("failures", "window"), [(9, (72, 72, 28, 28)), (10, (0, 0, 100, 100))])
def test_ten_windows_are_tried(failures, window):
    draws = Draws(*[TOO_WIDE] * failures, SMALL_SQUARE)
    assert random_window((100, 100), draws) == window


@pytest.mark.parametrize(
    ("photo", "window"), [((60, 900), (0, 410, 60, 80)), ((900, 60), (410, 0, 80, 60))]
)
def test_where_no_try_fits_the_centre_is_taken_at_the_nearest_ratio(photo, window):
    assert random_window(photo, Draws(*[SMALL_SQUARE] * 10)) == window


@pytest.mark.parametrize(
    ("photo", "empty", "window"), [((1, 4), (0, 1), (0, 3, 1, 1)), ((4, 1), (0, 0), (3, 0, 1, 1))]
)
def test_a_window_needs_one_pixel_each_way(photo, empty, window):
    assert random_window(photo, Draws(empty, SMALL_SQUARE)) == window


@pytest.mark.parametrize(
    ("crop", "towards", "shape"),
    [(None, (4, 6), (3, 4, 6)), ("center", (4, 6), (3, 4, 6)), ("random", (8, 12), (3, 20, 20))],
)
def test_a_photo_for_random_crops_is_read_whole_and_twice_as_large(
    monkeypatch, crop, towards, shape
):
    asked = []

    def read_image(_path, shrink_towards):
        asked.append(shrink_towards)
        return torch.from_numpy(ramp(20, 20))

    monkeypatch.setattr(framing, "read_image", read_image)
    assert Framing((4, 6), crop, flip=False).prepare("a.jpg").shape == shape
    assert asked == [towards]


@pytest.mark.parametrize(
    ("photo", "kept"),
    [
        ((200, 200), (100, 100)),
        ((100, 400), (50, 200)),
        ((51, 102), (50, 100)),
        ((49, 98), (49, 98)),
    ],
)
def test_the_cache_keeps_a_quarter_more_than_covers_the_target_and_never_enlarges(photo, kept):
    shrunk = Framing((40, 80), "random", flip=False).shrink(ramp(*photo))
    assert shrunk.shape == (3, *kept)


def test_half_of_all_seeds_mirror_left_and_right():
    pixels = ramp(2, 2)
    for seed in range(200):
        finished = Framing((2, 2), None, flip=True).finish(pixels, (2, 2), seed)
        is_mirrored = random.Random(seed).random() < 0.5
        assert np.array_equal(finished, pixels[:, :, ::-1] if is_mirrored else pixels)


def test_a_crop_alone_never_mirrors():
    for seed in range(10):
        red, _, _ = Framing((2, 2), "random", flip=False).finish(ramp(40, 40), (40, 40), seed)
        assert red[0, 0] < red[0, 1]


@pytest.mark.parametrize(
    ("full_size", "window", "rows", "columns"),
    [
        ((10, 20), (1, 2, 3, 4), slice(1, 4), slice(2, 6)),
        ((20, 80), (1, 10, 4, 12), slice(1, 3), slice(3, 6)),  # Halves are rounded up.
        ((100, 200), (14, 24, 20, 40), slice(1, 3), slice(2, 6)),
        ((100, 200), (10, 10, 4, 4), slice(0, 10), slice(0, 20)),  # Between two pixels.
    ],
)
def test_a_window_at_full_size_is_found_in_a_shrunk_photo(
    monkeypatch, full_size, window, rows, columns
):
    pixels = ramp(10, 20)
    expected = pixels[:, rows, columns]
    windows = {full_size: framing.Window(*window)}
    monkeypatch.setattr(framing, "random_window", lambda photo, _: windows[photo])
    finished = Framing(expected.shape[1:], "random", flip=False).finish(pixels, full_size, seed=0)
    assert np.array_equal(finished, expected)
