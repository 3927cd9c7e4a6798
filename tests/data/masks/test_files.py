"""Layouts, pairs, splits and EXIF turns."""

import itertools
import shutil
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

from course_utils.data import load_masks
from course_utils.data.masks.turning import find_turns, turned
from tests.data.masks.drawing import BLACK, BLUE, GREEN, RED, as_lists, save, squares
from tests.data.pictures import as_stored, picture, save_turned

pytestmark = pytest.mark.filterwarnings("ignore:.*(Note|Left out), ")
ONE = squares(0, 1)


@pytest.fixture
def root(tmp_path):
    """The name of `tmp_path` says "test", so its neighbours would be searched for other splits."""
    return tmp_path / "roads"


def photos_in(root, split, **options):
    return {image.read_bytes() for image, _ in load_masks(root, split=split, **options).pairs}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}.jpg", "masks/{}_mask.png"),
        ("images/{}.jpg", "masks/{}-Label.TIF"),
        ("images/IMG_{}.jpg", "masks/mask_IMG_{}.png"),
        ("images/{}.jpg", "masks/m{}drawn.png"),
        ("images/case_{}_0000.png", "masks/case_{}.png"),
        ("images/frame_{}_rgb.jpg", "masks/truth{:03}.png"),
        ("images/caf\u00e9{}.jpg", "masks/cafe\u0301{}.png"),
        ("PNGImages/a{}.png", "PedMasks/a{}_mask.png"),
        ("roads/roads/fotos/{}.png", "roads/roads/verdad/{}.png"),
        ("images/train/{}.jpg", "masks/{}.png"),
        ("{}_sat.jpg", "{}_mask.png"),
        ("{}.jpg", "{}.png"),
        ("case{}/image.png", "case{}/mask.png"),
        ("tile {}/images/a.jpg", "tile {}/masks/a.png"),
    ],
)
def test_files_pair_by_name_and_not_by_position(root, image, mask):
    pairs = load_masks(save(root, [ONE] * 12, image, mask)).pairs
    assert set(pairs) == {(root / image.format(n), root / mask.format(n)) for n in range(12)}


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_a_name_that_is_not_utf_8(root):
    save(root, [ONE], "images/caf\udce9{}.jpg", "masks/caf\udce9{}.png")
    dataset = load_masks(root)
    assert as_lists(dataset) == [ONE.tolist()] and rb"caf\xe9" in str(dataset.summary).encode()


def test_two_folders_of_which_one_is_inside_the_other(root):
    save(root, [ONE] * 2, "{}.png", "drawn/{}.png")
    assert len(load_masks((root, root / "drawn"))) == 2
    with pytest.raises(ValueError, match="looks like a photo.*right way round"):
        load_masks((root / "drawn", root))


def test_files_without_partners_are_named_or_skipped(root):
    save(root, [ONE] * 12, mask="masks/{}_gt.png")
    (root / "masks/1_gt.png").unlink()
    (root / "images/10.jpg").unlink()
    words = r"no mask: 1 \(1\.jpg\).*masks with no image: 1 \(10_gt\.png\)"
    with pytest.raises(ValueError, match=f"{words}.*skip_missing=True"):
        load_masks(root)
    with pytest.warns(UserWarning, match=words):
        pairs = load_masks(root, skip_missing=True).pairs
    assert len(pairs) == 10 and all(mask.stem == f"{image.stem}_gt" for image, mask in pairs)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ([("images/day1_{}.jpg", "masks/day2_{}.png")], "do not pair up"),
        ([("images/train_{}.jpg", "masks/test_{}.png")], "do not pair up"),
        ([("images/{}.jpg", "masks/{}.png"), ("images/{}.png", "masks/{}.png")], "claim one name"),
        ([("images/{}.jpg", "masks/{}.png"), ("images/{}.jpg", "masks/{}_2.png")], "further masks"),
        ([("images/{}.jpg", "masks/{}.jpg")], r"0\.jpg is a JPEG"),
        ([("a/{}.jpg", "car_masks/{}.png"), ("a/{}.jpg", "bus_masks/{}.png")], "bus_masks or car_"),
    ],
)
def test_what_skipping_cannot_put_right_is_refused(root, names, words):
    for image, mask in names:
        save(root, [ONE] * 3, image, mask)
    with pytest.raises(ValueError, match=words):
        load_masks(root, skip_missing=True)


def test_no_folder_no_masks_and_a_wrong_size(root):
    with pytest.raises(FileNotFoundError, match="absent is not a folder"):
        load_masks(root / "absent")
    root.mkdir()
    with pytest.raises(FileNotFoundError, match="images/ and masks/"):
        load_masks(root)
    with pytest.raises(ValueError, match=r"1\.jpg is 48 x 32, but .*1\.png is 48 x 20"):
        load_masks(save(root, [ONE, ONE[:20]]))


@pytest.mark.parametrize(
    ("image", "mask", "names"),
    [
        ("{}/images", "{}/masks", ("train", "val")),
        ("{}/images", "{}/masks", ("roads_training", "others")),
        ("images/{}", "annotations/{}", ("training", "validation")),
        ("rgb/{}/town", "gtFine/{}/town", ("train", "test")),
        ("{}", "{}annot", ("train", "val")),
        ("{}_images", "{}_masks", ("train", "test")),
        ("{}_x", "{}_y", ("train", "test")),
        ("./{}/images", "./{}/masks", ("", "test")),
    ],
)
def test_split_folders_are_kept_and_agree_on_the_classes(root, image, mask, names):
    drawn = ([squares(BLACK, BLUE, RED)] * 3, [squares(BLACK, RED)] * 2)
    for name, masks in zip(names, drawn, strict=True):
        save(root, masks, image.format(name) + "/{}.jpg", mask.format(name) + "/{}.png")
    assert as_lists(load_masks(root, split="train")) == [squares(0, 1, 2).tolist()] * 3
    assert as_lists(load_masks(root, split="test")) == [squares(0, 2).tolist()] * 2
    assert len(load_masks(root)) == 5


@pytest.mark.parametrize(
    ("image", "mask"), [("{}/images", "{}/masks"), ("images/{}", "masks/{}"), ("{}", "{}_labels")]
)
def test_a_split_folder_that_is_loaded_alone_agrees_with_its_neighbour(root, image, mask):
    for name, drawn in (("train", squares(BLACK, BLUE, GREEN, RED)), ("val", squares(BLACK, RED))):
        save(root, [drawn], image.format(name) + "/{}.jpg", mask.format(name) + "/{}.png")
    alone = load_masks((root / image.format("val"), root / mask.format("val")))
    assert as_lists(alone) == [squares(0, 3).tolist()]
    assert "numbered together with" in str(alone.summary)


def test_split_folders_whose_names_say_nothing_are_asked_for_by_name(root):
    for name, count in (("lernen", 3), ("pruefen", 2)):
        save(root, [ONE] * count, name + "/images/{}.jpg", name + "/masks/{}.png")
    with pytest.raises(ValueError, match="lernen, pruefen"):
        load_masks(root, split="train")
    assert len(load_masks(root, split="pruefen")) == 2


@pytest.mark.parametrize(("image", "mask"), [("{}/images", "{}/masks"), ("images/{}", "masks/{}")])
def test_a_test_folder_with_no_masks_is_left_out(root, image, mask):
    save(root, [ONE] * 12, image.format("train") + "/{}.jpg", mask.format("train") + "/{}.png")
    (root / image.format("test")).mkdir(parents=True)
    picture().save(root / image.format("test") / "new.jpg")
    with pytest.warns(UserWarning, match=r"Left out.*new\.jpg"):
        assert len(photos_in(root, "train")) + len(photos_in(root, "test")) == 12


def test_held_out_copies_of_training_images_are_left_out(root):
    save(root, [ONE] * 3, "train/images/{}.jpg", "train/masks/{}.png")
    shutil.copytree(root / "train", root / "test")
    with pytest.raises(ValueError, match="every image in test is a copy"):
        load_masks(root, split="test")
    picture().save(root / "test/images/0.jpg")
    with pytest.warns(UserWarning, match=r"copies of training images: 2 \(test/images/1\.jpg"):
        assert len(load_masks(root, split="test")) == 1
    assert len(load_masks(root, split="train")) == 3


def test_a_made_split_keeps_copies_together_and_survives_changes(root):
    save(root, [ONE] * 30)
    trained = photos_in(root, "train")
    held_out = photos_in(root, "test")
    assert len(trained) + len(held_out) == 30 and len(trained) > len(held_out)
    for file in list(root.glob("*/*")):
        shutil.copy(file, file.with_stem(f"again{file.stem}"))
        if file.stem < "2":
            file.unlink()
    assert (photos_in(root, "train"), photos_in(root, "test")) == (trained, held_out)
    with pytest.raises(ValueError, match="no split folders"):
        load_masks(root, split="val")


def test_a_limit_keeps_the_class_numbers_and_a_rare_class(root):
    save(root, [squares(BLACK, BLUE)] + [squares(BLACK, RED)] * 19)
    assert as_lists(load_masks(root, limit=1)) == [squares(0, 2).tolist()]
    assert as_lists(load_masks(root, limit=2)) == [ONE.tolist(), squares(0, 2).tolist()]


def turned_pair(root, name, orientation, mask_is):
    """A photo that is white just where its mask has the object."""
    mask = Image.fromarray(squares(0, 255))
    for folder in ("images", "masks"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    save_turned(mask.convert("RGB"), root / f"images/{name}.png", orientation)
    if mask_is == "tagged":
        save_turned(mask, root / f"masks/{name}.png", orientation)
    else:
        as_stored(mask, orientation if mask_is == "stored" else 1).save(root / f"masks/{name}.png")
    return root


def is_aligned(dataset):
    return all(
        np.array_equal(image[0] == 255, ONE) and np.array_equal(mask, ONE)
        for image, mask in dataset
    )


@pytest.mark.parametrize("mask_is", ["upright", "stored", "tagged"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_mask_stays_on_its_turned_photo(root, orientation, mask_is):
    turned_pair(root, "a", orientation, mask_is)
    if orientation <= 4 and mask_is != "tagged":
        with pytest.raises(ValueError, match=r'EXIF.*a\.png.*frame="upright".*frame="stored"'):
            load_masks(root)
        assert is_aligned(load_masks(root, frame=mask_is))
        turned_pair(root, "b", 6, mask_is)  # Its sizes show how the masks were drawn.
    assert is_aligned(load_masks(root))


def test_a_tag_that_only_the_mask_has(root):
    turned_pair(root, "a", 1, "upright")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(squares(0, 255)).save(root / "masks/a.png", exif=exif)
    assert is_aligned(load_masks(root))


def test_a_mask_drawn_on_the_stored_pixels_follows_its_photo_whatever_its_own_tag(tmp_path):
    shown = {}
    for tag in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = tag
        path = tmp_path / f"{tag}.png"
        Image.fromarray(np.uint8([[1, 2, 3], [4, 5, 6]])).save(path, exif=exif)
        with Image.open(path) as file:
            shown[path] = np.array(ImageOps.exif_transpose(file))
    for image, mask in itertools.product(shown, repeat=2):
        pixels = shown[mask]
        for orientation in find_turns([(image, mask)], "stored").get(mask, []):
            pixels = turned(pixels, orientation)
        assert pixels.tolist() == shown[image].tolist(), (image.name, mask.name)


def test_pairs_that_were_drawn_in_both_frames_do_not_decide_for_a_third(root):
    turned_pair(root, "a", 6, "upright")
    turned_pair(root, "b", 6, "stored")
    assert is_aligned(load_masks(root))
    turned_pair(root, "c", 3, "stored")
    with pytest.raises(ValueError, match=r"EXIF tag turns .*c\.png"):
        load_masks(root)


def test_a_frame_that_is_given_beats_the_other_pairs_but_not_a_pairs_own_sizes(root):
    turned_pair(root, "a", 6, "upright")
    turned_pair(root, "b", 3, "stored")
    dataset = load_masks(root, frame="stored")
    assert is_aligned(dataset)
    assert dataset.summary.notes["masks turned with their photos"] == ["b.png"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"root": ("a", "b", "c")}, "one folder, or a pair"),
        ({"root": "absent", "frame": "sideways"}, "frame must be"),
        ({"root": "absent", "values": {0: 0, "reddish": 1}}, "the key 'reddish'"),
    ],
)
def test_arguments_are_checked_before_any_file_is_read(options, words):
    with pytest.raises(ValueError, match=words):
        load_masks(**options)


def test_the_summary_names_the_layout_the_copies_and_what_was_left_out(root):
    save(root, [ONE] * 3)
    shutil.copy(root / "images/0.jpg", root / "images/2.jpg")
    picture().save(root / "cover.jpg")
    with pytest.warns(UserWarning, match=r"outside the folders.*: 1 \(cover\.jpg") as caught:
        summary = load_masks(root).summary
    assert caught[0].filename == __file__
    assert summary.layout.endswith("such as images/0.jpg and masks/0.png")
    assert summary.counts == {"all": {"images": 3}}
    assert summary.copies == [["images/0.jpg", "images/2.jpg"]]
    assert summary.classes == ["value 0", "value 1"]
    assert summary.reading == "class numbers, kept as they are"


def test_a_limit_keeps_a_rare_class_that_only_comes_beside_a_common_one(root):
    for rare in range(4):
        masks = [ONE] * 4
        masks[rare] = squares(0, 1, 2)
        dataset = load_masks(save(root / str(rare), masks), limit=2)
        assert masks[rare].tolist() in as_lists(dataset)


def test_the_courses_own_classes_have_names_unless_values_are_given():
    assert load_masks(limit=1).classes == ["background", "boat", "fish", "flower", "house"]
    assert load_masks(limit=1, values="binary").classes == ["background", "object"]
