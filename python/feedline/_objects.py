"""Python's objects as the bytes of an opaque column.

Only a column of that type is ever unpickled, and only a function can make one.
"""

from __future__ import annotations

import dataclasses
import pickle
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from . import _pickling

FORMAT = 1  # Caches hold these bytes, so it is a part of every identity.

# Where the pickle starts, then large arrays, which are read in place, and then the pickle.
_HEADER = struct.Struct("<Q")
_ALIGNMENT = 64
_LEAST_SHARED_BYTES = 1 << 16


@dataclasses.dataclass(frozen=True)
class Whole:
    """A value that is to arrive as it is, even if an array could hold it."""

    value: Any


def to_bytes(value: Any) -> np.ndarray[Any, Any]:
    parts: list[Any] = [bytes(_ALIGNMENT)]
    spans: list[tuple[int, int]] = []
    end = _ALIGNMENT

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        nonlocal end
        data = buffer.raw()
        if len(data) >= _LEAST_SHARED_BYTES:
            parts.extend((data, bytes(-len(data) % _ALIGNMENT)))
            spans.append((end, end + len(data)))
            end += len(data) + len(parts[-1])
        return len(data) < _LEAST_SHARED_BYTES

    try:
        pickled = _pickling.dumps(value, stays_inside)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(
            "a column must be an array, a number, text, or an object that pickles; got "
            f"{type(value).__name__}: {error}"
        ) from None
    parts[0] = _HEADER.pack(end).ljust(_ALIGNMENT, b"\0")
    last = pickle.dumps((pickled, spans))
    # A batch's objects follow each other, and each one's arrays must stay aligned.
    return np.frombuffer(b"".join((*parts, last, bytes(-len(last) % _ALIGNMENT))), np.uint8)


def from_bytes(data: np.ndarray[Any, Any]) -> Any:
    """Zeros alone are what a batch makes of an empty list."""
    (start,) = _HEADER.unpack_from(data.data)
    if start == 0:
        return []
    pickled, spans = pickle.loads(data[start:].data)
    return pickle.loads(pickled, buffers=[data[first:end].data for first, end in spans])


def with_leaves(value: Any, convert: Callable[[Any], Any]) -> Any:
    """With each value converted that is no dict, list or tuple. It changes a mapping in place."""
    if isinstance(value, Mapping) and hasattr(value, "__setitem__"):
        for key in list(value):
            value[key] = with_leaves(value[key], convert)
        return value
    if type(value) not in (list, tuple) and not (isinstance(value, tuple) and hasattr(value, "_make")):
        return convert(value)
    items: Iterator[Any] = (with_leaves(each, convert) for each in value)
    return getattr(value, "_make", type(value))(items)
