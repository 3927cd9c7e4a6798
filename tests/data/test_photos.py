import pytest

from course_utils.data import load_photos
from tests.data.pictures import photo_folder, picture


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        picture().convert("L").save(root / name, "PNG")


def test_each_subfolder_is_a_class_whatever_it_is_called(tmp_path):
    make(tmp_path, "train/a.JPG", "test tube/train_1.Png", "café [1]/é 2.jpeg", "train/old/b.png")
    make(tmp_path, "train/._a.jpg", ".ipynb_checkpoints/a.jpg", "__MACOSX/a.jpg", "train/a.txt")
    photos = load_photos(tmp_path)
    assert photos.features["label"].names == ["café [1]", "test tube", "train"]
    assert [(row["label"], row["image"].mode) for row in photos] == [(n, "L") for n in (0, 1, 2, 2)]


@pytest.mark.parametrize("names", [None, [], ["a.jpg"], ["cats/notes.txt"]])
def test_a_missing_empty_or_flat_folder_shows_the_layout(tmp_path, names):
    make(tmp_path, *(names or []))
    with pytest.raises((FileNotFoundError, ValueError), match="one subfolder for each class"):
        load_photos(tmp_path / "absent" if names is None else tmp_path)


def test_photos_that_are_not_loaded_are_mentioned(tmp_path):
    make(tmp_path, "cats/a.jpg", "cats/phone.HEIC", "loose.jpg")
    with pytest.warns(UserWarning, match=r"loose\.jpg.*phone\.HEIC"):
        assert len(load_photos(tmp_path)) == 1


@pytest.mark.parametrize("count", [4, 11, 40])
def test_splits_are_seeded_disjoint_and_cover_every_class(tmp_path, count):
    def greys(split, **options):
        photos = load_photos(tmp_path, split, **options)
        return [row["image"].getpixel((0, 0))[0] for row in photos]

    photo_folder(tmp_path, count)
    train, test = greys("train"), greys("test")
    assert sorted(train + test) == list(range(count)) and test == greys("test")
    assert {n % 2 for n in train} == {n % 2 for n in test} == {0, 1}
    assert len(few := greys("train", limit=2)) == 2 and set(few) <= set(train)
