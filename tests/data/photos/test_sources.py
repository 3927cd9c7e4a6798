"""survey's arguments, its notes, and the CSVs that lie beside class folders."""

import pytest

from course_utils.data import load_photos, photo_loader, survey
from tests.data.stand_ins import put

UNTRAINED = "classes with no photo to train on"
CONTRADICTION = "file,label\nx/1.png,cat\nx/2.png,dog"


def with_csv(root, text, name="labels.csv", photos="x/1.png x/2.png y/3.png"):
    put(root, f"{photos} {name}")
    (root / name).write_text(text)
    return root / name


@pytest.mark.parametrize(
    ("name", "text", "photos"),
    [
        ("labels.TSV", CONTRADICTION.replace(",", "\t"), "x/1.png x/2.png y/3.png"),
        ("train/labels.csv", CONTRADICTION, "train/x/1.png train/x/2.png train/y/3.png"),
        ("labels.csv", CONTRADICTION, "x/1.png x/2.png y/3.png a.png b.png c.png"),
        ("labels.csv", "id,breed", "images/1.png images/2.png"),
        ("labels.csv", "id,breed", "1.png"),
    ],
)
def test_a_csv_that_may_hold_the_real_labels_is_named(tmp_path, name, text, photos):
    table = with_csv(tmp_path, text, name, photos)
    with pytest.raises(ValueError, match="in its folders' names, or in a CSV") as error:
        survey(tmp_path)
    assert str(table) in str(error.value)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.txt", CONTRADICTION),
        ("x/labels.csv", "file,label\n1.png,cat\n2.png,dog"),
        ("labels.csv", "epoch,loss\n1,0.5"),
        ("labels.csv", "file,label\ngone.png,cat"),
        ("labels.csv", "file,label\nx/1.png,Cat\nx/2.png,cat\ny/3.png,dog"),
        ("labels.csv", "file,label\nx/1.png,cat\n.hidden/4.png,dog"),
    ],
)
def test_any_other_table_leaves_the_folders_as_classes(tmp_path, name, text):
    with_csv(tmp_path, text, name, "x/1.png x/2.png y/3.png .hidden/4.png")
    assert survey(tmp_path).classes == ["x", "y"]


def test_only_the_first_five_csvs_are_consulted(tmp_path):
    with_csv(put(tmp_path, "1.csv 2.csv 3.csv 4.csv"), CONTRADICTION)
    with pytest.raises(ValueError, match=r"labels\.csv"):
        survey(tmp_path)
    assert survey(put(tmp_path, "5.csv")).classes == ["x", "y"]


def test_a_folder_without_photos_is_refused_with_what_was_left_out(tmp_path):
    with pytest.raises(ValueError, match=r"(?s)no photos in class folders.*1 \(cat/1\.heic\)"):
        survey(put(tmp_path, "cat/1.heic"))


def test_a_root_that_is_not_there_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent is not a folder or a file"):
        survey(tmp_path / "absent")


@pytest.mark.parametrize("columns", ["ab", ["a"], ("a", "b", "c"), ("a", " A"), {"a", "b"}])
def test_columns_must_be_two_different_names_in_order(tmp_path, columns):
    with pytest.raises(ValueError, match="columns must be two names"):
        survey(put(tmp_path, "labels.csv") / "labels.csv", columns=columns)


@pytest.mark.parametrize("option", [{"columns": ("a", "b")}, {"images": "x"}])
def test_a_folder_takes_neither_columns_nor_images(tmp_path, option):
    with pytest.raises(ValueError, match="are for a CSV"):
        survey(tmp_path, **option)


def test_groups_must_be_text(tmp_path):
    with pytest.raises(TypeError, match=r"as text, not \[1, 2\]"):
        survey(tmp_path, groups=[1, 2])


def test_images_start_from_the_working_folder_or_else_from_the_csv(tmp_path, monkeypatch):
    table = with_csv(tmp_path, "file,label\n1.png,cat", "set/labels.csv", "set/x/1.png")
    monkeypatch.chdir(tmp_path)
    assert survey(table, images="x").select().paths == [str(tmp_path / "set/x/1.png")]
    put(tmp_path, "x/1.png")
    assert survey(table, images="x").select().paths == [str(tmp_path / "x/1.png")]
    with pytest.raises(FileNotFoundError, match="images='y' is not a folder"):
        survey(table, images="y")


def test_a_root_may_start_at_home_or_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.chdir(put(tmp_path, "pets/cat/1.png"))
    assert survey("~/pets").root == survey("pets").root == tmp_path / "pets"


def test_only_a_csvs_numbers_are_sorted_as_numbers(tmp_path):
    table = with_csv(tmp_path, "file,label\n10/a.png,10\n9/b.png,9", photos="10/a.png 9/b.png")
    assert survey(table).classes == ["9", "10"]
    assert survey(table, classes=[10, 9]).classes == ["10", "9"]
    assert survey(tmp_path).classes == ["10", "9"]  # As ImageFolder numbers them.


def test_classes_with_no_photos_or_none_to_train_on_are_noted(tmp_path):
    put(tmp_path, "train1/a/1.png train1/b/2.png train1/empty/ train2/a/3.png")
    put(tmp_path, "test/a/4.png test/b/5.png test/new/6.png")
    account = survey(tmp_path, classes=["a", "b", "new", "empty", "absent"])
    assert account.notes == {"class folders without photos": ["empty"], UNTRAINED: ["new"]}
    assert account.counts["test"] == {"a": 1, "b": 1, "new": 1, "empty": 0, "absent": 0}


def test_without_a_training_split_no_class_is_noted_as_untrained(tmp_path):
    account = survey(put(tmp_path, "val/a/1.png val/b/2.png test/a/3.png test/b/4.png"))
    assert account.notes == {}


def test_a_reader_warns_of_an_untrained_class_only_if_a_split_is_asked_for(tmp_path, recwarn):
    put(tmp_path, "train/a/1.png test/a/2.png test/b/3.png")
    photo_loader(tmp_path, (4, 4), 1)
    assert not recwarn
    with pytest.warns(UserWarning, match=UNTRAINED):
        photo_loader(tmp_path, (4, 4), 1, split="train")


@pytest.mark.parametrize(
    "option", [{"classes": ["b", "a"]}, {"columns": ("x", "y")}, {"images": "x"}, {"groups": "(x)"}]
)
def test_an_account_takes_its_own_classes_and_no_other_option(tmp_path, option):
    account = survey(put(tmp_path, "a/1.png b/2.png"))
    assert photo_loader(account, (4, 4), 1, classes=("a", "b")).classes == ["a", "b"]
    with pytest.raises(ValueError, match="to survey, with the root"):
        load_photos(account, **option)


def test_an_account_remembers_the_options_that_chose_its_photos(tmp_path):
    table = with_csv(tmp_path, "id,kind\n1.png,cat")
    account = survey(table, columns=("id", "kind"), images="x", groups="(1)")
    assert account.options == ("('id', 'kind')", "x", "(1)")


def test_a_split_that_was_made_here_has_no_validation_part(tmp_path):
    with pytest.raises(ValueError, match="so it is split here.* not 'val'"):
        survey(put(tmp_path, "a/1.png")).select("val")


def test_an_account_whose_photos_were_all_left_out_says_why(tmp_path):
    put(tmp_path, "a/ b/")
    (tmp_path / "a/1.png").write_text("same")
    (tmp_path / "b/1.png").write_text("same")
    with pytest.raises(ValueError, match="(?s)Every photo was left out.*under two labels"):
        survey(tmp_path).select()


def test_a_tidy_folder_has_no_reasons_and_no_notes(tmp_path):
    account = survey(put(tmp_path, "train/a/1.png test/a/2.png"))
    assert (account.left_out, account.notes, account.copies) == ({}, {}, [])


def test_a_table_holds_the_paths_of_its_photos_and_not_their_bytes(tmp_path):
    table = load_photos(put(tmp_path, "a/1.png"))
    assert table.data["image"].to_pylist() == [{"bytes": None, "path": str(tmp_path / "a/1.png")}]
