import multiprocessing
import pickle

import pytest
from torch.utils.data import IterableDataset, TensorDataset

from course_utils import portable
from tests.kernels import run_cells

PRELOAD = "import multiprocessing; multiprocessing.set_forkserver_preload(['torchvision'])"

DEFINITIONS = """
import threading
from dataclasses import dataclass
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info
from torchvision.transforms import v2
from course_utils import Batch, portable

SCALE = 10

class Mine(Batch):
    def total(self):
        return sum(self.x)

@dataclass
class Row:
    value: int

class Rows(Dataset):
    def __init__(self, transform):
        self.transform = transform
    def __len__(self):
        return 4
    def __getitem__(self, index):
        return Row(self.transform(index))

class Stream(IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        yield from map(Row, range(info.id, 4, info.num_workers))

def collate(rows):
    return Mine(x=[row.value for row in rows], first=rows[0])

def loader(dataset, collate_fn=portable(collate), **options):
    options = {"num_workers": 1} | options
    return DataLoader(dataset, 2, collate_fn=collate_fn, multiprocessing_context=METHOD, **options)
"""

WORKING = """
batches = list(loader(portable(Rows(v2.Compose([lambda i: i * SCALE]))), num_workers=2))
assert [(type(b), type(b.first), b.total()) for b in batches] == [(Mine, Row, 10), (Mine, Row, 50)]
lasting = loader(portable(Stream()), num_workers=2, persistent_workers=True)
assert [[b.x for b in lasting] for _ in range(2)] == [[[0, 2], [1, 3]]] * 2
shared = torch.zeros(()).share_memory_()
lasting = loader(portable(Rows(lambda i: int(shared))), persistent_workers=True)
for n in (1, 2):
    shared.fill_(n)
    assert [b.x for b in lasting] == [[n, n]] * 2
del lasting
from torchvision.datasets import FakeData
pictures = FakeData(2, (3, 4, 4), transform=portable(lambda image: image.width * SCALE))
assert next(iter(loader(pictures, None)))[0].tolist() == [40, 40]
print("worked")
"""

FAILING = """
import os

def refuse():
    raise ValueError("cannot be unpacked")

class Fragile:
    def __reduce__(self):
        return refuse, ()

cases = [
    loader(portable(Rows(lambda i: 1 / 0))),
    loader(portable(Rows(abs)), portable(lambda rows: threading.Lock())),
    loader(portable(Rows(lambda i: os._exit(3)))),
]
if METHOD != "fork":
    cases += [loader(portable(Rows(Fragile()))), loader(portable(Rows(threading.Lock())))]
for case in cases:
    try:
        list(case)
    except Exception as error:
        print("raised", type(error).__name__)
"""


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
@pytest.mark.slow
@pytest.mark.own_start_method
def test_cell_definitions_reach_workers_and_failures_never_hang(method):
    output = run_cells(f"METHOD = {method!r}", PRELOAD, DEFINITIONS, WORKING, FAILING).split("\n")
    errors = ["ZeroDivisionError", "TypeError", "RuntimeError"]
    errors += [] if method == "fork" else ["ValueError", "TypeError"]
    assert output == ["worked", *(f"raised {name}" for name in errors), ""]


def test_a_wrapped_dataset_keeps_its_style_and_attributes():
    class Stream(IterableDataset):
        epoch = 0

        def __iter__(self):
            yield self.epoch

    stream = Stream()
    wrapped = portable(stream)
    wrapped.epoch = 3
    assert isinstance(wrapped, IterableDataset) and stream.epoch == 3
    assert list(pickle.loads(pickle.dumps(wrapped))) == [3]
    assert not isinstance(portable([1, 2]), IterableDataset) and len(portable([1, 2])) == 2
    assert portable(wrapped) is wrapped


@pytest.mark.parametrize(("value", "message"), [(TensorDataset, "an instance"), (3, "not a int")])
def test_other_things_are_refused(value, message):
    with pytest.raises(TypeError, match=message):
        portable(value)


def test_keywords_reach_a_wrapped_function():
    assert portable(lambda *, x: x)(x=3) == 3
