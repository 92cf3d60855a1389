"""feedline as one of the peers: the ready jobs through the C API, timed by the same loop as the others."""

import ctypes
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import BUILD, ROOT, SHORT, SHUFFLE_BUFFER, Pipeline, start_server

FL_END, FL_STAT_SAMPLES = 1, 0

HITS = """\
source: {image_folder: {}}
shuffle: true
stages:
  - decode
  - resize: {size: 256, antialias: true}
  - center_crop: 224
  - cache
  - batch: 64
"""
RECORDS = """\
source: {tfrecord: {}}
stages:
  - batch: 1024
"""
TINY = """\
source: {image_folder: {}}
shuffle: true
stages:
  - decode
  - cache
  - random_crop: {size: 32, padding: 4}
  - random_horizontal_flip
  - normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  - hwc2chw
  - batch: 64
"""
READY_JOBS = {
    "train": "imagenet_train",
    "train_tfrecord": "imagenet_tfrecord",
    "eval": "imagenet_eval",
    "png": "imagenet_eval",
    "large": "imagenet_eval",
    "cached": "imagenet_train_cached",
    "recipe": "imagenet_trivial_augment",
    "dino": "dino_multi_crop",
}


Edit = tuple[str, str]
Setting = tuple[str, str | Path]
WINDOW = f"shuffle: {{buffer_size: {SHUFFLE_BUFFER}}}"
EDITS = {
    "large": ("- decode\n", f"- decode: {{min_size: {SHORT}}}\n"),
    "records_shuffled": ("stages:\n", f"stages:\n  - {WINDOW}\n"),
}
NO_ANTIALIAS = ("size: 224, antialias: true", "size: 224")
WHOLE_SHUFFLE = (WINDOW, "shuffle")


def edited(text: str, edit: Edit | None) -> str:
    if edit and edit[0] not in text:
        raise ValueError(f"the job has no {edit[0]!r}")
    return text.replace(*edit) if edit else text


def job_text(workload: str) -> str:
    if workload in READY_JOBS:
        text = (ROOT / "configs" / f"{READY_JOBS[workload]}.yaml").read_text()
        text = text.replace("cache: auto\n", "")  # The peers decode in every epoch.
    else:
        text = {"hits": HITS, "tiny": TINY}.get(workload, RECORDS)
    return edited(text, EDITS.get(workload))


def batches(library: ctypes.CDLL, text: str, setting: Setting, workers: int, epochs: int) -> Iterator[Any]:
    """Each batch stands in as a range of its length, and is held until the next is asked for."""
    job, iterator, batch = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    error = ctypes.create_string_buffer(2048)

    def check(status: int) -> int:
        if status < 0:
            raise RuntimeError(error.value.decode())
        return status

    check(library.fl_job_parse(text.encode(), ctypes.byref(job), error))
    check(library.fl_job_set(job, setting[0].encode(), os.fsencode(setting[1]), error))
    library.fl_job_set_workers(job, workers)
    library.fl_job_set_epochs(job, ctypes.c_int64(epochs))
    check(library.fl_iterator_create(job, ctypes.byref(iterator), error))
    library.fl_job_free(job)
    try:
        delivered = 0
        while check(library.fl_iterator_next(iterator, ctypes.byref(batch), error)) != FL_END:
            earlier, delivered = delivered, library.fl_iterator_statistic(iterator, FL_STAT_SAMPLES)
            yield (range(delivered - earlier),)
            library.fl_batch_release(batch)
    finally:
        library.fl_iterator_free(iterator)


def load_library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(BUILD / "lib" / "libfeedline.so"))
    library.fl_version.restype = ctypes.c_char_p
    library.fl_iterator_statistic.restype = ctypes.c_int64
    return library


def endless(library: ctypes.CDLL, text: str, setting: Setting, workers: int) -> Pipeline:
    """Like the peers, it runs one endless epoch of full batches."""
    text = edited(text, ("  - batch:", "  - repeat\n  - batch:"))
    return f"feedline {library.fl_version().decode()}", batches(library, text, setting, workers, epochs=1)


def feedline_on(source: dict[str, Any], workers: int) -> Pipeline:
    """`train` from another source."""
    return endless(load_library(), job_text("train"), ("source", json.dumps(source)), workers)


def feedline(workload: str, files: list[str], workers: int, edit: Edit | None = None) -> Pipeline:
    library = load_library()
    text, folder = edited(job_text(workload), edit), Path(files[0]).parent
    setting = ("source.image_folder.path", folder.parent)
    if "record" in workload:
        setting = ("source.tfrecord.files", folder / "*")
    if workload in ("cached", "hits", "tiny"):
        start_server()
        for _ in batches(library, text, setting, workers, epochs=1):
            pass
    return endless(library, text, setting, workers)
