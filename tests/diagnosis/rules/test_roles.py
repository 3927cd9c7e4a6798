import pytest
import torch
from PIL import Image
from torchvision import tv_tensors

from course_utils.diagnosis.parts import Collation, Failure, Sample
from course_utils.diagnosis.roles import check_corrections, infer_roles
from tests.diagnosis.rules.building import facts, ramp, sample_of, zeros

PHOTO = ramp()
GREY = ramp(channels=1)
FLAT = zeros(8, 8)
VOLUME = GREY.repeat(6, 1, 1)
IDS = torch.arange(8)
WAVE = torch.tensor([-0.5, 0.5])


def evidence_of(*values, leftover=None, **given):
    samples = [sample_of(value) for value in values]
    return facts(collations=[Collation(samples, delivered=samples, leftover=leftover)], **given)


def roles(*values):
    """The role of each field, in order."""
    return " ".join(infer_roles(evidence_of(*values), {}).values())


@pytest.mark.parametrize(
    ("value", "names", "role"),
    [
        (GREY[0], "Image img pixels photo scan rgb frame picture volume video", "image"),
        (zeros(2, 4), "boxes bbox", "boxes"),
        (zeros(5, 2), "keypoints landmarks kpts joints", "keypoints"),
        (1, "label target class_id category y", "label"),
        (1, "year city", "other"),
        (IDS, "input_ids token_ids tokens src_tokens ids src source text text_ids", "tokens"),
        (IDS, "user_ids subtokens tokens_seen masked_input_ids n_tokens num_tokens", "other"),
        (IDS, "len_tokens count_tokens max_n_tokens", "other"),
        (IDS, "label_token_ids", "label"),
        (IDS, "caption_tokens", "tokens"),
        (WAVE, "audio waveform speech input_values", "audio"),
        (zeros(2, 3), "edge_index", "edges"),
        (zeros(2, 3), "edge_index_2", "other"),
        (zeros(3, 3), "edge_index", "other"),
    ],
)
def test_the_usual_names_of_each_role(value, names, role):
    found = {name: roles({name: value}) for name in names.split()}
    assert found == dict.fromkeys(found, role)


def test_a_flat_plane_with_one_of_these_names_is_no_mask():
    names = "attention attn pad valid depth weight heat dens dist flow alpha noise hole"
    sample = {"x": PHOTO} | dict.fromkeys(names.split(), FLAT)
    assert roles(sample) == "image" + " other" * 13


@pytest.mark.parametrize("name", ["mask", "seg", "label", "target", "annotation", "gt", "y"])
def test_a_field_named_like_a_mask_is_not_the_main_image(name):
    assert roles({name: FLAT, "x": GREY}) == "mask image"


def test_a_declared_type_counts_whatever_the_name_and_shape():
    boxes = tv_tensors.BoundingBoxes(zeros(1, 4), format="XYXY", canvas_size=(8, 8))
    points = tv_tensors.KeyPoints(zeros(1, 2), canvas_size=(8, 8))
    assert roles({"label": boxes, "mask": points}) == "boxes keypoints"


def test_a_pillow_image_is_not_taken_for_torchvisions_type_of_the_same_name():
    assert roles((PHOTO, Image.new("L", (8, 8)))) == "image mask"


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        pytest.param((VOLUME,), "other", id="a volume alone"),
        pytest.param((VOLUME.byte(),), "other", id="a stack of bytes alone"),
        pytest.param((VOLUME, zeros(6, 8, 8)), "image mask", id="two volumes"),
        pytest.param((VOLUME, zeros(6, 5, 5)), "image mask", id="a coarse volume"),
        pytest.param((VOLUME, FLAT), "image mask", id="bands"),
        pytest.param((VOLUME, zeros(6, 8)), "other other", id="bands last"),
        pytest.param((PHOTO, zeros(6, 8, 8)), "image other", id="a mask for each object"),
        pytest.param((zeros(6, 8, 8).byte(), VOLUME), "mask image", id="bytes first"),
        pytest.param((zeros(6, 8, 8).bool(), VOLUME), "mask image", id="bools first"),
        pytest.param((GREY.byte(), GREY), "image other", id="bytes that are no stack"),
        pytest.param((GREY, zeros(2, 8, 8)), "image other", id="two channels second"),
        pytest.param((zeros(2, 8, 8), zeros(4, 8, 8)), "other image", id="colour and alpha"),
        pytest.param((FLAT, zeros(2, 8, 8)), "other other", id="two channels are no colour"),
        pytest.param((GREY[0], GREY[0]), "other other", id="two tables"),
        pytest.param((FLAT,), "other", id="no mask of itself"),
        pytest.param((tv_tensors.Mask(FLAT), zeros(3)), "mask other", id="no image"),
        pytest.param((GREY[0], tv_tensors.Mask(zeros(2))), "other mask", id="a mask of no size"),
    ],
)
def test_which_picture_is_the_image_and_which_its_mask(sample, expected):
    assert roles(sample) == expected


def test_a_mask_may_be_missing_from_some_samples():
    assert roles((PHOTO, FLAT), (PHOTO, "none")) == "image mask"


def painted(levels, step=1):
    """Three channels that hold this many different values."""
    return step * (torch.arange(192) % levels).view(3, 8, 8)


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("z", [painted(32)], "mask"),
        ("z", [painted(33)], "image"),
        ("z", [painted(100)], "image"),
        ("z", [painted(3), painted(33)], "image"),
        ("z", [painted(1), painted(3)], "mask"),
        ("z", [painted(3), "none"], "mask"),
        ("z", [painted(2)], "image"),
        ("z", [painted(3)[:2]], "other"),
        ("z", [painted(3).byte()], "image"),
        ("mask", [painted(3).byte()], "mask"),
        ("seg", [painted(3, step=1.0)], "mask"),
        ("label", [painted(3, step=1.0)], "mask"),
        ("mask", [painted(3, step=1.5)], "image"),
    ],
)
def test_a_second_picture_in_a_few_whole_colours_is_a_painted_mask(name, values, role):
    assert roles(*[{"x": PHOTO, name: value} for value in values]) == f"image {role}"


def test_the_only_picture_is_the_image_however_few_its_colours():
    assert roles(painted(3)) == "image"


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ({"attention": GREY}, "other"),
        ({"attn": GREY}, "other"),
        ({"ids": IDS, "z": GREY}, "tokens other"),
        ({"ids": IDS[:7], "z": GREY}, "tokens image"),
        ({"ids": IDS[:7], "src": IDS, "z": GREY}, "tokens tokens other"),
        ({"row": IDS, "z": GREY}, "other image"),
    ],
)
def test_a_table_of_each_token_against_each_other_is_no_image(sample, expected):
    assert roles(sample) == expected


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([{"ids": IDS.int()}], "tokens"),
        ([{"ids": IDS.numpy().astype("uint16")}], "tokens"),
        ([{"ids": IDS.numpy().astype("uint32")}], "tokens"),
        ([{"ids": IDS.view(2, 4)}], "tokens"),
        ([{"ids": IDS.float()}], "other"),
        ([{"ids": IDS.byte()}], "other"),
        ([{"ids": IDS[0]}], "other"),
        ([(IDS,)], "other"),
        ([(IDS,), (IDS[:7],)], "tokens"),
        ([(IDS, IDS)], "tokens other"),
        ([(IDS, IDS.bool())], "tokens other"),
        ([(IDS, IDS.byte(), 1)], "tokens other other"),
        ([(IDS, IDS.float())], "other other"),
        ([(IDS, IDS[:7])], "other other"),
        ([(IDS, {"z": IDS})], "other other"),
        ([(IDS.view(2, 4), IDS.view(2, 4))], "other other"),
        ([{"x": IDS, "input": IDS, "inputs": IDS, "z": IDS}], "tokens tokens tokens other"),
        ([{"pair": (IDS, IDS)}], "tokens other"),
    ],
)
def test_whole_numbers_are_tokens_by_name_or_as_an_input_with_a_twin_or_lengths(samples, expected):
    assert roles(*samples) == expected


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ({"audio": WAVE.repeat(2, 1)}, "audio"),
        ({"audio": WAVE.repeat(3, 1)}, "other"),
        ({"audio": WAVE.repeat(1, 1, 1)}, "other"),
        ({"audio": WAVE + 0.5}, "other"),
        ({"audio": zeros(0)}, "other"),
        (WAVE.repeat(2000), "audio"),
        (WAVE.repeat(2000)[1:], "other"),
        ((WAVE.repeat(1, 2000), WAVE.repeat(2000)), "audio other"),
    ],
)
def test_audio_is_one_or_two_rows_that_go_below_0_named_so_or_long_and_first(sample, expected):
    assert roles(sample) == expected


@pytest.mark.parametrize(
    ("rows", "role"),
    [
        ([[3, 0.5, 0.5, 0.5, 0.5]], "boxes"),
        ([[0.5, 0.5, 0.5, 0.5, 3]], "boxes"),
        ([[0.5, 0.5, 0.5, 0.5, 3, 0.5]], "boxes"),
        ([[-1, 0.5, 0.5, 0.5, 0.5]], "boxes"),
        ([[-2, 0.5, 0.5, 0.5, 0.5]], "other"),
        ([[0.5, 3, 3, 3, 0.5, 3]], "other"),
        ([[3, 0.5, 0.5, 0.5, 0.5], [0.5, 0.5, 0.5, 0.5, 3]], "other"),
        ([3, 3, 3, 3, 3], "other"),
    ],
)
def test_boxes_may_have_a_class_in_the_first_or_the_fifth_column(rows, role):
    assert roles({"boxes": torch.tensor(rows)}) == role


@pytest.mark.parametrize(
    ("image", "shapes", "expected"),
    [
        (PHOTO, [(1, 5), (2, 5)], "image boxes"),
        (PHOTO, [(0, 5), (2, 5)], "image boxes"),
        (PHOTO, [(2, 5), (2, 5)], "image other"),
        (PHOTO, [(2, 5), (2, 6)], "image other"),
        (PHOTO, [(1, 4), (2, 4)], "image other"),
        (GREY, [(1, 5), (2, 5)], "image other"),
        ("text", [(1, 5), (2, 5)], "other other"),
    ],
)
def test_unnamed_boxes_are_tables_of_several_lengths_beside_a_photo(image, shapes, expected):
    assert roles(*[(image, zeros(*shape)) for shape in shapes]) == expected


def test_keypoints_are_judged_by_the_last_axis_of_a_sample_that_has_some():
    assert roles({"keypoints": zeros(0)}, {"keypoints": zeros(1, 5, 3)}) == "keypoints"


def test_a_label_may_be_an_array_a_number_or_a_name_but_not_a_list():
    sample = {"y": IDS.numpy(), "label": 1.5, "class": "cat", "target": [1], "labels": zeros(2, 2)}
    assert roles(sample) == "label label label other other"


def test_what_could_not_be_looked_at_has_no_role():
    class Shy:
        @property
        def __dict__(self):
            raise RuntimeError

    assert roles({"label": Shy()}) == ""


@pytest.mark.parametrize(("wrapper", "expected"), [(False, {("y",): "label"}), (True, {})])
def test_fields_as_loaded_have_roles_unless_only_a_wrappers_batches_are_seen(wrapper, expected):
    failed = [Sample(0, failure=Failure("OSError", ""))] * 64
    collation = Collation([*failed, sample_of({"y": 1})])
    assert infer_roles(facts(collations=[collation], wrapper=wrapper), {}) == expected


def test_arrays_that_belong_to_no_sample_go_by_their_name_unless_they_have_a_role():
    leftover = sample_of(dict.fromkeys(["y", "edge_index", "input_ids", "image"], IDS))
    del leftover.parts[()]
    found = infer_roles(evidence_of({"y": 1}, leftover=leftover), {})
    assert list(found.values()) == ["label", "edges", "tokens", "other"]


def test_a_correction_for_a_field_that_is_not_there_is_refused_only_if_strict():
    evidence = evidence_of({"y": 1})
    assert infer_roles(evidence, {"seg": "mask"}, strict=False) == {("y",): "label"}
    with pytest.raises(ValueError, match="roles names 'seg'"):
        infer_roles(evidence, {"seg": "mask"})


def test_every_documented_role_may_be_given_and_no_other():
    names = "image mask boxes keypoints label tokens audio edges other"
    check_corrections(dict(enumerate(names.split())))
    with pytest.raises(ValueError, match="roles must map"):
        check_corrections({0: "video"})
