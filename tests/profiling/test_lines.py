"""Which line the passing time is charged to."""

import itertools
import sys

import pytest
import torch

from course_utils.profiling import lines
from tests.diagnosis.cases import fail_at


def test_the_cost_of_measuring_is_left_out(monkeypatch):
    readings = itertools.count()
    monkeypatch.setattr(lines, "perf_counter", lambda: next(readings))
    line_clock = lines.LineClock()
    tracer = sys.gettrace()
    with line_clock.running():
        for _ in range(99):
            fail_at(0, 1)
    assert (line_clock.take_seconds().total(), sys.gettrace()) == (0, tracer)


def test_measuring_takes_little_from_a_line_that_does_cost(monkeypatch, clock):
    def reading():
        clock.time += 1
        return clock.time

    def work():
        clock.time += 100

    monkeypatch.setattr(lines, "perf_counter", reading)
    monkeypatch.setattr(lines, "CALIBRATION_CALLS", 100)
    line_clock = lines.LineClock()
    with line_clock.running():
        work()
    assert line_clock.take_seconds().total() == pytest.approx(100, rel=0.1)


def library_code(source, module, **names):
    """What `source` defines, as if it were in a library's module."""
    names["__name__"] = module
    exec(compile(source, torch.__file__, "exec"), names)
    return names


def charged(clock, action):
    """The seconds by the functions on the stack and the transform, apart from what came before."""
    line_clock = lines.LineClock()
    clock.time += 99
    with line_clock.running():
        action()
    found = {}
    for (stack, transform), seconds in (+line_clock.take_seconds()).items():
        found[tuple(function for _, _, function in stack), transform] = seconds
    return found


@pytest.mark.parametrize(
    ("name", "module", "stack"),
    [
        ("__getitem__", "photos", ("__getitem__",)),
        ("__getitems__", "photos", ("__getitems__",)),
        ("decode", "photos", ()),
        ("__getitem__", "torch.utils.data.dataset", ()),
        ("__getitem__", "course_utils.workers.wrappers", ()),
    ],
)
def test_of_a_library_only_the_way_into_a_real_dataset_is_followed(clock, name, module, stack):
    function = library_code(f"def {name}(): clock.time += 1", module, clock=clock)[name]
    assert charged(clock, function) == {(stack, None): 1}

    def mine():
        function()

    assert charged(clock, mine) == {(("mine",), None): 1}


TRANSFORM = """
class Blur:
    def __call__(self):
        try:
            {}[0]
        except KeyError:
            clock.time += 2
"""


def test_a_caller_is_charged_again_once_its_callee_returns(clock):
    spend = library_code("def spend(): clock.time += 1", "photos", clock=clock)["spend"]

    def inner():
        pass

    def outer():
        return inner() or spend()

    assert charged(clock, lambda: outer()) == {(("<lambda>", "outer"), None): 1}


def test_a_transform_is_charged_until_it_returns_and_no_longer(clock):
    blur = library_code(TRANSFORM, "torchvision.transforms", clock=clock)["Blur"]()

    def mine():
        blur()
        clock.time += 1

    assert charged(clock, mine) == {(("mine",), "Blur"): 2, (("mine",), None): 1}
