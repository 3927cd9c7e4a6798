"""The way to a worker and back, within one process."""

import copy
import io
import mmap
import pickle
import threading
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch
from torch.utils.data import Dataset, IterableDataset

from course_utils import portable
from course_utils.diagnosis.probes import copying
from course_utils.workers import can_fork, packing, replies, unwrapped, wrappers
from course_utils.workers.starting import start_method


def there(obj):
    packed = io.BytesIO()
    packing.pack(obj, packed)
    size = packed.tell()
    packed.seek(0)
    return packing.unpack(packed), size


def test_a_function_keeps_its_file_and_a_wrapper_inside_is_ready_for_use():
    (again,), _ = there([portable(lambda: 7)])
    assert vars(again)["_packed"] is None
    assert again() == 7 and unwrapped(again).__code__.co_filename == __file__


@pytest.mark.parametrize("mode", ["r", "r+", "c"])
def test_only_a_read_only_map_is_left_on_the_disk(tmp_path, mode):
    np.save(tmp_path / "a.npy", np.arange(9000))
    array = np.load(tmp_path / "a.npy", mmap_mode=mode)[4::2]
    again, size = there(array)
    assert (size < 2000) == (len(copying.pack_by_name(array)) < 2000) == (mode == "r")
    assert np.array_equal(again, array)


def test_an_ordinary_array_travels_whole():
    assert there(np.arange(4)[1:])[0].tolist() == [1, 2, 3]


def test_a_copy_an_empty_view_and_a_map_of_a_deleted_file_travel_whole(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(9))
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    changed = mapped.copy()
    changed[0] = 5
    assert there(changed)[0][0] == 5 and len(there(mapped[9:])[0]) == 0
    (tmp_path / "a.npy").unlink()
    assert there(mapped)[0].tolist() == list(range(9))


@pytest.fixture
def in_a_worker(monkeypatch):
    """What `portable` teaches a worker's pickler is undone afterwards."""
    monkeypatch.setattr(ForkingPickler, "dumps", ForkingPickler.dumps)
    monkeypatch.setattr(ForkingPickler, "reducer_override", lambda *_: NotImplemented, False)
    monkeypatch.setattr(wrappers, "get_worker_info", object)
    replies.install.cache_clear()
    portable(abs)(1)
    yield
    replies.install.cache_clear()


def test_a_cells_class_comes_back_as_itself_even_when_another_has_its_name(in_a_worker):
    def define():
        class Row: ...

        return Row

    first, second = define(), define()
    there(first)
    assert replies.parent_ids[first] == id(first)
    for kind in (first, second):
        assert type(pickle.loads(ForkingPickler.dumps(kind()))) is kind
    with pytest.raises(TypeError, match="made inside a worker"):
        replies._find_class(id(first), "Other")


def test_a_batch_that_cannot_be_sent_becomes_an_error_in_its_place(in_a_worker):
    number, failure = pickle.loads(ForkingPickler.dumps((7, threading.Lock())))
    assert number == 7
    with pytest.raises(TypeError, match="pickling a batch"):
        failure.reraise()
    for other in ([7, threading.Lock()], (1, 2, threading.Lock())):
        with pytest.raises(TypeError):
            ForkingPickler.dumps(other)


def test_a_stream_with_no_length_is_true_and_a_deep_copy_is_separate():
    class Stream(IterableDataset):
        def __iter__(self):
            yield 1

    assert bool(portable(Stream()))
    rows = [[1]]
    copy.deepcopy(portable(rows))[0].append(2)
    assert rows == [[1]]


@pytest.mark.parametrize(
    ("system", "method", "forks"),
    [
        ("linux", "fork", 1),
        ("linux", "forkserver", 1),
        ("linux", "spawn", 0),
        ("darwin", "fork", 0),
    ],
)
def test_the_course_forks_on_linux_unless_told_to_spawn(monkeypatch, system, method, forks):
    monkeypatch.setattr("sys.platform", system)
    monkeypatch.setattr("multiprocessing.get_start_method", lambda allow_none: method)
    assert can_fork() == forks


def test_asking_for_the_start_method_does_not_fix_it(start_by):
    import multiprocessing

    start_by(None)
    assert start_method() == multiprocessing.get_all_start_methods()[0]
    assert multiprocessing.get_start_method(allow_none=True) is None


@pytest.mark.parametrize(
    "view", [lambda whole: whole[1:-1:3, ::-1], lambda whole: np.asarray(whole).T[2][1:]]
)
def test_a_view_of_a_map_comes_back_as_the_same_view(tmp_path, view):
    np.save(tmp_path / "a.npy", np.arange(9000).reshape(-1, 4))
    array = view(np.load(tmp_path / "a.npy", mmap_mode="r"))
    again, size = there(array)
    assert size < 2000 and np.array_equal(again, array)
    assert type(again) is type(array) and not again.flags.writeable


def test_an_empty_view_or_a_subclass_has_no_address(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(9))
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    assert packing.as_address(np.asarray(mapped)[9:]) is None
    assert packing.as_address(mapped.view(np.ma.MaskedArray)) is None


@pytest.mark.parametrize("is_starting", [True, False])
def test_a_tensor_is_shared_only_while_a_worker_starts(monkeypatch, is_starting):
    monkeypatch.setattr(packing, "get_spawning_popen", lambda: "worker" if is_starting else None)
    assert (torch.Tensor in packing.Packer(io.BytesIO()).dispatch_table) is is_starting


def test_a_class_of_main_or_of_a_function_has_no_home():
    class Local: ...

    assert replies.has_no_home(Local)
    assert replies.has_no_home(type("Cell", (), {"__module__": "__main__"}))
    assert not replies.has_no_home(Dataset)
    assert not replies.has_no_home(lambda: 0)


def test_a_class_that_came_by_value_goes_back_as_the_parents(monkeypatch):
    class Row: ...

    monkeypatch.setitem(replies.parent_ids, Row, 7)
    _, address = replies.name_class(None, Row)
    assert address == (7, "Row")


def test_outside_a_worker_the_pickler_is_left_alone(monkeypatch):
    monkeypatch.setattr(replies, "install", pytest.fail)
    assert portable(abs)(-1) == 1


def test_a_wrapper_is_unpacked_on_first_use_and_only_once():
    again = pickle.loads(pickle.dumps(portable([lambda: 7])))
    assert vars(again)["_packed"] is not None
    assert again[0]() == 7
    assert unwrapped(again) is unwrapped(again)


def test_a_failure_to_unpack_is_not_taken_for_a_missing_attribute():
    class Fragile:
        def __reduce__(self):
            return getattr, (0, "missing")

    again = pickle.loads(pickle.dumps(portable([Fragile()])))
    with pytest.raises(RuntimeError, match="could not unpack"):
        hasattr(again, "transform")


def test_a_dataset_that_can_be_called_stays_a_dataset():
    class Rows(Dataset):
        def __call__(self): ...

    assert isinstance(portable(Rows()), Dataset)
    assert not isinstance(portable(abs), Dataset)


def test_a_class_that_is_no_dataset_is_wrapped_as_a_function():
    assert portable(list)("ab") == ["a", "b"]
    assert repr(portable([1])) == "portable([1])"


def test_a_stream_fails_with_its_first_sample_and_keeps_its_length():
    class Stream(IterableDataset):
        def __iter__(self):
            raise KeyError

        def __len__(self):
            return 3

    assert len(portable(Stream())) == 3
    samples = iter(portable(Stream()))
    with pytest.raises(KeyError):
        next(samples)


def test_a_plain_array_over_a_map_of_the_users_own_has_no_address():
    assert packing.as_address(np.ndarray(8, np.uint8, mmap.mmap(-1, 8))) is None
