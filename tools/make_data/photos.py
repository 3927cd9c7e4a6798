"""The photo folder: one drawn object on a patch of a photograph."""

from pathlib import Path

import numpy as np

from tools.make_data.backgrounds import background
from tools.make_data.stickers import draw_sticker

CLASSES = ("boat", "fish", "flower", "house")
SIZES = [(320, 240), (240, 320), (256, 256), (384, 256), (256, 384), (512, 384), (384, 512)]
SIZE_SHARES = [0.27, 0.23, 0.2, 0.12, 0.1, 0.04, 0.04]
# The same numbers in every class, so that a file's mode says nothing about its label.
GREYSCALE, RGBA = (40, 85, 120), (60, 130)


def write_photos(folder: Path, seed: int, train: int = 105, test: int = 35) -> None:
    """Write `train` + `test` photos of each class, and the list of the test photos."""
    held_out = []
    for label, name in enumerate(CLASSES):
        (folder / name).mkdir(parents=True)
        for number in range(train + test):
            rng = np.random.default_rng([seed, 0, label, number])
            split = "train" if number < train else "test"
            size = SIZES[rng.choice(len(SIZES), p=SIZE_SHARES)] if number not in RGBA else SIZES[2]
            photo = background(rng, split, size)
            radius = min(size) * rng.uniform(0.26, 0.38)
            centre = rng.uniform(0.9 * radius, np.array(size) - 0.9 * radius)
            draw_sticker(rng, photo, name, centre, radius, mirror=rng.random() < 0.5)
            path = folder / name / f"{number:03}.{'png' if number in RGBA else 'jpg'}"
            mode = "L" if number in GREYSCALE else "RGBA" if number in RGBA else "RGB"
            photo.convert(mode).save(path, quality=80, optimize=True)
            if split == "test":
                held_out.append(f"{name}/{path.name}\n")
    (folder / "test_split.txt").write_text("".join(held_out), encoding="utf-8")
