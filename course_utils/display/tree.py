"""Any sample or batch as a tree."""

import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image

from course_utils.nested import children

MOST_ITEMS, MOST_FIELDS, DEEPEST = 5, 30, 8


class Tree(str):
    """Text that a notebook shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def summarise(obj: Any) -> str:
    """One line about `obj` itself, leaving out whatever it contains."""
    name = type(obj).__name__
    if isinstance(obj, torch.Tensor):
        shape = "ragged" if obj.is_nested else list(obj.shape)
        text = f"{name} {shape} {str(obj.dtype).removeprefix('torch.')} on {obj.device}"
        # Asking would start CUDA, which a forked worker may not do. Nothing is pinned before then.
        pinned = torch.cuda.is_initialized() and obj.layout == torch.strided and obj.is_pinned()
        return text + (", pinned" if pinned else "")
    if isinstance(obj, np.ndarray):
        return f"{name} {list(obj.shape)} {obj.dtype}"
    if isinstance(obj, Image.Image):
        return f"PIL image {obj.mode}, {obj.width} wide, {obj.height} high"
    if (parts := children(obj)) is not None:
        return f"{name} of {len(parts)}"
    if isinstance(obj, str | bytes | int | float):
        return f"{name} {reprlib.repr(obj.item() if isinstance(obj, np.generic) else obj)}"
    if isinstance(obj, np.generic):
        return f"{name} {obj}"
    return "None" if obj is None else name


def _branches(obj: Any, indent: str, depth: int) -> Iterator[str]:
    parts = list((children(obj) or {}).items())
    named = isinstance(obj, Mapping) or any(isinstance(key, str) for key, _ in parts)
    most = 0 if depth == DEEPEST else MOST_FIELDS if named else MOST_ITEMS
    shown = parts if len(parts) <= most else parts[: most // 2]
    for position, (key, child) in enumerate(shown):
        last = position == len(parts) - 1
        yield f"{indent}{'└─' if last else '├─'} {key}: {summarise(child)}"
        yield from _branches(child, indent + ("   " if last else "│  "), depth + 1)
    if len(shown) < len(parts):
        yield f"{indent}└─ ... {len(parts) - len(shown)} more"


def describe(obj: Any) -> Tree:
    """A tree of container types, shapes, dtypes and devices. Pinned tensors are marked so.

    End a cell with it, or print it. Long containers are cut short.
    """
    return Tree("\n".join([summarise(obj), *_branches(obj, "", 0)]))
