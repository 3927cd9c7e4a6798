import pytest

from course_utils.diagnosis import observations as news
from course_utils.diagnosis.evidence import Evidence, without_repeats
from course_utils.diagnosis.parts import Collation, Failure, Sample
from tests.diagnosis.rules.building import (
    batch_of,
    draws_of,
    facts,
    observe,
    sample_of,
    zeros,
)

ODD = Failure("OSError", "odd")


def indices(samples):
    return [sample.index for sample in samples]


@pytest.mark.parametrize(
    ("record", "place"),
    [
        (news.Setup(workers=2), {"setup": news.Setup(workers=2)}),
        (Collation([]), {"collations": [Collation([])]}),
        (Collation([], worker=0), {"worker_collations": [Collation([], worker=0)]}),
        (news.Examined(3), {"examined": 3}),
        (news.Scan(hurried=True), {"scan": news.Scan(hurried=True)}),
        (news.Epochs(stream_length=3), {"epochs": news.Epochs(stream_length=3)}),
        (news.Refetches(bypassed=3), {"refetches": news.Refetches(bypassed=3)}),
        (news.Shipping(unguarded=True), {"shipping": news.Shipping(unguarded=True)}),
        (news.Workers(failure=ODD), {"workers": news.Workers(failure=ODD)}),
        (news.Overlap(1, 2, "file"), {"overlap": news.Overlap(1, 2, "file")}),
        (news.KeptBatch("last", 7), {"batches": {"last": 7}}),
        (news.Breakdown(ODD), {"breakdown": ODD}),
        (news.CudaRefused(), {"cuda_refused": True}),
        (news.Limit("a copy"), {"limits": ["a copy"]}),
        (news.Mishap("reading", ODD), {"mishaps": [news.Mishap("reading", ODD)]}),
        (news.Doing("reading"), {}),
    ],
)
def test_each_record_has_one_place(record, place):
    evidence = Evidence()
    evidence.add(record)
    assert evidence == Evidence(**place)


def test_a_later_count_replaces_an_earlier_one():
    evidence = Evidence()
    assert evidence.examined == 0
    assert not evidence.cuda_refused
    evidence.add(news.Examined(3))
    evidence.add(news.Examined(5))
    assert evidence.examined == 5


@pytest.mark.parametrize(
    ("given", "size", "saw_everything"),
    [
        ({}, None, False),
        ({"length": 4}, 4, True),
        ({"length": 5}, 5, True),
        ({"length": 6}, 6, False),
        ({"stream": True, "length": 5}, None, False),
        ({"stream": True, "length": 9, "stream_length": 5}, 5, True),
    ],
)
def test_a_streams_size_is_where_it_was_seen_to_end(given, size, saw_everything):
    evidence = facts(examined=5, **given)
    assert evidence.size == size
    assert evidence.saw_everything == saw_everything


def test_a_wrappers_classes_are_those_of_the_first_loader_inside():
    inner = [facts(classes={"ant": 0}), facts(classes={"bee": 0})]
    assert facts(inner=inner).classes == {"ant": 0}


@pytest.mark.parametrize(
    ("trained", "held_out", "on_purpose"),
    [
        ([0, 0], [0, 1], True),
        ([0, 1], [0, 1], False),
        ([1, 1], [0, 1], False),
        ([0, 0], [0, 0], False),
        ([0, 0], [0, 1, 2], False),
        ([0, 0], None, False),
    ],
)
def test_an_anomaly_detector_trains_on_0_and_is_validated_on_0_and_1(trained, held_out, on_purpose):
    validation = observe([{"label": label} for label in held_out]) if held_out else None
    evidence = observe([{"label": label} for label in trained], validation=validation)
    assert evidence.one_class_on_purpose == on_purpose


def test_what_the_loop_gets_comes_from_workers_only_if_nothing_loads_without_them():
    from_workers = [batch_of([1], start=5, leftover=Sample("theirs"))]
    evidence = facts(worker_collations=from_workers)
    assert indices(evidence.delivered) == [5]
    assert indices(evidence.leftovers) == ["theirs"]
    evidence.collations = [batch_of([1]), batch_of([1], start=1, leftover=Sample("ours"))]
    assert indices(evidence.delivered) == [0, 1]
    assert indices(evidence.leftovers) == ["ours"]


@pytest.mark.parametrize(
    ("redraws", "paths"),
    [
        ([[(1, 2), (1, 2), (1, 2)]], set()),
        ([[(1, 2), (1, 2), (1, 3)]], {(1,)}),
        ([[(1, 2), (1,)]], {(1,)}),
        ([[(1, 2), (0, 2)], [(3, 4), (3, 5)]], {(0,), (1,)}),
        ([[(1, 2), (1, 2)], [(3, 4), (3, 4)]], set()),
    ],
)
def test_a_field_varies_if_any_fetch_of_one_index_changes_it_or_lacks_it(redraws, paths):
    assert facts(redraws=[draws_of(*values) for values in redraws]).varying == paths


SCAN = {("x",): "image", ("y",): "mask"}


@pytest.mark.parametrize(
    ("shape", "roles", "expected"),
    [
        ((1, 5, 5, 5), SCAN, True),
        ((1, 5, 5, 5), {("x",): "image"}, False),
        ((1, 5, 5, 5), {("y",): "mask"}, False),
        ((3, 5, 5), SCAN, False),
        ((3,), SCAN, False),
    ],
)
def test_scans_are_images_with_a_depth_and_a_mask(shape, roles, expected):
    batch = batch_of([{"x": zeros(*shape), "y": zeros(5, 5, 5)}])
    assert facts(collations=[batch], roles=roles).has_volumes == expected


def test_no_samples_are_no_scans():
    assert not facts(roles=SCAN).has_volumes


def test_fields_are_found_by_their_role_in_order():
    evidence = facts(roles={(0,): "image", (1,): "mask", (2,): "mask"})
    assert evidence.fields("mask") == [(1,), (2,)]
    assert evidence.first_field("mask") == (1,)
    assert evidence.first_field("label") is None


def test_only_samples_with_numbers_in_a_field_are_measured_and_leftovers_if_asked():
    values = [{"x": 1}, {"x": "text"}, {}, {"x": 4}]
    samples = [sample_of(value, index) for index, value in enumerate(values)]
    batch = Collation([], delivered=samples, leftover=sample_of({"x": 9}, "rest"))
    evidence = facts(collations=[batch])
    column = evidence.measured(("x",))
    assert [(sample.index, measures.mean) for sample, measures in column] == [(0, 1), (3, 4)]
    column = evidence.measured(("x",), leftovers=True)
    assert [measures.mean for _, measures in column] == [1, 4, 9]


def test_an_index_counts_once_even_if_it_is_a_list():
    samples = [Sample(index) for index in (3, [0, 1], 3, [0, 1], 2)]
    assert indices(without_repeats(samples)) == [3, [0, 1], 2]
