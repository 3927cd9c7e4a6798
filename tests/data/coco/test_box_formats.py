"""What the four numbers of a bbox are taken for."""

import math

import numpy as np
import pytest
import torch
from torchvision.ops import box_convert

from course_utils.data import load_detection
from course_utils.data.coco.annotations import CocoFile
from course_utils.data.coco.box_formats import check_box_format
from course_utils.data.coco.boxes import fit_boxes
from tests.data.coco.building import box, coco_writer

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture
def coco(tmp_path):
    return coco_writer(tmp_path)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("box_format", ["xywh", "xyxy", "cxcywh"])
def test_boxes_in_any_format_are_read_right_or_refused(coco, seed, box_format):
    points = torch.rand(40, 2, 2, generator=torch.Generator().manual_seed(seed))
    corners = (points.sort(dim=1).values * torch.tensor([48, 32])).flatten(1)
    listed = box_convert(corners, "xyxy", box_format).tolist()
    path = coco(annotations=[box(numbers) for numbers in listed])
    if box_format == "xywh":
        dataset = load_detection(path)
    else:
        with pytest.raises(ValueError, match=f"box_format='{box_format}' or box_format='xywh'"):
            load_detection(path)
        dataset = load_detection(path, box_format=box_format)
    assert torch.allclose(dataset[0][1]["boxes"], corners, atol=1e-4)


def test_corners_that_fit_either_way_are_told_by_their_area(coco):
    assert len(load_detection(coco(annotations=[box((4, 5, 10, 20), area=200)]))) == 1
    with pytest.raises(ValueError, match="disagree with their 'area'.*two corners"):
        load_detection(coco(annotations=[box((4, 5, 10, 20), area=90)]))


def test_one_box_over_the_edge_is_telling_only_if_all_could_be_corners(coco):
    over = box((10, 5, 44, 20))
    with pytest.raises(ValueError, match="1 of 31 boxes pass the edge.*two corners"):
        load_detection(coco(annotations=[over] + [box()] * 30))
    with pytest.warns(UserWarning, match="clamped to the image: 1"):
        load_detection(coco(annotations=[over, box((20, 5, 10, 20))] + [box()] * 60))


@pytest.mark.parametrize(
    ("odd", "words"), [((40, 20, 12, 8), "a centre"), ((44, 2, 20, 8), "mostly outside")]
)
def test_three_odd_boxes_in_thirty_are_no_accident(coco, odd, words):
    usual = box((20, 15, 8, 8))
    with pytest.raises(ValueError, match=f"3 of 30 boxes.*{words}"):
        load_detection(coco(annotations=[box(odd)] * 3 + [usual] * 27))
    for objects in ([box(odd)] * 3 + [usual] * 28, [box(odd)] * 2 + [usual] * 2):
        with pytest.warns(UserWarning, match="clamped"):
            load_detection(coco(annotations=objects))


def test_a_box_drawn_from_its_far_corner_is_kept(coco):
    dataset = load_detection(coco(annotations=[box((14, 25, -10, -20)), box((14, 5, -10, 20))]))
    assert dataset[0][1]["boxes"].tolist() == [[4, 5, 14, 25]] * 2


def test_boxes_from_larger_images_are_refused(coco):
    with pytest.raises(ValueError, match="2 of 3 boxes lie mostly outside"):
        load_detection(coco(annotations=[box(), box((90, 5, 9, 9)), box((40, 25, 60, 60))]))


SIZES = np.float32([[100, 200], [0, 0]])  # The first image is 200 wide. The second is left out.
EITHER = (10, 10, 50, 50)  # Its area is 2500, or 1600 as two corners.
ONLY_CORNERS = (10, 10, 200, 50)
ONLY_COCO = (150, 60, 10, 10)
OUTSIDE = (300, 10, 20, 20)


def parsed(boxes, areas=math.nan, image_rows=0):
    count = len(boxes)
    rows = np.broadcast_to(image_rows, count)
    areas = np.broadcast_to(np.float32(areas), count)
    return CocoFile("coco.json", [], [], rows, None, np.float32(boxes), areas, None, None)


def objection(boxes, **options):
    try:
        check_box_format(parsed(boxes, **options), SIZES)
    except ValueError as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("bbox", "are_corners"),
    [
        ((10, 10, 193.9, 50), False),
        ((10, 10, 194.1, 50), True),
        ((10, 10, 203.9, 50), True),
        ((10, 10, 204.1, 50), False),
        ((10, 10, 50, 91.9), False),
        ((10, 10, 50, 92.1), True),
        ((-3.9, 60, 100, 70), True),
        ((-4.1, 60, 100, 70), False),
    ],
)
def test_a_box_may_pass_the_edge_by_a_fiftieth_of_the_side(bbox, are_corners):
    assert ("two corners" in objection([bbox])) == are_corners


def test_corners_must_enclose_something():
    assert "two corners" in objection([(110, 10, 111, 11)])
    assert not objection([(110, 10, 110, 11)])
    assert not objection([(110, 60, 109, 50)])


@pytest.mark.parametrize(
    ("for_corners", "against", "are_corners"), [(3, 2, True), (2, 2, False), (9, 3, False)]
)
def test_corners_must_fit_98_in_100_and_explain_more_than_they_spoil(
    for_corners, against, are_corners
):
    boxes = [ONLY_CORNERS] * for_corners + [ONLY_COCO] * against
    boxes += [EITHER] * (100 - len(boxes))
    assert ("two corners" in objection(boxes)) == are_corners


@pytest.mark.parametrize(
    ("bbox", "area", "are_corners"),
    [
        (EITHER, 1615, True),
        (EITHER, 1617, False),
        ((0.75, 0, 100, 50), 4949, True),
        ((0.75, 0, 100, 50), 4951, False),
    ],
)
def test_an_area_tells_if_it_is_within_a_hundredth_of_only_the_corners(bbox, area, are_corners):
    assert ("disagree with their 'area'" in objection([bbox], areas=area)) == are_corners


def test_over_half_of_the_areas_must_disagree():
    assert "11 of 20 boxes disagree" in objection([EITHER] * 20, areas=[1600] * 11 + [2500] * 9)
    assert not objection([EITHER] * 20, areas=[1600] * 10 + [2500] * 10)


def test_mostly_outside_means_over_half_of_a_box_and_over_half_of_a_few_boxes():
    assert "1 of 1 boxes lie mostly outside" in objection([(151, 10, 100, 5)])
    assert not objection([(150, 10, 100, 5)])
    assert not objection([OUTSIDE, ONLY_COCO])


def test_four_zeros_and_boxes_on_missing_images_are_not_judged():
    assert "1 of 1 boxes pass" in objection([(0, 10, 50, 95), (0, 0, 0, 0)])
    assert "1 of 1 boxes pass" in objection([ONLY_CORNERS, EITHER], image_rows=[0, 1])
    assert not objection([OUTSIDE], image_rows=1)


@pytest.mark.parametrize(
    ("bbox", "corners", "has_area", "was_clamped"),
    [
        ((-0.04, 0, 200, 100.04), [0, 0, 200, 100], True, False),
        ((-0.06, 0, 200, 100), [0, 0, 200, 100], True, True),
        ((0, 0, 200, 100.06), [0, 0, 200, 100], True, True),
        ((5, 6, 5, 9), [5, 6, 5, 9], False, False),
        ((5, 100, 9, 120), [5, 100, 9, 100], False, True),
    ],
)
def test_a_box_counts_as_clamped_from_a_twentieth_of_a_pixel(bbox, corners, has_area, was_clamped):
    fitted = fit_boxes(parsed([bbox]), SIZES, "xyxy")
    assert [field[0].tolist() for field in fitted] == [corners, has_area, was_clamped]
