"""The scene of scenes.py with every kind of annotation, as records and the stages that read them."""

import numpy as np

from support.images import encode
from support.scenes import BOXES, COLOURS, HEIGHT, LABELS, WIDTH, palette_png, scene_mask
from support.tfrecords import write_examples

# Each object has a left point, a right one, and one that nobody marked.
ANNOTATE = {
    "annotate": {
        "masks": "mask",
        "mask_fill": 255,
        "boxes": "boxes",
        "box_labels": "labels",
        "instance_masks": "instances",
        "keypoints": "points",
        "flip_pairs": [[0, 1]],
    }
}


def points_of(boxes):
    middle = (boxes[:, 1] + boxes[:, 3]) / 2
    points = np.zeros((len(boxes), 3, 3), np.float32)
    points[:, 0] = np.stack([boxes[:, 0] + 4, middle, np.full(len(boxes), 2)], -1)
    points[:, 1] = np.stack([boxes[:, 2] - 4, middle, np.full(len(boxes), 1)], -1)
    return points


def record(objects=3, **changes):
    mask = scene_mask(objects)
    return {
        "image": encode(COLOURS[mask], "PNG"),
        "mask": palette_png(mask),
        "boxes": BOXES[:objects],
        "labels": LABELS[:objects],
        "instances": np.uint8(mask == LABELS[:objects, None, None]).tobytes(),
        "points": points_of(BOXES[:objects]),
        **changes,
    }


def shaping(height=HEIGHT, width=WIDTH):
    shapes = {"boxes": [-1, 4], "instances": [-1, height, width], "points": [-1, 3, 3]}
    return [{"reshape": {"column": column, "shape": shape}} for column, shape in shapes.items()]


def job(feedline, rows, *stages, size=(HEIGHT, WIDTH), **keys):
    path = feedline.folder / f"scenes{len(list(feedline.folder.glob('scenes*')))}"
    source = {"tfrecord": {"files": write_examples(path, rows), "columns": list(rows[0])}}
    return {"source": source, "stages": [*shaping(*size), *stages], **keys}


def rows_of(items):
    return [dict(zip(items, values, strict=True)) for values in zip(*items.values(), strict=True)]
