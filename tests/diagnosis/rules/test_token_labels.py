import pytest
import torch

from course_utils.diagnosis.rules import token_labels
from tests.diagnosis.rules.building import observe, only
from tests.diagnosis.tokens.spelling import (
    NO_MASK,
    OWN_LOSS,
    RAGGED,
    batches_of,
    row,
    tells,
    text_of,
)

SOUND = row("<a:bc>__", "...bc>..")
COPIED = [row(ids, ids) for ids in RAGGED]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([row("abcd", [0, 1, 63, -100])], True),
        ([row("abcd", [0, 1, 64, -100])], False),
        ([row("abcd", "012")], False),
        ([row("4567", "4567")] * 6, False),  # A small alphabet.
    ],
)
def test_tags_are_a_class_below_64_for_each_place(rows, expected):
    assert token_labels._are_tags(text_of(rows)) == expected


def targets(*labels):
    """Rows whose labels have a width of their own."""
    return [row("<abcdefg>___", one) for one in labels]


@pytest.mark.parametrize(
    ("rows", "given", "words"),
    [
        (COPIED[:2], {}, "warning: Samples 0, 1: padding has the label 0, so the loss counts it."),
        ([row("<a>______", "<a>______")], {}, None),
        ([row("<a>__", "<a>__")] * 3, {}, None),
        ([row("<a>___", "<a>xxx")] * 2, {}, None),
        ([SOUND] * 6, {}, None),
        # It is sure only where the loss is known, or ignores something else.
        (COPIED, OWN_LOSS, "note"),
        (COPIED, NO_MASK, "note"),
        (COPIED, OWN_LOSS | NO_MASK, None),
        ([*COPIED, SOUND], OWN_LOSS | NO_MASK, "warning"),
        ([*COPIED, *[SOUND] * 3], {}, "warning: Samples 0, 1, 2: "),
        ([row("<a>___", "010555")] * 2, {}, "note: Samples 0, 1: padding has the label 5"),
        ([row("<a>___", ".1.555")] * 2, {}, "warning"),
        ([row("<a>___", "010123")] * 2, {}, None),
        (targets("<abcd>__", *RAGGED), {}, "warning: Samples 1, 2, 3: padding has the label 0"),
        (targets("<abc>xxx", "<de>xxxx", "<f>xxxxx"), {}, None),
        (targets(*RAGGED), NO_MASK, None),
    ],
)
def test_padding_that_has_a_label_in_three_places_of_two_rows(rows, given, words):
    assert tells(token_labels._padding_is_scored(text_of(rows, **given)), words)


@pytest.mark.parametrize(
    ("labels", "given", "words"),
    [
        ("!!c>", {}, "warning: Some labels are -1. The loss ignores only -100"),
        ("!!c>", NO_MASK, "note"),
        ("!!c>", OWN_LOSS, None),
        ("!.c>", OWN_LOSS, "warning: Some labels are -1."),
        ("0.c>", {}, None),
    ],
)
def test_negative_labels_that_the_loss_does_not_ignore(labels, given, words):
    assert tells(token_labels._other_negative(text_of([row("<bc>", labels)], **given)), words)


@pytest.mark.parametrize(
    ("rows", "given", "words"),
    [
        (["<ab>", "<a.."], {}, "warning: Sample 1: field `input_ids` holds -100"),
        ([[-1001, -3, -2, -1] + [9] * 13], {}, "warning: Some ids in field `input_ids` are neg"),
        ([[-1001, -3, -2, -1] + [9] * 12], {}, "note: Some ids in field `input_ids` are negative"),
        ([[-1001, -3, -2, -1] + [0] * 13], {}, "warning"),
        ([[-1001, -3, -2, -1] + [9] * 12], {}, "such as -1001,"),
        ([[-1000, -3, -2, -1] + [9] * 13], {}, None),
        ([[-1001, -3, -2, -2, 0] + [9] * 13], {}, None),
        (["212020"], {}, "warning: Every second id in field `input_ids` is 0 or 1"),
        (["212020"], OWN_LOSS, "note"),
        (["a0b0c0d0", "00a0b0"], {}, "Every second id"),
        (["a0b2c0"], {}, None),
        (["1110a0"], {}, None),
        (["a0b0c0", "abcdef"], {}, None),
    ],
)
def test_ids_that_no_vocabulary_has(rows, given, words):
    assert tells(token_labels._impossible_ids(text_of(map(row, rows), **given)), words)


@pytest.mark.parametrize(
    ("ids", "labels", "expected"),
    [
        ("<#c#>", ".b.d.", True),
        ("<##>", ".bc.", False),
        ("<##>___", ".bc....", False),
        ("<##d#fghij>", ".bcdef.....", True),
        ("<##defghij>", ".bcde......", False),
        ("<#c#>___", ".b.d.xxx", True),
        ("<#c#>", ".....", False),
        ("<#c#>", ".1.2.", False),
        ("<#c#>", ".b.d", False),
    ],
)
def test_a_masked_model_scores_under_half_a_text_and_mostly_at_one_id(ids, labels, expected):
    assert token_labels._is_masked_model(text_of([row(ids, labels)])) == expected


IGNORED = row("<abcdef>", "........")
FIRST_ONLY = row("<abcdef>", "<.......")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([SOUND], None),
        ([SOUND, IGNORED], "warning: Sample 1: every label is ignored."),
        ([SOUND, IGNORED], "Shorten the prompt"),
        ([IGNORED] * 2, "warning"),
        ([IGNORED] * 2, "Check how the answer is found"),
        ([row("<abcdef>", "....def>"), IGNORED], "note"),
        ([row("<a#cdef>", "..b....."), IGNORED], None),
        ([row("<abcdef>", ".010010."), IGNORED], None),
        ([SOUND, row("<abcdef>", ".0......")], None),
        # A causal model has no prediction for the first place.
        ([FIRST_ONLY] + [SOUND] * 6, "warning: Sample 0: "),
        ([row("<abcdef>", ".a......")] + [SOUND] * 6, None),
        ([FIRST_ONLY] + [row("<a:bc>__", "..bc>...")] * 6, None),
    ],
)
def test_rows_with_nothing_to_learn(rows, words):
    assert tells(token_labels._nothing_scored(text_of(rows)), words)


SAME = row("<abcde>", "<abcde>")
NEXT = row("<abcde>", "abcde>.")
TWO_AHEAD = row("<abcde>", "bcde>..")
BEHIND = row("<abcde>", ".<abcde")
DECODER = {"for_a_decoder": True}


@pytest.mark.parametrize(
    ("rows", "given", "words"),
    [
        ([SAME] * 6, {}, None),
        ([SAME] * 6, DECODER, "note: The labels equal field `input_ids`"),
        ([NEXT] * 6, DECODER, None),
        ([NEXT] * 6, OWN_LOSS, None),
        ([NEXT] * 6, {}, "warning: Each label is the next token's id."),
        ([NEXT] * 6, NO_MASK, "note: Each label is the next token's id."),
        ([TWO_AHEAD] * 6, {}, "warning"),
        ([TWO_AHEAD] * 6, OWN_LOSS, "note"),
        ([BEHIND] * 6, OWN_LOSS, "warning"),
        ([BEHIND] * 2 + [SAME] * 14, {}, "warning: Samples 0, 1: the labels are the ids, but mo"),
        ([BEHIND] * 2 + [SAME] * 15, {}, None),
        ([BEHIND] + [SAME] * 6, {}, None),
    ],
)
def test_labels_that_are_out_of_step_with_their_ids(rows, given, words):
    assert tells(token_labels._shifted(text_of(rows, **given)), words)


def swapped(first="abcd", second="efgh", batch=0):
    """Two rows, each with the other's ids for its labels."""
    return [row(first, second), row(second, first, batch=batch)]


STRANGE = row("ijkl", "wxyz")
WINDOWS = [row("abcdefghijklmn"[at : at + 4], "bcdefghijklmn"[at : at + 4]) for at in range(9)]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (swapped() * 4, "warning: Samples 0, 1, 2, 3, 4 and 3 more: the labels are the ids of an"),
        ((swapped() * 4)[:7], None),
        (swapped() * 4 + [STRANGE] * 8, "another row"),
        (swapped() * 4 + [STRANGE] * 9, None),
        (swapped("abcd", "afgh") * 4, "another row"),
        (swapped("abc", "efg") * 4, None),
        (swapped(batch=1) * 4, None),
        (swapped("1234", "5678") * 4, None),
        ([row("abcd", "abcd")] * 8 + [STRANGE] * 3, None),
        ([row("abcde", "efgh"), row("efghi", "abcd")] * 4, None),
        (WINDOWS, None),  # The next tokens of one window are the next window.
    ],
)
def test_labels_that_are_another_rows_ids_in_eight_rows_and_half_of_all(rows, words):
    assert tells(token_labels._of_another_row(text_of(rows)), words)


MASK_COPIED = row("<a#cdef>", "..#.....")
UNCHANGED = row("<abcdef>", "..b.....")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([MASK_COPIED] * 8, "warning: Most labels are 500, the very id that stands in their place"),
        ([MASK_COPIED] * 7, None),
        ([MASK_COPIED] * 13 + [UNCHANGED] * 7, "Most labels are 500"),
        ([MASK_COPIED] * 12 + [UNCHANGED] * 7, None),
        ([MASK_COPIED] * 8 + [row("<abcdef>", "..#.....")], None),
        ([MASK_COPIED] * 8 + [row("________", "........")], "Most labels are 500"),
        ([row("<a#cdef>", "..b.....")] * 8, None),
        ([row("<abcdef#", ".......#")] * 8, None),  # Only the end token is scored.
        ([row("<###>", ".###.")] * 8, None),
    ],
)
def test_labels_that_were_copied_after_the_masking(rows, words):
    assert tells(token_labels._label_is_the_mask_token(text_of(rows)), words)


BY_WORD = row("<abc>_", "010...")
BY_TOKEN = row("<abc>_", ".010..")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([BY_WORD] * 8 + [BY_TOKEN] * 2, "note: The tags begin at the first token"),
        ([BY_WORD] * 7 + [BY_TOKEN] * 2, None),
        ([row("__<abc>", "..1....")], "note"),
        ([row("<abc>_", "01010."), BY_WORD], "note"),
        ([row("<abc>_", "01010.")], None),
        ([row("<abc>_", "0.1...")], None),
        ([row("<abc>_", "......")], None),
        ([row("<abc>_", "xyz...")], None),
    ],
)
def test_tags_that_were_given_by_word_and_not_by_token(rows, words):
    assert tells(token_labels._tags_of_words(text_of(rows)), words)


def test_each_fault_is_told_and_scored_padding_points_to_the_section_on_labels():
    labels = [ids.replace("<", "!") for ids in RAGGED]
    findings = token_labels.token_labels(batches_of({"input_ids": RAGGED, "labels": labels}))
    negative, scored = findings
    assert (negative.code, scored.code) == ("token-labels", "padding")
    assert scored.section == ("14", "Labels")


def test_ids_without_labels_are_sound():
    assert list(token_labels.token_labels(batches_of({"input_ids": RAGGED}))) == []


def test_labels_are_not_judged_beside_impossible_ids():
    evidence = batches_of({"input_ids": ["<ab."], "labels": ["...."]})
    assert "holds -100" in only(token_labels.token_labels(evidence)).message


def test_texts_that_are_joined_end_to_end_for_an_embedding_bag_have_no_rows_to_judge():
    def joined(texts):
        return {"text": torch.cat(texts), "offsets": torch.tensor([0, 3, 6, 9])}

    evidence = observe([torch.tensor([5, 6, 7])] * 4, collate=joined)
    assert evidence.fields("tokens") == [("text",)]
    assert list(token_labels.token_labels(evidence)) == []
