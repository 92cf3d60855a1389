"""Getting images and arrays into a job."""

import io
import json

import numpy as np
from PIL import Image

from support.tfrecords import write_examples


def encode(pixels, image_format, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, image_format, **options)
    return file.getvalue()


def noise(*shape, seed=0, dtype=np.uint8):
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max + 1, shape, dtype)


def _new_path(feedline, prefix):
    return feedline.folder / f"{prefix}{len(list(feedline.folder.glob(f'{prefix}*')))}"


def files_source(feedline, files):
    """An image folder of these files, each a Path or bytes, in this order. All are named NNNN.jpg."""
    folder = _new_path(feedline, "images")
    (folder / "class").mkdir(parents=True)
    for number, file in enumerate(files):
        content = file if isinstance(file, bytes) else file.read_bytes()
        (folder / "class" / f"{number:04}.jpg").write_bytes(content)
    return {"image_folder": {"path": folder, "class_indexing": {"class": 0}}}


def arrays_source(feedline, arrays):
    """A source whose one column, `image`, holds these arrays of one type and shape."""
    path = _new_path(feedline, "arrays")
    first = arrays[0]
    write_examples(
        path, [{"image": array.tobytes() if first.dtype == np.uint8 else array} for array in arrays]
    )
    column = {"type": first.dtype.name, "rank": first.ndim, "shape": first.shape}
    schema = path.with_suffix(".json")
    schema.write_text(json.dumps({"columns": {"image": column}}))
    return {"tfrecord": {"files": path, "schema": schema}}


def images(feedline, source, stages, **job):
    """The `image` column of what these stages deliver."""
    return feedline.items({"source": source, "stages": stages, **job})["image"]


def transformed(feedline, array, *stages):
    (result,) = images(feedline, arrays_source(feedline, [array]), stages)
    return result


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(actual, expected)
