"""Which names make a pair. No file is opened."""

from pathlib import Path

import pytest

from course_utils.data.masks.layout import Files, Part
from course_utils.data.masks.pairing import pair_up


def pairing(images, masks, skip_missing=False):
    """Of two lists of stems, each with spaces between them."""
    photos = Files(Path(), [f"{stem}.jpg" for stem in images.split()])
    drawn = Files(Path(), [f"{stem}.png" for stem in masks.split()])
    return pair_up(Part(photos, drawn), skip_missing)


def stems(pairs):
    return [tuple(path.with_suffix("").as_posix() for path in pair) for pair in pairs]


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        ("Cat dog", "cat DOG"),
        ("cat dog", "xcaty xdogy"),
        ("xcaty xdogy", "cat dog"),
        ("a b", "a(x) b(x)"),
        ("img_1 2_image 3", "1_mask gt_2 3-seg"),
        ("a/1 b/1", "a/1 b/1"),
        ("a/x/1 a/y/1", "A/x/1 A/y/1"),
        ("1 a/1", "1 a/1"),
        ("a_images/1 b_images/1", "a_masks/1 b_masks/1"),
        ("a/cat b/dog", "cat dog"),
        ("cat dog", "a/cat b/dog"),
        ("frame_0 frame_11 frame_101", "truth_000 truth_011 truth_101"),
        ("frame_1a frame_2a frame_1b", "truth_1a truth_2a truth_1b"),
        ("7_left 8_left", "7_drawn 8_drawn"),
        ("a/frame_7 a/frame_8 b/frame_7", "a/truth_7 a/truth_8 b/truth_7"),
        ("cam1_rgb_7 cam1_rgb_8", "cam1_drawn_7 cam1_drawn_8"),
        ("frame_7 frame_8", "v2_7 v2_8"),
        ("train_7 train_8", "truth_7 truth_8"),
    ],
)
def test_each_image_finds_its_mask_among_masks_in_another_order(images, masks):
    backwards = " ".join(reversed(masks.split()))
    expected = list(zip(images.split(), masks.split(), strict=True))
    assert stems(pairing(images, backwards).pairs) == expected


@pytest.mark.parametrize(
    ("images", "masks", "pairs"),
    [
        ("7 70", "7 700", [("7", "7")]),
        ("1 2 3", "1_old 2_new 3_new", [("2", "2_new"), ("3", "3_new")]),
        ("cat_1 cat_2", "cat_1 dog_2", [("cat_1", "cat_1")]),
        ("a/1 b/2", "a/1 c/2", [("a/1", "a/1")]),
    ],
)
def test_names_that_only_resemble_each_other_are_skipped(images, masks, pairs):
    assert stems(pairing(images, masks, skip_missing=True).pairs) == pairs


@pytest.mark.parametrize(
    ("images", "masks", "words"),
    [
        ("", "", "There are no images"),
        ("1 2", "10 20", r"images with no mask: 2 \(1.jpg, 2.jpg\); masks with no image: 2"),
        ("7_day1 8_day1", "7_day2 8_day2", "images with no mask: 2"),
        ("7_train_x 8_train_x", "7_test_x 8_test_x", "images with no mask: 2"),
        ("a A", "a", r"files that claim one name: 2 \(a.jpg, A.jpg\)\.$"),
        ("a", "a A", r"files that claim one name: 2 \(a.png, A.png\)\.$"),
        ("7 8", "7 7-b 8 9-b", r".*further masks of one image: 1 \(7-b.png\)"),
        ("7 8", "7_gt 7_gt_2 8_gt", r".*further masks of one image: 1 \(7_gt_2.png\)"),
    ],
)
def test_a_refusal_counts_only_the_faults_that_there_are(images, masks, words):
    with pytest.raises(ValueError, match=rf"do not pair up by name\. {words}"):
        pairing(images, masks, skip_missing=True)


def test_the_addition_is_found_among_more_names_than_are_tried():
    images = " ".join(f"{n}" for n in range(60))
    masks = " ".join(f"{n}_drawn" for n in range(60))
    assert len(pairing(images, f"{masks} legend", skip_missing=True).pairs) == 60


@pytest.mark.parametrize("folder", ["val", "test"])
def test_a_held_out_folder_needs_no_masks(folder):
    left_out = pairing(f"train/1 {folder}/2", "train/1").left_out
    assert left_out["held-out images, with no masks"] == [f"{folder}/2.jpg"]
    assert left_out["images with no mask"] == []


@pytest.mark.parametrize("alone", ["test/3", "training/3", "test_tube/3", "val"])
def test_any_other_image_needs_one(alone):
    with pytest.raises(ValueError, match=rf"no mask: 1 \({alone}.jpg\)\. To go on"):
        pairing(f"train/1 test/2 {alone}", "train/1 test/2")
