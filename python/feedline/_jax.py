"""Batches as JAX's arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from . import _arrays
from ._loaders import Loader
from ._native import Column

if TYPE_CHECKING:
    from ._dataset import Dataset


class JaxLoader(Loader):
    def __init__(self, data: Dataset, sharding: Any, as_dict: bool) -> None:
        super().__init__(data, as_dict)
        self.sharding = sharding

    def _column(self, name: str, column: Column) -> Any:
        array = _arrays.to_numpy(column)
        if column.code == _arrays.TEXT:
            return array
        if getattr(self.sharding, "is_fully_addressable", True):
            return jax.device_put(array, self.sharding)
        return jax.make_array_from_process_local_data(self.sharding, array)
