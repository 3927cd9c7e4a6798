"""Ids, mask and positions that disagree about which places are real."""

from collections.abc import Iterator

import numpy as np

from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.report import Finding
from course_utils.diagnosis.rules.phrases import Fault, field, which
from course_utils.diagnosis.rules.registry import ENOUGH, rule
from course_utils.diagnosis.tokens import FEWEST_ROWS, MOSTLY, Row, Text, texts_of, usual
from course_utils.diagnosis.tokens.runs import LONG_RUN, at_the_ends, leading, runs_inside

FEWEST_HOLES = 3
BY_LENGTH = (
    "Go by each row's own length, and not by comparing ids. A mask has 1 for every real token and "
    "0 for what was added, on the side where it was added."
)


def _masked(text: Text) -> list[tuple[Row, np.ndarray]]:
    """Each row that is not all padding, with the places that its mask hides."""
    pairs = [(row, row.hidden) for row in text.rows if row.hidden is not None]
    return [(row, hidden) for row, hidden in pairs if not text.filled(row).all()]


def _severity(text: Text) -> str:
    return "warning" if text.for_transformers else "note"


def _attended(text: Text) -> Fault | None:
    rows = []
    for row, hidden in _masked(text):
        is_pad = row.ids == text.pad
        shown = text.filled(row) & ~hidden
        on_the_left = int(shown[: leading(is_pad)].sum())
        if max(on_the_left, int(shown.sum()) - on_the_left) >= LONG_RUN:
            rows.append(row)
    if len(rows) < FEWEST_ROWS or text.mask is None:
        return None
    seen = f"{which(rows)}: id {text.pad} is padding, and {field(text.mask)} marks it as real."
    if all(hidden[~text.filled(row)].all() for row, hidden in _masked(text)):
        seen += " The mask is the wrong way round: it hides every real token."
        return Fault(_severity(text), seen, BY_LENGTH)
    return Fault("warning", seen, BY_LENGTH)


def _one_too_long(text: Text) -> Fault | None:
    """Full rows end in the end token, and padded ones in that token and one of padding."""
    full = [row for row in text.rows if not text.filled(row).any()]
    end = usual(row.ids[-1] for row in full)
    padded = [row for row, hidden in _masked(text) if hidden[-1]]
    ending = usual(tuple(text.real(row)[-2:]) for row in padded)
    if ending != (end, text.pad):
        return None
    seen = f"{which(padded)}: the mask is one too long, and marks the first padding as real."
    return Fault("warning", seen, BY_LENGTH)


def _holes(text: Text) -> Fault | None:
    """Single places of one id that are hidden in the middle of a text."""
    runs = [(row, *run) for row, hidden in _masked(text) for run in runs_inside(hidden)]
    single = [(row, int(row.ids[place])) for row, place, length in runs if length == 1]
    tokens = {token for _, token in single}
    if len(single) < max(FEWEST_HOLES, MOSTLY * len(runs)) or len(tokens) > 1:
        return None
    rows = [row for row, _ in single]
    seen = f"{which(rows)}: the mask hides id {tokens.pop()} in the middle of the text."
    return Fault(_severity(text), seen, BY_LENGTH)


def _hidden(text: Text) -> Fault | None:
    # Where labels look one ahead, the last token has nothing to predict, and may be hidden.
    allowed = 1 if text.step == 1 else 0
    rows = []
    for row, hidden in _masked(text):
        if (at_the_ends(hidden) & (row.ids != text.pad)).sum() > allowed:
            rows.append(row)
    if len(rows) < max(FEWEST_ROWS, len(text.rows) / ENOUGH) or text.mask is None:
        return None
    seen = f"{which(rows)}: {field(text.mask)} hides tokens that are not padding."
    # With no padding token, rows may have been filled with whatever was at hand.
    return Fault("note" if text.pad is None else _severity(text), seen, BY_LENGTH)


def _answer_follows_padding(text: Text) -> Fault | None:
    rows = []
    for row, labels in text.labelled if text.step == 0 else []:
        runs = runs_inside(text.padding(row))
        if any(labels[place + length] >= 0 for place, length in runs if length > 1):
            rows.append(row)
    if len(rows) < max(FEWEST_ROWS, len(text.rows) / ENOUGH):
        return None
    seen = f"{which(rows)}: padding lies just before the answer, which is predicted from it."
    return Fault(_severity(text), seen, "Join prompt and answer first, and pad afterwards.")


def _no_mask(text: Text) -> Fault | None:
    if text.mask or text.pad is None or text.has_boundaries or text.for_a_decoder:
        return None
    is_on_the_right = not any(text.filled(row)[:LONG_RUN].all() for row in text.rows)
    if not text.for_transformers or (is_on_the_right and text.steps):
        return None  # A causal model never looks at what comes after a token.
    seen = f"Rows of {field(text.path)} are padded with id {text.pad}, and there is no mask."
    fix = "Unless the model makes a mask of its own, give it an attention_mask."
    return Fault("note", seen, fix)


def _real_positions(text: Text) -> list[tuple[Row, np.ndarray]]:
    pairs = [(row, row.positions) for row in text.rows if row.positions is not None]
    pairs = [(row, positions[~text.padding(row)]) for row, positions in pairs]
    return [(row, positions) for row, positions in pairs if len(positions)]


def _start_token(text: Text) -> int | None:
    return usual(text.real(row)[0] for row, _ in _real_positions(text))


def _positions_count_padding(text: Text) -> Fault | None:
    rows = []
    for row, positions in _real_positions(text):
        on_the_left = leading(text.padding(row))
        if on_the_left >= LONG_RUN and positions[0] == on_the_left:
            rows.append(row)
    if len(rows) < max(FEWEST_ROWS, len(text.rows) / ENOUGH):
        return None
    seen = f"{which(rows)}: the positions count the padding on the left, so texts start late."
    fix = "Count only real tokens: (attention_mask.cumsum(1) - 1).clamp(min=0)."
    return Fault("warning", seen, fix)


def _positions_beside_documents(text: Text) -> Fault | None:
    """Packed documents each begin with the start token. Positions must begin again just there."""
    start = _start_token(text)
    rows = []
    for row, positions in _real_positions(text):
        restarts = np.flatnonzero(np.diff(positions) < 0) + 1
        starts = np.flatnonzero(text.real(row)[1:] == start) + 1
        if len(restarts) and len(starts) and not np.isin(restarts, starts).any():
            rows.append(row)
    if len(rows) < MOSTLY * len(text.rows):
        return None
    seen = f"{which(rows)}: the positions begin again, but not at the start token, id {start}."
    return Fault("warning", seen, "Number each document from 0, with its special tokens.")


def _positions_run_on(text: Text) -> Fault | None:
    """The labels keep packed documents apart, and the positions do not."""
    start = _start_token(text)
    rows = []
    for row, positions in _real_positions(text):
        if row.labels is None or text.step != 0 or (np.diff(positions) < 0).any():
            return None
        at_starts = row.labels[~text.padding(row)][text.real(row) == start]
        if len(at_starts) > 1 and (at_starts < 0).all():
            rows.append(row)
    if len(rows) < MOSTLY * len(text.rows):
        return None
    seen = f"{which(rows)}: several documents share a row, and the positions run on through them."
    return Fault("note", seen, "To keep documents apart, number each one's positions from 0.")


def _packed_under_a_mask(text: Text) -> Fault | None:
    packed = [row for row, positions in _real_positions(text) if (np.diff(positions) < 0).any()]
    if not (packed and text.mask and text.for_transformers) or text.has_boundaries:
        return None
    seen = (
        f"{which(packed)}: documents are packed into one row, and {field(text.mask)} lets each "
        "attend to those before it."
    )
    fix = "To keep them apart, pass position_ids and no attention_mask."
    return Fault("note", seen, fix)


MASK_CHECKS = (_attended, _one_too_long, _holes, _hidden, _answer_follows_padding, _no_mask)
POSITION_CHECKS = (
    _positions_count_padding,
    _positions_beside_documents,
    _positions_run_on,
    _packed_under_a_mask,
)


@rule("padding", needs=ENOUGH)
def padding(evidence: Evidence) -> Iterator[Finding]:
    """Padding that is taken for text, and text that is taken for padding."""
    for text in texts_of(evidence):
        for checks in (MASK_CHECKS, POSITION_CHECKS):
            faults = (check(text) for check in checks)
            fault = next(filter(None, faults), None)  # The others would be the same cause again.
            if fault:
                yield Finding("padding", *fault)
