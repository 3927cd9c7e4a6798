"""What is written down about an error, and whose code raised it."""

import json
import os
import sys

import numpy as np
import pytest
import torch
from torchvision import transforms as v1
from torchvision.transforms import v2

from course_utils import portable
from course_utils.diagnosis.probes.frames import is_users, module_of
from course_utils.diagnosis.probes.records import record_failure


def failure_of(function, *args):
    with pytest.raises(Exception) as caught:  # noqa: B017
        function(*args)
    return record_failure(caught.value)


def test_a_failure_is_placed_at_the_users_innermost_line():
    def parse():
        return json.loads("?")

    failure = failure_of(parse)
    assert failure.place == (__file__, parse.__code__.co_firstlineno + 1, "parse")
    assert (failure.kind, failure.modules[-1]) == ("JSONDecodeError", "json.decoder")
    assert (failure.transform, failure.given, failure.from_cuda) == ("", None, False)


def test_whose_file_it_is():
    theirs = [json.__file__, portable.__code__.co_filename, "<frozen os>"]
    assert not any(map(is_users, [*theirs, torch.__file__, np.__file__]))
    assert not is_users(os.path.join("usr", "dist-packages", "x.py"))
    assert is_users(__file__) and is_users("<ipython-input-3>")


@pytest.mark.parametrize("library", [v1, v2])
def test_a_failure_names_the_transform_and_what_it_was_given(library):
    steps = library.Compose([library.CenterCrop(5), library.Normalize([0], [1])])
    failure = failure_of(steps, torch.ones(1, 9, 9, dtype=torch.uint8))
    assert (failure.transform, failure.given.shape) == ("Normalize", (1, 5, 5))


def test_several_inputs_of_a_transform_stay_together_and_a_model_is_no_transform():
    pixels = torch.ones(1, 9, 9, dtype=torch.uint8)
    assert failure_of(v2.Normalize([0], [1]), pixels, 3).given.shape == (2,)
    assert failure_of(v1.ToTensor(), (pixels,)).given.family == "sequence"
    assert failure_of(torch.nn.Linear(2, 2), pixels).transform == ""
    assert failure_of(v1.Compose([len]), 3).transform == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ""),
        ("two\nlines: here", "two lines: here"),
        ("Caught it.\nOriginal Traceback:\n  File x\nKeyError: 'a: b'\n", "'a: b'"),
        ("Caught it.\nOriginal Traceback:\nAssertionError", "AssertionError"),
        ("x" * 401, "x" * 400),
    ],
)
def test_a_message_is_one_short_line(text, message):
    assert record_failure(ValueError(text)).message == message


def test_an_error_that_cuda_led_to_is_known():
    error = ValueError("bad sample")
    error.__context__ = RuntimeError("Cannot re-initialize CUDA")
    assert record_failure(error).from_cuda


def test_the_error_itself_or_its_stated_cause_may_speak_of_cuda():
    error = ValueError("bad sample")
    error.__cause__ = RuntimeError("no cuda here")
    assert record_failure(error).from_cuda
    assert record_failure(RuntimeError("CUDA error")).from_cuda


def test_the_only_input_of_a_transform_keeps_its_channel_once_it_is_unpacked():
    failure = failure_of(v2.RandomErasing(p=1, value=(1, 2)), torch.ones(1, 9, 9))
    assert (failure.transform, failure.given.shape) == ("RandomErasing", (1, 9, 9))


def test_a_transform_that_could_not_be_made_was_not_running():
    assert failure_of(v1.Resize, "large").transform == ""


def test_a_transform_is_named_when_the_users_function_fails_inside_it():
    def broken(image):
        raise ValueError

    failure = failure_of(v1.Lambda(broken), torch.ones(2))
    assert (failure.transform, failure.given.shape) == ("Lambda", (2,))
    assert failure.place[2] == "broken"
    assert failure.modules == (__name__, "torchvision.transforms.transforms", __name__)


def test_code_that_belongs_to_no_module_has_no_name():
    assert module_of(eval("frame()", {"frame": sys._getframe})) == ""


def test_a_project_beside_this_package_is_the_users():
    package = os.path.dirname(sys.modules["course_utils"].__file__)
    is_installed = "-packages" in package
    assert is_users(os.path.join(package + "_extras", "x.py")) != is_installed
    assert is_users(os.path.join("my-packages-list", "x.py"))
