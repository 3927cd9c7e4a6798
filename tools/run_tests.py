"""python -m tools.run_tests: the unit tests, and nbval on every notebook."""

import argparse
import copy
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from course_utils import get_device
from course_utils.data.photos.threaded import usable_cores
from tools import lessons

TOOLS = lessons.ROOT / "tools"
STARTUP = TOOLS / "startup"
TOOLS_TESTS = ["tests/diagnosis", "tests/profiling", "tests/workers"]
PINNED_PYTHON = (3, 11)
MOST_PROCESSES = 4  # Each may need 2 GB.
KEPT_BYTES = 2**28
# A solution trains in full and renders every figure. Its learner's notebook has the same code.
IN_BRIEF = """%env COURSE_BRIEF=1
get_ipython().display_formatter.active_types = ["text/plain", "text/html"]"""


def is_pinned(package: str) -> bool:
    """Whether `package` is installed at the version in constraints.txt."""
    pins = (lessons.ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    return f"{package}=={version(package).split('+')[0]}" in pins


def outputs_are_comparable(start_method: str) -> bool:
    """Whether this is the set-up that made the stored outputs: Python, pins, CPU and fork."""
    if sys.version_info[:2] != PINNED_PYTHON:  # Each Python words its errors in its own way.
        return False
    names = ("torch", "torchvision", "datasets", "numpy", "transformers", "torchdata")
    pinned = all(is_pinned(name) for name in names)
    return pinned and get_device().type == "cpu" and start_method == "fork"


def there_and_back(source: Path) -> NotebookNode:
    """A learner's notebook, followed by its cells again from last to first, training apart.

    Any cell must be safe to run again and mean the same. So the second time round each has the
    solution's stored output, for nbval to compare with.
    """
    notebook = nbformat.read(lessons.learner_path(source), 4)
    solved = nbformat.read(lessons.solution_path(source), 4)
    again = []
    for blank, stored in zip(notebook.cells, solved.cells, strict=True):
        if blank.cell_type != "code" or {"training", "short-answer"} & set(lessons.tags(blank)):
            continue
        differs = "exercise" in lessons.tags(blank) or "hint(" in blank.source
        cell = copy.deepcopy(blank if differs else stored)
        cell.id += "-again"
        again.append(cell)
    notebook.cells = [nbformat.v4.new_code_cell(IN_BRIEF), *notebook.cells, *reversed(again)]
    return notebook


def write_copies(sources: list[Path], folder: Path) -> tuple[list[str], list[str]]:
    """The solutions' paths and the learners'. They are copies, as lesson 13 saves beside itself."""
    (folder / "solutions").mkdir()
    solutions = []
    learners = []
    for source in sources:  # One by one from the sources, so that a missing notebook is an error.
        solutions.append(shutil.copy(lessons.solution_path(source), str(folder / "solutions")))
        learners.append(str(folder / lessons.learner_path(source).name))
        nbformat.write(there_and_back(source), learners[-1])
    return solutions, learners


def nbval_options(*, compare: bool) -> list[str]:
    sanitiser = ["--nbval-sanitize-with", str(TOOLS / "nbval_sanitise.cfg")]
    return ["--nbval-current-env", *(["--nbval", *sanitiser] if compare else ["--nbval-lax"])]


def _pytest(arguments: list[str], start_method: str) -> int:
    python_path = [str(STARTUP), os.environ.get("PYTHONPATH")]
    variables = {
        "COURSE_START_METHOD": start_method,
        "COURSE_BRIEF": "0",
        "PYTHONSTARTUP": str(STARTUP / "kernel.py"),
        "PYTHONPATH": os.pathsep.join(filter(None, python_path)),
        "PYTHONDONTWRITEBYTECODE": "",  # Or each fresh Python would compile the package again.
        "OMP_NUM_THREADS": "1",  # There is a process for each core.
        # On Linux, keeping freed tensors' memory saves a fifth of a convolution's time.
        "MALLOC_MMAP_THRESHOLD_": str(KEPT_BYTES),
        "MALLOC_TRIM_THRESHOLD_": str(KEPT_BYTES),
    }
    processes = min(usable_cores(), MOST_PROCESSES)
    # A file's tests stay in one process. The notebooks come first, so that none is left to the end.
    sharing = [f"--numprocesses={processes}", "--dist=loadfile", "--no-loadscope-reorder"]
    command = [sys.executable, "-m", "pytest", *sharing, *arguments]
    if sys.platform == "linux" and start_method == "fork":
        command += ["-p", "tools.warm_kernels"]
    return subprocess.call(command, cwd=lessons.ROOT, env=os.environ | variables)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lesson", default="", metavar="NN", help="only this lesson's notebooks")
    parser.add_argument("--unit", action="store_true", help="only the quick unit tests")
    parser.add_argument("--solutions", action="store_true", help="only the solution notebooks")
    parser.add_argument("--tools", action="store_true", help="only diagnose, profile and portable")
    parser.add_argument("--start-method", choices=multiprocessing.get_all_start_methods())
    options = parser.parse_args()

    sources = lessons.sources(options.lesson)
    if not sources:
        parser.error(f"There is no lesson {options.lesson}. Give two digits, such as 01.")
    method = options.start_method or multiprocessing.get_start_method()
    if options.unit:
        return _pytest(["tests", "-m", "not slow"], method)
    if options.tools:
        return _pytest([*TOOLS_TESTS, "-m", "not own_start_method"], method)

    compare = outputs_are_comparable(method)
    print(f"Workers start by {method}. Stored outputs are {'' if compare else 'not '}compared.")
    sys.stdout.flush()
    (lessons.ROOT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=lessons.ROOT / "build") as folder:
        chosen, learners = write_copies(sources, Path(folder))
        if not options.solutions:
            chosen += learners
        if not options.solutions and not options.lesson:
            chosen.append("tests")
        return _pytest([*chosen, *nbval_options(compare=compare), "--durations=10"], method)


if __name__ == "__main__":
    sys.exit(main())
