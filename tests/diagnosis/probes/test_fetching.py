"""Fetching, collating and pinning, one stage at a time."""

import pytest
import torch
from torch.utils.data import DataLoader

from course_utils.diagnosis.probes import pulse
from course_utils.diagnosis.probes.fetching import collate_and_pin, examine, fetch, read_on
from course_utils.diagnosis.probes.wrapping import as_loader
from tests.diagnosis.cases import Made, fail_at, made


@pytest.mark.parametrize(("batch_size", "fetched"), [(2, "together"), (None, "3")])
def test_only_a_loader_that_batches_uses_getitems(batch_size, fetched):
    dataset = Made(str)
    dataset.__getitems__ = lambda _: "together"
    assert fetch(DataLoader(dataset, batch_size), [3]) == fetched


def test_each_sample_is_a_sign_of_life(monkeypatch):
    beats = []
    monkeypatch.setattr(pulse, "listeners", [lambda: beats.append(True)])
    assert fetch(made(str), [3, 1]) == ["3", "1"]
    assert len(beats) == 2
    assert list(read_on(iter("abc"))) == ["a", "b", "c"]
    assert len(beats) == 5


def test_the_samples_beside_one_that_fails_are_still_recorded():
    record, batch = examine(made(fail_at, 2), [1, 2])
    good, bad = record.samples
    assert (good.index, good.parts[()].measures.mean) == (1, 1)
    assert (bad.index, bad.failure.kind) == (2, "ValueError")
    assert (record.failure, batch) == (None, None)


@pytest.mark.parametrize(
    ("batch_size", "alone", "family"),
    [(2, ["a", "b"], "text"), (2, {"x": 1}, "mapping"), (None, ["a", "b"], "sequence")],
)
def test_what_fails_only_the_first_time_is_a_failure_of_the_batch(batch_size, alone, family):
    results = [alone]
    calls = iter([9, 0])
    dataset = Made(lambda _: results[next(calls)])
    dataset.__getitems__ = dataset.__getitem__
    record, _ = examine(DataLoader(dataset, batch_size), [0])
    assert record.failure.kind == "IndexError"
    assert record.samples[0].parts[()].family == family


def test_a_wrappers_batch_is_taken_apart():
    record, _ = collate_and_pin(as_loader([]), [8], torch.ones(2, 3))
    assert [sample.index for sample in record.delivered] == [8, 9]


def pinned(batch, pin_memory=True):
    record, _ = examine(made(abs, collate_fn=lambda _: batch, pin_memory=pin_memory), [0])
    return record


class Hides:
    def __init__(self):
        self.public = torch.ones(1)
        self._private = torch.ones(1)


class Pins(Hides):
    def pin_memory(self):
        self.public = self.public.pin_memory()
        return self


@pytest.mark.parametrize(
    ("batch", "missed"),
    [
        ([torch.ones(1), "text"], 0),
        ([torch.ones(1)] * 2, 0),
        (Hides(), 2),
        (Pins(), 0),
        ([torch.ones(1), Hides()], 1),
    ],
)
def test_tensors_that_pinning_misses_are_counted_but_not_private_ones_if_it_reaches_any(
    batch, missed
):
    assert pinned(batch).tensors_unpinned == missed


def test_only_a_batch_that_could_be_made_is_pinned_and_only_if_the_loader_pins():
    assert pinned(torch.ones(1)).pinned[()].family == "tensor"
    assert pinned(torch.ones(1), pin_memory=False).pinned == {}
    assert "cannot pin" in pinned(torch.ones(1, device="meta")).failure.message
    record, _ = examine(made(abs, collate_fn=lambda _: 1 / 0, pin_memory=True), [0])
    assert (record.failure.kind, record.pinned) == ("ZeroDivisionError", {})
