"""NVIDIA DALI."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from common import (
    AREA,
    BATCH,
    MEAN,
    RANDOM_CROP,
    RATIO,
    RECORD_BATCH,
    SHORT,
    SHUFFLE_BUFFER,
    SIZE,
    STD,
    Pipeline,
    folder_labels,
    index_batches,
)


def dali(workload: str, files: list[str], workers: int) -> Pipeline:
    """CPU operators only."""
    import numpy as np
    import nvidia.dali
    from nvidia.dali import fn, pipeline_def, tfrecord, types

    labels = folder_labels(files)
    box = {"random_area": AREA, "random_aspect_ratio": RATIO, "num_attempts": 10}
    bilinear = {"interp_type": types.INTERP_LINEAR, "antialias": True}

    def run(graph: Callable[[], Any], batch: int) -> Iterator[Any]:
        pipe = pipeline_def(graph, batch_size=batch, num_threads=workers, device_id=None, exec_dynamic=True)()
        while True:
            yield pipe.run()

    def read_files(shuffle: bool) -> Any:
        return fn.readers.file(files=files, labels=labels, shuffle_after_epoch=shuffle)

    def read_records(features: dict[str, Any], **options: Any) -> Any:
        index = [f"{p.parent}_index/{p.stem}.idx" for p in map(Path, files)]
        return fn.readers.tfrecord(path=files, index_path=index, features=features, **options)

    def shrink() -> Any:
        return fn.resize(fn.decoders.image(read_files(False)[0]), resize_shorter=SHORT, **bilinear)

    def rows() -> Any:
        row = read_records(
            {
                "label": tfrecord.FixedLenFeature([1], tfrecord.int64, 0),
                "dense": tfrecord.FixedLenFeature([13], tfrecord.float32, 0.0),
                "ids": tfrecord.FixedLenFeature([26], tfrecord.int64, 0),
            },
            random_shuffle=workload == "records_shuffled",
            initial_fill=SHUFFLE_BUFFER,
        )
        return row["dense"], row["label"], row["ids"]

    def images() -> Any:
        if workload == "cached":
            fill = (x for (batch,) in run(shrink, BATCH) for x in batch)
            cache = [np.array(x) for x in itertools.islice(fill, len(files))]
            source = (
                ([cache[i] for i in p], np.array([labels[i] for i in p]))
                for p in index_batches(len(files), True)
            )
            x, y = fn.external_source(source, num_outputs=2, layout=["HWC", ""], no_copy=True)
            x = fn.random_resized_crop(x, size=[SIZE, SIZE], **box, **bilinear)
        elif workload in RANDOM_CROP:
            x, y = (
                read_files(True)
                if workload == "train"
                else read_records(
                    {
                        "image/encoded": tfrecord.FixedLenFeature([], tfrecord.string, ""),
                        "image/class/label": tfrecord.FixedLenFeature([], tfrecord.int64, 0),
                    },
                    random_shuffle=True,
                    initial_fill=4 * BATCH,
                ).values()
            )
            x = fn.resize(fn.decoders.image_random_crop(x, **box), size=[SIZE, SIZE], **bilinear)
        else:
            x, y = read_files(False)
            x = fn.resize_crop_mirror(
                fn.decoders.image(x), resize_shorter=SHORT, crop=[SIZE, SIZE], **bilinear
            )
        mirror = fn.random.coin_flip() if workload in RANDOM_CROP else 0
        return fn.crop_mirror_normalize(
            x, mean=MEAN, std=STD, mirror=mirror, dtype=types.FLOAT, output_layout="CHW"
        ), y

    batches = run(rows, RECORD_BATCH) if workload.startswith("records") else run(images, BATCH)
    return f"dali {nvidia.dali.__version__}", batches
