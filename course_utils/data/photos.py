"""A photo folder as a Hugging Face dataset."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from course_utils.data.folders import scan_folder
from course_utils.data.splits import choose_rows

if TYPE_CHECKING:
    import datasets


def load_photos(
    root: str | os.PathLike[str] | None = None,
    split: str | None = None,
    *,
    limit: int | None = None,
) -> datasets.Dataset:
    """A `Dataset` with an `image` and a `ClassLabel` `label`: the course's, or those in `root`.

    Each direct subfolder of `root` is a class. Photos are opened on access and keep their own
    size and mode. `limit` keeps a seeded sample of at most that many.
    """
    import datasets  # Slow to import, and not needed by the rest of this package.

    # Not load_dataset("imagefolder"), which reads splits into words such as "train" in a name.
    folder = scan_folder(root)
    rows = choose_rows(folder.root, folder.names, split, groups=folder.labels, limit=limit)
    columns = {
        "image": [str(folder.root / folder.names[row]) for row in rows],
        "label": [folder.labels[row] for row in rows],
    }
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=folder.classes)}
    return datasets.Dataset.from_dict(columns, datasets.Features(features))
