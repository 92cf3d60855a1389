"""Making batches for torch's loader, of rows that may be lowered or cached."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import Subset, TensorDataset, default_collate
from torch.utils.data._utils import collate

from .. import _draws, _lowering
from .._loader_parts import stacking
from .._loader_parts.making import Allocate, Made, Maker, Request
from .._workers import child
from ._cached import CachedRows

Rows = _lowering.Lowered | CachedRows  # What stands in for the dataset.


def rows_for(loader: Any, earlier: Rows | None) -> Rows | None:
    """As the dataset is now."""
    dataset, cache = loader.dataset, loader.cache
    lowered = _lowering.lower(
        dataset, {} if cache else None, earlier if isinstance(earlier, _lowering.Lowered) else None
    )
    if lowered or not cache:
        return lowered
    prepare = loader.worker_init_fn if loader.num_workers else None
    return CachedRows(dataset, cache, earlier if isinstance(earlier, CachedRows) else None, prepare)


def cache_counts(rows: Rows | None, earlier: dict[str, int] | None = None) -> dict[str, int] | None:
    counts = rows.cache_counts() if rows else None
    return {name: count - earlier[name] for name, count in counts.items()} if counts and earlier else counts


def _takes_batches(dataset: Any) -> bool:
    """A Subset only passes the call on, or loops."""
    while getattr(type(dataset), "__getitems__", None) is Subset.__getitems__:
        dataset = dataset.dataset
    return bool(getattr(dataset, "__getitems__", None))


def _gathered(dataset: Any, indices: list[Any]) -> list[torch.Tensor] | None:
    """A TensorDataset's batch in one step for each tensor; None for any other."""
    while type(dataset) is Subset and isinstance(dataset.indices, list | range):
        dataset, indices = dataset.dataset, [dataset.indices[index] for index in indices]
    if type(dataset) is not TensorDataset or set(map(type, indices)) != {int}:
        return None
    if not all(type(tensor) is torch.Tensor and tensor.layout == torch.strided for tensor in dataset.tensors):
        return None
    picks = torch.from_numpy(np.array(indices))
    return [tensor[picks] for tensor in dataset.tensors]


def is_default(collate_fn: Any) -> bool:
    return (
        collate_fn is default_collate
        and collate.default_collate_fn_map[torch.Tensor] is collate.collate_tensor_fn
    )


class TorchMaker(Maker):
    def __init__(self, loader: Any, rows: Rows | None) -> None:
        super().__init__(loader, loader.batch_sampler is not None and is_default(loader.collate_fn))
        self._source, self._cache = rows, loader.cache
        self._takes_batches = self._is_batched and _takes_batches(loader.dataset)

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker lowers the dataset for itself."""
        return vars(self) | ({} if isinstance(self._source, CachedRows) else {"_source": None})

    def lower_again(self) -> None:
        if not isinstance(self._source, CachedRows):
            self._source = _lowering.lower(self.dataset, {} if self._cache else None, self._source)

    def become_worker(self, number: int, count: int, seed: int) -> None:
        child.set_worker_info(number, count, seed, self.dataset)

    def start(self, is_worker: bool) -> None:
        super().start(is_worker)
        if isinstance(self._source, CachedRows):
            self._source.is_watched = self.may_seed

    def _stacked(self, rows: Iterable[Any], count: int, allocate: Allocate) -> Any:
        return stacking.collate_into(rows, count, allocate, default_collate, torch.as_tensor)

    def _stand_ins(self, request: Request) -> Iterator[Any] | None:
        return self._source.rows(request.indices, request.keys) if self._source else None

    def _seed_engine(self, key: int) -> None:
        torch.default_generator.manual_seed(key)

    def make(self, request: Request, allocate: Allocate | None = None) -> Made | None:
        if self._source and not self.is_iterable:
            before = cache_counts(self._source)
            made = super().make(request, allocate)
            return made and made._replace(cache=cache_counts(self._source, before))
        if self._stacks and not self.is_iterable and (batch := _gathered(self.dataset, request.indices)):
            return Made(batch, len(request.indices))
        if self._takes_batches and not self.is_iterable:
            self.progress[0] = -1
            self.seed(_draws.mix(request.keys))
            return self._collated(self.dataset.__getitems__(request.indices), request)
        return super().make(request, allocate)
