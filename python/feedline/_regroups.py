"""Users' functions in the stages that make other rows than they get: flat_map() and batch()."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from . import _arrays, _checks
from ._arrays import Array
from ._functions import Function, Host, as_tuple, name_of, this_call, title_of, wants_rng
from ._job import Job, Node, node
from ._runner import rows_of
from ._structures import Form, Structure, given, picked


class BatchInfo:
    """What `per_batch_map` and a `batch_size` function are told. Both numbers count from 0."""

    def __init__(self, epoch: int, batch: int) -> None:
        self._epoch = epoch
        self._batch = batch

    def get_epoch_num(self) -> int:
        return self._epoch

    def get_batch_num(self) -> int:
        return self._batch


class Regrouping(Function):
    """A callable, and the kind of host that runs it."""

    def __init__(self, kind: type[RegroupingHost], func: Callable[..., Any]) -> None:
        self.name = name_of(func)
        self.kind, self.code = kind, func
        self.takes = self.gives = Structure([])  # As far as the columns are known.

    @property
    def title(self) -> str:
        return title_of(self.code)

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        host = self.kind(self, name, failures)
        host.passes = passes if self.as_mindspore else 1
        return host


class RegroupingHost(Host):
    blames_row = False  # It has no one row that could be skipped.
    passes = 1  # That count as one epoch. In MindSpore a later repeat() begins none.

    def __init__(self, function: Regrouping, name: str, failures: dict[int, BaseException]) -> None:
        super().__init__(name, failures)
        self._func, self._takes, self._gives = function.code, function.takes, function.gives


class BatchSize(RegroupingHost):
    def compute(self, inputs: list[Any], epoch: int, index: int, seed: int) -> Sequence[Any]:
        return (_checks.whole("batch_size", self._func(BatchInfo(epoch // self.passes, index)), 1),)


class PerBatchMap(RegroupingHost):
    def arguments(self, columns: Any) -> list[Any]:
        """It gets rows, and the user's function a list for each column."""
        return [list(column) for column in zip(*map(super().arguments, columns), strict=True)]

    def compute(self, inputs: list[Any], epoch: int, index: int, seed: int) -> Sequence[Any]:
        rng = {"rng": np.random.default_rng(seed)} if wants_rng(self._func) else {}
        result = given(self._func(*inputs, BatchInfo(epoch // self.passes, index), **rng))
        is_picked = isinstance(result, Mapping) and len(self._gives.columns) > self.as_mindspore
        results = picked(result, self._gives.columns, "the columns") if is_picked else as_tuple(result)
        return [self._column(each) if isinstance(each, list) else each for each in results]

    def _column(self, rows: list[Any]) -> Any:
        """MindSpore leaves the values of dicts in lists here."""
        keys = [row.keys() if isinstance(row, Mapping) else None for row in rows]
        if self.as_mindspore and rows and keys[0] and keys.count(keys[0]) == len(rows):
            return {key: [row[key] for row in rows] for key in rows[0]}
        return _arrays.stacked_column(rows)


class Collate(RegroupingHost):
    def arguments(self, columns: Any) -> list[Any]:
        names, form = self._takes
        rows = list(map(super().arguments, columns))
        if form in (Form.DICT, Form.NAMED_TUPLE):
            return [form.packed(names, row) for row in rows]
        return [row[0] if len(row) == 1 and form is not Form.TUPLE else tuple(row) for row in rows]

    def compute(self, inputs: list[Any], epoch: int, index: int, seed: int) -> Sequence[Any]:
        return self._gives.values_of_batch(self._func(inputs))


def collation(collate: Callable[..., Any], takes: Structure, gives: Structure) -> dict[str, Any]:
    """Parameters of a function_batch."""
    function = Regrouping(Collate, collate)
    function.takes, function.gives = takes, gives
    return {"function": function, "input_columns": takes.columns, "output_columns": gives.columns}


class _OfOne(dict[str, dict[str, Any]]):
    """The stage of a source's collate_fn, until batch() gives it a size."""


def collation_of_one(collate: Callable[..., Any], source: Any, gives: Structure) -> Node:
    """It runs where its source does."""
    parameters = collation(collate, source.structure, gives)
    parameters["function"].run_on(source.workers, source.in_processes).is_seeded = source.is_seeded
    return _OfOne(node("function_batch", batch_size=1, **parameters))


def appended(job: Job, stage: Node) -> Job:
    """A source's collate_fn waits for batch(), behind the stages that only choose or keep rows."""
    if not any(isinstance(each, _OfOne) for each in job.stages):
        return job.then(stage)
    ((name, parameters),) = stage.items()
    *earlier, last = job.stages
    if isinstance(last, _OfOne) and name in ("cache", "shard", "shuffle", "repeat", "take", "skip", "split"):
        return job._replace(stages=(*earlier, stage, last))
    if "batch" not in name:
        return job.then(stage)
    if not isinstance(last, _OfOne) or name not in ("batch", "function_batch") or "function" in parameters:
        raise ValueError(
            "the source's collate_fn has made batches already; put a plain batch() right after the source, "
            "or give collate_fn to this batch() instead"
        )
    collating = {**last["function_batch"], "batch_size": None, **parameters}
    return job._replace(stages=(*earlier, node("function_batch", **collating)))


def job_of(dataset: Any) -> Job:
    job = getattr(dataset, "_job", None)
    if not isinstance(job, Job):
        raise TypeError(f"the function of flat_map must return a dataset, got {dataset!r}")
    # Ranks divide the rows that such datasets are made from, so one draws no warning for having no shard.
    is_plain = "generator" not in job.head["source"]
    return job._replace(head=node("shard", num_shards=1, shard_id=0) | job.head) if is_plain else job


def nestings(description: dict[str, Any]) -> list[Node]:
    """A function gives plain columns. This puts the nested ones of a dataset's rows together again."""
    columns = description["columns"] if description["batch_rank"] == 0 else []
    parents = {column.get("parent") for column in columns}
    names = [column["name"] for column in columns if column["name"] in parents and "role" not in column]
    return [node("nest", columns=names)] if names else []


class FlatMap(RegroupingHost):
    keeps_place = True

    def __init__(self, function: Regrouping, name: str, failures: dict[int, BaseException]) -> None:
        super().__init__(function, name, failures)
        self._lanes: dict[int, Iterator[Sequence[Array]]] = {}

    def compute(self, inputs: list[Any], epoch: int, index: int, seed: int) -> Sequence[Any] | None:
        if index == 0:
            # Each takes an epoch of its own, or they would all draw the same random numbers.
            self._lanes[this_call.lane] = rows_of(job_of(self._func(*inputs)), seed >> 35)
        return next(self._lanes[this_call.lane], None)
