import numpy as np
import pytest
from PIL import Image

from course_utils.diagnosis.parts import Collation, Failure, Sample
from course_utils.diagnosis.rules import datasets, epochs
from tests.diagnosis.rules.building import (
    facts,
    only,
    parts_of,
    says,
    zeros,
)

HUGGING_FACE = {"modules": ("torch", "datasets.formatting.formatting")}
USERS_LINE = {"place": ("nowhere.py", 1, "prepare")}
SUBSET = {"modules": ("torch", "torch.utils.data.dataset")}
BELOW_A_SUBSET = {"modules": ("torch.utils.data.dataset", "mine")}


def failing(failures, **given):
    samples = [Sample(index, failure=failure) for index, failure in failures.items()]
    return datasets.failed_samples(facts(collations=[Collation(samples)], **given))


def given_to_resize(value):
    return {"transform": "Resize", "given": parts_of(value)[()]}


@pytest.mark.parametrize(
    ("kind", "message", "more", "words"),
    [
        ("OSError", "gone", {}, "raised: Sample 7 would not load. OSError: gone Load that"),
        ("TypeError", "got a list", {}, "error raised"),
        ("TypeError", "got a list", HUGGING_FACE, "load. A Hugging Face transform receives"),
        ("TypeError", "no", HUGGING_FACE | given_to_resize({}), "dict of 0. A Hugging Face"),
        ("TypeError", "no", HUGGING_FACE | given_to_resize(zeros(1)), "error transform-input"),
        ("TypeError", "no", HUGGING_FACE | USERS_LINE, "set_transform replaces"),
        ("TypeError", "no", HUGGING_FACE, "error raised"),
        ("TypeError", "no", USERS_LINE, "TypeError: no (in prepare) Load that"),
        ("OSError", "no", HUGGING_FACE | USERS_LINE, "error raised"),
        ("RuntimeError", "broadcast", given_to_resize(zeros(1)), "error channels"),
        ("RuntimeError", "broadcast", given_to_resize({}), "Apply it to the image alone"),
        ("TypeError", "no", given_to_resize((zeros(1),) * 5), "error extra-axis"),
        ("TypeError", "no", given_to_resize((zeros(1),) * 10), "error extra-axis"),
        ("TypeError", "no", given_to_resize((zeros(1),) * 2), "Give it one image"),
        ("TypeError", "no", given_to_resize(zeros(5)), "Check the order"),
        ("TypeError", "size", given_to_resize(np.ones(1)), "It takes no NumPy arrays"),
        ("ValueError", "no", given_to_resize(Image.new("L", (1, 1))), "It needs a tensor"),
        ("ValueError", "crop size", given_to_resize(zeros(1)), "Resize before this transform"),
        ("OSError", "no", given_to_resize(zeros(1)), "error raised"),
        ("KeyError", "7", {}, "looked up as a label"),
        ("KeyError", "'label'", {}, "error raised"),
        ("ValueError", "7", {}, "error raised"),
        ("IndexError", "list index out of range", {}, "error indexing"),
        ("IndexError", "index 7 is out of bounds", {}, "error indexing"),
        ("IndexError", "index 70 is out of bounds", {}, "error raised"),
        ("IndexError", "too many indices", {}, "error raised"),
        ("IndexError", "no row 7", {}, "error indexing"),
        ("IndexError", "index 70 is out of bounds", SUBSET, "error indexing"),
        ("IndexError", "index 70 is out of bounds", BELOW_A_SUBSET, "error raised"),
        ("ValueError", "out of range", {}, "error raised"),
        ("AttributeError", "no", given_to_resize(zeros(1)), "Resize was given a Tensor [1]"),
        ("AttributeError", "no", HUGGING_FACE | USERS_LINE, "error hf-format"),
        ("KeyError", "no", HUGGING_FACE | USERS_LINE, "error hf-format"),
        ("TypeError", "no", HUGGING_FACE | given_to_resize([]), "error hf-format"),
    ],
)
def test_why_a_sample_would_not_load(kind, message, more, words):
    assert says(failing({7: Failure(kind, message, **more)}), words)


def test_a_stream_has_no_index_to_blame():
    failures = {7: Failure("IndexError", "list index out of range")}
    assert only(failing(failures, stream=True)).code == "raised"


def test_failures_are_grouped_by_kind_and_listed_in_order():
    gone = Failure("OSError", "gone")
    findings = failing({9: gone, 5: Failure("ValueError", "bad"), 1: None, 2: gone})
    assert [finding.message for finding in findings] == [
        "Samples 2, 9 would not load. OSError: gone",
        "Sample 5 would not load. ValueError: bad",
    ]
    assert says(failing({"b": gone, "a": gone}), "Samples b, a would")


def test_failures_of_one_kind_with_two_causes_are_two_findings():
    findings = failing({1: Failure("KeyError", "1"), 2: Failure("KeyError", "'label'")})
    assert [finding.code for finding in findings] == ["indexing", "raised"]


@pytest.mark.parametrize(
    ("examined", "length", "words"),
    [
        (12, 99, "Samples 0, 2, 4, 6, 8, 10 would"),
        (11, 99, "Samples 0, 2, 4, 6, 8 and 1 more would"),
        (11, 11, "Samples 0, 2, 4, 6, 8, 10 would"),
    ],
)
def test_every_failed_sample_is_named_unless_most_of_a_part_fail(examined, length, words):
    failures = dict.fromkeys(range(0, 12, 2), Failure("OSError", "gone"))
    assert says(failing(failures, examined=examined, length=length), words)


@pytest.mark.parametrize(
    ("examined", "lines"), [(8, ["Sample 1: b.jpg", "Sample 3: c.jpg"]), (7, [])]
)
def test_each_different_error_gets_a_line_unless_most_samples_fail(examined, lines):
    files = ["a.jpg", "b.jpg", "a.jpg", "c.jpg"]
    failures = {index: Failure("OSError", file) for index, file in enumerate(files)}
    first, *others = only(failing(failures, examined=examined)).message.splitlines()
    assert first == "Samples 0, 1, 2, 3 would not load. OSError: a.jpg"
    assert others == lines


def test_a_failure_quotes_the_users_line(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("def load():\n    return 1 / 0\n")
    failure = Failure("ZeroDivisionError", "no", (str(script), 2, "load"))
    assert str(failure) == "ZeroDivisionError: no (in load, at `return 1 / 0`)"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"length": 1}, None),
        ({"length": 0}, "warning indexing: The dataset is empty."),
        ({"sampler_failure": Failure("TypeError", "no len()")}, "The dataset has no length."),
        ({"sampler_failure": Failure("TypeError", "no len()"), "length": 3}, "The sampler failed."),
        ({"sampler_failure": Failure("TypeError", "no")}, "The sampler failed."),
    ],
)
def test_a_sampler_that_gives_nothing(given, words):
    assert says(datasets.unusable_sampler(facts(**given)), words)


def test_a_bypassed_getitem_is_told_even_for_sample_0():
    assert says(datasets.bypassed_getitem(facts(bypassed=0)), "Sample 0 differs")
    assert says(datasets.bypassed_getitem(facts()), None)


@pytest.mark.parametrize(
    ("given", "hidden"),
    [({}, False), ({"workers": 2}, True), ({"workers": 2, "persistent": True}, False)],
)
def test_only_fresh_workers_hide_edited_data(given, hidden):
    finding = only(datasets.mutated_data(facts(edited=(3, "self.rows"), **given)))
    assert finding.severity == "warning"
    assert finding.message.startswith("Loading sample 3 changes self.rows")
    assert ("Fresh workers hide this" in finding.message) == hidden


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"second_pass": "restarted", "stream_length": 1}, None),
        ({"second_pass": "empty"}, "The stream can be read only once"),
        ({"second_pass": "empty"}, "inside __iter__"),
        ({"second_pass": "empty", "wrapper": True}, "The loader can be read only once"),
        ({"second_pass": "empty", "wrapper": True}, "make a new loader for each epoch"),
        ({"stream_length": 0}, "warning exhausted-stream"),
        ({"second_pass": "empty", "workers": 2}, None),
        ({"second_pass": "empty", "workers": 2, "persistent": True}, "warning exhausted-stream"),
        ({"second_pass": "resumed"}, "note exhausted-stream"),
        ({"stream_length": 0}, "gives no samples"),
        ({"stream_length": 0, "workers": 2, "persistent": True}, None),
        ({"stream": False, "orders": [[1], []], "workers": 2}, "Pass a list or a Sampler"),
        ({"stream": False, "orders": [[1], [1]]}, None),
        ({"stream": False, "orders": [[], []]}, None),
        ({"stream": False, "orders": [[1]]}, None),
    ],
)
def test_a_stream_or_sampler_that_runs_once(given, words):
    assert says(epochs.exhausted_stream(facts(**{"stream": True} | given)), words)


@pytest.mark.parametrize(
    ("order", "given", "words"),
    [
        ([3, 1, 2, 0], {}, "draw each epoch's order from a new seed"),
        ([3, 1, 2, 0, 4], {}, "beginning [3, 1, 2, 0]."),
        ([3, 1, 2, 1], {}, None),
        ([0, 1, 2, 3], {}, None),
        ([0, 1, "a", 3], {}, "note stale-epoch"),
        ([3, 1, 2, 0], {"sampler_has_set_epoch": True}, "Call loader.sampler.set_epoch"),
    ],
)
def test_two_epochs_in_one_order(order, given, words):
    assert says(epochs.same_order(facts(orders=[order, order], **given)), words)


def test_two_orders_that_differ_are_fine():
    assert says(epochs.same_order(facts(orders=[[3, 1, 2, 0], [1, 3, 2, 0]])), None)


def test_the_first_stale_setting_is_told():
    assert says(epochs.stale_workers(facts(stale_settings=["size", "rate"])), "size changes")
    assert says(epochs.stale_workers(facts(stale_settings=["size"])), "warning stale-epoch")
    assert says(epochs.stale_workers(facts()), None)
