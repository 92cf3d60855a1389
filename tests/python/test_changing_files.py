"""Images that change, shrink or vanish during a pass give their new pixels or a counted skip."""

import json

import feedline as ds
import pytest
from support.datasets import photo_folder
from support.images import assert_same, encode, noise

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
