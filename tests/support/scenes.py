"""Pictures of coloured rectangles, whose masks and boxes can be checked from the pixels alone."""

import io

import numpy as np
from PIL import Image

COLOURS = np.uint8([[60, 60, 60], [255, 0, 0], [0, 255, 0], [0, 0, 255]])
BOXES = np.float32([[4, 6, 24, 22], [36, 4, 60, 20], [20, 30, 50, 44]])
LABELS = np.int64([1, 2, 3])
HEIGHT, WIDTH = 48, 64


def scene_mask(objects=3):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    for label, (x1, y1, x2, y2) in zip(LABELS[:objects], BOXES.astype(int), strict=False):
        mask[y1:y2, x1:x2] = label
    return mask


def palette_png(mask):
    image, file = Image.fromarray(mask), io.BytesIO()
    image.putpalette(COLOURS.tobytes())
    image.save(file, "PNG")
    return file.getvalue()


def classes_seen(image):
    """The object that each pixel mostly shows."""
    return np.where(image.max(-1) > 157, image.argmax(-1) + 1, 0)


def assert_mask_fits(image, mask, fill, fill_colour):
    """A pixel centred on an object's edge is half its colour, and one on its corner a quarter."""
    assert set(np.unique(mask)) <= {0, *LABELS, fill}
    # Nearest sampling has a coarser fixed point, so the odd pixel of a warp's rim may differ.
    is_shown = (mask != fill) & (image != fill_colour).any(-1)
    assert ((mask == fill) != (image == fill_colour).all(-1)).sum() <= 2
    image, mask = image[is_shown], mask[is_shown]
    shares = (image - image.min(-1, keepdims=True)) / 255
    for channel, label in enumerate(LABELS):
        assert (mask[shares[..., channel] > 0.6] == label).all()
        assert (mask[shares[..., channel] < 0.2] != label).all()


def assert_boxes_fit(classes, boxes, labels, slack, tight=True):
    """Every object in sight has a box around it and, if `tight`, every box is filled by its object."""
    assert boxes.dtype == np.float32 and boxes.shape == (len(labels), 4)
    assert (boxes >= 0).all() and (boxes[:, 2:] <= classes.shape[::-1]).all()
    assert (boxes[:, :2] < boxes[:, 2:]).all()
    by_label = dict(zip(labels.tolist(), boxes, strict=True))
    for label in LABELS.tolist():
        y, x = np.nonzero(classes == label)
        if len(x):
            margins = (by_label[label] - [x.min(), y.min(), x.max() + 1, y.max() + 1]) * [-1, -1, 1, 1]
            assert margins.min() >= -slack and (not tight or margins.max() <= slack)
        elif tight and label in by_label:
            assert (by_label[label][2:] - by_label[label][:2]).min() <= slack
