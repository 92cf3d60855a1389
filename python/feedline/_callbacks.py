"""MindSpore's callbacks on a map."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from . import _checks, _derived, _functions
from ._derived import Row
from ._job import Job, Node, node

_HOOKS = ("begin", "epoch_begin", "step_begin", "step_end", "epoch_end")


class RunContext(NamedTuple):
    """All count from 1. A step is one row, or after batch() one batch."""

    cur_epoch_num: int
    cur_step_num_in_epoch: int
    cur_step_num: int


class DSCallback:
    """Derive from this for map()'s `callbacks`. The step hooks are called at every `step_size`-th row.

    No row is being mapped while a hook runs, so it may change what the map's functions do.
    """

    def __init__(self, step_size: int = 1) -> None:
        self.step_size = _checks.whole("step_size", step_size, 1)

    def ds_begin(self, ds_run_context: RunContext) -> None:
        """Before a pass that does not follow on from a finished one."""

    def ds_epoch_begin(self, ds_run_context: RunContext) -> None: ...

    def ds_epoch_end(self, ds_run_context: RunContext) -> None: ...

    def ds_step_begin(self, ds_run_context: RunContext) -> None: ...

    def ds_step_end(self, ds_run_context: RunContext) -> None: ...


def _defines(callback: Any, hook: str) -> bool:
    """MindSpore's WaitedDSCallback has every ds_ hook, but wants only those whose sync_ twin is defined."""
    methods = (getattr(callback, f"{prefix}_{hook}", None) for prefix in ("ds", "sync"))
    return any(
        method and not method.__module__.startswith((__name__, "mindspore.dataset.")) for method in methods
    )


class CalledMap(_derived.Derivation):
    def __init__(self, job: Job, stages: Sequence[Node], callbacks: Any) -> None:
        super().__init__(job.then(*stages))
        listed = callbacks if isinstance(callbacks, list | tuple) else [callbacks]
        for callback in listed:
            if not hasattr(callback, "ds_begin") or isinstance(callback, type):
                raise TypeError(f"callbacks must be instances of DSCallback, got {callback!r}")
            if not any(_defines(callback, hook) for hook in _HOOKS):
                raise AttributeError(f"{type(callback).__name__} defines none of DSCallback's methods")
        self._callbacks = {hook: [each for each in listed if _defines(each, hook)] for hook in _HOOKS}
        self._input, self._stages = job, tuple(stages)
        self._next_epoch: int | None = None
        self._context = RunContext(0, 0, 0)

    def _call(self, hook: str) -> None:
        for callback in self._callbacks[hook]:
            if "step" not in hook or (self._context.cur_step_num_in_epoch - 1) % callback.step_size == 0:
                getattr(callback, f"ds_{hook}")(self._context)

    def _count(self, rows: int) -> None:
        epoch, in_epoch, in_all = self._context
        self._context = RunContext(epoch, in_epoch + rows, in_all + rows)

    def _in_steps(self, epoch: int, size: int) -> Iterator[Row]:
        """The rows between two hooks are a job of their own, so that none is mapped early."""
        rows, columns = _derived.rows_of(self._input, epoch), _derived.column_names(self._input)
        for number in itertools.count():
            step = [tuple(row) for row in itertools.islice(rows, size)]
            if not step:
                return
            self._count(1)
            self._call("step_begin")
            function = _functions.Source("a step's rows", step, sequential=False)
            source = node("function_source", function=function, columns=columns, rows=len(step))
            head = {**_derived.seed_of(self.jobs), "source": source}
            job = Job(head, self._stages, depth=self._input.depth + (1 << 8))
            mapped = list(_derived.rows_of_part(job, epoch, number))
            self._call("step_end")
            self._count(len(step) - 1)
            yield from mapped

    def rows(self, epoch: int) -> Iterator[Row]:
        if epoch != self._next_epoch:
            self._context = RunContext(0, 0, 0)
            self._call("begin")
        self._next_epoch = None
        self._context = RunContext(self._context.cur_epoch_num + 1, 0, self._context.cur_step_num)
        self._call("epoch_begin")
        sizes = [each.step_size for each in self._callbacks["step_begin"] + self._callbacks["step_end"]]
        if sizes:
            yield from self._in_steps(epoch, math.gcd(*sizes))
        else:
            for row in _derived.rows_of(self.jobs[0], epoch):
                self._count(1)
                yield row
        self._call("epoch_end")
        self._next_epoch = epoch + 1

    def length(self, lengths: list[int]) -> int:
        return lengths[0]


def without_callbacks(job: Job) -> Job:
    source = _derived.source_of(job)
    if source and isinstance(source.rows, CalledMap):
        return without_callbacks(source.rows.jobs[0]).then(*job.stages)
    return job
