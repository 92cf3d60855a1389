"""Small tables of numbers as a source, and what a job makes of them."""

import numpy as np

from support.tfrecords import write_examples


def table(feedline, rows, name="table", compression=None):
    """A TFRecord source of these dicts."""
    return {"tfrecord": {"files": write_examples(feedline.folder / name, rows, compression)}}


def numbers(feedline, values, name="numbers", column="x"):
    return table(feedline, [{column: value} for value in values], name)


def values(feedline, job, epochs=1, column="x"):
    """A column of single numbers, as one list for each epoch."""
    stages = [*job.get("stages", []), {"batch": 10**6}]
    batches = feedline.items({**job, "stages": stages}, "--epochs", epochs).get(column, [])
    return [np.ravel(batch).tolist() for batch in batches]


def listed(**columns):
    """A source with these values, which names no file and so is the same job on every machine."""
    return {"file_list": {"root": "/", "columns": {name: {"values": list(v)} for name, v in columns.items()}}}
