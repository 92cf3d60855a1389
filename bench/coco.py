#!/usr/bin/env python3
"""configs/coco.yaml against torchvision v2 and Albumentations, and loading annotations against pycocotools.

Run it with the Python of `make test-engines`. Each figure comes from a process of its own. Every loader has a
worker for each core, keeps the crowds, and delivers float32 batches to Python, with no cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import coco_files
from common import BUILD, MEAN, ROOT, STD, jpegs_under

SIZE, SCALES, FILL, BATCH = 640, (0.1, 2.0), (124, 116, 104), 8
WORKERS = len(os.sched_getaffinity(0))
WARM_UP_BATCHES = 4 * WORKERS
UNIT_MEAN, UNIT_STD = ([each / 255 for each in values] for values in (MEAN, STD))


def paths_in(folder: Path) -> tuple[str, str]:
    return str(folder / "images"), str(folder / "annotations.json")


def with_feedline(folder: Path, masks: bool) -> Iterable[Any]:
    import feedline
    import yaml

    job = yaml.safe_load((ROOT / "configs" / "coco.yaml").read_text())
    images, annotations = paths_in(folder)
    job["source"]["coco"].update(images=images, annotations=annotations, masks=masks, crowds=True)
    job["stages"][-1]["batch"]["ragged"] += ["iscrowd", "masks"][: 1 + masks]
    return (batch["image"] for batch in feedline.load(job).create_dict_iterator(output_numpy=True))


def stack_images(rows: list[Any]) -> Any:
    import torch

    images, targets = zip(*rows, strict=True)
    return torch.utils.data.default_collate(images), targets


def through_data_loader(dataset: Any) -> Iterable[Any]:
    import torch

    loader = torch.utils.data.DataLoader(dataset, BATCH, True, num_workers=WORKERS, collate_fn=stack_images)
    while True:
        yield from (images.numpy() for images, _ in loader)


def with_torchvision(folder: Path, masks: bool) -> Iterable[Any]:
    import torch
    from torchvision import datasets, io, tv_tensors
    from torchvision.transforms import v2

    def load_image(id: int) -> Any:
        """Its own decoder gives uint8 tensors, for which v2 is faster than for Pillow's images."""
        return tv_tensors.Image(
            io.decode_image(f"{dataset.root}/{dataset.coco.imgs[id]['file_name']}", "RGB")
        )

    steps = [
        v2.ScaleJitter((SIZE, SIZE), SCALES, antialias=True),
        v2.RandomCrop(SIZE, pad_if_needed=True, fill={tv_tensors.Image: FILL, "others": 0}),
        v2.RandomHorizontalFlip(),
        v2.SanitizeBoundingBoxes(),
        v2.ToDtype({tv_tensors.Image: torch.float32, "others": None}, scale=True),
        v2.Normalize(UNIT_MEAN, UNIT_STD, inplace=True),
        v2.ToPureTensor(),
    ]
    dataset = datasets.CocoDetection(*paths_in(folder), transforms=v2.Compose(steps))
    dataset._load_image = load_image
    keys = ["boxes", "labels", "masks"][: 2 + masks]
    return through_data_loader(datasets.wrap_dataset_for_transforms_v2(dataset, keys))


def with_albumentations(folder: Path, masks: bool) -> Iterable[Any]:
    import albumentations as A
    import cv2
    import numpy as np
    import torch
    from pycocotools.coco import COCO

    cv2.setNumThreads(0)
    images, annotations = paths_in(folder)
    coco = COCO(annotations)
    steps = [
        A.LongestMaxSize(list(range(int(SIZE * SCALES[0]), int(SIZE * SCALES[1]) + 1, 16))),
        A.RandomCrop(SIZE, SIZE, pad_if_needed=True, fill=FILL),
        A.HorizontalFlip(),
        A.Normalize(UNIT_MEAN, UNIT_STD),
        A.ToTensorV2(),
    ]
    transform = A.Compose(steps, A.BboxParams("coco", ["labels"], min_width=1, min_height=1, clip=True))

    class Rows:
        def __len__(self) -> int:
            return len(coco.imgs)

        def __getitem__(self, id: int) -> Any:
            objects = coco.imgToAnns[id]
            row = transform(
                image=cv2.imread(f"{images}/{coco.imgs[id]['file_name']}", cv2.IMREAD_COLOR_RGB),
                bboxes=np.array([each["bbox"] for each in objects], np.float32),
                labels=[each["category_id"] for each in objects],
                **({"masks": np.stack([coco.annToMask(each) for each in objects])} if masks else {}),
            )
            return row.pop("image"), {name: torch.as_tensor(value) for name, value in row.items()}

    return through_data_loader(Rows())


LOADERS: dict[str, Callable[[Path, bool], Iterable[Any]]] = {
    "feedline": with_feedline,
    "torchvision v2": with_torchvision,
    "Albumentations": with_albumentations,
}


def speed(folder: Path, name: str, masks: bool, seconds: float) -> float:
    start = 0.0
    for number, images in enumerate(LOADERS[name](folder, masks), 1 - WARM_UP_BATCHES):
        assert (images.dtype, images.shape) == ("float32", (BATCH, 3, SIZE, SIZE))
        images.reshape(-1)[::1024].sum()  # A trainer reads every page.
        start = time.perf_counter() if number == 0 else start
        # Workers deliver in bursts, so stop after a whole round of them.
        if number > 0 and number % WORKERS == 0 and time.perf_counter() - start > seconds:
            break
    return number * BATCH / (time.perf_counter() - start)


def loading(folder: Path, name: str, masks: bool) -> tuple[float, float]:
    """Seconds, and the peak of the whole process in MiB."""
    import feedline
    from pycocotools.coco import COCO

    images, annotations = paths_in(folder)
    start = time.perf_counter()
    loaded: Any = (
        feedline.CocoDataset(images, annotations, "Objects", masks=masks)
        if name == "feedline"
        else COCO(annotations).imgs
    )
    assert len(loaded) == coco_files.IMAGES
    seconds = time.perf_counter() - start
    (peak,) = (
        line.split()[1] for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line
    )
    return seconds, int(peak) / 1024


def measured(*arguments: object) -> Any:
    variables = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "NO_ALBUMENTATIONS_UPDATE": "1"}
    command = [sys.executable, __file__, "--one", json.dumps(arguments, default=str)]
    return json.loads(subprocess.check_output(command, env=variables).splitlines()[-1])


def compare_jobs(folder: Path, photos: Path, seconds: float) -> None:
    coco_files.write_small(folder, jpegs_under(photos)[:250], copies=24)
    print(f"| Images a second, on {WORKERS} cores | {' | '.join(LOADERS)} | Against the faster |")
    print("|---|---|---|---|---|")
    for masks in (False, True):
        ours, *theirs = (measured("speed", folder, name, masks, seconds) for name in LOADERS)
        cells = " | ".join(f"{each:.0f}" for each in (ours, *theirs))
        print(
            f"| {'Boxes and masks' if masks else 'Boxes'} | {cells} | {ours / max(theirs):.2f}× |", flush=True
        )


def compare_loading(folder: Path) -> None:
    coco_files.write_large(folder)
    os.sync()
    size = (folder / "annotations.json").stat().st_size >> 20
    seconds, memory = measured("loading", folder, "pycocotools", True)
    print(f"\n| Loading {size} MiB | Seconds | Peak MiB | Share of the time | Of the memory |")
    print("|---|---|---|---|---|")
    print(f"| pycocotools | {seconds:.2f} | {memory:.0f} | | |", flush=True)
    for masks in (False, True):
        own_seconds, own_memory = measured("loading", folder, "feedline", masks)
        shares = f"{own_seconds / seconds:.2f} | {own_memory / memory:.2f}"
        name = "feedline, with masks" if masks else "feedline, boxes"
        print(f"| {name} | {own_seconds:.2f} | {own_memory:.0f} | {shares} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "photos", type=Path, nargs="?", help="a folder of JPEGs; without it, only loading is measured"
    )
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--no-loading", action="store_true")
    parser.add_argument("--one", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        what, folder, *rest = options.one
        print(
            json.dumps(speed(Path(folder), *rest) if what == "speed" else loading(Path(folder), *rest)),
            flush=True,
        )
        return
    with tempfile.TemporaryDirectory(prefix="feedline-bench-") as folder:
        if options.photos:
            compare_jobs(Path(folder, "small"), options.photos, options.seconds)
        if not options.no_loading:
            compare_loading(Path(folder, "large"))


if __name__ == "__main__":
    main()
