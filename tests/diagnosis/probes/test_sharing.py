"""What a fork lets go of. Here it is done to stand-ins, in this process."""

import os
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import forkserver
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from torch.utils.data import DataLoader

from course_utils.diagnosis.probes import sharing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux is forked")


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "rows.txt").write_text("abcdef")
    return tmp_path / "rows.txt"


def test_open_files_are_listed_and_devices_are_not(rows):
    with rows.open("rb", buffering=0) as file, open(os.devnull) as device:
        file.read(2)
        found = sharing.file_positions()
        assert found[file.fileno()] == ("rows.txt", 6, 2)
        assert device.fileno() not in found


def test_a_system_that_cannot_list_them_has_none(monkeypatch, tmp_path):
    monkeypatch.setattr(sharing, "DESCRIPTORS", str(tmp_path / "missing"))
    assert sharing.file_positions() == {}


def own_only(monkeypatch, file):
    """Leaves pytest's own files alone."""
    ours = {file.fileno(): sharing.file_positions()[file.fileno()]}
    monkeypatch.setattr(sharing, "file_positions", lambda: ours)
    sharing.own_file_positions()


@pytest.mark.parametrize(("mode", "parents_position"), [("rb", 2), ("r+b", 2), ("wb", 3)])
def test_only_a_readable_file_gets_its_own_position(monkeypatch, rows, mode, parents_position):
    with rows.open(mode, buffering=0) as file, open(os.dup(file.fileno()), mode, 0) as parents:
        file.seek(2)
        own_only(monkeypatch, file)
        file.seek(1, os.SEEK_CUR)
        assert (file.tell(), parents.tell()) == (3, parents_position)


def test_a_file_still_appends_and_is_open_only_once(monkeypatch, rows):
    file_positions = sharing.file_positions
    with rows.open("a+b", buffering=0) as file:
        file.seek(0)
        own_only(monkeypatch, file)
        file.write(b"g")
        assert [opened.name for opened in file_positions().values()].count("rows.txt") == 1
    assert rows.read_text() == "abcdefg"


class Batches:
    """Stands in for a loader's iterator."""

    def __init__(self, parent):
        self._workers = [SimpleNamespace(_parent_pid=parent)]


@pytest.fixture
def torchs_own(monkeypatch):
    """Stands in for the methods that `disown_workers` wraps."""
    methods = Mock()
    monkeypatch.setattr(DataLoader, "__iter__", methods.start)
    monkeypatch.setattr(sharing, "WorkerIterator", methods.iterator)
    methods.iterator._next_data = methods.fetch
    methods.iterator._shutdown_workers = methods.stop
    sharing.disown_workers()
    return methods


def test_its_own_workers_serve_a_fork_as_usual(torchs_own):
    batches = Batches(os.getpid())
    loader = SimpleNamespace(_iterator=batches)
    assert DataLoader.__iter__(loader) is torchs_own.start.return_value
    assert loader._iterator is batches
    assert sharing.WorkerIterator._next_data(batches) is torchs_own.fetch.return_value
    sharing.WorkerIterator._shutdown_workers(batches)
    torchs_own.stop.assert_called_once_with(batches)


def test_a_loader_that_has_not_run_yet_starts_as_usual(torchs_own):
    assert DataLoader.__iter__(SimpleNamespace(_iterator=None)) is torchs_own.start.return_value
    assert sharing.WorkerIterator._next_data(None) is torchs_own.fetch.return_value


def test_the_parents_workers_are_neither_reused_nor_asked_for_a_batch(torchs_own):
    loader = SimpleNamespace(_iterator=Batches(parent=-1))
    DataLoader.__iter__(loader)
    assert loader._iterator is None
    with pytest.raises(sharing.WorkersAreBusy):
        sharing.WorkerIterator._next_data(Batches(parent=-1))


def test_they_are_not_stopped_and_their_iterator_is_kept_so_that_none_takes_its_id(torchs_own):
    batches = Batches(parent=-1)
    sharing.WorkerIterator._shutdown_workers(batches)
    kept = weakref.ref(batches)
    del batches
    assert kept() is not None
    torchs_own.stop.assert_not_called()


def test_a_fork_server_is_forgotten_but_not_what_it_preloads(monkeypatch):
    server = forkserver.ForkServer()
    server.set_forkserver_preload(["torch"])
    server._forkserver_pid = -1
    monkeypatch.setattr(forkserver, "_forkserver", server)
    sharing.disown_fork_server()
    assert (server._forkserver_pid, server._preload_modules) == (None, ["torch"])


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(ThreadPoolExecutor, "submit", ThreadPoolExecutor.submit)
    sharing.revive_thread_pools()
    local = threading.local()
    pool = ThreadPoolExecutor(1, initializer=setattr, initargs=(local, "ready", True))
    pool.is_ready = lambda: local.ready
    yield pool
    pool.shutdown(wait=False)


def lose_threads(pool):
    pool._threads = {Mock(is_alive=lambda: False)}


def test_a_pool_that_lost_its_threads_gets_new_ones_that_are_set_up_as_before(pool):
    lose_threads(pool)
    future = pool.submit(pool.is_ready)
    assert [thread.is_alive() for thread in pool._threads] == [True]
    assert future.result()


def test_a_living_pool_keeps_its_threads(pool):
    first = pool.submit(threading.current_thread).result()
    assert pool.submit(threading.current_thread).result() is first


def test_a_pool_that_was_shut_down_stays_so(pool):
    pool.shutdown()
    lose_threads(pool)
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(abs, 1)


def test_a_worker_meets_the_dead_pool_as_it_really_would(monkeypatch, pool):
    lose_threads(pool)
    monkeypatch.setattr("os.getpid", lambda: -1)
    pool.submit(abs, 1)
    assert [thread.is_alive() for thread in pool._threads] == [False]
