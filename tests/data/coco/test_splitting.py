"""Which images of a COCO file are held out."""

import pytest
from PIL import Image

from course_utils.data import load_detection
from course_utils.data.coco.splitting import choose_images
from course_utils.paths import course_path
from tests.data.coco.building import box, coco_writer, record

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def coco(tmp_path):
    return coco_writer(tmp_path)


def test_the_split_follows_the_images_content(coco, tmp_path):
    (tmp_path / "images").mkdir()
    for n in range(60):  # Image n and image n + 30 are copies.
        Image.new("L", (48, 32), n % 30).save(tmp_path / f"images/{n}.png")

    def shades(split, numbers):
        images = [record(n, f"{n}.png") for n in numbers]
        path = coco(images=images, annotations=[box(image_id=n) for n in numbers])
        return {image[0, 0, 0].item() for image, _ in load_detection(path, split=split)}

    held_out = shades("test", range(60))
    assert shades("train", range(60)) == set(range(30)) - held_out
    assert shades("test", range(59, 34, -1)) == held_out - set(range(5))


def test_a_split_with_no_objects_is_refused(coco, tmp_path):
    for n in range(30):
        Image.new("L", (48, 32), n).save(tmp_path / f"{n}.png")
    images = [record(n, f"{n}.png") for n in range(30)]
    train = load_detection(coco(images=images, annotations=[]), split="train", allow_empty=True)
    path = coco(images=images, annotations=[box(image_id=train[0][1]["image_id"])])
    with pytest.raises(ValueError, match="1 are on images outside this split"):
        load_detection(path, split="test")


@pytest.mark.parametrize(
    ("name", "groups"),
    [("{}_jpg.rf.{:032x}.png", None), ("clip{}_frame{}.png", r"(.+)_frame")],
)
def test_versions_of_one_photo_stay_on_one_side(coco, tmp_path, name, groups):
    images = [record(n, name.format(n // 3, n)) for n in range(90)]
    for n, image in enumerate(images):  # The first of every group is the same picture.
        Image.new("L", (48, 32), n if n % 3 else 0).save(tmp_path / image["file_name"])
    path = coco(images=images, annotations=[box(image_id=n) for n in range(90)])
    train, test = (
        [target["image_id"] for _, target in load_detection(path, split=split, groups=groups)]
        for split in ("train", "test")
    )
    assert {n // 3 for n in test} == set(range(30)) - {n // 3 for n in train}
    assert all(n % 3 for n in test)


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ("(", r"must be a regular expression \(missing"),
        ("a", "must be a regular expression with brackets"),
        ("(z)", r"no group in 1 of the paths \(a\.png\)"),
        ("(z)?", "no group in 1 of"),
        ("(z*)", "no group in 1 of"),
    ],
)
def test_groups_that_cannot_be_used_are_refused(coco, groups, cause):
    with pytest.raises(ValueError, match=cause):
        load_detection(coco(), split="train", groups=groups)


def choose(root, names, split, *, limit=None, groups=None, contents=None):
    """Of files that hold their own names, or else `contents`."""
    for name, text in zip(names, contents or names, strict=True):
        (root / name).write_text(text)
    return choose_images(root, names, [str(root / name) for name in names], split, limit, groups)


# By its hash, the group "8" is held out, and "0" and "1" are not.
FRAMES = ["0_a", "8_a", "8_b", "8_c", "1_a"]


def test_groups_lie_on_fixed_sides_and_are_counted(tmp_path):
    train = choose(tmp_path, FRAMES, "train", groups="(.)_")
    assert train == ([0, 4], "train, by 3 groups, such as 0")
    assert choose(tmp_path, FRAMES, "test", groups="(.)_")[0] == [1, 2, 3]
    assert len(choose(tmp_path, FRAMES, "test", groups="(.)_", limit=2)[0]) == 2


def test_held_out_copies_are_kept_unless_one_is_trained_on(tmp_path):
    assert choose(tmp_path, FRAMES, "test", groups="(.)_", contents="xxyyz")[0] == [2, 3]


def test_too_few_groups_are_refused_but_only_if_a_split_is_asked_for(tmp_path):
    with pytest.raises(ValueError, match="of these 2 none is left for test"):
        choose(tmp_path, ["0_a", "0_b", "1_a"], "test", groups="(.)_")
    assert choose(tmp_path, ["0_a", "1_a"], None, groups="(.)_") == ([0, 1], "none")


def test_roboflows_groups_need_every_name_to_fit_and_give_way_to_the_callers(tmp_path):
    names = [f"0_{photo}.rf.{'f' * 32}.jpg" for photo in "abcd"]
    assert choose(tmp_path, names, "train")[1] == "train, by 4 groups, such as 0_a"
    assert choose(tmp_path, names, "train", groups="(.)_")[1] == "train, by 1 groups, such as 0"
    rows, words = choose(tmp_path, [*names, "other.jpg"], "train", limit=1)
    assert (len(rows), words) == (1, "train, by the content of each image")


def test_the_courses_scenes_are_split_by_their_list():
    folder = course_path("data", "scenes")
    names = ["unlisted.jpg", (folder / "test_split.txt").read_text().split()[0]]
    assert choose_images(folder, names, [], "test", None, None) == ([1], "test, by a fixed list")
