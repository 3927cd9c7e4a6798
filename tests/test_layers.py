"""Imports run one way: helpers, then data, display and diagnosis, then teaching."""

import re
from pathlib import Path

import course_utils

PACKAGE = Path(course_utils.__file__).parent
ABOVE_HELPERS = {"data", "display", "diagnosis"}


def imported(file):
    pattern = r"^\s*(?:from|import) (?:course_utils(?:\.| import ))?(\w+)"
    return set(re.findall(pattern, file.read_text("utf-8"), re.M))


def test_nothing_imports_teaching_or_tools():
    for file in PACKAGE.rglob("*.py"):
        forbidden = {"tools"} if "teaching" in file.parts else {"tools", "teaching"}
        assert not imported(file) & forbidden, file


def test_the_take_home_helpers_stand_alone():
    for name in ("batch", "collate", "crops", "device", "nested", "pinning", "transfer", "workers"):
        assert not imported(PACKAGE / f"{name}.py") & ABOVE_HELPERS, name
