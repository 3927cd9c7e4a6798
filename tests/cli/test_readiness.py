import json
import os
import platform
import shutil
import subprocess
import sys
import warnings
from importlib import metadata
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
import torchvision

from course_utils import data, device
from course_utils.__main__ import main
from course_utils.cli import readiness
from course_utils.data.photos import sources


def run(name, capsys):
    passed = readiness.run_checks([check for check in readiness.CHECKS if check.name == name])
    return passed, capsys.readouterr().out


def test_this_machine_is_ready(capsys, monkeypatch):
    monkeypatch.setattr(readiness, "SHARED_MEGABYTES", 1)  # CI containers may have little.
    assert main(["check"]) == 0
    output = capsys.readouterr().out
    assert output.count("ok  ") == len(readiness.CHECKS) == 7
    assert output.endswith("\nReady for the lessons.\n")


def test_each_failure_says_how_to_fix_it(capsys, monkeypatch, tmp_path):
    (kernel := tmp_path / "kernels/python3").mkdir(parents=True)
    (kernel / "kernel.json").write_text(json.dumps({"argv": ["/elsewhere/python"]}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("COURSE_DEVICE", "cuda:99")
    monkeypatch.setattr(metadata, "version", lambda name: "0.1")
    monkeypatch.setattr(torchvision.ops, "nms", None)
    monkeypatch.setattr(sources, "course_path", lambda *parts: tmp_path / "gone")
    monkeypatch.setattr(readiness, "SHARED_MEMORY", str(tmp_path))
    monkeypatch.setattr(readiness, "SHARED_MEGABYTES", 10**12)
    monkeypatch.setattr("course_utils.workers.portable", lambda function: torch.tensor)
    assert main(["check"]) == 1
    output = capsys.readouterr().out
    assert "7 of 7 checks failed" in output and "torch>=2.11 is needed" in output
    assert all(check.remedy in output for check in readiness.CHECKS)


@pytest.mark.parametrize(
    ("variables", "built_for", "reason"),
    [
        ({"COURSE_DEVICE": "cpu"}, "13.0", "COURSE_DEVICE is set"),
        ({}, None, "CPU only"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "13.0", "hiding it"),
        ({}, "13.0", "driver for CUDA 13.0"),
    ],
)
def test_an_unused_gpu_is_explained(capsys, monkeypatch, variables, built_for, reason):
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", built_for)
    monkeypatch.setattr(readiness, "nvidia_card", lambda: "a mock card")
    passed, output = run("device", capsys)
    assert passed and "Not in use: a mock card" in output and reason in output


@pytest.mark.slow
def test_it_reports_when_torch_will_not_import_and_the_model_cannot_be_had(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('a broken torch')")
    command = [sys.executable, "-m", "course_utils", "check", "--fetch-model"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and not result.stderr
    assert "FAILED  model: a broken torch" in result.stdout and "ok      kernel" in result.stdout


@pytest.mark.parametrize(("megabytes", "enough"), [(255, False), (256, True)])
def test_shared_memory_must_hold_lesson_07s_batches(
    capsys, monkeypatch, tmp_path, megabytes, enough
):
    monkeypatch.setattr(readiness, "SHARED_MEMORY", str(tmp_path))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=megabytes * 2**20))
    passed, output = run("shared memory", capsys)
    assert passed == enough and f"{megabytes} MB" in output
    monkeypatch.setattr(readiness, "SHARED_MEMORY", str(tmp_path / "absent"))
    assert "managed by the system" in run("shared memory", capsys)[1]


@pytest.mark.parametrize(
    ("status", "card"), [(0, "A, 580"), (9, "a GPU whose driver does not answer")]
)
def test_the_first_card_is_named(monkeypatch, status, card):
    def ask(command, capture_output, text, timeout):
        assert capture_output and text and timeout == 10
        return subprocess.CompletedProcess(command, status, "A, 580\nB, 580\n")

    monkeypatch.setattr(subprocess, "run", ask)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert readiness.nvidia_card() == card
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert readiness.nvidia_card() == ""


def test_an_extra_may_be_missing_and_a_requirement_may_not(capsys, monkeypatch):
    monkeypatch.setattr(metadata, "requires", lambda _: ["torch", "absent; extra == 'fast'"])
    passed, output = run("versions", capsys)
    assert passed and f"Python {platform.python_version()}, torch" in output
    monkeypatch.setattr(metadata, "requires", lambda _: ["absent"])
    assert "absent is not installed" in run("versions", capsys)[1]


@pytest.mark.parametrize(
    ("flags", "model", "status"),
    [([], None, 0), (["--fetch-model"], None, 1), (["--fetch-model"], 1, 0)],
)
def test_the_model_is_fetched_only_on_request(monkeypatch, flags, model, status):
    monkeypatch.setattr("course_utils.cli.CHECKS", [])
    monkeypatch.setattr("course_utils.pretrained.load_resnet18", lambda: model)
    assert main(["check", *flags]) == status


def test_one_failure_does_not_stop_the_checks_after_it(capsys):
    broken = readiness.Check("first", mock.Mock(side_effect=ImportError("why")), "Mend it.")
    sound = readiness.Check("second", lambda: "fine", "Not shown.")
    assert not readiness.run_checks([broken, sound])
    assert capsys.readouterr().out.splitlines() == [
        "FAILED  first: why",
        "        Mend it.",
        "ok      second: fine",
        "1 of 2 checks failed.",
    ]


@pytest.mark.parametrize(("found", "will_do"), [("2.10.9", False), ("2.12.0.dev1", True)])
def test_a_nightly_build_will_do_and_an_old_one_will_not(capsys, monkeypatch, found, will_do):
    monkeypatch.setattr(metadata, "requires", lambda _: ["torch>=2.11"])
    monkeypatch.setattr(metadata, "version", lambda _: found)
    assert run("versions", capsys)[0] == will_do


@pytest.fixture
def no_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(readiness, "nvidia_card", lambda: "")


def test_the_cpu_is_enough_and_no_warning_is_added(no_card, capsys, monkeypatch, recwarn):
    def get_device():
        warnings.warn("Using the CPU", stacklevel=1)
        return torch.device("cpu")

    monkeypatch.setattr(device, "get_device", get_device)
    monkeypatch.setattr(device, "missing_kernels", lambda: "there is no card to ask")
    assert "device: cpu, which is enough for every lesson\n" in run("device", capsys)[1]
    assert not recwarn.list


def test_a_card_is_tried_and_then_named(capsys, monkeypatch):
    ones = mock.MagicMock()
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(device, "get_device", lambda: torch.device("cuda:1"))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda card: f"Tesla {card.index}")
    assert "ok      device: cuda:1, Tesla 1\n" in run("device", capsys)[1]
    ones.side_effect = RuntimeError("out of memory")
    assert "FAILED  device: out of memory" in run("device", capsys)[1]


@pytest.fixture
def whole_data(monkeypatch):
    monkeypatch.setattr(data, "load_photos", lambda: range(560))
    monkeypatch.setattr(data, "load_detection", lambda: range(400))
    monkeypatch.setattr(data, "load_clicks", lambda: range(12_500))
    monkeypatch.setattr(data, "photo_loader", lambda *args, device: [])


@pytest.mark.parametrize("loads", [True, False])
def test_a_missing_torchcodec_is_named_and_stops_nothing(whole_data, capsys, monkeypatch, loads):
    monkeypatch.setattr(data, "TORCHCODEC_LOADS", loads)
    passed, output = run("data", capsys)
    assert passed and "560 photos, 400 scenes and 12,500 clicks, all readable" in output
    assert ("Pillow decodes JPEGs" in output) != loads


class LastSceneDamaged:
    def __len__(self):
        return 400

    def __getitem__(self, index):
        if index == 399:
            raise OSError("a scene is cut short")


def last_photo_damaged(*args, device):
    yield "a batch"
    raise OSError("a photo is cut short")


@pytest.mark.parametrize(
    ("name", "stand_in", "words"),
    [
        ("load_photos", lambda: range(559), "found 559 photos, 400 scenes and 12500 clicks"),
        ("load_detection", LastSceneDamaged, "a scene is cut short"),
        ("photo_loader", last_photo_damaged, "a photo is cut short"),
    ],
)
def test_a_missing_or_damaged_file_fails(whole_data, capsys, monkeypatch, name, stand_in, words):
    monkeypatch.setattr(data, name, stand_in)
    assert f"FAILED  data: {words}" in run("data", capsys)[1]


def test_one_worker_is_tried_and_given_two_minutes(capsys, monkeypatch):
    loader = mock.Mock(return_value=[torch.tensor([2, 4])])
    monkeypatch.setattr(torch.utils.data, "DataLoader", loader)
    assert run("workers", capsys)[0]
    assert loader.call_args.kwargs["num_workers"] == 1
    assert loader.call_args.kwargs["timeout"] == 120


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_kernel_without_a_folder_is_looked_up_on_the_path(capsys, monkeypatch, tmp_path, is_ours):
    (tmp_path / "kernels/python3").mkdir(parents=True)
    (tmp_path / "kernels/python3/kernel.json").write_text(json.dumps({"argv": ["pypy"]}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setattr(shutil, "which", lambda _: sys.executable if is_ours else "/elsewhere/pypy")
    assert run("kernel", capsys)[0] == is_ours
