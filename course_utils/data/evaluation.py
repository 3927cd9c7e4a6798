"""Score a detector's predictions on a `load_detection` dataset."""

import contextlib
import io
import math
from collections.abc import Sequence
from typing import Any

import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.ops import box_convert, box_iou

from course_utils.data.detection import DetectionDataset
from course_utils.data.targets import Target


def _records(index: int, objects: Target, **extra: Any) -> list[dict[str, Any]]:
    boxes = box_convert(objects["boxes"].as_subclass(torch.Tensor).cpu(), "xyxy", "xywh").tolist()
    labels = objects["labels"].tolist()
    scores = objects["scores"].tolist() if "scores" in objects else [1.0] * len(labels)
    return [
        {"image_id": index, "category_id": label, "bbox": box, "area": box[2] * box[3]}
        | {"score": score, **extra}
        for box, label, score in zip(boxes, labels, scores, strict=True)
    ]


def _as_coco(dataset: DetectionDataset, records: list[dict[str, Any]]) -> COCO:
    # Positions and labels stand in for the file's ids: pycocotools mishandles strings and 0.
    coco: Any = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(len(dataset))],
        "categories": [{"id": label} for label in range(1, len(dataset.classes))],
        "annotations": [record | {"id": number} for number, record in enumerate(records, 1)],
    }
    coco.createIndex()
    return coco


def _keypoint_distances(truth: Target, found: Target) -> list[float]:
    if "keypoints" not in truth or "keypoints" not in found or not len(found["boxes"]):
        return []
    overlaps = box_iou(truth["boxes"], found["boxes"].cpu()) >= 0.5
    surest = (overlaps * found["scores"].cpu()).argmax(dim=1)
    offsets = found["keypoints"].cpu()[surest, :, :2] - truth["keypoints"][..., :2]
    counted = (truth["keypoints"][..., 2] > 0) & overlaps.any(dim=1, keepdim=True)
    return offsets.norm(dim=2)[counted].tolist()


def score_detections(dataset: DetectionDataset, predictions: Sequence[Target]) -> dict[str, float]:
    """COCO box `AP` and `AP50`, and `keypoint error`: the mean distance in pixels.

    `predictions[i]` is a torchvision detector's output for `dataset[i]`, at the image's own size.
    Keypoint error covers the labelled keypoints of objects that a box found (IoU of 0.5 or more).
    A score with nothing to measure is NaN.
    """
    if len(predictions) != len(dataset):
        raise ValueError(f"Got {len(predictions)} predictions for {len(dataset)} images.")
    truths, guesses, distances = [], [], []
    for index, found in enumerate(predictions):
        truth = dataset.annotations(index)
        truths += _records(index, truth, iscrowd=0)
        truths += _records(index, dataset.annotations(index, crowd=True), iscrowd=1)
        guesses += _records(index, found, iscrowd=0)
        distances += _keypoint_distances(truth, found)
    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools narrates every step.
        evaluation = COCOeval(_as_coco(dataset, truths), _as_coco(dataset, guesses), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    ap, ap50 = (float(value) if value >= 0 else math.nan for value in evaluation.stats[:2])
    error = sum(distances) / len(distances) if distances else math.nan
    return {"AP": ap, "AP50": ap50, "keypoint error": error}
