from collections import namedtuple

import numpy as np
import pytest
import torch
from PIL import Image

from course_utils import Batch, describe


def test_a_nested_batch():
    batch = Batch(x=torch.ones(2, 3, device="meta"), more=[np.zeros(4), Image.new("L", (5, 6))])
    assert repr(describe(batch)).splitlines() == [
        "Batch of 2",
        "├─ x: Tensor [2, 3] float32 on meta",
        "└─ more: list of 2",
        "   ├─ 0: ndarray [4] float64",
        "   └─ 1: PIL image L, 5 wide, 6 high",
    ]


@pytest.mark.parametrize(
    ("container", "lines"),
    [
        (list(range(5)), 6),
        (list(range(6)), 4),
        (dict.fromkeys(range(30)), 31),
        (dict.fromkeys(range(31)), 17),
        (namedtuple("Row", "a b c d e f")(*range(6)), 7),
    ],
)
def test_a_long_container_is_cut_short(container, lines):
    assert len(describe(container).splitlines()) == lines


def test_what_is_left_out_is_counted():
    assert describe(list(range(1000))).splitlines()[-2:] == ["├─ 1: int 1", "└─ ... 998 more"]
    assert describe([[[[[[[[[[1]]]]]]]]]]).splitlines()[9:] == [" " * 24 + "└─ ... 1 more"]


def test_a_container_that_holds_itself_is_shown_once_and_a_shared_one_each_time():
    shared = [1]
    loop = {"a": shared, "b": shared}
    loop["me"] = loop
    assert describe(loop).splitlines()[3:] == [
        "├─ b: list of 1",
        "│  └─ 0: int 1",
        "└─ me: dict of 3, which contains itself",
    ]


def test_the_whole_is_cut_short_however_much_is_shared():
    wide = 0
    for _ in range(8):
        wide = dict.fromkeys(range(30), wide)
    lines = describe(wide).splitlines()
    assert len(lines) == 201 and lines[-1] == "... and more"


def test_a_pinned_tensor_is_marked_once_cuda_is_in_use(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_pinned", lambda _: True)
    for in_use, ending in ((False, "on cpu"), (True, "on cpu, pinned")):
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda in_use=in_use: in_use)
        assert describe(torch.ones(1)).endswith(ending)
    assert describe(np.int8(3)) == "int8 3"


def test_odd_leaves_and_many_named_fields():
    ragged = torch.nested.nested_tensor([torch.ones(1), torch.ones(2)], layout=torch.jagged)
    assert [describe(leaf) for leaf in (None, object(), np.float64(1))] == [
        "None",
        "object",
        "float64 1.0",
    ]
    assert "ragged" in describe(ragged)
    assert len(describe(dict.fromkeys(range(20))).splitlines()) == 21


def test_a_tree_is_cut_only_above_200_lines():
    def rows(last):
        return {name: dict.fromkeys(range(last if name == 9 else 19)) for name in range(10)}

    assert describe(rows(18)).splitlines()[199:] == ["   └─ 17: None"]
    assert describe(rows(19)).splitlines()[199:] == ["   ├─ 17: None", "... and more"]


def test_only_a_dense_tensor_that_is_pinned_is_marked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.Tensor, "is_pinned", lambda tensor: len(tensor) == 2)
    assert describe(torch.ones(1)).endswith("on cpu")
    assert describe(torch.ones(2).to_sparse()).endswith("on cpu")


@pytest.mark.parametrize(
    ("leaf", "line"),
    [
        ("a" * 99, "str 'aaaaaaaaaaaa...aaaaaaaaaaaaa'"),
        (b"a", "bytes b'a'"),
        (0.5, "float 0.5"),
        ([], "list of 0"),
    ],
)
def test_a_plain_value_is_shown_and_a_long_one_is_shortened(leaf, line):
    assert describe(leaf) == line


def test_a_loop_further_down_is_noticed_too():
    loop = []
    loop.append(loop)
    assert describe([loop]).splitlines()[2:] == ["   └─ 0: list of 1, which contains itself"]
