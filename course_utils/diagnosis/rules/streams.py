"""Streams that give a sample twice, or not at all."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.probes.with_workers import MOST_STREAM_WORKERS
from course_utils.diagnosis.report import Finding
from course_utils.diagnosis.rules.randomness import (
    FEWEST_STATES,
    RESEED,
    Run,
    by_worker,
    generator_states,
)
from course_utils.diagnosis.rules.registry import ENOUGH, TYPICAL, rule
from course_utils.diagnosis.rules.sequences import (
    are_the_same,
    field_values,
    in_step,
    look_alike,
    samples_of,
    whole_values,
)
from course_utils.diagnosis.rules.workers import shares_files
from course_utils.nested import FieldPath

FEWEST_DISTINCT = 4  # Fewer values than this, in any order, may be the classes of a label.
VARIED = 0.9  # If this share of a worker's values are distinct, they identify its samples.
SHARED = 0.6  # Two workers that have this share of those in common read the same samples.
MOST_NEW = 0.6  # A stream repeats itself if no more than this share of its samples are new.
MOST_LOST = 0.2  # Workers that give less than the stream, by more than this share, lose samples.
TELLING_SIZE = 8  # Samples of fewer numbers than this may be equal by chance.
FIRST_BATCHES = 3  # Generators are compared over these, as one worker's run may be the longer.


def _whole_values(run: Run) -> list[tuple[int, ...]]:
    return whole_values(samples_of(run))


def _field_values(run: Run, path: FieldPath) -> list[int | None]:
    return field_values(samples_of(run), path)


def _overlap(first: list[Any], second: list[Any]) -> bool:
    """Whether two workers gave the same values, and too varied ones for that to be chance."""
    count = min(len(first), len(second))
    if first[:count] == second[:count] and len(set(first[:count])) >= FEWEST_STATES:
        return True
    is_varied = len(set(first)) >= max(FEWEST_DISTINCT, VARIED * len(first))
    in_common = len(set(first) & set(second))
    return is_varied and in_common > SHARED * count


def _any_field_overlaps(first: Run, second: Run) -> bool:
    """An id or a label shows a repeat even where augmentation changes the rest of a sample."""
    paths = first[0].samples[0].parts
    return any(_overlap(_field_values(first, path), _field_values(second, path)) for path in paths)


def _shared_between(first: list[Any], second: list[Any]) -> int:
    """How many samples both workers gave. Chance would repeat as many within each of them."""
    shared = len(set(first) & set(second))
    repeats_within = sum(len(values) - len(set(values)) for values in (first, second))
    if shared >= ENOUGH and repeats_within <= shared / ENOUGH:
        return shared
    return 0


def _copied_generator(first: Run, second: Run) -> str | None:
    """The name of a generator that is in use, and goes through the same states in both workers."""
    for name in first[0].generators:
        states = generator_states(first[:FIRST_BATCHES], name)
        if len(set(states)) > 1 and states == generator_states(second[:FIRST_BATCHES], name):
            return name
    return None


def _differ_only_by_augmentation(evidence: Evidence, first: Run, second: Run) -> bool:
    """Under one seed the workers give the same, and under their own something still agrees.

    The first alone is true of a stream that makes its samples up, and the second of one whose
    shares have the same labels.
    """
    alike = by_worker(evidence.workers.seeded_alike)
    if len(alike) < 2 or not are_the_same(samples_of(alike[0]), samples_of(alike[1])):
        return False
    ours = samples_of(first)
    theirs = samples_of(second)
    images = evidence.fields("image")
    return in_step(ours, theirs) or any(look_alike(ours, theirs, path) for path in images)


@rule("duplicated-stream", "repeated-randomness")
def duplicated_stream(evidence: Evidence) -> Iterator[Finding]:
    """A stream that every worker reads in full, or whose shares overlap, so that samples come
    several times. Shard it by worker."""
    runs = by_worker(evidence.worker_collations)
    if not evidence.setup.stream or len(runs) < 2 or shares_files(evidence):
        return
    first, second = runs[:2]
    length = evidence.epochs.stream_length
    total = sum(len(samples_of(run)) for run in runs)
    too_many = length is not None and total > length
    # If workers gave no more than the stream has, equal samples are the stream's own.
    count_is_right = length is not None and evidence.workers.stream_ended and not too_many
    same_samples = _overlap(_whole_values(first), _whole_values(second))
    is_copied = same_samples or _differ_only_by_augmentation(evidence, first, second)
    shared = _shared_between(_whole_values(first), _whole_values(second))
    generator = _copied_generator(first, second)

    fix = "In __iter__, keep only the share for get_worker_info().id out of .num_workers."
    if same_samples and generator:
        message = f"Every worker draws the same numbers from {generator}, and so the same samples."
        yield Finding("repeated-randomness", "warning", message, RESEED)
    elif (is_copied and not count_is_right) or (too_many and _any_field_overlaps(first, second)):
        message = "Each worker reads the whole stream, so every sample comes once for each worker."
        if too_many and evidence.workers.stream_ended:
            message += f" Its {length} samples became {total}."
        yield Finding("duplicated-stream", "warning", message, fix)
    elif too_many:
        message = f"The stream has {length} samples, and workers gave {total} or more."
        yield Finding("duplicated-stream", "note", message, fix)
    elif length and shared:
        message = f"The workers' shares overlap: {shared} samples came from two of them."
        fix = "Take each worker's share from one fixed order, or shuffle with one seed for all."
        yield Finding("duplicated-stream", "warning", message, fix)
    elif generator:
        message = (
            f"Every worker draws the same numbers from {generator}, which suits only a shuffle."
        )
        yield Finding("repeated-randomness", "note", message, RESEED)


def _count_lost(evidence: Evidence) -> str:
    length = evidence.epochs.stream_length
    if not (length and evidence.workers.stream_ended):
        return ""
    setup = evidence.setup
    given = len(samples_of(evidence.worker_collations))
    # Each worker may drop its last batch, or the end of its last block.
    dropped = setup.workers * ((setup.batch_size or 1) if setup.drop_last else 1)
    if given + dropped >= (1 - MOST_LOST) * length:
        return ""
    return f"The stream has {length} samples, and its {setup.workers} workers give {given}."


def _gaps_in_the_beginning(evidence: Evidence) -> str:
    """For a long stream in a fixed order: what one worker passes over, another must give."""
    alone = samples_of(evidence.collations)[: evidence.examined]
    if not are_the_same(alone, samples_of(evidence.epochs.reread)):
        return ""
    place_of = {value: place for place, value in enumerate(whole_values(alone))}
    runs = []
    for run in by_worker(evidence.worker_collations):
        runs.append([place_of[value] for value in _whole_values(run) if value in place_of])
    in_order = all(places == sorted(places) for places in runs)
    if len(place_of) < len(alone) or not in_order or not any(runs):
        return ""
    # Half of what the foremost worker has covered, in case another lags behind it.
    horizon = min(places for places in runs if places)[-1] // 2
    given = {place for places in runs for place in places if place < horizon}
    if horizon < 2 * ENOUGH or len(given) >= (1 - MOST_LOST) * horizon:
        return ""
    return f"Of the stream's first {horizon} samples, the workers give only {len(given)}."


@rule("sampling")
def divided_twice(evidence: Evidence) -> Iterator[Finding]:
    """A stream of which the workers together give only a part."""
    setup = evidence.setup
    workers_seen = len(by_worker(evidence.worker_collations))
    if not setup.stream or not 1 < setup.workers <= MOST_STREAM_WORKERS or not workers_seen:
        return
    if shares_files(evidence) or evidence.workers.failure:
        return
    seen = _count_lost(evidence)
    if not seen and workers_seen == setup.workers and not evidence.workers.stream_ended:
        seen = _gaps_in_the_beginning(evidence)
    if seen:
        fix = (
            "Share it out once. A Hugging Face or WebDataset stream gives each worker its own "
            "shards already, so code around it must not divide by get_worker_info() again."
        )
        yield Finding("sampling", "warning", seen, fix, ("15", "Divide it once, with one seed"))


@rule("mutated-data")
def overwritten(evidence: Evidence) -> Iterator[Finding]:
    """A stream that fills one object again and again."""
    if evidence.scan.overwrites:
        message = "The stream changes a sample after yielding it, so a batch repeats its last one."
        yield Finding("mutated-data", "warning", message, "Yield a new array or dict each time.")


@rule("duplicated-stream", needs=TYPICAL)
def repeats_in_one_pass(evidence: Evidence) -> Iterator[Finding]:
    """Old samples that come back while there are still new ones to give."""
    seen = evidence.loaded[: evidence.examined]
    if not evidence.setup.stream or evidence.setup.wrapper or not seen:
        return
    if max(math.prod(part.shape) for part in seen[0].parts.values()) < TELLING_SIZE:
        return
    values = [value for value, _ in groupby(whole_values(seen))]  # Repeats in a row are meant.
    distinct = list(dict.fromkeys(values))
    until_the_last_new = values.index(distinct[-1]) + 1
    if len(distinct) < ENOUGH or len(distinct) > MOST_NEW * until_the_last_new:
        return
    message = f"The stream's first {len(seen)} samples hold only {len(distinct)} different ones."
    fix = "Unless it draws with replacement, drop from any buffer what has been yielded."
    yield Finding("duplicated-stream", "note", message, fix)
