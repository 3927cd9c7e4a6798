import os
import pickle
import sys
from pathlib import Path

import datasets
import pytest

from course_utils.data import load_photos, photo_loader, survey
from tests.data.pictures import distance, make, photo_folder, picture, pixels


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


def contents(root, split=None, **options):
    """The classes, and each photo's name with its class, once both readers are seen to agree."""
    table = load_photos(root, split, **options)
    loader = photo_loader(root, (4, 4), 99, split=split, **options)
    assert table.features["label"].names == loader.classes
    assert list(table["label"]) == loader.labels.tolist()
    pairs = zip(loader.paths, loader.labels, strict=True)
    return loader.classes, {Path(path).stem: loader.classes[label] for path, label in pairs}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("held_out", ["val", "valid", "Validation", "test"])
def test_split_folders_share_their_class_numbers(tmp_path, held_out):
    make(tmp_path, "train/cat/a.png", "train/dog/b.png", f"{held_out}/dog/2019/c.png")
    assert contents(tmp_path, "train") == (["cat", "dog"], {"a": "cat", "b": "dog"})
    assert contents(tmp_path, "test") == (["cat", "dog"], {"c": "dog"})
    assert contents(tmp_path, held_out.lower()) == contents(tmp_path, "test")
    assert contents(tmp_path)[1] == {"a": "cat", "b": "dog", "c": "dog"}


def test_validation_and_test_folders_are_told_apart(tmp_path):
    make(tmp_path, "train/cat/a.png", "test/cat/c.png")
    with pytest.raises(ValueError, match="no folder or rows for split='val'. It has train, test"):
        load_photos(tmp_path, "val")
    make(tmp_path, "valid/cat/b.png")
    assert [contents(tmp_path, split)[1] for split in ("val", "test")] == [
        {"b": "cat"},
        {"c": "cat"},
    ]


@pytest.mark.parametrize(
    ("files", "words", "classes"),
    [
        ("pets/cat/a.png pets/dog/b.png", "wrapper.*pets/", "cat dog"),
        ("x/x/cat/a.png x/cat.txt", "wrapper.*x/x/", "cat"),
        ("all/images/cat/a.png all/images/dog/b.png all/notes/a.xml", "wrapper", "cat dog"),
        ("z/train/cat/a.png z/train/dog/b.png z/val/dog/c.png", "wrapper", "cat dog"),
        ("train/cat/a.png test/1.png", r"outside any class.*test/1\.png", "cat"),
        ("train/cat/a.png val/Cat/b.png", "one class.*Cat = cat", "cat"),
        ("cat/a.png cat/b.ORF cat/c.raf cat/d", r"not read.*3 \(cat/b.ORF, cat/c.raf", "cat"),
    ],
)
def test_an_odd_layout_is_read_and_mentioned(tmp_path, files, words, classes):
    make(tmp_path, *files.split())
    with pytest.warns(UserWarning, match=words):
        assert contents(tmp_path)[0] == classes.split()


@pytest.mark.filterwarnings("error")
def test_thumbnails_and_bins_are_not_photos_but_jpeg_2000_is(tmp_path):
    make(tmp_path, "cat/a.png", "cat/@eaDir/a.png/THUMB.jpg", "$RECYCLE.BIN/S-1/b.jpg")
    make(tmp_path, "#recycle/cat/c.jpg", "cat/Thumbs.db")
    picture().save(tmp_path / "cat/d.jp2")
    assert contents(tmp_path) == (["cat"], {"a": "cat", "d": "cat"})
    assert load_photos(tmp_path)[1]["image"].size == picture().size


def test_dead_and_circular_links_are_named(tmp_path):
    make(tmp_path, "cat/a.png")
    (tmp_path / "dog").symlink_to(tmp_path / "unplugged")
    (tmp_path / "cat/again").symlink_to(tmp_path)
    with pytest.warns(UserWarning, match=r"dead links.*\(dog\).*above them.*cat/again"):
        assert contents(tmp_path) == (["cat"], {"a": "cat"})


def test_classes_set_the_numbers_and_leave_the_split_alone(tmp_path):
    photo_folder(tmp_path, 30)
    order = ["absent", "b", "a"]
    assert contents(tmp_path, "test", classes=order) == (order, contents(tmp_path, "test")[1])
    for classes, words in [
        (["a"], r"photos of \['b'\]"),
        (["a", "b", "a"], "once"),
        ("ab", "list"),
        ({"a": 1, "b": 0}, "list"),
    ]:
        with pytest.raises((ValueError, TypeError), match=words):
            load_photos(tmp_path, classes=classes)


@pytest.mark.parametrize("damage", ["cut short", "EXIF"])
def test_a_damaged_photo_is_named_however_the_table_is_used(tmp_path, damage):
    (path := tmp_path / "cat/bad.png").parent.mkdir()
    picture(300, 300).save(path, exif=b"Exif\0\0nonsense" if damage == "EXIF" else b"")
    if damage == "cut short":
        path.write_bytes(path.read_bytes()[:2000])
    table = load_photos(tmp_path)
    views = [table, table.select([0]).with_format("torch"), pickle.loads(pickle.dumps(table))]
    views += [table.shuffle(0).with_transform(dict), table.to_iterable_dataset()]
    for view in [*views, photo_loader(tmp_path, (4, 4), 1)]:
        with pytest.raises(
            OSError, match=r"bad\.png: .*" + "its EXIF block is broken" * (damage == "EXIF")
        ):
            next(iter(view))


def test_the_table_is_an_ordinary_one_to_its_library(tmp_path):
    table = load_photos(photo_folder(tmp_path / "photos"))
    table.save_to_disk(tmp_path / "saved")
    reopened = datasets.load_from_disk(tmp_path / "saved")
    assert reopened.features == table.features and table.features["image"] == datasets.Image()
    assert len(datasets.concatenate_datasets([table, reopened])) == 20


def read(root, folders, split=None, **options):
    """With a photo in each of `folders`: the classes, and each split's folders that are read."""
    account = survey(make(root, *(f"{name}/1.png" for name in folders.split())), split, **options)
    sides = {}
    for photo in account.photos:
        folder = Path(photo.path).parent.relative_to(root)
        assert account.classes[photo.label] in folder.parts
        role = account.roles[photo.split] if account.has_own_split else "any"
        sides.setdefault(role or photo.split, []).append(folder.as_posix())
    return account.classes, {side: " ".join(names) for side, names in sides.items()}


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set/a training_set/b", "test_set/a test_set/b"),
        ("TrainImages/a TrainImages/b", "Prüfung/a Prüfung/b"),
        ("apprentissage/a apprentissage/b", "holdout/a holdout/b"),
        ("seg_train/seg_train/a seg_train/seg_train/b", "seg_test/seg_test/b"),
        ("x/train/images/a x/train/images/b", "x/test/images/a x/test/images/b"),
        ("train_1/a train_1/b train_2/a train_2/b", "test2017/a"),
        ("a/train b/train", "a/test b/test"),
        ("a/a_train b/b_train", "a/a_test b/b_test"),
        ("a b", "test/a test/b"),
        ("train/a train/b", "other/a"),
        ("learn/a learn/b", "test/a"),
        ("train/a train/b", "train/test/a test/b"),
        ("train/a/images train/b/images", "test/a/images test/b/images"),
    ],
)
def test_splits_are_known_by_their_structure(tmp_path, train, test):
    assert read(tmp_path, f"{train} {test}") == (["a", "b"], {"train": train, "test": test})


@pytest.mark.parametrize(
    "unlabelled",
    ["test", "test1", "test/test", "test/unknown", "val/images", "val/Images", "Predict"],
)
def test_a_held_out_folder_without_labels_is_left_out(tmp_path, unlabelled):
    found = read(tmp_path, f"train/a train/b {unlabelled}")
    assert found == (["a", "b"], {"any": "train/a train/b"})
    assert len(survey(tmp_path).left_out["photos outside any class folder"]) == 1


@pytest.mark.parametrize(
    "folders",
    ["car train", "invalid valid", "a/images b/images", "a/2019 a/2020 b", "A a", "test_tube vial"],
)
def test_classes_that_only_look_like_something_else_are_classes(tmp_path, folders):
    classes = sorted({name.split("/")[0] for name in folders.split()})
    assert read(tmp_path, folders) == (classes, {"any": folders})


@pytest.mark.parametrize(
    ("folders", "words", "classes", "sides"),
    [
        ("train test", "splits with no class", "test train", {"any": "test train"}),
        ("a b test", "test may be a class, or a held-out", "a b", {"any": "a b"}),
        ("a b test", "test may be a class", "a b test", {"any": "a b test"}),
        ("a/x a/y b/x b/y", "may be a, b, or .*x, y", "a b", {"any": "a/x a/y b/x b/y"}),
        ("a/x a/y b/x b/y", "may be a, b, or .*x, y", "x y", {"any": "a/x a/y b/x b/y"}),
        ("train/a train/b new", "may be new, train, or", "a b", {"any": "train/a train/b"}),
        ("train/a train/b test/1 test/2", "shares no class", "a b", {"any": "train/a train/b"}),
        (
            "a/x a/test b/x b/test",
            "may be a, b, or",
            "a b",
            {"train": "a/x b/x", "test": "a/test b/test"},
        ),
        ("a b unlabeled", "unlabeled may be a class", "a b", {"any": "a b"}),
        (
            "train/x/a train/x/b train/y/a train/y/b test/a",
            "may be x, y, or",
            "a b",
            {"train": "train/x/a train/x/b train/y/a train/y/b", "test": "test/a"},
        ),
        ("a b test/1 test/2", "may be a, b, test, or", "a b", {"any": "a b"}),
    ],
)
def test_two_readings_are_refused_until_classes_chooses(tmp_path, folders, words, classes, sides):
    with pytest.raises(ValueError, match=f"(?s)two ways.*{words}.*classes"):
        read(tmp_path, folders)
    assert read(tmp_path, folders, classes=classes.split()) == (classes.split(), sides)


def test_a_split_whose_name_says_nothing_is_asked_for_by_name(tmp_path):
    found = read(tmp_path, "p/a p/b q/a q/b", "q")
    assert found == (["a", "b"], {"p": "p/a p/b", "q": "q/a q/b"})
    assert len(load_photos(tmp_path, "q")) == 2


@pytest.mark.parametrize(
    ("folders", "words"),
    [
        ("train/train test/test", "no photos in class folders"),
        ("train/images valid/images", "no photos in class folders"),
        ("images/train images/val", "splits with no class folders"),
        ("f1/train/a f1/test/a f2/train/a f2/test/a", "data sets of their own"),
    ],
)
def test_folders_that_give_no_labels_are_refused(tmp_path, folders, words):
    with pytest.raises(ValueError, match=words):
        read(tmp_path, folders)


def test_a_csv_that_gives_other_labels_than_the_folders_is_named(tmp_path):
    make(tmp_path, "x/1.png", "x/2.png", "y/3.png")
    (tmp_path / "labels.csv").write_text("file,label\nx/1.png,0\nx/2.png,0\ny/3.png,1")
    assert survey(tmp_path).classes == ["x", "y"]
    (tmp_path / "labels.csv").write_text("file,label\nx/1.png,0\nx/2.png,1\ny/3.png,1")
    with pytest.raises(ValueError, match=r"labels\.csv, or name the class folders"):
        survey(tmp_path)
    assert survey(tmp_path, classes=["x", "y"]).classes == ["x", "y"]


def test_a_link_may_be_a_whole_class_but_never_adds_to_one(tmp_path):
    make(tmp_path, "pets/cat/a.png", "disk/dog/b.png", "private/c.png")
    (tmp_path / "pets/dog").symlink_to("../disk/dog")
    for name, target in {"out": "../../private", "up": "../..", "across": "../dog"}.items():
        (tmp_path / "pets/cat" / name).symlink_to(target)
    with pytest.warns(UserWarning, match="cat/across.*cat/out.*cat/up"):
        assert contents(tmp_path / "pets") == (["cat", "dog"], {"a": "cat", "b": "dog"})


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf_8_are_read_and_printed(tmp_path):
    folder = os.fsdecode(b"caf\xe9")
    make(tmp_path / "photos", "tea/a.png")
    (tmp_path / "photos" / folder).mkdir()
    picture().save(tmp_path / "photos" / folder / f"{folder}.jpg")
    table = load_photos(tmp_path / "photos")
    (batch,) = photo_loader(tmp_path / "photos", (32, 48), 2, cache_dir=tmp_path / "cache")
    assert table.features["label"].names == ["caf\\xe9", "tea"]
    assert distance(pixels(table[0]["image"]), batch.image[0].cpu() * 255) < 1
    assert b"caf\\xe9" in str(survey(tmp_path / "photos")).encode()
