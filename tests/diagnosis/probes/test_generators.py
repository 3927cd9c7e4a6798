"""The random generators that a dataset draws from."""

import random
from types import SimpleNamespace as Holder

import numpy as np
import pytest
import torch

from course_utils.diagnosis.probes import generators

each_kind = pytest.mark.parametrize(
    ("make", "draw"),
    [
        (np.random.default_rng, np.random.Generator.random),
        (np.random.RandomState, np.random.RandomState.rand),
        (random.Random, random.Random.random),
        (torch.Generator, lambda generator: torch.rand(1, generator=generator).item()),
    ],
)


def changed_by(draw, dataset):
    draw()  # NumPy's first draw renews its whole key, and later ones only move a position.
    before = generators.generator_states(dataset)
    draw()
    after = generators.generator_states(dataset)
    return [name for name in before if before[name] != after[name]]


@each_kind
def test_a_draw_changes_the_state_of_that_generator_alone(make, draw):
    generator = make()
    dataset = Holder(rng=generator, same=generator, other=make(), stateless=random.SystemRandom())
    assert changed_by(lambda: draw(generator), dataset) == ["dataset.rng"]


@pytest.mark.parametrize(
    ("library", "draw"),
    [("random", random.random), ("NumPy", np.random.rand), ("torch", lambda: torch.rand(1))],
)
def test_a_draw_from_a_global_generator_is_put_down_to_its_library(library, draw):
    assert changed_by(draw, Holder()) == [f"the global generator of {library}"]


def test_numpys_states_differ_by_seed_even_at_the_same_position():
    first, again, other = (np.random.RandomState(seed) for seed in (1, 1, 2))
    states = generators.generator_states([first, again, other])
    assert states["dataset[0]"] == states["dataset[1]"] != states["dataset[2]"]


@each_kind
def test_rewinding_repeats_the_draws_of_every_generator_held(make, draw):
    held = [make(), make()]
    rewind = generators.rewinder(Holder(rngs=held, stateless=random.SystemRandom()))
    drawn = [draw(generator) for generator in held]
    for _ in range(2):
        rewind()
        assert [draw(generator) for generator in held] == drawn
