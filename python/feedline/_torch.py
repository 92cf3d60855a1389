"""Batches as PyTorch's tensors."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch

from . import _arrays
from ._loaders import Loader
from ._native import Column

if TYPE_CHECKING:
    from ._dataset import Dataset


class _Sampler:
    """As much of DistributedSampler as training loops use."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    def set_epoch(self, epoch: int) -> None:
        self._data.set_epoch(epoch)

    def __len__(self) -> int:
        return len(self._data._unbatched(whole=False))


class TorchLoader(Loader):
    """Stands in for a DataLoader."""

    def __init__(self, data: Dataset, device: Any, pin_memory: bool, as_dict: bool) -> None:
        super().__init__(data, as_dict)
        self.device = None if device is None else torch.device(device)
        self.pin_memory = pin_memory and torch.cuda.is_available()
        self.sampler = _Sampler(data)

    @cached_property
    def dataset(self) -> Dataset:
        """The rows before sharding and batching, so that its length is a DataLoader's dataset's."""
        return self._data._unbatched(whole=True)

    @property
    def batch_size(self) -> int:
        return self._data.get_batch_size()

    def _column(self, name: str, column: Column) -> Any:
        if column.code == _arrays.TEXT:
            return _arrays.to_numpy(column).tolist()
        tensor = torch.from_dlpack(column)
        if name == "label" and not tensor.is_floating_point():
            tensor = tensor.long()
        if self.pin_memory:
            tensor = tensor.pin_memory()
        return tensor if self.device is None else tensor.to(self.device, non_blocking=self.pin_memory)
