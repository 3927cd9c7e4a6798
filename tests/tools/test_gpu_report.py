"""The report's own guards must be able to fail."""

import json
import time

import nbformat
import pytest
from nbformat import v4

from tools.gpu_report import __main__ as report
from tools.gpu_report import steps
from tools.gpu_report.steps import FAILED, PASSED, Conditions, Result


@pytest.mark.parametrize(
    ("code", "status", "words"),
    [
        ("torch.nn.Linear(1, 1, device='meta')(torch.ones(1, device='meta'))", PASSED, "= 0.75"),
        ("torch.nn.Linear(1, 1)(torch.ones(1))", FAILED, "not on meta"),
        ("'no model at all'", FAILED, "No model ran"),
    ],
)
@pytest.mark.slow
def test_a_lesson_must_run_a_model_on_the_device(tmp_path, code, status, words):
    notebook = v4.new_notebook(cells=[v4.new_code_cell(f"import torch; accuracy = 0.75\n{code}")])
    notebook.metadata.lesson = {"scores": "dict(model=accuracy)"}
    nbformat.write(notebook, tmp_path / "01.ipynb")
    variables = {"COURSE_DEVICE": "meta"}
    conditions = Conditions(variables, time.monotonic() + 300, rehearsal=False)
    result = steps.lesson(conditions, tmp_path / "01.ipynb")
    assert result.status == status and words in result.summary + result.details


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The command, on a stand-in card, with steps that are given as functions."""

    def main(planned, *arguments, device="cuda"):
        monkeypatch.setattr(steps, "python", lambda *_: (0, json.dumps({"device": device})))
        monkeypatch.setattr(report, "plan", lambda *_: planned)
        return report.main(["--out", str(tmp_path), *arguments])

    return main


def out_of_time():
    raise TimeoutError


def test_a_run_in_pieces_carries_on_and_leaves_one_report(run, tmp_path):
    assert run({"01": lambda: Result(PASSED, "first"), "02": out_of_time}, "--minutes=9") == 1
    assert "| 02 | not finished" in (tmp_path / "gpu-report.md").read_text()
    assert run({"01": None, "02": lambda: Result(PASSED, "second")}, "--minutes=9") == 0
    text = (tmp_path / "gpu-report.md").read_text()
    assert "first" in text and "second" in text and "ehearsal" not in text


def test_a_rehearsal_is_called_one_and_may_skip_no_cuda_branch(run, tmp_path):
    assert run({"07": lambda: Result(PASSED, details="Skipped without CUDA: x")}, "--rehearse") == 1
    assert (tmp_path / "rehearsal.md").read_text().startswith("# Rehearsal")
    assert not (tmp_path / "gpu-report.md").exists()


def test_without_cuda_there_is_no_report(run, tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        run({}, device="cpu")
    assert "needs CUDA" in capsys.readouterr().err and not list(tmp_path.iterdir())
