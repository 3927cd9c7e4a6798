"""From a wheel and from a git URL, outside the checkout. Dependencies are this environment's."""

import os
import subprocess
import sys
from importlib.metadata import Distribution

import nbformat
import pytest
from packaging.requirements import Requirement

from tests.kernels import printed
from tools import lessons
from tools.build_notebooks import execute

pytestmark = pytest.mark.slow

pytest.importorskip("hatchling", reason="building without a network needs hatchling installed")
OFFLINE = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
INSTALL = ["pip", "install", *OFFLINE, "--no-compile"]


def python(*arguments, cwd):
    subprocess.run([sys.executable, "-m", *map(str, arguments)], cwd=cwd, check=True)


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_lessons_are_laid_out_and_run(tmp_path, monkeypatch, route):
    if route == "wheel":
        python("pip", "wheel", *OFFLINE, lessons.ROOT, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    elif (lessons.ROOT / ".git").exists():
        package = f"git+{lessons.ROOT.as_uri()}"
    else:
        pytest.skip("this copy of the course is not a git repository")
    installed = tmp_path / "installed"
    python(*INSTALL, "--target", installed, package, cwd=tmp_path)
    assert files_in(installed / "course_utils/_bundle/data") == files_in(lessons.ROOT / "data")

    monkeypatch.setenv("PYTHONPATH", str(installed), prepend=os.pathsep)
    python("course_utils", "start", "class", "--no-launch", cwd=tmp_path)
    assert len(list(tmp_path.glob("class/**/*.ipynb"))) == 2 * len(lessons.sources())
    tour = nbformat.read(next(tmp_path.glob("class/00*.ipynb")), 4)
    where = "from course_utils.paths import course_path; print(course_path('data'))"
    tour.cells.append(nbformat.v4.new_code_cell(where))
    execute(tour, tmp_path / "class")
    assert "560 photos" in printed(tour) and str(installed.resolve()) in printed(tour)


ALONE = """
import sys
for name in "IPython datasets filelock matplotlib pandas timm torchcodec torchvision".split():
    sys.modules[name] = None
import torch, course_utils
from course_utils import *
loader = torch.utils.data.DataLoader([torch.rand(3, 8, 8 + n) for n in range(4)], 2)
print(course_utils.__file__, diagnose(loader)._repr_html_(), profile(loader))
"""


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_tools_alone_need_little_and_ask_for_no_torch(tmp_path, route):
    if route == "wheel":
        python("pip", "wheel", *OFFLINE, lessons.ROOT / "take-home", cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    elif (lessons.ROOT / ".git").exists():
        package = f"git+{lessons.ROOT.as_uri()}#subdirectory=take-home"
    else:
        pytest.skip("this copy of the course is not a git repository")
    python(*INSTALL, "--target", tmp_path, package, cwd=tmp_path)
    (info,) = tmp_path.glob("*.dist-info")
    needs = {Requirement(line).name for line in Distribution.at(info).requires}
    assert needs == {"cloudpickle", "numpy", "pillow", "psutil", "tqdm"}
    output = subprocess.check_output([sys.executable, "-c", ALONE], cwd=tmp_path, text=True)
    assert str(tmp_path) in output and output.count("ragged-shape") == 2
