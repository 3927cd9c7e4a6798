import pytest
import torch

from course_utils import get_device


@pytest.fixture
def machine(monkeypatch):
    def fit(gpus=0, mps=False, wanted=""):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setenv("COURSE_DEVICE", wanted)

    return fit


@pytest.mark.parametrize(
    ("hardware", "expected"),
    [
        ({}, "cpu"),
        ({"mps": True}, "mps"),
        ({"gpus": 1, "mps": True}, "cuda"),
        ({"gpus": 1, "wanted": " CPU "}, "cpu"),
        ({"gpus": 2, "wanted": "cuda:1"}, "cuda:1"),
    ],
)
def test_the_best_device_is_chosen_unless_one_is_asked_for(machine, hardware, expected):
    machine(**hardware)
    assert get_device() == torch.device(expected)


@pytest.mark.parametrize(("gpus", "wanted"), [(0, "cuda"), (1, "cuda:1"), (0, "mps"), (1, "gpu")])
def test_an_absent_device_is_an_error_that_lists_the_others(machine, gpus, wanted):
    machine(gpus=gpus, wanted=wanted)
    with pytest.raises((RuntimeError, ValueError), match=f"'{wanted}'.*This machine has: .*cpu"):
        get_device()
