"""What `diagnose` does with its arguments. The probes run in this process."""

import multiprocessing
import random
from unittest.mock import Mock

import pytest
import torch
from torch.utils.data import DataLoader

from course_utils import diagnose, diagnosis
from course_utils.diagnosis import gathering
from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.probes import isolation
from course_utils.diagnosis.probes.budgets import Request
from tests.diagnosis.cases import Made, Streamed, made


@pytest.fixture(autouse=True)
def gather(monkeypatch):
    monkeypatch.setattr(isolation, "run", lambda probe, *_: isolation.guarded(probe))
    monkeypatch.setattr(gathering, "gather", Mock(wraps=gathering.gather))
    return gathering.gather


def test_diagnose_refuses_what_makes_no_sense(monkeypatch, gather):
    for samples in (0, 2.5, "all"):
        with pytest.raises(ValueError, match="at least 1"):
            diagnose(made(abs), samples=samples)
    with pytest.raises(ValueError, match="picture"):
        diagnose(made(abs), roles={"x": "picture"})
    with pytest.raises(TypeError, match="function of one batch"):
        diagnose(made(abs), "step")
    with pytest.raises(TypeError, match="^diagnose takes a loader"):
        diagnose(made(abs), validation=Made(abs))
    gather.assert_not_called()
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    with pytest.raises(RuntimeError, match="inside a worker"):
        diagnose(made(abs), samples=1)


def rows(*keys):
    return DataLoader([dict.fromkeys(keys, 0.5)])


@pytest.mark.parametrize(
    ("options", "asked", "timeout"),
    [
        ({}, Request(256, 3, may_hurry=True), 30),
        ({"samples": 1, "timeout": 9}, Request(1, 3), 9),
        ({"samples": None}, Request(None, 3), 30),
        ({"step": len}, Request(256, 3, may_hurry=True, keep_batches=True), 30),
        ({"step": len, "samples": 5}, Request(5, 3, keep_batches=True), 30),
    ],
)
def test_what_the_probes_are_asked_for(gather, options, asked, timeout):
    loader = rows("x")
    diagnose(loader, **options)
    gather.assert_called_once_with(loader, asked, timeout)


def test_the_step_gets_only_training_batches_and_leaves_the_random_state_alone(gather):
    step = Mock(side_effect=lambda _: random.random())
    state = random.getstate()
    diagnose(DataLoader([1]), step, validation=DataLoader([2]))
    step.assert_called_once_with(torch.tensor([1]))
    assert [call.args[1].keep_batches for call in gather.call_args_list] == [True, False]
    assert random.getstate() == state


def test_a_correction_must_name_a_field_but_not_one_of_the_loader_inside_a_wrapper():
    with pytest.raises(ValueError, match="roles names 'y'"):
        diagnose(rows("x"), roles={"y": "label"})
    renamed = Streamed(lambda loader: ({"y": batch["x"]} for batch in loader), rows("x"))
    assert diagnose(renamed, roles={"y": "mask"}).roles == {"y": "mask"}


def test_a_wrapper_that_gives_nothing_is_shown_by_the_loader_inside_it():
    silent = Streamed(lambda _: [], rows("x"))
    assert diagnose(silent, roles={"x": "label"}).roles == {"x": "label"}


def test_a_field_means_in_validation_what_it_does_in_training(monkeypatch):
    monkeypatch.setattr(gathering, "compare", Mock())
    diagnose(rows("x"), validation=rows("x", "weight"), roles={"x": "label"})
    _, _, evidence, *_ = gathering.compare.call_args.args
    assert evidence.validation.roles == {("x",): "label", ("weight",): "other"}


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_the_first_loader_inside_a_wrapper_is_paired_with_validations(is_wrapped):
    held_out = Evidence()
    validation = Evidence(inner=[held_out, Evidence()]) if is_wrapped else held_out
    training = Evidence(inner=[Evidence(), Evidence()])
    diagnosis._pair_up(training, validation)
    assert training.validation is validation
    assert training.inner[0].validation is held_out


@pytest.mark.parametrize("step", [None, len])
def test_a_step_that_got_no_batch_is_said_not_to_have_run(step):
    unchecked = diagnose(DataLoader([]), step).unchecked
    assert ("your step was not run" in unchecked) == (step is not None)


def test_a_findings_samples_become_pictures(monkeypatch):
    def rules(evidence):
        yield diagnosis.Finding("non-finite", "note", "", "", samples=evidence.delivered[1:])

    monkeypatch.setattr(diagnosis, "apply_rules", rules)
    report = diagnose(DataLoader(torch.rand(2, 3, 8, 8)))
    (finding,) = report.findings
    assert finding.samples == ()
    assert [caption for caption, _ in finding.pictures] == ["sample 1"]
    assert [caption for caption, _ in report.pictures] == ["sample 0", "sample 1"]


def test_a_field_has_the_role_in_validation_that_it_has_in_training():
    training = Evidence()
    training.roles = {("a",): "mask", ("b",): "label"}
    validation = Evidence()
    validation.roles = {("a",): "image", ("c",): "boxes"}
    diagnosis._pair_up(training, validation)
    assert validation.roles == {("a",): "mask", ("c",): "boxes"}
