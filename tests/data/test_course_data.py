from collections import Counter

import pytest
import torch
from PIL import Image

from course_utils.data import (
    load_clicks,
    load_detection,
    load_fashion,
    load_masks,
    load_photos,
    survey,
)
from course_utils.paths import course_path


def test_the_data_stays_small():
    files = [path for path in course_path("data").rglob("*") if path.is_file()]
    assert len(files) <= 1000 and sum(path.stat().st_size for path in files) <= 17e6


@pytest.mark.parametrize(
    ("load", "sizes"),
    [(load_photos, (420, 140)), (load_detection, (320, 80)), (load_clicks, (10_000, 2_500))],
)
def test_the_splits_are_those_on_the_data_card(load, sizes):
    assert [len(load(split=split)) for split in ("train", "test", None)] == [*sizes, sum(sizes)]
    with pytest.raises(ValueError, match="not 'val'"):
        load(split="val")


def test_image_mode_says_nothing_about_the_class():
    photos = survey().select()
    counts = Counter()
    for path, label in zip(photos.paths, photos.labels, strict=True):
        with Image.open(path) as image:
            counts[label, image.mode] += 1
    assert counts == {
        (c, m): n for c in range(4) for m, n in {"RGB": 135, "L": 3, "RGBA": 2}.items()
    }


def test_scenes_hold_from_no_objects_to_three():
    scenes = load_detection()
    assert {len(scenes.annotations(i)["boxes"]) for i in range(len(scenes))} == {0, 1, 2, 3}


def test_fashion_is_balanced_and_its_splits_share_no_picture():
    train, test = load_fashion("train"), load_fashion("test")
    assert (
        train.labels.bincount().tolist() == [300] * 10
        and test.labels.bincount().tolist() == [100] * 10
    )
    assert (
        load_fashion().images.unique(dim=0).shape == (4000, 1, 28, 28) and len(train.classes) == 10
    )


def test_all_of_fashion_is_the_training_pictures_and_then_the_test_pictures():
    both = load_fashion()
    test = load_fashion("test")
    assert torch.equal(both.images[3000:], test.images)
    assert torch.equal(both.labels[3000:], test.labels)
    assert (both.images.dtype, both.labels.dtype) == (torch.uint8, torch.int64)
    with pytest.raises(ValueError, match="not 'val'"):
        load_fashion("val")


def test_the_whole_click_log_ends_with_the_test_rows():
    assert load_clicks()[10_000] == load_clicks("test")[0]


def test_renaming_a_class_of_the_masks_leaves_the_next_dataset_alone():
    load_masks().classes[0] = "sky"
    assert load_masks().classes[0] == "background"
