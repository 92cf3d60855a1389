#!/usr/bin/env python3
"""Measure how well compressed data is shuffled and at what cost, and print Markdown tables.

The data is sorted into 100 classes, in rows of 16 KB. It is written under TMPDIR.
Costs are CPU seconds, the least of three runs, with the files indexed.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import job_command

ROWS, ROW_BYTES, CLASSES, BATCH, RANKS = 20_000, 16_000, 100, 256, 8
REPEATS = 3
Job = dict[str, Any]


def run(folder: Path, job: Job, *arguments: object) -> tuple[float, float]:
    """Its CPU seconds, and its peak memory in MiB."""
    process = subprocess.Popen(job_command(folder, job, *arguments), cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"this job failed: {job}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write(folder: Path, files: int) -> None:
    """A random start in each row keeps the inflater from running idle."""
    values = np.lib.format.open_memmap(folder / "x.npy", "w+", np.uint8, (ROWS, ROW_BYTES))
    with open(folder / "x.npy", "r+b") as file:
        for row, start in enumerate(np.random.default_rng(0).integers(0, 256, (ROWS, 200), np.uint8)):
            os.pwrite(file.fileno(), start.tobytes(), values.offset + row * ROW_BYTES)
    np.save(folder / "label.npy", np.arange(ROWS) * CLASSES // ROWS)
    output = {"tfrecord": {"path": "gzip/train", "shards": files, "compression": "gzip"}}
    run(folder, {"source": {"npy": {"x": "x.npy", "label": "label.npy"}}, "output": output})


def write_parquet(folder: Path) -> None:
    """With Zstandard, which cannot be read by row. pyarrow's own pages have 1,024 of these rows."""
    values = np.load(folder / "x.npy", mmap_mode="r")
    schema = pa.schema({"x": pa.binary(), "label": pa.int64()})
    labels = np.load(folder / "label.npy")
    for name, rows in (("small", 8), ("large", 1024)):
        path = folder / f"{name}.parquet"
        with pq.ParquetWriter(path, schema, compression="zstd", write_batch_size=rows) as writer:
            for part in np.array_split(range(ROWS), 5):
                writer.write_table(
                    pa.table([[values[row].tobytes() for row in part], labels[part]], schema=schema)
                )


def batched(job: Job, *after: object) -> Job:
    return {**job, "stages": [*job.get("stages", []), {"batch": BATCH}, *after]}


def labels(folder: Path, job: Job) -> list[Any]:
    shutil.rmtree(folder / "dump", ignore_errors=True)
    run(folder, batched({**job, "stages": [{"project": "label"}]}, {"dump": {"path": "dump"}}))
    return [np.load(file) for file in sorted(folder.glob("dump/label/*"))]


def shard(rank: int) -> Job:
    return {"shard": {"num_shards": RANKS, "shard_id": rank}}


def print_mixing(folder: Path, source: Job) -> None:
    print(f"\n| Shuffle | Classes in a batch of {BATCH} | In a batch of rank 0 of {RANKS} | In its epoch |")
    print("|---|---|---|---|")
    jobs: dict[str, Job] = {
        f"By {by}": {"source": source, "shuffle": {"by": by}} for by in ("blocks", "files")
    }
    for name, pages in (("small", "1 MiB"), ("large", "16 MiB")):
        jobs[f"Parquet, pages of {pages}"] = {"source": {"parquet": f"{name}.parquet"}, "shuffle": True}
    jobs["By rows"] = {"source": {"npy": {"label": "label.npy"}}, "shuffle": True}
    for name, job in jobs.items():
        whole, own = labels(folder, job), labels(folder, job | shard(0))
        means = [np.mean([len(np.unique(batch)) for batch in batches[:-1]]) for batches in (whole, own)]
        print(f"| {name} | {means[0]:.0f} | {means[1]:.0f} | {len(np.unique(np.concatenate(own)))} |")


def print_costs(folder: Path, source: Job, larger: Job) -> None:
    split = {"split": {"sizes": [0.9, 0.1], "part": 0}}
    shuffled = {"source": source, "shuffle": True}
    cases: dict[str, list[Job]] = {
        "Shuffled": [shuffled],
        "In order": [{"source": source}],
        "By files": [{"source": source, "shuffle": {"by": "files"}}],
        "Shuffled, then a buffer of 10,000": [{**shuffled, "stages": [{"shuffle": 10_000}]}],
        "A buffer of 10,000": [{"source": source, "stages": [{"shuffle": 10_000}]}],
        "A split, shuffled": [{**shuffled, "stages": [split]}],
        "A split": [{"source": source, "stages": [split]}],
        "A distributed sampler": [
            {"source": source, "stages": [{"distributed_sampler": {"num_shards": 1, "shard_id": 0}}]}
        ],
        f"Shuffled, all of {RANKS} ranks": [shuffled | shard(rank) for rank in range(RANKS)],
        "Ten times the rows, a tenth of the cost": [{"source": larger, "shuffle": True}],
        f"The same, all of {RANKS} ranks": [
            {"source": larger, "shuffle": True} | shard(n) for n in range(RANKS)
        ],
    }
    print("| Job | CPU seconds | Against the first | Peak MiB |\n|---|---|---|---|")
    first = None
    for name, jobs in cases.items():
        rounds = [[run(folder, batched(job)) for job in jobs] for _ in range(REPEATS)]
        seconds = min(sum(cpu for cpu, _ in each) for each in rounds) / (
            10 if jobs[0]["source"] is larger else 1
        )
        first = first or seconds
        print(
            f"| {name} | {seconds:.2f} | {seconds / first:.2f}× | {max(peak for _, peak in rounds[-1]):.0f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=4)
    files = parser.parse_args().files
    with tempfile.TemporaryDirectory(prefix="feedline-bench-") as name:
        folder = Path(name)
        os.environ["XDG_CACHE_HOME"] = str(folder / "indexes")
        write(folder, files)
        (folder / "larger").mkdir()
        for copy in range(10):
            for number, file in enumerate(sorted(folder.glob("gzip/*.tfrecord"))):
                shutil.copy(file, folder / "larger" / f"{copy}.{number}.gz")
        source = {"tfrecord": {"files": "gzip/*.tfrecord"}}
        larger = {"tfrecord": {"files": "larger/*", "schema": "gzip/train.schema.json"}}
        # First, since a child's peak memory counts this process's.
        print_costs(folder, source, larger)
        write_parquet(folder)
        print_mixing(folder, source)


if __name__ == "__main__":
    main()
