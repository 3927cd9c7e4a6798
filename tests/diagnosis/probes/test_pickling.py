"""Whether a loader would reach a spawned worker."""

import multiprocessing
import threading

import pytest
import torch
from torch.utils.data import DataLoader

from course_utils.diagnosis.observations import Doing, Shipping
from course_utils.diagnosis.probes.pickling import probe_shipping, try_pickling
from tests.diagnosis.cases import Made, open_records

LOCK = threading.Lock()


def fails(value):
    failure, _ = try_pickling(value)
    return failure is not None


@pytest.mark.parametrize("kind", [list, tuple, lambda items: dict(enumerate(items))])
def test_the_first_64_items_stand_for_the_rest(kind):
    assert fails(kind([0] * 63 + [LOCK, 0]))
    assert not fails(kind([0] * 64 + [LOCK]))


def test_a_long_list_may_contain_itself():
    ring = [0] * 65
    ring[0] = ring
    assert not fails([ring])


def test_a_short_dict_is_tried_with_its_keys():
    assert fails(dict.fromkeys([LOCK, *range(63)]))


def test_a_list_of_the_users_own_class_is_tried_whole():
    assert fails(Rows([0] * 64 + [LOCK]))


class Rows(list):
    pass


def test_tensors_and_what_only_a_starting_worker_can_take_are_passed_over():
    tensor = torch.ones(1)
    tensor.lock = LOCK
    assert not fails(tensor)
    assert not fails(multiprocessing.get_context("spawn").Lock())


class Forgets:
    def __init__(self):
        self.cache = {"lock": LOCK}

    def __getstate__(self):
        self.cache.clear()
        return vars(self)


def test_getstate_is_obeyed_and_changes_nothing():
    dataset = Forgets()
    assert not fails(dataset)
    assert dataset.cache == {"lock": LOCK}


def test_a_function_of_main_is_named_even_if_pickling_fails():
    def collate(): ...

    collate.__module__ = "__main__"
    failure, in_main = try_pickling([abs, fails, collate])
    assert failure and in_main == [collate.__qualname__]


def test_what_is_shipped_is_the_dataset_and_its_functions_but_not_the_sampler():
    sound = DataLoader([1], sampler=[LOCK])
    assert list(probe_shipping(sound)) == [Doing("pickling the dataset"), Shipping()]
    _, shipping = probe_shipping(DataLoader([1], collate_fn=lambda samples: samples))
    assert shipping.pickle_failure


def test_open_files_are_named():
    with open_records() as file:
        _, shipping = probe_shipping(DataLoader(Made(abs, 1, getattr(file, "file", file))))
    assert shipping.handles == ["dataset.held[0]"]
