"""The limits on an answer, read from a pretend clock and a pretend gauge of memory."""

import itertools
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import mock

import psutil
import pytest
from torch.utils.data import DataLoader

from course_utils.teaching import check, limits
from course_utils.teaching.exercise import listed, run
from course_utils.teaching.limits import Runaway, limited

MEGABYTE = 2**20
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limit")


class Machine:
    def __init__(self):
        self.seconds = 1000
        self.megabytes = 300
        self.looks = 0

    def clock(self):
        self.looks += 1
        return self.seconds

    def spend(self, seconds=0, megabytes=0):
        """Use these up, and keep busy until the watcher has seen it and had time to act."""
        self.seconds += seconds
        self.megabytes += megabytes
        enough = self.looks + 2
        while self.looks < enough:
            threading.Event().wait(0.001)
        return "finished"


@pytest.fixture
def machine(monkeypatch):
    machine = Machine()
    monkeypatch.setattr(limits, "_deadline", 0.0)  # Whatever an earlier check left there.
    monkeypatch.setattr(limits, "monotonic", machine.clock)
    monkeypatch.setattr(limits, "_memory_in_use", lambda: machine.megabytes * MEGABYTE)
    return machine


def test_an_answer_may_take_ten_seconds_and_500_megabytes(machine):
    with limited():
        assert machine.spend(seconds=10, megabytes=500) == "finished"


@pytest.mark.parametrize(
    ("spent", "reason"),
    [
        ({"seconds": 10.1}, "was still running after 10 seconds"),
        ({"megabytes": 501}, "kept taking more memory"),
    ],
)
def test_an_answer_that_takes_more_is_stopped(machine, spent, reason):
    handler = signal.getsignal(signal.SIGINT)
    verdict = check("00-count", lambda images: machine.spend(**spent))
    assert f"Your answer {reason}, so it was stopped." in str(verdict)
    assert signal.getsignal(signal.SIGINT) is handler
    assert check("00-count", len)


def test_each_call_and_each_loop_has_its_own_ten_seconds(machine):
    with limited():
        machine.spend(seconds=9)
        assert run(machine.spend, 9) == "finished"
        assert listed(map(machine.spend, [9])) == ["finished"]


def test_an_answer_cannot_swallow_the_stop(machine):
    with pytest.raises(Runaway), limited():
        with suppress(BaseException):
            machine.spend(seconds=11)
        with suppress(Exception):
            machine.spend()


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="Windows cannot wake it")
def test_an_answer_that_waits_for_ever_is_woken(machine):
    with pytest.raises(Runaway), limited():
        machine.seconds += 11
        threading.Event().wait()


def test_on_windows_an_answer_is_stopped_without_pthread_kill_or_a_cap(machine, monkeypatch):
    monkeypatch.delattr(signal, "pthread_kill", raising=False)
    monkeypatch.setitem(sys.modules, "resource", None)  # Importing it now fails.
    monkeypatch.setattr(sys, "platform", "win32")
    assert check("00-count", len)
    assert "still running" in str(check("00-count", lambda _: machine.spend(seconds=11)))
    assert "more memory" in str(check("00-count", lambda _: machine.spend(megabytes=501)))


def test_the_learners_own_interrupt_still_interrupts(machine):
    with pytest.raises(KeyboardInterrupt):
        check("00-count", lambda _: signal.raise_signal(signal.SIGINT))


def test_another_thread_can_check_too():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(check, "00-count", len).result()


@on_linux
@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_one_huge_allocation_is_refused_during_a_check_only(machine, start_by, start_method):
    start_by(start_method)
    with limited():  # bytes() reserves its zeros without touching them, so this costs nothing.
        assert len(bytes(800 * MEGABYTE)) == 800 * MEGABYTE
    with pytest.raises(Runaway, match="kept taking more memory"), limited():
        bytes(2400 * MEGABYTE)
    assert len(bytes(2400 * MEGABYTE)) == 2400 * MEGABYTE


@on_linux
@pytest.mark.parametrize(("room", "kept"), [(600, True), (5000, False)])
def test_a_cap_that_is_already_set_is_lowered_and_never_raised(machine, room, kept):
    import resource

    usual = resource.getrlimit(resource.RLIMIT_DATA)
    own = (psutil.Process().memory_info().data + room * MEGABYTE, usual[1])
    resource.setrlimit(resource.RLIMIT_DATA, own)
    try:
        with limited():
            during = resource.getrlimit(resource.RLIMIT_DATA)
        after = resource.getrlimit(resource.RLIMIT_DATA)
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, usual)
    assert during == own if kept else during < own
    assert after == own


@pytest.mark.parametrize(
    ("id", "answer"),
    [
        ("08-share", lambda *_: itertools.count()),
        ("08-epochs", lambda *_: itertools.repeat([1])),
        ("09-fifth", lambda rows: DataLoader(rows, 8, sampler=itertools.repeat(0))),
    ],
)
def test_a_result_that_never_ends_gets_a_verdict(machine, id, answer):
    assert "gave more than 2,000 items" in str(check(id, answer))


@on_linux
def test_the_cap_leaves_1000_megabytes_above_what_is_reserved_already(machine, monkeypatch):
    import resource

    reserved = mock.Mock(data=300 * MEGABYTE)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: reserved)
    monkeypatch.setattr(resource, "getrlimit", lambda _: (resource.RLIM_INFINITY,) * 2)
    monkeypatch.setattr(resource, "setrlimit", mock.Mock())
    with limited():
        cap = (1300 * MEGABYTE, resource.RLIM_INFINITY)
        resource.setrlimit.assert_called_once_with(resource.RLIMIT_DATA, cap)


def test_no_watcher_outlives_its_check_and_a_late_stop_is_ignored(machine):
    threads = set(threading.enumerate())
    with limited():
        handler = signal.getsignal(signal.SIGINT)
    assert set(threading.enumerate()) <= threads
    try:
        handler(signal.SIGINT, None)
    except KeyboardInterrupt:
        pytest.fail("A stop that came as the answer finished was taken for a Ctrl-C.")
