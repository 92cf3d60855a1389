"""Columns to NumPy arrays, and Python's values to columns."""

from __future__ import annotations

import sys
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from ._native import Column

Array: TypeAlias = "np.ndarray[Any, Any]"
Output: TypeAlias = "tuple[Array, int]"  # Dense data, and its type code.

TEXT = -1
BFLOAT = 4
_DLPACK_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}


@cache
def _bfloat16() -> Any:
    """NumPy has no such type of its own, so without ml_dtypes the values stay bits."""
    try:
        import ml_dtypes
    except ImportError:
        return np.uint16
    return ml_dtypes.bfloat16


def to_numpy(column: Column) -> Array:
    array = np.asarray(column)
    if column.code == TEXT:
        if array.shape[-1] == 0:
            return np.full(array.shape[:-1], "")
        return np.asarray(
            np.char.decode(array.view(f"S{array.shape[-1]}")[..., 0], "utf-8", "surrogateescape")
        )
    return array.view(_bfloat16()) if column.code == BFLOAT else array


def to_array(value: Any) -> Array:
    if isinstance(value, bytes | bytearray):
        return np.frombuffer(value, np.uint8)
    if value is None or isinstance(value, dict):
        advice = "is a `return` missing?" if value is None else "give several columns as a tuple"
        raise TypeError(f"a column must be an array, a number or text, got {type(value).__name__}; {advice}")
    # MindSpore's tensors are known by the method, since the package must not be imported.
    return np.asarray(value.asnumpy() if hasattr(value, "asnumpy") else value)


def to_output(value: Any) -> Output:
    torch: Any = sys.modules.get("torch")
    # PyTorch will not hand bfloat16 to NumPy.
    if hasattr(torch, "Tensor") and isinstance(value, torch.Tensor) and value.dtype == torch.bfloat16:
        return np.asarray(value.view(torch.int16), order="C"), BFLOAT
    try:
        array = to_array(value)
    except ValueError as error:
        if isinstance(value, list):
            error.add_note("A list is one column; give several columns as a tuple.")
        raise
    if array.dtype.kind == "U":
        array = np.asarray(np.char.encode(array, "utf-8", "surrogateescape"))
    array = np.asarray(array, array.dtype.newbyteorder("=") if not array.dtype.isnative else None, order="C")
    kind = array.dtype.kind
    if kind == "S":
        return array.reshape(-1).view(np.uint8).reshape(*array.shape, array.itemsize), TEXT
    if kind in _DLPACK_CODES and array.itemsize <= 8:
        return array, _DLPACK_CODES[kind]
    if array.dtype.name == "bfloat16":
        return array.view(np.uint16), BFLOAT
    raise TypeError(
        f"a column must hold numbers of up to 64 bits or text, got {type(value).__name__} of {array.dtype}"
    )
