"""Train and test splits: fixed for the course's data, and by content for anyone else's.

A file's side depends on its own bytes, or on the name of its group, and on nothing else. So other
files never move it, and its copies lie with it. The price is that the test share is only about a
fifth, and that a very small class may have no test file.
"""

import hashlib
import os
import random
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

from course_utils.data.filenames import first_few
from course_utils.paths import course_path

# Another share or hash would move photos between the splits that people have trained on.
TEST_SHARE = 0.2
SEED = 0
SAMPLE_BYTES = 2**14  # Of a large file, this much is read at its start, its middle and its end.
CHUNK_BYTES = 2**20

FilePath = str | os.PathLike[str]


def check_split(split: str | None) -> None:
    if split not in (None, "train", "test"):
        raise ValueError(f"split must be None, 'train' or 'test', not {split!r}.")


def content_key(path: FilePath) -> bytes:
    """A hash of the file's bytes."""
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
    return digest.digest()


def split_key(path: FilePath) -> bytes:
    """A hash that all copies of a file share. It costs the same for a file of any size."""
    with open(path, "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        if size <= 3 * SAMPLE_BYTES:
            return hashlib.sha256(file.readall()).digest()
        digest = hashlib.sha256(str(size).encode())
        for start in (0, size // 2, size - SAMPLE_BYTES):
            file.seek(start)
            digest.update(file.read(SAMPLE_BYTES))
    return digest.digest()


def find_groups(
    names: Sequence[str], groups: str, expected: str = "a regular expression"
) -> list[str]:
    """The group of each name: what the first brackets of a regular expression find in it.

    Args:
        names: The paths to search.
        groups: The regular expression.
        expected: What the caller accepts as `groups`, for errors.
    """
    problem = f"groups={groups!r} must be {expected}"
    try:
        pattern = re.compile(groups)
    except re.error as error:
        raise ValueError(f"{problem} ({error}).") from None
    if not pattern.groups:
        raise ValueError(rf"{problem} with brackets around the group, like r'patient(\d+)'.")
    matches = [pattern.search(name) for name in names]
    found = [match[1] if match else "" for match in matches]
    unmatched = [name for name, group in zip(names, found, strict=True) if not group]
    if unmatched:
        raise ValueError(
            f"groups={groups!r} finds no group in {len(unmatched):,} of the paths "
            f"({first_few(unmatched)}). It must find one in each."
        )
    return found


def group_key(group: str) -> bytes:
    """A hash of a group's name."""
    return hashlib.sha256(group.encode(errors="surrogateescape")).digest()


def is_held_out(key: bytes) -> bool:
    """Whether the file or group with this key is in the test split. A fifth of all keys are."""
    return int.from_bytes(key) < TEST_SHARE * 256 ** len(key)


def equal_rows(rows: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    """Each set of two or more `rows` that have the same `key(row)`."""
    by_key = defaultdict(list)
    for row in rows:
        by_key[key(row)].append(row)
    return [same for same in by_key.values() if len(same) > 1]


def find_copies(paths: Sequence[FilePath]) -> list[list[int]]:
    """The positions in `paths` of each set of identical files. It reads as little as it can."""
    copies = []
    for same_size in equal_rows(range(len(paths)), lambda row: os.path.getsize(paths[row])):
        for similar in equal_rows(same_size, lambda row: split_key(paths[row])):
            copies += equal_rows(similar, lambda row: content_key(paths[row]))
    return sorted(copies)


def listed_test_names(folder: Path) -> set[str] | None:
    """The fixed test split of one of the course's own folders. None for any other folder."""
    listing = folder / "test_split.txt"
    is_the_courses = folder.resolve().parent == course_path("data")
    if not (is_the_courses and listing.exists()):
        return None
    return set(listing.read_text(encoding="utf-8").splitlines())


def sample_rows(
    rows: list[int], limit: int | None, labels: Sequence[Hashable] | None = None
) -> list[int]:
    """A seeded sample of at most `limit` of `rows`, in order.

    Args:
        rows: The positions to choose from.
        limit: How many to keep. None keeps all.
        labels: The class at every position. No class is then lost, if `limit` has room for all.
    """
    if limit is not None and limit < 1:
        raise ValueError(f"limit must be at least 1, not {limit}.")
    if limit is None or limit >= len(rows):
        return rows
    sample = random.Random(SEED).sample(rows, limit)
    if labels is None:
        return sorted(sample)
    # One row of each class comes first, from the sample where it has one.
    first_of_class: dict[Hashable, int] = {}
    for row in [*sample, *rows]:
        first_of_class.setdefault(labels[row], row)
    ranked = dict.fromkeys([*first_of_class.values(), *sample])
    return sorted(list(ranked)[:limit])


def choose_rows(
    folder: Path,
    names: Sequence[str],
    split: str | None,
    *,
    paths: Sequence[FilePath] | None = None,
    limit: int | None = None,
) -> list[int]:
    """The positions in `names` that belong to `split`, in order.

    Args:
        folder: Where the names start from.
        names: The files.
        split: "train", "test", or None for all.
        paths: Where each file is, if not at `folder / name`.
        limit: Keep a seeded sample of at most this many.
    """
    check_split(split)
    rows = list(range(len(names)))
    if split is not None:
        listed = listed_test_names(folder)
        if listed is not None:
            held_out = [name in listed for name in names]
        else:
            files = paths or [folder / name for name in names]
            held_out = [is_held_out(split_key(file)) for file in files]
        rows = [row for row in rows if held_out[row] == (split == "test")]
        if not rows:
            raise ValueError(
                f"{folder} has too few images for a {split} split. About one different image in "
                f"five is held out, and none of these {len(names)} fell to {split}. Add more."
            )
    return sample_rows(rows, limit)
