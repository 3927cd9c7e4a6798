"""Which batches a long scan keeps."""

import numpy as np
import pytest
import torch

from course_utils.diagnosis.parts import Collation
from course_utils.diagnosis.probes.records import record_parts, record_sample
from course_utils.diagnosis.probes.sieve import Sieve

LATE = 10_000


def batch_of(*samples, delivered=()):
    return Collation(
        samples=[record_sample(0, sample) for sample in samples],
        batch=record_parts(0),
        delivered=[record_sample(0, sample) for sample in delivered],
    )


def is_kept_after(earlier, later, samples_before=LATE):
    sieve = Sieve()
    assert sieve.keeps(earlier, LATE)
    return sieve.keeps(later, samples_before)


@pytest.mark.parametrize(("samples_before", "kept"), [(2047, True), (2048, False)])
def test_the_first_batches_are_kept_however_alike(samples_before, kept):
    assert is_kept_after(batch_of(1), batch_of(1), samples_before) == kept


def test_a_batch_that_failed_is_always_kept():
    failed = Collation(batch_of(1).samples)
    assert is_kept_after(failed, failed)


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        (np.ones(2, "f4"), torch.ones(2)),
        (np.ones(2), np.ones(3)),
        (np.ones(2), np.ones(2, "f4")),
        (torch.ones(2), torch.ones(2, requires_grad=True)),
        (np.array([1, 1.0]), np.array([1, np.nan])),
        (np.array([0.0, 1]), np.array([-0.01, 1])),
        (1.9, 2.0),
        (7.9, 8.0),
        (np.array([[0, 0, 5, 5]]), np.array([[0, 0, 5, 4]])),
        ({"a": 1}, {"b": 1}),
    ],
)
def test_a_sample_with_a_new_trait_is_kept(usual, odd):
    assert is_kept_after(batch_of(usual), batch_of(odd))


@pytest.mark.parametrize(
    ("usual", "alike"),
    [
        (0.5, 1.9),
        (2.0, 7.9),
        ("cat", "dog"),
        (np.array([0, 5]), np.array([1, 5])),
        (np.array([1, np.nan, 1]), np.array([1, np.nan, np.nan])),
        (np.eye(3), np.ones((3, 3))),
    ],
)
def test_a_sample_that_differs_only_in_its_values_is_dropped(usual, alike):
    assert not is_kept_after(batch_of(usual), batch_of(alike))


def test_a_new_mixture_of_known_samples_is_kept_and_a_new_order_is_not():
    assert is_kept_after(batch_of(1, "a"), batch_of(1, 1))
    assert not is_kept_after(batch_of(1, "a"), batch_of("a", 1, 1))


def test_what_collation_made_of_the_samples_counts_too():
    assert is_kept_after(batch_of(1, delivered=[1]), batch_of(1, delivered=[np.nan]))
