"""A running job: waiting that Ctrl-C can end, exceptions and warnings, and stopping without ever hanging."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import json
import os
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from . import _draws, _file_systems, _native, config
from ._arrays import Array, to_numpy
from ._functions import NativeHost
from ._job import Job, Message, Opened, has_shard
from ._ranks import compare_seeds, engine_rank

if TYPE_CHECKING:
    from ._watch import Pace

T = TypeVar("T")
State = dict[str, Any]

# fl_statistic
SAMPLES, BATCHES, ERRORS, MEMORY_HITS, DISK_HITS, MISSES, BATCHES_PER_EPOCH, CACHE_ID = range(8)
RANK, RANKS, UNEQUAL_SHARDS, AGREEMENT_KEY, AGREEMENT_VALUE = range(8, 13)
REQUESTS, FETCHED_BYTES, RETRIES, WAITED_MICROSECONDS = range(13, 17)
FIRST_OPEN_TICKET, AWAITED_TICKET = range(17, 19)

SIGNAL_MILLISECONDS = 50
SAMPLER_MILLISECONDS = 2
CHANGES_WARNED_OF = 3
EXIT_SECONDS = 1.0  # The longest wait for Python functions that are still running.

_running: weakref.WeakSet[Runner] = weakref.WeakSet()


def is_within_epoch(state: State) -> bool:
    return any([state.get("pass"), state.get("position"), *state.get("progress", ())])


def interruptibly(work: Callable[[], T]) -> T:
    """Listing files can take minutes, and Python runs no signal handler while its main thread is in C."""
    # The main thread counts as ended during exit, when Python may refuse to start another.
    if threading.current_thread() is not threading.main_thread() or not threading.main_thread().is_alive():
        return work()
    results: list[T] = []
    errors: list[Exception] = []

    def run() -> None:
        try:
            results.append(work())
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=run, name="feedline-plan", daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(SIGNAL_MILLISECONDS / 1000)
    if errors:
        raise errors.pop()
    return results.pop()


def _remade(kind: type[BaseException], original: BaseException) -> BaseException:
    try:
        error = kind(*original.__reduce__()[1])
    except TypeError:  # Its __init__ takes other arguments than it hands on, as most that have one do.
        error = kind.__new__(kind, *original.args)
    error.args = original.args
    return error


def _located(original: BaseException, message: str) -> BaseException:
    """The user's exception with the row's file in its text.

    MindSpore's scripts catch RuntimeError, so it is one too.
    """
    kind = type(original)
    if not isinstance(original, Exception):
        return original
    members = {
        "__str__": lambda self: message,
        "__reduce__": lambda self: (RuntimeError, (message,)),
        "__module__": kind.__module__,
    }
    try:
        # StopIteration would end the user's loop in silence.
        bases = (
            (kind,)
            if isinstance(original, RuntimeError)
            else (RuntimeError,)
            if isinstance(original, StopIteration)
            else (kind, RuntimeError)
        )
        error = _remade(type(kind.__name__, bases, members), original)
    except Exception:  # A class that cannot be derived from, or made again.
        error = RuntimeError(message)
        error.__cause__ = original
        return error
    vars(error).update(vars(original))
    error.__cause__ = original.__cause__ or (None if original.__suppress_context__ else original.__context__)
    return error.with_traceback(original.__traceback__)


def _warn(message: str) -> None:
    """At the first line outside the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)


def _leave_if_exiting() -> None:
    """A daemon thread whose iterator was stopped at exit must end without a traceback."""
    if _exiting and threading.current_thread() is not threading.main_thread():
        raise SystemExit


def attempt(opened: Opened, work: Callable[[], T]) -> T:
    """Call the library, and raise its failure in the user's terms."""
    try:
        return work()
    except RuntimeError as error:
        message, token = str(error), getattr(error, "token", 0)
    _leave_if_exiting()
    raise _located(opened.failures.pop(token), message) if token in opened.failures else RuntimeError(message)


def plan(opened: Opened, work: Callable[[], T]) -> T:
    """Planning may try a filter on every row. After Ctrl-C its functions are closed, which ends that."""
    try:
        with opened.gate.opened():
            return attempt(opened, lambda: interruptibly(work))
    except KeyboardInterrupt:
        for host in opened.hosts.values():
            if not isinstance(host, NativeHost):
                host.close()
        raise


def describe(job: Job, as_helped: bool = False) -> dict[str, Any]:
    """Its warnings are left for the pass that follows. `as_helped` refuses what helpers could not compute."""
    opened = Opened(job._replace(helpers=None) if job.alone else job)
    if as_helped:
        opened.native.use_helpers()
    if "cache" in job.head:  # Finding its place would read rows.
        opened.native.set("cache", b"false")
    try:
        description: dict[str, Any] = json.loads(plan(opened, opened.native.describe))
    finally:
        for host in opened.hosts.values():
            host.end()
    return description


def column_names(job: Job) -> list[str]:
    return [column["name"] for column in describe(job._replace(alone=True))["columns"]]


class Runner:
    def __init__(
        self,
        job: Job,
        epoch: int | None,
        quiet: bool = False,
        earlier: Runner | None = None,
        workers: int = 0,
        listener: Callable[[Message], None] | None = None,
    ) -> None:
        """Messages go to the `listener`, if there is one, and are otherwise warnings."""
        self._iterator: _native.Iterator | None = None
        self._pace: Pace | None = None  # While it may store rows of code that can change unseen.
        opened = Opened(job, epoch, earlier._opened if earlier else None)
        self._opened: Opened = opened
        self._hosts = [host for host in opened.hosts.values() if not isinstance(host, NativeHost)]
        self._samplers = [host for host in self._hosts if host.needs_caller]
        self._lengths = [host.length for host in self._hosts]
        self._prepared = epoch
        self._quiet, self._listener = quiet, listener
        self._process = os.getpid()
        self._settings = job.settings or config._now()
        self._evened_by = job.evened_by
        # Python code may depend on what its owner does between epochs, so it is not run ahead of one.
        workers, epochs = workers or self._settings.workers, int(bool(self._hosts))
        self._iterator = plan(opened, lambda: opened.native.start(workers, epochs, opened.more_workers()))
        # Nor may a filter that planning has applied keep its verdicts for another pass.
        self._serves_one_pass = any(
            (host.has_run and not host.is_cached) or host.serves_one_pass for host in self._hosts
        )
        if not self._serves_one_pass and not self.native.statistic(CACHE_ID):
            opened.forget_identities()
            self._serves_one_pass = any(host.has_run for host in self._hosts)
        self._is_spent = self._has_begun = self._is_in_pass = False
        self._verified_misses = 0
        self._pace = opened.pace()
        self._seed_streams(job)
        self._stands_at: int | State | None = None if self._hosts else 0
        _running.add(self)
        compare_seeds(self.native.statistic(AGREEMENT_KEY), self.native.statistic(AGREEMENT_VALUE))
        for note_use in job.caches:
            note_use(self.native.statistic(CACHE_ID))
        self._note_unequal_shards()
        self._supply = job.helpers.supply(job, opened) if job.helpers else None
        self._pass_on_warnings()

    def _seed_streams(self, job: Job) -> None:
        """Ranks that deal out a generator's rows need the same ones. Otherwise each needs its own."""
        seeds = [job.head.get("seed", self._settings.seed) or 0]
        if self._hosts and not has_shard(job):
            seeds += [self._settings.engine_seed or 0, self.native.statistic(RANK)]
        for number, host in enumerate(self._hosts):
            host.stream_seed = _draws.mix(seeds, number)

    def _note_unequal_shards(self) -> None:
        if self._evened_by and self.native.statistic(UNEQUAL_SHARDS) == 1:
            message = (
                "the shards have different numbers of batches, so ranks that wait for each other may hang; "
                f"even them with {self._evened_by}"
            )
            self._opened.native.messages.append((message, 0, False))
            self._evened_by = ""

    @property
    def native(self) -> _native.Iterator:
        if self._iterator is None:
            _leave_if_exiting()
            raise RuntimeError("this iterator has been stopped")
        return self._iterator

    @property
    def runs_python(self) -> bool:
        return bool(self._hosts)

    def is_current(self) -> bool:
        return (
            self._iterator is not None
            and self._process == os.getpid()
            and self._settings == config._now()
            and self._opened.rank == engine_rank()
            and not self._has_changed()
        )

    def _verify_stored_rows(self) -> None:
        """Now and then, at a pass's end, and at the next one's start if it had none."""
        earlier, self._verified_misses = self._verified_misses, self.native.statistic(MISSES)
        if self._pace and self._verified_misses > earlier and (function := self._opened.changed_unseen()):
            self.drop_caches(function.title)

    def _verify_prefetched_rows(self) -> None:
        """Those are stored, but count as misses only when they are delivered."""
        has_stored = self.native.statistic(MISSES) or any(host.has_run for host in self._hosts)
        if has_stored and (function := self._opened.changed_unseen()):
            self.drop_caches(function.title)

    def drop_caches(self, name: str) -> None:
        self.native.drop_function_caches()
        self._is_spent, self._pace = True, None
        _warn(
            f"what {name} can see may have changed while a pass was storing its rows, so their cache is "
            "dropped; change large arrays and lists only after a pass has ended"
        )

    def _has_changed(self) -> bool:
        self._verify_stored_rows()
        changed = self._opened.changed()
        for identity in changed:
            if identity.changes == CHANGES_WARNED_OF:
                _warn(
                    f"what {identity.of.title} can see has changed before each of the last "
                    f"{identity.changes} passes, so the cache serves it nothing; keep what changes, such as "
                    "an epoch's number, in a step after the cache"
                )
        return bool(changed) or any(host.watch and host.watch.has_changed for host in self._hosts)

    def suits(self, epoch: int) -> bool:
        """Ask the samplers for this epoch. False if the job must be planned again for it."""
        if self._prepared != epoch:
            for host in self._hosts:
                host.prepare(epoch)
        self._prepared, self._has_begun = None, False
        self._opened.gate.reset()
        was_spent, self._is_spent = self._is_spent, self._serves_one_pass
        return not was_spent and self._lengths == [host.length for host in self._hosts]

    def move(self, to: int | State) -> None:
        """To an epoch's start or a saved state.

        What has been prefetched is kept if it stands there already.
        """
        if self._stands_at != to:
            native = self.native
            if isinstance(to, int):
                attempt(self._opened, lambda: native.seek(to))
            else:
                self._restore(to)
            self._opened.failures.clear()
            self._stands_at = to

    def seek(self, epoch: int, item: int) -> bool:
        """False where only reading the items before would find it."""
        self._stands_at = None
        try:
            self.native.seek(epoch, item)
        except RuntimeError:
            return False
        return True

    def _restore(self, state: State) -> None:
        """A state may need a plan of its own."""
        native = self.native
        for host, record in zip(self._samplers, state.get("samplers", ()), strict=False):
            host.replay(state["epoch"], record)
        try:
            (plan if self._hosts else attempt)(self._opened, lambda: native.restore(json.dumps(state)))
        except KeyboardInterrupt:
            self._iterator = None  # The thread that is still in it frees it.
            raise

    def save(self) -> State:
        state: State = json.loads(self.native.save())
        if is_within_epoch(state) and any(host.record for host in self._samplers):
            state["samplers"] = [dict(host.record or {}) for host in self._samplers]
        return state

    def profile(self) -> dict[str, Any] | None:
        """None once it has been stopped."""
        if self._iterator is None:
            return None
        profile: dict[str, Any] = json.loads(self._iterator.profile())
        return profile

    def next(self, epoch: int) -> tuple[_native.Column, ...] | None:
        """None at the end of the epoch."""
        columns: tuple[_native.Column, ...] | None = ()
        gate = self._opened.gate
        with gate.opened():
            while columns == ():
                columns = self.poll(epoch, SAMPLER_MILLISECONDS if self._samplers else SIGNAL_MILLISECONDS)
        if gate.has_given_up:
            name, gate.has_given_up = gate.has_given_up, ""
            _warn(
                f"{name} draws random numbers and was still running when the loop went on, so its rows now "
                "depend on timing; give it num_parallel_workers=2, which runs it in processes"
            )
        return columns

    def poll(self, epoch: int, milliseconds: int = 0) -> tuple[_native.Column, ...] | None:
        """As next(), with no columns if the time runs out."""
        self._stands_at = None
        self._is_in_pass = True
        supply = self._supply
        if not self._has_begun:
            # Of a job that has helpers, the few functions that run here begin at their first call.
            for starter in [supply] if supply else self._hosts:
                starter.begin()
            self._has_begun = True
        for sampler in self._samplers:
            sampler.attend()
        native = self.native
        columns = attempt(
            self._opened, lambda: supply.next(native, milliseconds) if supply else native.next(milliseconds)
        )
        if columns is None:
            self._is_in_pass = False
            self._note_unequal_shards()  # Files that are read in order have only now been counted.
            for host in self._hosts:
                host.end()
            self._verify_stored_rows()
        elif self._pace and any(host.watch and host.watch.may_be_late for host in self._hosts):
            self._verify_stored_rows()
        elif self._pace:
            self._pace.run_if_due(self._verify_stored_rows)
        if self._opened.native.messages:
            self._pass_on_warnings()
        if columns is None and not self._hosts:
            self._stands_at = epoch + 1
        return columns

    def compute(self, tickets: bytes) -> tuple[_native.Buffer, dict[int, BaseException]]:
        """In a helper: the parcel, and the exceptions that its rows have raised."""
        self._is_in_pass = True
        for host in self._hosts:
            host.begin()
        with self._opened.gate.opened():
            parcel = attempt(self._opened, lambda: self.native.compute(tickets))
        if self._pace:
            self._pace.run_if_due(self._verify_prefetched_rows)
        self._pass_on_warnings()
        failures = dict(self._opened.failures)
        self._opened.failures.clear()
        return parcel, failures

    def _pass_on_warnings(self) -> None:
        while self._opened.native.messages:
            message = Message(*self._opened.native.messages.pop(0))
            self._opened.failures.pop(message.token, None)
            if self._listener:
                self._listener(message)
            elif not self._quiet:
                _warn(message.text)

    def _cancel(self) -> None:
        if self._iterator is not None and self._process == os.getpid():
            self._iterator.cancel()
            for host in self._hosts:
                host.close()
            self._opened.gate.free_all()

    def _is_in_python(self) -> bool:
        return self._process == os.getpid() and (
            _file_systems.is_calling() or any(host.native.calls for host in self._hosts)
        )

    def close(self) -> None:
        """A user's function may never return, and this may be called from inside one, so it is not waited
        for.
        """
        self._cancel()
        if self._pace and self._is_in_pass and self._process == os.getpid() and not sys.is_finalizing():
            # It may have been stopped already, and a warning may be an error.
            with contextlib.suppress(Exception):
                self._verify_prefetched_rows()
        iterator, self._iterator = self._iterator, None
        if iterator is not None and self._is_in_python():
            _close_later(iterator, self._opened)
        elif iterator is not None:
            iterator.close()

    __del__ = close


def rows_of(job: Job, epoch: int, start: Callable[[Runner], None] | None = None) -> Iterator[list[Array]]:
    """One epoch, for a function of another job. It counts as no dataset's pass."""
    runner = Runner(job, epoch)
    runner.move(epoch)
    if start:
        start(runner)
    while (columns := runner.next(epoch)) is not None:
        yield list(map(to_numpy, columns))


_lingering: list[tuple[_native.Iterator, Opened]] = []
_exiting = False


def _close_later(iterator: _native.Iterator, opened: Opened) -> None:
    def close(entry: tuple[_native.Iterator, Opened]) -> None:
        entry[0].close()
        _lingering.remove(entry)

    _lingering.append((iterator, opened))
    # At exit it stays in the list, since freeing it waits for no worker once Python is finalizing.
    if not _exiting and not sys.is_finalizing():
        # Not `threading`, whose locks the collector may have interrupted.
        _thread.start_new_thread(close, (_lingering[-1],))


@atexit.register
def _stop_all() -> None:
    global _exiting
    _exiting = True
    runners = list(_running)
    for runner in runners:
        runner._cancel()
    deadline = time.monotonic() + EXIT_SECONDS
    while (_lingering or any(runner._is_in_python() for runner in runners)) and time.monotonic() < deadline:
        time.sleep(0.001)
    for runner in runners:
        runner.close()


os.register_at_fork(after_in_child=_lingering.clear)
