"""A pretend CUDA or MPS device, for rehearsing device code on a machine that has none.

Tensors stay in CPU memory, report the device, and raise where a real one would. It shows nothing
about speed, float16 arithmetic, real streams, nvJPEG or NCCL.
"""

import os
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[1]


def environment(device: str) -> dict[str, str]:
    """Variables under which every Python process, and each that it starts, has `device`.

    With "cuda:1" there are two cards, and any use of the first raises.
    """
    paths = [str(TOOLS / "startup"), str(TOOLS.parent), os.environ.get("PYTHONPATH")]
    variables = {"PRETEND_GPU": device, "COURSE_DEVICE": device, "CUDA_VISIBLE_DEVICES": ""}
    return variables | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
