"""What a forked process inherits and must not use: file positions, workers and dead threads."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from torch.utils.data import DataLoader
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter as WorkerIterator

DESCRIPTORS = "/proc/self/fd"


class WorkersAreBusy(BaseException):
    """Not an Exception, so that it is never taken for a fault of the user's."""


class OpenFile(NamedTuple):
    name: str
    size: int
    position: int


def file_positions() -> dict[int, OpenFile]:
    """Each open regular file, by the number of its descriptor. Empty except on Linux."""
    if not os.path.isdir(DESCRIPTORS):
        return {}
    found = {}
    for number in map(int, os.listdir(DESCRIPTORS)):
        with suppress(OSError):  # The listing's own descriptor is closed by now.
            status = os.fstat(number)
            if stat.S_ISREG(status.st_mode):
                name = os.path.basename(os.readlink(f"{DESCRIPTORS}/{number}"))
                position = os.lseek(number, 0, os.SEEK_CUR)
                found[number] = OpenFile(name, status.st_size, position)
    return found


def own_file_positions() -> None:
    """Open each readable file afresh, so that reading does not move the parent's position."""
    import fcntl  # Not at the top: Windows has none.

    for number, file in file_positions().items():
        flags = fcntl.fcntl(number, fcntl.F_GETFL)
        if flags & os.O_ACCMODE == os.O_WRONLY:
            continue
        with suppress(PermissionError):
            fresh = os.open(f"{DESCRIPTORS}/{number}", flags & (os.O_ACCMODE | os.O_APPEND))
            os.lseek(fresh, file.position, os.SEEK_SET)
            os.dup2(fresh, number)
            os.close(fresh)


def disown_workers() -> None:
    """Workers that the parent started serve the parent: take no batch, and send no stop."""
    start = DataLoader.__iter__
    fetch = WorkerIterator._next_data
    stop = WorkerIterator._shutdown_workers
    kept_alive = []

    def inherited(iterator: Any) -> bool:
        workers = getattr(iterator, "_workers", ())
        return any(worker._parent_pid != os.getpid() for worker in workers)

    def start_afresh(loader: DataLoader) -> Any:
        if inherited(loader._iterator):
            loader._iterator = None
        return start(loader)

    def fetch_own(iterator: Any) -> Any:
        if inherited(iterator):
            raise WorkersAreBusy
        return fetch(iterator)

    def stop_own(iterator: Any) -> None:
        if inherited(iterator):
            # torch still knows it by its id, and would refuse a new iterator that got the same.
            kept_alive.append(iterator)
        else:
            stop(iterator)

    DataLoader.__iter__ = start_afresh  # type: ignore[method-assign, assignment]
    WorkerIterator._next_data = fetch_own  # type: ignore[method-assign, assignment]
    WorkerIterator._shutdown_workers = stop_own  # type: ignore[method-assign, assignment]


def disown_fork_server() -> None:
    """The parent's fork server is not this process's child. Workers here need one of their own."""
    from multiprocessing import forkserver  # Not at the top: Windows has none.

    server: Any = forkserver._forkserver  # type: ignore[attr-defined]
    preloaded = server._preload_modules
    server.__init__()
    server.set_forkserver_preload(preloaded)


def revive_thread_pools() -> None:
    """A pool's threads do not survive a fork. Start new ones here, but not in workers."""
    submit = ThreadPoolExecutor.submit
    probe_pid = os.getpid()

    def submit_to_living(pool: Any, /, *args: Any, **kwargs: Any) -> Any:
        lost_threads = any(not thread.is_alive() for thread in pool._threads)
        if lost_threads and os.getpid() == probe_pid:
            unused = ThreadPoolExecutor()  # Its settings are not taken: the pool keeps its own.
            for name in ("_threads", "_work_queue", "_idle_semaphore", "_shutdown_lock"):
                setattr(pool, name, getattr(unused, name))
        return submit(pool, *args, **kwargs)

    ThreadPoolExecutor.submit = submit_to_living  # type: ignore[method-assign]
