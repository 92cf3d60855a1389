"""Whole scripts, run with `ds` as mindspore.dataset and as feedline."""

import feedline
import mindspore
import mindspore.dataset
import numpy as np
import pytest
from support.side_by_side import difference, plain

LIBRARIES = feedline, mindspore.dataset
MEAN = [0.485 * 255, 0.456 * 255, 0.406 * 255]
STD = [0.229 * 255, 0.224 * 255, 0.225 * 255]


@pytest.fixture(autouse=True)
def own_indexes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def resnet_evaluation(ds, folder):
    """The model zoo's steps and spellings. It also shuffles, and the two libraries' orders differ."""
    data = ds.ImageFolderDataset(folder, num_parallel_workers=2, shuffle=False)
    geometry = [ds.vision.Decode(), ds.vision.Resize(256), ds.vision.CenterCrop(224)]
    values = [ds.vision.Normalize(mean=MEAN, std=STD), ds.vision.HWC2CHW()]
    cast = ds.transforms.transforms.TypeCast(mindspore.int32)
    data = data.map(operations=geometry, input_columns="image", num_parallel_workers=2)
    data = data.map(operations=values, input_columns="image", num_parallel_workers=2)
    data = data.map(operations=cast, input_columns="label", num_parallel_workers=2)
    return data.batch(25, drop_remainder=True)


def facts(data):
    return data.get_col_names(), data.output_shapes(), data.output_types(), data.get_dataset_size()


def test_resnets_evaluation_gives_the_same_labels_and_pixels_within_one_level(data):
    ours, theirs = (resnet_evaluation(ds, str(data / "imagenet")) for ds in LIBRARIES)
    assert facts(ours) == facts(theirs)
    assert facts(ours) == (["image", "label"], [[25, 3, 224, 224], [25]], [np.float32, np.int32], 10)
    assert (ours.num_classes(), ours.get_batch_size()) == (theirs.num_classes(), theirs.get_batch_size())
    batches = (each.create_dict_iterator(num_epochs=1) for each in (ours, theirs))
    for our, their in zip(*batches, strict=True):
        assert (our["image"].dtype, our["image"].shape) == (their["image"].dtype, their["image"].shape)
        np.testing.assert_array_equal(our["label"].asnumpy(), their["label"].asnumpy(), strict=True)
        levels = np.abs(our["image"].asnumpy() - their["image"].asnumpy()) * np.reshape(STD, (3, 1, 1))
        assert levels.max() < 1.001


def read(ds, files, schema, compression):
    """With one worker, MindSpore reads the files one after another."""
    rows = ds.TFRecordDataset(
        files, schema and str(schema), num_parallel_workers=1, shuffle=False, compression_type=compression
    )
    try:
        return plain([rows, *facts(rows)[:2], len(rows)], ds)
    except RuntimeError as error:
        return error


def test_tfrecords_read_the_same_under_every_schema(data):
    schemas = sorted((data / "tfrecord" / "mindspore").glob("*/*.json"))
    assert len(schemas) > 15
    refused = []
    for schema in schemas:
        files = [str(file) for file in schema.parent.iterdir() if file.suffix in (".data", ".tfrecord")]
        ours, theirs = (read(ds, files, schema, None) for ds in LIBRARIES)
        assert difference(ours, theirs, 0) is None, schema
        refused += [schema.name] * isinstance(theirs, RuntimeError)
    assert refused == ["datasetSchemaPadBytes10.json"]


def test_tfrecords_read_the_same_without_a_schema(data):
    compressions = {".data": None, ".gz": "GZIP", ".zlib": "ZLIB"}
    files = [file for file in (data / "tfrecord" / "mindspore").glob("*/*") if file.suffix in compressions]
    assert len(files) > 20
    for file in files:
        ours, theirs = (read(ds, str(file), None, compressions[file.suffix]) for ds in LIBRARIES)
        assert theirs[0] and difference(ours, theirs, 0) is None, file
