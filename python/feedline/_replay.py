"""The rows of an iterator that cannot start again, such as a generator object, kept for later epochs."""

from __future__ import annotations

import contextlib
import itertools
import pickle
import threading
from collections.abc import Iterator
from typing import Any

from . import _pickling

MOST_BYTES = 256 << 20  # Beyond this it is a stream, which may never end.
_LEAST_ROW_BYTES = 1 << 10  # So that a stream of small rows soon stops paying for them.
_END = object()


class Replay:
    """Rows are kept pickled, since a generator may fill the same arrays again."""

    def __init__(self, source: Iterator[Any]) -> None:
        self._source = source
        self._lock = threading.Lock()
        self._kept: list[bytes] = []
        self._room = MOST_BYTES
        self._spare: list[Any] = []  # The row that could not be kept, until it is read.
        self._taken = 0  # From the source.
        self._failure: Exception | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _take(self) -> Any:
        if self._failure:  # The generator has ended, and must not seem to be only shorter.
            raise self._failure
        try:
            row = next(self._source, _END)
        except Exception as error:
            self._failure = error
            raise
        if row is not _END:
            self._taken += 1
            self._keep(row)
        return row

    def _keep(self, row: Any) -> None:
        room, self._room = self._room, -1
        with contextlib.suppress(pickle.PicklingError, TypeError, AttributeError):
            if room >= 0:
                pickled = _pickling.dumps(row)
                self._room = room - max(len(pickled), _LEAST_ROW_BYTES)
        if self._room >= 0:
            self._kept.append(pickled)

    def read_ahead(self, rows: float) -> bool:
        """Whether that many, or all that there are, can be read without using them up."""
        with self._lock:
            while self._room >= 0 and self._taken < rows:
                if (row := self._take()) is _END:
                    break
                self._spare = [row] if self._room < 0 else []
            return self._room >= 0 or len(self._kept) >= rows

    def first_row(self) -> Any:
        """None if there is none."""
        self.read_ahead(1)
        return pickle.loads(self._kept[0]) if self._kept else next(iter(self._spare), None)

    def _row(self, number: int) -> Any:
        with self._lock:
            if number < len(self._kept):
                return pickle.loads(self._kept[number])
            if number < self._taken - len(self._spare):
                raise RuntimeError(
                    "a generator can be read only once, unless its rows pickle and fit in "
                    f"{MOST_BYTES >> 20} MiB; pass the function that makes it"
                )
            row = self._spare.pop() if self._spare else self._take()
            if self._room < 0:
                self._kept.clear()
            return row

    def __iter__(self) -> Iterator[Any]:
        return itertools.takewhile(lambda row: row is not _END, map(self._row, itertools.count()))
