import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from course_utils.data.pixels import has_deep_colour, open_rgb, visible_rgb
from tests.data.stand_ins import save_deep_png

WHITE = (255, 255, 255, 255)
GREY = (128, 128, 128, 255)
BLACK = (0, 0, 0, 255)
CLEAR = (9, 9, 9, 0)


def row_of(values, dtype=np.uint8):
    return Image.fromarray(np.array([values], dtype))


def colours(image):
    assert image.mode == "RGB"
    return np.asarray(image)[0].tolist()


def greys(image):
    return [red for red, _, _ in colours(image)]


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_white_is_the_most_that_the_fewest_bits_can_hold(bits):
    assert greys(visible_rgb(row_of([0, 2**bits - 1], np.uint16))) == [0, 255]
    assert greys(visible_rgb(row_of([0, 2**bits], np.uint16))) == [0, 64]  # Two more bits.


def test_floats_run_from_0_to_1_however_dark_the_image_is():
    assert greys(visible_rgb(row_of([0, 0.25, 1], np.float32))) == [0, 64, 255]
    assert greys(visible_rgb(row_of([0.2, 0.2], np.float32))) == [51, 51]


@pytest.mark.parametrize(
    ("values", "dtype", "words"),
    [
        ([-1, 9], np.int32, "from -1 to 9, outside 0 to 65535"),
        ([0, 65_536], np.int32, "from 0 to 65536, outside 0 to 65535"),
        ([0, 1.03125], np.float32, "to 1.03125, outside 0 to 1,"),
        ([0, np.nan], np.float32, "from nan"),
    ],
)
def test_values_whose_white_is_unknown_are_refused(values, dtype, words):
    with pytest.raises(ValueError, match=words):
        visible_rgb(row_of(values, dtype))


def ground_for(inks):
    return greys(visible_rgb(row_of([CLEAR, *inks])))[0]


@pytest.mark.parametrize(
    ("inks", "ground"),
    [
        ([(206, 206, 206, 255)], 255),
        ([(207, 207, 207, 255)], 0),
        ([WHITE, (49, 49, 49, 255)], 0),
        ([WHITE, (48, 48, 48, 255)], 128),
    ],
)
def test_an_ink_within_48_levels_of_a_ground_is_lost_on_it(inks, ground):
    assert ground_for(inks) == ground


@pytest.mark.parametrize("channel", range(3))
def test_one_channel_is_enough_to_stand_out(channel):
    pale = list(WHITE)
    pale[channel] = 0
    dark = list(BLACK)
    dark[channel] = 255
    assert ground_for([pale]) == 255
    assert ground_for([WHITE, dark]) == 0


@pytest.mark.parametrize(("white", "ground"), [(49, 255), (51, 128)])
def test_a_twentieth_of_a_drawing_may_be_lost_on_white(white, ground):
    assert ground_for([WHITE] * white + [BLACK] * (1000 - white)) == ground


def test_faint_pixels_count_for_as_little_as_they_show():
    assert ground_for([BLACK, (255, 255, 255, 10)]) == 255


@pytest.mark.parametrize(("rarest", "ground"), [(WHITE, 255), (BLACK, 0), (GREY, 128)])
def test_where_every_ground_hides_something_the_least_is_hidden(rarest, ground):
    inks = [WHITE, BLACK, GREY] * 2
    inks.remove(rarest)
    assert ground_for(inks) == ground


def test_a_pixel_that_is_partly_clear_is_blended_and_the_original_is_kept():
    drawing = row_of([(0, 100, 200, 51)])
    assert colours(visible_rgb(drawing)) == [[204, 224, 244]]
    assert drawing.getpixel((0, 0)) == (0, 100, 200, 51)


@pytest.mark.parametrize("alpha", [0, 255])
def test_an_alpha_that_is_all_clear_or_all_opaque_is_dropped(alpha):
    assert colours(visible_rgb(row_of([(1, 2, 3, alpha)]))) == [[1, 2, 3]]


def test_an_rgb_image_is_not_copied():
    image = row_of([(1, 2, 3)])
    assert visible_rgb(image) is image


def save_deep_tiff(colour, path, order, compressed):
    """One pixel of 16-bit colour, in the byte order "<" or ">"."""
    strip = struct.pack(f"{order}3H", *colour)
    if compressed:
        strip = zlib.compress(strip)
    width, height, bits, compression, colour_model = 256, 257, 258, 259, 262
    strip_start, channels, strip_length = 273, 277, 279
    tags = {width: 1, height: 1, bits: 16, compression: 8 if compressed else 1, colour_model: 2}
    tags |= {strip_start: 8, channels: 3, strip_length: len(strip)}
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(strip))
    entries = [struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items()]
    count = struct.pack(f"{order}H", len(tags))
    path.write_bytes(head + strip + count + b"".join(entries) + bytes(4))


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("order", "<>")
def test_ten_bit_colour_in_a_tiff_fills_the_range_in_either_byte_order(tmp_path, order, compressed):
    save_deep_tiff((341, 682, 1023), tmp_path / "x.tiff", order, compressed)
    assert colours(open_rgb(tmp_path / "x.tiff")) == [[85, 170, 255]]


@pytest.mark.parametrize("opaque", [1023, 65_535])
def test_a_deep_alpha_is_scaled_apart_from_the_colours(tmp_path, opaque):
    values = np.array([[(341, 682, 1023, opaque), (0, 0, 0, 0)]])
    save_deep_png(values, tmp_path / "x.png")
    assert colours(open_rgb(tmp_path / "x.png")) == [[85, 170, 255], [255, 255, 255]]


@pytest.mark.parametrize(
    ("name", "mode"), [("x.png", "RGB"), ("x.png", "I;16"), ("x.webp", "RGB"), ("x.gif", "P")]
)
def test_other_files_have_no_deep_colour(tmp_path, name, mode):
    Image.new(mode, (1, 1)).save(tmp_path / name)
    with Image.open(tmp_path / name) as image:
        assert not has_deep_colour(image)
