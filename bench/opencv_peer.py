"""OpenCV, by itself and as the work that SPDL and Grain schedule. It does not antialias."""

import random
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

from common import (
    BATCH,
    BIAS,
    RANDOM_CROP,
    SCALE,
    SHORT,
    SIZE,
    Pipeline,
    ahead,
    center_box,
    folder_labels,
    index_batches,
    random_box,
)

Loader = Callable[[list[int]], tuple[Any, Any]]


def batch_loader(workload: str, files: list[str]) -> Loader:
    """It writes a whole batch in place, and releases the GIL for nearly all of that."""
    import cv2
    import numpy as np

    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    flags |= cv2.IMREAD_REDUCED_GRAYSCALE_8 if workload == "large" else 0  # This flag is only the scale.

    def decode(path: str) -> Any:
        return cv2.imdecode(np.fromfile(path, np.uint8), flags)

    def shrink(image: Any) -> Any:
        h, w = image.shape[:2]
        return cv2.resize(image, (w * SHORT // min(h, w), h * SHORT // min(h, w)))

    def load(picks: list[int]) -> tuple[Any, Any]:
        batch = np.empty((len(picks), 3, SIZE, SIZE), np.float32)
        for out, i in zip(batch, picks, strict=True):
            image = cache[i] if cache else decode(files[i])
            if workload in RANDOM_CROP:
                image = cv2.resize(image[random_box(*image.shape[:2])], (SIZE, SIZE))
                image = cv2.flip(image, 1) if random.getrandbits(1) else image
            else:
                image = shrink(image)
                image = image[center_box(*image.shape[:2])]
            for plane, scale, bias, dst in zip(cv2.split(image), SCALE, BIAS, out, strict=True):
                cv2.addWeighted(plane, scale, plane, 0, bias, dst, cv2.CV_32F)
        return batch, labels[picks]

    cv2.setNumThreads(1)
    labels = np.array(folder_labels(files))
    cache = [shrink(decode(file)) for file in files] if workload == "cached" else []
    return load


def opencv(workload: str, files: list[str], workers: int) -> Pipeline:
    import cv2

    picks = index_batches(len(files), workload in RANDOM_CROP)
    return f"opencv {cv2.__version__}", ahead(batch_loader(workload, files), picks, workers)


def spdl(workload: str, files: list[str], workers: int) -> Pipeline:
    from spdl.pipeline import PipelineBuilder

    def batches() -> Iterator[Any]:
        with pipeline.auto_stop():
            yield from pipeline

    builder = PipelineBuilder().add_source(index_batches(len(files), workload in RANDOM_CROP))
    builder = builder.pipe(batch_loader(workload, files), concurrency=workers)
    pipeline = builder.add_sink(workers).build(num_threads=workers)
    return f"spdl {version('spdl')}", batches()


def grain(workload: str, files: list[str], workers: int) -> Pipeline:
    import grain

    rows = grain.MapDataset.range(len(files))
    rows = rows.shuffle(seed=0) if workload in RANDOM_CROP else rows
    batches = rows.repeat().batch(BATCH, batch_fn=list).map(batch_loader(workload, files))
    options = grain.ReadOptions(num_threads=workers, prefetch_buffer_size=2 * workers)
    return f"grain {grain.__version__}", iter(batches.to_iter_dataset(options))
