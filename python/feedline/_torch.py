"""Batches as PyTorch's tensors."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch

from . import _arrays, _checks, _cuda, _dealing, _objects, config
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
    """As much of a sampler as training loops use."""

    __iter__ = None  # Only the library knows the order.

    def __init__(self, data: Consumable) -> None:
        self._data = data

    def set_epoch(self, epoch: int) -> None:
        self._data.set_epoch(epoch)

    @cached_property
    def _rows(self) -> Consumable:
        return self._data._unbatched(whole=False)

    def __len__(self) -> int:
        return self._rows.get_dataset_size()


class _DividedSampler(_Sampler, torch.utils.data.DistributedSampler[int]):
    """By this type Lightning knows to leave the loader as it is."""


class TorchLoader(Loader, torch.utils.data.DataLoader[Any]):
    """Stands in for a DataLoader. It has none of the workings of one, but trainers go by the type."""

    batch_sampler = multiprocessing_context = worker_init_fn = None
    persistent_workers = False

    def __init__(
        self,
        data: Consumable,
        device: Any,
        pin_memory: bool,
        as_dict: bool | None,
        on_device: Any,
        *,
        sampler: Any = None,
        shuffle: bool = False,
        batch_sampler: None = None,
    ) -> None:
        """Lightning makes a loader again from its attributes, with a `sampler` that has the rank."""
        if hasattr(sampler, "num_replicas"):
            # Its sampler for predictions has no padding.
            pads = "Unrepeated" not in type(sampler).__name__
            data = _dealing.divided(data, sampler.rank, sampler.num_replicas, pads)
        super().__init__(data, as_dict)
        self.data, self.as_dict, self.on_device = data, as_dict, on_device
        self.__dict__["__dataset"] = (
            None  # Lightning reads it from a loader that was made in one of its hooks.
        )
        self.device = None if device is None else torch.device(device)
        self.pin_memory = _checks.flag("pin_memory", pin_memory)
        self.sampler = self._sampler()
        self._ops = DeviceOps(on_device)

    def _sampler(self) -> Any:
        """A generator may divide its rows itself, as an IterableDataset must under Lightning."""
        job = self._data._job
        is_divided = _dealing.is_divided(job) or _dealing.reads(job, "generator")
        return (_DividedSampler if is_divided else _Sampler)(self._data)

    @property
    def dataset(self) -> Consumable:
        """The rows before sharding and batching, so that its length is a DataLoader's dataset's."""
        return self._all_rows

    @cached_property
    def _all_rows(self) -> Consumable:  # Lightning would take an attribute `dataset` for an argument.
        rows = self._data._unbatched(whole=True)
        rows._form = self._form
        return rows

    @property
    def batch_size(self) -> int:
        return self._data.get_batch_size()

    @property
    def drop_last(self) -> bool:
        return any(each.get("drop_remainder") for each in self._data._job.parameters(*_dealing.BATCH_STAGES))

    @property
    def num_workers(self) -> int:
        """Threads. Lightning advises more of any number below 2."""
        return max(config.get_num_parallel_workers(), 2)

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
        if column.code in (_arrays.TEXT, _arrays.BYTES):
            return _arrays.to_numpy(column).tolist()
        tensor = torch.from_dlpack(column)
        return tensor.long() if name == "label" and not tensor.is_floating_point() else tensor
