import pytest
import torch
from torchvision.tv_tensors import BoundingBoxes

from course_utils import collate_detection
from course_utils.diagnosis.rules import targets
from tests.diagnosis.rules.building import (
    facts,
    observe,
    only,
    says,
    severity,
    zeros,
)

IMAGE = zeros(3, 20, 40)
BOX = [1.0, 2, 8, 9]


def judge(*each, collate=collate_detection, **given):
    """Each is a target for an image 40 wide and 20 high. Lists become tensors."""
    samples = []
    for target in each:
        tensors = {
            key: torch.tensor(value) if isinstance(value, list) else value
            for key, value in target.items()
        }
        samples.append((IMAGE, tensors))
    return targets.target_contents(observe(samples, collate=collate, **given))


def typed(boxes, format="XYXY", canvas=(20, 40)):
    return BoundingBoxes(torch.tensor(boxes), format=format, canvas_size=canvas)


@pytest.mark.parametrize(
    ("boxes", "words"),
    [
        ([BOX], None),
        (zeros(0, 4), None),
        (zeros(0), "warning detection-target: Sample 0: its boxes are Tensor [0] float32."),
        (BOX, "warning detection-target: Sample 0: its boxes are Tensor [4] float32."),
        ([[0.0, 0, 1, 1]], "lie within 0 to 1"),
        ([[0.0, 0, 1, 1.5]], None),
        ([[-0.1, 0, 1, 1]], None),
        ([[0, 0, 1, 1]], "note detection-target: Sample 0: its boxes are integers"),
        ([BOX, [8.0, 2, 7.5, 19]], "the box [8.0, 2.0, 7.5, 19.0] ends before it starts"),
        ([BOX, [1.0, 2, 30, 2]], "the float32 box [1.0, 2.0, 30.0, 2.0] has no area"),
        ([[1.0, 2, 1.25, 9]], None),
        ([[1.0, 2, 44, 22]], None),
        ([BOX, [1.0, 2, 44.5, 3]], "the box [1.0, 2.0, 44.5, 3.0] leaves its [20, 40] image"),
        ([[1.0, 2, 8, 22.5]], "leaves its"),
        (typed([BOX]), None),
        (typed([BOX], canvas=(40, 80)), "are for a [40, 80] image, which is [20, 40]"),
        (typed([BOX], "XYWH"), "note detection-target: Sample 0: its boxes are XYWH"),
        (typed([[*BOX, 30]], "XYWHR"), "note detection-target: Sample 0: its boxes are XYWHR"),
    ],
)
def test_boxes_for_torchvision(boxes, words):
    assert says(judge({"boxes": boxes}), words)


def test_typed_boxes_are_for_torchvision_under_any_key():
    assert says(judge({"regions": typed([BOX], "XYWH")}), "its boxes are XYWH")


def test_boxes_with_a_class_column_are_not_held_to_torchvisions_contract():
    assert says(judge({"boxes": [[*BOX, 1]]}), None)
    assert says(judge({"boxes": [[90.0, 90, 99, 99, 1]]}), "in no usual format")


@pytest.mark.parametrize(
    ("boxes", "fit"),
    [
        pytest.param([[30.0, 10, 43.5, 21.5]], True, id="xyxy just over the edge"),
        pytest.param([[30.0, 10, 44.5, 21.5]], False, id="xyxy well over the edge"),
        pytest.param([[-3.5, 1, 30, 10]], True, id="just before the edge"),
        pytest.param([[-4.5, 1, 30, 10]], False, id="well before the edge"),
        pytest.param([[1.0, 12, 30, 5]], True, id="xywh"),
        pytest.param([[30.0, 14, 26, 13]], True, id="cxcywh"),
        pytest.param([[14.0, 7, 34, 17]], True, id="xyxy or cxcywh"),
        pytest.param([[34.0, 14, 22, 13]], False, id="cxcywh over the far edge"),
        pytest.param([[18.0, 9, 42, 20], [30, 14, 26, 13]], True, id="cxcywh to the near edge"),
        pytest.param([[16.0, 9, 42, 20], [30, 14, 26, 13]], False, id="cxcywh over the near edge"),
        pytest.param([[2.0, 25, 18, 38]], True, id="yxyx"),
        pytest.param([[38.0, 2, 30, 9]], False, id="flipped"),
        pytest.param([BOX, [0, 0, 0, 0]], True, id="padded"),
        pytest.param([BOX, [0, 0, 0, 0.5]], False, id="empty"),
        pytest.param(zeros(0, 4), True, id="none"),
    ],
)
def test_boxes_for_another_model_may_be_in_any_usual_format(boxes, fit):
    assert says(judge({"bbox": boxes}), None if fit else "in no usual format")


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"labels": [1]}, None),
        ({"labels": 0}, None),
        ({"labels": ("cat", "dog")}, None),
        ({"labels": torch.tensor(0)}, None),
        ({"labels": [1, 2]}, "it has 1 boxes and labels of Tensor [2] int64"),
        ({"labels": [1.0]}, "its labels are float32"),
        ({"labels": [[0.0, 1.0]]}, None),
        ({"labels": [[0.0], [1.0]]}, "it has 1 boxes"),
        ({"labels": [0]}, "note detection-target: Sample 0: it has label 0"),
        ({"keypoints": zeros(1, 5, 3)}, None),
        ({"keypoints": zeros(1, 3, 2)}, "note detection-target: Sample 0: its keypoints are"),
        ({"keypoints": zeros(1, 1, 5, 3)}, "warning detection-target: Sample 0: its keypoints"),
        ({"keypoints": zeros(5, 3)}, "warning detection-target: Sample 0: its keypoints are"),
    ],
)
def test_labels_and_keypoints_are_judged_only_for_torchvision(more, words):
    roles = {"labels": "label"} if "labels" in more else {}
    assert says(judge({"boxes": [BOX]} | more, roles=roles), words)
    assert says(judge({"bbox": [BOX]} | more, roles=roles), None)


def test_a_label_outside_the_target_is_not_the_boxes():
    sample = {"image": IMAGE, "label": zeros(3), "target": {"boxes": torch.tensor([BOX])}}
    assert says(targets.target_contents(observe([sample])), None)


def test_a_warning_is_told_before_a_note_and_both_samples_are_shown():
    finding = only(judge({"boxes": [[1, 2, 8, 9]]}, {"boxes": [BOX]}, {"boxes": [[9.0, 2, 8, 9]]}))
    assert finding.message.startswith("Sample 2: the box")
    assert [sample.index for sample in finding.samples] == [2, 0]


def test_stacked_boxes_are_judged_gently_and_not_at_all_after_a_custom_collate():
    stack = torch.utils.data.default_collate
    assert severity(judge({"boxes": BOX, "labels": [1]}, collate=stack)) == "note"
    backwards = {"boxes": [[9.0, 2, 8, 9]]}
    assert severity(judge(backwards, collate=stack)) == "warning"
    assert severity(judge(backwards, collate=lambda samples: stack(samples))) is None


def test_boxes_that_the_default_stacks():
    sample = {"boxes": torch.tensor([BOX])}
    assert says(targets.stacked_targets(observe([sample])), "is one Tensor [1, 1, 4] float32.")
    for evidence in [
        observe([{"bbox": sample["boxes"]}]),
        observe([sample], roles={"boxes": "other"}),
        observe([sample], default_collate=False),
        observe([sample, None], batch_size=1),
        facts(),
    ]:
        assert says(targets.stacked_targets(evidence), None)


@pytest.mark.parametrize(
    ("shape", "words"),
    [((1, 4), "note detection-target: The batch's field `[1].boxes` is one"), ((1, 5), None)],
)
def test_stacked_boxes_are_told_once_and_not_if_they_have_a_class_column(shape, words):
    target = {"boxes": zeros(*shape)}
    assert says(targets.stacked_targets(observe([(IMAGE, target, target)])), words)


def test_lists_of_numbers_are_neither_stacked_boxes_nor_judged():
    evidence = observe([{"boxes": [9, 2, 8, 9]}], roles={"boxes": "boxes"})
    assert says(targets.stacked_targets(evidence), None)
    assert says(targets.target_contents(evidence), None)


def test_keypoints_that_are_no_array_are_not_judged():
    target = {"boxes": [BOX], "keypoints": (1, 2, 2)}
    assert says(judge(target, roles={"keypoints": "keypoints"}), None)


def test_boxes_of_three_numbers_have_the_wrong_shape():
    findings = judge({"boxes": zeros(2, 3)}, roles={"boxes": "boxes"})
    assert says(findings, "its boxes are Tensor [2, 3] float32")


def test_a_class_column_in_any_sample_counts_for_those_with_no_boxes():
    assert says(judge({"boxes": zeros(0)}, {"boxes": [[*BOX, 1]]}, {}), None)


def test_a_sample_with_no_objects_needs_labels_of_the_right_type_too():
    assert says(judge({"boxes": zeros(0, 4), "labels": zeros(0).long()}), None)
    assert says(judge({"boxes": zeros(0, 4), "labels": zeros(0)}), "its labels are float32")


@pytest.mark.parametrize("beside", [{}, {"image": "a.png"}])
@pytest.mark.parametrize(
    ("key", "boxes", "words"),
    [
        ("boxes", typed([[1.0, 2, 800, 900]]), None),
        ("boxes", torch.tensor([[9.0, 2, 8, 9]]), "ends before it starts"),
        ("bbox", torch.tensor([[9.0, 2, 0, 0]]), None),
    ],
)
def test_without_an_image_boxes_are_judged_only_by_themselves(beside, key, boxes, words):
    roles = dict.fromkeys(beside, "image")
    evidence = observe([beside | {key: boxes}], roles=roles)
    assert says(targets.target_contents(evidence), words)


def test_boxes_labels_and_keypoints_each_get_their_own_finding():
    findings = judge({"boxes": [[9.0, 2, 8, 9]], "labels": [0], "keypoints": zeros(5, 3)})
    assert [finding.severity for finding in findings] == ["warning", "note", "warning"]


def test_boxes_in_a_batch_that_failed_are_left_to_the_rules_about_collation():
    backwards = [9.0, 2, 8, 9]
    stack = torch.utils.data.default_collate
    assert says(judge({"boxes": [backwards]}, {"boxes": [BOX, BOX]}, collate=stack), None)


@pytest.mark.parametrize(
    ("batched", "wrapper", "expected"),
    [(False, False, "warning"), (False, True, None), (True, False, None)],
)
def test_one_tensor_of_boxes_is_judged_if_nothing_can_have_joined_it(batched, wrapper, expected):
    sample = {"boxes": torch.tensor([[9.0, 2, 8, 9]])}
    evidence = observe([sample], default_collate=False, batched=batched, wrapper=wrapper)
    assert severity(targets.target_contents(evidence)) == expected


def test_a_list_of_boxes_from_a_custom_collate_is_judged():
    def listed(samples):
        return {"boxes": [sample["boxes"] for sample in samples]}

    evidence = observe([{"boxes": torch.tensor([[9.0, 2, 8, 9]])}], collate=listed)
    assert says(targets.target_contents(evidence), "ends before it starts")
