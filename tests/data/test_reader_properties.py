"""Whatever a file holds, a reader gives a valid result or a refusal that names the file."""

import copy
import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from course_utils.data import load_detection, photo_loader
from course_utils.nested import walk
from tests.data.pictures import picture

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
COCO = {
    "images": [{"id": 1, "file_name": "a.png", "width": 48, "height": 32}],
    "categories": [{"id": 1, "name": "kite", "keypoints": ["left", "right"]}],
    "annotations": [
        {"image_id": 1, "category_id": 1, "bbox": [4, 5, 9, 8], "keypoints": [5, 6, 2, 7, 8, 1]}
        | {"iscrowd": 0}
    ],
}
PLACES = [path for path, _ in walk(COCO) if path]
ODD = [None, True, -1, 0, 0.5, 1.0, 10**30, 10**400, 1e300, float("inf"), float("nan"), "", "1"]
ODD += ["nan", "1234", "a.png", "\0", "/", "x" * 300, [], {}, [[]], [1, 2], [None] * 4, {"a": 1}]
REMOVE = object()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for seed, name in enumerate(["a.png", "b c.png", "d,e;f.png"]):
        picture(seed=seed).save(root / name)
    return root


def check_edited_coco_file(folder, edits):
    document = copy.deepcopy(COCO)
    for (*way, last), value in sorted(edits, key=lambda edit: -len(edit[0])):
        parent = document
        try:
            for key in way:
                parent = parent[key]
            if value is REMOVE:
                del parent[last]
            else:
                parent[last] = copy.deepcopy(value)
        except (LookupError, TypeError):  # The first edit took that place away.
            continue
    (folder / "coco.json").write_text(json.dumps(document))
    try:
        dataset = load_detection(folder / "coco.json")
        ((image, target),) = dataset
    except (ValueError, FileNotFoundError) as error:
        assert "coco.json" in str(error), edits
        return
    boxes, labels = target["boxes"], target["labels"]
    assert image.shape == (3, 32, 48) and boxes.shape == (len(labels), 4)
    assert (boxes[:, 2:] > boxes[:, :2]).all() and ((boxes >= 0) & (boxes <= 48)).all()
    assert all(0 < label < len(dataset.classes) for label in labels)
    assert target.get("keypoints", boxes).isfinite().all()


@pytest.mark.parametrize("place", PLACES, ids=str)
def test_a_coco_file_with_anything_in_one_place(folder, place):
    for value in [REMOVE, *ODD]:
        check_edited_coco_file(folder, [(place, value)])


EDITS = st.tuples(st.sampled_from(PLACES), st.sampled_from([REMOVE, *ODD]))


@settings(max_examples=60)
@given(EDITS, EDITS)
def test_a_coco_file_with_anything_in_two_places(folder, first, second):
    check_edited_coco_file(folder, [first, second])


PIECES = [
    "file",
    "label",
    "a.png",
    "b c.png",
    "cat",
    "7",
    "²",
    "-",
    ",",
    ";",
    '"',
    "\n",
    "\r",
    "\0",
    "..",
]


@settings(max_examples=150)
@given(st.sampled_from(["", "file,label\n", "Label;File\r\n"]), st.lists(st.sampled_from(PIECES)))
def test_a_csv_with_anything_in_it(folder, header, pieces):
    (folder / "labels.csv").write_text(header + "".join(pieces), "utf-8", newline="")
    try:
        loader = photo_loader(folder / "labels.csv", (2, 2), 9, device="cpu")
    except (ValueError, FileNotFoundError) as error:
        assert "labels.csv" in str(error)
        return
    (batch,) = loader
    assert set(batch.label.tolist()) == set(range(len(loader.classes)))


LABELS = st.text('ab é,;"\t7', min_size=1, max_size=5).map(str.strip).filter(bool)


@settings(max_examples=40)
@given(st.lists(LABELS, min_size=3, max_size=3), st.sampled_from(",;\t"), st.sampled_from([0, 1]))
def test_what_a_csv_writer_writes_is_read_back(folder, labels, delimiter, quoting):
    with (folder / "labels.csv").open("w", encoding="utf-8-sig", newline="") as file:
        rows = zip(["a.png", "b c.png", "d,e;f.png"], labels, strict=True)
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("file", "label"), *rows])
    loader = photo_loader(folder / "labels.csv", (2, 2), 9, device="cpu")
    read = [loader.classes[label] for label in loader.labels]
    assert [name.split() for name in read] == [name.split() for name in labels]
