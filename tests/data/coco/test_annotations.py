"""Parsing a COCO file, and refusing a faulty one."""

import pytest

from course_utils.data import load_detection
from course_utils.data.coco.annotations import read_coco
from tests.data.coco.building import box, coco_writer, record

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def coco(tmp_path):
    return coco_writer(tmp_path)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"annotations": [box(), box(image_id=9)]}, r"annotations\[1\] has the image_id 9"),
        ({"annotations": [box(category_id=0)]}, r"annotations\[0\] has the category_id 0"),
        ({"annotations": [box((1, 2, 3))]}, r"annotations\[0\] needs four numbers"),
        ({"annotations": [box((1, 2, 3, float("nan")))]}, "NaN"),
        ({"annotations": [box(keypoints=[1, 2])]}, "three for each point"),
        ({"images": [record(), record("1")]}, r"images\[1\] repeats the id"),
        ({"images": [{"id": 1}]}, r"images\[0\] has no 'file_name'"),
        ({"images": None}, "not a COCO file"),
        ({"encoding": "cp1252"}, "not valid JSON"),
    ],
)
def test_a_bad_file_is_named_with_the_record_and_the_cause(coco, parts, message):
    with pytest.raises(ValueError, match=f"coco.json.*{message}"):
        load_detection(coco(**parts))


def test_ids_as_pandas_writes_them(coco):
    categories = [{"id": 10.0, "name": "ten"}, {"id": 2, "name": "two"}]
    objects = [box(image_id=1.0, category_id=2.0, iscrowd=0.0), box(category_id=10)]
    assert load_detection(coco(categories=categories, annotations=objects))[0][1][
        "labels"
    ].tolist() == [1, 2]


def test_fractions_do_not_pass_as_pixels(coco):
    fractions = box((0.1, 0.2, 0.5, 0.4))
    for objects in ([fractions], [box(keypoints=[0.2, 0.3, 2])]):
        with pytest.raises(ValueError, match=r"coco.json: annotations\[0\].*fractions"):
            load_detection(coco(annotations=objects))
    with pytest.raises(ValueError, match=r"annotations\[2\].*1 of 3"):
        load_detection(coco(annotations=[box(), box(), fractions]))
    assert len(load_detection(coco(annotations=[box((0, 0, 1, 1))]))[0][1]["boxes"]) == 1


def test_keypoints_without_visibility_are_completed_or_refused(coco):
    flat, named = [5, 6, 7, 8, 0, 0], [{"id": 1, "name": "kite", "keypoints": ["a", "b", "c"]}]
    nested = [box(keypoints=[[5, 6], [7, 8], [0, 0]])]
    for parts in (
        {"categories": named, "annotations": [box(keypoints=flat)]},
        {"annotations": nested},
    ):
        with pytest.warns(UserWarning, match="no visibility"):
            target = load_detection(coco(**parts))[0][1]
        assert target["keypoints"].tolist() == [[[5, 6, 2], [7, 8, 2], [0, 0, 0]]]
    with pytest.raises(ValueError, match=r"annotations\[0\].*not a visibility"):
        load_detection(coco(annotations=[box(keypoints=flat)]))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"categories": {}}, "no 'categories' list"),
        ({"annotations": {}}, "'annotations' is not a list"),
        ({"images": [record(), "b.png"]}, r"images\[1\] has no 'id'"),
        ({"categories": [{"id": 1, "name": None}]}, r"categories\[0\] has no 'name'"),
        ({"categories": [{"id": 1, "name": "a", "keypoints": 2}]}, "a list of names"),
        ({"annotations": [[4, 5, 10, 20]]}, "is not an object"),
        ({"annotations": [{"image_id": 1, "category_id": 1}]}, "has no 'bbox'"),
        ({"annotations": [box(image_id=1.5)]}, "has the image_id 1.5"),
        ({"annotations": [box() | {"bbox": "1234"}]}, "needs four numbers"),
        ({"annotations": [box((1, 2, 3, 4, 5))]}, "needs four numbers"),
        ({"annotations": [box(iscrowd="no")]}, "0 or 1 in 'iscrowd'"),
        ({"annotations": [box(), box((1, 2, 3, 1e300))]}, r"\[1\] has a null, NaN or infinite"),
        ({"annotations": [box(), box(keypoints=[5, 6, 2, 7, None, 2])]}, r"\[1\] has a null"),
        ({"annotations": [box(), box(keypoints=[5, 6, 2, 7, 8, 4])]}, r"\[1\].*not a visibility"),
        ({"annotations": [box(), box((0, 0, 1, 1.04))]}, r"\[1\] has a bbox in fractions"),
        ({"annotations": [box(), box(keypoints=[0, 0, 0, 1, 0.5, 1])]}, r"\[1\].*\(1 of 1 do\)"),
    ],
)
def test_each_fault_has_its_own_words(coco, parts, message):
    with pytest.raises(ValueError, match=f"coco.json.*{message}"):
        read_coco(coco(**parts))


@pytest.mark.parametrize(
    "odd",
    [
        box((0, 0, 1, 1.06)),
        box((0.5, 0.5, 0, 0.5)),
        box((0.5, 0.5, 0.5, 0)),
        box(keypoints=[5, 6, 3]),
        box(keypoints=[0.5, 0.5, 0]),
        box(keypoints=[0.5, 0.5, 2, 0.5, 6, 2]),
        box(keypoints=[1, 1, 0.5]),
        box(keypoints=None, iscrowd=None, area="large"),
    ],
)
def test_what_only_comes_near_a_fault_is_read(coco, odd):
    assert read_coco(coco(annotations=[odd])).boxes[0].tolist() == pytest.approx(odd["bbox"])


def test_a_list_is_no_coco_file_and_annotations_may_be_left_out(tmp_path):
    path = tmp_path / "coco.json"
    path.write_text("[]")
    with pytest.raises(ValueError, match="no 'images' list"):
        read_coco(path)
    path.write_text('{"images": [], "categories": []}')
    assert read_coco(path).keypoints.shape == (0, 0, 3)


def test_a_faulty_record_is_quoted_up_to_200_characters(coco):
    with pytest.raises(ValueError) as raised:
        read_coco(coco(annotations=[box(range(500))]))
    assert str(raised.value).endswith(f"but is {str(box(range(500)))[:200]}.")


def test_outlines_are_not_kept(coco):
    with pytest.raises(ValueError) as raised:
        read_coco(coco(annotations=[box((1, 2), segmentation=[[1, 2, 3, 4]])]))
    assert "segmentation" not in str(raised.value)


def test_categories_go_by_number_and_then_by_name(coco):
    categories = [{"id": id, "name": "kite"} for id in ("cat", "10", "ant", 9, 1)]
    parsed = read_coco(coco(categories=categories))
    assert [category["id"] for category in parsed.categories] == [1, 9, "10", "ant", "cat"]


def test_pairs_are_told_by_their_own_category_and_only_0_0_is_absent(coco):
    categories = [{"id": 1, "name": "a"}, {"id": 2, "name": "b", "keypoints": ["x", "y", "z"]}]
    numbers = [0, 1, 2, 0, 0, 0]
    objects = [box(category_id=id, keypoints=numbers) for id in (1, 2, 2)]
    with pytest.warns(UserWarning, match="of 2 objects have no visibility") as caught:
        dataset = load_detection(coco(categories=categories, annotations=objects))
    assert caught[0].filename == __file__
    triples, pairs, _ = dataset.annotations(0)["keypoints"].tolist()
    assert triples == [[0, 1, 2], [0, 0, 0], [0, 0, 0]]
    assert pairs == [[0, 1, 2], [2, 0, 2], [0, 0, 0]]
