"""A PNG's compressed rows, which ordinary files take a short cut through."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from support.images import assert_same, files_source, images, noise

COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def chunk(name, content=b""):
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))


def filtered_rows(height, width, channels, levels=256):
    """Any bytes are valid after a filter's number. Few levels give the Paeth filter its ties."""
    rows = noise(height, 1 + width * channels, seed=width).astype(int) % levels
    rows[:, 0] = (np.arange(height) + width) % 5
    return rows.astype(np.uint8).tobytes()


def png(height, width, channels, *chunks):
    header = struct.pack(">IIBBBBB", width, height, 8, COLOUR_TYPES[channels], 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + b"".join(chunks) + chunk(b"IEND")


@pytest.mark.parametrize(("mode", "pillow_mode"), [("rgb", "RGB"), ("gray", "L"), ("unchanged", None)])
def test_every_filter_gives_pillows_pixels(feedline, mode, pillow_mode):
    files = []
    for channels in COLOUR_TYPES:
        for width, levels in [(1, 256), (2, 256), (33, 3), (64, 256), (400, 256)]:
            data = zlib.compress(filtered_rows(23, width, channels, levels))
            pieces = [chunk(b"IDAT", part) for part in (data[:1], b"", data[1:30], data[30:])]
            files.append(png(23, width, channels, *pieces, chunk(b"tEXt", b"Comment\0last")))
    decoded = images(feedline, files_source(feedline, files), [{"decode": {"mode": mode}}])
    for file, image in zip(files, decoded, strict=True):
        assert_same(image, np.atleast_3d(Image.open(io.BytesIO(file)).convert(pillow_mode)))


ROWS = filtered_rows(9, 7, 3)
DATA = zlib.compress(ROWS)


@pytest.mark.parametrize(
    ("chunks", "words"),
    [
        ([chunk(b"IDAT", zlib.compress(b"\5" + ROWS[1:]))], "bad adaptive filter"),
        ([chunk(b"IDAT", zlib.compress(ROWS[:-1]))], "Not enough image data"),
        ([chunk(b"IDAT", DATA[:-1] + bytes([DATA[-1] ^ 1]))], "incorrect data check"),
        ([chunk(b"IDAT", DATA)[:-4] + b"\0\0\0\0"], "CRC error"),
        (
            [chunk(b"IDAT", DATA[:9]), chunk(b"tEXt", b"a\0b"), chunk(b"IDAT", DATA[9:])],
            "Not enough image data",
        ),
    ],
)
def test_damaged_data_is_an_error(feedline, chunks, words):
    assert words in feedline.failure(
        {"source": files_source(feedline, [png(9, 7, 3, *chunks)]), "stages": ["decode"]}
    )
