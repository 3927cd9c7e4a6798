"""The limits by which values are taken for classes, each from both sides."""

import pytest

from course_utils.data.masks.palettes import are_colours
from course_utils.data.masks.stored import TRANSPARENT
from course_utils.data.masks.values import guess_legend
from tests.data.masks.drawing import coloured, holding, indexed

BLACK = 0x000000
BLUE = 0x0000FF
CYAN = 0x00FFFF
GREEN = 0x00FF00
RED = 0xFF0000
WHITE = 0xFFFFFF


def classes_of(*masks):
    """The class of each value, in the order that the values were written."""
    legend = guess_legend(list(masks))
    shown = [mask.colours.values() if legend.as_colours else mask.counts for mask in masks]
    values = dict.fromkeys(value for values in shown for value in values)
    return [legend.numbers[value] for value in values]


@pytest.mark.parametrize(
    ("masks", "count"),
    [
        ([holding(0, 200, thin=[50, 100])], 4),
        ([holding(0, 200, thin=[50, 100, 255])], 5),
        ([holding(0, 200, thin=[50, 100, 65535])], 5),
        ([coloured(BLACK, RED, thin=[GREEN, 0x808080, WHITE])], 5),
        ([holding(0, 200, thin=[50, 100, 150]), holding(0, 150)], 5),
        ([holding(0, 200, thin=[100])], 3),
        ([holding(0, 200, 255, thin=[100])], 4),
        ([holding(TRANSPARENT, 0, 255, thin=[100])], 4),
        ([coloured(BLACK, BLUE, thin=[RED])], 3),
    ],
)
def test_two_classes_and_white_may_lie_only_along_edges(masks, count):
    assert len(guess_legend(masks).classes) == count


@pytest.mark.parametrize(
    ("mask", "first"),
    [
        (holding(0, 200, thin=[50, 100, 150]), "value 50"),
        (coloured(BLACK, RED, thin=[BLUE, GREEN, CYAN]), "colour #0000ff"),
        (holding(0, 255, thin=[100]), "value 100"),
        (holding(0, 65535, thin=[100]), "value 100"),
        (holding(TRANSPARENT, 0, thin=[100]), "value 100"),
        (coloured(BLACK, WHITE, thin=[RED]), "colour #ff0000"),
    ],
)
def test_three_thin_values_are_blends_and_so_is_one_between_black_and_white(mask, first):
    with pytest.raises(ValueError, match=f"{mask.path} has .* such as {first}, so it looks blend"):
        guess_legend([mask])


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        ([0, 31], [0, 31]),
        ([0, 32], [0, 1]),
        ([0, 10, 32], [0, 1, 2]),
        ([0, 1, 150], [0, 1, 150]),
        ([0, 2, 150], [0, 1, 2]),
        ([0, 31, 32], [0, 31, 32]),
        ([0, 32, 33], [0, 1, 2]),
        ([0, 7, 11, 20, 26, 39], [0, 7, 11, 20, 26, 39]),
        ([0, 7, 11, 20, 26, 40], [0, 1, 2, 3, 4, 5]),
        ([0, 1, 256], [0, 1, 2]),
        ([1, 3], [1, 3]),
        ([0, 3, -1], [0, 3, 255]),
        ([0, 200, -1], [0, 1, 255]),
        ([TRANSPARENT, 1, 5], [0, 1, 5]),
        ([TRANSPARENT, 0, 5], [0, 2, 1]),
    ],
)
def test_class_numbers_are_kept_and_greys_are_numbered(values, classes):
    assert classes_of(holding(*values)) == classes


def test_dark_colours_are_not_class_numbers():
    assert classes_of(coloured(BLACK, 0x000001, 0x000005)) == [0, 1, 2]


@pytest.mark.parametrize(
    ("mask", "names", "reading"),
    [
        (holding(0, 2, 255), ["value 0", "value 1", "value 2"], "class numbers, kept as they are"),
        (holding(0, 200), ["value 0", "value 200"], "each grey level is a class"),
        (coloured(RED, BLUE), ["colour #0000ff", "colour #ff0000"], "each colour is a class"),
    ],
)
def test_the_legend_names_its_classes_and_says_how_it_read_them(mask, names, reading):
    legend = guess_legend([mask])
    assert (legend.classes, legend.reading) == (names, reading)


@pytest.mark.parametrize(
    ("masks", "taken"),
    [
        ([holding(0, 245, 255)], ["value 245"]),
        ([holding(0, 244, 255)], []),
        ([holding(0, 255, 256)], []),
        ([holding(0, 250)], []),
        ([holding(0, 1, 243, 250)], ["value 250"]),
        ([holding(0, 1, 244, 250)], []),
        ([holding(0, 200, 250, 255)], ["value 250"]),
        ([holding(0, 150, 200, 250, 255), holding(0, 150)], []),
        ([holding(0, 150, 200, 250), holding(0, 150, 200, 255)], ["value 250"]),
        ([holding(0, 150, 200, 255, thin=[250])], ["value 250"]),
        ([coloured(BLACK, 0xF5FFFF, WHITE)], ["colour #f5ffff"]),
        ([coloured(BLACK, 0xF4FFFF, WHITE)], []),
    ],
)
def test_levels_from_245_are_white_unless_they_end_a_series(masks, taken):
    assert guess_legend(masks).notes["values taken for white"] == taken


def test_class_numbers_may_go_up_to_254():
    assert classes_of(holding(0, 1, 244, 254, 255)) == [0, 1, 244, 254, 255]


@pytest.mark.parametrize(
    ("mask", "classes", "is_noted"),
    [
        (holding(255, 0, 100), [0, 1, 2], True),
        (holding(245, 0), [0, 1], True),
        (holding(244, 0), [1, 0], False),
        (holding(65535, 0), [0, 1], True),
        (holding(255, 300), [0, 1], False),
        (coloured(WHITE, BLACK), [0, 1], True),
        (coloured(BLUE, BLACK), [1, 0], False),
        (coloured(CYAN, BLACK), [1, 0], False),
    ],
)
def test_only_a_white_ground_is_moved_to_class_0(mask, classes, is_noted):
    assert classes_of(mask) == classes
    assert any(guess_legend([mask]).notes.values()) == is_noted


@pytest.mark.parametrize("white", [255, 65535])
def test_white_is_ignored_only_beside_a_class_and_if_some_mask_does_without_it(white):
    assert classes_of(holding(0, 1, white), holding(0, white)) == [0, 1, 255]
    assert classes_of(holding(0, 1), holding(1, white)) == [0, 1, 255]
    with pytest.raises(ValueError, match=rf"0-{white}\.png marks .* 0-2-3\.png with 2\."):
        classes_of(holding(0, 2, 3), holding(0, white))
    with pytest.raises(ValueError, match=f"{white} could be a class"):
        classes_of(holding(0, white), holding(1, white))


def test_masks_may_have_one_class_each():
    assert classes_of(holding(0), holding(1)) == [0, 1]


@pytest.mark.parametrize(
    "masks",
    [
        [holding(0, 127), holding(0, 130)],
        [holding(0, 127), holding(0, 127, 128)],
        [holding(0, 256), holding(0, 257)],
        [coloured(BLACK, RED), coloured(BLACK, 0xFF0300)],
        [coloured(BLACK, 0x1F0000), coloured(BLACK, 0x200000)],
    ],
)
def test_values_are_two_classes_if_they_are_three_levels_apart_or_dark_or_in_one_mask(masks):
    assert classes_of(*masks) == [0, 1, 2]


@pytest.mark.parametrize(
    ("masks", "words"),
    [
        ([holding(0, 127), holding(0, 129)], r"127\.png has value 127, and 0-129\.png has value"),
        ([coloured(BLACK, 0x200000), coloured(BLACK, 0x220202)], "#200000, and .* #220202"),
    ],
)
def test_values_within_two_levels_that_never_meet_are_refused(masks, words):
    with pytest.raises(ValueError, match=f"{words}.*look the same"):
        guess_legend(masks)


@pytest.mark.parametrize("ground", [0, TRANSPARENT])
def test_greys_from_32_to_255_may_lie_among_colours(ground):
    assert classes_of(coloured(BLACK, RED), holding(ground, 32, 255))[-2:] == [1, 3]


@pytest.mark.parametrize("number", [31, 256])
def test_other_numbers_among_colours_are_refused(number):
    masks = [holding(0, 100, number), coloured(BLACK, RED, name="red.png")]
    with pytest.raises(ValueError, match=rf"{number}\.png holds class numbers, and red\.png"):
        guess_legend(masks)


def test_black_with_and_without_transparency_is_refused_with_a_file_of_each():
    masks = [holding(200), holding(0, 200), holding(TRANSPARENT, 0, name="ink.png")]
    with pytest.raises(ValueError, match=r"^ink\.png has black beside .* 0-200\.png has black"):
        guess_legend(masks)


USUAL = indexed({0: BLACK, 1: RED})
ON_BLACK = indexed({1: BLACK, 0: RED})
READ_BY_COLOUR = {
    "one file in colours": [holding(0, 1), coloured(BLACK, RED)],
    "a colour at two indices": [USUAL, indexed({0: BLACK, 1: BLUE, 2: RED})],
    "white as an index and as a grey": [indexed({0: BLACK, 1: WHITE}), holding(0, 255)],
    "a black ground that is not first": [ON_BLACK] * 3 + [indexed({0: RED})],
    "black on a white ground that is not first": [indexed({1: WHITE, 0: BLACK})],
}
READ_BY_NUMBER = {
    "no palette": [holding(0, 1)],
    "a ground that is first": [USUAL],
    "a palette beside numbers": [ON_BLACK, holding(1, 2)],
    "two colours at one index": [USUAL, indexed({0: BLACK, 1: BLUE})],
    "two indices that look the same": [USUAL, indexed({0: BLACK, 1: BLACK, 2: RED})],
    "a ground that is ignored": [indexed({255: BLACK, 0: RED})],
    "a red ground": [indexed({1: RED, 0: BLACK})],
    "nothing but black": [indexed({1: BLACK})],
    "no ground": [indexed({1: WHITE, 0: BLACK}), indexed({0: BLACK, 1: WHITE})],
}


@pytest.mark.parametrize("masks", READ_BY_COLOUR.values(), ids=READ_BY_COLOUR)
def test_colours_count_where_the_indices_are_only_chance(masks):
    assert are_colours(masks)


@pytest.mark.parametrize("masks", READ_BY_NUMBER.values(), ids=READ_BY_NUMBER)
def test_otherwise_the_stored_numbers_count(masks):
    assert not are_colours(masks)


def test_a_palette_need_not_agree_with_the_greys_of_plain_numbers():
    assert classes_of(USUAL, holding(0, 1, 2)) == [0, 1, 2]
