import os
import threading

import pytest

from course_utils.data.photos.threaded import Job, fill_ahead, usable_cores


def job(count):
    """Its result lists the positions that were filled."""
    filled = []
    return Job(filled, count, filled.append)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_jobs_come_in_order_with_each_position_filled_once(threads):
    results = fill_ahead(map(job, [3, 0, 5, 1]), threads)
    assert [sorted(filled) for filled in results] == [[0, 1, 2], [], [0, 1, 2, 3, 4], [0]]


@pytest.mark.parametrize("threads", [1, 7])
def test_two_jobs_are_started_ahead_of_the_one_that_is_taken(threads):
    counts = iter(range(9))
    results = fill_ahead(map(job, counts), threads)
    next(results)
    results.close()
    assert next(counts) == 3


def test_the_threads_work_on_one_job_at_the_same_time():
    meeting = threading.Barrier(3, timeout=60)  # The limit only ends a test that has failed.
    arrivals = []
    together = Job(arrivals, 3, lambda _: arrivals.append(meeting.wait()))
    (result,) = fill_ahead([together], threads=3)
    assert sorted(result) == [0, 1, 2]


def test_an_error_in_any_thread_is_raised_when_its_job_is_due():
    results = fill_ahead([job(1), Job(None, 2, lambda position: 1 / (position - 1))], threads=2)
    assert next(results) == [0]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_only_the_cores_that_this_process_may_use_are_counted(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", {0: {1, 4, 5}}.get, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    assert usable_cores() == 3


@pytest.mark.parametrize(("reported", "cores"), [(64, 64), (None, 1)])
def test_a_system_without_affinity_has_all_its_cores_or_one(monkeypatch, reported, cores):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: reported)
    assert usable_cores() == cores
