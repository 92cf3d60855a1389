"""Users' arrays, indexed objects and generators as the functions of sources."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import _arrays, _native
from ._arrays import Array
from ._functions import Function, Host, NativeHost, as_row
from ._opened_files import mapped_files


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


class Source(Function):
    """`rows` is indexed; or if `sequential`, called with an epoch and a first row, and then iterated."""

    def __init__(self, name: str, rows: Any, sequential: bool) -> None:
        self.name = name
        self.code = self.rows = rows
        self.sequential = sequential

    def for_workers(self, workers: int, may_use_processes: bool) -> Source:
        """As in MindSpore, one worker stays in the trainer's process, where its side effects are seen."""
        # A generator that is under way could not tell the trainer's copy how far it has come.
        is_apart = workers > 1 and may_use_processes and not getattr(self.rows, "reads_once", False)
        self.is_seeded = not is_apart and (workers == 1 or self.sequential)
        return self.run_on(workers, is_apart)

    def files(self) -> list[str]:
        return mapped_files([self.rows, *getattr(self.rows, "__dict__", {}).values()])

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return (_SequentialHost if self.sequential else _IndexedHost)(self, name, failures)


class _IndexedHost(Host):
    def __init__(self, function: Source, name: str, failures: dict[int, BaseException]) -> None:
        super().__init__(name, failures)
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
