"""Run at the start of every kernel that `tools.run_tests` launches, through PYTHONSTARTUP.

This keeps test conditions out of the lessons, which learners run exactly as they are tested.
"""


def _choose_start_method() -> None:
    import multiprocessing
    import os

    if "COURSE_START_METHOD" in os.environ:
        multiprocessing.set_start_method(os.environ["COURSE_START_METHOD"], force=True)


_choose_start_method()
