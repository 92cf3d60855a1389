"""Batches as MindSpore's tensors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

try:
    import mindspore
except ModuleNotFoundError as error:
    error.add_note("For NumPy arrays, pass output_numpy=True, or iterate over the dataset itself.")
    raise

from . import _arrays
from ._native import Column

if TYPE_CHECKING:
    from ._dataset import Dataset


def to_tensor(column: Column) -> Any:
    """Text stays a NumPy array, as in MindSpore."""
    array = _arrays.to_numpy(column)
    return array if column.code == _arrays.TEXT else mindspore.Tensor.from_numpy(array)


class _Source:
    def __init__(self, data: Dataset) -> None:
        self._data = data

    def __iter__(self) -> Iterator[tuple[_arrays.Array, ...]]:
        return map(tuple, self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __deepcopy__(self, memo: Any) -> _Source:
        """MindSpore copies a pipeline for each iterator, and a copy would start from the same epoch every
        time.
        """
        return self


def to_dataset(data: Dataset) -> Any:
    return mindspore.dataset.GeneratorDataset(
        _Source(data),
        data.get_col_names(),
        shuffle=False,
        num_parallel_workers=1,
        python_multiprocessing=False,
    )
