"""TensorFlow and MindSpore read what the output `tfrecord` writes."""

import pickle
import subprocess

import mindspore.dataset as msds
import numpy as np
import pytest
from support.arrays import NUMBERS, random_array
from support.outputs import photos, tree
from support.programs import TIMEOUT

COMPRESSIONS = ["", "GZIP", "ZLIB"]
ROWS = 7

READ_WITH_TENSORFLOW = """
import glob, pickle, sys
import tensorflow as tf

# This TensorFlow crashes on .numpy() of a string under the NumPy 1 that MindSpore needs.
def as_bytes(string):
    return tf.io.decode_raw(string, tf.uint8).numpy().tobytes()

def as_list(tensor):
    return list(map(as_bytes, tensor)) if tensor.dtype == tf.string else tensor.numpy().tolist()

def values(record):
    features = tf.train.Example.FromString(as_bytes(record)).features.feature
    kinds = {name: feature.WhichOneof("kind") for name, feature in features.items()}
    types = {"bytes_list": tf.string, "float_list": tf.float32, "int64_list": tf.int64}
    parsed = tf.io.parse_single_example(record, {n: tf.io.VarLenFeature(types[k]) for n, k in kinds.items()})
    return {name: as_list(tensor.values) for name, tensor in parsed.items()}

def read(compression):
    files = sorted(glob.glob(f"out/{compression or 'none'}-*"))
    return [values(record) for record in tf.data.TFRecordDataset(files, compression)]

pickle.dump([read(compression) for compression in sys.argv[1:]], sys.stdout.buffer)
"""


@pytest.fixture
def rows(feedline):
    """What has been written in each compression: JPEGs, labels, and arrays of every type."""
    rng = np.random.default_rng(2)
    arrays = {"big": rng.integers(0, 9, (ROWS, 100_000), np.uint8)}
    for dtype in [*NUMBERS, "S"]:
        for name, shape in {"scalar": (), "matrix": (2, 3)}.items():
            array = random_array(rng, (ROWS, *shape), dtype)
            arrays[f"{dtype}/{name}"] = array.astype("f4").astype("f8") if dtype == "float64" else array
    files = {name: feedline.folder / f"{number}.npy" for number, name in enumerate(arrays)}
    for name, array in arrays.items():
        np.save(files[name], array)
    source = {"zip": [{"source": photos(feedline.folder / "in", ROWS)}, {"source": {"npy": files}}]}
    for name in (compression or "none" for compression in COMPRESSIONS):
        output = {"tfrecord": {"path": f"out/{name}", "shards": 2, "compression": name}}
        feedline.run({"source": source, "output": output})
    return [
        {
            "image": np.frombuffer(content, np.uint8),
            "label": np.int32(["cat", "dog", "eel"].index(path[:3])),
            **{name: array[row, ...] for name, array in arrays.items()},
        }
        for row, (path, content) in enumerate(tree(feedline.folder / "in").items())
    ]


def as_feature(array):
    if array.dtype == np.uint8:
        return [array.tobytes()]
    return array.ravel().astype(np.int64 if array.dtype.kind in "biu" else array.dtype).tolist()


def test_tensorflow_reads_the_same_values(feedline, rows, tensorflow_python):
    command = [tensorflow_python, "-c", READ_WITH_TENSORFLOW, *COMPRESSIONS]
    result = subprocess.run(command, cwd=feedline.folder, stdout=subprocess.PIPE, check=True, timeout=TIMEOUT)
    expected = [{name: as_feature(array) for name, array in row.items()} for row in rows]
    assert pickle.loads(result.stdout) == [expected] * len(COMPRESSIONS)


def read_with_mindspore(stem, compression="", **options):
    dataset = msds.TFRecordDataset(
        f"{stem}-*",
        schema=f"{stem}.schema.json",
        shuffle=False,
        num_parallel_workers=1,
        compression_type=compression,
        **options,
    )
    return list(dataset.create_dict_iterator(num_epochs=1, output_numpy=True))


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_mindspore_reads_the_same_values_types_and_shapes(feedline, rows, compression):
    read = read_with_mindspore(feedline.folder / "out" / (compression or "none"), compression)
    for actual, expected in zip(read, rows, strict=True):
        assert list(actual) == list(expected)
        for name, array in expected.items():
            got = np.char.encode(actual[name]) if actual[name].dtype.kind == "U" else actual[name]
            assert (name, got.shape, got.tolist()) == (name, array.shape, array.tolist())
            assert got.dtype == array.dtype or array.dtype.kind == "S"


@pytest.mark.parametrize("stages", [[{"resize": [5, 6]}], []])
def test_mindspore_reads_pixels_in_their_shape_or_flat_if_it_varies(feedline, stages):
    job = {"source": photos(feedline.folder / "in", ROWS), "stages": ["decode", *stages]}
    feedline.run({**job, "output": {"tfrecord": "out/pixels"}})
    read = read_with_mindspore(feedline.folder / "out/pixels")
    for row, image in zip(read, feedline.items(job)["image"], strict=True):
        np.testing.assert_array_equal(row["image"], image if stages else image.ravel(), strict=True)
