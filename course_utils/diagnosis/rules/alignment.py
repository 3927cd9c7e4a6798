"""Images that have parted from their masks or boxes."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from PIL import Image

from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.parts import Part, Picture, Sample
from course_utils.diagnosis.report import Finding
from course_utils.diagnosis.rules.boxes import Reading, readings
from course_utils.diagnosis.rules.matching import SIDE, Pair, strays
from course_utils.diagnosis.rules.phrases import field, samples
from course_utils.diagnosis.rules.registry import rule
from course_utils.nested import FieldPath

OFTEN = 0.25  # A sample is misaligned if its target is off in this share of its draws.
MISALIGNED_SHARE = 0.5  # A bug in a transform shows in this share of the samples.
FEWEST_MISALIGNED = 2  # And in this many, since one may just be badly labelled.
MOST_TRIED = 16  # Matching is slow, so only this many samples are tried where none was redrawn.
DRAWS_SHOWN = 2  # For each sample: enough to see what moved.

View = Reading | int  # How boxes are read, or from which side a volume is seen.


def _on_the_grid(plane: np.ndarray, how: Image.Resampling) -> np.ndarray:
    return np.array(Image.fromarray(plane).resize((SIDE, SIDE), how))


def _boxes_on_the_grid(corners: np.ndarray) -> np.ndarray:
    """How many boxes cover each cell."""
    cells = (SIDE * corners).round().clip(0, SIDE).astype(int)
    plane = np.zeros((SIDE, SIDE), np.float32)
    for left, top, right, bottom in cells:
        plane[top:bottom, left:right] += 1
    return plane


def _rows(boxes: Part | None) -> np.ndarray | None:
    if not (boxes and boxes.values and len(boxes.shape) == 2):
        return None
    rows = np.array(boxes.values, float)
    return rows if np.isfinite(rows).all() and boxes.box_format in ("", "XYXY") else None


def _seen_from(side: int, picture: Picture) -> np.ndarray:
    return picture.shadows[side] if picture.shadows else picture.thumbnail


def _pair(sample: Sample, evidence: Evidence, path: FieldPath, view: View) -> Pair | None:
    """None if there is no image, or no target with an outline."""
    image = sample.first(evidence.roles, "image")
    target = sample.parts.get(path)
    if not (image and image.layout and image.picture and target):
        return None
    rows = _rows(target)
    side = 0 if isinstance(view, Reading) else view
    if isinstance(view, Reading) and rows is not None:
        plane = _boxes_on_the_grid(view.corners(rows, image.layout.size))
    elif not isinstance(view, Reading) and target.picture and (target.picture.shadows or not side):
        plane = _on_the_grid(_seen_from(side, target.picture)[0], Image.Resampling.NEAREST)
    else:
        return None
    if plane.min() == plane.max():
        return None
    planes = _seen_from(side, image.picture)
    channels = [_on_the_grid(channel, Image.Resampling.BILINEAR) for channel in planes]
    return Pair(sample, np.stack(channels), plane)


def _groups(evidence: Evidence) -> list[list[Sample]]:
    return evidence.refetches.redraws or [[sample] for sample in evidence.loaded[:MOST_TRIED]]


def _readings_that_fit(evidence: Evidence, path: FieldPath) -> list[Reading]:
    tables = []
    for sample in chain.from_iterable(_groups(evidence)):
        image = sample.first(evidence.roles, "image")
        rows = _rows(sample.parts.get(path))
        if image and image.layout and rows is not None:
            tables.append((rows, image.layout.size))
    if len({rows.shape[1] for rows, _ in tables}) != 1:
        return []
    every_row = np.vstack([rows for rows, _ in tables])
    are_corners = every_row.shape[1] == 4 and (every_row[:, 2:] > every_row[:, :2]).all()
    if are_corners and every_row.max() > 2:  # In pixels, as torchvision has them.
        return [Reading()]
    return [way for way in readings(every_row) if all(way.fits(*table) for table in tables)]


def _draws_by_sample(evidence: Evidence, path: FieldPath, view: View) -> list[list[Pair]]:
    by_sample = []
    for group in _groups(evidence):
        pairs = [_pair(sample, evidence, path, view) for sample in group]
        draws = [pair for pair in pairs if pair is not None]
        if draws:
            by_sample.append(draws)
    return by_sample


def _image_changes(draws: list[Pair]) -> bool:
    return any(not np.array_equal(pair.image, draws[0].image) for pair in draws)


def _moved_apart(evidence: Evidence, path: FieldPath, view: View) -> Finding | None:
    tried = _draws_by_sample(evidence, path, view)
    indices = []
    shown = []
    for draws in tried:
        off = strays(draws)
        if len(off) >= OFTEN * len(draws):
            indices.append(off[0].sample.index)
            shown += [pair.sample for pair in off[:DRAWS_SHOWN]]
    planned = len(tried) + evidence.refetches.unreached  # So that haste finds less, and never more.
    if len(indices) < max(FEWEST_MISALIGNED, MISALIGNED_SHARE * planned):
        return None
    # Without a random move to compare, a faint object could be taken for a missed one.
    severity = "warning" if any(_image_changes(draws) for draws in tried) else "note"
    message = (
        f"{samples(indices)}: the {evidence.roles[path]} in {field(path)} and the image do not "
        f"line up, in {len(indices)} of {len(tried)} tried."
    )
    fix = "Move both in one v2 call, as a tv_tensors.Mask or BoundingBoxes, and pair files by name."
    return Finding("misaligned", severity, message, fix, samples=shown)


def _resized_apart(evidence: Evidence, path: FieldPath) -> Finding | None:
    image_sizes = set()
    mask_sizes = set()
    mismatches = []
    for sample in evidence.loaded:
        image = sample.first(evidence.roles, "image")
        mask = sample.parts.get(path)
        if image and image.layout and mask and mask.layout:
            image_size = image.layout.size
            mask_size = mask.layout.size
            if image.layout.depth and mask.layout.depth:
                image_size = (image.layout.depth, *image_size)
                mask_size = (mask.layout.depth, *mask_size)
            image_sizes.add(image_size)
            mask_sizes.add(mask_size)
            if image_size != mask_size:
                mismatches.append((sample, image_size, mask_size))
    if not mismatches:
        return None
    sample, image_size, mask_size = mismatches[0]
    # A mask that is always smaller by one factor may be meant for a model's coarse output.
    is_transposed = image_size == mask_size[::-1]
    was_not_resized = len(mask_sizes) > len(image_sizes)
    is_larger = any(ours > theirs for ours, theirs in zip(mask_size, image_size, strict=True))
    is_sure = is_transposed or was_not_resized or is_larger
    message = (
        f"Sample {sample.index}: the image is {list(image_size)}, and the mask in {field(path)} is "
        f"{list(mask_size)}."
    )
    fix = (
        "Resize both in one v2 call, with the mask as a tv_tensors.Mask. Pillow takes (width, "
        "height)."
    )
    return Finding("misaligned", "warning" if is_sure else "note", message, fix, samples=[sample])


@rule("misaligned")
def misaligned(evidence: Evidence) -> Iterator[Finding]:
    """An image that is moved or resized without its mask or boxes, seen by fetching one index under
    several seeds. The model is taught that objects are where they are not. Transform both in one
    call."""
    mask = evidence.first_field("mask")
    if mask is not None:
        finding = _resized_apart(evidence, mask)
        for side in (0, 1):
            finding = finding or _moved_apart(evidence, mask, side)
        if finding:
            yield finding
    boxes = evidence.first_field("boxes")
    if boxes is not None:
        verdicts = [
            _moved_apart(evidence, boxes, way) for way in _readings_that_fit(evidence, boxes)
        ]
        findings = [finding for finding in verdicts if finding]
        if findings and len(findings) == len(verdicts):  # However they are read.
            yield findings[0]
