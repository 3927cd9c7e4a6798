"""Draw names as they are written: `$` is not mathematics, and no letter is an empty box."""

import sys
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import Any

PLACEHOLDER_FONTS = ("Last Resort", ".LastResort")  # These have a box for every character.


@cache
def _families() -> list[tuple[str, str]]:
    """Each installed family and one of its files: matplotlib's own choice, then sans-serif ones."""
    from matplotlib import font_manager

    usual = font_manager.findfont(font_manager.FontProperties())
    fonts = [font for font in font_manager.fontManager.ttflist if font.style == "normal"]
    fonts = [font for font in fonts if not font.name.startswith(PLACEHOLDER_FONTS)]
    fonts.sort(key=lambda font: (font.fname != usual, "Sans" not in font.name, font.weight != 400))
    return [(font.name, font.fname) for font in fonts]


@cache
def _family_with(character: str) -> str | None:
    from matplotlib.font_manager import get_font

    for family, file in _families():
        if get_font(file).get_char_index(ord(character)):
            return family
    return None


def _offer_at_weight(family: str, weight: str | int) -> None:
    """List `family` at `weight`, or matplotlib warns. Many Japanese fonts have just one weight."""
    from matplotlib.font_manager import fontManager, weight_dict

    def as_number(given: str | int) -> int:
        return weight_dict[given] if isinstance(given, str) else given

    wanted = as_number(weight)
    fonts = [font for font in fontManager.ttflist if font.name == family and font.style == "normal"]
    nearest = min(fonts, key=lambda font: abs(as_number(font.weight) - wanted))
    if as_number(nearest.weight) != wanted:
        fontManager.ttflist.append(replace(nearest, weight=wanted))


def _can_be_drawn(character: str) -> bool:
    return character.isspace() or _family_with(character) is not None


def _numbered(words: str, key: list[str]) -> str:
    """`words`, with each stretch that no font has replaced by its number in `key`."""
    shown = ""
    for can_be_drawn, characters in groupby(words, _can_be_drawn):
        stretch = "".join(characters)
        if can_be_drawn:
            shown += stretch
            continue
        if stretch not in key:
            key.append(stretch)
        shown += f"[{key.index(stretch) + 1}]"
    return shown


def draw_as_written(figure: Any) -> None:
    """Give all the text in `figure` a font that has it. What none has is numbered, with a key.

    Args:
        figure: A matplotlib figure to which everything has been added.
    """
    from matplotlib.text import Text
    from matplotlib.ticker import FuncFormatter

    key: list[str] = []
    for axis in [axis for panel in figure.axes for axis in (panel.xaxis, panel.yaxis)]:
        # A tick's label is written afresh at each drawing, so it must be changed at its source.
        if isinstance(axis.get_major_formatter(), FuncFormatter):
            axis.set_ticklabels([_numbered(tick.get_text(), key) for tick in axis.get_ticklabels()])
    for text in figure.findobj(Text):
        text.set_parse_math(False)
        text.set_text(_numbered(text.get_text(), key))
        unusual = [letter for letter in text.get_text() if not letter.isascii()]
        families = dict.fromkeys(filter(None, map(_family_with, unusual)))
        for family in families:
            _offer_at_weight(family, text.get_fontweight())
        text.set_fontfamily([*text.get_fontfamily(), *families])
    if key:
        entries = ", ".join(f"[{number}] is {name}" for number, name in enumerate(key, 1))
        encoding = sys.stdout.encoding or "utf-8"
        entries = entries.encode(encoding, "backslashreplace").decode(encoding)
        print(f"No installed font has some of these names. In the figure, {entries}")
