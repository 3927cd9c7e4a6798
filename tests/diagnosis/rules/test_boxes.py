import numpy as np
import pytest

from course_utils.diagnosis.rules.boxes import Reading, readings

SIZE = (100, 200)


@pytest.mark.parametrize(
    ("reading", "row"),
    [
        (Reading(), [20, 30, 120, 70]),
        (Reading(0, "xywh"), [20, 30, 100, 40]),
        (Reading(0, "cxcywh"), [70, 50, 100, 40]),
        (Reading(0, "yxyx"), [30, 20, 70, 120]),
        (Reading(0, "xyxy", in_fractions=True), [0.1, 0.3, 0.6, 0.7]),
        (Reading(1), [9, 20, 30, 120, 70, 0.5]),
    ],
)
def test_each_reading_gives_the_same_box_as_fractions_of_the_image(reading, row):
    assert reading.corners(np.array([row]), SIZE).tolist() == [[0.1, 0.3, 0.6, 0.7]]


def test_rows_of_0_or_minus_1_are_padding():
    rows = np.array([[0, 0, 0, 0], [0, 0, 0.5, 0.5], [-1, -1, -1, -1]])
    assert Reading(in_fractions=True).corners(rows, SIZE).tolist() == [[0, 0, 0.5, 0.5]]


@pytest.mark.parametrize(
    ("row", "fits"),
    [
        ([-19, -9, 219, 109], True),
        ([-20, 0, 200, 100], False),
        ([0, -10, 200, 100], False),
        ([0, 0, 220, 100], False),
        ([0, 0, 200, 110], False),
        ([5, 5, 5, 9], False),
        ([5, 5, 9, 5], False),
    ],
)
def test_every_box_must_have_an_area_and_overhang_by_less_than_a_tenth(row, fits):
    assert Reading().fits(np.array([[1, 2, 8, 9], row]), SIZE) == fits


@pytest.mark.parametrize(("before", "fits"), [([0, 3], True), ([0, 0.5], False), ([0.5, 3], False)])
def test_columns_before_a_box_must_be_whole_numbers(before, fits):
    assert Reading(2).fits(np.array([[*before, 1.5, 2, 8, 9]]), SIZE) == fits


def test_four_formats_are_tried_from_each_column_that_leaves_room_for_a_box():
    rows = np.array([[7, 0.1, 0.2, 0.3, 0.4, 7]])
    formats = ["xyxy", "xywh", "cxcywh", "yxyx"]
    expected = [Reading(column, name, column == 1) for column in range(3) for name in formats]
    assert list(readings(rows)) == expected


@pytest.mark.parametrize(("highest", "in_fractions"), [(1.1, True), (1.11, False)])
def test_numbers_up_to_a_tenth_over_1_are_fractions(highest, in_fractions):
    rows = np.array([[0, 0, 0.5, highest]])
    assert {reading.in_fractions for reading in readings(rows)} == {in_fractions}
