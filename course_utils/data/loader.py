"""`photo_loader`: the pipeline that lesson 07 arrives at."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from torch.utils.data import BatchSampler, RandomSampler
from torchvision.transforms.v2.functional import resize

from course_utils.batch import Batch
from course_utils.data.decoded_cache import open_cache
from course_utils.data.folders import scan_folder
from course_utils.data.images import read_image
from course_utils.data.splits import choose_rows
from course_utils.data.threaded import Job, fill_ahead, usable_cores
from course_utils.device import get_device
from course_utils.transfer import prefetch

MOST_THREADS = 16


class PhotoLoader:
    """Batches of `image` and `label` on a device. Make one with `photo_loader`."""

    def __init__(
        self,
        paths: list[str],
        labels: list[int],
        classes: list[str],
        size: tuple[int, int],
        batch_sampler: BatchSampler,
        *,
        cache: tuple[Path, object] | None,
        transform: Callable[[torch.Tensor], torch.Tensor] | None,
        device: torch.device,
        threads: int,
    ) -> None:
        self.paths, self.labels, self.classes = paths, torch.tensor(labels), classes
        self.size, self.batch_sampler, self.transform = size, batch_sampler, transform
        self.device, self.threads, self._cache = device, threads, cache

    def __len__(self) -> int:
        return len(self.batch_sampler)

    def __iter__(self) -> Iterator[Batch]:
        with ExitStack() as cleanup:  # Also runs when the loop is left early.
            stored = None
            if self._cache is not None:
                cache = open_cache(*self._cache, self.paths, self.size, self._decode_all)
                stored = cleanup.enter_context(cache)
            # On the CPU there is no copy to save, so the threads make the floats too.
            dtype = np.float32 if self.device.type == "cpu" else np.uint8
            filled = self._batches(self.batch_sampler, stored, dtype, self.device.type == "cuda")
            for batch in prefetch(cleanup.enter_context(closing(filled)), self.device):
                if batch.image.dtype == torch.uint8:
                    batch.image = batch.image.float().div_(255)
                if self.transform is not None:
                    batch.image = self.transform(batch.image)
                yield batch

    def _decode_all(self) -> Iterator[np.ndarray]:
        in_order = BatchSampler(range(len(self.paths)), 32, drop_last=False)
        with closing(self._batches(in_order, None, np.uint8, pin=False)) as batches:
            yield from (batch.image.numpy() for batch in batches)

    def _batches(
        self, batches: Iterable[list[int]], stored: BinaryIO | None, dtype: type, pin: bool
    ) -> Generator[Batch, None, None]:
        def job(rows: list[int]) -> Job[Batch]:
            shape, labels = (len(rows), 3, *self.size), self.labels[rows]
            if pin:
                images = torch.empty(shape, dtype=torch.uint8, pin_memory=True)
                labels = labels.pin_memory()
            else:  # NumPy asks for huge pages, which are much quicker to touch for the first time.
                images = torch.from_numpy(np.empty(shape, dtype))
            # A map for each batch, so that pages already read are let go.
            whole = (len(self.paths), *shape[1:])
            cached = None if stored is None else np.asarray(np.memmap(stored, "u1", "r", 0, whole))
            fill = partial(self._fill, images.numpy(), rows, cached)
            return Batch(image=images, label=labels), len(rows), fill

        return fill_ahead(map(job, batches), self.threads)

    def _fill(self, out: np.ndarray, rows: list[int], cached: np.ndarray | None, at: int) -> None:
        if cached is None:
            photo = read_image(self.paths[rows[at]], shrink_towards=self.size)
            pixels = resize(photo, list(self.size)).numpy()
        else:
            pixels = cached[rows[at]]
        # NumPy again: a torch operation would start threads of its own inside each of ours.
        if out.dtype == np.uint8:
            out[at] = pixels
        else:
            np.divide(pixels, np.float32(255), out=out[at])


def photo_loader(
    root: str | os.PathLike[str] | None,
    size: tuple[int, int],
    batch_size: int,
    *,
    cache_dir: str | os.PathLike[str] | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    drop_last: bool = False,
    transform: Callable[[torch.Tensor], torch.Tensor] | None = None,
    split: str | None = None,
    limit: int | None = None,
    device: torch.device | str | None = None,
    threads: int | None = None,
) -> PhotoLoader:
    """A fast loader for a photo folder, or for the course's photos if `root` is None.

    Photos are squashed to `size`, a `(height, width)`. Each batch has `image` (float32 in 0..1)
    and `label`, on `device`, which defaults to `get_device()`. `transform` is called there with
    the whole `[B, 3, H, W]` tensor, so a random v2 transform makes one choice for each batch.

    With `cache_dir`, photos are decoded once, before the first batch, and again only when one
    changes. `shuffle` gives each epoch a new order, drawn from `seed` or else from torch's global
    generator. `split` and `limit` choose photos as `load_photos` does. `threads` defaults to the
    number of cores, up to 16.
    """
    sides = tuple(size) if isinstance(size, tuple | list) else ()
    if len(sides) != 2 or not all(isinstance(side, int) and side > 0 for side in sides):
        raise ValueError(f"size must be (height, width) in pixels, like (224, 224), not {size!r}.")
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}.")
    folder = scan_folder(root)
    rows = choose_rows(folder.root, folder.names, split, groups=folder.labels, limit=limit)
    cache = None
    if cache_dir is not None:
        place, home = Path(cache_dir).expanduser().resolve(), folder.root.resolve()
        if place.is_relative_to(home):
            raise ValueError(f"cache_dir must be outside the photo folder {folder.root}.")
        cache = place, (str(home), split, limit)
    generator = None if seed is None else torch.Generator().manual_seed(seed)
    order = RandomSampler(rows, generator=generator) if shuffle else range(len(rows))
    return PhotoLoader(
        [str(folder.root / folder.names[row]) for row in rows],
        [folder.labels[row] for row in rows],
        folder.classes,
        (sides[0], sides[1]),
        BatchSampler(order, batch_size, drop_last),
        cache=cache,
        transform=transform,
        device=get_device() if device is None else torch.device(device),
        threads=threads or min(usable_cores(), MOST_THREADS),
    )
