"""What counts as a loader, and the loaders inside one."""

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from course_utils.diagnosis.probes.records import array_digests
from course_utils.diagnosis.probes.wrapping import (
    as_loader,
    inner_loaders,
    is_wrapper,
    switch_off_workers,
    tapped,
)
from tests.diagnosis.cases import Restarts, Streamed


class Wrapper:
    def __init__(self, *held):
        self.held = held

    def __iter__(self):
        yield from self.held[0]


class Subclass(DataLoader):
    def __iter__(self):
        yield from super().__iter__()


HuggingFace = type("Dataset", (Wrapper,), {"__module__": "datasets.arrow_dataset"})


def test_a_plain_loader_is_taken_as_it_is():
    loader = type("Named", (DataLoader,), {})([1])
    assert as_loader(loader) is loader
    assert not is_wrapper(loader)


@pytest.mark.parametrize(
    "given", [[7], (7,), Wrapper([7]), Streamed(iter, [7]), Subclass([7], batch_size=None)]
)
def test_the_batches_of_anything_else_are_passed_on_unchanged(given):
    loader = as_loader(given)
    assert is_wrapper(loader)
    assert list(loader) == [7]


def test_a_class_that_is_its_own_iterator_may_start_afresh():
    assert list(as_loader(Restarts())) == list(range(9))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (7, "takes a loader, and was given a int"),
        (TensorDataset(torch.ones(1)), "takes a loader"),
        (HuggingFace(), "takes a loader"),
        ({"x": 1}, "takes a loader"),
        (torch.ones(1), "takes a loader"),
        (np.ones(1), "takes a loader"),
        ("folder", "takes a loader"),
        (iter([1]), "takes the loader itself"),
        (iter(DataLoader([1])), "takes the loader itself"),
        ([7, DataLoader([1])], "takes one loader, not a list"),
    ],
)
def test_what_is_no_loader_is_refused_in_the_callers_name(given, words):
    with pytest.raises(TypeError, match=f"^profile {words}"):
        as_loader(given, "profile")


def test_a_wrappers_first_four_loaders_are_found_once_each():
    loaders = [DataLoader([1]) for _ in range(5)]
    assert inner_loaders(as_loader(Wrapper(loaders[0], *loaders))) == loaders[:4]


def test_a_subclass_holds_itself_unless_it_was_never_set_up():
    loader = Subclass([1])
    assert inner_loaders(as_loader(loader)) == [loader]
    assert inner_loaders(as_loader(object.__new__(Subclass))) == []


def test_a_loader_inside_a_dataset_is_no_inner_loader():
    outer = DataLoader(Streamed(iter, DataLoader([1])))
    assert inner_loaders(outer) == []
    assert inner_loaders(as_loader(Wrapper(outer))) == [outer]


def test_a_loader_whose_workers_are_switched_off_is_like_one_that_never_had_any():
    inner = DataLoader([1], num_workers=1, persistent_workers=True, pin_memory=True, timeout=9)
    inner._iterator = "live workers"
    switch_off_workers(as_loader(Wrapper(inner)))
    for name in ("num_workers", "persistent_workers", "prefetch_factor", "pin_memory", "timeout"):
        assert getattr(inner, name) == getattr(DataLoader([1]), name)
    assert inner._iterator is None


def test_a_tap_notes_what_loaders_hand_over_while_it_is_on():
    batches = iter(DataLoader([7, 8]))
    with tapped() as seen:
        first = next(batches)
    next(batches)
    assert first.tolist() == [7]
    assert seen == array_digests(first)
