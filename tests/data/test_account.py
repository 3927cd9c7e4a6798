import inspect

import pytest

from course_utils.data.account import Account


def account(**findings):
    return Account("pets", "a folder for each class", "your folders", **findings)


def table(counts):
    """The printed lines between the two blank ones."""
    return repr(account(counts=counts)).split("\n\n")[1].splitlines()


def test_an_account_with_nothing_to_tell_says_so():
    assert repr(account(left_out={"dead links": []})).splitlines() == [
        "pets",
        "Layout: a folder for each class",
        "Split: your folders",
        "Copies: none",
        "Left out: nothing",
    ]


def test_the_table_has_each_class_of_any_split_and_the_totals():
    counts = {"train": {"tortoise": 12_000, "cat": 5}, "val": {"ox": 1, "cat": 2}}
    assert table(counts) == [
        "class      train  val",
        "tortoise  12,000    0",
        "cat            5    2",
        "ox             0    1",
        "total     12,005    3",
    ]


@pytest.mark.parametrize(
    ("classes", "last_rows"),
    [
        (1, ["class train", "c1 1"]),
        (2, ["c2 1", "total 2"]),
        (40, ["c40 1", "total 40"]),
        (41, ["c40 1", "1 more ...", "total 41"]),
    ],
)
def test_the_table_shows_40_classes_and_a_total_of_several(classes, last_rows):
    lines = table({"train": {f"c{n + 1}": 1 for n in range(classes)}})
    rows = [" ".join(line.split()) for line in lines]
    assert rows[-len(last_rows) :] == last_rows


def test_names_that_are_not_utf_8_keep_the_columns_straight():
    assert table({"\udce9": {"caf\udce9": 1}}) == [r"class    \xe9", r"caf\xe9     1"]


def test_copies_are_counted_without_their_originals():
    shown = repr(account(copies=[["a", "b", "c"], ["d", "e"]]))
    assert "Copies: 3 (such as a = b)\n" in shown


def test_one_reason_with_files_is_enough_to_have_left_something_out():
    shown = repr(account(left_out={"dead links": [], "loose": ["a"]}))
    assert shown.endswith("Copies: none\nLeft out, loose: 1 (a)")


def test_notes_follow_the_word_that_nothing_was_left_out():
    shown = repr(account(notes={"odd": ["a"]}))
    assert shown.endswith("Left out: nothing\nNote, odd: 1 (a)")


def test_all_remarks_are_one_warning_at_the_callers_line():
    found = account(left_out={"loose": list("abcd"), "dead links": []}, notes={"odd": ["e"]})
    with pytest.warns(UserWarning) as caught:
        line = inspect.currentframe().f_lineno + 1
        found.warn()
    (warning,) = caught
    assert str(warning.message) == "pets: Left out, loose: 4 (a, b, c). Note, odd: 1 (e)."
    assert (warning.filename, warning.lineno) == (__file__, line)


def test_without_remarks_there_is_no_warning(recwarn):
    account(left_out={"dead links": []}, copies=[["a", "b"]]).warn()
    assert not recwarn
