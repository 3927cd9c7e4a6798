"""What is read from a loader's and a dataset's attributes, without loading a sample."""

import random
import threading
from types import SimpleNamespace as Holder

import datasets
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from torch.utils import data
from torch.utils.data import DataLoader, Subset
from torchvision.transforms import v2

from course_utils import portable
from course_utils.diagnosis.observations import Normalise, Setup
from course_utils.diagnosis.probes.classes import class_numbers
from course_utils.diagnosis.probes.configuration import (
    clone,
    index_source,
    innermost,
    own_sampler,
    read_setup,
    sampler_of,
    sent_to_workers,
)
from course_utils.diagnosis.probes.pickling import try_pickling
from course_utils.diagnosis.probes.wrapping import as_loader
from tests.diagnosis.cases import Streamed
from tests.diagnosis.probes.rows import Rows


def settings_of(loader, names):
    setup = read_setup(loader)
    return [getattr(setup, name) for name in names.split()]


def test_the_settings_of_plain_loaders():
    names = "batch_size batched drop_last shuffled stream length epoch_length weights"
    assert settings_of(DataLoader(Rows(), 4), names) == [4, True, False, False, False, 10, 10, 0]
    assert settings_of(DataLoader(Rows(), None), names)[:3] == [None, False, False]
    weighted = DataLoader(Rows(), 4, sampler=data.WeightedRandomSampler([1] * 9, 6), drop_last=True)
    assert settings_of(weighted, names) == [4, True, True, True, False, 10, 6, 9]
    assert settings_of(DataLoader(data.ChainDataset([])), names)[4:7] == [True, None, None]
    assert read_setup(DataLoader(data.Dataset())).length is None


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_sampler_of_another_kind_says_whether_it_shuffles(shuffle):
    loader = DataLoader(Rows(), 4, sampler=data.DistributedSampler(Rows(), 2, 0, shuffle=shuffle))
    assert settings_of(loader, "shuffled sampler_has_set_epoch") == [shuffle, True]


def test_a_batch_may_be_divided_only_if_none_of_the_users_code_sees_it():
    names = "default_collate divisible hugging_face_format"
    table = datasets.Dataset.from_dict({"x": [1]})
    assert settings_of(DataLoader(Subset(Rows(), [0])), names) == [True, True, None]
    assert settings_of(DataLoader(Rows(), collate_fn=list), names) == [False, False, None]
    assert settings_of(DataLoader(table), names) == [True, False, ""]
    assert settings_of(DataLoader(table.with_format("torch")), names) == [True, False, "torch"]


def test_the_start_method_is_the_loaders_own_if_it_has_one(start_by):
    start_by(None)
    loader = DataLoader(Rows(), num_workers=1, multiprocessing_context="spawn", worker_init_fn=id)
    assert settings_of(loader, "start_method has_worker_init") == ["spawn", True]


@pytest.mark.parametrize(
    ("mean", "std", "listed"),
    [(0.48549, 0.9, [((0.485,), (0.9,))]), (1, 0.1, [((1,), (0.1,))])]
    + [(-1.1, 0.5, []), (0.5, 1, []), (0.5, 0, [])],
)
def test_only_a_normalize_for_pixels_up_to_one_is_listed(mean, std, listed):
    steps = v2.Compose([v2.ToImage(), v2.Normalize([mean], [std])])
    assert list(read_setup(DataLoader(Rows(transform=steps))).normalises) == listed


def test_a_clone_has_the_epoch_that_a_subclass_repeats_for_ever():
    class Repeating(DataLoader):
        def __iter__(self):
            raise AssertionError("It may use live workers.")

    loader = Repeating(range(4), 2)
    assert len(list(clone(loader))) == 2
    vars(loader)["batch_sampler"] = Holder(sampler=loader.batch_sampler)
    assert list(clone(loader, collate_fn=list)) == [[0, 1], [2, 3]]


def test_an_index_is_followed_through_subsets():
    rows = Rows()
    assert innermost(portable(Subset(Subset(portable(rows), [7, 8]), [1, 0])), 0) == (rows, 8)


def test_any_iterable_of_batches_is_a_loader():
    assert list(as_loader({"batch"})) == ["batch"]
    for wrong, words in [
        (Rows(), "given a Rows"),
        (3, "given a int"),
        (iter([1]), "not an iterator"),
    ]:
        with pytest.raises(TypeError, match=words):
            as_loader(wrong)


@pytest.mark.parametrize(
    ("held", "numbers"),
    [
        ({"class_to_idx": {"b": 0, "a": 1}, "classes": ["a", "b"]}, {"b": 0, "a": 1}),
        ({"sizes": {"a": 5}, "label_map": {"a": np.int64(2)}}, {"a": 2}),
        ({"labels": ["b", "b"], "class_names": ("a", "b")}, {"a": 0, "b": 1}),
        ({"features": {"x": None, "y": Holder(names=["a"])}}, {"a": 0}),
        ({"classes": ["a"], "target_transform": abs}, {}),
        ({"classes": [3, 4], "labels": {"a": "b"}}, {}),
    ],
)
def test_classes_are_found_where_datasets_keep_them(held, numbers):
    assert read_setup(DataLoader(Subset(Rows(**held), [0]))).classes == numbers


def test_pickling_is_tried_on_the_first_items_and_not_on_bulk_data():
    lock = threading.Lock()
    ring = [0] * 99
    ring[0] = ring
    bulk = [np.array([lock]), pd.Series([lock]), portable(lambda: lock)]
    assert try_pickling([bulk, ring, [0] * 64 + [lock]]) == (None, [])
    for held in ([0] * 63 + [lock, 0], dict.fromkeys(range(99), lock)):
        assert "lock" in try_pickling(held)[0].message


def test_what_is_defined_in_main_is_named_once(monkeypatch):
    mine = type("Mine", (), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.Mine", mine, raising=False)
    assert try_pickling([mine(), mine(), Rows()]) == (None, ["Mine"])


def test_an_image_is_bulk_data_too():
    image = Image.new("L", (1, 1))
    image.info["lock"] = threading.Lock()
    assert try_pickling(image) == (None, [])


def test_a_stream_has_no_length_even_if_it_claims_one():
    assert (
        read_setup(DataLoader(type("Sized", (Streamed, Rows), {"length": 3})(list))).length is None
    )


def test_a_setup_that_could_not_be_read_claims_nothing():
    assert not any(vars(Setup()).values())


def test_the_settings_of_workers_and_pinning(start_by):
    start_by("spawn")
    names = "workers persistent pin_memory has_worker_init start_method wrapper"
    assert settings_of(DataLoader(Rows()), names) == [0, False, False, False, "spawn", False]
    kept = DataLoader(Rows(), num_workers=1, persistent_workers=True)
    assert settings_of(kept, names)[:3] == [1, True, False]
    assert settings_of(DataLoader(Rows(), pin_memory=True), names)[:3] == [0, False, True]


@pytest.mark.parametrize(
    ("options", "shuffled"),
    [
        ({"shuffle": True}, True),
        ({"sampler": data.SubsetRandomSampler([0])}, True),
        ({"sampler": Rows(shuffle=random.shuffle)}, False),
    ],
)
def test_torchs_random_samplers_shuffle_and_a_method_of_that_name_says_nothing(options, shuffled):
    assert read_setup(DataLoader(Rows(), **options)).shuffled == shuffled


def test_set_epoch_is_looked_for_on_the_sampler_and_on_the_dataset():
    names = "sampler_has_set_epoch dataset_has_set_epoch"
    assert settings_of(DataLoader(Rows(set_epoch=abs)), names) == [False, True]
    assert settings_of(DataLoader(Rows(), sampler=Rows(set_epoch=abs)), names) == [True, False]


def test_an_epochs_length_is_known_only_if_the_sampler_counts_samples():
    class Bucketing(data.BatchSampler):
        def __iter__(self):
            yield [0]

    def epoch_length(**options):
        return read_setup(DataLoader(Rows(), **options)).epoch_length

    assert epoch_length(batch_size=None, sampler=range(6)) == 6
    assert epoch_length(batch_sampler=data.BatchSampler(range(6), 2, False)) == 6
    assert epoch_length(batch_sampler=Bucketing(range(6), 2, False)) is None
    assert epoch_length(batch_sampler=[[0, 1], [2]]) is None
    assert epoch_length(batch_size=None, sampler=data.BatchSampler(range(6), 2, False)) is None


def test_the_length_is_the_subsets_and_the_rest_is_read_from_the_dataset_inside():
    table = datasets.Dataset.from_dict({"x": [1, 2]})
    loader = DataLoader(Subset(table, [0]), collate_fn=portable(data.default_collate))
    names = "length default_collate divisible hugging_face_format"
    assert settings_of(loader, names) == [1, True, False, ""]


def test_a_wrapper_is_known_and_asked_for_its_classes():
    class Batches(list):
        classes = ["a"]

    assert settings_of(as_loader(Batches()), "wrapper classes") == [True, {"a": 0}]


def test_a_map_of_classes_has_a_number_for_each_name():
    assert class_numbers(Holder(classes=["a", 3])) == {}
    assert class_numbers(Holder(labels={"a": 0.5}, classes=["b"])) == {"b": 0}
    assert class_numbers(Holder(features=["a"], classes="ab")) == {}
    assert type(class_numbers(Holder(labels={"a": np.int64(2)}))["a"]) is int


@pytest.mark.parametrize("name", ["class_ids", "label2id", "categories"])
def test_a_map_of_classes_is_believed_before_a_list_and_after_class_to_idx(name):
    held = {"class_names": ["c"], "classes": ["b"]}
    assert class_numbers(Holder(**held)) == {"b": 0}
    held[name] = {"a": 1}
    assert class_numbers(Holder(**held)) == {"a": 1}
    assert class_numbers(Holder(**held, class_to_idx={"a": 2})) == {"a": 2}


@pytest.mark.parametrize(
    ("mean", "std"), [([0.5, 1.001], [0.5, 0.5]), ([0, 0], [0.5, 0]), ([0, 0], [0.5, 1])]
)
def test_one_channel_is_enough_to_show_that_a_normalize_expects_other_pixels(mean, std):
    assert read_setup(DataLoader(Rows(transform=v2.Normalize(mean, std)))).normalises == ()


def test_a_normalize_is_torchvisions_and_may_be_the_collate_fn():
    namesake = type("Normalize", (), {"mean": [0.5], "std": [0.5]})()
    loader = DataLoader(Rows(transform=namesake), collate_fn=v2.Normalize([0, 0.1], [0.001, 0.999]))
    assert read_setup(loader).normalises == (((0, 0.1), (0.001, 0.999)),)


def test_a_normalize_is_put_in_words_and_applied_to_a_pixel():
    step = Normalise((0.5, 0.25), (0.25, 0.5))
    assert str(step) == "mean [0.5, 0.25] and std [0.25, 0.5]"
    assert step.of(1).tolist() == [2, 1.5]


def test_indices_come_from_the_batch_sampler_if_there_is_one():
    order = [2, 0, 1]
    batching = DataLoader(Rows(), 2, sampler=order)
    single = DataLoader(Rows(), None, sampler=order)
    assert (list(index_source(batching)), index_source(single)) == ([[2, 0], [1]], order)
    assert sampler_of(batching) is sampler_of(single) is order


def test_a_clone_has_no_workers_yet_and_its_changes_are_its_own():
    loader = DataLoader(Rows(), 2)
    loader._iterator = "live workers"
    twin = clone(loader, batch_size=5)
    assert (twin._iterator, twin.batch_size, twin.dataset) == (None, 5, loader.dataset)
    assert (loader._iterator, loader.batch_size) == ("live workers", 2)


def test_a_clone_keeps_a_batch_sampler_with_no_length_unless_a_subclass_repeats_it():
    class Subclass(DataLoader):
        def __iter__(self):
            return super().__iter__()

    plain = DataLoader(Rows(), batch_sampler=Holder(sampler=range(4)))
    assert clone(plain).batch_sampler is plain.batch_sampler
    stream = Subclass(Streamed(list), 2)
    vars(stream)["batch_sampler"] = Holder(sampler=stream.batch_sampler)
    assert clone(stream).batch_sampler is stream.batch_sampler


@pytest.mark.parametrize("batch_size", [1, None])
def test_a_copy_of_a_sampler_that_works_once_leaves_the_original_unused(batch_size):
    loader = DataLoader(range(3), batch_size, sampler=iter([2, 0]))
    assert [int(batch) for batch in own_sampler(loader)] == [2, 0]
    assert list(loader.sampler) == [2, 0]


def test_the_dataset_is_not_copied_with_its_sampler():
    loader = DataLoader(Rows(), shuffle=True)
    twin = own_sampler(loader)
    assert twin.sampler.data_source is loader.dataset
    assert twin.batch_sampler.sampler is twin.sampler


def test_workers_are_sent_the_dataset_and_the_functions_that_are_set():
    rows = Rows()
    sent = {"dataset": rows, "collate_fn": list}
    assert sent_to_workers(DataLoader(rows, collate_fn=list)) == sent
    sent["worker_init_fn"] = id
    assert sent_to_workers(DataLoader(**sent)) == sent
