from pathlib import Path

import pytest

from course_utils.data.photos.class_names import (
    are_numbers,
    checked_classes,
    settle_names,
    spelling_key,
)
from course_utils.data.photos.found import Entry, Found


def found_with(labels, folders=""):
    entries = [Entry("1.png", label) for label in labels.split()]
    return Found(Path("pets"), entries, "", class_folders=set(folders.split()))


def labels_of(found):
    return [entry.label for entry in found.entries]


@pytest.mark.parametrize(
    ("first", "second"),
    [("7", "007"), ("7", "7.00"), ("0", "00"), ("-7", "-07"), ("Ox", "ox"), ("a-b", "A_B")],
)
def test_two_spellings_of_one_name_share_a_key(first, second):
    assert spelling_key(first) == spelling_key(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [("7", "-7"), ("7", "70"), ("7", "7.01"), ("A", "a"), ("a-1", "a_1"), ("1-a", "1_a")],
)
def test_names_that_may_mean_different_things_do_not(first, second):
    assert spelling_key(first) != spelling_key(second)


def test_names_are_numbers_only_if_all_are():
    assert are_numbers(["-1", "2.5", "10"])
    assert not are_numbers(["1", "2b"])


def test_classes_may_be_any_sequence_and_become_text():
    assert checked_classes(range(2)) == ["0", "1"]
    assert checked_classes(None) is None


@pytest.mark.parametrize("classes", ["ab", {"a"}, frozenset("a"), {"a": 0}])
def test_classes_without_an_order_are_refused(classes):
    with pytest.raises(TypeError, match="in label order"):
        checked_classes(classes)


def test_the_classes_that_are_repeated_are_named():
    with pytest.raises(ValueError, match=r"names \['1'\] more than once"):
        checked_classes([1, "b", "1"])


@pytest.mark.parametrize(
    ("labels", "name"),
    [("07 07 7", "07"), ("7.0 7", "7"), ("\u212aid kid", "kid"), ("Cat cat CAT", "cat")],
)
def test_the_commonest_spelling_wins_then_the_shortest_the_plainest_the_lowest(labels, name):
    found = found_with(labels)
    assert settle_names(found, None) == [name]
    assert set(labels_of(found)) == {name}


def test_only_spellings_that_were_joined_are_noted():
    found = found_with("Cat cat dog Polish polish")
    settle_names(found, ["CAT", "dog", "Polish", "polish"])
    assert labels_of(found) == ["CAT", "CAT", "dog", "Polish", "polish"]
    assert list(found.notes.values()) == [["Cat = cat"]]


def test_an_empty_class_folder_is_a_class_that_classes_may_leave_out():
    assert settle_names(found_with("dog", folders="dog cat"), None) == ["cat", "dog"]
    assert settle_names(found_with("dog", folders="dog cat"), ["ox", "dog"]) == ["ox", "dog"]


def test_a_class_with_photos_may_not_be_left_out():
    with pytest.raises(ValueError, match=r"pets has photos of \['cat', 'ox'\], which"):
        settle_names(found_with("ox dog cat"), ["dog"])
