"""The tokens that begin and end a text, which are known by standing there in nearly every row."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.report import Finding
from course_utils.diagnosis.rules.phrases import Fault, field
from course_utils.diagnosis.rules.registry import ENOUGH, rule
from course_utils.diagnosis.tokens import IGNORED, Row, Text, texts_of, usual
from course_utils.diagnosis.tokens.runs import leading

FEWEST_BATCHES = 3
FEWEST_EXACT = 3  # Rows whose labels begin just after a marker, to show that it closes prompts.
LONGEST_CLOSING = 4  # Tokens, as in "Assistant", ":" and a line break.
MARKED = 0.9  # A marker is in this share of rows.
OFTEN = 0.25  # A model learns from a flaw in this share of rows.
NEVER_STOPS = "so a model never learns to stop."
BY_PLACE = (
    f"Set labels to {IGNORED} by place, where padding was added, and not by id. Or pad with a "
    "token other than the end token."
)


def _doubled(text: Text) -> Fault | None:
    rows = [text.real(row).tolist() for row in text.rows]
    rows = [ids for ids in rows if len(ids) > 2]
    for side, severity, order in (("start", "warning", 1), ("end", "note", -1)):
        ends = [ids[::order][:3] for ids in rows]
        token = usual(first if first == second != third else None for first, second, third in ends)
        if token is not None:
            seen = f"Rows of {field(text.path)} have their {side} token, id {token}, twice."
            fix = "If a template adds special tokens, tokenize with add_special_tokens=False."
            # A model of one's own may need two to fill its first window.
            return Fault(severity if text.for_transformers else "note", seen, fix)
    return None


def _whole_rows(text: Text) -> list[tuple[Row, np.ndarray]]:
    """The rows that have some label, and are too short to have been cut."""
    longest = max(len(text.real(row)) for row in text.rows)
    pairs = [(row, labels) for row, labels in text.labelled if len(text.scored(labels))]
    return [(row, labels) for row, labels in pairs if len(text.real(row)) < longest]


def _is_ever_a_label(text: Text, token: int) -> bool:
    """Beyond the first real place, which a causal model does not predict."""
    predicted = (labels[leading(text.padding(row)) + 1 :] for row, labels in text.labelled)
    return any(token in labels for labels in predicted)


def _end_is_ignored(text: Text) -> Fault | None:
    whole = _whole_rows(text)
    end = usual(text.real(row)[-1] for row, _ in whole)
    if end is None or _is_ever_a_label(text, end):
        return None
    # A chat template may close with a line break, after an end of turn that is scored.
    tails = []
    for row, labels in whole:
        last = text.scored(labels)[-1]
        tails.append(tuple(row.ids[last:][~text.padding(row)[last:]]))
    if end != text.pad and usual(tails) is not None:
        return None
    seen = f"Texts end with id {end}, and that is never a label, {NEVER_STOPS}"
    if end == text.pad:
        return Fault("warning", f"{seen} It is also the padding.", BY_PLACE)
    return Fault("warning", seen, "Score the whole answer, up to and with its end token.")


def _end_is_taken_for_padding(text: Text) -> Fault | None:
    """Padding to the longest row leaves that row none. If it has just one, that is its end."""
    if text.pad is None or _is_ever_a_label(text, text.pad):
        return None
    runs = defaultdict(list)
    for row in text.rows:
        runs[row.batch].append(leading(row.ids[::-1] == text.pad))
    shortest = [min(lengths) for lengths in runs.values()]
    widths = {len(row.ids) for row in text.rows}
    if len(shortest) < FEWEST_BATCHES or set(shortest) != {1} or len(widths) == 1:
        return None
    seen = f"Id {text.pad} both ends a text and pads it. It is never a label, {NEVER_STOPS}"
    return Fault("warning", seen, BY_PLACE)


def _last_label(labels: np.ndarray) -> int:
    return int(labels[labels >= 0][-1])


def _no_end(text: Text) -> Fault | None:
    last_labels = [_last_label(labels) for _, labels in _whole_rows(text)]
    end = usual(last_labels)
    if len(last_labels) < ENOUGH:
        return None
    if end is None:
        seen = f"The labels end with no one token, {NEVER_STOPS}"
        return Fault("note", seen, f"Add an end token to each text. {BY_PLACE}")
    scored = [labels for _, labels in text.labelled if len(text.scored(labels))]
    cut = sum(_last_label(labels) != end for labels in scored)
    if cut < OFTEN * len(scored):
        return None
    seen = f"{cut} of {len(scored)} rows are cut before their end token, id {end}."
    return Fault("note", seen, "Allow longer rows, shorten the prompts, or leave such rows out.")


def _answer_starts_late(text: Text) -> Fault | None:
    """A prompt closes with a fixed token. Here that comes two places before the first label."""
    before = []
    for row, labels in _whole_rows(text):
        first = text.scored(labels)[0]
        if first - leading(text.padding(row)) > 2:
            before.append(row.ids[first - 2 : first].tolist())
    closing = usual(earlier for earlier, _ in before)
    if closing is None or usual(later for _, later in before) is not None:
        return None
    seen = f"Prompts seem to close with id {closing}, and the token after that is not scored."
    fix = "Count the prompt's tokens as they stand in the row, without an end token of its own."
    return Fault("note", seen, fix)


def _markers(text: Text) -> list[int]:
    """The tokens that a template puts once into nearly every row."""
    rows_with_one: Counter[int] = Counter()
    for row in text.rows:
        tokens, counts = np.unique(text.real(row)[1:-1], return_counts=True)
        rows_with_one.update(tokens[counts == 1].tolist())
    return [token for token, rows in rows_with_one.items() if rows >= MARKED * len(text.rows)]


def _prompt_partly_scored(text: Text) -> Fault | None:
    """Labels begin just after a marker in some rows, and before it in others."""
    whole = _whole_rows(text)
    for marker in _markers(text):
        gaps = []
        for row, labels in whole:
            gaps += (text.scored(labels)[0] - np.flatnonzero(row.ids == marker)[:1]).tolist()
        early = sum(gap <= 0 for gap in gaps)
        latest = max(gaps, default=0)
        closes_prompts = 0 < latest <= LONGEST_CLOSING and gaps.count(latest) >= FEWEST_EXACT
        if closes_prompts and early >= OFTEN * len(gaps):
            seen = f"Prompts close with id {marker}. In {early} of {len(gaps)} rows it is scored."
            fix = "Mask each prompt before you pad, by its length as it stands in the row."
            return Fault("warning", seen, fix)
    return None


def _are_words(text: Text) -> bool:
    """Whether labels of their own width are a text for a decoder to write."""
    return text.for_transformers and not text.has_a_label_for_each_place


def _ending(text: Text) -> Fault | None:
    if text.step == 0:
        return _end_is_ignored(text) or _end_is_taken_for_padding(text) or _no_end(text)
    if text.step == 1 and text.for_transformers:
        return _end_is_taken_for_padding(text)
    return _no_end(text) if _are_words(text) else None


@rule("token-labels", needs=ENOUGH)
def special_tokens(evidence: Evidence) -> Iterator[Finding]:
    """A start token that comes twice, and an answer whose first or last token is never learnt."""
    for text in texts_of(evidence):
        faults = [_doubled(text), _ending(text)]
        if text.step == 0:
            faults.append(_answer_starts_late(text) or _prompt_partly_scored(text))
        for fault in filter(None, faults):
            yield Finding("token-labels", *fault)
