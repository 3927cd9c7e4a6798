import numpy as np
import pytest
import torch
from torchvision.tv_tensors import BoundingBoxes

from course_utils.diagnosis.parts import Collation
from course_utils.diagnosis.rules import alignment
from course_utils.diagnosis.rules.boxes import Reading
from tests.diagnosis.rules.building import (
    draws_of,
    facts,
    only,
    sample_of,
    says,
    severity,
    zeros,
)

ROLES = {("image",): "image", ("mask",): "mask", ("boxes",): "boxes"}
BOX = [4.0, 2, 16, 8]
OBJECT = zeros(20, 40)
OBJECT[2:8, 4:16] = 1
IMAGE = OBJECT.repeat(3, 1, 1)
FLIPPED = IMAGE.flip(-1)
ON = {"image": IMAGE, "mask": OBJECT}
OFF = {"image": FLIPPED, "mask": OBJECT}


def evidence_of(samples=(), **given):
    loaded = [sample_of(sample, index) for index, sample in enumerate(samples)]
    return facts(collations=[Collation(loaded)], roles=ROLES, **given)


def judge(samples=(), **given):
    return list(alignment.misaligned(evidence_of(samples, **given)))


def redrawn(*groups):
    return [draws_of(*group, index=index) for index, group in enumerate(groups)]


def boxed(*rows, image=IMAGE):
    return {"image": image, "boxes": torch.tensor(rows)}


@pytest.fixture
def quick_matching(monkeypatch):
    """For the tests that only count: a draw is off if its image is `FLIPPED`."""

    def strays(draws):
        return [pair for pair in draws if not pair.image[..., :20].any()]

    monkeypatch.setattr(alignment, "strays", strays)


def test_a_mask_that_is_flipped_with_its_image_is_fine():
    together = {"image": FLIPPED, "mask": OBJECT.flip(-1)}
    assert judge(redraws=redrawn([ON, together], [together, ON])) == []


def test_a_mask_that_a_flip_leaves_behind_is_shown_in_two_draws_of_each_sample():
    finding = only(judge(redraws=redrawn([ON], [ON, OFF, OFF], [OFF, ON])))
    assert finding.severity == "warning"
    assert finding.message == (
        "Samples 1, 2: the mask in field `mask` and the image do not line up, in 2 of 3 tried."
    )
    assert [sample.index for sample in finding.samples] == [1, 1, 2, 2]


@pytest.mark.usefixtures("quick_matching")
@pytest.mark.parametrize(
    ("off", "on", "unreached", "expected"),
    [
        (1, 0, 0, None),
        (2, 0, 0, "note"),
        (5, 5, 0, "note"),
        (5, 6, 0, None),
        (2, 1, 1, "note"),
        (2, 1, 2, None),
    ],
)
def test_two_samples_and_half_of_those_planned_must_be_off(off, on, unreached, expected):
    assert severity(judge([OFF] * off + [ON] * on, unreached=unreached)) == expected


@pytest.mark.usefixtures("quick_matching")
@pytest.mark.parametrize(("on", "expected"), [(3, "warning"), (4, None)])
def test_a_sample_must_be_off_in_a_quarter_of_its_draws(on, expected):
    draws = [ON] * on + [OFF]
    assert severity(judge(redraws=redrawn(draws, draws))) == expected


@pytest.mark.usefixtures("quick_matching")
def test_it_is_a_note_unless_some_image_changes_between_draws():
    assert severity(judge(redraws=redrawn([OFF, OFF], [OFF, OFF]))) == "note"
    assert severity(judge(redraws=redrawn([OFF, OFF], [OFF, ON]))) == "warning"


@pytest.mark.usefixtures("quick_matching")
def test_without_redraws_the_first_16_samples_are_tried():
    assert says(judge([OFF] * 17), "in 16 of 16 tried")


@pytest.mark.usefixtures("quick_matching")
@pytest.mark.parametrize(
    "unusable",
    [
        pytest.param({"mask": OBJECT, "boxes": torch.tensor([BOX])}, id="no image"),
        pytest.param({"image": IMAGE}, id="no target"),
        pytest.param(OFF | boxed(BOX, image="a.png"), id="image is a name"),
        pytest.param(OFF | boxed(BOX, image=IMAGE.cfloat()), id="image has no picture"),
        pytest.param({"image": IMAGE, "mask": "a.png", "boxes": "a.xml"}, id="target is a name"),
        pytest.param({"image": IMAGE, "mask": 0 * OBJECT, "boxes": zeros(0, 4)}, id="no object"),
        pytest.param(boxed(*BOX), id="one bare box"),
        pytest.param(boxed(BOX, [torch.nan, 2, 16, 8]), id="NaN"),
        pytest.param(
            {"image": IMAGE, "boxes": BoundingBoxes([BOX], format="XYWH", canvas_size=(20, 40))},
            id="declared not to be corners",
        ),
    ],
)
def test_a_sample_with_nothing_to_compare_is_not_counted(unusable):
    off = OFF | boxed(BOX, image=FLIPPED)
    of_masks, of_boxes = judge([unusable, off, off])
    assert of_masks.message.startswith("Samples 1, 2: the mask")
    assert of_boxes.message.startswith("Samples 1, 2: the boxes")
    assert of_masks.message.endswith("in 2 of 2 tried.")
    assert of_boxes.message.endswith("in 2 of 2 tried.")


def test_a_mask_goes_onto_the_grid_without_blending_and_its_image_with():
    sample = sample_of(ON)
    pair = alignment._pair(sample, evidence_of(), ("mask",), 0)
    assert pair.target.tolist() == OBJECT.repeat_interleave(2, dim=0).tolist()
    assert np.unique(pair.image).tolist() == [0, 0.25, 0.75, 1]
    assert alignment._pair(sample, evidence_of(), ("mask",), 1) is None


@pytest.mark.parametrize(("axis", "expected"), [(None, None), (0, "note"), (1, "note")])
def test_a_volume_is_seen_from_above_and_from_the_side(axis, expected):
    mask = zeros(20, 20, 20)
    mask[2:8, 2:6, 3:9] = 1
    volume = mask if axis is None else mask.flip(axis)
    assert severity(judge([{"image": volume, "mask": mask}] * 2)) == expected


def test_a_narrow_mask_is_not_read_as_boxes_nor_a_long_table_of_boxes_as_a_mask():
    with_nan = torch.eye(5)
    with_nan[0, 1] = torch.nan
    sample = sample_of({"image": IMAGE, "mask": torch.eye(5), "boxes": with_nan})
    assert alignment._pair(sample, evidence_of(), ("mask",), 0).target.sum() == 5 * 8 * 8
    assert alignment._pair(sample, evidence_of(), ("boxes",), Reading()) is None


def test_boxes_on_a_clip_are_compared_with_its_frames_and_not_with_its_side():
    sample = sample_of(boxed(BOX, image=OBJECT.repeat(5, 1, 1)))
    pair = alignment._pair(sample, evidence_of(), ("boxes",), Reading())
    assert (pair.image[0].round() == pair.target).all()


def test_boxes_are_rounded_to_cells_cut_at_the_edge_and_counted_where_they_overlap():
    cells = np.array([[-2, 0.6, 2.6, 4], [2, 3, 50, 5]])
    expected = np.zeros((40, 40))
    expected[1:4, 0:3] += 1
    expected[3:5, 2:40] += 1
    assert (alignment._boxes_on_the_grid(cells / 40) == expected).all()


def test_boxes_must_lie_on_their_objects():
    assert judge([boxed(BOX)] * 2) == []
    typed = BoundingBoxes([BOX], format="XYXY", canvas_size=(20, 40))
    left_behind = {"image": FLIPPED, "boxes": typed}
    assert says(judge([left_behind] * 2), "the boxes in field `boxes` and the image do not line up")


def test_boxes_of_no_stated_format_must_be_off_however_they_are_read():
    as_corners = [0.1, 0.1, 0.4, 0.4]
    assert judge([boxed(as_corners)] * 2) == []
    assert severity(judge([boxed(as_corners, image=FLIPPED)] * 2)) == "note"


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        pytest.param([[BOX]], [Reading(0, "xyxy", False)], id="corners in pixels"),
        pytest.param([[[1, 1, 2, 2.1]]], [Reading(0, "xyxy", False)], id="tiny corners"),
        pytest.param([[BOX], [[20.0, 2, 8, 9]]], [Reading(0, "xywh", False)], id="fits all"),
        pytest.param([[[2.0, 14, 30, 5]]], [Reading(0, "xywh", False)], id="ends above its top"),
        pytest.param([[[2.0, 9, 30, 9]]], [Reading(0, "xywh", False)], id="no height as corners"),
        pytest.param([[[0.8, 0.8, 0.4, 0.4]]], [Reading(0, "cxcywh", True)], id="fractions"),
        pytest.param([[[50, 0.8, 0.8, 0.4, 0.4]]], [Reading(1, "cxcywh", True)], id="class first"),
        pytest.param([[BOX], [[*BOX, 1]]], [], id="two widths"),
        pytest.param([], [], id="no boxes"),
    ],
)
def test_the_ways_in_which_boxes_are_read(tables, expected):
    evidence = evidence_of([boxed(*rows) for rows in tables])
    assert alignment._readings_that_fit(evidence, ("boxes",)) == expected


def test_corners_no_higher_than_2_are_not_taken_to_be_pixels_for_certain():
    evidence = evidence_of([boxed([1.0, 1, 2, 2])])
    assert len(alignment._readings_that_fit(evidence, ("boxes",))) == 4


def sized(image, mask):
    return {"image": zeros(*image), "mask": zeros(*mask)}


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        pytest.param([((3, 6, 8), (6, 8))], None, id="equal"),
        pytest.param([((3, 8, 6), (6, 8))], "warning", id="transposed"),
        pytest.param([((3, 6, 8), (7, 9))], "warning", id="larger"),
        pytest.param([((3, 12, 16), (6, 8))], "note", id="coarse"),
        pytest.param([((3, 12, 16), (6, 32))], "warning", id="wider only"),
        pytest.param([((3, 12, 16), (24, 8))], "warning", id="taller only"),
        pytest.param([((3, 12, 16), (12, 8))], "note", id="narrower only"),
        pytest.param([((3, 12, 16), (6, 8)), ((3, 10, 10), (5, 5))], "note", id="always coarse"),
        pytest.param([((3, 12, 16), (6, 8)), ((3, 12, 16), (5, 5))], "warning", id="not resized"),
        pytest.param([((7, 6, 8), (7, 6, 8))], None, id="equal volumes"),
        pytest.param([((7, 6, 8), (9, 6, 8))], "warning", id="deeper"),
        pytest.param([((7, 6, 8), (6, 8))], None, id="bands"),
        pytest.param([((3, 6, 8), (7, 6, 8))], None, id="a mask for each object"),
    ],
)
def test_a_mask_must_have_the_size_of_its_image(shapes, expected):
    assert severity(judge([sized(image, mask) for image, mask in shapes])) == expected


def test_the_first_mask_of_another_size_is_named_and_shown():
    finding = only(judge([sized((3, 6, 8), mask) for mask in [(6, 8), (7, 9), (5, 5)]]))
    assert finding.message == (
        "Sample 1: the image is [6, 8], and the mask in field `mask` is [7, 9]."
    )
    assert [sample.index for sample in finding.samples] == [1]


@pytest.mark.usefixtures("quick_matching")
def test_a_wrong_size_is_the_one_cause_told():
    coarse = {"image": FLIPPED, "mask": OBJECT[::2, ::2]}
    assert says(judge([coarse] * 2), "the image is [20, 40], and the mask")
