"""The formats of containers.py. Importing this needs only the standard library."""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from common import Pipeline, job_command
from environments import BENCH, python_with
from mindspore_peer import mindspore
from parquet_peers import datasets_loader
from tar_peers import dali_archives, webdataset_loader

SHARDS = 4


class Peer(NamedTuple):
    build: Callable[[list[str], int], Pipeline]  # Of the files and the workers. It runs `train` without end.
    environment: str  # Of environments.py.


class Format(NamedTuple):
    # From an image folder, into an empty one. The third is --tools.
    write: Callable[[Path, Path, Path], None]
    files: str  # A pattern within that.
    source: Callable[[list[str]], dict[str, Any]]  # Of those files, with the image as its first column.
    peers: dict[str, Peer]
    share: float = 0.9  # The target: of feedline's speed on the image folder,
    lead: int | None = 3  # and times the fastest peer's.


def written_by_feedline(output: str, photos: Path, out: Path, tools: Path) -> None:
    job = {
        "source": {"image_folder": str(photos)},
        "shuffle": True,
        "output": {output: {"path": str(out / "train"), "shards": SHARDS}},
    }
    subprocess.run(job_command(out.parent, job), check=True, capture_output=True)


def written_by_pyarrow(layout: str, photos: Path, out: Path, tools: Path) -> None:
    command = [python_with("engines", tools), BENCH / "parquet_peers.py", photos, out, SHARDS, layout]
    subprocess.run(list(map(str, command)), check=True)


def parquet_source(files: list[str]) -> dict[str, Any]:
    return {"parquet": {"files": files}}


FORMATS = {
    "tar": Format(
        partial(written_by_feedline, "webdataset"),
        "*.tar",
        lambda files: {"webdataset": {"files": files}},
        {"webdataset": Peer(webdataset_loader, "engines"), "dali": Peer(dali_archives, "dali")},
    ),
    "plain Parquet": Format(
        partial(written_by_pyarrow, "plain"),
        "*.parquet",
        parquet_source,
        {"datasets": Peer(datasets_loader, "engines")},
    ),
    "default Parquet": Format(
        partial(written_by_pyarrow, "defaults"), "*.parquet", parquet_source, {}, 0.8, None
    ),
    "MindRecord": Format(
        partial(written_by_feedline, "mindrecord"),
        "train?",
        lambda files: {"mindrecord": {"files": files}},
        {"MindDataset": Peer(partial(mindspore, "train_mindrecord"), "engines")},
    ),
}
