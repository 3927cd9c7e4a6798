from itertools import pairwise

import matplotlib.pyplot as plt
import pytest
import torch
from matplotlib.colors import to_hex

from course_utils import display

BLUE, ORANGE, SKY, GREY = "#0072b2", "#e69f00", "#56b4e9", "#bbbbbb"


def texts(artists):
    return [artist.get_text() for artist in artists]


def colours(patches):
    return [to_hex(patch.get_facecolor()) for patch in patches]


def size():
    return pytest.approx(tuple(plt.gcf().get_size_inches()))


def test_bars_have_their_lengths_names_and_figures_from_the_top_down():
    display.plot_bars({"a": 1234.5, "b": 2}, "Title", "unit")
    (panel,) = plt.gcf().axes
    assert [(bar.get_width(), bar.get_height()) for bar in panel.patches] == [
        (1234.5, 0.6),
        (2, 0.6),
    ]
    assert texts(panel.get_yticklabels()) == ["a", "b"] and panel.yaxis_inverted()
    assert texts(panel.texts) == ["1,234.50", "2.00"]
    assert panel.get_xlim() == pytest.approx((0, 1.15 * 1234.5))  # Room for the longest's figure.
    assert (plt.gcf().get_suptitle(), panel.get_xlabel()) == ("Title", "unit")
    assert not panel.spines["top"].get_visible() and not panel.spines["right"].get_visible()
    assert size() == (8, 2.0) and plt.gcf().dpi == 90


def test_an_error_bar_reaches_either_way():
    display.plot_bars({"a": 3}, "Title", "unit", digits=0, errors=[1])
    (panel,) = plt.gcf().axes
    assert panel.collections[0].get_segments()[0][:, 0].tolist() == [2, 4]
    assert texts(panel.texts) == ["3"]


@pytest.mark.parametrize(
    ("steps", "first", "count"), [(3, 0, 3), (29, 0, 29), (30, 0.5, 29), (75, 2, 71)]
)
def test_the_running_mean_of_a_straight_line_lies_on_it(steps, first, count):
    display.plot_training(range(steps), {"model": 0.5}, "Title", "score")
    left, right = plt.gcf().axes
    x, y = left.lines[1].get_data()
    assert x == pytest.approx(y) and (x[0], len(x)) == (first, count)
    assert list(left.lines[0].get_ydata()) == list(range(steps))
    assert texts(left.get_legend().texts) == ["each step", "running mean"]
    assert (left.get_xlabel(), left.get_ylabel()) == ("training step", "loss")
    assert texts(right.texts) == ["0.50"] and size() == (9, 3)
    assert right.get_position().x0 > left.get_position().x1


def test_a_comparison_gives_a_run_one_colour_in_both_panels():
    losses = {"_broken": [3.0, 2.0], "fixed": [2.0, 1.0]}
    display.plot_comparison(losses, {"chance": 0.2, "fixed": 0.9, "_broken": 0.3}, "Runs", "score")
    curves, bars = plt.gcf().axes
    assert [(to_hex(line.get_color()), line.get_ls()) for line in curves.lines] == [
        (ORANGE, "--"),
        (BLUE, "-"),
    ]
    assert texts(curves.get_legend().texts) == ["_broken", "fixed"]
    anchor = curves.get_legend().get_bbox_to_anchor().transformed(curves.transAxes.inverted())
    assert anchor.p0 == pytest.approx([0.5, 1])  # Above the curves, so that it hides none.
    assert [list(line.get_ydata()) for line in curves.lines] == list(losses.values())
    assert (curves.get_ylabel(), bars.get_xlabel()) == ("loss (running mean)", "score")
    assert colours(bars.patches) == [GREY, BLUE, ORANGE]
    assert texts(bars.texts) == ["0.20", "0.90", "0.30"] and size() == (9, 3)


def test_a_confusion_matrix_is_shaded_by_each_rows_shares():
    display.plot_confusion(torch.tensor([[7, 3, 0], [1, 0, 0], [0, 0, 0]]), "abc", "Title")
    (panel,) = plt.gcf().axes
    assert panel.images[0].get_array().tolist() == [[0.7, 0.3, 0], [1, 0, 0], [0, 0, 0]]
    assert panel.images[0].get_clim() == (0, 1)
    written = {text.get_position(): (text.get_text(), text.get_color()) for text in panel.texts}
    assert written[0, 0] == ("7", "white") and written[1, 0] == ("3", "black")
    assert plt.gcf().get_suptitle() == "Title" and size() == (5.7, 3.7)


def test_a_tile_has_white_text_above_three_fifths_and_the_axes_say_which_is_which():
    display.plot_confusion(torch.tensor([[60, 40], [39, 61]]), ["cat", "dog"], "Title")
    panel = plt.gca()
    assert [text.get_color() for text in panel.texts] == ["black", "black", "black", "white"]
    assert texts(panel.get_xticklabels()) == texts(panel.get_yticklabels()) == ["cat", "dog"]
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("the model's answer", "true class")


def test_of_many_classes_the_most_confused_are_shown():
    counts = torch.diag(torch.tensor([100, 1, *range(50, 65)]))
    counts[range(2, 16), range(3, 17)] = 1  # The largest and smallest classes are in no mistake.
    display.plot_confusion(counts, [f"c{n}" for n in range(17)], "Title")
    assert texts(plt.gca().get_yticklabels()) == [f"c{n}" for n in range(2, 17)]
    assert plt.gcf().get_suptitle() == "Title: the 15 most confused of 17 classes"


@pytest.mark.parametrize(
    ("options", "repeats"), [({}, [1, 1, 1, 1, 0]), ({"per_row": True}, [1, 1, 0, 0, 0])]
)
def test_a_grid_marks_repeats_by_colour_and_by_weight(options, repeats):
    display.plot_grid({"a": [1, 1, 2], "b": [2, 3]}, "Title", "order", **options)
    panel = plt.gca()
    assert colours(panel.patches) == [ORANGE if repeat else SKY for repeat in repeats]
    assert [text.get_weight() == "bold" for text in panel.texts] == repeats
    middles = [tuple(tile.get_center().round(6)) for tile in panel.patches]
    assert middles == [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1)]
    assert [text.get_position() for text in panel.texts] == middles
    assert texts(panel.texts) == ["1", "1", "2", "2", "3"]
    assert all(tile.get_width() < 1 and tile.get_height() < 1 for tile in panel.patches)
    assert texts(panel.get_yticklabels()) == ["a", "b"] and panel.yaxis_inverted()
    assert panel.get_xticks().tolist() == [0, 1, 2] and size() == (7, 2.1)


@pytest.mark.parametrize(("tiles", "inches"), [(12, 8), (40, 10)])
def test_a_longer_grid_is_wider_up_to_a_page(tiles, inches):
    display.plot_grid({"a": list(range(tiles))}, "Title", "order")
    assert plt.gcf().get_figwidth() == inches


def test_a_timeline_starts_at_zero_and_says_the_share_spent_waiting():
    display.plot_timeline({"slow": [(10, 13, 14), (14, 15, 20)], "quick": [(5, 5, 6)]}, "Title")
    panel = plt.gca()
    spans = [(bar.get_x(), bar.get_width()) for bar in panel.patches[:4]]
    assert spans == [(0, 3), (4, 1), (3, 1), (5, 5)]
    assert colours(panel.patches[:4]) == [ORANGE, ORANGE, BLUE, BLUE]
    assert texts(panel.get_yticklabels()) == ["slow\n40% waiting", "quick\n0% waiting"]
    assert [bar.get_center()[1] for bar in panel.patches] == pytest.approx([0, 0, 0, 0, 1, 1])
    assert all(bar.get_height() < 1 for bar in panel.patches)
    (legend,) = plt.gcf().legends
    assert texts(legend.texts) == ["waiting for data", "training step"]
    assert colours(legend.get_patches()) == [ORANGE, BLUE]
    assert panel.get_ylim() == (1.5, -0.5) and size() == (9, 2.7)


@pytest.mark.parametrize("marked", [("dataset", "loop"), ("workers",)])
def test_the_pipeline_marks_what_it_is_asked_to(marked):
    display.show_pipeline(*marked)
    panel = plt.gca()
    names = ["workers", "sampler", "dataset", "collate_fn", "pinning", "loop"]
    assert [colour == ORANGE for colour in colours(panel.patches)] == [n in marked for n in names]
    assert sum(text.get_weight() == "bold" for text in panel.texts) == len(marked)


def test_the_pipelines_parts_fit_their_boxes_and_arrows_join_them():
    display.show_pipeline()
    panel = plt.gca()
    names = ["sampler", "dataset", "collate_fn", "pinning", "loop"]
    assert not panel.axison
    plt.gcf().get_layout_engine().execute(plt.gcf())
    frame, *boxes = (patch.get_window_extent() for patch in panel.patches)
    assert [frame.contains(*box.min) and frame.contains(*box.max) for box in boxes] == [
        0,
        1,
        1,
        0,
        0,
    ]
    for name, box in zip(names, boxes, strict=True):
        (label,) = [text.get_window_extent() for text in panel.texts if text.get_text() == name]
        assert box.contains(*label.min) and box.contains(*label.max)
        assert panel.bbox.contains(*box.min) and panel.bbox.contains(*box.max)
    caption = panel.texts[0].get_window_extent()
    assert frame.contains(*caption.min) and frame.contains(*caption.max)
    notes = [text.get_window_extent() for text in panel.texts if "\n" in text.get_text()]
    assert len(notes) == 5
    assert not any(left.overlaps(right) for left, right in pairwise(notes))
    assert panel.bbox.contains(*frame.min) and panel.bbox.contains(*frame.max)
    assert not any(other.overlaps(box) for other in [caption, *notes] for box in boxes)
    arrows = [text for text in panel.texts if not text.get_text()]
    for arrow, left, right in zip(arrows, panel.patches[1:-1], panel.patches[2:], strict=True):
        assert arrow.xyann == pytest.approx((left.get_bbox().x1, left.get_center()[1]), abs=0.01)
        assert arrow.xy == pytest.approx((right.get_x(), right.get_center()[1]), abs=0.01)


def test_an_unknown_part_of_the_pipeline_is_refused():
    with pytest.raises(ValueError, match="'model'"):
        display.show_pipeline("model")


def test_a_new_figure_has_one_panel_and_its_title_is_not_mathematics():
    panel = display.new_figure("$5 to $10")
    assert plt.gcf().axes == [panel] and size() == (8, 3)
    assert not plt.gcf().texts[0].get_parse_math()
