"""Which folders hold the images and the masks, and which are splits."""

from pathlib import Path

import pytest
from PIL import Image

from course_utils.data.masks.layout import (
    masks_of_other_splits,
    one_folder,
    says_mask,
    two_folders,
    words_in,
)
from course_utils.data.masks.sides import choose_side


def make(root, names):
    """A blank picture under each name. Only those that are JPEGs cannot be masks."""
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (1, 1)).save(root / name)
    return root


def folders_of(layout):
    return [tuple(layout.short(files.folder) for files in part) for part in layout.parts]


def test_a_name_is_cut_at_capitals_digits_and_words_for_mask():
    assert words_in("PedMasks_2valannot") == ["ped", "masks", "val", "annot"]


@pytest.mark.parametrize(
    "name",
    ["masks", "myLabels", "trainannot", "segments", "groundtruth", "trimaps", "a_gt", "seg", "ann"],
)
def test_words_for_mask(name):
    assert says_mask(name)


@pytest.mark.parametrize("name", ["masked", "labelled", "labeled", "annotated", "length", "annual"])
def test_words_that_only_resemble_them(name):
    assert not says_mask(name)


@pytest.mark.parametrize(
    ("names", "parts"),
    [
        ("img/1.jpg Images/1.jpg labels/1.png Masks/1.png", [("Images", "Masks")]),
        ("images/1.jpg masks/1.png old/images/1.jpg old/masks/1.png", [("images", "masks")]),
        (
            "JPEGImages/1.jpg SegmentationClass/1.png SegmentationObject/1.png",
            [("JPEGImages", "SegmentationClass")],
        ),
        ("images/1.jpg truth/1.png", [("images", "truth")]),
        ("Photos/1.jpg thumbs/1.jpg masks/1.png", [("Photos", "masks")]),
        ("a/1.png truth/1.png", [("a", "truth")]),
        ("label_a/1.png label_b/1.jpg", [("label_b", "label_a")]),
        ("a/1.jpg b/1.png b/2.png b/3.png b/4.jpg", [("a", "b")]),
        ("a/1.jpg b/1.png b/2.png b/3.jpg", [(".", ".")]),
        ("a/1.jpg b/1.png c/1.jpg", [(".", ".")]),
        ("truth/a/1.jpg truth/b/1.png other/1.jpg", [("truth/a", "truth/b")]),
    ],
)
def test_folders_are_chosen_by_their_names_and_else_by_their_first_three_files(
    tmp_path, names, parts
):
    assert folders_of(one_folder(make(tmp_path, names))) == parts


def test_two_folders_that_could_hold_the_images_are_both_named(tmp_path):
    with pytest.raises(ValueError, match="images could be in a or b, and the masks in truth"):
        one_folder(make(tmp_path, "a/1.jpg b/1.jpg truth/1.png"))


@pytest.mark.parametrize("names", ["1.png 2.png", "1.jpg 2.jpg", "a_gt/1.png b_gt/1.png"])
def test_files_of_one_sort_are_no_layout(tmp_path, names):
    with pytest.raises(FileNotFoundError, match="Give the two folders as a pair"):
        one_folder(make(tmp_path, names))


@pytest.mark.parametrize(("image", "mask"), [("7.jpg", "7.PNG"), ("7.png", "7_gt.bmp")])
def test_one_folder_may_be_given_twice(tmp_path, image, mask):
    make(tmp_path, f"{image} {mask}")
    ((images, masks),) = two_folders(tmp_path, tmp_path).parts
    assert (images.names, masks.names) == ([image], [mask])


def test_what_either_of_two_folders_leaves_out_is_kept(tmp_path):
    make(tmp_path, "a/1.jpg a/2.pcx elsewhere/b/1.png elsewhere/b/3.pcx")
    layout = two_folders(tmp_path / "a", tmp_path / "elsewhere/b")
    assert list(layout.left_out.values()) == [["2.pcx", "3.pcx"]]
    assert folders_of(layout) == [("a", "elsewhere/b")]
    assert layout.short(tmp_path.parent) == tmp_path.parent.as_posix()


def test_only_a_split_that_is_named_alike_and_has_masks_is_a_neighbour(tmp_path):
    make(tmp_path, "val/images/1.jpg val/masks/1.png test/images/1.jpg")
    for neighbour in ("train_set", "valid", "cats_train", "data"):
        make(tmp_path, f"{neighbour}/masks/1.png")
    found = masks_of_other_splits(one_folder(tmp_path / "val"))
    assert found == [(tmp_path / "train_set/masks", ["1.png"])]


def test_neighbours_are_not_opened_if_they_are_loaded_too_or_hold_photos(tmp_path):
    make(tmp_path, "a/train/images/1.jpg a/train/masks/1.png a/val/images/1.jpg a/val/masks/1.png")
    assert masks_of_other_splits(one_folder(tmp_path / "a")) == []
    make(tmp_path, "b/train/1.jpg b/train/1.png b/val/1.jpg b/val/1.png")
    assert masks_of_other_splits(one_folder(tmp_path / "b/val")) == []


def sides(folders, split=None, copies=(), has_parts=False):
    """The sides of one image in each of `folders`."""
    images = [Path("roads", folder, f"{n}.jpg") for n, folder in enumerate(folders.split())]
    return choose_side(images, split, copies, "roads", has_parts)


@pytest.mark.parametrize(
    ("folders", "has_parts", "counts"),
    [
        ("train val train", False, {"train": 2, "val": 1}),
        ("train other", False, {"train": 1, "other": 1}),
        (". test", False, {"top folder": 1, "test": 1}),
        ("roads_train roads_test", False, {"roads_train": 1, "roads_test": 1}),
        ("test_tube/train beaker/val", False, {"train": 1, "val": 1}),
        ("a/images b/images c/images", True, {"a": 1, "b": 1, "c": 1}),
        ("a b c d", True, {"all": 4}),
        ("a b", False, {"all": 2}),
        ("test_tube beaker", False, {"all": 2}),
        ("train1 train2", True, {"all": 2}),
        ("a/val b/val", True, {"all": 2}),
    ],
)
def test_folders_are_splits_if_they_say_so_or_up_to_three_are_alike(folders, has_parts, counts):
    found = sides(folders, has_parts=has_parts)
    assert found.counts == counts
    assert found.rows == list(range(len(folders.split())))


@pytest.mark.parametrize(
    ("copies", "repeated"),
    [([0, 3], [3]), ([0, 1], []), ([0, 4], [4]), ([2, 3], []), ([2, 4], [2]), ([4, 5], [5])],
)
def test_a_copy_stays_where_it_is_or_may_be_trained_on(copies, repeated):
    folders = "train train2 val test extra more"
    found = sides(folders, "train2", [copies])
    assert found.repeated == repeated
    assert list(found.counts.values()) == [int(row not in repeated) for row in range(6)]
    assert sides(folders, None, [copies]).repeated == []


def test_the_split_is_described_by_what_each_folder_is_for():
    described = sides("train valid extra").split_from
    assert described == "the folders train (train), valid (val), extra (only by its name)"


@pytest.mark.parametrize("split", ["train", "test"])
def test_a_split_by_content_counts_both_sides(tmp_path, split):
    images = [tmp_path / f"{n}.jpg" for n in range(10)]
    for image in images:
        image.write_text(image.stem)
    found = choose_side(images, split, [], str(tmp_path), has_parts=False)
    assert found.counts == {"train": 8, "test": 2}
    assert len(found.rows) == found.counts[split]
