"""One field of tokens, row by row, with its mask, labels and positions."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from course_utils.diagnosis.tokens.runs import at_the_ends, padding_by_mask, padding_by_runs
from course_utils.nested import FieldPath

IGNORED = -100  # The label that PyTorch's losses leave out.
MOSTLY = 0.8  # What holds for this share of rows is their rule, and the others are exceptions.
FEWEST_AGREEING = 6  # Fewer rows may agree by chance.
FEWEST_ROWS = 2  # That show a fault. One odd row may be the data's own.
FEWEST_LABELS = 2  # One label may equal some id by chance.
NEAR_STEPS = (0, 1, -1, 2)


def usual(values: Iterable[Any]) -> Any:
    """The value that nearly all of these are, or None."""
    counts = Counter(values)
    if counts.total() < FEWEST_AGREEING:
        return None
    [(value, count)] = counts.most_common(1)
    return value if count >= MOSTLY * counts.total() else None


@dataclass(frozen=True)
class Row:
    """One sequence. Labels that a loss mask leaves out are given as `IGNORED`."""

    index: Any
    batch: int
    ids: np.ndarray
    hidden: np.ndarray | None
    labels: np.ndarray | None
    positions: np.ndarray | None


@dataclass(frozen=True)
class Text:
    """The rows of one field, and what their names promise.

    Args:
        path: The field of ids.
        rows: Every row that was seen.
        mask: The field that says which places are padding: a mask, or the rows' lengths.
        labels: The field of labels.
        for_transformers: Whether the names are those that transformers' models take. Other names
            go with a loss of one's own, which may shift labels and ignore padding in any way.
        for_a_decoder: Whether these are the inputs of an encoder-decoder model's decoder.
        has_boundaries: Whether some other field gives lengths or the limits of documents.
    """

    path: FieldPath
    rows: list[Row]
    mask: FieldPath | None
    labels: FieldPath | None
    for_transformers: bool
    for_a_decoder: bool
    has_boundaries: bool

    @cached_property
    def pad(self) -> int | None:
        """The padding token, if any is seen."""
        ids = [row.ids for row in self.rows]
        hidden = [row.hidden for row in self.rows if row.hidden is not None]
        by_mask = padding_by_mask(ids, hidden) if hidden else None
        return padding_by_runs(ids) if by_mask is None else by_mask

    def filled(self, row: Row) -> np.ndarray:
        """The places at the row's ends that hold the padding token."""
        return at_the_ends(row.ids == self.pad)

    def padding(self, row: Row) -> np.ndarray:
        """The places that are padding: the mask has the last word, where there is one."""
        return self.filled(row) if row.hidden is None else row.hidden

    def real(self, row: Row) -> np.ndarray:
        """The row's ids without padding."""
        return row.ids[~self.padding(row)]

    @cached_property
    def labelled(self) -> list[tuple[Row, np.ndarray]]:
        """Each row that is not all padding, with its labels."""
        pairs = [(row, row.labels) for row in self.rows if row.labels is not None]
        return [(row, labels) for row, labels in pairs if not self.padding(row).all()]

    @cached_property
    def has_a_label_for_each_place(self) -> bool:
        """An encoder-decoder's labels have a width of their own, in some batches at least."""
        widths_agree = [len(labels) == len(row.ids) for row, labels in self.labelled]
        return bool(widths_agree) and all(widths_agree)

    def scored(self, labels: np.ndarray) -> np.ndarray:
        """The places whose label is a token, and neither ignored nor padding."""
        return np.flatnonzero((labels >= 0) & (labels != self.pad))

    def _step(self, row: Row, labels: np.ndarray) -> int | None:
        places = self.scored(labels)
        spare = int(self.padding(row).sum())  # Padding on the other side moves a row this far.
        for step in (*NEAR_STEPS, spare, -spare):
            within = places[(places + step >= 0) & (places + step < len(row.ids))]
            within = within[row.ids[within + step] != self.pad]
            is_enough = len(within) >= max(FEWEST_LABELS, len(places) - max(NEAR_STEPS))
            if is_enough and (labels[within] == row.ids[within + step]).all():
                return step
        return None

    @cached_property
    def steps(self) -> list[tuple[Row, int]]:
        """Where labels are copies of the ids: each row, and how far ahead its labels look."""
        if not self.has_a_label_for_each_place:
            return []
        tried = []
        for row, labels in self.labelled:
            if len(self.scored(labels)) >= FEWEST_LABELS:
                tried.append((row, self._step(row, labels)))
        found = [(row, step) for row, step in tried if step is not None]
        return found if len(found) >= max(FEWEST_AGREEING, MOSTLY * len(tried)) else []

    @cached_property
    def step(self) -> int | None:
        """0 if each label is its own id, 1 if it is the next, and None if there is no such rule."""
        return usual(step for _, step in self.steps)
