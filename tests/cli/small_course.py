"""A course of five notebooks, which `start` copies far more quickly than the real one."""

import shutil

from course_utils.cli import start
from tools import lessons

NAMES = [
    "00_setup_and_tour.ipynb",
    "01_collate_fn.ipynb",
    "02_detection_targets.ipynb",
    "04_hugging_face_transforms.ipynb",
    "solutions/00_setup_and_tour.ipynb",
]


def use_small_course(monkeypatch, tmp_path_factory):
    """Make `start` hand out the small course, and return the folder of its notebooks."""
    root = tmp_path_factory.mktemp("course")
    (root / "notebooks/solutions").mkdir(parents=True)
    for name in NAMES:
        shutil.copyfile(lessons.NOTEBOOKS / name, root / "notebooks" / name)
    monkeypatch.setattr(start, "course_path", root.joinpath)
    return root / "notebooks"
