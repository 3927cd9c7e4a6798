"""photo_loader's crops, flips, normalising and samplers."""

import random
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DistributedSampler, WeightedRandomSampler
from torchvision.transforms import v2

from course_utils.data import photo_loader, read_image
from course_utils.data.photos.framing import random_window
from tests.data.pictures import photo_folder, picture

MEAN, STD = (0.5, 0.4, 0.3), (0.2, 0.3, 0.4)


@pytest.fixture
def ramps(tmp_path):
    """Copies of a photo whose red is x and whose green is y, so a crop shows where it was."""
    (tmp_path / "ramps/a").mkdir(parents=True)
    y, x = np.indices((160, 240), np.uint8)
    Image.fromarray(np.dstack([x, y, x * 0])).save(tmp_path / "ramps/a/0.png")
    for n in range(1, 24):
        shutil.copy(tmp_path / "ramps/a/0.png", tmp_path / f"ramps/a/{n}.png")
    return tmp_path / "ramps"


def images(loader):
    return torch.cat([batch.image for batch in loader]).cpu()


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize(("size", "window"), [((32, 32), (160, 160)), ((10, 40), (60, 240))])
def test_the_centre_is_the_largest_window_of_the_targets_shape(ramps, size, window, cached):
    options = {"cache_dir": ramps.parent / "cache" if cached else None}
    images(photo_loader(ramps, size, 8, **options))  # A squashed cache must not be mistaken for it.
    expected = v2.Resize(size)(v2.CenterCrop(window)(read_image(ramps / "a/0.png"))) / 255
    found = images(photo_loader(ramps, size, 8, crop="center", **options))
    torch.testing.assert_close(found[0], expected)


@pytest.mark.parametrize("photo", [(300, 400), (500, 200)])
def test_windows_are_distributed_as_torchvisions(photo):
    crop, rng, blank = v2.RandomResizedCrop(8), random.Random(0), torch.empty(1, *photo)
    theirs = torch.tensor([list(crop.make_params([blank]).values()) for _ in range(2000)]).float()
    ours = torch.tensor([random_window(photo, rng) for _ in range(2000)]).float()
    quantiles = torch.tensor([0.1, 0.5, 0.9])
    gaps = (ours.quantile(quantiles, 0) - theirs.quantile(quantiles, 0)).abs()
    assert (gaps <= 0.04 * torch.tensor(photo * 2)).all()


@pytest.mark.parametrize("cached", [False, True])
def test_each_photo_and_epoch_has_its_own_crop_and_flip(ramps, cached):
    options = {"crop": "random", "flip": True, "cache_dir": ramps.parent / "c" if cached else None}
    loader = photo_loader(ramps, (16, 16), 24, **options)
    first, second = images(loader), images(loader)
    assert len(torch.cat([first, second]).unique(dim=0)) == 48
    assert 4 < (first[:, 0, 0, 0] > first[:, 0, 0, -1]).sum() < 20
    assert (first[:, 1, 0, 0] < first[:, 1, -1, 0]).all()  # Never upside down.


def test_the_cache_gives_the_same_windows_from_fewer_pixels(ramps):
    picture(5, 9).save(ramps / "a/smaller than the target.png")
    options = {"crop": "random", "flip": True, "shuffle": True, "seed": 3}
    cached = images(photo_loader(ramps, (32, 32), 5, cache_dir=ramps.parent / "c", **options))
    assert (cached - images(photo_loader(ramps, (32, 32), 5, **options))).abs().max() < 6 / 255
    (file,) = ramps.parent.glob("c/*.u8")
    assert file.stat().st_size == 3 * (24 * 40 * 60 + 5 * 9) + 25 * 16


@pytest.mark.parametrize("batch_size", [1, 5])
def test_seeded_batches_ignore_threads_and_the_global_generator(ramps, batch_size):
    def run(threads, seed):
        options = {"crop": "random", "flip": True, "shuffle": True, "limit": 10, "seed": seed}
        loader = photo_loader(ramps, (8, 8), batch_size, threads=threads, **options)
        next(iter(loader))  # An epoch that is left early.
        return images(loader), list(loader.sampler)

    state = torch.get_rng_state()
    (one, order), (many, same_order) = run(1, 0), run(16, 0)
    assert torch.equal(one, many) and order == same_order and not torch.equal(one, run(1, 1)[0])
    assert torch.equal(state, torch.get_rng_state())


def test_without_a_seed_torchs_own_decides(ramps):
    loader, epochs = photo_loader(ramps, (8, 8), 8, crop="random"), []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        epochs.append(images(loader))
    assert torch.equal(epochs[0], epochs[1]) and not torch.equal(epochs[0], epochs[2])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("transform", [None, v2.RandomInvert(1)])
def test_normalising_comes_last(ramps, transform, device):
    plain = images(photo_loader(ramps, (8, 3), 8, transform=transform, device="cpu"))
    loader = photo_loader(
        ramps, (8, 3), 8, transform=transform, normalize=(MEAN, STD), device=device
    )
    torch.testing.assert_close(images(loader), v2.Normalize(MEAN, STD)(plain))


def test_ranks_share_the_photos_and_follow_set_epoch(tmp_path):
    def epoch(rank, number):
        loader = photo_loader(
            tmp_path, (4, 4), 3, sampler=lambda labels: DistributedSampler(labels, 2, rank)
        )
        loader.sampler.set_epoch(number)
        assert len(loader) == 2
        return (images(loader)[:, 0, 0, 0] * 255).round().tolist()

    photo_folder(tmp_path)
    assert sorted(epoch(0, 1) + epoch(1, 1)) == list(range(10)) and epoch(0, 0) != epoch(0, 1)


def test_a_weighted_sampler_takes_the_seed_and_its_repeats_differ(ramps):
    def first_only(labels):
        return WeightedRandomSampler(torch.arange(len(labels)) == 0, 12)

    loader = photo_loader(ramps, (8, 8), 6, crop="random", sampler=first_only, seed=0)
    assert len(images(loader).unique(dim=0)) == 12 and loader.sampler.generator is not None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"crop": "centre"}, "'center'"),
        ({"flip": 0.5}, "True or False"),
        ({"normalize": True}, r"\(mean, std\)"),
        ({"normalize": (MEAN, (1, 0, 1))}, "above 0"),
        ({"normalize": ((124, 116, 104), (58, 57, 57))}, "from 0 to 1"),
        ({"normalize": (1.01, 1)}, "from 0 to 1"),
        ({"normalize": ((0, 0, -1.01), 1)}, "from 0 to 1"),
        ({"normalize": (0, (1, 1, float("inf")))}, "above 0"),
        ({"normalize": ((0, 0), (1, 1))}, "one number or three"),
        ({"normalize": MEAN}, r"\(mean, std\)"),
        ({"sampler": DistributedSampler, "shuffle": True}, "mutually exclusive"),
        ({"sampler": DistributedSampler(range(4), 2, 0)}, "a function"),
    ],
)
def test_bad_arguments_are_explained(tmp_path, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        photo_loader(photo_folder(tmp_path, 1), (8, 8), 2, **options)
