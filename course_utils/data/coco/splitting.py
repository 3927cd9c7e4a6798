"""Split the images of a COCO file: by their content, or by group where they come in groups."""

import re
from pathlib import Path

from course_utils.data.splits import (
    choose_rows,
    find_copies,
    find_groups,
    group_key,
    is_held_out,
    listed_test_names,
    sample_rows,
)

# Roboflow exports several augmented versions of a photo, each named PHOTO.rf.HASH.jpg.
ROBOFLOW_VERSIONS = r"([^/]+)\.rf\.[0-9a-f]{32}\.\w+$"


def _rows_by_group(groups: list[str], files: list[str], split: str) -> list[int]:
    held_out = {row for row, group in enumerate(groups) if is_held_out(group_key(group))}
    if split == "train":
        return [row for row in range(len(groups)) if row not in held_out]
    for copies in find_copies(files):
        if not held_out.issuperset(copies):  # One of them is trained on, so none is scored.
            held_out.difference_update(copies)
    return sorted(held_out)


def choose_images(
    folder: Path,
    names: list[str],
    files: list[str],
    split: str | None,
    limit: int | None,
    groups: str | None,
) -> tuple[list[int], str]:
    """The positions in `names` of the images to use, and how they were chosen, in words.

    Args:
        folder: The folder of the COCO file.
        names: Each image's name in that file.
        files: Where each image is.
        split: As in `load_detection`.
        limit: As in `load_detection`.
        groups: As in `load_detection`.
    """
    if split is None:
        return choose_rows(folder, names, None, limit=limit), "none"
    if groups is None and all(re.search(ROBOFLOW_VERSIONS, name) for name in names):
        groups = ROBOFLOW_VERSIONS
    if groups is None:
        rows = choose_rows(folder, names, split, paths=files, limit=limit)
        is_listed = listed_test_names(folder) is not None
        return rows, f"{split}, by {'a fixed list' if is_listed else 'the content of each image'}"

    group_names = find_groups(names, groups)
    count = len(set(group_names))
    rows = _rows_by_group(group_names, files, split)
    if not rows:
        raise ValueError(
            f"{folder} has too few groups of images for a {split} split. About one group in five "
            f"is held out, and of these {count} none is left for {split}. Add more."
        )
    return sample_rows(rows, limit), f"{split}, by {count:,} groups, such as {group_names[0]}"
