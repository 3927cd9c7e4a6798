"""Token batches: each fault beside sound batches that resemble it, from generated ids."""

from collections import namedtuple

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from course_utils import diagnose
from course_utils.diagnosis import roles
from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.observations import Setup
from course_utils.diagnosis.parts import Collation
from course_utils.diagnosis.probes.grids import grids_of
from course_utils.diagnosis.probes.records import record_collation
from course_utils.diagnosis.rules import padding, special_tokens, token_labels

PAD, START, END, ANSWER, HIDDEN, BREAK = range(6)
NO = -100
Named = namedtuple("Named", "text mask")
RULES = (padding.padding, token_labels.token_labels, special_tokens.special_tokens)


def words(rng, fewest=3, most=14):
    return (10 + rng.zipf(1.2, rng.integers(fewest, most)) % 5000).tolist()


def stack(rows, fill, left=False, width=0):
    width = width or max(map(len, rows))
    rows = [row[:width] for row in rows]
    spare = [[fill] * (width - len(row)) for row in rows]
    pairs = zip(spare, rows, strict=True) if left else zip(rows, spare, strict=True)
    return torch.tensor([first + second for first, second in pairs])


def chat(rng, pad=PAD, left=False, width=0, start=(START,), end=(END,), prompt_label=NO):
    """A sound batch of prompts and answers, unless an argument spoils it."""
    ids, labels = [], []
    for _ in range(8):
        prompt = [*start, *words(rng), ANSWER]
        answer = [*words(rng), *end]
        ids.append(prompt + answer)
        labels.append(([prompt_label] * len(prompt) if prompt_label else prompt) + answer)
    return {
        "input_ids": stack(ids, pad, left, width),
        "attention_mask": stack([[1] * len(row) for row in ids], 0, left, width),
        "labels": stack(labels, NO, left, width),
    }


def edited(make=chat, /, *, options=None, **edits):
    """A maker of batches in which each named field is replaced, or dropped for None."""

    def maker(rng):
        batch = make(rng, **(options or {}))
        ids, mask, labels = (batch[key] for key in ("input_ids", "attention_mask", "labels"))
        batch |= {key: edit and edit(ids, mask, labels) for key, edit in edits.items()}
        return {key: value for key, value in batch.items() if value is not None}

    return maker


def masked(rng, copy_after=False):
    batch = chat(rng)
    ids = batch["input_ids"]
    chosen = torch.from_numpy(rng.random(ids.shape) < 0.15) & (ids > BREAK)
    shown = ids.masked_fill(chosen & torch.from_numpy(rng.random(ids.shape) < 0.8), HIDDEN)
    return batch | {"input_ids": shown, "labels": (shown if copy_after else ids).where(chosen, NO)}


def translation(rng, fill=NO, width=0, end=(END,)):
    targets = [[*words(rng, 3, 30), *end] for _ in range(8)]
    return chat(rng, width=width) | {"labels": stack(targets, fill, width=width)}


def with_decoder(rng, shift):
    batch = translation(rng)
    ids = batch["labels"].clamp(min=0).roll(shift, 1)
    ids[:, :shift] = PAD
    return batch | {"decoder_input_ids": ids}


def tagged(rng, fill=NO, special=NO, by_word=False):
    batch = chat(rng)
    rows = []
    for length in batch["attention_mask"].sum(1).tolist():
        tags = rng.choice(5, length - 2, p=[0.8, 0.05, 0.05, 0.05, 0.05]).tolist()
        rows.append(tags[: -rng.integers(1, 4)] if by_word else [special, *tags, special])
    return batch | {"labels": stack(rows, fill, width=batch["input_ids"].shape[1])}


def packed(rng, lag=0, **extra):
    documents = [[START, *words(rng), END] for _ in range(8)]
    ids = torch.tensor([sum(documents, [])])
    positions = torch.tensor([[place for text in documents for place in range(len(text))]])
    batch = {"input_ids": ids, "labels": ids.where(positions > 0, NO)}
    batch["position_ids"] = positions.roll(lag, 1)
    return batch | {key: make(ids, positions) for key, make in extra.items()}


def preference(rng):
    sides = {side: chat(rng) for side in ("chosen", "rejected")}
    return {f"{side}_{key}": sides[side][key] for side in sides for key in sides[side]}


def both_padded(rng):
    first, second = chat(rng), chat(rng, start=())
    return {key: torch.cat([first[key], second[key]], 1) for key in first}


def windows(rng, alphabet):
    text = torch.from_numpy(rng.integers(0, alphabet, (8, 17)).repeat(2, 1))
    return text[:, :-1], text[:, 1:]


def with_a_picture(rng):
    rows = [[HIDDEN] * rng.integers(4, 20) + [START, *words(rng), END] for _ in range(8)]
    ids = stack(rows, PAD)
    return {"input_ids": ids, "attention_mask": ids != PAD}


def ahead(values, step=1, fill=NO):
    moved = values.roll(-step, 1)
    moved[:, slice(-step, None) if step > 0 else slice(-step)] = fill
    return moved


def last_real(mask):
    return (mask == 1) & (ahead(mask, fill=0) == 0)


def counting(ids):
    return torch.arange(ids.shape[1]).expand_as(ids)


def to_the_right(labels, mask):
    rows = [row[real == 1].tolist() for row, real in zip(labels, mask, strict=True)]
    return stack(rows, NO)


def with_lengths(rng, order=None, left=False, named=True):
    batch = chat(rng, left=left)
    lengths = batch["attention_mask"].sum(1)
    lengths = order(lengths) if order else lengths
    return (
        {"text": batch["input_ids"], "lengths": lengths} if named else (batch["input_ids"], lengths)
    )


def padded_apart(rng):
    prompts = stack([[START, *words(rng), ANSWER] for _ in range(8)], PAD)
    answers = stack([[*words(rng), END] for _ in range(8)], NO)
    ids = torch.cat([prompts, answers.relu()], 1)
    labels = torch.cat([torch.full_like(prompts, NO), answers], 1)
    return {"input_ids": ids, "attention_mask": ids != PAD, "labels": labels}


def counted_from_the_edge(ids, mask, labels):
    prompt_lengths = ((labels < 0) & (mask == 1)).sum(1, keepdim=True)
    return ids.where((counting(ids) >= prompt_lengths) & (mask == 1), NO)


END_PADS = {"pad": END}
LEFT = {"left": True}
SOUND = {
    "prompts and answers": chat,
    "one width": edited(options={"width": 40}),
    "everything scored": edited(options={"prompt_label": None}),
    "the end token pads": edited(options=END_PADS),
    "one token starts, ends and pads": edited(options={"pad": END, "start": (END,), **LEFT}),
    "left padding": edited(options=LEFT, position_ids=lambda i, m, y: (m.cumsum(1) - 1).relu()),
    "right padding, plain positions": edited(position_ids=lambda i, m, y: counting(i)),
    "no mask for a causal model": edited(attention_mask=None),
    "no mask, and the end pads": edited(options=END_PADS, attention_mask=None),
    "a hidden end is scored": edited(options=END_PADS, attention_mask=lambda i, m, y: i != END),
    "a line break after the end": edited(
        options={"end": (END, BREAK)}, labels=lambda i, m, y: y.where(y != BREAK, NO)
    ),
    "a loss mask": edited(labels=lambda i, m, y: i, loss_mask=lambda i, m, y: (y >= 0).float()),
    "torch's padding mask": edited(attention_mask=None, key_padding_mask=lambda i, m, y: m == 0),
    "a mask of either meaning": edited(attention_mask=None, padding_mask=lambda i, m, y: m == 0),
    "other masks": edited(
        special_tokens_mask=lambda i, m, y: i < BREAK, global_attention_mask=lambda i, m, y: i == 1
    ),
    "shifted for a loss of one's own": edited(labels=None, targets=lambda i, m, y: ahead(y)),
    "a tuple": lambda rng: tuple(chat(rng).values()),
    "a tuple, shifted": lambda rng: (ids := chat(rng)["input_ids"], ahead(ids, fill=PAD)),
    "lengths": with_lengths,
    "lengths, on the left": lambda rng: with_lengths(rng, left=True),
    "lengths in a tuple": lambda rng: with_lengths(rng, named=False),
    "a class in a tuple": lambda rng: with_lengths(rng, lambda lengths: lengths % 3, named=False),
    "a placeholder below zero": edited(input_ids=lambda i, m, y: i.where(i != ANSWER, -200)),
    "masked words": masked,
    "translation": translation,
    "translation of one width": lambda rng: translation(rng, width=40),
    "a decoder's inputs": lambda rng: with_decoder(rng, 1),
    "tags": tagged,
    "packed": packed,
    "packed and numbered": lambda rng: packed(rng, attention_mask=lambda i, p: (p == 0).cumsum(1)),
    "preferences": preference,
    "padding between prompt and answer": both_padded,
    "four letters": lambda rng: windows(rng, 4),
    "an alphabet": lambda rng: windows(rng, 60),
    "placeholders for a picture": with_a_picture,
    "choices": lambda rng: (
        {"input_ids": (c := chat(rng))["input_ids"].view(4, 2, -1)}
        | {"attention_mask": c["attention_mask"].view(4, 2, -1)}
    ),
}

MASK_FAULTS = {
    "`padding_mask` marks": edited(
        attention_mask=None, labels=None, padding_mask=lambda i, m, y: ahead(m, -3, 1) == 0
    ),
    "`mask` marks": lambda rng: Named(ids := chat(rng)["input_ids"], torch.ones_like(ids)),
    "`lengths` marks": lambda rng: with_lengths(rng, lambda lengths: lengths.sort().values),
    "`[1]` marks it": lambda rng: with_lengths(rng, lambda lengths: lengths.flip(0), named=False),
    "just before the answer": padded_apart,
    "marks it as real": edited(attention_mask=lambda i, m, y: torch.ones_like(m)),
    "id 7 is padding": edited(options={"pad": 7}, attention_mask=lambda i, m, y: i != PAD),
    "wrong way round": edited(attention_mask=lambda i, m, y: 1 - m, labels=None),
    "is padding, and": edited(options=LEFT, attention_mask=lambda i, m, y: m.flip(1), labels=None),
    "one too long": edited(attention_mask=lambda i, m, y: ahead(m, -1, 1), labels=None),
    "hides tokens": edited(attention_mask=lambda i, m, y: ahead(m, 1, 0), labels=None),
    "hides id 3 in the middle": edited(attention_mask=lambda i, m, y: m * (i != ANSWER)),
    "count the padding": edited(options=LEFT, position_ids=lambda i, m, y: counting(i)),
    "not at the start token": lambda rng: packed(rng, lag=1),
    "padding has the label 0": edited(labels=lambda i, m, y: i),
    "has the label 2": edited(options=END_PADS, labels=lambda i, m, y: y.where(m == 1, END)),
    "label 0, so": lambda rng: translation(rng, fill=PAD),
    "the loss counts it": lambda rng: tagged(rng, fill=0),
    "field `[1]` marks": lambda rng: (ids := chat(rng)["input_ids"], torch.ones_like(ids)),
}
LABEL_FAULTS = {
    "after an overflow": edited(input_ids=lambda i, m, y: i.where(i < 3000, i - 2**16)),
    "Every second id": lambda rng: {
        "input_ids": (windows(rng, 5000)[0] + 9).int().view(torch.int16).long()
    },
    "Prompts close with id 3": edited(options=LEFT, labels=counted_from_the_edge),
    "also the padding": edited(options=END_PADS, labels=lambda i, m, y: y.where(i != END, NO)),
    "both ends a text and pads it": edited(
        options=END_PADS,
        attention_mask=lambda i, m, y: i != END,
        labels=lambda i, m, y: y.where(i != END, NO),
    ),
    "never a label": edited(labels=lambda i, m, y: y.where(~last_real(m), NO)),
    "Texts end with id 2": edited(labels=lambda i, m, y: i.where((y < 0) & (m == 1), NO)),
    "two tokens ahead": edited(labels=lambda i, m, y: ahead(y)),
    "moved to other places": edited(labels=lambda i, m, y: ahead(y, -1)),
    "the ids, but moved": edited(options=LEFT, labels=lambda i, m, y: to_the_right(y, m)),
    "another row": edited(labels=lambda i, m, y: y.roll(1, 0)),
    "Some labels are -1": edited(options={"prompt_label": -1}),
    "holds -100": edited(input_ids=lambda i, m, y: y),
    "every label is ignored": edited(options={"width": 14}),
    "a loss of NaN": edited(labels=lambda i, m, y: torch.full_like(y, NO)),
    "start token, id 1, twice": edited(options={"start": (START, START)}),
    "the very id": lambda rng: masked(rng, copy_after=True),
}
MAY_BE_MEANT = {
    "moved to other places": edited(labels=None, targets=lambda i, m, y: ahead(y, 2)),
    "run on through": lambda rng: packed(rng, position_ids=lambda i, p: counting(i)),
    "there is no mask": edited(options=LEFT, attention_mask=None),
    "attend to those before": lambda rng: packed(rng, attention_mask=lambda i, p: i >= 0),
    "no one token": edited(options={"end": ()}),
    "labels end with no": lambda rng: translation(rng, end=()),
    "cut before their end token": edited(options={"width": 19}),
    "end token, id 2, twice": edited(options={"end": (END, END)}),
    "is not scored": edited(labels=lambda i, m, y: y.where(ahead(i, -1) != ANSWER, NO)),
    "two tokens ahead": edited(attention_mask=None, labels=lambda i, m, y: ahead(y)),
    "stop before the text": lambda rng: tagged(rng, by_word=True),
    "padding has the label 0": lambda rng: tagged(rng, fill=0, special=0),
    "copies": lambda rng: with_decoder(rng, 0),
}


def judged(make):
    """The findings of twelve batches. Four are recorded in full, which shows each field's role."""
    rng = np.random.default_rng(0)
    evidence = Evidence(setup=Setup(wrapper=True))
    for number in range(4):
        record, _ = record_collation([8 * number], make(rng), lambda batch: batch, False, True)
        evidence.add(record)
    for _ in range(8):
        evidence.add(Collation([], grids=grids_of(make(rng), batched=True)))
    evidence.roles = roles.infer_roles(evidence, {})
    assert evidence.fields("tokens")
    return [finding for rule in RULES for finding in rule(evidence)]


def is_told(findings, phrase, severity, code=None):
    told = [f for f in findings if phrase in f.message and f.severity == severity]
    return any(code in (None, finding.code) for finding in told)


@pytest.mark.parametrize("name", SOUND)
def test_sound_batches_get_no_finding(name):
    assert judged(SOUND[name]) == []


@pytest.mark.parametrize("phrase", MASK_FAULTS)
def test_a_fault_of_padding_is_named(phrase):
    findings = judged(MASK_FAULTS[phrase])
    assert is_told(findings, phrase, "warning", "padding"), findings


@pytest.mark.parametrize("phrase", LABEL_FAULTS)
def test_a_fault_of_the_labels_is_named(phrase):
    findings = judged(LABEL_FAULTS[phrase])
    assert is_told(findings, phrase, "warning", "token-labels"), findings


@pytest.mark.parametrize("phrase", MAY_BE_MEANT)
def test_what_may_be_meant_is_a_note(phrase):
    findings = judged(MAY_BE_MEANT[phrase])
    assert is_told(findings, phrase, "note"), findings
    assert {finding.severity for finding in findings} == {"note"}, findings


def test_a_field_of_another_name_can_be_declared_as_tokens():
    rng = np.random.default_rng(0)
    ids = stack([words(rng) for _ in range(32)], 7)
    rows = [{"question": row, "question_attention_mask": row != PAD} for row in ids]
    loader = DataLoader(rows, batch_size=8)
    assert diagnose(loader).findings == []
    [finding] = diagnose(loader, roles={"question": "tokens"}).findings
    assert (finding.code, finding.lesson) == (
        "padding",
        'Lesson 14, "Pad, and say what is padding"',
    )


@pytest.mark.parametrize("name", ["attention_mask", "mask"])
def test_a_square_mask_is_no_picture(name):
    ids = torch.randint(5, 900, (40, 12), generator=torch.Generator().manual_seed(0))
    rows = [{"tokens": row, name: torch.ones(1, 12, 12).tril() > 0} for row in ids]
    report = diagnose(DataLoader(rows, batch_size=8))
    assert (report.findings, report.roles) == ([], {"tokens": "tokens", name: "other"})
