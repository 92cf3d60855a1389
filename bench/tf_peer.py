"""tf.data."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from common import (
    AREA,
    BATCH,
    BIAS,
    RATIO,
    RECORD_BATCH,
    SCALE,
    SHORT,
    SHUFFLE_BUFFER,
    SIZE,
    Pipeline,
    folder_labels,
)


def tf_data(workload: str, files: list[str], workers: int, antialias: bool) -> Pipeline:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    import tensorflow as tf

    auto, fixed = tf.data.AUTOTUNE, tf.io.FixedLenFeature
    resize = partial(tf.image.resize, method="bilinear", antialias=antialias)

    def apply(ds: Any, step: Callable[[Any], Any]) -> Any:
        return ds.map(lambda x, y: (step(x), y), num_parallel_calls=auto)

    def window(shape: Any) -> Any:
        return tf.image.sample_distorted_bounding_box(
            shape,
            tf.zeros([1, 0, 4]),
            min_object_covered=0.0,
            aspect_ratio_range=RATIO,
            area_range=AREA,
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )[:2]

    def decode_window(data: Any) -> Any:
        begin, size = window(tf.io.extract_jpeg_shape(data))
        return tf.io.decode_and_crop_jpeg(data, tf.concat([begin[:2], size[:2]], 0), channels=3)

    def shrink(path: Any) -> Any:
        ratio = 8 if workload == "large" else 1
        decoder = tf.io.decode_png if workload == "png" else partial(tf.io.decode_jpeg, ratio=ratio)
        image = decoder(tf.io.read_file(path), channels=3)
        shape = tf.shape(image)[:2]
        return resize(image, shape * SHORT // tf.reduce_min(shape))

    def center(image: Any) -> Any:
        y, x = tf.unstack((tf.shape(image)[:2] - SIZE) // 2)
        return tf.slice(image, [y, x, 0], [SIZE, SIZE, 3])

    def normalize(image: Any) -> Any:
        image = tf.transpose(tf.ensure_shape(image, [SIZE, SIZE, 3]), [2, 0, 1])
        return image * tf.reshape(SCALE, [3, 1, 1]) + tf.reshape(BIAS, [3, 1, 1])

    def augment(crop: Any) -> Any:
        return normalize(tf.image.random_flip_left_right(resize(crop, [SIZE, SIZE])))

    def parse_image(record: Any) -> tuple[Any, Any]:
        row = tf.io.parse_single_example(
            record, {"image/encoded": fixed([], tf.string), "image/class/label": fixed([], tf.int64)}
        )
        return augment(decode_window(row["image/encoded"])), row["image/class/label"]

    def parse_rows(records: Any) -> tuple[Any, Any, Any]:
        rows = tf.io.parse_example(
            records,
            {"label": fixed([1], tf.int64), "dense": fixed([13], tf.float32), "ids": fixed([26], tf.int64)},
        )
        return rows["dense"], rows["label"], rows["ids"]

    def byte(image: Any) -> Any:
        return tf.cast(image + 0.5, tf.uint8)

    def record_batches(file: Any) -> Any:
        records = tf.data.TFRecordDataset(file, "GZIP" if workload == "records_gzip" else "", 1 << 20)
        records = records.shuffle(SHUFFLE_BUFFER) if workload == "records_shuffled" else records
        return records.batch(RECORD_BATCH, True)

    paths = tf.data.Dataset.from_tensor_slices((files, folder_labels(files)))
    if workload.startswith("records"):
        ds = (
            tf.data.Dataset.from_tensor_slices(files)
            .repeat()
            .interleave(record_batches, cycle_length=workers, num_parallel_calls=auto)
            .map(parse_rows, num_parallel_calls=auto)
        )
    else:
        if workload == "train":
            ds = apply(
                paths.shuffle(len(files)).repeat(), lambda path: augment(decode_window(tf.io.read_file(path)))
            )
        elif workload == "train_tfrecord":
            ds = tf.data.TFRecordDataset(files, num_parallel_reads=workers).repeat()
            ds = ds.shuffle(4 * BATCH).map(parse_image, num_parallel_calls=auto)
        elif workload == "cached":
            ds = apply(paths, lambda path: byte(shrink(path))).cache().shuffle(len(files)).repeat()
            ds = apply(ds, lambda image: augment(tf.slice(image, *window(tf.shape(image)))))
        elif workload == "hits":
            ds = apply(paths, lambda path: byte(center(shrink(path))))
            ds = ds.cache().shuffle(len(files)).repeat()
        else:
            ds = apply(paths.repeat(), lambda path: normalize(center(shrink(path))))
        ds = ds.batch(BATCH, True, num_parallel_calls=auto if workload == "hits" else None)
    options = tf.data.Options()
    options.deterministic = False
    options.threading.private_threadpool_size = workers
    options.threading.max_intra_op_parallelism = 1
    return f"tensorflow {tf.__version__}", iter(ds.prefetch(auto).with_options(options))
