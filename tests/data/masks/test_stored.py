"""What is read from one mask file, and the table that turns it into classes."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from course_utils.data.masks.legend import Legend, ground
from course_utils.data.masks.stored import (
    TRANSPARENT,
    Stored,
    has_few_values,
    name_of,
    read_contents,
    read_stored,
    runs,
)
from tests.data.masks.drawing import holding, indexed, with_palette


@pytest.fixture
def saved(tmp_path):
    def save(mask, name="a.png"):
        if isinstance(mask, np.ndarray):
            mask = Image.fromarray(mask)
        mask.save(tmp_path / name)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("mask", "kind", "expected"),
    [
        (np.array([[False, True]]), "numbers", [0, 255]),
        (np.uint8([[0, 7]]), "numbers", [0, 7]),
        (np.int32([[-1, 70000]]), "numbers", [-1, 70000]),
        (np.float32([[0, 3]]), "numbers", [0, 3]),
        (np.uint8([[(7, 7, 7), (200, 200, 200)]]), "numbers", [7, 200]),
        (np.uint8([[(7, 7, 7), (1, 2, 3)]]), "colours", [0x070707, 0x010203]),
        (np.uint8([[(1, 2, 3, 0), (7, 7, 7, 1)]]), "numbers", [TRANSPARENT, 7]),
        (np.uint8([[(7, 0), (7, 255)]]), "numbers", [TRANSPARENT, 7]),
    ],
)
def test_each_mode_is_read_as_numbers_or_as_colours(saved, mask, kind, expected):
    stored = read_stored(saved(mask, "a.tif"))
    assert (stored.kind, stored.pixels.tolist()) == (kind, [expected])


def test_one_fraction_is_refused(saved):
    with pytest.raises(ValueError, match=r"a\.tif holds fractions"):
        read_stored(saved(np.float32([[0, 1, 0.5]]), "a.tif"))


def test_a_palette_keeps_its_indices_and_their_colours(saved):
    contents = read_contents(saved(with_palette(np.uint8([[1, 0]]), (1, 2, 3), (4, 5, 6))))
    assert (contents.kind, contents.colours) == ("palette", {0: 0x010203, 1: 0x040506})


@pytest.mark.parametrize(
    ("kind", "palette", "value", "colour"),
    [
        ("palette", [0, 0xFF0000], 1, 0xFF0000),
        ("palette", [0, 0xFF0000], 2, 0x020202),
        ("numbers", [], 255, 0xFFFFFF),
        ("numbers", [], 256, 256),
        ("numbers", [], TRANSPARENT, TRANSPARENT),
        ("colours", [], 0x0000FF, 0x0000FF),
    ],
)
def test_the_colour_in_which_a_value_is_shown(kind, palette, value, colour):
    assert Stored(None, kind, palette).colour_of(value) == colour


def test_values_are_named_as_people_write_them():
    assert name_of(255, as_colours=False) == "value 255"
    assert name_of(255, as_colours=True) == "colour #0000ff"
    assert name_of(TRANSPARENT, as_colours=True) == "transparent"


def test_runs_go_on_from_one_row_to_the_next():
    values, lengths = runs(np.array([[5, 7, 7], [7, 5, 5]]))
    assert (values.tolist(), lengths.tolist()) == ([5, 7, 5], [1, 3, 2])


def test_pixels_are_counted_in_all_and_on_each_border(saved):
    contents = read_contents(saved(np.uint8([[0, 1, 1, 0], [2, 9, 9, 3], [0, 4, 4, 0]])))
    assert contents.counts == {0: 4, 1: 2, 2: 1, 3: 1, 4: 2, 9: 2}
    assert contents.border == {0: 8, 1: 2, 2: 1, 3: 1, 4: 2}


def test_a_value_is_solid_only_if_it_fills_all_four_pixels_of_a_block(saved):
    rows = [
        [0, 1, 2, 0, 3, 3, 4, 4, 5, 5],
        [1, 1, 2, 2, 0, 3, 4, 0, 5, 5],
    ]
    assert read_contents(saved(np.uint8(rows))).solid == {5}


def stripes(values, pixels):
    """One row that counts up to its last value, and then stays there."""
    return np.arange(pixels).clip(max=values - 1).astype(np.uint8)[None]


def test_a_photo_has_over_64_values_and_changes_at_over_a_quarter_of_its_pixels(saved):
    assert len(read_contents(saved(stripes(64, 64), "few.png")).counts) == 64
    assert len(read_contents(saved(stripes(65, 260), "calm.png")).counts) == 65
    with pytest.raises(ValueError, match="65 different values, and looks like a photo"):
        read_contents(saved(stripes(65, 259)))


def test_a_file_could_be_a_mask_with_up_to_64_values_unless_it_is_a_jpeg(saved):
    assert has_few_values(saved(stripes(64, 70)))
    assert not has_few_values(saved(stripes(65, 70)))
    assert not has_few_values(saved(stripes(1, 70), "a.jpg"))


def test_a_file_that_has_not_changed_is_decoded_once(saved):
    path = saved(stripes(2, 4))
    assert read_contents(path) is read_contents(path)


def test_values_that_get_one_name_are_counted_together():
    mask = replace(holding(0, 250, thin=[255]), border=Counter({0: 4, 250: 2, 255: 1}))
    renamed = mask.renamed({250: 255})
    assert renamed.counts == {0: 1, 255: 2}
    assert renamed.border == {0: 4, 255: 3}
    assert renamed.solid == {0, 255}


@pytest.mark.parametrize(("of_a_hundred", "expected"), [(75, 7), (74, None)])
def test_the_ground_has_three_quarters_of_all_the_borders(of_a_hundred, expected):
    masks = [holding(0, 7)] * (100 - of_a_hundred) + [holding(7, 0)] * of_a_hundred
    assert ground(masks) == expected


def test_the_classes_in_a_mask_go_by_index_or_by_colour_and_leave_out_what_is_ignored():
    mask = indexed({0: 0, 1: 0xFF0000, 2: 0x00FF00})
    numbers = {0: 0, 1: 1, 2: 255, 0xFF0000: 3, 0x00FF00: 4}
    assert Legend(False, numbers, [], "").classes_in(mask) == {0, 1}
    assert Legend(True, numbers, [], "").classes_in(mask) == {0, 3, 4}
