"""The classes of several datasets that are read as one."""

import numpy as np
import pytest
from support.folders import class_folders
from support.outputs import described, tree


def labels(feedline, source, column="label"):
    return np.ravel(feedline.items({"source": source})[column]).tolist()


def classes(feedline, source):
    return described(feedline, {"source": source})["source"]["classes"]


@pytest.fixture
def folders(tmp_path):
    lists = {"two": ["cat", "dog"], "three": ["cat", "dog", "emu"], "others": ["ant", "bee"]}
    return {name: class_folders(tmp_path / name, names, 1) for name, names in lists.items()}


def numbered(source, **indexing):
    return {"image_folder": {**source["image_folder"], "class_indexing": indexing}}


def concat(*sources, kind="concat", stages=()):
    return {kind: [{"source": source, "stages": list(stages)} for source in sources]}


@pytest.mark.parametrize("kind", ["concat", "mix"])
def test_lists_that_agree_give_the_longest_and_others_are_refused(feedline, folders, kind):
    assert classes(feedline, concat(folders["two"], folders["three"], kind=kind)) == ["cat", "dog", "emu"]
    cast = [{"type_cast": {"column": "label", "data_type": "int64"}}]
    for stages in ([], cast):
        message = feedline.failure(
            {"source": concat(folders["two"], folders["others"], kind=kind, stages=stages)}, status=2
        )
        assert "label 0 is 'cat' in one and 'ant' in the other" in message and "class_indexing" in message
    assert (
        classes(feedline, concat(folders["two"], folders["others"], kind=kind, stages=[{"project": "image"}]))
        == []
    )


def test_class_indexing_says_what_is_meant(feedline, folders):
    apart = concat(folders["two"], numbered(folders["others"], ant=2, bee=3))
    assert (labels(feedline, apart), classes(feedline, apart)) == ([0, 1, 2, 3], ["cat", "dog", "ant", "bee"])
    merged = concat(numbered(folders["two"], cat=0, dog=1), numbered(folders["others"], ant=0, bee=1))
    assert classes(feedline, merged) == ["cat, ant", "dog, bee"]
    forgotten = concat(numbered(folders["two"], cat=0, dog=1), folders["others"])
    assert "class_indexing" in feedline.failure({"source": forgotten}, status=2)


@pytest.mark.parametrize("cache", ["none", "cold", "warm"])
def test_a_concat_is_written_under_its_own_classes_and_names(feedline, folders, running_server, cache):
    job = {"source": concat(folders["two"], folders["three"]), "stages": ["cache"] * (cache != "none")}
    if cache == "warm":
        feedline.run(job)
    report = feedline.run({**job, "output": {"image_folder": "out"}})[0]
    assert report["cache"]["memory_hits"] == 5 * (cache == "warm")
    names = ["cat/three0.png", "cat/two0.png", "dog/three0.png", "dog/two0.png", "emu/three0.png"]
    assert list(tree(feedline.folder / "out", hidden=False)) == names


def test_written_datasets_under_one_pattern_follow_the_same_rule(feedline, folders):
    for name, source in folders.items():
        feedline.run({"source": source, "output": {"tfrecord": f"records/{name}"}})
    assert classes(feedline, {"tfrecord": "records/t*"}) == ["cat", "dog", "emu"]
    assert "label 0 is 'ant' in one and 'cat'" in feedline.failure(
        {"source": {"tfrecord": "records/*"}}, status=2
    )
    assert classes(feedline, {"tfrecord": {"files": "records/*", "columns": ["image"]}}) == []
    indexing = {"cat": 0, "dog": 1, "emu": 2, "ant": 3, "bee": 4}
    source = {"tfrecord": {"files": "records/*", "class_indexing": indexing}}
    assert (labels(feedline, source), classes(feedline, source)) == ([3, 4, 0, 1, 2, 0, 1], list(indexing))
    del indexing["emu"]
    assert "lacks 'emu'" in feedline.failure({"source": source}, status=2)


def test_validation_takes_the_numbers_of_training(feedline, tmp_path):
    class_folders(tmp_path / "train", "abc", 1)
    source = class_folders(tmp_path / "val", "ac", 1)
    assert "'c' is 1 here and 2 in the folder 'train'" in feedline.attempt({"source": source}).stderr
    source = numbered(source, a=0, b=1, c=2)
    assert (labels(feedline, source), classes(feedline, source)) == ([0, 2], ["a", "b", "c"])
    assert feedline.attempt({"source": source}).stderr == ""
    assert (
        "no folder 'C', and its folder 'c' is skipped"
        in feedline.attempt({"source": numbered(source, a=0, C=1)}).stderr
    )


def test_a_weight_for_each_class_is_refused(feedline, tmp_path):
    job = {
        "source": class_folders(tmp_path / "data", "abc"),
        "stages": [{"weighted_random_sampler": [1, 2, 3]}],
    }
    assert "each row its class's weight" in feedline.failure(job, status=2)
