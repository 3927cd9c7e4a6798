"""Would this reach a spawned worker? Found without copying the bulk of the data."""

import io
import pickle
import types
from itertools import islice
from typing import Any

import numpy as np
import torch

from course_utils.diagnosis.evidence import Failure
from course_utils.diagnosis.probes.records import record_failure
from course_utils.workers import unwrapped

MOST_ITEMS = 64
# Bulk data, and things that pickle only while a worker is really starting.
_PASSED_OVER = ("pyarrow", "pandas", "datasets.table", "multiprocessing", "PIL")


class _Rehearser(pickle.Pickler):
    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.in_main: list[str] = []
        self.shortened: set[int] = set()

    def persistent_id(self, obj: Any) -> Any:
        """Anything but None stands in for `obj`."""
        if isinstance(obj, type | types.FunctionType):
            if obj.__module__ == "__main__" and obj.__qualname__ not in self.in_main:
                self.in_main.append(obj.__qualname__)
        elif isinstance(obj, torch.Tensor | np.ndarray) or unwrapped(obj) is not obj:
            return 0
        elif type(obj) in (list, tuple, set, dict) and len(obj) > MOST_ITEMS:
            if id(obj) in self.shortened:
                return 0
            self.shortened.add(id(obj))
            return list(islice(obj.values() if type(obj) is dict else obj, MOST_ITEMS))
        elif type(obj).__module__.startswith(_PASSED_OVER):
            return 0
        return None


def try_pickling(value: Any) -> tuple[Failure | None, list[str]]:
    """Why pickling fails, if it does, and the classes and functions met that are in `__main__`."""
    rehearser = _Rehearser()
    try:
        rehearser.dump(value)
    except Exception as error:
        return record_failure(error), rehearser.in_main
    return None, rehearser.in_main
