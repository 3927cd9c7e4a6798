import pytest

from course_utils.diagnosis.tokens import texts_of
from tests.diagnosis.tokens.spelling import RAGGED, batches_of, spell

MASK = ["11111000", "11110000", "11100000"]
INVERSE = ["00000111", "00001111", "00011111"]
ONES = ["11111111"] * 3
LABELS = [".abc>...", ".de>....", ".f>....."]
LENGTHS = [[5], [4], [3]]


def read(beside, key="input_ids", ids=RAGGED):
    """The text of one batch, which has these fields beside its tokens."""
    [text] = texts_of(batches_of({key: ids} | beside, tokens=[key]))
    return text


def shown(text):
    """Its mask, spelt with 1 for each real place."""
    return ["".join("0" if hidden else "1" for hidden in row.hidden) for row in text.rows]


@pytest.mark.parametrize(
    ("key", "rows", "expected"),
    [
        ("attention_mask", MASK, MASK),
        ("Attention_Masks", INVERSE, INVERSE),
        ("key_padding_mask", INVERSE, MASK),
        ("key_padding_mask", MASK, INVERSE),
        ("padding_mask", MASK, MASK),
        ("padding_mask", INVERSE, MASK),
        ("attn_mask", MASK, MASK),
        ("mask", ONES, ONES),
        (1, INVERSE, MASK),
    ],
)
def test_a_mask_is_read_by_its_name_or_else_by_what_it_hides(key, rows, expected):
    text = read({key: rows})
    assert text.mask == (key,)
    assert shown(text) == expected


@pytest.mark.parametrize(
    "beside",
    [
        {"special_tokens_mask": MASK},
        {"attention_mask": ["1111"] * 3},
        {"mask": ["1111"] * 3},
        {"mask": ["22222000", "22220000", "22200000"]},
        {"mask": ["10101010"] * 3},
        {"mask": ["11111111", "11111111", "10111111"]},
        {("image", "attention_mask"): MASK},
    ],
)
def test_a_mask_of_something_else_is_left_alone(beside):
    text = read(beside)
    assert text.mask is None
    assert text.rows[0].hidden is None


@pytest.mark.parametrize(("padding", "expected"), [(9, ("mask",)), (8, None)])
def test_a_mask_of_doubtful_name_must_hide_padding_nine_times_in_ten(padding, expected):
    text = read({"mask": ["110" + "0" * padding]}, ids=["abc" + "_" * padding])
    assert text.mask == expected


@pytest.mark.parametrize(
    "second",
    [{}, {"mask": ["1111"] * 3}, {"mask": ["22222000", "22220000", "22200000"]}],
)
def test_a_mask_must_be_one_in_every_batch(second):
    evidence = batches_of({"input_ids": RAGGED, "mask": MASK}, {"input_ids": RAGGED} | second)
    [text] = texts_of(evidence)
    assert text.mask is None


@pytest.mark.parametrize(
    ("key", "rows", "is_found"),
    [
        ("labels", LABELS, True),
        ("labels", ["abcd"] * 3, True),
        ("mlm_labels", LABELS, True),
        ("target_ids", LABELS, True),
        ("ner_tags", MASK, True),
        ("y", LABELS, True),
        (1, LABELS, True),
        (1, MASK, False),
        ("labels", LENGTHS, False),
        ("labels", LABELS[:2], False),
        ("entity_labels", LABELS, False),
    ],
)
def test_labels_are_a_row_for_each_row_of_ids(key, rows, is_found):
    assert read({key: rows}).labels == ((key,) if is_found else None)


def test_the_first_of_a_tuple_is_not_its_own_labels():
    assert read({1: MASK}, key=0).labels is None


def test_each_of_several_texts_gets_the_fields_with_its_stem():
    batch = {"chosen_input_ids": RAGGED, "question": RAGGED, "rejected_input_ids": RAGGED}
    tokens = list(batch)
    batch |= {"attention_mask": MASK, "labels": LABELS}
    batch |= {"chosen_labels": LABELS, "question_attention_mask": MASK}
    found = [(text.mask, text.labels) for text in texts_of(batches_of(batch, tokens=tokens))]
    assert found == [(None, ("chosen_labels",)), (("question_attention_mask",), None), (None, None)]


def test_the_labels_go_with_the_decoder_and_the_plain_mask_with_the_encoder():
    batch = {"input_ids": RAGGED, "decoder_input_ids": RAGGED}
    evidence = batches_of(batch | {"attention_mask": MASK, "labels": LABELS}, tokens=batch)
    found = [(text.for_a_decoder, text.mask, text.labels) for text in texts_of(evidence)]
    assert found == [(False, ("attention_mask",), None), (True, None, ("labels",))]


def test_a_batch_may_be_nothing_but_its_ids():
    text = read({}, key=())
    assert (text.path, text.mask, text.labels, text.pad) == ((), None, None, 0)


@pytest.mark.parametrize(
    ("key", "lengths", "expected"),
    [
        ("lengths", LENGTHS, MASK),
        ("seq_len", [[8], [8], [8]], ONES),
        (1, LENGTHS, MASK),
        (1, LENGTHS[::-1], MASK[::-1]),
    ],
)
def test_lengths_stand_in_for_a_mask(key, lengths, expected):
    text = read({key: lengths})
    assert text.mask == (key,)
    assert shown(text) == expected


def test_lengths_count_from_the_right_where_padding_is_on_the_left():
    text = read({"lengths": LENGTHS}, ids=[ids[::-1] for ids in RAGGED])
    assert shown(text) == [mask[::-1] for mask in MASK]


@pytest.mark.parametrize(
    ("ids", "beside"),
    [
        (RAGGED, {1: [[5], [4], [2]]}),
        (RAGGED, {"label": LENGTHS}),
        (RAGGED, {"lengths": LENGTHS[:2]}),
        (["<abcdef>"] * 3, {"lengths": LENGTHS}),
    ],
)
def test_other_numbers_are_no_lengths_and_nor_are_any_without_padding(ids, beside):
    assert read(beside, ids=ids).mask is None


def test_of_two_unnamed_columns_the_lengths_are_found():
    assert read({1: [[0], [1], [0]], 2: LENGTHS}).mask == (2,)


@pytest.mark.parametrize(("labels", "expected"), [("<abc>___", "..bc>..."), ("abcd", "abcd")])
def test_a_loss_mask_turns_labels_of_its_shape_into_ignored_ones(labels, expected):
    text = read({"labels": [labels], "loss_mask": ["00111000"]}, ids=RAGGED[:1])
    assert text.rows[0].labels.tolist() == spell(expected).tolist()


@pytest.mark.parametrize(
    "name", ["label_mask", "labels_weights", "completion_mask", "assistant_masks", "response_mask"]
)
def test_a_loss_mask_has_other_names(name):
    text = read({"labels": ["<abc>___"], name: ["00111000"]}, ids=RAGGED[:1])
    assert text.rows[0].labels.tolist() == spell("..bc>...").tolist()


@pytest.mark.parametrize(
    ("key", "beside", "expected"),
    [
        ("input_ids", {}, True),
        ("input_ids", {"labels": LABELS}, True),
        ("input_ids", {"loss_mask": MASK}, True),
        ("chosen_input_ids", {"chosen_labels": LABELS}, True),
        ("input_ids", {"targets": LABELS}, False),
        ("input_ids", {"labels": LABELS, "loss_mask": MASK}, False),
        ("tokens", {"labels": LABELS}, False),
    ],
)
def test_only_the_names_of_transformers_promise_its_loss(key, beside, expected):
    assert read(beside, key).for_transformers is expected


@pytest.mark.parametrize(
    ("beside", "expected"),
    [
        ({}, False),
        ({"attention_mask": MASK}, False),
        ({"attention_mask": ["11222000"] * 3}, True),
        ({"attention_mask": ONES * 8}, True),
        ({"cu_seqlens": LENGTHS}, True),
        ({"attention_mask": MASK, "document_ids": MASK}, True),
    ],
)
def test_documents_are_kept_apart_by_lengths_numbers_or_a_wider_mask(beside, expected):
    assert read(beside).has_boundaries is expected


def test_each_row_knows_its_sample_its_batch_and_its_share_of_every_field():
    batch = {"input_ids": RAGGED, "attention_mask": MASK, "labels": LABELS, "position_ids": INVERSE}
    backwards = {key: rows[::-1] for key, rows in batch.items()}
    [text] = texts_of(batches_of(batch, backwards))
    assert [row.index for row in text.rows] == [0, 1, 2, 3, 4, 5]
    assert [row.batch for row in text.rows] == [0, 0, 0, 1, 1, 1]
    assert shown(text) == MASK + MASK[::-1]
    last = text.rows[-1]
    assert last.ids.tolist() == spell(RAGGED[0]).tolist()
    assert last.labels.tolist() == spell(LABELS[0]).tolist()
    assert last.positions.tolist() == spell(INVERSE[0]).tolist()


def test_a_row_beyond_the_labels_of_its_batch_has_none():
    first = {"input_ids": RAGGED[:2], "labels": LABELS[:1]}
    second = {"input_ids": RAGGED[:1], "labels": LABELS[:2]}
    [text] = texts_of(batches_of(first, second))
    assert [row.labels is None for row in text.rows] == [False, True, False]


def test_rows_that_do_not_match_the_samples_are_named_by_their_batch():
    evidence = batches_of({"input_ids": RAGGED}, {"answer": [[1], [0]], "input_ids": RAGGED})
    [text] = texts_of(evidence)
    assert [row.index for row in text.rows] == [0, 1, 2] + ["3 or another in its batch"] * 3


def test_a_column_of_ids_is_no_text():
    assert list(texts_of(batches_of({"input_ids": LENGTHS}))) == []


def test_only_batches_that_have_the_tokens_are_read():
    evidence = batches_of({"other": MASK}, {"input_ids": RAGGED}, tokens=["input_ids", "absent"])
    [text] = texts_of(evidence)
    assert len(text.rows) == 3
