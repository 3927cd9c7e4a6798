"""Wording that rules share."""

from collections.abc import Iterable
from typing import Any

from course_utils.nested import FieldPath


def field(path: FieldPath) -> str:
    """A field as you would reach it: `image`, `[0]` or `[1].boxes`."""
    steps = "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in path)
    return f"field `{steps.removeprefix('.')}`" if path else "the whole value"


def samples(indices: Iterable[Any]) -> str:
    unique = list(dict.fromkeys(map(str, indices)))
    more = f" and {len(unique) - 5} more" if len(unique) > 5 else ""
    return f"Sample{'s' * (len(unique) > 1)} {', '.join(unique[:5])}{more}"
