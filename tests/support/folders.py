"""Image folders to run jobs on."""

import numpy as np
from PIL import Image

GREY_STEP = 4


def put_image(path, grey=0, size=(6, 4)):
    """A PNG of one grey level, whatever its name says."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (grey,) * 3).save(path, "PNG")
    return path


def numbered_folder(folder, count, bad=()):
    """A source whose row N is `folder/class/NNNN.png`, of grey level N * GREY_STEP or cut short if bad."""
    for number in range(count):
        path = put_image(folder / "class" / f"{number:04}.png", number * GREY_STEP % 256)
        if number in bad:
            path.write_bytes(path.read_bytes()[:50])
    return {"image_folder": {"path": folder, "class_indexing": {"class": 0}, "with_index": True}}


def indices(feedline, job, *arguments, env=None):
    """The `index` of each item: a number for a row, and a list for a batch."""
    return [np.asarray(item).tolist() for item in feedline.items(job, *arguments, env=env).get("index", [])]


def class_folders(folder, classes, each=2):
    """A source with that many images in each class."""
    for name in classes:
        for number in range(each):
            put_image(folder / name / f"{folder.name}{number}.png", number)
    return {"image_folder": {"path": folder}}
