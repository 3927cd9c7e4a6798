from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from course_utils.diagnosis.parts import Collation, Failure
from course_utils.diagnosis.rules import collation
from tests.diagnosis.rules.building import (
    facts,
    observe,
    only,
    parts_of,
    sample_of,
    says,
    severity,
    zeros,
)


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ([3, 3, 3], None),
        ([1, 4, 4], None),
        ([3, 2], "Sample 1, the whole value: Tensor [2, 8, 8] float32, where another has"),
        ([3, 2], "are greyscale with alpha."),
        ([1, 3, 3], "Sample 0, the whole value: Tensor [1, 8, 8] float32, where 2 others have"),
        ([1, 3, 3], "are greyscale."),
        ([4, 4, 3], "are RGBA or CMYK."),
    ],
)
def test_channels_that_differ_from_rgb(counts, words):
    evidence = observe([zeros(count, 8, 8) for count in counts])
    assert says(collation.channels(evidence), words)


def test_pillow_images_are_left_to_the_rule_for_types():
    evidence = observe([Image.new("RGB", (8, 8)), Image.new("L", (9, 9))])
    assert not list(collation.channels(evidence))
    assert not list(collation.ragged_shape(evidence))


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ([(3, 8, 8), (3, 8, 8)], None),
        ([(3, 8, 8), (1, 8, 8)], None),
        ([(3, 8, 8), (1, 9, 9)], "in the same batch. Give every image one size"),
        ([(3, 8, 9), (3, 9, 9)], "in the same batch. Give every image one size"),
        ([(3, 8, 9), (3, 10, 8)], "Their short sides agree"),
        ([(8, 9), (9, 9)], "pad_sequence"),
        ([(3, 8, 8), (3, 8, 2)], "pad_sequence"),
        ([(2,), (3,)], "pad_sequence"),
        ([(3, 8, 2), (3, 8, 8)], "pad_sequence"),
        ([(5, 8, 8), (5, 9, 9)], "pad_sequence"),
    ],
)
def test_ragged_shapes(shapes, words):
    evidence = observe([zeros(*shape) for shape in shapes])
    assert says(collation.ragged_shape(evidence), words)


def test_ragged_lists_boxes_and_hugging_face_images_have_their_own_fixes():
    lists = observe([{"ids": [1]}, {"ids": [1, 2]}])
    assert says(collation.ragged_shape(lists), "pad_sequence")
    boxes = observe([{"area": zeros(n), "boxes": zeros(n, 4)} for n in (1, 2)])
    assert says(collation.ragged_shape(boxes), "goes for field `boxes`. Keep the targets in a list")
    images = [zeros(3, 8, 8), zeros(3, 9, 9)]
    for format, code in [("torch", "hf-format"), ("custom", "ragged-shape")]:
        evidence = observe(images, hugging_face_format=format)
        assert only(collation.ragged_shape(evidence)).code == code


def test_four_ragged_fields_are_named_at_most():
    evidence = observe([dict.fromkeys("abcdef", zeros(n)) for n in (1, 2)])
    assert says(collation.ragged_shape(evidence), "goes for field `b`, field `c`, field `d`. ")


def test_a_custom_collate_is_judged_only_if_it_fails_in_that_way():
    ragged = [zeros(1), zeros(2)]
    assert severity(collation.ragged_shape(observe(ragged, collate=torch.stack))) == "error"
    assert severity(collation.ragged_shape(observe(ragged, collate=torch.cat))) is None
    assert severity(collation.ragged_shape(observe(ragged, collate=abs))) is None


def test_none_is_fine_in_a_loader_that_does_not_batch():
    evidence = observe([None, None], batched=False)
    evidence.collations[0].failure = Failure("OSError", "something else")
    assert not list(collation.none_value(evidence))


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        ([1, 2], None),
        ([{"a": 1}, {"a": 1, "b": None}], None),
        ([None, 1, None], "Samples 0, 2, the whole value: None. Leave such samples out"),
        ([(None, 1), (1, None), (None, 1)], "Samples 0, 2, field `[0]`: None. Return a stand-in"),
        ([None] * 5, "Samples 0, 1, 2, 3, 4, the whole"),
        ([None] * 7, "Samples 0, 1, 2, 3, 4 and 2 more, the whole"),
    ],
)
def test_none(samples, words):
    assert says(collation.none_value(observe(samples)), words)


@pytest.mark.parametrize(
    ("value", "format", "words"),
    [
        (np.ones(2), None, None),
        (Path("a"), None, "default_collate has no rule for it. Return tensors"),
        (np.array(["a"]), None, "unsupported-type: Samples 0, 1, field `x`: ndarray [1] <U1."),
        (np.ones(2)[::-1], None, "negative stride"),
        (np.array([None]), None, "error unsupported-type"),
        (2**70, None, None),
        (Image.new("L", (8, 8)), None, "End the transform with v2.ToImage()"),
        (Image.new("L", (8, 8)), "", "error hf-format"),
        (Image.new("L", (8, 8)), "torch", "error unsupported-type"),
    ],
)
def test_unsupported_types(value, format, words):
    evidence = observe([{"fine": np.ones(2), "x": value}] * 2, hugging_face_format=format)
    assert says(collation.unsupported_type(evidence), words)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (["ab", "ab"], None),
        (["ab", "a"], "error key-mismatch: Sample 1: no field `b`, which sample 0 has. Give"),
        (["a", "ab"], "warning key-mismatch: Sample 0: no field `b`, which sample 1 has. It is"),
        (["a", "ab", "ac", "a"], "error key-mismatch: Sample 3: no field `c`"),
        (["a", "a", "a", "ab"], "warning key-mismatch: Sample 2: no field `b`"),
    ],
)
def test_keys_that_only_some_samples_have(keys, words):
    evidence = observe([dict.fromkeys(own, 1) for own in keys], batch_size=2)
    assert says(collation.key_mismatch(evidence), words)


def test_tuples_of_different_lengths_are_ragged_and_lack_no_key():
    evidence = observe([(zeros(1),), (zeros(1), zeros(1))])
    assert not list(collation.key_mismatch(evidence))
    assert severity(collation.ragged_shape(evidence)) == "error"


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([1, 2], None),
        ([1, None], None),
        ([1, [1]], "error dtype: Sample 1"),
        ([zeros(1), np.zeros(1, "float32")], "error dtype: Sample 1"),
        ([1, 2.5], "warning dtype: Sample 1"),
        ([zeros(1), zeros(1, dtype=torch.int64)], "warning dtype: Sample 1"),
        ([1, "a"], "error dtype: Sample 1"),
        ([1, "a", 1, 2.5], "error dtype: Sample 1"),
        ([1, 2.5, 1, "a"], "error dtype: Sample 3"),
    ],
)
def test_mixed_types(values, words):
    evidence = observe([{"x": value} for value in values], batch_size=2)
    assert says(collation.mixed_types(evidence), words)


def test_the_field_whose_types_raised_is_told_before_one_that_was_silent():
    evidence = observe([(1, 1), (2.5, 1), (1, 1), (1, "a")], batch_size=2)
    assert says(collation.mixed_types(evidence), "error dtype: Sample 3, field `[1]`")


@pytest.mark.parametrize(
    ("value", "format", "words"),
    [
        (zeros(3), None, None),
        ([], None, None),
        ([1], None, "warning transposed-list"),
        ([1, 2], None, "note transposed-list"),
        ([1, 2, 3], None, "warning transposed-list: Each sample's field `x` is a Python list of 3"),
        ((1, 2, 3), None, "note transposed-list"),
        (["a", "b", "c"], "", "note transposed-list"),
        ([1, 2, 3], "", "warning hf-format"),
        ([1, 2], "", "note hf-format"),
        ([1, 2, 3], "custom", "warning transposed-list"),
    ],
)
def test_lists_are_transposed(value, format, words):
    evidence = observe([{"x": value}] * 2, hugging_face_format=format)
    assert says(collation.transposed_list(evidence), words)


def test_only_the_longest_list_is_told_and_only_if_the_default_collates_every_batch():
    sample = {"short": [1, 2], "long": [[1], [2], [3]]}
    assert says(collation.transposed_list(observe([sample])), "field `long`")
    assert says(collation.transposed_list(observe([sample], collate=list)), None)
    assert says(collation.transposed_list(observe([sample, None], batch_size=1)), None)
    assert says(collation.transposed_list(facts()), None)


def test_lists_are_judged_by_what_became_of_them_in_the_first_batch_that_was_made():
    samples = [sample_of({"x": [1, 2, 3]})]
    transposed = Collation(samples, parts_of({"x": [zeros(1)] * 3}))
    evidence = facts(collations=[Collation([]), transposed])
    assert says(collation.transposed_list(evidence), "field `x`")
    evidence = facts(collations=[transposed], default_collate=False)
    assert says(collation.transposed_list(evidence), None)
    for batch in ({"x": zeros(1, 3)}, {"z": 1}):
        evidence = facts(collations=[Collation(samples, parts_of(batch))])
        assert says(collation.transposed_list(evidence), None)


def test_the_channels_of_volumes_are_no_colours():
    evidence = observe([zeros(3, 5, 5, 5), zeros(1, 5, 5, 5)])
    assert says(collation.channels(evidence), None)
    assert says(collation.ragged_shape(evidence), "pad_sequence")


def test_a_key_is_missed_however_deep_it_lies():
    evidence = observe([(1, {"a": 1, "b": 1}), (1, {"a": 1})])
    assert says(collation.key_mismatch(evidence), "Sample 1: no field `[1].b`")


@pytest.mark.parametrize(
    ("samples", "lesson"),
    [
        ([zeros(3, 8, 9), zeros(3, 10, 8)], 'Lesson 04, "The cause"'),
        ([zeros(3, 8, 9), zeros(3, 9, 9)], 'Lesson 04, "The fix"'),
        ([{"boxes": zeros(1, 4)}, {"boxes": zeros(2, 4)}], 'Lesson 02, "Two lists"'),
    ],
)
def test_each_kind_of_ragged_field_points_to_its_own_section(samples, lesson):
    assert only(collation.ragged_shape(observe(samples))).lesson == lesson


def refusing(message):
    def collate(samples):
        raise ValueError(message)

    return collate


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("too many dimensions 'str'", "error unsupported-type: Samples 0, 1, field `name`: text"),
        ("features (`title` in this case)", "Samples 0, 1, field `meta.title`: text"),
        ("type str, in `title`", "field `name`: text"),
        ("features (`ids` in this case)", None),
        ("features (`meta` in this case)", None),
        ("something else", None),
    ],
)
def test_text_is_blamed_if_the_collators_error_speaks_of_strings_or_names_it(message, words):
    sample = {"ids": [1], "name": "a", "meta": {"title": "b"}}
    assert says(collation.text_column(observe([sample] * 2, collate=refusing(message))), words)


def test_a_sample_that_is_all_text_has_no_field_for_an_error_to_name():
    assert says(collation.text_column(observe(["a"], collate=refusing("`a`"))), None)


def test_text_is_not_blamed_where_it_can_be_collated():
    assert says(collation.text_column(observe([{"name": "a"}], collate=list)), None)
    assert says(collation.text_column(observe([{"name": "a", "x": None}])), None)


def test_ragged_tokens_are_not_blamed_on_a_collator_that_pads_and_fails_on_text():
    samples = [{"ids": [1] * length, "name": "a"} for length in (1, 2)]
    evidence = observe(samples, collate=refusing("pad to one length, or drop `name`"))
    assert says(collation.ragged_shape(evidence), None)
    evidence = observe(samples, collate=refusing("pad to one length"))
    assert says(collation.ragged_shape(evidence), "error ragged-shape")
