"""Choose the indices to examine, in groups that the loader could really put in one batch."""

import math
import random
from itertools import islice
from typing import Any

from torch.utils import data
from torch.utils.data import DataLoader

from course_utils.diagnosis.evidence import Setup
from course_utils.diagnosis.probes.configuration import index_source

GROUP, MOST_DRAWN, MOST_SCANNED = 8, 2000, 1_000_000
GOLDEN_RATIO = (1 + 5**0.5) / 2
_EVERY_INDEX = (data.SequentialSampler, data.RandomSampler, data.DistributedSampler)


def _spread(length: int, count: int, rng: random.Random) -> list[int]:
    """Both ends, then one from each of `count` stretches. Any first few are spread too."""
    count = min(count, length)
    stretches = sorted(range(count), key=lambda n: n * GOLDEN_RATIO % 1)
    picks = [rng.randrange(n * length // count, (n + 1) * length // count) for n in stretches]
    return list(dict.fromkeys([0, length - 1, *picks])) if length else []


def gives_every_index(loader: DataLoader) -> bool:
    """Whether the indices are known without running the sampler, which can take long."""
    plain = loader.batch_sampler is None or type(loader.batch_sampler) is data.BatchSampler
    sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
    return plain and type(sampler) in _EVERY_INDEX


def plan_groups(loader: DataLoader, setup: Setup, budget: int | None) -> list[list[Any]]:
    """Groups of about `budget` indices in all. The first is always a whole batch."""
    rng = random.Random(0)
    batches: Any
    if gives_every_index(loader):
        sampler: Any = getattr(loader.batch_sampler, "sampler", loader.sampler)
        length = len(sampler.dataset if hasattr(sampler, "dataset") else sampler.data_source)
        size = setup.batch_size or 1
        if setup.shuffled:
            order = _spread(length, length if budget is None else budget, rng)
            order = order if budget is None else order[: max(budget, size)]
            batches = [order[start : start + size] for start in range(0, len(order), size)]
            if len(batches) > 1 and len(batches[-1]) == 1 < size:
                batches[-1].append(order[0])  # An odd sample shows only beside another.
            return batches
        count = length // size if setup.drop_last else math.ceil(length / size)

        def batch_at(number: int) -> list[Any]:
            return list(range(number * size, min((number + 1) * size, length)))
    else:
        drawn = list(islice(index_source(loader), MOST_DRAWN if budget else MOST_SCANNED))
        batches = [list(batch) if setup.batched else [batch] for batch in drawn]
        count, length, batch_at = len(batches), sum(map(len, batches)), batches.__getitem__
    if budget is None or length <= budget:
        return [batch_at(number) for number in range(count)]
    groups: list[list[Any]] = []
    group_size = max(1, min(GROUP, length // max(count, 1)))
    for number in _spread(count, max(0, (budget - len(batch_at(0))) // group_size - 1), rng):
        batch = batch_at(number)
        if groups and len(batch) > GROUP:
            batch = [batch[at] for at in sorted(_spread(len(batch), GROUP, rng)[:GROUP])]
        if groups and sum(map(len, groups)) + len(batch) > budget:
            break
        groups.append(batch)
    return groups
