"""The contenders. Each is a function that yields one epoch of float32 batches on the device."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import Compose, Resize, ToTensor
from torchvision.transforms.v2.functional import resize

from course_utils import Batch
from course_utils.data import TORCHCODEC_LOADS, load_photos, photo_loader, read_image, to_rgb
from course_utils.transfer import prefetch

SIZE, BATCH = (255, 255), 32
BASELINE, CEILING, DALI = "baseline", "decoding alone (no batches)", "DALI, CPU pipeline"
Epoch = Callable[[], Iterable[Tensor]]
_RECIPE = Compose([to_rgb, Resize(SIZE), ToTensor()])


def _usual_recipe(rows: dict[str, Any]) -> dict[str, Any]:
    return rows | {"image": [_RECIPE(image) for image in rows["image"]]}


def _small(path: str) -> Tensor:
    return resize(read_image(path), list(SIZE))


class _Decoded(Dataset):
    def __init__(self, paths: list[str], as_float: bool) -> None:
        self.paths, self.as_float = paths, as_float

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        image = _small(self.paths[index])
        return {"image": image / 255 if self.as_float else image}


def _floats(batches: Iterable[Any], device: torch.device) -> Iterator[Tensor]:
    for batch in batches:
        images = batch["image"].to(device)
        yield images.float().div_(255) if images.dtype == torch.uint8 else images


def _groups(items: Any) -> list[Any]:
    return [items[start : start + BATCH] for start in range(0, len(items), BATCH)]


def _dali(paths: list[str], cores: int, device: torch.device) -> Epoch:
    from nvidia import dali

    pipeline = dali.Pipeline(BATCH, cores, device_id=None, exec_dynamic=True)
    with pipeline:
        files, _ = dali.fn.readers.file(files=paths)
        images = dali.fn.resize(dali.fn.decoders.image(files, device="cpu"), size=SIZE)
        pipeline.set_outputs(dali.fn.crop_mirror_normalize(images, std=255.0, output_layout="CHW"))
    return lambda: (
        torch.from_dlpack(pipeline.run()[0].as_tensor()).to(device) for _ in _groups(paths)
    )


def _cuda_variants(paths: list[str], stored: np.ndarray, device: torch.device) -> dict[str, Epoch]:
    small = [torch.tensor(group) for group in _groups(stored)]
    large, pinned = [batch / 255 for batch in small], [batch.pin_memory() for batch in small]

    def nvjpeg() -> Iterator[Tensor]:
        from torchcodec.decoders import decode_jpeg

        for group in _groups(paths):
            photos = decode_jpeg(group, mode="RGB", device=device)
            yield torch.stack([resize(photo, list(SIZE)) for photo in photos]) / 255

    variants: dict[str, Epoch] = {
        "copy alone: float32, pageable": lambda: (b.to(device) for b in large),
        "copy alone: uint8, pageable": lambda: (b.to(device) / 255 for b in small),
        "copy alone: uint8, pinned": lambda: (
            b.to(device, non_blocking=True) / 255 for b in pinned
        ),
        "copy alone: uint8, side stream": lambda: _floats(
            prefetch((Batch(image=b) for b in pinned), device), device
        ),
    }
    if TORCHCODEC_LOADS and all(Path(path).read_bytes().startswith(b"\xff\xd8") for path in paths):
        variants["nvJPEG, batched"] = nvjpeg
    return variants


def contenders(root: Path, scratch: Path, cores: int, device: torch.device) -> dict[str, Epoch]:
    """Every pipeline that can run here, over the photos in `root`, in the order of lesson 07."""
    tuned = photo_loader(root, SIZE, BATCH, device=device, threads=cores)
    cached = photo_loader(root, SIZE, BATCH, device=device, threads=cores, cache_dir=scratch)
    paths, pool = tuned.paths, ThreadPoolExecutor(cores)
    usual = load_photos(root).with_transform(_usual_recipe)
    np.save(scratch / "decoded.npy", torch.stack([_small(path) for path in paths]).numpy())
    stored = np.load(scratch / "decoded.npy", mmap_mode="r")

    def loader(dataset: Any, workers: int) -> Epoch:
        batches = DataLoader(dataset, BATCH, num_workers=workers, persistent_workers=workers > 0)
        return lambda: _floats(batches, device)

    def in_threads() -> Iterator[Any]:
        return ({"image": torch.stack(list(pool.map(_small, group)))} for group in _groups(paths))

    found: dict[str, Epoch] = {
        BASELINE: loader(usual, 0),
        "step 1: baseline with workers": loader(usual, cores),
        "step 2: tensor decoding": loader(_Decoded(paths, as_float=True), cores),
        "step 3: uint8 until the device": loader(_Decoded(paths, as_float=False), cores),
        "step 4: threads for workers": lambda: _floats(in_threads(), device),
        "step 5: decoded cache": lambda: _floats(
            ({"image": torch.tensor(group)} for group in _groups(stored)), device
        ),
        "photo_loader": lambda: _floats(tuned, device),
        "photo_loader, from its cache": lambda: _floats(cached, device),
    }
    if find_spec("nvidia") and find_spec("nvidia.dali"):
        found[DALI] = _dali(paths, cores, device)
    if device.type == "cuda":
        found |= _cuda_variants(paths, stored, device)
    return found | {CEILING: lambda: pool.map(read_image, paths)}
