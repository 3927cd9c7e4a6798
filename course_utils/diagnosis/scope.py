"""Put into words what a diagnosis did and did not look at."""

from course_utils.diagnosis.evidence import Evidence


def describe_scope(evidence: Evidence, steps_run: int) -> tuple[list[str], list[str]]:
    setup, done, left = evidence.setup, [], list(evidence.limits)
    total = evidence.stream_length if setup.stream else setup.length
    if evidence.examined and total is not None and evidence.examined >= total:
        done.append(f"all {total:,} samples")
    elif evidence.examined and setup.stream:
        done.append(f"the first {evidence.examined:,} samples of the stream")
        left.append("the rest of the stream")
    elif evidence.examined:
        done.append(f"{evidence.examined:,} samples" + (f" of {total:,}" if total else ""))
        left.append("the other samples (samples=None scans all that the sampler gives)")
    if evidence.worker_collations:
        count = len({collation.worker for collation in evidence.worker_collations})
        done.append(f"batches from {count} of {setup.workers} workers ({setup.start_method})")
    else:
        left.append("workers" + ("" if setup.workers else " (this loader has none)"))
    if any(collation.pinned for collation in evidence.collations):
        done.append("pinning, as a rehearsal")
    if steps_run:
        done.append(f"your step, on {steps_run} batch{'es' if steps_run > 1 else ''}")
    else:
        left.append("your model and training loop")
    return done, left
