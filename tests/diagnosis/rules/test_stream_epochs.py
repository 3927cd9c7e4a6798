import pytest

from course_utils.diagnosis.rules.epochs import same_stream_order
from tests.diagnosis.rules.building import batch_of, facts, only, says

ORDER = [3, 1, 2, 0]
ANOTHER = [3, 0, 1, 2]
FIRST = [batch_of(ORDER)]
ONE_WORKER = [batch_of(ORDER, worker=0)]
WAITING = {"waits_for_set_epoch": "dataset"}


def alone(first, second, **given):
    """Findings on two epochs of a stream without workers."""
    usual = {"stream": True, "examined": 4, "collations": first, "reread": second}
    return same_stream_order(facts(**usual | given))


def with_workers(batches, **given):
    """Findings on a stream whose workers give these batches in both epochs."""
    usual = {"stream": True, "workers": 2, "worker_collations": batches, "next_epoch": batches}
    return same_stream_order(facts(**usual | given))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, None),
        (WAITING, "if your loop calls set_epoch. Call dataset.set_epoch(epoch)"),
        ({"waits_for_set_epoch": "self.rows"}, "self.rows shuffles by the epoch, and the dataset"),
        (WAITING | {"stream": False}, None),
        (WAITING | {"wrapper": True}, None),
    ],
)
def test_a_short_stream_in_one_order_is_told_only_if_it_waits_for_an_epoch(given, words):
    assert says(alone(FIRST, FIRST, **given), words)


def test_a_stream_in_one_order_is_a_note_that_points_to_its_own_lesson():
    finding = only(alone(FIRST, FIRST, **WAITING))
    assert finding.severity == "note"
    assert finding.lesson == 'Lesson 15, "A new order in each epoch"'


def test_a_stream_in_a_new_order_is_fine():
    assert says(alone(FIRST, [batch_of(ANOTHER)], **WAITING), None)
    assert says(with_workers(ONE_WORKER, next_epoch=[batch_of(ANOTHER)], **WAITING), None)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (range(64, 0, -1), "That is fine for validation. For training, shuffle the shards"),
        (range(63, 0, -1), None),
        (range(64), None),
    ],
)
def test_64_samples_in_one_order_are_told_unless_they_count_up(values, words):
    epoch = [batch_of(values)]
    assert says(alone(epoch, epoch), words)


def test_a_long_stream_that_gives_nothing_without_workers_is_not_judged():
    assert says(with_workers([batch_of(range(64, 0, -1), worker=0)]), None)


@pytest.mark.parametrize(
    ("second", "words"), [([7, 5, 6, 4], "calls set_epoch"), (ORDER, None)], ids=["own", "same"]
)
def test_workers_that_repeat_each_other_are_left_to_another_rule(second, words):
    batches = [*ONE_WORKER, batch_of(second, worker=1)]
    assert says(with_workers(batches, **WAITING), words)


@pytest.mark.parametrize(
    ("reread", "words"),
    [([batch_of(ANOTHER)], "Without workers they differ"), (FIRST, None), ([], None)],
)
def test_an_order_that_changes_only_without_workers(reread, words):
    assert says(with_workers(ONE_WORKER, collations=FIRST, reread=reread), words)


def test_augmented_samples_with_their_labels_in_one_order_have_not_been_reordered():
    labels = [int(digit) for digit in "314159265358979323846264"]
    first = [batch_of([(0.25, label) for label in labels])]
    second = [batch_of([(0.75, label) for label in labels])]
    assert says(with_workers(ONE_WORKER, collations=first, reread=second), None)
