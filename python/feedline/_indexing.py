"""Reading one row by its position, as of the `dataset` of a loader for PyTorch."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any

from ._consuming import Consumable
from ._native import Column
from ._runner import Runner


class Positioned(Consumable):
    """An index is a position in the first epoch."""

    _reader: tuple[Runner, int] | None = None  # And the position at which it stands.

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_reader": None}

    def _columns_at(self, index: int) -> tuple[tuple[Column, ...], Runner]:
        index = operator.index(index)
        description = self._describe()
        if any(step["sequential"] for step in description["steps"]) or not description["batches_per_epoch"]:
            raise TypeError("these rows can only be read in sequence, so they cannot be indexed")
        if not -len(self) <= index < len(self):
            raise IndexError(f"there are {len(self)} rows, and the index is {index}")
        index %= len(self)
        reader, self._reader = self._reader, None  # Another thread makes its own.
        runner, position = reader or (None, None)
        if runner is None or not runner.is_current():
            runner, position = Runner(self._job._replace(helpers=None), 0, quiet=True), None
        if position != index and not runner.seek(0, index):
            raise TypeError("rows that may be skipped cannot be indexed; use on_error: replace")
        columns = runner.next(0)
        assert columns is not None
        self._reader = runner, index + 1
        return columns, runner


class Indexable(Positioned):
    to_torch: Callable[..., Any]

    @cached_property
    def _converter(self) -> Any:
        return self.to_torch()

    def __getitem__(self, index: int) -> Any:
        row = self._converter._batch(*self._columns_at(index))
        return tuple(row) if type(row) is list else row
