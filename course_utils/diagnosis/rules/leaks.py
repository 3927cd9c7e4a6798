"""Validation samples that are also trained on."""

import math
from collections.abc import Iterator

from course_utils.diagnosis.evidence import Evidence, without_repeats
from course_utils.diagnosis.observations import Overlap
from course_utils.diagnosis.parts import Part, Sample
from course_utils.diagnosis.report import Finding
from course_utils.diagnosis.rules.registry import ENOUGH, rule
from course_utils.nested import FieldPath

DISTINCT = 0.95  # Fields identify a sample if they differ in this share of the samples.
CONTINUOUS = 0.3  # A column is no category if it has this many values for each distinct row.
FEWEST_VALUES = 16  # And at least this many in all.
FEWEST_ROWS = 24  # With fewer distinct rows, a category and a measurement look alike.
STRAY_SHARE = 0.02  # Real sets hold a few pairs of copies, which is not the loader's doing.


def _tells_samples_apart(part: Part) -> bool:
    # Ids and file names start again in each split, and small whole numbers coincide. A text that
    # is short enough to be a name has no shape.
    if not part.digest or not part.shape:
        return False
    return "float" in part.dtype or math.prod(part.shape) >= ENOUGH


def _cannot_coincide(samples: list[Sample], path: FieldPath) -> bool:
    """Whether equal values must be copies. Rows of categories are equal by chance."""
    parts = [sample.parts[path] for sample in samples if path in sample.parts]
    distinct = {part.digest: part for part in parts}.values()
    if len(distinct) < FEWEST_ROWS:
        return False
    if all(part.measures and not part.measures.levels for part in distinct):
        return True
    rows = [part.values for part in distinct if part.values and len(part.shape) == 1]
    needed = max(FEWEST_VALUES, CONTINUOUS * len(distinct))
    return any(len(set(column)) >= needed for column in zip(*rows, strict=False))


def _fingerprint(sample: Sample, paths: list[FieldPath]) -> tuple[int, ...]:
    return tuple(sample.parts[path].digest for path in paths if path in sample.parts)


def _are_distinct(samples: list[Sample], paths: list[FieldPath]) -> bool:
    fingerprints = {_fingerprint(sample, paths) for sample in samples}
    return len(fingerprints) >= DISTINCT * len(samples)


def _fields_to_compare(
    trained: list[Sample], held_out: list[Sample], varying: set[FieldPath]
) -> list[FieldPath]:
    """The fields in which two samples are equal only if one is a copy. There may be none."""
    parts = held_out[0].parts
    paths = [path for path in parts if path not in varying and _tells_samples_apart(parts[path])]
    if _are_distinct(trained, paths) and _are_distinct(held_out, paths):
        return paths
    # Oversampling repeats rows within a split too. Then only a whole copy counts.
    if not varying and any(_cannot_coincide(trained, path) for path in paths):
        return list(parts)
    return []


def identical(evidence: Evidence) -> tuple[list[Sample], int]:
    """Validation samples whose fixed fields equal a training sample's, and the number tried."""
    assert evidence.validation is not None
    trained = without_repeats(evidence.loaded)
    held_out = without_repeats(evidence.validation.loaded)
    if not trained or not held_out:
        return [], 0
    paths = _fields_to_compare(trained, held_out, evidence.varying | evidence.validation.varying)
    if not paths:
        return [], 0
    known = {_fingerprint(sample, paths) for sample in trained}
    copies = [sample for sample in held_out if _fingerprint(sample, paths) in known]
    return copies, len(held_out)


@rule("leak")
def leak(evidence: Evidence) -> Iterator[Finding]:
    """Validation samples that are also trained on, known by index, file or identical fields. The
    score then measures memory. Split once, and before any oversampling."""
    if evidence.validation is None:
        return
    copies, tried = identical(evidence)
    leaked, compared, going_by, _ = evidence.overlap or Overlap(0, 0, "")
    severity = "warning"
    if leaked:
        if going_by in ("content", "stored values") and leaked < STRAY_SHARE * compared:
            severity = "note"
        message = (
            f"{leaked:,} of the {compared:,} validation samples compared are also trained "
            f"on, going by {going_by}."
        )
    elif copies:
        message = (
            f"{len(copies)} of the {tried} validation samples compared are identical to one of "
            f"{evidence.examined} training samples."
        )
    else:
        return
    fix = "Make both loaders from one split, with one seed, and oversample only afterwards."
    yield Finding("leak", severity, message, fix, samples=copies)
