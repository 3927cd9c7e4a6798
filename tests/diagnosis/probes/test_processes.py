"""Probes in other processes: how they are started and heard, and what workers show."""

import os
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
import torch
from torch.utils.data import DataLoader

from course_utils import diagnose
from course_utils.diagnosis import observations as news
from course_utils.diagnosis.parts import Failure
from course_utils.diagnosis.probes import isolation, with_workers
from course_utils.diagnosis.probes.configuration import read_setup
from tests.diagnosis.cases import (
    Made,
    Scheduled,
    Streamed,
    open_records,
    read_record,
)
from tests.diagnosis.probes.helpers import evidence_of, way_to_hang

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the probes are forked")
WORKER = {"num_workers": 1, "multiprocessing_context": "fork"}


def forked(probe):
    return list(isolation.run(probe, "fork", 600))


@pytest.mark.filterwarnings("error:noise")
def test_updates_arrive_and_prints_do_not(capfd):
    def probe():
        print("noise \N{CHECK MARK} \udc80")
        print("noise", file=sys.stderr)
        warnings.warn("noise", stacklevel=1)
        os.write(1, b"noise")
        os.write(2, b"noise")
        yield news.Doing("something")
        yield "seen", (torch.get_num_threads(), isolation.is_fresh_python())
        yield os.environ.get("PYTHONIOENCODING")
        yield "first", threading.Lock()
        raise KeyError("k")

    seen, encoding_of_workers, limit, mishap = forked(probe)
    assert encoding_of_workers == "utf-8:replace"
    assert seen == ("seen", (1, False)) and "cannot leave the copy" in limit.phrase
    assert (mishap.doing, mishap.failure.kind) == ("something", "KeyError")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("ending", ["Crash", "Timeout"])
def test_a_breakdown_says_what_the_probe_was_doing(monkeypatch, tmp_path, ending):
    stop = os._exit if ending == "Crash" else way_to_hang(monkeypatch, tmp_path)

    def probe():
        yield news.Doing("sums")
        stop(7)

    words = "exit code 7" if ending == "Crash" else "nothing for 600 s"
    assert forked(probe) == [news.Breakdown(Failure(ending, f"{words} while sums"))]


def test_a_fork_moves_no_file_position_takes_no_batch_and_revives_a_pool():
    batches = iter(DataLoader(range(2), **WORKER))
    persistent = DataLoader(range(2), persistent_workers=True, **WORKER)
    list(persistent)
    with open_records() as file, ThreadPoolExecutor(1) as pool:
        file.read(8)
        pool.submit(abs, 1).result()

        def probe():
            yield "seen", (file.read(7), pool.submit(abs, -1).result(60), len(list(persistent)))
            next(batches)

        assert forked(probe) == [
            ("seen", (b"0000001", 1, 2)),
            news.Limit("its own batches, which come from workers that are in use"),
        ]
        assert (file.tell(), len(list(batches))) == (8, 2)


def with_a_worker(dataset, groups=(), batch_size=4, **options):
    loader = DataLoader(dataset, batch_size, **WORKER | options)
    probe = with_workers.probe_with_workers(
        loader, read_setup(loader), list(groups), 3, "as they are"
    )
    return evidence_of(probe)


def indices(collations):
    return [[sample.index for sample in collation.samples] for collation in collations]


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_three_workers_repeat_four_samples_in_two_epochs_and_make_some_whole_batches():
    groups = [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9], [10, 11, 12, 13, 14]]
    options = {"num_workers": 4, "collate_fn": lambda samples: torch.tensor(samples).view(5)}
    updates = with_a_worker(range(15), groups, 5, **options)
    first, second = updates.workers.repeats
    assert indices(first) == indices(second) == [[0, 1, 2, 3]] * 15
    assert [collation.worker for collation in first] == [0, 1, 2] * 5
    ordinary = updates.worker_collations
    assert indices(ordinary) == groups * 2
    assert not any(collation.failure for collation in first + ordinary)
    assert {collation.batch[()].family for collation in ordinary} == {"tensor"}


class ScheduledStream(Streamed):
    level = 0

    def set_epoch(self, epoch):
        self.level = epoch


def test_a_setting_is_stale_if_persistent_workers_miss_its_change():
    def stale(dataset, **options):
        return with_a_worker(dataset, [[0]], **options).workers.stale_settings

    stream = ScheduledStream(range, 4)
    stream.level = 0
    assert stale(stream, persistent_workers=True) == ["dataset.level"]
    assert stale(Scheduled(shared=False), persistent_workers=True) == ["dataset.level"]
    assert stale(Scheduled(shared=True), persistent_workers=True) == []


def test_a_file_that_a_worker_moves_is_named_once():
    with open_records() as file, open_records():
        updates = with_a_worker(Made(read_record, 9, file), [[0, 1]])
        assert len(updates.workers.moved_files) == 1


def test_a_misspelt_field_is_refused():
    with pytest.raises(AttributeError):
        news.Scan().sampler_faliure = None


def test_diagnose_examines_256_samples_and_compares_with_validation(start_by):
    start_by("fork")
    rows = Made(str, 999)
    report = diagnose(DataLoader(rows, 8, shuffle=True), validation=DataLoader(rows, sampler=[0]))
    assert report.examined[:2] == ["256 samples of 999", "1 validation samples"]
    assert "by index" in str(report)


def test_a_refusal_of_cuda_is_told_even_if_it_is_swallowed(monkeypatch):
    def probe():
        with pytest.raises(RuntimeError):
            torch.cuda._lazy_init()
        yield from ()

    monkeypatch.setattr(torch.cuda, "_lazy_init", Mock(side_effect=RuntimeError("in a fork")))
    assert forked(probe) == [news.CudaRefused()]
