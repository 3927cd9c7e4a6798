"""Numbered objects or classes. A mask is written as text, with a digit or a letter to a pixel."""

import numpy as np
import pytest

from course_utils.data.masks.legend import Legend
from course_utils.data.masks.objects import (
    _is_unlike_an_object,
    check_not_crowded,
    check_not_objects,
)
from tests.data.masks.drawing import holding

IN_ORDER = "a mask has a value only if it has the ones before"


def pixels(text):
    return np.array([[int(digit, 16) for digit in row] for row in text.split("/")])


def refusal(texts, are_numbers=True, opened=None):
    """Why the masks are taken for objects, or "". `opened` collects those that are decoded."""
    drawn = {f"{n}.png": pixels(text) for n, text in enumerate(texts)}
    masks = [holding(*np.unique(mask).tolist(), name=name) for name, mask in drawn.items()]
    legend = Legend(False, {n: n for n in range(16)}, ["a class"] * 4, "")

    def read(path):
        if opened is not None:
            opened.append(path)
        return drawn[path.name]

    legend.read = read
    try:
        check_not_objects(masks, legend, are_numbers)
    except ValueError as error:
        return str(error)
    return ""


def test_one_mask_may_have_64_values():
    check_not_crowded([holding(0), holding(*range(64))])
    with pytest.raises(ValueError, match=r"full\.png has 65 values"):
        check_not_crowded([holding(0), holding(*range(65), name="full.png")])


def test_all_masks_together_may_have_255_values():
    check_not_crowded([holding(n) for n in range(255)])
    with pytest.raises(ValueError, match="256 different values"):
        check_not_crowded([holding(n) for n in range(256)])


@pytest.mark.parametrize(
    ("are_numbers", "with_one", "with_three", "are_objects"),
    [(True, 2, 2, True), (True, 1, 19, False), (False, 6, 6, True), (False, 5, 7, False)],
)
def test_order_counts_if_chance_would_make_one_gap_in_numbers_or_three_in_paints(
    are_numbers, with_one, with_three, are_objects
):
    masks = ["1"] * with_one + ["123"] * with_three
    assert (IN_ORDER in refusal(masks, are_numbers)) == are_objects


def test_a_quarter_of_the_gaps_that_chance_would_make_are_forgiven():
    assert IN_ORDER in refusal(["1"] * 6 + ["123"] * 7 + ["13"])  # One gap of 4.
    assert not refusal(["1"] * 6 + ["123"] * 6 + ["13"])  # One of 3.8.


def test_paints_are_ordered_by_how_common_they_are_and_numbers_are_not():
    masks = ["3"] * 6 + ["123"] * 6
    assert refusal(masks, are_numbers=False)
    assert not refusal(masks, are_numbers=True)


def test_masks_with_only_background_are_no_evidence():
    assert not refusal(["0"] * 9)
    assert not refusal(["0"] * 9 + ["01", "0123"])


@pytest.mark.parametrize(
    ("masks", "are_objects"),
    [
        (["159", "26a", "37", "48"], True),
        (["147a", "258", "369"], False),
        (["159", "26", "37", "48"], False),
        (["159d", "26a", "37b", "48c", "123"], True),
        (["159", "26a", "37b", "48c", "123"], False),
    ],
)
def test_over_three_quarters_of_ten_values_in_four_masks_must_be_used_once(masks, are_objects):
    assert ("values are in one mask only" in refusal(masks)) == are_objects


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize(
    ("mask", "is_unlike"),
    [
        ("122", False),
        ("120/002", False),
        ("1202", True),
        ("1111/1222", True),
        ("11110/12222", False),
        ("111110/122222", True),
    ],
)
def test_a_class_is_in_pieces_or_over_three_quarters_within_another(mask, is_unlike, quarter_turns):
    assert _is_unlike_an_object(np.rot90(pixels(mask), quarter_turns), 2, {1}) == is_unlike


def test_a_class_must_be_unlike_an_object_in_over_half_of_its_masks():
    assert refusal(["101", "101", "123", "123"])
    assert not refusal(["101", "101", "10123", "123", "123"])


def test_only_the_shapes_of_the_three_commonest_classes_count():
    assert not refusal(["1", "1", "12303", "12303"])
    assert refusal(["1", "1", "123404", "123404"])


@pytest.mark.parametrize(("with_one", "decoded"), [(7, 14 + 7 + 7), (8, 8 + 7 + 7)])
def test_from_15_masks_on_only_a_sample_of_a_class_is_decoded(with_one, decoded):
    opened = []
    refusal(["1"] * with_one + ["123"] * 7, opened=opened)
    assert len(opened) == decoded


def test_the_refusal_names_the_fullest_mask_and_the_way_to_keep_the_classes():
    masks = ["1"] * 6 + ["123"] * 6
    assert "6.png has 3" in refusal(masks)
    assert refusal(masks).endswith("with {n: n for n in range(4)} as values.")
    assert refusal(masks, are_numbers=False).endswith("with a dict as values.")
