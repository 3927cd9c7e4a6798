"""`profile` from end to end. The clock is the fake one of conftest.py."""

import itertools
import random
import sys
import threading

import pytest
import torch
from torch.utils.data import get_worker_info

from course_utils import profile, profiling
from course_utils.diagnosis.probes import isolation
from course_utils.profiling import trials
from tests.diagnosis.cases import FORKED, PERSISTENT, fail_at, made, streamed
from tests.diagnosis.probes.helpers import way_to_hang
from tests.kernels import run_cells

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cases use forked workers")
ONE_WORKER = FORKED | {"num_workers": 1}


@pytest.fixture(autouse=True)
def steady(monkeypatch):
    """In a trial, a batch comes every quarter of a second."""
    readings = itertools.count()
    monkeypatch.setattr(trials, "perf_counter", lambda: next(readings) / 4)


@pytest.fixture
def here(monkeypatch):
    """The probes run in this process, for tests that need no copy."""
    monkeypatch.setattr(isolation, "run", lambda probe, *_: isolation.guarded(probe))


@pytest.mark.parametrize(
    "make",
    [
        lambda sample: made(sample, length=10**9),
        lambda sample: made(abs, collate_fn=lambda batch: [sample(n) for n in batch]),
        lambda sample: streamed(map, sample, range(50)),
    ],
)
def test_the_costly_line_is_named_with_its_caller(here, clock, make):
    def search(index):
        clock.time += 0.09  # costly
        clock.time += 0.01
        return index

    def sample(index):
        return search(index)  # caller

    report = profile(make(sample))
    top = report.culprit
    assert (top.share, top.file, top.transform) == (pytest.approx(0.9), __file__, None)
    assert top.callers[0] == (__file__, sample.__code__.co_firstlineno + 1)
    assert "# costly" in str(report) and "# caller" in report._repr_html_()


def test_what_could_not_be_measured_is_said(here):
    report = profile(streamed(range, 4), abs, workers=[0])
    assert report.remarks == [
        "The speed with [0] workers.",
        "Your step against the wait, as too few batches came.",
    ]
    report = profile(streamed(lambda _: range(4), threading.current_thread()))
    assert report.remarks[0].startswith("Any sample, as reading") and report.diagnosis is None


def test_a_loader_too_slow_for_one_batch_is_no_failure(here, clock):
    def slow(index):
        clock.time += 3

    report = profile(made(slow), abs)
    assert (report.batches, report.culprit.share, report.diagnosis) == (0, 1, None)


@pytest.mark.parametrize(
    ("loader", "step", "words"),
    [
        (made(fail_at, 7), None, "Sample 7"),
        (made(abs), lambda batch: 1 / 0, "step raised"),
        (made(abs, batch_size=99, drop_last=True), None, "no batch at all"),
    ],
)
def test_a_loader_that_fails_is_handed_to_diagnose(here, loader, step, words):
    report = profile(loader, step)
    assert not report.diagnosis.ok and words in str(report)


def test_so_is_one_that_fails_only_in_a_worker():
    report = profile(made(lambda i: fail_at(bool(get_worker_info()), True), **ONE_WORKER), abs)
    assert not report.diagnosis.ok and "seven" in str(report)


def test_so_is_one_that_hangs(monkeypatch, tmp_path):
    report = profile(made(way_to_hang(monkeypatch, tmp_path)))
    assert "nothing for 8 s" in report.remarks[0]
    assert "nothing for 4 s" in str(report.diagnosis)


def test_streams_stored_data_and_random_state_are_left_alone():
    rows = iter(range(40))
    stored = torch.ones(12)
    torch_state = torch.get_rng_state()
    python_state = random.getstate()
    profile(streamed(iter, rows))
    profile(made(lambda i, x: x[i].add_(1), stored, shuffle=True), lambda _: torch.rand(1))
    assert next(rows) == 0 and (stored == 1).all()
    assert torch.equal(torch_state, torch.get_rng_state()) and python_state == random.getstate()


def test_a_bad_step_and_workers_for_another_kind_of_loader_are_refused(monkeypatch):
    monkeypatch.setattr(profiling, "measure", lambda *_: None)
    assert profile({"batch"}).diagnosis is None
    with pytest.raises(TypeError, match="function of one batch"):
        profile(made(abs), "step")
    with pytest.raises(TypeError, match="needs a DataLoader"):
        profile({"batch"}, workers=[0])


@pytest.mark.parametrize("workers", [2, [-1], ["2"], [0, 1.5]])
def test_bad_workers_are_explained(workers):
    with pytest.raises(ValueError, match=r"such as \[0, 2, 4\]"):
        profile(made(abs), workers=workers)


@pytest.mark.slow
def test_a_line_in_a_cell_is_quoted_and_stays_text():
    cell = """
from torch.utils.data import DataLoader
from course_utils import profile
class Rows(list):
    def __getitem__(self, i):
        return sum(range(10**6)) <1> 0
report = profile(DataLoader(Rows(range(8)), 2))
print(report, "&lt;1&gt;" in report._repr_html_())"""
    output = run_cells(cell)
    assert "a cell, line 5, in __getitem__: return sum(range" in output and output.endswith(
        "True\n"
    )


class Wrapped:
    def __init__(self, loader, clock):
        self.loader = loader
        self.clock = clock

    def __iter__(self):
        for batch in self.loader:
            self.clock.time += 0.01  # in the wrapper
            yield batch


def test_a_wrapper_is_timed_together_with_what_its_workers_would_do(here, clock):
    def sample(index):
        clock.time += 0.01  # in the dataset
        return index

    report = profile(Wrapped(made(sample, **PERSISTENT), clock), workers=[0])
    assert [spot.source.partition("# ")[2] for spot in report.hotspots] == [
        "in the dataset",
        "in the wrapper",
    ]
    assert list(report.speeds) == [0]


@pytest.mark.parametrize(
    ("options", "pays_again"), [({}, False), (PERSISTENT, False), (ONE_WORKER, True)]
)
def test_a_start_up_counts_only_if_every_epoch_pays_it(here, clock, options, pays_again):
    def sample(index, opened):
        if not opened:
            clock.time += 2  # opening
            opened.append(True)
        clock.time += 0.01
        return index

    report = profile(made(sample, [], **options))
    assert ("opening" in report.culprit.source) == pays_again
    assert ("Every epoch pays a start-up of 2.00 s" in str(report)) == pays_again
    assert ("persistent_workers=True" in str(report)) == pays_again


def test_a_step_is_set_against_the_wait_and_each_number_of_workers_has_three_trials(here, costing):
    report = profile(made(abs), costing(0.5), workers=[0, 0])
    assert (report.step, report.wait, report.remarks) == (0.5, 0.25, [])
    assert report.speeds[0].per_batch == [0.25] * 3


def test_numbers_of_workers_are_tried_in_rising_order(monkeypatch):
    asked = []
    monkeypatch.setattr(
        profiling, "measure", lambda _loader, _step, counts, _: asked.extend(counts)
    )
    profile(made(abs), workers=iter([8, 0, 2]))
    assert asked == [0, 2, 8]


def test_work_in_a_streams_iter_is_a_start_up(here, clock):
    def rows():
        clock.time += 1
        yield from range(8)

    assert "Do it once" in str(profile(streamed(rows)))


def test_rows_that_one_index_would_fetch_faster_are_told_of(here, costing):
    report = profile(made(lambda i: torch.tensor(costing(1e-5)(i)), length=32, batch_size=16))
    assert report.whole_batches == pytest.approx(16)
