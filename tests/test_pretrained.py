import logging
import socket
import subprocess
from unittest import mock

import huggingface_hub as hub
import pytest
import torch

from course_utils import pretrained


def test_a_hub_that_never_answers_is_given_up_on(monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as silent:  # It listens, and never accepts.
        address = f"http://127.0.0.1:{silent.getsockname()[1]}/weights"
        monkeypatch.setattr(hub, "hf_hub_url", lambda *_: address)
        monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_: None)
        monkeypatch.setattr(pretrained, "FIRST_ANSWER", 0.01)
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        assert pretrained.load_resnet18() is None
    output = capsys.readouterr().out
    assert "could not be downloaded" in output and "Timeout" in output


@pytest.mark.parametrize(("status", "downloads"), [(0, 1), (1, 0)])
def test_the_download_starts_only_if_the_hub_answers_within_seconds(monkeypatch, status, downloads):
    def ask(command, capture_output, timeout):
        assert capture_output and timeout == 10
        return subprocess.CompletedProcess(command, status)

    fetched = []
    monkeypatch.setattr(subprocess, "run", ask)
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(hub, "hf_hub_download", lambda *names: fetched.append(names))
    monkeypatch.setattr(pretrained, "disable_progress_bars", lambda: None)
    assert pretrained.load_resnet18() is None
    assert fetched == [("timm/resnet18.a1_in1k", "model.safetensors")] * downloads


def test_an_imagenet_class_has_a_short_name():
    assert pretrained.imagenet_name(0) == "tench"
    assert pretrained.imagenet_name(torch.tensor(1)) == "goldfish"


def test_a_stored_model_needs_no_hub(monkeypatch, tmp_path):
    from safetensors.torch import save_file
    from torchvision.models import resnet18

    save_file(weights := resnet18().state_dict(), tmp_path / "weights")
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_: str(tmp_path / "weights"))
    monkeypatch.setattr(pretrained, "_download", None)
    model = pretrained.load_resnet18()
    assert model.fc.weight.equal(weights["fc.weight"]) and not model.training


def test_a_download_is_announced_and_the_hub_is_quiet_only_meanwhile(monkeypatch, capsys, caplog):
    def download(*names):
        logging.getLogger("huggingface_hub").warning("Get an access token!")
        bars_off.assert_called_once()
        raise OSError

    bars_off = mock.Mock()
    caplog.set_level(logging.INFO, "huggingface_hub")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0))
    # The hub's client marks a file that it once failed to find with an object that is no path.
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_: object())
    monkeypatch.setattr(hub, "hf_hub_download", download)
    monkeypatch.setattr(pretrained, "disable_progress_bars", bars_off)
    pretrained.load_resnet18()
    assert capsys.readouterr().out.splitlines() == [
        "Fetching timm/resnet18.a1_in1k (47 MB) ...",
        "Skipped: timm/resnet18.a1_in1k could not be downloaded (OSError).",
    ]
    assert caplog.records == []
    assert logging.getLogger("huggingface_hub").level == logging.INFO
