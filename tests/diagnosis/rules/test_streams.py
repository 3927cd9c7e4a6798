"""Streams that lose or repeat samples. `test_workers.py` has the shares that are plainly equal."""

from functools import cache

import pytest

from course_utils.diagnosis.parts import Collation, Failure
from course_utils.diagnosis.rules import streams
from tests.diagnosis.rules.building import facts, sample_of, says

recorded = cache(sample_of)
LABELS = [int(digit) for digit in "011010011100101000111011"]  # 24, in no pattern.


def batch(values, worker=None):
    return Collation([recorded(value) for value in values], worker=worker)


def by_workers(*shares):
    return [batch(share, worker) for worker, share in enumerate(shares)]


def shared_out(*shares, **given):
    """A stream of which each worker gave one of these shares."""
    usual = {"stream": True, "workers": len(shares), "worker_collations": by_workers(*shares)}
    return facts(**usual | given)


ALIKE = by_workers(range(4), range(4))
UNLIKE = by_workers(range(4), range(4, 8))
WHOLE = "warning duplicated-stream: Each worker reads the whole stream"


@pytest.mark.parametrize(
    ("labels", "seeded_alike", "words"),
    [
        (LABELS, ALIKE, WHOLE),
        (LABELS, UNLIKE, None),
        (LABELS, ALIKE[:1], None),
        (LABELS[::-1], ALIKE, None),
    ],
)
def test_augmented_copies_agree_in_their_labels_and_wholly_under_one_seed(
    labels, seeded_alike, words
):
    first = [(f"photo {place}", label) for place, label in enumerate(LABELS)]
    second = [(f"flipped {place}", label) for place, label in enumerate(labels)]
    evidence = shared_out(first, second, seeded_alike=seeded_alike)
    assert says(streams.duplicated_stream(evidence), words)


def test_shares_are_compared_as_far_as_the_shorter_goes():
    assert says(streams.duplicated_stream(shared_out([1, 2, 3, 1], [1, 2, 3])), WHOLE)


@pytest.mark.parametrize(
    ("role", "given", "words"),
    [
        ("image", {}, WHOLE),
        ("image", {"stream_length": 24, "stream_ended": True}, "Its 24 samples became 48."),
        ("other", {}, None),
    ],
)
def test_augmented_copies_without_labels_are_known_by_their_brightness(role, given, words):
    first = [(place + 0.25, 0.5) for place in range(24)]
    second = [(place + 0.75, 0.5) for place in range(24)]
    roles = {(0,): role, (1,): "image"}
    evidence = shared_out(first, second, seeded_alike=ALIKE, roles=roles, **given)
    assert says(streams.duplicated_stream(evidence), words)


@pytest.mark.parametrize(
    ("shares", "given", "words"),
    [
        # Each worker may lose one sample, and all together a fifth of the stream.
        ([39, 39], {}, None),
        ([39, 38], {}, "warning sampling: The stream has 100 samples, and its 2 workers give 77."),
        ([26, 26, 25], {}, None),
        ([26, 25, 25], {}, "its 3 workers give 76."),
        ([36, 36], {"drop_last": True}, None),
        ([36, 35], {"drop_last": True}, "give 71."),
        ([39, 38], {"drop_last": True, "batch_size": None}, "give 77."),
        ([9], {"workers": 2}, "give 9."),
        ([1] * 8, {}, "its 8 workers give 8."),
        # Nothing is claimed unless all workers were seen to give all that they have.
        ([1] * 9, {}, None),
        ([9], {}, None),
        ([], {"workers": 2}, None),
        ([9, 9], {"stream": False}, None),
        ([9, 9], {"stream_length": None}, None),
        ([9, 9], {"stream_ended": False}, None),
        ([9, 9], {"moved_files": ["a.bin"]}, None),
        ([9, 9], {"failure": Failure("OSError", "")}, None),
    ],
)
def test_workers_that_give_too_few_samples_in_all(shares, given, words):
    ended = {"stream_length": 100, "stream_ended": True}
    evidence = shared_out(*map(range, shares), **ended | given)
    assert says(streams.divided_twice(evidence), words)


def long_stream(*shares, alone=range(90), **given):
    """It begins with `alone` in each epoch without workers, and was not seen to end."""
    usual = {"collations": [batch(alone)], "reread": [batch(alone)], "examined": len(alone)}
    return shared_out(*shares, **usual | given)


QUARTERS = [range(0, 41, 4), range(3, 41, 4)]


@pytest.mark.parametrize(
    ("shares", "given", "words"),
    [
        (QUARTERS, {}, "Of the stream's first 20 samples, the workers give only 10."),
        ([range(0, 41, 2), range(1, 41, 2)], {}, None),
        ([range(0, 41, 2), range(1, 12, 2)], {}, None),
        ([range(0, 41, 2), range(1, 10, 2)], {}, "first 20 samples, the workers give only 15."),
        ([[0, 32], [1]], {}, "first 16 samples, the workers give only 2."),
        ([[0, 31], [1]], {}, None),
        ([[1, 80], [0, 32, 99]], {}, "first 16 samples"),
        ([[99], [0, 32]], {}, "first 16 samples"),
        # Gaps mean nothing unless the order is fixed, and each sample can be told from the others.
        ([[98], [99]], {}, None),
        ([QUARTERS[0], QUARTERS[1][::-1]], {}, None),
        (QUARTERS, {"reread": [batch(range(9, 0, -1))]}, None),
        (QUARTERS, {"alone": [*range(89), 88]}, None),
        (QUARTERS, {"examined": 30}, None),
        (QUARTERS, {"workers": 3}, None),
        (QUARTERS, {"stream_ended": True}, None),
    ],
)
def test_workers_that_pass_over_a_fifth_of_a_long_streams_beginning(shares, given, words):
    assert says(streams.divided_twice(long_stream(*shares, **given)), words)


def test_a_sample_that_changes_after_it_was_yielded():
    assert says(streams.overwritten(facts(overwrites=True)), "warning mutated-data")
    assert says(streams.overwritten(facts()), None)


REPEATING = [*range(11), *range(8), 11]  # 12 new ones in 20.


@pytest.mark.parametrize(
    ("numbers", "given", "words"),
    [
        (REPEATING, {}, "note duplicated-stream: The stream's first 20 samples hold only 12"),
        ([*range(11), *range(7), 11], {}, None),
        ([*range(7), *range(7), 7], {}, "hold only 8 different"),
        ([*range(6), *range(6), 6], {}, None),
        ([*range(8)] * 3, {}, None),  # Epoch after epoch.
        (sorted([*range(8)] * 3), {}, None),  # Each several times in a row.
        (REPEATING, {"examined": 19}, None),
        (REPEATING, {"stream": False}, None),
        (REPEATING, {"wrapper": True}, None),
        ([], {}, None),
    ],
)
def test_old_samples_that_come_back_among_new_ones(numbers, given, words):
    samples = [sample_of([number] * 8) for number in numbers]
    usual = {"stream": True, "collations": [Collation(samples)], "examined": len(samples)}
    assert says(streams.repeats_in_one_pass(facts(**usual | given)), words)


@pytest.mark.parametrize(("size", "words"), [(8, "hold only 12"), (7, None)])
def test_samples_of_under_eight_numbers_may_repeat_by_chance(size, words):
    samples = [sample_of({"row": [number] * size, "label": 0}) for number in REPEATING]
    evidence = facts(stream=True, collations=[Collation(samples)], examined=20)
    assert says(streams.repeats_in_one_pass(evidence), words)
