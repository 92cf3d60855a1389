"""Many iterators and many epochs leave memory, threads and descriptors flat."""

import gc
import os
from pathlib import Path

import feedline as ds
import pytest
from support.datasets import photo_folder
from support.faults import IS_THOROUGH

ITERATORS = 10_000 if IS_THOROUGH else 250


def usage():
    gc.collect()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    threads = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    # Those that read ahead come and go with the machine's load.
    return resident, len(threads) - threads.count("feedline-read\n"), len(os.listdir("/proc/self/fd"))


def assert_flat(step, count):
    for _ in range(count // 5):
        step()
    resident, *handles = usage()
    for _ in range(count):
        step()
    later, *later_handles = usage()
    assert later_handles == handles
    assert later - resident < 2 << 20


@pytest.fixture(params=["native", "function"])
def data(request, tmp_path, server):
    data = (
        ds.ImageFolderDataset(str(photo_folder(tmp_path / "photos"))).map(ds.vision.Decode(), "image").cache()
    )
    flip = ds.vision.RandomHorizontalFlip() if request.param == "native" else lambda image: image[:, ::-1]
    return data.map(flip, "image").batch(5)


def test_iterators_made_and_dropped(data):
    assert_flat(lambda: next(data.create_tuple_iterator(output_numpy=True)), ITERATORS)


def test_epochs(data):
    assert_flat(lambda: sum(1 for _ in data), 1000)
