"""Datasets whose rows Python makes from other datasets, where the library has no stage for it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _arrays, _checks, _functions, _runner
from ._arrays import Array
from ._job import Job, name_of, node, nodes_in
from ._ops import tables
from ._passes import Pass, Passes, as_arrays

Row = Sequence[Array]

BATCH_STAGES = ("batch", "padded_batch", "bucket_batch_by_length")


class BatchInfo:
    """What `per_batch_map` and a `batch_size` function are told. Both numbers count from 0."""

    def __init__(self, epoch: int, batch: int) -> None:
        self._epoch = epoch
        self._batch = batch

    def get_epoch_num(self) -> int:
        return self._epoch

    def get_batch_num(self) -> int:
        return self._batch


def column_names(job: Job) -> list[str]:
    return [column["name"] for column in _runner.describe(job._replace(alone=True))["columns"]]


def rows_of(job: Job, epoch: int) -> Iterator[Row]:
    passes = Passes()
    passes.clock.epoch = epoch
    return Pass(passes, job, as_arrays)


def rows_of_part(job: Job, epoch: int, number: int) -> Iterator[Row]:
    """Of one of the many small jobs that make up an epoch."""
    # Ranks have divided what the parts are made from, so a part draws no warning for having no shard.
    if "generator" not in job.head["source"]:
        job = job._replace(head=node("shard", num_shards=1, shard_id=0) | job.head)
    # Each takes an epoch of its own, or they would all draw the same random numbers.
    return rows_of(job, (epoch % 2**28 << 32) + number)


class Derivation:
    made_from = "jobs"

    def __init__(self, *jobs: Job) -> None:
        if any("stream" in job.head["source"] for job in jobs):
            raise TypeError(
                "this step opens its input again in each epoch, which a stream does not allow; put it in the "
                "producer's job, or use map()"
            )
        self.jobs = jobs

    def rows(self, epoch: int) -> Iterator[Row]:
        raise NotImplementedError

    def length(self, lengths: list[int]) -> int | None:
        """From the lengths of its jobs; None if only running it tells."""
        return None

    def __call__(self, epoch: int, first: int) -> Iterator[tuple[Array, ...]]:
        return map(tuple, itertools.islice(self.rows(epoch), first, None))

    def job(self, name: str, columns: list[str]) -> Job:
        function = _functions.Source(name, self, sequential=True)
        source = node("generator", function=function, columns=columns, made_from=self.made_from)
        return Job({**seed_of(self.jobs), "source": source}, depth=1 + max(job.depth for job in self.jobs))


def seed_of(jobs: Sequence[Job]) -> dict[str, int]:
    """Only a loaded job has one of its own. The first holds for the whole."""
    return next(({"seed": job.head["seed"]} for job in jobs if "seed" in job.head), {})


class Concat(Derivation):
    def rows(self, epoch: int) -> Iterator[Row]:
        self.classes()
        for number, job in enumerate(self.jobs):
            yield from rows_of(job._replace(depth=job.depth + (number << 8)), epoch)

    def length(self, lengths: list[int]) -> int:
        return sum(lengths)

    def classes(self) -> list[str]:
        """The library unites them, or refuses, as it would for the same jobs without their gaps."""
        parts = [_labels_of(job) for job in self.jobs]
        jobs = [part.nested() for part in parts if part]
        return classes_of(Job({"source": node("concat", jobs=jobs)})) if jobs else []


class Zip(Derivation):
    def rows(self, epoch: int) -> Iterator[Row]:
        parts = [
            rows_of(job._replace(depth=job.depth + (number << 8)), epoch)
            for number, job in enumerate(self.jobs)
        ]
        return ([column for row in rows for column in row] for rows in zip(*parts, strict=False))

    def length(self, lengths: list[int]) -> int:
        return min(lengths)


class FlatMap(Derivation):
    made_from = "jobs_unevenly"

    def __init__(self, job: Job, function: Callable[..., Any]) -> None:
        super().__init__(job)
        self._function = function

    def expand(self, row: Row) -> Job:
        dataset = self._function(*row)
        if not isinstance(getattr(dataset, "_job", None), Job):
            raise TypeError(f"the function of flat_map must return a dataset, got {dataset!r}")
        job: Job = dataset._job
        return job

    def rows(self, epoch: int) -> Iterator[Row]:
        for number, row in enumerate(rows_of(self.jobs[0], epoch)):
            yield from rows_of_part(self.expand(row), epoch, number)


class Batches(Derivation):
    """Of a size that a function chooses, or made by `per_batch_map` from rows that may differ in shape."""

    gives_batches = True

    def __init__(
        self,
        job: Job,
        size: int | Callable[[BatchInfo], int],
        drop_remainder: bool,
        function: Callable[..., Any] | None,
        inputs: list[str] | None,
        outputs: list[str] | None,
    ) -> None:
        super().__init__(job)
        self.size = size
        self._drop_remainder = drop_remainder
        self._function = function
        self._before = column_names(job)
        self._inputs = inputs or self._before
        self._outputs = outputs or self._inputs
        _checks.slots(self._before, self._inputs)
        if len(self._inputs) == len(self._outputs):
            renamed = dict(zip(self._inputs, self._outputs, strict=True))
            self.columns = [renamed.get(name, name) for name in self._before]
        else:
            self.columns = self._outputs + [name for name in self._before if name not in self._inputs]

    def _stack(self, rows: list[Row], info: BatchInfo) -> Row:
        columns: dict[str, Any] = {
            name: [row[slot] for row in rows] for slot, name in enumerate(self._before)
        }
        if self._function:
            results = _functions.as_tuple(self._function(*(columns.pop(name) for name in self._inputs), info))
            if len(results) != len(self._outputs):
                raise RuntimeError(
                    f"per_batch_map gave {len(results)} columns, where {self._outputs} are expected; name "
                    "them in output_columns"
                )
            columns.update(zip(self._outputs, results, strict=True))
        return [
            np.stack([_arrays.to_array(value) for value in columns[name]])
            if isinstance(columns[name], list)
            else columns[name]
            for name in self.columns
        ]

    def rows(self, epoch: int) -> Iterator[Row]:
        rows = rows_of(self.jobs[0], epoch)
        for number in itertools.count():
            info = BatchInfo(epoch, number)
            size = _checks.whole("batch_size", self.size(info), 1) if callable(self.size) else self.size
            batch = list(itertools.islice(rows, size))
            if not batch or (self._drop_remainder and len(batch) < size):
                return
            yield self._stack(batch, info)

    def length(self, lengths: list[int]) -> int | None:
        if callable(self.size):
            return None
        return lengths[0] // self.size if self._drop_remainder else -(-lengths[0] // self.size)


def source_of(job: Job) -> _functions.Source | None:
    function = job.head["source"].get("generator", {}).get("function")
    return function if isinstance(function, _functions.Source) else None


def _source_length(source: _functions.Source) -> int | None:
    if not isinstance(source.rows, Derivation):
        return source.length
    lengths = [planned_length(job) for job in source.rows.jobs]
    return None if None in lengths else source.rows.length([length or 0 for length in lengths])


def planned_length(job: Job) -> int | None:
    """Items in an epoch, if that can be told without reading them."""
    source = source_of(job)
    rows = _source_length(source) if source else None
    if source and rows is not None:
        columns = job.head["source"]["generator"]["columns"]
        job = job._replace(
            head={
                **job.head,
                "source": node("function_source", function=_functions.Rows([]), columns=columns, rows=rows),
            }
        )
    length: int | None = _runner.describe(job)["batches_per_epoch"]
    return length


def _changes_values(name: str) -> bool:
    return name in ("call", "project", "rename") or (name in tables() and name != "dump")


def _labels_of(job: Job) -> Job | None:
    """Its labels alone, from its files, with the steps that could change them. None if it has none."""
    source = source_of(job)
    if source and isinstance(source.rows, Concat):
        jobs = [part.nested() for part in map(_labels_of, source.rows.jobs) if part]
        return Job({"source": node("concat", jobs=jobs)}) if jobs else None
    if source:
        return None
    batch = next((i for i, stage in enumerate(job.stages) if name_of(stage) in BATCH_STAGES), len(job.stages))
    ops = [stage for stage in job.stages[:batch] if _changes_values(name_of(stage))]
    # Other ops may need the batch, but a function there can still number the classes anew.
    functions = [stage for stage in job.stages[batch:] if "call" in stage]
    unfiltered = Job({"source": job.head["source"]}, (*ops, *functions))
    return (
        unfiltered.then(node("project", columns=["label"])) if "label" in column_names(unfiltered) else None
    )


def innermost(job: Job) -> Job:
    """The first job beneath it that Python does not make."""
    source = source_of(job)
    return innermost(source.rows.jobs[0]) if source and isinstance(source.rows, Derivation) else job


def classes_of(job: Job) -> list[str]:
    source = source_of(job)
    if source and isinstance(source.rows, Derivation):
        return source.rows.classes() if isinstance(source.rows, Concat) else classes_of(source.rows.jobs[0])
    plan = _runner.describe(Job({"source": job.head["source"]}, alone=True))
    classes: list[str] = plan["source"]["classes"]
    return classes


def gives_batches(job: Job) -> bool:
    source = source_of(job)
    rows = source.rows if source else None
    if job.parameters(*BATCH_STAGES) or getattr(rows, "gives_batches", False):
        return True
    return isinstance(rows, Derivation) and not isinstance(rows, FlatMap) and gives_batches(rows.jobs[0])


def for_output(job: Job) -> Job:
    """The library sees only a generator, and must be told what it makes of the jobs beneath it."""
    source = source_of(job)
    if not source:
        return job
    bare = Job({"source": job.head["source"]})
    head = {
        **job.head,
        "source": node("generator", **job.head["source"]["generator"], batched=gives_batches(bare)),
    }
    if any("shard" in each and "num_shards" not in each["shard"] for each in nodes_in(bare.nested())):
        head["shard"] = {}
    return job._replace(head=head)
