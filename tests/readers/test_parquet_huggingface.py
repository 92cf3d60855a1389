"""Hugging Face's conventions. tests/engines/ has files that `datasets` itself writes."""

import pyarrow as pa
import pytest
from support.images import encode, noise
from support.looking import put_files, report
from support.parquet import IMAGE, columns_of, write, write_images

CLASSES = ["cat", "dog", "émeu 🐦"]
FILES = [encode(noise(8, 9, 3, seed=seed), "PNG") for seed in range(6)]


def source(files, **options):
    return {"source": {"parquet": {"files": str(files), **options}}}


def names_of(feedline, job):
    return [column["name"] for column in columns_of(feedline, job)]


def test_an_image_column_is_its_files_bytes(feedline, tmp_path):
    path = write_images(tmp_path / "a", FILES, [0, 1, 2, 0, 1, 2], CLASSES)
    assert names_of(feedline, source(path)) == ["image", "label"]
    decoded = feedline.items({**source(path), "stages": ["decode"]})["image"]
    assert [image.tolist() for image in decoded] == [noise(8, 9, 3, seed=seed).tolist() for seed in range(6)]
    rows = feedline.items(source(path, columns=["image.path", "image.bytes"]))
    assert (rows["image.path"][5], rows["image.bytes"][5].tobytes()) == (b"5.jpg", FILES[5])


def test_an_image_is_known_without_metadata_and_a_struct_with_more_fields_is_none(feedline, tmp_path):
    image = {"path": "a", "bytes": FILES[0]}
    path = write(
        tmp_path / "a",
        {"id": [1], "photo": [image], "unnamed": [{**image, "path": None}], "other": [{**image, "size": 1}]},
    )
    assert names_of(feedline, source(path)) == [
        "id",
        "photo",
        "unnamed",
        "other.path",
        "other.bytes",
        "other.size",
    ]
    assert "photo" in feedline.failure({**source(path), "stages": ["decode"]}, status=2)


def test_a_path_stands_in_for_null_bytes(feedline, tmp_path):
    put_files(tmp_path, {"set/beside/1.png": FILES[1], "far.png": FILES[2]})
    names = [None, "beside/1.png", str(tmp_path / "far.png"), "gone.png", "flat://a/b.png", None]
    images = [{"bytes": None if number else FILES[0], "path": name} for number, name in enumerate(names)]
    columns = {"image": pa.array(images, IMAGE), "all": pa.array([images[:3]] * 6, pa.list_(IMAGE))}
    job = source(write(tmp_path / "set/a", columns)) | {"on_error": "skip"}
    rows = feedline.items(job)
    assert sorted(rows) == ["all", "all_offsets", "image"]
    assert [image.tobytes() for image in rows["image"]] == FILES[:3]
    assert rows["all"][0].tobytes() == b"".join(FILES[:3])
    warnings = feedline.attempt(job).stderr
    for words in ("record 3: cannot read", "gone.png", "it is a URL", "record 5: column 'image' is null"):
        assert words in warnings


def test_a_file_that_a_row_names_is_never_stale(feedline, running_server, tmp_path):
    path = write(tmp_path / "a", {"image": pa.array([{"bytes": None, "path": "b"}], IMAGE)})
    for content in FILES[:2]:
        (tmp_path / "b").write_bytes(content)
        assert feedline.items({**source(path), "stages": ["cache"]})["image"][0].tobytes() == content


def test_classes_are_named_by_the_metadata_and_must_agree(feedline, tmp_path):
    write_images(tmp_path / "in/0.parquet", FILES, [0, 1, 2, 0, 1, 2], CLASSES)
    feedline.run({**source("in/*"), "output": {"image_folder": {"path": "out"}}})
    assert sorted(folder.name for folder in (tmp_path / "out").glob("[!.]*/")) == CLASSES
    write_images(tmp_path / "in/1.parquet", FILES[:1], [0], ["cat", "fox", "dog"])
    message = feedline.failure(source("in/*"), status=2)
    assert "label 1 of column 'label' is 'dog' in one and 'fox' in the other" in message


@pytest.mark.parametrize("stages", [[], [{"batch": 4}]], ids=["rows", "batches"])
def test_a_label_of_minus_one_is_never_a_class(feedline, tmp_path, stages):
    path = write_images(tmp_path / "a", FILES[:5], [2, -1, None, 0, 3], CLASSES)
    job = source(path, columns=["label"]) | {"stages": stages}
    message = feedline.failure(job)
    assert "record 1: column 'label' has no label" in message and "add 'label' to `nullable`" in message
    assert [(epoch["samples"], epoch["errors"]) for epoch in feedline.run(job | {"on_error": "skip"})] == [
        (2, 3)
    ]
    job = source(path, columns=["label"], nullable=["label"]) | {"stages": [{"take": 4}, *stages]}
    rows = {name: [n for item in items for n in item.flat] for name, items in feedline.items(job).items()}
    assert rows == {"label": [2, -1, -1, 0], "label_valid": [True, False, False, True]}
    job["stages"] = [{"skip": 3}, *stages]
    assert "record 4: column 'label' has the label 3, and only 3 classes" in feedline.failure(job)


@pytest.mark.parametrize("missing", [-1, None])
def test_a_look_takes_a_split_without_labels_and_a_training_job_does_not(feedline, tmp_path, missing):
    write_images(tmp_path / "set/train-00000-of-00001.parquet", FILES[:4], [0, 1, 2, 2], CLASSES)
    write_images(tmp_path / "set/test-00000-of-00001.parquet", FILES[4:], [missing] * 2, CLASSES)
    result = feedline.call("feedline", "inspect", "set")
    assert result.returncode == 0 and "no class for 2 rows" in result.stdout, result.stderr
    for words in (["inspect", "set/test-00000-of-00001.parquet"], ["verify", "set"]):
        report(feedline, *words)
    assert "nullable" not in feedline.call("feedline", "init", "set").stdout


@pytest.mark.parametrize("form", ["Sequence", "List", "brackets"])
def test_lists_whose_length_the_features_fix_are_dimensions(feedline, tmp_path, form):
    real = {"dtype": "float64", "_type": "Value"}
    fields = {
        "box": {"feature": real, "length": 2, "_type": "List"},
        "kind": {"names": CLASSES, "_type": "ClassLabel"},
    }
    features = {
        "objects": [fields] if form == "brackets" else {"feature": fields, "_type": form},
        "grid": {"shape": [2, 1], "dtype": "int64", "_type": "Array2D"},
    }
    boxes, kinds = [[[1.0, 2.0], [3.0, 4.0]], [], [[5.0]]], [[0, 2], [], [1]]
    objects = [
        {"box": box, "kind": kind}
        if form == "Sequence"
        else [{"box": one, "kind": own} for one, own in zip(box, kind, strict=True)]
        for box, kind in zip(boxes, kinds, strict=True)
    ]
    path = write(tmp_path / "a", {"objects": objects, "grid": [[[1], [2]], None, [[3], [4]]]}, features)
    rows = feedline.items(source(path) | {"stages": [{"take": 2}]})
    assert [box.shape for box in rows["objects.box"]] == [(2, 2), (0, 2)]
    assert [grid.tolist() for grid in rows["grid"]] == [[[1], [2]], [[0], [0]]]
    assert (rows["objects.box"][0].tolist(), rows["grid_valid"]) == (boxes[0], [True, False])
    assert "record 2: column 'objects.box' has a list of 1 where the metadata says 2" in feedline.failure(
        source(path)
    )


def test_splits_go_by_file_names(feedline, tmp_path):
    for name, rows in {
        "train-00000-of-00002": 2,
        "train-00001-of-00002": 3,
        "test-00000-of-00001": 1,
    }.items():
        write_images(tmp_path / f"set/data/{name}.parquet", FILES[:rows], [1] * rows, CLASSES)
    (tmp_path / "set/README.md").write_text("# A dataset")
    message = feedline.failure(source("set/data/*.parquet"), status=2)
    assert "held-out 'set/data/test-00000-of-00001.parquet'" in message and "mix_splits" in message
    for job, rows in [
        (source("set/data/train-*"), 5),
        (source("set/data/{train,test}-*"), 6),
        (source("set/data/*", mix_splits=True), 6),
    ]:
        assert feedline.run(job)[0]["samples"] == rows
    assert report(feedline, "inspect", "set")["source"] == "parquet"
    (tmp_path / "set/data/train-00000-of-00002.parquet").unlink()
    assert "train-00000-of-00002.parquet' is missing" in feedline.failure(source("set/data/train-*"))
