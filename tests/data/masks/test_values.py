"""What each stored value is taken for."""

import numpy as np
import pytest
from PIL import Image

from course_utils.data import load_masks
from tests.data.masks.drawing import (
    BLACK,
    BLUE,
    GREEN,
    RED,
    WHITE,
    as_lists,
    save,
    squares,
    with_palette,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*Note, ")
CLEAR = (9, 9, 9, 0)
INK = (0, 0, 0, 255)
CHALK = (255, 255, 255, 255)
ONE = squares(0, 1)
TWO = squares(0, 1, 2)


@pytest.fixture
def root(tmp_path):
    """The name of `tmp_path` says "test", so its neighbours would be searched for other splits."""
    return tmp_path / "roads"


def deep(*values):
    return squares(*values, dtype=np.uint16)


READINGS = {
    "numbers": ([TWO, squares(0, 0, 2)], [TWO, squares(0, 0, 2)]),
    "numbers with gaps": ([squares(0, 1, 150)], [squares(0, 1, 150)]),
    "numbers up to 31": ([squares(0, 10, 31)], [squares(0, 10, 31)]),
    "numbers that lie close": ([squares(0, 7, 11, 20, 26, 33)], [squares(0, 7, 11, 20, 26, 33)]),
    "numbers in RGB": ([np.dstack([TWO] * 3)], [TWO]),
    "255 beside a number": ([squares(0, 1, 255)], [squares(0, 1, 255)]),
    "254 beside a number": ([squares(0, 1, 254)], [squares(0, 1, 255)]),
    "65535 beside a number": ([deep(0, 1, 65535)], [squares(0, 1, 255)]),
    "white": ([squares(0, 255), squares(BLACK, WHITE), ONE > 0], [ONE] * 3),
    "near white": ([squares(0, 255), squares(0, 254), squares(0, 245)], [ONE] * 3),
    "near white beside white": ([squares(0, 255, 250)], [squares(0, 1, 1)]),
    "not near white": ([squares(0, 244, 255)], [TWO]),
    "near white in colour": ([squares(BLACK, WHITE), squares(BLACK, (254, 255, 253))], [ONE] * 2),
    "a series of greys": ([squares(0, 150, 200, 250, 255)], [squares(0, 1, 2, 3, 4)]),
    "colours saved as grey": ([squares(0, 29, 76, 150, 255)], [squares(0, 1, 2, 3, 4)]),
    "16 bits": ([deep(0, 30000, 60000)], [TWO]),
    "black on white": ([squares(255, 0), squares(254, 0)], [ONE] * 2),
    "colours on white": ([squares(WHITE, BLACK, RED)], [TWO]),
    "large white objects": (
        [np.pad(np.full((30, 46), 255, "u1"), 1)],
        [np.pad(np.ones((30, 46)), 1)],
    ),
    "colours": ([squares(BLACK, BLUE, RED), squares(BLACK, RED)], [TWO, squares(0, 2)]),
    "VOC's outline": ([squares(BLACK, RED, (224, 224, 192))], [squares(0, 1, 255)]),
    "ink on nothing": ([squares(CLEAR, INK), squares(CLEAR)], [ONE, squares(0)]),
    "ink and chalk on nothing": ([squares(CLEAR, CHALK, INK)], [TWO]),
    "nothing or black": ([squares(CLEAR, (*RED, 255)), squares(BLACK, RED)], [ONE] * 2),
    "palette": ([with_palette(TWO, BLACK, RED, BLUE)], [TWO]),
    "palette and colours": (
        [with_palette(TWO, BLACK, BLUE, RED), squares(BLACK, BLUE, RED)],
        [TWO] * 2,
    ),
    "palettes in two orders": (
        [with_palette(TWO, BLACK, BLUE, RED), with_palette(ONE, BLACK, RED)],
        [TWO, squares(0, 2)],
    ),
    "palette with white first": ([with_palette(squares(1, 0), WHITE, BLACK)], [ONE]),
    "palette, black on white": ([with_palette(squares(1, 0), BLACK, WHITE)], [ONE]),
    "palette and greys": (
        [with_palette(TWO, BLACK, (128,) * 3, WHITE), squares(0, 128, 255)],
        [TWO] * 2,
    ),
}


@pytest.mark.parametrize(("masks", "expected"), READINGS.values(), ids=READINGS)
def test_each_way_of_saving_gives_the_classes_that_were_meant(root, masks, expected):
    dataset = load_masks(save(root, masks))
    assert as_lists(dataset) == [mask.tolist() for mask in expected]
    assert len(dataset.classes) == 1 + max(mask[mask < 255].max() for mask in expected)


def with_rim(value, inside=255):
    mask = squares(0, inside)
    mask[10, 2:10] = value
    return mask


def test_a_class_may_be_as_thin_as_a_wire(root):
    assert as_lists(load_masks(save(root, [with_rim(128, 0)]))) == [with_rim(1, 0).tolist()]


DIFFERING = [with_palette(ONE, BLACK, RED), with_palette(ONE, BLACK, GREEN)]


@pytest.mark.parametrize(
    ("masks", "words"),
    [
        ([ONE, squares(0, 255)], r"1\.png marks its object with 255, and .*0\.png with 1.*values="),
        ([Image.fromarray(squares(0, 255)[::5, ::5]).resize((48, 32))], r"0\.png.*blended"),
        ([with_rim(128)], r"0\.png.*value 128.*blended"),
        ([with_rim(1)], r"0\.png.*value 1,.*blended"),
        ([squares(0, 255), squares(1, 255)], "255 could be a class"),
        ([squares(0)], r"0\.png, hold 1 different"),
        (DIFFERING, r"palettes differ: index 1 is #ff0000 in .*0\.png.*values="),
        ([squares(0, 127), squares(0, 128)], "look the same.*values="),
        ([squares(BLACK, RED), squares(BLACK, (253, 0, 0))], "look the same"),
        ([ONE, squares(BLACK, RED)], r"0\.png holds class numbers, and .*1\.png colours"),
        ([squares(CLEAR, INK), squares(BLACK, RED)], "an object, or the background"),
    ],
)
def test_masks_with_two_readings_are_refused_by_name(root, masks, words):
    with pytest.raises(ValueError, match=words):
        load_masks(save(root, masks))


@pytest.mark.parametrize(
    ("masks", "values", "expected"),
    [
        ([squares(255, 0, 7)], {255: 0, 0: 1, 7: 1}, [squares(0, 1, 1)]),
        ([squares(255, 0)], {0: 0, np.uint8(255): np.int64(1)}, [squares(1, 0)]),
        ([ONE, squares(0, 255)], {0: 0, 1: 1, 255: 255}, [ONE, squares(0, 255)]),
        ([squares(BLACK, RED, BLUE)], {0: 0, RED: 1, "#0000ff": 2}, [TWO]),
        (DIFFERING, {0: 0, 1: 1}, [ONE, ONE]),
        (DIFFERING, {"black": 0, RED: 1, GREEN: 2}, [ONE, squares(0, 2)]),
        ([with_palette(ONE, BLACK, WHITE)], {0: 0, 255: 1}, [ONE]),
        ([squares(CLEAR, INK)], {"transparent": 1, "#000000": 0}, [squares(1, 0)]),
        ([squares(0, 3, 255)], "binary", [squares(0, 1, 1)]),
        ([squares(BLACK, RED, BLUE)], "binary", [squares(0, 1, 1)]),
        ([squares(CLEAR, INK)], "binary", [ONE]),
        ([with_palette(squares(1, 0), WHITE, BLACK)], "binary", [ONE]),
    ],
)
def test_values_choose(root, masks, values, expected):
    dataset = load_masks(save(root, masks), values=values)
    assert as_lists(dataset) == [mask.tolist() for mask in expected]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({0: 0, 1: 1}, r"no class for 1 .*\(value 2\).*0\.png"),
        ("Binary", '"binary" or a dict'),
        ([0, 1], '"binary" or a dict'),
        ({0: 0, 1: 256}, "the class 256"),
        ({0: 0, 1: "cat"}, "the class 'cat'"),
        ({0: 0, "reddish": 1}, "the key 'reddish'"),
        ({0: 0, (300, 0, 0): 1}, "the key"),
        ({0: 0, "black": 1}, "two different classes"),
        ({0: 0, 1: 255}, "two classes or more"),
    ],
)
def test_values_that_cannot_be_right(root, values, words):
    with pytest.raises(ValueError, match=words):
        load_masks(save(root, [TWO]), values=values)


PAINTS = np.array(
    [BLACK, RED, GREEN, BLUE, (9, 99, 99), (99, 9, 99), (99, 99, 9), (200, 9, 99)], "u1"
)
NUMBERED = [squares(0, *range(1, 2 + n % 7)) for n in range(14)]
CROWDED = np.arange(96, dtype=np.uint16).reshape(8, 12).repeat(4, 0).repeat(4, 1)
OBJECTS = {
    "from 1": NUMBERED,
    "four masks": NUMBERED[:4],
    "with one deleted": [*NUMBERED, squares(0, 1, 3)],
    "in a palette": [with_palette(mask, *PAINTS) for mask in NUMBERED],
    "in colours": [PAINTS[mask] for mask in NUMBERED],
    "in greys": [mask * 30 for mask in NUMBERED],
    "through the whole set": [deep(0, 300 + 3 * n, 301 + 3 * n, 302 + 3 * n) for n in range(4)],
    "very many": [CROWDED],
}


@pytest.mark.parametrize("masks", OBJECTS.values(), ids=OBJECTS)
def test_numbered_objects_are_not_taken_for_classes(root, masks):
    with pytest.raises(ValueError, match='number their objects.*values="binary"'):
        load_masks(save(root, masks))
    mask = load_masks(root, values="binary")[0][1]
    assert mask.tolist() == np.atleast_3d(masks[0]).any(axis=2).tolist()


def rings(count):
    mask = squares(0)
    for number in range(1, count + 1):
        mask[3 * number : -3 * number, 3 * number : -3 * number] = number
    return mask


CLASSES = {
    "inside one another": [rings(1 + n % 4) for n in range(12)],
    "in several pieces": [squares(0, 1, 1, *range(2, 2 + n % 4)) for n in range(12)],
    "one that is rare": [ONE] * 11 + [TWO],
    "one in half of the masks": [ONE, TWO] * 6,
    "independent": [squares(0, 1, 2 * (n % 2), 3 * (n % 3 == 0)) for n in range(12)],
    "one to a mask": [squares(0, 1 + n % 6) for n in range(12)],
}


@pytest.mark.parametrize("masks", CLASSES.values(), ids=CLASSES)
def test_classes_that_resemble_numbered_objects_load_as_they_are(root, masks):
    save(root, masks, "images/{:02}.jpg", "masks/{:02}.png")
    assert as_lists(load_masks(root)) == [mask.tolist() for mask in masks]


def test_the_summary_has_each_value_with_its_class_and_share(root):
    with pytest.warns(UserWarning, match="white surrounds the other values"):
        summary = load_masks(save(root, [squares(255, 0), squares(255, 0, 0)])).summary
    assert summary.values == [("value 255", 0, 15 / 16), ("value 0", 1, 1 / 16)]
    lines = [line.split() for line in str(summary).splitlines()]
    assert ["value", "255", "93.8%", "class", "0"] in lines
    crowded = load_masks(save(root, [CROWDED] * 2), values="binary").summary
    assert len(crowded.values) == 96 and "83 more" in str(crowded)


def test_a_mask_that_changes_is_read_again(root):
    before = load_masks(save(root, [ONE]))
    assert len(load_masks(save(root, [TWO])).classes) == 3
    with pytest.raises(ValueError, match=r"0\.png has changed"):
        before[0]
