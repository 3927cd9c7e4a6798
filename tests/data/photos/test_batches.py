"""The chance in a photo_loader's batches, and the arithmetic on their pixels."""

import random

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DistributedSampler

from course_utils.data import photo_loader, survey
from course_utils.data.photos import batches

COLOUR = torch.tensor([51, 102, 255]) / 255


@pytest.fixture(scope="module")
def ramps(tmp_path_factory):
    """40 copies of a photo whose red is x and whose green is y, so only chance sets them apart."""
    root = tmp_path_factory.mktemp("ramps")
    (root / "a").mkdir()
    y, x = np.indices((64, 64), np.uint8)
    for n in range(40):
        Image.fromarray(np.dstack([x, y, x * 0])).save(root / f"a/{n}.bmp")
    return survey(root)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """Three photos, each of the one `COLOUR`, in three classes."""
    root = tmp_path_factory.mktemp("plain")
    for side, name in enumerate("abc", start=1):
        (root / name).mkdir()
        Image.new("RGB", (side, side), (51, 102, 255)).save(root / name / "1.png")
    return survey(root)


def epoch(loader):
    return torch.cat([batch.image for batch in loader])


def flips(images):
    return (images[:, 0, 0, 0] > images[:, 0, 0, -1]).tolist()


def on_rank(rank, photos, **options):
    """One of two processes, which were both given the same seeds."""
    torch.manual_seed(0)

    def sampler(labels):
        return DistributedSampler(labels, num_replicas=2, rank=rank)

    return photo_loader(photos, (32, 32), 10, sampler=sampler, device="cpu", **options)


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("seed", [None, 0])
def test_no_crop_is_repeated_by_another_rank_or_in_another_epoch(ramps, tmp_path, seed, cached):
    crops = []
    for rank in (0, 1):
        cache_dir = tmp_path if cached else None
        loader = on_rank(rank, ramps, crop="random", seed=seed, cache_dir=cache_dir, limit=10)
        crops += [epoch(loader), epoch(loader)]
    assert len(torch.cat(crops).unique(dim=0)) == 20


@pytest.mark.parametrize("seed", [None, 0])
def test_each_rank_and_each_epoch_has_its_own_flips(ramps, seed):
    patterns = set()
    for rank in (0, 1):
        loader = on_rank(rank, ramps, flip=True, seed=seed)
        patterns.add(tuple(flips(epoch(loader))))
        patterns.add(tuple(flips(epoch(loader))))
    assert len(patterns) == 4


@pytest.mark.parametrize("seed", [None, 5])
def test_a_seed_gives_the_flips_that_it_always_gave(ramps, seed):
    """Seeded runs, the lessons' among them, rest on this chain of draws."""
    torch.manual_seed(5)
    from_torch = int(torch.randint(2**62, ()))
    epoch_rng = random.Random(from_torch if seed is None else random.Random(seed).getrandbits(64))
    seeds = [epoch_rng.getrandbits(64) ^ row for row in range(40)]
    expected = [random.Random(seed).random() < 0.5 for seed in seeds]

    torch.manual_seed(5)
    loader = photo_loader(ramps, (4, 4), 16, flip=True, seed=seed, device="cpu")
    assert flips(epoch(loader)) == expected


def test_a_loader_that_leaves_nothing_to_chance_draws_nothing_from_torch(plain):
    state = torch.get_rng_state()
    epoch(photo_loader(plain, (2, 2), 3, crop="center", device="cpu"))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_sampler_may_give_tensors_and_negative_rows_but_none_past_the_end(plain, tmp_path):
    def batch_of(rows):
        options = {"sampler": lambda _: rows, "cache_dir": tmp_path, "device": "cpu"}
        return next(iter(photo_loader(plain, (1, 1), 3, **options)))

    assert batch_of([torch.tensor(1), -1, 0]).label.tolist() == [1, 2, 0]
    with pytest.raises(IndexError):
        batch_of([3])


@pytest.mark.parametrize("transform", [None, torch.clone])
@pytest.mark.parametrize(("mean", "std"), [(0.5, 0.25), (1, 2), (-1, 0.01)])
def test_one_number_normalises_every_channel(plain, mean, std, transform):
    options = {"normalize": (mean, std), "transform": transform, "device": "cpu"}
    images = epoch(photo_loader(plain, (1, 1), 3, **options))
    torch.testing.assert_close(images[0].flatten(), (COLOUR - mean) / std)


@pytest.fixture
def sent(monkeypatch):
    """The types of the images that are sent to a device. They stay here, so they can be read."""
    types = []

    def keep_here(filled, _device):
        for batch in filled:
            types.append(batch.image.dtype)
            yield batch

    monkeypatch.setattr(batches, "prefetch", keep_here)
    return types


def test_a_device_is_sent_bytes_and_makes_the_floats_itself(plain, sent):
    images = epoch(photo_loader(plain, (1, 1), 3, device="meta"))
    assert sent == [torch.uint8]
    torch.testing.assert_close(images[0].flatten(), COLOUR)


def test_normalising_for_a_device_is_left_to_the_device(plain):
    images = epoch(photo_loader(plain, (1, 2), 3, normalize=(0.5, 0.5), device="meta"))
    assert images.is_meta
    assert (images.shape, images.dtype) == ((3, 3, 1, 2), torch.float32)


def test_the_cache_is_closed_when_an_epoch_is_left(plain, tmp_path, monkeypatch):
    opened = []
    open_cache = batches.open_cache

    def open_and_keep(*arguments):
        opened.append(open_cache(*arguments))
        return opened[-1]

    monkeypatch.setattr(batches, "open_cache", open_and_keep)
    running = iter(photo_loader(plain, (1, 1), 1, cache_dir=tmp_path, device="cpu"))
    next(running)
    assert not opened[0].file.closed
    running.close()
    assert opened[0].file.closed


def test_a_cache_that_is_built_in_several_jobs_keeps_the_order(tmp_path):
    (tmp_path / "photos/a").mkdir(parents=True)
    for grey in range(33):
        Image.new("L", (1, 1), grey).save(tmp_path / f"photos/a/{grey:02}.bmp")
    loader = photo_loader(tmp_path / "photos", (1, 1), 33, cache_dir=tmp_path / "c", device="cpu")
    greys = epoch(loader)[:, 0, 0, 0] * 255
    assert greys.round().tolist() == list(range(33))
