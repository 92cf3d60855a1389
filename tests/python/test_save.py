"""Dataset.save()"""

import feedline as ds
import numpy as np
import pytest
from feedline import vision
from support.outputs import photos, read_examples, tree


def rows_of(data):
    return [[(array.dtype, array.shape, array.tolist()) for array in row] for row in data]


def shards(stem):
    return ds.TFRecordDataset(f"{stem}-*", shuffle=False)


def test_it_writes_what_the_command_does(feedline):
    source = photos(feedline.folder / "in", 9)
    data = ds.ImageFolderDataset("in", shuffle=False).map([vision.Decode(), vision.Resize([4, 5])], "image")
    data.save(feedline.folder / "ours/train", 2, compression="gzip")
    output = {"tfrecord": {"path": "theirs/train", "shards": 2, "compression": "gzip"}}
    feedline.run({"source": source, "stages": ["decode", {"resize": [4, 5]}], "output": output})
    assert tree(feedline.folder / "ours", hidden=False) == tree(feedline.folder / "theirs", hidden=False)
    assert rows_of(shards("ours/train")) == rows_of(data)
    assert shards("ours/train").classes == ["cat", "dog", "eel"]
    with pytest.warns(RuntimeWarning, match="keeping 2 of 2 files"):
        data.save("ours/train", 2, compression="gzip")


def test_it_writes_arrays_and_image_folders(feedline):
    photos(feedline.folder / "in", 6)
    ds.ImageFolderDataset("in").save("copy", file_type="image_folder")
    assert tree(feedline.folder / "copy", hidden=False) == tree(feedline.folder / "in")
    values = np.arange(30, dtype=np.float16).reshape(5, 2, 3)
    ds.NumpySlicesDataset({"x": values}, shuffle=False).batch(2).save("arrays", file_type="npy")
    np.testing.assert_array_equal(np.load("arrays/x.npy", mmap_mode="r"), values, strict=True)


def test_a_generators_rows_come_back_in_order_with_their_shapes():
    def generate():
        for n in range(11):
            yield np.full((n % 3, n % 4), n, np.int16), f"row {n}", np.float32(n)

    data = ds.GeneratorDataset(generate, ["grid", "text", "number"], shuffle=False)
    data.save("out/rows", num_files=3)
    assert rows_of(shards("out/rows")) == rows_of(data)


def test_files_from_a_python_function_are_never_taken_for_finished(feedline):
    photos(feedline.folder / "in", 3)
    labels = ds.ImageFolderDataset("in", shuffle=False).project("label")
    labels.map(lambda label: label + 1).save("out/a")
    with pytest.raises(RuntimeError, match="force"):
        labels.map(lambda label: label + 2).save("out/a")
    labels.map(lambda label: label + 2).save("out/a", force=True)
    assert [row[0] for row in shards("out/a")] == [2, 3, 4]


def test_an_interrupted_save_leaves_only_whole_files(feedline):
    def interrupt(label):
        if label == 2:
            raise KeyboardInterrupt
        return label

    photos(feedline.folder / "in", 6)
    with pytest.raises(KeyboardInterrupt):
        ds.ImageFolderDataset("in", shuffle=False).map(interrupt, "label").save("out/a", 2)
    assert list(tree(feedline.folder / "out", hidden=False)) == ["a-00000-of-00002.tfrecord"]


@pytest.mark.filterwarnings("error")
def test_ranks_share_the_files_but_a_numbered_shard_is_its_own_rows(feedline, monkeypatch):
    photos(feedline.folder / "in", 6)
    ds.ImageFolderDataset("in", shuffle=False, num_shards=2, shard_id=1).save("own/a")
    assert len(read_examples(feedline.folder / "own/a-00000-of-00001.tfrecord")) == 3
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in "10":
        monkeypatch.setenv("RANK", rank)
        data = ds.ImageFolderDataset("in", shuffle=False).map(lambda label: label[None, None], "label")
        data.shard("auto").save("shared/a", 4)
    monkeypatch.setenv("WORLD_SIZE", "1")
    assert rows_of(shards("shared/a")) == rows_of(data)


def test_reading_a_loaded_job_writes_nothing(feedline):
    job = {"source": photos(feedline.folder / "in", 3), "output": {"tfrecord": "out/a"}}
    assert len(list(ds.load(feedline.job_file(job)))) == 3
    assert not (feedline.folder / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"file_type": "mindrecord", "num_files": 1001}, "1000"),
        ({"file_type": "npz"}, "unknown output 'npz'"),
        ({"file_type": "npy", "num_files": 2}, "only for"),
        ({"num_files": 0}, "num_files"),
        ({"compresion": "gzip"}, "did you mean 'compression'"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ds.NumpySlicesDataset([1, 2]).save("out/a", **options)
