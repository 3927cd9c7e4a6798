"""The probes of `profile`, run in this process on a clock that only the tests move."""

import itertools
from unittest.mock import Mock

import pytest
import torch
from torch.utils.data import DataLoader, Subset, TensorDataset
from torchvision import transforms as v1
from torchvision.transforms import v2

from course_utils.diagnosis.observations import Breakdown, Examined, Expected, KeptBatch
from course_utils.diagnosis.probes import isolation, pulse
from course_utils.diagnosis.probes.wrapping import as_loader
from course_utils.profiling import probes, trials
from course_utils.profiling.clock import gpus_in_use, time_when_idle
from course_utils.profiling.report import hotspots_from
from tests.diagnosis.cases import Restarts, Scheduled, Streamed, fail_at, made, streamed
from tests.diagnosis.probes.helpers import of_kind


def probe_lines(loader, keep=False, **options):
    return list(probes.probe_lines(loader, keep, **options))


def timed(loader):
    """The seconds and the number of the batches after the first, or of all that there was."""
    (found,) = of_kind(probe_lines(loader), probes.Lines)
    if found.batches > 1:
        return found.later.total(), found.batches - 1
    return found.first.total(), found.batches


def first_batch(loader):
    (found,) = of_kind(probe_lines(loader), probes.Lines)
    return found.first


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("length", "each", "options", "seconds", "batches"),
    [
        (999, 1 / 8, {}, 2.5, 5),  # Three seconds after the first, less an unfinished batch.
        (10, 1 / 8, {}, 0.75, 2),
        (8, 1 / 8, {"drop_last": True}, 0.5, 1),
        (7, 1 / 8, {"drop_last": True}, 0.5, 1),
        (12, 1 / 8, {"drop_last": True}, 1, 2),
        (4, 1 / 8, {}, 0.5, 1),
        (999, 2, {}, 6, 0),  # Twice as long for a first batch, which does not come.
    ],
)
def test_how_much_is_timed(costing, stream, length, each, options, seconds, batches):
    loader = made(costing(each), length=length, **options)
    if stream:
        loader = streamed(map, costing(each), range(length), **options)
    assert timed(loader) == (seconds, batches)


def test_the_first_batch_is_kept_if_asked_for_as_the_loader_makes_it():
    def first(loader, keep=True):
        return [kept.batch for kept in of_kind(probe_lines(loader, keep), KeptBatch)]

    class Whole(list):
        def __getitems__(self, indices):
            return f"whole {indices}"

    assert first(made(abs, collate_fn=list)) == [[0, 1, 2, 3]]
    assert first(made(abs, batch_size=None)) == first(DataLoader(Streamed(range, 2), None)) == [0]
    assert first(DataLoader(Whole([1]), collate_fn=str)) == ["whole [0]"]
    assert first(made(abs), keep=False) == []


def test_a_stream_that_is_its_own_iterator_is_not_wound_back(monkeypatch):
    readings = itertools.count()
    monkeypatch.setattr(probes, "perf_counter", lambda: next(readings) / 100)
    assert timed(DataLoader(Restarts(), 4)) == (0, 2)


def test_the_progress_bar_follows_the_time(costing):
    updates = probe_lines(made(costing(0.75), length=2))
    assert of_kind(updates, Expected) == [(30,)]
    assert [ticks for (ticks,) in of_kind(updates, Examined)] == list(range(1, 16))


def test_a_fresh_python_warms_up_off_the_clock(monkeypatch, costing):
    imports = iter([costing(99)])
    loader = made(lambda i: next(imports, costing(0.25))(i), length=4)
    monkeypatch.setattr(probes.copying, "pack", lambda _, file: file.write(b"loader"))
    monkeypatch.setattr(probes.packing, "unpack", lambda file: {b"loader": loader}[file.read()])
    monkeypatch.setattr(isolation, "is_fresh_python", lambda: True)
    assert timed(loader) == (1, 1)


def test_a_loader_that_is_no_copy_keeps_its_sampler_and_is_not_raced():
    sampler = iter([0, 1])
    loader = made(abs, sampler=sampler)
    assert of_kind(probe_lines(loader, once=True), probes.Lines)
    assert list(trials.probe_speed(loader, 0, once=True)) == []
    assert list(sampler) == [0, 1]


@pytest.mark.parametrize("library", [v1, v2])
def test_the_transform_inside_a_compose_is_named_while_it_runs(clock, costing, library):
    steps = library.Compose([library.RandomApply([library.Lambda(costing(0.375))], p=1)])

    def sample(index):
        image = steps(torch.ones(1))
        clock.time += 0.125
        return image

    seconds = first_batch(made(sample, length=4))
    found = [(spot.share, spot.transform, spot.function) for spot in hotspots_from(seconds)]
    assert found == [(0.75, "Lambda", "spend"), (0.25, None, "sample")]


def test_a_librarys_line_is_charged_only_where_none_of_the_users_is_running():
    def functions(dataset):
        seconds = first_batch(DataLoader(dataset))
        return {tuple(function for _, _, function in stack) for stack, _ in seconds}

    rows = Subset(TensorDataset(torch.ones(1)), [0])
    assert functions(rows) == {(), ("__iter__",), ("default_collate",)}  # The sampler's.
    collating = made(lambda i: torch.utils.data.default_collate([i])).dataset
    in_the_dataset = [stack for stack in functions(collating) if "__getitem__" in stack]
    assert max(in_the_dataset, key=len) == ("__getitem__", "<lambda>")


def test_a_failure_is_a_breakdown():
    loader = made(fail_at, 0)
    for updates in (probe_lines(loader), trials.probe_speed(loader, 0)):
        assert [failure.kind for (failure,) in of_kind(updates, Breakdown)] == ["ValueError"]


def test_the_clock_waits_for_the_gpus_in_use_and_no_others(monkeypatch, clock):
    def finish(device):
        clock.time += 1

    monkeypatch.setattr(torch.accelerator, "synchronize", finish)
    assert time_when_idle(map(torch.device, ["cpu", "cuda:1", "mps"])) == 2
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert gpus_in_use() == [torch.device("mps")]
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "memory_allocated", [0, 0, 512].__getitem__)
    assert [gpu.index for gpu in gpus_in_use()] == [0, 2]


def lines_of(loader, **options):
    (found,) = of_kind(probe_lines(loader, **options), probes.Lines)
    return found


def test_a_stream_that_is_not_batched_gives_a_batch_for_each_sample():
    assert lines_of(DataLoader(Streamed(range, 3), None)).batches == 3


def test_an_epochs_length_is_asked_for_or_else_counted(costing):
    assert lines_of(made(costing(1), length=400)).epoch_batches == 100
    assert lines_of(as_loader(Slow(costing(2)))).epoch_batches == 50
    assert lines_of(streamed(range, 9)).epoch_batches == 3
    assert lines_of(streamed(map, costing(1), range(400))).epoch_batches is None


class Slow:
    def __init__(self, spend):
        self.spend = spend

    def __len__(self):
        return 50

    def __iter__(self):
        return map(self.spend, range(50))


@pytest.mark.parametrize(
    ("length", "once", "seconds"), [(5, False, 1), (4, False, 0), (5, True, 0)]
)
def test_the_next_epochs_first_batch_is_timed_on_a_copy_with_two_batches(
    costing, length, once, seconds
):
    found = lines_of(made(costing(0.25), length=length), once=once)
    assert (found.first.total(), found.next_epoch.total()) == (1, seconds)


@pytest.mark.parametrize(("pause", "seconds"), [(5.9, 5.9), (6, 0)])
def test_it_is_given_up_after_six_seconds(monkeypatch, clock, pause, seconds):
    def steps():
        clock.time += pause
        yield probes._SAMPLE
        yield "batch"

    monkeypatch.setattr(pulse, "listeners", [Mock()])
    assert probes._time_next_epoch(steps()).total() == pytest.approx(seconds)
    clock.time = 100
    assert probes._time_next_epoch(iter([probes._SAMPLE])).total() == 0
    assert pulse.listeners[0].call_count == 2


def test_a_second_epoch_that_fails_is_no_breakdown():
    epochs = [range(8)]
    assert lines_of(streamed(epochs.pop)).batches == 2


@pytest.mark.parametrize(("once", "workers"), [(False, 0), (True, 1)])
def test_only_a_copy_loses_its_workers_and_its_shared_epoch(once, workers):
    inner = DataLoader(Scheduled(shared=True), num_workers=1)
    shared = inner.dataset.level
    probe_lines(as_loader(Streamed(lambda _: [], inner)), once=once)
    assert (inner.num_workers, inner.dataset.level is shared) == (workers, once)


def test_rows_are_judged_by_the_time_of_a_later_batch(monkeypatch, costing):
    monkeypatch.setattr(probes, "row_by_row", lambda _loader, _setup, seconds: ("rows", seconds))
    assert probe_lines(made(costing(1 / 8)))[-1] == ("rows", 0.5)


def test_the_warming_up_is_done_on_a_copy(monkeypatch):
    monkeypatch.setattr(isolation, "is_fresh_python", lambda: True)
    fetched = []
    probe_lines(made(lambda i: fetched.append(i) or i, length=1))
    assert fetched == [0]
