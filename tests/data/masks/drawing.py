"""Small masks, and folders that hold them."""

import os
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from course_utils.data.masks.stored import Contents, Stored
from tests.data.pictures import picture

BLACK = (0, 0, 0)
WHITE = (255, 255, 255)
RED = (255, 0, 0)
GREEN = (0, 255, 0)
BLUE = (0, 0, 255)


def squares(ground, *values, dtype=np.uint8):
    """A mask of 48 x 32, with up to eight squares side by side on `ground`."""
    mask = np.full((32, 48, *np.shape(ground)), ground, dtype)
    for n, value in enumerate(values):
        mask[2 + n // 4 * 12 :][:8, 2 + n % 4 * 11 :][:, :8] = value
    return mask


def with_palette(numbers, *colours):
    mask = Image.fromarray(numbers)
    mask.putpalette([level for colour in colours for level in colour])
    return mask


def save(root, masks, image="images/{}.jpg", mask="masks/{}.png"):
    """Save each of `masks` with a photo that depends on its name alone."""
    for n, drawn in enumerate(masks):
        for name in (image, mask):
            (root / name.format(n)).parent.mkdir(parents=True, exist_ok=True)
        picture(seed=zlib.crc32(os.fsencode(image.format(n)))).save(root / image.format(n))
        if isinstance(drawn, np.ndarray):
            drawn = Image.fromarray(drawn)
        drawn.save(root / mask.format(n))
    return root


def as_lists(dataset):
    return [mask.tolist() for _, mask in dataset]


def holding(ground, *values, thin=(), kind="numbers", name=None):
    """What is read from a mask with `values` on `ground`. Left out, its name is as `0-1.png`."""
    every = [ground, *values, *thin]
    path = Path(name or "-".join(map(str, every)) + ".png")
    colours = {value: Stored(None, kind, []).colour_of(value) for value in every}
    return Contents(path, kind, Counter(every), Counter([ground]), {ground, *values}, colours)


def coloured(ground, *colours, **options):
    """As `holding`, for colours as 0xRRGGBB."""
    return holding(ground, *colours, kind="colours", **options)


def indexed(colours):
    """As `holding`, for a palette with this colour at each index. The first is the ground."""
    mask = holding(*colours, kind="palette")
    mask.colours.update(colours)
    return mask
