"""Labels that are out of step with their ids, or that score the wrong places."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.report import Finding
from course_utils.diagnosis.rules.phrases import Fault, field, which
from course_utils.diagnosis.rules.registry import ENOUGH, rule
from course_utils.diagnosis.tokens import FEWEST_ROWS, IGNORED, MOSTLY, Row, Text, texts_of, usual
from course_utils.diagnosis.tokens.runs import HALF, LONG_RUN, leading, padding_by_runs

MOST_TAGS = 64  # Labels that stay below this are classes, and not words.
SPARSE = 0.5  # A masked language model is scored on less than this share of a text.
MASKED = 0.65  # Of the places that it is scored on, at least this share show the mask token.
FAR_BELOW_ZERO = -1000  # Placeholders, as for a picture, are small negative numbers.
OVERFLOWING = 0.25  # Only rare words overflow. With more below zero, these are measurements.
LABELS = ("14", "Labels")


def _all_labels(text: Text) -> np.ndarray:
    return np.concatenate([labels for _, labels in text.labelled])


def _is_sure(text: Text) -> bool:
    """Whether the batch is plainly meant for a transformers model, which computes the loss."""
    return text.for_transformers and text.mask is not None


def _are_tags(text: Text) -> bool:
    return (
        text.has_a_label_for_each_place and not text.steps and _all_labels(text).max() < MOST_TAGS
    )


def _padding_label(text: Text) -> tuple[int | None, list[Row]]:
    """The one label that padding has in place of `IGNORED`, and the rows that show it."""
    if not text.has_a_label_for_each_place:
        label = padding_by_runs([labels for _, labels in text.labelled])
        rows = [row for row, labels in text.labelled if leading(labels[::-1] == label) >= LONG_RUN]
        return (label, rows) if label == text.pad else (None, [])
    at_padding = [(row, labels[text.padding(row) & (labels >= 0)]) for row, labels in text.labelled]
    label = usual(label for _, labels in at_padding for label in labels.tolist())
    if label != text.pad and not _are_tags(text):
        return None, []
    return label, [row for row, labels in at_padding if (labels == label).sum() >= LONG_RUN]


def _padding_is_scored(text: Text) -> Fault | None:
    label, rows = _padding_label(text)
    if label is None or len(rows) < FEWEST_ROWS:
        return None
    uses_ignored = IGNORED in _all_labels(text)
    if not (uses_ignored or text.for_transformers or text.mask):
        return None  # Such a loss is usually told its ignore_index.
    # Taggers often leave padding out by the mask, as a CRF does.
    is_sure = uses_ignored or (_is_sure(text) and not _are_tags(text))
    seen = f"{which(rows)}: padding has the label {label}, so the loss counts it."
    fix = f"Give padding the label {IGNORED}, unless your own loss leaves it out in another way."
    return Fault("warning" if is_sure else "note", seen, fix)


def _other_negative(text: Text) -> Fault | None:
    labels = _all_labels(text)
    others = sorted(set(labels[labels < 0].tolist()) - {IGNORED})
    if not others or not (text.for_transformers or IGNORED in labels):
        return None
    seen = f"Some labels are {others[0]}. The loss ignores only {IGNORED}, and raises for that."
    is_sure = _is_sure(text) or IGNORED in labels
    return Fault("warning" if is_sure else "note", seen, f"Mark them all with {IGNORED}.")


def _impossible_ids(text: Text) -> Fault | None:
    ids = np.concatenate([row.ids for row in text.rows])
    name = field(text.path)
    if IGNORED in ids:
        rows = [row for row in text.rows if IGNORED in row.ids]
        seen = f"{which(rows)}: {name} holds {IGNORED}, which no embedding has."
        return Fault("warning", seen, "Clone the ids before you edit them into labels.")
    fix = "Store the ids in a type that holds the whole vocabulary, and read them as that type."
    if ids.min() < FAR_BELOW_ZERO and len(set(ids[ids < 0])) > LONG_RUN:
        seen = f"Some ids in {name} are negative, such as {ids.min()}, as after an overflow."
        return Fault("warning" if (ids < 0).mean() < OVERFLOWING else "note", seen, fix)
    # A 32-bit id that is read as two of 16 bits has 0 or 1 for its upper half.
    alternating = [row.ids[1::2].max() <= 1 < np.median(row.ids[::2]) for row in text.rows]
    if all(alternating):
        seen = f"Every second id in {name} is 0 or 1, as when wide numbers are read as narrow ones."
        return Fault("warning" if text.for_transformers else "note", seen, fix)
    return None


def _is_masked_model(text: Text) -> bool:
    """Whether one token stands in the ids wherever there is a label to guess."""
    if not text.has_a_label_for_each_place or _are_tags(text):
        return False
    shown = Counter(i for row, labels in text.labelled for i in row.ids[text.scored(labels)])
    shown.pop(text.pad, None)
    real = sum(len(text.real(row)) for row in text.rows)
    is_sparse = shown.total() < SPARSE * real
    return is_sparse and max(shown.values(), default=0) > HALF * shown.total()


def _nothing_scored(text: Text) -> Fault | None:
    # A causal model has no prediction for the first place.
    first = 1 if text.step == 0 else 0
    rows = [row for row, labels in text.labelled if (labels[first:] < 0).all()]
    is_every_row = len(rows) == len(text.labelled)
    if not rows or (not is_every_row and (_is_masked_model(text) or _are_tags(text))):
        return None
    seen = f"{which(rows)}: every label is ignored. A batch of only such rows has a loss of NaN."
    fix = "Shorten the prompt, and not the answer, or leave such samples out."
    if is_every_row:
        fix = "Check how the answer is found in each row."
    # A window that is cut from packed text may well lie inside one prompt.
    is_packed = len({len(text.real(row)) for row in text.rows}) == 1
    return Fault("note" if is_packed and not is_every_row else "warning", seen, fix)


def _shifted(text: Text) -> Fault | None:
    if text.for_a_decoder and text.step == 0:
        seen = f"The labels equal {field(text.path)}, so a decoder that does not shift them copies."
        return Fault("note", seen, "Move the decoder's inputs one place to the right.")
    if text.step == 1 and text.for_transformers and not text.for_a_decoder:
        seen = (
            "Each label is the next token's id. A transformers model shifts the labels itself, and "
            "would learn to predict two tokens ahead."
        )
        fix = "Give labels that are a copy of the ids, unless you compute the loss yourself."
        return Fault("warning" if _is_sure(text) else "note", seen, fix)
    rows = [row for row, step in text.steps if step not in (0, 1)]
    if len(rows) < max(FEWEST_ROWS, len(text.steps) / ENOUGH):
        return None
    seen = f"{which(rows)}: the labels are the ids, but moved to other places."
    fix = "Pad ids and labels on the same side, and add special tokens before you copy the ids."
    return Fault("note" if text.step == 2 and not _is_sure(text) else "warning", seen, fix)


def _of_another_row(text: Text) -> Fault | None:
    if text.steps or not text.has_a_label_for_each_place or _are_tags(text):
        return None
    rows = []
    for row, labels in text.labelled:
        places = text.scored(labels)
        others = [other for other in text.rows if other.batch == row.batch]
        matches = [(other.ids[places] == labels[places]).all() for other in others]
        if len(places) > LONG_RUN and any(matches) and (row.ids[places] != labels[places]).any():
            rows.append(row)
    if len(rows) < max(ENOUGH, HALF * len(text.rows)):
        return None
    seen = f"{which(rows)}: the labels are the ids of another row in the batch."
    return Fault("warning", seen, "Sort or shuffle the samples before you take their fields apart.")


def _label_is_the_mask_token(text: Text) -> Fault | None:
    if not _is_masked_model(text):
        return None
    scored = Counter(label for _, labels in text.labelled for label in labels[text.scored(labels)])
    [(label, count)] = scored.most_common(1)
    is_copied = all((labels == row.ids)[labels == label].all() for row, labels in text.labelled)
    is_scattered = usual(text.real(row)[-1] for row, _ in text.labelled) != label
    if count < max(ENOUGH, MASKED * scored.total()) or not is_copied:
        return None
    seen = f"Most labels are {label}, the very id that stands in their place."
    fix = "Copy the labels from the ids before any token is masked."
    return Fault("warning", seen, fix) if is_scattered else None


def _tags_of_words(text: Text) -> Fault | None:
    """Tags fill the first places without a gap, and then stop short by a different number."""
    if not _are_tags(text):
        return None
    shortfalls = []
    for row, labels in text.labelled:
        is_tagged = labels[~text.padding(row)] >= 0
        if is_tagged.sum() == leading(is_tagged) > 0:
            shortfalls.append(int((~is_tagged).sum()))
    if len(shortfalls) < MOSTLY * len(text.labelled) or not any(shortfalls):
        return None
    seen = "The tags begin at the first token, and stop before the text does."
    fix = f"Place each word's tag by word_ids(), with {IGNORED} for the special tokens."
    return Fault("note", seen, fix)


CHECKS = (
    _other_negative,
    _nothing_scored,
    _shifted,
    _of_another_row,
    _label_is_the_mask_token,
    _tags_of_words,
)


@rule("token-labels", "padding", needs=ENOUGH)
def token_labels(evidence: Evidence) -> Iterator[Finding]:
    """Labels from which a model learns something other than was meant."""
    for text in texts_of(evidence):
        fault = _impossible_ids(text)
        if fault:
            yield Finding("token-labels", *fault)
        if fault or not text.labelled:
            continue
        for check in CHECKS:
            fault = check(text)
            if fault:
                yield Finding("token-labels", *fault)
        fault = _padding_is_scored(text)
        if fault:
            yield Finding("padding", *fault, section=LABELS)
