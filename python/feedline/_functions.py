"""Users' functions as the library calls them.

A Function is part of a job and never changes. A Host runs one for a single iterator, on the library's
threads.
"""

from __future__ import annotations

import contextlib
import itertools
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from . import _arrays, _native
from ._arrays import Array, Output

MOST_MESSAGE_CHARACTERS = 300
MOST_SKIPPED_KEPT = 16

_tokens = itertools.count(1)  # Each finds an exception again when the library reports its failure.
this_call = threading.local()  # `seeds` counts up from the seed of the row that this thread is working on.


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def as_row(row: Any) -> Sequence[Any]:
    """As in MindSpore, a source's list is a row of columns, where a map's list is one array."""
    return row if isinstance(row, list) else as_tuple(row)


class Function:
    name: str

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        raise NotImplementedError

    def files(self) -> list[str]:
        """Those that it is known to read without opening them."""
        return []


class Length:
    """Stands in a job for a number that only the function's host can tell."""

    def __init__(self, of: Function) -> None:
        self.of = of


class Host:
    blames_row = True  # For an exception, so that `on_error` applies.
    keeps_place = False  # From call to call, so each use of the function in a job needs a host of its own.
    needs_caller = False  # Its workers may wait for attend().
    skips = False  # The job's `on_error` goes on after a bad row.
    length = 0
    has_run = False

    def __init__(self, name: str, failures: dict[int, BaseException], one_at_a_time: bool = False) -> None:
        self.name = name
        self._failures = failures
        self._turn = threading.Lock() if one_at_a_time else contextlib.nullcontext()
        # A strong reference from C would hide a cycle through the user's object from the collector.
        self.native = _native.Function(weakref.proxy(self))

    def arguments(self, columns: Any) -> list[Any]:
        return [_arrays.to_numpy(column) for column in columns]

    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any] | None:
        raise NotImplementedError

    def prepare(self, epoch: int | None) -> None:
        """On the caller's thread, before each pass; with None, before the job is only described."""

    def take_over(self, earlier: Host) -> None:
        """Instead of prepare(), from a host that has just been prepared for the same epoch."""

    def attend(self) -> None:
        """On the caller's thread, whenever it asks for a batch."""

    def close(self) -> None:
        self.native.close()

    def __call__(
        self, columns: tuple[_native.Column, ...], epoch: int, index: int, seed: int, lane: int
    ) -> list[Output] | tuple[bool, str, int] | None:
        this_call.seeds, this_call.lane = itertools.count(seed >> 2), lane
        self.has_run = True
        try:
            with self._turn:
                results = self.compute(self.arguments(columns), epoch, index, seed)
                if results is None:
                    return None
                outputs = [_arrays.to_output(result) for result in results]
                # The next call may fill the same arrays again, once it has its turn.
                is_shared = not isinstance(self._turn, contextlib.nullcontext)
                return [(array.copy(), code) for array, code in outputs] if is_shared else outputs
        except BaseException as error:
            is_bad_row = self.blames_row and isinstance(error, Exception)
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
