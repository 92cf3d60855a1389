"""One run for mindspore_libraries.py, in the libraries' environment: LIBRARY WAY PHOTOS FOLDER SECONDS.

The photographs get generated labels. The steps are those of each library's recipe for ResNet-50, YOLOv8 and
DBNet. The way "alone" calls the dataset's `__getitem__` on every core, with no loader.
"""

import itertools
import json
import multiprocessing
import os
import random
import sys
import time
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import BATCH, jpegs_under
from PIL import Image

CORES = len(os.sched_getaffinity(0))
ROWS = 2000
WARM_UP_SECONDS = 2.0


def linked(photos: Path, folder: Path, rows: int) -> Iterator[tuple[Path, random.Random]]:
    """New links to the photographs, so that no loader pays for the epochs of a small corpus."""
    if not folder.exists():
        folder.mkdir(parents=True)
        for number, photo in zip(range(rows), itertools.cycle(jpegs_under(photos))):
            (link := folder / f"{number:06}.jpg").symlink_to(photo)
            yield link, random.Random(number)


def boxes(rng: random.Random, tallest: float) -> Iterator[tuple[float, float, float, float]]:
    """Seven, as COCO has on average: left, top, width and height, as shares of the image."""
    for _ in range(7):
        width, height = rng.uniform(0.1, 0.4), rng.uniform(0.05, tallest)
        yield rng.uniform(0, 1 - width), rng.uniform(0, 1 - height), width, height


def mindcv(photos: Path, folder: Path) -> tuple[Any, int]:
    from mindcv.data import create_dataset, create_loader, create_transforms

    list(linked(photos, folder / "train" / "class", 20 * ROWS))
    data = create_dataset("imagenet", str(folder), "train", shuffle=True, num_parallel_workers=CORES)
    transform = create_transforms("imagenet", is_training=True, image_resize=224, hflip=0.5)
    options = {"drop_remainder": True, "is_training": True, "num_parallel_workers": CORES}
    return create_loader(data, BATCH, transform=transform, **options), BATCH


def mindyolo(photos: Path, folder: Path) -> tuple[Any, int]:
    from mindyolo.data import COCODataset, create_loader

    (folder / "labels").mkdir(exist_ok=True)
    for link, rng in linked(photos, folder / "images", ROWS):
        lines = [f"{rng.randrange(80)} {x + w / 2} {y + h / 2} {w} {h}" for x, y, w, h in boxes(rng, 0.4)]
        (folder / "labels" / f"{link.stem}.txt").write_text("\n".join(lines))
    steps: dict[str, dict[str, Any]] = {
        "mosaic": {"prob": 1.0},
        "resample_segments": {},
        "random_perspective": {"prob": 1.0, "degrees": 0.0, "translate": 0.1, "scale": 0.5, "shear": 0.0},
        "albumentations": {},
        "hsv_augment": {"prob": 1.0, "hgain": 0.015, "sgain": 0.7, "vgain": 0.4},
        "fliplr": {"prob": 0.5},
        "label_norm": {"xyxy2xywh_": True},
        "label_pad": {"padding_size": 160, "padding_value": -1},
        "image_norm": {"scale": 255.0},
        "image_transpose": {"bgr2rgb": True, "hwc2chw": True},
    }
    listed, batch = [{"func_name": name, **each} for name, each in steps.items()], 16
    data = COCODataset(str(folder / "images"), 640, listed, is_training=True, augment=True, batch_size=batch)
    columns = data.column_names_getitem, data.column_names_collate
    options = {"num_parallel_workers": CORES, "drop_remainder": True, "python_multiprocessing": True}
    return create_loader(data, data.train_collate_fn, *columns, batch, epoch_size=10, **options), batch


def mindocr(photos: Path, folder: Path) -> tuple[Any, int]:
    # One of its models needs a part of MindSpore that is gone, and its data package imports them all.
    missing = sys.modules["mindocr.models.utils.abinet_layers"] = types.ModuleType("abinet_layers")
    vars(missing).update(__file__=__file__, __getattr__=lambda name: object)
    from mindocr.data import build_dataset

    for link, rng in linked(photos, folder / "images", ROWS):
        across, down = Image.open(link).size
        corners = [[(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h in boxes(rng, 0.1)]
        words = [
            {"transcription": "word", "points": [[int(x * across), int(y * down)] for x, y in each]}
            for each in corners
        ]
        with open(folder / "labels.txt", "a") as labels:
            print(link.name, json.dumps(words), sep="\t", file=labels)
    steps = {
        "DecodeImage": {"img_mode": "RGB", "to_float32": False},
        "DetLabelEncode": None,
        "RandomColorAdjust": {"brightness": 0.1255, "saturation": 0.5},
        "RandomHorizontalFlip": {"p": 0.5},
        "RandomRotate": {"degrees": [-10, 10], "expand_canvas": False, "p": 1.0},
        "RandomScale": {"scale_range": [0.5, 3.0], "p": 1.0},
        "RandomCropWithBBox": {"max_tries": 10, "min_crop_ratio": 0.1, "crop_size": [640, 640], "p": 1.0},
        "ValidatePolygons": None,
        "ShrinkBinaryMap": {"min_text_size": 8, "shrink_ratio": 0.4},
        "BorderMap": {"shrink_ratio": 0.4, "thresh_min": 0.3, "thresh_max": 0.7},
        "NormalizeImage": {"bgr_to_rgb": False, "is_hwc": True, "mean": "imagenet", "std": "imagenet"},
        "ToCHWImage": None,
    }
    dataset = {
        "type": "DetDataset",
        "dataset_root": str(folder),
        "data_dir": "images",
        "label_file": "labels.txt",
        "transform_pipeline": [{name: each} for name, each in steps.items()],
        "output_columns": ["image", "binary_map", "mask", "thresh_map", "thresh_mask"],
    }
    return build_dataset(
        dataset, {"shuffle": True, "batch_size": 10, "num_workers": CORES}, is_train=True
    ), 10


def rate(items: Iterator[Any], seconds: float) -> float:
    """Items a second. The warm-up begins at the first, and uses up what has been made ahead."""
    next(items)
    for duration in WARM_UP_SECONDS, seconds:
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < duration:
            next(items)
            count += 1
    return count / elapsed


def rate_alone(loader: Any, seconds: float) -> float:
    import cv2

    while loader.children:
        loader = loader.children[0]

    def work() -> None:
        cv2.setNumThreads(0)
        rates.put(rate((loader.source[random.randrange(ROWS)] for _ in itertools.count()), seconds))

    context = multiprocessing.get_context("fork")
    rates = context.SimpleQueue()
    for _ in range(CORES):
        context.Process(target=work).start()
    return float(sum(rates.get() for _ in range(CORES)))


def main(library: str, way: str, photos: str, folder: str, seconds: str) -> None:
    if way != "plain":
        import feedline

        feedline.patch_mindspore()
    make = {"mindcv": mindcv, "mindyolo": mindyolo, "mindocr": mindocr}[library]
    loader, batch = make(Path(photos), Path(folder))
    if way == "alone":
        print(rate_alone(loader, float(seconds)))
    else:
        epochs = loader.create_tuple_iterator()
        print(batch * rate((each for _ in itertools.count() for each in epochs), float(seconds)))


if __name__ == "__main__":
    main(*sys.argv[1:])
