"""The tools that judges are written with."""

from collections import UserDict, namedtuple
from fractions import Fraction
from math import nan

import numpy as np
import pytest
import torch
from PIL import Image
from torch.overrides import handle_torch_function, has_torch_function

from course_utils.teaching.comparing import require_keys, require_parts, require_same, same
from course_utils.teaching.devices import stays_on_meta
from course_utils.teaching.exercise import Mistake, any_float, has_a_gap, listed, plain, run
from course_utils.teaching.hashing import as_in_process
from course_utils.teaching.limits import Runaway

Pair = namedtuple("Pair", "left right")
META = torch.ones(2, device="meta")


def mistake_from(function, *args):
    with pytest.raises(Mistake) as caught:
        function(*args)
    return caught.value


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (torch.zeros(2), torch.tensor([0, 9e-6])),
        (torch.tensor([nan]), torch.tensor([nan])),
        (0.0, 9e-6),
        (0.5, Fraction(1, 2)),
        (0.5, np.array(0.5)),
        (3, torch.tensor(3)),
        (3, np.int8(3)),
        ([1, "a", None], (1, "a", None)),
        ((1, 2), Pair(1, 2)),
        ({"a": [1]}, UserDict(a=[1])),
    ],
)
def test_these_are_the_same(expected, actual):
    assert same(expected, actual)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (torch.zeros(2), torch.tensor([0, 1.1e-5])),
        (torch.zeros(2), torch.zeros(1, 2)),
        (torch.zeros(2), torch.zeros(2).double()),
        (torch.zeros(2), [0.0, 0.0]),
        (torch.ones(2), META),
        (0.0, 1.1e-5),
        (0.5, "0.5"),
        (3, 3.000001),
        (3, torch.tensor([3])),
        ([1, 2], [1, 3]),
        ([1], [1, 2]),
        ([1], 1),
        ([1], {0: 1}),
        ({"a": 1}, {"b": 1}),
        ({0: 1}, [1]),
        ([], None),
        (3, np.array([3])),
    ],
)
def test_these_differ(expected, actual):
    assert not same(expected, actual)


@pytest.mark.parametrize(
    ("expected", "actual", "message"),
    [
        (1, 2, "No."),
        (torch.ones(2), torch.zeros(2), "No."),
        (torch.ones(25), torch.ones(25, device="meta"), "No."),
        (torch.ones(2), [1, 1], "No. Expected a tensor, and got a list."),
        (torch.ones(2), torch.ones(3), "No. The shape is wrong."),
        (torch.ones(1), torch.ones(1).long(), "No. The dtype is wrong."),
        (
            torch.ones(0).long(),
            torch.ones(0),
            "No. The dtype is wrong. An empty list becomes float32 unless you pass a dtype.",
        ),
    ],
)
def test_a_difference_is_named(expected, actual, message):
    assert str(mistake_from(require_same, expected, actual, "No.")) == message


def test_a_known_mistake_gets_its_own_message():
    mistakes = {"Doubled.": 6, "Squared.": 9, "Tripled.": 9, "Unchanged.": 3}
    assert str(mistake_from(require_same, 3, 9, "No.", mistakes)) == "Squared."
    assert str(mistake_from(require_same, 3, 4, "No.", mistakes)) == "No."
    assert require_same(3, 3, "No.", mistakes) is None


def test_large_tensors_are_shown_by_their_first_difference():
    actual = torch.zeros(5, 5)
    actual[1, 2:] = 7
    actual[0, 0] = 9e-6  # Near enough.
    mistake = mistake_from(require_same, torch.zeros(5, 5), actual, "No.")
    assert (mistake.expected, mistake.actual) == ("0 at [1, 2]", "7 at [1, 2]")
    mistake = mistake_from(require_same, torch.zeros(4, 6), torch.ones(4, 6), "No.")
    assert mistake.actual.startswith("Tensor [4, 6] float32 on cpu\n[[1. 1.")


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("text", "text"),
        ([1, "a", None], "[1, 'a', None]"),
        ([0] * 24, str([0] * 24)),
        (torch.arange(2), "Tensor [2] int64 on cpu\n[0 1]"),
        (torch.arange(25), "Tensor [25] int64 on cpu\nstarts [0 1 2 3]"),
        (META, "Tensor [2] float32 on meta"),
    ],
)
def test_small_values_are_shown_in_full(value, shown):
    assert Mistake("No.", "other", value).actual == shown


@pytest.mark.parametrize("value", [[0] * 25, [1, torch.ones(1)]])
def test_long_lists_and_lists_of_tensors_are_described(value):
    assert Mistake("No.", "other", value).actual.startswith("list")


def test_values_that_look_alike_are_told_apart_by_type():
    assert Mistake("No.", 3, "3").actual == "3\n(a builtins.str)"
    assert Mistake("No.").actual == ""


def test_parts_and_keys():
    assert require_parts([1, 2], "a", "b") == [1, 2]
    for result in ((1,), (1, 2, 3), "ab"):
        assert str(mistake_from(require_parts, result, "a", "b")) == "Return 2 things."
    assert require_keys({"a": 1, "b": 2}, "a") == {"a": 1, "b": 2}
    for result in ({"a": 1}, ["a", "b"]):
        assert mistake_from(require_keys, result, "a", "b").expected == "a, b"


def test_a_gap_is_found_at_any_depth():
    assert all(map(has_a_gap, [..., {1, ...}, {"a": [1, (...,)]}]))
    assert not any(map(has_a_gap, ["...", {1}, {"a": [1]}]))


def test_run_names_the_mistakes_that_every_exercise_shares():
    assert "without calling it" in str(mistake_from(run, 4))
    assert "Is a return missing?" in str(mistake_from(run, lambda: None))
    assert run(lambda numbers: 0, [nan, META, torch.ones(1, requires_grad=True)]) == 0


@pytest.mark.parametrize(
    ("make", "edit"),
    [
        (lambda: torch.zeros(2), lambda tensor: tensor.add_(1)),
        (lambda: torch.zeros(2), lambda tensor: tensor.unsqueeze_(0)),
        (lambda: Image.new("L", (2, 2)), lambda image: image.putpixel((0, 0), 9)),
        (lambda: [1, 2], list.reverse),
        (lambda: ["a", "b"], list.reverse),
        (lambda: [0.5, 1.5], list.reverse),
        (lambda: [None, ()], list.reverse),
        (lambda: {"a": 1}, lambda record: record.update(b=record.pop("a"))),
        (lambda: {"a": [None]}, lambda record: record["a"].clear()),
    ],
)
def test_an_answer_may_change_its_input_only_if_allowed(make, edit):
    def answer(data):
        edit(data)
        return "done"

    assert "has been changed" in str(mistake_from(run, answer, make()))
    assert run(answer, make(), may_edit=True) == "done"


def test_listed_takes_2000_items_from_anything_that_can_be_looped_over():
    assert listed(iter(range(2000))) == list(range(2000))
    assert listed(torch.utils.data.Subset("abc", [2, 0])) == ["c", "a"]
    with pytest.raises(Runaway):
        listed(range(2001))
    assert str(mistake_from(listed, 3)) == "Expected something to loop over."


def test_plain_gives_lists_and_numbers():
    value = (torch.ones(1), iter([np.int64(2)]), "ab", b"c", {"a": 1}, np.array(3))
    assert repr(plain(value)) == "[[1.0], [2], 'ab', b'c', {'a': 1}, 3]"


def test_any_float_changes_only_tensors_of_floats():
    assert any_float(torch.ones(1).double()).dtype == torch.float32
    assert any_float(torch.ones(1).long()).dtype == torch.int64
    assert any_float([1.0]) == [1.0]


def test_each_pretend_process_orders_a_set_in_its_own_way():
    letters = list("abcdefghijkl")
    assert as_in_process(0, letters) == letters
    assert list(set(as_in_process(0, letters))) != list(set(as_in_process(1, letters)))


def test_an_answer_may_read_values_on_the_meta_device():
    assert stays_on_meta(lambda x: x + x.sum().item(), META)
    assert stays_on_meta(lambda x: x + x.to("cpu", dtype=torch.int64).sum().item(), META)
    assert stays_on_meta(lambda x: torch.add(x, 1, alpha=2), META)
    assert not stays_on_meta(lambda x: x.cpu(), META)
    assert not stays_on_meta(lambda x: x.to(device="cpu"), META)


def test_only_a_complaint_about_made_up_values_is_excused():
    def checks_values(x):
        if not (x > 0).all():
            raise ValueError("not positive")

    def checks_shape(x):
        raise ValueError("not a matrix")

    assert stays_on_meta(checks_values, META)
    with pytest.raises(ValueError, match="not a matrix"):
        stays_on_meta(checks_shape, META)
    with pytest.raises(RuntimeError, match="device"):
        stays_on_meta(lambda x: x + torch.ones(2), META)


def test_the_first_difference_is_shown_to_four_figures():
    mistake = mistake_from(require_same, torch.full([25], 1 / 3), torch.full([25], 2 / 3), "No.")
    assert (mistake.expected, mistake.actual) == ("0.3333 at [0]", "0.6667 at [0]")


def test_a_tensor_that_is_part_of_a_graph_can_be_shown():
    assert Mistake("No.", "other", torch.ones(1, requires_grad=True)).actual.endswith("[1.]")


def test_an_error_that_only_sounds_like_a_lack_of_values_is_passed_on():
    def complain(name, tensor):
        if has_torch_function([tensor]):
            return handle_torch_function(complain, [tensor], name, tensor)
        raise RuntimeError(f"{name} cannot be called on meta tensors")

    with pytest.raises(RuntimeError, match="mine cannot be called"):
        stays_on_meta(complain, "mine", META)
