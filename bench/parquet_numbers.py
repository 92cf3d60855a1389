#!/usr/bin/env python3
"""Columns of numbers from Parquet into batches, in order: feedline's Python package against pyarrow.

Run it with a Python that has pyarrow. Each figure is the best of a few fresh passes, opening included.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import BUILD

LAYOUTS: dict[str, dict[str, Any]] = {
    "pyarrow's defaults": {},
    "Zstandard": {"compression": "zstd"},
    "plain": {"compression": "none", "use_dictionary": False},
}


def numbers(rows: int) -> pa.Table:
    rng = np.random.default_rng(0)
    columns = {f"real{n}": rng.random(rows, np.float32) for n in range(4)}
    counts = {"id": np.arange(rows), "item": rng.integers(0, 50_000, rows, np.int32)}
    return pa.table(
        {**columns, **counts, "price": rng.random(rows).round(2), "label": rng.integers(0, 10, rows)}
    )


def with_feedline(path: Path, batch_size: int, workers: int) -> int:
    import feedline

    data = feedline.ParquetDataset(path, shuffle=False, num_parallel_workers=workers)
    return sum(len(batch[0]) for batch in data.batch(batch_size))


def with_pyarrow(path: Path, batch_size: int, use_threads: bool) -> int:
    """Its batches stay Arrow's, which spares it making NumPy arrays."""
    return sum(map(len, pq.ParquetFile(path).iter_batches(batch_size, use_threads=use_threads)))


def timed(read: Callable[[], int], rounds: int) -> tuple[float, float]:
    """Nanoseconds for each row: on the clock, and of CPU."""
    passes = []
    for _ in range(rounds):
        start, cpu_start = time.perf_counter_ns(), time.process_time_ns()
        rows = read()
        passes.append(((time.perf_counter_ns() - start) / rows, (time.process_time_ns() - cpu_start) / rows))
    clock, cpu = zip(*passes, strict=True)
    return min(clock), min(cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1024, 65_536])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    sys.path.insert(0, str(BUILD / "python"))
    workers = len(os.sched_getaffinity(0))
    pa.set_cpu_count(workers)
    print(f"| 8 columns | Batch | feedline, ns a row | Of CPU | pyarrow {pa.__version__} | Of CPU | Ratio |")
    print("|---|---|---|---|---|---|---|")
    table = numbers(options.rows)
    with tempfile.TemporaryDirectory(prefix="feedline-bench-") as folder:
        path = Path(folder, "numbers.parquet")
        for name, layout in LAYOUTS.items():
            pq.write_table(table, path, **layout)
            os.sync()
            for size in options.batch_sizes:
                ours = timed(partial(with_feedline, path, size, workers), options.rounds)
                theirs = min(
                    timed(partial(with_pyarrow, path, size, use), options.rounds) for use in (False, True)
                )
                cells = " | ".join(f"{each:.1f}" for each in (*ours, *theirs))
                print(f"| {name} | {size} | {cells} | {theirs[0] / ours[0]:.2f}× |", flush=True)


if __name__ == "__main__":
    main()
