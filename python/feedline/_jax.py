"""Batches as JAX's arrays."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from . import _arrays, _objects
from ._consuming import Consumable
from ._loaders import Loader
from ._native import Column


class JaxLoader(Loader):
    def __init__(self, data: Consumable, sharding: Any, as_dict: bool | None) -> None:
        super().__init__(data, as_dict)
        if not isinstance(sharding, jax.sharding.Sharding | jax.Device | None):
            raise TypeError(
                "sharding must be a device or a sharding, such as NamedSharding(mesh, PartitionSpec(axis)); "
                f"got {sharding!r}"
            )
        self.sharding = sharding

    def _column(self, name: str, column: Column) -> Any:
        array = _arrays.to_numpy(column)
        if column.code == _arrays.OPAQUE:
            return _objects.with_leaves(
                array, lambda each: self._put(name, each) if _arrays.holds_numbers(each) else each
            )
        return array if column.code in (_arrays.TEXT, _arrays.BYTES) else self._put(name, array)

    def _put(self, name: str, array: _arrays.Array) -> Any:
        _refuse_wrapping(name, array)
        try:
            if getattr(self.sharding, "is_fully_addressable", True):
                return jax.device_put(array, self.sharding)
            return jax.make_array_from_process_local_data(self.sharding, array)
        except ValueError as error:
            error.add_note(
                f"The column {name!r} has the shape {array.shape}. If this is an epoch's short last batch, "
                "use batch(..., drop_remainder=True)."
            )
            raise


def _refuse_wrapping(name: str, array: _arrays.Array) -> None:
    """By default JAX cuts integers to 32 bits, and says nothing."""
    if array.dtype.kind in "iu" and array.itemsize == 8 and array.size:
        limits = np.iinfo(jax.dtypes.canonicalize_dtype(array.dtype))
        for value in int(array.min()), int(array.max()):
            if not limits.min <= value <= limits.max:
                raise OverflowError(
                    f"the column {name!r} holds {value}, which JAX would cut to {limits.dtype}; call "
                    "jax.config.update('jax_enable_x64', True), or leave the column out with project()"
                )
