import pytest

from course_utils.diagnosis.probes import isolation
from course_utils.profiling import clock as gpu_clock
from course_utils.profiling import lines, probes, rows, trials
from tests.diagnosis.probes.helpers import Clock


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """No test rests on a real duration: a line costs what it adds to `clock.time`.

    A forked probe inherits the clock.
    """
    clock = Clock()
    for module in (gpu_clock, lines, probes, rows, trials):
        monkeypatch.setattr(module, "perf_counter", clock)
    monkeypatch.setattr(isolation, "monotonic", Clock())  # No probe is taken for hung.
    monkeypatch.setattr(lines, "CALIBRATION_CALLS", 10)  # This clock is steady.
    return clock


@pytest.fixture
def costing(clock):
    """Makes a function that takes some seconds, and returns what it is given."""

    def make(seconds):
        def spend(value):
            clock.time += seconds
            return value

        return spend

    return make
