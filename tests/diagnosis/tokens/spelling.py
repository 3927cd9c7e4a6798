"""Rows of tokens, spelt with one character to a place, as in "<ab:cd>__".

`_` pads, `<` starts a text, `>` ends it, `:` closes a prompt and `#` is the mask token. A letter is
a word, and a digit is its own value. In labels, `.` is ignored and `!` is -1.
"""

from dataclasses import replace

import numpy as np

from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.parts import Collation, Part, Sample
from course_utils.diagnosis.tokens import Row, Text

IDS = {"_": 0, "<": 1, ">": 2, ":": 3, "#": 500, ".": -100, "!": -1}
IDS |= {str(digit): digit for digit in range(10)}
RAGGED = ["<abc>___", "<de>____", "<f>_____"]  # The least that shows padding without a mask.
OWN_LOSS = {"for_transformers": False}
NO_MASK = {"mask": None}


def spell(places):
    """The ids of a string. Numbers stay as they are."""
    if isinstance(places, str):
        places = [IDS.get(place, ord(place)) for place in places]
    return None if places is None else np.array(places, dtype=np.int64)


def row(ids, labels=None, mask=None, positions=None, batch=0):
    """Unless a mask is given, it hides every `_`."""
    hidden = spell(mask or ids) == 0
    return Row(None, batch, spell(ids), hidden, spell(labels), spell(positions))


def text_of(rows, **given):
    """These rows, numbered from 0, with a mask and under the names that transformers uses."""
    facts = {
        "path": ("input_ids",),
        "mask": ("attention_mask",),
        "labels": ("labels",),
        "for_transformers": True,
        "for_a_decoder": False,
        "has_boundaries": False,
    }
    facts |= given
    rows = [replace(one, index=index) for index, one in enumerate(rows)]
    if facts["mask"] is None:
        rows = [replace(one, hidden=None) for one in rows]
    return Text(rows=rows, **facts)


def path_of(key):
    return key if isinstance(key, tuple) else (key,)


def batches_of(*batches, tokens=("input_ids",)):
    """The evidence of these batches, each of which gives the rows of every field by its key."""
    evidence = Evidence(roles={path_of(key): "tokens" for key in tokens})
    for batch in batches:
        grids = {path_of(key): np.array(list(map(spell, batch[key]))) for key in batch}
        count = len(next(iter(batch.values())))
        samples = [Sample(evidence.examined + place) for place in range(count)]
        parts = dict.fromkeys([(), *grids], Part("other", "", ""))
        evidence.add(Collation(samples, parts, delivered=samples, grids=grids))
        evidence.examined += count
    return evidence


def tells(fault, words):
    """Whether a check's fault has these words. With None, whether there is no fault."""
    if words is None or fault is None:
        return words is fault
    return words in f"{fault.severity}: {fault.seen} {fault.fix}"
