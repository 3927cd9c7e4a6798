"""The legend for the caller's `values`."""

import pytest

from course_utils.data.masks.given import check_values, given_legend
from course_utils.data.masks.stored import TRANSPARENT
from tests.data.masks.drawing import coloured, holding, indexed

RED = 0xFF0000
WHITE = 0xFFFFFF
WHITE_AT_1 = indexed({0: 0, 1: WHITE})


@pytest.mark.parametrize("number", [-1, 1.0, 256])
def test_a_class_is_a_whole_number_up_to_255(number):
    check_values({0: 0, 1: 254, 2: 255})
    with pytest.raises(ValueError, match=f"gives 2 the class {number}. .* from 0 to 254"):
        check_values({0: 0, 1: 254, 2: number})


@pytest.mark.parametrize(
    ("masks", "values", "as_colours", "numbers"),
    [
        ([holding(0, 1)], {0: 0, 1: 1}, False, {0: 0, 1: 1}),
        ([holding(TRANSPARENT, 1)], {0: 0, 1: 1}, False, {0: 0, 1: 1, TRANSPARENT: 0}),
        ([holding(TRANSPARENT, 1)], {"transparent": 1, 1: 0}, False, {TRANSPARENT: 1, 1: 0}),
        ([holding(0, 1)], {0: 0, 1: 1, "red": 1}, True, {0: 0, 0x010101: 1, RED: 1}),
        ([coloured(0, RED)], {0: 0, "#ff000080": 1}, True, {0: 0, RED: 1}),
        ([coloured(0, RED)], {0: 0, "black": 0, RED: 1}, True, {0: 0, RED: 1}),
        ([holding(0), coloured(255, RED)], {0: 0, "blue": 1, RED: 2}, True, {0: 0, 255: 1, RED: 2}),
        ([holding(255), coloured(0, RED)], {0: 0, 255: 1, RED: 2}, True, {0: 0, WHITE: 1, RED: 2}),
        ([WHITE_AT_1], {0: 0, 255: 1}, True, {0: 0, WHITE: 1}),
        ([WHITE_AT_1], {0: 0, 1: 1, 255: 2}, False, {0: 0, 1: 1, 255: 2}),
    ],
)
def test_keys_are_stored_numbers_unless_only_colours_fit(masks, values, as_colours, numbers):
    legend = given_legend(masks, values)
    assert (legend.as_colours, legend.numbers) == (as_colours, numbers)


def test_values_with_no_class_are_named_as_they_were_asked_for():
    masks = [indexed({0: 0}), indexed({0: 0, 2: RED}), indexed({0: 0, 3: WHITE})]
    with pytest.raises(ValueError, match=r"2 of .*\(value 2, value 3\)\. The first is in 0-2\.png"):
        given_legend(masks, {0: 0, 1: 1})
    with pytest.raises(ValueError, match=r"1 of .*\(colour #ffffff\)\. The first is in 0-3\.png"):
        given_legend(masks, {0: 0, "red": 1})


def test_a_class_is_named_by_its_first_three_values():
    values = {1: 0, 2: 0, 3: 0, 4: 2, 5: 2, 6: 2, 7: 2, 8: 255}
    assert given_legend([holding(1, 4)], values).classes == [
        "value 1, value 2, value 3",
        "class 1",
        "value 4, value 5, value 6 and more",
    ]


@pytest.mark.parametrize(
    ("masks", "numbers"),
    [
        ([holding(0, 1, 255)], {0: 0, 1: 1, 255: 1}),
        ([holding(0)], {0: 0}),
        ([holding(TRANSPARENT, 0), holding(TRANSPARENT)], {TRANSPARENT: 0, 0: 1}),
        ([holding(TRANSPARENT), holding(0)], {TRANSPARENT: 0, 0: 0}),
        ([holding(TRANSPARENT, 0, 1)], {TRANSPARENT: 0, 0: 0, 1: 1}),
    ],
)
def test_binary_takes_black_for_the_object_only_as_the_one_paint_on_nothing(masks, numbers):
    assert given_legend(masks, "binary").numbers == numbers
