"""Where two loaders' samples come from, and how many they share."""

import copy
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils import data
from torch.utils.data import DataLoader

from course_utils.diagnosis.observations import Doing, Observation, Overlap, Setup
from course_utils.diagnosis.probes import identities, tracing
from course_utils.diagnosis.probes.configuration import sampler_of, true_source
from course_utils.diagnosis.probes.plan import gives_every_index
from course_utils.diagnosis.probes.randomness import seed_all
from course_utils.diagnosis.probes.records import array_digests, digest
from course_utils.workers import unwrapped

MOST_INDICES = 2_000_000  # Keeps the comparison to about a second.
COMPARED_ITEMS = 64  # Two lists of one length that begin alike are taken for the same.
CHECKED_KEYS = 4  # Of the samples that have one name in both loaders, this many are loaded.
_PROCESSING = re.compile("transform|augment|preprocess|tfm", re.I)


class Side(NamedTuple):
    """A loader, and what the first probe learnt of it."""

    loader: DataLoader
    setup: Setup
    drawn: list[Any]


class Origin(NamedTuple):
    dataset: Any  # An innermost one.
    rows: np.ndarray  # The positions in it that are read.
    files: list[str]  # Of a stream, which has no positions.


def _as_list(index: Any) -> list[Any]:
    """A sampler may give a whole batch's indices at once, as a list, an array or a tensor."""
    if isinstance(index, np.ndarray | torch.Tensor):
        index = index.tolist()
    return index if isinstance(index, list) else [index]


def _indices(side: Side) -> np.ndarray:
    """The indices that the loader can give."""
    if gives_every_index(side.loader):
        return np.arange(min(side.setup.length or 0, MOST_INDICES))
    sampler = sampler_of(side.loader)
    if type(sampler) is data.WeightedRandomSampler:
        return np.flatnonzero(sampler.weights.numpy())
    listed = sampler.indices if type(sampler) is data.SubsetRandomSampler else side.drawn
    flat = chain.from_iterable(map(_as_list, listed))
    numbers = [int(index) for index in flat if isinstance(index, int | np.integer | torch.Tensor)]
    return np.array(numbers, int)


def _origins(dataset: Any, rows: np.ndarray, seconds: float | None) -> Iterator[Origin]:
    dataset = unwrapped(dataset)
    if not len(rows):
        return
    if isinstance(dataset, data.Subset):
        valid = rows[rows < len(dataset)]
        yield from _origins(dataset.dataset, np.asarray(dataset.indices, int)[valid], seconds)
    elif isinstance(dataset, data.ConcatDataset):
        start = 0
        for part, end in zip(dataset.datasets, dataset.cumulative_sizes, strict=False):
            inside = rows[(start <= rows) & (rows < end)]
            yield from _origins(part, inside - start, seconds)
            start = end
    else:
        inner = None if seconds is None else tracing.passed_on(dataset, rows, seconds)
        yield from _origins(*inner, seconds) if inner else [Origin(dataset, rows, [])]


def _origins_of(side: Side, seconds: float | None) -> Iterator[Origin]:
    if not side.setup.stream:
        yield from _origins(side.loader.dataset, _indices(side), seconds)
        return
    paths = getattr(true_source(side.loader), "paths", None)  # As a photo_loader lists them.
    files = [os.path.abspath(path) for path in paths] if isinstance(paths, list) else []
    yield Origin(None, np.arange(len(files)), files)


def _digest_of_start(array: Any) -> int:
    return digest(array[:COMPARED_ITEMS] if array.ndim else array)


def _alike(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, torch.Tensor | np.ndarray):
        return a.shape == b.shape and _digest_of_start(a) == _digest_of_start(b)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_alike, a[:COMPARED_ITEMS], b))
    return isinstance(a, int | float | str | os.PathLike) and a == b


def _twins(a: Any, b: Any) -> bool:
    """One dataset, or two that were built alike and differ at most in their transforms."""
    if a is None or b is None:
        return False
    if a is b:
        return True
    if type(a) is not type(b) or not hasattr(a, "__dict__"):
        return False
    names = [name for name in vars(a) | vars(b) if not _PROCESSING.search(name)]
    # With nothing stored, two of them may each make their samples up.
    stores = any(hasattr(vars(a).get(name), "__len__") for name in names)
    return stores and all(_alike(vars(a).get(name), vars(b).get(name)) for name in names)


def _files(origin: Origin, seconds: float | None) -> list[str]:
    """Each sample's file, or nothing if that cannot be learnt."""
    if origin.files or not 0 < len(origin.rows) <= identities.MOST_ROWS:
        return origin.files
    files = identities.listed_files(origin.dataset, origin.rows)
    if files or seconds is None:
        return files
    distinct, places = np.unique(origin.rows, return_inverse=True)
    opened = tracing.files_opened(origin.dataset, distinct, seconds)
    if not opened or not identities.tell_samples_apart(opened):
        return []
    return [opened[place] for place in places]


def _stored(origin: Origin) -> list[Any]:
    if origin.files or not 0 < len(origin.rows) <= identities.MOST_ROWS:
        return []
    return identities.stored_values(origin.dataset, origin.rows)


def _load_alike(ours: Any, theirs: Any, pairs: list[tuple[int, int]]) -> bool:
    """Whether two datasets give the same at these rows, once both have the second's transforms."""
    twin = copy.copy(ours)
    vars(twin).update(
        {name: step for name, step in vars(theirs).items() if _PROCESSING.search(name)}
    )
    for pair in pairs[:CHECKED_KEYS]:
        digests = []
        for dataset, row in zip((twin, theirs), pair, strict=True):
            seed_all(0)
            digests.append(array_digests(dataset[row]))
        if not digests[0] or digests[0] != digests[1]:
            return False
    return True


def _by_key(ours: Origin, theirs: Origin) -> Iterator[Overlap]:
    """Names may start again in each split, so a shared one counts only if it loads the same."""
    if type(ours.dataset) is not type(theirs.dataset):
        return
    our_keys = identities.listed_keys(ours.dataset, ours.rows)
    for name, keys in identities.listed_keys(theirs.dataset, theirs.rows).items():
        row_of = dict(zip(our_keys.get(name, ()), ours.rows.tolist(), strict=False))
        held_out = zip(keys, theirs.rows.tolist(), strict=True)
        pairs = [(row_of[key], row) for key, row in held_out if key in row_of]
        with suppress(Exception):  # A sample that will not load is met elsewhere.
            if pairs and _load_alike(ours.dataset, theirs.dataset, pairs):
                yield Overlap(len(pairs), len(keys), f"their entry in `{name}`", complete=True)


class _Trained:
    """All that is known of where the training samples come from."""

    def __init__(self, origins: list[Origin], seconds: float | None) -> None:
        self.origins = origins
        self.seconds = seconds
        self.files_by_origin = [_files(origin, seconds) for origin in origins]
        self.stored_by_origin = [_stored(origin) for origin in origins]

    def _by_file(self, origin: Origin) -> Iterator[Overlap]:
        trained = set(chain.from_iterable(self.files_by_origin))
        files = _files(origin, self.seconds) if trained else []
        if not files:
            return
        complete = all(self.files_by_origin)
        yield Overlap(sum(file in trained for file in files), len(files), "file", complete)
        copies = identities.copies_among(set(files) - trained, trained) | trained
        yield Overlap(sum(file in copies for file in files), len(files), "content", complete)

    def _by_stored_values(self, origin: Origin) -> Iterator[Overlap]:
        trained = set(chain.from_iterable(self.stored_by_origin))
        keys = _stored(origin) if trained else []
        if keys:
            leaked = sum(key in trained for key in keys)
            yield Overlap(leaked, len(keys), "stored values", all(self.stored_by_origin))

    def overlap_with(self, origin: Origin) -> Overlap | None:
        """By whichever way finds the most, or None if no way can tell."""
        found = []
        twins = [ours.rows for ours in self.origins if _twins(origin.dataset, ours.dataset)]
        if twins:
            leaked = int(np.isin(origin.rows, np.concatenate(twins)).sum())
            found.append(
                Overlap(leaked, len(origin.rows), "index", len(twins) == len(self.origins))
            )
        found += self._by_file(origin)
        found += self._by_stored_values(origin)
        if not found and self.seconds is not None:
            found += [overlap for ours in self.origins for overlap in _by_key(ours, origin)]
        return max(found, key=lambda overlap: (overlap.leaked, overlap.complete), default=None)


def probe_overlap(
    trained: list[Side], held_out: list[Side], seconds: float, once: bool = False
) -> Iterator[Observation]:
    """Yield how many validation samples are trained on, if there is a way to tell.

    With `once` the loaders are not copies, and only their attributes are read.
    """
    yield Doing("comparing the two loaders' samples")
    tracing_seconds = None if once else seconds
    ours = [origin for side in trained for origin in _origins_of(side, tracing_seconds)]
    theirs = [origin for side in held_out for origin in _origins_of(side, tracing_seconds)]
    known = _Trained(ours, tracing_seconds)
    found = [known.overlap_with(origin) for origin in theirs]
    overlaps = [overlap for overlap in found if overlap]
    if not overlaps:
        return
    lengths = [side.setup.length or 0 for side in trained + held_out]
    yield Overlap(
        leaked=sum(overlap.leaked for overlap in overlaps),
        compared=sum(overlap.compared for overlap in overlaps),
        going_by=max(overlaps, key=lambda overlap: overlap.leaked).going_by,
        complete=all(overlap and overlap.complete for overlap in found)
        and max(lengths) <= MOST_INDICES,
    )
