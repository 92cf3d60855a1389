"""A dataset's passes, and where its consumer stands."""

from __future__ import annotations

import collections
import contextlib
import copy
import json
import sys
import time
import weakref
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from . import _checks
from ._arrays import Array, to_numpy
from ._epochs import Clock, Family, Keys, Look, now, this_place
from ._job import Job
from ._native import Column
from ._old_states import as_released, is_released_state
from ._runner import (
    BATCHES,
    BATCHES_PER_EPOCH,
    DISK_HITS,
    ERRORS,
    FETCHED_BYTES,
    MEMORY_HITS,
    MISSES,
    RANKS,
    REQUESTS,
    RETRIES,
    SAMPLES,
    WAITED_MICROSECONDS,
    Runner,
    State,
    is_within_epoch,
)

T = TypeVar("T")

MOST_REPORTS = 1000


class Place(Protocol):
    def save(self) -> State: ...


class Usage:
    by_descendant = False  # A dataset made from this one has been read, beyond a look.


class Passes:
    def __init__(self, quiet: bool = False) -> None:
        self.clock = Clock()
        self.resume: State | None = None  # Of the clock's epoch.
        self._old_state: State | None = None  # Whose epoch goes on as an earlier release laid it out.
        self._family = Family()
        self._keys: Keys | None = None
        self._chosen: Clock | None = None  # By the latest set_epoch(), for the datasets made from this one.
        self._made_in = 0  # Its place in the program.
        self._ancestors: tuple[Usage, ...] = ()
        self._usage = Usage()
        self._is_new = True  # It has been neither read nor moved.
        self.choices = 0  # How often the caller has set those two. A pass from before then does not.
        self.standing: Place | None = None  # Whose position is the consumer's, if not the above.
        self.reports: collections.deque[dict[str, Any]] = collections.deque(maxlen=MOST_REPORTS)
        self.latest: Callable[[], Pass[Any] | None] = lambda: None  # A weak reference.
        self.trainers_job: Job | None = None  # The job as a trainer has divided it, which states are of.
        self._quiet = quiet
        self._runner: Runner | None = None
        self._job: Job | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        kept = {name: vars(self)[name] for name in ("clock", "resume", "_old_state")}
        return type(self), (), {**kept, "_is_new": False}

    def _keys_of(self, job: Job) -> Keys:
        if not self._keys or self._keys.job is not job:
            self._keys = Keys(job)
        return self._keys

    def descend_from(self, parent: Passes, job: Job) -> None:
        self._family, self._chosen = parent._family, parent._chosen
        self._made_in, self._ancestors = this_place(), (*parent._ancestors, parent._usage)
        self.clock = self._family.first_clock(self._keys_of(job), self._made_in, self._chosen)

    def next_epoch(self, job: Job, made_at: int | None = None) -> int:
        """That of a pass made at that time; by default now."""
        if self._is_new:
            self.clock = self._family.clock_for(self._keys_of(job), self.clock)
        return self.clock.epoch_for(now() if made_at is None else made_at)

    def start_of(self, epoch: int) -> State | int:
        return self.resume if self.resume and self.resume["epoch"] == epoch else epoch

    def note_first_item(self, job: Job, epoch: int, is_whole_epoch: bool) -> Look | None:
        self.clock.note_first_item(epoch, is_whole_epoch)
        self._family.note_use(self._keys_of(job), self._made_in, self.clock)
        self._is_new = False
        return self.clock.look

    def note_pass(self, epoch: int, look: Look | None) -> None:
        self.clock.note_pass(epoch, look)
        self.resume = None
        self._usage.by_descendant = False
        for ancestor in self._ancestors:
            ancestor.by_descendant = True

    def _is_reusable(self, job: Job) -> bool:
        latest = self.latest()
        is_taken = latest is not None and latest.runner is self._runner
        return self._runner is not None and job is self._job and not is_taken and self._runner.is_current()

    def _keep(self, job: Job, runner: Runner) -> Runner:
        self._job, self._runner = job, runner
        return runner

    def runner(self, job: Job, epoch: int, afresh: bool = False) -> Runner:
        """One that stands where a pass of that epoch begins.

        It is kept, so that prefetch runs across an epoch's end.
        """
        if self._old_state and self.start_of(epoch) is self.resume:
            job = as_released(job)
        runner = self._runner if self._is_reusable(job) and not afresh else None
        if runner is None or not runner.suits(epoch):
            runner = self._keep(job, Runner(job, epoch, self._quiet, runner))
            runner.suits(epoch)
        runner.move(self.start_of(epoch))
        return runner

    def stats(self) -> dict[str, Any]:
        epochs, latest = copy.deepcopy(list(self.reports)), self.latest()
        if latest and latest.runner:
            epochs.append(latest.report())
        return {"epochs": epochs, "profile": self._runner.profile() if self._runner and epochs else None}

    def _choose(self, epoch: int, resume: State | None) -> None:
        self.clock.epoch, self.clock.look, self.resume, self.standing = epoch, None, resume, None
        self._is_new, self._old_state = False, None
        self.choices += 1

    def set_epoch(self, epoch: int) -> None:
        epoch = _checks.whole("epoch", epoch, 0, _checks.INT32_MAX)
        self._chosen = Clock(epoch, chosen_at=now())
        self.clock.chosen_at = self._chosen.chosen_at
        if epoch == self.clock.epoch:
            self.standing = None  # A pass that goes on takes it back: Lightning may have read its first item.
            self.clock.look, self._is_new = None, False
        else:
            self._choose(epoch, None)

    def restart(self, epoch: int) -> None:
        """At that epoch's start, whatever state was loaded."""
        self.set_epoch(epoch)
        self._choose(epoch, None)

    def skip_to(self, job: Job, item: int) -> bool:
        """Begin the next pass there, unless a loaded state has placed it. False if only reading would."""
        epoch = self.next_epoch(job)
        start = self.start_of(epoch)
        if not isinstance(start, int) and is_within_epoch(start):
            return True
        runner = Runner(job, None, quiet=True)
        if not runner.seek(epoch, item):
            return False
        self._choose(epoch, runner.save())
        return True

    def state(self, job: Job) -> State:
        if self._usage.by_descendant and not self.reports and (not self.standing or self.clock.look):
            raise RuntimeError(
                "the loop reads a dataset that was made from this one, so this one's state is still at its "
                "start; call state_dict() and load_state_dict() on that dataset"
            )
        if self.standing:
            state = self.standing.save()
            # The library writes only the keys that it knows.
            return (
                {**self._old_state, **state}
                if self._old_state and self._old_state["job"] == state["job"]
                else state
            )
        start = self.start_of(self.next_epoch(job))
        if not isinstance(start, int):
            return copy.deepcopy(start)
        runner = Runner(job, None, quiet=True)
        runner.move(start)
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
        try:
            runner.move(state)
        except RuntimeError:
            if not self._restore_old_order(job, state):
                raise
        else:
            if not runner.runs_python:
                self._keep(job, runner)
            self._choose(state["epoch"], state)
        self.clock.is_restored = True
        self._family.note_use(self._keys_of(job), self._made_in, self.clock)

    def _restore_old_order(self, job: Job, state: State) -> bool:
        """False if the state is not of that job either."""
        if not is_released_state(job, state):
            return False
        runner = Runner(as_released(job), state["epoch"], quiet=True)
        runner.move(state["epoch"])
        start = runner.save()
        runner.move(state)
        has_moved = runner.save() != start
        self._choose(state["epoch"], state if has_moved else None)
        self._old_state = state if has_moved else None
        return True


class Pass(Generic[T]):
    """One epoch. It picks which at its first item, since some trainers call set_epoch() after iter()."""

    def __init__(self, passes: Passes, job: Job, convert: Callable[[tuple[Column, ...], Runner], T]) -> None:
        self.runner: Runner | None = None
        self._passes = passes
        self._job = job
        self._convert = convert
        self._asked = 0
        self._made_at = now()
        self._look: Look | None = None
        self._ended = self._overtaken = False

    def __iter__(self) -> Pass[T]:
        return self

    def begin(self, afresh: bool = False) -> Runner:
        passes = self._passes
        self._epoch, self._choices = passes.next_epoch(self._job, self._made_at), passes.choices
        self.runner = runner = passes.runner(self._job, self._epoch, afresh)
        self._earlier = counts_of(runner)
        self._start = time.perf_counter()
        passes.latest = weakref.ref(self)
        return runner

    def __next__(self) -> T:
        if self._overtaken:
            raise RuntimeError(
                "a later pass has taken this one's place in the stream; use one pass at a time"
            )
        if self._ended:
            raise StopIteration
        passes = self._passes
        if self.runner and self._asked == 0 and self._is_outdated():
            self.runner = None
        runner = self.runner or self.begin()
        self._asked += 1
        if self._asked == 1:
            # Among several ranks, a look must be free even then.
            is_whole_epoch = runner.native.statistic(BATCHES_PER_EPOCH) == runner.native.statistic(RANKS) == 1
            self._look = passes.note_first_item(self._job, self._epoch, is_whole_epoch)
        if self._choices == passes.choices:
            passes.standing = self._place(runner)
        columns = self._read(runner)
        if (self._asked == 2 or columns is None) and self._choices == passes.choices:
            passes.note_pass(self._epoch, self._look)
            self._look = None
        if columns is None:
            passes.reports.append(self.report())
            self.end()
            raise StopIteration
        return self._convert(columns, runner)

    def _is_outdated(self) -> bool:
        passes = self._passes
        return self._choices != passes.choices or self._epoch != passes.next_epoch(self._job, self._made_at)

    def _read(self, runner: Runner) -> Any:
        """What is to be converted, or None at the epoch's end."""
        return runner.next(self._epoch)

    def _place(self, runner: Runner) -> Place:
        return runner

    def _counts(self, runner: Runner) -> list[int]:
        return counts_of(runner)

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        """Trainers that know the length do not ask past the last item, but it is a whole pass."""
        if is_exiting():  # Modules may have been emptied by then.
            return
        with contextlib.suppress(RuntimeError, SystemExit):  # It has been stopped, or is another process's.
            if (
                self.runner
                and self._asked > 1
                and self._asked == self.runner.native.statistic(BATCHES_PER_EPOCH)
            ):
                self._passes.reports.append(self.report())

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
        parts = json.loads(self.runner.native.mix()) if "mix" in self._job.head["source"] else None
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
            **({"mix": parts} if parts else {}),
            "storage": {
                "requests": counts[REQUESTS],
                "bytes": counts[FETCHED_BYTES],
                "retries": counts[RETRIES],
                "wait_seconds": counts[WAITED_MICROSECONDS] / 1e6,
            },
        }


def counts_of(runner: Runner) -> list[int]:
    return [runner.native.statistic(number) for number in range(WAITED_MICROSECONDS + 1)]


def as_arrays(columns: tuple[Column, ...], runner: Runner) -> list[Array]:
    return list(map(to_numpy, columns))
