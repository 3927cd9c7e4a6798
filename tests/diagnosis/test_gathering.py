"""Which probes are run, and on what kind of copy. No process is started here."""

import io
import multiprocessing
import pickle
import sys
import threading
from unittest.mock import Mock

import pytest
from torch.utils.data import DataLoader

from course_utils.diagnosis import gathering
from course_utils.diagnosis import observations as news
from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.parts import Collation, Failure, Sample
from course_utils.diagnosis.probes import copying, isolation
from course_utils.diagnosis.probes.budgets import Request
from course_utils.diagnosis.probes.configuration import read_setup
from course_utils.diagnosis.probes.wrapping import as_loader
from course_utils.workers import script
from tests.diagnosis.cases import Made, Streamed, made, streamed
from tests.diagnosis.probes.helpers import evidence_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux is forked")


@pytest.fixture
def runs(monkeypatch, start_by):
    """Starts no process. Notes how each probe would have been run, and gives `runs.updates`."""

    def run(probe, method, timeout, as_a_worker=False):
        if probe.func is gathering.probe_shipping:
            run.shipped_by = method
            return probe()
        run.started.append((method, "as a worker") if as_a_worker else method)
        run.last = probe
        return [read_setup(probe.args[0]), *run.updates]

    run.started = []
    run.updates = []
    run.shipped_by = None
    start_by("fork")
    monkeypatch.setattr(isolation, "run", run)
    monkeypatch.setattr(script, "lacks_a_guard", lambda: False)
    monkeypatch.setattr(script, "workers_import_it", lambda: False)
    return run


CUDA = Failure("RuntimeError", "CUDA in a fork", from_cuda=True)


@pytest.mark.parametrize(
    ("update", "started"),
    [
        (news.CudaRefused(), ["fork", "spawn"]),
        (news.Breakdown(CUDA), ["fork", "spawn"]),
        (news.Scan(sampler_failure=CUDA), ["fork", "spawn"]),
        (news.Mishap("sums", CUDA), ["fork", "spawn"]),
        (Collation([Sample(0, failure=CUDA)]), ["fork", "spawn"]),
        (Collation([], failure=CUDA), ["fork", "spawn"]),
        (news.Breakdown(Failure("RuntimeError", "cannot pin", from_cuda=True)), ["fork"]),
        (news.Breakdown(Failure("KeyError", "k")), ["fork"]),
    ],
)
def test_a_fork_that_needed_cuda_is_followed_by_a_fresh_python(runs, update, started):
    runs.updates = [update]
    gathering.gather(made(abs), Request(9, 3), 600)
    assert runs.started == started


@pytest.mark.parametrize(
    ("ours", "theirs", "is_script", "started", "sending"),
    [
        ("fork", "fork", True, ["fork", "fork"], "as they are"),
        ("fork", "spawn", True, ["fork", "fork"], "as they are"),
        ("spawn", "fork", True, ["spawn", "fork"], "as they are"),
        ("spawn", "spawn", False, ["spawn", "spawn"], "by value"),
        ("spawn", "spawn", True, ["spawn", ("spawn", "as a worker")], "by value"),
    ],
)
def test_workers_are_tried_as_they_would_really_start(
    runs, monkeypatch, start_by, ours, theirs, is_script, started, sending
):
    start_by(ours)
    monkeypatch.setattr(script, "workers_import_it", lambda: is_script)
    gathering.gather(made(abs, num_workers=1, multiprocessing_context=theirs), Request(9, 3), 600)
    assert (runs.started, runs.last.args[-1]) == (started, sending)


def test_workers_that_cannot_start_are_not_tried(runs, monkeypatch):
    def tried(dataset, method="spawn"):
        runs.started.clear()
        loader = DataLoader(dataset, num_workers=1, multiprocessing_context=method)
        gathering.gather(loader, Request(9, 3), 600)
        return len(runs.started) == 2

    in_a_cell = type("Cell", (list,), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.Cell", in_a_cell, raising=False)
    assert tried([1]) and tried(Made(lambda i: i), "fork")
    assert not tried(Made(lambda i: i)) and not tried(in_a_cell([1]))
    monkeypatch.setattr(script, "lacks_a_guard", lambda: True)
    assert not tried([1])
    runs.updates = [news.Breakdown(Failure("Crash", ""))]
    assert not tried([1], "fork")


def test_a_worker_gets_a_scripts_own_classes_by_name(runs, monkeypatch, start_by):
    monkeypatch.setattr(script, "workers_import_it", lambda: True)
    mine = type("Mine", (list,), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.Mine", mine, raising=False)
    start_by("spawn")
    gathering.gather(DataLoader(mine([1]), num_workers=1), Request(9, 3), 600)
    assert type(pickle.loads(runs.last.args[-1])["dataset"]) is mine


def test_what_cannot_be_copied_is_read_in_place_unless_that_would_use_it_up(start_by):
    def gathered(loader):
        evidence = gathering.gather(loader, Request(99, 3), 600)
        return evidence.examined, [limit.split(",")[0] for limit in evidence.limits]

    start_by("spawn")
    lock = multiprocessing.get_context("spawn").Lock()
    in_place = "a copy or a second epoch: your own dataset was read"
    assert gathered(made(lambda i, _: i, threading.Lock())) == (12, [in_place])
    assert gathered(streamed(lambda _: [1], io.BufferedReader(io.BytesIO()))) == (0, ["any sample"])
    thread = threading.current_thread()
    once = made(lambda i, *_: i, thread, lock, batch_size=None, sampler=iter([0]), num_workers=1)
    assert gathered(once) == (0, ["any sample", "the epochs that workers would give"])


def test_the_step_is_run_here_on_both_batches():
    evidence = evidence_of([news.KeptBatch("first", 1), news.KeptBatch("last", 0)])
    gathering.try_step(lambda batch: 1 / batch, evidence)
    assert list(evidence.step_failures) == ["last"]


def test_each_examined_batch_moves_the_progress_bar_and_other_records_are_returned(monkeypatch):
    moves = []

    def progress(steps, label):
        for step in steps:
            moves.append((label, step))
            yield step

    monkeypatch.setattr(gathering, "progress", progress)
    evidence = Evidence()
    records = [news.Examined(4), news.Expected(9), news.Examined(8), "other", news.Examined(12)]
    assert gathering._absorb(evidence, records, "Scanning") == ["other"]
    assert (evidence.examined, moves) == (12, [("Scanning", 0), ("Scanning", 1)])


def test_a_probe_that_is_run_in_place_is_told_so(runs):
    loader = made(abs, threading.current_thread())
    run = gathering.on_a_copy(loader, lambda once: [("once", once)], 600)
    assert (run.others, run.method, runs.started) == ([("once", True)], "", [])
    assert "running thread" in run.evidence.limits[0]


@pytest.mark.parametrize(("method", "shipped_by"), [("fork", "fork"), ("spawn", None)])
def test_pickling_is_tried_in_a_fork_if_there_can_be_one(runs, start_by, method, shipped_by):
    start_by(method)
    evidence = gathering.gather(DataLoader([lambda: 0]), Request(9, 3), 600)
    assert evidence.shipping.pickle_failure and runs.shipped_by == shipped_by


def test_workers_get_the_batches_that_were_examined_and_their_records_are_kept(runs):
    runs.updates = [Collation([Sample(3), Sample(1)]), Collation([Sample(2)])]
    evidence = gathering.gather(made(abs, num_workers=1), Request(9, 3), 600)
    assert runs.last.args[2:4] == ([[3, 1], [2]], 3)
    assert len(evidence.collations) == 4


def test_a_class_that_cannot_be_sent_by_name_is_a_failure_to_pickle(runs, monkeypatch):
    monkeypatch.setattr(copying, "pack_by_name", Mock(side_effect=pickle.PicklingError))
    evidence = evidence_of([news.Shipping(defined_in_main=["Mine"])])
    gathering._try_workers(made(abs), gathering.Run(evidence, [], "spawn"), 3, 600)
    assert (evidence.shipping.pickle_failure.kind, runs.started) == ("PicklingError", [])


def test_a_fork_sends_a_scripts_classes_on_as_they_are(runs):
    evidence = evidence_of([news.Shipping(defined_in_main=["Mine"])])
    gathering._try_workers(made(abs), gathering.Run(evidence, [], "fork"), 3, 600)
    assert runs.last.args[-1] == "as they are"


def test_each_loader_inside_a_wrapper_is_examined_too_but_keeps_no_batch(runs):
    wrapper = as_loader(Streamed(zip, DataLoader(range(2)), DataLoader(range(3))))
    evidence = gathering.gather(wrapper, Request(9, 3, keep_batches=True), 600)
    assert [inner.setup.length for inner in evidence.inner] == [2, 3]
    assert runs.last.args[1] == Request(9, 3, keep_batches=False)


def compared(monkeypatch, run, training):
    monkeypatch.setattr(isolation, "run", run)
    validation = DataLoader([1])
    evidence = evidence_of([news.Setup(length=1), news.Scan(drawn=[0]), news.Mishap("old", CUDA)])
    evidence.validation = Evidence(news.Setup(length=9))
    if not isinstance(training, DataLoader):
        evidence.inner = [Evidence(news.Setup(length=2))]
    gathering.compare(as_loader(training), validation, evidence, 3, 600)
    return evidence


@pytest.mark.parametrize(("method", "leaked"), [("fork", 0), ("spawn", 1)])
def test_two_loaders_are_compared_on_a_copy(monkeypatch, start_by, method, leaked):
    start_by(method)
    overlap = news.Overlap(leaked, 2, "index")
    run = Mock(return_value=[overlap, news.Mishap("new", CUDA)])
    evidence = compared(monkeypatch, run, DataLoader([0]))
    assert evidence.overlap == overlap
    assert [mishap.doing for mishap in evidence.mishaps] == ["old", "new"]
    probe, *how = run.call_args.args
    (trained,), (held_out,), seconds = probe.args
    assert (how, seconds) == ([method, 600], 3)
    assert (trained.loader.dataset, trained.setup.length, trained.drawn) == ([0], 1, [0])
    assert (held_out.loader.dataset, held_out.setup.length, held_out.drawn) == ([1], 9, [])


def test_a_wrapper_is_compared_by_the_loader_inside_it(monkeypatch):
    run = Mock(return_value=[])
    compared(monkeypatch, run, Streamed(iter, DataLoader([5, 6])))
    (trained,), *_ = run.call_args.args[0].args
    assert (trained.loader.dataset, trained.setup.length) == ([5, 6], 2)


def test_loaders_that_cannot_be_copied_are_compared_in_place(monkeypatch):
    overlap = news.Overlap(1, 2, "index")
    monkeypatch.setattr(gathering, "probe_overlap", lambda *_, once: [overlap] if once else [])
    run = Mock(side_effect=isolation.CannotCopy)
    assert compared(monkeypatch, run, DataLoader([0])).overlap == overlap


def test_workers_are_not_tried_on_the_users_own_dataset(runs):
    with pytest.raises(isolation.CannotCopy):
        gathering._try_workers(made(abs), gathering.Run(Evidence(), [], ""), 3, 600)
