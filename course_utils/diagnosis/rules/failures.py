"""Errors that no rule accounted for, and errors from the user's step."""

import re
from collections.abc import Iterator
from dataclasses import replace

from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.report import Finding
from course_utils.diagnosis.rules.phrases import samples

# What a step's error says, the codes that could cause it, and a fix if no rule had suspected one.
STEP_SIGNS = [
    (
        r"to have \d+ channels",
        ["channels"],
        "Give the model [B, C, H, W], with its own count for C.",
    ),
    (r"\d[dD].* input|too many values", ["extra-axis"], ""),
    (r"string indices|[Tt]arget (boxes|labels|keypoints)|bounding box", ["detection-target"], ""),
    (
        r"dtype|scalar type|[Ii]nput type|Double|Long|Byte|implemented for",
        ["dtype"],
        "Give the model float32 inputs, and the loss int64 class labels or float32 values.",
    ),
    (r"'dict' object", ["container-lost"], ""),
    (r"list|tuple", ["transposed-list", "hf-format", "extra-axis", "dtype"], ""),
    (r"more than 1 value per channel", ["last-batch"], "Pass drop_last=True, with batches over 1."),
]


def unexplained(evidence: Evidence, findings: list[Finding]) -> Iterator[Finding]:
    """Report a failure as it came, unless an error already found could be its cause."""
    errors = [finding for finding in findings if finding.severity == "error"]
    load_failed = any(s.failure for c in evidence.all_collations for s in c.samples)
    failed = [c for c in evidence.all_collations if c.failure]
    if failed and len(errors) <= load_failed:
        which = samples(sample.index for sample in failed[0].samples)
        fix = "Call collate_fn on a list of those samples to see the whole traceback."
        yield Finding("raised", "error", f"{which} could not be batched. {failed[0].failure}", fix)
    elif evidence.worker_failure and not errors:
        message = f"It fails only with workers. {evidence.worker_failure}"
        fix = (
            "Check worker_init_fn, shared memory, and whatever the dataset opens or puts on a GPU."
        )
        yield Finding("raised", "error", message, fix)
    if evidence.breakdown:
        fix = (
            "Look there for a lock or a read that never returns. If it is only slow, raise timeout."
        )
        if evidence.breakdown.kind != "Timeout":
            fix = "Load those samples one at a time, without workers, to see what happens."
        yield Finding("raised", "error", f"The probe stopped. {evidence.breakdown}", fix)


def explain_step(evidence: Evidence, findings: list[Finding]) -> list[Finding]:
    """Raise the finding that explains a step's failure to an error, or add one."""
    if not evidence.step_failures:
        return findings
    which, failure = next(iter(evidence.step_failures.items()))
    signs = [(codes, fix) for sign, codes, fix in STEP_SIGNS if re.search(sign, failure.message)]
    said = f"Your step raised {failure}"
    if which == "last":
        signs = [(["last-batch"], "Pass drop_last=True, and assume no batch size in the model.")]
        said = f"On the short last batch only, your step raised {failure}"
    for codes, _ in signs:
        for position, found in enumerate(findings):
            if found.code in codes:
                confirmed = replace(found, severity="error", message=f"{found.message} {said}")
                return [*findings[:position], confirmed, *findings[position + 1 :]]
    code, fix = next(
        ((codes[0], fix) for codes, fix in signs if fix),
        ("raised", "Compare what your step expects with describe(next(iter(loader)))."),
    )
    batch = next((c.batch for c in evidence.collations if c.batch), {})
    holds = ", ".join([part.text for part in batch.values() if part.is_numeric][:4])
    return [
        *findings,
        Finding(code, "error", f"{said}. The batch holds {holds or 'no tensor'}.", fix),
    ]
