"""Decoded photos on disk, as one file of raw uint8 `[photos, 3, height, width]`.

A file's name holds a fingerprint of all that it was made from, and it gets that name only once it
is complete. So a cache is either right or not found, and deleting one is always safe.
"""

import hashlib
import math
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock

FORMAT = 1  # Raise this when decoding or the layout changes.


def _digest(lines: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for line in lines:
        digest.update(ascii(line).encode())
    return digest.hexdigest()[:16]


def _state(path: str) -> tuple[object, ...]:
    status = os.stat(path)
    # ctime too, since copying tools can put back the old mtime.
    return path, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _write(target: Path, partial: Path, blocks: Iterable[np.ndarray], size: int) -> None:
    try:
        # Plain writes: on a full disk they raise, where a memory map would crash the process.
        with partial.open("wb") as file:
            for block in blocks:
                file.write(block.data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno is not None and error.filename is None:
            reason = f"{error.strerror}: the decoded cache needs {size / 1e6:,.0f} MB"
            raise OSError(error.errno, reason, str(target.parent)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def open_cache(
    folder: Path,
    owner: object,
    paths: Sequence[str],
    size: tuple[int, int],
    decode_all: Callable[[], Iterable[np.ndarray]],
) -> BinaryIO:
    """The cache of `paths`, built from `decode_all()` first unless it is up to date.

    `owner` names the selection of photos. A new cache replaces its owner's old one at this size.
    """
    folder.mkdir(parents=True, exist_ok=True)
    stem = f"photos-{_digest([owner])}-{size[0]}x{size[1]}"
    target = folder / f"{stem}.v{FORMAT}-{_digest(map(_state, paths))}.u8"
    length = math.prod((len(paths), 3, *size))
    with FileLock(folder / f"{stem}.lock"):  # Of several training processes, one builds.
        if not (target.exists() and target.stat().st_size == length):
            for outdated in folder.glob(f"{stem}.*.u8"):
                with suppress(PermissionError):  # Windows keeps a file that is being read.
                    outdated.unlink()
            _write(target, folder / f"{stem}.partial", decode_all(), length)
        return target.open("rb")
