"""Files that are written by hand: stand-ins for photos, and what Pillow cannot save."""

import os
import struct
import zlib

import pytest
from PIL import PngImagePlugin

needs_links = pytest.mark.skipif(os.name != "posix", reason="Windows keeps links for admins")


def put(root, names):
    """A file under each of the spaced `names`, no two alike. One that ends in / is a folder."""
    for name in names.split():
        path = root / name
        if name.endswith("/"):
            path.mkdir(parents=True, exist_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(name.encode())
    return root


def save_deep_png(values, path):
    """16-bit RGB or RGBA, from `[H, W, C]`."""
    height, width, channels = values.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    colour_type = {3: 2, 4: 6}[channels]
    header = struct.pack(">IIBBBBB", width, height, 16, colour_type, 0, 0, 0)
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for kind, content in [(b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]:
            PngImagePlugin.putchunk(file, kind, content)
