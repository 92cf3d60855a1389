"""What the benchmarks and their peers share."""

import atexit
import itertools
import json
import math
import os
import random
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("FEEDLINE_BUILD", ROOT / "build")).resolve()
FEEDLINE, CACHE_ADMIN = BUILD / "bin" / "feedline", BUILD / "bin" / "cache_admin"

# Each workload's files, within the corpus.
INPUTS = {
    "train": "jpeg/*/*",
    "train_tfrecord": "tfrecord/*",
    "eval": "jpeg/*/*",
    "cached": "jpeg/*/*",
    "hits": "jpeg/*/*",
    "records": "records/*",
    "records_shuffled": "records/*",
    "records_gzip": "records_gzip/*",
    "png": "png/*/*",
    "tiny": "tiny/*/*",
    "large": "large/*/*",
    "recipe": "jpeg/*/*",
    "dino": "jpeg/*/*",
}
RANDOM_CROP = ("train", "train_tfrecord", "cached")
BATCH, RECORD_BATCH, SHUFFLE_BUFFER = 64, 1024, 10_000
SIZE, SHORT = 224, 256
AREA, RATIO = (0.08, 1.0), (3 / 4, 4 / 3)
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
SCALE, BIAS = [1 / s for s in STD], [-m / s for m, s in zip(MEAN, STD, strict=True)]

Pipeline = tuple[str, Iterator[Any]]  # version, endless (samples, labels, ...) batches


def jpegs_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))


def job_command(folder: Path, job: object, *arguments: object, verb: str = "run") -> list[str]:
    """The job goes into a new file in `folder`."""
    with tempfile.NamedTemporaryFile("w", suffix=".json", dir=folder, delete=False) as file:
        json.dump(job, file)
    return [str(FEEDLINE), verb, file.name, *map(str, arguments)]


def start_server(admin: Path = CACHE_ADMIN) -> int:
    """Until exit. Holding a TCP port keeps its number, which only names the server, for this process."""
    holder = socket.create_server(("127.0.0.1", 0))
    os.environ["MS_CACHE_PORT"] = port = str(holder.getsockname()[1])
    subprocess.run([admin, "--start", "-p", port], check=True, stdout=subprocess.DEVNULL)
    atexit.register(holder.close)
    atexit.register(lambda: subprocess.check_output([admin, "--stop", "-p", port]))
    return int(port)


def folder_labels(files: list[str]) -> list[int]:
    names = [Path(file).parent.name for file in files]
    classes = sorted(set(names))
    return [classes.index(name) for name in names]


def index_batches(count: int, shuffle: bool) -> Iterator[list[int]]:
    """Endless epochs, so that no peer pays for an epoch boundary of this small corpus."""
    epochs = (random.sample(range(count), count) if shuffle else range(count) for _ in itertools.count())
    stream = itertools.chain.from_iterable(epochs)
    while True:
        yield list(itertools.islice(stream, BATCH))


def random_box(height: int, width: int) -> tuple[slice, slice]:
    """RandomResizedCrop's rule: ten tries, then the largest centered box of an allowed ratio."""
    for _ in range(10):
        area = height * width * random.uniform(*AREA)
        ratio = math.exp(random.uniform(*map(math.log, RATIO)))
        h, w = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
        if 0 < h <= height and 0 < w <= width:
            y, x = random.randint(0, height - h), random.randint(0, width - w)
            return slice(y, y + h), slice(x, x + w)
    h, w = min(height, round(width / RATIO[0])), min(width, round(height * RATIO[1]))
    return center_box(height, width, h, w)


def center_box(height: int, width: int, h: int = SIZE, w: int = SIZE) -> tuple[slice, slice]:
    y, x = (height - h) // 2, (width - w) // 2
    return slice(y, y + h), slice(x, x + w)


def ahead(work: Callable[[Any], Any], items: Iterator[Any], workers: int) -> Iterator[Any]:
    """map() on threads, with two results in flight for each."""
    pool = ThreadPoolExecutor(workers)
    jobs = (pool.submit(work, item) for item in items)
    pending = list(itertools.islice(jobs, 2 * workers))
    for job in jobs:
        pending.append(job)
        yield pending.pop(0).result()
