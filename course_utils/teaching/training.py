"""How long the lessons train, and what they expect of the result.

The environment variable `COURSE_BRIEF=1` cuts every lesson's training short. In a notebook that is
already running, set it with `%env COURSE_BRIEF=1`.
"""

import os


def _is_brief() -> bool:
    return os.environ.get("COURSE_BRIEF") == "1"


def full_or_brief(full: int, brief: int = 1) -> int:
    """Return a number of epochs, runs or photos, which is smaller while `COURSE_BRIEF=1` is set.

    Args:
        full: The number that the lesson's results need.
        brief: The number that is just enough to run every line.
    """
    return brief if _is_brief() else full


def expect_result(holds: object, claim: str) -> None:
    """Raise an `AssertionError` that says what to do, unless a result of training holds.

    While `COURSE_BRIEF=1` is set, a result that does not hold is only mentioned.

    Args:
        holds: Whether the result is as the lesson says.
        claim: What the lesson says, in words that can follow "This run did not show that".
    """
    if holds:
        return
    if _is_brief():
        print(f"Training was cut short by COURSE_BRIEF=1, too short to show that {claim}.")
        return
    raise AssertionError(
        f"This run did not show that {claim}. If training was interrupted, run the training cell "
        "again, let it finish, and then run this one. If you changed the lesson, this may be the "
        "effect of your change: you can go on with the next cell."
    )
