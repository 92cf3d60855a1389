"""Users' functions as the library calls them.

A Function is part of a job and never changes. A Host runs one for a single iterator, on the library's
threads.
"""

from __future__ import annotations

import contextlib
import itertools
import threading
import weakref
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _arrays, _native
from ._arrays import Array, Output
from ._opened_files import mapped_files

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


def wants_rng(function: Any) -> bool:
    import inspect

    try:
        return "rng" in inspect.signature(getattr(function, "forward", function)).parameters
    except (TypeError, ValueError):
        return False


def _version_of(function: Any) -> str | None:
    """Its code joins in, so that two lambdas of one version do not share a cache."""
    if getattr(function, "random", True) or not hasattr(function, "version") or wants_rng(function):
        return None
    code = getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None)
    constants = [each for each in code.co_consts if isinstance(each, int | float | str)] if code else []
    digest = zlib.crc32(code.co_code + repr((constants, code.co_names)).encode()) if code else 0
    return f"{name_of(function)} {function.version} {digest:08x}"


class Map(Function):
    """Callables in a row. What one gives the next gets as it is, so Pillow images can pass between them."""

    def __init__(
        self,
        callables: Sequence[Callable[..., Any]],
        one_at_a_time: bool = False,
        columns: Sequence[str] = (),
    ) -> None:
        self.callables = list(callables)
        self.one_at_a_time = one_at_a_time
        self.columns = list(columns)
        self.name = ", ".join(name_of(each) for each in callables if not hasattr(each, "is_helper"))

    def version(self) -> str | None:
        versions = [_version_of(each) for each in self.callables]
        return None if None in versions else "; ".join(map(str, versions))

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return _MapHost(self, name, failures)


def _is_albumentations(transform: Any) -> bool:
    return any(kind.__module__.startswith("albumentations.") for kind in type(transform).__mro__)


def _by_keyword(transform: Any, columns: list[str]) -> Callable[..., Any]:
    """Albumentations takes and gives its targets by name. The first is the image, whatever its column."""
    targets = ["image", *columns[1:]]

    def call(*values: Any) -> tuple[Any, ...]:
        results = transform(**dict(zip(targets, values, strict=True)))
        return tuple(results[target] for target in targets)

    return call


def _refusing_arrays(transform: Callable[..., Any]) -> Callable[..., Any]:
    """torchvision's v2 transforms give back what they do not take for an image, and say nothing."""
    if not _ignores_arrays(transform):
        return transform

    def call(*values: Any) -> Any:
        if isinstance(values[0], np.ndarray):
            raise TypeError(
                f"torchvision's {type(transform).__name__} would leave a NumPy array as it is; put "
                "vision.ToPIL() or v2.ToImage() before it in the same map"
            )
        return transform(*values)

    return call


def _ignores_arrays(transform: Any) -> bool:
    if not type(transform).__module__.startswith("torchvision.transforms.v2."):
        return False
    if type(transform).__name__ == "Compose":
        return _ignores_arrays(transform.transforms[0])
    # One that holds other transforms may hold anything.
    takes = () if hasattr(transform, "transforms") else getattr(transform, "_transformed_types", ())
    return bool(takes) and np.ndarray not in takes and object not in takes


class _MapHost(Host):
    def __init__(self, function: Map, name: str, failures: dict[int, BaseException]) -> None:
        # Albumentations keeps each call's draws in the transform object.
        stateful = list(map(_is_albumentations, function.callables))
        super().__init__(name, failures, function.one_at_a_time or any(stateful))
        self._steps = [
            (_by_keyword(each, function.columns) if by_keyword else _refusing_arrays(each), wants_rng(each))
            for each, by_keyword in zip(function.callables, stateful, strict=True)
        ]

    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any]:
        values: Sequence[Any] = inputs
        for rank, (step, takes_rng) in enumerate(self._steps):
            values = as_tuple(
                step(*values, rng=np.random.default_rng((seed, rank))) if takes_rng else step(*values)
            )
        return values


class Rows(Function):
    """Arrays whose first dimension is the row. The library reads them without the GIL."""

    name = "arrays"

    def __init__(self, arrays: Sequence[Any]) -> None:
        self.outputs = [_arrays.to_output(array) for array in arrays]

    def files(self) -> list[str]:
        return mapped_files(array for array, _ in self.outputs)

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        host = NativeHost(name, failures)
        host.native = _native.Function(None)
        host.native.serve(0, self.outputs)
        return host


class NativeHost(Host):
    """Of a function that runs no Python."""


class Source(Function):
    """`rows` is indexed; or if `sequential`, called with an epoch and a first row, and then iterated."""

    def __init__(self, name: str, rows: Any, sequential: bool, one_at_a_time: bool = True) -> None:
        self.name = name
        self.rows = rows
        self.sequential = sequential
        self.one_at_a_time = one_at_a_time

    def files(self) -> list[str]:
        return mapped_files([self.rows, *getattr(self.rows, "__dict__", {}).values()])

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return (_SequentialHost if self.sequential else _IndexedHost)(self, name, failures)


class _IndexedHost(Host):
    def __init__(self, function: Source, name: str, failures: dict[int, BaseException]) -> None:
        super().__init__(name, failures, function.one_at_a_time)
        self._rows = function.rows

    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any]:
        return as_row(self._rows[index])


class _SequentialHost(Host):
    # A generator that has raised gives no more rows, so skipping would cut the epoch short.
    blames_row = False
    keeps_place = True

    def __init__(self, function: Source, name: str, failures: dict[int, BaseException]) -> None:
        super().__init__(name, failures)
        self._start: Callable[[int, int], Iterator[Any]] = function.rows
        self._rows: Iterator[Any] = iter(())
        self._expected: tuple[int, int] | None = None

    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any] | None:
        is_next, self._expected = self._expected == (epoch, index), (epoch, index + 1)
        if not is_next:
            self._rows = iter(())  # The old one ends first, and stays ended if the new one cannot start.
            self._rows = self._start(epoch, index)
        try:
            return as_row(next(self._rows))
        except StopIteration:
            return None
