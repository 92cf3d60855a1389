"""A file server, such as Samba or nfsd, may hold a lease on a file until someone else opens it."""

import contextlib
import fcntl
import signal

import numpy as np
import pytest
from support.images import files_source
from support.tfrecords import write_examples


@contextlib.contextmanager
def leased(path):
    with open(path, "r+b") as file:
        before = signal.signal(signal.SIGIO, lambda *_: fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK))
        try:
            try:
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            except OSError:
                pytest.skip("this file system has no leases")
            yield
        finally:
            signal.signal(signal.SIGIO, before)


def test_a_leased_file_is_waited_for(feedline, tmp_path):
    folder = files_source(feedline, [b"abc"])
    write_examples(tmp_path / "records", [{"x": 1}])
    np.save(tmp_path / "x.npy", np.arange(3))
    for source, path in [
        (folder, folder["image_folder"]["path"] / "class" / "0000.jpg"),
        ({"tfrecord": {"files": "records"}}, tmp_path / "records"),
        ({"npy": {"path": "x.npy"}}, tmp_path / "x.npy"),
    ]:
        expected = feedline.digests({"source": source})
        with leased(path):
            assert feedline.digests({"source": source}) == expected
