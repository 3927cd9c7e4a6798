"""What a forked process still shares with its parent: file positions and shared memory."""

import mmap
import os
import stat
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from course_utils.diagnosis.probes.holdings import holdings

DESCRIPTORS = "/proc/self/fd"


def file_positions() -> dict[int, tuple[str, int, int]]:
    """The name, size and position of each open regular file. Empty except on Linux."""
    found = {}
    for number in map(int, os.listdir(DESCRIPTORS) if os.path.isdir(DESCRIPTORS) else ()):
        with suppress(OSError):  # The listing's own descriptor is closed by now.
            if stat.S_ISREG((status := os.fstat(number)).st_mode):
                name = os.path.basename(os.readlink(f"{DESCRIPTORS}/{number}"))
                found[number] = name, status.st_size, os.lseek(number, 0, os.SEEK_CUR)
    return found


def own_file_positions() -> None:
    """Open each readable file afresh, so that reading does not move the parent's position."""
    import fcntl

    for number, (_, _, position) in file_positions().items():
        access = fcntl.fcntl(number, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
        if access & os.O_ACCMODE != os.O_WRONLY:
            with suppress(PermissionError):
                fresh = os.open(f"{DESCRIPTORS}/{number}", access)
                os.lseek(fresh, position, os.SEEK_SET)
                os.dup2(fresh, number)
                os.close(fresh)


def own_memory(dataset: Any) -> list[str]:
    """Give `dataset` private shared tensors and memory maps. Returns those left writable."""
    left = []
    for name, value, owner in list(holdings(dataset)):
        if torch.is_tensor(value) and value.is_cpu and value.is_shared():
            value.data = value.clone().share_memory_()  # Still shared with this copy's workers.
        elif isinstance(value, np.memmap) and value.mode in ("r+", "w+"):
            if hasattr(owner, "__dict__") and isinstance(value.base, mmap.mmap) and value.filename:
                order: Any = "F" if np.isfortran(value) else "C"
                private = np.memmap(
                    value.filename, value.dtype, "c", value.offset, value.shape, order
                )
                vars(owner)[name.rpartition(".")[2]] = private
            else:
                left.append(name)
    return left
