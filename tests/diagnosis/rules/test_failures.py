import pytest

from course_utils.diagnosis import Finding
from course_utils.diagnosis.parts import Collation, Failure, Sample
from course_utils.diagnosis.rules import apply_rules
from course_utils.diagnosis.rules.failures import explain_step, unexplained
from tests.diagnosis.rules.building import (
    facts,
    observe,
    says,
)

ODD = Failure("OSError", "odd")
NOT_BATCHED = Collation([Sample(4), Sample(5)], failure=ODD)
NOT_LOADED = Collation([Sample(0), Sample(1, failure=ODD)])


def finding(code, severity="note"):
    return Finding(code, severity, "Seen.", "Fix.")


def codes(findings):
    return [(found.code, found.severity) for found in findings]


@pytest.mark.parametrize(
    ("given", "known", "words"),
    [
        ({}, [], None),
        ({"collations": [NOT_BATCHED]}, ["note"], "Samples 4, 5 could not be batched. OSError"),
        ({"collations": [NOT_BATCHED]}, ["error"], None),
        ({"collations": [NOT_LOADED, NOT_BATCHED]}, ["error"], "could not be batched"),
        ({"collations": [NOT_LOADED, NOT_BATCHED]}, ["error", "error"], None),
        ({"worker_failure": ODD}, ["warning"], "It fails only with workers. OSError: odd"),
        ({"worker_failure": ODD}, ["error"], None),
        ({"breakdown": ODD}, ["error"], "The probe stopped. OSError: odd Load those samples"),
        ({"breakdown": Failure("Timeout", "")}, [], "raise timeout"),
    ],
)
def test_a_failure_is_told_unless_an_error_explains_it(given, known, words):
    findings = [finding("dtype", severity) for severity in known]
    assert says(unexplained(facts(**given), findings), words)


def batches_of(made, failed):
    """Batches of these sizes that were made, and then those that failed."""
    collations = [Collation([Sample(0)] * size) for size in made]
    return collations + [Collation([Sample(0)] * size, failure=ODD) for size in failed]


@pytest.mark.parametrize(
    ("made", "failed", "given", "words"),
    [
        ([4], [2], {}, "error last-batch: The short last batch, of 2, fails. OSError: odd"),
        ([4], [], {}, None),
        ([], [2], {}, "error raised"),
        ([3], [2], {}, "error raised"),
        ([4], [3], {}, "error raised"),
        ([4], [2, 4], {}, "error raised"),
        ([4], [2], {"drop_last": True}, "error raised"),
        ([4], [2], {"epoch_length": None}, "error raised"),
        ([4], [2], {"batch_size": None}, "error raised"),
    ],
)
def test_the_last_batch_is_blamed_only_if_full_ones_are_made_and_it_alone_fails(
    made, failed, given, words
):
    usual = {"batch_size": 4, "epoch_length": 10, "collations": batches_of(made, failed)}
    assert says(unexplained(facts(**usual | given), []), words)


def test_the_last_batch_is_not_blamed_if_an_error_explains_it():
    evidence = facts(epoch_length=10, collations=batches_of([4], [2]))
    assert says(unexplained(evidence, [finding("dtype", "error")]), None)


def test_a_breakdown_is_told_beside_a_batch_that_failed():
    findings = unexplained(facts(collations=[NOT_BATCHED], breakdown=ODD), [])
    assert codes(findings) == [("raised", "error")] * 2


def step_raises(message, findings=(), which="first", samples=()):
    evidence = observe(samples, step_failures={which: Failure("RuntimeError", message)})
    return explain_step(evidence, list(findings))


@pytest.mark.parametrize(
    ("message", "suspected", "otherwise"),
    [
        ("expected input to have 3 channels", "channels", "channels"),
        ("Expected 3D or 4D input", "extra-axis", "raised"),
        ("Expected target boxes to be", "detection-target", "raised"),
        ("expected scalar type Long", "dtype", "dtype"),
        ("'dict' object has no attribute", "container-lost", "raised"),
        ("must be Tensor, not list", "hf-format", "raised"),
        ("Expected more than 1 value per channel", "last-batch", "last-batch"),
    ],
)
def test_a_steps_error_confirms_a_finding_or_makes_one(message, suspected, otherwise):
    findings = step_raises(message, [finding("leak"), finding(suspected)])
    assert codes(findings) == [("leak", "note"), (suspected, "error")]
    assert findings[1].message == f"Seen. Your step raised RuntimeError: {message}"
    findings = step_raises(message, [finding("leak")])
    assert codes(findings) == [("leak", "note"), (otherwise, "error")]


def test_any_error_on_the_last_batch_alone_is_put_down_to_its_size():
    assert says(step_raises("dtype", which="last"), "last-batch: On the short last batch only")


def test_an_unexplained_step_lists_up_to_four_tensors():
    assert says(step_raises("odd"), "The batch holds no tensor.")
    findings = step_raises("odd", samples=[["name", 1, 1, 1, 1, 1]])
    assert says(findings, f"The batch holds {', '.join(['Tensor [1] int64'] * 4)}.")


def test_an_unexplained_step_describes_the_first_batch_that_was_made():
    assert says(step_raises("odd", samples=[None] * 4 + [1]), "holds Tensor [1] int64.")


def test_the_most_telling_words_of_a_steps_error_choose_the_finding():
    findings = step_raises("a list, to have 3 channels", [finding("dtype"), finding("channels")])
    assert codes(findings) == [("dtype", "note"), ("channels", "error")]


def test_a_step_that_fails_on_both_batches_is_told_by_the_first():
    evidence = facts(step_failures={"first": ODD, "last": ODD})
    assert says(explain_step(evidence, []), "error raised: Your step raised OSError: odd")


def test_the_most_severe_findings_come_first():
    evidence = facts(reseeded={"torch": False}, bypassed=0, breakdown=ODD)
    expected = [("raised", "error"), ("indexing", "warning"), ("repeated-randomness", "note")]
    assert codes(apply_rules(evidence)) == expected


@pytest.mark.parametrize(
    ("training", "validation", "words"),
    [
        ({}, {}, None),
        ({}, {"bypassed": 2}, "indexing: In validation: Sample 2 differs"),
        ({"bypassed": 1}, {"bypassed": 2}, "indexing: Sample 1 differs"),
        ({}, {"reseeded": {"torch": False}}, None),
        ({}, {"reseeded": {"torch": True}}, "warning repeated-randomness: In validation"),
        ({}, {"second_pass": "resumed"}, "note exhausted-stream: In validation"),
    ],
)
def test_validation_adds_what_is_new_and_matters_there(training, validation, words):
    assert says(apply_rules(facts(**training, validation=facts(**validation))), words)


def test_a_sample_that_would_not_load_does_not_hide_a_failing_last_batch():
    collations = [*batches_of([4], [2]), NOT_LOADED]
    evidence = facts(batch_size=4, epoch_length=10, collations=collations)
    assert codes(unexplained(evidence, [finding("raised", "error")])) == [("last-batch", "error")]
