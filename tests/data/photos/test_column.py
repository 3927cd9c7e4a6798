import datasets
import numpy as np
import pytest
from PIL import Image

from course_utils.data.photos.column import NamedImage
from tests.data.stand_ins import save_deep_png


@pytest.fixture
def ten_bits(tmp_path):
    save_deep_png(np.array([[(341, 682, 1023)]]), tmp_path / "deep.png")
    return str(tmp_path / "deep.png")


def test_deep_colour_keeps_its_low_bits(ten_bits):
    image = NamedImage().decode_example({"path": ten_bits, "bytes": None})
    assert image.getpixel((0, 0)) == (85, 170, 255)


def test_a_mode_that_was_asked_for_is_kept(ten_bits):
    assert NamedImage(mode="L").decode_example({"path": ten_bits, "bytes": None}).mode == "L"


def test_bytes_in_the_table_win_over_the_file_of_that_name(ten_bits, tmp_path):
    Image.new("L", (1, 1), 7).save(tmp_path / "other.png")
    cell = {"path": ten_bits, "bytes": (tmp_path / "other.png").read_bytes()}
    assert NamedImage().decode_example(cell).getpixel((0, 0)) == 7


def test_damaged_bytes_are_named_by_their_path():
    with pytest.raises(OSError, match=r"Cannot read the image bad\.png: "):
        NamedImage().decode_example({"path": "bad.png", "bytes": b"no image"})


def test_it_equals_the_librarys_column_with_the_same_settings_and_nothing_else():
    assert NamedImage(mode="L") == datasets.Image(mode="L")
    assert NamedImage(mode="L") != datasets.Image()
    assert NamedImage() != "Image"
    assert repr(NamedImage("L", decode=False)) == repr(datasets.Image("L", decode=False))
