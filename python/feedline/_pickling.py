"""Pickling users' rows and batches.

A tensor is its own bytes, where torch would write the whole storage that it is a view of, or use /dev/shm.
"""

from __future__ import annotations

import io
import pickle
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

_HEAP_TYPE = 1 << 9


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def find_class(base: type, module: str, name: str, address: int) -> type | None:
    """Among those derived from `base`. A forked process has each at the same address."""
    kinds = [base]
    seen = set(kinds)
    for kind in kinds:
        fresh: list[type] = type.__subclasses__(kind)
        kinds += [each for each in fresh if each not in seen]
        seen.update(fresh)
    namesakes = [kind for kind in kinds if kind.__qualname__ == name and kind.__module__ == module]
    # On another machine, a class that was sent by value has only the last part of its name.
    namesakes = namesakes or [kind for kind in kinds if kind.__name__ == name and kind.__module__ == module]
    return next((kind for kind in namesakes if id(kind) == address), namesakes[-1]) if namesakes else None


def _local_class(module: str, name: str, address: int) -> type:
    """One that was defined in a function."""
    kind = find_class(object, module, name, address)
    if kind is None:
        raise TypeError(
            f"the class {name} exists only where the row was made; define it outside the function"
        )
    return kind


def _can_be_imported(kind: type) -> bool:
    return hasattr(sys.modules.get(kind.__module__), kind.__qualname__.partition(".")[0]) and (
        "<locals>" not in kind.__qualname__
    )


def is_plain(tensor: Any) -> bool:
    is_special = tensor.is_quantized or tensor.is_nested or tensor.requires_grad
    return bool(tensor.is_cpu and tensor.layout == sys.modules["torch"].strided and not is_special)


def _tensor(data: Any, dtype: Any, shape: list[int], order: list[int]) -> Any:
    import torch

    array = np.frombuffer(data, np.uint8)
    if len(array) == 0:
        return torch.empty(shape, dtype=dtype)
    tensor = torch.from_numpy(array if array.flags.writeable else array.copy()).view(dtype).view(shape)
    return tensor if order == sorted(order) else tensor.permute([order.index(axis) for axis in sorted(order)])


def _subclass(tensor: Any, kind: type, members: dict[str, Any]) -> Any:
    result = tensor.as_subclass(kind)
    vars(result).update(members)
    return result


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        kind: Any = type(value)
        if kind is np.ndarray and not value.flags.writeable:  # It would arrive so.
            return value.copy("K").__reduce_ex__(5)
        if isinstance(value, type) and value.__flags__ & _HEAP_TYPE and not _can_be_imported(value):
            return _local_class, (value.__module__, value.__qualname__, id(value))
        if not is_tensor(value):
            return NotImplemented
        torch = sys.modules["torch"]
        has_own_way = kind.__reduce_ex__ is not torch.Tensor.__reduce_ex__ or hasattr(
            kind, "__tensor_flatten__"
        )
        if has_own_way or not is_plain(value):
            return NotImplemented
        if kind is not torch.Tensor or vars(value):  # Such as torchvision's boxes and masks.
            return _subclass, (value.as_subclass(torch.Tensor).detach(), kind, vars(value))
        order = list(range(value.ndim))
        if not value.is_contiguous():  # Channels that are last stay so.
            order.sort(key=lambda axis: -value.stride(axis))
            value = value.permute(order).contiguous()
        flat = value.resolve_conj().resolve_neg().as_strided([value.numel()], [1])
        return _tensor, (
            pickle.PickleBuffer(flat.view(torch.uint8).numpy()),
            value.dtype,
            [*value.shape],
            order,
        )


def dumps(value: Any, is_in_band: Callable[[pickle.PickleBuffer], bool] | None = None) -> bytes:
    file = io.BytesIO()
    _Pickler(file, 5, buffer_callback=is_in_band).dump(value)
    return file.getvalue()
