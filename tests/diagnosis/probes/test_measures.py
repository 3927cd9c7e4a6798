"""The few numbers, and the thumbnail, that an array is reduced to."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors

from course_utils.diagnosis.probes.measures import _blended, _busiest_cube, as_array, measure
from course_utils.diagnosis.probes.records import digest, record_sample


def test_what_has_no_real_values_is_not_measured():
    hollow = [torch.ones(2, device="meta"), torch.ones(2).to_sparse()]
    assert [digest(value) for value in hollow] == [0, 0]
    for value in [*hollow, torch.ones(2, dtype=torch.cfloat), np.array(["a"]), torch.ones(0)]:
        assert measure(value) is None


def test_measures_are_of_the_finite_values():
    found = measure(torch.tensor([1, 5, np.nan, np.inf, np.inf], dtype=torch.bfloat16))
    assert (found.low, found.high, found.mean, found.std) == (1, 5, 3, 2)
    assert (found.non_finite, found.nans, found.whole, found.levels) == (3, 1, True, (1, 5))
    found = measure(np.full(2, np.nan))
    assert (found.low, found.high, found.nans) == (0, 0, 2)
    found = measure(0.5)
    assert (found.whole, found.non_finite, found.nans, found.picture) == (False, 0, 0, None)
    assert record_sample(0, (Image.new("L", (5, 5), 9), 7)).parts[1,].measures.mean == 7


def test_levels_are_listed_only_if_they_are_few():
    assert measure(np.arange(64)).levels == tuple(range(64))
    assert measure(np.arange(65)).levels == ()
    assert measure(np.concatenate([np.arange(65), np.zeros(5000)])).levels == ()


def test_a_large_array_is_thinned_out_evenly_and_keeps_its_extremes():
    values = np.zeros(200_000, "u1")
    values[1] = 9
    assert measure(values[:-1]).levels == (0, 9)
    assert (measure(values).levels, measure(values).high) == ((0,), 9)
    assert measure(np.tile(np.arange(6), 40_000)).mean == pytest.approx(2.5, abs=0.01)


def test_a_large_array_is_measured_at_every_seventh_value():
    assert measure(np.arange(210_000) % 7).levels == (0,)


@pytest.mark.parametrize(
    ("picture", "shape"),
    [
        (np.zeros((3, 10, 20)), (3, 10, 20)),
        (np.zeros((128, 256, 4)), (3, 32, 64)),
        (np.zeros((5, 1000)), (1, 1, 64)),
        (np.zeros((256, 11)), (1, 64, 3)),
        (Image.new("RGB", (20, 10)), (3, 10, 20)),
        (Image.new("L", (20, 10)), (1, 10, 20)),
    ],
)
def test_a_thumbnail_has_channels_first_and_at_most_64_pixels_a_side(picture, shape):
    assert measure(picture).picture.thumbnail.shape == shape


@pytest.mark.parametrize(("side", "spread"), [(511, 9), (512, 0)])
def test_a_large_picture_is_looked_at_in_every_other_row_or_column(side, spread):
    picture = np.zeros((5, side))
    picture[0, 1] = 9
    assert measure(picture).picture.spread == measure(picture.T).picture.spread == spread


def test_a_pixel_that_is_not_finite_is_drawn_as_zero():
    picture = np.tile([np.inf, -np.inf, np.nan, 0, 0], (5, 1))
    assert not measure(picture).picture.thumbnail.any()


def test_a_mask_is_one_channel_of_patches():
    def is_flat(row, channels=1):
        return measure(np.tile(row, (channels, 5, 1))).picture.flat

    assert is_flat([0, 0, 1, 1, 0, 0])
    assert not is_flat([0, 0, 1, 1, 0, 1])
    assert not is_flat([0, 0, 0, 0, 0, 0], channels=3)


def test_a_masks_thumbnail_is_not_blended_and_a_photos_is():
    stripes = np.tile([0, 0, 0, 8, 8, 8], (6, 64))[:, :256]
    assert set(measure(stripes).picture.thumbnail.ravel()) == {0, 8}
    assert 2 in measure(np.stack([stripes] * 3)).picture.thumbnail


def test_a_value_is_blended_if_it_nearly_always_lies_between_two_others():
    long_slope = [0] * 9 + [1] + [2] * 9
    for slopes, expected in [(4, (1,)), (3, ())]:
        row = long_slope * slopes + [0] * 9 + [1, 0]
        assert measure(np.tile(row, (5, 1))).picture.blended == expected


def test_spread_and_whiteness_of_a_picture():
    picture = np.full((3, 10, 10), 2.0)
    picture[0] = 5
    picture[:, :3] = 9
    picture[1, 9, 9] = np.inf
    found = measure(picture).picture
    assert (found.spread, found.white) == (9, 0.3)
    assert measure(picture[:, :9]).picture.spread == 7


@pytest.mark.parametrize(
    "value",
    [
        [0, 1],
        np.array([False, True]),
        np.array([0, 1], "u1"),
        torch.tensor([0.0, 1.0], requires_grad=True),
        tv_tensors.Mask([0, 1]),
    ],
)
def test_real_numbers_of_any_kind_become_an_array(value):
    assert as_array(value).tolist() == [0, 1]


def test_large_whole_numbers_are_not_rounded():
    assert measure(torch.tensor([2**24 + 1])).levels == (2**24 + 1,)


@pytest.mark.filterwarnings("ignore:.*quantize")
def test_a_quantized_tensor_is_not_measured():
    quantized = torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.quint8)
    assert (measure(quantized), digest(quantized)) == (None, 0)


def test_one_fraction_is_enough_for_values_not_to_be_whole():
    assert measure([-1.0, 2.0, 3.0]).whole
    assert not measure([-1.0, 2.0, 3.5]).whole


def test_the_mean_is_not_the_median():
    assert measure([0, 0, 9]).mean == 3


def test_an_array_twice_as_large_is_measured_at_every_thirteenth_value():
    values = np.ones(400_000, "i1")
    values[::13] = 0
    values[1] = -5
    found = measure(values)
    assert (found.levels, found.low, found.high) == ((0,), -5, 1)


def test_a_thumbnail_shows_the_colours_the_right_way_up():
    pixels = np.arange(5 * 6 * 4).reshape(5, 6, 4)
    colours = pixels[..., :3].transpose(2, 0, 1)
    assert np.array_equal(measure(pixels).picture.thumbnail, colours)


@pytest.mark.parametrize(("equal_neighbours", "flat"), [(59, False), (60, True)])
def test_six_pixels_in_ten_equal_their_neighbour_in_a_mask(equal_neighbours, flat):
    row = np.maximum(np.arange(101), equal_neighbours)
    picture = measure(np.tile(row, (5, 1))).picture
    assert picture.flat == flat
    assert bool(picture.blended) == flat


@pytest.mark.parametrize(("on_slopes", "blended"), [(79, ()), (80, (1,))])
def test_eight_in_ten_of_a_blended_values_pixels_lie_on_slopes(on_slopes, blended):
    slope = [0, 0, 0, 0, 0, 1, 2, 2, 2, 2, 2]
    peak = [0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0]
    row = slope * on_slopes + peak * (100 - on_slopes)
    assert _blended(np.array([[row]], "f4")) == blended


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
@pytest.mark.parametrize(("rim", "blended"), [([1], (1,)), ([1, 1], ())])
def test_a_rim_one_voxel_thick_is_blended_whichever_way_it_faces(order, rim, blended):
    layers = np.array([0] * 5 + rim + [2] * 5)
    volume = np.broadcast_to(layers[:, None, None], (len(layers), 5, 5))
    assert measure(volume.transpose(order)).picture.blended == blended


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize(("busiest", "start"), [(100, 76), (10, 0)])
def test_a_volume_is_searched_for_48_voxels_around_where_it_changes_most(axis, busiest, start):
    volume = np.zeros((200, 5, 5), "f4")
    if axis == 2:  # Changes are counted along the width, so there it takes a step to make one.
        volume[busiest + 1 :] = 1
    else:
        volume[busiest, :, 2] = 1
    cube = _busiest_cube(np.moveaxis(volume, 0, axis))
    assert np.array_equal(np.moveaxis(cube, axis, 0), volume[start : start + 48])


def test_voxels_that_are_not_finite_count_as_background():
    volume = np.zeros((5, 5, 5))
    volume[0, 0, :3] = [np.inf, -np.inf, np.nan]
    assert not _busiest_cube(volume).any()


def test_a_scan_is_shown_by_its_middle_slice_and_its_mean_along_two_axes():
    scan = np.arange(2 * 9 * 6 * 5).reshape(2, 9, 6, 5) + 10
    picture = measure(scan).picture
    assert np.array_equal(picture.thumbnail, scan[:, 4])
    from_the_front, from_above = picture.shadows
    assert np.array_equal(from_the_front, scan.mean(axis=1))
    assert np.array_equal(from_above, scan.mean(axis=2))
    assert (picture.flat, picture.blended, picture.spread) == (False, (), 539)


def test_a_mask_whose_middle_slice_is_blank_still_casts_its_classes_as_shadows():
    mask = np.zeros((7, 6, 5))
    mask[0, 1, 2] = 3
    picture = measure(mask).picture
    assert (picture.flat, picture.spread, picture.white) == (True, 3, 0)
    assert [shadow[0, 1, 2] for shadow in picture.shadows] == [3, 0]
    assert [shadow[0, 0, 2] for shadow in picture.shadows] == [0, 3]


def test_the_spread_is_the_widest_of_any_one_channel():
    picture = np.zeros((3, 5, 5))
    picture[0] = 100
    picture[1, 0, 0] = 4
    picture[2, 4, 4] = -6
    assert measure(picture).picture.spread == 6


def test_white_is_bright_in_every_channel_even_if_they_have_different_tops():
    picture = np.zeros((3, 5, 5))
    picture[:, 0] = [[2.2], [2.4], [2.6]]
    picture[0, 1] = 2.2
    assert measure(picture).picture.white == 0.2
