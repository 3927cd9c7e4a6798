"""Reading a stream in this process. `test_alone.py` has what it shares with indexed datasets."""

import itertools
import random

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset

from course_utils.diagnosis.observations import Doing, Epochs, Examined, Expected, Scan
from course_utils.diagnosis.probes import streamed
from course_utils.diagnosis.probes.budgets import Request
from course_utils.diagnosis.probes.configuration import read_setup
from course_utils.diagnosis.probes.wrapping import as_loader
from tests.diagnosis.cases import Streamed, fail_at
from tests.diagnosis.probes.helpers import evidence_of, of_kind


def stream(make, *held, size=4, **options):
    return DataLoader(Streamed(make, *held), size, **options)


def reading(loader, samples=8, keep=False):
    request = Request(samples, seconds=0.01, keep_batches=keep)
    return streamed.read_stream(loader, read_setup(loader), request, Scan())


def read(loader, samples=8, keep=False):
    return evidence_of(reading(loader, samples, keep))


def indices(collations):
    return [sample.index for collation in collations for sample in collation.samples]


def refilled():
    row = np.zeros(3)
    for number in range(8):
        row[0] = number
        yield row


@pytest.mark.parametrize(
    ("make", "size", "expected"),
    [
        (refilled, 4, True),
        (refilled, 2, True),
        (refilled, 1, False),
        (lambda: map(np.copy, refilled()), 4, False),
    ],
)
def test_a_sample_that_changes_while_its_batch_is_gathered_is_noticed(make, size, expected):
    assert read(stream(make, size=size)).scan.overwrites is expected


def test_progress_is_told_before_and_after_each_batch():
    records = list(reading(stream(range, 9)))
    assert of_kind(records, Examined) == [(4,), (8,)]
    assert of_kind(records, Doing)[1:3] == [
        ("reading the stream from sample 0",),
        ("reading the stream from sample 4",),
    ]


def test_the_length_is_sent_before_a_second_epoch_can_hang():
    records = reading(stream(range, 9))
    epochs = next(record for record in records if isinstance(record, Epochs))
    assert (epochs.stream_length, epochs.reread) == (9, [])


def test_a_full_scan_of_an_endless_stream_ends(monkeypatch):
    monkeypatch.setattr(streamed, "MOST_STREAMED", 6)
    records = list(reading(stream(itertools.count, size=None), samples=None))
    assert of_kind(records, Expected) == [(6,)]
    assert evidence_of(records).examined == 6


@pytest.mark.parametrize(
    ("size", "kept"), [(4, ["first"]), (None, ["first"]), (3, ["first", "last"])]
)
def test_only_a_short_batch_is_kept_as_the_last(size, kept):
    assert list(read(stream(range, 8, size=size), keep=True).batches) == kept


@pytest.mark.parametrize(("drop_last", "count"), [(False, 6), (True, 4)])
def test_a_short_batch_is_examined_unless_the_loader_drops_it(drop_last, count):
    evidence = read(stream(range, 6, drop_last=drop_last))
    assert indices(evidence.collations) == list(range(count))


def test_the_first_batch_is_kept_and_not_a_later_one():
    assert read(stream(range, 8), keep=True).batches["first"].tolist() == [0, 1, 2, 3]


def test_a_loader_that_does_not_batch_is_read_sample_by_sample():
    assert indices(read(stream(range, 3, size=None)).collations) == [0, 1, 2]


def test_a_batch_that_cannot_be_made_is_not_kept():
    assert read(stream(lambda: [[1], [1, 2]]), keep=True).batches == {}


class Unopened(IterableDataset):
    def __iter__(self):
        raise OSError("No such shard")


def test_a_stream_that_cannot_start_fails_at_sample_0():
    [failed] = read(DataLoader(Unopened())).all_samples
    assert (failed.index, failed.failure.kind) == (0, "OSError")


def test_an_error_beyond_the_examined_samples_is_no_failure_and_no_end():
    evidence = read(stream(lambda: (fail_at(number, 9) for number in range(12))))
    assert not any(sample.failure for sample in evidence.all_samples)
    assert evidence.epochs.stream_length is None


def test_the_first_look_further_on_lies_half_as_far_in_again():
    evidence = read(stream(range, 20, size=1))
    assert indices(evidence.collations)[8:] == [12]


@pytest.mark.parametrize(
    ("length", "samples", "again"), [(70, 70, 64), (70, 5, 5), (3, 8, 3), (1, 8, 1)]
)
def test_as_many_samples_are_read_again_as_were_examined_up_to_64(length, samples, again):
    evidence = read(stream(range, length, size=1), samples)
    assert indices(evidence.epochs.reread) == list(range(again))


def test_a_stream_of_one_sample_can_be_used_up():
    assert read(stream(iter, iter([7]))).epochs.second_pass == "empty"


def test_a_stream_shorter_than_its_dropped_batch_is_not_taken_for_used_up():
    assert read(stream(range, 3, drop_last=True)).epochs.second_pass == "restarted"


def test_the_second_epoch_has_a_seed_of_its_own():
    def means(collations):
        return [sample.parts[()].measures.mean for sample in collations[0].samples]

    loader = stream(lambda: random.sample(range(8), 8))
    random.seed(0)
    first = read(loader)
    random.seed(5)
    second = read(loader)
    assert means(first.epochs.reread) == means(second.epochs.reread) != means(first.collations)


def test_a_stream_that_refuses_a_second_epoch_keeps_what_the_first_showed():
    epochs_left = [range(9)]
    epochs = read(stream(epochs_left.pop)).epochs
    assert (epochs.stream_length, epochs.second_pass) == (9, "")


class Endless(IterableDataset):
    def __iter__(self):
        return self

    def __next__(self):
        return 1


@pytest.mark.parametrize(
    "loader",
    [DataLoader(Endless()), as_loader(Streamed(itertools.count))],
    ids=["itself", "wrapper"],
)
def test_whether_an_endless_stream_began_again_is_not_always_known(loader):
    assert read(loader).epochs.second_pass == ""


class Ordered:
    """Its order is `order(epoch)`."""

    def __init__(self, order):
        self.order = order
        self.epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(self.order(self.epoch))


@pytest.mark.parametrize(
    ("order", "name"),
    [
        (lambda epoch: range(epoch, 8), "dataset.held[0]"),
        (lambda epoch: range(8), ""),
        (lambda epoch: random.sample(range(8), 8), ""),
        (lambda epoch: range(epoch), ""),
    ],
)
def test_what_gives_another_order_after_set_epoch_is_named_and_put_back(order, name):
    source = Ordered(order)
    assert read(stream(iter, source)).epochs.waits_for_set_epoch == name
    assert source.epoch == 0


def test_no_epoch_is_set_through_a_wrapper_or_beside_shared_memory():
    source = Ordered(lambda epoch: range(epoch, 8))
    assert read(as_loader(source)).epochs.waits_for_set_epoch == ""
    source.counts = torch.zeros(2).share_memory_()
    assert read(stream(iter, source)).epochs.waits_for_set_epoch == ""


@pytest.mark.parametrize(
    ("batches", "length"), [([torch.zeros(3, 2), torch.zeros(2, 2)], 5), ([7, 8], 2)]
)
def test_a_wrappers_samples_are_counted_inside_its_batches(batches, length):
    assert read(as_loader(batches)).epochs.stream_length == length


def test_a_plain_streams_sample_is_one_whatever_its_shape():
    assert read(stream(iter, torch.zeros(2, 3))).epochs.stream_length == 2


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda batch: batch, False),
        (lambda batch: batch[:1], False),
        (lambda batch: batch[0] + 1, True),
    ],
)
def test_a_wrapper_changes_batches_if_it_gives_an_array_that_no_loader_gave(change, expected):
    inner = DataLoader([(number, -number) for number in range(8)], 4)
    wrapper = as_loader(Streamed(map, change, inner))
    assert read(wrapper).scan.changes_batches is expected
