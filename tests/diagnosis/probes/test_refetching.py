"""What fetching an index again shows."""

import itertools
import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils import data
from torch.utils.data import DataLoader

from course_utils.diagnosis.observations import Refetches
from course_utils.diagnosis.probes import pulse, refetching
from tests.diagnosis.cases import Made, fail_at, made


def redrawn(loader, indices, seeds):
    found = Refetches()
    refetching.redraw(loader, indices, seeds, 1, found)
    return found


def edits(fetch, held, **options):
    found = refetching.edit(made(fetch, held, **options), range(12), True, 1)
    return [found] if found else []


@pytest.mark.parametrize(
    ("fetch", "indices", "found"),
    [
        (lambda i: random.seed(0), [0, 1], {"the global generator of random": True}),
        (np.random.seed, [0, 1], {"the global generator of NumPy": False}),
        (np.random.seed, [0], {}),
        (lambda i: random.seed(0) if i else random.random(), [0, 1], {}),
    ],
)
def test_a_fetch_that_seeds_a_global_generator_is_noticed(fetch, indices, found):
    assert redrawn(made(fetch), indices, 2).reseeded == found


def test_an_edit_of_stored_data_is_named():
    def double(index, rows):
        return rows[index].mul_(2).clone()

    def edit_only(bad):
        return edits(lambda i, rows: double(i, rows) if i == bad else i, torch.ones(12))

    assert (edit_only(7), edit_only(8)) == ([(7, "dataset.held[0]")], [])
    hidden = torch.ones(12)
    assert edits(lambda i, _: hidden[i].mul_(2), 0) == [
        (0, "the data that the sample is a view of")
    ]
    assert edits(lambda i, x: x[i], torch.ones(12), collate_fn=lambda s: s[0].mul_(2))


def test_what_a_generator_of_the_datasets_own_draws_is_no_edit():
    def remember(_index, held):
        rng, last = held
        last[0] = rng.random()
        return last.copy()

    assert edits(remember, (np.random.default_rng(0), np.zeros(1))) == []


def test_a_counter_or_a_sample_that_varies_is_no_edit():
    calls = itertools.count()
    assert edits(lambda i, counter: counter.add_(1) * 0 + torch.rand(1), torch.zeros(1)) == []
    assert edits(lambda i, _: next(calls), torch.zeros(1)) == []


class Batched(list):
    def __getitems__(self, indices):
        return [list.__getitem__(self, index) for index in indices]


class Doubled(Batched):
    def __getitem__(self, index):
        return 2 * super().__getitem__(index)


class Aware(Doubled):
    __getitems__ = Batched.__getitems__


def test_a_random_sample_is_no_bypass():
    class Noisy(Batched):
        def __getitem__(self, index):
            return random.random()

    dataset = Noisy([0, 0])
    dataset.__getitems__ = lambda indices: [random.random() for _ in indices]
    assert refetching.bypass(DataLoader(dataset, 2), [0, 1]) is None


@pytest.mark.parametrize(
    ("dataset", "batch_size", "found"),
    [
        (Doubled([0, 1]), 2, 1),
        (data.Subset(Doubled([0, 1]), [0, 1]), 2, 1),
        (Doubled([1, 1]), None, None),
        (Aware([0, 1]), 2, None),
        (Made(abs), 2, None),
    ],
)
def test_an_older_getitems_that_skips_getitem_is_noticed(dataset, batch_size, found):
    assert refetching.bypass(DataLoader(dataset, batch_size), [0, 1]) == found


def test_a_getitems_that_is_forwarded_skips_getitem_too_unless_it_makes_a_whole_batch():
    dataset = Made(lambda i: 2 * i)
    dataset.__getitems__ = list
    assert refetching.bypass(DataLoader(dataset, 2), [0, 1]) == 1
    dataset.__getitems__ = torch.tensor
    assert refetching.bypass(DataLoader(dataset, 2), [0, 1]) is None


def test_what_a_generator_of_the_datasets_own_draws_is_no_bypass():
    rng = random.Random(0)
    dataset = Made(lambda i, rng: rng.random(), 2, rng)
    dataset.__getitems__ = lambda indices: [rng.random() for _ in indices]
    assert refetching.bypass(DataLoader(dataset, 2), [0, 1]) is None


def test_redrawing_stops_when_its_time_is_up(clock):
    def slow(index):
        clock.time += 1 / 16
        return index

    found = redrawn(made(slow), range(9), 8)
    assert (len(found.redraws), found.unreached) == (3, 6)


def test_an_index_that_fails_is_left_out_and_each_draw_is_a_sign_of_life(monkeypatch):
    beats = []
    monkeypatch.setattr(pulse, "listeners", [lambda: beats.append(True)])
    found = redrawn(made(fail_at, 1), [0, 1, 2], 2)
    assert [[sample.index for sample in draws] for draws in found.redraws] == [[0, 0], [2, 2]]
    assert (len(beats), found.unreached) == (4, 0)


@pytest.mark.parametrize(("seconds", "tried"), [(0.19, {0, 1, 2}), (0.21, {0, 1})])
def test_the_search_for_an_edit_has_a_fifth_of_the_time(clock, seconds, tried):
    fetched = set()

    def slow(index):
        if index not in fetched:
            clock.time += seconds
        fetched.add(index)

    assert refetching.edit(made(slow, collate_fn=list), range(9), True, 1) is None
    assert fetched == tried


def test_no_two_fetches_have_the_same_seed():
    seeds = []
    loader = made(lambda i: seeds.append(torch.initial_seed()) or i)
    refetching.edit(loader, range(8), True, 1)
    redrawn(loader, range(8), 6)
    assert len(set(seeds)) == len(seeds) == 8 * 3 + 8 * 6


@pytest.mark.parametrize(
    ("batch_size", "divisible", "fetched"),
    [(2, True, [5, 5, 5, 7, 7, 7]), (2, False, [5, 7] * 6), (None, False, [5, 5, 5, 7, 7, 7])],
)
def test_a_collate_fn_is_given_only_whole_batches(batch_size, divisible, fetched):
    seen = []
    loader = made(lambda i: seen.append(i) or i, batch_size=batch_size)
    refetching.edit(loader, [5, 7], divisible, 1)
    assert seen == fetched


def test_an_edit_is_found_beyond_a_sample_that_fails_and_under_a_subset():
    def count_up(index, rows):
        rows[fail_at(index, 0)] += 1
        return rows[index]

    subset = data.Subset(Made(count_up, 99, [0] * 99), [0, 90])
    assert refetching.edit(DataLoader(subset), [0, 1], True, 1) == (1, "dataset.held[0][90]")


def test_a_queue_that_is_used_up_or_refilled_is_not_edited():
    def refill(_index, held):
        held.queue = [held.queue[0] + 1]
        return held.queue[0]

    assert edits(lambda _, queue: queue.pop(0), list(range(50))) == []
    assert edits(refill, SimpleNamespace(queue=[0])) == []


def test_an_edit_is_found_beside_such_a_queue():
    def double(index, held):
        held.queue.pop()
        return held.rows[index].mul_(2).clone()

    held = SimpleNamespace(queue=list(range(50)), rows=torch.ones(12))
    assert edits(double, held) == [(0, "dataset.held[0].rows")]


def test_a_note_of_the_last_random_draw_is_no_edit():
    def remember(_index, last):
        last[0] = random.random()
        return last[0]

    assert edits(remember, [0.0]) == []
