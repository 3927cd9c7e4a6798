"""Folders of images and masks as a torch dataset."""

import os
import shutil
import tempfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from torch.utils.data import Dataset
from torchvision import tv_tensors

from course_utils.data.filenames import printable
from course_utils.data.images import read_image
from course_utils.data.masks.given import Values, check_values, given_legend
from course_utils.data.masks.layout import Layout, masks_of_other_splits, one_folder, two_folders
from course_utils.data.masks.legend import IGNORE, Legend
from course_utils.data.masks.pairing import Pair, pair_up
from course_utils.data.masks.sides import choose_side
from course_utils.data.masks.stored import Contents, read_contents
from course_utils.data.masks.summary import Summary, meanings
from course_utils.data.masks.turning import FRAMES, find_turns, turned
from course_utils.data.masks.values import guess_legend
from course_utils.data.splits import find_copies, sample_rows
from course_utils.paths import course_path

Folder = str | os.PathLike[str]
COURSE_CLASSES = ["background", "boat", "fish", "flower", "house"]
FEWEST_CLASSES = 2  # With one, there is nothing to tell apart.


class MaskDataset(Dataset):
    """`(image, mask)` pairs. `pairs` has their files, and `classes` says what each number was.

    `summary` says how the files were read, and what each stored value was taken for.
    """

    def __init__(
        self, pairs: list[Pair], legend: Legend, turns: dict[Path, list[int]], summary: Summary
    ) -> None:
        self.pairs = pairs
        self.classes = legend.classes
        self.summary = summary
        self._legend = legend
        self._turns = turns

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> tuple[tv_tensors.Image, tv_tensors.Mask]:
        image_path, mask_path = self.pairs[index]
        image = read_image(image_path)
        mask = self._legend.read(mask_path)
        for orientation in self._turns.get(mask_path, []):
            mask = turned(mask, orientation)
        return tv_tensors.Image(image), tv_tensors.Mask(mask)


@cache
def _unpacked() -> tempfile.TemporaryDirectory[str]:
    """The course's own set. The cache keeps its folder until Python exits."""
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    shutil.unpack_archive(course_path("data", "segments.zip"), folder.name)
    return folder


def _layout(root: Folder | tuple[Folder, Folder] | None) -> Layout:
    if root is None:
        return one_folder(_unpacked().name)._replace(source="The course's generated scenes")
    if not isinstance(root, tuple | list):
        return one_folder(root)
    if len(root) != 2:
        raise ValueError(f"Give one folder, or a pair (images, masks), not {root!r}.")
    return two_folders(*root)


def _all_pairs(layout: Layout, skip_missing: bool) -> tuple[list[Pair], dict[str, list[str]]]:
    """The pairs of every part, and by the reason, the files that are in none."""
    pairs = []
    left_out = defaultdict(list, layout.left_out)
    for part in layout.parts:
        pairing = pair_up(part, skip_missing)
        pairs += pairing.pairs
        for reason, names in pairing.left_out.items():
            left_out[reason] += names
    return pairs, dict(left_out)


def _guessed(masks: list[Contents], layout: Layout) -> Legend:
    others = masks_of_other_splits(layout)
    paths = [files.folder / name for files in others for name in files.names]
    legend = guess_legend(masks + [read_contents(path) for path in paths])
    if paths:
        folders = " and ".join(str(files.folder) for files in others)
        legend.reading += f", and numbered together with those in {folders}"
    return legend


def _legend(masks: list[Contents], values: Values | None, layout: Layout) -> Legend:
    legend = _guessed(masks, layout) if values is None else given_legend(masks, values)
    shown = set(legend.numbers.values()) - {IGNORE}
    if len(shown) < FEWEST_CLASSES:
        raise ValueError(
            printable(
                f"The masks in {layout.source}, such as {masks[0].path.name}, hold {len(shown)} "
                "different classes between them, so there is nothing to tell apart. If they have "
                "more, give each value its class in values."
            )
        )
    return legend


def _rarest_classes(masks: list[Contents], legend: Legend) -> list[int | None]:
    """The rarest class in each mask. A sample that has one of each loses hardly any class."""
    shown = [sorted(legend.classes_in(mask)) for mask in masks]
    holders = Counter(number for numbers in shown for number in numbers)
    return [min(numbers, key=holders.__getitem__, default=None) for numbers in shown]


def load_masks(
    root: Folder | tuple[Folder, Folder] | None = None,
    *,
    split: str | None = None,
    limit: int | None = None,
    values: Values | None = None,
    skip_missing: bool = False,
    frame: str | None = None,
) -> MaskDataset:
    """Pairs of a uint8 RGB `Image` and a `Mask` `[H, W]` of class numbers, with 255 for "ignore".

    Every mask is opened once, so class numbers are the same in every split and under every `limit`.
    Print the result's `summary` to see what each value was taken for. Where the files can be read
    in two ways, a `ValueError` names both, and the argument that chooses.

    Args:
        root: A folder that holds the images and the masks, as in `images/` and `masks/`, perhaps
            in split folders. Or a pair of folders, `(images, masks)`. Left out, the course's own.
        split: "train", "test", "val" or a split folder's name. Without split folders, about one
            image in five is in "test", chosen by its content. None gives all.
        limit: Keep a seeded sample of at most this many pairs.
        values: The class of each stored value or colour, as in `{0: 0, 255: 1}` or
            `{"#ffffff": 0, (255, 0, 0): 1}`. Class 255 is ignored. With "binary", all but 0 is
            class 1. Left out, it is worked out from the masks.
        skip_missing: Leave out images with no mask and masks with no image, with a warning.
        frame: Where an EXIF tag turns a photo and sizes cannot tell, whether its mask was drawn on
            the "upright" photo or on the "stored" pixels.
    """
    check_values(values)
    if frame not in (None, *FRAMES):
        raise ValueError(f"frame must be None, 'upright' or 'stored', not {frame!r}.")
    layout = _layout(root)
    pairs, left_out = _all_pairs(layout, skip_missing)
    images = [image for image, _ in pairs]
    copies = find_copies(images)
    sides = choose_side(images, split, copies, layout.source, has_parts=len(layout.parts) > 1)

    masks = [read_contents(mask) for _, mask in pairs]
    legend = _legend(masks, values, layout)
    if root is None and values is None:
        legend.classes = list(COURSE_CLASSES)
    rows = sample_rows(sides.rows, limit, _rarest_classes(masks, legend))
    chosen = [pairs[row] for row in rows]
    turns = find_turns(chosen, frame)

    first_image, first_mask = (layout.short(path) for path in pairs[0])
    repeated = [layout.short(images[row]) for row in sides.repeated]
    summary = Summary(
        source=layout.source,
        layout=f"images and masks, paired by name, such as {first_image} and {first_mask}",
        split_from=sides.split_from,
        counts={name: {"images": count} for name, count in sides.counts.items()},
        copies=[[layout.short(images[row]) for row in same] for same in copies],
        left_out={**left_out, "held-out copies of training images": repeated},
        notes={**legend.notes, "masks turned with their photos": [mask.name for mask in turns]},
        reading=legend.reading,
        values=meanings(masks, legend),
        names=legend.classes,
    )
    summary.warn(stacklevel=2)
    return MaskDataset(chosen, legend, turns, summary)
