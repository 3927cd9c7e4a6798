"""Evidence made in this process, from samples that a test spells out."""

from dataclasses import replace

import torch
from torch.utils.data import default_collate

from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.observations import Setup
from course_utils.diagnosis.probes.records import record_collation, record_parts, record_sample
from course_utils.diagnosis.roles import infer_roles

PLAIN = Setup(batch_size=4, batched=True, default_collate=True, start_method="fork", divisible=True)
RENAMED = {"worker_failure": "failure", "worker_stream_ended": "stream_ended"}


def facts(**given):
    """Evidence with these fields, each of `Evidence` or of one of its records."""
    of_setup = {name: given.pop(name) for name in vars(PLAIN) if name in given}
    evidence = Evidence(replace(PLAIN, **of_setup))
    records = [evidence.scan, evidence.epochs, evidence.refetches, evidence.shipping]
    for name, value in given.items():
        name = RENAMED.get(name, name)
        owner = next(one for one in [evidence, *records, evidence.workers] if hasattr(one, name))
        setattr(owner, name, value)
    return evidence


def batch_of(samples, collate=default_collate, start=0, **more):
    indices = list(range(start, start + len(samples)))
    collation, _ = record_collation(indices, list(samples), collate, True)
    return replace(collation, **more)


def observe(samples, batch_size=4, collate=default_collate, roles=None, **given):
    """The evidence of a loader that gives these samples in order."""
    collations = [
        batch_of(samples[start : start + batch_size], collate, start)
        for start in range(0, len(samples), batch_size)
    ]
    usual = {
        "batch_size": batch_size,
        "default_collate": collate is default_collate,
        "length": len(samples),
        "examined": len(samples),
        "collations": collations,
    }
    evidence = facts(**usual | given)
    evidence.roles = infer_roles(evidence, roles or {})
    return evidence


def sample_of(value, index=0):
    return record_sample(index, value)


def parts_of(value):
    return record_parts(value)


def draws_of(*values, index=0):
    """One index, fetched several times."""
    return [sample_of(value, index) for value in values]


def only(findings):
    (finding,) = findings
    return finding


def severity(findings):
    """That of the one finding, or None if there is none."""
    findings = list(findings)
    return only(findings).severity if findings else None


def says(findings, words):
    """Whether the one finding has these words. With None, whether there is no finding."""
    findings = list(findings)
    if words is None:
        return not findings
    finding = only(findings)
    return words in f"{finding.severity} {finding.code}: {finding.message} {finding.fix}"


def ramp(low=0.0, high=1.0, channels=3):
    """An image whose every channel runs evenly from `low` to `high`."""
    return torch.linspace(low, high, 64).view(1, 8, 8).repeat(channels, 1, 1)


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(shape, dtype=dtype)


def both(trained, held_out, **given):
    return observe(trained, validation=observe(held_out, **given))


def row(number):
    return torch.tensor([float(number), 0.5])
