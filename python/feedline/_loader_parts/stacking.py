"""An engine's default_collate, with each large array copied into its batch as soon as its row is made.

It is then still in the CPU's cache, and its memory serves the next row.
"""

from __future__ import annotations

import collections
import math
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._arrays import Array
from .._pickling import is_plain, is_tensor

_SMALLEST_ROW = 16 << 10  # Below that, one stack() is quicker than a call for each row.
_MOST_SPARE = 4
_ALIGNMENT = 64
_CONTAINERS = (tuple, list, dict)


class Recycler:
    """Memory for batches in the trainer's process. Fresh pages would cost more than the copy into them."""

    def __init__(self) -> None:
        self._spare: collections.deque[Array] = collections.deque(maxlen=_MOST_SPARE)

    def allocate(self, size: int) -> Array:
        for _ in range(len(self._spare)):
            if len(block := self._spare.popleft()) == size:
                break
            self._spare.append(block)
        else:
            block = np.empty(size + _ALIGNMENT, np.uint8)
            block = block[-block.ctypes.data % _ALIGNMENT :][:size]
        lent = np.frombuffer(block.data, np.uint8)
        weakref.finalize(lent, self._spare.append, block).atexit = False
        return lent


def _is_large(value: Any) -> bool:
    if type(value) is np.ndarray:
        return value.nbytes >= _SMALLEST_ROW and value.dtype.kind in "biuf" and value.dtype.isnative
    return (
        is_tensor(value)
        and type(value) is sys.modules["torch"].Tensor
        and is_plain(value)
        and value.nbytes >= _SMALLEST_ROW
    )


class _Column:
    def __init__(self, first: Any, count: int, allocate: Callable[[int], Array]) -> None:
        shape = count, *first.shape
        memory = allocate(math.prod(shape) * first.itemsize)
        self.whole: Any = (
            (sys.modules["torch"].from_numpy(memory) if is_tensor(first) else memory)
            .view(first.dtype)
            .reshape(shape)
        )
        self.filled = 0

    def add(self, value: Any, number: int) -> Any:
        whole = self.whole
        if not (_is_large(value) and type(value) is type(whole)):
            return value
        if (value.dtype, value.shape) != (whole.dtype, whole.shape[1:]):
            return value
        whole[number] = value
        self.filled += 1
        return whole[number]


def _members(row: Any) -> dict[Any, Any]:
    return dict(row) if type(row) is dict else dict(enumerate(row if type(row) in _CONTAINERS else [row]))


def _like(row: Any, members: dict[Any, Any]) -> Any:
    return (
        members
        if type(row) is dict
        else type(row)(members.values())
        if type(row) in _CONTAINERS
        else members[0]
    )


def has_large_member(row: Any) -> bool:
    return any(map(_is_large, _members(row).values()))


def collate_into(
    rows: Iterable[Any],
    count: int,
    allocate: Callable[[int], Array],
    default_collate: Callable[[list[Any]], Any],
    as_tensor: Callable[[Any], Any],
) -> Any:
    rows = iter(rows)
    kept = [next(rows)]
    columns = {
        key: _Column(value, count, allocate) for key, value in _members(kept[0]).items() if _is_large(value)
    }
    if not columns:
        return default_collate([*kept, *rows])

    def placed(row: Any, number: int) -> Any:
        members = _members(row)
        return _like(
            row, members | {key: columns[key].add(members[key], number) for key in columns if key in members}
        )

    kept[0] = placed(kept[0], 0)
    kept += map(placed, rows, range(1, count))
    # Rows that differ are left to default_collate, which says what is wrong.
    stacked = {key: as_tensor(column.whole) for key, column in columns.items() if column.filled == count}
    batch = default_collate([_like(row, _members(row) | dict.fromkeys(stacked, 0)) for row in kept])
    return _like(batch, _members(batch) | stacked)
