"""Following a fetch to the inner dataset or to the file that it reads."""

import os
from contextlib import suppress

import datasets
import numpy as np
import pandas as pd
import pytest
import torch

from course_utils.diagnosis.probes import pulse
from course_utils.diagnosis.probes.tracing import files_opened, passed_on
from tests.diagnosis.probes.rows import Opening, Passing, Rows, files_in

ROWS = np.array([2, 0, 1])


def rows_passed_on(dataset, seconds=60):
    found = passed_on(dataset, ROWS, seconds)
    return found and found[1].tolist()


@pytest.mark.parametrize("number", [int, np.int64, torch.tensor])
def test_rows_are_followed_into_the_inner_dataset_and_none_is_loaded(number):
    inner = Rows()
    outer = Passing(inner, 3, lambda row: number(row + 5))
    found, rows = passed_on(outer, ROWS, 60)
    assert found is outer.inner is inner
    assert rows.tolist() == [7, 5, 6]


def test_a_wrapper_may_consult_the_inner_dataset_and_catch_its_errors():
    class Careful(Rows):
        def __getitem__(self, index):
            with suppress(Exception):
                return self.inner[len(self.inner) - self.inner.step * index]

    assert rows_passed_on(Careful(unused=Rows(), inner=Rows(9, step=2))) == [5, 9, 7]


@pytest.mark.parametrize(
    "storage",
    [
        [0, 1, 2],
        torch.arange(3),
        pd.Series([0, 1, 2]).iloc,
        pd.Series(list("abc")).groupby([0, 1, 2]),
        Rows(shape=(3,)),
        type("Endless", (), {"__getitem__": lambda self, index: 0})(),
        type("Counter", (), {"__len__": lambda self: 3})(),
    ],
    ids=["list", "tensor", "iloc", "groups", "shaped", "no length", "no items"],
)
def test_stored_data_is_no_inner_dataset(storage):
    assert rows_passed_on(Passing(storage, 3, int)) is None


def test_a_hugging_face_table_is_an_inner_dataset_and_is_not_itself_opened():
    table = datasets.Dataset.from_dict({"x": [1, 2, 3]})
    assert rows_passed_on(Passing(table, 3, int)) == [2, 0, 1]
    table.inner = Rows()
    table.set_transform(lambda batch: table.inner[0])
    assert rows_passed_on(table) is None


def test_a_dataset_with_slots_is_not_followed():
    class Slim:
        __slots__ = ("inner",)

    dataset = Slim()
    dataset.inner = Rows()
    assert rows_passed_on(dataset) is None


@pytest.mark.parametrize("rows", [{2: 0, 0: 1}, {2: 0, 0: 1, 1: "key"}])
def test_every_row_must_lead_to_a_position(rows):
    assert rows_passed_on(Passing(Rows(), 3, rows.__getitem__)) is None


@pytest.mark.parametrize(("seconds", "rows"), [(1.5, [2, 0, 1]), (0.5, None)])
def test_nothing_is_claimed_if_time_runs_out(clock, seconds, rows):
    def slowly(row):
        clock.time += 1
        return row

    assert rows_passed_on(Passing(Rows(), 3, slowly), seconds) == rows


def test_each_row_that_is_followed_is_a_sign_of_life(monkeypatch):
    beats = []
    monkeypatch.setattr(pulse, "listeners", [lambda: beats.append(1)])
    rows_passed_on(Passing(Rows(), 3, int))
    assert len(beats) == 3


def test_each_rows_file_is_named_in_full_and_files_open_as_usual_afterwards(tmp_path, monkeypatch):
    paths = files_in(tmp_path, "abc")
    monkeypatch.chdir(tmp_path)
    dataset = Opening(["a", tmp_path / "b", "c"])
    assert files_opened(dataset, ROWS, 60) == [paths[2], paths[0], paths[1]]
    assert dataset[0] == b""


def test_a_file_that_is_read_once_to_set_up_is_no_samples_file(tmp_path):
    index, *paths = files_in(tmp_path, "iab")

    class Lazy(Opening):
        is_ready = False

        def __getitem__(self, row):
            if not self.is_ready:
                open(index).close()
                self.is_ready = True
            os.listdir(str(tmp_path))
            return super().__getitem__(row)

    assert files_opened(Lazy(paths), np.arange(2), 60) == paths


def test_only_the_first_row_must_load_for_its_files_to_be_learnt(tmp_path):
    paths = [*files_in(tmp_path, "a"), str(tmp_path / "missing")]
    assert files_opened(Opening(paths), np.array([0, 1]), 60) == paths
    assert files_opened(Opening(paths), np.array([1, 0]), 60) == []


def test_a_dataset_that_opens_no_file_by_name_shows_none():
    class Piped:
        def __getitem__(self, index):
            open(descriptor, closefd=False).close()
            return self.then[index]

    descriptor = os.open(__file__, os.O_RDONLY)
    dataset = Piped()
    try:
        dataset.then = [0, 1, 2]
        assert files_opened(dataset, ROWS, 60) == []
        dataset.then = Opening([__file__] * 3)
        assert files_opened(dataset, ROWS, 60) == [__file__] * 3
    finally:
        os.close(descriptor)
