"""Reduce samples, batches and exceptions to small records that can leave a process."""

import math
import traceback
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import FrameType
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import default_collate

from course_utils.diagnosis.parts import Collation, Failure, Part, Parts, Sample
from course_utils.diagnosis.probes.delivery import (
    WIDEST,
    arrays_in,
    leading_size,
    steps_into,
    uncollate,
    unshared,
)
from course_utils.diagnosis.probes.frames import is_users, module_of, running_transform
from course_utils.diagnosis.probes.grids import grids_of
from course_utils.diagnosis.probes.measures import is_dense, measure
from course_utils.display.tree import summarise
from course_utils.nested import FieldPath
from course_utils.workers import unwrapped

# These keep a record small, whatever a sample holds.
MOST_VALUES = 1024  # Of a vector or a table of boxes that is kept whole.
BOX_WIDTHS = (4, 5, 6)  # Four numbers, and perhaps a class and a score or an image's number.
LONGEST_MESSAGE = 400  # Characters of an error.

LONGEST_NAME = 24  # A longer string is text, which has a length, and not the name of a class.
MOST_FIELDS_IN_A_LIST = 3  # A sample that is a longer list of numbers is one vector.


def digest(value: Any) -> int:
    """A checksum of a tensor, array, image or plain value. 0 if it has none."""
    if torch.is_tensor(value):
        if not is_dense(value) or value.is_quantized:
            return 0
        flat = value.detach().as_subclass(torch.Tensor).cpu().resolve_conj().contiguous().flatten()
        flat = flat.as_strided([len(flat)], [1])  # One element is contiguous with any stride.
        return zlib.crc32(flat.view(torch.uint8).numpy().data)
    if isinstance(value, np.ndarray | Image.Image):
        return zlib.crc32(value.tobytes())
    return zlib.crc32(ascii(value).encode())


def array_digests(batch: Any) -> set[int]:
    """A checksum of each array in a batch."""
    return {digest(array) for _, array in arrays_in(batch)}


def _plain_list(value: Any) -> tuple[tuple[int, ...], str] | None:
    """The shape and item type of a list or tuple that holds only numbers, or only strings."""
    if type(value) not in (list, tuple):
        return None
    if all(isinstance(item, int | float | np.number) for item in value):
        return (len(value),), "number"
    if all(isinstance(item, str) for item in value):
        return (len(value),), "text"
    if type(value[0]) is not list:
        return None
    rows = [_plain_list(item) for item in value[:WIDEST]]
    if rows[0] is None or None in rows:
        return None
    row_shape, item_type = rows[0]
    return (len(value), *row_shape), item_type


def _gradient_kind(value: Any) -> str:
    if not getattr(value, "requires_grad", False):
        return ""
    return "graph" if value.grad_fn else "leaf"


def _dtype_name(dtype: Any) -> str:
    if isinstance(dtype, np.dtype) and dtype.kind in "SU":  # Their names say how long they are.
        return "str"
    return str(dtype).removeprefix("torch.")


def _record_array(value: Any, measured: bool) -> Part:
    shape = () if getattr(value, "is_nested", False) else tuple(value.shape)
    measures = measure(value) if measured else None
    is_vector_or_boxes = len(shape) == 1 or (bool(shape) and shape[-1] in BOX_WIDTHS)
    keeps_values = measures and is_vector_or_boxes and math.prod(shape) <= MOST_VALUES
    canvas = getattr(value, "canvas_size", None)
    box_format = getattr(value, "format", None)
    return Part(
        family="tensor" if torch.is_tensor(value) else "array",
        kind=type(value).__name__,
        text=summarise(value).removesuffix(" on cpu"),
        shape=shape,
        dtype=_dtype_name(value.dtype),
        digest=digest(value),
        values=value.tolist() if keeps_values else None,
        reversed_view=any(stride < 0 for stride in getattr(value, "strides", ())),
        canvas=tuple(canvas) if canvas else None,
        box_format=getattr(box_format, "name", ""),
        measures=measures,
        grad=_gradient_kind(value),
    )


def record_part(value: Any, path: FieldPath = (), measured: bool = False) -> Part:
    """The record of one value, without what it contains. With `measured`, of its numbers too."""
    if isinstance(value, torch.Tensor | np.ndarray):
        return _record_array(value, measured)
    kind = type(value).__name__
    text = summarise(value)
    if isinstance(value, Image.Image):
        shape = (len(value.getbands()), value.height, value.width)
        measures = measure(value) if measured else None
        return Part("image", kind, text, shape, digest=digest(value), measures=measures)
    if isinstance(value, str | bytes):
        length = (len(value),) if len(value) > LONGEST_NAME else ()
        return Part("text", kind, text, length, digest=digest(value))
    if isinstance(value, int | float | np.number | np.bool_):
        dtype = np.asarray(value).dtype.name
        measures = measure(value) if measured else None
        return Part("number", kind, text, dtype=dtype, digest=digest(value), measures=measures)
    if isinstance(value, Mapping):
        return Part("mapping", kind, text)
    if isinstance(value, tuple | list):
        # At the top, a tuple or a short list is a sample's fields, such as (input, label).
        holds_fields = not path and (type(value) is tuple or len(value) <= MOST_FIELDS_IN_A_LIST)
        plain = None if holds_fields else _plain_list(value)
        if plain is None:
            return Part("sequence", kind, text, (len(value),))
        list_shape, item_type = plain
        return Part("plain list", kind, text, list_shape, item_type, digest(value))
    return Part("none" if value is None else "other", kind, text)


def record_parts(value: Any, path: FieldPath = (), measured: bool = False) -> Parts:
    """The records of a value and of all that it contains, by their paths."""
    try:
        part = record_part(value, path, measured)
        inside = [] if part.family == "plain list" else list(steps_into(value, path))
    except Exception:  # Some libraries' types refuse to be looked at, which is no fault of theirs.
        kind = type(value).__name__
        return {path: Part("unknown", kind, kind)}
    parts = {path: part}
    for child_path, child in inside:
        parts |= record_parts(child, child_path, measured)
    return parts


def _input_of_transform(frame: FrameType) -> Any:
    """The first argument after `self`. A v2 transform takes `*inputs`, mostly just one."""
    code = frame.f_code
    given = frame.f_locals.get(code.co_varnames[1])
    is_starred = code.co_argcount == 1 and isinstance(given, tuple)
    return given[0] if is_starred and len(given) == 1 else given  # type: ignore[index, arg-type]


def _message(error: BaseException) -> str:
    """On one line. Of an error that a worker relayed, only the original's own words."""
    lines = str(error).strip().splitlines()
    if any(line.startswith("Original Traceback") for line in lines):
        _, _, words = lines[-1].partition(": ")
        return words or lines[-1]
    return " ".join(lines)


def record_failure(error: BaseException) -> Failure:
    """Return what an exception says, and which line and transform were running when it came.

    Args:
        error: An exception that was caught, with its traceback.
    """
    modules = []
    place = None
    transform = ""
    given = None
    for frame, line in traceback.walk_tb(error.__traceback__):  # The innermost comes last.
        modules.append(module_of(frame))
        if is_users(frame.f_code.co_filename):
            place = (frame.f_code.co_filename, line, frame.f_code.co_name)
        name = running_transform(frame)
        if name:
            transform = name
            given = record_parts(_input_of_transform(frame))[()]
    chain = (error, error.__cause__, error.__context__)
    return Failure(
        kind=type(error).__name__,
        message=_message(error)[:LONGEST_MESSAGE],
        place=place,
        modules=tuple(modules),
        transform=transform,
        given=given,
        from_cuda=any("cuda" in str(link).lower() for link in chain),
    )


def record_sample(index: Any, sample: Any) -> Sample:
    """The record of one sample, with the measures of its numbers."""
    return Sample(index, record_parts(sample, measured=True))


def _holds_a_stack_of_images(batch: Parts) -> bool:
    return any(len(part.shape) == 4 and part.shape[1] in (1, 3) for part in batch.values())


def _take_apart(record: Collation, batch: Any, indices: list[Any], samples: Any = None) -> None:
    """Note in `record` what the loop gets of each sample, and what belongs to none of them."""
    try:
        shares = uncollate(batch, len(indices), samples)
        whole = unshared(batch, len(indices))
    except Exception:  # A batch of an unknown kind is then judged by its outside only.
        record.delivered = []
        return
    record.delivered = list(map(record_sample, indices, shares))
    parts: Parts = {}
    for path, array in whole.items():
        parts |= record_parts(array, path, measured=True)
    if parts:
        first = indices[0] if indices else 0
        record.leftover = Sample(f"{first} or another in its batch", parts)


def record_collation(
    indices: list[Any],
    samples: Any,
    collate: Callable[[Any], Any],
    batched: bool,
    ready_made: bool = False,
) -> tuple[Collation, Any]:
    """Collate `samples` as a loader would. Returns the record, and the batch or None.

    With `ready_made`, `samples` is known to be a batch already, which begins at `indices[0]`.
    """
    listed = batched and isinstance(samples, list) and len(samples) == len(indices)
    if listed:
        loaded = list(map(record_sample, indices, samples))
    elif batched:  # __getitems__ may return a whole batch in any form that collate_fn takes.
        loaded = [Sample(index) for index in indices]
    else:
        loaded = [Sample(indices[0], record_parts(samples, measured=not ready_made))]
    only_stacked = listed and unwrapped(collate) is default_collate
    try:
        batch = collate(samples)
    except Exception as error:
        delivered = list(loaded) if only_stacked else []
        return Collation(loaded, failure=record_failure(error), delivered=delivered), None

    record = Collation(loaded, record_parts(batch), delivered=loaded)
    with suppress(Exception):  # Some libraries' types refuse to be looked at.
        record.grids = grids_of(batch, batched or ready_made)
    if batched and not only_stacked:
        # A collate_fn may drop samples, and then no share is anybody's for certain.
        _take_apart(record, batch, indices, samples)
    elif ready_made:
        _take_apart(record, batch, list(range(indices[0], indices[0] + leading_size(batch))))
    elif not batched and isinstance(indices[0], list):  # The dataset is indexed by whole batches.
        _take_apart(record, batch, indices[0])
    elif not batched and _holds_a_stack_of_images(record.batch):  # The dataset makes batches.
        names = [f"{number} of batch {indices[0]}" for number in range(leading_size(batch))]
        _take_apart(record, batch, names)
    return record, batch
