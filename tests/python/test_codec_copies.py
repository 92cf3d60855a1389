"""Another package's copy of a codec, loaded first under the same soname, is not used."""

import re
from pathlib import Path

import pytest
from feedline import vision  # noqa: F401  It loads the codecs.
from support.datasets import finish, photo_folder, start_python


@pytest.mark.usefixtures("server")
def test_a_copy_of_libpng_splits_no_cache(tmp_path):
    (path,) = set(re.findall(r"/\S*/libpng16\.so\S*", Path("/proc/self/maps").read_text()))
    later, changes = re.subn(rb"(?<=1\.6\.)\d\d(?=\0)", b"99", Path(path).read_bytes())
    (tmp_path / "other_png.so").write_bytes(later)
    program = f"""
        data = ds.ImageFolderDataset({str(photo_folder(tmp_path / "photos"))!r}, decode=True).cache()
        list(iter(data))
        print(data.stats()["epochs"][0]["cache"]["misses"])
    """
    assert changes and (run := finish(start_python(program))).stdout == "12\n", run.stderr
    assert finish(start_python(program, first="import ctypes; ctypes.CDLL('./other_png.so')")).stdout == "0\n"
