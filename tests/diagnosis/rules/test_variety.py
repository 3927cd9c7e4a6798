import pytest

from course_utils.diagnosis.parts import Collation, Failure, Part, Sample
from course_utils.diagnosis.rules import variety
from tests.diagnosis.rules.building import (
    facts,
    observe,
    only,
    ramp,
    says,
    severity,
    zeros,
)


def labelled(labels, **given):
    return observe([{"x": float(n), "label": label} for n, label in enumerate(labels)], **given)


@pytest.mark.parametrize(
    ("samples", "given", "words"),
    [
        ([1] * 8, {}, "warning constant: All 8 samples examined are identical."),
        ([1] * 7, {}, None),
        ([1] * 8, {"hurried": True}, None),
        ([1] * 8, {"hurried": True, "shuffled": True}, "are identical"),
        ([1] * 7 + [2], {}, None),
        ([None] * 8, {}, None),
        ([{"opaque": object()}] * 8, {}, None),
        ([{"x": 1, "opaque": object()}] * 8, {}, "are identical"),
        ([{"x": 1}] * 7 + [{"x": 1, "extra": 2}], {}, "are identical"),
        ([(n, "same", 1) for n in range(8)], {"roles": {1: "other"}}, None),
        ([1] * 8, {"edited": (0, "self.rows")}, None),
        ([1] * 8, {"weights": 2, "epoch_length": 8}, None),
        ([(ramp(), n) for n in range(16)], {}, "note constant"),
        ([(ramp(), n) for n in range(17)], {}, "warning constant: All 17 samples examined have"),
        ([(ramp(n), n) for n in range(8)], {}, None),
        ([(n, 0) for n in range(8)], {}, "have the same label, in field `[1]`. Check how labels"),
        ([{"label": 1, "boxes": zeros(1, 4) + n} for n in range(8)], {}, None),
    ],
)
def test_samples_that_are_all_the_same(samples, given, words):
    assert says(variety.constant(observe(samples, **given)), words)


def test_an_index_that_is_drawn_again_counts_once():
    evidence = observe([1] * 4)
    evidence.collations *= 2
    assert says(variety.constant(evidence), None)


@pytest.mark.parametrize(
    ("label", "length", "held_out", "expected"),
    [
        (0, 8, None, "note"),
        (0, 8, [0, 2], "warning"),
        (0, 9, [0, 2], "note"),
        (0, 8, [0, 1], "note"),
        (1, 8, [0, 1], "warning"),
    ],
)
def test_one_label_is_a_warning_if_all_of_training_has_it(label, length, held_out, expected):
    validation = labelled(held_out) if held_out else None
    evidence = labelled([label] * 8, length=length, validation=validation)
    assert severity(variety.constant(evidence)) == expected


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, None),
        ({"weights": 1}, "has 1 weights for 100 samples"),
        ({"weights": 100, "epoch_length": 200}, None),
        ({"weights": 50, "epoch_length": 50}, None),
        ({"weights": 99}, "draws only the first 99."),
        ({"weights": 5, "length": None}, None),
        ({"weights": 5, "epoch_length": None}, None),
        ({"drawn": ([*range(10)] * 4)[:39]}, None),
        ({"weights": 100, "drawn": [0] * 40}, None),
        ({"drawn": [0] * 4}, "In 4 draws the sampler reaches 1 of the 100 samples."),
        ({"drawn": [*range(10)] * 4}, "warning sampling"),
        ({"drawn": [*range(11)] * 4}, None),
        ({"drawn": [*range(10)] * 3}, None),
        ({"shuffled": True, "epoch_length": 1}, "An epoch is one batch: 1 of the 100"),
        ({"shuffled": True, "epoch_length": 5}, None),
        ({"shuffled": True, "epoch_length": 4}, "note sampling: An epoch is one batch"),
        ({"shuffled": True, "epoch_length": None}, None),
        ({"shuffled": True, "epoch_length": 1, "batch_size": None}, None),
        ({"shuffled": True, "epoch_length": 10, "batch_size": 32}, "An epoch is one batch"),
        ({"shuffled": True, "epoch_length": 11, "batch_size": 32}, None),
        ({"epoch_length": 4}, None),
        ({"shuffled": True, "length": 1}, "length is 1, and a batch is meant to be 4."),
        ({"shuffled": True, "length": 2}, "note sampling"),
        ({"shuffled": True, "length": 3}, None),
        ({"shuffled": True, "length": None}, None),
        ({"shuffled": True, "length": 10, "batch_size": 64}, "note sampling"),
        ({"shuffled": True, "length": 11, "batch_size": 64}, None),
        ({"length": 2}, None),
    ],
)
def test_a_sampler_that_reaches_few_samples(given, words):
    evidence = facts(**{"length": 100, "epoch_length": 100} | given)
    assert says(variety.few_samples(evidence), words)


@pytest.mark.parametrize(
    ("batches", "words"),
    [
        ("0000 1111 2222", "100% of the time, where a shuffle would give 27%."),
        ("0000 1111", None),
        ("000 111 222", None),
        ("0000 0000 1111", "note sampling"),
        ("0000 0000 0000 1111", None),
        ("0000 1111 2220", "83% of the time, where a shuffle would give 29%."),
        ("0000 1112 2220", None),
        ("0120 1201 2012", None),
    ],
)
def test_batches_of_one_class(batches, words):
    labels = [int(digit) for digit in batches.replace(" ", "")]
    evidence = labelled(labels, batch_size=batches.index(" "))
    assert says(variety.one_class_to_a_batch(evidence), words)


def test_sorted_classes_are_a_warning_in_training_and_nothing_without_single_labels():
    labels = [n // 4 for n in range(12)]
    judge = variety.one_class_to_a_batch
    assert severity(judge(labelled(labels, validation=facts()))) == "warning"
    assert severity(judge(labelled([zeros(2) + label for label in labels]))) is None
    assert severity(judge(observe(labels))) is None


def batch_with(labels, start=0):
    """A batch with a label for each letter. A sample with "-" has none."""
    samples = []
    for index, letter in enumerate(labels, start):
        parts = {("label",): Part("number", "int", letter, digest=ord(letter))}
        samples.append(Sample(index, {} if letter == "-" else parts))
    return Collation(samples, delivered=samples)


def clumps(collations, **given):
    evidence = facts(collations=collations, roles={("label",): "label"}, **given)
    return variety.one_class_to_a_batch(evidence)


@pytest.mark.parametrize(
    ("batches", "told"),
    [
        (["a" * 70, "b" * 15, "c" * 15], True),
        (["a" * 71, "b" * 15, "c" * 14], False),
        (["aaaa-", "bbbb-", "cccc-"], True),
        (["aaa-", "bbb-", "ccc-"], False),
    ],
)
def test_pure_batches_count_if_they_have_four_labels_and_no_class_has_over_70_percent(
    batches, told
):
    assert says(clumps(list(map(batch_with, batches))), "note sampling" if told else None)


# Each class is a third of the 300 samples, so a shuffle pairs 33.1%. Of the rest, 60% is 73.2%.
@pytest.mark.parametrize(("own", "words"), [(85, "74% of the time"), (84, None)])
def test_batches_must_be_60_percent_of_the_way_from_shuffled_to_pure(own, words):
    pairs = ["ab", "bc", "ca"]
    batches = [batch_with(first * own + second * (100 - own)) for first, second in pairs]
    assert says(clumps(batches), words)


@pytest.mark.parametrize(
    ("given", "in_shards"),
    [({}, False), ({"stream": True}, True), ({"stream": True, "wrapper": True}, False)],
)
def test_only_a_stream_is_told_to_mix_its_shards(given, in_shards):
    batches = [batch_with(letter * 4) for letter in "abc"]
    finding = only(clumps(batches, examined=12, **given))
    assert ("before you write the shards" in finding.fix) == in_shards
    assert (finding.lesson == 'Lesson 15, "Shuffle when you write"') == in_shards


@pytest.mark.parametrize(
    ("near", "far", "stream", "words"),
    [
        ("aaaaaaaaa", "bcd", True, "where a shuffle would give 30%"),
        ("aaaaaaaaa", "bcd", False, None),
        ("aaaaaaaaa", "bc", True, None),
        ("aa", "bcd", True, "where a shuffle would give 24%"),
    ],
)
def test_a_streams_long_beginning_is_thinned_out_to_weigh_like_three_later_batches(
    near, far, stream, words
):
    batches = [batch_with(letter * 4, start=4 * n) for n, letter in enumerate(near + far)]
    assert says(clumps(batches, stream=stream, examined=4 * len(near)), words)


def test_a_stream_that_needs_workers_is_judged_by_their_batches():
    failed = [Collation([Sample(n, failure=Failure("OSError", ""))]) for n in range(3)]
    batches = [batch_with(letter * 4) for letter in "abc"]
    assert says(clumps(failed, stream=True, worker_collations=batches), "note sampling")
