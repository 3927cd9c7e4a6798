"""The probe without workers: examine samples and batches, and then a second epoch."""

import time
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from torch.utils.data import DataLoader

from course_utils.diagnosis.evidence import Collation, Sample, Setup
from course_utils.diagnosis.probes import second_epoch
from course_utils.diagnosis.probes.configuration import index_source
from course_utils.diagnosis.probes.fetching import collate_and_pin, examine
from course_utils.diagnosis.probes.plan import plan_groups
from course_utils.diagnosis.probes.randomness import seed_all
from course_utils.diagnosis.probes.records import Update, record_failure
from course_utils.diagnosis.probes.sharing import own_memory

SECONDS, ALWAYS_KEPT, MOST_STREAMED = 1.0, 256, 1_000_000


def _is_news(record: Collation, layouts: set[int]) -> bool:
    """Whether a rule could learn anything from `record`. A full scan keeps only those."""
    parts = [item for sample in record.samples for item in sample.parts.items()]
    layout = hash(frozenset((path, p.kind, p.shape, p.dtype) for path, p in parts))
    new = layout not in layouts
    layouts.add(layout)
    has_boxes = any(path[-1:] == ("boxes",) or part.box_format for path, part in parts)
    return new or has_boxes or not record.batch


def _indexed(
    loader: DataLoader, setup: Setup, budget: int | None, keep: bool, once: bool
) -> Iterator[Update]:
    yield "doing", "drawing indices from the sampler"
    try:
        if not once:
            yield from second_epoch.orders(loader)
        groups = plan_groups(loader, setup, budget)
    except Exception as error:
        yield "sampler_failure", record_failure(error)
        return
    source = index_source(loader)
    if isinstance(spent := getattr(source, "sampler", source), Iterator) and not list(
        islice(spent, 1)
    ):
        yield "second_pass", "empty"
    if budget is None:
        yield "scanning", len(groups)
    started, seen, sound, layouts = time.monotonic(), set[str](), list[list[Any]](), set[int]()
    for number, indices in enumerate(groups):
        if budget is not None and number > 1 and time.monotonic() - started > SECONDS:
            break
        yield "doing", f"loading the samples {str(indices)[:200]}"
        record, batch = examine(loader, indices)
        if _is_news(record, layouts) or number < ALWAYS_KEPT:
            yield "collations", record
        seen.update(map(str, indices))
        yield "examined", len(seen)
        if record.batch and not sound:
            sound.append(indices)
            yield from [("first", batch)] if keep else []
    if sound and keep and setup.batch_size and not setup.drop_last:
        short = (setup.epoch_length or 0) % setup.batch_size
        if 0 < short < len(sound[0]):
            record, batch = examine(loader, sound[0][:short])
            yield from [("last", batch)] if record.batch else []
    if sound and not once:
        yield "doing", "loading some samples again"
        yield from second_epoch.edits(loader, sound[0][:8])
        yield from second_epoch.bypass(loader, sound[0][:2])


def _streamed(loader: DataLoader, setup: Setup, budget: int | None, keep: bool) -> Iterator[Update]:
    size, started, layouts = setup.batch_size or 1, time.monotonic(), set[int]()
    most, position, samples = budget or MOST_STREAMED, 0, list[Any]()
    if budget is None:
        yield "scanning", most // size
    try:
        yield "doing", "starting the stream"
        stream = iter(loader.dataset)  # type: ignore[call-overload]
        for number in count():
            late = budget is not None and number > 1 and time.monotonic() - started > SECONDS
            if position >= most or late:
                break
            yield "doing", f"reading the stream from sample {position}"
            samples = []
            samples.extend(islice(stream, size))  # Keeps those before an error, for its position.
            if not samples:
                break
            indices = list(range(position, position := position + len(samples)))
            record, batch = collate_and_pin(
                loader, indices, samples if setup.batched else samples[0]
            )
            samples = []
            if _is_news(record, layouts) or number < ALWAYS_KEPT:
                yield "collations", record
            yield "examined", position
            if (
                keep
                and record.batch
                and (not number or (len(indices) < size and not setup.drop_last))
            ):
                yield "last" if number else "first", batch
    except Exception as error:
        failed = Sample(position + len(samples), failure=record_failure(error))
        yield "collations", Collation([failed])
        return
    yield "doing", "reading the stream a second time"
    yield from second_epoch.stream_again(loader.dataset, stream, position)


def probe_alone(
    loader: DataLoader, setup: Setup, budget: int | None, keep_batches: bool, once: bool = False
) -> Iterator[Update]:
    """With `once`, for a loader that is not a copy, each sample is read one time only."""
    seed_all(0)
    for name in [] if once else own_memory(loader.dataset):
        yield "limits", f"any sample, as {name} maps a file for writing: open it with mode='r'"
        return
    if setup.stream:
        yield from _streamed(loader, setup, budget, keep_batches)
    else:
        yield from _indexed(loader, setup, budget, keep_batches, once)
