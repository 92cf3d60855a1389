"""Which epoch a dataset's next pass gives, and where its consumer stands."""

from __future__ import annotations

import collections
import copy
import time
import weakref
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from . import _checks
from ._arrays import Array, to_numpy
from ._job import Job
from ._native import Column
from ._runner import Runner, State

T = TypeVar("T")

# fl_statistic
SAMPLES, BATCHES, ERRORS, MEMORY_HITS, DISK_HITS, MISSES, BATCHES_PER_EPOCH, CACHE_ID = range(8)
MOST_REPORTS = 1000


class Place(Protocol):
    def save(self) -> State: ...


class Passes:
    def __init__(self, quiet: bool = False) -> None:
        self.epoch = 0
        self.resume: State | None = None  # Of that epoch.
        self.choices = 0  # How often the caller has set those two. A pass from before then does not.
        self.standing: Place | None = None  # Whose position is the consumer's, if not the above.
        self.reports: collections.deque[dict[str, Any]] = collections.deque(maxlen=MOST_REPORTS)
        self.latest: Callable[[], Pass[Any] | None] = lambda: None  # A weak reference.
        self._quiet = quiet
        self._runner: Runner | None = None
        self._job: Job | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Passes, (self._quiet,), {"epoch": self.epoch, "resume": self.resume}

    def _is_reusable(self, job: Job) -> bool:
        latest = self.latest()
        is_taken = latest is not None and latest.runner is self._runner
        return self._runner is not None and job is self._job and not is_taken and self._runner.is_current()

    def _keep(self, job: Job, runner: Runner) -> Runner:
        self._job, self._runner = job, runner
        return runner

    def runner(self, job: Job, afresh: bool = False) -> Runner:
        """One that stands where the next pass begins.

        It is kept, so that prefetch runs across an epoch's end.
        """
        runner = self._runner if self._is_reusable(job) and not afresh else None
        if runner is None or not runner.suits(self.epoch):
            runner = self._keep(job, Runner(job, self.epoch, self._quiet, runner))
            runner.suits(self.epoch)
        runner.move(self.resume or self.epoch)
        return runner

    def stats(self) -> dict[str, Any]:
        epochs, latest = copy.deepcopy(list(self.reports)), self.latest()
        if latest and latest.runner:
            epochs.append(latest.report())
        return {"epochs": epochs, "profile": self._runner.profile() if self._runner and epochs else None}

    def _choose(self, epoch: int, resume: State | None) -> None:
        self.epoch, self.resume, self.standing = epoch, resume, None
        self.choices += 1

    def set_epoch(self, epoch: int) -> None:
        epoch = _checks.whole("epoch", epoch, 0, _checks.INT32_MAX)
        if epoch == self.epoch:
            self.standing = None  # A pass that goes on takes it back: Lightning may have read its first item.
        else:
            self._choose(epoch, None)

    def state(self, job: Job) -> State:
        if self.standing:
            return self.standing.save()
        if self.resume:
            return copy.deepcopy(self.resume)
        runner = Runner(job, None, quiet=True)
        if runner.runs_python:
            return {**runner.save(), "epoch": self.epoch}
        runner.move(self.epoch)
        return runner.save()

    @staticmethod
    def check_state(state: State) -> None:
        if not isinstance(state, dict) or not isinstance(state.get("epoch"), int):
            raise RuntimeError("this is not a saved state; pass what state_dict() returned")

    def restore(self, job: Job, state: State) -> None:
        state = copy.deepcopy(state)
        runner = (
            self._runner
            if self._runner and self._is_reusable(job) and not self._runner.runs_python
            else Runner(job, state["epoch"], self._quiet)
        )
        runner.try_state(state)
        if not runner.runs_python:
            self._keep(job, runner)
        self._choose(state["epoch"], state)


class Pass(Generic[T]):
    """One epoch. It picks which at its first item, since some trainers call set_epoch() after iter()."""

    def __init__(self, passes: Passes, job: Job, convert: Callable[[tuple[Column, ...], Runner], T]) -> None:
        self.runner: Runner | None = None
        self._passes = passes
        self._job = job
        self._convert = convert
        self._asked = 0
        self._ended = self._overtaken = False

    def __iter__(self) -> Pass[T]:
        return self

    def begin(self, afresh: bool = False) -> Runner:
        passes = self._passes
        self.runner = runner = passes.runner(self._job, afresh)
        self._epoch, self._choices = passes.epoch, passes.choices
        self._earlier = counts_of(runner)
        self._start = time.perf_counter()
        passes.latest = weakref.ref(self)
        for cache in self._job.caches:
            cache._note_use(runner.native.statistic(CACHE_ID))
        return runner

    def __next__(self) -> T:
        if self._overtaken:
            raise RuntimeError(
                "a later pass has taken this one's place in the stream; use one pass at a time"
            )
        if self._ended:
            raise StopIteration
        passes = self._passes
        is_outdated = self.runner is not None and self._asked == 0 and self._choices != passes.choices
        if is_outdated:
            self.runner = None
        runner = self.runner or self.begin()
        self._asked += 1
        if self._choices == passes.choices:
            passes.standing = self._place(runner)
        columns = self._read(runner)
        # A pass that stops after its first item is a peek, and uses no epoch.
        if (self._asked == 2 or columns is None) and self._choices == passes.choices:
            passes.epoch, passes.resume = max(passes.epoch, self._epoch + 1), None
        if columns is None:
            passes.reports.append(self.report())
            self.end()
            raise StopIteration
        return self._convert(columns, runner)

    def _read(self, runner: Runner) -> Any:
        """What is to be converted, or None at the epoch's end."""
        return runner.next(self._epoch)

    def _place(self, runner: Runner) -> Place:
        return runner

    def _counts(self, runner: Runner) -> list[int]:
        return counts_of(runner)

    def end(self) -> None:
        self.runner, self._ended = None, True

    def give_way(self) -> None:
        """Its runner has been moved. If it has given nothing yet, it can begin again."""
        self._overtaken |= self.runner is not None and self._asked > 0
        self.runner = None

    def report(self) -> dict[str, Any]:
        """As an epoch of `feedline run --json`."""
        assert self.runner
        counts = [now - before for now, before in zip(self._counts(self.runner), self._earlier, strict=True)]
        return {
            "samples": counts[SAMPLES],
            "batches": counts[BATCHES],
            "seconds": time.perf_counter() - self._start,
            "errors": counts[ERRORS],
            "cache": {
                "memory_hits": counts[MEMORY_HITS],
                "disk_hits": counts[DISK_HITS],
                "misses": counts[MISSES],
            },
        }


def counts_of(runner: Runner) -> list[int]:
    return [runner.native.statistic(number) for number in range(MISSES + 1)]


def as_arrays(columns: tuple[Column, ...], runner: Runner) -> list[Array]:
    return list(map(to_numpy, columns))
