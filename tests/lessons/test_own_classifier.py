"""Lesson 13's own cells, run in this process on small generated folders, with no download."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps

from course_utils.data import photo_loader
from course_utils.models import small_classifier
from tests.data.pictures import picture, save_turned
from tests.data.stand_ins import save_deep_png
from tools import lessons

(SOURCE,) = lessons.sources("13")
CELLS = [c.source for c in lessons.generate(SOURCE, solution=True).cells if c.cell_type == "code"]
SETUP = CELLS[0]
SKIPPED = ("diagnose(", "profile(", "check(")  # Slow, and no later cell needs them.
FIGURES = ("show_pipeline", "plot_bars", "plot_comparison", "plot_confusion")


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setenv("COURSE_BRIEF", "1")


def run_until(words, **settings):
    """The lesson's names after the cell with `words`. `shown` has each figure's images."""
    names = {}
    exec(SETUP, names)
    shown = {}
    names["show_images"] = lambda images, title, *_, **__: shown.update({title: images})
    names.update(dict.fromkeys(FIGURES, lambda *_, **__: None))
    names.update(shown=shown, load_resnet18=lambda: None, progress=lambda steps, *_: steps)
    for cell in CELLS[1:]:
        if not any(call in cell for call in SKIPPED):
            exec(cell, names)
        if cell.startswith("PHOTOS ="):
            names.update(settings)
        if words in cell:
            return names
    raise AssertionError(f"No cell has {words!r}.")


def photos(root, *folders, count=8):
    for number, folder in enumerate(folders):
        (root / folder).mkdir(parents=True)
        for n in range(count):
            picture(96, 64, seed=100 * number + n).save(root / folder / f"{n}.bmp")
    return root


def test_split_folders_are_not_the_classes(tmp_path):
    folders = [f"{part}_set/{name}" for part in ("training", "test") for name in ("cat", "dog")]
    names = run_until("account.select", PHOTOS=photos(tmp_path, *folders))
    assert names["classes"] == ["cat", "dog"]
    assert {Path(path).parents[1].name for path in names["test"].paths} == {"test_set"}


@pytest.mark.parametrize(
    ("folders", "settings", "reason"),
    [
        (["cat"], {}, "only one class"),
        (["train/cat", "test/cat", "test/dog"], {}, "only one class"),
        (["cat", "dog"], {"HELD_OUT": "train"}, "Nothing is held out"),
    ],
)
def test_it_stops_where_no_true_score_is_possible(tmp_path, folders, settings, reason):
    with pytest.raises(AssertionError, match=reason):
        run_until("account.select", PHOTOS=photos(tmp_path, *folders), **settings)


def test_val_is_scored_without_its_near_copies_and_the_pictures_fit_their_captions(tmp_path):
    folders = [f"{part}/{name}" for part in ("train", "val", "test") for name in ("cat", "dog")]
    root = photos(tmp_path, *folders)
    original = Image.open(root / "train/cat/3.bmp")
    original.resize((48, 32)).save(root / "val/cat/0 small.jpg")
    ImageOps.mirror(original).save(root / "val/cat/0 mirrored.png")
    names = run_until("The five worst", PHOTOS=root, HELD_OUT="val")

    assert names["new_paths"] == [str(path) for path in sorted(root.glob("val/*/*.bmp"))]
    assert names["actual"].tolist() == [0] * 8 + [1] * 8
    assert torch.equal(names["lower"][0], names["thumbnail"](root / "train/cat/3.bmp"))
    for row, image in zip(names["worst"], names["shown"]["The five worst answers"], strict=True):
        label = names["classes"][names["actual"][row]]
        assert torch.equal(image, names["thumbnail"](root / f"val/{label}/{row % 8}.bmp"))


def test_it_stops_if_every_held_out_photo_is_a_near_copy(tmp_path):
    root = photos(tmp_path, "train/cat", "train/dog")
    shutil.copytree(root / "train", root / "test")
    for path in root.glob("test/*/*"):
        Image.open(path).resize((60, 40)).save(path)
    with pytest.raises(AssertionError, match="Nothing new is held out"):
        run_until("new_paths =", PHOTOS=root)


def defined(function):
    names = {}
    exec(SETUP, names)
    exec(next(cell for cell in CELLS if f"def {function}(" in cell), names)
    return names[function]


def test_predict_prepares_every_kind_of_picture_as_the_loader_does(tmp_path):
    folder = tmp_path / "all"
    folder.mkdir()
    for colour in ("black", "white", "red"):
        drawing = Image.new("RGBA", (50, 41))
        ImageDraw.Draw(drawing).ellipse((9, 5, 30, 35), fill=colour)
        drawing.save(folder / f"{colour}.png")
        drawing.convert("P").save(folder / f"{colour}.gif")
    grey = np.asarray(picture().convert("L"), np.uint16)
    for bits in (10, 12, 16):
        Image.fromarray(grey << (bits - 8)).save(folder / f"{bits} bits.png")
        save_deep_png(np.asarray(picture(), np.uint16) << (bits - 8), folder / f"{bits} colour.png")
    for orientation in range(1, 9):
        for extension in ("jpg", "png", "tif"):
            save_turned(picture(61, 40), folder / f"{orientation}.{extension}", orientation)
    noise = np.random.default_rng(0).integers(256, size=(301, 407, 3), dtype=np.uint8)
    save_turned(Image.fromarray(noise), folder / "large.jpg", 6)
    picture().convert("CMYK").save(folder / "cmyk.jpg")

    prepare = defined("prepare")
    settings = {"size": (32, 32), "mean": [0.4, 0.5, 0.6], "std": [0.5, 0.25, 1.0]}
    normalize = (settings["mean"], settings["std"])
    loader = photo_loader(tmp_path, (32, 32), 1, crop="center", normalize=normalize, device="cpu")
    assert len(loader.paths) == 38
    for path, batch in zip(loader.paths, loader, strict=True):
        difference = (prepare(path, settings) - batch.image[0]).abs()
        levels = 255 * difference * torch.tensor(settings["std"])[:, None, None]
        assert levels.max() < 1.5, path  # Some processors round a resize differently.


def test_a_saved_model_needs_no_more_keys_than_the_first_release_gave_it():
    network = small_classifier(2).eval()
    saved = {"network": "small", "weights": network.state_dict(), "classes": ["a", "b"]}
    images = torch.rand(1, 3, 64, 64)
    torch.testing.assert_close(defined("build")(saved)(images), network(images))
