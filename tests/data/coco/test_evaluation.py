"""The scores of predictions."""

import itertools
import math
import warnings

import pytest
import torch
from torchvision.transforms import v2

from course_utils.data import load_detection
from course_utils.data.evaluation import Answer, _transformed, score_detections
from tests.data.coco.building import box, coco_writer, record

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def coco(tmp_path):
    return coco_writer(tmp_path)


def perfect(dataset):
    return [target | {"scores": torch.ones(len(target["boxes"]))} for _, target in dataset]


def test_scores_are_perfect_for_the_truth_and_zero_for_the_wrong_class():
    scenes = load_detection(limit=5)
    truth = [target | {"scores": torch.ones(len(target["boxes"]))} for _, target in scenes]
    shifted = [t | {"keypoints": t["keypoints"] + torch.tensor([3, 4, 0])} for t in truth]
    assert score_detections(scenes, shifted) == pytest.approx(
        {"AP": 1, "AP50": 1, "keypoint error": 5}
    )
    assert score_detections(scenes, [t | {"labels": 3 - t["labels"]} for t in truth])["AP"] == 0


@pytest.mark.parametrize("coordinates", ["original", "transformed"])
def test_a_dataset_that_resizes_is_scored_in_either_coordinates(coco, coordinates):
    path = coco(images=[record(), record(2)], annotations=[box(keypoints=[5, 6, 2])])
    resized = load_detection(path, transforms=v2.Resize((96, 96)))
    found = perfect(resized if coordinates == "transformed" else load_detection(path))
    expected = pytest.approx({"AP": 1, "AP50": 1, "keypoint error": 0})
    assert score_detections(resized, found, coordinates=coordinates) == expected
    with pytest.raises(ValueError, match="coordinates='transformed'.*coordinates='original'"):
        score_detections(resized, found)


def test_crowd_regions_are_resized_too(coco):
    path = coco(annotations=[box(keypoints=[5, 6, 2]), box((30, 5, 15, 20), iscrowd=1)])
    with pytest.warns(UserWarning, match="crowd"):
        dataset = load_detection(path, transforms=v2.Resize((320, 480)))
    boxes = torch.tensor([[310.0, 60, 400, 200], [40, 50, 140, 250]])
    found = {"boxes": boxes, "labels": torch.tensor([1, 1]), "scores": torch.tensor([0.9, 0.8])}
    assert score_detections(dataset, [found], coordinates="transformed")["AP"] == pytest.approx(1)


def test_random_transforms_are_scored_only_in_the_original_coordinates(coco):
    flipping = load_detection(coco(), transforms=v2.RandomHorizontalFlip())
    unflipped = perfect(load_detection(coco()))
    for coordinates in (None, "transformed"):
        with pytest.raises(ValueError, match="at random"):
            score_detections(flipping, unflipped, coordinates=coordinates)
    assert score_detections(flipping, unflipped, coordinates="original")["AP"] == pytest.approx(1)


def test_unknown_coordinates_and_a_wrong_number_of_predictions_are_refused(coco):
    dataset = load_detection(coco())
    with pytest.raises(ValueError, match="'original' or 'transformed'"):
        score_detections(dataset, [{}], coordinates="resized")
    with pytest.raises(ValueError, match="2 predictions for 1 images"):
        score_detections(dataset, [{}, {}])


def test_every_object_of_a_crowded_image_is_scored(coco):
    dataset = load_detection(coco(annotations=[box((n % 40, n // 40, 1, 1)) for n in range(120)]))
    (found,) = perfect(dataset)
    assert score_detections(dataset, [found])["AP"] == pytest.approx(1)
    half = {key: found[key][:60] for key in ("boxes", "labels", "scores")}
    assert score_detections(dataset, [half])["AP"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("height", "error"), [(10, 5), (9.99, float("nan"))])
def test_keypoints_are_matched_from_an_iou_of_a_half(coco, height, error):
    dataset = load_detection(coco(annotations=[box((0, 0, 10, 20), keypoints=[5, 6, 2])]))
    found = {
        "boxes": torch.tensor([[30.0, 0, 40, 20], [0, 0, 10, height]]),
        "labels": torch.tensor([1, 1]),
        "scores": torch.tensor([0.9, 0.0]),
        "keypoints": torch.tensor([[[35.0, 6, 1]], [[8, 10, 1]]]),
    }
    with warnings.catch_warnings(action="ignore"):  # With no match, AP is 0.
        scores = score_detections(dataset, [found])
    assert scores["keypoint error"] == pytest.approx(error, nan_ok=True)


def test_each_of_two_overlapping_objects_is_measured_against_its_own_box(coco):
    objects = [box(keypoints=[5, 6, 2]), box((5, 5, 10, 20), keypoints=[14, 20, 2])]
    dataset = load_detection(coco(annotations=objects))
    assert score_detections(dataset, perfect(dataset))["keypoint error"] == 0


def test_a_rare_flip_is_noticed_after_many_empty_images(coco):
    path = coco(images=[record(n) for n in range(40)], annotations=[box(image_id=39)])
    found = perfect(load_detection(path))
    with pytest.raises(ValueError, match="at random"):
        score_detections(load_detection(path, transforms=v2.RandomHorizontalFlip(0.02)), found)


def test_category_ids_do_not_pass_for_labels(coco):
    categories = [{"id": 4, "name": "kite"}, {"id": 5, "name": "bird"}]
    objects = [box(category_id=4), box((20, 5, 9, 9), category_id=5)]
    dataset = load_detection(coco(categories=categories, annotations=objects))
    (found,) = perfect(dataset)
    with pytest.raises(ValueError, match="label 4, which is a category id"):
        score_detections(dataset, [found | {"labels": torch.tensor([4, 5])}])


def predicted(*boxes, label=1, scores=None, keypoints=None):
    found = {
        "boxes": torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4),
        "labels": torch.full([len(boxes)], label),
        "scores": torch.tensor(scores or [1.0] * len(boxes)),
    }
    if keypoints is not None:
        found["keypoints"] = torch.tensor(keypoints, dtype=torch.float32)
    return found


LEFT = (0, 0, 10, 20)  # The same as corners and as COCO's.
RIGHT = (30, 0, 40, 20)
RIGHT_AS_LISTED = (30, 0, 10, 20)
TWO_CLASSES = [{"id": 1, "name": "kite"}, {"id": 2, "name": "bird"}]


@pytest.mark.parametrize(
    ("found", "ap", "ap50"),
    [
        (predicted((0, 0, 10, 10.4)), 0.1, 1),
        (predicted((0, 0, 10, 14.4)), 0.5, 1),
        (predicted(LEFT, RIGHT, scores=[0.9, 0.8]), 1, 1),
        (predicted(LEFT, RIGHT, scores=[0.8, 0.9]), 0.5, 0.5),
        (predicted(), 0, 0),
    ],
)
def test_ap_is_the_mean_over_ten_overlaps_and_the_classes_that_have_objects(coco, found, ap, ap50):
    dataset = load_detection(coco(categories=TWO_CLASSES, annotations=[box(LEFT)]))
    expected = {"AP": ap, "AP50": ap50, "keypoint error": math.nan}
    assert score_detections(dataset, [found]) == pytest.approx(expected, nan_ok=True)


def test_with_no_objects_there_is_nothing_to_measure(coco):
    dataset = load_detection(coco(annotations=[]), allow_empty=True)
    scores = score_detections(dataset, [predicted(LEFT, keypoints=[[[5, 6, 1]]])])
    assert all(math.isnan(score) for score in scores.values())


def test_a_box_counts_only_in_its_own_image(coco):
    objects = [box(LEFT), box(RIGHT_AS_LISTED, image_id=2)]
    dataset = load_detection(coco(images=[record(), record(2)], annotations=objects))
    with pytest.warns(UserWarning, match="AP is 0.*other coordinates") as caught:
        assert score_detections(dataset, [predicted(RIGHT), predicted()])["AP"] == 0
    assert caught[0].filename == __file__


def test_keypoint_error_is_the_mean_over_labelled_points_of_the_surest_match(coco):
    objects = [
        box(LEFT, keypoints=[5, 6, 2, 5, 6, 1, 0, 0, 0]),
        box(RIGHT_AS_LISTED, keypoints=[35, 6, 2] * 3),  # No box finds this one.
    ]
    dataset = load_detection(coco(annotations=objects))
    points = [[[5, 6, 1]] * 3, [[8, 10, 1], [5, 7, 1], [9, 9, 1]], [[0, 0, 1]] * 3]
    boxes = [LEFT, (0, 0, 10, 12), (0, 0, 10, 8)]
    found = predicted(*boxes, scores=[0.5, 0.6, 0.9], keypoints=points)
    assert score_detections(dataset, [found])["keypoint error"] == (5 + 1) / 2


def test_images_with_no_objects_no_boxes_or_no_keypoints_add_no_distance(coco):
    objects = [box(LEFT, image_id=n, keypoints=[5, 6, 2]) for n in range(3)]
    dataset = load_detection(coco(images=[record(n) for n in range(4)], annotations=objects))
    near = predicted(LEFT, keypoints=[[[5, 8, 1]]])
    found = [near, predicted(keypoints=[]), predicted(LEFT), near]
    assert score_detections(dataset, found)["keypoint error"] == 2


@pytest.mark.parametrize(
    ("found", "warns"),
    [
        ([predicted((0, 0, 10, 10), label=2)] * 2, False),
        ([predicted((0, 0, 10, 9.99), label=2)] * 2, True),
        ([predicted((0, 0, 10, 9.99), (0, 10, 10, 19), label=2)] * 2, True),
        ([predicted(), predicted()], False),
        ([predicted(LEFT, label=2), predicted(RIGHT)], False),
        ([predicted((0, 0, 10, 10.4)), predicted(RIGHT)], False),
    ],
)
def test_a_zero_is_remarked_on_if_the_mean_overlap_is_under_a_half(coco, found, warns):
    objects = [box(LEFT), box(LEFT, image_id=2)]
    path = coco(images=[record(), record(2)], categories=TWO_CLASSES, annotations=objects)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        score_detections(load_detection(path), found)
    assert any("AP is 0" in str(warning.message) for warning in caught) == warns


def test_predicted_keypoints_are_passed_over_if_the_file_has_none(coco):
    dataset = load_detection(coco(annotations=[box(LEFT)]))
    scores = score_detections(dataset, [predicted(LEFT, keypoints=[[[5, 6, 1]]])])
    assert math.isnan(scores["keypoint error"])


def test_an_object_smaller_than_a_pixel_is_scored(coco):
    dataset = load_detection(coco(annotations=[box((4, 5, 0.25, 0.25))]))
    assert score_detections(dataset, perfect(dataset))["AP"] == pytest.approx(1)


def test_only_a_label_that_can_be_nothing_but_an_id_is_refused(coco):
    categories = [{"id": id, "name": "kite"} for id in (0, 1, 4, 5, 6, 7)]
    dataset = load_detection(coco(categories=categories, annotations=[box(LEFT, category_id=0)]))
    for label in (0, 6, 8):
        assert score_detections(dataset, [predicted(LEFT, label=label)])["AP"] == 0
    with pytest.raises(ValueError, match="the label 7, .* from 1 to 6"):
        score_detections(dataset, [predicted(LEFT, label=7)])


def changing(change):
    """A transform that replaces the target with `change(target)`."""
    return lambda image, target: (image, change(target))


@pytest.mark.parametrize(
    "transforms",
    [
        v2.ConvertBoundingBoxFormat("CXCYWH"),
        changing(lambda target: target | {"boxes": target["boxes"] + 0.009}),
        changing(lambda target: len(target["labels"])),
        changing(lambda target: {"labels": target["labels"]}),
        changing(lambda target: {"boxes": target["boxes"] / 48}),
    ],
)
def test_a_transform_that_moves_no_box_or_makes_another_target_needs_no_coordinates(
    coco, transforms
):
    dataset = load_detection(coco(), transforms=transforms)
    assert score_detections(dataset, [predicted((4, 5, 14, 25))])["AP"] == pytest.approx(1)


@pytest.mark.parametrize(
    "change",
    [
        lambda target: target | {"boxes": target["boxes"] + 0.011},
        lambda target: {key: target[key][:1] for key in ("boxes", "labels")},
    ],
)
def test_moving_a_box_by_over_a_hundredth_of_a_pixel_or_dropping_one_needs_them(coco, change):
    dataset = load_detection(coco(annotations=[box(), box()]), transforms=changing(change))
    with pytest.raises(ValueError, match="resize or move its boxes"):
        score_detections(dataset, [predicted(LEFT)])


class MovesOnce:
    """A dataset whose box is elsewhere at one fetch, counted from 0."""

    transforms = v2.Identity()

    def __init__(self, odd_fetch, draws_numbers):
        self.odd_fetch = odd_fetch
        self.draws_numbers = draws_numbers
        self.fetches = itertools.count()

    def __getitem__(self, index):
        if self.draws_numbers:
            torch.rand(1)
        return None, predicted(RIGHT if next(self.fetches) == self.odd_fetch else LEFT)


@pytest.mark.parametrize(
    ("draws_numbers", "odd_fetch", "is_noticed"),
    [(False, 32, True), (False, 33, False), (True, 500, True), (True, 501, False)],
)
def test_boxes_are_fetched_32_more_times_or_500_if_numbers_are_drawn(
    draws_numbers, odd_fetch, is_noticed
):
    before = torch.get_rng_state()
    answers = [Answer(predicted(LEFT), predicted())]
    moved = _transformed(MovesOnce(odd_fetch, draws_numbers), answers)
    assert (moved is None) == is_noticed
    assert torch.equal(torch.get_rng_state(), before)
