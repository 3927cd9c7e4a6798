"""Train and test splits: fixed for the course's data, seeded for anyone else's."""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from course_utils.paths import course_path

TEST_SHARE = 0.2


def check_split(split: str | None) -> None:
    if split not in (None, "train", "test"):
        raise ValueError(f"split must be None, 'train' or 'test', not {split!r}.")


def choose_rows(
    folder: Path,
    names: Sequence[str],
    split: str | None,
    *,
    groups: Sequence[int] | None = None,
    limit: int | None = None,
) -> list[int]:
    """The positions in `names` that belong to `split`, in order.

    Each group (a class, say) gives a fifth of its rows to the test split, and at least one if it
    has two. `limit` then keeps a seeded sample of at most that many rows.
    """
    check_split(split)
    if limit is not None and limit < 1:
        raise ValueError(f"limit must be at least 1, not {limit}.")
    rows = list(range(len(names)))
    if split is not None:
        held_out = _held_out(folder, names, groups or [0] * len(names))
        rows = [row for row in rows if (row in held_out) == (split == "test")]
        if not rows:
            raise ValueError(
                f"{folder} has too few images for a {split} split. "
                "It takes two, and in a photo folder two of one class."
            )
    if limit is not None and limit < len(rows):
        rows = sorted(random.Random(0).sample(rows, limit))
    return rows


def _held_out(folder: Path, names: Sequence[str], groups: Sequence[int]) -> set[int]:
    if folder.resolve().parent == course_path("data"):
        listing = folder / "test_split.txt"
        if listing.exists():
            listed = set(listing.read_text(encoding="utf-8").splitlines())
            return {row for row, name in enumerate(names) if name in listed}
    members = defaultdict(list)
    for row in sorted(range(len(names)), key=names.__getitem__):
        members[groups[row]].append(row)
    rng, held_out = random.Random(0), set()
    for rows in members.values():
        if len(rows) > 1:
            held_out.update(rng.sample(rows, max(1, round(TEST_SHARE * len(rows)))))
    return held_out
