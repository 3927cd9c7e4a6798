from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms.v2.functional import pil_to_tensor, resize

from course_utils.data import decoder, load_photos, photo_loader, read_image, to_rgb
from course_utils.data.images import is_deep_or_transparent, naming_the_file, read_header
from course_utils.data.pixels import open_rgb
from tests.data.pictures import distance, picture, pixels, save_turned
from tests.data.stand_ins import save_deep_png

KINDS = {
    "png": ["RGB", "L", "P", "1", "RGBA", "LA"],
    "webp": ["RGB", "RGBA"],
    "bmp": ["RGB", "P", "1"],
    "gif": ["P", "L"],
    "tiff": ["RGB", "L", "1", "CMYK", "RGBA"],
}


@pytest.fixture(params=["torchcodec", "pillow"])
def jpeg_decoder(request, monkeypatch):
    if request.param == "pillow":
        monkeypatch.setattr(decoder, "TORCHCODEC_LOADS", False)
    elif not decoder.TORCHCODEC_LOADS:
        pytest.skip("this TorchCodec does not match torch")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a").mkdir()
    return tmp_path / "a"


def read_every_way(path):
    """read_image's result, once photo_loader and load_photos are seen to agree with it."""
    image, root = read_image(path), path.parent.parent
    assert image.dtype == torch.uint8
    (batch,) = photo_loader(root, (20, 24), 1, device="cpu")
    assert torch.equal(batch.image[0], resize(image, [20, 24]) / 255)
    assert distance(pixels(to_rgb(load_photos(root)[0]["image"])), image) < 1
    assert distance(pixels(open_rgb(path)), image) < 1
    assert read_header(path)[1] == image.shape[1:]
    return image


@pytest.mark.parametrize(("kind", "mode"), [(k, m) for k, modes in KINDS.items() for m in modes])
def test_each_format_and_mode_gives_rgb(folder, kind, mode):
    original = picture().convert(mode)
    original.save(folder / f"x.{kind}", **({"quality": 95} if kind == "webp" else {}))
    assert distance(read_every_way(folder / f"x.{kind}"), pixels(original)) < 3


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_each_mode_of_jpeg_gives_rgb(folder, mode, jpeg_decoder):
    original = picture().convert(mode)
    original.save(folder / "x.jpg", quality=95)
    assert distance(read_every_way(folder / "x.jpg"), pixels(original)) < 3


@pytest.mark.parametrize(
    ("kind", "orientation"),
    [*product(["jpg", "tiff"], range(1, 9)), *product(["png", "webp"], [3, 6])],
)
def test_each_orientation_comes_upright(folder, kind, orientation):
    save_turned(picture(), folder / f"x.{kind}", orientation)
    assert distance(read_every_way(folder / f"x.{kind}"), pixels(picture())) < 5


@pytest.mark.parametrize(("kind", "dtype"), [("png", "<u2"), ("tiff", "<u2"), ("tiff", ">u2")])
def test_sixteen_bits_are_scaled(folder, kind, dtype):
    Image.fromarray(np.array([[0, 257, 32896, 65535]], dtype)).save(folder / f"x.{kind}")
    assert read_every_way(folder / f"x.{kind}").tolist() == [[[0, 1, 128, 255]]] * 3


@pytest.mark.parametrize("bits", [8, 12])
def test_fewer_bits_in_a_sixteen_bit_file_fill_the_range(folder, bits):
    white = 2**bits - 1
    Image.fromarray(np.array([[0, white // 3, white]], np.uint16)).save(folder / "x.png")
    assert read_every_way(folder / "x.png").tolist() == [[[0, 85, 255]]] * 3


@pytest.mark.parametrize(("kind", "mode"), [("png", "RGBA"), ("png", "LA"), ("gif", "RGBA")])
@pytest.mark.parametrize(("inks", "ground"), [([0], 255), ([255], 0), ([0, 255], 128)])
def test_a_drawing_of_any_colour_stands_out_from_its_ground(folder, kind, mode, inks, ground):
    # The clear pixel hides the first ink's colour, so dropping alpha would lose the shape.
    row = [(inks[0],) * 3 + (0,), *((ink,) * 3 + (255,) for ink in inks)]
    Image.fromarray(np.array([row], np.uint8)).convert(mode).save(folder / f"x.{kind}")
    assert read_every_way(folder / f"x.{kind}").tolist() == [[[ground, *inks]]] * 3


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_colours_in_a_sixteen_bit_file_fill_the_range(folder, bits):
    values = np.array(picture()) / 255 * (2**bits - 1)
    save_deep_png(values.round(), folder / "x.png")
    assert torch.equal(read_every_way(folder / "x.png"), pixels(picture()))


def test_an_alpha_channel_that_was_never_filled_hides_nothing(folder):
    image = picture()
    image.putalpha(0)
    image.save(folder / "x.png")
    assert torch.equal(read_every_way(folder / "x.png"), pixels(picture()))


@pytest.mark.parametrize("content", ["PNG", "MPO"])
def test_the_content_decides_the_format_and_the_first_frame_is_read(folder, content, jpeg_decoder):
    picture().save(folder / "x.jpg", content, save_all=True, append_images=[picture(seed=1)])
    assert distance(read_every_way(folder / "x.jpg"), pixels(picture())) < 5


@pytest.mark.parametrize("kind", ["jpg", "png"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_a_broken_file_is_named(folder, kind, kept, jpeg_decoder):
    picture(150, 150).save(path := folder / f"broken.{kind}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(OSError, match=f"broken.{kind}"):
        read_image(path)


def test_pillows_pixel_limit_covers_jpeg_too(folder, monkeypatch, jpeg_decoder):
    picture().save(folder / "huge.jpg")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(OSError, match="huge.jpg.*exceeds limit"):
        read_image(folder / "huge.jpg")


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_large_jpeg_shrinks_but_not_under_twice_the_target(folder, orientation):
    save_turned(picture(800, 400), folder / "x.jpg", orientation)
    assert read_image(folder / "x.jpg", shrink_towards=(50, 100)).shape == (3, 100, 200)
    assert read_image(folder / "x.jpg", shrink_towards=(101, 50)).shape == (3, 400, 800)
    assert read_image(folder / "x.jpg", shrink_towards=(50, 101)).shape == (3, 200, 400)


@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA", "LA"])
def test_to_rgb_does_to_a_tensor_what_it_does_to_an_image(mode):
    image = picture().convert(mode)
    assert torch.equal(to_rgb(pil_to_tensor(image)), pixels(image))


@pytest.mark.parametrize(("channels", "kept"), [(2, [0, 0, 0]), (3, [0, 1, 2]), (4, [0, 1, 2])])
def test_to_rgb_takes_a_batch_of_tensors(channels, kept):
    batch = torch.rand(5, channels, 6, 7)
    assert torch.equal(to_rgb(batch), batch[:, kept])


@pytest.mark.parametrize("shape", [(4, 4), (5, 2, 2), (32, 48, 3)])
def test_to_rgb_refuses_a_tensor_without_its_channels_first(shape):
    with pytest.raises(ValueError, match="1 to 4 channels"):
        to_rgb(torch.zeros(shape))


def test_to_rgb_refuses_a_path():
    with pytest.raises(TypeError, match="Pillow image or a tensor, not a str"):
        to_rgb("photo.jpg")


@pytest.mark.parametrize("tag", [0, 9])
def test_an_orientation_that_exif_does_not_define_is_upright(folder, tag):
    save_turned(picture(), folder / "x.jpg", tag)
    assert read_header(folder / "x.jpg") == (1, (32, 48))


@pytest.mark.parametrize(
    ("name", "orientation", "target", "loads", "used"),
    [
        ("x.jpg", 1, None, True, True),
        ("x.jpg", 1, (16, 24), True, True),
        ("x.jpg", 1, (8, 12), True, False),
        ("x.jpg", 3, None, True, False),
        ("x.png", 1, None, True, False),
        ("x.jpg", 1, None, False, False),
    ],
)
def test_torchcodec_gets_only_jpegs_that_are_wanted_as_stored(
    folder, monkeypatch, name, orientation, target, loads, used
):
    given = []
    monkeypatch.setattr(decoder, "TORCHCODEC_LOADS", loads)
    monkeypatch.setattr(decoder, "decode_jpeg", given.append)
    save_turned(picture(), folder / name, orientation)
    read_image(folder / name, shrink_towards=target)
    assert given == ([str(folder / name)] if used else [])


def test_a_path_may_start_at_home(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    picture().save(folder / "x.png")
    assert torch.equal(read_image("~/x.png"), pixels(picture()))


@pytest.mark.parametrize("error", [FileNotFoundError, MemoryError])
def test_an_error_that_is_not_about_a_files_content_is_left_alone(error):
    with pytest.raises(error, match="^as raised$"), naming_the_file("x.png"):
        raise error("as raised")


@pytest.mark.parametrize(
    ("mode", "expected"), [("RGB", False), ("L", False), ("I;16", True), ("RGBA", True)]
)
def test_the_header_tells_of_deep_or_transparent_pixels(folder, mode, expected):
    Image.new(mode, (1, 1)).save(folder / "x.png")
    assert is_deep_or_transparent(folder / "x.png") == expected


def test_the_header_tells_of_deep_colour(folder):
    save_deep_png(np.zeros((1, 1, 3)), folder / "x.png")
    assert is_deep_or_transparent(folder / "x.png")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_header_gives_the_orientation_and_the_upright_size(folder, orientation):
    save_turned(picture(width=6, height=4), folder / "x.jpg", orientation)
    assert read_header(folder / "x.jpg") == (orientation, (4, 6))
