"""List a photo folder in which each direct subfolder is a class."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from course_utils.paths import course_path

EXTENSIONS = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif", ".tif"}
EXTENSIONS |= {".tiff", ".avif", ".ppm", ".pgm"}
# Photos that Pillow cannot open. Passing over them without a word would lose data.
UNREADABLE = {".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
LAYOUT = """Expected one subfolder for each class:
    photos/
        cats/   a.jpg  b.png ...
        dogs/   c.jpg  d.jpg ..."""


class PhotoFolder(NamedTuple):
    root: Path
    classes: list[str]
    names: list[str]  # Relative to the root, with forward slashes.
    labels: list[int]


def _visible(folder: str | Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        shown = [e for e in entries if not e.name.startswith(".") and e.name != "__MACOSX"]
    return sorted(shown, key=lambda entry: entry.name)


def _files_below(folder: os.DirEntry[str], prefix: str = "") -> Iterator[str]:
    prefix += f"{folder.name}/"
    for entry in _visible(folder.path):
        if entry.is_dir():
            yield from _files_below(entry, prefix)
        else:
            yield prefix + entry.name


def _extension(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def scan_folder(root: str | os.PathLike[str] | None) -> PhotoFolder:
    """Find the classes and photos under `root`, or the course's own. No file is opened."""
    root = course_path("data", "photos") if root is None else Path(root).expanduser().absolute()
    if not root.is_dir():
        raise FileNotFoundError(f"{root} is not a folder. {LAYOUT}")
    found = PhotoFolder(root, [], [], [])
    loose, empty, unreadable = [], [], []
    for entry in _visible(root):
        if not entry.is_dir():
            loose += [entry.name] if _extension(entry.name) in EXTENSIONS else []
            continue
        files = list(_files_below(entry))
        photos = [name for name in files if _extension(name) in EXTENSIONS]
        unreadable += [name for name in files if _extension(name) in UNREADABLE]
        empty += [] if photos else [entry.name]
        # An empty class keeps its number, so that train/ and val/ folders agree on the labels.
        found.labels.extend([len(found.classes)] * len(photos))
        found.classes.append(entry.name)
        found.names.extend(photos)
    oddities = "; ".join(
        f"{what}: {len(names)} ({', '.join(names[:3])})"
        for what, names in {
            "photos outside any class folder, not loaded": loose,
            "HEIC or raw photos, not loaded (export them as JPEG)": unreadable,
            "class folders without photos": empty,
        }.items()
        if names
    )
    if not found.names:
        raise ValueError(f"{root} has no photos in subfolders. {LAYOUT}\n{oddities}".strip())
    if oddities:
        warnings.warn(f"{root}: {oddities}.", stacklevel=3)
    return found
