"""Find the mask, labels and positions that go with a field of tokens."""

import re
from collections.abc import Iterator

import numpy as np

from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.parts import Collation
from course_utils.diagnosis.tokens.runs import at_the_ends, padding_by_mask, padding_by_runs
from course_utils.diagnosis.tokens.text import IGNORED, Row, Text
from course_utils.nested import FieldPath

# What is left of a name without these words is its stem, as in chosen_input_ids, chosen_labels.
_IDS = r"input_ids|token_ids|tokens|inputs?|ids|^x$"
_ATTENTION = r"attention_masks?"
_KEY_PADDING = r"key_padding_mask"
_SOME_MASK = r"(attn_|pad_|padding_|input_)?masks?"
_LABELS = r"(lm_|ner_)?(labels?|targets?|tags)(_ids)?|^y$"
_LOSS_MASK = r"(loss|labels?|completion|assistant|response)_(masks?|weights?)"
_POSITIONS = r"position_ids|positions|input_pos"
_LENGTHS = r"(seq_|input_|valid_)?(lengths?|lens?)"
_BOUNDARIES = r"len|segment|doc|seq_idx|offset|block"
_PLAIN_STEMS = ("", "mlm", "masked", "token")
SURE = 0.9  # A field of doubtful name is the padding mask if this share of what it hides is one id.


def _stem(path: FieldPath, words: str) -> str | None:
    """The name without `words`, or None if they are not in it."""
    if not path or not isinstance(path[-1], str):
        return None
    stem, count = re.subn(rf"(^|_)({words})($|_)", "", path[-1].lower(), count=1)
    return stem if count else None


class _Fields:
    """The fields beside one field of tokens, in the batches that have it."""

    def __init__(self, path: FieldPath, batches: list[Collation], is_alone: bool) -> None:
        self.is_alone = is_alone  # With no other field of tokens, any mask or labels are its own.
        self.path = path
        self.batches = batches
        self.stem = _stem(path, _IDS)
        self.beside: list[FieldPath] = []
        self.columns: list[FieldPath] = []  # One number for each row.
        for other in batches[0].grids:
            is_in_all = all(other in batch.grids for batch in batches)
            if other != path and other[:-1] == path[:-1] and is_in_all:
                is_a_column = batches[0].grids[other].shape[1] == 1
                (self.columns if is_a_column else self.beside).append(other)
        self.unnamed = [other for other in self.beside if isinstance(other[-1], int)]

    def rows(self, path: FieldPath) -> list[np.ndarray]:
        return [row for batch in self.batches for row in batch.grids[path]]

    def fits(self, other: FieldPath) -> bool:
        """Whether it has the shape of the ids in every batch."""
        return all(b.grids[other].shape == b.grids[self.path].shape for b in self.batches)

    def is_binary(self, other: FieldPath) -> bool:
        return all(np.isin(batch.grids[other], (0, 1)).all() for batch in self.batches)

    def named(self, words: str, among: list[FieldPath] | None = None) -> list[FieldPath]:
        """The fields that have `words` in their name, and belong to these tokens."""
        stem = str(self.path[-1:] and self.path[-1]) if self.stem is None else self.stem
        stems = {other: _stem(other, words) for other in (self.beside if among is None else among)}
        found = [other for other in stems if stems[other] == stem]
        if self.is_alone or (stem == "decoder" and words == _LABELS):
            found += [other for other in stems if stems[other] in _PLAIN_STEMS]
        return found

    def fitting(self, words: str) -> FieldPath | None:
        return next((other for other in self.named(words) if self.fits(other)), None)

    def _hides_only_padding(self, hidden: list[np.ndarray]) -> bool:
        ids = self.rows(self.path)
        pad = padding_by_mask(ids, hidden)
        covered = np.concatenate([row[flags] for row, flags in zip(ids, hidden, strict=True)])
        return pad is not None and bool((covered == pad).mean() >= SURE)

    def mask(self) -> tuple[FieldPath | None, int]:
        """The padding mask, and the value that it has at padding."""
        for words, at_padding in ((_ATTENTION, 0), (_KEY_PADDING, 1)):
            mask = self.fitting(words)
            if mask:
                return mask, at_padding
        # Other names go either way round, or mean something else. Their values must tell.
        doubtful = self.named(_SOME_MASK) + self.unnamed
        doubtful = [other for other in doubtful if self.fits(other) and self.is_binary(other)]
        for other in doubtful:
            for at_padding in (0, 1):
                if self._hides_only_padding([row == at_padding for row in self.rows(other)]):
                    return other, at_padding
        all_ones = (other for other in doubtful if all(row.all() for row in self.rows(other)))
        return next(all_ones, None), 0

    def labels(self) -> FieldPath | None:
        """Where a batch has the decoder's inputs, the labels go with those."""
        if any(_stem(other, _IDS) == "decoder" for other in self.beside):
            return None
        found = self.named(_LABELS)
        found += [other for other in self.unnamed if not self.is_binary(other)]
        for other in found:
            if len(self.rows(other)) == len(self.rows(self.path)):
                return other
        return None

    def lengths(self) -> tuple[FieldPath | None, list[np.ndarray]]:
        """The field that gives each row's length, and the places that it leaves out."""
        ids = self.rows(self.path)
        pad = padding_by_runs(ids)
        if pad is None:
            return None, []
        seen = [len(row) - int(at_the_ends(row == pad).sum()) for row in ids]
        named = self.named(_LENGTHS, self.columns)
        for other in named + [other for other in self.columns if isinstance(other[-1], int)]:
            lengths = [int(length) for (length,) in self.rows(other)]
            # Without a name, they must at least be the rows' lengths in some order.
            if len(lengths) != len(ids) or not (other in named or sorted(lengths) == sorted(seen)):
                continue
            on_the_left = sum(row[0] == pad for row in ids) > sum(row[-1] == pad for row in ids)
            order = -1 if on_the_left else 1
            pairs = zip(ids, lengths, strict=True)
            return other, [np.arange(len(row))[::order] >= length for row, length in pairs]
        return None, []

    def has_boundaries(self) -> bool:
        """Whether lengths or document numbers are given, by name or as a mask that counts."""
        names = [str(other[-1]) for other in self.batches[0].batch if other]
        mask = self.fitting(_ATTENTION)
        counts = mask is not None and not self.is_binary(mask)
        has_wide_mask = mask is None and any("mask" in name for name in names)
        return counts or has_wide_mask or any(re.search(_BOUNDARIES, name) for name in names)


def _indices(batch: Collation, count: int) -> list[object]:
    """The sample that each row came from, as far as that is known."""
    indices = [sample.index for sample in batch.delivered]
    if len(indices) == count:
        return indices
    first = batch.samples[0].index if batch.samples else 0
    return [f"{first} or another in its batch"] * count


def _text(path: FieldPath, batches: list[Collation], is_alone: bool) -> Text:
    fields = _Fields(path, batches, is_alone)
    mask, at_padding = fields.mask()
    if mask:
        left_out = [row == at_padding for row in fields.rows(mask)]
    else:
        mask, left_out = fields.lengths()
    labels = fields.labels()
    loss_mask = fields.fitting(_LOSS_MASK) if labels and fields.fits(labels) else None
    positions = fields.fitting(_POSITIONS)

    rows: list[Row] = []
    for number, batch in enumerate(batches):
        grids = batch.grids
        for at, index in enumerate(_indices(batch, len(grids[path]))):
            targets = grids[labels][at] if labels and at < len(grids[labels]) else None
            if loss_mask and targets is not None:
                targets = np.where(grids[loss_mask][at] == 0, IGNORED, targets)
            hidden = left_out[len(rows)] if mask else None
            places = grids[positions][at] if positions else None
            rows.append(Row(index, number, grids[path][at], hidden, targets, places))

    has_usual_labels = labels is None or _stem(labels, "labels") in ("", fields.stem)
    for_transformers = _stem(path, "input_ids") is not None and has_usual_labels and not loss_mask
    for_a_decoder = fields.stem == "decoder"
    return Text(path, rows, mask, labels, for_transformers, for_a_decoder, fields.has_boundaries())


def texts_of(evidence: Evidence) -> Iterator[Text]:
    """A `Text` for each field whose role is tokens."""
    paths = evidence.fields("tokens")
    for path in paths:
        batches = [batch for batch in evidence.judged if path in batch.grids]
        # Texts that are joined end to end, as for an EmbeddingBag, make a column and have no rows.
        batches = [batch for batch in batches if batch.grids[path].shape[1] > 1]
        if batches:
            yield _text(path, batches, is_alone=len(paths) == 1)
