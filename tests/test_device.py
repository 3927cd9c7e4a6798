from unittest import mock

import pytest
import torch

from course_utils import get_device
from course_utils.cli import readiness
from course_utils.device import missing_kernels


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
        ({"wanted": "meta"}, "meta"),
        ({"mps": True, "wanted": "mps:0"}, "mps:0"),
    ],
)
def test_the_best_device_is_chosen_unless_one_is_asked_for(machine, hardware, expected):
    machine(**hardware)
    assert get_device() == torch.device(expected)


@pytest.mark.parametrize(
    ("gpus", "wanted"),
    [(0, "cuda"), (1, "cuda:1"), (0, "mps"), (0, "xpu"), (0, "cpu:1"), (1, "gpu")],
)
def test_an_absent_device_is_an_error_that_lists_the_others(machine, gpus, wanted):
    machine(gpus=gpus, wanted=wanted)
    with pytest.raises((RuntimeError, ValueError), match=f"'{wanted}'.*This machine has: .*cpu"):
        get_device()


@pytest.fixture
def card(machine, monkeypatch):
    def fit(capability, built=("sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"), wanted=""):
        machine(gpus=1, wanted=wanted)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(built))
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla X")

    return fit


@pytest.mark.parametrize(
    ("capability", "build"), [((6, 0), "cu126"), ((7, 0), "cu126"), ((13, 0), "newest")]
)
def test_a_card_without_kernels_is_named_with_the_build_to_install(card, capsys, capability, build):
    card(capability)
    with pytest.warns(UserWarning, match=f"no kernels for the Tesla X.*{build}"):
        assert get_device().type == "cpu"
    assert readiness.run_checks([check for check in readiness.CHECKS if check.name == "device"])
    output = capsys.readouterr().out
    assert build in output and "COURSE_DEVICE" not in output
    card(capability, wanted="cuda")
    with pytest.raises(RuntimeError, match=build):
        get_device()


@pytest.mark.parametrize(
    ("capability", "built"),
    [
        ((8, 6), ["sm_86"]),
        ((10, 0), ["sm_75", "sm_100"]),
        ((8, 9), ["sm_86"]),
        ((12, 0), ["sm_90a", "compute_90"]),
        ((9, 4), ["gfx942"]),
    ],
)
def test_a_card_that_older_kernels_run_on_is_used(card, capability, built):
    card(capability, built)
    assert get_device().type == "cuda"


@pytest.mark.parametrize(
    ("wanted", "made_current"),
    [("cuda:1", ["cuda:1"]), ("cuda:0", ["cuda:0"]), ("cuda", []), ("cpu:0", [])],
)
def test_a_named_card_becomes_the_current_one(machine, monkeypatch, wanted, made_current):
    chosen = []
    machine(gpus=2, wanted=wanted)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    get_device()
    assert [str(card) for card in chosen] == made_current


@pytest.mark.parametrize(
    ("capability", "built", "build"),
    [
        ((8, 0), ["sm_86"], "cu126"),
        ((8, 6), ["compute_90"], "cu126"),
        ((9, 0), ["sm_86"], "newest"),
    ],
)
def test_kernels_for_a_later_card_or_another_generation_do_not_run(card, capability, built, build):
    card(capability, built)
    problem = missing_kernels()
    assert "(compute capability {}.{})".format(*capability) in problem
    assert build in problem


def test_a_card_without_kernels_does_not_matter_to_one_who_asks_for_the_cpu(card):
    card((6, 0), wanted="cpu")
    assert get_device().type == "cpu"


def test_a_card_that_is_counted_and_has_no_driver_is_not_offered(machine, monkeypatch):
    machine(gpus=1, wanted="cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match="This machine has: cpu[.]"):
        get_device()


def test_a_forked_worker_may_ask_for_a_card_that_it_cannot_use(machine, monkeypatch):
    machine(gpus=2, wanted="cuda:1")
    refuse = mock.Mock(side_effect=RuntimeError("Cannot re-initialize CUDA"))
    monkeypatch.setattr(torch.cuda, "get_device_capability", refuse)
    monkeypatch.setattr(torch.cuda, "set_device", refuse)
    assert get_device() == torch.device("cuda:1")
