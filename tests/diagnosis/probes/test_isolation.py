"""How a probe is started, served and heard. No process is started here."""

import multiprocessing
import pickle
import sys
import warnings
from functools import partial
from multiprocessing.reduction import ForkingPickler
from unittest.mock import Mock

import pytest
import torch

from course_utils.diagnosis.observations import Breakdown, CudaRefused, Doing, Limit
from course_utils.diagnosis.parts import Failure
from course_utils.diagnosis.probes import copying, isolation, pulse, sharing
from tests.diagnosis.probes.helpers import Clock

FINISHED = isolation._Finished()
REBUILDING = Doing("rebuilding the loader in a fresh process")


class Pipe:
    """Holds records. A number among them is a silence until that second."""

    def __init__(self, *records):
        self.records = list(records)

    def poll(self, _seconds):
        if not isinstance(self.records[0], int):
            return True
        if isolation.monotonic.time == self.records[0]:
            self.records.pop(0)
        else:
            isolation.monotonic.time = self.records[0]
        return False

    def recv_bytes(self):
        return pickle.dumps(self.records.pop(0))

    def send_bytes(self, message):
        self.records.append(pickle.loads(message))


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(isolation, "monotonic", Clock())
    monkeypatch.setattr(pulse, "listeners", [])
    return isolation.monotonic


def heard(*records, child=None):
    return list(isolation._listen(child or Mock(), Pipe(*records, FINISHED), timeout=30))


@pytest.mark.parametrize(
    ("before", "deadline", "doing"),
    [
        ([], 90, "starting"),
        ([REBUILDING], 90, REBUILDING.what),
        ([REBUILDING, 50, Doing("sums")], 80, "sums"),
        ([Doing("sums"), 20, None], 50, "sums"),
    ],
)
def test_a_probe_has_a_minute_to_start_and_then_its_timeout_from_each_sign_of_life(
    clock, before, deadline, doing
):
    assert heard(*before, deadline) == []
    clock.time = 0
    late = Breakdown(Failure("Timeout", f"nothing for 30 s while {doing}"))
    assert heard(*before, deadline + 1, "too late") == [late]


def test_the_last_words_of_a_probe_that_died_are_heard():
    dead = Mock(is_alive=lambda: False, exitcode=7)
    crash = Breakdown(Failure("Crash", "exit code 7 while sums"))
    assert heard(Doing("sums"), "last", 1, child=dead) == ["last", crash]


def test_a_probe_that_has_finished_has_two_seconds_to_stop_its_workers():
    child = Mock()
    assert heard("record", child=child) == ["record"]
    child.join.assert_called_once_with(2)


def test_a_record_that_cannot_be_read_costs_only_itself():
    class Fragile:
        def __reduce__(self):
            return int, ("seven",)

    mishap, record = heard(Doing("sums"), Fragile(), "record")
    assert (mishap.doing, mishap.failure.kind, record) == ("sums", "ValueError", "record")


def test_an_instance_of_a_cells_class_comes_back_as_one():
    class Row: ...

    pipe = Pipe()
    isolation._send(pipe, Row())
    assert type(pipe.records[0]) is Row


def test_signs_of_life_are_a_fifth_of_a_second_apart_and_never_from_a_worker(monkeypatch, clock):
    def signs_by(second):
        clock.time = second
        pulse.beat()
        return len(pipe.records)

    pipe = Pipe()
    isolation._send_signs_of_life(pipe)
    assert [signs_by(second) for second in (0.2, 0.21, 0.4, 0.42)] == [0, 1, 1, 2]
    monkeypatch.setattr("os.getpid", lambda: -1)
    assert signs_by(9) == 2


@pytest.mark.parametrize(
    ("words", "in_a_worker", "told"),
    [("in a fork", False, [CudaRefused()]), ("in a fork", True, []), ("no driver", False, [])],
)
def test_a_refusal_of_cuda_is_told_and_still_raised(monkeypatch, words, in_a_worker, told):
    monkeypatch.setattr(torch.cuda, "_lazy_init", Mock(side_effect=RuntimeError(words)))
    pipe = Pipe()
    isolation._report_refusals_of_cuda(pipe)
    if in_a_worker:
        monkeypatch.setattr("os.getpid", lambda: -1)
    with pytest.raises(RuntimeError, match=words):
        torch.cuda._lazy_init()
    assert pipe.records == told


def test_a_failure_before_any_step_is_one_of_starting():
    (mishap,) = isolation.guarded(lambda: 1 / 0)
    assert (mishap.doing, mishap.failure.kind) == ("starting", "ZeroDivisionError")


def test_busy_workers_are_a_limit_and_no_failure():
    (limit,) = isolation.guarded(Mock(side_effect=sharing.WorkersAreBusy))
    assert isinstance(limit, Limit)


@pytest.fixture
def served(monkeypatch, start_by):
    """Serves a job in this process, and gives what was sent. What that changes is undone."""
    monkeypatch.setattr(isolation, "_silence", Mock())
    monkeypatch.setattr(isolation, "sharing", Mock())
    monkeypatch.setattr(torch, "set_num_threads", Mock())
    monkeypatch.setattr(torch.cuda, "_lazy_init", torch.cuda._lazy_init)
    monkeypatch.setattr(ForkingPickler, "reducer_override", lambda *_: NotImplemented, False)

    def serve(job, as_a_worker=False):
        pipe = Pipe()
        isolation._serve(job, pipe, as_a_worker, "spawn")
        assert isinstance(pipe.records.pop(), isolation._Finished)
        return pipe.records

    return serve


def test_a_probe_runs_on_one_thread_and_starts_workers_as_the_user_would(served, start_by, clock):
    def probe():
        clock.time += 1
        pulse.beat()
        yield multiprocessing.get_start_method()

    start_by(multiprocessing.get_all_start_methods()[-1])
    assert served(probe) == [None, "spawn"]
    torch.set_num_threads.assert_called_once_with(1)


def test_a_fork_first_lets_go_of_all_that_it_shares(served):
    served(list)
    assert {name for name, *_ in isolation.sharing.mock_calls} == {
        "own_file_positions",
        "disown_workers",
        "disown_fork_server",
        "revive_thread_pools",
    }


@pytest.fixture
def job(tmp_path):
    with (tmp_path / "job").open("wb") as file:
        copying.pack(partial(iter, ["record"]), file)
    return tmp_path / "job"


def in_main(function):
    function.__module__ = "__main__"
    return function


def test_a_fresh_python_sends_a_cells_code_on_to_its_workers_by_value(served, job):
    assert served(job) == [REBUILDING, "record"]
    assert pickle.loads(ForkingPickler.dumps(in_main(lambda: 7)))() == 7
    assert next(pickle.loads(ForkingPickler.dumps(iter([7])))) == 7
    with pytest.raises((AttributeError, pickle.PicklingError)):
        ForkingPickler.dumps(lambda: 7)


def test_one_that_ran_the_script_sends_code_by_name(served, job):
    served(job, as_a_worker=True)
    with pytest.raises((AttributeError, pickle.PicklingError)):
        ForkingPickler.dumps(in_main(lambda: 7))


@pytest.fixture
def context(monkeypatch):
    """Stands in for multiprocessing. Its one process sends a record, and finishes."""
    context = Mock()
    context.Pipe.return_value = (Mock(wraps=Pipe("record", FINISHED), close=Mock()), Mock())
    monkeypatch.setattr(multiprocessing, "get_context", lambda _: context)
    monkeypatch.setattr(isolation, "kill_tree", context.kill_tree)
    return context


@pytest.mark.parametrize(
    ("method", "options", "runs_script"),
    [("fork", {}, True), ("spawn", {}, False), ("spawn", {"as_a_worker": True}, True)],
)
def test_a_fresh_python_runs_the_script_only_as_a_worker(context, method, options, runs_script):
    mains = []
    context.Process().start = lambda: mains.append(sys.modules["__main__"])
    assert list(isolation.run(list, method, 30, **options)) == ["record"]
    assert (mains[0] is sys.modules["__main__"]) is runs_script


@pytest.mark.parametrize(("method", "is_fresh"), [("fork", False), ("spawn", True)])
def test_a_fresh_python_knows_itself_and_its_file_is_removed(
    monkeypatch, context, method, is_fresh
):
    list(isolation.run(list, method, 30))
    started = context.Process.call_args.kwargs
    monkeypatch.setattr(multiprocessing.current_process(), "name", started["name"])
    assert isolation.is_fresh_python() is is_fresh
    job, *_ = started["args"]
    assert not job.exists() if is_fresh else job is list


@pytest.mark.parametrize("is_alive", [True, False])
def test_nothing_is_left_running_or_open_when_the_listener_stops(context, is_alive):
    child = context.Process()
    child.is_alive.return_value = is_alive
    records = isolation.run(list, "fork", 30)
    next(records)
    records.close()
    assert context.kill_tree.called is is_alive
    child.join.assert_called_once_with()
    assert [end.close.call_count for end in context.Pipe()] == [1, 1]


def test_what_cannot_be_pickled_cannot_be_copied():
    generator = (number for number in [1])
    with pytest.raises(isolation.CannotCopy, match="cannot be copied .*generator"):
        list(isolation.run(partial(iter, generator), "spawn", 30))


@pytest.mark.filterwarnings("error:multi-threaded")
def test_pythons_warning_about_forking_beside_threads_is_not_shown(context):
    context.Process().start = partial(warnings.warn, "multi-threaded", DeprecationWarning)
    assert list(isolation.run(list, "fork", 30)) == ["record"]
