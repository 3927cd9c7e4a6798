"""How JupyterLab is started. No server runs here."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import jupyterlab.commands
import pytest

from course_utils.cli.lab import lab_command, launch


def options(command):
    return dict(word.split("=", 1) for word in command if word.startswith("--") and "=" in word)


def test_jupyter_keeps_its_token_and_stays_on_loopback():
    command = lab_command(Path("mine"))
    assert command[:3] == [sys.executable, "-m", "jupyterlab"]
    assert options(command)["--ip"] == "127.0.0.1"
    assert not any("token" in name.lower() for name in options(command))


def test_it_opens_the_start_page_of_the_learners_folder_with_autosave():
    given = options(lab_command(Path("mine")))
    assert given["--ServerApp.root_dir"] == str(Path.cwd().resolve() / "mine")
    assert given["--LabApp.default_url"] == "/lab/tree/START_HERE.md"
    assert Path(given["--LabApp.extra_labextensions_path"], "course-autosave").is_dir()


@pytest.mark.parametrize(("user", "as_root"), [(0, True), (1, False), (1000, False)])
def test_jupyter_is_allowed_to_be_root_only_for_root(monkeypatch, tmp_path, user, as_root):
    monkeypatch.setattr(os, "geteuid", lambda: user, raising=False)
    assert ("--allow-root" in lab_command(tmp_path)) == as_root


def test_windows_has_no_root(monkeypatch, tmp_path):
    monkeypatch.delattr(os, "geteuid", raising=False)
    assert "--allow-root" not in lab_command(tmp_path)


@pytest.fixture
def lab(monkeypatch, tmp_path):
    """A pretend JupyterLab, installed in `tmp_path`. It notes the settings that it starts with."""
    process = mock.MagicMock()
    process.__enter__.return_value = process

    def open_lab(command):
        folder = Path(options(command)["--LabApp.app_settings_dir"])
        process.settings = {path.name: path.read_text() for path in folder.glob("overrides.d/*")}
        return process

    monkeypatch.setattr(jupyterlab.commands, "get_app_dir", lambda: tmp_path)
    monkeypatch.setattr(subprocess, "Popen", open_lab)
    monkeypatch.setattr(signal, "signal", mock.Mock())
    return process


def test_markdown_opens_as_a_page_and_no_news_is_offered(lab, tmp_path):
    launch(tmp_path)
    ours = json.loads(lab.settings["course.json"])
    viewers = ours["@jupyterlab/docmanager-extension:plugin"]["defaultViewers"]
    assert viewers == {"markdown": "Markdown Preview"}
    assert ours["@jupyterlab/apputils-extension:notification"] == {"fetchNews": "false"}


def test_the_installations_own_settings_still_apply_and_are_not_changed(lab, tmp_path):
    installed = tmp_path / "settings/overrides.d"
    installed.mkdir(parents=True)
    (installed / "school.json").write_text("{}")
    launch(tmp_path)
    assert lab.settings.keys() == {"school.json", "course.json"}
    assert [path.name for path in installed.iterdir()] == ["school.json"]


def test_it_outlasts_a_ctrl_c_and_returns_jupyters_status(lab, tmp_path):
    lab.wait.side_effect = [KeyboardInterrupt, KeyboardInterrupt, 7]
    assert launch(tmp_path) == 7
    lab.terminate.assert_not_called()


def test_a_request_to_terminate_is_passed_on_to_jupyter(lab, tmp_path):
    launch(tmp_path)
    number, handler = signal.signal.call_args.args
    assert number == signal.SIGTERM
    handler(number, None)
    lab.terminate.assert_called_once()
