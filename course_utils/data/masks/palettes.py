"""Decide whether masks mean their stored numbers, or the colours that those are shown in."""

from collections import defaultdict

from course_utils.data.filenames import printable
from course_utils.data.masks.legend import IGNORE, ground
from course_utils.data.masks.stored import BLACK, WHITE, Contents


def _has_a_colour_moved(masks: list[Contents]) -> bool:
    """Whether one colour has different numbers in different files, as optimisers leave them."""
    numbers = defaultdict(set)
    for mask in masks:
        if len(set(mask.colours.values())) < len(mask.colours):
            return False  # Two numbers of one file look the same, so the colours say too little.
        for number, colour in mask.colours.items():
            numbers[colour].add(number)
    return any(len(found) > 1 for found in numbers.values())


def _disagreement(palettes: list[Contents]) -> str | None:
    """Two files that show one index in different colours, in words."""
    first: dict[int, Contents] = {}
    for mask in palettes:
        for index, colour in mask.colours.items():
            other = first.setdefault(index, mask)
            if other.colours[index] != colour:
                return printable(
                    f"index {index} is #{other.colours[index]:06x} in {other.path}, and "
                    f"#{colour:06x} in {mask.path}"
                )
    return None


def _is_the_ground_misplaced(palettes: list[Contents]) -> bool:
    """Whether a plain ground has an index other than 0, so that the order is only chance."""
    index = ground(palettes)
    if index in (None, 0, IGNORE):
        return False
    colours = {colour for mask in palettes for colour in mask.colours.values()}
    is_black = any(mask.colours.get(index) == BLACK for mask in palettes)
    return colours == {BLACK, WHITE} or (is_black and len(colours) > 1)


def are_colours(masks: list[Contents]) -> bool:
    """Whether the files show that their colours are what counts."""
    kinds = {mask.kind for mask in masks}
    if "colours" in kinds:
        return True
    if "palette" not in kinds:
        return False
    if "numbers" in kinds or _disagreement(masks):
        return _has_a_colour_moved(masks)
    return _is_the_ground_misplaced(masks)


def check_palettes_agree(masks: list[Contents]) -> None:
    """Raise unless each index of a palette has the same colour in all the files."""
    disagreement = _disagreement([mask for mask in masks if mask.kind == "palette"])
    if disagreement:
        raise ValueError(
            f"The masks' palettes differ: {disagreement}. So the classes could be the indices, or "
            'the colours. Choose with values={0: 0, 1: 1} or values={"#000000": 0, "#ff0000": 1}, '
            "with an entry for each of yours."
        )
