"""Which samples are examined without workers, and what reading them again shows."""

import io
import itertools
import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils import data
from torch.utils.data import DataLoader

from course_utils.diagnosis.observations import Doing, Expected, Refetches, Scan, Setup
from course_utils.diagnosis.probes import alone, indexed, sieve
from course_utils.diagnosis.probes.budgets import Budget, Request
from course_utils.diagnosis.probes.wrapping import as_loader
from tests.diagnosis.cases import Made, Restarts, fail_at, made, streamed
from tests.diagnosis.probes.helpers import evidence_of, of_kind


def records(loader, budget=256, keep=False, hurry=False, **options):
    return list(alone.probe_alone(loader, Request(budget, 1, hurry, keep), **options))


def probe(*arguments, **options):
    return evidence_of(records(*arguments, **options))


def examined(evidence):
    return [[sample.index for sample in c.samples] for c in evidence.collations]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("seconds", "hurry", "count"), [(1 / 16, True, 20), (99, True, 8), (99, False, 40)]
)
def test_only_a_default_call_stops_for_the_clock_and_not_before_two_batches(
    clock, stream, seconds, hurry, count
):
    def slow(index):
        clock.time += seconds
        return index

    loader = streamed(lambda: map(slow, range(40))) if stream else made(slow, length=40)
    evidence = probe(loader, hurry=hurry)
    assert (evidence.examined, evidence.scan.hurried) == (count, hurry)


@pytest.mark.parametrize(("length", "count"), [(512, 512), (513, 256)])
def test_a_default_call_leaves_nothing_of_a_small_dataset_out(length, count):
    assert (
        probe(made(str, length=length, batch_size=64, shuffle=True), hurry=True).examined == count
    )


def test_a_sampler_that_fails_or_runs_dry_is_recorded():
    assert probe(made(abs, sampler=map(int, ["x"]))).scan.sampler_failure.kind == "ValueError"
    evidence = probe(made(abs, sampler=iter([3, 1])))
    assert (evidence.scan.drawn, evidence.epochs.second_pass) == ([3, 1], "empty")
    assert probe(made(abs, sampler=itertools.count())).epochs.second_pass == "resumed"
    assert probe(made(abs, sampler=[3, 1])).epochs.second_pass == ""


def test_a_loader_that_is_no_copy_is_read_once_and_keeps_its_sampler():
    fetched = []
    sampler = iter([3, 1])
    probe(DataLoader(Made(lambda i: fetched.append(i) or i), 2, sampler=sampler), once=True)
    assert fetched == list(sampler) == [3, 1]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("length", "options", "keep", "sizes"),
    [
        (9, {}, True, [4, 1]),
        (8, {}, True, [4]),
        (3, {}, True, [3]),
        (9, {"drop_last": True}, True, [4]),
        (9, {"collate_fn": None}, False, []),
    ],
)
def test_a_step_gets_a_full_batch_and_the_short_last_one(stream, length, options, keep, sizes):
    loader = streamed(range, length, **options) if stream else made(abs, length=length, **options)
    assert [len(batch) for batch in probe(loader, keep=keep).batches.values()] == sizes


def test_a_collate_fn_meets_the_short_batch_of_a_shuffle():
    loader = made(abs, length=10, shuffle=True, collate_fn=lambda s: torch.tensor(s).view(4))
    failed = [c for c in probe(loader).collations if c.failure]
    assert [len(collation.samples) for collation in failed] == [2]


def test_a_stream_is_read_up_to_the_budget_and_then_at_growing_distances():
    starts = [batch[0] for batch in examined(probe(streamed(range, 99), 8))]
    assert starts == [0, 4, 12, 24, 44, 72]
    assert examined(probe(streamed(lambda: (fail_at(n, 6) for n in range(9)))))[-1] == [6]
    assert probe(streamed(range, 6, drop_last=True)).epochs.stream_length == 6
    (only,) = probe(DataLoader(streamed(iter, [7]).dataset, None)).collations
    assert only.samples[0].parts[()].measures.mean == 7


def test_a_stream_that_is_its_own_iterator_is_not_wound_back():
    assert examined(probe(DataLoader(Restarts(), 4))) == [[0, 1, 2, 3], [4, 5, 6, 7], [8]]


def test_a_scan_that_may_take_long_has_a_progress_bar():
    assert of_kind(records(made(abs), None), Expected) == [(3,)]
    assert of_kind(records(streamed(range, 4), None), Expected) == [(250_000,)]
    assert of_kind(records(made(abs), hurry=True) + records(streamed(range, 4)), Expected) == []


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("usual", "odd", "kept"),
    [
        (2.0, 7.0, [0, 1]),
        (2.0, 8.0, [0, 1, 3]),
        (0.0, -1.0, [0, 1, 3]),
        (0.0, float("nan"), [0, 1, 3]),
        (0.0, 0, [0, 1, 3]),
        (np.array([0.0, 5.0]), np.array([1.0, 5.0]), [0, 1]),
        (np.full((1, 4), 2.0), np.full((1, 4), 3.0), [0, 1, 3]),
        (None, None, [0, 1, 2, 3]),
    ],
)
def test_a_long_scan_keeps_only_what_is_new_or_fails(monkeypatch, stream, usual, odd, kept):
    monkeypatch.setattr(sieve, "ALWAYS_KEPT", 2)
    samples = [usual, usual, usual, odd]
    loader = DataLoader(streamed(iter, samples).dataset if stream else samples)
    assert examined(probe(loader, None)) == [[index] for index in kept]


@pytest.mark.parametrize(("shape", "draws"), [((3, 5, 5), [6] * 8), ((3,), [3] * 3)])
def test_pictures_are_drawn_again_more_often_and_each_time_from_a_new_seed(shape, draws):
    redraws = probe(made(lambda i: (torch.rand(shape), i))).refetches.redraws
    assert [len(samples) for samples in redraws] == draws
    assert len({sample.parts[0,].digest for sample in itertools.chain(*redraws)}) == sum(draws)


def test_the_order_of_two_epochs_is_drawn_if_it_could_be_stale():
    def seen(sampler):
        return probe(DataLoader(range(3_000_000), 4, sampler=sampler), 4)

    assert seen(range(300)).epochs.orders == [list(range(256))] * 2
    assert len(seen(data.DistributedSampler(range(9), 2, 0)).epochs.orders) == 2
    assert "takes long" in seen(data.DistributedSampler(range(2_000_001), 2, 0)).limits[0]
    assert seen(data.RandomSampler(range(9))).epochs.orders == []


class Passing(data.IterableDataset):
    def __init__(self, source):
        self.source = source

    def __iter__(self):
        return self.source()


@pytest.mark.parametrize(
    ("make", "length", "second"),
    [
        (lambda: streamed(range, 9), 9, "restarted"),
        (lambda: streamed(range, 0), 0, "restarted"),
        (lambda: streamed(iter, iter(range(9))), 9, "empty"),
        (lambda: streamed(itertools.count), None, "restarted"),
        (lambda: streamed(iter, itertools.count()), None, "resumed"),
        (lambda: streamed(lambda _: itertools.count(), io.BytesIO()), None, "restarted"),
        (lambda: DataLoader(Passing(itertools.count().__iter__)), None, "resumed"),
        (lambda: streamed(lambda: (fail_at(n, 6) for n in range(9))), None, "restarted"),
        (lambda: DataLoader(Restarts()), 9, "restarted"),
    ],
)
def test_what_a_second_pass_over_a_stream_gives(make, length, second):
    epochs = probe(make(), 4).epochs
    assert (epochs.stream_length, epochs.second_pass) == (length, second)


def test_a_long_list_of_indices_is_cut_short_in_a_message():
    doing = of_kind(records(DataLoader(range(99), 99)), Doing)
    assert len(doing[2].what.removeprefix("loading the samples ")) == 200


def test_a_budget_starts_after_the_first_batch_and_allows_two_in_any_case(clock):
    budget = Budget(3)
    assert budget.allows_another(0)
    clock.time = 100
    assert budget.allows_another(1)
    clock.time = 102.9
    assert budget.allows_another(2)
    clock.time = 103
    assert not budget.allows_another(2)
    assert budget.allows_another(1)


def test_a_request_neither_hurries_nor_keeps_batches_unless_it_says_so():
    assert Request(9, 3) == Request(9, 3, may_hurry=False, keep_batches=False)


def test_a_number_of_samples_that_was_asked_for_is_not_rounded_up():
    assert probe(made(str, length=100), 8).examined == 8


def test_the_same_is_seen_whatever_the_random_state():
    def first_sample(seed):
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
        loader = made(lambda i: random.random() + np.random.rand() + torch.rand(1), length=1)
        return probe(loader, once=True).loaded[0].parts[()].digest

    assert first_sample(1) == first_sample(2)


def test_each_step_is_announced_and_what_is_known_is_sent_before_the_next():
    news = of_kind(records(made(str, length=2)), Doing | Scan | Refetches)
    assert [getattr(record, "what", type(record)) for record in news] == [
        "reading the loader's settings",
        "drawing indices from the sampler",
        "loading the samples [0, 1]",
        Scan,
        "loading some samples again",
        Refetches,
        Refetches,
        Scan,
    ]


def test_a_wrappers_loader_is_read_without_its_workers():
    class Wrapper(SimpleNamespace):
        def __iter__(self):
            yield self.loader.num_workers

    wrapper = Wrapper(loader=DataLoader([1], num_workers=1))
    assert probe(as_loader(wrapper), keep=True).batches == {"first": 0}


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"sampler": [3, 1, 3]}, 2),
        ({"batch_size": None, "sampler": [3, 1]}, 2),
        ({"batch_size": None, "sampler": [[0, 1, 2], [3, 4]]}, 5),
        ({"sampler": [[0, 1, 2], [3, 4]]}, 2),
    ],
)
def test_samples_are_counted_once_and_also_where_one_index_gives_many(options, count):
    assert probe(made(str, **options)).examined == count


def test_a_step_and_the_second_look_get_the_first_batch_that_loads():
    evidence = probe(made(fail_at, 1), keep=True)
    assert evidence.batches["first"].tolist() == [4, 5, 6, 7]
    assert probe(made(fail_at, 1, length=4), keep=True).refetches == Refetches()


@pytest.mark.parametrize(
    ("default_collate", "epoch_length", "fetched"),
    [(False, 9, [5]), (False, 10, [5, 6]), (False, 11, []), (False, 8, []), (True, 9, [])],
)
def test_a_short_batch_is_made_only_for_code_of_the_users(default_collate, epoch_length, fetched):
    seen = []
    loader = made(lambda i: seen.append(i) or i)
    setup = Setup(batch_size=4, epoch_length=epoch_length, default_collate=default_collate)
    assert list(indexed._short_last_batch(loader, setup, [5, 6, 7], keep=False)) == []
    assert seen == fetched


def test_a_sample_that_is_edited_is_not_drawn_again():
    found = probe(made(lambda i, rows: rows[i].mul_(2).clone(), torch.ones(12))).refetches
    assert found.edited and not found.redraws


@pytest.mark.parametrize(("odd", "found"), [(1, 1), (2, None)])
def test_two_samples_are_tried_for_a_getitems_that_skips_getitem(odd, found):
    dataset = Made(lambda i: -1 if i == odd else i, 4)
    dataset.__getitems__ = list
    assert probe(DataLoader(dataset, 4)).refetches.bypassed == found


def test_a_dataset_with_no_length_is_read_by_its_sampler():
    dataset = type("Endless", (), {"__getitem__": lambda _, index: str(index)})()
    assert probe(DataLoader(dataset, sampler=[3, 1]), hurry=True).examined == 2


@pytest.mark.parametrize("setup", [Setup(batch_size=4), Setup(epoch_length=9)])
def test_there_is_no_short_batch_without_both_sizes(setup):
    assert list(indexed._short_last_batch(made(abs), setup, [5, 6, 7], keep=True)) == []


@pytest.mark.parametrize(("a_batch", "length"), [(0.099, 12), (0.101, None)])
def test_the_search_for_a_streams_end_has_a_tenth_of_the_time(clock, a_batch, length):
    def slow(index):
        clock.time += a_batch / 4
        return index

    assert probe(streamed(map, slow, range(12)), 4).epochs.stream_length == length
