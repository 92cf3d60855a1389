"""MindSpore's callbacks on a map."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _checks
from ._arrays import Array
from ._functions import Function, Host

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


class Callbacks(Function):
    """The function of the stage `hooks`. It counts on from pass to pass."""

    name = "callbacks"

    def __init__(self, callbacks: Any, as_mindspore: bool) -> None:
        listed = callbacks if isinstance(callbacks, list | tuple) else [callbacks]
        for callback in listed:
            if not hasattr(callback, "ds_begin") or isinstance(callback, type):
                raise TypeError(f"callbacks must be instances of DSCallback, got {callback!r}")
            if not any(_defines(callback, hook) for hook in _HOOKS):
                raise AttributeError(f"{type(callback).__name__} defines none of DSCallback's methods")
        self._callbacks = {hook: [each for each in listed if _defines(each, hook)] for hook in _HOOKS}
        stepping = self._callbacks["step_begin"] + self._callbacks["step_end"]
        # Steps that are counted across the passes of a repeat() may fall on any row of one.
        self.step_size = math.gcd(*(1 if as_mindspore else each.step_size for each in stepping))
        self._earlier_rows = 0  # In this epoch's earlier passes.
        self._next_epoch: int | None = None
        self._context = RunContext(0, 0, 0)

    def _call(self, hook: str) -> None:
        for callback in self._callbacks[hook]:
            if "step" not in hook or (self._context.cur_step_num_in_epoch - 1) % callback.step_size == 0:
                getattr(callback, f"ds_{hook}")(self._context)

    def _count_to(self, rows: int) -> None:
        epoch, in_epoch, in_all = self._context
        self._context = RunContext(epoch, rows, in_all + rows - in_epoch)

    def between_steps(self, number: int, passes: int, rows: int, is_end: bool) -> None:
        """After that many rows of the pass with that number. So many passes make an epoch."""
        epoch, earlier_passes = divmod(number, passes)
        if rows > 0:
            self._call("step_end")
        elif earlier_passes == 0:
            if epoch != self._next_epoch:
                self._context = RunContext(0, 0, 0)
                self._call("begin")
            self._context = RunContext(self._context.cur_epoch_num + 1, 0, self._context.cur_step_num)
            self._next_epoch, self._earlier_rows = None, 0
            self._call("epoch_begin")
        self._count_to(self._earlier_rows + rows + (not is_end))
        self._next_epoch = None
        if not is_end:
            self._call("step_begin")
        elif earlier_passes == passes - 1:
            self._call("epoch_end")
            self._next_epoch = epoch + 1
        else:
            self._earlier_rows += rows

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return _CallbacksHost(self, name, passes if self.as_mindspore else 1, failures)


class _CallbacksHost(Host):
    blames_row = False

    def __init__(
        self, function: Callbacks, name: str, passes: int, failures: dict[int, BaseException]
    ) -> None:
        super().__init__(name, failures)
        self._function, self._passes = function, passes

    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any]:
        self._function.between_steps(epoch, self._passes, index, is_end=not inputs)
        return ()
