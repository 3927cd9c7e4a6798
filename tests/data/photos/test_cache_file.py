"""The cache's file: its name, its bytes, and what a build leaves behind."""

import errno
import hashlib
import os
import struct
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest

from course_utils.data.photos import cache
from course_utils.data.photos.cache import Cache, CachePlace, open_cache
from course_utils.data.photos.framing import Framing
from tests.data.stand_ins import put

SQUASHED = Framing((1, 2), None, flip=False)
WHOLE = Framing((1, 2), "random", flip=False)
WIDE = np.array([[[1, 2]], [[3, 4]], [[5, 6]]], np.uint8)
DOT = np.array([[[7]], [[8]], [[9]]], np.uint8)
DISK_FULL = OSError(errno.ENOSPC, "No space left")

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX permissions")


@pytest.fixture
def place(tmp_path):
    return CachePlace(tmp_path / "caches/pets", owner=("pets",))


@pytest.fixture
def paths(tmp_path):
    put(tmp_path, "1.png 2.png")
    return [str(tmp_path / "1.png"), str(tmp_path / "2.png")]


def two_photos():
    return [(WIDE, (1, 2)), (WIDE + 10, (1, 2))]


def never():
    pytest.fail("The photos were decoded again.")


def build(place, paths, framing=SQUASHED, decode_all=two_photos):
    """The one cache file that is there afterwards."""
    open_cache(place, paths, framing, decode_all).file.close()
    (file,) = place.folder.glob("*.u8")
    return file


def digest(*lines):
    return hashlib.sha256("".join(map(ascii, lines)).encode()).hexdigest()[:16]


@pytest.mark.parametrize(("framing", "owner"), [(SQUASHED, ("pets",)), (WHOLE, ("pets", "random"))])
def test_the_name_holds_the_owner_the_size_format_2_and_the_photos(place, paths, framing, owner):
    stats = {path: os.stat(path) for path in paths}
    states = [(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats.items()]
    file = build(place, paths, framing)
    assert file.name == f"photos-{digest(owner)}-1x2.v2-{digest(*states)}.u8"


def test_photos_of_the_targets_size_are_stored_channel_by_channel(place, paths):
    assert list(build(place, paths).read_bytes()) == [1, 2, 3, 4, 5, 6, 11, 12, 13, 14, 15, 16]


def test_whole_photos_are_stored_pixel_by_pixel_before_a_table_of_sizes(place, paths):
    file = build(place, paths, WHOLE, lambda: [(WIDE, (10, 20)), (DOT, (3, 4))])
    table = struct.pack("<8i", 1, 2, 10, 20, 1, 1, 3, 4)
    assert file.read_bytes() == bytes([1, 3, 5, 2, 4, 6, 7, 8, 9]) + table


def test_a_whole_photo_is_read_back_with_its_full_size(place, paths):
    opened = open_cache(place, paths, WHOLE, lambda: [(DOT, (3, 4)), (WIDE, (10, 20))])
    with opened.file:
        pixels, full_size = opened.reader()(1)
    assert np.array_equal(pixels, WIDE)
    assert full_size == (10, 20)


@pytest.mark.parametrize("length", [11, 13])
def test_a_file_that_is_one_byte_off_is_not_trusted(tmp_path, length):
    (tmp_path / "x.u8").write_bytes(bytes(length))
    with pytest.raises(EOFError, match="not the length"):
        Cache(tmp_path / "x.u8", 2, SQUASHED)


def test_a_cache_that_was_built_during_the_wait_for_the_lock_is_used(place, paths, monkeypatch):
    @contextmanager
    def held_by_another_process(_lock):
        monkeypatch.setattr(cache, "FileLock", nullcontext)
        build(place, paths)
        yield

    monkeypatch.setattr(cache, "FileLock", held_by_another_process)
    assert build(place, paths, decode_all=never).stat().st_size == 12


def test_the_pixels_are_on_the_disk_before_the_file_gets_its_name(place, paths, monkeypatch):
    synced = []

    def fsync(descriptor):
        synced.append((os.fstat(descriptor).st_size, list(place.folder.glob("*.u8"))))

    monkeypatch.setattr(os, "fsync", fsync)
    build(place, paths)
    assert synced == [(12, [])]


def failing(error, after=0):
    def decode_all():
        yield from [(np.zeros((3, 100, 200), np.uint8), (100, 200))] * after
        raise error

    return decode_all


@pytest.mark.parametrize(("written", "megabytes"), [(0, 0), (1, 30), (2, 30)])
def test_a_full_disk_is_told_how_much_room_all_photos_need(place, paths, written, megabytes):
    with pytest.raises(OSError, match=f"No space left: .* needs about {megabytes} MB") as raised:
        build(place, paths * 250, decode_all=failing(DISK_FULL, after=written))
    assert (raised.value.errno, raised.value.filename) == (errno.ENOSPC, str(place.folder))


@pytest.mark.parametrize(
    "error", [OSError("Cannot read 1.png"), OSError(errno.ENOENT, "Gone", "1.png"), MemoryError()]
)
def test_a_photos_error_is_left_alone_and_no_part_of_the_cache_stays(place, paths, error):
    with pytest.raises(type(error)) as raised:
        build(place, paths, decode_all=failing(error, after=1))
    assert raised.value is error
    assert {file.suffix for file in place.folder.iterdir()} <= {".lock"}


@posix
def test_a_cache_of_private_photos_is_private_while_it_is_written(place, paths):
    def decode_all():
        (partial,) = place.folder.glob("*.partial")
        assert partial.stat().st_mode & 0o777 == 0o600
        return two_photos()

    os.chmod(paths[0], 0o600)
    build(place, paths, decode_all=decode_all)


@pytest.mark.parametrize("built_here", [False, True])
def test_the_photos_permissions_are_looked_at_in_the_first_epoch_only(
    place, paths, monkeypatch, built_here
):
    if not built_here:
        build(CachePlace(place.folder, place.owner), paths)
    first = build(place, paths)
    monkeypatch.setattr(cache, "safe_mode", lambda *_: pytest.fail("They were looked at again."))
    assert build(place, paths, decode_all=never) == first


def test_someone_elses_cache_is_used_though_its_mode_cannot_be_set(place, paths, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    theirs = build(CachePlace(place.folder, place.owner), paths)
    monkeypatch.setattr(type(theirs), "chmod", refuse)
    assert build(place, paths, decode_all=never) == theirs
