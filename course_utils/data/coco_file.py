"""Parse and check a COCO annotation file. Only image ids, sizes and objects are kept."""

import json
from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass
class CocoFile:
    """Objects are rows of flat arrays, which forked workers can share without copying them."""

    path: Path
    images: list[dict[str, Any]]
    categories: list[dict[str, Any]]  # Label n is categories[n - 1].
    image_rows: np.ndarray  # [objects], positions in `images`
    labels: np.ndarray  # [objects]
    boxes: np.ndarray  # [objects, 4], xyxy
    crowd: np.ndarray  # [objects]
    keypoints: np.ndarray  # [objects, K, 3]


def _load(path: Path) -> dict[str, Any]:
    try:
        # Outlines are most of a large file, and are never used: let go of them while parsing.
        document = json.loads(path.read_bytes(), object_hook=_without_outline)
    except ValueError as error:
        raise ValueError(f"{path} is not a COCO file: it is not valid JSON ({error}).") from None
    for key in ("images", "categories"):
        if not isinstance(document, dict) or not isinstance(document.get(key), list):
            raise ValueError(
                f"{path} is not a COCO file: it has no {key!r} list. Expected one object with "
                "'images', 'annotations' and 'categories'. Export in the COCO format."
            )
    if not isinstance(document.setdefault("annotations", []), list):
        raise ValueError(f"{path} is not a COCO file: 'annotations' is not a list.")
    return document


def _without_outline(record: dict[str, Any]) -> dict[str, Any]:
    record.pop("segmentation", None)
    return record


def _positions(path: Path, records: list[Any], kind: str, name_key: str) -> dict[str, int]:
    """Each record's position by its id. Ids are compared as text, since tools mix 7 and "7"."""
    positions: dict[str, int] = {}
    for position, record in enumerate(records):
        for key in ("id", name_key):
            if not isinstance(record, dict) or record.get(key) is None:
                raise ValueError(f"{path}: {kind}[{position}] has no {key!r}.")
        if positions.setdefault(str(record["id"]), position) != position:
            raise ValueError(f"{path}: {kind}[{position}] repeats the id {record['id']!r}.")
    return positions


def _id_order(category: dict[str, Any]) -> tuple[int, int | str]:
    text = str(category["id"])
    return (0, int(text)) if text.isdecimal() else (1, text)


def _fault(record: Any, known: dict[str, dict[str, int]]) -> str:
    """Why an annotation could not be read."""
    if not isinstance(record, dict):
        return "is not an object"
    for key in ("image_id", "category_id", "bbox"):
        if key not in record:
            return f"has no {key!r}"
        if key in known and str(record[key]) not in known[key]:
            return f"has the {key} {record[key]!r}, which the file does not list"
    return (
        "needs four numbers in 'bbox', three for each point in 'keypoints' and 0 or 1 in "
        f"'iscrowd', but is {str(record)[:200]}"
    )


def read_coco(path: Path) -> CocoFile:
    """Read `path`. An error names the file, the record and the cause."""
    document = _load(path)
    images, annotations = document["images"], document["annotations"]
    row_of = _positions(path, images, "images", "file_name")
    _positions(path, document["categories"], "categories", "name")
    # Every declared category gets a label, used or not, so that train and val files agree.
    categories = sorted(document["categories"], key=_id_order)
    label_of = {str(category["id"]): label for label, category in enumerate(categories, 1)}

    whole, corners, points = array("q"), array("f"), {}
    for position, record in enumerate(annotations):
        try:
            x, y, width, height = map(float, record["bbox"])
            corners.extend((x, y, x + width, y + height))
            ids = row_of[str(record["image_id"])], label_of[str(record["category_id"])]
            whole.extend((*ids, int(record.get("iscrowd") or 0)))
            if record.get("keypoints"):
                points[position] = np.array(record["keypoints"], np.float32).reshape(-1, 3)
        except (KeyError, TypeError, ValueError):
            cause = _fault(record, {"image_id": row_of, "category_id": label_of})
            raise ValueError(f"{path}: annotations[{position}] {cause}.") from None

    most = max((len(rows) for rows in points.values()), default=0)
    keypoints = np.zeros((len(annotations), most, 3), np.float32)
    for position, rows in points.items():
        keypoints[position, : len(rows)] = rows
    boxes = np.array(corners, np.float32).reshape(-1, 4)
    finite = np.isfinite(boxes).all(axis=1) & np.isfinite(keypoints).all(axis=(1, 2))
    if not finite.all():
        raise ValueError(f"{path}: annotations[{finite.argmin()}] has a null or NaN coordinate.")
    image_rows, labels, crowd = np.array(whole, np.int64).reshape(-1, 3).T
    return CocoFile(path, images, categories, image_rows, labels, boxes, crowd != 0, keypoints)
