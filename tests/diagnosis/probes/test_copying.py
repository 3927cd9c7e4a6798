"""Pickling that leaves the user's objects as they were."""

import io
import pickle

import pytest
from PIL import Image

from course_utils.diagnosis.probes import copying
from course_utils.workers import packing


class Handle:
    is_open = True

    def close(self):
        self.is_open = False


class Tidies:
    """Like a dataset that closes its files on the way to a worker."""

    def __init__(self, held, tidy):
        self.held = held
        self.tidy = tidy

    def __getstate__(self):
        self.tidy(self.held)
        return {"held": self.held}


def by_value(obj):
    file = io.BytesIO()
    copying.pack(obj, file)
    file.seek(0)
    return packing.unpack(file)


def by_name(obj):
    return pickle.loads(copying.pack_by_name(obj))


@pytest.mark.parametrize("copy", [by_value, by_name])
def test_a_handle_stays_open_and_the_copy_gets_a_real_one(copy):
    handle = Handle()
    again = copy(Tidies(handle, lambda held: held.close()))
    assert handle.is_open
    assert type(again) is Tidies and type(again.held) is Handle


@pytest.mark.parametrize("held", [[1], {"a": 1}])
def test_a_container_is_emptied_only_in_the_copy(held):
    again = by_name(Tidies(held, lambda held: held.clear()))
    assert (len(held), len(again.held)) == (1, 0)


@pytest.mark.parametrize("inside", [lambda item: [item], lambda item: {0: item}])
def test_handles_are_guarded_two_containers_deep_and_no_further(inside):
    handle = Handle()
    by_name(Tidies(inside(inside(handle)), lambda held: held[0][0].close()))
    assert handle.is_open
    bulk = inside(1)
    seen = []
    by_name(Tidies(inside(inside(bulk)), seen.append))
    assert seen[0][0][0] is bulk


@pytest.mark.parametrize("method", ["close", "release", "shutdown"])
def test_nothing_that_ends_a_handle_reaches_it_and_all_else_does(method):
    calls = []
    methods = {
        name: lambda _, name=name: calls.append(name) for name in (method, "terminate", "tell")
    }

    def tidy(held):
        for name in methods:
            getattr(held, name)()

    copying.reduce_harmlessly(Tidies(type("Handle", (), methods)(), tidy))
    assert calls == ["tell"]


@pytest.mark.parametrize("data", [Image.new("L", (1, 1)), "text"])
def test_data_is_given_to_getstate_as_it_is(data):
    seen = []
    copying.reduce_harmlessly(Tidies(data, seen.append))
    assert seen[0] is data


def test_the_twin_is_never_finalised():
    finalised = []

    class Closes(Tidies):
        def __del__(self):
            finalised.append(True)

    original = Closes(0, abs)
    copying.reduce_harmlessly(original)
    assert finalised == [] and type(original) is Closes


@pytest.mark.parametrize(
    "own",
    [
        {"__getstate__": object.__getstate__},
        {"__reduce__": lambda _: (int, ())},
        {"__reduce_ex__": lambda *_: (int, ())},
        {"__new__": lambda kind, *_: object.__new__(kind)},
        {"__slots__": ("extra",)},
    ],
)
def test_a_class_that_is_built_or_pickled_in_another_way_gets_no_twin(own):
    assert copying.reduce_harmlessly(type("Other", (Tidies,), own)(0, abs)) is None


def test_only_packing_by_value_carries_a_lambda():
    assert by_value(lambda: 7)() == 7
    with pytest.raises((AttributeError, pickle.PicklingError)):
        by_name(lambda: 7)


def test_a_handle_that_two_objects_share_is_still_one_in_the_copy():
    handle = Handle()
    alone, holder = by_name([handle, Tidies(handle, id)])
    assert holder.held is alone
