"""python -m tools.run_tests: the unit tests, and nbval on every notebook."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import torch

from course_utils import get_device
from tools import lessons

TOOLS = lessons.ROOT / "tools"


def outputs_are_comparable(start_method: str) -> bool:
    """Whether this is the set-up that made the stored outputs: pinned versions, CPU and fork."""
    pins = (lessons.ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    names = ("torch", "torchvision", "datasets", "numpy")
    pinned = all(f"{name}=={version(name).split('+')[0]}" in pins for name in names)
    return pinned and get_device().type == "cpu" and start_method == "fork"


def notebooks_to_run(lesson: str = "", *, solutions_only: bool = False) -> list[Path]:
    """Named one by one from the sources, so that a missing notebook is an error."""
    kinds = [lessons.solution_path] + ([] if solutions_only else [lessons.learner_path])
    return [kind(source) for source in lessons.sources(lesson) for kind in kinds]


def nbval_options(*, compare: bool) -> list[str]:
    sanitiser = ["--nbval-sanitize-with", str(TOOLS / "nbval_sanitise.cfg")]
    return ["--nbval-current-env", *(["--nbval", *sanitiser] if compare else ["--nbval-lax"])]


def _pytest(arguments: list[str], **variables: str) -> int:
    variables["PYTHONSTARTUP"] = str(TOOLS / "kernel_startup.py")
    command = [sys.executable, "-m", "pytest", *arguments]
    return subprocess.call(command, cwd=lessons.ROOT, env=os.environ | variables)


def run_on_device(device: str, notebooks: list[Path], unit_tests: list[str]) -> int:
    """Run `notebooks`, demanding that each trains a model and that every model is on `device`."""
    if unit_tests and (status := _pytest(unit_tests)):
        return status
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "kernels.txt")
        log.touch()
        arguments = [*map(str, notebooks), *nbval_options(compare=False)]
        status = _pytest(arguments, COURSE_DEVICE=device, COURSE_DEVICE_LOG=str(log))
        ran = len(log.read_text(encoding="utf-8").split())
    expected = sum(not path.name.startswith("00") for path in notebooks)  # The tour has no model.
    print(f"{ran} of {expected} lessons ran their models and batches on {device}.")
    return status or int(ran < expected)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lesson", default="", metavar="NN", help="only this lesson's notebooks")
    parser.add_argument("--solutions", action="store_true", help="only the solution notebooks")
    parser.add_argument("--start-method", choices=multiprocessing.get_all_start_methods())
    parser.add_argument("--gpu", action="store_true", help="the cuda tests, and solutions on CUDA")
    options = parser.parse_args()

    notebooks = notebooks_to_run(options.lesson, solutions_only=options.solutions or options.gpu)
    if not notebooks:
        parser.error(f"There is no lesson {options.lesson}. Give two digits, such as 01.")
    if options.gpu:
        if not torch.cuda.is_available():
            parser.exit(1, "These tests need CUDA, and torch.cuda.is_available() is False.\n")
        return run_on_device("cuda", notebooks, ["tests", "-m", "cuda"])

    method = options.start_method or multiprocessing.get_start_method()
    compare = outputs_are_comparable(method)
    print(f"Workers start by {method}. Stored outputs are {'' if compare else 'not '}compared.")
    sys.stdout.flush()
    unit_tests = [] if options.lesson or options.solutions else ["tests"]
    arguments = [*unit_tests, *map(str, notebooks), *nbval_options(compare=compare)]
    return _pytest(arguments, COURSE_START_METHOD=method)


if __name__ == "__main__":
    sys.exit(main())
