"""Fill in a profile: the lines, then the numbers of workers, then the user's step."""

import copy
from collections import Counter
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any, TypeVar

from torch.utils.data import DataLoader

from course_utils.diagnosis.gathering import Run, on_a_copy
from course_utils.diagnosis.parts import Failure
from course_utils.diagnosis.probes.configuration import clone
from course_utils.diagnosis.probes.records import record_failure
from course_utils.diagnosis.probes.wrapping import inner_loaders
from course_utils.display.progress import progress
from course_utils.profiling.clock import gpus_in_use, time_when_idle
from course_utils.profiling.probes import Lines, probe_lines
from course_utils.profiling.report import Profile, Speed, StartUp, hotspots_from
from course_utils.profiling.rows import RowByRow
from course_utils.profiling.trials import Trial, all_fork, probe_speed
from course_utils.workers import can_fork

SILENCE_SECONDS = 8.0  # A probe that says nothing for this long has hung.
SLOW_START_SECONDS = 60.0  # The same, where a fresh Python has its imports still to do.
TRIALS = 3  # Of each number of workers: the fewest that give a median and a spread.
STEP_SECONDS = 1.0  # The user's step is timed for this long,
MOST_STEPS = 20  # or until it has been called this often.

SHORTEST_PAUSE = 0.1  # Seconds. A start-up that is shorter is not worth a word,
PAUSE_SHARE = 0.2  # nor is one that takes less than this share of an epoch.
LONG_EPOCH_SECONDS = 5  # What an epoch is taken to last, where its length is not known.

Step = Callable[[Any], Any]
Record = TypeVar("Record")


def _found(run: Run, kind: type[Record]) -> Record | None:
    return next((record for record in run.others if isinstance(record, kind)), None)


def _time_one_step(step: Step, batch: Any) -> float:
    fresh = copy.deepcopy(batch)  # A step may use its batch up.
    started = time_when_idle(gpus_in_use())
    step(fresh)
    return time_when_idle(gpus_in_use()) - started


def _time_step(step: Step, batch: Any) -> float:
    _time_one_step(step, batch)  # The first is always slow.
    times: list[float] = []
    for _ in range(MOST_STEPS - 1):
        times.append(_time_one_step(step, batch))
        if sum(times) >= STEP_SECONDS:
            break
    return median(times)


def _time_workers(
    loader: DataLoader, counts: list[int], trials: int
) -> tuple[dict[int, Speed], Failure | None]:
    speeds: dict[int, Speed] = {}
    patience = SILENCE_SECONDS if can_fork() and all_fork(loader) else SLOW_START_SECONDS
    for count in progress(counts * trials, "Timing"):  # In turns, so that drift favours none.
        run = on_a_copy(loader, partial(probe_speed, loader, count), patience)
        if run.evidence.breakdown:
            return speeds, run.evidence.breakdown
        trial = _found(run, Trial)
        if trial:
            speed = speeds.setdefault(count, Speed([], []))
            speed.start_ups.append(trial.start_up)
            speed.per_batch.append(trial.per_batch)
    return speeds, None


def _set_step_against_wait(
    step: Step, batches: dict[str, Any], speed: Speed | None, workers: int, report: Profile
) -> Failure | None:
    if not batches or speed is None:
        report.remarks.append("Your step against the wait, as too few batches came.")
        return None
    try:
        report.step = _time_step(step, batches["first"])
    except Exception as error:
        return record_failure(error)
    report.wait = speed.seconds
    if workers:  # They load during the step. Without them, the two take turns.
        report.wait = max(0, report.wait - report.step)
    return None


def _start_up(pause: float, each: float, batches: int | None, in_workers: bool) -> StartUp | None:
    rest = LONG_EPOCH_SECONDS if batches is None else each * batches
    if pause < SHORTEST_PAUSE or pause < PAUSE_SHARE * (pause + rest):
        return None
    return StartUp(pause, None if batches is None else rest, in_workers)


def _charge_lines(lines: Lines, fresh_workers: int, report: Profile) -> None:
    """The first batch pays for imports and set-up. It counts only where every epoch pays again."""
    steady = lines.later if lines.batches > 1 else lines.first
    report.batches = lines.batches - 1 if lines.batches > 1 else lines.batches
    report.seconds = steady.total()
    report.hotspots = hotspots_from(steady)
    if lines.batches < 2:
        return
    each = report.seconds / report.batches
    opening = lines.first if fresh_workers else lines.next_epoch
    # Workers share the batches between them, but each makes the whole start.
    share = each / max(1, fresh_workers)
    report.start_up = _start_up(
        opening.total() - each, share, lines.epoch_batches, bool(fresh_workers)
    )
    if report.start_up:
        scale = (report.start_up.rest or LONG_EPOCH_SECONDS) / (report.seconds or 1)
        epoch = Counter({key: scale * seconds for key, seconds in steady.items()})
        report.hotspots = hotspots_from(epoch + opening)


def measure(
    loader: DataLoader, step: Step | None, counts: list[int], report: Profile
) -> Failure | None:
    """Fill in `report` as far as the first failure, and return that if there is one."""
    loader = clone(loader)
    busiest = max(inner_loaders(loader) or [loader], key=lambda one: one.num_workers)
    workers = busiest.num_workers
    fresh_workers = 0 if busiest.persistent_workers else workers

    patience = SILENCE_SECONDS if can_fork() else SLOW_START_SECONDS
    run = on_a_copy(loader, partial(probe_lines, loader, step is not None), patience, "Profiling")
    evidence = run.evidence
    for limit in evidence.limits:
        report.remarks.append(f"{limit[0].upper()}{limit[1:]}.")
    for mishap in evidence.mishaps:
        report.remarks.append(f"The lines, as profile itself failed ({mishap.failure}).")
    lines = _found(run, Lines)
    if lines is None and not evidence.breakdown and inner_loaders(loader):
        report.remarks.append(
            "What the wrapper adds. The figures are for the DataLoader inside it."
        )
        if step is not None:
            report.remarks.append("Your step, which needs the wrapper's own batches.")
        return measure(busiest, None, counts, report)
    if lines is None:
        return evidence.breakdown
    was_slow = evidence.examined > 1  # The progress bar moved, so there is something to show.
    if not lines.batches and not was_slow:
        return Failure("Nothing", "the loader gave no batch")
    _charge_lines(lines, fresh_workers, report)
    faster = _found(run, RowByRow)
    report.whole_batches = faster.speed_up if faster else None

    report.speeds, failure = _time_workers(loader, counts, TRIALS)
    missing = [count for count in counts if count not in report.speeds]
    if missing:
        report.remarks.append(f"The speed with {missing} workers.")
    speeds = report.speeds
    if not failure and workers not in speeds and (evidence.batches or fresh_workers):
        speeds, failure = _time_workers(loader, [workers], trials=1)
    if failure:
        return failure
    own = speeds.get(workers)
    if fresh_workers and own:  # This has the start of their processes too, which no line shows.
        pause = median(own.start_ups) - workers * own.seconds
        measured = _start_up(pause, own.seconds, lines.epoch_batches, in_workers=True)
        report.start_up = measured or report.start_up
    if step is None:
        return None
    return _set_step_against_wait(step, evidence.batches, own, workers, report)
