"""A job's rows as Ray Data's blocks. Each task reads one run of positions."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import ray

from .. import _runner
from .._arrays import Array, to_numpy
from .._job import Job
from .._shipping import Shipment
from ._options import threads_for

BLOCK_BYTES, BLOCK_ROWS = 32 << 20, 1 << 16

Columns = list[dict[str, Any]]  # As a plan describes them.


def _unstacked(batch: Any) -> list[Any]:
    if isinstance(batch, Mapping):
        return [
            dict(zip(batch, row, strict=True)) for row in zip(*map(_unstacked, batch.values()), strict=True)
        ]
    return list(batch)


def _rows(values: dict[str, Any], name: str, columns: Columns, is_batched: bool) -> list[Any]:
    """One column of an item, with its offsets turned into lists and its nulls into None."""
    children = {(each["parent"], each["role"]): each["name"] for each in columns if "role" in each}
    value, inner = values[name], name
    while offsets := children.get((inner, "offsets")):
        value, inner = [value[start:end] for start, end in itertools.pairwise(values[offsets])], offsets
    rows = _unstacked(value) if is_batched else [value]
    if validity := children.get((name, "validity")):
        rows = [row if is_valid else None for row, is_valid in zip(rows, values[validity].flat, strict=True)]
    return rows


def _column(rows: list[Any]) -> Any:
    is_dense = all(isinstance(row, np.ndarray | np.generic) and row.shape == rows[0].shape for row in rows)
    if is_dense:
        return np.stack(rows)
    return [
        row.tolist() if isinstance(row, np.ndarray | np.generic) and row.ndim == 0 else row for row in rows
    ]


class _Reader:
    def __init__(self, job: Job, description: dict[str, Any], epoch: int, tasks: int, threads: int) -> None:
        self._shipment = ray.put(Shipment(job))
        self._columns: Columns = description["columns"]
        self._is_batched = description["batch_rank"] > 0
        self._items, self._epoch = description["batches_per_epoch"], epoch
        self._tasks, self._threads = tasks, threads

    def blocks(self, numbers: dict[str, Array]) -> Iterator[dict[str, Any]]:
        with ray.get(self._shipment).opened() as job:
            runner = _runner.Runner(job, self._epoch, workers=self._threads)
            try:
                for task in numbers["id"].tolist():
                    yield from self._read(
                        runner, *(self._items * each // self._tasks for each in (task, task + 1))
                    )
            finally:
                runner.close()

    def _read(self, runner: _runner.Runner, first: int, end: int) -> Iterator[dict[str, Any]]:
        block: dict[str, list[Any]] = {each["name"]: [] for each in self._columns if "role" not in each}
        size = 0
        runner.native.seek(self._epoch, first)
        for position in range(first, end):
            item = runner.next(self._epoch)
            assert item
            values = dict(zip(runner.native.names, map(to_numpy, item), strict=True))
            for name, rows in block.items():
                rows += _rows(values, name, self._columns, self._is_batched)
            size += sum(memoryview(column).nbytes for column in item)
            if size >= BLOCK_BYTES or len(rows) >= BLOCK_ROWS or position == end - 1:
                yield {name: _column(rows) for name, rows in block.items()}
                block, size = {name: [] for name in block}, 0


def read(job: Job, epoch: int, tasks: int | None, options: dict[str, Any]) -> Any:
    job = job._replace(helpers=None, alone=True)
    # As for helpers, planning refuses what a task could not seek in.
    description = _runner.describe(job, as_helped=True)
    if description["endless"]:
        raise TypeError("a Ray dataset must end; give repeat() a count, or end with take()")
    if not ray.is_initialized():
        ray.init()
    tasks = min(
        tasks or 2 * max(int(ray.cluster_resources().get("CPU", 0)), 1), description["batches_per_epoch"]
    )
    reader = _Reader(job, description, epoch, tasks, threads_for(options))

    # Ray's own interface for sources may change with any release, and that of its maps is stable.
    def read_feedline(numbers: dict[str, Array]) -> Iterator[dict[str, Any]]:
        yield from reader.blocks(numbers)

    numbers = ray.data.range(tasks, override_num_blocks=max(tasks, 1))
    return numbers.map_batches(read_feedline, batch_size=None, **options)
