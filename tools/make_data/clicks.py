"""The click log: simulated visits to a shop, with a signal in every kind of field."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

USERS, ITEMS, SLOTS, TOPICS, LONGEST_HISTORY = 50, 60, 4, 5, 12


def write_clicks(folder: Path, seed: int, train: int = 10_000, test: int = 2_500) -> None:
    """Write train.parquet and test.parquet, drawn from one simulated shop."""
    rng = np.random.default_rng([seed, 2])
    rows = train + test
    user, item, slot = (rng.integers(count, size=rows) for count in (USERS, ITEMS, SLOTS))
    price, discount = rng.normal(size=rows), rng.random(rows)
    # Item i is about topic i % TOPICS. A visit has one topic, which only its history reveals.
    history = []
    for topic in rng.integers(TOPICS, size=rows):
        length = rng.integers(LONGEST_HISTORY + 1)
        on_topic = topic + TOPICS * rng.integers(ITEMS // TOPICS, size=length)
        history.append(np.where(rng.random(length) < 0.85, on_topic, rng.choice(ITEMS, length)))
    interest = np.array(
        [
            np.sum(seen % TOPICS == shown % TOPICS) / max(len(seen), 1)
            for seen, shown in zip(history, item, strict=True)
        ]
    )
    habit, appeal = rng.normal(0, 0.5, USERS), rng.normal(0, 0.5, ITEMS)
    logit = -2.2 + habit[user] + appeal[item] - 0.3 * slot - 0.5 * price + discount + 4 * interest
    table = pa.table(
        {
            "user": user,
            "item": item,
            "slot": slot,
            "price": price.round(3).astype(np.float32),
            "discount": discount.round(2).astype(np.float32),
            "history": history,
            "clicked": (rng.random(rows) < 1 / (1 + np.exp(-logit))).astype(np.int64),
        }
    )
    folder.mkdir(parents=True)
    pq.write_table(table[:train], folder / "train.parquet")
    pq.write_table(table[train:], folder / "test.parquet")
