"""Whether one index for a whole batch would be faster than fetching its rows."""

from dataclasses import replace

import pytest
import torch

from course_utils.diagnosis.probes.configuration import read_setup
from course_utils.profiling.rows import row_by_row
from tests.diagnosis.cases import made


@pytest.fixture
def speed_up(clock):
    """Of a dataset whose rows take a second each, and whose whole batches take `at_once`."""

    def measure(size=16, seconds=0, at_once=(1,) * 6, row=torch.tensor, whole=None, **changes):
        costs = iter(at_once)

        def fetch(index):
            is_list = isinstance(index, list)
            clock.time += next(costs) if is_list else 1
            return (whole or row)(index) if is_list else row(index)

        loader = made(fetch, length=99, batch_size=size)
        found = row_by_row(loader, replace(read_setup(loader), **changes), seconds)
        return found.speed_up if found else None

    return measure


def test_a_batch_needs_16_rows(speed_up):
    assert (speed_up(size=15), speed_up(size=16), speed_up(size=None)) == (None, 16, None)


def test_a_row_may_take_half_a_millisecond(speed_up):
    assert (speed_up(seconds=0.008), speed_up(seconds=0.0081)) == (16, None)


def test_a_stream_or_a_collate_fn_of_the_users_is_left_alone(speed_up):
    assert speed_up(stream=True) is None
    assert speed_up(default_collate=False) is None


@pytest.mark.parametrize(("at_once", "found"), [(6, None), (5.875, 18 / 5.875), (0, None)])
def test_it_must_be_more_than_three_times_as_fast(speed_up, at_once, found):
    assert speed_up(size=18, at_once=[at_once] * 6) == found


def test_the_best_of_five_tries_counts(speed_up):
    assert speed_up(at_once=[9, 9, 9, 9, 9, 2, 1]) == 8


def pair(index):
    return torch.tensor(index), torch.tensor(index)


@pytest.mark.parametrize(
    ("row", "whole", "found"),
    [
        (pair, pair, 16),
        (pair, lambda indices: [part.numpy() for part in pair(indices)], 16),
        (pair, lambda indices: (torch.tensor(indices), -torch.tensor(indices)), None),
        (pair, torch.tensor, None),
        (str, str, None),
        (int, int, None),
    ],
)
def test_it_must_make_the_very_same_arrays(speed_up, row, whole, found):
    assert speed_up(row=row, whole=whole) == found
