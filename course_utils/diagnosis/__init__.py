"""Probe a loader, apply rules to the evidence, and report."""

from collections.abc import Callable
from typing import Any

from course_utils.diagnosis.gathering import gather
from course_utils.diagnosis.report import Finding, Report
from course_utils.diagnosis.rules import apply_rules
from course_utils.diagnosis.scope import describe_scope

__all__ = ["Finding", "Report", "diagnose"]


def diagnose(
    loader: Any,
    step: Callable[[Any], Any] | None = None,
    *,
    samples: int | None = 256,
    timeout: float = 30,
) -> Report:
    """Name what is wrong with a `DataLoader`, or with another iterable of batches.

    It examines up to `samples` samples, spread over the dataset, and fewer if they take more than
    a second. `samples=None` scans them all, behind a progress bar. The probes run on a copy in
    another process, which is stopped if it does nothing for `timeout` seconds.

    `step` is a function of one batch, such as a forward pass and a loss. It is really called, here,
    on a full batch and on the short last one, so leave the optimiser out of it.
    """
    if samples is not None and samples < 1:
        raise ValueError(f"samples must be at least 1, or None for all, not {samples}.")
    if step is not None and not callable(step):
        raise TypeError("step must be a function of one batch.")
    evidence, steps_run = gather(loader, step, samples, timeout)
    return Report(apply_rules(evidence), *describe_scope(evidence, steps_run))
