from types import SimpleNamespace

import pytest

from course_utils.diagnosis.rules import phrases


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ((), "the whole value"),
        (("image",), "field `image`"),
        ((0,), "field `[0]`"),
        ((1, "boxes"), "field `[1].boxes`"),
        (("target", "masks", 2), "field `target.masks[2]`"),
    ],
)
def test_a_field_is_named_as_you_would_reach_it(path, words):
    assert phrases.field(path) == words


@pytest.mark.parametrize(
    ("indices", "words"),
    [
        ([3], "Sample 3"),
        ([3, 3], "Sample 3"),
        ([7, 3, 7], "Samples 7, 3"),
        (range(5), "Samples 0, 1, 2, 3, 4"),
        (range(6), "Samples 0, 1, 2, 3, 4 and 1 more"),
        ([[0, 1], [2, 3]], "Samples [0, 1], [2, 3]"),
    ],
)
def test_five_samples_are_named_and_the_rest_counted(indices, words):
    assert phrases.samples(indices) == words


def test_rows_of_tokens_are_named_by_their_samples():
    rows = [SimpleNamespace(index=index) for index in (4, 9, 4)]
    assert phrases.which(rows) == "Samples 4, 9"


@pytest.mark.parametrize(
    ("indices", "words"),
    [
        ([3], "Sample 3"),
        ([3, 3], "Sample 3"),
        ([3, 4], "Samples 3, 4"),
        ([3, 7], "Samples 3, 7"),
        (range(5), "Samples 0, 1, 2, 3, 4"),
        (range(6), "Samples 0 to 5"),
        (range(0, 14, 2), "Samples 0, 2, 4, 6, 8, 10, 12"),
        ([3, 7, *range(20, 91), 95], "Samples 3, 7, 20 to 90, 95"),
        (["a", "b", [0, 1]], "Samples a, b, [0, 1]"),
    ],
)
def test_every_sample_is_named_and_a_run_of_six_by_its_ends(indices, words):
    assert phrases.all_samples(indices) == words
