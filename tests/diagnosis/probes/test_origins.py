"""How many samples two loaders share, and how that is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils import data
from torch.utils.data import DataLoader, Subset, TensorDataset

from course_utils import portable
from course_utils.diagnosis.observations import Doing, Overlap
from course_utils.diagnosis.probes import identities
from course_utils.diagnosis.probes.configuration import read_setup
from course_utils.diagnosis.probes.origins import Side, probe_overlap
from tests.diagnosis.cases import Streamed
from tests.diagnosis.probes.helpers import of_kind
from tests.diagnosis.probes.rows import Opening, Passing, Rows, files_in


def side_of(given, drawn=()):
    loader = given if isinstance(given, DataLoader) else DataLoader(given)
    return Side(loader, read_setup(loader), list(drawn))


def overlap(training, validation, drawn=(), **options):
    seen = probe_overlap([side_of(training, drawn)], [side_of(validation)], 60, **options)
    return next(iter(of_kind(seen, Overlap)), None)


def shared(training, validation, drawn=()):
    found = overlap(training, validation, drawn)
    return found[:3] if found else None


def test_parts_of_one_dataset_are_compared_by_index():
    rows = Rows()
    held_out = Subset(rows, [0, 1, 2, 3])
    assert shared(Subset(portable(rows), [3, 4]), held_out) == (1, 4, "index")
    assert shared(Subset(rows, [4, 5]), held_out) == (0, 4, "index")
    joined = data.ConcatDataset([Rows(5), rows, rows])
    assert shared(Subset(joined, [4, 5, 7, 15]), held_out) == (2, 4, "index")
    assert shared(held_out, joined) == (8, 20, "index")
    assert shared(Rows(), Rows()) is None


@pytest.mark.parametrize(
    ("sampler", "drawn"),
    [
        (data.SubsetRandomSampler([2, 3, 4]), []),
        (data.WeightedRandomSampler([0, 0, 1, 1, 1], 9), []),
        ([0], [2, torch.tensor(3), "key"]),
        ([0], [[2, np.int64(3)], [4]]),
        ([0], [torch.tensor([2, 4]), torch.tensor([3])]),
        ([0], [np.array([2, 3, 4])]),
    ],
)
def test_only_what_the_sampler_can_give_is_trained_on(sampler, drawn):
    rows = Rows()
    training = DataLoader(rows, sampler=sampler)
    assert shared(training, Subset(rows, range(4)), drawn) == (2, 4, "index")


def test_only_the_first_two_million_indices_are_compared():
    rows = Rows(2_000_001)
    assert overlap(rows, Subset(rows, [1_999_999, 2_000_000])) == (1, 2, "index", False)


@pytest.mark.parametrize(
    ("ours", "theirs", "twins"),
    [
        ([1, "a"], [1, "a"], True),
        ([1, "a"], [1, "b"], False),
        ([1], [1, 2], False),
        ([1], (1,), False),
        ([{}], [{}], False),
        ([0] * 63 + [1], [0] * 64, False),
        ([0] * 64 + [1], [0] * 65, True),
        (np.arange(3), np.arange(3), True),
        (np.arange(3), np.arange(3) + 1, False),
        (np.arange(70), np.arange(71), False),
        (np.array(1), np.array(1), True),
        (np.array(1), np.array(2), False),
        (np.arange(70) == 63, np.zeros(70, bool), False),
        (np.arange(70) == 64, np.zeros(70, bool), True),
        ([Path("a"), float("0.5")], [Path("a"), 0.5], True),
    ],
)
def test_datasets_built_alike_are_one_whatever_their_transforms(ours, theirs, twins):
    found = shared(Rows(x=ours, y=None, transform=abs), Rows(x=theirs, y=None, transform=len))
    assert found == ((10, 10, "index") if twins else None)


@pytest.mark.parametrize(
    "listing",
    [
        list,
        pd.Series,
        lambda names: [(name, 0) for name in names],
        lambda names: pd.DataFrame({"label": 0, "file": names}),
    ],
)
def test_datasets_that_list_their_files_are_compared_by_file(tmp_path, listing):
    (tmp_path / "a").touch()
    (tmp_path / "c").touch()
    training = Rows(3, root=tmp_path, files=listing(["a", "b", "c"]))
    validation = Rows(2, files=listing([str(tmp_path / "c"), str(tmp_path / "d")]))
    assert shared(training, validation) == (1, 2, "file")
    assert shared(Subset(training, [0, 1]), validation) == (0, 2, "file")
    assert shared(Rows(3, files=listing(["a", "b", "c"])), validation) is None


@pytest.mark.parametrize(("copies", "found"), [(4, (1, 1, "file")), (5, None)])
def test_a_file_that_holds_many_samples_is_no_leak(copies, found):
    assert shared(Rows(copies, files=[__file__] * copies), Rows(1, files=[__file__])) == found


@pytest.mark.parametrize(("length", "found"), [(200_000, (1, 1, "file")), (200_001, None)])
def test_a_list_of_files_that_would_take_too_long_is_not_compared(length, found):
    files = (__file__, *map(str, range(length - 1)))
    assert shared(Subset(Rows(length, files=files), [0]), Rows(1, files=[__file__])) == found


def test_stored_rows_are_compared_if_they_can_tell_samples_apart():
    def compare(rows, ours, theirs):
        sides = [TensorDataset(rows[side, :2], rows[side]) for side in (ours, theirs)]
        return shared(*sides)

    rows = torch.arange(800.0).view(100, 8)
    assert compare(rows, slice(50), slice(50, 100)) == (0, 50, "stored values")
    assert compare(rows, slice(50), slice(49, 99)) == (1, 50, "stored values")
    assert compare(rows, slice(50), slice(49, 100)) == (1, 51, "stored values")
    assert compare(rows[:, :7], slice(50), slice(40)) is None
    assert compare(rows, [0] * 5, [0]) is None


def test_streams_are_compared_by_the_paths_that_they_list():
    def stream(paths):
        dataset = Streamed(list)
        dataset.paths = paths
        return dataset

    assert shared(stream(["a", "b"]), stream(["b", "c", "d"])) == (1, 3, "file")
    assert shared(stream(["a"]), stream([])) is None
    assert shared(stream([]), stream([])) is None
    assert shared(stream(["a"]), Rows()) is None


def test_the_comparison_announces_itself_and_adds_up_every_loader():
    rows = Rows()
    trained = [side_of(Subset(rows, [0, 1])), side_of(Subset(rows, [2]))]
    held_out = [side_of(Subset(rows, [1, 5])), side_of(Subset(rows, [2, 6, 7]))]
    assert list(probe_overlap(trained, held_out, 60)) == [
        Doing("comparing the two loaders' samples"),
        (2, 5, "index", True),
    ]


def test_a_part_that_is_never_read_is_left_out_and_one_that_is_unknown_is_admitted():
    rows = Rows()
    joined = data.ConcatDataset([rows, Rows(5)])
    assert overlap(Subset(joined, [9]), rows) == (1, 10, "index", True)
    assert overlap(Subset(joined, [9, 10]), rows) == (1, 10, "index", False)
    assert overlap(rows, joined) == (10, 10, "index", False)


def test_an_index_beyond_a_subset_is_left_out():
    rows = Rows()
    training = DataLoader(Subset(rows, [3, 4]), sampler=[1, 2])
    assert shared(training, rows, drawn=[1, 2]) == (1, 10, "index")


def test_a_dataset_with_no_length_has_nothing_to_compare():
    unsized = data.Dataset()
    assert shared(unsized, unsized) is None


@pytest.mark.parametrize(("length", "complete"), [(2_000_000, True), (2_000_001, False)])
def test_a_comparison_is_complete_only_up_to_two_million_samples(length, complete):
    rows = Rows(length)
    few = DataLoader(rows, sampler=data.SubsetRandomSampler([0]))
    assert overlap(few, Subset(rows, [0])).complete == complete
    assert overlap(Subset(rows, [0]), few).complete == complete


@pytest.mark.parametrize("name", ["Transform", "augmentation", "preprocess", "tfms"])
def test_a_transform_goes_by_several_names(name):
    assert shared(Rows(x=[1], **{name: abs}), Rows(x=[1])) == (10, 10, "index")


def test_datasets_of_two_classes_or_with_one_more_setting_are_not_one():
    class Other(Rows):
        pass

    assert shared(Rows(x=[1]), Other(x=[1])) is None
    assert shared(Rows(x=[1]), Rows(x=[1], split="test")) is None
    assert shared(Rows(x=[1], split="train"), Rows(x=[1])) is None
    assert shared(range(3), range(4)) is None


def test_a_wrapper_is_followed_unless_the_loaders_are_the_users_own():
    rows = Rows()
    training = Passing(Subset(rows, [0, 1, 2, 3]), 3, lambda row: row + 1)
    assert shared(training, Subset(rows, [0, 3])) == (1, 2, "index")
    assert overlap(training, Subset(rows, [0, 3]), once=True) is None


def test_files_that_are_not_listed_are_seen_being_opened_in_a_copy(tmp_path):
    a, b, c = files_in(tmp_path, "abc")
    validation = Subset(Opening([c, a, b]), [2, 2, 0])
    assert overlap(Opening([a, b]), validation) == (2, 3, "file", True)
    assert overlap(Opening([a, b]), validation, once=True) is None
    assert overlap(Opening([a] * 5), validation) is None


def test_a_sample_that_is_drawn_many_times_still_has_a_file_of_its_own():
    assert shared(Subset(Opening([__file__]), [0] * 5), Opening([__file__])) == (1, 1, "file")


def test_validation_is_not_traced_if_no_training_file_is_known():
    fetched = []
    validation = Passing([0], 1, lambda row: fetched.append(row))
    assert shared(Rows(), validation) is None
    assert fetched == []


def test_copies_of_training_files_are_counted_with_the_files_themselves(tmp_path):
    same, original, copy, other = files_in(tmp_path, "abcd")
    for path in (original, copy):
        Path(path).write_text("x" * 32)
    training = Rows(2, files=[same, original])
    assert overlap(training, Rows(3, files=[same, copy, other])) == (2, 3, "content", True)
    partly_known = data.ConcatDataset([training, Rows()])
    assert overlap(partly_known, Rows(1, files=[copy])) == (1, 1, "content", False)
    assert overlap(partly_known, Rows(1, files=[same])) == (1, 1, "file", False)


def stored(*rows):
    return TensorDataset(torch.arange(80).view(10, 8)[list(rows)])


def test_stored_values_are_complete_only_if_all_of_training_has_them():
    assert overlap(stored(0, 1), stored(1)) == (1, 1, "stored values", True)
    partly_known = data.ConcatDataset([stored(0, 1), Rows()])
    assert overlap(partly_known, stored(1)) == (1, 1, "stored values", False)
    assert overlap(stored(0, 1), Rows()) is None
    assert overlap(Rows(), stored(1)) is None


def test_the_way_that_finds_the_most_is_named_and_then_the_one_that_saw_everything():
    table = stored(0, 1, 0)
    assert overlap(Subset(table, [0]), Subset(table, [2])) == (1, 1, "stored values", True)
    training = data.ConcatDataset([table, stored(5)])
    assert overlap(training, Subset(table, [1])) == (1, 1, "stored values", True)
    validation = data.ConcatDataset([stored(9), Subset(table, [1])])
    assert overlap(Subset(table, [1]), validation) == (1, 2, "index", True)


@pytest.mark.parametrize(("draws", "known"), [(3, True), (4, False)])
def test_too_many_draws_are_not_compared_by_file_or_by_value(monkeypatch, draws, known):
    monkeypatch.setattr(identities, "MOST_ROWS", 3)
    listing = Subset(Rows(1, files=[__file__]), [0] * draws)
    assert bool(shared(listing, Rows(1, paths=[__file__]))) == known
    assert bool(shared(Subset(stored(0, 1), [0] * draws), stored(0))) == known


def test_a_streams_paths_match_the_files_that_a_dataset_lists(tmp_path, monkeypatch):
    paths = files_in(tmp_path, "ab")
    monkeypatch.chdir(tmp_path)
    stream = Streamed(list)
    stream.paths = ["a"]
    assert overlap(stream, Rows(2, files=paths)) == (1, 2, "file", True)
    stream.paths = "a"
    assert overlap(stream, Rows(2, files=paths)) is None


class Named:
    """Lists only its samples' names, and makes each from its name and some noise."""

    def __init__(self, names, load=float, transform=abs):
        self.names = list(names)
        self.load = load
        self.transform = transform

    def __len__(self):
        return len(self.names)

    def __getitem__(self, index):
        return self.transform(self.load(self.names[index]) + torch.rand(1))


def test_a_shared_name_is_a_leak_if_it_loads_alike_under_one_transform():
    training = Named([1, 2, 3], transform=torch.neg)
    assert overlap(training, Named([3, 4, 5, 2])) == (2, 4, "their entry in `names`", True)
    assert training.transform is torch.neg
    assert overlap(training, Named([3, 2]), once=True) is None
    assert shared(Subset(training, [2, 0]), Subset(Named([2, 9, 3]), [2, 0]))[:2] == (1, 2)


@pytest.mark.parametrize(
    "validation",
    [
        Named([4, 5]),
        Named([1, 2], load=lambda name: name + 100),
        Named([1, 2], load=lambda name: name / 0),
        Named([1, 2], transform=float),
        type("Other", (Named,), {})([1, 2]),
    ],
    ids=["other names", "other values", "no values", "no arrays", "other class"],
)
def test_names_alone_prove_nothing(validation):
    assert shared(Named([1, 2, 3]), validation) is None


@pytest.mark.parametrize(("odd_one", "leaks"), [(3, False), (4, True)])
def test_the_first_four_shared_names_are_loaded(odd_one, leaks):
    validation = Named(range(5), load=lambda name: 100 if name == odd_one else name)
    assert bool(shared(Named(range(6)), validation)) == leaks


def test_names_are_not_consulted_when_the_indices_settle_it():
    named = Named([1, 1])
    twin = Named([1, 1])
    assert shared(Subset(named, [0]), Subset(twin, [1])) == (0, 1, "index")
