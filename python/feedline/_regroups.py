"""Users' functions in the stages that make other rows than they get: flat_map() and batch()."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _arrays, _checks
from ._arrays import Array
from ._functions import Function, Host, as_tuple, name_of, this_call, wants_rng
from ._job import Job, Node, node
from ._runner import rows_of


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

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return self.kind(self, name, failures)


class RegroupingHost(Host):
    blames_row = False  # It has no one row that could be skipped.

    def __init__(self, function: Regrouping, name: str, failures: dict[int, BaseException]) -> None:
        super().__init__(name, failures)
        self._func = function.code


class BatchSize(RegroupingHost):
    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any]:
        return (_checks.whole("batch_size", self._func(BatchInfo(epoch, index)), 1),)


class PerBatchMap(RegroupingHost):
    def arguments(self, columns: Any) -> list[Any]:
        """It gets rows, and the user's function a list for each column."""
        return [list(column) for column in zip(*map(super().arguments, columns), strict=True)]

    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any]:
        rng = {"rng": np.random.default_rng(seed)} if wants_rng(self._func) else {}
        results = as_tuple(self._func(*inputs, BatchInfo(epoch, index), **rng))
        return [
            np.stack(list(map(_arrays.to_array, each))) if isinstance(each, list) else each
            for each in results
        ]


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

    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any] | None:
        if index == 0:
            # Each takes an epoch of its own, or they would all draw the same random numbers.
            self._lanes[this_call.lane] = rows_of(job_of(self._func(*inputs)), seed >> 35)
        return next(self._lanes[this_call.lane], None)
