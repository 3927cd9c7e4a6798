"""Reduce an array or an image to the few numbers, and the thumbnail, that rules go by."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import interpolate, max_pool3d

from course_utils.diagnosis.parts import Measures, Picture, image_layout, volume_layout

THUMBNAIL = 64  # Pixels on the longer side: enough to see, and small enough to send.
LONGEST_SIDE = 512  # A picture this large is thinned out before it is looked at.
WINDOW = 48  # Of a volume, a cube of this side is searched for blended values.
MOST_MEASURED = 200_000  # An array this large is thinned out before its mean is taken.
MOST_LEVELS = 64  # More distinct values than this are a scale, and not a set of classes.
GLANCE = 500  # Values enough to see that there are many levels, without sorting them all.
FLAT = 0.6  # In a mask, at least this share of pixels equal their neighbour.
BETWEEN = 0.8  # A blended value nearly always has a lower and a higher neighbour.


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether a tensor has values, laid out in the ordinary way."""
    return not tensor.is_meta and not tensor.is_nested and tensor.layout == torch.strided


def as_array(value: Any) -> np.ndarray | None:
    """`value` as an array of real numbers, or None if it is not one."""
    if not isinstance(value, torch.Tensor):
        array = np.asarray(value)
        return array if array.dtype.kind in "biuf" else None
    if not is_dense(value) or value.is_quantized or value.is_complex():
        return None
    tensor = value.detach().as_subclass(torch.Tensor).cpu()
    if tensor.is_floating_point():
        tensor = tensor.float()  # NumPy has no bfloat16.
    return tensor.numpy()


def _highest_neighbour(pixels: torch.Tensor) -> torch.Tensor:
    reach = (3 if pixels.shape[1] > 1 else 1, 3, 3)
    return max_pool3d(pixels, reach, stride=1, padding=[side // 2 for side in reach])


def _blended(block: np.ndarray) -> tuple[float, ...]:
    """The values that lie almost only on the slope between two others. `block` is `[D, H, W]`."""
    pixels = torch.from_numpy(block)[None]
    has_higher = _highest_neighbour(pixels) > pixels
    has_lower = -_highest_neighbour(-pixels) < pixels
    on_a_slope = (has_higher & has_lower).numpy().ravel()
    levels, level_of_pixel = np.unique(block.ravel(), return_inverse=True)
    shares = np.bincount(level_of_pixel, on_a_slope) / np.bincount(level_of_pixel)
    return tuple(levels[shares >= BETWEEN].tolist())


def _busiest_cube(volume: np.ndarray) -> np.ndarray:
    """A cube around where the values change most. Thinning out would turn layers into rims."""
    changes = volume[..., 1:] != volume[..., :-1]
    window = []
    for axis in range(3):
        others = tuple(other for other in range(3) if other != axis)
        start = max(0, int(changes.sum(others).argmax()) - WINDOW // 2)
        window.append(slice(start, start + WINDOW))
    return np.nan_to_num(volume[tuple(window)].astype(np.float32), posinf=0, neginf=0)


def _thumbnail(planes: np.ndarray, is_mask: bool) -> np.ndarray:
    sides = planes.shape[1:]
    scale = min(1, THUMBNAIL / max(sides))
    size = [max(1, round(side * scale)) for side in sides]
    mode = "nearest-exact" if is_mask else "area"
    return interpolate(torch.from_numpy(planes)[None], size, mode=mode)[0].numpy()


def _picture(planes: np.ndarray) -> Picture:
    """`planes` is `[C, H, W]`."""
    channels, height, width = planes.shape
    row_step = height // LONGEST_SIDE + 1
    column_step = width // LONGEST_SIDE + 1
    coarse = planes[:3, ::row_step, ::column_step]  # Without any alpha channel.
    # A decoded photo has its channels side by side in memory, which makes each plane slow to scan.
    coarse = np.nan_to_num(coarse.astype(np.float32, order="C"), posinf=0, neginf=0)

    equals_neighbour = coarse[..., 1:] == coarse[..., :-1]
    flat = channels == 1 and float(equals_neighbour.mean()) >= FLAT
    blended = _blended(coarse) if flat else ()
    highs = coarse.max(axis=(1, 2))
    lows = coarse.min(axis=(1, 2))
    spread = float((highs - lows).max())
    white = float((coarse.min(axis=0) >= highs.min()).mean())
    return Picture(_thumbnail(coarse, flat), flat, blended, spread, white)


def _picture_of_volume(array: np.ndarray) -> Picture | None:
    layout = volume_layout(array.shape)
    if layout is None:
        return None
    volume = array.reshape(layout.channels, layout.depth, *layout.size)
    middle = _picture(volume[:, layout.depth // 2])
    blended = _blended(_busiest_cube(volume[0])) if middle.flat else ()
    # A flip along the depth leaves the middle slice as it was, but not the volume's shadow.
    flatten = np.max if middle.flat else np.mean
    shadows = tuple(_picture(flatten(volume, axis=axis)).thumbnail for axis in (1, 2))
    # The middle slice may be blank, and says nothing about the range of the rest.
    spread = float(array.max()) - float(array.min())
    return middle._replace(blended=blended, spread=spread, white=0, shadows=shadows)


def _picture_of(array: np.ndarray) -> Picture | None:
    layout = image_layout(array.shape)
    if layout is None:
        return _picture_of_volume(array)
    planes = np.moveaxis(array, 2, 0) if layout.channels_last else array
    return _picture(planes.reshape(layout.channels, *layout.size))


def _levels(values: np.ndarray) -> tuple[float, ...]:
    """The distinct values, if they are few."""
    glanced_at = values[:: len(values) // GLANCE + 1]
    if len(np.unique(glanced_at)) > MOST_LEVELS:
        return ()
    levels = np.unique(values)
    return tuple(levels.tolist()) if len(levels) <= MOST_LEVELS else ()


def measure(value: Any) -> Measures | None:
    """None for anything that is empty or holds no real numbers."""
    array = as_array(value)
    if array is None or not array.size:
        return None
    if isinstance(value, Image.Image) and array.ndim == 3:
        array = array.transpose(2, 0, 1)
    is_finite = np.isfinite(array)
    finite = array if is_finite.all() else array[is_finite]
    non_finite = array.size - finite.size
    if not finite.size:
        finite = np.zeros(1)
    # No multiple of 2 or 3, so that it does not fall in with the channels or the rows.
    step = 6 * (finite.size // MOST_MEASURED) + 1
    some = finite.reshape(-1)[::step].astype(np.float64)
    return Measures(
        low=float(finite.min()),
        high=float(finite.max()),
        mean=float(some.mean()),
        std=float(some.std()),
        whole=bool((np.floor(some) == some).all()),
        levels=_levels(some),
        non_finite=non_finite,
        nans=int(np.isnan(array).sum()) if non_finite else 0,
        picture=_picture_of(array),
    )
