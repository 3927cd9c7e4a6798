"""Choose where models and batches live."""

import os

import torch


def get_device() -> torch.device:
    """CUDA, else MPS, else the CPU. The environment variable `COURSE_DEVICE` overrides it."""
    counts = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    present = [kind for kind, count in counts.items() if count]
    wanted = os.environ.get("COURSE_DEVICE", "").strip().lower() or present[0]
    advice = f"This machine has: {', '.join(present)}. Unset COURSE_DEVICE to use the best one."
    try:
        device = torch.device(wanted)
    except RuntimeError:
        raise ValueError(f"COURSE_DEVICE={wanted!r} is not a device name. {advice}") from None
    # "meta" exists everywhere and holds no values: it is how tests follow a move without a GPU.
    if device.type != "meta" and (device.index or 0) >= counts.get(device.type, 0):
        raise RuntimeError(f"COURSE_DEVICE={wanted!r} is not available. {advice}")
    return device
