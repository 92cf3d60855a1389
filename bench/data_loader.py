#!/usr/bin/env python3
"""feedline.torch.DataLoader against torch's, on the same Dataset objects and cores.

Run it with the Python of `make test-engines`. For speed each loader gets its best number of workers, and
for memory one for each core.
"""

import argparse
import json
import os
import select
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import BATCH, BUILD, MEAN, SIZE, STD, jpegs_under

WARM_UP_BATCHES = 6


class Rows:
    def __init__(self, make: Callable[[int], Any]) -> None:
        self.make = make

    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> Any:
        return self.make(index), index


def training_transform() -> Any:
    from torchvision import transforms

    normalize = transforms.Normalize([each / 255 for each in MEAN], [each / 255 for each in STD])
    steps = [transforms.RandomResizedCrop(SIZE), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    return transforms.Compose([*steps, normalize])


def image_folder(photos: Path, transform: Any = None) -> Any:
    from torchvision import datasets

    folder = datasets.ImageFolder(photos, transform or training_transform())
    folder.samples *= 400  # No loader should pay for the epochs of a small corpus.
    return folder


def rand_augment(photos: Path) -> Any:
    from timm.data import create_transform

    recipe = {
        "auto_augment": "rand-m9-mstd0.5-inc1",
        "interpolation": "bicubic",
        "re_prob": 0.25,
        "re_mode": "pixel",
    }
    return image_folder(photos, create_transform(SIZE, is_training=True, **recipe))


def pillow(photos: Path) -> Any:
    from PIL import Image

    files, transform = jpegs_under(photos), training_transform()
    return Rows(lambda index: transform(Image.open(files[index % len(files)]).convert("RGB")))


def pure_python(photos: Path) -> Any:
    def spin(index: int) -> int:
        end = time.thread_time() + 0.01
        while time.thread_time() < end:
            sum(range(200))
        return index

    return Rows(spin)


def large_arrays(photos: Path) -> Any:
    import numpy as np

    array = np.ones((3, SIZE, SIZE), np.float32)
    return Rows(lambda index: array)


def small_rows(photos: Path) -> Any:
    import torch

    table = torch.rand(1000, 32)
    return Rows(lambda index: table[index % 1000])


WORKLOADS = {
    each.__name__: each
    for each in (image_folder, rand_augment, pillow, pure_python, large_arrays, small_rows)
}


def run(photos: Path, workload: str, library: str, workers: int, seconds: float) -> None:
    import feedline.torch
    import torch

    kind = feedline.torch.DataLoader if library == "feedline" else torch.utils.data.DataLoader
    size = 8 if workload == "pure_python" else BATCH
    dataset, start, samples = WORKLOADS[workload](photos), 0.0, 0
    loader: Any = kind(dataset, size, shuffle=True, num_workers=workers, persistent_workers=workers > 0)
    number = 0
    while True:
        for values, labels in loader:
            values.numpy().reshape(-1)[::1024].sum()  # A trainer reads every page.
            number += 1
            samples += len(labels)
            if number == WARM_UP_BATCHES * max(workers, 1):
                start, samples = time.perf_counter(), 0
            # Workers deliver in bursts, so stop after a whole round of them.
            elif (
                start and number % max(workers, 1) == 0 and (elapsed := time.perf_counter() - start) > seconds
            ):
                print(json.dumps(samples / elapsed), flush=True)
                return


def kilobytes(path: Path) -> dict[str, int]:
    fields = (line.split() for line in path.read_text().splitlines() if line.endswith("kB"))
    return {name.rstrip(":"): int(size) for name, size, _ in fields}


def private_kilobytes(process: int) -> int:
    """Of it and its descendants, without files and shared memory."""
    try:
        children = "".join(path.read_text() for path in Path(f"/proc/{process}/task").glob("*/children"))
        own = kilobytes(Path(f"/proc/{process}/smaps_rollup")).get("Pss_Anon", 0)
    except OSError:
        return 0
    return own + sum(private_kilobytes(int(child)) for child in children.split())


def command(options: argparse.Namespace, *arguments: object) -> list[str]:
    own = [__file__, options.photos, "--seconds", options.seconds, "--run", *arguments]
    return [sys.executable, "-W", "ignore", *map(str, own)]


def speed(options: argparse.Namespace, *arguments: object) -> float:
    return float(subprocess.check_output(command(options, *arguments)))


def peak_megabytes(options: argparse.Namespace, *arguments: object) -> float:
    """In a run of its own, since looking slows it. A batch on its way may be mapped by no process."""

    def shared() -> int:
        return kilobytes(Path("/proc/meminfo"))["Shmem"]

    before, peak = shared(), 0
    with subprocess.Popen(command(options, *arguments), stdout=subprocess.PIPE) as process:
        assert process.stdout
        # Until it reports. Python's exit writes to every object, and so copies what the workers share.
        while not select.select([process.stdout], [], [], 0.02)[0]:
            peak = max(peak, private_kilobytes(process.pid) + shared() - before)
    return peak / 1024


def compare(options: argparse.Namespace, workload: str) -> str:
    cores = len(os.sched_getaffinity(0))
    counts = [0, cores] if workload in ("large_arrays", "small_rows") else [cores, 2 * cores]
    best = [
        (workload, library, max(counts, key=lambda count: speed(options, workload, library, count)))
        for library in ("feedline", "torch")
    ]
    rounds = [[speed(options, *each) for each in best] for _ in range(options.rounds)]
    ratios = [ours / theirs for ours, theirs in rounds]
    speeds = [
        f"{statistics.median(each):,.0f} ({how[2]})"
        for each, how in zip(zip(*rounds, strict=True), best, strict=True)
    ]
    memory = " against ".join(f"{peak_megabytes(options, *each[:2], cores):,.0f}" for each in best)
    ratio = f"**{statistics.median(ratios):.2f}×** | {min(ratios):.2f} to {max(ratios):.2f}"
    return f"| `{workload}` | {' | '.join(speeds)} | {ratio} | {memory} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="an image folder of JPEG photographs")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--run", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        return run(options.photos, options.run[0], options.run[1], int(options.run[2]), options.seconds)
    os.environ["PYTHONPATH"] = str(BUILD / "python")
    print("| Workload | feedline (workers) | torch (workers) | Ratio | By round | Peak MB |")
    print("|---|--:|--:|--:|---|--:|")
    for workload in options.workloads:
        print(compare(options, workload), flush=True)


if __name__ == "__main__":
    main()
