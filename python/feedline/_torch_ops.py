"""The ops that end an image pipeline, in PyTorch, with the arithmetic of the library's own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch

from . import _mapping, transforms
from ._ops import Op, class_name

Parameters = dict[str, Any]

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_WHITES = {"torch.bool": 1, "torch.uint16": 65535}


@lru_cache(maxsize=256)
def _constant(values: tuple[float, ...], dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """Making one waits for the device. A plain number will not do: CUDA would multiply by its reciprocal."""
    return torch.tensor(values, dtype=dtype, device=device)


def _hwc2chw(images: torch.Tensor, parameters: Parameters) -> torch.Tensor:
    if images.ndim < 3:
        raise RuntimeError(f"the input must be images as [..., H, W, C], got {list(images.shape)}")
    return images.movedim(-1, -3).contiguous()


def _to_tensor(images: torch.Tensor, parameters: Parameters) -> torch.Tensor:
    dtype = getattr(torch, parameters.get("output_type", "float32"))
    # For bytes, float32 rounds as the library's float64 does.
    exact = torch.float32 if images.itemsize == 1 and dtype != torch.float64 else torch.float64
    white = _WHITES.get(str(images.dtype), 255)
    return (_hwc2chw(images, {}).to(exact) / _constant((white,), exact, images.device)).to(dtype)


def _normalize(images: torch.Tensor, parameters: Parameters) -> torch.Tensor:
    means, deviations = (
        tuple(value) if isinstance(value, list) else (value,)
        for value in (parameters["mean"], parameters["std"])
    )
    shape = (-1,) if parameters.get("is_hwc", True) or max(len(means), len(deviations)) == 1 else (-1, 1, 1)
    mean, std = (_constant(each, torch.float32, images.device) for each in (means, deviations))
    return images.float().sub_(mean.view(shape)).div_(std.view(shape))


def _rescale(values: torch.Tensor, parameters: Parameters) -> torch.Tensor:
    return values.float().mul_(parameters["rescale"]).add_(parameters["shift"])


def _type_cast(values: torch.Tensor, parameters: Parameters) -> torch.Tensor:
    return values.to(getattr(torch, parameters["data_type"]))


_KERNELS: dict[str, Callable[[torch.Tensor, Parameters], torch.Tensor]] = {
    "to_tensor": _to_tensor,
    "normalize": _normalize,
    "rescale": _rescale,
    "hwc2chw": _hwc2chw,
    "type_cast": _type_cast,
    "to_type": _type_cast,
}


def _checked(ops: Any) -> list[Op]:
    listed = list(ops) if isinstance(ops, list | tuple) else [ops]
    for op in listed:
        if not isinstance(op, Op) or op._name not in _KERNELS:
            raise TypeError(
                f"on_device takes instances of feedline's {', '.join(map(class_name, _KERNELS))}; "
                f"give {op!r} to map()"
            )
        if op._parameters.get("data_type", "float32") not in _FLOATS:
            raise ValueError(f"on_device casts only to {', '.join(_FLOATS)}; give {op!r} to map()")
    return listed


def _try_in_library(ops: list[Op], batch: torch.Tensor) -> None:
    """So that what map() would refuse is refused here, by the same rules."""
    if ops and not batch.is_meta:
        on_host = batch.cpu()
        array = (on_host.float() if batch.dtype == torch.bfloat16 else on_host).numpy()
        # As one job, so that each op knows what the earlier ones did.
        _mapping.run_natively(transforms.Compose(list(ops)), False, [array], 0)


class DeviceOps:
    def __init__(self, ops: Any) -> None:
        self._by_column: dict[str | None, list[Op]] = (  # None is the first.
            {name: _checked(each) for name, each in ops.items()}
            if isinstance(ops, Mapping)
            else ({} if ops is None else {None: _checked(ops)})
        )
        self._is_tried = False  # Only the first batch is, since that waits for the device.

    def apply(self, names: Sequence[str], values: list[Any]) -> None:
        """In place: the tensors must be nobody else's."""
        for name, ops in self._by_column.items():
            if name is not None and name not in names:
                raise RuntimeError(f"on_device: there is no column {name!r}; choose from: {', '.join(names)}")
            slot = 0 if name is None else names.index(name)
            if not isinstance(values[slot], torch.Tensor):
                raise RuntimeError(f"on_device: the column {names[slot]!r} is text; give {{COLUMN: ops}}")
            try:
                if not self._is_tried:
                    _try_in_library(ops, values[slot])
                for op in ops:
                    values[slot] = _KERNELS[op._name](values[slot], op._parameters)
            except RuntimeError as error:
                error.add_note(f"In on_device, on the column {names[slot]!r}.")
                raise
        self._is_tried = True
