"""What tells a dataset's samples apart: their files, their stored values or their names."""

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view

from course_utils.diagnosis.probes import identities, pulse
from course_utils.diagnosis.probes.identities import (
    copies_among,
    listed_files,
    listed_keys,
    stored_values,
)
from tests.diagnosis.probes.rows import Rows, files_in

ROWS = np.array([2, 0])
TABLE = np.arange(24).reshape(3, 8)


@pytest.fixture
def beats(monkeypatch):
    heard = []
    monkeypatch.setattr(pulse, "listeners", [lambda: heard.append(1)])
    return heard


def table_of(**columns):
    return datasets.Dataset.from_dict(columns)


def written(folder, *contents):
    folder.mkdir()
    for number, content in enumerate(contents):
        (folder / str(number)).write_bytes(content)
    return [str(folder / str(number)) for number in range(len(contents))]


@pytest.mark.parametrize(
    ("content", "copies", "found"),
    [(b"x" * 32, 1, True), (b"x" * 31, 1, False), (b"x" * 32, 4, True), (b"x" * 32, 5, False)],
)
def test_a_copy_counts_unless_it_is_tiny_or_comes_many_times(tmp_path, content, copies, found):
    trained = written(tmp_path / "train", *[content] * copies)
    copy, other = written(tmp_path / "val", content, content.upper())
    held_out = {copy, other, str(tmp_path / "missing")}
    assert copies_among(held_out, set(trained)) == ({copy} if found else set())


@pytest.mark.parametrize(
    ("other", "reads"),
    [(b"a" * 16_386, 0), (b"a" * 16_383 + b"ba", 2), (b"a" * 16_384 + b"b", 4)],
    ids=["size", "beginning", "end"],
)
def test_files_are_read_only_until_they_are_seen_to_differ(tmp_path, beats, other, reads):
    ours, theirs = written(tmp_path / "files", b"a" * 16_385, other)
    assert copies_among({theirs}, {ours}) == set()
    assert len(beats) == reads


def test_the_files_are_the_one_list_that_has_a_file_for_each_sample(tmp_path):
    paths = files_in(tmp_path, "abc")
    decoys = {
        "too_few": paths[:2],
        "too_many": [*paths[::-1], paths[0]],
        "gaps": [paths[1], None, []],
        "names": ["x", "y", "z"],
        "labels": torch.arange(3),
        "scale": np.array(1),
        "letters": "bca",
    }
    dataset = Rows(3, **decoys, files=np.array(list("abc")), root=str(tmp_path))
    assert listed_files(dataset, ROWS) == [paths[2], paths[0]]


def test_listed_files_are_named_in_full(tmp_path, monkeypatch):
    paths = files_in(tmp_path, "abc")
    monkeypatch.chdir(tmp_path)
    assert listed_files(Rows(3, files=list("abc")), ROWS) == [paths[2], paths[0]]
    assert listed_files(table_of(file=list("abc")), ROWS) == [paths[2], paths[0]]


@pytest.mark.parametrize("kind", ["DataFrame", "Series"])
def test_a_table_of_another_library_is_passed_over(kind):
    assert listed_files(Rows(3, table=type(kind, (), {})()), ROWS) == []


@pytest.mark.parametrize("empty", [[], np.ones((0, 8))])
def test_an_empty_dataset_has_no_files_values_or_names(empty):
    dataset = Rows(0, x=empty)
    rows = np.arange(0)
    assert listed_files(dataset, rows) == stored_values(dataset, rows) == []
    assert listed_keys(dataset, rows) == {}


def on_disk(path):
    return {"bytes": None, "path": path}


@pytest.mark.parametrize("cell", [str, on_disk])
def test_a_hugging_face_tables_files_are_read_under_its_transform(tmp_path, cell):
    paths = files_in(tmp_path, "abc")
    table = table_of(label=[0.5] * 3, name=list("xyz"), image=[cell(path) for path in paths])
    table.set_transform(lambda batch: 1 / 0)
    assert listed_files(table, ROWS) == [paths[2], paths[0]]


def test_a_table_has_no_files_if_one_is_missing_or_it_holds_their_bytes():
    assert listed_files(table_of(file=[None, None, __file__]), ROWS) == []
    assert listed_files(table_of(image=[{"bytes": b"x", "path": __file__}] * 3), ROWS) == []


@pytest.mark.parametrize(("length", "reads"), [(1000, 1), (1001, 2)])
def test_a_table_is_read_a_thousand_rows_at_a_time(beats, length, reads):
    table = table_of(text=[f"{row:40}" for row in range(length)])
    hashes = stored_values(table, np.arange(length))
    assert (len(hashes), len(set(hashes)), len(beats)) == (length, length, reads)


@pytest.mark.parametrize(
    "cell",
    [lambda row, text: text, lambda row, text: {"bytes": text.encode(), "path": str(row)}],
    ids=["text", "image"],
)
def test_a_tables_rows_are_known_by_the_column_that_holds_the_most(cell):
    cells = [cell(row, letter * 40) for row, letter in enumerate("aba")]
    first, second, third = stored_values(table_of(id=[0, 1, 2], x=cells), np.arange(3))
    assert first == third != second


@pytest.mark.parametrize(("letters", "count"), [(27, 0), (28, 10)])
def test_short_texts_are_equal_by_chance(letters, count):
    table = table_of(text=[str(row) * letters for row in range(10)])  # Each has 4 bytes of offset.
    assert len(stored_values(table, np.arange(10))) == count


def test_a_text_that_many_rows_have_is_no_one_samples():
    assert stored_values(table_of(text=["x" * 40] * 5), np.arange(5)) == []


@pytest.mark.parametrize(("spare", "count"), [(0, 2), (-1, 0)])
def test_a_table_that_would_take_too_long_is_not_read(monkeypatch, spare, count):
    table = table_of(text=[letter * 40 for letter in "abc"])
    monkeypatch.setattr(identities, "MOST_STORED_VALUES", table.data.nbytes + spare)
    assert len(stored_values(table, ROWS)) == count


@pytest.mark.parametrize(("length", "count"), [(20_000, 2), (20_001, 0)])
def test_at_most_200_million_stored_values_are_compared(length, count):
    noise = np.random.default_rng(0).integers(256, size=length + 9_999, dtype="u1")
    dataset = Rows(length, x=sliding_window_view(noise, 10_000))
    assert len(stored_values(dataset, ROWS)) == count


@pytest.mark.parametrize(
    "held",
    [
        {"x": torch.tensor(TABLE)},
        {"x": list(TABLE)},
        {"x": tuple(torch.tensor(TABLE))},
        {"x": [(row, 0) for row in TABLE]},
        {"x": [torch.tensor(row, dtype=torch.float, requires_grad=True) for row in TABLE]},
        {"tensors": (torch.tensor(TABLE), torch.arange(3))},
        {"tensors": TABLE},
        {"x": TABLE, "narrower": TABLE[:, :2], "labels": np.arange(3), "names": list("abc")},
        {"x": TABLE, "mixed": [np.arange(9), None, None], "table": pd.DataFrame({"y": [0, 1, 2]})},
    ],
)
def test_stored_values_are_the_rows_of_the_largest_array_however_it_is_held(held):
    dataset = Rows(3, **held)
    first, second, third = stored_values(dataset, np.arange(3))
    assert len({first, second, third}) == 3
    assert stored_values(dataset, ROWS) == [third, first]


@pytest.mark.parametrize(
    "held",
    [
        TABLE.astype(str),
        np.array(["a", "b", "c"], object),
        TABLE.view(np.matrix),
        np.vstack([TABLE[0] % 7, TABLE[1:]]),
    ],
    ids=["words", "names", "subclass", "blank first row"],
)
def test_what_is_no_plain_array_of_varied_numbers_has_no_stored_values(held):
    assert stored_values(Rows(3, x=held), ROWS) == []


def test_names_and_numbers_that_differ_between_samples_are_keys():
    held = {"ids": np.arange(5) + 10, "names": list("abcde"), "numbers": (5, 6, 7, 8, 9)}
    decoys = {"label": [0] * 5, "scores": [0, 1, 2, 3, 0.5], "short": [1, 2, 3], "word": "abcde"}
    found = listed_keys(Rows(5, **held, **decoys, scale=np.array(1)), ROWS)
    assert found == {"ids": [12, 10], "names": ["c", "a"], "numbers": [7, 5]}


@pytest.mark.parametrize(("length", "found"), [(200_000, {"ids": [2, 0]}), (200_001, {})])
def test_a_list_of_keys_that_would_take_too_long_is_not_read(length, found):
    assert listed_keys(Rows(length, ids=list(range(length))), ROWS) == found
