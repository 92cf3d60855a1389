"""Records with lists and nulls, and nested columns as Python's own lists."""

import itertools
import re

import numpy as np

from support.tfrecords import sequence_example, write_records

# Strings with zeros at either end, steps of unequal length, empty lists at each level, and absent features.
ROWS = [
    {
        "id": [0],
        "score": [0.5],
        "words": [b"a\0", b"", b"\0bc"],
        "steps": [[1], [], [2, 3]],
        "blobs": [[b"x\0"]],
    },
    {"id": [1], "score": None, "words": [], "steps": [], "blobs": [[], [b"", b"\0\0\0"], [b"yz"]]},
    {"id": [2], "score": [2.5], "words": None, "steps": [[-4, 5, 600]], "blobs": None},
    {"id": [3], "score": None, "words": [b"d" * 300], "steps": None, "blobs": []},
    {"id": [4], "score": [4.5], "words": [b"e", b"f"], "steps": [[6], [7]], "blobs": [[b"\xff"], []]},
]
FEATURE_LISTS = ("steps", "blobs")
LISTS = ["words", *FEATURE_LISTS]
OPTIONS = {"lists": LISTS, "nullable": ["score", *LISTS]}


def record(row):
    present = {name: value for name, value in row.items() if value is not None}
    context = {name: value for name, value in present.items() if name not in FEATURE_LISTS}
    return sequence_example(context, {name: present[name] for name in FEATURE_LISTS if name in present})


def nested_source(folder, rows=ROWS, name="nested", **options):
    return {"tfrecord": {"files": str(write_records(folder / name, map(record, rows))), **OPTIONS, **options}}


def divide(items, offsets):
    assert offsets.dtype == np.int64 and offsets[0] == 0 and offsets[-1] == len(items)
    return [items[start:end] for start, end in itertools.pairwise(offsets.tolist())]


def unnested(columns, is_batch=False):
    """{name: value} of {name: array}, going by the names alone. In a batch each value is a list of rows."""
    result = {}
    for name, array in columns.items():
        if re.search(r"_(offsets\d?|valid)$", name):
            continue
        levels = sorted(other for other in columns if re.fullmatch(rf"{name}_offsets\d?", other))
        value = array.tobytes() if levels and array.dtype == np.uint8 else array.tolist()
        for level in levels:
            value = divide(value, columns[level])
        valid = columns.get(f"{name}_valid")
        if valid is not None and is_batch:
            value = [one if is_valid else None for one, is_valid in zip(value, valid, strict=True)]
        result[name] = value if valid is None or is_batch or valid else None
    return result


def rows_in(batch):
    columns = unnested(batch, is_batch=True)
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def delivered(feedline, job, *arguments, is_batch=False):
    """The job's rows, in the form of ROWS."""
    columns = feedline.items(job, *arguments)
    items = [dict(zip(columns, arrays, strict=True)) for arrays in zip(*columns.values(), strict=True)]
    return [row for item in items for row in (rows_in(item) if is_batch else [unnested(item)])]
