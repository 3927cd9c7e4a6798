import os

import pytest

from course_utils.data.listing import (
    Folder,
    Listing,
    alike_folders,
    choose_splits,
    split_role,
    split_roles,
)
from tests.data.stand_ins import needs_links, put

UNREAD = "files in a format that is not read (export photos as JPEG)"
LISTED = "links to a folder that is listed already"
ABOVE = "links to a folder above them"
STRAYING = "links that lead from among the images out of the root"


def test_files_are_images_companions_or_mentioned(tmp_path):
    listing = Listing(put(tmp_path, "b.JPG a.png README c.csv d.heic x/e.webp x/f.xml x/g"))
    assert listing.top.images == ["a.png", "b.JPG"]
    assert listing.top.companions == ["README", "c.csv"]
    assert listing.top.folders["x"] == Folder("x/", ["x/e.webp"], ["x/f.xml"], count=1)
    assert listing.left_out == {UNREAD: ["d.heic", "x/g"]}


def test_every_usual_extension_of_an_image_is_read(tmp_path):
    kinds = "jpg jpeg jpe jfif mpo png webp bmp gif tif tiff avif ppm pgm pbm pnm jp2 j2k jpf jpx"
    put(tmp_path, " ".join(f"a.{kind}" for kind in kinds.split()))
    assert Listing(tmp_path).top.count == 20


def test_hidden_files_and_system_folders_are_passed_over_in_silence(tmp_path):
    listing = Listing(put(tmp_path, "._a.jpg .git/b.png __MACOSX/c.png lost+found/d.png"))
    assert listing.top == Folder("")
    assert not listing.left_out


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_with_the_name_of_an_image_is_not_one(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    assert Listing(tmp_path).left_out == {UNREAD: ["pipe.png"]}


def test_images_are_counted_and_ordered_at_every_depth(tmp_path):
    top = Listing(put(tmp_path, "z.png a-b/1.png a/2.png a/1/3.png empty/notes.txt")).top
    counts = {folder.path: folder.count for folder in top.walk()}
    assert counts == {"": 4, "a/": 2, "a/1/": 1, "a-b/": 1, "empty/": 0}
    assert top.all_images() == ["a/1/3.png", "a/2.png", "a-b/1.png", "z.png"]
    assert list(top.filled()) == ["a", "a-b"]


@pytest.mark.parametrize(
    ("here", "below", "nested"), [(0, 0, False), (0, 1, True), (9, 9, False), (9, 10, True)]
)
def test_a_folder_is_nested_if_most_of_its_images_are_in_subfolders(here, below, nested):
    assert Folder("", ["a.png"] * here, count=here + below).is_nested() == nested


def test_folders_may_be_nested_32_deep_and_no_deeper(tmp_path):
    assert Listing(put(tmp_path, "a/" + "b/" * 31 + "1.png")).top.count == 1
    with pytest.raises(ValueError, match=r"more than 32 deep, in a\. Move"):
        Listing(put(tmp_path, "a/" + "b/" * 32))


@needs_links
@pytest.mark.parametrize(
    ("link", "target", "added"),
    [
        ("cat/link.png", "disk/dog/2.png", "cat/link.png"),
        ("bird", "disk/dog", "bird/2.png"),
        ("train/dog", "disk/dog", "train/dog/2.png"),
        ("cat/more", "pets/.store", "cat/more/3.png"),
    ],
)
def test_a_link_may_be_a_file_a_whole_folder_or_lead_inside_the_root(tmp_path, link, target, added):
    put(tmp_path, "pets/0.png pets/cat/1.png pets/train/ pets/.store/3.png disk/dog/2.png")
    (tmp_path / "pets" / link).symlink_to(tmp_path / target)
    listing = Listing(tmp_path / "pets")
    assert set(listing.top.all_images()) == {"0.png", "cat/1.png", added}
    assert list(listing.top.folders) == sorted(listing.top.folders)
    assert not listing.left_out


@needs_links
@pytest.mark.parametrize(
    ("link", "target", "reason"),
    [
        ("cat/gone.png", "unplugged", "dead links"),
        ("alias", "pets/cat", LISTED),
        ("cat/up", "pets", ABOVE),
        ("cat/here", "pets/cat", ABOVE),
        ("cat/out", "disk", STRAYING),
    ],
)
def test_any_other_link_is_left_out_with_its_reason(tmp_path, link, target, reason):
    put(tmp_path, "pets/cat/1.png disk/2.png")
    (tmp_path / "pets" / link).symlink_to(tmp_path / target)
    listing = Listing(tmp_path / "pets")
    assert listing.top.all_images() == ["cat/1.png"]
    assert listing.left_out == {reason: [link]}


@needs_links
@pytest.mark.parametrize("target", ["home", "disk"])
def test_a_root_that_is_a_link_has_two_places_above_it(tmp_path, target):
    tmp_path = put(tmp_path, "home/ disk/pets/ dogs/").resolve()
    (tmp_path / "home/pets").symlink_to(tmp_path / "disk/pets")
    (tmp_path / "disk/pets/dog").symlink_to(tmp_path / "dogs")
    (tmp_path / "dogs/up").symlink_to(tmp_path / target)
    assert Listing(tmp_path / "home/pets").left_out == {ABOVE: ["dog/up"]}


@pytest.mark.parametrize(
    ("names", "role"),
    [
        ("train training trainval trn TrainImages trainset train_1 training_data", "train"),
        ("val valid VALIDATION validate dev eval evaluation val2017 img_val", "val"),
        ("test tests testing tst holdout held-out testPhotos test_split testdir", "test"),
        ("trainer contest valley images 2024", None),
    ],
)
@pytest.mark.parametrize("alone", [False, True])
def test_a_name_says_what_a_split_is_for(names, role, alone):
    assert {split_role(name, alone=alone) for name in names.split()} == {role}


@pytest.mark.parametrize(
    ("name", "role"),
    [("test_tube", "test"), ("segTrain", "train"), ("test_val", "val"), ("test+train", "train")],
)
def test_among_other_words_the_first_role_counts_unless_it_must_be_alone(name, role):
    assert split_role(name) == role
    assert split_role(name, alone=True) is None


@pytest.mark.parametrize(
    ("names", "roles"),
    [
        (["x"], [None]),
        (["x", "y"], [None, None]),
        (["val", "x"], ["val", "train"]),
        (["val", "x", "test"], ["val", "train", "test"]),
        (["train", "x"], ["train", "test"]),
        (["train", "val", "x"], ["train", "val", None]),
        (["test", "x", "y"], ["test", None, None]),
        (["val", "test"], ["val", "test"]),
    ],
)
def test_one_split_without_a_role_gets_the_missing_one(names, roles):
    assert split_roles(names) == dict(zip(names, roles, strict=True))


def holding(names, loose=0):
    """A folder with an image in each subfolder, and `loose` ones beside them."""
    inner = {name: Folder(name, ["1.png"], count=1) for name in names}
    return Folder("", ["1.png"] * loose, folders=inner, count=len(inner) + loose)


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        (holding("ab"), holding("AB"), True),
        (holding(["caf\u00e9"]), holding(["cafe\u0301"]), True),
        (holding("abcx"), holding("abcyz"), True),
        (holding("abcx"), holding("abcyzw"), False),
        (holding("ab"), holding("cd"), False),
        (holding("ab"), holding("ab", loose=2), False),
    ],
)
def test_folders_are_alike_if_each_shares_most_of_its_subfolders(first, second, alike):
    folders = {"p": first, "other": holding("mn"), "q": second}
    assert alike_folders(folders) == (["p", "q"] if alike else [])


@pytest.mark.parametrize(
    ("names", "split", "chosen"),
    [
        ("train_1 train_2 test", "train", "train_1 train_2"),
        ("train_1 train_2 test", "train_2", "train_2"),
        ("Train train_extra test", "train", "Train"),
        ("Train train test", "train", "Train train"),
        ("train val test", "test", "test"),
        ("train valid", "test", "valid"),
        ("train val", "validation", "val"),
        ("p q", "q", "q"),
    ],
)
def test_a_split_is_chosen_by_its_name_or_its_role(names, split, chosen):
    assert choose_splits(split_roles(names.split()), split, "pets") == chosen.split()


@pytest.mark.parametrize(
    ("names", "split"),
    [("train, test", "val"), ("val, test", "train"), ("p, q", "r"), ("train, test", "test_tube")],
)
def test_a_split_that_is_not_there_is_refused_with_those_that_are(names, split):
    with pytest.raises(ValueError, match=f"pets has no .* split='{split}'. It has {names}: give"):
        choose_splits(split_roles(names.split(", ")), split, "pets")
