#!/usr/bin/env python3
"""What Ray costs on this machine's own cores, as a Markdown table. It cannot show scaling.

PHOTOS is any folder with JPEGs under it. It runs in the engines' environment, and in a network namespace that
has only loopback, which takes root.
"""

import argparse
import functools
import itertools
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from common import BATCH, BUILD, MEAN, ROOT, SHORT, SIZE, STD, jpegs_under, random_box
from environments import TOOLS, python_with

CLASSES, QUALITY = 10, 90
CORES = len(os.sched_getaffinity(0))
ROWS_PER_SHARD = 1500


class Timing(NamedTuple):
    rate: float  # Rows a second.
    cpu: float  # This process's seconds for each row, in all its threads.


def make_dataset(photos: list[Path], folder: Path, rows: int) -> Path:
    """Links keep it small on disk, and in the page cache for every peer alike."""
    copies = [
        Path(shutil.copyfile(photo, folder / f"{number}.jpg")) for number, photo in enumerate(photos[:rows])
    ]
    for number, photo in zip(range(rows), itertools.cycle(copies)):
        link = folder / "data" / f"class{number % CLASSES}" / f"{number:07}.jpg"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(photo)
    return folder / "data"


def time_batches(batches: Iterable[Any], seconds: float) -> Timing:
    """From a batch's arrival, once whatever was ready beforehand has been used up, to another's."""
    items = iter(batches)
    next(items)
    began = time.perf_counter()
    while time.perf_counter() - began < seconds / 3:
        next(items)
    began, cpu, rows = time.perf_counter(), time.process_time(), 0
    while time.perf_counter() - began < seconds:
        rows += len(next(items)[0])
    return Timing(rows / (time.perf_counter() - began), (time.process_time() - cpu) / rows)


def time_call(call: Callable[[], object], rows: int) -> Timing:
    began, cpu = time.perf_counter(), time.process_time()
    call()
    return Timing(rows / (time.perf_counter() - began), (time.process_time() - cpu) / rows)


def in_turns(runs: dict[str, Callable[[], Timing]], repeats: int) -> dict[str, Timing]:
    """The medians."""
    rounds = [[run() for run in runs.values()] for _ in range(repeats)]
    return {
        name: Timing(*map(statistics.median, zip(*timings, strict=True)))
        for name, timings in zip(runs, zip(*rounds, strict=True), strict=True)
    }


def train(folder: Path, as_bytes: bool) -> Any:
    """The ready job without its cache, so that every row is decoded. As bytes, it leaves out `normalize`."""
    import feedline

    job = feedline.load(ROOT / "configs/imagenet_train.yaml", {"source.image_folder.path": folder}).to_json()
    del job["cache"]
    stages = [stage for stage in job["stages"] if not (as_bytes and "normalize" in stage)]
    return feedline.load({**job, "stages": [*stages, {"repeat": {"count": -1}}]})


def ray_data(folder: Path, as_bytes: bool) -> Iterator[Any]:
    """Its own reader of images, and then the same steps with OpenCV, which is faster at them than Pillow."""
    import numpy as np
    import ray

    def augment(row: dict[str, Any]) -> dict[str, Any]:
        import cv2

        image = row["image"]
        image = cv2.resize(image[random_box(*image.shape[:2])], (SIZE, SIZE))
        image = (image[:, ::-1] if np.random.rand() < 0.5 else image).transpose(2, 0, 1)
        if not as_bytes:
            mean, std = (np.array(each, np.float32)[:, None, None] for each in (MEAN, STD))
            image = (image - mean) / std
        return {"image": np.ascontiguousarray(image)}

    data = ray.data.read_images(str(folder), mode="RGB", shuffle="files").map(augment)
    while True:
        yield from ((batch["image"],) for batch in data.iter_batches(batch_size=BATCH))


def time_remote(data: Any, seconds: float) -> Timing:
    import feedline

    there = feedline.ray.remote(data, CORES)
    try:
        return time_batches(there, seconds)
    finally:
        there.close()


def time_ray_data(folder: Path, as_bytes: bool, rows: int) -> Timing:
    """Over one whole pass after its first batch, since it delivers in bursts."""
    batches = ray_data(folder, as_bytes)
    next(batches)
    return time_call(
        lambda: sum(1 for _ in itertools.islice(batches, rows // BATCH - 1)), (rows // BATCH - 1) * BATCH
    )


def report_training(folder: Path, rows: int, seconds: float, repeats: int) -> None:
    for as_bytes in (True, False):
        data = functools.partial(train, folder, as_bytes)
        runs: dict[str, Callable[[], Timing]] = {
            "local": lambda data=data: time_batches(data(), seconds),  # type: ignore[misc]
            "remote": lambda data=data: time_remote(data(), seconds),  # type: ignore[misc]
        }
        local, remote = in_turns(runs, repeats).values()
        peer = time_ray_data(folder, as_bytes, rows)
        name = f"`train` as {'uint8' if as_bytes else 'float32'}"
        print(
            f"| {name}, images/s | {remote.rate:,.0f} | Local: {local.rate:,.0f} "
            f"| {remote.rate / local.rate:.0%} |\n"
            f"| | | Ray Data: {peer.rate:,.0f} | {remote.rate / peer.rate:.1f}× |\n"
            f"| The trainer's CPU for a row | {remote.cpu * 1e6:.0f} µs | Local: {local.cpu * 1e6:,.0f} µs "
            f"| {remote.cpu / local.cpu:.1%} |",
            flush=True,
        )


def report_preprocessing(folder: Path, rows: int, repeats: int) -> None:
    import feedline

    stages = ["decode", {"resize": {"size": SHORT, "antialias": True}}, {"encode_jpeg": {"quality": QUALITY}}]
    out, shards = folder.with_name("out"), max(rows // ROWS_PER_SHARD // CORES, 1) * CORES

    def save(executor: Any) -> Timing:
        shutil.rmtree(out, ignore_errors=True)
        data = feedline.load({"source": {"image_folder": folder}, "stages": stages})
        return time_call(lambda: data.save(out / "train", shards, executor=executor), rows)

    executor = feedline.ray.executor()
    list(executor.map(time.sleep, [0.5] * CORES))  # Ray starts its processes.
    local, tasks = in_turns({"local": lambda: save(None), "tasks": lambda: save(executor)}, repeats).values()
    sizes = [
        sum(file.stat().st_size for file in each.rglob("*") if file.is_file()) / rows
        for each in (folder, out)
    ]
    print(
        f"| Preprocessing, images/s | {tasks.rate:,.0f} | One process: {local.rate:,.0f} "
        f"| {tasks.rate / local.rate:.0%} |\n\n"
        f"An image has {sizes[0]:,.0f} bytes, and {sizes[1]:,.0f} once written.",
        flush=True,
    )


def measure(options: argparse.Namespace, photos: list[Path]) -> None:
    sys.path += [str(BUILD / "python"), str(ROOT / "tests")]
    from support.network import only_network
    from support.ray_cluster import Cluster

    with only_network().entered(), tempfile.TemporaryDirectory() as scratch:
        folder = make_dataset(photos, Path(scratch), options.rows)
        paths = os.pathsep.join([str(BUILD / "python"), str(ROOT / "bench")])
        cluster = Cluster(head_cpus=CORES, memory=2 << 30, PYTHONPATH=paths)
        try:
            print("| | On Ray | Against | Ratio |\n|---|---|---|---|")
            if options.only != "preprocessing":
                report_training(folder, options.rows, options.seconds, options.repeats)
            if options.only != "training":
                report_preprocessing(folder, options.rows, options.repeats)
        finally:
            cluster.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, metavar="PHOTOS")
    parser.add_argument("--rows", type=int, default=6000, help="the photographs are repeated to make so many")
    parser.add_argument("--seconds", type=float, default=4, help="of each timing of `train`")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["training", "preprocessing"])
    options = parser.parse_args()
    if not (photos := jpegs_under(options.photos)):
        parser.error(f"there are no JPEGs under {options.photos}")
    if Path(sys.prefix) != TOOLS / "engines":
        python = str(python_with("engines", TOOLS))
        os.execv(python, [python, *sys.argv])
    # That environment is installed uncompiled.
    sys.pycache_prefix = os.environ["PYTHONPYCACHEPREFIX"] = str(TOOLS / "engines" / "bytecode")
    measure(options, photos)


if __name__ == "__main__":
    main()
