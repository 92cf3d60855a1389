"""Users' functions as the library calls them.

A Function is part of a job and never changes. A Host runs one for a single iterator, on the library's
threads.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
import weakref
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from . import _arrays, _draws, _native, _objects
from ._arrays import Output

if TYPE_CHECKING:
    from ._watch import Watch

MOST_MESSAGE_CHARACTERS = 300
MOST_SKIPPED_KEPT = 16

# Each finds an exception again when the library reports its failure. Those of other machines must differ.
_tokens = itertools.count(1 + int.from_bytes(os.urandom(7)))
this_call = threading.local()  # `seeds` counts up from the seed of the row that this thread is working on.


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def title_of(function: Any) -> str:
    """For messages. A lambda has no name to be found by. The library hashes no place written so."""
    code = getattr(getattr(function, "func", function), "__code__", None)
    if getattr(code, "co_name", "") != "<lambda>" or not code:
        return name_of(function)
    file = os.path.basename(code.co_filename).replace("]", ")")
    return f"{name_of(function)} [at {file}:{code.co_firstlineno}]"


def declares_version(function: Any) -> bool:
    """As not_random() does."""
    return getattr(function, "random", True) is False and hasattr(function, "version")


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


class Function:
    name: str  # Saved states hold it.
    is_data = False  # It runs none of the user's code, so its content says all.
    is_in_memory = False  # And making a row is only a copy.
    code: Any = None  # The user's object, if it makes or changes rows.
    workers: int | None = None  # The most calls at once, if the user has said.
    in_processes = False
    is_seeded = False  # In the trainer's process too; see _gate.py.
    as_mindspore = False  # It is in a dataset that was made through patch_mindspore()'s modules.
    watch: Watch | None = None  # If the job's text has its version, and no Identity.

    def run_on(self, workers: int | None, in_processes: bool = False) -> Self:
        self.workers, self.in_processes = workers, in_processes
        return self

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        raise NotImplementedError

    def set_epoch(self, epoch: int) -> None:
        """The program has chosen the next pass's."""

    def files(self) -> list[str]:
        """Those that it is known to read without opening them."""
        return []

    @property
    def title(self) -> str:
        return self.name

    def sees(self) -> Any:
        """All that its results depend on."""
        return self.code

    def has_version(self) -> bool:
        return False

    def objection_to_cache(self) -> str | None:
        """Whatever its version, with the way out."""
        return None


class Identity:
    """Stands in a job for a digest of what a function sees, which each pass takes anew."""

    def __init__(self, of: Function, version: str | int | None) -> None:
        self.of, self.version = of, version
        self.changes = 0  # In how many passes in a row.

    def now(self) -> str:
        from ._identity import identity_of  # Most programs need not wait for it to load.

        has_version = self.version is not None or self.of.has_version()
        manners = ["MindSpore's"] * self.of.as_mindspore
        return identity_of((self.of.sees(), self.version, _objects.FORMAT, *manners), has_version)

    def watch(self, digest: str) -> Watch:
        from ._watch import Watch

        return Watch(self.of.sees(), lambda: self.now() == digest)


class Length:
    """Stands in a job for a number that only the function's host can tell."""

    def __init__(self, of: Function) -> None:
        self.of = of


class Seeding:
    """Around each call of a host that has the random generators to itself."""

    def __init__(self, host: Host) -> None:
        self._host = weakref.proxy(host)
        self.name, self.is_sequence = host.name, host.keeps_place
        self._next: tuple[int, int] | None = None

    @cached_property
    def draws(self) -> _draws.Draws:
        return _draws.Draws(self._host.code)

    def seed(self, epoch: int, index: int, seed: int) -> bool:
        """A generator is seeded only when it starts, since it may seed itself. False if it goes on."""
        goes_on = self.is_sequence and self._next == (epoch, index)
        self._next = epoch, index + 1
        if not goes_on:
            self.draws.seed(_draws.mix(self._host.stream_seed, epoch) if self.is_sequence else seed)
        return not goes_on

    def checked(self) -> contextlib.AbstractContextManager[None]:
        return self.draws.forbidden(self.name) if self._host.is_cached else contextlib.nullcontext()

    def __call__(self, epoch: int, index: int, seed: int) -> contextlib.AbstractContextManager[None]:
        self.seed(epoch, index, seed)
        return self.checked()


class Host:
    blames_row = True  # For an exception, so that `on_error` applies.
    keeps_place = False  # From call to call, so each use of the function in a job needs a host of its own.
    needs_caller = False  # Its workers may wait for attend().
    skips = False  # The job's `on_error` goes on after a bad row.
    serves_one_pass = False
    is_cached = False  # A cache follows it.
    as_mindspore = False
    is_alone = False  # In a process of its own.
    code: Any = None
    seeding: Seeding | None = None
    watch: Watch | None = None  # Over what it sees, if a cache follows it.
    stream_seed = 0  # With the epoch, a generator's seed.
    length = 0
    has_run = False
    record: dict[str, Any] | None = None  # What decided a sampler's order in this epoch.

    def __init__(self, name: str, failures: dict[int, BaseException], one_at_a_time: bool = False) -> None:
        self.name = name
        self._failures = failures
        self._one_at_a_time = one_at_a_time
        self._turn: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
        # A strong reference from C would hide a cycle through the user's object from the collector.
        self.native = _native.Function(weakref.proxy(self))

    def join(self, function: Function, is_cached: bool) -> None:
        """Before its first call."""
        self.code, self.is_cached, self.watch = function.code, is_cached, function.watch
        self.as_mindspore = function.as_mindspore
        self._one_at_a_time |= function.workers == 1
        if self._one_at_a_time:
            self._turn = threading.Lock()
        elif function.workers:
            self._turn = threading.Semaphore(function.workers)

    def arguments(self, columns: Any) -> list[Any]:
        return [_arrays.to_argument(_arrays.to_numpy(column)) for column in columns]

    def compute(self, inputs: list[Any], epoch: int, index: int, seed: int) -> Sequence[Any] | None:
        raise NotImplementedError

    def prepare(self, epoch: int | None) -> None:
        """On the caller's thread, before each pass; with None, before the job is only described."""

    def take_over(self, earlier: Host) -> None:
        """Instead of prepare(), from a host that has just been prepared for the same epoch."""

    def begin(self) -> None:
        """On the caller's thread, when it asks for a pass's first batch."""

    def end(self) -> None:
        """When that pass has given its last."""

    def replay(self, epoch: int, record: dict[str, Any]) -> None:
        """A sampler's: give that order again."""

    def attend(self) -> None:
        """On the caller's thread, whenever it asks for a batch."""

    def close(self) -> None:
        self.native.close()

    def look_for_change(self) -> None:
        """The rows that it makes after one must not be stored as the old code's."""
        if self.watch and self.watch.check():
            self.native.keep_from_cache()

    def outputs(self, columns: Any, epoch: int, index: int, seed: int, lane: int) -> list[Output] | None:
        this_call.seeds, this_call.lane = itertools.count(seed >> 2), lane
        this_call.is_cached = self.is_cached
        self.has_run = True
        with self._turn, self.seeding(epoch, index, seed) if self.seeding else contextlib.nullcontext():
            self.look_for_change()
            results = self.compute(self.arguments(columns), epoch, index, seed)
            if self.watch and self.watch.check_after_call():
                self.native.keep_from_cache()
            if results is None:
                return None
            outputs = list(map(_arrays.to_marked_output if self.as_mindspore else _arrays.to_output, results))
            # The next call may fill the same arrays again, once it has its turn.
            is_shared = self._one_at_a_time and not self.is_alone
            return [(array.copy(), code) for array, code in outputs] if is_shared else outputs

    def __call__(
        self, columns: tuple[_native.Column, ...], epoch: int, index: int, seed: int, lane: int
    ) -> list[Output] | tuple[bool, str, int] | None:
        try:
            return self.outputs(columns, epoch, index, seed, lane)
        except BaseException as error:
            return self.failure(error)

    def failure(self, error: BaseException) -> tuple[bool, str, int]:
        is_about_row = isinstance(error, Exception) and not isinstance(error, _draws.DrawsBeforeCache)
        is_bad_row = self.blames_row and is_about_row
        return is_bad_row, *self._remember(error, is_bad_row and self.skips)

    def _remember(self, error: BaseException, is_skipped: bool) -> tuple[str, int]:
        token = next(_tokens)
        # A traceback holds the row's arrays until delivery, and a warning needs only the text.
        if not is_skipped or len(self._failures) < MOST_SKIPPED_KEPT:
            self._failures[token] = error
        text = (
            f"{type(error).__name__}: {error}"[:MOST_MESSAGE_CHARACTERS].replace("\0", " ").replace("\n", " ")
        )
        return text.encode(errors="backslashreplace").decode(), token


class NativeHost(Host):
    """Of a function that runs no Python."""


def wants_rng(function: Any) -> bool:
    import inspect

    try:
        return "rng" in inspect.signature(getattr(function, "forward", function)).parameters
    except (TypeError, ValueError):
        return False
