"""MindSpore's iterators, which go on with the next epoch after each StopIteration."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from . import _arrays, _checks, _objects
from ._job import Job
from ._native import Column
from ._passes import Pass, Passes
from ._runner import Runner, column_names

T = TypeVar("T")


def _only_arrays(column: Column) -> Any:
    """MindSpore makes one of each number and text in a dict."""

    def from_object(value: Any) -> Any:
        return np.array(value) if isinstance(value, int | float | str | bytes | np.generic) else value

    array = _arrays.to_numpy(column)
    return _objects.with_leaves(array, from_object) if isinstance(array, Mapping) else array


def converter(output_numpy: bool, as_mindspore: bool) -> Callable[[Column], Any]:
    if _checks.flag("output_numpy", output_numpy):
        return _only_arrays if as_mindspore else _arrays.to_numpy
    try:
        import mindspore
    except ModuleNotFoundError as error:
        error.add_note("For NumPy arrays, pass output_numpy=True, or iterate over the dataset itself.")
        raise

    def to_tensor(column: Column) -> Any:
        """Text stays a NumPy array, as in MindSpore."""
        array = _arrays.to_numpy(column)
        if column.code == _arrays.OPAQUE:
            return _objects.with_leaves(array, from_object)
        return array if column.code in (_arrays.TEXT, _arrays.BYTES) else mindspore.Tensor.from_numpy(array)

    def from_object(value: Any) -> Any:
        is_numbers = isinstance(value, int | float) or _arrays.holds_numbers(value)
        return mindspore.Tensor(_arrays.to_array(value)) if is_numbers else value

    return to_tensor


class EpochIterator(Generic[T]):
    def __init__(
        self, passes: Passes, job: Job, convert: Callable[[tuple[Column, ...], Runner], T], num_epochs: int
    ) -> None:
        if _checks.whole("num_epochs", num_epochs, -1) == 0:
            raise _checks.EarlyError("num_epochs must be 1 or more, or -1 for no end")
        self._new_pass: Callable[[], Pass[T]] = lambda: Pass(passes, job, convert)
        self._job = job
        self._epochs = self._left = num_epochs
        self._pass: Pass[T] | None = self._new_pass()
        self._pass.begin(afresh=True)

    def __iter__(self) -> EpochIterator[T]:
        return self

    def __next__(self) -> T:
        if self._pass is None:
            raise RuntimeError("this iterator has been stopped")
        if self._left == 0:
            raise RuntimeError(
                f"EOF buffer encountered: the iterator's {self._epochs} epochs are over; raise num_epochs"
            )
        try:
            return next(self._pass)
        except StopIteration:
            self._pass = self._new_pass()
            self._left -= 1
            raise

    def get_col_names(self) -> list[str]:
        return column_names(self._job)

    def stop(self) -> None:
        """End the iterator."""
        self._pass = None

    release = stop
