from pathlib import Path

import pytest

from course_utils.data import survey
from course_utils.data.photos.found import Entry, Found
from course_utils.data.photos.sides import leave_out_leaks, settle_splits

# The hash of "8" is in the lowest fifth, and that of "7" is not.
HELD_OUT = "8"
TRAINED_ON = "7"
GUESSED = "splits whose names do not say what they are for"


def found_in(folder, *photos):
    """Each photo is its split, its content and its label, and perhaps its group."""
    entries = []
    for number, (split, content, label, *group) in enumerate(photos):
        (folder / str(number)).write_text(content)
        entries.append(Entry(str(number), label, split, *group))
    return Found(folder, entries, "", split_from="yours")


def splits_of(found):
    return [entry.split for entry in found.entries]


@pytest.mark.parametrize(
    "names", [("", ""), ("all", "all"), ("train", "train"), ("train1", "train2")]
)
@pytest.mark.parametrize("asked", [None, "train", "test"])
def test_photos_with_nothing_held_out_are_split_by_content(tmp_path, names, asked):
    found = found_in(tmp_path, (names[0], HELD_OUT, "cat"), (names[1], TRAINED_ON, "cat"))
    settle_splits(found, asked)
    assert splits_of(found) == ["test", "train"]
    assert found.roles == {"train": "train", "test": "test"}
    assert not found.has_own_split
    assert found.split_from.endswith("by their content")


def test_groups_are_split_by_their_plain_names_whatever_their_photos_hold(tmp_path):
    found = found_in(
        tmp_path, ("", TRAINED_ON, "cat", f" {HELD_OUT} "), ("", HELD_OUT, "cat", TRAINED_ON)
    )
    settle_splits(found, None)
    assert splits_of(found) == ["test", "train"]
    assert found.split_from.endswith("by their names")


def test_the_courses_photos_are_split_by_its_list():
    account = survey()
    held_out = {Path(path).name for path in account.select("test").paths}
    listed = (account.root / "test_split.txt").read_text().splitlines()
    assert held_out == {Path(name).name for name in listed}
    assert account.split_from == "the course's own list"


@pytest.mark.parametrize(
    ("folders", "asked", "splits"),
    [
        ({"cat"}, None, ["test", "train"]),
        ({"cat"}, "2024", ["2023", "2024"]),
        (set(), None, ["2023", "2024"]),
    ],
)
def test_nameless_folders_are_one_pool_unless_asked_for_but_a_column_is_a_split(
    tmp_path, folders, asked, splits
):
    found = found_in(tmp_path, ("2023", HELD_OUT, "cat"), ("2024", TRAINED_ON, "cat"))
    found.class_folders = folders
    settle_splits(found, asked)
    assert splits_of(found) == splits


@pytest.mark.parametrize(
    ("names", "told", "guessed"),
    [
        ("x test valid train2 train", "train, train2 as train, valid as val, test, x", []),
        ("test learn", "learn as train, test", ["learn as train"]),
        ("test", "test", []),
    ],
)
def test_a_users_splits_are_told_in_order_of_use_with_any_guess(tmp_path, names, told, guessed):
    found = found_in(tmp_path, *((name, name, "cat") for name in names.split()))
    settle_splits(found, None)
    assert found.has_own_split
    assert found.split_from == f"yours ({told})"
    assert found.notes == {GUESSED: guessed}


@pytest.mark.parametrize(
    ("splits", "kept"),
    [
        ("test train", "train"),
        ("test val", "val"),
        ("x test train val", "train"),
        ("train2 test train1", "train2 train1"),
        ("q p p", "p p"),
    ],
)
def test_copies_stay_only_on_the_earliest_side(tmp_path, splits, kept):
    found = found_in(tmp_path, *((split, "same", "cat") for split in splits.split()))
    names = [entry.name for entry in found.entries]
    settle_splits(found, None)
    assert leave_out_leaks(found) == [names]
    assert splits_of(found) == kept.split()


def test_a_group_stays_only_on_the_earliest_side(tmp_path):
    found = found_in(
        tmp_path, ("test", "a", "cat", "p1"), ("val", "b", "dog", "p1"), ("test", "c", "cat", "p2")
    )
    settle_splits(found, None)
    assert leave_out_leaks(found) == []
    assert found.left_out == {"held-out photos whose group is also in val": ["0"]}


def test_a_picture_with_two_labels_is_left_out_under_both(tmp_path):
    found = found_in(tmp_path, ("test", "a", "cat"), ("train", "a", "dog"), ("train", "b", "cat"))
    settle_splits(found, None)
    leave_out_leaks(found)
    assert found.left_out == {"copies of one picture under two labels": ["0", "1"]}
    assert [entry.name for entry in found.entries] == ["2"]
