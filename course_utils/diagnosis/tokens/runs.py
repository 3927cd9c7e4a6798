"""Find the padding token, by the runs that it makes at the ends of rows."""

from collections import Counter, defaultdict

import numpy as np

LONG_RUN = 3  # A start or an end token may come twice. Only padding comes more often.
FEWEST_PADDED = 3  # Rows.
PADDED_SHARE = 0.1  # Of all rows.
MOST_INSIDE = 0.25  # Runs within rows, for each at an end. Spaces and silence make more.
MOST_REPEATS = 0.3  # Where more tokens than this repeat their neighbour, runs mean nothing.
HALF = 0.5


def leading(flags: np.ndarray) -> int:
    """How many flags are true before the first false one."""
    return len(flags) if flags.all() else int(flags.argmin())


def at_the_ends(flags: np.ndarray) -> np.ndarray:
    """The flags that belong to a run at either end of the row."""
    from_the_left = np.logical_and.accumulate(flags)
    from_the_right = np.logical_and.accumulate(flags[::-1])[::-1]
    return from_the_left | from_the_right


def runs_inside(flags: np.ndarray) -> list[tuple[int, int]]:
    """The first place and the length of each run that touches neither end."""
    inside = flags & ~at_the_ends(flags)
    edges = np.flatnonzero(np.diff(inside, prepend=False, append=False))
    return [(int(start), int(stop - start)) for start, stop in edges.reshape(-1, 2)]


def _repeats_by_nature(rows: list[np.ndarray], token: int, runs_at_ends: int) -> bool:
    inside = [length for ids in rows for _, length in runs_inside(ids == token)]
    if sum(length > 1 for length in inside) > MOST_INSIDE * runs_at_ends:
        return True
    others = np.concatenate([ids[ids != token] for ids in rows])
    return bool((others[1:] == others[:-1]).mean() > MOST_REPEATS)


def padding_by_runs(rows: list[np.ndarray]) -> int | None:
    """The id that fills one end of many rows, by a different length in each, and only the ends."""
    widths = Counter(len(ids) for ids in rows)
    lengths = defaultdict(list)
    for ids in rows:
        if widths[len(ids)] == 1:  # It was not made to fit any other.
            continue
        for from_the_edge in (ids, ids[::-1]):
            length = leading(from_the_edge == from_the_edge[0])
            if LONG_RUN <= length < len(ids):
                lengths[int(from_the_edge[0])].append(length)
    varied = [token for token in lengths if len(set(lengths[token])) > 1]
    if not varied:
        return None
    token = max(varied, key=lambda token: len(lengths[token]))
    count = len(lengths[token])
    if count < max(FEWEST_PADDED, PADDED_SHARE * len(rows)):
        return None
    return None if _repeats_by_nature(rows, token, count) else token


def padding_by_mask(rows: list[np.ndarray], hidden: list[np.ndarray]) -> int | None:
    """The id that a mask mostly hides, unless it hides that a place here and a place there."""
    pairs = zip(rows, hidden, strict=True)
    counts = Counter(np.concatenate([ids[flags] for ids, flags in pairs]).tolist())
    if not counts:
        return None
    [(token, count)] = counts.most_common(1)
    inside = [length for flags in hidden for _, length in runs_inside(flags)]
    is_scattered = inside.count(1) >= HALF * count
    return token if count > HALF * counts.total() and not is_scattered else None
