import pytest

from course_utils.diagnosis.rules import padding
from tests.diagnosis.tokens.spelling import (
    NO_MASK,
    OWN_LOSS,
    RAGGED,
    batches_of,
    row,
    tells,
    text_of,
)

SOUND = row("<a:bc>______", "...bc>......", positions="012345000000")
ATTENDED = row("<ab>___", mask="1111111")
INVERTED = [row(ids, mask=[int(place == "_") for place in ids]) for ids in RAGGED]


@pytest.mark.parametrize(
    ("rows", "given", "words"),
    [
        ([SOUND, ATTENDED, ATTENDED], {}, "warning: Samples 1, 2: id 0 is padding, and field `att"),
        ([SOUND, ATTENDED, ATTENDED], OWN_LOSS, "warning"),
        ([SOUND, ATTENDED], {}, None),
        ([SOUND] + [row("<ab>___", mask="1111110")] * 2, {}, None),
        ([SOUND] + [row("___<ab>", mask="1111111")] * 2, {}, "marks it as real"),
        ([SOUND] + [row("__<ab>__", mask="11111111")] * 2, {}, None),
        ([SOUND] + [row("_______", mask="1111111")] * 2, {}, None),
        (INVERTED, {}, "The mask is the wrong way round"),
        (INVERTED, {}, "warning"),
        (INVERTED, OWN_LOSS, "note"),
        ([*INVERTED, row("<abcdef>")], {}, "marks it as real. Go by"),
    ],
)
def test_three_places_of_padding_on_one_side_that_the_mask_shows(rows, given, words):
    assert tells(padding._attended(text_of(rows, **given)), words)


FULL = row("<abc>")
TOO_LONG = row("<a>__", mask="11110")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([FULL, TOO_LONG] * 6, "warning: Samples 1, 3, 5, 7, 9 and 1 more: the mask is one too"),
        ([FULL, TOO_LONG, row("__<a>")] * 6, "one too long"),
        ([FULL] * 5 + [TOO_LONG] * 6, None),
        ([FULL] * 6 + [TOO_LONG] * 5, None),
        ([FULL, row("<a>__")] * 6, None),
        ([FULL, row("<ab__", mask="11110")] * 6, None),  # This padding may stand for the end token.
    ],
)
def test_a_mask_that_shows_one_place_after_the_end_token(rows, words):
    assert tells(padding._one_too_long(text_of(rows)), words)


HOLE = row("<a:b>", mask="11011")
GAP = row("<a__b>")


@pytest.mark.parametrize(
    ("rows", "given", "words"),
    [
        ([HOLE] * 3, {}, "warning: Samples 0, 1, 2: the mask hides id 3 in the middle"),
        ([HOLE] * 3, OWN_LOSS, "note"),
        ([HOLE] * 2, {}, None),
        ([HOLE] * 3, NO_MASK, None),
        ([HOLE] * 3 + [row("<abc>", mask="11011")], {}, None),
        ([HOLE] * 8 + [GAP] * 2, {}, "hides id 3"),
        ([HOLE] * 7 + [GAP] * 2, {}, None),
    ],
)
def test_one_id_that_is_hidden_here_and_there(rows, given, words):
    assert tells(padding._holes(text_of(rows, **given)), words)


CUT_SHORT = row("<ab>____", mask="11100000")


@pytest.mark.parametrize(
    ("rows", "given", "words"),
    [
        ([CUT_SHORT] * 2, {}, "warning: Samples 0, 1: field `attention_mask` hides tokens"),
        ([CUT_SHORT] * 2, OWN_LOSS, "note"),
        ([row("<abcd", mask="11100")] * 2, {}, "note"),
        ([SOUND, HOLE, HOLE], {}, None),
        ([row("<ab>____", "<ab>....", mask="11100000")] * 6, {}, "warning"),
        # Where labels look one ahead, the last token has nothing to predict.
        ([row("<ab>____", "ab>.....", mask="11100000")] * 6, {}, None),
        ([row("<ab>____", "ab>.....", mask="11000000")] * 6, {}, "warning"),
    ],
)
def test_real_tokens_that_are_hidden_at_an_end(rows, given, words):
    assert tells(padding._hidden(text_of(rows, **given)), words)


PADDED_APART = row("<a:__bc>", ".....bc>")


@pytest.mark.parametrize(
    ("odd", "given", "words"),
    [
        (PADDED_APART, {}, "warning: Samples 0, 1, 2, 3, 4 and 1 more: padding lies just before"),
        (PADDED_APART, OWN_LOSS, "note"),
        (row("<a:_bc>___", "....bc>..."), {}, None),
        (row("<a:__bc>", "......c>"), {}, None),
        (row("<a:__bc>", "....bc>."), {}, None),
    ],
)
def test_an_answer_that_is_predicted_from_padding(odd, given, words):
    assert tells(padding._answer_follows_padding(text_of([odd] * 6, **given)), words)


LATE = row("___<ab>", positions="0123456")


@pytest.mark.parametrize(
    ("check", "odd"),
    [
        (padding._hidden, CUT_SHORT),
        (padding._answer_follows_padding, PADDED_APART),
        (padding._positions_count_padding, LATE),
    ],
)
@pytest.mark.parametrize(
    ("count", "among", "is_told"), [(1, 7, False), (2, 16, True), (2, 17, False)]
)
def test_a_fault_takes_two_rows_and_one_in_eight(check, odd, count, among, is_told):
    rows = [odd] * count + [SOUND] * (among - count)
    assert bool(check(text_of(rows))) is is_told


UNLABELLED = [row(ids) for ids in RAGGED]
CAUSAL = [row(ids, ids.replace("_", ".")) for ids in RAGGED * 2]


@pytest.mark.parametrize(
    ("rows", "given", "words"),
    [
        (UNLABELLED, NO_MASK, "note: Rows of field `input_ids` are padded with id 0, and there"),
        (UNLABELLED, {}, None),
        (UNLABELLED, NO_MASK | OWN_LOSS, None),
        (UNLABELLED, NO_MASK | {"has_boundaries": True}, None),
        (UNLABELLED, NO_MASK | {"for_a_decoder": True}, None),
        ([FULL] * 3, NO_MASK, None),
        (CAUSAL, NO_MASK, None),
        ([*CAUSAL, row("__<abcd>")], NO_MASK, None),
        ([*CAUSAL, row("___<abc>")], NO_MASK, "there is no mask"),
    ],
)
def test_padding_needs_a_mask_unless_it_follows_the_text_of_a_causal_model(rows, given, words):
    assert tells(padding._no_mask(text_of(rows, **given)), words)


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        (LATE, "warning: Samples 0, 1: the positions count the padding on the left"),
        (row("__<ab>", positions="012345"), None),
        (row("___<ab>", positions="0000123"), None),
        (row("___<ab>", positions="1112345"), None),
        (row("_______", positions="0123456"), None),
        (row("___<ab>"), None),
    ],
)
def test_positions_that_count_three_places_of_padding(odd, words):
    assert tells(padding._positions_count_padding(text_of([odd] * 2)), words)


PACKED = row("<ab><cd>", ".ab>.cd>", positions="01230123")
LAGGING = row("<ab><cd>", positions="01234012")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([LAGGING] * 6, "the positions begin again, but not at the start token, id 1."),
        ([LAGGING] * 8 + [PACKED] * 2, "warning"),
        ([LAGGING] * 7 + [PACKED] * 2, None),
        ([row("__<ab><cd>", positions="0001234012")] * 6, "id 1."),
        ([row("<ab><cd>", positions="01234567")] * 6, None),
        ([row("<ab><cd>", positions="01123456")] * 6, None),
        ([row("<abcdef>", positions="01234012")] * 6, None),
        ([row("<<abcde>", positions="01234012")] * 6, "id 1."),
        ([row("<a><b><c>", positions="012012301")] * 6, None),
    ],
)
def test_positions_that_begin_again_at_no_start_token(rows, words):
    assert tells(padding._positions_beside_documents(text_of(rows)), words)


def counted(ids, labels):
    return row(ids, labels, positions=range(len(ids)))


RUNS_ON = counted("<ab><cd>", ".ab>.cd>")
ONE_DOCUMENT = counted("<abcdef>", ".abcdef>")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([RUNS_ON] * 6, "note: Samples 0, 1, 2, 3, 4 and 1 more: several documents share a row"),
        ([RUNS_ON] * 8 + [ONE_DOCUMENT] * 2, "run on"),
        ([RUNS_ON] * 7 + [ONE_DOCUMENT] * 2, None),
        ([RUNS_ON] * 9 + [PACKED], None),
        ([row("<ab><cd>", ".ab>.cd>", positions="01123456")] * 6, "run on"),
        ([RUNS_ON] * 9 + [counted("<ab><cd>", None)], None),
        ([counted("__<ab><cd>", "...ab>.cd>")] * 6, "run on"),
        ([counted("<ab><cd>", ".ab><cd>")] * 6, None),
        ([counted("<ab><cd>", ".b>..d>.")] * 6, None),
    ],
)
def test_positions_that_run_through_documents_which_the_labels_keep_apart(rows, words):
    assert tells(padding._positions_run_on(text_of(rows)), words)


@pytest.mark.parametrize(
    ("rows", "given", "words"),
    [
        ([SOUND, PACKED], {}, "note: Sample 1: documents are packed into one row, and field `att"),
        ([SOUND, row("<ab>", positions="0112")], {}, None),
        ([PACKED], NO_MASK, None),
        ([PACKED], OWN_LOSS, None),
        ([PACKED], {"has_boundaries": True}, None),
    ],
)
def test_a_plain_mask_lets_packed_documents_see_each_other(rows, given, words):
    assert tells(padding._packed_under_a_mask(text_of(rows, **given)), words)


def test_only_the_first_fault_of_the_mask_and_the_first_of_the_positions_are_told():
    batch = {
        "input_ids": RAGGED,
        "attention_mask": ["00111111"] * 3,
        "position_ids": ["01201234"] * 3,
    }
    of_mask, of_positions = padding.padding(batches_of(batch))
    assert "marks it as real" in of_mask.message
    assert "documents are packed" in of_positions.message
    assert of_mask.code == of_positions.code == "padding"
