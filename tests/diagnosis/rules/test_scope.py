"""What a report admits to having missed. `test_report` has what it says that it examined."""

import pytest
import torch

from course_utils.diagnosis.observations import Mishap, Overlap
from course_utils.diagnosis.parts import Collation, Failure, Part
from course_utils.diagnosis.scope import describe_batch, describe_scope, describe_unchecked
from tests.diagnosis.rules.building import batch_of, facts, observe

MISHAP = Mishap("pinning", Failure("OSError", "odd"))
SLOW = "as much as usual, as loading is slow (pass samples= to wait for more)"
BATCH = batch_of([1])


def closed(*kinds):
    """A batch of things that refused to be looked into."""
    return Collation([], {(n,): Part("unknown", kind, kind) for n, kind in enumerate(kinds)})


def more_not_examined(evidence):
    _, usual = describe_scope(facts())
    _, left = describe_scope(evidence)
    return [phrase for phrase in left if phrase not in usual]


@pytest.mark.parametrize(
    ("given", "phrases"),
    [
        ({"hurried": True}, [SLOW]),
        ({"unreached": 1}, [SLOW]),
        (
            {"mishaps": [MISHAP]},
            ["whatever pinning would show, as diagnose itself failed there (OSError: odd)"],
        ),
        (
            {"unjudged": ["sampling", "constant", "sampling"], "examined": 3, "length": 3},
            ["sampling, constant, for which 3 samples are too few"],
        ),
        (
            {"collations": [closed("Mesh", "Graph", "Mesh")]},
            [
                "what a Graph holds, as it cannot be opened",
                "what a Mesh holds, as it cannot be opened",
            ],
        ),
        ({"collations": [BATCH, closed("Mesh")]}, []),
    ],
)
def test_what_was_meant_to_be_examined_and_was_not(given, phrases):
    assert more_not_examined(facts(**given)) == phrases


@pytest.mark.parametrize(
    ("count", "words"), [(8, "8 samples of 9"), (9, "all 9 samples"), (12, "all 9 samples")]
)
def test_all_samples_are_claimed_only_if_none_is_left(count, words):
    examined, _ = describe_scope(facts(examined=count, length=9))
    assert examined == [words]


def test_a_wrapper_is_described_by_its_first_batches_and_the_loaders_inside():
    from_a_worker = [Collation([], worker=0)]
    inner = [
        facts(examined=5, length=5, workers=2, worker_collations=from_a_worker),
        facts(limits=["any sample"]),
    ]
    wrapper = facts(wrapper=True, stream=True, examined=4, inner=inner)
    examined, _ = describe_scope(wrapper)
    assert examined == [
        "the first 4 samples",
        "all 5 samples and batches from 1 of 2 workers (fork), of a DataLoader inside it",
    ]
    assert more_not_examined(wrapper) == ["the later batches", "inside it, any sample"]


def test_a_batch_from_a_worker_is_described_if_there_is_no_other():
    assert describe_batch(facts(worker_collations=[BATCH])) == "One batch: Tensor [1] int64"
    assert describe_batch(facts()) == ""


NOTHING = "no sample was examined"
INSIDE = "only the DataLoader inside it was examined"
TOO_FEW = "too few samples were read for some checks"
FAILED = "a check failed to run"
SEEN = {"examined": 1, "collations": [BATCH]}
COMPARED = SEEN | {"overlap": Overlap(0, 1, "index")}


@pytest.mark.parametrize(
    ("given", "clauses"),
    [
        (SEEN, []),
        ({"examined": 1}, []),
        ({"worker_collations": [BATCH]}, []),
        ({}, [NOTHING]),
        ({"unjudged": ["constant"]}, [NOTHING]),
        ({"inner": [facts()]}, [NOTHING]),
        ({"validation": facts(**SEEN), "overlap": Overlap(0, 1, "index")}, [NOTHING]),
        ({"inner": [facts(), facts(**SEEN)]}, [INSIDE]),
        (SEEN | {"inner": [facts(**SEEN)]}, []),
        (SEEN | {"unjudged": ["constant"]}, [TOO_FEW]),
        (SEEN | {"inner": [facts(unjudged=["constant"])]}, [TOO_FEW]),
        (COMPARED | {"validation": facts(unjudged=["constant"])}, [TOO_FEW]),
        (SEEN | {"mishaps": [MISHAP]}, [FAILED]),
        (SEEN | {"inner": [facts(mishaps=[MISHAP])]}, [FAILED]),
        (COMPARED | {"validation": facts(inner=[facts(mishaps=[MISHAP])])}, [FAILED]),
        ({"collations": [closed("Mesh")]}, ["a batch's contents could not all be seen"]),
        (
            {"mishaps": [MISHAP], "validation": facts()},
            [NOTHING, FAILED, "leaks could not be checked"],
        ),
    ],
)
def test_the_headline_says_what_was_not_checked_in_full(given, clauses):
    assert describe_unchecked(facts(**given), has_step=False) == clauses


def test_the_headline_says_if_the_step_got_no_batch():
    assert describe_unchecked(facts(**SEEN), has_step=True) == ["your step was not run"]
    assert describe_unchecked(facts(**SEEN, batches={"first": 0}), has_step=True) == []


ROWS = [torch.tensor([number, 0.5]) for number in range(4)]
PARTLY = ["leaks were only partly checked"]
NOT_AT_ALL = ["leaks could not be checked"]
STREAM = {"stream": True, "stream_length": 2}


@pytest.mark.parametrize(
    ("ours", "theirs", "clauses"),
    [
        ({}, {}, []),
        ({"length": 3}, {}, PARTLY),
        ({}, {"length": 3}, PARTLY),
        ({"length": 3, "overlap": Overlap(0, 2, "index", True)}, {}, []),
        ({"overlap": Overlap(0, 2, "index", False)}, {}, []),
        (STREAM, {}, NOT_AT_ALL),
        (STREAM | {"reread": [batch_of(ROWS[:1])]}, {}, []),
        (STREAM | {"reread": [batch_of(ROWS[1::-1])]}, {}, []),
        (STREAM | {"reread": [batch_of(ROWS[1:3])]}, {}, NOT_AT_ALL),
    ],
)
def test_values_rule_out_a_leak_only_if_all_were_seen_and_would_come_again(ours, theirs, clauses):
    evidence = observe(ROWS[:2], validation=observe(ROWS[2:], **theirs), **ours)
    assert describe_unchecked(evidence, has_step=False) == clauses


@pytest.mark.parametrize(
    ("given", "clauses"),
    [
        ({}, NOT_AT_ALL),
        ({"length": 3}, NOT_AT_ALL),
        ({"overlap": Overlap(0, 2, "index", False)}, PARTLY),
        ({"overlap": Overlap(0, 2, "index", True)}, []),
    ],
)
def test_samples_that_no_value_identifies_can_be_checked_only_by_origin(given, clauses):
    evidence = observe([1, 2], validation=observe([3, 4]), **given)
    assert describe_unchecked(evidence, has_step=False) == clauses
