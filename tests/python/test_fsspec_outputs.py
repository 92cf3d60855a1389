"""save() to fsspec's file systems, which have neither conditional writes nor uploads in pieces."""

import os
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import feedline as ds
import fsspec
import pytest
from fsspec.implementations.dirfs import DirFileSystem
from support.launchers import on
from support.outputs import photos, tree
from support.programs import TIMEOUT


def test_a_replaced_image_folder_leaves_no_folder_that_would_shift_the_labels(tmp_path):
    photos(tmp_path / "old", 4, ["ant", "cat"])
    photos(tmp_path / "new", 6, ["cat", "dog [1]*"])
    ds.add_file_system("mounted", DirFileSystem(str(tmp_path), fsspec.filesystem("file")))
    memory = f"memory://{uuid.uuid4().hex}"
    for path in ("local", "mounted://out", memory):
        ds.ImageFolderDataset("old", shuffle=False).save(path, file_type="image_folder")
        with pytest.raises(RuntimeError, match="force=True"):
            ds.ImageFolderDataset("new", shuffle=False).save(path, file_type="image_folder")
        ds.ImageFolderDataset("new", shuffle=False).save(path, file_type="image_folder", force=True)
        assert ds.ImageFolderDataset(path).get_class_indexing() == {"cat": 0, "dog [1]*": 1}
    assert tree(tmp_path / "out") == tree(tmp_path / "local")
    assert sorted(os.listdir("out")) == sorted(os.listdir("local"))
    in_memory = fsspec.filesystem("memory")
    files = {name.split("/", 2)[2]: in_memory.cat_file(name) for name in in_memory.find(memory)}
    assert files == tree(tmp_path / "local")


def test_ranks_that_start_together_agree(feedline, tmp_path):
    photos(tmp_path / "in", 9)
    program = "import sys, feedline as ds; ds.ImageFolderDataset('in').shard('auto').save(sys.argv[1], 3)"

    def run(path, variables):
        subprocess.run(
            [sys.executable, "-c", program, path],
            env={**feedline.env, **variables},
            check=True,
            timeout=TIMEOUT,
        )

    run("local/a", {})
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda rank: run(f"file://{tmp_path}/out/a", on(3, rank)), range(3)))
    assert tree(tmp_path / "out") == tree(tmp_path / "local")
