from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.utils.data import DataLoader

import course_utils
from course_utils import Batch
from course_utils.pinning import rehearse_pinning

X = torch.ones(2)
CASES = [({"x": X, "y": X}, 2), (Batch(x=X, name="a"), 1), (SimpleNamespace(x=X), 0)]


@pytest.mark.parametrize(("batch", "count"), CASES)
def test_the_rehearsal_counts_what_torch_reaches(batch, count):
    real = torch.Tensor.pin_memory
    result = rehearse_pinning(batch)
    assert (type(result.batch), result.tensors_pinned) == (type(batch), count)
    assert torch.Tensor.pin_memory == real


@pytest.mark.cuda
@pytest.mark.parametrize(("batch", "count"), CASES)
def test_real_pinning_agrees_with_the_rehearsal(batch, count):
    (result,) = DataLoader([batch], collate_fn=lambda samples: samples[0], pin_memory=True)
    assert type(result) is type(batch)
    assert (result["x"] if count else result.x).is_pinned() == bool(count)


def test_one_module_touches_the_private_pinning_step():
    files = Path(course_utils.__file__).parent.rglob("*.py")
    users = [file.name for file in files if "_utils.pin_memory" in file.read_text("utf-8")]
    assert users == ["pinning.py"]


def test_a_tensor_off_the_cpu_cannot_be_pinned():
    with pytest.raises(RuntimeError, match="cannot pin"):
        rehearse_pinning([X.to("meta")])


def test_the_rehearsal_copies_each_tensor_as_pinning_does():
    (pinned,) = rehearse_pinning([X]).batch
    assert pinned.equal(X)
    assert pinned.data_ptr() != X.data_ptr()
