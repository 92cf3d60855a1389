"""Nested columns against TensorFlow's ragged tensors, in both directions, and in each engine's tensors."""

import json
import subprocess

import pytest
from support.datasets import finish, start_python
from support.nested import FEATURE_LISTS, OPTIONS, ROWS, delivered, nested_source
from support.programs import TIMEOUT

# In JSON, bytes are lists of numbers.
TENSORFLOW = """
import itertools, json, sys
import tensorflow as tf

def feature(name, values):
    if name in ("words", "blobs"):
        return tf.train.Feature(bytes_list={"value": map(bytes, values)})
    return tf.train.Feature(**{"float_list" if name == "score" else "int64_list": {"value": values}})

def write(rows, lists):
    with tf.io.TFRecordWriter("theirs") as writer:
        for row in rows:
            record = tf.train.SequenceExample()
            for name, value in row.items():
                if value is not None and name in lists:
                    steps = record.feature_lists.feature_list[name]
                    steps.SetInParent()
                    steps.feature.extend(feature(name, one) for one in value)
                elif value is not None:
                    record.context.feature[name].CopyFrom(feature(name, value))
            writer.write(record.SerializeToString())

# Beside the NumPy 1 that MindSpore needs, TensorFlow crashes in RaggedTensor.to_list().
def to_list(value):
    items = tf.unstack(value.flat_values)
    items = [tf.io.decode_raw(item, tf.uint8) if item.dtype == tf.string else item for item in items]
    items = [item.numpy().tolist() for item in items]
    for splits in reversed(value.nested_row_splits):
        items = [items[start:end] for start, end in itertools.pairwise(splits.numpy().tolist())]
    return items

def read(path):
    ragged = tf.io.RaggedFeature
    context = {"id": ragged(tf.int64), "score": ragged(tf.float32), "words": ragged(tf.string)}
    steps = {"steps": ragged(tf.int64), "blobs": ragged(tf.string)}
    (records,) = tf.data.TFRecordDataset(path).batch(99)
    first, second, _ = tf.io.parse_sequence_example(records, context, steps)
    padded = second["steps"].to_tensor(-1).numpy().tolist()
    return {name: to_list(value) for name, value in (first | second).items()}, padded

task = json.load(sys.stdin)
json.dump(read(task) if isinstance(task, str) else write(*task), sys.stdout)
"""


def test_feedline_and_tensorflow_read_each_others_lists(feedline, tensorflow_python):
    def ask(task):
        result = subprocess.run(
            [tensorflow_python, "-c", TENSORFLOW],
            input=json.dumps(task, default=list),
            cwd=feedline.folder,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    ask([ROWS, FEATURE_LISTS])
    job = {"source": {"tfrecord": {"files": "theirs", **OPTIONS}}, "stages": [{"batch": len(ROWS)}]}
    assert delivered(feedline, job, is_batch=True) == ROWS
    feedline.run({**job, "output": {"tfrecord": {"path": "ours"}}})
    columns, padded = ask("ours-00000-of-00001.tfrecord")
    # To TensorFlow, an absent feature is an empty one.
    assert columns == json.loads(
        json.dumps({name: [row[name] or [] for row in ROWS] for name in ROWS[0]}, default=list)
    )
    job["stages"].append({"pad_lists": {"column": "steps", "pad_value": -1}})
    assert feedline.items(job)["steps"][0].tolist() == padded


@pytest.mark.usefixtures("own_settings")
@pytest.mark.parametrize(
    "loaders",
    [
        "[data.to_torch(as_dict=True)]",
        "[data.to_jax(as_dict=True)]",
        "[each.create_dict_iterator(num_epochs=1) for each in (data, data.to_mindspore())]",
    ],
)
def test_an_engine_gets_the_arrays_that_numpy_does(tmp_path, loaders):
    """With batches of one row, some of the arrays are empty."""
    program = f"""
        for size in (1, 3):
            data = ds.load({{"source": {nested_source(tmp_path)}}}).batch(size)
            expected = [[array.tolist() for array in batch] for batch in data]
            for loader in {loaders}:
                got = [[batch[name].tolist() for name in data.get_col_names()] for batch in loader]
                assert got == expected, got
    """
    result = finish(start_python(program))
    assert result.returncode == 0, result.stderr
