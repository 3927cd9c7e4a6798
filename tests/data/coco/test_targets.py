"""Keypoints under v2 transforms."""

import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from course_utils.data.coco.targets import mirror_order, transform_sample

MIRROR_ORDERS = torch.tensor([[0, 1], [1, 0], [0, 1]])  # Only label 1 has a left and a right.
BOX = [4, 5, 14, 25]
NO_BOX = [4, 5, 4, 5]
POINTS = [[5, 6, 2], [12, 8, 1]]


def transformed(transform, keypoints=(POINTS,), boxes=(BOX,), labels=(1,)):
    """The target of an image that is 48 wide and 32 high, after `transform`."""
    image = tv_tensors.Image(torch.zeros(3, 32, 48, dtype=torch.uint8))
    target = {
        "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(32, 48)),
        "labels": torch.tensor(labels),
        "keypoints": torch.tensor(keypoints, dtype=torch.float32),
    }
    return transform_sample(transform, image, target, MIRROR_ORDERS)[1]


@pytest.mark.parametrize(
    ("names", "count", "order"),
    [
        (["nose", "left_eye", "right_eye"], 3, [0, 2, 1]),
        (["LeftEar", "RightEar"], 2, [1, 0]),
        (["l_hip", "paw-L", "r_hip", "paw-R"], 4, [2, 3, 0, 1]),
        (["lip", "rip", "heel", "heer"], 4, [0, 1, 2, 3]),
        (["left_eye", "right_ear"], 2, [0, 1]),
        (["tip", "tip"], 2, [0, 1]),
        (["left", "right"], 1, [0]),
        (["left", "right"], 3, [1, 0, 2]),
        ([1, 2], 2, [0, 1]),
    ],
)
def test_a_mirror_swaps_the_points_whose_names_differ_only_in_their_side(names, count, order):
    assert mirror_order(names, count) == order


@pytest.mark.parametrize(
    ("steps", "label", "expected"),
    [
        ([v2.Resize((64, 48))], 1, [[5, 12, 2], [12, 16, 1]]),
        ([v2.RandomHorizontalFlip(1)], 1, [[35, 8, 1], [42, 6, 2]]),
        ([v2.RandomHorizontalFlip(1)], 2, [[42, 6, 2], [35, 8, 1]]),
        ([v2.RandomVerticalFlip(1)], 1, [[12, 23, 1], [5, 25, 2]]),
        ([v2.RandomHorizontalFlip(1), v2.RandomVerticalFlip(1)], 1, [[42, 25, 2], [35, 23, 1]]),
        ([v2.CenterCrop((32, 28))], 1, [[0, 0, 0], [2, 8, 1]]),
        ([v2.Pad((40, 0))], 1, [[45, 6, 2], [52, 8, 1]]),
    ],
)
def test_points_move_with_the_image_and_one_mirror_swaps_sides(steps, label, expected):
    assert transformed(v2.Compose(steps), labels=[label])["keypoints"].tolist() == [expected]


@pytest.mark.parametrize(
    ("point", "expected"),
    [
        ([-1, -1, 2], [0, 0, 2]),
        ([-1.1, 5, 2], [0, 0, 0]),
        ([5, -1.1, 2], [0, 0, 0]),
        ([48, 32, 1], [48, 32, 1]),
        ([48.1, 5, 2], [0, 0, 0]),
        ([5, 32.1, 2], [0, 0, 0]),
        ([5, 6, 0], [0, 0, 0]),
    ],
)
def test_a_point_is_inside_from_minus_one_to_the_far_edge(point, expected):
    assert transformed(v2.Identity(), [[point, point]])["keypoints"][0, 0].tolist() == expected


def test_objects_that_are_sanitised_away_take_their_labels_and_points_along():
    def drop_first(image, target):
        target["boxes"][0] = torch.tensor(NO_BOX)
        return image, target

    inner = v2.Compose([drop_first, v2.SanitizeBoundingBoxes()])
    keypoints = [[[n, n, 2]] * 2 for n in (1, 2, 3)]
    target = transformed(v2.Compose([inner, inner]), keypoints, [BOX] * 3, [1, 1, 2])
    assert target["labels"].tolist() == [2]
    assert target["keypoints"].tolist() == [[[3, 3, 2]] * 2]


@pytest.mark.parametrize("key", ["boxes", "keypoints"])
def test_any_other_way_of_removing_objects_is_refused(key):
    with pytest.raises(ValueError, match="removed objects"):
        transformed(lambda image, target: (image, target | {key: target[key][1:]}))
