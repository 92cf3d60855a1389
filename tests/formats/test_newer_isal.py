"""Compressed files under a newer ISA-L than the system's."""

import random
import subprocess

import numpy as np
import pytest
from support.programs import BIN
from support.tfrecords import COMPRESSORS, example, frame
from support.versions import versions  # noqa: F401

ROWS = 3000


@pytest.fixture
def newer_isal(feedline, versions):  # noqa: F811
    """Only this library is taken from its prefix."""
    link = feedline.folder / "lib" / "libisal.so.2"
    link.parent.mkdir()
    link.symlink_to(versions / "isa-l" / "lib" / link.name)
    feedline.env["LD_LIBRARY_PATH"] = str(link.parent)
    assert str(link) in subprocess.check_output(["ldd", BIN / "feedline"], env=feedline.env, text=True)


@pytest.mark.usefixtures("newer_isal")
@pytest.mark.parametrize("compression", ["ZLIB", "GZIP"])
def test_a_file_of_many_streams_is_read_from_any_of_its_bookmarks(feedline, compression):
    generator = random.Random(0)
    pads = [bytes(generator.choices(b"abcdef", k=1500)) for _ in range(ROWS)]
    frames = (frame(example({"id": row, "pad": pad})) for row, pad in enumerate(pads))
    (feedline.folder / "data").write_bytes(b"".join(map(COMPRESSORS[compression], frames)))
    source = {"tfrecord": {"files": "data", "columns": ["id"]}}
    # The first run stores the bookmarks, and each later one begins at another.
    for first in range(0, ROWS, ROWS // 4):
        items = feedline.items({"source": source, "stages": [{"skip": first}, {"batch": ROWS}]})
        assert np.ravel(items["id"]).tolist() == list(range(first, ROWS))
