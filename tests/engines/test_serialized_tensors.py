"""parse_tensor and decode_raw on what TensorFlow itself serializes, and TensorFlow on exact float64."""

import pickle
import subprocess

import mindspore.dataset as msds
import numpy as np
from support.arrays import NUMBERS, assert_equal, random_array
from support.programs import TIMEOUT
from support.tfrecords import write_examples

SERIALIZE = """
import numpy, pickle, sys
import tensorflow as tf

def as_bytes(string):
    return tf.io.decode_raw(string, tf.uint8).numpy().tobytes()

# From lists, since this TensorFlow crashes on some arrays of the NumPy 1 that MindSpore needs.
def both_ways(values, dtype, shape):
    values = numpy.array(values, dtype) if dtype == "uint64" else values
    listed = tf.make_tensor_proto(values, dtype, shape).SerializeToString()
    return as_bytes(tf.io.serialize_tensor(tf.io.parse_tensor(listed, dtype))), listed

arrays = [*pickle.load(sys.stdin.buffer), ([1.5, -2.0], "bfloat16", [2])]
name = "c0/feedline_float64_v1"
features = {"c0": tf.io.VarLenFeature(tf.float32), name: tf.io.FixedLenFeature([], tf.string)}
(record,) = tf.data.TFRecordDataset("out/t-00000-of-00001.tfrecord")
parsed = tf.io.parse_single_example(record, features)
exact = tf.io.decode_raw(parsed[name], tf.float64)
answer = [both_ways(*array) for array in arrays], parsed["c0"].values.numpy().tolist(), exact.numpy().tolist()
pickle.dump(answer, sys.stdout.buffer)
"""


def test_feedline_and_tensorflow_read_each_others_exact_values(feedline, tensorflow_python):
    rng = np.random.default_rng(0)
    arrays = [random_array(rng, shape, dtype) for dtype in NUMBERS for shape in [(), (1,), (2, 3), (0, 2)]]
    arrays.append(np.array([[b"a", b""], [b"ccc", b"dd"]]))
    times = np.array([0.1, 1700000000.25])
    np.save(feedline.folder / "times.npy", [times])
    feedline.run({"source": {"npy": {"c0": "times.npy"}}, "output": {"tfrecord": "out/t"}})
    result = subprocess.run(
        [tensorflow_python, "-c", SERIALIZE],
        input=pickle.dumps(
            [(a.ravel().tolist(), "string" if a.dtype.kind == "S" else a.dtype.name, a.shape) for a in arrays]
        ),
        cwd=feedline.folder,
        stdout=subprocess.PIPE,
        check=True,
        timeout=TIMEOUT,
    )
    messages, rounded, exact = pickle.loads(result.stdout)
    assert (rounded, exact) == (np.float32(times).tolist(), times.tolist())
    files, schema = (
        str(feedline.folder / "out" / name) for name in ("t-00000-of-00001.tfrecord", "t.schema.json")
    )
    ((in_mindspore,),) = msds.TFRecordDataset(files, schema).create_tuple_iterator(
        num_epochs=1, output_numpy=True
    )
    np.testing.assert_array_equal(in_mindspore, np.float32(times))

    source = {"tfrecord": {"files": "in"}}
    for way in (0, 1):
        write_examples(feedline.folder / "in", [{"x": pair[way]} for pair in messages[:-1]])
        actual = feedline.items({"source": source, "stages": ["parse_tensor"]})["x"]
        for got, expected in zip(actual, arrays, strict=True):
            assert_equal(got, expected)
        job = {"source": source, "stages": [{"decode_raw": "uint8"}]}
        for pair in messages:
            write_examples(feedline.folder / "in", [{"x": pair[way]}])
            assert "use parse_tensor" in feedline.failure(job, status=2)
        (halves,) = feedline.items({"source": source, "stages": ["parse_tensor", {"type_cast": "float32"}]})[
            "x"
        ]
        assert halves.tolist() == [1.5, -2]
