"""What a record says about itself: a shape's layout, an error's words, a sample's fields."""

import numpy as np
import pytest

from course_utils.diagnosis.observations import Epochs, Overlap, Refetches, Scan, Shipping, Workers
from course_utils.diagnosis.parts import Collation, Failure, Layout, Part, Sample
from course_utils.diagnosis.probes.records import record_part


@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((5, 6), Layout(1, (5, 6), False, 0)),
        ((1, 5, 6), Layout(1, (5, 6), False, 0)),
        ((4, 6, 5), Layout(4, (6, 5), False, 0)),
        ((5, 6, 1), Layout(1, (5, 6), True, 0)),
        ((6, 5, 4), Layout(4, (6, 5), True, 0)),
        ((5, 6, 7), Layout(1, (6, 7), False, 5)),
        ((1, 7, 6, 5), Layout(1, (6, 5), False, 7)),
        ((4, 5, 6, 7), Layout(4, (6, 7), False, 5)),
    ],
)
def test_a_shape_is_read_as_an_images_or_a_volumes(shape, layout):
    part = Part("tensor", "Tensor", "", shape)
    assert (part.layout, part.channels) == (layout, layout.channels)


def test_a_picture_has_channels_first_and_no_depth_unless_it_says_so():
    assert Part("array", "ndarray", "", (3, 5, 6)).layout == (3, (5, 6), False, 0)


@pytest.mark.parametrize(
    "shape",
    [(), (9,), (4, 9), (9, 4)]
    + [(0, 9, 9), (9, 9, 0), (3, 4, 9), (3, 9, 4), (9, 4, 3), (9, 3, 9)]
    + [(0, 9, 9, 9), (5, 9, 9, 9), (3, 4, 9, 9), (3, 9, 4, 9), (3, 9, 9, 4), (1, 9, 9, 9, 9)],
)
def test_a_shape_with_a_short_side_or_too_many_channels_is_no_picture(shape):
    part = Part("tensor", "Tensor", "", shape)
    assert (part.layout, part.channels) == (None, 0)


@pytest.mark.parametrize(
    ("family", "numeric", "channels"),
    [("tensor", True, 3), ("array", True, 3), ("image", False, 3), ("plain list", False, 0)],
)
def test_only_arrays_and_images_have_a_layout(family, numeric, channels):
    part = Part(family, "", "", (3, 5, 5))
    assert (part.is_numeric, part.channels) == (numeric, channels)


def test_a_part_has_a_picture_once_it_is_measured():
    assert record_part(np.ones((5, 6))).picture is None
    assert record_part(np.ones((5, 6)), measured=True).picture.thumbnail.shape == (1, 5, 6)


def test_a_failure_quotes_the_users_line_if_it_can_be_read(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("def load():\n    return rows[3]\n")
    assert str(Failure("KeyError", "3")) == "KeyError: 3"
    assert str(Failure("KeyError", "3", ("<gone>", 2, "load"))) == "KeyError: 3 (in load)"
    quoted = Failure("KeyError", "3", (str(script), 2, "load"))
    assert str(quoted) == "KeyError: 3 (in load, at `return rows[3]`)"


def test_a_sample_gives_its_first_part_with_a_role():
    parts = {(name,): record_part(name) for name in "abcd"}
    roles = {("d",): "image", ("c",): "image", ("b",): "label"}
    assert Sample(0, parts).first(roles, "image") is parts["c",]
    assert Sample(0, parts).first(roles, "mask") is None


@pytest.mark.parametrize("record", [Epochs(), Refetches(), Shipping(), Workers(), Collation([])])
def test_a_record_that_nothing_was_written_in_reports_nothing(record):
    assert [name for name in record.__slots__ if getattr(record, name)] == []


def test_a_wrapper_is_taken_to_change_batches_until_a_scan_shows_otherwise():
    assert [name for name in Scan.__slots__ if getattr(Scan(), name)] == ["changes_batches"]


def test_nothing_special_is_said_of_a_part_a_failure_or_an_overlap_unless_it_is_given():
    assert not any(vars(Part("", "", "")).values())
    assert not any(vars(Failure("", "")).values())
    assert Overlap(0, 1, "index").complete
