"""Which fields of a batch are kept whole, as they may be tokens."""

import numpy as np
import pytest
import torch

from course_utils.diagnosis.probes.grids import grids_of


def shapes_of(batch, batched=True):
    return {path[-1]: grid.shape for path, grid in grids_of(batch, batched).items()}


@pytest.mark.parametrize(
    ("shape", "kept"),
    [
        ((5, 3), None),
        ((2, 4), (2, 4)),
        ((0, 4), None),
        ((2, 65_536), (1, 65_536)),
        ((1, 65_537), None),
        ((70, 1000), (65, 1000)),
        ((2, 4, 4), None),
    ],
)
def test_a_table_is_kept_if_it_is_wide_enough_and_as_far_as_it_fits(shape, kept):
    assert shapes_of({"ids": np.ones(shape, "u1")}).get("ids") == kept


@pytest.mark.parametrize(
    ("row", "kept"),
    [
        (torch.tensor([[7, -100, 0, 1]]), [[7, -100, 0, 1]]),
        (torch.tensor([[True, True, False, False]]), [[1, 1, 0, 0]]),
        (torch.tensor([[1.0, 1.0, 0.0, 0.0]]), [[1, 1, 0, 0]]),
    ],
)
def test_whole_numbers_and_masks_are_kept_as_integers(row, kept):
    grid = grids_of(row, batched=True)[()]
    assert (grid.tolist(), grid.dtype) == (kept, np.int64)


@pytest.mark.parametrize("row", [[1.0, 1.0, 0.0, 2.0], [1.0, 0.5, 0.0, 0.0], list("abcd")])
def test_other_floats_and_text_are_not_kept(row):
    assert shapes_of({"x": np.array([row])}) == {}


def test_fields_of_any_rank_that_are_shaped_like_the_input_ids_become_rows():
    choices = torch.ones(2, 3, 5, dtype=torch.long)
    batch = {"input_ids": choices, "mask": choices, "image": choices[:1]}
    assert shapes_of(batch) == {"input_ids": (6, 5), "mask": (6, 5)}
    joined = {"input_ids": torch.arange(9), "positions": torch.arange(9), "ends": torch.arange(5)}
    assert shapes_of(joined) == {"input_ids": (1, 9), "positions": (1, 9), "ends": (5, 1)}


def test_only_a_fields_own_name_makes_it_the_input_ids():
    cube = torch.ones(2, 3, 5, dtype=torch.long)
    assert shapes_of({"text": {"input_ids": cube}}) == {"input_ids": (6, 5)}
    assert shapes_of({"input_ids": {"image": cube}}) == {}


def test_a_lone_sample_has_a_row_where_a_batch_has_a_length_for_each_sample():
    fields = {"x": torch.tensor([5, 6, 7, 8]), "weights": torch.full([4], 0.5)}
    fields["image"] = torch.ones(1, 4, 4, dtype=torch.long)
    assert shapes_of(fields, batched=False) == {"x": (1, 4)}
    assert shapes_of(fields, batched=True) == {"x": (4, 1)}
    assert grids_of(fields, batched=True)["x",].tolist() == [[5], [6], [7], [8]]


def test_a_very_long_column_is_cut_short():
    assert shapes_of({"x": np.ones(65_537, int)}) == {"x": (65_536, 1)}
