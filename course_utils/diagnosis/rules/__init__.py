"""Rules: pure functions from evidence to findings. A new rule is one function in a `RULES` list."""

from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.report import SEVERITIES, Finding
from course_utils.diagnosis.rules import batches, collation, datasets, epochs, targets, workers
from course_utils.diagnosis.rules.failures import explain_step, unexplained

AREAS = (datasets, collation, targets, batches, workers, epochs)


def apply_rules(evidence: Evidence) -> list[Finding]:
    findings = [found for area in AREAS for rule in area.RULES for found in rule(evidence)]
    findings += unexplained(evidence, findings)
    findings = explain_step(evidence, findings)
    return sorted(findings, key=lambda finding: list(SEVERITIES).index(finding.severity))
