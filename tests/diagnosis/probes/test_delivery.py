"""Taking a batch apart again."""

from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from course_utils.diagnosis.probes.delivery import (
    arrays_in,
    fields_of,
    is_array,
    leading_size,
    steps_into,
    uncollate,
    unshared,
)

Pair = namedtuple("Pair", "x y")
ROWS = np.array([7, 8])


def rows(*shape):
    return np.zeros(shape)


def buried(value, depth):
    for _ in range(depth):
        value = {"in": value}
    return value


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_a_nested_tensor_is_no_array():
    assert is_array(ROWS) and is_array(torch.ones(1))
    assert not is_array([1])
    assert not is_array(torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]))


def test_an_object_shows_only_its_public_arrays():
    assert list(fields_of(SimpleNamespace(x=ROWS, _cache=ROWS, name="a"))) == ["x"]
    assert fields_of(SimpleNamespace(name="a")) is None
    assert fields_of({"_cache": 1}) == {"_cache": 1}


def test_a_model_or_a_tensor_is_not_looked_into():
    for closed in (torch.nn.Identity(), torch.ones(1)):
        closed.extra = ROWS
        assert fields_of(closed) is None


@pytest.mark.parametrize(
    ("methods", "shown"),
    [(["keys", "__getitem__"], "by_key"), (["keys"], "stored"), (["__getitem__"], "stored")],
)
def test_an_object_that_has_keys_is_opened_by_them(methods, shown):
    known = {"keys": lambda _: ["by_key"], "__getitem__": lambda *_: ROWS}
    graph = type("Graph", (), {name: known[name] for name in methods})()
    graph.stored = ROWS
    assert list(fields_of(graph)) == [shown]


def test_a_path_has_plain_keys_only():
    paths = [path for path, _ in steps_into({"a": 0, 1: 0, (2, 3): 0}, ("top",))]
    assert paths == [("top", "a"), ("top", 1), ("top", "(2, 3)")]


def test_only_the_first_256_items_are_looked_at():
    assert len(list(steps_into([0] * 257, ()))) == 256


def test_arrays_are_found_if_they_have_an_axis():
    batch = {"x": [ROWS], "number": np.array(1), "text": "a"}
    assert [path for path, _ in arrays_in(batch)] == [("x", 0)]


@pytest.mark.parametrize(("depth", "is_seen"), [(6, True), (7, False)])
def test_six_containers_deep_is_as_far_as_any_look_goes(depth, is_seen):
    batch = buried(ROWS, depth)
    assert bool(list(arrays_in(batch))) is is_seen
    assert leading_size(batch) == (2 if is_seen else 0)
    assert uncollate(batch, 2)[1] == buried(8 if is_seen else None, 6)


@pytest.mark.parametrize(
    ("batch", "size"),
    [
        (rows(7, 3), 7),
        (np.array(1), 0),
        ("text", 0),
        ({"x": [], "y": [], "z": rows(7)}, 7),
        ({"edges": rows(2, 9), "x": rows(7), "y": rows(7)}, 7),
        ({"a": rows(7), "b": rows(7), "c": rows(7), "d": rows(7), "e": rows(7)}, 7),
        (["a", "b", "c"], 3),
        ([rows(7)] * 4, 7),
        ([rows(7)] * 5, 5),
        ([rows(7), rows(8)], 2),
        ([rows(7), "text"], 7),
        ([rows(7), torch.ones(7), rows(9)], 7),
        ([{"x": rows(7)}, {"x": rows(7)}], 7),
        ([rows(7, 5, 5)] * 2, 7),
        ({"images": [rows(3, 5, 5)] * 2}, 2),
        ({"views": [rows(7, 5)] * 2}, 7),
        ({"views": [rows(7, 3, 5, 5)] * 2}, 7),
        ({"fields": [rows(7, 5, 5), rows(7)]}, 7),
        ({"fields": [{"x": rows(7)}] * 2}, 7),
    ],
)
def test_how_many_samples_a_ready_made_batch_holds(batch, size):
    assert leading_size(batch) == size


@pytest.mark.parametrize(
    ("batch", "second"),
    [
        (ROWS, 8),
        (
            {"x": ROWS, "edges": rows(3), "scale": np.array(1), "name": "a"},
            {"x": 8, "edges": None, "scale": None, "name": None},
        ),
        ([ROWS, ROWS + 2], (8, 10)),
        (Pair(ROWS, ROWS + 2), {"x": 8, "y": 10}),
        ({"names": ["a", "b"]}, {"names": "b"}),
        ({"views": [ROWS] * 3}, {"views": (8, 8, 8)}),
        ({"heads": {0: ROWS, 1: ROWS + 2}}, {"heads": {0: 8, 1: 10}}),
        ([{"x": 1}, {"x": 2}], {"x": 2}),
        ([{"x": ROWS}, ROWS], ({"x": 8}, 8)),
        ([{"x": ROWS}] * 3, ({"x": 8},) * 3),
    ],
)
def test_the_second_of_two_samples_gets_its_share(batch, second):
    assert uncollate(batch, 2)[1] == second


def test_an_empty_batch_has_no_samples():
    assert uncollate([], 0, []) == []


@pytest.mark.parametrize(("count", "is_list_of_samples"), [(4, False), (5, True)])
def test_more_than_four_things_like_the_samples_are_samples(count, is_list_of_samples):
    samples = [rows(count) for _ in range(count)]
    copies = [sample.copy() for sample in samples]
    assert (uncollate(copies, count, samples)[0] is copies[0]) is is_list_of_samples


def test_so_are_fewer_that_were_passed_on_or_are_mappings():
    assert uncollate([ROWS, ROWS + 2], 2, [ROWS, ROWS])[0] is ROWS
    assert uncollate([{"x": 1}, {"x": 2}], 2, [{"x": 0}, {"x": 0}]) == [{"x": 1}, {"x": 2}]


def test_a_list_with_anything_unlike_the_samples_holds_fields():
    assert uncollate([{"x": ROWS}, ROWS], 2, [{}, {}]) == [({"x": 7}, 7), ({"x": 8}, 8)]


@pytest.mark.parametrize(
    ("batch", "paths"),
    [
        ({"y": rows(2), "nodes": rows(9)}, [("nodes",)]),
        ({"boxes": [rows(9), rows(5)]}, []),
        ({"graph": {"nodes": rows(9)}}, [("graph", "nodes")]),
        ([rows(9), rows(5)], []),
        ([rows(2), rows(2), rows(9)], [(2,)]),
    ],
)
def test_arrays_that_belong_to_neither_of_two_samples(batch, paths):
    assert list(unshared(batch, 2)) == paths


def test_a_batch_of_one_is_a_list_of_samples_by_the_same_signs():
    assert uncollate([{"x": 1}], 1) == uncollate([{"x": 1}], 1, [{"x": 0}]) == [{"x": 1}]
