"""Patches and copies of scikit-image's CC0 and public-domain photographs."""

from functools import cache
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageOps

PHOTOGRAPHS = ("chelsea", "coffee", "astronaut", "rocket", "hubble_deep_field")
# The textures are greyscale, so each gets a shadow and a highlight colour.
TEXTURES = {
    "brick": ("#5a2418", "#f3d9c0"),
    "grass": ("#1d4420", "#b5d98a"),
    "gravel": ("#4a4238", "#e6dcc8"),
}
# Fractions of each photograph's width. They do not overlap, so the splits share no pixel.
STRIPS = {"train": (0.0, 0.65), "test": (0.65, 1.0)}


@cache
def _strip(name: str, split: str) -> Image.Image:
    photo = Image.fromarray(getattr(skimage.data, name)())
    if name in TEXTURES:
        photo = ImageOps.colorize(photo, *TEXTURES[name])
    left, right = (round(edge * photo.width) for edge in STRIPS[split])
    return photo.crop((left, 0, right, photo.height))


def background(rng: np.random.Generator, split: str, size: tuple[int, int]) -> Image.Image:
    """A patch of `size` (width, height) from the part of a photograph that `split` owns."""
    strip = _strip(str(rng.choice([*PHOTOGRAPHS, *TEXTURES])), split)
    scale = min(strip.width / size[0], strip.height / size[1]) * rng.uniform(0.6, 0.99)
    width, height = size[0] * scale, size[1] * scale
    left, top = rng.uniform(0, strip.width - width), rng.uniform(0, strip.height - height)
    return strip.resize(size, Image.Resampling.BICUBIC, (left, top, left + width, top + height))


def write_originals(folder: Path) -> None:
    """Three photographs with nothing drawn on them, for lesson 05's pretrained model."""
    folder.mkdir(parents=True)
    for name in ("chelsea", "coffee", "rocket"):
        Image.fromarray(getattr(skimage.data, name)()).save(folder / f"{name}.jpg", quality=90)
