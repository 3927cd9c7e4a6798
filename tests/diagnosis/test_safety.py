"""diagnose ends, is bounded, and leaves everything as it was."""

import itertools
import multiprocessing
import os
import random
import select
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import numpy as np
import pytest
import torch
from timm.data.loader import MultiEpochsDataLoader
from torch.utils.data import DataLoader, get_worker_info

from course_utils import diagnose, portable, profile
from course_utils.diagnosis.probes import sieve
from tests.diagnosis.cases import (
    FORKED,
    PERSISTENT,
    Made,
    Scheduled,
    fail_at,
    made,
    open_records,
    streamed,
)
from tests.diagnosis.probes.helpers import way_to_hang
from tests.kernels import run_cells

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cases use forked workers")


def test_random_states_are_left_alone():
    own = torch.Generator().manual_seed(1)

    def draw(_):
        return torch.rand(1) + random.random() + np.random.rand()

    def draws(action):
        torch.manual_seed(0)
        random.seed(0)
        np.random.seed(0)
        own.manual_seed(1)
        action()
        return draw(0), torch.rand(1, generator=own)

    loader = made(draw, shuffle=True, generator=own, **FORKED)
    assert draws(lambda: diagnose(loader, draw)) == draws(lambda: None)


def test_streams_and_open_files_are_not_used_up():
    for rows, read in ((iter(range(40)), iter), (open_records(), lambda file: map(int, file))):
        loader = streamed(read, rows)
        assert not diagnose(loader).ok
        assert torch.cat(list(loader)).tolist() == list(range(40))


def test_private_data_is_not_edited():
    stored = torch.ones(12, 3)
    report = diagnose(made(lambda i, x: x[i].add_(1), stored, **FORKED))
    assert (stored == 1).all() and "mutated-data" in str(report)


@pytest.mark.parametrize("copied_by", ["fork", "spawn"])
@pytest.mark.parametrize("storage", ["tensor", "mapped file"])
def test_a_shared_cache_and_its_flags_stay_in_step(tmp_path, start_by, storage, copied_by):
    def fill_once(index, cache, done):
        if not done[index]:
            cache[index], done[index] = index + 1, 1
        return float(cache[index])

    start_by(copied_by)
    cache = torch.zeros(12).share_memory_()
    if storage == "mapped file":
        cache = np.memmap(tmp_path / "cache", "f4", "w+", shape=12)
    loader = made(fill_once, cache, multiprocessing.Array("b", 12))
    assert diagnose(loader).ok and torch.cat(list(loader)).tolist() == list(range(1, 13))


def test_a_shared_epoch_is_not_moved_on():
    dataset = Scheduled(shared=True)
    diagnose(DataLoader(dataset, 4, **PERSISTENT))
    assert dataset.level == 0


class Wrapper:
    def __init__(self, loader, keeps_iterator):
        self.source = iter(loader) if keeps_iterator else loader

    def __iter__(self):
        yield from self.source


@pytest.mark.parametrize("tool", [diagnose, profile])
@pytest.mark.parametrize("kind", ["timm", "wrapped loader", "wrapped iterator"])
def test_a_running_iterator_still_gives_its_whole_epoch(tool, kind):
    options = {"batch_size": 4, "timeout": 120, **PERSISTENT}
    if kind == "timm":
        loader = MultiEpochsDataLoader(range(40), **options)
    else:
        loader = Wrapper(DataLoader(range(40), **options), kind == "wrapped iterator")
    if kind != "wrapped iterator":
        list(loader)
    assert "error" not in str(tool(loader))
    assert torch.cat(list(loader)).tolist() == list(range(40))


@pytest.mark.parametrize("make", [ThreadPoolExecutor, ThreadPool])
def test_a_pool_that_has_been_used_is_no_hang(make):
    with make(2) as pool:
        dataset = Made(lambda i: sum(dataset.pool.map(abs, [i, 1])))
        dataset.pool = pool
        assert dataset[1] == 2
        report = diagnose(DataLoader(portable(dataset), 4))
        assert not report.findings and "all 12 samples" in report.examined


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, FORKED])
@pytest.mark.parametrize(("length", "drop_last"), [(2000, False), (2005, True), (25, True)])
def test_a_collate_fn_gets_only_batches_that_the_loader_makes(tmp_path, options, length, drop_last):
    def collate(samples):
        (tmp_path / str(len(samples))).touch()
        return torch.tensor(samples).view(4, 5)

    options = {"collate_fn": portable(collate), "drop_last": drop_last, **options}
    assert not diagnose(made(abs, length=length, batch_size=20, **options)).findings
    assert [path.name for path in tmp_path.iterdir()] == ["20"]


@pytest.mark.parametrize("options", [{}, {"shuffle": True}])
@pytest.mark.parametrize(
    ("odd", "code"), [({"x": 1.0}, "key-mismatch"), ({"x": float("nan"), "y": 1}, "non-finite")]
)
def test_a_full_scan_sees_one_odd_sample_anywhere(monkeypatch, options, odd, code):
    monkeypatch.setattr(sieve, "ALWAYS_KEPT", 50)
    loader = made(
        lambda i: odd if i == 430 else {"x": i / 7, "y": i}, length=600, batch_size=50, **options
    )
    assert code in [finding.code for finding in diagnose(loader, samples=None).findings]


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_bounded_number_is_spread_over_a_huge_dataset(shuffle):
    length = 10**11
    report = diagnose(
        made(
            lambda i: fail_at(i // (length // 10), 6), length=length, batch_size=32, shuffle=shuffle
        )
    )
    assert [finding.code for finding in report.findings] == ["raised"]
    assert int(report.examined[0].split()[0]) <= 256 and "samples=None" in str(report)


def test_a_full_scan_finds_the_one_bad_sample():
    loader = made(fail_at, 1321, length=2200)
    assert diagnose(loader).ok
    report = diagnose(loader, samples=None)
    assert "Sample 1321" in report.findings[0].message and report.examined[0] == "all 2,200 samples"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda hang: made(lambda i: hang() if i == 5 else i), "loading the samples [4, 5"),
        (lambda hang: made(lambda i: hang() if get_worker_info() else i, **FORKED), "workers"),
        (lambda hang: streamed(itertools.chain, range(6), iter(hang, None)), "from sample 4"),
        (lambda hang: made(lambda i: os._exit(7)), "exit code 7"),
    ],
)
def test_it_ends_on_a_stuck_or_dying_loader_and_leaves_no_process(
    monkeypatch, tmp_path, make, words
):
    # Every fork inherits the writing end, so the pipe ends only when they have all gone.
    reading, writing = os.pipe()
    (finding,) = diagnose(make(way_to_hang(monkeypatch, tmp_path))).findings
    os.close(writing)
    ended, _, _ = select.select([reading], [], [], 120)
    os.close(reading)
    assert finding.code == "raised" and words in finding.message
    assert ended


def test_a_loaders_live_workers_are_not_disturbed():
    loader = made(abs, persistent_workers=True, **FORKED)
    batches = iter(loader)
    next(batches)
    assert diagnose(loader).ok and len(list(batches)) == 2 and len(list(loader)) == 3


def test_without_fork_it_says_what_it_could_not_copy(start_by):
    start_by("spawn")
    rows = (n for n in range(9))
    report = diagnose(streamed(iter, rows))
    assert "would use it up" in str(report) and not report.examined and next(rows) == 0
    report = diagnose(made(lambda i, lock: None, threading.Lock()))
    assert "your own dataset was read" in str(report) and report.findings[0].code == "none-value"


@pytest.mark.parametrize("copied_by", ["fork", "spawn"])
@pytest.mark.slow
@pytest.mark.own_start_method
def test_in_a_notebook(copied_by):
    cell = f"""
import numpy as np, torch
from torch.utils.data import DataLoader
from course_utils import Batch, diagnose, portable
torch.multiprocessing.set_start_method({copied_by!r}, force=True)

class Mine(Batch): ...
class Rows:
    def __init__(self): self.rng = np.random.default_rng(0)
    def __len__(self): return 8
    def __getitem__(self, i):
        print("noise")
        return Mine(x=self.rng.integers(10**6))

for dataset in (Rows(), portable(Rows())):
    loader = DataLoader(dataset, 4, num_workers=1, multiprocessing_context="spawn")
    report = diagnose(loader, lambda batch: print(type(batch) is Mine))
    print([finding.code for finding in report.findings])
"""
    assert run_cells(cell) == "True\n['unpicklable']\nTrue\n['repeated-randomness']\n"


def test_a_users_text_stays_text_in_html():
    html = diagnose(made(lambda i: {"<script>": None}))._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html


@pytest.mark.parametrize("wrong", [Made(abs), torch.ones(2), iter([1]), 3, (made(abs), made(abs))])
def test_something_that_is_not_a_loader_is_refused(wrong):
    with pytest.raises(TypeError, match="diagnose takes"):
        diagnose(wrong)


@pytest.mark.cuda
def test_a_dataset_on_the_gpu_and_a_step_on_the_gpu():
    model = torch.nn.Linear(3, 1).cuda()
    loader = DataLoader(torch.utils.data.TensorDataset(torch.rand(8, 3, device="cuda")), 4)
    report = diagnose(loader, lambda batch: model(batch[0]).sum().backward())
    assert not report.findings and model.weight.grad is not None
