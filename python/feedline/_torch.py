"""Batches as PyTorch's tensors."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch

from . import _arrays, _checks, _cuda, _objects
from ._ahead import AheadPass
from ._consuming import Consumable
from ._loaders import Loader
from ._native import Column
from ._runner import Runner
from ._torch_ops import DeviceOps


def _as_tensor(value: Any) -> Any:
    if _arrays.holds_numbers(value):
        array = np.asarray(value)
        is_shareable = array.flags.writeable and array.flags.c_contiguous and array.dtype.isnative
        return torch.from_numpy(array if is_shareable else array.astype(array.dtype.newbyteorder("="), "C"))
    return value.tolist() if isinstance(value, np.ndarray) and value.dtype.kind == "U" else value


def _pinned(value: Any) -> Any:
    return value.pin_memory() if hasattr(value, "pin_memory") and getattr(value, "is_cpu", True) else value


class _Sampler:
    """As much of DistributedSampler as training loops use."""

    def __init__(self, data: Consumable) -> None:
        self._data = data

    def set_epoch(self, epoch: int) -> None:
        self._data.set_epoch(epoch)

    @cached_property
    def _rows(self) -> Consumable:
        return self._data._unbatched(whole=False)

    def __len__(self) -> int:
        return len(self._rows)


class TorchLoader(Loader):
    """Stands in for a DataLoader."""

    batch_sampler = None  # Lightning reads it wherever there is a sampler.

    def __init__(
        self, data: Consumable, device: Any, pin_memory: bool, as_dict: bool | None, on_device: Any
    ) -> None:
        super().__init__(data, as_dict)
        self.device = None if device is None else torch.device(device)
        self.pin_memory = _checks.flag("pin_memory", pin_memory)
        self.sampler = _Sampler(data)
        self._ops = DeviceOps(on_device)

    @cached_property
    def dataset(self) -> Consumable:
        """The rows before sharding and batching, so that its length is a DataLoader's dataset's."""
        return self._data._unbatched(whole=True)

    @property
    def batch_size(self) -> int:
        return self._data.get_batch_size()

    def __iter__(self) -> Iterator[Any]:
        if self.device is not None and self.device.type == "cuda":
            return self._fed(_cuda.Feed(self.device))
        # Not sooner, since asking starts CUDA, which a process must not do before it forks.
        if self.pin_memory and not torch.cuda.is_available():
            warnings.warn(
                "pin_memory has no effect, since there is no CUDA device", RuntimeWarning, stacklevel=2
            )
            self.pin_memory = False
        return super().__iter__()

    def _fed(self, feed: _cuda.Feed) -> Iterator[Any]:
        def start(columns: tuple[Column, ...], runner: Runner) -> _cuda.Flight:
            return feed.send(list(map(self._column, runner.native.names, columns)))

        def finish(flight: _cuda.Flight, runner: Runner) -> Any:
            values = feed.receive(flight)
            values = [each if torch.is_tensor(each) else self._moved(each) for each in values]
            self._ops.apply(runner.native.names, values)
            return self._packed(runner.native.names, values)

        return AheadPass(self._data._passes, self._data._job, start, finish)

    def _batch(self, columns: tuple[Column, ...], runner: Runner) -> Any:
        names = runner.native.names
        values = list(map(self._column, names, columns))
        if self.device is not None:
            values = list(map(self._moved, values))
        self._ops.apply(names, values)
        if self.pin_memory:
            values = _objects.with_leaves(values, _pinned)
        return self._packed(names, values)

    def _moved(self, value: Any) -> Any:
        return _objects.with_leaves(value, lambda each: each.to(self.device) if hasattr(each, "to") else each)

    def _column(self, name: str, column: Column) -> Any:
        if column.code == _arrays.OPAQUE:
            return _objects.with_leaves(_arrays.to_numpy(column), _as_tensor)
        if column.code == _arrays.TEXT:
            return _arrays.to_numpy(column).tolist()
        tensor = torch.from_dlpack(column)
        return tensor.long() if name == "label" and not tensor.is_floating_point() else tensor
