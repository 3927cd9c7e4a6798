"""Every figure draws a user's names as they are written."""

import io
import sys
import warnings

import matplotlib.pyplot as plt
import pytest
import torch
from matplotlib import font_manager
from matplotlib.font_manager import FontEntry
from matplotlib.text import Text

from course_utils import display
from course_utils.display import text

IMAGE = [torch.zeros(3, 8, 8)]
TARGET = {"boxes": torch.ones(1, 4), "labels": torch.zeros(1), "keypoints": torch.ones(1, 1, 3)}
FIGURES = {
    "bars": lambda name: display.plot_bars({name: 1}, name, name),
    "training": lambda name: display.plot_training([1], {name: 1}, name, name),
    "comparison": lambda name: display.plot_comparison({name: [1]}, {name: 1}, name, name),
    "confusion": lambda name: display.plot_confusion(torch.ones(1, 1), [name], name),
    "grid": lambda name: display.plot_grid({name: [1]}, name, name),
    "timeline": lambda name: display.plot_timeline({name: [(0, 1, 2)]}, name),
    "images": lambda name: display.show_images(IMAGE, name, [name]),
    "masks": lambda name: display.show_masks(IMAGE, [torch.ones(2, 2)], name, classes=["", name]),
    "pipeline": lambda name: display.show_pipeline(title=name),
    "targets": lambda name: display.show_targets(
        IMAGE, [TARGET], name, [name], classes=[name], keypoint_names=[name]
    ),
}


def drawn_texts():
    with warnings.catch_warnings(action="error"):  # As for a letter that the font lacks.
        plt.gcf().canvas.draw()
    return [found.get_text() for found in plt.gcf().findobj(Text)]


@pytest.mark.parametrize("figure", FIGURES)
def test_dollars_stay_and_letters_that_no_font_has_are_numbered(figure, capsys):
    # The last is a private-use character, and the one before it an undecodable byte of a file name.
    FIGURES[figure]("$5_to_$10 \udcff or \U0010fff0")
    named = [found for found in plt.gcf().findobj(Text) if "5_to" in found.get_text()]
    assert named
    assert all("$5_to_$10 [1] or [2]" in found.get_text() for found in named)
    assert not any(found.get_parse_math() for found in named)
    assert "[1] is \\udcff, [2] is \U0010fff0" in capsys.readouterr().out


def test_a_ticks_label_stays_so_when_the_figure_is_drawn():
    display.plot_bars({"$5_to_$10 \U0010fff0": 1}, "Title", "unit")
    assert "$5_to_$10 [1]" in drawn_texts()


def test_spaces_need_no_font_and_a_stretch_of_letters_has_one_number(capsys):
    figure = plt.figure()
    title = figure.suptitle("a\n\U0010fff0\U0010fff1 b \U0010fff0\U0010fff1")
    text.draw_as_written(figure)
    assert title.get_text() == "a\n[1] b [1]"
    assert capsys.readouterr().out.endswith("In the figure, [1] is \U0010fff0\U0010fff1\n")


def test_the_key_is_printed_even_where_only_ascii_can_be(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    figure = plt.figure()
    figure.suptitle("\U0010fff0")
    text.draw_as_written(figure)
    assert rb"[1] is \U0010fff0" in terminal.buffer.getvalue()


def test_the_usual_font_comes_first_and_then_plain_sans_serif_ones(monkeypatch):
    fonts = [
        FontEntry("serif", name="A Serif", weight=400),
        FontEntry("bold", name="A Sans", weight=700),
        FontEntry("italic", name="A Sans", style="italic", weight=400),
        FontEntry("boxes", name="Last Resort High-Efficiency", weight=400),
        FontEntry("sans", name="A Sans", weight=400),
        FontEntry("usual", name="Usual", weight=400),
    ]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", fonts)
    monkeypatch.setattr(font_manager, "findfont", lambda _: "usual")
    files = [file for _, file in text._families.__wrapped__()]
    assert files == ["usual", "sans", "bold", "serif"]


def test_a_letter_is_taken_from_another_font_that_has_it(capsys):
    name = "\u2980"  # Of matplotlib's own fonts, STIX has it and DejaVu Sans does not.
    display.plot_bars({name: 1}, "Title", "unit")
    assert name in drawn_texts() and capsys.readouterr().out == ""


def test_japanese_is_numbered_where_no_font_has_it(capsys, caplog, monkeypatch):
    usual_font_alone = text._families()[:1]
    monkeypatch.setattr(text, "_families", lambda: usual_font_alone)
    monkeypatch.setattr(text, "_family_with", text._family_with.__wrapped__)  # It has a cache.
    display.show_images(IMAGE, "猫と犬", ["is 猫"])
    assert {"is [1]", "[2]"} <= set(drawn_texts())
    assert capsys.readouterr().out.endswith("[1] is 猫, [2] is 猫と犬\n")
    assert not caplog.records


def test_japanese_is_drawn_where_a_font_has_it(capsys, caplog):
    if not text._family_with("猫"):
        pytest.skip("needs a Japanese font")
    display.show_images(IMAGE, "猫と犬", ["is 猫"])
    assert "is 猫" in drawn_texts() and capsys.readouterr().out == ""
    assert not caplog.records


@pytest.mark.parametrize("weight", [300, 400, 500, 700])
def test_a_font_of_one_weight_serves_plain_and_bold_text_quietly(weight, caplog, monkeypatch):
    name = "\u2980"
    family = f"Only {weight}"
    file = font_manager.findfont("STIXGeneral")
    only = FontEntry(file, name=family, weight=weight, size="scalable")
    installed = [*font_manager.fontManager.ttflist, only]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", installed)
    monkeypatch.setattr(text, "_family_with", lambda _: family)
    display.show_images(IMAGE, name, [f"is {name}"])
    assert {name, f"is {name}"} <= set(drawn_texts())
    assert not caplog.records
