import gzip
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image

ORIGINALS = Path("/usr/share/datasets/fashion-mnist")

READ_WITH_TENSORFLOW = """
import sys, numpy as np, tensorflow as tf
features = {"image": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}
rows = tf.data.TFRecordDataset(sys.argv[2:]).map(lambda record: tf.io.parse_example(record, features))
rows = rows.map(lambda row: (tf.io.decode_png(row["image"]), row["label"]))
images, labels = rows.batch(10**5).get_single_element()
np.savez(sys.argv[1], images=images, labels=labels)
"""


def original_test_split():
    images = np.frombuffer(gzip.decompress((ORIGINALS / "t10k-images-idx3-ubyte.gz").read_bytes()), np.uint8)
    labels = np.frombuffer(gzip.decompress((ORIGINALS / "t10k-labels-idx1-ubyte.gz").read_bytes()), np.uint8)
    return images[16:].reshape(-1, 28, 28), labels[8:]


def test_the_class_folders_hold_the_original_pixels_and_labels(fashion_mnist):
    images, labels = original_test_split()
    classes = sorted((fashion_mnist / "png/test").iterdir())
    files = sorted((fashion_mnist / "png/test").glob("*/*"), key=lambda file: file.name)
    np.testing.assert_array_equal([classes.index(file.parent) for file in files], labels)
    np.testing.assert_array_equal([np.asarray(Image.open(file)) for file in files[::10]], images[::10])
    assert [len(list(folder.iterdir())) for folder in (fashion_mnist / "png/train").iterdir()] == [6000] * 10


def test_tensorflow_reads_the_originals_from_the_tfrecords(fashion_mnist, tensorflow_python, tmp_path):
    files = sorted(fashion_mnist.glob("tfrecord/test-*"))
    subprocess.run([tensorflow_python, "-c", READ_WITH_TENSORFLOW, tmp_path / "read.npz", *files], check=True)
    read = np.load(tmp_path / "read.npz")
    images, labels = original_test_split()
    np.testing.assert_array_equal(read["images"][..., 0], images)
    np.testing.assert_array_equal(read["labels"], labels)
