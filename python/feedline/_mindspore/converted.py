"""A dataset as one of MindSpore's own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .. import _arrays
from .._consuming import Consumable
from .._passes import Pass, as_arrays
from .originals import TheirGeneratorDataset


class _Source:
    def __init__(self, data: Consumable) -> None:
        self.data = data

    def __iter__(self) -> Iterator[tuple[_arrays.Array, ...]]:
        return map(tuple, Pass(self.data._passes, self.data._job, as_arrays))

    def __len__(self) -> int:
        return len(self.data)

    def __deepcopy__(self, memo: Any) -> _Source:
        """MindSpore copies a pipeline for each iterator, and a copy would start from the same epoch every
        time.
        """
        return self


class Converted(TheirGeneratorDataset):
    """MindSpore would take each batch for a row, and would use an epoch to look at the first."""

    def __init__(self, data: Consumable) -> None:
        source = _Source(data)
        super().__init__(source, data.get_col_names(), shuffle=False, python_multiprocessing=False)
        self._feedline = source

    def get_batch_size(self) -> int:
        return self._feedline.data.get_batch_size()

    def num_classes(self) -> int | None:
        return self._feedline.data.num_classes()

    def get_class_indexing(self) -> dict[str, int]:
        return self._feedline.data.get_class_indexing()

    def output_shapes(self, estimate: bool = False) -> list[list[Any]]:
        return self._feedline.data.output_shapes(estimate)

    def output_types(self) -> list[Any]:
        return self._feedline.data.output_types()
