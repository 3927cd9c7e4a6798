"""The two tools as Windows, macOS and Python 3.14 run them, in real scripts and a real kernel."""

import io
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from course_utils.workers import can_fork, packing
from tests.kernels import run_cells

pytestmark = [pytest.mark.slow, pytest.mark.own_start_method]

IMPORTS = """
import multiprocessing
import numpy as np, torch
from torch.utils.data import DataLoader
from course_utils import diagnose, portable, profile
"""
ROWS = """
class Rows:
    def __init__(self): self.values = torch.rand(100_000, 3)  # More than a pipe holds.
    def __len__(self): return 16
    def __getitem__(self, i): return self.values[i]
"""
GUARD = 'if __name__ == "__main__":'
METHODS = ["spawn", "forkserver"] if sys.platform == "linux" else ["spawn"]


def run_script(folder, method, top, guarded="", **variables):
    choice = f"multiprocessing.set_start_method({method!r}, force=True)"
    body = f"{GUARD}\n{textwrap.indent(guarded, '    ')}" if guarded else ""
    (folder / "train.py").write_text("\n".join([IMPORTS, choice, top, body]), "utf-8")
    return subprocess.check_output(
        [sys.executable, "train.py"], cwd=folder, env=os.environ | variables, text=True, timeout=600
    )


def test_the_start_method_is_the_one_switch(start_by):
    start_by("spawn")
    assert not can_fork()
    if sys.platform == "linux":
        start_by("fork")
        assert can_fork()


@pytest.mark.parametrize("method", METHODS)
def test_a_script_with_no_guard_runs_once_and_is_told_if_its_workers_need_one(tmp_path, method):
    script = """
open("runs", "a").write("x")
print(diagnose(DataLoader(Rows(), 4), timeout=120).findings)
print(sorted(profile(DataLoader(Rows(), 4), workers=[0]).speeds))
print(diagnose(DataLoader(Rows(), 4, num_workers=1), timeout=120))
"""
    no_workers, speeds, report = run_script(tmp_path, method, ROWS + script).split("\n", 2)
    assert (no_workers, speeds) == ("[]", "[0]")
    assert report.startswith("error: unpicklable") and GUARD in report and "1 finding\n" in report
    assert (tmp_path / "runs").read_text() == "x"


@pytest.mark.parametrize("method", METHODS)
def test_workers_get_what_a_script_defines_above_its_guard_and_nothing_else(tmp_path, method):
    top = ROWS + "class Scaled(Rows):\n    def __getitem__(self, i): return self.values[i] * SCALE"
    guarded = """
SCALE = 2
class Hidden(Rows): ...
list(DataLoader(range(2), num_workers=1))  # So that a fork server is running already.
for dataset in (Rows(), Hidden(), Scaled()):
    report = diagnose(DataLoader(dataset, 4, num_workers=1), timeout=120)
    print(len(report.findings), *(f"{f.severity} {f.message} {f.fix}" for f in report.findings))
"""
    correct, hidden, scaled = run_script(tmp_path, method, top, guarded).splitlines()
    assert correct == "0"
    assert hidden.startswith("1 error") and "cannot import Hidden" in hidden and GUARD in hidden
    assert scaled.startswith("1 error") and "'SCALE' is not defined" in scaled


def test_any_text_may_be_printed_whatever_the_locale(tmp_path):
    top = ROWS.replace("return self.values[i]", "return print('✓') or self.values[i]")
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    guarded = "print(diagnose(DataLoader(Rows(), 4, num_workers=1)).findings)"
    assert run_script(tmp_path, "spawn", top, guarded, **locale) == "[]\n"


def test_a_notebooks_own_lines_are_shown_and_imports_are_not_timed(tmp_path):
    slow_to_import = "import time\ntime.sleep(4)\ndef double(x): return 2 * x\n"
    (tmp_path / "heavy.py").write_text(slow_to_import)
    cell = """
multiprocessing.set_start_method("spawn", force=True)
class Costly:
    def __len__(self): return 64
    def __getitem__(self, i):
        import heavy
        total = sum(range(300_000))
        return heavy.double(i)
class Broken:
    def __len__(self): return 4
    def __getitem__(self, i):
        return 1 / (i - 2)
print(profile(DataLoader(portable(Costly()), 4)).culprit.source)
print(diagnose(DataLoader(Broken(), 2)).findings[0].message)
"""
    culprit, message = run_cells(IMPORTS + cell, folder=tmp_path).splitlines()
    assert culprit == "total = sum(range(300_000))"
    assert "at `return 1 / (i - 2)`" in message


@pytest.mark.parametrize(
    "view",
    [
        lambda whole: whole,
        lambda whole: whole[5:-5:3, ::-1],
        lambda whole: np.asarray(whole).T[2],
    ],
)
def test_a_read_only_memory_map_travels_as_its_address(tmp_path, view):
    np.save(tmp_path / "big.npy", np.arange(400_000).reshape(-1, 4))
    array = view(np.load(tmp_path / "big.npy", mmap_mode="r"))
    packed = io.BytesIO()
    packing.pack({"held": array}, packed)
    assert packed.tell() < 2000
    packed.seek(0)
    again = packing.unpack(packed)["held"]
    assert type(again) is type(array) and np.array_equal(again, array)
    assert not again.flags.writeable


def test_a_map_with_private_changes_travels_whole(tmp_path):
    np.save(tmp_path / "big.npy", np.zeros(9))
    array = np.load(tmp_path / "big.npy", mmap_mode="c")
    array[3] = 7
    packed = io.BytesIO()
    packing.pack(array, packed)
    packed.seek(0)
    assert packing.unpack(packed)[3] == 7
