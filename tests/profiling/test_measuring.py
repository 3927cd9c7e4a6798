"""How the probes' times become a profile. The times are given, and no probe is run."""

import sys
from collections import Counter
from unittest.mock import Mock

import pytest
import torch
from torch.utils.data import DataLoader

from course_utils.diagnosis import observations as news
from course_utils.diagnosis.gathering import Run
from course_utils.diagnosis.parts import Failure
from course_utils.diagnosis.probes.wrapping import as_loader
from course_utils.profiling import measuring
from course_utils.profiling.probes import Lines
from course_utils.profiling.report import Profile, StartUp
from course_utils.profiling.rows import RowByRow
from course_utils.profiling.trials import Trial
from tests.diagnosis.cases import Streamed
from tests.diagnosis.probes.helpers import evidence_of

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")
BROKE = news.Breakdown(Failure("Crash", ""))
KEPT = news.KeptBatch("first", [1])


def spent(**seconds):
    return Counter({((("a.py", 1, name),), None): each for name, each in seconds.items()})


def shares(report):
    return {spot.function: round(spot.share, 3) for spot in report.hotspots}


STEADY = Lines(spent(load=1), spent(load=2), spent(load=1), batches=3, epoch_batches=3)


@pytest.mark.parametrize(
    ("costs", "calls", "seconds"),
    [([1 / 64] * 99, 20, 1 / 64), ([0.125, 0.25, 0.625, 9], 4, 0.25), ([0.99, 0.01, 9], 3, 0.5)],
)
def test_a_step_is_timed_for_a_second_or_20_calls_after_a_first_that_does_not_count(
    clock, costs, calls, seconds
):
    costs = iter([64, *costs])
    given = []

    def step(batch):
        clock.time += next(costs)
        given.append(batch[0].pop())  # It may use its batch up.

    assert measuring._time_step(step, [[7]]) == pytest.approx(seconds)
    assert given == [7] * calls


def test_a_step_is_charged_for_its_own_work_on_the_gpu_and_no_earlier_work(monkeypatch, clock):
    queued = [5]

    def finish(_device):
        clock.time += sum(queued)
        queued.clear()

    monkeypatch.setattr(torch.accelerator, "synchronize", finish)
    monkeypatch.setattr(measuring, "gpus_in_use", lambda: [torch.device("cuda")])
    assert measuring._time_one_step(queued.append, 2) == 2


@pytest.mark.parametrize(
    ("pause", "each", "batches", "told"),
    [
        (0.1, 0, 9, (0.1, 0, True)),
        (0.099, 0, 9, None),
        (1, 0.5, 8, (1, 4, True)),
        (0.99, 0.5, 8, None),
        (1.25, 9, None, (1.25, None, True)),
        (1.24, 0, None, None),
    ],
)
def test_a_start_up_is_a_tenth_of_a_second_and_a_fifth_of_the_epoch(pause, each, batches, told):
    assert measuring._start_up(pause, each, batches, in_workers=True) == told


def charged(lines, fresh_workers=0):
    report = Profile()
    measuring._charge_lines(lines, fresh_workers, report)
    return report


@pytest.mark.parametrize(
    ("batches", "counted", "seconds", "function"),
    [(0, 0, 9, "first"), (1, 1, 9, "first"), (2, 1, 2, "later"), (5, 4, 2, "later")],
)
def test_the_first_batch_counts_only_if_there_is_no_other(batches, counted, seconds, function):
    report = charged(Lines(spent(first=9), spent(later=2), batches=batches))
    assert (report.batches, report.seconds, shares(report)) == (counted, seconds, {function: 1})


def test_one_batch_shows_no_start_up():
    assert charged(Lines(spent(load=1), next_epoch=spent(load=9), batches=1)).start_up is None


def test_work_that_each_epoch_repeats_is_set_against_the_rest_of_the_epoch():
    lines = Lines(spent(imports=99), spent(load=2), spent(index=7), batches=2, epoch_batches=4)
    report = charged(lines)
    assert report.start_up == StartUp(5, 8, in_workers=False)
    assert shares(report) == {"load": round(8 / 15, 3), "index": round(7 / 15, 3)}


def test_fresh_workers_each_repeat_the_first_batchs_work_and_share_the_rest():
    lines = Lines(spent(opening=9), spent(load=8), batches=3, epoch_batches=6)
    assert charged(lines, fresh_workers=3).start_up == StartUp(5, 8, in_workers=True)


def test_an_epoch_of_unknown_length_is_taken_to_last_five_seconds():
    report = charged(Lines(later=spent(load=2), next_epoch=spent(index=15), batches=2))
    assert shares(report) == {"index": 0.75, "load": 0.25}


@pytest.fixture
def probes(monkeypatch):
    """Stands in for the probes, and gives `probes.lines` or `probes.speed(workers)`."""
    probes = Mock(lines=[STEADY], asked=[], timeouts=[])
    probes.speed = Mock(return_value=[Trial(0, 0.5)])

    def on_a_copy(loader, probe, timeout, *_):
        probes.timeouts.append(timeout)
        if probe.func is measuring.probe_speed:
            records = probes.speed(probe.args[1])
        else:
            probes.asked.append((loader.num_workers, probe.args[1]))
            records = probes.lines
        observed = [record for record in records if isinstance(record, news.Observation)]
        others = [record for record in records if not isinstance(record, news.Observation)]
        return Run(evidence_of(observed), others, "fork")

    monkeypatch.setattr(measuring, "on_a_copy", on_a_copy)
    return probes


def measured(step=None, counts=(), loader=None, **options):
    report = Profile()
    loader = DataLoader([1], **options) if loader is None else as_loader(loader)
    return report, measuring.measure(loader, step, list(counts), report)


def raced(probes):
    return [call.args[0] for call in probes.speed.call_args_list]


@pytest.mark.parametrize(("step", "keep"), [(None, False), (len, True)])
def test_a_batch_is_kept_only_for_a_step(probes, step, keep):
    measured(step)
    assert probes.asked == [(0, keep)]


def test_a_sound_loader_has_its_lines_and_no_remark(probes):
    probes.lines = [STEADY, RowByRow(9)]
    report, failure = measured()
    assert (shares(report), report.whole_batches) == ({"load": 1}, 9)
    assert (report.remarks, report.wait, failure) == ([], None, None)


def test_limits_and_mishaps_become_remarks(probes):
    probes.lines = [news.Limit("any GPU"), news.Mishap("sums", Failure("KeyError", "k"))]
    report, failure = measured()
    assert report.remarks == ["Any GPU.", "The lines, as profile itself failed (KeyError: k)."]
    assert failure is None


@pytest.mark.parametrize(("ticks", "fails"), [(1, True), (2, False)])
def test_no_batch_is_a_failure_unless_the_time_went_into_making_one(probes, ticks, fails):
    probes.lines = [news.Examined(ticks), Lines()]
    _, failure = measured()
    assert failure == (Failure("Nothing", "the loader gave no batch") if fails else None)


def wrapper():
    return Streamed(zip, DataLoader([1]), DataLoader([1], num_workers=2))


def test_a_wrapper_that_cannot_be_read_is_measured_by_its_busiest_loader(probes):
    probes.lines = []
    report, _ = measured(len, loader=wrapper())
    assert probes.asked == [(0, True), (2, False)]
    assert report.remarks[0].startswith("What the wrapper adds")
    assert report.remarks[1].startswith("Your step")


@pytest.mark.parametrize(("lines", "failure"), [(STEADY, None), (BROKE, BROKE.failure)])
def test_one_that_works_or_breaks_is_not(probes, lines, failure):
    probes.lines = [lines]
    report, found = measured(loader=wrapper())
    assert (len(probes.asked), report.remarks, found) == (1, [], failure)


def test_numbers_of_workers_take_three_turns_and_one_that_gives_no_time_is_named(probes):
    probes.speed.side_effect = lambda workers: [Trial(7, 0.5)] if workers else []
    report, _ = measured(counts=[0, 2])
    assert raced(probes) == [0, 2] * 3
    assert (report.speeds[2].start_ups, report.speeds[2].per_batch) == ([7] * 3, [0.5] * 3)
    assert report.remarks == ["The speed with [0] workers."]


def test_trials_stop_at_a_breakdown_and_keep_what_they_had(probes):
    probes.speed.side_effect = lambda workers: [BROKE] if workers else [Trial(0, 0.5)]
    report, failure = measured(counts=[0, 2], num_workers=1)
    assert (raced(probes), list(report.speeds), failure) == ([0, 2], [0], BROKE.failure)


@pytest.mark.parametrize(
    ("kept", "options", "trials"),
    [
        ([], {}, []),
        ([KEPT], {}, [0]),
        ([], {"num_workers": 2}, [2]),
        ([], {"num_workers": 2, "persistent_workers": True}, []),
        ([KEPT], {"num_workers": 2, "counts": [2]}, [2, 2, 2]),
    ],
)
def test_its_own_workers_are_timed_once_for_a_step_or_a_start_up(probes, kept, options, trials):
    probes.lines = [STEADY, *kept]
    report, _ = measured(**options)
    assert raced(probes) == trials
    assert list(report.speeds) == options.get("counts", [])


@pytest.mark.parametrize(
    ("persistent", "start_up"), [(False, StartUp(2.5, 0.75, in_workers=True)), (True, None)]
)
def test_the_start_of_fresh_workers_is_what_precedes_their_first_round(
    probes, persistent, start_up
):
    probes.speed.side_effect = [[Trial(seconds, 0.25)] for seconds in (9, 3, 2)]
    report, _ = measured(counts=[2], num_workers=2, persistent_workers=persistent)
    assert report.start_up == start_up


@pytest.mark.parametrize("trial", [[], [Trial(0, 0.5)]])
def test_a_start_up_that_the_lines_show_stands_if_the_trial_shows_none(probes, trial):
    probes.lines = [Lines(spent(opening=9), spent(load=1), batches=2)]
    probes.speed.return_value = trial
    report, _ = measured(num_workers=1)
    assert report.start_up == StartUp(8, None, in_workers=True)


@pytest.mark.parametrize(
    ("workers", "cost", "wait"), [(0, 0.125, 0.5), (1, 0.125, 0.375), (1, 2, 0)]
)
def test_workers_load_during_the_step_so_the_wait_is_shorter(probes, costing, workers, cost, wait):
    probes.lines = [STEADY, KEPT]
    report, _ = measured(costing(cost), num_workers=workers)
    assert (report.step, report.wait) == (cost, wait)


@pytest.mark.parametrize(("kept", "trial"), [([KEPT], []), ([], [Trial(0, 0.5)])])
def test_a_step_needs_both_a_batch_and_a_trial(probes, kept, trial):
    probes.lines = [STEADY, *kept]
    probes.speed.return_value = trial
    report, failure = measured(len, num_workers=1)
    assert report.remarks == ["Your step against the wait, as too few batches came."]
    assert failure is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is forked")
@pytest.mark.parametrize(
    ("ours", "theirs", "timeouts"),
    [("fork", "fork", [8, 8]), ("fork", "spawn", [8, 60]), ("spawn", "fork", [60, 60])],
)
def test_a_fresh_python_may_be_silent_for_longer(probes, start_by, ours, theirs, timeouts):
    start_by(ours)
    measured(num_workers=1, multiprocessing_context=theirs)
    assert probes.timeouts == timeouts
