"""Walk nested samples and batches. `children` alone decides what counts as a container."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping, MutableMapping, MutableSequence
from typing import Any

from torch.nn.utils.rnn import PackedSequence

FieldPath = tuple[Any, ...]


def children(obj: Any) -> dict[Any, Any] | None:
    """A container's parts by key, field name or position. None for anything else."""
    # A PackedSequence is a namedtuple, but must move as a whole: its batch sizes stay on the CPU.
    if isinstance(obj, PackedSequence | bytearray | type):
        return None
    if isinstance(obj, Mapping):
        return {key: obj[key] for key in obj}
    if isinstance(obj, tuple) and hasattr(obj, "_fields"):
        return dict(zip(obj._fields, obj, strict=True))
    if isinstance(obj, tuple | MutableSequence):
        return dict(enumerate(obj))
    if dataclasses.is_dataclass(obj):
        return {field.name: getattr(obj, field.name) for field in dataclasses.fields(obj)}
    return None


def walk(obj: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """`obj` and everything inside it, parents first, each with the keys that lead to it."""
    yield path, obj
    for key, child in (children(obj) or {}).items():
        yield from walk(child, (*path, key))


def map_leaves(function: Callable[[Any], Any], obj: Any) -> Any:
    """A copy of `obj` with the same container types, and `function` applied to each leaf."""
    parts = children(obj)
    if parts is None:
        return function(obj)
    parts = {key: map_leaves(function, child) for key, child in parts.items()}
    if isinstance(obj, tuple):
        return type(obj)(**parts) if hasattr(obj, "_fields") else type(obj)(parts.values())
    if isinstance(obj, Mapping) and not isinstance(obj, MutableMapping):
        constructor: Any = type(obj)
        try:
            return constructor(parts)
        except TypeError:  # Lesson 03: some mappings take keywords only.
            return constructor(**parts)
    clone = copy.copy(obj)
    for key, child in parts.items():
        if isinstance(clone, MutableMapping | MutableSequence):
            clone[key] = child
        else:
            object.__setattr__(clone, key, child)  # A dataclass, which may be frozen.
    return clone
