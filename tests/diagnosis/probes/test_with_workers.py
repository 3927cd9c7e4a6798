"""What is asked of workers. Here they take turns in this process."""

import itertools
import pickle
import random
import threading
from types import SimpleNamespace

import pytest
import torch
from torch.utils.data import DataLoader

from course_utils.diagnosis.observations import Doing, Setup, Workers
from course_utils.diagnosis.parts import Collation
from course_utils.diagnosis.probes import pulse, with_workers
from course_utils.diagnosis.probes.configuration import clone, read_setup
from course_utils.diagnosis.probes.sharing import OpenFile
from course_utils.workers import unwrapped
from tests.diagnosis.cases import Made, Scheduled, Streamed, fail_at
from tests.diagnosis.probes.helpers import evidence_of, of_kind

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.fixture(autouse=True)
def epochs(monkeypatch):
    """The loaders that were iterated, one for each epoch."""
    started = []
    iterate = DataLoader.__iter__
    worker = SimpleNamespace()

    def in_turns(loader):
        started.append(loader)
        worker.dataset = loader.dataset
        worker.id = 0
        if loader.worker_init_fn:
            loader.worker_init_fn(0)
        for batch in iterate(clone(loader, num_workers=0, persistent_workers=False)):
            yield batch
            worker.id = (worker.id + 1) % loader.num_workers

    monkeypatch.setattr(DataLoader, "__iter__", in_turns)
    monkeypatch.setattr(with_workers, "get_worker_info", lambda: worker)
    monkeypatch.setattr(with_workers, "ForkingPickler", pickle)  # No tensor is really shared.
    return started


def records(dataset, groups=(), batch_size=4, sending="as they are", **options):
    loader = DataLoader(dataset, batch_size, **{"num_workers": 1} | options)
    return with_workers.probe_with_workers(loader, read_setup(loader), list(groups), 10, sending)


def probe(*arguments, **options):
    return evidence_of(records(*arguments, **options))


def indices(collations):
    return [[sample.index for sample in collation.samples] for collation in collations]


def words(length):
    return Streamed(itertools.repeat, "a", length)


def test_a_loader_that_does_not_batch_gives_single_samples():
    evidence = probe(Made(lambda i: [i, i]), [[3], [4], [5]], None)
    assert indices(evidence.worker_collations) == [[3], [4]]
    assert evidence.worker_collations[0].samples[0].parts[0,].measures.mean == 3


def test_without_an_index_that_loads_no_worker_is_started():
    assert list(records(range(4), groups=[])) == []


@pytest.mark.parametrize(
    ("stream", "asked", "started"), [(False, 2, 2), (False, 4, 3), (True, 7, 7), (True, 9, 8)]
)
def test_at_most_three_workers_are_started_or_eight_for_a_stream(stream, asked, started):
    loader = DataLoader([1], num_workers=asked, pin_memory=True, in_order=False)
    setup = Setup(workers=asked, stream=stream, start_method="spawn")
    twin = with_workers._recording(loader, setup, 1, "as they are")
    assert (twin.num_workers, twin.pin_memory, twin.in_order) == (started, False, True)
    assert twin.multiprocessing_context.get_start_method() == "spawn"


@pytest.mark.parametrize(("sending", "is_wrapped"), [("as they are", False), ("by value", True)])
def test_the_dataset_is_sent_by_value_if_that_is_asked_for(epochs, sending, is_wrapped):
    dataset = ["a"]
    probe(dataset, [[0]], sending=sending)
    assert unwrapped(epochs[0].dataset) is dataset
    assert (epochs[0].dataset is not dataset) is is_wrapped


@pytest.mark.parametrize(
    ("setup", "batch_size", "count", "is_called"),
    [
        (Setup(batched=True), 5, 4, False),
        (Setup(batched=True), 5, 5, True),
        (Setup(batched=True), 5, 3, True),
        (Setup(batched=True), 4, 4, True),
        (Setup(batched=True, divisible=True), 5, 4, True),
        (Setup(batched=True, stream=True), 5, 4, True),
    ],
)
def test_a_collate_fn_is_spared_four_repeats_where_its_batches_are_larger(
    monkeypatch, setup, batch_size, count, is_called
):
    monkeypatch.setattr(with_workers, "get_worker_info", lambda: SimpleNamespace(id=0, dataset=[]))
    record = with_workers._Recorder(len, setup, batch_size)([threading.Lock()] * count)
    assert record.batch[()].family == ("number" if is_called else "sequence")
    assert record.unsendable is None


def test_a_batch_that_getitems_makes_whole_is_recorded_with_the_workers_state():
    dataset = Made(str, 4, random.Random(0))
    dataset.__getitems__ = tuple
    (record,) = probe(dataset, [[0, 1]], collate_fn=str).worker_collations
    assert (len(record.samples), record.worker) == (1, 0)
    assert "dataset.length" in record.settings and "dataset.held[0]" in record.generators


def test_each_repeat_is_a_sign_of_life():
    waits = of_kind(records(["a"], [[0]]), Doing)
    assert len(waits) == 1 + 5 + 5


def test_the_same_is_seen_whatever_the_random_state():
    def drawn(seed):
        random.seed(seed)
        evidence = probe(Made(lambda _: str(random.random())), [[0]])
        return evidence.worker_collations[0].samples[0].parts[()].digest

    assert drawn(1) == drawn(2)


@pytest.mark.parametrize(
    ("length", "size", "workers", "batches", "ended"),
    [
        (5, 2, 1, 3, True),
        (999, 64, 1, 9, False),
        (999, 57, 1, 9, False),
        (999, 180, 1, 4, False),
        (999, 90, 2, 7, False),
    ],
)
def test_a_stream_is_read_past_512_samples_and_three_rounds(length, size, workers, batches, ended):
    evidence = probe(words(length), batch_size=size, num_workers=workers)
    read = indices(evidence.worker_collations)
    assert (len(read), read[1][0], evidence.workers.stream_ended) == (batches, size, ended)


@pytest.mark.parametrize(("workers", "samples"), [(1, 65), (2, 129)])
def test_it_is_read_again_past_64_samples_for_each_worker(workers, samples):
    loader = DataLoader(words(999), num_workers=workers)
    recording = with_workers._recording(loader, read_setup(loader), 0, "as they are")
    assert len(with_workers._stream_again(recording, 10)) == samples


def test_a_slow_stream_is_read_for_30_percent_of_the_time(clock, monkeypatch):
    def pass_time():
        clock.time += 0.25

    monkeypatch.setattr(pulse, "listeners", [pass_time])
    assert len(probe(words(99)).worker_collations) == 1 + 12


def test_a_stream_is_read_again_with_one_seed_after_the_users_own_start():
    started = []

    def start(worker):
        started.append(worker)
        random.seed(len(started))

    def second_reading():
        dataset = Streamed(lambda: [str(random.random())])
        (record,) = probe(dataset, worker_init_fn=start).workers.seeded_alike
        return record.samples[0].parts[()].digest

    assert second_reading() == second_reading()
    assert started == [0] * 4


@pytest.mark.parametrize(
    ("persistent", "kept"), [(False, [False] * 2), (True, [True, False, True])]
)
def test_only_persistent_workers_of_a_stream_need_an_epoch_more(epochs, persistent, kept):
    found = probe(words(2), persistent_workers=persistent).workers
    assert [loader.persistent_workers for loader in epochs] == kept
    assert indices(found.next_epoch) == indices(found.seeded_alike) == [[0, 1]]
    assert (found.next_epoch is found.seeded_alike) is not persistent


def test_what_is_known_of_a_stream_is_sent_before_each_new_reading(epochs):
    sent_after = [len(epochs) for record in records(words(2)) if isinstance(record, Workers)]
    assert sent_after == [1, 2, 2]


def test_the_second_epoch_is_number_one():
    dataset = Scheduled(shared=False)
    assert len(probe(dataset, [[0]]).workers.repeats) == 2
    assert dataset.level == 1


@pytest.mark.parametrize(
    ("dataset", "epochs_seen", "limits"), [(Scheduled(shared=False), 1, 1), (Made(str), 2, 0)]
)
def test_set_epoch_is_not_called_beside_shared_memory(dataset, epochs_seen, limits):
    dataset.cache = torch.ones(2).share_memory_()
    evidence = probe(dataset, [[0]])
    assert (len(evidence.workers.repeats), len(evidence.limits)) == (epochs_seen, limits)


@pytest.mark.parametrize(("persistent", "stale"), [(True, ["dataset.level"]), (False, [])])
def test_only_persistent_workers_can_have_stale_settings(monkeypatch, persistent, stale):
    # Read in six batches, here before the second epoch, in its five, and here again.
    levels = iter([0] * 6 + [0] + [0] * 5 + [1])
    monkeypatch.setattr(with_workers, "settings", lambda _: {"dataset.level": next(levels)})
    assert probe(["a"], [[0]], persistent_workers=persistent).workers.stale_settings == stale


def test_a_stream_that_is_empty_the_second_time_has_none():
    found = probe(Streamed(iter, iter("ab")), persistent_workers=True).workers
    assert (found.next_epoch, found.stale_settings, found.failure) == ([], [], None)


def test_a_setting_is_stale_if_it_changed_here_and_not_there():
    before = {"stale": 0, "followed": 0, "counted there": 0, "unknown there": 0}
    after = {"stale": 1, "followed": 1, "counted there": 0, "unknown there": 1}
    there = Collation([], settings={"stale": 0, "followed": 1, "counted there": 5})
    assert with_workers._stale_settings(before, after, there) == ["stale"]


@pytest.mark.parametrize(
    ("now", "moved"),
    [
        ({3: OpenFile("rows", 9, 4)}, ["rows"]),
        ({3: OpenFile("rows", 9, 2)}, []),
        ({3: OpenFile("rows", 9, 1)}, ["rows"]),
        ({3: OpenFile("rows", 13, 4)}, []),
        ({3: OpenFile("other", 9, 4)}, []),
        ({4: OpenFile("rows", 9, 4)}, []),
    ],
)
def test_a_file_has_moved_if_nothing_but_its_position_differs(monkeypatch, now, moved):
    files = {3: OpenFile("rows", 9, 2)}
    monkeypatch.setattr(with_workers, "file_positions", files.copy)
    watch = with_workers._FileWatch()
    files.update(now)
    assert watch.moved() == moved


@pytest.mark.parametrize("fails", [False, True])
def test_a_move_is_remembered_if_the_file_is_wound_back_or_the_workers_fail(monkeypatch, fails):
    files = {3: OpenFile("rows", 9, 0)}
    positions = iter([4])

    def read(_index):
        files[3] = OpenFile("rows", 9, next(positions, 0))
        return int("seven") if fails else "a"

    monkeypatch.setattr(with_workers, "file_positions", files.copy)
    assert probe(Made(read), [[0]]).workers.moved_files == ["rows"]


def test_a_list_that_is_one_sample_is_counted_as_one(monkeypatch):
    monkeypatch.setattr(with_workers, "get_worker_info", lambda: SimpleNamespace(id=0, dataset=[]))
    record = with_workers._Recorder(len, Setup(batched=False), 5)([1, 2, 3, 4])
    assert record.batch[()].family == "number"


def test_the_repeats_are_spared_by_the_size_of_the_examined_batches():
    sizes = []
    probe(list("abcde"), [[0, 1, 2, 3, 4]], 5, collate_fn=lambda batch: sizes.append(len(batch)))
    assert sizes == [5]


def test_a_batch_that_cannot_leave_its_worker_is_recorded():
    (record,) = probe(["a"], [[0]], collate_fn=lambda _: threading.Lock()).worker_collations
    assert "lock" in record.unsendable.message


def test_what_was_pickled_by_name_is_what_the_workers_run_and_its_failure_is_recorded():
    sent = pickle.dumps({"dataset": Made(fail_at, 4, 1), "collate_fn": list})
    assert "seven" in probe(range(4), [[1]], sending=sent).workers.failure.message
