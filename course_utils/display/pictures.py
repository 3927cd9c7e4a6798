"""Figures of images, with or without boxes, keypoints and masks."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from course_utils.display.style import COLOURS, new_figure
from course_utils.display.text import draw_as_written

YELLOW = "#F0E442"
IGNORED = 255  # The value in a mask for pixels that have no class.
MOST_NAMED_BOXES = 6  # More names would hide the picture.
MOST_NAMED_TINTS = 12  # Beyond that a legend says little, as each tint stands for several classes.
FULL_WIDTH = 9.6  # Inches.
LARGEST_PANEL = 3.4
# With up to four keypoints, each has a marker and a colour of its own.
_KEYPOINT_LOOKS = [
    ("o", "white"),
    ("<", COLOURS["sky"]),
    (">", COLOURS["orange"]),
    ("s", COLOURS["pink"]),
]
_TINTS = [COLOURS[name] for name in ("blue", "orange", "pink", "green", "red", "sky")]
CHANNELS_WITH_ALPHA = (2, 4)  # Of a grey and of a colour image.


def _drawable(image: Any) -> Any:
    if isinstance(image, Image.Image):
        return image.convert("RGB")
    pixels = image.detach().cpu()
    if pixels.ndim == 3 and len(pixels) in CHANNELS_WITH_ALPHA:
        pixels = pixels[:-1]
    pixels = pixels.expand(3, -1, -1)
    if pixels.is_floating_point():
        pixels = pixels.clamp(0, 1)
    return pixels.permute(1, 2, 0).numpy()


def _draw(images: Sequence[Any], title: str, captions: Sequence[str], columns: int) -> list[Any]:
    columns = min(columns, len(images))
    rows = math.ceil(len(images) / columns)
    side = min(LARGEST_PANEL, FULL_WIDTH / columns)
    size = (max(6.0, side * columns), (side + 0.3) * rows + 0.5)
    panels = list(new_figure(title, rows, columns, size, squeeze=False).flat)
    for panel in panels:
        panel.axis("off")
    for panel, image in zip(panels, images, strict=False):
        panel.imshow(_drawable(image))
    for panel, caption in zip(panels, captions, strict=False):
        panel.set_title(caption, fontsize=10)
    return panels


def _add_legend(figure: Any, entries: Mapping[str, Any]) -> None:
    if entries:
        place = "outside lower center"
        figure.legend(list(entries.values()), list(entries), loc=place, ncols=6, frameon=False)


def show_images(
    images: Sequence[Any], title: str, captions: Sequence[str] = (), columns: int = 6
) -> None:
    """Draw images side by side.

    Args:
        images: PIL images, or `[C, H, W]` tensors in uint8 or from 0 to 1.
        title: The figure's title.
        captions: A caption for each image, or for the first few.
        columns: How many images to a row.
    """
    panels = _draw(images, title, captions, columns)
    draw_as_written(panels[0].figure)


def _draw_box(panel: Any, box: list[float]) -> None:
    from matplotlib.patches import Rectangle

    left, top, right, bottom = box
    for colour, thickness in (("black", 3.0), (YELLOW, 1.5)):  # Visible on any background.
        outline = Rectangle((left, top), right - left, bottom - top, fill=False)
        outline.set(edgecolor=colour, linewidth=thickness)
        panel.add_patch(outline)


def _name_box(panel: Any, box: list[float], name: str) -> None:
    tag = {"facecolor": YELLOW, "pad": 1, "linewidth": 0}
    lift = {"xytext": (0, 6), "textcoords": "offset points"}  # Clear of a keypoint on the edge.
    label = panel.annotate(name, box[:2], size=8, va="bottom", bbox=tag, **lift)
    label.set_in_layout(False)


def _draw_keypoints(panel: Any, points: list[list[float]], names: Sequence[str]) -> dict[str, Any]:
    """Returns the entries that these points need in a legend."""
    entries = {}
    few = len(points) <= len(_KEYPOINT_LOOKS)
    for k, (x, y, visible) in enumerate(points):
        if not visible:
            continue
        marker, colour = _KEYPOINT_LOOKS[k if few else 0]
        size = 50 if few else 12
        dot = panel.scatter(x, y, s=size, c=colour, marker=marker, edgecolors="k", zorder=4)
        if few and k < len(names):
            entries[names[k]] = dot
    return entries


def show_targets(
    images: Sequence[Any],
    targets: Sequence[Mapping[str, Any]],
    title: str,
    captions: Sequence[str] = (),
    *,
    classes: Sequence[str] = (),
    keypoint_names: Sequence[str] = (),
    min_score: float = 0.5,
    columns: int = 4,
) -> None:
    """Draw images with their boxes and keypoints: targets, or a detector's predictions.

    Args:
        images: As for `show_images`.
        targets: For each image, a dict with xyxy `boxes`, and perhaps `labels`, `scores` and
            `[N, K, 3]` `keypoints`.
        title: The figure's title.
        captions: A caption for each image, or for the first few.
        classes: Each label's name, to write on the boxes of an image that has up to six.
        keypoint_names: Each keypoint's name, for a legend if there are up to four.
        min_score: Predictions with a lower score are left out.
        columns: How many images to a row.
    """
    panels = _draw(images, title, captions, columns)
    legend = {}
    for panel, target in zip(panels, targets, strict=False):
        panel.autoscale(False)  # A box that leaves the image must not shrink it.
        scores = target.get("scores", torch.ones(len(target["boxes"])))
        shown = (scores >= min_score).nonzero().flatten().tolist()
        for row in shown:
            box = target["boxes"][row].tolist()
            _draw_box(panel, box)
            if classes and len(shown) <= MOST_NAMED_BOXES:
                name = classes[int(target["labels"][row])]
                _name_box(panel, box, f"{name} {scores[row]:.2f}" if "scores" in target else name)
            if "keypoints" in target:
                points = target["keypoints"][row].tolist()
                legend.update(_draw_keypoints(panel, points, keypoint_names))
    _add_legend(panels[0].figure, legend)
    draw_as_written(panels[0].figure)


def _class_numbers(mask: Any) -> np.ndarray:
    numbers = mask.detach().cpu().numpy() if torch.is_tensor(mask) else np.array(mask)
    return numbers.reshape(numbers.shape[-2:]).astype(np.int64)


def _tint_of(number: int) -> str:
    return YELLOW if number == IGNORED else _TINTS[(number - 1) % len(_TINTS)]


def show_masks(
    images: Sequence[Any],
    masks: Sequence[Any],
    title: str,
    captions: Sequence[str] = (),
    *,
    classes: Sequence[str] = (),
    columns: int = 4,
) -> None:
    """Draw images, each tinted by its mask. Class 0 stays clear, and 255 is yellow.

    Args:
        images: As for `show_images`.
        masks: For each image, `[H, W]` class numbers, as a tensor, an array or a PIL image.
        title: The figure's title.
        captions: A caption for each image, or for the first few.
        classes: Each class's name, for the legend.
        columns: How many images to a row.
    """
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Patch

    panels = _draw(images, title, captions, columns)
    present: set[int] = set()
    for panel, mask in zip(panels, masks, strict=False):
        numbers = _class_numbers(mask)
        tint = np.zeros((*numbers.shape, 4))
        for number in np.unique(numbers[numbers != 0]).tolist():
            tint[numbers == number] = to_rgba(_tint_of(number), alpha=0.85)
            present.add(number)
        picture = panel.images[0]
        picture.set_alpha(0.55)  # Faded, so that its own colours are not taken for tints.
        panel.imshow(tint, interpolation="nearest", extent=picture.get_extent())

    legend = {}
    for number in sorted(present):
        name = f"{number}: {classes[number]}" if 0 < number < len(classes) else str(number)
        legend[name] = Patch(color=_tint_of(number))
    if len(legend) <= MOST_NAMED_TINTS:
        _add_legend(panels[0].figure, legend)
    draw_as_written(panels[0].figure)
