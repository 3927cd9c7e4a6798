"""Which rules judge, and whose findings reach the report."""

import pytest

from course_utils.diagnosis import Finding, rules
from course_utils.diagnosis.codes import CODES
from course_utils.diagnosis.observations import Mishap
from course_utils.diagnosis.parts import Failure
from course_utils.diagnosis.rules import apply_rules, collation, splits, variety
from course_utils.diagnosis.rules.registry import RULES, Rule
from tests.diagnosis.rules.building import batch_of, facts, says

BATCHES = [batch_of([1])]


def finding(words, message="Seen."):
    severity, code = words.split()
    return Finding(code, severity, message, "Fix.")


def told(evidence):
    return [f"{found.severity} {found.code}" for found in apply_rules(evidence)]


@pytest.fixture
def showing(monkeypatch):
    """Makes evidence in which the only rule finds what it is told to, as in "note dtype"."""
    planted = {}

    def judge(evidence):
        yield from planted[id(evidence)]

    def make(*findings, message="Seen.", **given):
        evidence = facts(**given)
        planted[id(evidence)] = [finding(words, message) for words in findings]
        return evidence

    monkeypatch.setattr(rules, "RULES", [Rule(judge, tuple(CODES), 0)])
    return make


def registered(judge):
    return next(rule for rule in RULES if rule.judge is judge)


@pytest.mark.parametrize(
    "judge",
    [
        variety.constant,
        variety.one_class_to_a_batch,
        splits.scaled_differently,
        splits.colours_swapped,
    ],
)
def test_a_rule_about_the_data_as_a_whole_needs_32_samples(judge):
    assert registered(judge).has_enough(facts(examined=32, length=100))
    assert not registered(judge).has_enough(facts(examined=31, length=100))


def test_a_rule_that_one_sample_can_prove_always_judges():
    assert registered(collation.none_value).has_enough(facts(length=100, hurried=True))


@pytest.mark.parametrize(
    ("given", "enough"),
    [
        ({"examined": 5, "length": 5}, True),
        ({"examined": 5, "length": 6}, False),
        ({"examined": 1, "length": 2}, False),
        ({"examined": 0, "length": 6}, True),
        ({"examined": 5}, True),
        ({"examined": 5, "hurried": True}, False),
        ({"examined": 32, "hurried": True}, True),
        ({"examined": 5, "stream": True, "stream_length": 6}, False),
    ],
)
def test_few_samples_are_enough_if_no_more_could_be_had(given, enough):
    assert registered(variety.constant).has_enough(facts(**given)) == enough


def test_only_a_rule_that_compares_the_splits_needs_enough_of_validation():
    evidence = facts(examined=32, length=100, validation=facts(examined=31, length=100))
    assert registered(variety.constant).has_enough(evidence)
    assert not registered(splits.colours_swapped).has_enough(evidence)


def finds_a_dtype(evidence):
    yield finding("note dtype")


def test_a_rule_with_too_few_samples_is_listed_and_not_run(monkeypatch):
    monkeypatch.setattr(rules, "RULES", [Rule(finds_a_dtype, ("dtype", "leak"), 5)])
    evidence = facts(examined=4, length=9)
    assert told(evidence) == []
    assert evidence.unjudged == ["dtype", "leak"]


def test_a_rule_that_breaks_is_a_mishap_and_the_others_still_judge(monkeypatch):
    def breaks(evidence):
        yield finding("note leak")
        raise KeyError("gone")

    both = [Rule(breaks, ("leak", "constant"), 0), Rule(finds_a_dtype, ("dtype",), 0)]
    monkeypatch.setattr(rules, "RULES", both)
    evidence = facts()
    assert told(evidence) == ["note dtype"]
    failure = Failure("KeyError", "'gone'")
    assert evidence.mishaps == [Mishap("looking for leak or constant", failure)]


def test_a_rule_may_not_yield_a_code_that_it_does_not_declare(monkeypatch):
    monkeypatch.setattr(rules, "RULES", [Rule(finds_a_dtype, ("leak",), 0)])
    evidence = facts()
    assert told(evidence) == []
    assert "does not declare {'dtype'}" in evidence.mishaps[0].failure.message


def test_a_failed_step_confirms_a_rules_finding(showing):
    evidence = showing("note dtype", step_failures={"first": Failure("RuntimeError", "dtype")})
    assert told(evidence) == ["error dtype"]


@pytest.mark.parametrize(
    "code", ["last-batch", "sampling", "stale-epoch", "repeated-randomness", "constant"]
)
def test_a_note_about_training_is_not_held_against_validation(showing, code):
    assert told(showing(validation=showing(f"note {code}"))) == []
    assert told(showing(validation=showing(f"warning {code}"))) == [f"warning {code}"]


def test_validation_repeats_a_code_only_at_another_severity(showing):
    validation = showing("note dtype", "error dtype")
    assert told(showing("note dtype", validation=validation)) == ["error dtype", "note dtype"]


@pytest.mark.parametrize(
    ("inside", "reaches_the_loop"),
    [
        ("error dtype", True),
        ("warning dtype", False),
        ("note dtype", False),
        ("note duplicated-stream", True),
        ("note repeated-randomness", True),
        ("warning mutated-data", True),
        ("note shared-handle", True),
        ("note unpicklable", True),
        ("warning indexing", True),
        ("warning misaligned", True),
    ],
)
def test_a_wrapper_that_changes_batches_may_put_their_values_right(
    showing, inside, reaches_the_loop
):
    wrapper = showing(collations=BATCHES, inner=[showing(inside)])
    assert told(wrapper) == ([inside] if reaches_the_loop else [])


@pytest.mark.parametrize("given", [{"collations": BATCHES, "changes_batches": False}, {}])
def test_a_wrapper_that_hands_batches_on_or_gives_none_puts_nothing_right(showing, given):
    assert told(showing(inner=[showing("note dtype")], **given)) == ["note dtype"]


@pytest.mark.parametrize(
    "code", ["stale-epoch", "exhausted-stream", "last-batch", "leak", "class-mismatch"]
)
def test_what_is_up_to_a_wrapper_is_told_from_inside_only_as_an_error(showing, code):
    assert told(showing(inner=[showing(f"warning {code}")])) == []
    assert told(showing(inner=[showing(f"error {code}")])) == [f"error {code}"]


def test_a_cause_seen_inside_and_outside_is_told_in_the_inner_loaders_words(showing):
    wrapper = showing("warning dtype", inner=[showing("note dtype", message="Inside.")])
    assert says(apply_rules(wrapper), "note dtype: Inside.")


def test_loaders_inside_that_say_the_same_are_told_once_and_first(showing):
    inner = [showing("note dtype", message=message) for message in ("A.", "A.", "B.")]
    findings = apply_rules(showing("note channels", inner=inner))
    assert [found.message for found in findings] == ["A.", "B.", "Seen."]


def test_an_error_inside_explains_the_wrappers_errors_and_nothing_milder(showing):
    inner = showing("error dtype", "note channels")
    wrapper = showing("error raised", "warning leak", inner=[inner])
    assert told(wrapper) == ["error dtype", "warning leak", "note channels"]


def test_a_wrappers_own_error_is_told(showing):
    wrapper = showing("error raised", inner=[showing("warning dtype")])
    assert told(wrapper) == ["error raised", "warning dtype"]


def test_a_wrapper_may_fail_for_want_of_the_workers_that_one_loader_inside_needs(showing):
    inner = [showing(), showing(worker_collations=BATCHES)]
    assert told(showing("error raised", "note dtype", inner=inner)) == ["note dtype"]
