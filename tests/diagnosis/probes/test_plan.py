"""Which indices are chosen for examining."""

import itertools
import random

import pytest
import torch
from torch.utils import data
from torch.utils.data import DataLoader

from course_utils.diagnosis.probes.configuration import read_setup
from course_utils.diagnosis.probes.plan import (
    draw_batches,
    gives_every_index,
    is_slow_to_shuffle,
    plan_batches,
    two_orders,
)


def plan(length, size, budget, drawn=None, **options):
    loader = DataLoader(range(length), size, **options)
    return plan_batches(loader, read_setup(loader), budget, drawn)


def test_a_small_dataset_is_planned_as_the_loader_batches_it():
    assert plan(5, 2, 5) == plan(5, 2, None) == [[0, 1], [2, 3], [4]]
    assert plan(5, 2, 5, drop_last=True) == [[0, 1], [2, 3]]
    assert plan(2, None, 5) == [[0], [1]]
    assert plan(5, 9, 2, drop_last=True) == []
    assert plan(9, 2, 5, drawn=[[8, 1], [3]]) == [[8, 1], [3]]


def test_a_small_dataset_is_seen_from_both_ends_first():
    assert plan(100, 4, 256)[:2] == [[0, 1, 2, 3], [96, 97, 98, 99]]
    assert sorted(itertools.chain(*plan(100, 4, 256))) == list(range(100))


def test_a_large_one_gives_its_first_batch_whole_and_then_parts_from_all_over():
    first, last, *others = plan(3200, 32, 112)
    assert (first, last[0], last[-1]) == (list(range(32)), 3168, 3199)
    assert [len(part) for part in [last, *others]] == [8] * 10
    assert all(part[0] // 32 == part[-1] // 32 for part in others)
    assert {part[0] // 1067 for part in others[:4]} == {0, 1, 2}


def test_a_collate_fn_is_planned_only_whole_batches_within_the_budget():
    assert [len(batch) for batch in plan(3200, 32, 127, collate_fn=list)] == [32] * 3
    assert [len(batch) for batch in plan(3200, 32, 64, collate_fn=list)] == [32] * 2
    assert plan(3200, 32, 1, collate_fn=list) == [list(range(32))]
    assert len(plan(3200, None, 10)) == 10


@pytest.mark.parametrize(
    ("length", "size", "budget", "sizes", "distinct"),
    [
        (10, 4, None, [4, 4, 4], 10),
        (10, 4, 10, [4, 4, 4], 10),
        (1000, 4, 11, [4, 4], 8),
        (1000, 4, 1, [4], 4),
        (3, 4, 9, [3], 3),
        (2, None, 9, [1, 1], 2),
    ],
)
def test_a_shuffle_is_planned_as_full_batches(length, size, budget, sizes, distinct):
    batches = plan(length, size, budget, shuffle=True)
    indices = set(itertools.chain(*batches))
    assert ([len(batch) for batch in batches], len(indices)) == (sizes, distinct)
    assert (min(indices), max(indices)) == (0, length - 1)


def test_a_shuffle_that_drops_its_only_batch_has_none_and_ranks_cover_everything():
    assert plan(3, 4, 9, shuffle=True, drop_last=True) == []
    assert len(plan(4, 4, 9, shuffle=True, drop_last=True)) == 1
    rank = data.DistributedSampler(range(4), 2, 0, shuffle=False)
    assert sorted(itertools.chain(*plan(4, 2, 9, sampler=rank))) == [0, 1, 2, 3]


def test_only_a_sampler_of_the_users_own_is_run_and_not_for_ever():
    in_order = data.SequentialSampler(range(4))
    own = type("Own", (data.BatchSampler,), {})(in_order, 2, False)
    assert gives_every_index(DataLoader(range(4), 2)) and gives_every_index(DataLoader([1], None))
    assert not gives_every_index(DataLoader(range(4), batch_sampler=own))
    assert not gives_every_index(DataLoader(range(4), None, sampler=own))
    loader = DataLoader(range(4), None, sampler=range(2500))
    assert draw_batches(loader, read_setup(loader), 9)[-1] == [1999]
    assert draw_batches(loader, read_setup(loader), None)[-1] == [2499]


@pytest.mark.parametrize(("length", "second"), [(64, [4, 5, 6, 7]), (65, [64])])
def test_up_to_64_samples_are_read_in_order(length, second):
    assert plan(length, 4, 256)[1] == second


def test_a_budget_that_just_covers_the_dataset_leaves_nothing_out():
    assert sorted(itertools.chain(*plan(100, 20, 100))) == list(range(100))
    assert [len(batch) for batch in plan(100, 20, 99)] == [20, 8, 8, 8, 8]


def test_a_full_scan_goes_in_order_however_long_it_is():
    assert list(itertools.chain(*plan(99, 4, None))) == list(range(99))


@pytest.mark.parametrize(("size", "sizes"), [(7, [7, 7]), (8, [8, 8]), (9, [9, 8])])
def test_a_batch_of_more_than_eight_is_cut_down_unless_it_is_the_first(size, sizes):
    assert [len(batch) for batch in plan(100 * size, size, 20)] == sizes


@pytest.mark.parametrize(("budget", "count"), [(3, 1), (4, 2), (5, 2), (6, 3)])
def test_the_last_batch_comes_second_if_the_budget_has_room(budget, count):
    batches = plan(2000, 2, budget)
    assert len(batches) == count
    assert batches[:2] == [[0, 1], [1998, 1999]][:count]


def test_the_room_between_the_ends_is_shared_out_evenly():
    _, _, *between = plan(3_200_000, 8, 8 + 8 + 32 * 8)
    assert sorted(batch[0] // 100_000 for batch in between) == list(range(32))


def test_so_is_any_beginning_of_the_plan_in_case_time_runs_out():
    _, _, *between = plan(1_000_000, None, 202)
    assert len({index // 125_000 for (index,) in between[:8]}) >= 7
    assert len({index // 50_000 for (index,) in between[:34]}) == 20


def test_a_shuffle_is_spread_over_the_whole_dataset():
    _, _, *between = itertools.chain(*plan(100_000, 5, 10, shuffle=True))
    tenths = [index // 10_000 for index in between]
    assert len(set(tenths)) == 8
    assert min(tenths[:3]) < 3 and max(tenths[:3]) > 4


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_plan_is_the_same_every_time(shuffle):
    random.seed(1)
    first = plan(9999, 4, 40, shuffle=shuffle)
    random.seed(2)
    assert plan(9999, 4, 40, shuffle=shuffle) == first


def test_no_batch_is_larger_than_an_epoch():
    few = data.RandomSampler(range(6), num_samples=2)
    assert [len(batch) for batch in plan(6, 4, 9, sampler=few)] == [2, 2, 2]
    assert plan(6, 4, 9, sampler=few, drop_last=True) == []


def test_an_empty_dataset_or_sampler_has_no_plan():
    assert plan(0, 4, 9) == []
    assert plan(0, 4, 9, sampler=data.DistributedSampler([], 2, 0)) == []
    assert plan(9, None, 9, drawn=[]) == []


@pytest.mark.parametrize(("budget", "count"), [(None, 50), (12, 3), (11, 2), (1, 2)])
def test_an_index_that_is_a_list_counts_as_that_many_samples(budget, count):
    drawn = [[[start, start + 1, start + 2, start + 3]] for start in range(50)]
    assert len(plan(99, None, budget, drawn)) == count


def test_a_loader_that_batches_counts_each_index_once_even_if_it_is_a_list():
    drawn = [[[start, start + 1]] for start in range(6)]
    assert plan(99, 1, 6, drawn) == drawn


def test_a_samplers_batches_are_drawn_as_lists():
    batched = DataLoader(range(4), batch_sampler=[(3, 1), (2,)])
    assert draw_batches(batched, read_setup(batched), 9) == [[3, 1], [2]]
    assert not gives_every_index(DataLoader(range(4), 2, sampler=[3, 1]))


@pytest.mark.parametrize(("length", "is_slow"), [(2_000_000, False), (2_000_001, True)])
def test_shuffling_over_two_million_indices_between_ranks_is_slow(length, is_slow):
    rows = range(length)
    assert (
        is_slow_to_shuffle(DataLoader(rows, sampler=data.DistributedSampler(rows, 2, 0))) is is_slow
    )
    assert not is_slow_to_shuffle(DataLoader(rows, shuffle=True))


def orders(sampler):
    loader = DataLoader(range(9), None, sampler=sampler)
    return two_orders(loader, read_setup(loader))


class Turning(list):
    def __iter__(self):
        self.reverse()
        return iter(self[:])

    def __deepcopy__(self, memo):
        return Turning(self[:])


def test_two_epochs_are_drawn_from_a_copy_of_the_sampler():
    assert orders(Turning([1, 2])) == [[2, 1], [1, 2]]
    once = iter([1, 2])
    assert orders(once) == [[1, 2], []]
    assert list(once) == [1, 2]
    assert orders(index for index in [1, 2]) == []  # A generator cannot be copied.


def test_indices_of_any_kind_are_made_comparable():
    sampler = [torch.tensor(3), "key", [1, 2], torch.tensor([1, 2])]
    assert orders(sampler)[0] == [3, "key", "[1, 2]", "[1, 2]"]


def test_a_single_list_of_indices_is_planned_too():
    assert plan(9, None, 9, drawn=[[[3, 1]]]) == [[[3, 1]]]
