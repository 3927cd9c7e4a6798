import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from matplotlib.colors import to_hex
from PIL import Image

from course_utils.display import show_images, show_masks, show_targets

BLACK = torch.zeros(3, 8, 8)


def legend():
    return [text.get_text() for found in plt.gcf().legends for text in found.texts]


def test_any_kind_of_image_is_drawn_in_rgb_under_its_caption(caplog):
    grey = torch.tensor([[[-1.0, 0.5, 1.5]]], requires_grad=True)
    red = torch.tensor([200, 0, 9], dtype=torch.uint8).view(3, 1, 1)
    show_images([grey, red, Image.new("L", (1, 1), 7)], "Title", ["one"], columns=2)
    panels = plt.gcf().axes
    drawn = [panel.images[0].get_array().tolist() for panel in panels[:3]]
    assert drawn == [[[[0] * 3, [0.5] * 3, [1] * 3]], [[[200, 0, 9]]], [[[7, 7, 7]]]]
    assert [panel.get_title() for panel in panels] == ["one", "", "", ""]
    assert not any(panel.axison for panel in panels)
    assert not caplog.records  # matplotlib complains of values that it has to clip itself.


@pytest.mark.parametrize(("values", "colour"), [([7, 99], [7, 7, 7]), ([1, 2, 3, 99], [1, 2, 3])])
def test_a_tensor_with_alpha_is_drawn_without_it(values, colour):
    show_images([torch.tensor(values, dtype=torch.uint8).view(-1, 1, 1)], "Title")
    assert plt.gcf().axes[0].images[0].get_array().tolist() == [[colour]]


@pytest.mark.parametrize(("count", "inches"), [(1, (6, 4.2)), (2, (6.8, 4.2)), (7, (9.6, 4.3))])
def test_pictures_fill_a_page_six_to_a_row_without_growing_huge(count, inches):
    show_images([BLACK] * count, "Title")
    assert plt.gcf().get_size_inches() == pytest.approx(inches)


def test_only_confident_boxes_are_drawn_and_none_shrinks_the_picture():
    boxes = torch.tensor([[1.0, 2, 30, 7], [0, 0, 1, 1], [0, 0, 2, 2]])
    found = {"boxes": boxes, "labels": torch.tensor([1, 0, 0])}
    found["scores"] = torch.tensor([0.9, 0.49, 0.5])
    show_targets([BLACK], [found], "Title", classes=["no", "yes"])
    panel = plt.gca()
    assert [(text.get_text(), list(text.xy)) for text in panel.texts] == [
        ("yes 0.90", [1, 2]),
        ("no 0.50", [0, 0]),
    ]
    outline, line = panel.patches[:2]
    assert line.get_bbox().extents.tolist() == [1, 2, 30, 7] and not line.get_fill()
    assert outline.get_linewidth() > line.get_linewidth()
    assert panel.get_xlim() == (-0.5, 7.5) and not plt.gcf().legends


@pytest.mark.parametrize(("boxes", "classes", "names"), [(6, "a", 6), (7, "a", 0), (1, "", 0)])
def test_a_crowded_image_has_no_names(boxes, classes, names):
    target = {"boxes": torch.ones(boxes, 4), "labels": torch.zeros(boxes)}
    show_targets([BLACK], [target], "Title", classes=classes)
    assert [text.get_text() for text in plt.gca().texts] == ["a"] * names


def test_boxes_that_are_left_out_do_not_crowd_an_image():
    found = {"boxes": torch.ones(7, 4), "labels": torch.zeros(7), "scores": torch.arange(7) / 8}
    show_targets([BLACK], [found], "Title", classes="a", min_score=0.7)
    (name,) = plt.gca().texts
    assert name.get_text() == "a 0.75"
    assert not name.get_in_layout()  # Or a name at the edge would shrink the picture.


@pytest.mark.parametrize(
    ("show", "extra"), [(show_targets, {"boxes": torch.ones(0, 4)}), (show_masks, BLACK[0])]
)
def test_targets_and_masks_go_four_to_a_row_under_their_captions(show, extra):
    show([BLACK] * 5, [extra] * 5, "Title", "abcde")
    panels = plt.gcf().axes
    assert panels[0].get_gridspec().get_geometry() == (2, 4)
    assert "".join(panel.get_title() for panel in panels) == "abcde"


@pytest.mark.parametrize(("count", "named", "looks"), [(4, ["b", "c"], 3), (5, [], 1)])
def test_visible_keypoints_are_drawn_and_a_few_are_told_apart(count, named, looks):
    points = torch.tensor([[[k, 2 * k, k] for k in range(count)]])
    target = {"boxes": torch.ones(1, 4), "keypoints": points}
    show_targets([BLACK], [target], "Title", keypoint_names="abc")
    dots = plt.gca().collections
    assert [dot.get_offsets().tolist() for dot in dots] == [[[k, 2 * k]] for k in range(1, count)]
    assert legend() == named
    assert plt.gca().get_ylim() == (7.5, -0.5)  # Though the fifth is below the picture.
    assert all(dot.get_zorder() > plt.gca().patches[0].get_zorder() for dot in dots)
    assert len({to_hex(dot.get_facecolor()[0]) for dot in dots}) == looks
    assert {dot.get_sizes()[0] for dot in dots} == {50 if named else 12}


@pytest.mark.parametrize("kind", [np.array, torch.tensor, lambda rows: torch.tensor([rows])])
def test_a_mask_tints_each_class_and_leaves_the_background(kind):
    show_masks([BLACK], [kind([[0, 1, 2, 7, 255]])], "Title", classes=["none", "cat"])
    picture, tint = plt.gca().images
    pixels = tint.get_array()[0]
    assert [to_hex(pixel) for pixel in pixels[1:]] == ["#0072b2", "#e69f00", "#0072b2", "#f0e442"]
    assert pixels[:, 3].tolist() == [0, 0.85, 0.85, 0.85, 0.85] and picture.get_alpha() == 0.55
    assert tint.get_extent() == picture.get_extent()
    assert legend() == ["1: cat", "2", "7", "255"]


@pytest.mark.parametrize(("classes", "entries"), [(0, 0), (12, 12), (13, 0)])
def test_very_many_classes_get_no_legend(classes, entries):
    show_masks([BLACK], [np.arange(classes + 1)[None]], "Title")
    assert len(legend()) == entries


def test_each_mask_goes_on_its_own_image_and_the_legend_covers_all_in_their_tints():
    masks = [Image.new("L", (2, 2), 2), np.array([[-1, 1]])]
    show_masks([BLACK] * 2, masks, "Title", classes=["none", "cat", "dog"])
    first, second = (panel.images[1] for panel in plt.gcf().axes)
    assert (first.get_size(), second.get_size()) == ((2, 2), (1, 2))
    assert first.get_interpolation() == "nearest"
    assert legend() == ["-1", "1: cat", "2: dog"]
    _, cat, dog = plt.gcf().legends[0].get_patches()
    assert to_hex(cat.get_facecolor()) == to_hex(second.get_array()[0, 1])
    assert to_hex(dog.get_facecolor()) == to_hex(first.get_array()[0, 0])


def test_a_mask_may_come_straight_from_a_model():
    show_masks([BLACK], [torch.ones(1, 2, 2, requires_grad=True)], "Title")
    assert legend() == ["1"]
