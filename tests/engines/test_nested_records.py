"""Nested columns against TensorFlow's ragged tensors, in both directions."""

import json
import subprocess

from support.nested import FEATURE_LISTS, OPTIONS, ROWS, delivered
from support.programs import TIMEOUT

# In JSON, bytes are lists of numbers.
TENSORFLOW = """
import json, sys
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
                    record.feature_lists.feature_list[name].SetInParent()
                    record.feature_lists.feature_list[name].feature.extend(feature(name, one) for one in value)
                elif value is not None:
                    record.context.feature[name].CopyFrom(feature(name, value))
            writer.write(record.SerializeToString())

# This TensorFlow crashes on making strings into arrays of the NumPy 1 that MindSpore needs.
def to_list(value):
    if value.dtype == tf.string:
        single = tf.strings.bytes_split(value)
        value = single.with_flat_values(tf.io.decode_raw(single.flat_values, tf.uint8)[:, 0])
    return value.to_list()

def read(path):
    ragged = tf.io.RaggedFeature
    context = {"id": ragged(tf.int64), "score": ragged(tf.float32), "words": ragged(tf.string)}
    (records,) = tf.data.TFRecordDataset(path).batch(99)
    steps = {"steps": ragged(tf.int64), "blobs": ragged(tf.string)}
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
