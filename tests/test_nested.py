"""What counts as a container, and how one is copied. See also test_properties.py."""

import copy
import threading
from collections import UserDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from types import MappingProxyType, SimpleNamespace

import pytest

from course_utils.nested import children, map_leaves, walk
from tests.test_properties import AttrDict, Bag, DeepBag, SlottedBag, Store

Pair = namedtuple("Pair", "left right")


@dataclass(slots=True)
class Slotted:
    x: object


class Rows(UserDict):
    """Like a TensorDict, it gives rows when it is looped over."""

    def __iter__(self):
        return iter(["a row"])

    def keys(self):
        return self.data.keys()


def negated(container):
    return map_leaves(lambda number: -number, container)


@pytest.mark.parametrize(
    ("container", "parts"),
    [
        (Pair(1, 2), {"left": 1, "right": 2}),
        ((1, 2), {0: 1, 1: 2}),
        (deque([1]), {0: 1}),
        (Slotted(1), {"x": 1}),
        (Rows(x=1), {"x": 1}),
        ([], {}),
    ],
)
def test_parts_go_by_name_where_they_have_one(container, parts):
    assert children(container) == parts


@pytest.mark.parametrize(
    "leaf", ["ab", b"ab", bytearray(2), range(2), {1}, Slotted, SimpleNamespace(_fields=["x"])]
)
def test_these_are_not_containers(leaf):
    assert children(leaf) is None


def test_a_walk_meets_parents_first_and_extends_the_path_that_it_is_given():
    sample = {"a": [1], "b": 2}
    assert list(walk(sample, ("top",))) == [
        (("top",), sample),
        (("top", "a"), [1]),
        (("top", "a", 0), 1),
        (("top", "b"), 2),
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda x: Pair(x, [x]),
        lambda x: (x, (x,)),
        lambda x: MappingProxyType({0: x}),
        lambda x: deque([x], maxlen=3),
        lambda x: defaultdict(list, x=x),
        Slotted,
    ],
)
def test_a_container_is_copied_with_its_type_and_settings(make):
    original = make(1)
    assert repr(negated(original)) == repr(make(-1))
    assert repr(original) == repr(make(1))


def test_a_list_that_happens_to_have_fields_is_still_a_list():
    class Columns(list):
        _fields = ("x",)

    assert children(Columns([1])) == {0: 1}
    assert negated(Columns([1])) == [-1]


@pytest.mark.parametrize(
    "make", [Bag, SlottedBag, AttrDict, lambda **fields: DeepBag(SimpleNamespace(), **fields)]
)
def test_the_usual_kinds_of_mapping_need_no_deep_copy(monkeypatch, make):
    monkeypatch.setattr(copy, "deepcopy", None)
    assert dict(negated(make(x=1))) == {"x": -1}


def test_a_field_that_stays_the_same_is_no_sign_of_shared_storage():
    bag = Bag(x=1, zero=0)
    bag.lock = threading.Lock()  # A deep copy would fail on it.
    assert dict(negated(bag)) == {"x": -1, "zero": 0}


def test_even_a_deep_copy_leaves_the_fields_uncopied():
    lock = threading.Lock()
    bag = DeepBag(Store(), x=1, lock=lock)
    result = map_leaves(lambda leaf: leaf if leaf is lock else -leaf, bag)
    assert dict(result) == {"x": -1, "lock": lock}
    assert dict(bag) == {"x": 1, "lock": lock}


def test_a_copy_has_its_own_lists_and_refers_to_itself_where_the_original_did():
    bag = Bag(x=1)
    bag.history = []
    bag.itself = bag
    result = negated(bag)
    assert result.history is not bag.history
    assert result.itself is result


def test_a_mapping_that_says_how_to_copy_it_is_copied_that_way():
    class Counted(Bag):
        def __copy__(self):
            clone = Counted(**self.fields)
            clone.is_a_copy = True
            return clone

    assert negated(Counted(x=1)).is_a_copy


def test_a_mapping_that_shares_only_some_of_its_storage_is_not_changed():
    class Split(DeepBag):
        def __getitem__(self, key):
            return self.y if key == "y" else super().__getitem__(key)

        def __setitem__(self, key, value):
            if key == "y":
                self.y = value
            else:
                super().__setitem__(key, value)

    bag = Split(Store(), x=1, y=None)
    bag["y"] = 2
    assert dict(negated(bag)) == {"x": -1, "y": -2}
    assert dict(bag) == {"x": 1, "y": 2}
