"""Work out which class each value in a set of masks stands for, or say why that is uncertain."""

from itertools import combinations, pairwise

from course_utils.data.filenames import printable
from course_utils.data.masks.legend import IGNORE, Legend, all_values, first_with, ground, viewed
from course_utils.data.masks.objects import check_not_crowded, check_not_objects
from course_utils.data.masks.palettes import are_colours, check_palettes_agree
from course_utils.data.masks.stored import BLACK, TRANSPARENT, WHITE, Contents, name_of

VOC_VOID = 0xE0E0C0  # The colour of Pascal VOC's unlabelled outlines.
WHITES = (255, 65535)  # In 8 and in 16 bits. Beside small numbers, they mean "ignore".
NEAR_WHITE = 245  # The eye cannot tell this level from 255, and editors round white down.
LOOKS_THE_SAME = 2  # The levels by which saving a mask may shift one of its colours.
LARGEST_DARK = 31  # Nobody paints in a level this low. It is a class number.
LEAST_GREY_STEP = 8  # Painted greys are, on average, at least this far apart.
MOST_THIN_VALUES = 2  # A class or two may be as thin as a wire. More such values are blends.
SAY_WHICH = "Say which class each value is, as in values={0: 0, 128: 1, 255: 1}."


def _channels(value: int, as_colours: bool) -> list[int]:
    return list(value.to_bytes(3)) if as_colours else [value]


def _whites(as_colours: bool) -> tuple[int, ...]:
    """The values that are white. Among colours, 255 is blue and 65535 is cyan."""
    return (WHITE,) if as_colours else WHITES


def _check_not_blended(masks: list[Contents], as_colours: bool) -> None:
    """Blending leaves values that lie along edges only, and never fill a block of four pixels."""
    values = all_values(masks)
    solid = {value for mask in masks for value in mask.solid}
    whites = _whites(as_colours)
    thin = [value for value in values if value not in solid and value not in whites]
    is_black_and_white = len(solid) == 2 and solid <= {TRANSPARENT, BLACK, *whites}
    if len(thin) > MOST_THIN_VALUES or (thin and is_black_and_white):
        raise ValueError(
            f"{first_with(masks, thin[0])} has values that lie only along edges, such as "
            f"{name_of(thin[0], as_colours)}, so it looks blended. Export it without "
            "anti-aliasing, and resize masks with nearest-neighbour only. If they are thin "
            f"classes, the masks are fine. {SAY_WHICH}"
        )


def _check_no_numbers_among_colours(masks: list[Contents]) -> None:
    for mask in masks:
        numbers = [v for v in mask.counts if v not in (TRANSPARENT, 0)]
        if mask.kind == "numbers" and any(not LARGEST_DARK < v <= IGNORE for v in numbers):
            other = next(other for other in masks if other.kind != "numbers")
            raise ValueError(
                printable(
                    f"{mask.path} holds class numbers, and {other.path} colours. Nothing says "
                    'which go together. Say it as in values={0: 0, 1: 1, "#ff0000": 1}.'
                )
            )


def _is_black_a_paint(masks: list[Contents]) -> bool:
    """Whether black is drawn on a transparent ground, and so is not the ground itself."""
    with_black = [mask for mask in masks if BLACK in mask.counts]
    painted = [mask.path for mask in with_black if TRANSPARENT in mask.counts]
    opaque = [mask.path for mask in with_black if TRANSPARENT not in mask.counts]
    if painted and opaque:
        raise ValueError(
            printable(
                f"{painted[0]} has black beside transparent pixels, and {opaque[0]} has black "
                "without them. So black could be an object, or the background. Say which, as in "
                'values={"transparent": 0, "#000000": 1}, or save all the masks in one way.'
            )
        )
    return bool(painted)


def _near_whites(values: list[int], as_colours: bool) -> list[int]:
    levels = {value: _channels(value, as_colours) for value in values if value >= 0}
    return [value for value, rgb in levels.items() if NEAR_WHITE <= min(rgb) <= max(rgb) <= 255]


def _are_class_numbers(values: list[int]) -> bool:
    """Whether these are numbers such as 0, 1, 2, and not greys such as 0, 29, 76, 150."""
    objects = [value for value in values if value > 0 and value not in WHITES]
    if not objects or min(objects) > LARGEST_DARK or max(objects) > IGNORE:
        return False
    has_neighbours = any(high - low == 1 for low, high in pairwise([0, *objects]))
    are_close = max(objects) < LEAST_GREY_STEP * len(objects)
    return has_neighbours or are_close or max(objects) <= LARGEST_DARK


def _off_whites(masks: list[Contents], as_colours: bool) -> list[int]:
    """The values that stand for white, and are not quite white."""
    values = all_values(masks)
    near = _near_whites(values, as_colours)
    others = [value for value in values if value > 0 and value not in near]
    if not as_colours and _are_class_numbers(values):
        are_classes = NEAR_WHITE - 1 in values  # The numbers really go up so far.
    else:  # Such as 250 beside 255, in a series that goes up in fifties.
        side_by_side = any(len(mask.solid.intersection(near)) > 1 for mask in masks)
        are_classes = len(near) == 1 or (side_by_side and len(others) > 1)
    white = _whites(as_colours)[0]
    return [] if are_classes else [value for value in near if value != white]


def _check_meaning_of_white(masks: list[Contents], first_class: int) -> None:
    """255 means "ignore" only if it lies beside a class, and some mask has two other values."""
    for white in WHITES:
        with_white = [mask for mask in masks if white in mask.counts]
        is_alone = all(mask.counts.keys() <= {0, white} for mask in with_white)
        is_needed = all(len(mask.counts.keys() - {white}) < 2 for mask in masks)
        if with_white and (is_alone or is_needed):
            raise ValueError(
                f"{first_with(masks, white)} marks its object with {white}, and "
                f"{first_with(masks, first_class)} with {first_class}. So {white} could be a "
                f"class, or mean 'ignore'. Choose with values={{0: 0, {first_class}: 1, "
                f"{white}: 1}}, or with {white}: {IGNORE} there."
            )


def _numbers_as_they_are(masks: list[Contents]) -> Legend:
    """A class that no mask shows keeps its number. What is no class, such as -1, is ignored."""
    values = all_values(masks)
    classes = [value for value in values if 0 <= value < IGNORE]
    _check_meaning_of_white(masks, first_class=min(set(classes) - {0}))
    numbers = {value: value if value in classes else IGNORE for value in values}
    names = [name_of(value, False) for value in range(max(classes) + 1)]
    return Legend(False, numbers, names, "class numbers, kept as they are")


def _check_no_look_alikes(masks: list[Contents], paints: list[int], as_colours: bool) -> None:
    """127 in some files and 128 in the others may be one class that was saved in two ways."""
    bright = [v for v in paints if v > 0 and LARGEST_DARK < max(_channels(v, as_colours)) <= 255]
    for pair in combinations(bright, 2):
        first, second = (_channels(value, as_colours) for value in pair)
        distance = max(abs(a - b) for a, b in zip(first, second, strict=True))
        if distance <= LOOKS_THE_SAME and not any(mask.counts.keys() >= {*pair} for mask in masks):
            places = [f"{first_with(masks, v)} has {name_of(v, as_colours)}" for v in pair]
            raise ValueError(
                f"{places[0]}, and {places[1]}. They look the same, so they could be one class or "
                f"two. {SAY_WHICH}"
            )


def _paints_in_order(masks: list[Contents], as_colours: bool) -> Legend:
    """Each grey or colour is a class. The ground is class 0, and the rest go from dark to light."""
    values = all_values(masks)
    paints = [value for value in values if value >= 0 and not (as_colours and value == VOC_VOID)]
    _check_no_look_alikes(masks, paints, as_colours)
    notes = {}
    below = ground(masks)
    whites = [*_near_whites(paints, as_colours), *_whites(as_colours)]
    if TRANSPARENT in values:  # Black is a paint then, and takes the place of white.
        paints = [TRANSPARENT, *sorted(paints, key=lambda value: value == BLACK)]
    elif below in paints[1:] and below in whites:
        paints.sort(key=lambda value: value != below)
        notes["white surrounds the other values, and is class 0"] = [name_of(below, as_colours)]
    numbers = dict.fromkeys(values, IGNORE)
    numbers.update({value: number for number, value in enumerate(paints)})
    names = [name_of(value, as_colours) for value in paints]
    reading = "each colour is a class" if as_colours else "each grey level is a class"
    return Legend(as_colours, numbers, names, reading, notes)


def guess_legend(stored: list[Contents]) -> Legend:
    """One meaning for each value, over all the masks, since a single mask may lack a class."""
    as_colours = are_colours(stored)
    masks = viewed(stored, as_colours)

    off_whites = _off_whites(masks, as_colours)
    same_as = dict.fromkeys(off_whites, _whites(as_colours)[0])
    if TRANSPARENT in all_values(masks) and not _is_black_a_paint(masks):
        same_as[TRANSPARENT] = BLACK
    if same_as:
        masks = [mask.renamed(same_as) for mask in masks]

    _check_not_blended(masks, as_colours)
    check_not_crowded(masks)
    if as_colours:
        _check_no_numbers_among_colours(stored)
    else:
        check_palettes_agree(stored)
    merged = all_values(masks)
    are_numbers = not as_colours and TRANSPARENT not in merged and _are_class_numbers(merged)
    legend = _numbers_as_they_are(masks) if are_numbers else _paints_in_order(masks, as_colours)
    legend.numbers.update({value: legend.numbers[same] for value, same in same_as.items()})
    legend.notes["values taken for white"] = [name_of(value, as_colours) for value in off_whites]
    check_not_objects(stored, legend, are_numbers)
    return legend
