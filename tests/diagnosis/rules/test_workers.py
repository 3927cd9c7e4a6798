import pytest

from course_utils.diagnosis.parts import Collation, Failure
from course_utils.diagnosis.rules import randomness, streams, workers
from tests.diagnosis.rules.building import (
    batch_of,
    facts,
    says,
    severity,
)

LAMBDA = Failure("PicklingError", "Can't pickle <function <lambda> at 0x7fA0>")
FILE = Failure("TypeError", "cannot pickle 'BufferedReader'")
EXITED = Failure("RuntimeError", "worker exited unexpectedly")
CUDA = Failure("RuntimeError", "Cannot re-initialize CUDA", from_cuda=True)
FORKED = {"workers": 2}
SPAWNED = {"workers": 2, "start_method": "spawn"}
IN_MAIN = {"defined_in_main": ["A", "B", "C", "D"]}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (SPAWNED, None),
        ({"worker_collations": [Collation([], unsendable=FILE)]}, "so the loop hangs"),
        (SPAWNED | {"pickle_failure": LAMBDA}, "error unpicklable: Workers start by spawn"),
        (SPAWNED | {"pickle_failure": LAMBDA}, "<function <lambda>>. Move the code to a module"),
        (SPAWNED | {"worker_failure": LAMBDA}, "error unpicklable"),
        (SPAWNED | {"worker_failure": EXITED}, None),
        (SPAWNED | {"worker_failure": Failure("PicklingError", "no")}, "error unpicklable"),
        ({"pickle_failure": Failure("AttributeError", "a local object")}, "Move the code"),
        (FORKED | {"pickle_failure": LAMBDA}, "note unpicklable: Fine as it is"),
        ({"pickle_failure": LAMBDA, "start_method": "spawn"}, "note unpicklable"),
        ({"pickle_failure": FILE}, None),
        (FORKED | {"pickle_failure": FILE}, "Store what is needed to make it"),
        (FORKED | {"pickle_failure": FILE, "handles": ["self.file"]}, None),
        (SPAWNED | {"pickle_failure": FILE, "handles": ["self.file"]}, "error unpicklable"),
        (SPAWNED | IN_MAIN | {"interactive": True}, "cannot import A, B, C. Move the code"),
        (IN_MAIN | {"interactive": True}, None),
        (SPAWNED | {"interactive": True}, None),
        (SPAWNED | IN_MAIN, None),
        (SPAWNED | IN_MAIN | {"worker_failure": EXITED}, "Define it at the top level"),
        (SPAWNED | IN_MAIN | {"worker_failure": CUDA}, None),
        (
            SPAWNED | IN_MAIN | {"worker_failure": EXITED, "worker_collations": [Collation([])]},
            None,
        ),
    ],
)
def test_what_cannot_be_pickled(given, words):
    assert says(workers.unpicklable(facts(**given)), words)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (SPAWNED | {"unguarded": True}, "error"),
        (FORKED | {"unguarded": True}, None),
        ({"start_method": "spawn", "unguarded": True}, None),
        (SPAWNED, None),
    ],
)
def test_only_spawned_workers_need_a_guard(given, expected):
    assert severity(workers.script_without_a_guard(facts(**given))) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"worker_failure": CUDA}, "error"),
        ({"worker_collations": [Collation([]), Collation([], failure=CUDA)]}, "error"),
        ({"worker_failure": EXITED}, None),
        (SPAWNED | {"worker_failure": CUDA}, None),
    ],
)
def test_cuda_in_a_forked_worker(given, expected):
    assert severity(workers.cuda_in_a_fork(facts(**given))) == expected


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (FORKED, None),
        (FORKED | {"moved_files": ["a.bin"]}, "warning shared-handle: The workers share one"),
        (FORKED | {"moved_files": ["a.bin"], "worker_failure": EXITED}, "error shared-handle"),
        (FORKED | {"moved_files": ["a.bin"], "worker_failure": EXITED}, "It gave RuntimeError"),
        ({"workers": 1, "moved_files": ["a.bin"], "handles": ["self.file"]}, None),
        (FORKED | {"handles": ["self.file"]}, "note shared-handle: self.file is open"),
        (FORKED | {"handles": ["self.file"], "has_worker_init": True}, None),
        (SPAWNED | {"handles": ["self.file"]}, None),
    ],
)
def test_a_file_that_workers_share(given, words):
    assert says(workers.shared_handle(facts(**given)), words)


def epoch(*states_by_worker):
    """Each worker makes a batch for each state of its generator."""
    return [
        batch_of([1], worker=worker, generators={"self.rng": state})
        for worker, states in enumerate(states_by_worker)
        for state in states
    ]


@pytest.mark.parametrize(
    ("repeats", "words"),
    [
        ([], None),
        ([[]], None),
        ([epoch([1, 2, 3], [4, 5, 6]), epoch([7, 8, 9])], None),
        ([epoch([1, 2, 1], [1, 2, 1])], None),
        ([epoch([1, 2, 3], [4, 5, 6], [1, 2, 3])], "Every worker draws the same random numbers"),
        ([epoch([1, 2, 3], [4, 5, 6]), epoch([1, 2, 3], [7, 8, 9])], "Every epoch draws"),
        ([epoch([1, 2, 3], [1, 2, 3])] * 2, "Every worker and every epoch draws"),
    ],
)
def test_generators_that_repeat(repeats, words):
    assert says(randomness.repeated_randomness(facts(repeats=repeats)), words)


@pytest.mark.parametrize(
    ("convert", "given", "words"),
    [
        (float, {}, "the same random values of field `x`."),
        (lambda number: [number], {}, "the same random values of field `x`."),
        (int, {}, None),
        (float, {"edited": (0, "self.rows")}, None),
    ],
)
def test_values_that_repeat_unless_they_are_a_counter_or_drift(convert, given, words):
    batches = [
        batch_of([{"x": convert(number)}], worker=worker)
        for worker in range(2)
        for number in range(3)
    ]
    assert says(randomness.repeated_randomness(facts(repeats=[batches], **given)), words)


def test_a_field_that_only_some_samples_have_may_repeat_too():
    batches = [
        batch_of([{"x": float(number), "z": float(number)}, {}], worker=worker)
        for worker in range(2)
        for number in range(3)
    ]
    findings = randomness.repeated_randomness(facts(repeats=[batches]))
    assert says(findings, "warning repeated-randomness: Every worker draws the same random values")


def test_a_generator_that_stands_still_does_not_hide_one_that_repeats():
    batches = [
        batch_of([1], worker=worker, generators={"unused": 0, "self.rng": state})
        for worker in range(2)
        for state in range(3)
    ]
    assert says(randomness.repeated_randomness(facts(repeats=[batches])), "from self.rng.")


def test_any_later_epoch_may_repeat_the_first():
    repeats = [epoch([1, 2, 3]), epoch([4, 5, 6]), epoch([1, 2, 3])]
    assert says(randomness.repeated_randomness(facts(repeats=repeats)), "Every epoch draws")


def test_seeding_in_getitem():
    assert says(randomness.reseeding(facts()), None)
    alike = facts(reseeded={"torch": True, "numpy": False})
    assert says(randomness.reseeding(alike), "warning repeated-randomness: Loading a sample seeds")
    assert says(randomness.reseeding(alike), "torch, so every sample gets")
    assert severity(randomness.reseeding(facts(reseeded={"torch": False}))) == "note"


def stream_findings(*shares, states=((0,), (0,), (0,)), **given):
    """Each worker gives its share in a batch for each of its generator's states."""
    batches = []
    for worker, share in enumerate(shares):
        count = len(states[worker])
        for number, state in enumerate(states[worker]):
            batches.append(batch_of(share[number::count], worker=worker, generators={"rng": state}))
    usual = FORKED | {"stream": True, "worker_collations": batches}
    return streams.duplicated_stream(facts(**usual | given))


def ended_at(length):
    return {"stream_length": length, "worker_stream_ended": True}


WHOLE = "Each worker reads the whole stream"


@pytest.mark.parametrize(
    ("first", "second", "given", "words"),
    [
        ([1, 2, 3], [4, 5, 6], {}, None),
        ([1, 2, 3], [1, 2, 3], {}, "once for each worker. In __iter__"),
        ([1, 2, 3, 4], [1, 2, 3], {}, WHOLE),
        ([1, 2, 1], [1, 2, 1], {}, None),
        ([1, 2, 3], [3, 2, 1], {}, None),
        ([1, 2, 3, 4], [4, 3, 2, 1], {}, WHOLE),
        (range(10), range(3, 13), {}, WHOLE),
        (range(10), range(4, 14), {}, None),
        ([0, *range(9)], range(10), {}, WHOLE),
        ([0, 0, *range(8)], range(10), {}, None),
        ([1, 2, 3], [1, 2, 3], {"stream": False}, None),
        ([1, 2, 3], [1, 2, 3], {"moved_files": ["a.bin"]}, None),
        ([1, 2, 3], [1, 2, 3], ended_at(3), "Its 3 samples became 6."),
        ([1, 2, 3], [1, 2, 3], ended_at(6), None),
        ([1, 2, 3], [1, 2, 3], {"stream_length": 4}, "once for each worker. In __iter__"),
        ([1, 2, 3], [1, 2, 3], {"stream_length": 9}, WHOLE),
        ([1, 2, 3], [1, 2, 3], {"worker_stream_ended": True}, "each worker. In __iter__"),
        ([(1, 7), (2, 7), (3, 7)], [(1, 8), (2, 8), (3, 8)], ended_at(3), WHOLE),
        ([(1, 7), (2, 7), (3, 7)], [(1, 8), (2, 8), (3, 8)], {}, None),
        ([1, 2, 3], [4, 5, 6], ended_at(5), "note duplicated-stream: The stream has 5 samples"),
        (range(20), range(12, 32), ended_at(99), "8 samples came from two of them"),
        (range(20), range(13, 33), ended_at(99), None),
        (range(20), range(12, 32), {}, None),
        ([0, *range(20)], range(12, 32), ended_at(99), "8 samples came from two of them"),
        ([0, *range(20)], [31, *range(12, 32)], ended_at(99), None),
    ],
)
def test_shares_of_a_stream(first, second, given, words):
    assert says(stream_findings(first, second, **given), words)


def test_one_worker_duplicates_nothing_and_three_are_all_counted():
    assert says(stream_findings([1, 2, 3]), None)
    assert says(stream_findings(*[[1, 2, 3]] * 3, **ended_at(3)), "Its 3 samples became 9.")


@pytest.mark.parametrize(
    ("second", "states", "words"),
    [
        ([1, 2, 3, 4], [(1, 2), (1, 2)], "from rng, and so the same samples"),
        ([5, 6, 7, 8], [(1, 2), (1, 2)], "from rng, which suits only a shuffle"),
        ([5, 6, 7, 8], [(1, 1, 2, 3), (1, 1, 2)], "from rng, which suits only a shuffle"),
        ([5, 6, 7, 8], [(1, 2), (1, 3)], None),
        ([5, 6, 7, 8], [(1, 1), (1, 1)], None),
    ],
)
def test_a_stream_whose_generator_was_copied(second, states, words):
    assert says(stream_findings([1, 2, 3, 4], second, states=states), words)
