import sys
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from unittest.mock import Mock

import pytest
import torch

from course_utils.data import decoder, read_image
from tests.data.pictures import distance, picture

CUDA = torch.device("cuda")


@pytest.fixture
def files(tmp_path):
    for name, mode in {"rgb.jpg": "RGB", "print.jpg": "CMYK", "a.png": "RGB"}.items():
        picture(128, 96).convert(mode).save(tmp_path / name)
    return lambda *names: [str(tmp_path / name) for name in names]


def test_each_obstacle_to_nvjpeg_is_named(files, monkeypatch):
    def built_for_the_cpu(*_):
        raise RuntimeError("not compiled with nvJPEG\nand a C++ backtrace")

    monkeypatch.setattr(decoder, "TORCHCODEC_LOADS", True)
    monkeypatch.setattr(decoder, "decode_jpeg", built_for_the_cpu)
    assert "needs CUDA" in decoder.why_no_nvjpeg(files("rgb.jpg"), torch.device("cpu"))
    assert "print.jpg is a CMYK JPEG" in decoder.why_no_nvjpeg(files("rgb.jpg", "print.jpg"), CUDA)
    assert "a.png" in decoder.why_no_nvjpeg(files("a.png"), CUDA)
    assert decoder.why_no_nvjpeg(files("rgb.jpg"), CUDA).endswith("(not compiled with nvJPEG)")
    monkeypatch.setattr(decoder, "TORCHCODEC_LOADS", False)
    assert "no TorchCodec matches" in decoder.why_no_nvjpeg(files("rgb.jpg"), CUDA)


@pytest.fixture
def trials(monkeypatch):
    """What a TorchCodec that decodes anything was asked for."""
    asked = []
    monkeypatch.setattr(decoder, "TORCHCODEC_LOADS", True)
    monkeypatch.setattr(decoder, "decode_jpeg", lambda *arguments: asked.append(arguments))
    return asked


@pytest.mark.parametrize(("count", "sizes"), [(1, [1]), (32, [32]), (33, [32, 1])])
def test_every_file_is_tried_on_the_device_32_at_a_time(files, trials, count, sizes):
    paths = files("rgb.jpg")
    assert decoder.why_no_nvjpeg(paths * count, CUDA) == ""
    assert trials == [(paths * size, CUDA) for size in sizes]


def test_no_files_are_no_proof_that_nvjpeg_works(trials):
    assert decoder.why_no_nvjpeg([], CUDA) == "there are no JPEG files"


def test_200_characters_of_a_long_error_are_quoted(files, monkeypatch):
    def fails(*_):
        raise RuntimeError("\n" + "x" * 201)

    monkeypatch.setattr(decoder, "TORCHCODEC_LOADS", True)
    monkeypatch.setattr(decoder, "decode_jpeg", fails)
    assert decoder.why_no_nvjpeg(files("rgb.jpg"), CUDA).endswith(f"({'x' * 200})")


def test_torchcodec_is_asked_for_rgb_on_the_device(monkeypatch):
    monkeypatch.setattr(decoder, "_decode_jpeg", lambda _, **options: options, raising=False)
    assert decoder.decode_jpeg("a.jpg") == {"mode": "RGB", "device": "cpu"}
    assert decoder.decode_jpeg("a.jpg", CUDA) == {"mode": "RGB", "device": CUDA}


@pytest.mark.parametrize(
    ("error", "name"),
    [(None, "TorchCodec"), (ImportError, "Pillow"), (OSError, "Pillow"), (RuntimeError, "Pillow")],
)
def test_pillow_decodes_where_torchcodec_does_not_load(monkeypatch, error, name):
    library = ModuleType("torchcodec.decoders")
    library.__path__ = []
    library.__getattr__ = Mock(side_effect=error)
    monkeypatch.setitem(sys.modules, "torchcodec.decoders", library)
    spec = find_spec("course_utils.data.decoder")
    fresh = module_from_spec(spec)
    spec.loader.exec_module(fresh)
    assert (name, error is None) == (fresh.DECODER, fresh.TORCHCODEC_LOADS)


@pytest.mark.cuda
def test_nvjpeg_gives_the_cpus_picture_or_a_reason(files):
    paths = files("rgb.jpg")
    if reason := decoder.why_no_nvjpeg(paths, CUDA):
        assert "TorchCodec" in reason
    else:
        (image,) = decoder.decode_jpeg(paths, CUDA)
        assert image.is_cuda and distance(image.cpu(), read_image(paths[0])) < 3
