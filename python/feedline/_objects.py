"""Python's objects as the bytes of an opaque column.

Only a column of that type is ever unpickled, and only a function can make one.
"""

from __future__ import annotations

import dataclasses
import io
import pickle
import struct
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

FORMAT = 1  # Caches hold these bytes, so it is a part of every identity.

# Where the pickle starts, then large arrays, which are read in place, and then the pickle.
_HEADER = struct.Struct("<Q")
_ALIGNMENT = 64
_HEAP_TYPE = 1 << 9
_LEAST_SHARED_BYTES = 1 << 16


@dataclasses.dataclass(frozen=True)
class Whole:
    """A value that is to arrive as it is, even if an array could hold it."""

    value: Any


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _tensor(data: Any, is_bfloat16: bool, kind: Any, attributes: dict[str, Any]) -> Any:
    import torch

    tensor = torch.from_numpy(data if data.flags.writeable else data.copy())
    tensor = tensor.view(torch.bfloat16) if is_bfloat16 else tensor
    tensor = tensor if kind is torch.Tensor else tensor.as_subclass(kind)
    vars(tensor).update(attributes)
    return tensor


def _local_class(module: str, name: str, address: int) -> type:
    """One that was defined in a function. A forked process has it at the same address."""
    kinds: list[type] = [object]
    seen = set(kinds)
    for kind in kinds:
        fresh: list[type] = type.__subclasses__(kind)
        kinds += [each for each in fresh if each not in seen]
        seen.update(fresh)
    namesakes = [kind for kind in kinds if kind.__qualname__ == name and kind.__module__ == module]
    if not namesakes:
        raise TypeError(
            f"the class {name} exists only where the row was made; define it outside the function"
        )
    return next((kind for kind in namesakes if id(kind) == address), namesakes[-1])


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value.__flags__ & _HEAP_TYPE and not _can_be_imported(value):
            return _local_class, (value.__module__, value.__qualname__, id(value))
        if not is_tensor(value):
            return NotImplemented
        # PyTorch would write the whole of the storage that a row is a view of.
        torch = sys.modules["torch"]
        is_bfloat16 = value.dtype == torch.bfloat16
        try:
            plain = value.detach().as_subclass(torch.Tensor)
            data = (plain.view(torch.int16) if is_bfloat16 else plain).numpy()
        except (TypeError, RuntimeError):  # NumPy has no such array.
            return NotImplemented
        return _tensor, (data, is_bfloat16, type(value), vars(value))


def _can_be_imported(kind: type) -> bool:
    return hasattr(sys.modules.get(kind.__module__), kind.__qualname__.partition(".")[0]) and (
        "<locals>" not in kind.__qualname__
    )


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

    file = io.BytesIO()
    try:
        _Pickler(file, 5, buffer_callback=stays_inside).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(
            "a column must be an array, a number, text, or an object that pickles; got "
            f"{type(value).__name__}: {error}"
        ) from None
    parts[0] = _HEADER.pack(end).ljust(_ALIGNMENT, b"\0")
    last = pickle.dumps((file.getvalue(), spans))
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
