"""The output `webdataset`, read by tarfile and GNU tar."""

import io
import json
import subprocess

import numpy as np
import pytest
from support.images import encode, noise
from support.looking import put_files, report
from support.outputs import described, photos, tree
from support.tars import dali_index, read_samples, write_samples


def output(**options):
    return {"output": {"webdataset": {"path": "out/a", **options}}}


def written(tmp_path, pattern="*.tar"):
    return read_samples(*sorted((tmp_path / "out").glob(pattern)))


@pytest.mark.parametrize(
    "stages", [[], [{"filter": {"column": "image", "of": "length", "at_least": 1}}]], ids=len
)
def test_images_and_labels_with_their_indexes(feedline, tmp_path, stages):
    source = photos(tmp_path / "in", 10)
    put_files(tmp_path / "in", {"eel/9.jpg": encode(noise(4, 4, 3), "PNG")})
    feedline.run({"source": source, "stages": stages, **output(shards=3)})
    samples, shards = written(tmp_path), sorted((tmp_path / "out").glob("*.tar"))
    files = tree(tmp_path / "in")
    assert [each.get("jpg") or each["png"] for each in samples] == list(files.values()) and "png" in samples[
        -1
    ]
    assert [int(each["cls"]) for each in samples] == [["cat", "dog", "eel"].index(name[:3]) for name in files]
    assert len({each["__key__"] for each in samples}) == len(files)
    assert [shard.with_suffix(".idx").read_bytes() for shard in shards] == list(map(dali_index, shards))
    assert json.loads((tmp_path / "out/a.wids.json").read_text())["shardlist"] == [
        {"url": shard.name, "nsamples": count, "filesize": shard.stat().st_size}
        for shard, count in zip(shards, [3, 4, 4], strict=True)
    ]
    again = {"source": {"webdataset": {"files": "out/a*", "class_indexing": {"cat": 5, "dog": 5, "eel": 0}}}}
    assert [int(each) for each in feedline.items(again)["cls"]] == [5] * 7 + [0] * 4
    assert described(feedline, {"source": {"webdataset": "out/a.wids.json"}})["source"]["classes"] == [
        "cat",
        "dog",
        "eel",
    ]


def test_other_columns_get_the_extensions_of_their_types(feedline, tmp_path):
    arrays = {
        "Some name": np.array([b"a", b"bc"]),
        "n": np.array([1, -2], np.int16),
        "a/b": np.eye(2, dtype="f2"),
    }
    for number, array in enumerate(arrays.values()):
        np.save(tmp_path / f"{number}.npy", array)
    source = {"npy": {"columns": {name: f"{number}.npy" for number, name in enumerate(arrays)}}}
    feedline.run({"source": source, **output(compression="gzip")})
    second = written(tmp_path, "*.tar.gz")[1]
    array = np.load(io.BytesIO(second.pop("a_b.npy")))
    assert (array.dtype, array.tolist()) == (np.float16, [0, 1])
    assert second == {"__key__": "00000000000001", "some_name.txt": b"bc", "n.cls": b"-2"}
    assert list(tree(tmp_path / "out", hidden=False)) == ["a-00000-of-00001.tar.gz"]


def test_converting_archives_keeps_keys_fields_and_gaps(feedline, tmp_path):
    jpeg = encode(noise(8, 8, 3), "JPEG")
    keys = ["d.e/é f", "k" * 300, "x" * 96]
    samples = [{"__key__": key, "jpeg": jpeg, "cls": b"3", "json": b"{}", "pkl": b"\0"} for key in keys]
    del samples[1]["json"]
    write_samples(tmp_path / "in.tar", samples)
    report(feedline, "convert", "in.tar", "out/a.tar", "--shards", 2)
    assert written(tmp_path) == samples
    listed = subprocess.check_output(
        ["tar", "--quoting-style=literal", "-tf", "out/a-00001-of-00002.tar"], cwd=tmp_path
    )
    assert listed.decode().split() == [
        f"{each['__key__']}.{field}"
        for each in samples[1:]
        for field in ["jpeg", "cls", "json", "pkl"]
        if field in each
    ]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (["a.b"], "cannot be a key"),
        (["../a"], "cannot be a key"),
        ([""], "cannot be a key"),
        (["a", "a"], "one sample"),
    ],
)
def test_a_key_that_would_not_come_back_is_refused(feedline, tmp_path, keys, cause):
    np.save(tmp_path / "keys.npy", np.array(keys, "S4"))
    assert cause in feedline.failure(
        {"source": {"npy": {"__key__": "keys.npy", "x": "keys.npy"}}, **output()}
    )


def test_ranks_and_second_runs_write_the_same_files(feedline, tmp_path):
    job = {"source": photos(tmp_path / "in", 9), **output(shards=4)}
    feedline.run({**job, **output(shards=4, path="whole/a")})
    feedline.run({**job, "shard": "auto"}, env={"RANK": "1", "WORLD_SIZE": "2"})
    assert "has not been finished" in feedline.failure({"source": {"webdataset": "out/*.tar"}})
    feedline.run({**job, "shard": "auto"}, env={"RANK": "0", "WORLD_SIZE": "2"})
    (tmp_path / "out/a-00001-of-00004.idx").unlink()
    feedline.run(job)
    assert tree(tmp_path / "out", hidden=False) == tree(tmp_path / "whole", hidden=False)
    feedline.run({**job, **output(compression="gzip")}, "--force")
    assert list(tree(tmp_path / "out", hidden=False)) == ["a-00000-of-00001.tar.gz", "a.classes.json"]
