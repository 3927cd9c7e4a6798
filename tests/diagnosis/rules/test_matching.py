"""Drawn scenes on the grid of 40 by 40 cells, each with one thing that can be turned up or down."""

import numpy as np
import pytest
from PIL import Image

from course_utils.diagnosis.parts import Sample
from course_utils.diagnosis.rules import matching

BLANK = np.zeros((40, 40), np.float32)
CHEQUERS = 2 * (np.indices((40, 40)).sum(axis=0) % 2) - 1
LANDSCAPE = np.random.RandomState(0).rand(80, 80)


def patch(top, left, height, width):
    plane = BLANK.copy()
    plane[top : top + height, left : left + width] = 1
    return plane


def grainy(plane, correlation):
    """With as much grain as leaves this correlation with the plane itself."""
    return plane + CHEQUERS * plane.std() * (correlation**-2 - 1) ** 0.5


def crop(top=0, left=0):
    return LANDSCAPE[20 + top : 60 + top, left : 40 + left]


def rotated(plane, degrees):
    return np.array(Image.fromarray(plane).rotate(degrees))


def pair(image, target, name=0):
    return matching.Pair(Sample(name), image.reshape(-1, 40, 40), target)


def strays(*draws):
    """The positions of the draws that are off. Each is an image and a target."""
    pairs = [pair(image, target, name) for name, (image, target) in enumerate(draws)]
    return [found.sample.index for found in matching.strays(pairs)]


THING = patch(4, 0, 8, 20)
SQUARE = patch(4, 4, 8, 8)
SPOKE = patch(18, 22, 4, 16)


def test_the_eight_turns_are_all_different_and_begin_with_none():
    turns = matching._turns(np.array([[[1, 2], [3, 4]]]))
    corners = ["".join(map(str, turn.ravel())) for turn in turns]
    assert corners[0] == "1234"
    assert sorted(corners) == ["1234", "1324", "2143", "2413", "3142", "3412", "4231", "4321"]


def test_each_channel_loses_its_own_mean_and_the_whole_gets_length_1():
    image = np.array([[[0.0, 6]], [[10, 18]]])
    expected = np.array([[[-3, 3]], [[-4, 4]]]) / 50**0.5
    assert matching._centred(image) == pytest.approx(expected)


@pytest.mark.parametrize("background", [0, 255])
def test_overlap_counts_the_class_of_each_cell_and_leaves_out_the_background(background):
    first = np.array([1, 1, 2, background] + [background] * 9)
    second = np.array([background, 1, 1, 2] + [background] * 9)
    assert matching._overlap(first, second) == 0.25


def test_the_edges_of_all_channels_add_up_in_both_directions():
    rows, columns = np.indices((40, 40))
    planes = np.stack([3 * rows + 4 * columns, -2 * rows])
    assert matching._edges(planes) == pytest.approx(BLANK + 5 + 2)


def test_the_steepest_fifth_of_the_edges_is_capped():
    edges = matching._capped_edges(crop())
    assert (edges == edges.max()).mean() == pytest.approx(0.2, abs=0.002)


def test_what_slides_out_on_one_side_does_not_come_in_on_the_other():
    at_both_sides = patch(4, 0, 8, 4) + patch(4, 36, 8, 4)
    assert matching._at_every_shift(at_both_sides, SQUARE).max() < 0.55


@pytest.mark.parametrize("shift", [(0, 0), (5, 9)])
def test_near_a_shift_means_within_one_cell_of_it(shift):
    near = []
    for down in range(-3, 4):
        for across in range(-3, 4):
            fits = np.zeros((20, 20))
            fits[shift[0] + down, shift[1] + across] = 1
            if matching._near(fits, *shift):
                near.append((down, across))
    assert near == [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1)]


def test_with_no_shift_given_the_cells_around_the_origin_count():
    assert matching._near(np.diag([0, 1, 2, 0])) == 1
    assert matching._near(np.diag([0, 0, 2, 1])) == 1


@pytest.mark.parametrize("turn", [np.fliplr, np.flipud, np.rot90, np.transpose])
def test_a_target_must_turn_with_its_image(turn):
    first = pair(THING, THING)
    assert not matching._turned_apart(first, pair(turn(THING), turn(THING)))
    assert matching._turned_apart(first, pair(turn(THING), THING))
    assert matching._turned_apart(first, pair(THING, turn(THING)))


@pytest.mark.parametrize(("correlation", "apart"), [(0.905, True), (0.895, False)])
def test_a_turned_image_must_still_be_the_same_picture(correlation, apart):
    flipped = grainy(np.fliplr(THING), correlation)
    assert matching._turned_apart(pair(THING, THING), pair(flipped, THING)) == apart


@pytest.mark.parametrize(("correlation", "apart"), [(0.979, True), (0.977, False)])
def test_the_turn_of_a_nearly_symmetric_image_must_lead_clearly(correlation, apart):
    # The best turn leaves 0.29 and 0.31 of the misfit that the others do.
    image = patch(10, 10, 20, 20) + patch(0, 4, 4, 4)
    flipped = grainy(np.fliplr(image), correlation)
    assert matching._turned_apart(pair(image, THING), pair(flipped, THING)) == apart


@pytest.mark.parametrize(("width", "apart"), [(31, True), (32, False)])
def test_a_target_that_overlaps_its_mirror_image_by_60_percent_is_not_left_behind(width, apart):
    target = patch(4, 0, 8, width)
    assert matching._turned_apart(pair(THING, target), pair(np.fliplr(THING), target)) == apart


@pytest.mark.parametrize(("width", "apart"), [(35, True), (34, False)])
def test_a_target_left_behind_by_a_turn_must_be_over_85_percent_the_same(width, apart):
    first = pair(THING, patch(4, 0, 8, 40))
    second = pair(np.flipud(THING), patch(4, 0, 8, width))
    assert matching._turned_apart(first, second) == apart


@pytest.mark.parametrize(
    ("image_moves", "target_moves", "apart"),
    [
        ((3, 7), (3, 7), False),
        ((-3, 7), (-3, 7), False),
        ((3, 7), (4, 6), False),
        ((3, 7), (5, 7), True),
        ((3, 7), (3, 5), True),
        ((3, 7), (7, 3), True),
        ((3, 7), (0, 0), True),
        ((0, 0), (3, 7), False),
    ],
)
def test_a_target_must_slide_with_an_image_that_slides(image_moves, target_moves, apart):
    down, across = target_moves
    first = pair(crop(), patch(16, 16, 8, 8))
    second = pair(crop(*image_moves), patch(16 - down, 16 - across, 8, 8))
    assert matching._shifted_apart(first, second) == apart


@pytest.mark.parametrize(("left", "apart"), [(20, True), (21, False)])
def test_two_crops_must_share_nearly_half_of_their_edges(left, apart):
    # Their edges correlate by 0.46 and 0.44.
    assert matching._shifted_apart(pair(crop(), THING), pair(crop(0, left), THING)) == apart


@pytest.mark.parametrize(("width", "apart"), [(15, True), (14, False)])
def test_a_target_left_behind_by_a_slide_must_be_the_same_target(width, apart):
    first = pair(crop(), patch(4, 0, 4, 20))
    second = pair(crop(3, 7), patch(4, 0, 4, width))
    assert matching._shifted_apart(first, second) == apart


@pytest.mark.parametrize(("still_rows", "apart"), [(12, True), (13, False)])
def test_a_slide_must_fit_twice_as_well_as_staying_still(still_rows, apart):
    # Staying still fits by 0.47 and 0.52 of the slide's fit.
    image = np.vstack([crop()[:still_rows], crop(0, 3)[still_rows:]])
    assert matching._shifted_apart(pair(crop(), THING), pair(image, THING)) == apart


def test_a_bright_patch_that_stays_in_place_does_not_hide_a_slide():
    first = pair(crop() + 50 * SQUARE, THING)
    second = pair(crop(3, 7) + 50 * SQUARE, THING)
    assert matching._shifted_apart(first, second)


@pytest.mark.parametrize(("correlation", "apart"), [(0.66, True), (0.64, False)])
def test_a_rotated_target_must_pick_out_a_colour_clearly(correlation, apart):
    image = grainy(rotated(SPOKE, 90), correlation)
    assert matching._rotated_apart(pair(image, SPOKE)) == apart


@pytest.mark.parametrize(("brightness", "apart"), [(0.5, True), (0.54, False)])
def test_a_rotated_target_must_fit_twice_as_well_as_where_it_is(brightness, apart):
    image = rotated(SPOKE, 90) + brightness * SPOKE
    assert matching._rotated_apart(pair(image, SPOKE)) == apart


@pytest.mark.parametrize("degrees", [10, 130, 350])
def test_a_rotation_is_found_at_every_ten_degrees(degrees):
    needle = patch(19, 28, 2, 10)
    assert matching._rotated_apart(pair(rotated(needle, degrees), needle))


def test_contrast_may_be_dark_or_bright_and_in_any_channel():
    image = matching._centred(np.stack([BLANK, 3 * THING, -4 * THING]))
    assert matching._contrast(image, THING) == pytest.approx(1)
    assert matching._contrast(image, 7 - 5 * THING) == pytest.approx(1)


def test_an_outline_is_fitted_where_it_is_and_at_every_turn_and_shift():
    fit = matching._fit(pair(patch(18, 24, 12, 6), patch(4, 4, 6, 12)))
    assert fit.here < 0
    assert fit.best > 0.95


def test_an_outline_counts_the_same_whatever_the_numbers_of_its_classes():
    other = patch(24, 24, 8, 8)
    fit = matching._fit(pair(SQUARE + other, SQUARE + 200 * other))
    assert fit.here == fit.best > 0.95


def test_a_target_on_its_object_is_no_stray():
    assert strays((THING, THING)) == []
    assert strays((THING, THING), (THING.T, THING.T)) == []


def test_draws_that_parted_are_strays_with_the_first_that_they_were_compared_with():
    still = (crop(), THING)
    assert strays(still, still, (np.fliplr(crop()), THING)) == [0, 2]
    assert strays(still, (crop(3, 7), THING), still) == [0, 1]


@pytest.mark.parametrize(("clutter", "found"), [(1.0, [0]), (1.1, [])])
def test_an_outline_must_fit_elsewhere_clearly(clutter, found):
    # The best fits are 0.52 and 0.48.
    image = patch(16, 16, 8, 8) + clutter * patch(32, 0, 2, 40)
    assert strays((image, SQUARE)) == found


@pytest.mark.parametrize(("brightness", "found"), [(0.32, [0]), (0.34, [])])
def test_a_target_on_a_faint_object_is_not_taken_for_a_bright_ones(brightness, found):
    # In place it fits by 0.29 and 0.31 of the best fit.
    image = patch(16, 16, 8, 8) + brightness * SQUARE
    assert strays((image, SQUARE)) == found


def test_a_target_at_another_angle_is_a_stray():
    assert strays((grainy(rotated(SPOKE, 50), 0.8), SPOKE)) == [0]


def test_a_target_that_never_moves_and_fits_one_draw_is_left_behind_in_the_others():
    assert strays((BLANK, SQUARE), (SQUARE, SQUARE), (BLANK, SQUARE)) == [0, 2]
    assert strays((BLANK, SQUARE), (SQUARE, SQUARE), (BLANK, THING)) == []
    assert strays((BLANK, SQUARE), (BLANK, SQUARE)) == []
