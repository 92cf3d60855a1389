"""A pass that starts work on the next items early, and whose state and figures do not show it."""

from __future__ import annotations

import collections
import copy
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from ._job import Job
from ._native import Column
from ._passes import Pass, Passes, Place, counts_of
from ._runner import Runner, State

T = TypeVar("T")

AHEAD = 2  # Items, beyond the one that the consumer holds.


class _Entry(NamedTuple):
    """An item, an error, or with neither the epoch's end; and where its delivery leaves the consumer."""

    item: Any
    error: Exception | None
    state: State
    counts: list[int]


class Snapshot:
    """It outlives its pass, and so must hold no item."""

    def __init__(self, state: State, counts: list[int]) -> None:
        self.state, self.counts = state, counts

    def save(self) -> State:
        return copy.deepcopy(self.state)


class AheadPass(Pass[T]):
    """`start` gets an item's columns early, and `finish` gets its result at delivery."""

    def __init__(
        self,
        passes: Passes,
        job: Job,
        start: Callable[[tuple[Column, ...], Runner], Any],
        finish: Callable[[Any, Runner], T],
    ) -> None:
        super().__init__(passes, job, finish)
        self._start_item = start
        self._queue: collections.deque[_Entry] = collections.deque()

    def begin(self, afresh: bool = False) -> Runner:
        runner = super().begin(afresh)
        self._delivered = Snapshot(runner.save(), counts_of(runner))
        return runner

    def _place(self, runner: Runner) -> Place:
        return self._delivered

    def _counts(self, runner: Runner) -> list[int]:
        return self._delivered.counts

    def _enqueue(self, runner: Runner, read: Callable[[int], tuple[Column, ...] | None]) -> bool:
        """False if nothing was ready."""
        item = failure = None
        try:
            columns = read(self._epoch)
            if columns == ():
                return False
            item = columns and self._start_item(columns, runner)
        except Exception as error:
            failure = error
        self._queue.append(_Entry(item, failure, runner.save(), counts_of(runner)))
        return True

    def _read(self, runner: Runner) -> Any:
        queue = self._queue
        if not queue:
            self._enqueue(runner, runner.next)
        # The first item may be a peek, and a stream could not go back further than that. Later ones are never
        # waited for, since their source may be waiting for the consumer.
        while self._asked > 1 and len(queue) <= AHEAD and queue[-1].item is not None:
            if not self._enqueue(runner, runner.poll):
                break
        item, error, self._delivered.state, self._delivered.counts = queue.popleft()
        if error is not None:
            raise error
        return item
