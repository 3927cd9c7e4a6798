"""What a profile concludes from given times, and how it says so."""

from collections import Counter

import pytest
import torch

from course_utils.display.cards import Card
from course_utils.profiling.report import Hotspot, Profile, Speed, StartUp, hotspots_from


def with_shares(*shares, **more):
    spots = [Hotspot(share, "a.py", line, [], None, "f") for line, share in enumerate(shares)]
    return Profile(spots, **more)


@pytest.mark.parametrize(
    ("shares", "blamed"),
    [
        ((0.5, 0.5), True),
        ((0.499, 0.49), False),
        ((0.3, 0.1), True),
        ((0.299, 0.01), False),
        ((0.4, 0.16, 0.01), True),
        ((0.4, 0.161, 0.01), False),
        ((0.4, 0.3), False),
        ((0.3,), True),
    ],
)
def test_a_culprit_takes_half_or_else_30_percent_with_a_long_lead(shares, blamed):
    report = with_shares(*shares)
    assert report.culprit is (report.hotspots[0] if blamed else None)
    assert report._lines_card().tone == ("warn" if blamed else "plain")
    assert ("One line takes" in str(report)) == blamed
    assert ("spread evenly" in str(report)) == ("use more workers" in str(report)) != blamed


def test_an_empty_profile_concludes_nothing():
    assert (Profile().culprit, Profile().recommended_workers, str(Profile())) == (None, None, "")
    assert (Profile().batches, Profile().seconds) == (0, 0)


def test_a_line_is_summed_over_its_callers_and_names_the_costliest_way():
    line = ("a.py", 1, "f")
    outer = (("a.py", 9, "main"), (torch.__file__, 5, "library"), ("a.py", 7, "g"))
    seconds = {
        ((("a.py", 8, "h"), line), None): 1,
        ((*outer, line), None): 4,
        ((line,), "Blur"): 3,
        ((), None): 2,
        ((("a.py", 2, "f"),), None): 0,
    }
    first, blur, rest = hotspots_from(Counter(seconds))
    assert first == Hotspot(0.5, "a.py", 1, [("a.py", 7), ("a.py", 9)], None, "f")
    assert (blur.share, blur.callers, str(blur)) == (0.3, [], "Blur, from a.py, line 1, in f: ")
    assert (rest.line, str(rest)) == (0, "the sampler and the loader itself")


@pytest.mark.parametrize("file", ["/tmp/ipykernel_7/123.py", "<ipython-input-1>"])
def test_a_line_of_a_notebook_is_in_a_cell(file):
    assert str(Hotspot(1, file, 2, [], None, "f")).startswith("a cell, line 2, in f")


def test_at_most_six_lines_are_shown_and_none_under_2_percent():
    assert str(with_shares(*[0.1] * 9)).count("a.py") == 6
    assert str(with_shares(0.9, 0.02, 0.019)).count("a.py") == 2


def test_the_time_for_a_batch_and_for_a_step():
    assert "About 125.0 ms for a batch" in str(with_shares(1, batches=4, seconds=0.5))
    assert "Not one whole batch" in str(with_shares(1))
    assert str(Profile(wait=0.6, step=0.2)).splitlines() == [
        "75% of training is spent waiting for data",
        " 600.0 ms #######    waiting for data",
        " 200.0 ms ##         your step",
        "A perfect loader would make training at most 4.0 times as fast.",
    ]
    assert str(Profile(wait=0, step=1)).startswith("0% of")
    assert str(Profile(wait=1, step=0)) == ""


@pytest.mark.parametrize(
    ("trials", "chosen", "noisy"),
    [
        ({0: [9, 8, 9], 2: [4, 5, 4]}, 2, False),
        ({0: [9, 9, 9], 2: [5, 6, 7], 4: [3, 4, 5]}, 2, True),
        ({0: [1.05], 2: [1]}, 0, True),
        ({0: [1.051], 2: [1]}, 2, False),
        ({0: [10.5], 2: [10]}, 0, True),
        ({0: [2, 2, 2], 2: [1, 1, 1.9]}, 2, False),
    ],
)
def test_the_fewest_workers_that_are_level_with_the_best_are_recommended(trials, chosen, noisy):
    report = Profile(speeds={n: Speed([1], times) for n, times in trials.items()})
    assert (report.recommended_workers, "within the noise" in str(report)) == (chosen, noisy)
    assert ("persistent_workers" in str(report)) == (chosen > 0)


def test_each_number_of_workers_has_a_bar():
    report = Profile(speeds={0: Speed([0], [0.5]), 2: Speed([1, 2, 9], [0.1])}, remarks=["Why."])
    assert str(report).splitlines()[:3] == [
        "Use num_workers=2",
        "    2.0/s ##         num_workers=0: batches a second, after a start-up of 0.00 s",
        "   10.0/s ########## num_workers=2: batches a second, after a start-up of 2.00 s",
    ]
    assert str(report).endswith("Not measured\nWhy.")


@pytest.mark.parametrize(
    ("file", "whole_batches", "title"),
    [
        (torch.__file__, 9, "No line of yours is to blame"),
        (torch.__file__, None, "One line takes 100% of the loading time"),
        ("a.py", 9, "One line takes 100% of the loading time"),
    ],
    ids=["called too often", "a library's", "the user's"],
)
def test_a_librarys_line_is_not_blamed_for_being_called_row_by_row(file, whole_batches, title):
    report = Profile([Hotspot(1, file, 1, [], None)], whole_batches=whole_batches)
    assert title in str(report) and "use more workers" not in str(report)
    assert ("same batch 9 times as fast" in str(report)) == bool(whole_batches)


def test_a_culprit_is_quoted_with_its_nearest_caller(tmp_path):
    file = tmp_path / "train.py"
    file.write_text("main()\n  load()\n    decode()\n")
    text = str(Profile([Hotspot(1, str(file), 3, [(str(file), 2), (str(file), 1)], None, "f")]))
    assert "train.py, line 3, in f: decode()" in text
    assert "It is called from line 2: load()" in text


@pytest.mark.parametrize(
    ("start_up", "said", "unsaid"),
    [
        (StartUp(2, 3, in_workers=True), "persistent_workers=True", "Do it once"),
        (StartUp(2, 0, in_workers=False), "rest of an epoch loads in 0.00 s", "workers"),
        (StartUp(2, None, in_workers=False), "Do it once", "rest of an epoch"),
    ],
)
def test_a_start_up_is_told_with_the_fix_that_suits_it(start_up, said, unsaid):
    text = str(Profile(start_up=start_up))
    assert "Every epoch pays a start-up of 2.00 s" in text
    assert said in text and unsaid not in text


def test_a_step_is_told_only_together_with_the_wait():
    assert str(Profile(step=1)) == ""


def test_a_diagnosis_comes_last_as_text_and_as_html():
    diagnosis = Card("Diagnosis", "")
    report = Profile(remarks=["Why."], diagnosis=diagnosis)
    assert str(report) == f"Not measured\nWhy.\n\n{diagnosis!r}"
    assert report._repr_html_().endswith(diagnosis._repr_html_())
