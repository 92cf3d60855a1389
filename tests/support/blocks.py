"""Compressed files of many blocks that are quick to make, and the rows that a job takes from them."""

import gzip

import numpy as np

from support.tfrecords import example, frame


def sorted_classes(folder, classes, each, size=16000, files=4, name="part", is_compressed=True):
    """A source of so many classes, in order, with `each` records of about `size` bytes."""
    labels = np.repeat(range(classes), each).tolist()
    records = [frame(example({"label": label, "pad": bytes(size)})) for label in range(classes)]
    if is_compressed:
        records = [gzip.compress(record, mtime=0) for record in records]
    for number, part in enumerate(np.array_split(labels, files)):
        content = b"".join(records[label] for label in part)
        # A state holds each file's size, which must not depend on the compressor.
        (folder / f"{name}-{number}").write_bytes(content.ljust(len(part) * 200, b"\0"))
    return {"tfrecord": {"files": f"{name}-*", "columns": ["label"], "with_index": True}}


def column(feedline, job, *arguments, name="index", env=None):
    """Its values in all the job's items, as one list."""
    items = feedline.items(job, *arguments, env=env).get(name, [])
    return [value for item in items for value in np.ravel(item).tolist()]
