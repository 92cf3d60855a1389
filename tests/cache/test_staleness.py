"""Files whose size and times stay as they were, though their bytes do not."""

import os
import subprocess
import tempfile
import time

import numpy as np
import pytest
from support.cache import write_picture


def check(server, source, stages=()):
    """The digest and the misses of a run that gives what it would without the cache."""
    run = server.run({"source": source, "stages": [*stages, "cache"]})
    assert run.digests == server.feedline.digests({"source": source, "stages": list(stages)})
    return run.digests[0], run.misses[0]


@pytest.mark.parametrize("row_bytes", [8, 600_000], ids=["loaded", "read by row"])
def test_an_array_that_is_written_through_a_mapping(server, tmp_path, row_bytes):
    source = {"npy": {"x": "x.npy"}}
    array = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, (8, row_bytes))
    array[:] = 1
    server.start()
    assert check(server, source)[1] == 8
    array[2] = 2
    assert check(server, source)[1] == 1
    array[3:5] = 3
    array.flush()
    del array
    assert [check(server, source)[1] for _ in range(2)] == [2, 0]


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="this needs a tmpfs")
def test_an_array_in_tmpfs_that_is_mapped_later(server):
    with tempfile.NamedTemporaryFile(dir="/dev/shm", suffix=".npy") as file:
        np.save(file.name, np.zeros((8, 600_000), np.uint8))
        server.start()
        check(server, {"npy": {"x": file.name}})
        array = np.load(file.name, mmap_mode="r+")
        array[5] += 1
        assert check(server, {"npy": {"x": file.name}})[1] == 1


def test_a_picture_that_is_written_through_a_mapping(server, tmp_path):
    for name, seed in (("data/a/0.png", 0), ("data/a/1.png", 1), ("other.png", 17)):
        write_picture(tmp_path / name, seed)
    mapped = np.memmap(tmp_path / "data/a/0.png", mode="r+")
    mapped[:] = mapped.copy()
    server.start()
    before, _ = check(server, {"image_folder": "data"}, ["decode"])
    mapped[:] = np.fromfile(tmp_path / "other.png", np.uint8)
    after, misses = check(server, {"image_folder": "data"}, ["decode"])
    assert after != before and misses == 1


def write_twins(first, second):
    """Two pictures with one size and the same times."""
    contents = {}
    for path, seed in ((first, 0), (second, 17)):
        write_picture(path, seed)
        contents[path] = path.read_bytes()
    for _ in range(200):
        for path in contents:
            path.unlink()
        # Python's own open() looks at the times, after which a new kernel makes the next ones finer.
        files = {os.open(path, os.O_WRONLY | os.O_CREAT): content for path, content in contents.items()}
        for file, content in files.items():
            os.write(file, content)
            os.close(file)
        stamps = {(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in (first.stat(), second.stat())}
        if len(stamps) == 1:
            return
    pytest.skip("this file system gives no two files the same times")


@pytest.mark.parametrize("source", [{"image_folder": "data"}, {"file_list": "list.csv"}])
def test_files_that_change_places(server, tmp_path, source):
    a, b = tmp_path / "data" / "a", tmp_path / "data" / "b"
    write_twins(a / "0.png", b / "0.png")
    (tmp_path / "list.csv").write_text("data/a/0.png,0\ndata/b/0.png,1\n")
    server.start()
    before, _ = check(server, source, ["decode"])
    a.rename(tmp_path / "aside")
    b.rename(a)
    (tmp_path / "aside").rename(b)
    after, misses = check(server, source, ["decode"])
    assert after != before and misses == 0


@pytest.fixture
def coarse_folder(tmp_path):
    """On a file system whose times are whole seconds."""
    script = (
        "truncate -s 8M image && mkfs.ext4 -q -I 128 image && mkdir mounted && mount -o loop image mounted"
    )
    if subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True).returncode != 0:
        pytest.skip("this machine does not let a test mount an image")
    yield tmp_path / "mounted"
    subprocess.run(["umount", "--lazy", tmp_path / "mounted"], check=True)


def test_a_rewrite_within_the_second_where_times_are_whole_seconds(server, coarse_folder):
    path = coarse_folder / "data" / "0.png"
    source = {"image_folder": str(path.parent)}
    server.start()
    # Any attempt must give the new pixels. One that fits into a second is the one that proves something.
    for attempt in range(4):
        time.sleep(1.01 - time.time() % 1)
        write_picture(path, 34 * attempt)
        first = path.stat().st_ctime_ns
        before = server.run({"source": source, "stages": ["decode", "cache"]}).digests[0]
        write_picture(path, 34 * attempt + 17)
        assert first % 10**9 == 0 and check(server, source, ["decode"])[0] != before
        if path.stat().st_ctime_ns == first:
            break
