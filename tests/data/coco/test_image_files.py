"""Finding the images that a COCO file lists."""

import os
from unicodedata import normalize

import pytest
from PIL import Image

from course_utils.data import load_detection
from course_utils.data.coco.image_files import locate_images
from tests.data.coco.building import box, coco_writer, record
from tests.data.pictures import picture

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def coco(tmp_path):
    return coco_writer(tmp_path)


@pytest.mark.parametrize("listed, on_disk", [("NFC", "NFD"), ("NFD", "NFC")])
@pytest.mark.parametrize("name", ["café.png", "/data/upload/3/café.png"])
def test_accents_match_however_they_are_composed(coco, tmp_path, name, listed, on_disk):
    picture().save(tmp_path / normalize(on_disk, "café.png"))
    dataset = load_detection(coco(images=[record(1, normalize(listed, name))]))
    assert dataset[0][0].shape == (3, 32, 48)


def test_a_bare_name_that_two_records_share_is_not_guessed(coco, tmp_path):
    picture().save(tmp_path / "café.png")
    images = [record(1, "monday/café.png"), record(2, normalize("NFD", "tuesday/café.png"))]
    with pytest.raises(FileNotFoundError, match="2 of the 2 images"):
        load_detection(coco(images=images))


def shade_of(dataset):
    return dataset[0][0][0, 0, 0].item()


def save_shades(root, **shades):
    for folder, shade in shades.items():
        (root / folder).mkdir(exist_ok=True)
        Image.new("L", (48, 32), shade).save(root / folder / "1.png")


def test_images_beats_a_path_from_the_exporters_machine(coco, tmp_path):
    save_shades(tmp_path, old=10, new=20)
    path = coco(images=[record(1, str(tmp_path / "old/1.png"))])
    assert shade_of(load_detection(path, tmp_path / "new")) == 20
    assert shade_of(load_detection(path, tmp_path / "old")) == shade_of(load_detection(path)) == 10
    (tmp_path / "new/1.png").unlink()
    with pytest.raises(FileNotFoundError, match="not in .*new"):
        load_detection(path, tmp_path / "new")


def test_the_end_of_a_foreign_path_tells_namesakes_apart(coco, tmp_path):
    save_shades(tmp_path, monday=10, tuesday=20)
    images = [record(1, "C:\\data\\tuesday\\1.png"), record(2, "C:\\data\\monday\\1.png")]
    assert shade_of(load_detection(coco(images=images), tmp_path)) == 20


@pytest.mark.parametrize("name", ["val.json", "annotations/instances_val.json"])
def test_two_folders_that_could_be_meant_are_both_named(coco, tmp_path, name):
    (tmp_path / "annotations").mkdir()
    path = coco(images=[record(1, "1.png")]).rename(tmp_path / name)
    save_shades(tmp_path, images=10, val=20)
    with pytest.raises(ValueError, match=r"val.1\.png or .*images.1\.png.*images="):
        load_detection(path)


@pytest.mark.parametrize("kept", ["day1/0.png", "0.png"])
@pytest.mark.parametrize("prefix", ["", "export/", "/home/ana/", "/", "C:/"])
def test_a_missing_image_is_not_replaced_by_a_namesake(coco, tmp_path, prefix, kept):
    (tmp_path / "day1").mkdir()
    for name in (kept, "1.png", "2.png"):
        picture().save(tmp_path / name)
    names = [kept, "day2/1.png", "day2/2.png"]
    path = coco(images=[record(n, prefix + name) for n, name in enumerate(names, 1)])
    with pytest.raises(FileNotFoundError, match="2 of the 3 images.*day2/1.png"):
        load_detection(path)
    with pytest.warns(UserWarning, match="missing images skipped: 2"):
        assert len(load_detection(path, skip_missing=True)) == 1


def test_a_namesake_does_not_stand_in_for_an_emptied_folder(coco, tmp_path):
    path = coco(images=[record(1, "day1/a.png")])
    assert len(load_detection(path)) == 1  # The export was flattened.
    (tmp_path / "day1").mkdir()
    with pytest.raises(FileNotFoundError, match="day1/a.png"):
        load_detection(path)


def test_paths_from_two_machines_in_one_file(coco, tmp_path):
    for name in ("b.png", "c.png"):
        picture().save(tmp_path / name)
    names = ["a.png", "/data/upload/3/b.png", "D:/labels/c.png"]
    assert len(load_detection(coco(images=[record(*pair) for pair in enumerate(names)]))) == 3


def test_namesakes_in_another_likely_folder_are_not_taken_for_missing_images(coco, tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("b.png", "c.png"):
        picture().save(tmp_path / "images" / name)
    path = coco(images=[record(n, f"{name}.png") for n, name in enumerate("abc")])
    with pytest.raises(ValueError, match="only in .*images, and some that are only in"):
        load_detection(path, skip_missing=True)


def write(root, contents):
    """Files with one time of change, so that only their contents tell them apart."""
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        os.utime(root / name, (1e9, 1e9))


def chosen_folder(root, names):
    (root / "labels").mkdir(exist_ok=True)
    folder, _ = locate_images(root / "labels/instances_val.json", names, None)
    return folder.relative_to(root).as_posix()


LIKELIEST_FIRST = [
    "labels/images/instances_val",
    "labels/instances_val",
    "labels/images/val",
    "labels/val",
    "labels",
    "images/instances_val",
    "instances_val",
    "images/val",
    "val",
    "labels/images",
    "images",
    ".",
]


def test_of_folders_with_the_same_images_the_likeliest_is_used(tmp_path):
    for folder in reversed(LIKELIEST_FIRST):
        write(tmp_path / folder, {"a.png": "same"})
        assert chosen_folder(tmp_path, ["a.png"]) == folder


def test_a_fuller_folder_beats_a_likelier_one_that_agrees_with_it(tmp_path):
    write(tmp_path, {"val/a.png": "a", "images/a.png": "a", "images/b.png": "b"})
    assert chosen_folder(tmp_path, ["a.png", "b.png", "gone.png"]) == "images"


def test_a_likelier_folder_that_disagrees_is_a_rival_though_it_has_fewer(tmp_path):
    write(tmp_path, {"val/b.png": "x", "images/a.png": "a", "images/b.png": "b"})
    with pytest.raises(ValueError, match=r"images.b\.png or .*val.b\.png, which differ"):
        chosen_folder(tmp_path, ["a.png", "b.png"])


def test_a_less_likely_folder_with_fewer_is_no_rival(tmp_path):
    write(tmp_path, {"images/a.png": "x", "val/a.png": "a", "val/b.png": "b"})
    assert chosen_folder(tmp_path, ["a.png", "b.png"]) == "val"


def test_from_400_names_on_a_sample_chooses_the_folder_and_all_are_then_found(tmp_path):
    write(tmp_path, {"val/0.png": "a", "val/1.png": "b", "0.png": "a", "1.png": "x"})
    names = [f"{n}.png" for n in range(400)]
    with pytest.raises(ValueError, match="which differ"):
        locate_images(tmp_path / "val.json", names[:399], None)
    _, found = locate_images(tmp_path / "val.json", names, None)
    assert found[:3] == [str(tmp_path / "val/0.png"), str(tmp_path / "val/1.png"), None]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a.png", "./a.png", "gone.png"], ["a.png", "a.png", None]),
        (["x/y/a.png", "x/gone.png"], ["a.png", None]),
        (["x/day/a.png", "x/night/b.png"], ["day/a.png", None]),
        (["x/empty/a.png", "x/night/b.png"], [None, None]),
        (["C:/a.png", "D:/x/y/b.png"], ["a.png", "b.png"]),
        (["a.png", "/x/a.png", "b.png"], [None, None, "b.png"]),
    ],
)
def test_names_from_one_place_all_lose_the_same_folders(tmp_path, names, expected):
    write(tmp_path, dict.fromkeys(["a.png", "b.png", "day/a.png", "empty/notes.txt"], ""))
    _, found = locate_images(tmp_path / "coco.json", names, tmp_path)
    paths = [path and os.path.normpath(path) for path in found]
    assert paths == [name and str(tmp_path / name) for name in expected]


def test_an_absolute_name_inside_the_given_folder_is_taken_as_it_stands(tmp_path):
    write(tmp_path, {"a.png": "", "b.png": ""})
    names = [str(tmp_path / "a.png"), str(tmp_path.parent / "b.png")]
    assert locate_images(tmp_path / "coco.json", names, tmp_path)[1] == [names[0], None]


def test_without_a_folder_an_absolute_name_may_lead_anywhere(tmp_path):
    write(tmp_path, {"far/a.png": "", "work/labels/coco.json": ""})
    names = [str(tmp_path / "far/a.png")]
    assert locate_images(tmp_path / "work/labels/coco.json", names, None)[1] == names


def test_two_spellings_of_one_path_are_both_found_beside_a_missing_image(coco):
    images = [record(1, "a.png"), record(2, "./a.png"), record(3, "gone.png")]
    with pytest.raises(FileNotFoundError, match="1 of the 3 images"):
        load_detection(coco(images=images))


def test_the_crowds_of_a_missing_image_are_not_counted(coco):
    images = [record(1, "a.png"), record(2, "gone.png")]
    annotations = [box(), box(iscrowd=1), box(iscrowd=1, image_id=2)]
    with pytest.warns(UserWarning):
        dataset = load_detection(coco(images=images, annotations=annotations), skip_missing=True)
    assert dataset.account.notes["crowd regions kept for evaluation only"] == ["a.png"]
