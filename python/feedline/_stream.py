"""A trainer's dataset. Each iterator takes one of the stream's seats, so all its passes share one."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterator
from typing import Any

from . import _checks, _job, _runner
from ._arrays import Array, describe, to_numpy
from ._dataset import Dataset
from ._job import Job, node
from ._native import Column
from ._passes import Passes
from ._runner import Runner, State

Layout = list[tuple[list[int], Any]]  # Each column's shape and type.


class _Seat(Runner):
    def __init__(self, job: Job, epoch: int) -> None:
        super().__init__(job, epoch)
        self.layout: Layout | None = None  # Of the first item.

    def is_current(self) -> bool:
        """Whatever the settings are by now: there is no other seat to start again in."""
        return self._iterator is not None and self._process == os.getpid()

    def move(self, to: int | State) -> None:
        """Even to where it stands: the library keeps the item after a move, for a peek to come back to."""
        self._stands_at = None
        super().move(to)

    def next(self, epoch: int) -> tuple[Column, ...] | None:
        columns = super().next(epoch)
        if columns and self.layout is None:
            self.layout = [describe(to_numpy(column)) for column in columns]
        return columns


class _StreamPasses(Passes):
    def __init__(self) -> None:
        super().__init__()
        self._seat: _Seat | None = None
        self._plan: dict[str, Any] | None = None

    def plan(self, job: Job) -> dict[str, Any]:
        if self._plan is None:
            self._plan = _runner.describe(job)
        return self._plan

    def seat(self, job: Job) -> _Seat:
        if self._seat is None or not self._seat.is_current():
            self.plan(job)  # Now, since the producer may have ended by the time that len() is asked.
            self._seat = _Seat(job, self.clock.epoch)
        return self._seat

    def _move(self, job: Job, to: int | State) -> Runner:
        seat = self.seat(job)
        seat.move(to)
        latest = self.latest()
        if latest:
            latest.give_way()
        return seat

    def runner(self, job: Job, epoch: int, afresh: bool = False) -> Runner:
        self.seat(job).suits(epoch)
        return self._move(job, self.start_of(epoch))

    def skip_to(self, job: Job, item: int) -> bool:
        return self.resume is not None and _runner.is_within_epoch(self.resume)

    def state(self, job: Job) -> State:
        if self.standing or self.resume:
            return super().state(job)
        return self.runner(job, self.next_epoch(job)).save()

    def restore(self, job: Job, state: State) -> None:
        self._move(job, copy.deepcopy(state))
        self._choose(state["epoch"], copy.deepcopy(state))


class StreamDataset(Dataset):
    """What other datasets find out by reading ahead, this one has from its producer."""

    _passes: _StreamPasses

    def __init__(
        self, job: Job, parent: Dataset | None = None, step: Callable[..., Job] | None = None
    ) -> None:
        super().__init__(job, parent, step)
        self._passes = _StreamPasses()  # Its epochs count from when it takes its seat, whatever its parent's.

    @property
    def _plan(self) -> dict[str, Any]:
        return self._passes.plan(self._job)

    def _reads_once(self) -> bool:
        return True

    def _derive(self, step: Callable[..., Job], kind: type[Dataset] | None = None) -> Dataset:
        return StreamDataset(step(job=self._job), self, step)

    def _aside(self, job: Job) -> Iterator[list[Array]]:
        raise TypeError("this would have to read ahead, and a stream can be read only once")

    def _count(self, job: Job) -> int:
        return _known(self._plan["batches_per_epoch"])

    def _first_row(self) -> Layout:
        seat = self._passes.seat(self._job)
        if seat.layout is None:
            next(iter(self), None)
            self._passes.standing = self._passes.clock.look = None
        return seat.layout or []

    def _unbatched(self, whole: bool) -> Dataset:
        return _ProducersRows(self)

    def _describe(self) -> dict[str, Any]:
        return self._plan

    def get_batch_size(self) -> int:
        size: int = self._plan["source"]["batch_size"]
        return size if size != 1 else super().get_batch_size()

    @property
    def classes(self) -> list[str]:
        return list(self._plan["source"]["classes"])


class _ProducersRows(StreamDataset):
    """A loader's `dataset`: it has a length and classes, and the rows themselves stay with the producer."""

    def __init__(self, stream: StreamDataset) -> None:
        super().__init__(stream._job)
        self._passes = stream._passes

    def __iter__(self) -> Iterator[list[Array]]:
        raise TypeError("a stream has only the producer's batches; iterate over the loader")

    def _count(self, job: Job) -> int:
        return _known(self._plan["source"]["rows"])


def _known(length: int | None) -> int:
    if length is None:
        raise TypeError(
            "this stream's length is known only once it has been read, because of a stage or of "
            "`on_error: skip`; count its items, or use `on_error: replace`"
        )
    return length


def attach(name: str, timeout: float = 30) -> Dataset:
    """The batches that `feedline serve --name NAME` prepares, as one of its trainers.

    It joins at its first pass, and leaves when it is deleted. `timeout` is the seconds to wait for a producer
    to start.
    """
    source = node(
        "stream", name=_checks.of_type("name", name, str), timeout=_checks.number("timeout", timeout)
    )
    _job.check({"source": source})
    return StreamDataset(Job({"source": source}))
