"""Find the image files that a COCO file lists."""

import os
import posixpath
from collections import Counter
from pathlib import Path
from unicodedata import normalize


def _likely_folders(annotations: Path) -> list[Path]:
    """Where labelling tools put the images of, say, annotations/instances_val.json."""
    here, above = annotations.parent, annotations.parent.parent
    words = annotations.stem.split("_")
    subsets = ["_".join(words[start:]) for start in range(len(words))]
    named = [base / subset for subset in subsets for base in (above / "images", above)]
    return [here, here / "images", *named, above / "images", above]


def _file_called(root: str, name: str) -> str | None:
    # macOS may write "é" as "e" plus an accent, which other systems take for a different name.
    for spelling in dict.fromkeys([name, normalize("NFC", name), normalize("NFD", name)]):
        if os.path.isfile(path := os.path.join(root, spelling)):
            return path
    return None


def _bare(name: str) -> str:
    return normalize("NFC", posixpath.basename(name))


def _paths_in(folder: Path, names: list[str]) -> list[str | None]:
    root = os.fspath(folder)
    found: list[str | None] = []
    repeats: Counter[str] = Counter()
    for name in names:
        path = _file_called(root, name)
        if path is None:
            # Some tools record a path on their own server. The bare name will do if it is unique.
            repeats = repeats or Counter(map(_bare, names))
            if repeats[_bare(name)] == 1:
                path = _file_called(root, posixpath.basename(name))
        found.append(path)
    return found


def locate_images(
    annotations: Path, names: list[str], folder: Path | None
) -> tuple[Path, list[str | None]]:
    """The image folder, and each image's path or None. Without `folder`, the likeliest is used."""
    if folder is None:
        spread = names[:: max(1, len(names) // 200)]
        candidates = [path for path in _likely_folders(annotations) if path.is_dir()]
        folder = min(candidates, key=lambda path: _paths_in(path, spread).count(None))
    return folder, _paths_in(folder, names)
