"""Probes for faults that show only when something is read again."""

import copy
import io
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from torch.utils.data import DataLoader, DistributedSampler

from course_utils.diagnosis.probes.configuration import (
    as_it_is,
    clone,
    index_source,
    innermost,
)
from course_utils.diagnosis.probes.fetching import fetch
from course_utils.diagnosis.probes.holdings import holdings, stored_data
from course_utils.diagnosis.probes.plan import gives_every_index
from course_utils.diagnosis.probes.randomness import seed_all
from course_utils.diagnosis.probes.records import Update, record_parts
from course_utils.workers import unwrapped

DRAIN_SECONDS, LONGEST_ORDER = 0.3, 2_000_000


def _digests(value: Any) -> list[tuple[Any, int]]:
    return [(path, part.digest) for path, part in record_parts(value).items()]


class _Echo:
    """Stands in for a dataset, and returns the index that it is asked for."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __getitem__(self, index: Any) -> Any:
        return index

    def __len__(self) -> int:
        return len(self.dataset)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.dataset, name)


def orders(loader: DataLoader) -> Iterator[Update]:
    """The first indices of two epochs, through the loader's own `__iter__`."""
    source = index_source(loader)
    sampler = getattr(source, "sampler", source)
    if isinstance(sampler, Iterator):
        yield "second_pass", "resumed"
    elif type(sampler) is DistributedSampler and len(sampler.dataset) > LONGEST_ORDER:  # type: ignore[arg-type]
        yield "limits", "the order of a second epoch, as shuffling so many indices takes long"
    elif type(sampler) is DistributedSampler or not gives_every_index(loader):
        plain = {"num_workers": 0, "pin_memory": False, "persistent_workers": False, "timeout": 0}
        echo = clone(loader, dataset=_Echo(loader.dataset), collate_fn=as_it_is, **plain)
        # On copies, in case the sampler works only once: its indices are still needed.
        with suppress(TypeError):
            memo = {id(loader.dataset): loader.dataset}
            name = "sampler" if loader.batch_sampler is None else "batch_sampler"
            twins = copy.deepcopy({"sampler": loader.sampler, name: source}, memo)
            vars(echo).update(twins)
            for _ in range(2):
                batches = islice(echo, 64)
                flat = [i for b in batches for i in (b if isinstance(b, list) else [b])]
                yield "orders", flat[:256]


def edits(loader: DataLoader, indices: list[Any]) -> Iterator[Update]:
    """Does fetching a sample change both what is stored, and what the next fetch gives?"""
    started = time.monotonic()
    for seed, index in enumerate(indices):
        dataset, inner_index = innermost(loader.dataset, index)
        seed_all(seed)
        first = fetch(loader, [index])
        before, stored = _digests(first), stored_data(dataset, inner_index)
        for other in range(2):
            seed_all(100 + 2 * seed + other)
            with suppress(Exception):  # A collate_fn may edit samples too, or want more than one.
                loader.collate_fn(fetch(loader, [index]))
        now = stored_data(dataset, inner_index)
        changed = [name for name in stored if now.get(name, stored[name]) != stored[name]]
        changed += ["the data that the sample is a view of"] * (_digests(first) != before)
        seed_all(seed)
        if changed and _digests(fetch(loader, [index])) != before:
            yield "edited", (index, changed[0])
            return
        if time.monotonic() - started > DRAIN_SECONDS:
            return


def bypass(loader: DataLoader, indices: list[Any]) -> Iterator[Update]:
    """Does an inherited or forwarded `__getitems__` skip a newer `__getitem__`?"""
    if loader.batch_sampler is None:
        return
    for dataset in (unwrapped(loader.dataset), innermost(loader.dataset)[0]):
        owners = [vars(base) for base in type(dataset).__mro__]
        newest: Any = next((o for o in owners if "__getitem__" in o or "__getitems__" in o), {})
        if "__getitems__" in newest or not getattr(dataset, "__getitems__", None):
            continue
        for index in indices:
            seed_all(0)
            single = _digests(dataset[index])
            seed_all(0)
            together = dataset.__getitems__([index])
            if isinstance(together, list) and _digests(together[0]) != single:
                yield "bypassed", index
                return


def stream_again(dataset: Any, stream: Iterator[Any], position: int) -> Iterator[Update]:
    """Try to reach the stream's end, and see what a second pass gives."""
    deadline, ended = time.monotonic() + DRAIN_SECONDS, False
    with suppress(Exception):  # Samples beyond those examined are not this probe's business.
        for _ in stream:
            position += 1
            if time.monotonic() > deadline:
                break
        else:
            ended = True
            yield "stream_length", position
    second = iter(dataset)
    if ended:
        yield "second_pass", "restarted" if list(islice(second, 1)) or not position else "empty"
    elif second is not dataset:
        held = [value for _, value, _ in holdings(dataset) if isinstance(value, Iterator)]
        one_shot = any(not isinstance(value, io.IOBase) for value in held)
        yield "second_pass", "resumed" if second is stream or one_shot else "restarted"
