"""The account of a set of photos, and the three promises of a split that the reader makes."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from course_utils.data import load_photos, photo_loader, survey
from tests.data.pictures import make, photo_folder

# survey decodes nothing, so a number can stand for a picture. Its class is its remainder.
PICTURES = st.dictionaries(st.integers(0, 99), st.integers(0, 40), min_size=1, max_size=25)
quick = settings(max_examples=15)


def surveyed(pictures, links=(), **options):
    """The account of a folder that has `pictures` by name, and the pictures of each split."""
    with tempfile.TemporaryDirectory() as folder:
        for name, picture in pictures.items():
            file = Path(folder, f"class{picture % 3}", f"{name}.png")
            file.parent.mkdir(exist_ok=True)
            file.write_text(str(picture))
            if name in links:
                file.with_stem(f"{name}_link").symlink_to(file)
        account = survey(folder, **options)
        sides = {"train": set(), "test": set()}
        for photo in account.photos:
            sides[photo.split].add(int(Path(photo.path).read_text()))
    return account, sides


@quick
@given(PICTURES, PICTURES)
def test_adding_removing_or_renaming_moves_no_photo_to_the_other_side(before, after):
    _, earlier = surveyed(before)
    _, later = surveyed(after)
    assert not earlier["train"] & later["test"] and not earlier["test"] & later["train"]


@quick
@given(PICTURES, st.sets(st.integers(0, 99)), st.sampled_from([None, r"/(\d)"]))
def test_copies_and_links_lie_on_one_side(pictures, links, groups):
    _, sides = surveyed(pictures, links, groups=groups)
    assert not sides["train"] & sides["test"]
    assert sides["train"] | sides["test"] == set(pictures.values())


@quick
@given(PICTURES, st.integers(1, 6))
@example({0: 1, 1: 2} | {name: 3 * name for name in range(2, 25)}, 3)  # Two rare classes.
def test_class_numbers_are_the_same_in_every_split_and_under_every_limit(pictures, limit):
    account, sides = surveyed(pictures)
    classes = sorted({f"class{picture % 3}" for picture in pictures.values()})
    for split in [None, *(split for split in sides if sides[split])]:
        whole = account.select(split)
        part = account.select(split, limit)
        assert part.classes == classes and set(part.paths) <= set(whole.paths)
        assert [classes[n] for n in part.labels] == [Path(p).parent.name for p in part.paths]
        assert len(part.paths) == min(limit, len(whole.paths))
        assert len(set(part.labels)) == min(limit, len(set(whole.labels)))


def test_the_split_never_changes_and_holds_out_about_a_fifth():
    _, sides = surveyed({number: number for number in range(300)})
    assert sorted(sides["test"])[:4] == [8, 9, 39, 46]
    assert 45 < len(sides["test"]) < 75


def test_leaks_between_a_users_splits_are_left_out_and_counted(tmp_path):
    make(tmp_path, "train/a/p1.png", "train/b/p2.png", "train/b/p3.png")
    make(tmp_path, "test/a/p1_side.png", "test/b/p4.png")
    shutil.copy(tmp_path / "train/a/p1.png", tmp_path / "test/a/p5.png")
    shutil.copy(tmp_path / "train/b/p3.png", tmp_path / "train/a/p6.png")
    assert str(survey(tmp_path, groups=r"p(\d)")).splitlines()[1:] == [
        "Layout: class folders inside train, test",
        "Split: your folders (train, test)",
        "",
        "class  train  test",
        "a          1     0",
        "b          1     1",
        "total      2     1",
        "",
        "Copies: 2 (such as train/a/p1.png = test/a/p5.png)",
        "Left out, copies of one picture under two labels: 2 (train/a/p6.png, train/b/p3.png)",
        "Left out, held-out photos whose group is also in train: 1 (test/a/p1_side.png)",
        "Left out, held-out copies of a photo in train: 1 (test/a/p5.png)",
    ]
    with pytest.warns(UserWarning, match="held-out copies") as caught:
        assert len(load_photos(tmp_path, "test")) == 2
    assert caught[0].filename == __file__


def test_a_split_that_is_all_copies_is_refused_with_the_cause(tmp_path):
    shutil.copytree(photo_folder(tmp_path / "train"), tmp_path / "test")
    with pytest.raises(ValueError, match="(?s)too few images for a test split.*held-out copies"):
        survey(tmp_path).select("test")


@pytest.mark.parametrize(
    ("groups", "words"), [("patient", "brackets"), ("(", "regular expression"), ("(1)", "in 9 of")]
)
def test_groups_that_are_not_found_are_refused(tmp_path, groups, words):
    with pytest.raises(ValueError, match=words):
        survey(photo_folder(tmp_path), groups=groups)


def test_readers_use_an_accounts_list_and_list_nothing_again(tmp_path):
    account = survey(photo_folder(tmp_path, 30))
    make(tmp_path, "new/1.png")
    part = account.select("train", limit=7)
    loader = photo_loader(account, (4, 4), 7, split="train", limit=7)
    table = load_photos(account, "train", limit=7)
    assert (loader.classes, loader.paths, loader.labels.tolist()) == part
    assert [row["image"].filename for row in table] == part.paths
    with pytest.raises(ValueError, match="to survey"):
        load_photos(account, classes=["b", "a"])


def test_a_class_name_is_displayed_as_text(tmp_path):
    shown = survey(make(tmp_path, "a&amp/1.png"))._repr_html_()
    assert "a&amp;amp" in shown
