from pathlib import Path

import pytest

from course_utils.data import load_photos, photo_loader, survey
from course_utils.data.photos.found import Entry
from course_utils.data.photos.label_file import read_label_file
from tests.data.pictures import make, photo_folder
from tests.data.stand_ins import put

CLEAN = "file,label\na/0.png,chat é\nb/1.png,dog\na/2.png,chat é\n"
MISSING = ["#N/A", "N/A", "NA", "NaN", "<NA>", "NULL", "#VALUE!", "#NAME?", "-", "?"]


@pytest.fixture
def write(tmp_path):
    photo_folder(tmp_path, 30)

    def save(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return tmp_path / "labels.csv"

    return save


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffFile;Label\r\n\r\na\\0.png;chat é\r\n;\r\nb/1.png;dog\r\na/2.png;chat é\r\n;;",
        "sep=;\n" + CLEAN.replace(",", " ; "),
        "My photos,\n,\n" + CLEAN.replace("\n", ",\r"),
        CLEAN.replace(",", "\t"),
        ',label,file\n0,"chat é",./a/0.png\n1, "dog",b/1.png\n2,chat é,a/2.png\n3,dog,b/1.png',
        CLEAN + CLEAN,
    ],
)
def test_every_spelling_gives_the_same_photos(write, text):
    photos = load_photos(write(text))
    assert photos.features["label"].names == ["chat é", "dog"]
    assert [(r["image"].getpixel((0, 0))[0], r["label"]) for r in photos] == [
        (0, 0),
        (1, 1),
        (2, 0),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("image;class\na/0.png;x", r"'file'.*'label'.*\['image', 'class'\]"),
        ("", "nothing"),
        ("file,label\n", "no photos"),
        (CLEAN + "gone.png,dog", r"1 \(gone\.png \(line 5\)\)"),
        (CLEAN + "./b/1.png,cat", r"b/1\.png has two labels, 'dog' on line 3 and 'cat' on line 5"),
        (CLEAN + "b/3.png,", r"line 5.*b/3\.png.*no label"),
        (CLEAN + "b/3.png,dog, small", "line 5.*more cells"),
        *((CLEAN + f"b/3.png,{word}", "line 5.*no label") for word in MISSING),
        (CLEAN + 'b/3.png,"dog\nb/5.png,dog', "line 5: a quote"),
        ('file,label,note\na/0.png,x,"big\nb/1.png,y,', "line 2: a quote"),
        ('note,file,label\n"big,a/0.png,x\n5",b/1.png,y', "line 2: a quote"),
        ('file,label,note\na/0.png,x,"big\nb/1.png,y,\na/2.png,x,5"', "line 2: a quote"),
        pytest.param('file,label\na,"' + "b/1.png,y\n" * 20_000, "line 2: a quote", id="long"),
        ("file,label,split\na/0.png,x,train\nb/1.png,y,", "line 3.*no split"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(write, text, words):
    with pytest.raises((ValueError, FileNotFoundError), match=rf"labels\.csv.*{words}"):
        load_photos(write(text))


def test_another_encoding_is_refused_and_not_guessed(write):
    with pytest.raises(ValueError, match=r"labels\.csv is not a CSV in UTF-8"):
        load_photos(write(CLEAN, "cp1252"))


def test_labels_that_are_numbers_or_look_missing_stay_themselves(write):
    rows = "".join(f"a/{2 * n}.png,{n}\n" for n in range(12))
    assert list(load_photos(write("file,label\n" + rows))["label"]) == list(range(12))
    assert survey(write("file,label\na/0.png,rust\nb/1.png,None")).classes == ["None", "rust"]
    table = load_photos(write("file,label\na/0.png,NA\nb/1.png,EU"), classes=["EU", "NA"])
    assert list(table["label"]) == [1, 0]


def test_a_csv_splits_as_the_same_folder_does_and_can_be_cached(write, tmp_path):
    rows = [f"{p.parent.name}/{p.name},{p.parent.name}" for p in tmp_path.glob("*/*.png")]
    path = write("\n".join(["file,label", *rows]))
    folder = photo_loader(tmp_path, (4, 4), 9, split="test")
    listed = photo_loader(path, (4, 4), 9, split="test", cache_dir=tmp_path / "cache")
    assert sorted(listed.paths) == folder.paths
    (batch,) = listed
    greys = (batch.image[:, 0, 0, 0] * 255).round().tolist()
    assert greys == [int(Path(name).stem) for name in listed.paths]


def stems(account, split):
    return [Path(path).stem for path in account.select(split).paths]


@pytest.mark.parametrize(
    ("labels", "classes", "numbers"),
    [
        ("10.0|1|1.0|02|2", ["1", "2", "10.0"], [2, 0, 0, 1, 1]),
        ("1.1|1.10|-1|1", ["-1", "1", "1.1", "1.10"], [2, 3, 0, 1]),
        ("cafe\u0301|caf\u00e9|dog", ["caf\u00e9", "dog"], [0, 0, 1]),
        ("sea lion|Sea_Lion|sea\u00a0lion|ox", ["ox", "sea lion"], [1, 1, 1, 0]),
        ("Dog|cat|dog|dog", ["cat", "dog"], [1, 0, 1, 1]),
        ("C|C+|c", ["C", "C+", "c"], [0, 1, 2]),
    ],
)
def test_a_label_in_two_spellings_is_one_class(write, labels, classes, numbers):
    rows = [f"a/{2 * n}.png,{label}" for n, label in enumerate(labels.split("|"))]
    account = survey(write("\n".join(["file,label", *rows])))
    assert account.classes == classes and account.select().labels == numbers


def test_classes_keeps_two_spellings_apart(write):
    path = write("file,label\na/0.png,Polish\nb/1.png,polish")
    assert survey(path, classes=["polish", "Polish"]).select().labels == [1, 0]


def test_a_note_may_have_several_lines(write):
    path = write('file,label,note\na/0.png,x,"dark,\nblurred, small"\nb/1.png,y,5" wide')
    assert survey(path).select().labels == [0, 1]


@pytest.mark.parametrize("column", ["Split", "data set"])
def test_a_column_gives_the_split(write, column):
    rows = "a/0.png,x,Train\nb/1.png,y,train\na/2.png,x,valid\nb/3.png,y,TEST\na/0.png,x,test"
    account = survey(write(f"file,label,{column}\n{rows}"))
    sides = [stems(account, split) for split in ("train", "val", "test")]
    assert sides == [["0", "1"], ["2"], ["3"]]


def test_a_split_without_labels_is_left_out(write):
    account = survey(write("file,label,split\na/0.png,x,train\nb/1.png,y,val\na/2.png,,test"))
    assert stems(account, "test") == ["1"]
    assert account.left_out == {"rows of a split that has no labels": ["a/2.png"]}


def test_split_folders_in_the_paths_give_the_split(write, tmp_path):
    make(tmp_path, "x/train/p.png", "x/train/q.png", "x/test/r.png")
    account = survey(write("file,label\nx/train/p.png,a\nx/train/q.png,b\nx/test/r.png,a"))
    assert [stems(account, "train"), stems(account, "test")] == [["p", "q"], ["r"]]


def test_other_columns_another_folder_and_names_without_extensions(write, tmp_path):
    path = write("Image_ID,label,dx\n0,x,mole\n2.png,x,cyst")
    account = survey(path, columns=("image_id", "DX"), images=tmp_path / "a")
    assert account.select() == (
        ["cyst", "mole"],
        [str(tmp_path / "a/0.png"), str(tmp_path / "a/2.png")],
        [1, 0],
    )
    make(tmp_path, "a/0.jpg")
    with pytest.raises(ValueError, match=r"line 2: 0 may be any of 0\.jpg, 0\.png"):
        survey(path, columns=("image_id", "dx"), images="a")
    with pytest.raises(ValueError, match="columns must be two names"):
        survey(path, columns="dx")
    with pytest.raises(ValueError, match="for a CSV"):
        survey(tmp_path, images="a")


def test_a_column_gives_the_groups(write):
    rows = [f"{'ab'[n % 2]}/{n}.png,{n % 2},p{n // 3}" for n in range(30)]
    account = survey(write("\n".join(["file,label,Patient", *rows])), groups="patient")
    train, test = ({int(n) // 3 for n in stems(account, split)} for split in ("train", "test"))
    assert not train & test and len(account.photos) == 30


@pytest.fixture
def read(tmp_path):
    """What is found in a CSV's text, beside a few files."""
    put(tmp_path, "a.png a.txt b.png c.png")

    def found_in(text, **options):
        (tmp_path / "labels.csv").write_bytes(text.encode())
        return read_label_file(tmp_path / "labels.csv", tmp_path, **options)

    return found_in


def test_a_name_without_an_extension_means_an_image_however_it_is_spelled(read, tmp_path):
    put(tmp_path, "x/cafe\u0301.JPG x/th\u00e9.png")
    found = read("file,label\na,cat\nx/caf\u00e9,cat\nx/the\u0301,cat")
    assert [entry.name for entry in found.entries] == [
        "a.png",
        "x/cafe\u0301.JPG",
        "x/th\u00e9.png",
    ]


def test_all_missing_files_are_counted_even_in_missing_folders(read):
    with pytest.raises(FileNotFoundError, match=r"2 \(gone/a \(line 2\), d \(line 4\)\)"):
        read("file,label\ngone/a,cat\nb,cat\nd,cat")


def test_a_file_that_is_listed_twice_counts_once_under_its_first_label(read, tmp_path):
    found = read(f"file,label\na.png,Cat\n../{tmp_path.name}/a.png,cat")
    assert found.entries == [Entry("a.png", "Cat")]


@pytest.mark.parametrize(
    "note", ["see\nb.png", "dark,\n,blurred", "like\nthe last, but dark", "b.png,y\nis its twin"]
)
def test_a_line_of_a_note_is_no_row_without_a_file_and_a_label(read, note):
    found = read(f'file,label,note\na.png,x,"{note}"')
    assert found.entries == [Entry("a.png", "x")]


def test_a_note_of_one_line_may_look_like_a_row(read):
    assert len(read('note,file,label\n"see,b.png,y",a.png,x').entries) == 1


@pytest.mark.parametrize(
    "text",
    [
        'file,label\na.png,"two\nlines"',
        'label,file\nx,"two\nlines"',
        'id;note;file;label\n1;"big;a.png;x\n5";b.png;y',
        'file,label,note\na.png,x,"big\n b.png ,y"',
    ],
)
def test_a_quote_that_spans_a_name_a_label_or_a_row_is_refused(read, text):
    with pytest.raises(ValueError, match="line 2: a quote opens"):
        read(text)


@pytest.mark.parametrize(
    ("cells", "is_a_split"),
    [
        ("train val test", True),
        ("Train dev dev", True),
        ("train training train", False),
        ("val test test", False),
        ("train test bus", False),
        ("train test_tube train", False),
    ],
)
def test_a_column_is_a_split_if_it_holds_training_another_role_and_no_more(read, cells, is_a_split):
    rows = [f"{name},x,{cell}" for name, cell in zip("abc", cells.split(), strict=True)]
    found = read("\n".join(["file,label,part", *rows]))
    splits = [entry.split for entry in found.entries]
    assert splits == (cells.lower().split() if is_a_split else ["", "", ""])
    assert found.split_from == ("the column 'part'" if is_a_split else "")


def test_labels_are_never_taken_for_a_split(read):
    found = read("file,label\na,train\nb,test")
    assert found.entries == [Entry("a.png", "train"), Entry("b.png", "test")]
    assert found.layout == "a CSV with files in 'file' and labels in 'label'"


def test_a_repeated_header_does_not_hide_a_split_column(read):
    found = read("file,label,part\na,x,train\nFile,Label,Part\nb,x,test")
    assert [entry.split for entry in found.entries] == ["train", "test"]


def test_of_two_split_columns_one_must_be_called_split(read):
    rows = "\na,x,train,test\nb,x,test,train"
    assert read("file,label,old,split" + rows).entries[0].split == "test"
    with pytest.raises(ValueError, match=r"several splits \(old, new\)"):
        read("file,label,old,new" + rows)


@pytest.mark.parametrize(
    ("row", "what"), [(",x,test,p", "file"), ("c,x,,p", "split"), ("c,x,test,", "Patient")]
)
def test_a_row_needs_its_file_its_split_and_its_group(read, row, what):
    with pytest.raises(ValueError, match=f"line 4: .* has no {what}\\.$"):
        read(f"file,label,part,patient\na,x,train,p\nb,x,test,p\n{row}", groups="Patient")


def test_groups_that_name_no_column_are_left_to_be_a_pattern(read):
    assert read("file,label\na,x", groups="(a)").entries[0].group is None


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("file,label\na,", r"delete the row\.$"),
        ("file,label\na,\\N", "is a class, name it in classes"),
        ("file,label,split\na,—,train\nb,x,train", "If '—' is a class"),
    ],
)
def test_a_missing_label_is_refused_unless_a_whole_split_has_none(read, text, ending):
    with pytest.raises(ValueError, match=f"line 2: a has no label.*{ending}"):
        read(text)


@pytest.mark.parametrize(
    ("names", "splits", "source"),
    [
        ("train/1.png test/x/2.png", ["train", "test"], "the folders in the CSV's paths"),
        ("train/test/1.png val/train/2.png", ["train", "val"], "the folders in the CSV's paths"),
        ("train/1.png test/2.png 3.png", ["", "", ""], ""),
        ("train/1.png bus/2.png", ["", ""], ""),
    ],
)
def test_the_outermost_folders_that_are_all_splits_give_the_split(
    read, tmp_path, names, splits, source
):
    put(tmp_path, names)
    found = read("file,label\n" + "".join(f"{name},x\n" for name in names.split()))
    assert [entry.split for entry in found.entries] == splits
    assert found.split_from == source
