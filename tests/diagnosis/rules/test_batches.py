from collections import OrderedDict, UserDict, UserList
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from course_utils.diagnosis.parts import Collation, Failure
from course_utils.diagnosis.rules import batches
from tests.diagnosis.rules.building import (
    batch_of,
    facts,
    observe,
    parts_of,
    sample_of,
    says,
    severity,
    zeros,
)


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ([(3, 8, 8)], None),
        ([(8, 8, 2)], None),
        ([(4, 8, 3)], None),
        ([(5, 5, 3)], "channels second"),
        ([(8, 8, 1)], "channels second"),
        ([(8, 8, 4)], "channels second"),
        ([(3, 8, 8), (1, 8, 8)], "changes from batch to batch"),
        ([(3, 8, 8), (4, 8, 8)], "changes from batch to batch"),
        ([(3, 8, 8), (3,), ()], None),
        ([(3, 8, 8), (1,)], "changes from batch to batch"),
        ([(3, 8, 8), (2, 8, 8)], None),
        ([(1, 8, 8), (4, 8, 8)], None),
    ],
)
def test_the_channel_axis(shapes, words):
    evidence = observe([{"image": zeros(*shape)} for shape in shapes], batch_size=1)
    assert says(batches.channel_axis(evidence), words)


def test_channels_last_are_told_only_for_images_that_the_loader_batches_without_fail():
    sample = {"x": zeros(8, 8, 3)}
    assert says(batches.channel_axis(observe([sample], roles={"x": "other"})), None)
    assert says(batches.channel_axis(observe([sample], batched=False)), None)
    assert says(batches.channel_axis(observe([(zeros(2, 2, 3),)], roles={0: "image"})), None)
    assert says(batches.channel_axis(observe([sample, None], batch_size=1)), None)


@pytest.mark.parametrize(
    ("sample", "words"),
    [
        (zeros(3, 8, 8), None),
        (zeros(5, 3, 8, 8), "not for Conv2d. If they are crops"),
        (zeros(2, 1, 8, 8), "not for Conv2d. If they are crops"),
        (zeros(5, 8, 8, 3), "not for Conv2d. If they are crops"),
        (zeros(1, 3, 8, 8), "not for Conv2d. Remove the axis"),
        (zeros(1, 8, 8, 8), None),
        (zeros(5, 2, 8, 8), None),
        (zeros(5, 8, 8, 4), None),
        (zeros(1, 9, dtype=torch.int64), "a batch of one"),
        (zeros(2, 9, dtype=torch.int64), None),
        (zeros(1, 9), None),
        ({"boxes": zeros(1, 4, dtype=torch.int64)}, None),
        ([zeros(3, 8, 8)] * 5, "as from FiveCrop"),
        ({"crops": [zeros(3, 8, 8)] * 10}, "field `crops` is a list of 10 image batches"),
        ([zeros(3, 8, 8)] * 2, None),
        ([zeros(3, 8, 8)] * 4, None),
        ([zeros(3, 8, 8)] * 6, None),
        ([zeros(3, 8, 8)] * 5 + [1], None),
        ([zeros(3, 8, 8)] * 4 + [1], None),
    ],
)
def test_an_extra_axis(sample, words):
    assert says(batches.extra_axis(observe([sample] * 2)), words)


@pytest.mark.parametrize(
    ("sample", "words"),
    [
        ({"x": zeros(2), "label": 1}, None),
        ({"x": 0.5}, "field `x` is float64"),
        ({"boxes": np.ones((1, 4))}, None),
        ({"label": "cat"}, "is a list of strings"),
        ({"name": "cat"}, None),
        ({"label": np.int16(1)}, "is int16. Class labels must be int64"),
        ({"count": np.int16(1)}, None),
        ({"label": np.int32(1)}, "is int32. Class labels must be int64"),
        ({"label": np.int8(1)}, "is int8. Class labels must be int64"),
        ({"x": 0.5, "z": 0.5}, "note dtype: The batch's field `x`"),
        (zeros(3, 8, 8, dtype=torch.uint8), "is uint8"),
        (zeros(1, 8, 8, dtype=torch.uint8), "is uint8"),
        (zeros(8, 8, 3, dtype=torch.uint8), None),
        (zeros(3, 8, dtype=torch.uint8), None),
        (zeros(3, 8, 8), None),
    ],
)
def test_dtypes_that_models_refuse(sample, words):
    assert says(batches.unusual_dtype(observe([sample] * 2)), words)


def test_mixed_dtypes_and_arrays_are_not_told_here():
    assert says(batches.unusual_dtype(observe([0.5, 1])), None)
    assert says(batches.unusual_dtype(observe([0.5, 1.5], collate=np.array)), None)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"epoch_length": 3, "drop_last": True}, "warning"),
        ({"epoch_length": 4, "drop_last": True}, None),
        ({"epoch_length": 3}, None),
        ({"drop_last": True}, None),
        ({"epoch_length": 0, "drop_last": True}, None),
        ({"epoch_length": 9, "shuffled": True}, "note"),
        ({"epoch_length": 10, "shuffled": True}, None),
        ({"epoch_length": 9}, None),
        ({"epoch_length": 9, "shuffled": True, "drop_last": True}, None),
        ({"epoch_length": 3, "drop_last": True, "batch_size": None}, None),
        ({"stream": True, "stream_length": 3, "drop_last": True}, "warning"),
        ({"stream": True, "stream_length": 3, "drop_last": True, "workers": 2}, None),
    ],
)
def test_the_last_batch(given, expected):
    assert severity(batches.last_batch(facts(**given))) == expected


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (UserDict(a=1), {"a": 1}, "comes out of pinning as dict. Let its constructor"),
        (UserList([1]), [1], "comes out of pinning as list."),
        (SimpleNamespace(), None, "as NoneType. Make its pin_memory method return"),
        (UserDict(a=1), UserDict(a=1), None),
        ((zeros(1),), [zeros(1)], None),
        (zeros(1), [1], None),
        ({"a": OrderedDict()}, {}, None),
    ],
)
def test_a_container_lost_in_pinning(before, after, words):
    record = Collation([sample_of(before)], parts_of(before), pinned=parts_of(after))
    assert says(batches.container_lost(facts(collations=[record])), words)


def test_only_the_default_collate_is_blamed_for_a_lost_container():
    record = Collation([sample_of(UserDict(a=1))], parts_of({"a": 1}))
    assert says(batches.container_lost(facts(collations=[record])), "out of default_collate")
    assert says(batches.container_lost(facts(collations=[record], default_collate=False)), None)
    assert says(batches.container_lost(facts()), None)


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (Collation([], failure=Failure("RuntimeError", "cannot pin that")), "error not-pinned"),
        (Collation([], failure=Failure("RuntimeError", "stack expects")), None),
        (Collation([], parts_of([SimpleNamespace()]), tensors_unpinned=2), "a SimpleNamespace."),
        (Collation([], parts_of({"a": 1}), tensors_unpinned=2), "2 of the tensors in a dict."),
        (Collation([], parts_of([SimpleNamespace()])), None),
    ],
)
def test_what_pinning_misses(record, words):
    assert says(batches.not_pinned(facts(collations=[record])), words)


def test_channels_are_told_once_and_a_field_may_be_missing_from_a_batch():
    twice = {"image": zeros(8, 8, 3), "photo": zeros(8, 8, 3)}
    evidence = observe([twice], roles={"image": "image", "photo": "image"})
    assert says(batches.channel_axis(evidence), "note channels: The batch's field `image`")
    evidence = observe([{"image": zeros(3, 8, 8)}, {"x": 1}], batch_size=1)
    assert says(batches.channel_axis(evidence), None)


def test_a_wrappers_batches_are_judged_like_a_loaders():
    evidence = observe([zeros(5, 3, 8, 8)], batched=False, wrapper=True)
    assert says(batches.extra_axis(evidence), "note extra-axis")


def test_numpy_batches_are_not_held_to_what_torch_wants():
    assert says(batches.extra_axis(observe([np.zeros((5, 3, 8, 8))], collate=np.stack)), None)
    evidence = observe([{"label": 1}], collate=lambda _: {"label": np.ones(1, "int32")})
    assert says(batches.unusual_dtype(evidence), None)


def test_a_lost_container_is_looked_for_in_the_first_batch_that_was_made():
    lost = Collation([sample_of(UserDict(a=1))], parts_of({"a": 1}))
    evidence = facts(collations=[batch_of([None]), lost])
    assert says(batches.container_lost(evidence), "warning container-lost: A UserDict")


def test_tensors_that_pinning_misses_are_a_warning():
    missed = Collation([], parts_of({"a": 1}), tensors_unpinned=1)
    assert severity(batches.not_pinned(facts(collations=[batch_of([1]), missed]))) == "warning"
