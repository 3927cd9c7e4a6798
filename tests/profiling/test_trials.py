"""Timing a loader as a whole, with some number of workers."""

import itertools
import sys

import pytest
from torch.utils.data import DataLoader

from course_utils.diagnosis.observations import Doing
from course_utils.diagnosis.probes.wrapping import as_loader
from course_utils.profiling import trials
from tests.diagnosis.cases import Scheduled, Streamed, made, streamed
from tests.diagnosis.probes.helpers import of_kind

needs_fork = pytest.mark.skipif(sys.platform == "win32", reason="it has no fork")


class Arriving:
    """Stands in for a loader whose batches come after the given gaps."""

    def __init__(self, clock, gaps):
        self.clock = clock
        self.gaps = gaps

    def __iter__(self):
        for gap in self.gaps:
            self.clock.time += gap
            yield "batch"


@pytest.mark.parametrize(
    ("workers", "gaps", "trial"),
    [
        (0, [5, 0.25, 0.25, 1, 99], [(5, 0.5)]),
        (2, [5, 3, 1, 0, 99], [(5, 0.5)]),
        (0, [5, 0.25], [(5, 0.25)]),
        (2, [5, 0], []),
        (2, [5, 1, 0.5], [(5, 0.5)]),
        (0, [], []),
    ],
)
def test_a_trial_times_whole_rounds_after_the_first(monkeypatch, clock, workers, gaps, trial):
    clock.time = 100
    monkeypatch.setattr(trials, "_with_workers", lambda *_: Arriving(clock, gaps))
    assert of_kind(trials.probe_speed(made(abs), workers), trials.Trial) == trial


@pytest.mark.parametrize(("each", "signs"), [(1 / 128, 2), (1 / 8, 6)])
def test_a_short_epoch_goes_round_and_a_trial_shows_that_it_is_alive(costing, each, signs):
    loader = made(costing(each), length=1)
    updates = list(trials.probe_speed(loader, 0))
    assert (of_kind(updates, trials.Trial), len(of_kind(updates, Doing))) == ([(each, each)], signs)


@needs_fork
@pytest.mark.parametrize(("method", "by_value"), [("fork", False), ("spawn", True)])
@pytest.mark.parametrize(("own", "prefetch"), [({}, 2), ({"prefetch_factor": 5}, 5)])
def test_a_trial_has_the_loaders_settings_but_other_workers(
    monkeypatch, start_by, method, by_value, own, prefetch
):
    loader = DataLoader(range(4), 2, pin_memory=True, timeout=9)
    if own:
        loader = DataLoader(range(4), 2, num_workers=1, persistent_workers=True, **own)
    start_by(method)
    monkeypatch.setattr(trials, "_trial", lambda twin, _: [twin])
    (twin,) = trials.probe_speed(loader, 3)
    assert (twin.num_workers, twin.prefetch_factor, twin.timeout) == (3, prefetch, 0)
    assert not twin.pin_memory and not twin.persistent_workers
    assert (twin.dataset is not loader.dataset) == by_value


@pytest.mark.parametrize(("gap", "per_batch"), [(0.6, 0.8), (0.61, 0.61)])
def test_a_trial_ends_after_more_than_six_tenths_of_a_second(clock, gap, per_batch):
    (trial,) = of_kind(trials._trial(Arriving(clock, [0, gap, 1]), 0), trials.Trial)
    assert trial.per_batch == pytest.approx(per_batch)


@pytest.mark.parametrize(
    ("gaps", "signs"),
    [([0] * 50, 1), ([0] * 51, 2), ([0, 0.1], 1), ([0, 0.11], 2), ([0, 0.11, 0], 2)],
)
def test_a_sign_of_life_comes_every_50_batches_and_after_a_long_gap(clock, gaps, signs):
    assert len(of_kind(trials._trial(Arriving(clock, gaps), 0), Doing)) == signs


@pytest.fixture
def timed(monkeypatch):
    """Gives the loader that a trial would have timed."""
    monkeypatch.setattr(trials, "_trial", lambda twin, _: [twin])
    return lambda loader, workers: next(trials.probe_speed(loader, workers))


def test_a_trial_without_workers_has_none_of_their_settings(timed):
    twin = timed(made(abs, num_workers=1), 0)
    assert (twin.num_workers, twin.prefetch_factor) == (0, None)


def test_the_first_5000_batches_go_round_and_a_stream_is_left_as_it_is(timed):
    twin = timed(DataLoader(range(9999), None), 0)
    assert list(itertools.islice(twin.sampler, 4999, 5001)) == [4999, 0]
    stream = streamed(range, 4)
    assert timed(stream, 0).batch_sampler is stream.batch_sampler


def test_the_workers_are_given_to_the_loader_inside_a_wrapper(timed):
    inner = DataLoader(range(4))
    twin = timed(as_loader(Streamed(iter, inner)), 2)
    assert (twin.num_workers, inner.num_workers) == (0, 2)


def test_a_trial_has_its_own_epoch(timed):
    dataset = Scheduled(shared=True)
    shared = dataset.level
    timed(DataLoader(dataset), 0).dataset.set_epoch(1)
    assert shared == 0


@needs_fork
@pytest.mark.parametrize(("second", "hidden"), [("fork", False), ("spawn", True)])
def test_the_script_is_hidden_if_any_worker_would_run_it_again(monkeypatch, second, hidden):
    inner = [made(abs, num_workers=1, multiprocessing_context=way) for way in ("fork", second)]
    monkeypatch.setattr(trials, "_trial", lambda *_: [sys.modules["__main__"]])
    (main,) = trials.probe_speed(as_loader(Streamed(zip, *inner)), 1)
    assert (main is not sys.modules["__main__"]) is hidden
