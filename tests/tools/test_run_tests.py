"""The notebook runner's own guards must be able to fail."""

import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat import v4

from tests.kernels import run_cells
from tools import run_tests
from tools.lessons import NOTEBOOKS

pytestmark = pytest.mark.slow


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


def test_kernels_take_the_start_method(monkeypatch):
    monkeypatch.setenv("PYTHONSTARTUP", str(run_tests.STARTUP / "kernel.py"))
    monkeypatch.setenv("COURSE_START_METHOD", "spawn")
    assert run_cells("import multiprocessing as m; print(m.get_start_method())") == "spawn\n"


def test_every_notebook_in_the_repository_goes_to_nbval(monkeypatch):
    given = {}

    def pytest_given(arguments, start_method):
        assert {"--nbval-current-env", "tests"} <= set(arguments)
        for path in [Path(word) for word in arguments if word.endswith(".ipynb")]:
            given[path.parent.name == "solutions", path.name] = nbformat.read(path, 4)
        return 0

    monkeypatch.setattr(run_tests, "_pytest", pytest_given)
    monkeypatch.setattr(sys, "argv", ["run_tests"])
    assert run_tests.main() == 0
    for path in NOTEBOOKS.glob("solutions/*.ipynb"):
        assert given[True, path.name] == nbformat.read(path, 4)
    for path in NOTEBOOKS.glob("*.ipynb"):
        cells = nbformat.read(path, 4).cells
        brief, *run = given[False, path.name].cells
        assert brief.source.startswith("%env COURSE_BRIEF=1\n")
        assert run[: len(cells)] == cells
        assert run[-1].outputs[0].text.startswith("This notebook ran on")  # Back at the top.


def test_a_kernel_has_its_own_folder_and_variables_and_nothing_of_the_last_one(
    tmp_path, monkeypatch
):
    """Whether or not `tools.warm_kernels` forks it."""
    run_cells("import course_utils, torch; torch.left_behind = True")
    (tmp_path / "beside.py").write_text("WORD = 'found'")
    monkeypatch.setenv("SET_BY_A_TEST", "passed on")
    cell = """
import os, sys, beside, torch
print(beside.WORD, os.environ["SET_BY_A_TEST"], hasattr(torch, "left_behind"))
print({"course_utils", "datasets", "huggingface_hub", "matplotlib"} & set(sys.modules))
"""
    assert run_cells(cell, folder=tmp_path) == "found passed on False\nset()\n"
