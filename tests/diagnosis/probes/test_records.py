"""What is written down about a value and about a batch."""

from collections import namedtuple

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, default_collate
from torchvision import tv_tensors

from course_utils import portable
from course_utils.diagnosis.probes.delivery import leading_size, uncollate
from course_utils.diagnosis.probes.fetching import examine
from course_utils.diagnosis.probes.records import (
    array_digests,
    digest,
    record_collation,
    record_part,
    record_parts,
)
from tests.diagnosis.cases import Made, Slotted, fail_at

Pair = namedtuple("Pair", "a b")


@pytest.mark.parametrize(
    ("value", "family", "shape", "dtype"),
    [
        (torch.ones(2, 3), "tensor", (2, 3), "float32"),
        (np.ones(2, "u1"), "array", (2,), "uint8"),
        (Image.new("RGB", (7, 5)), "image", (3, 5, 7), ""),
        ("x" * 24, "text", (), ""),
        ("x" * 25, "text", (25,), ""),
        (b"x" * 25, "text", (25,), ""),
        (np.array(["long name"]), "array", (1,), "str"),
        (np.array([b"name"]), "array", (1,), "str"),
        (1.5, "number", (), "float64"),
        (np.int16(1), "number", (), "int16"),
        (np.True_, "number", (), "bool"),
        ([], "plain list", (0,), "number"),
        ([np.float32(1)], "plain list", (1,), "number"),
        ([[1]] * 255 + [None], "sequence", (256,), ""),
        ([[1]] * 256 + [None], "plain list", (257, 1), "number"),
        ([1, 2.5], "plain list", (2,), "number"),
        (("a", "b"), "plain list", (2,), "text"),
        ([[1, 2, 3], [4, 5, 6]], "plain list", (2, 3), "number"),
        ([["a"]], "plain list", (1, 1), "text"),
        ([[1], None], "sequence", (2,), ""),
        ([[None], [1]], "sequence", (2,), ""),
        ([(1, 2), (3, 4)], "sequence", (2,), ""),
        ([1, "a"], "sequence", (2,), ""),
        (Pair(1, 2), "sequence", (2,), ""),
        ({"a": 1}, "mapping", (), ""),
        (None, "none", (), ""),
        (object(), "other", (), ""),
    ],
)
def test_a_field_is_known_by_its_family_shape_and_type(value, family, shape, dtype):
    part = record_part(value, ("field",))
    assert (part.family, part.shape, part.dtype, part.measures) == (family, shape, dtype, None)


def test_only_a_long_list_of_numbers_is_a_sample_of_one_vector():
    assert list(record_parts([1, 2, 3])) == [(), (0,), (1,), (2,)]
    assert list(record_parts([1, 2, 3, 4])) == [()]
    assert len(record_parts((1, 2, 3, 4))) == 5


def test_a_record_is_bounded_in_width_and_depth():
    endless = {}
    endless["again"] = endless
    assert max(map(len, record_parts(endless))) == 6
    assert len(record_parts(dict.fromkeys(range(300)))) == 257
    assert list(record_parts({2.5: 0, "a": 0})) == [(), ("2.5",), ("a",)]


@pytest.mark.parametrize(
    ("shape", "kept"),
    [
        ((1024,), True),
        ((1025,), False),
        ((3, 3), False),
        ((3, 4), True),
        ((3, 5), True),
        ((3, 6), True),
        ((3, 7), False),
        ((256, 4), True),
        ((257, 4), False),
        ((4, 2), False),
        ((2, 2, 4), True),
        ((), False),
    ],
)
def test_the_values_of_small_vectors_and_boxes_are_kept(shape, kept):
    values = torch.ones(shape)
    assert record_part(values, measured=True).values == (values.tolist() if kept else None)
    assert record_part(values).values is None


def test_what_is_special_about_an_array_is_noted():
    leaf = torch.ones(2, requires_grad=True)
    assert [record_part(x).grad for x in (leaf, leaf * 2, leaf.detach())] == ["leaf", "graph", ""]
    arrays = [np.ones((2, 3), "u1")[:, ::-1], np.ones(3), np.broadcast_to(1, 3)]
    assert [record_part(array).reversed_view for array in arrays] == [True, False, False]
    boxes = record_part(tv_tensors.BoundingBoxes([[0, 0, 1, 1]], format="XYWH", canvas_size=(5, 6)))
    assert (boxes.kind, boxes.canvas, boxes.box_format) == ("BoundingBoxes", (5, 6), "XYWH")


@pytest.mark.parametrize(
    "make",
    [
        lambda n: torch.tensor([0, 0, 0, n], dtype=torch.bfloat16),
        lambda n: torch.tensor([[n, 0]])[:, 0],
        lambda n: np.eye(1, 5000, 2500) * n,
        lambda n: Image.new("L", (2, 2), n),
        str,
    ],
)
def test_a_checksum_follows_the_values(make):
    assert digest(make(1)) == digest(make(1)) != digest(make(2))


def means(samples):
    return [(sample.index, sample.parts[()].measures.mean) for sample in samples]


def test_samples_are_recorded_before_and_after_collation():
    record, batch = record_collation([5, 6], [1, 2], lambda s: 10 * torch.tensor(s), True)
    assert (means(record.samples), batch.tolist()) == ([(5, 1), (6, 2)], [10, 20])
    assert means(record.delivered) == [(5, 10), (6, 20)]
    record, _ = record_collation([5], torch.ones(2), abs, False)
    assert means(record.samples) == means(record.delivered) == [(5, 1)]


def test_a_batch_that_was_fetched_whole_is_seen_only_as_delivered():
    record, _ = record_collation([5, 6], torch.ones(2), abs, True)
    assert [sample.parts for sample in record.samples] == [{}, {}]
    assert means(record.delivered) == [(5, 1), (6, 1)]


@pytest.mark.parametrize(("collate", "count"), [(default_collate, 2), (torch.stack, 0)])
def test_after_a_failure_only_plain_stacking_says_what_would_have_been_delivered(collate, count):
    record, batch = record_collation([0, 1], [torch.ones(1), torch.ones(2)], collate, True)
    assert (record.failure.kind, batch, len(record.delivered)) == ("RuntimeError", None, count)


@pytest.mark.parametrize(
    ("shape", "count", "last"),
    [
        ((2, 1, 2, 2), 2, "1 of batch 7"),
        ((40, 3, 2, 2), 40, "39 of batch 7"),
        ((2, 2, 2, 2), 1, 7),
        ((2, 3, 2), 1, 7),
    ],
)
def test_a_ready_made_batch_of_images_is_taken_apart(shape, count, last):
    record, _ = record_collation([7], torch.ones(shape), abs, False)
    assert (len(record.delivered), record.delivered[-1].index) == (count, last)


def test_each_sample_gets_its_share_of_each_field():
    batch = {"x": np.arange(2), "names": ["a", "b"], "wide": np.ones(3), "one": np.array(1), "n": 2}
    assert uncollate(batch, 2)[1] == {"x": 1, "names": "b", "wide": None, "one": None, "n": None}
    assert uncollate([np.arange(2), np.arange(2) + 5], 2) == [(0, 5), (1, 6)]
    assert uncollate([{0: np.arange(2), 1: np.arange(2)}], 2)[1] == ({0: 1, 1: 1},)
    assert (leading_size([np.array(1), np.ones((5, 2))]), leading_size("text")) == (5, 0)


def test_a_list_of_samples_is_told_from_a_list_of_fields():
    def is_taken_for_samples(batch, samples):
        return uncollate(batch, len(samples), samples)[0] is batch[0]

    def arrays(count):
        return [np.ones(count) for _ in range(count)]

    passed_on = arrays(2)
    assert is_taken_for_samples(passed_on, passed_on)
    assert is_taken_for_samples(arrays(5), arrays(5))
    assert is_taken_for_samples([{"a": 1}, {"a": 2}], [{}, {}])
    assert not is_taken_for_samples(arrays(4), arrays(4))
    assert not is_taken_for_samples(arrays(5), [*arrays(4), 1])
    assert not is_taken_for_samples(arrays(5), arrays(6))


@pytest.mark.parametrize(("batch_size", "indices"), [(3, [0, 1, 2]), (None, [1])])
def test_the_sample_that_fails_is_singled_out(batch_size, indices):
    record, batch = examine(DataLoader(Made(fail_at, 9, 1), batch_size), indices)
    assert [sample.index for sample in record.samples if sample.failure] == [1]
    assert (record.failure, batch) == (None, None)


def test_samples_that_fail_only_together_are_a_failure_of_the_batch():
    class Alone(list):
        def __getitems__(self, indices):
            (index,) = indices
            return [index]

    record, _ = examine(DataLoader(Alone([0, 0]), 2), [3, 4])
    assert (record.failure.kind, means(record.samples)) == ("ValueError", [(3, 3), (4, 4)])


def test_pinning_is_rehearsed_if_the_loader_pins():
    def pinned(batch, pin_memory=True):
        return examine(DataLoader([0], collate_fn=lambda _: batch, pin_memory=pin_memory), [0])[0]

    one = torch.ones(1)
    assert pinned([one, Slotted(torch.ones(1))]).tensors_unpinned == 1
    assert pinned([one, one]).tensors_unpinned == 0
    assert (list(pinned(one).pinned), pinned(one, pin_memory=False).pinned) == ([()], {})
    assert "cannot pin" in pinned(one.to("meta")).failure.message


@pytest.mark.parametrize("value", [Image.new("L", (5, 5), 9), 9, np.full(2, 9)])
def test_every_kind_of_number_is_measured_if_that_is_asked_for(value):
    assert record_part(value, measured=True).measures.mean == 9


def test_a_loader_that_does_not_batch_fetches_one_sample_as_it_is():
    record, batch = examine(DataLoader([5, 6], None), [1])
    assert (means(record.samples), batch) == ([(1, 6)], 6)


@pytest.mark.parametrize(
    "make",
    [int, str, lambda n: [n], lambda n: torch.tensor([n]), lambda n: Image.new("L", (2, 2), n)],
)
def test_a_record_tells_one_value_from_another(make):
    first, again, other = (record_part(make(n), ("field",)).digest for n in (1, 1, 2))
    assert first == again != other


def test_a_checksum_is_of_the_values_and_not_of_how_they_lie_in_memory():
    table = torch.arange(6.0).view(2, 3)
    assert digest(table.T) == digest(table.T.contiguous()) != digest(table)
    assert digest(table.clone().requires_grad_()) == digest(table)
    assert digest(torch.tensor([1j]).conj()) == digest(torch.tensor([complex(0, -1)]))


def test_each_array_of_a_batch_has_a_checksum():
    first = torch.ones(2)
    second = np.arange(3)
    assert array_digests([first, {"a": second, "name": "b"}]) == {digest(first), digest(second)}


def test_a_record_names_the_type_and_leaves_the_usual_device_unsaid():
    on_the_cpu = record_part(torch.ones(2))
    assert (on_the_cpu.kind, on_the_cpu.canvas, on_the_cpu.box_format) == ("Tensor", None, "")
    assert "cpu" not in on_the_cpu.text
    assert "meta" in record_part(torch.ones(2, device="meta")).text
    assert record_part(Pair(1, 2)).kind == "Pair"


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_a_ragged_tensor_has_no_shape_and_no_measures():
    ragged = torch.nested.nested_tensor([torch.ones(1), torch.ones(2)])
    part = record_part(ragged, measured=True)
    assert (part.family, part.shape, part.digest, part.measures) == ("tensor", (), 0, None)


def test_a_value_that_refuses_to_be_looked_at_is_unknown_and_the_rest_is_recorded():
    class Shy:
        def keys(self):
            raise NotImplementedError

        def __getitem__(self, key):
            raise NotImplementedError

    parts = record_parts((Shy(), 1))
    assert (parts[0,].family, parts[0,].kind, parts[1,].family) == ("unknown", "Shy", "number")
    assert parts[1,].measures is None
    record, _ = record_collation([0], [1], lambda _: Shy(), True)
    assert (record.failure, record.delivered, record.grids) == (None, [], {})


@pytest.mark.parametrize("collate", [default_collate, portable(default_collate)])
def test_plain_stacking_delivers_the_samples_as_they_were(collate):
    record, _ = record_collation([5, 6], [np.ones((3, 2, 2)), np.zeros((3, 2, 2))], collate, True)
    assert means(record.delivered) == [(5, 1), (6, 0)]
    assert record.delivered[0].parts[()].family == "array"
    assert (record.batch[()].shape, record.batch[()].measures) == ((2, 3, 2, 2), None)


def test_plain_stacking_of_samples_that_are_each_indexed_by_a_list_keeps_their_indices():
    record, _ = record_collation([[0, 1], [2, 3]], [7, 8], default_collate, True)
    assert means(record.delivered) == [([0, 1], 7), ([2, 3], 8)]


def test_a_fetched_list_of_another_length_than_the_batch_is_its_fields():
    fields = [torch.tensor([1, 2, 3]), torch.tensor([4, 5, 6])]
    record, _ = record_collation([7, 8, 9], fields, tuple, True)
    assert [sample.parts for sample in record.samples] == [{}, {}, {}]
    assert record.delivered[2].parts[1,].measures.mean == 6


def test_a_batch_that_was_fetched_whole_is_taken_apart_even_after_plain_stacking():
    record, _ = record_collation([5, 6], (1, 2), default_collate, True)
    assert means(record.delivered) == [(5, 1), (6, 2)]


def test_a_list_that_is_not_batched_is_one_sample():
    record, _ = record_collation([5], [torch.ones(2)], list, False)
    assert list(record.samples[0].parts) == [(), (0,)]


def test_samples_that_are_passed_on_in_a_list_are_not_taken_for_fields():
    record, _ = record_collation([5, 6], [torch.ones(2), torch.zeros(2)], list, True)
    assert means(record.delivered) == [(5, 1), (6, 0)]


def test_the_samples_of_a_known_batch_are_numbered_on_and_measured_once():
    record, _ = record_collation([10], torch.tensor([1, 2]), abs, False, ready_made=True)
    assert means(record.delivered) == [(10, 1), (11, 2)]
    assert record.samples[0].parts[()].measures is None


def test_a_dataset_that_is_indexed_by_a_list_gives_a_batch_of_those_samples():
    record, _ = record_collation([[8, 3]], torch.tensor([1, 2]), abs, False)
    assert means(record.delivered) == [(8, 1), (3, 2)]


def test_a_stack_of_images_among_other_fields_makes_a_batch():
    record, _ = record_collation([7], (torch.ones(2, 3, 2, 2), torch.arange(2)), tuple, False)
    assert [sample.index for sample in record.delivered] == ["0 of batch 7", "1 of batch 7"]


def test_arrays_that_belong_to_no_one_sample_are_measured_together():
    batch = {"labels": torch.ones(2), "nodes": torch.full([5], 3), "edges": torch.ones(7)}
    record, _ = record_collation([5, 6], [0, 0], lambda _: batch, True)
    assert record.leftover.index == "5 or another in its batch"
    assert list(record.leftover.parts) == [("nodes",), ("edges",)]
    assert record.leftover.parts["nodes",].measures.mean == 3
    record, _ = record_collation([5, 6], [0, 0], torch.tensor, True)
    assert record.leftover is None


def test_a_batch_of_no_samples_may_still_have_arrays():
    batch = {"x": torch.ones(0), "y": torch.ones(0), "nodes": torch.ones(5)}
    record, _ = record_collation([0], batch, dict, False, ready_made=True)
    assert (record.delivered, record.leftover.index) == ([], "0 or another in its batch")


@pytest.mark.parametrize(
    ("batched", "ready_made", "shape"),
    [(True, False, (4, 1)), (False, True, (4, 1)), (False, False, (1, 4))],
)
def test_a_vector_is_a_row_of_tokens_only_in_a_lone_sample(batched, ready_made, shape):
    record, _ = record_collation([0], torch.arange(4), abs, batched, ready_made)
    assert record.grids[()].shape == shape
