"""Pickling in which a tensor is its bytes. torch's own goes through torch.save, or through /dev/shm."""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import torch


def is_plain(tensor: torch.Tensor) -> bool:
    is_special = tensor.is_quantized or tensor.is_nested or tensor.requires_grad
    return bool(tensor.is_cpu and tensor.layout == torch.strided and not is_special)


def _tensor(data: Any, dtype: torch.dtype, shape: list[int], order: list[int]) -> torch.Tensor:
    tensor = torch.from_numpy(np.frombuffer(data, np.uint8)).view(dtype).view(shape)
    return tensor if order == sorted(order) else tensor.permute([order.index(axis) for axis in sorted(order)])


def _subclass(tensor: torch.Tensor, kind: type[torch.Tensor], members: dict[str, Any]) -> torch.Tensor:
    result = tensor.as_subclass(kind)
    vars(result).update(members)
    return result


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        kind: Any = type(value)
        if kind is np.ndarray and not value.flags.writeable:  # It would arrive so.
            return value.copy("K").__reduce_ex__(5)
        if not isinstance(value, torch.Tensor) or kind.__reduce_ex__ is not torch.Tensor.__reduce_ex__:
            return NotImplemented
        if not is_plain(value) or value.numel() == 0 or hasattr(kind, "__tensor_flatten__"):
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
