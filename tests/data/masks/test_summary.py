"""The table of what each value was taken for."""

import pytest

from course_utils.data.masks.legend import Legend
from course_utils.data.masks.summary import Meaning, Summary, meanings
from tests.data.masks.drawing import holding


def table(*values, names=("value 0", "boat")):
    """The lines from "Images" to the last value, with single spaces."""
    counts = {"train": {"images": 1200}, "test": {"images": 300}}
    summary = Summary("roads", "", "", counts, reading="as given", values=values, names=names)
    lines = [" ".join(line.split()) for line in str(summary).splitlines() if line]
    return lines[3:-2]


def test_values_are_listed_by_class_with_their_share_of_all_the_masks():
    legend = Legend(False, {0: 1, 7: 0, 9: 0}, [], "")
    assert meanings([holding(0, 9), holding(0, 7)], legend) == [
        ("value 7", 0, 0.25),
        ("value 9", 0, 0.25),
        ("value 0", 1, 0.5),
    ]


def test_a_line_gives_the_class_and_any_name_that_says_more():
    values = [Meaning("value 0", 0, 0.5), Meaning("value 7", 1, 0.3), Meaning("value 9", 255, 0.2)]
    assert table(*values) == [
        "Images: 1,200 in train, 300 in test",
        "Values: as given",
        "in the masks pixels taken for",
        "value 0 50.0% class 0",
        "value 7 30.0% class 1 (boat)",
        "value 9 20.0% ignored",
    ]


@pytest.mark.parametrize(("share", "shown"), [(0.001, "0.1%"), (0.00099, "<0.1%")])
def test_a_tiny_share_is_not_rounded(share, shown):
    assert table(Meaning("value 0", 0, share))[-1] == f"value 0 {shown} class 0"


@pytest.mark.parametrize(
    ("count", "last"), [(12, "value 12 1.0%"), (13, "1 more 1.0%"), (15, "3 more 3.0%")]
)
def test_values_past_the_twelfth_of_a_class_share_a_line(count, last):
    values = [Meaning(f"value {n + 1}", 1, 0.01) for n in range(count)]
    assert table(Meaning("value 0", 0, 0.5), *values)[-1] == f"{last} class 1 (boat)"
