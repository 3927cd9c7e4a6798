"""Detection targets, judged as they leave `collate_fn` and by torchvision's contract."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from course_utils.diagnosis.evidence import Collation, Evidence, Part
from course_utils.diagnosis.report import Finding
from course_utils.diagnosis.rules.phrases import field

Fault = tuple[str, str, str]  # Severity, what was seen, and the fix.


class Target(NamedTuple):
    where: str
    boxes: Part
    labels: Part | None
    keypoints: Part | None
    image_size: tuple[int, ...] | None


def _targets(collation: Collation, by_sample: bool) -> Iterator[Target]:
    """Each image's target: from the samples if the default stacked them, else from the batch."""
    count = len(collation.samples)
    sources: list[Any] = [(s.index, s.parts) for s in collation.samples] if by_sample else []
    for index, parts in sources or [(None, collation.batch)]:
        images = {p: v for p, v in parts.items() if v.is_numeric and len(v.shape) in (3, 4)}
        images = {p: v for p, v in images.items() if v.shape[-3] in (1, 3) and v.shape[-1] > 4}
        found = [
            p for p, v in parts.items() if v.is_numeric and (v.box_format or p[-1:] == ("boxes",))
        ]
        if not by_sample and (len(found) != count or any(len(parts[p].shape) > 2 for p in found)):
            continue  # Padded or concatenated: the model is the user's own.
        sizes = [image.shape[-2:] for image in images.values()]
        sizes = sizes * len(found) if len(sizes) == 1 else sizes
        for position, path in enumerate(found):
            sample = index if by_sample else collation.samples[position].index
            beside = [parts.get((*path[:-1], key)) for key in ("labels", "keypoints")]
            size = sizes[position] if len(sizes) == len(found) else None
            yield Target(f"Sample {sample}", parts[path], beside[0], beside[1], size)


def _geometry(target: Target) -> Fault | None:
    boxes = target.boxes
    if len(boxes.shape) != 2 or (boxes.shape[1] != 4 and not boxes.box_format):
        fix = "Give boxes the shape [N, 4], for no object or one too: boxes.reshape(-1, 4)."
        return "warning", f"its boxes are {boxes.text}", fix
    transform = "Pass the image and its BoundingBoxes through one v2 transform together."
    if boxes.canvas and target.image_size and boxes.canvas != target.image_size:
        seen = f"its boxes are for a {list(boxes.canvas)} image, which is {list(target.image_size)}"
        return "warning", seen, transform
    convert = 'Convert them: box_convert(boxes, "xywh", "xyxy"), naming the format that you have.'
    if boxes.box_format not in ("", "XYXY"):
        return "note", f"its boxes are {boxes.box_format}, and detectors read corners", convert
    if not boxes.values:
        return None
    corners = np.array(boxes.values, float)
    if corners.min() >= 0 and corners.max() <= 1 and "float" in boxes.dtype:
        fix = "For torchvision's detectors, scale them to pixels and give corners."
        return "note", "its boxes lie within 0 to 1", fix
    sides = corners[:, 2:] - corners[:, :2]
    worst = boxes.values[sides.min(axis=1).argmin()]
    if sides.min() < 0:
        return (
            "warning",
            f"the box {worst} ends before it starts, so it is not two corners",
            convert,
        )
    if sides.min() == 0:
        fix = "Keep boxes in float32, and drop empty ones with v2.SanitizeBoundingBoxes()."
        return "warning", f"the {boxes.dtype} box {worst} has no area", fix
    if target.image_size:
        # Labels often cross the edge by a little.
        beyond = (corners[:, 2:] / target.image_size[::-1]).max(axis=1)
        if beyond.max() > 1.1:
            box = boxes.values[beyond.argmax()]
            return "warning", f"the box {box} leaves its {list(target.image_size)} image", transform
    if "int" in boxes.dtype:
        return "note", "its boxes are integers, which transforms round", "Make them float32."
    return None


def _labels(target: Target) -> Fault | None:
    labels, count = target.labels, target.boxes.shape[:1]
    if labels is None or not labels.is_numeric or len(target.boxes.shape) != 2:
        return None
    if labels.shape[:1] != count:
        return (
            "warning",
            f"it has {count[0]} boxes and labels of {labels.text}",
            "Give one for each.",
        )
    if labels.dtype != "int64" and len(labels.shape) == 1:
        return "warning", f"its labels are {labels.dtype}", "Pass dtype=torch.int64, if empty too."
    if len(labels.shape) == 1 and 0 in (labels.values or []):
        return "note", "it has label 0, the background to an R-CNN", "Number classes from 1."
    return None


def _keypoints(target: Target) -> Fault | None:
    points = target.keypoints
    if points and points.is_numeric and (len(points.shape) != 3 or points.shape[2] != 3):
        fix = "For Keypoint R-CNN, give [N, K, 3]: x, y and visibility."
        return (
            "note" if len(points.shape) == 3 else "warning",
            f"its keypoints are {points.text}",
            fix,
        )
    return None


def target_contents(evidence: Evidence) -> Iterator[Finding]:
    by_sample = evidence.setup.default_collate or not evidence.setup.batched
    found = [t for c in evidence.all_collations if c.batch for t in _targets(c, by_sample)]
    for judge in (_geometry, _labels, _keypoints):
        faults = [(target, fault) for target in found if (fault := judge(target))]
        faults.sort(key=lambda pair: pair[1][0] == "note")
        for target, (severity, seen, fix) in faults[:1]:
            # Stacked targets may be for a model that has a contract of its own.
            severity = "note" if by_sample and len(target.boxes.shape) == 1 else severity
            yield Finding("detection-target", severity, f"{target.where}: {seen}.", fix)


def stacked_targets(evidence: Evidence) -> Iterator[Finding]:
    batches = [c.batch for c in evidence.all_collations if evidence.setup.default_collate]
    for path, part in batches[0].items() if batches and all(batches) else ():
        if path[-1:] == ("boxes",) and part.family == "tensor":
            message = (
                f"The batch's {field(path)} is one {part.text}. torchvision's detectors take "
                "a list with a dict for each image, and stacking fails once the counts differ."
            )
            fix = "Pass collate_fn=course_utils.collate_detection."
            yield Finding("detection-target", "note", message, fix, ("02", "Two lists"))
            return


RULES = [target_contents, stacked_targets]
