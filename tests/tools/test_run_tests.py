"""The notebook runner's own guards must be able to fail."""

import subprocess
import sys

import nbformat
import pytest
from nbformat import v4

from tests.kernels import run_cells
from tools import run_tests


def notebook_of(folder, code, stored=None):
    cell = v4.new_code_cell(code)
    if stored:
        cell.execution_count, cell.outputs = 1, [v4.new_output("stream", text=stored)]
    nbformat.write(v4.new_notebook(cells=[cell]), folder / "01_example.ipynb")
    return folder / "01_example.ipynb"


@pytest.mark.parametrize(("stored", "status"), [("2.14.1+cu130\n", 0), ("2.13.0+cpu\n", 1)])
def test_a_stale_output_fails_and_a_build_tag_does_not(tmp_path, stored, status):
    path = notebook_of(tmp_path, "print('2.14.1+cpu')", stored)
    command = [sys.executable, "-m", "pytest", path, *run_tests.nbval_options(compare=True)]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == status


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("torch.nn.Linear(1, 1, device='meta')(torch.ones(1, device='meta'))", 0),
        ("torch.nn.Linear(1, 1)(torch.ones(1))", 1),
        ("'no model at all'", 1),
    ],
)
def test_models_and_batches_must_be_on_the_device(tmp_path, code, status):
    path = notebook_of(tmp_path, f"import torch\n{code}")
    assert run_tests.run_on_device("meta", [path], []) == status


def test_kernels_take_the_start_method(monkeypatch):
    monkeypatch.setenv("PYTHONSTARTUP", str(run_tests.TOOLS / "kernel_startup.py"))
    monkeypatch.setenv("COURSE_START_METHOD", "spawn")
    assert run_cells("import multiprocessing as m; print(m.get_start_method())") == "spawn\n"
