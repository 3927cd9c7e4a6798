import random

import numpy as np
import pytest
import torch

from course_utils.diagnosis.probes.randomness import random_state_kept, seed_all

DRAWS = [random.random, np.random.rand, lambda: torch.rand(1).item()]


@pytest.mark.parametrize("draw", DRAWS)
def test_the_seed_decides_what_each_global_generator_draws(draw):
    def first_draw(seed):
        seed_all(seed)
        return draw()

    assert first_draw(1) == first_draw(1) != first_draw(2)


@pytest.mark.parametrize("draw", DRAWS)
def test_each_is_put_back_even_after_an_error(draw):
    with pytest.raises(KeyError), random_state_kept():
        inside = draw()
        raise KeyError
    assert draw() == inside


@pytest.mark.parametrize(("in_use", "kept"), [(True, [0, 1]), (False, [])])
def test_gpus_are_put_back_too_but_never_started(monkeypatch, in_use, kept):
    asked = []
    fork_rng = torch.random.fork_rng

    def noting(devices):
        asked.extend(devices)
        return fork_rng(devices=[])

    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_initialized", lambda: in_use)
        patch.setattr(torch.cuda, "device_count", lambda: 2)
        patch.setattr(torch.random, "fork_rng", noting)
        with random_state_kept():
            assert asked == kept
