"""Files that change, shrink or vanish during a pass give true rows or a counted skip, and no stale ones."""

import json
import os

import feedline as ds
import pytest
from support.datasets import photo_folder
from support.images import assert_same, encode, noise
from support.tfrecords import write_examples

FILES, SIZE = 60, (16, 16)


@pytest.mark.parametrize("cache", [[], ["cache"]])
def test_later_passes_and_jobs_see_no_stale_row(tmp_path, server, cache):
    paths = sorted(photo_folder(tmp_path / "data", FILES, SIZE).glob("*/*"))
    source = {"image_folder": {"path": "data", "with_path": True}}
    (tmp_path / "job.yaml").write_text(
        json.dumps({"source": source, "on_error": "skip", "stages": ["decode", *cache]})
    )

    def change_files(image):
        if paths[-1].exists():
            paths[-1].unlink()
            paths[-2].write_bytes(paths[-2].read_bytes()[:100])
            paths[-3].write_bytes(encode(noise(*SIZE, 3, seed=999), "PNG"))
        return image

    ds.config.set_num_parallel_workers(1)
    data = ds.load("job.yaml").map(change_files, "image")
    with pytest.warns(RuntimeWarning, match="truncated|No such file"):
        passes = [[*iter(each)] for each in (data, ds.load("job.yaml"))]
    for seen in passes:
        assert len(seen) == FILES - 2
        assert_same(seen[-1][0], noise(*SIZE, 3, seed=999))
    assert data.stats()["epochs"][0]["errors"] == 2


def write_ids(path, ids, compression):
    write_examples(path, [{"id": number} for number in ids], compression)


CHANGES = {
    "vanishes": (lambda path, _: path.unlink(), []),
    "is emptied": (lambda path, _: os.truncate(path, 0), []),
    "is rewritten": (lambda path, compression: write_ids(path, range(90, 120), compression), range(90, 120)),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("compression", [None, "GZIP"])
@pytest.mark.parametrize("how", CHANGES)
def test_a_tfrecord_file_that(tmp_path, server, how, compression):
    change, new_ids = CHANGES[how]
    for first in (0, 30):
        write_ids(tmp_path / f"part-{first}", range(first, first + 30), compression)
    job = {"source": {"tfrecord": {"files": "part-*"}}, "on_error": "skip", "stages": ["cache"]}
    (tmp_path / "job.yaml").write_text(json.dumps(job))

    def change_file(value):
        if value == 0:
            change(tmp_path / "part-30", compression)
        return value

    ds.config.set_num_parallel_workers(1)
    data = ds.load("job.yaml").map(change_file, "id")
    seen = [value.item() for (value,) in data]
    assert seen[:30] == list(range(30))
    assert set(seen[30:]) <= {*range(30, 60), *new_ids} and len(set(seen)) == len(seen)
    assert len(seen) + data.stats()["epochs"][0]["errors"] == 60
    assert [value.item() for (value,) in ds.load("job.yaml")] == [*range(30), *new_ids]
