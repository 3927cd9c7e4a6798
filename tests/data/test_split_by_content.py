"""The keys that decide a file's side, the search for copies, and the sample under a limit."""

import hashlib
import random

import pytest

from course_utils.data import splits
from course_utils.data.splits import (
    choose_rows,
    content_key,
    equal_rows,
    find_copies,
    group_key,
    is_held_out,
    listed_test_names,
    sample_rows,
    split_key,
)
from tests.data.stand_ins import put


def sha(content):
    return hashlib.sha256(content).digest()


def noise(size):
    return hashlib.shake_128().digest(size)


def saved(folder, *contents):
    files = [folder / str(number) for number in range(len(contents))]
    for file, content in zip(files, contents, strict=True):
        file.write_bytes(content)
    return files


def test_a_file_of_up_to_48_kib_is_keyed_by_all_its_bytes(tmp_path):
    content = noise(49_152)
    (file,) = saved(tmp_path, content)
    assert split_key(file) == sha(content)


def test_a_larger_file_is_keyed_by_its_size_its_start_its_middle_and_its_end(tmp_path):
    content = noise(49_153)
    (file,) = saved(tmp_path, content)
    samples = content[:16_384] + content[24_576:40_960] + content[-16_384:]
    assert split_key(file) == sha(b"49153" + samples)


def test_the_content_key_covers_a_file_of_several_chunks(tmp_path):
    content = bytes(2**20) + b"end"
    (file,) = saved(tmp_path, content)
    assert content_key(file) == sha(content)


def test_a_group_is_keyed_by_the_bytes_of_its_name():
    assert group_key("Caf\udce9") == sha(b"Caf\xe9")


@pytest.mark.parametrize(
    ("key", "held_out"), [("00", True), ("333332", True), ("333334", False), ("ff00", False)]
)
def test_the_lowest_fifth_of_all_keys_is_held_out(key, held_out):
    assert is_held_out(bytes.fromhex(key)) == held_out


def test_equal_rows_are_sets_of_two_or_more():
    assert equal_rows(range(6), "abcaba".__getitem__) == [[0, 3, 5], [1, 4]]


def test_copies_come_in_the_order_of_their_first_files(tmp_path):
    files = saved(tmp_path, b"a", b"long", b"b", b"long", b"b")
    assert find_copies(files) == [[1, 3], [2, 4]]


def test_files_that_differ_between_the_samples_are_not_copies(tmp_path):
    content = noise(100_000)
    edited = content[:20_000] + b"other" + content[20_005:]
    files = saved(tmp_path, content, edited, content)
    assert split_key(files[0]) == split_key(files[1])
    assert find_copies(files) == [[0, 2]]


def test_the_search_for_copies_reads_only_files_that_may_be_equal(tmp_path, monkeypatch):
    files = saved(tmp_path, b"a", b"a", b"b", b"long")
    sampled = []
    read_whole = []
    monkeypatch.setattr(splits, "split_key", lambda file: sampled.append(file) or file.read_bytes())
    monkeypatch.setattr(splits, "content_key", read_whole.append)
    find_copies(files)
    assert sampled == files[:3]
    assert read_whole == files[:2]


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A course whose data folder has one set with a list of test files, and one without."""
    put(tmp_path, "data/listed/ data/unlisted/ mine/")
    for folder in ("data/listed", "mine"):
        (tmp_path / folder / "test_split.txt").write_text("b.png\nc d.png\n")
    monkeypatch.setattr(splits, "course_path", tmp_path.resolve().joinpath)
    return tmp_path


def test_only_the_courses_own_folders_have_a_fixed_split(course):
    assert listed_test_names(course / "data/listed") == {"b.png", "c d.png"}
    assert listed_test_names(course / "data/unlisted") is None
    assert listed_test_names(course / "mine") is None


@pytest.mark.parametrize(("split", "rows"), [("train", [0, 2]), ("test", [1]), (None, [0, 1, 2])])
def test_rows_of_the_courses_data_follow_its_list(course, split, rows):
    assert choose_rows(course / "data/listed", ["a.png", "b.png", "c.png"], split) == rows


@pytest.mark.parametrize(("split", "rows"), [("train", [0, 2]), ("test", [1])])
def test_other_rows_follow_the_content_of_their_files(tmp_path, split, rows):
    files = saved(tmp_path, b"7", b"8", b"10")  # Only the hash of 8 is in the lowest fifth.
    assert choose_rows(tmp_path, ["0", "1", "2"], split) == rows
    assert choose_rows(tmp_path, ["x", "y", "z"], split, paths=files) == rows


def test_a_split_that_is_unknown_or_empty_is_refused(tmp_path):
    saved(tmp_path, b"7")
    with pytest.raises(ValueError, match="not 'val'"):
        choose_rows(tmp_path, ["0"], "val")
    with pytest.raises(ValueError, match="none of these 1 fell to test"):
        choose_rows(tmp_path, ["0"], "test")


def test_a_limit_applies_after_the_split(course):
    names = ["a.png", "b.png", "c d.png", "e.png", "f.png"]
    assert choose_rows(course / "data/listed", names, "test", limit=1) in ([1], [2])


@pytest.mark.parametrize("limit", [None, 3, 4])
def test_a_limit_with_room_for_all_keeps_all(limit):
    assert sample_rows([2, 5, 7], limit) == [2, 5, 7]


@pytest.mark.parametrize("limit", [0, -1])
def test_a_limit_under_one_is_refused(limit):
    with pytest.raises(ValueError, match=f"at least 1, not {limit}"):
        sample_rows([2, 5, 7], limit)


@pytest.mark.parametrize("limit", [1, 5, 19])
@pytest.mark.parametrize("labels", [None, ["cat"] * 20])
def test_a_sample_is_drawn_from_seed_0_and_keeps_its_order(limit, labels):
    rows = list(range(20))
    assert sample_rows(rows, limit, labels) == sorted(random.Random(0).sample(rows, limit))


def test_a_rare_class_takes_the_place_of_the_last_row_drawn():
    rows = list(range(20))
    labels = ["cat"] * 19 + ["rare"]
    first, second, _ = random.Random(0).sample(rows, 3)
    assert sample_rows(rows, 3, labels) == sorted([first, second, 19])
