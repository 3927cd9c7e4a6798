"""The data, settings, files and threads that a dataset holds."""

import io
import multiprocessing
import random
import sqlite3
import threading
from contextlib import closing
from types import SimpleNamespace as Holder

import datasets
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

from course_utils import portable
from course_utils.diagnosis.probes import holdings
from tests.diagnosis.cases import Slotted


def names_in(root, **options):
    return [holding.name for holding in holdings.holdings(root, **options)]


def test_holdings_are_named_nearest_first_and_bounded():
    root = Holder(a={"k": [1]}, b=Slotted(2), c=np)
    root.me = root
    nearest = ["dataset", "dataset.a", "dataset.b", "dataset.c", "dataset.me"]
    assert names_in(root) == [*nearest, "dataset.a['k']", "dataset.b.tensor", "dataset.a['k'][0]"]
    assert len(names_in([0] * 99)) == len(names_in([0] * 99, watch=99)) == 65
    assert names_in([0] * 99, watch=98)[1:3] == ["dataset[98]", "dataset[0]"]
    assert len(names_in([[0] * 60 for _ in range(60)])) == 3000


@pytest.mark.parametrize(("rows", "noticed"), [(200_000, True), (200_001, False)])
def test_of_a_large_array_only_the_samples_own_row_is_watched(rows, noticed):
    dataset = Holder(x=np.zeros(rows, "u1"))
    before = holdings.stored_data(dataset, 3)
    dataset.x[4] = 1
    assert (holdings.stored_data(dataset, 3) != before) == noticed
    dataset.x[3:5] = [1, 0]
    assert holdings.stored_data(dataset, 3) != before
    assert bool(holdings.stored_data(dataset, rows)) == noticed


def test_items_are_data_and_single_attributes_are_settings():
    dataset = Holder(epoch=1, size=torch.tensor(2), pair=torch.ones(2), rows=[5, None], name="a")
    assert list(holdings.settings(dataset)) == ["dataset.epoch", "dataset.size"]
    stored = ["dataset.size", "dataset.pair", "dataset.rows[0]"]
    assert list(holdings.stored_data(dataset, 0)) == stored


def test_handles_are_connections_and_files_open_for_reading(tmp_path):
    path = tmp_path / "a"
    with path.open("w") as log, path.open() as rows, closing(sqlite3.connect(":memory:")) as db:
        dataset = Holder(log=log, rows=rows, db=db)
        assert holdings.open_handles(dataset) == ["dataset.rows", "dataset.db"]
        rows.close()
        assert holdings.open_handles(dataset) == ["dataset.db"]


def test_shared_memory_is_known_and_only_a_fork_copies_an_array_of_it(tmp_path):
    writable = np.memmap(tmp_path / "a", mode="w+", shape=2)
    for array in (writable, torch.ones(2).share_memory_()):
        assert not holdings.own_the_epoch([array])
        assert holdings.why_not_copied([array], "spawn").startswith("dataset[0] is shared memory")
        assert holdings.why_not_copied([array], "fork") == ""
        assert holdings.why_not_copied([array[:1]], "spawn") == ""
    assert not holdings.own_the_epoch([multiprocessing.Value("i")])
    assert holdings.own_the_epoch([torch.ones(2), np.memmap(tmp_path / "a", mode="r")])


def test_a_running_thread_near_the_top_cannot_be_copied():
    near = Holder(pool=Holder(thread=threading.current_thread()))
    assert "dataset.pool.thread is a running thread" in holdings.why_not_copied(near, "fork")
    assert holdings.why_not_copied(Holder(logger=near), "fork") == ""
    assert holdings.why_not_copied(Holder(thread=threading.Thread()), "fork") == ""


def test_a_loader_is_known_by_its_real_class():
    class Pretending:
        __class__ = DataLoader

    class Subclass(DataLoader):
        pass

    assert holdings.is_dataloader(Subclass([]))
    assert not holdings.is_dataloader(Pretending())


def test_a_hugging_face_table_is_told_from_a_projects_own_datasets_package():
    class Table(datasets.Dataset):
        pass

    namesake = type("Dataset", (), {"__module__": "datasets"})
    assert holdings.is_hugging_face(Table(datasets.Dataset.from_dict({"x": [1]}).data))
    assert not holdings.is_hugging_face(namesake())


def test_looking_runs_none_of_the_datasets_code():
    def refuse(*_):
        raise AssertionError("It may load a sample.")

    methods = dict.fromkeys(["__getitem__", "__len__", "__iter__", "__getattr__", "keys"], refuse)
    listed = type("Listed", (list,), methods)([7])
    mapped = type("Mapped", (dict,), methods)(a=7)
    assert names_in(listed) == ["dataset", "dataset[0]"]
    assert names_in(mapped) == ["dataset", "dataset['a']"]


def test_a_slot_that_is_not_set_is_passed_over():
    assert holdings.attributes_of(object.__new__(Slotted)) == {}


@pytest.mark.parametrize(
    "make",
    [
        lambda: type("Class", (), {}),
        lambda: lambda: 0,
        lambda: torch.ones(1),
        lambda: Image.new("L", (1, 1)),
        random.Random,
    ],
)
def test_classes_functions_tensors_images_and_generators_are_not_opened(make):
    closed = make()
    closed.inside = 1
    assert names_in(closed) == ["dataset"]


def test_a_look_goes_through_portable_and_stops_where_it_is_told_to():
    inner = [1]
    root = Holder(a=portable(inner), b=(2,))
    assert names_in(root, name="root") == ["root", "root.a", "root.b", "root.a[0]", "root.b[0]"]
    assert "dataset.a[0]" not in names_in(root, stop_at=lambda value: value is inner)
    assert list(holdings.holdings(root))[1].value is inner


def test_a_watched_key_is_looked_at_first_and_once():
    table = dict.fromkeys(map(str, range(99)))
    assert names_in(table, watch="98")[1] == "dataset['98']"
    assert names_in([0, 0], watch=1) == ["dataset", "dataset[1]", "dataset[0]"]
    assert len(names_in(table, watch=[0, 1])) == 65


def test_the_samples_own_item_is_stored_data_however_far_down_a_list():
    rows = [0.0] * 99
    before = holdings.stored_data(rows, 98)
    rows[98] = "edited"
    after = holdings.stored_data(rows, 98)
    assert [name for name in before if before[name] != after[name]] == ["dataset[98]"]


def test_a_large_array_has_no_row_for_a_key():
    assert holdings.stored_data([np.zeros((2, 100_001), "u1")], "key") == {}


def test_what_a_transform_remembers_is_no_stored_data_though_the_dataset_may_be_callable():
    class Remembering:
        def __init__(self):
            self.last = np.ones(1)

        def __call__(self):
            pass

    dataset = Remembering()
    dataset.transform = Remembering()
    assert list(holdings.stored_data(dataset, 0)) == ["dataset.last"]


def test_each_holding_has_a_home_whose_items_are_counted_if_it_is_a_plain_container():
    class Lazy(list):
        def __len__(self):
            raise AssertionError("It may load a sample.")

    dataset = Holder(rows=[0] * 99, lazy=Lazy([1]))
    found = holdings.containers(dataset, 98)
    assert found["dataset.rows"] == (dataset, 0)
    assert found["dataset.rows[98]"] == (dataset.rows, 99)
    assert found["dataset.lazy[0]"] == (dataset.lazy, 0)


def test_a_setting_is_followed_by_its_value_and_only_on_the_cpu():
    dataset = Holder(scale=0.5, elsewhere=torch.ones(1, device="meta"))
    before = holdings.settings(dataset)
    dataset.scale = 0.6
    assert list(before) == ["dataset.scale"]
    assert holdings.settings(dataset) != before


@pytest.mark.parametrize(("mode", "buffering"), [("rb", 0), ("rb", -1), ("r+b", -1)])
def test_a_binary_file_is_a_handle_and_a_buffer_in_memory_is_not(tmp_path, mode, buffering):
    (tmp_path / "a").touch()
    with open(tmp_path / "a", mode, buffering) as file:
        assert holdings.open_handles([file, io.BytesIO()]) == ["dataset[0]"]


@pytest.mark.parametrize(("mode", "is_shared"), [("r+", True), ("c", False)])
def test_a_mapped_file_is_shared_if_writes_reach_it(tmp_path, mode, is_shared):
    (tmp_path / "a").write_bytes(b"ab")
    mapped = np.memmap(tmp_path / "a", mode=mode)
    assert bool(holdings.why_not_copied([mapped], "forkserver")) == is_shared


class Epochal(Holder):
    def set_epoch(self, epoch):
        self.epoch.fill_(epoch)


def test_a_copy_gets_an_epoch_of_its_own_that_its_workers_still_share():
    original = torch.tensor(3).share_memory_()
    inner = Epochal(epoch=original)
    assert holdings.own_the_epoch(Holder(inner=inner))
    assert (inner.epoch, inner.epoch.is_shared()) == (3, True)
    inner.set_epoch(4)
    assert original == 3


def test_other_shared_values_cannot_be_made_the_copys_own():
    assert not holdings.own_the_epoch(Holder(epoch=torch.ones(1).share_memory_()))
    assert not holdings.own_the_epoch(Epochal(epoch=torch.ones(2).share_memory_()))
    assert not holdings.own_the_epoch(Epochal(epoch=multiprocessing.Value("i")))
