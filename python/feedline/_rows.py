"""Users' arrays, indexed objects and generators as the functions of sources."""

from __future__ import annotations

import itertools
import math
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from . import _arrays, _native
from ._functions import Function, Host, NativeHost, declares_version, title_of
from ._opened_files import mapped_files
from ._replay import Replay
from ._structures import Form, Structure


class Rows(Function):
    """Arrays whose first dimension is the row. The library reads them without the GIL."""

    name = "arrays"
    is_data = is_in_memory = True

    def __init__(self, arrays: Sequence[Any]) -> None:
        """TypeError for those that only Python can hold."""
        self.outputs = [table for table in map(_arrays.to_table, arrays) if table]
        self._are_bytes = [
            code == _arrays.TEXT and _arrays.are_bytes(each)
            for each, (_, code) in zip(arrays, self.outputs, strict=False)
        ]
        if len(self.outputs) < len(arrays):
            raise TypeError("expected arrays of numbers or text, got other objects")

    def files(self) -> list[str]:
        return mapped_files(array for array, _ in self.outputs)

    def sees(self) -> Any:
        return self.outputs

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        host = NativeHost(name, failures)
        host.native = _native.Function(None)
        marks = [self.as_mindspore and each for each in self._are_bytes]
        host.native.serve(0, list(map(_arrays.marked, self.outputs, marks)))
        return host


class Iterated:
    def __init__(self, source: Any) -> None:
        # An iterator class of the user's own starts again in its __iter__.
        self.reads_once = isinstance(source, Iterator) and not isinstance(
            type(source).__iter__, types.FunctionType
        )
        self._source: Any = Replay(source) if self.reads_once else source

    def __call__(self, epoch: int, first: int) -> Iterator[Any]:
        rows = self._source if isinstance(self._source, Iterable) else self._source()
        return itertools.islice(rows, first, None)

    def first_row(self) -> Callable[[], Any]:
        """How to get it. An iterator's is taken now, and kept."""
        if not self.reads_once:
            return lambda: next(self(0, 0), None)
        row = self._source.first_row()
        return lambda: row

    def can_be_counted(self) -> bool:
        """Of one that reads once."""
        return bool(self._source.read_ahead(math.inf))


def runs_apart(rows: Any, workers: int, may_use_processes: bool) -> bool:
    """A generator that is under way could not tell the trainer's copy how far it has come."""
    return workers > 1 and may_use_processes and not getattr(rows, "reads_once", False)


class Source(Function):
    """`rows` is indexed; or if `sequential`, called with an epoch and a first row, and then iterated.

    `given` is the user's own object, where `rows` wraps it.
    """

    def __init__(
        self, name: str, rows: Any, sequential: bool, structure: Structure | None = None, given: Any = None
    ) -> None:
        self.name = name
        self.code = self.rows = rows
        self.sequential = sequential
        self.structure = structure or Structure([])
        self._given = given

    @property
    def title(self) -> str:
        return self.name if self._given is None else title_of(self._given)

    def sees(self) -> Any:
        return self.rows, self.structure

    def has_version(self) -> bool:
        return declares_version(self.rows)

    def values(self, row: Any) -> Sequence[Any]:
        """MindSpore picks no key of a dict."""
        columns, form = self.structure
        is_whole = self.as_mindspore and form is Form.NAMED and len(columns) == 1 and isinstance(row, Mapping)
        return (row,) if is_whole else self.structure.values(row)

    def for_workers(self, workers: int, may_use_processes: bool) -> Source:
        """As in MindSpore, one worker stays in the trainer's process, where its side effects are seen."""
        is_apart = runs_apart(self.rows, workers, may_use_processes)
        self.is_seeded = not is_apart and (workers == 1 or self.sequential)
        return self.run_on(workers, is_apart)

    def files(self) -> list[str]:
        return mapped_files([self.rows, *getattr(self.rows, "__dict__", {}).values()])

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return (_SequentialHost if self.sequential else _IndexedHost)(self, name, failures)


class _IndexedHost(Host):
    def __init__(self, function: Source, name: str, failures: dict[int, BaseException]) -> None:
        super().__init__(name, failures)
        self._rows, self._values = function.rows, function.values

    def compute(self, inputs: list[Any], epoch: int, index: int, seed: int) -> Sequence[Any]:
        return self._values(self._rows[index])


class Picked(Source):
    """`rows` makes a batch of the keys that it is called with."""

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return _PickedHost(self, name, failures)


class _PickedHost(_IndexedHost):
    def compute(self, inputs: list[Any], epoch: int, index: int, seed: int) -> Sequence[Any]:
        return self._values(self._rows(inputs[0]))


class _SequentialHost(Host):
    # A generator that has raised gives no more rows, so skipping would cut the epoch short.
    blames_row = False
    keeps_place = True

    def __init__(self, function: Source, name: str, failures: dict[int, BaseException]) -> None:
        super().__init__(name, failures)
        self._start: Callable[[int, int], Iterator[Any]] = function.rows
        self._rows: Iterator[Any] = iter(())
        self._expected: tuple[int, int] | None = None
        self._values = function.values

    def compute(self, inputs: list[Any], epoch: int, index: int, seed: int) -> Sequence[Any] | None:
        is_next, self._expected = self._expected == (epoch, index), (epoch, index + 1)
        if not is_next:
            self._rows = iter(())  # The old one ends first, and stays ended if the new one cannot start.
            self._rows = self._start(epoch, index)
        try:
            return self._values(next(self._rows))
        except StopIteration:
            return None
