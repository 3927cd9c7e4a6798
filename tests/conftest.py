import multiprocessing
import os
from contextlib import suppress

import matplotlib
import pytest
import torch

matplotlib.use("Agg")
if "COURSE_START_METHOD" in os.environ:
    multiprocessing.set_start_method(os.environ["COURSE_START_METHOD"], force=True)
with suppress(ImportError):  # The cuda tests do without it, on a machine with no network.
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Quick files go last, so that no core waits at the end for a slow one."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path.suffix == ".py" and item.path not in slow)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def start_by():
    """Sets how workers start, for one test. It is the course's one switch for forking."""
    usual = multiprocessing.get_start_method(allow_none=True)
    yield lambda method: multiprocessing.set_start_method(method, force=True)
    multiprocessing.set_start_method(usual, force=True)
