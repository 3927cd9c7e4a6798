import pytest
import torch
from torchvision import tv_tensors

from course_utils import Batch, collate_detection
from course_utils.data import load_detection


def test_samples_stay_apart_and_keep_their_types():
    scenes = load_detection()
    images, targets = collate_detection([scenes[4], scenes[21]])
    assert type(images) is type(targets) is list
    assert [len(target["boxes"]) for target in targets] == [2, 0]
    assert isinstance(targets[0]["boxes"], tv_tensors.BoundingBoxes)


@pytest.mark.parametrize("sample", [{"a": 1, "b": 2}, (torch.ones(1), 3), (1, {}, 3)])
def test_other_samples_are_refused(sample):
    with pytest.raises(TypeError, match="sample 1 of this batch"):
        collate_detection([(1, {}), sample])


def test_a_refusal_says_what_the_pair_held():
    with pytest.raises(TypeError, match=r"tuple of \(Tensor, int\)"):
        collate_detection([(torch.ones(1), 3)])


def test_pairs_may_be_lists_and_targets_any_mapping_and_nothing_is_copied():
    first = (torch.ones(1), Batch(boxes=[]))
    second = [torch.ones(2), {}]
    images, targets = collate_detection([first, second])
    assert images[0] is first[0] and images[1] is second[0]
    assert targets[0] is first[1] and targets[1] is second[1]


@pytest.mark.parametrize(("sample", "found"), [({0: 1, 1: {}}, "dict"), (3, "int")])
def test_a_sample_that_is_no_sequence_is_named_by_its_type(sample, found):
    with pytest.raises(TypeError, match=f"sample 0 of this batch is a {found}[.]$"):
        collate_detection([sample])
