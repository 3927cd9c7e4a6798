"""Batch detection samples the way torchvision's detectors take them (lesson 02)."""

from collections.abc import Mapping, Sequence
from typing import Any


def collate_detection(samples: Sequence[tuple[Any, Any]]) -> tuple[list[Any], list[Any]]:
    """Turn `(image, target)` pairs into a list of images and a list of targets.

    Nothing is stacked or copied, so sizes may differ and tv_tensors keep their types.
    """
    for position, sample in enumerate(samples):
        if not (
            isinstance(sample, tuple | list) and len(sample) == 2 and isinstance(sample[1], Mapping)
        ):
            found = type(sample).__name__
            if isinstance(sample, tuple | list):
                found += f" of ({', '.join(type(part).__name__ for part in sample)})"
            raise TypeError(
                f"collate_detection needs (image, target dict) pairs, but sample {position} "
                f"of this batch is a {found}."
            )
    return [image for image, _ in samples], [target for _, target in samples]
