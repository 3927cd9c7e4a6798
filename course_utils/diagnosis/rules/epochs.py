"""Faults that begin with the second epoch."""

from collections.abc import Iterator
from typing import Any

from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.parts import Sample
from course_utils.diagnosis.report import Finding
from course_utils.diagnosis.rules.randomness import by_worker
from course_utils.diagnosis.rules.registry import rule
from course_utils.diagnosis.rules.sequences import counts_up, in_step, samples_of, whole_values

TELLING_ORDER = 4  # A shuffle of fewer indices than this may well come out the same twice.
LONG_STREAM = 64  # A shorter stream is a trial, whose order hardly matters.
ORDER_OF_A_STREAM = ("15", "A new order in each epoch")


def _two_orders(evidence: Evidence) -> list[list[Any]]:
    """How two epochs begin. Both are empty unless both were seen."""
    return evidence.epochs.orders if len(evidence.epochs.orders) == 2 else [[], []]


@rule("exhausted-stream")
def exhausted_stream(evidence: Evidence) -> Iterator[Finding]:
    """A stream or sampler that works once, so that later epochs are empty. Start afresh in
    `__iter__`."""
    setup = evidence.setup
    if setup.stream and setup.workers and not setup.persistent:
        return  # Each epoch's workers start from an unread copy.
    if setup.wrapper:
        what = "loader"
        fix = "Start afresh in __iter__, or make a new loader for each epoch."
    elif setup.stream:
        what = "stream"
        fix = "Make the iterator, or open the file, inside __iter__ and not in __init__."
    else:
        what = "sampler"
        fix = "Pass a list or a Sampler, not an iterator or a generator."
    first, second = _two_orders(evidence)
    if evidence.epochs.second_pass == "empty" or (first and not second):
        message = f"The {what} can be read only once, so every epoch after the first is empty."
        yield Finding("exhausted-stream", "warning", message, fix)
    elif evidence.epochs.second_pass == "resumed":
        message = f"The {what} is one iterator. If it ever ends, later epochs will be empty."
        yield Finding("exhausted-stream", "note", message, fix)
    elif evidence.epochs.stream_length == 0 and not setup.workers:
        message = "The stream gives no samples. It may have been read to its end already."
        yield Finding("exhausted-stream", "warning", message, fix)


@rule("stale-epoch")
def same_order(evidence: Evidence) -> Iterator[Finding]:
    """A shuffled order that never changes, so that every epoch has the same batches. Call
    `set_epoch`."""
    first, second = _two_orders(evidence)
    if first != second or len(set(first)) < TELLING_ORDER:
        return
    if all(isinstance(index, int) for index in first) and first == sorted(first):
        return  # It was never meant to shuffle.
    message = f"Two epochs have the same order, beginning {first[:TELLING_ORDER]}."
    fix = "If the sampler is meant to shuffle, draw each epoch's order from a new seed."
    if evidence.setup.sampler_has_set_epoch:
        message += " That is fine if your loop calls set_epoch."
        fix = "Call loader.sampler.set_epoch(epoch) before each epoch."
    yield Finding("stale-epoch", "note", message, fix)


def _two_stream_epochs(evidence: Evidence) -> tuple[list[Sample], list[Sample]]:
    """With workers if it has them, since a count of epochs inside a worker is lost with it."""
    if evidence.setup.workers:
        return samples_of(evidence.worker_collations), samples_of(evidence.workers.next_epoch)
    return samples_of(evidence.collations), samples_of(evidence.epochs.reread)


def _reorders_without_workers(evidence: Evidence) -> bool:
    first = samples_of(evidence.collations)
    second = samples_of(evidence.epochs.reread)
    pairs = zip(whole_values(first), whole_values(second), strict=False)
    differ = any(ours != theirs for ours, theirs in pairs)
    return differ and not in_step(first, second)


@rule("stale-epoch")
def same_stream_order(evidence: Evidence) -> Iterator[Finding]:
    """A stream that comes in the same order in every epoch."""
    if not evidence.setup.stream or evidence.setup.wrapper:
        return
    first, second = _two_stream_epochs(evidence)
    if not in_step(first, second):
        return
    runs = by_worker(evidence.worker_collations)
    if len(runs) > 1 and in_step(samples_of(runs[0]), samples_of(runs[1])):
        return  # Workers that repeat each other are the greater bug, and may be the cause.
    waiting = evidence.epochs.waits_for_set_epoch
    message = "Two epochs of the stream have the same order."
    if waiting == "dataset":
        message += " That is fine if your loop calls set_epoch."
        fix = "Call dataset.set_epoch(epoch) before each epoch."
    elif waiting:
        message += f" {waiting} shuffles by the epoch, and the dataset never tells it."
        fix = "Give the dataset a set_epoch that passes the epoch on, and call it in the loop."
    elif _reorders_without_workers(evidence):
        message += " Without workers they differ: each epoch's workers start from the same copy."
        fix = "Seed the shuffle by an epoch that the loop sets, or pass persistent_workers=True."
    elif (
        len(first) >= LONG_STREAM
        and evidence.examined
        and not counts_up(samples_of(evidence.collations))
    ):
        message += " That is fine for validation."
        fix = "For training, shuffle the shards and a buffer, with a new seed in each epoch."
    else:
        return
    yield Finding("stale-epoch", "note", message, fix, ORDER_OF_A_STREAM)


@rule("stale-epoch")
def stale_workers(evidence: Evidence) -> Iterator[Finding]:
    """A setting that persistent workers never see change. Hold it in shared memory."""
    if evidence.workers.stale_settings:
        name = evidence.workers.stale_settings[0]
        message = f"{name} changes between epochs, and persistent workers keep its first value."
        fix = "Hold it in a tensor with share_memory_() and use fill_, or drop persistent_workers."
        yield Finding("stale-epoch", "warning", message, fix, ("06", "Copies go stale"))
