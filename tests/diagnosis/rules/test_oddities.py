import pytest

from course_utils.diagnosis.parts import Collation, Failure
from course_utils.diagnosis.rules.oddities import first_offender, oddities, suspects
from tests.diagnosis.rules.building import facts, only, parts_of, sample_of, zeros


def batch(values, error=None, start=0):
    """A batch that failed with this message, or else was made."""
    samples = [sample_of(value, index) for index, value in enumerate(values, start)]
    if error:
        return Collation(samples, failure=Failure("RuntimeError", error))
    return Collation(samples, parts_of(zeros(1)))


def shape(part):
    return part.shape if part.is_numeric else None


def is_none(part):
    return part.family == "none"


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, [0, 1, 2]), ({"default_collate": False}, [1]), ({"batched": False}, [1])],
)
def test_without_the_default_only_batches_that_failed_with_the_sign_are_suspects(given, expected):
    collations = [batch([1]), batch([1], "bad size", start=1), batch([1], "bad type", start=2)]
    found = suspects(facts(collations=collations, **given), "size|None")
    assert [collation.samples[0].index for collation in found] == expected


@pytest.mark.parametrize(
    ("lengths", "words"),
    [
        (
            [1, 2],
            "Sample 1, field `x`: Tensor [2] float32, where another has Tensor [1] float32",
        ),
        (
            [1, 2, 3, 2],
            "Sample 0, field `x`: Tensor [1] float32, where 2 others have Tensor [2] float32",
        ),
    ],
)
def test_the_first_sample_that_differs_is_set_against_the_commonest(lengths, words):
    samples = [{"x": zeros(length)} for length in lengths]
    oddity = only(oddities(facts(collations=[batch(samples)]), "", shape))
    assert str(oddity) == f"{words} in the same batch."


def test_parts_without_the_trait_and_parts_of_other_batches_are_not_compared():
    collations = [batch([zeros(1), None, zeros(1)]), batch([zeros(2)])]
    assert oddities(facts(collations=collations), "", shape) == []


@pytest.mark.parametrize(
    ("errors", "index", "raised"),
    [([None, "size", "size", None], 3, True), ([None], 1, False)],
)
def test_an_oddity_comes_from_the_first_batch_that_failed_if_any_did(errors, index, raised):
    ragged = [zeros(1), zeros(2)]
    collations = [batch(ragged, error, start=2 * at) for at, error in enumerate(errors)]
    collations.append(batch([zeros(1), zeros(1)]))
    oddity = only(oddities(facts(collations=collations), "", shape))
    assert (oddity.index, oddity.raised) == (index, raised)


def test_each_field_has_its_own_oddity():
    first = batch([{"a": zeros(1)}, {"a": zeros(2)}], "size")
    second = batch([{"a": zeros(1), "b": zeros(1)}, {"a": zeros(2), "b": zeros(2)}], start=2)
    found = oddities(facts(collations=[first, second]), "", shape)
    assert [(oddity.path, oddity.index) for oddity in found] == [(("a",), 1), (("b",), 3)]


def test_the_first_offending_field_lists_its_samples_in_every_batch_that_failed():
    collations = [
        batch([{"a": None}]),
        batch([{"a": 1, "b": None}, {"a": None, "b": 1}], "NoneType", start=1),
        batch([{"a": 1, "b": None}], "NoneType", start=3),
    ]
    offender = first_offender(facts(collations=collations), "", is_none)
    assert (offender.path, offender.indices) == (("b",), [1, 3])
    assert first_offender(facts(collations=collations[:1]), "", is_none) is None
