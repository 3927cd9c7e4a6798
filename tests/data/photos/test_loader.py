import multiprocessing
import threading

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import RandomSampler
from torchvision.transforms import Compose, Resize, ToTensor

from course_utils.data import load_photos, photo_loader, to_rgb
from course_utils.paths import course_path
from tests.data.pictures import photo_folder

RECIPE = Compose([to_rgb, Resize((255, 255)), ToTensor()])


@pytest.fixture
def root(tmp_path):
    return photo_folder(tmp_path / "photos")


def epoch(loader):
    """The photos' numbers in order of arrival, once each is seen to have its own label."""
    numbers = []
    for batch in loader:
        greys = (batch.image[:, 0, 0, 0] * 255).round().long()
        assert torch.equal(greys % 2, batch.label) and batch.image.dtype == torch.float32
        numbers += greys.tolist()
    return numbers


def test_pixels_are_within_two_levels_of_the_usual_recipes():
    (batch,) = photo_loader(None, (255, 255), 12, limit=12, device="cpu")
    usual = torch.stack([RECIPE(row["image"]) for row in load_photos(limit=12)])
    gaps = (batch.image - usual).abs() * 255
    assert gaps.max() < 2.01 and gaps.mean() < 0.1


def test_a_jpeg_decoded_at_reduced_size_is_within_one_level_on_average(tmp_path):
    (tmp_path / "a").mkdir()
    with Image.open(course_path("data", "originals", "coffee.jpg")) as photo:
        tiled = Image.new("RGB", (4 * photo.width, 4 * photo.height))
        for n in range(16):
            tiled.paste(photo, (n % 4 * photo.width, n // 4 * photo.height))
    tiled.save(tmp_path / "a/large.jpg")
    (batch,) = photo_loader(tmp_path, (255, 255), 1, device="cpu")
    assert (batch.image[0] - RECIPE(load_photos(tmp_path)[0]["image"])).abs().mean() * 255 < 1


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize(("batch_size", "threads"), [(1, 3), (3, 2), (4, 7), (50, 1)])
def test_each_epoch_has_every_photo_once_in_a_seeded_order(root, cached, batch_size, threads):
    def two_epochs(seed):
        options = {"cache_dir": root.parent / "cache" if cached else None, "threads": threads}
        loader = photo_loader(root, (4, 6), batch_size, shuffle=True, seed=seed, **options)
        assert len(loader) == len(list(loader)) and loader.classes == ["a", "b"]
        return epoch(loader), epoch(loader)

    first, second = two_epochs(0)
    assert sorted(first) == sorted(second) == list(range(10)) and first != second
    assert two_epochs(0) == (first, second) != two_epochs(1)


def test_drop_last(root):
    loader = photo_loader(root, (4, 6), 4, drop_last=True)
    assert len(loader) == 2 and [batch.image.shape for batch in loader] == [(4, 3, 4, 6)] * 2


def test_the_transform_gets_floats_on_the_device(root, monkeypatch):
    monkeypatch.setenv("COURSE_DEVICE", "meta")
    seen = []
    (batch,) = photo_loader(root, (4, 6), 10, transform=lambda x: seen.append(x) or x[:, :1])
    assert seen[0].is_meta and seen[0].dtype == torch.float32
    assert batch.label.is_meta and batch.image.shape == (10, 1, 4, 6)


@pytest.mark.cuda
@pytest.mark.parametrize("cached", [False, True])
def test_cuda_batches_equal_the_cpus_while_the_gpu_is_busy(tmp_path, cached):
    options = {"limit": 100, "cache_dir": tmp_path if cached else None}
    square, kept = torch.rand(4096, 4096, device="cuda"), []
    for batch in photo_loader(None, (64, 64), 8, device="cuda", **options):
        _ = square @ square
        kept.append(batch.image.clone())
    (expected,) = photo_loader(None, (64, 64), 100, device="cpu", **options)
    assert kept[0].is_cuda
    torch.testing.assert_close(torch.cat(kept).cpu(), expected.image)


@pytest.mark.parametrize("cached", [False, True])
def test_leaving_early_or_failing_leaves_nothing_running(root, cached):
    def running():
        return set(threading.enumerate()), set(multiprocessing.active_children())

    before = running()
    loader = photo_loader(root, (4, 6), 1, cache_dir=root.parent / "cache" if cached else None)
    for _ in loader:
        assert running() != before
        break
    assert running() == before
    (root / "b/7.png").write_bytes(b"not a photo")
    with pytest.raises(OSError, match=r"7\.png"):
        list(loader)
    assert running() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 224}, r"\(height, width\)"),
        ({"size": (0, 4)}, r"\(height, width\)"),
        ({"size": (4, 4, 3)}, r"\(height, width\)"),
        ({"size": (4, 4.0)}, r"\(height, width\)"),
        ({"batch_size": 0}, "batch_size"),
        ({"threads": 0}, "threads"),
        ({"cache_dir": "a/cache"}, "outside the photo folder"),
    ],
)
def test_bad_arguments_are_explained(root, monkeypatch, options, message):
    monkeypatch.chdir(root)
    with pytest.raises(ValueError, match=message):
        photo_loader(root, **({"size": (4, 6), "batch_size": 2} | options))


def test_pairs_are_the_same_batches_as_tuples(root):
    options = {"shuffle": True, "crop": "random", "device": "cpu"}
    (batch,) = photo_loader(root, (4, 4), 10, seed=3, **options)
    ((images, labels),) = photo_loader(root, (4, 4), 10, seed=np.int64(3), pairs=True, **options)
    assert torch.equal(images, batch.image) and torch.equal(labels, batch.label)


@pytest.mark.parametrize(
    ("cores", "asked", "threads"), [(15, None, 15), (17, None, 16), (2, 1, 1), (2, 40, 40)]
)
def test_there_is_a_thread_for_each_core_up_to_16(root, monkeypatch, cores, asked, threads):
    monkeypatch.setattr("course_utils.data.photos.loader.usable_cores", lambda: cores)
    assert photo_loader(root, (4, 4), 2, threads=asked).threads == threads


def test_left_alone_it_gives_every_photo_in_order(root):
    assert epoch(photo_loader(root, [1, 1], 4)) == [0, 2, 4, 6, 8, 1, 3, 5, 7, 9]


def test_a_device_that_is_named_wins_over_the_courses(root, monkeypatch):
    monkeypatch.setenv("COURSE_DEVICE", "meta")
    assert photo_loader(root, (4, 4), 2, device="cpu").device == torch.device("cpu")


def test_the_seed_sets_the_order_unless_the_sampler_has_a_generator(root):
    def generator_of(sampler):
        return photo_loader(root, (4, 4), 2, sampler=sampler, seed=7).sampler.generator

    own = torch.Generator()
    assert generator_of(RandomSampler).initial_seed() == 7
    assert generator_of(lambda labels: RandomSampler(labels, generator=own)) is own


def test_without_a_seed_the_order_is_left_to_torch(root):
    assert photo_loader(root, (4, 4), 2, shuffle=True).sampler.generator is None


@pytest.mark.parametrize("other", [{"split": "train"}, {"limit": 3}, {"groups": r"(\d)\.png"}])
def test_each_selection_of_photos_keeps_a_cache_of_its_own(root, other):
    list(photo_loader(root, (4, 4), 10, cache_dir=root.parent / "cache"))
    list(photo_loader(root, (4, 4), 10, cache_dir=root.parent / "cache", **other))
    assert len(list(root.parent.glob("cache/*.u8"))) == 2
