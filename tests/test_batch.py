import copy
import pickle

import pytest
import torch
from torch.nn.utils.rnn import pack_sequence
from torch.utils.data import DataLoader, default_collate
from torchvision import tv_tensors

from course_utils import Batch, describe
from course_utils.nested import walk
from course_utils.pinning import rehearse_pinning


class KeywordsOnly(Batch):
    def __init__(self, *, x, inner):
        super().__init__(x=x, inner=inner)


def example():
    return KeywordsOnly(x=torch.ones(2), inner=Batch(y=torch.zeros(3), name="a"))


def tensors(batch):
    return [part for _, part in walk(batch) if torch.is_tensor(part)]


@pytest.mark.parametrize(
    "trip",
    [
        copy.copy,
        copy.deepcopy,
        Batch.copy,
        lambda batch: batch | {"z": 1},
        lambda batch: {"z": 1} | batch,
        lambda batch: pickle.loads(pickle.dumps(batch)),
        lambda batch: default_collate([batch, batch]),
        lambda batch: rehearse_pinning(batch).batch,
        lambda batch: batch.to("meta"),
        lambda batch: next(iter(DataLoader([batch], num_workers=1))),
    ],
)
def test_a_subclass_keeps_its_type(trip):
    original = example()
    result = trip(original)
    assert (type(result), type(result.inner)) == (KeywordsOnly, Batch)
    assert describe(original) == describe(example())


def test_boxes_and_packed_sequences_move_whole():
    boxes = tv_tensors.BoundingBoxes([[0, 0, 1, 1]], format="XYXY", canvas_size=(4, 5))
    moved = Batch(boxes=boxes, text=pack_sequence([torch.ones(2)])).to("meta")
    assert moved.boxes.is_meta and moved.boxes.canvas_size == (4, 5)
    assert moved.text.data.is_meta and not moved.text.batch_sizes.is_meta


def test_merging_follows_dicts_rules_from_either_side():
    batch, other = Batch(a=1, b=2), {"b": 0, "c": 3}
    assert list((batch | other).items()) == list((dict(batch) | other).items())
    assert list((other | batch).items()) == list((other | dict(batch)).items())
    assert dict(batch) == {"a": 1, "b": 2}


def test_attributes_are_fields():
    batch = Batch({"a": 1}, b=2)
    batch.c = 3
    del batch.a
    assert dict(batch) == {"b": 2, "c": 3}
    with pytest.raises(AttributeError, match="no field 'lable'"):
        _ = batch.lable


@pytest.mark.parametrize("name", ["data", "items", "to"])
def test_fields_named_like_methods_are_reached_by_key(name):
    batch = Batch(**{name: torch.ones(1)})
    assert default_collate([batch, batch]).to("meta")[name].shape == (2, 1)
    with pytest.raises(AttributeError, match="belongs to the class"):
        setattr(batch, name, 1)


@pytest.mark.cuda
@pytest.mark.parametrize("workers", [0, 1])
def test_a_real_loader_pins_and_the_batch_reaches_the_gpu(workers):
    (batch,) = DataLoader([example()] * 2, batch_size=2, pin_memory=True, num_workers=workers)
    assert type(batch) is KeywordsOnly and "pinned" in describe(batch)
    assert all(tensor.is_pinned() for tensor in tensors(batch))
    moved = batch.to("cuda", non_blocking=True)
    assert all(tensor.is_cuda for tensor in tensors(moved))
    assert moved.x.sum().item() == 4


def test_a_leaf_that_moves_in_place_is_kept_and_told_not_to_block():
    class InPlace:
        def to(self, device, non_blocking=False):
            self.call = device, non_blocking

    leaf = InPlace()
    assert Batch(leaf=leaf).to("meta", non_blocking=True).leaf is leaf and leaf.call == (
        "meta",
        True,
    )


def test_a_subclasss_property_is_set_through_its_setter():
    class Scaled(Batch):
        double = property(None, lambda self, value: self.update(x=value / 2))

    batch = Scaled()
    batch.double = 6
    assert dict(batch) == {"x": 3}


def test_a_field_called_data_is_an_attribute_like_any_other():
    x = torch.ones(2)
    batch = Batch(data=x, label=1)
    assert batch.data is x and dict(batch) == {"data": x, "label": 1}
    assert len(batch) == 2 and "label" in batch and batch.label == batch.get("label") == 1
    for again in (batch.copy(), {} | batch, pickle.loads(pickle.dumps(batch)), batch.to("cpu")):
        assert list(again) == ["data", "label"] and again.data.equal(x)
    assert repr(batch) == "Batch({'data': tensor([1., 1.]), 'label': 1})"
    del batch.data
    assert batch.data == {"label": 1}


def test_a_missing_field_is_an_error_unless_a_subclass_says_otherwise():
    class Lenient(Batch):
        def __missing__(self, key):
            return "default"

    assert (Lenient(a=1)["a"], Lenient()["a"]) == (1, "default")
    with pytest.raises(KeyError):
        Batch()["a"]
    with pytest.raises(AttributeError):
        del Batch().a
    assert "a" in dir(Batch({"a": 1, 2: 3}))


def test_a_move_blocks_unless_told_not_to():
    class Leaf:
        def to(self, device, non_blocking):
            return non_blocking

    assert Batch(leaf=Leaf()).to("meta").leaf is False


def test_merging_in_place_changes_the_batch_itself():
    batch = Batch(data=1, a=2)
    before = batch
    batch |= {"a": 3, "b": 4}
    assert batch is before
    assert dict(batch) == {"data": 1, "a": 3, "b": 4}


def test_a_batch_shares_its_values_and_not_its_keys_with_what_it_was_made_from():
    fields = {"x": [1]}
    batch = Batch(fields)
    again = batch.copy()
    again.y = 2
    batch.z = 3
    assert again.x is fields["x"]
    assert (list(fields), list(batch), list(again)) == (["x"], ["x", "z"], ["x", "y"])
