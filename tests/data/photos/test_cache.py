import hashlib
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import torch
from PIL import Image

from course_utils.data import photo_loader
from course_utils.data.photos import cache, framing
from tests.data.pictures import photo_folder

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")


@pytest.fixture
def load(tmp_path):
    photo_folder(tmp_path / "photos")

    def images(size=(32, 32), cache=tmp_path / "cache"):
        loader = photo_loader(tmp_path / "photos", size, 7, cache_dir=cache, device="cpu")
        return torch.cat([batch.image for batch in loader])

    return images


@pytest.fixture
def decoded(monkeypatch):
    paths, real = [], framing.read_image
    monkeypatch.setattr(
        framing, "read_image", lambda path, **kw: paths.append(path) or real(path, **kw)
    )
    return paths


def test_photos_are_decoded_once_even_by_two_loaders_at_a_time(load, decoded):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(load, [(32, 32)] * 2)
    assert torch.equal(first, second) and torch.equal(first, load()) and len(decoded) == 10


@pytest.mark.parametrize("change", ["edit", "add", "remove", "rename", "truncate", "size"])
def test_any_change_rebuilds_it(load, tmp_path, change):
    load()
    photo, (cache,) = tmp_path / "photos/a/2.png", (tmp_path / "cache").glob("*.u8")
    before, size = photo.stat(), (16, 64) if change == "size" else (32, 32)
    if change == "edit":
        Image.new("RGB", (11, 12), "red").save(photo)
        os.utime(photo, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == "add":
        Image.new("RGB", (5, 5), "red").save(photo.with_name("new.png"))
    elif change == "remove":
        photo.unlink()
    elif change == "rename":
        photo.rename(tmp_path / "photos/b/moved.png")
    elif change == "truncate":
        os.truncate(cache, 100)
    assert torch.equal(load(size), load(size, cache=None))
    assert len(list(cache.parent.glob("*.u8"))) == (2 if change == "size" else 1)


@posix
@pytest.mark.parametrize(
    ("accident", "sign"),
    [
        ("os.fsync = lambda _: os.kill(os.getpid(), 9)", ""),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))", "the decoded cache needs"),
    ],
)
@pytest.mark.slow
def test_a_killed_build_or_a_full_disk_leaves_nothing_trusted(load, tmp_path, accident, sign):
    script = f"""import os, resource
from course_utils.data import photo_loader
{accident}
list(photo_loader("photos", (32, 32), 7, cache_dir="cache", device="cpu"))"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert run.returncode and sign in run.stderr.decode()
    assert not list(tmp_path.glob("cache/*.u8"))
    assert torch.equal(load(), load(cache=None)) and not list(tmp_path.glob("cache/*.partial"))


@pytest.mark.parametrize("crop", [None, "random"])
@pytest.mark.slow
def test_memory_stays_flat_at_ten_times_the_photos(tmp_path, crop):
    def peak(count):
        (folder := tmp_path / f"{count}/a").mkdir(parents=True)
        for n in range(count):
            Image.new("RGB", (255, 255)).save(folder / f"{n}.jpg")
        options = {"crop": crop, "cache_dir": tmp_path / "cache", "device": "cpu"}
        loader = photo_loader(folder.parent, (255, 255), 8, **options)
        return max(psutil.Process().memory_info().rss for _ in loader)

    small = peak(160)
    assert peak(1600) - small < 1600 * 3 * 255 * 255 / 3


def test_a_cache_of_format_1_is_used_as_it_is(load, tmp_path, decoded):
    def digest(*lines):
        return hashlib.sha256("".join(map(ascii, lines)).encode()).hexdigest()[:16]

    files = [(str(path), path.stat()) for path in sorted(tmp_path.glob("photos/*/*"))]
    state = digest(*((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in files))
    owner = digest((str((tmp_path / "photos").resolve()), None, None))
    stored = torch.randint(256, (10, 3, 8, 6), dtype=torch.uint8)
    (tmp_path / "cache").mkdir()
    stored.numpy().tofile(tmp_path / f"cache/photos-{owner}-8x6.v1-{state}.u8")
    assert torch.equal(load((8, 6)), stored / 255) and not decoded


@pytest.mark.parametrize("crop", [None, "random"])
@pytest.mark.parametrize("odd", ["opaque", "transparent", "ten bits"])
def test_a_cache_of_format_1_is_rebuilt_only_if_its_pixels_are_wrong(
    tmp_path, monkeypatch, crop, odd
):
    def epoch(cache_dir):
        options = {"crop": crop, "seed": 0, "cache_dir": cache_dir}
        return next(iter(photo_loader(root, (12, 12), 10, **options))).image

    root = photo_folder(tmp_path / "photos")
    if odd == "ten bits":
        Image.new("I;16", (12, 12), 1000).save(root / "a/odd.png")
    else:
        Image.new("RGBA", (12, 12), (0, 0, 9, 255 if odd == "opaque" else 99)).save(
            root / "a/odd.png"
        )
    with monkeypatch.context() as older:
        older.setattr(cache, "FORMAT", 1)
        older.setattr("course_utils.data.images.visible_rgb", lambda image: image.convert("RGB"))
        epoch(tmp_path / "cache")
    assert torch.equal(epoch(tmp_path / "cache"), epoch(tmp_path / "fresh"))
    (file,) = tmp_path.glob("cache/*.u8")
    assert (".v1-" in file.name) == (odd == "opaque")


@posix
@pytest.mark.parametrize("built_before", [False, True])
@pytest.mark.parametrize(
    ("place", "mode", "expected"),
    [
        (".", 0o755, 0o644),
        (".", 0o700, 0o600),
        ("photos/b", 0o750, 0o640),
        ("photos/a/2.png", 0o600, 0o600),
    ],
)
def test_a_cache_is_no_more_readable_than_its_photos(built_before, place, mode, expected):
    umask = os.umask(0o022)
    try:
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # tmp_path itself is private.
            os.chmod(folder, 0o755)
            root = photo_folder(Path(folder, "photos"))
            if built_before:
                list(photo_loader(root, (4, 4), 10, cache_dir=Path(folder, "cache")))
            Path(folder, place).chmod(mode)
            list(photo_loader(root, (4, 4), 10, cache_dir=Path(folder, "cache")))
            (file,) = Path(folder).glob("cache/*.u8")
            assert file.stat().st_mode & 0o777 == expected
    finally:
        os.umask(umask)


def test_a_read_only_folder_serves_a_finished_cache_and_explains_a_stale_one(load, monkeypatch):
    expected = load()
    monkeypatch.setattr(cache, "FileLock", None)  # Root ignores permissions, so stand in for them.
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert torch.equal(load(), expected)
    with pytest.raises(PermissionError, match="cache is read-only"):
        load((8, 8))


@pytest.mark.parametrize("kept", [0, 10, 0.5, 0.999])
def test_a_cache_of_whole_photos_that_was_cut_short_is_rebuilt(tmp_path, kept):
    def epoch():
        options = {"crop": "random", "seed": 0, "cache_dir": tmp_path / "cache"}
        return next(iter(photo_loader(tmp_path / "photos", (8, 8), 10, **options))).image

    photo_folder(tmp_path / "photos")
    expected, (file,) = epoch(), tmp_path.glob("cache/*.u8")
    os.truncate(file, int(kept * file.stat().st_size) if kept < 1 else kept)
    assert torch.equal(epoch(), expected)
