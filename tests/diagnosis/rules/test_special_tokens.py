import pytest

from course_utils.diagnosis.rules import special_tokens
from tests.diagnosis.rules.building import says
from tests.diagnosis.tokens.spelling import OWN_LOSS, batches_of, row, tells, text_of


@pytest.mark.parametrize(
    ("rows", "given", "words"),
    [
        (["<<ab>"] * 6, {}, "warning: Rows of field `input_ids` have their start token, id 1, tw"),
        (["<<ab>"] * 6, OWN_LOSS, "note"),
        (["<ab>>"] * 6, {}, "note: Rows of field `input_ids` have their end token, id 2, twice."),
        (["__<<a"] * 6, {}, "start token"),
        (["<<ab>", "<>"] * 6, {}, "start token"),
        (["<<ab>"] * 5, {}, None),
        (["<<ab>", "<abc>"] * 6, {}, None),
        (["<<<ab>"] * 6, {}, None),
    ],
)
def test_a_token_that_stands_just_twice_at_one_end(rows, given, words):
    assert tells(special_tokens._doubled(text_of(map(row, rows), **given)), words)


# The longest row of a text may have been cut, so it says nothing about how texts end.
LONGEST = row("<a:bcdefghijklmn", "...bcdefghijklmn")
ENDLESS = [row(f"<a:b{word}>__", f"...b{word}...") for word in "cdefghij"]
ENDING = row("<a:bc>__", "...bc>..")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (ENDLESS[:6], "warning: Texts end with id 2, and that is never a label"),
        (ENDLESS[:6], "never learns to stop. Score the whole answer"),
        (ENDLESS[:5], None),
        (ENDLESS[:5] + [row("<a:bc>", "......")], None),
        (ENDLESS + [ENDING], None),
        # Nothing predicts a row's first token.
        (ENDLESS + [row("__>ab>", "..>ab.")], "never a label"),
        (ENDLESS + [row("__a>b>", "..a>b.")], None),
        # A template closes with a fixed token, after one that is scored.
        ([row(f"<{word}z>", f".{word}z.") for word in "abcdef"], None),
        ([row("<az>" + "_" * spare, ".az." + "." * spare) for spare in range(6)], None),
        ([row("<a:bc>>>", "...bc...", mask="11111100")] * 6, "It is also the padding. Set labels"),
    ],
)
def test_an_end_token_that_is_never_a_label(rows, words):
    assert tells(special_tokens._end_is_ignored(text_of([*rows, LONGEST])), words)


def padded_with_the_end(widths, ends=(1, 1, 1), label="."):
    """For each width, a batch whose longest row has that many end tokens. The mask hides all."""
    rows = []
    for batch, (width, count) in enumerate(zip(widths, ends, strict=False)):
        for text in ("<abcdefg"[: width - count], "<a"):
            ids = text.ljust(width, ">")
            mask = ("1" * len(text)).ljust(width, "0")
            rows.append(row(ids, text.ljust(width, label), mask, batch=batch))
    return rows


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (padded_with_the_end([5, 5, 6]), "warning: Id 2 both ends a text and pads it."),
        (padded_with_the_end([5, 6]), None),
        (padded_with_the_end([5, 5, 5]), None),
        (padded_with_the_end([5, 5, 6], ends=[1, 1, 0]), None),
        (padded_with_the_end([5, 5, 6], ends=[2, 2, 2]), None),
        (padded_with_the_end([5, 5, 6], label=">"), None),
    ],
)
def test_one_place_of_padding_in_the_longest_row_of_each_batch_is_its_end(rows, words):
    assert tells(special_tokens._end_is_taken_for_padding(text_of(rows)), words)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([*ENDLESS, LONGEST], "note: The labels end with no one token"),
        ([*ENDLESS[:7], LONGEST], None),
        ([ENDING] * 9 + [LONGEST] * 3, "note: 3 of 12 rows are cut before their end token, id 2."),
        ([ENDING] * 10 + [LONGEST] * 3, None),
        ([ENDING] * 9 + [LONGEST] * 3 + [row("<a:b", "....")], "3 of 12 rows"),
        ([row("<ab0", ".ab0", mask="1111")] * 9 + [LONGEST] * 3, "end token, id 0."),
    ],
)
def test_labels_that_have_no_end_token_or_lose_it_in_a_quarter_of_the_rows(rows, words):
    assert tells(special_tokens._no_end(text_of(rows)), words)


def varied(ids, labels):
    """Six rows, with another word for the `{}` in each."""
    return [row(ids.format(word), labels) for word in "abcdef"]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (varied("<:{}xy>", "...xy>"), "note: Prompts seem to close with id 3, and the token after"),
        (varied("__<:{}xy>", ".....xy>"), "id 3"),
        (varied("<{}:xy>", "...xy>"), None),
        (varied("<{0}{0}xy>", "...xy>"), None),
        (varied("{}::xy>", "...xy>"), None),
        (varied(":{}xy>", "..xy>"), None),
        (varied("__:{}xy>", "....xy>"), None),
    ],
)
def test_labels_that_begin_one_word_after_the_prompt_has_closed(rows, words):
    assert tells(special_tokens._answer_starts_late(text_of([*rows, LONGEST])), words)


@pytest.mark.parametrize(
    ("rows", "markers"),
    [
        (["<:aa>"] * 9 + ["<aaa>"], [3]),
        (["<aa:>"] * 9 + ["<aaa>"], [3]),
        (["<:aa>"] * 8 + ["<aaa>"], []),
        (["<:aa:>"] * 9, []),
    ],
)
def test_a_marker_stands_once_inside_nine_rows_in_ten(rows, markers):
    assert special_tokens._markers(text_of(map(row, rows))) == markers


def scored_from(gap):
    """A row whose first label lies this many places after the prompt's closing token."""
    ids = "<aaaa:bbbbbb>"
    first = ids.index(":") + gap
    return row(ids, "." * first + ids[first:])


@pytest.mark.parametrize(
    ("gaps", "words"),
    [
        ([1, 1, 1, 0], "warning: Prompts close with id 3. In 1 of 4 rows it is scored."),
        ([1, 1, 1, 1, 0], None),
        ([1, 1, 0], None),
        ([4, 4, 4, -2, -1], "In 2 of 5 rows"),
        ([5, 5, 5, -2, -1], None),
        ([1, 1, 1, 2, 0, 0], None),
        ([0, 0, 0, 0], None),
        ([], None),
    ],
)
def test_prompts_that_are_scored_in_a_quarter_of_the_rows_and_not_in_three_others(gaps, words):
    rows = [*map(scored_from, gaps), row("<aaaa:bbbbbbbb>")]
    assert tells(special_tokens._prompt_partly_scored(text_of(rows)), words)


def labelled_apart(last_words):
    return [row("<abc>", f"xy{word}") for word in last_words] + [row("<abcd>", "xyz")]


def one_ahead(rows):
    return [
        row(one.ids, [*one.labels[1:], -100], list(~one.hidden), batch=one.batch) for one in rows
    ]


ENDS_HIDDEN = padded_with_the_end([5, 6, 7, 8, 7, 6], ends=[1] * 6)
NO_END = [row(f"<ab{word}", f".ab{word}") for word in "cdefghij"] + [LONGEST]


@pytest.mark.parametrize(
    ("rows", "given", "words"),
    [
        ([*ENDLESS, LONGEST], OWN_LOSS, "Texts end with id 2"),
        (ENDS_HIDDEN, OWN_LOSS, "both ends a text and pads it"),
        (NO_END, OWN_LOSS, "no one token"),
        (one_ahead(ENDS_HIDDEN), {}, "both ends a text and pads it"),
        (one_ahead(ENDS_HIDDEN), OWN_LOSS, None),
        (one_ahead(NO_END), {}, None),
        (labelled_apart("abcdefgh"), {}, "no one token"),
        (labelled_apart("abcdefgh"), OWN_LOSS, None),
        ([row("<ab>", f"000{tag}") for tag in range(8)] + [row("<abc>", "00000")], {}, None),
    ],
)
def test_an_end_is_looked_for_only_where_the_labels_are_a_text_to_write(rows, given, words):
    assert tells(special_tokens._ending(text_of(rows, **given)), words)


@pytest.mark.parametrize(
    ("labels", "words"), [("...xyz>", "note token-labels: Prompts seem"), ("...yz>.", None)]
)
def test_where_an_answer_starts_is_judged_only_if_labels_are_copies_of_the_ids(labels, words):
    batch = {"input_ids": [f"<:{word}xyz>" for word in "abcdef"], "labels": [labels] * 6}
    longer = {"input_ids": ["<:abcdef>"], "labels": ["........."]}
    assert says(special_tokens.special_tokens(batches_of(batch, longer)), words)
