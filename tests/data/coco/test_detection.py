"""A COCO file as a dataset."""

import shutil

import numpy as np
import pytest
from PIL import Image
from torchvision.transforms import v2

from course_utils.data import load_detection
from course_utils.data.coco.orientation import is_mirrored
from tests.data.coco.building import box, coco_writer, record
from tests.data.pictures import as_stored, picture, save_turned

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def coco(tmp_path):
    return coco_writer(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bare_file_in_each_encoding(coco, encoding):
    path = coco(encoding)
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    dataset = load_detection(path)
    image, target = dataset[0]
    assert dataset.classes == ["background", "é"] and image.shape == (3, 32, 48)
    assert target["boxes"].tolist() == [[4, 5, 14, 25]] and "keypoints" not in target
    assert before == {file: file.read_bytes() for file in path.parent.iterdir()}


@pytest.mark.parametrize("ids", [[0, 1, 2], [90, 3, 17], ["10", "9", "cat"]])
def test_no_real_class_is_label_zero_and_the_ids_are_kept(coco, ids):
    categories = [{"id": id, "name": f"class {id}"} for id in ids]
    dataset = load_detection(
        coco(categories=categories, annotations=[box(category_id=id) for id in ids])
    )
    labels = dataset[0][1]["labels"].tolist()
    assert sorted(labels) == [1, 2, 3]
    assert [dataset.category_ids[label] for label in labels] == ids
    assert [dataset.classes[label] for label in labels] == [f"class {id}" for id in ids]


@pytest.mark.parametrize("id", [0, "0", "frame-7"])
@pytest.mark.parametrize("name", ["images\\b.png", "/data/upload/3/b.png", "b.png"])
def test_ids_and_paths_as_tools_write_them(coco, tmp_path, id, name):
    (tmp_path / "images").mkdir()
    picture().save(tmp_path / "images/b.png")
    dataset = load_detection(coco(images=[record(id, name)], annotations=[box(image_id=id)]))
    assert dataset[0][1]["image_id"] == id and len(dataset[0][1]["boxes"]) == 1


def test_one_summary_counts_what_was_changed(coco):
    boxes = [box((-5, 0, 100, 8)), box((3, 3, 0, 5)), box((60, 3, 5, 5)), box(iscrowd=1)]
    with pytest.warns(UserWarning, match=r"no area: 2 \(a.png.*clamped.*: 1.*crowd.*: 1") as caught:
        dataset = load_detection(coco(annotations=boxes))
    assert len(caught) == 1 and dataset[0][1]["boxes"].tolist() == [[0, 0, 48, 8]]
    assert len(dataset.annotations(0, crowd=True)["boxes"]) == 1
    assert dataset.summary == {
        "boxes clamped to the image": 1,
        "boxes dropped for having no area": 2,
        "crowd regions kept for evaluation only": 1,
        "missing images skipped": 0,
    }
    assert dataset.account.counts == {"objects": {"é": 1}}


def test_keypoints_of_any_number_and_images_with_no_objects(coco):
    objects = [box(keypoints=[5, 6, 2, 0, 0, 0, 7, 8, 1]), box(keypoints=[9, 9, 2]), box()]
    path = coco(images=[record(), record(2)], annotations=objects)
    (_, full), (_, empty) = load_detection(path, transforms=v2.Identity())
    assert full["keypoints"][..., 2].tolist() == [[2, 0, 1], [2, 0, 0], [0, 0, 0]]
    assert [empty[key].shape for key in ("boxes", "keypoints")] == [(0, 4), (0, 3, 3)]


def white_box(image):
    ys, xs = np.nonzero(np.asarray(image) > 127)
    return [int(n) for n in (xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1)]


@pytest.mark.parametrize("frame", ["upright", "stored"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_stay_on_their_objects_in_turned_photos(coco, tmp_path, orientation, frame):
    upright = Image.new("L", (48, 32))
    upright.paste(255, (4, 5, 14, 25))
    save_turned(upright, tmp_path / "a.png", orientation)
    labelled = as_stored(upright, orientation) if frame == "stored" else upright
    x, y, width, height = white_box(labelled)
    objects = [box((x, y, width, height), keypoints=[x + width / 2, y + height / 2, 2])]
    path = coco(images=[record(1, "a.png", *labelled.size)], annotations=objects)
    # A quarter turn shows in the listed size. A half turn or a mirror cannot.
    ambiguous = orientation in (2, 3, 4)
    image, target = load_detection(path, frame=frame if ambiguous else None)[0]
    assert white_box(image[0]) == [4, 5, 10, 20] and target["boxes"].tolist() == [[4, 5, 14, 25]]
    assert target["keypoints"].tolist() == [[[9, 15, 2]]]
    if ambiguous:
        with pytest.raises(ValueError, match="frame='stored'"):
            load_detection(path)


def test_a_photo_resized_after_labelling_is_an_error(coco):
    with pytest.raises(ValueError, match=r"a\.png\) is listed as 96 x 64"):
        load_detection(coco(images=[record(width=96, height=64)]))[0]


def test_missing_images_are_one_error_or_are_skipped(coco):
    path = coco(images=[record(n, f"gone{n}.png") for n in range(2, 7)] + [record()])
    with pytest.raises(FileNotFoundError, match="5 of the 6 images.*gone2.png.*skip_missing"):
        load_detection(path)
    with pytest.warns(UserWarning, match="missing images skipped: 5"):
        ((_, target),) = load_detection(path, skip_missing=True)
    assert len(target["boxes"]) == 1


def test_keypoints_follow_their_boxes_through_random_transforms():
    steps = [v2.RandomHorizontalFlip(), v2.RandomResizedCrop(64), v2.SanitizeBoundingBoxes()]
    for _, target in load_detection(transforms=v2.Compose(steps), limit=20):
        for corners, points in zip(target["boxes"], target["keypoints"], strict=True):
            shown = points[points[:, 2] > 0, :2]
            assert (shown >= corners[:2] - 3).all() and (shown <= corners[2:] + 3).all()
            if points[1:3, 2].all():
                assert points[1, 0] < points[2, 0]  # The left tip is still on the left.


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([], "missing or empty"),
        ([box((0, 0, 0, 0))], "1 have no area"),
        ([box(iscrowd=1)], "1 are crowd regions"),
        ([box(image_id=2)], "1 are on missing images"),
    ],
)
def test_a_file_that_ends_up_with_no_objects_is_refused(coco, objects, cause):
    path = coco(images=[record(), record(2, "gone.png")], annotations=objects)
    with pytest.raises(ValueError, match=f"has no objects.*{cause}.*allow_empty"):
        load_detection(path, skip_missing=True)
    with pytest.warns(UserWarning, match="missing images"):
        ((_, target),) = load_detection(path, skip_missing=True, allow_empty=True)
    assert target["boxes"].shape == (0, 4)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"split": "val", "annotations": "absent"}, ValueError, "split must be"),
        ({"frame": "sideways"}, ValueError, "frame must be"),
        ({"box_format": "yolo"}, ValueError, "box_format must be"),
        ({"images": "photos"}, ValueError, "images= needs annotations="),
        ({"annotations": "."}, FileNotFoundError, "is not a file. Give the path"),
    ],
)
def test_arguments_that_cannot_be_right(options, error, words):
    with pytest.raises(error, match=words):
        load_detection(**options)


def test_skipping_is_no_help_without_any_image(coco):
    with pytest.raises(ValueError, match="lists no images"):
        load_detection(coco(images=[], annotations=[]))
    with pytest.raises(FileNotFoundError, match=r"1 of the 1 images.*as images=\.$"):
        load_detection(coco(images=[record(1, "gone.png")]), skip_missing=True)


@pytest.mark.parametrize("side", ["width", "height"])
@pytest.mark.parametrize(
    ("listed", "words"),
    [(1, "is listed as"), (10**9, "is listed as"), (10**9 + 1, "needs its"), ("wide", "needs its")],
)
def test_a_side_is_a_number_up_to_a_billion(coco, side, listed, words):
    path = coco(images=[record(**{side: listed})], annotations=[box((0, 0, 1, 1))])
    with pytest.raises(ValueError, match=rf"images\[0\].* {words}"):
        load_detection(path)


@pytest.mark.parametrize("unlisted", ["width", "height"])
def test_without_a_listed_size_a_quarter_turn_needs_a_frame(coco, tmp_path, unlisted):
    save_turned(picture(), tmp_path / "a.png", 6)  # It is stored 32 wide and 48 high.
    images = [record(**{unlisted: None})]
    path = coco(images=images, annotations=[box((0, 0, 40, 10))])
    with pytest.raises(ValueError, match="EXIF orientation 6"):
        load_detection(path)
    assert load_detection(path, frame="upright")[0][1]["boxes"].tolist() == [[0, 0, 40, 10]]
    path = coco(images=images, annotations=[box((0, 0, 10, 40))])
    assert load_detection(path, frame="stored")[0][1]["boxes"].tolist() == [[8, 0, 48, 10]]


def test_a_turned_photo_with_no_objects_needs_no_frame(coco, tmp_path):
    save_turned(picture(), tmp_path / "b.png", 3)
    path = coco(images=[record(2, "b.png"), record()])
    assert [len(target["boxes"]) for _, target in load_detection(path)] == [0, 1]


@pytest.mark.parametrize(
    ("orientation", "expected"),
    [
        (2, [[0, 0, 0], [43, 6, 1]]),
        (3, [[43, 26, 1], [0, 0, 0]]),
        (4, [[0, 0, 0], [5, 26, 1]]),
    ],
)
def test_a_mirroring_tag_swaps_left_and_right(coco, tmp_path, orientation, expected):
    save_turned(picture(), tmp_path / "a.png", orientation)
    categories = [{"id": 1, "name": "kite", "keypoints": ["left", "right", "nose", "tail"]}]
    path = coco(categories=categories, annotations=[box(keypoints=[5, 6, 1, 0, 0, 0])])
    dataset = load_detection(path, frame="stored")
    assert dataset.keypoint_names == ["left", "right"]
    assert dataset[0][1]["keypoints"].tolist() == [expected]


def test_four_of_the_eight_tags_mirror():
    assert [tag for tag in range(1, 9) if is_mirrored(tag)] == [2, 4, 5, 7]


def test_the_first_500_sizes_are_checked_on_loading_and_the_rest_when_fetched(coco):
    images = [record(n) for n in range(500)]
    resized = record("resized", width=96)
    with pytest.raises(ValueError, match=r"images\[499\].*96 x 32, but the file is 48 x 32"):
        load_detection(coco(images=[*images[:499], resized]))
    dataset = load_detection(coco(images=[*images, resized]))
    with pytest.raises(ValueError, match=r"images\[500\]"):
        dataset[500]


def test_a_damaged_image_is_named_when_it_is_fetched(coco, tmp_path):
    (tmp_path / "a.png").write_text("not a picture")
    dataset = load_detection(coco())
    with pytest.raises(OSError, match=r"a\.png"):
        dataset[0]


def test_each_image_gets_its_own_objects_in_the_files_order(coco):
    objects = [box((n, 0, 5, 5), image_id=2 - n % 2) for n in range(4)]
    dataset = load_detection(coco(images=[record(), record(2)], annotations=objects))
    assert [target["boxes"][:, 0].tolist() for _, target in dataset] == [[1, 3], [0, 2]]


def test_the_account_covers_the_images_that_are_used(coco, tmp_path):
    shutil.copy(tmp_path / "a.png", tmp_path / "b.png")
    images = [record(0, "gone.png"), record(), record(2, "b.png"), record(3)]
    categories = [{"id": id, "name": name} for id, name in enumerate(["kite", "kite", "bird"], 1)]
    objects = [box(), box(category_id=2), box(image_id=0), box((3, 3, 0, 5), image_id=2)]
    path = coco(images=images, categories=categories, annotations=objects)
    with pytest.warns(UserWarning) as caught:
        account = load_detection(path, skip_missing=True).account
    assert caught[0].filename == __file__
    assert account.layout == "a COCO file, of whose 4 images 3 are used"
    assert account.counts == {"objects": {"kite": 2, "bird": 0}}
    assert account.copies == [[str(tmp_path / "a.png"), str(tmp_path / "b.png")]]
    assert list(account.left_out.values()) == [["b.png"], ["gone.png"]]


def test_each_lost_object_is_counted_under_one_cause(coco):
    objects = [box(image_id=2), box((0, 0, 0, 0), iscrowd=1)]
    path = coco(images=[record(), record(2, "gone.png")], annotations=objects)
    causes = "of its 2 annotations, 1 are on missing images, 1 have no area inside their image"
    with pytest.raises(ValueError, match=rf"{causes}\. To load"):
        load_detection(path, skip_missing=True)
