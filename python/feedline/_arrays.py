"""Columns to NumPy arrays, and Python's values to columns."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from . import _objects
from ._pickling import is_tensor

if TYPE_CHECKING:
    from ._native import Column

Array: TypeAlias = "np.ndarray[Any, Any]"
Output: TypeAlias = "tuple[Array, int]"  # Dense data, and its type code.

TEXT = -1
BYTES = -2  # Text that stays an `S` array.
OPAQUE = 3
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


class Text(str):
    """A str that also answers as NumPy's scalar array does, which is what MindSpore gives to functions."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.array(str(self)), name)

    def __getitem__(self, key: Any) -> str:
        return str(self) if key == () else super().__getitem__(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def to_argument(value: Any) -> Any:
    is_text = type(value) is np.ndarray and value.ndim == 0 and value.dtype.kind == "U"
    return Text(value.item()) if is_text else value


def _objects_in(data: Array) -> Any:
    return _objects.from_bytes(data) if data.ndim == 1 else stacked(list(map(_objects_in, data)))


def stacked(values: Sequence[Any]) -> Any:
    """A batch of objects: dicts become a dict of batches, arrays of one shape an array, and the rest a list.

    So `batch[key][row]` is the row's value, whichever they are.
    """
    if values and all(isinstance(value, Mapping) for value in values):
        for value in values:
            if value.keys() != values[0].keys():
                raise RuntimeError(
                    f"one row's dict has the keys {list(values[0])} and another's {list(value)}, so they "
                    "make no batch; give them the same keys, or give batch() a collate_fn"
                )
        return {key: stacked([value[key] for value in values]) for key in values[0]}
    if values and all(is_tensor(value) and value.shape == values[0].shape for value in values):
        return sys.modules["torch"].stack(list(values))
    if values and all(isinstance(value, str) for value in values):
        return np.array(values)
    arrays: list[Any] = [None if isinstance(value, bytes) else _numbers_or_none(value) for value in values]
    shapes = {getattr(array, "shape", None) for array in arrays}
    return np.stack(arrays) if len(shapes) == 1 and None not in shapes else list(values)


def _numbers_or_none(value: Any) -> Any:
    array = _array_or_none(value)
    return array if array is not None and array.dtype.kind not in "OUS" else None


def holds_numbers(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _DLPACK_CODES


def describe(value: Any) -> tuple[list[int], Any]:
    """A column's shape and type. An object's are MindSpore's."""
    return (list(value.shape), value.dtype) if isinstance(value, np.ndarray) else ([0], np.dtype(object))


def to_numpy(column: Column) -> Any:
    """An array, unless the column is opaque."""
    array = np.asarray(column)
    if column.code == OPAQUE:
        return _objects_in(array)
    if column.code in (TEXT, BYTES):
        if array.size == 0:
            return np.full(array.shape[:-1], "" if column.code == TEXT else b"")
        strings = array.view(f"S{array.shape[-1]}")[..., 0]
        return (
            strings
            if column.code == BYTES
            else np.asarray(np.char.decode(strings, "utf-8", "surrogateescape"))
        )
    return array.view(_bfloat16()) if column.code == BFLOAT else array


def to_array(value: Any) -> Array:
    if type(value) is np.ndarray:
        return value
    if isinstance(value, bytes | bytearray):
        return np.frombuffer(value, np.uint8)
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    # NumPy would take a mapping that is no dict for its keys.
    if value is None or isinstance(first, Mapping):
        raise TypeError(f"expected an array, a number or text, got {type(first).__name__}")
    if is_tensor(value):
        value = value.detach()
    # MindSpore's tensors are known by the method, since the package must not be imported.
    return np.asarray(value.asnumpy() if hasattr(value, "asnumpy") else value)


def _array_or_none(value: Any) -> Array | None:
    """None for what only Python can hold."""
    if not isinstance(value, list | tuple | Mapping | None):
        array = to_array(value)
    else:
        try:
            array = to_array(value)
        except (ValueError, TypeError):
            return None
    if array.dtype != object or isinstance(value, int):
        return array
    return array.astype(str) if array.size and all(isinstance(each, str) for each in array.flat) else None


def to_table(value: Any) -> Output | None:
    """Numbers and bytes stay where they are, with any strides and byte order. None for objects."""
    # PyTorch will not hand bfloat16 to NumPy.
    if is_tensor(value) and value.dtype == (torch := sys.modules["torch"]).bfloat16:
        return np.asarray(value.detach().view(torch.int16)), BFLOAT
    array = None if isinstance(value, _objects.Whole) else _array_or_none(value)
    if array is None:
        return None
    if array.dtype.kind == "U":
        encoded = np.char.encode(array, "utf-8", "surrogateescape") if array.size else array.astype("S")
        array = np.asarray(encoded)
    kind = array.dtype.kind
    if kind == "S":
        return array[..., np.newaxis].view(np.uint8), TEXT
    if kind in _DLPACK_CODES and array.itemsize <= 8:
        return array, _DLPACK_CODES[kind]
    if array.dtype.name == "bfloat16":
        return array.view(np.uint16), BFLOAT
    raise TypeError(
        f"a column must hold numbers of up to 64 bits or text, got {type(value).__name__} of {array.dtype}"
    )


def to_output(value: Any) -> Output:
    table = to_table(value)
    if table is None:
        return _objects.to_bytes(value.value if isinstance(value, _objects.Whole) else value), OPAQUE
    array, code = table
    return np.asarray(array, None if array.dtype.isnative else array.dtype.newbyteorder("="), order="C"), code


def are_bytes(text: Any) -> bool:
    return bool(to_array(text).dtype.kind == "S")


def marked(output: Output, as_bytes: bool) -> Output:
    return (output[0], BYTES) if as_bytes else output


def to_marked_output(value: Any) -> Output:
    """As in MindSpore, an `S` array comes back as one."""
    output = to_output(value)
    return marked(output, output[1] == TEXT and are_bytes(value))


def stacked_column(values: Sequence[Any]) -> Any:
    """As the library's batch would: arrays must agree in shape."""
    arrays: list[Any] = list(map(_array_or_none, values))
    return _objects.Whole(stacked(values)) if any(each is None for each in arrays) else np.stack(arrays)
