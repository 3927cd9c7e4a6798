"""The close calls in telling class folders from splits and wrappers."""

import pytest

from course_utils.data.listing import Listing
from course_utils.data.photos.folders import read_folder
from tests.data.stand_ins import put


@pytest.fixture
def read(tmp_path):
    """What is found in pets/, with a photo in each of `folders` but those that end in a slash."""

    def found_in(folders, classes="", asked=None):
        for name in folders.split():
            put(tmp_path / "pets", name if name.endswith("/") else f"{name}/1.png")
        return read_folder(Listing(tmp_path / "pets"), classes.split(), asked)

    return found_in


def labels_by_split(found):
    labels = {}
    for entry in found.entries:
        labels.setdefault(entry.split, []).append(entry.label)
    return {split: " ".join(names) for split, names in labels.items()}


@pytest.mark.parametrize(
    ("folders", "classes", "labels", "wrapper"),
    [
        ("cat/2019", "", "cat", None),
        ("pets/cat", "", "cat", "pets/"),
        ("all/cat", "cat", "cat", "all/"),
        ("cat/2019 cat/2020", "", "2019 2020", "cat/"),
        ("cat/2019 cat/2020", "cat", "cat cat", None),
    ],
)
def test_a_lone_folder_is_a_wrapper_if_it_repeats_a_name_or_leads_to_classes(
    read, folders, classes, labels, wrapper
):
    found = read(folders, classes)
    assert labels_by_split(found) == {"": labels}
    assert list(found.notes.values()) == ([[wrapper]] if wrapper else [])


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        ("a b new/a", {"train": "a b", "new": "a"}),
        ("a b new/a new/b new/z", {"train": "a b", "new": "a b z"}),
        ("a b new/a new/z", {"": "a b new new"}),
        ("a b new new/a", {"": "a b new new"}),
        ("a/a b/b", {"": "a b"}),
        ("a b train/a", {"top folder": "a b", "train": "a"}),
        ("a b val test/a", {"train": "a b", "test": "a"}),
        ("seg_train/a seg_train/b seg_test/a", {"seg_train": "a b", "seg_test": "a"}),
        ("test_tube/2019 test_tube/2020 vial", {"": "test_tube test_tube vial"}),
        ("train/a train/b seg_test", {"train": "a b"}),
        ("train/a train/b test/b test/c val/c", {"train": "a b", "test": "b c", "val": "c"}),
        ("train/a train/b train/val/a test/b", {"train": "a b", "val": "a", "test": "b"}),
        ("train/a train/b test/a notes/", {"train": "a b", "test": "a"}),
        ("train/a train/b test/a samples", {"train": "a b", "test": "a"}),
        ("train/a train/b test/unknown test/a/", {"train": "a b"}),
    ],
)
def test_a_folder_is_a_split_by_its_name_or_by_holding_mostly_classes(read, folders, labels):
    assert labels_by_split(read(folders)) == labels


@pytest.mark.parametrize(
    ("folders", "classes", "labels"),
    [
        ("a a/test b b/val", "", {"train": "a b", "test": "a", "val": "b"}),
        ("a/train a/test b/train b/test c", "", {"train": "a b c", "test": "a b"}),
        ("a/train a/test b", "", {"": "a a b"}),
        ("a a/train b b/train", "", {"": "a a b b"}),
        ("a/val a/test b/val b/test", "a b", {"": "a a b b"}),
        ("a/train a/test a/x/p a/y/p b b/test", "", {"train": "a a a b", "test": "a b"}),
        ("a/train/p a/test/p b/train/p b/test/p", "a b", {"train": "a b", "test": "a b"}),
    ],
)
def test_splits_lie_inside_the_classes_if_most_hold_training_and_held_out_photos(
    read, folders, classes, labels
):
    assert labels_by_split(read(folders, classes)) == labels


@pytest.mark.parametrize(
    ("folders", "labels"),
    [("test", "test"), ("a b test/", "a b"), ("train val/", "train"), ("train_x y", "train_x y")],
)
def test_a_name_that_sounds_like_a_split_raises_no_doubt_alone_or_empty(read, folders, labels):
    assert labels_by_split(read(folders)) == {"": labels}


@pytest.mark.parametrize(
    ("folders", "doubt"),
    [
        ("a b valid", "valid may be a class, or a held-out split"),
        ("a test", "test may be a class, or a held-out split"),
        ("a train test", "test may be a class, or a held-out split"),
        ("a inference to_predict", "inference, to_predict may be a class"),
        ("x_train x_test", "x_test, x_train may be classes, or splits"),
        ("train/a train/b test/y test/z", "test shares no class with train, so its subfolders"),
        ("train/a notes/", "the classes may be train, or the folders inside"),
        ("train/a train/b x y", "the classes may be train, x, y, or the folders inside"),
    ],
)
def test_the_doubt_between_two_readings_is_spelled_out(read, folders, doubt):
    with pytest.raises(ValueError, match=f"two ways: {doubt}"):
        read(folders)


@pytest.mark.parametrize(
    ("folders", "classes", "asked", "labels"),
    [
        ("train/a train/b new", "", "train", {"train": "a b"}),
        ("train/a", "", "train", {"train": "a"}),
        ("a test val", "a test", None, {"": "a test"}),
        ("b p/a", "a b", None, {"train": "b", "p": "a"}),
        ("train/x train/y val/x", "a", None, {"train": "x y", "val": "x"}),
        ("a/b b/a", "a b", None, {"": "a b"}),
        ("c train/a train/b", "a b c", None, {"top folder": "c", "train": "a b"}),
        ("train/a test/b", "a b", None, {"train": "a", "test": "b"}),
        ("train/images val/images", "images", None, {"train": "images", "val": "images"}),
    ],
)
def test_classes_or_the_name_of_a_split_settles_a_doubt(read, folders, classes, asked, labels):
    assert labels_by_split(read(folders, classes, asked)) == labels


@pytest.mark.parametrize("folders", ["a b/", "train/a train/b/ val/a", "a a/test b/"])
def test_an_empty_class_folder_is_still_a_class(read, folders):
    assert read(folders).class_folders == {"a", "b"}


@pytest.mark.parametrize(
    ("folders", "layout"),
    [
        ("a b", "a folder for each class"),
        ("a a/test b b/test", "a folder for each class, with split folders inside"),
        ("train/a val/a test/a", "class folders inside train, test, val"),
        ("train/a val/a test/a dev/a", "class folders inside train, dev, test and others"),
    ],
)
def test_the_layout_names_up_to_three_splits(read, folders, layout):
    assert read(folders).layout == layout
