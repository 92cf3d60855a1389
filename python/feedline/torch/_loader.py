"""The loader."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch.utils.data import IterableDataset, IterDataPipe

from .. import _lowering
from .._functions import name_of
from .._loader_parts.feeds import Feed
from .._loader_parts.order import Order
from .._loader_parts.passes import Loader, Pass, Running
from . import _feeds
from ._engine import TORCH
from ._making import TorchMaker, is_default, rows_for

T = TypeVar("T")


def _only_seeds(worker_init_fn: Any) -> bool:
    """Lightning adds this one after seed_everything(workers=True)."""
    return name_of(worker_init_fn) == "pl_worker_init_function"


class DataLoader(torch.utils.data.DataLoader[T], Loader):
    """torch's DataLoader, with its arguments. `print(loader)` shows what runs where.

    torchvision's and timm's datasets and transforms become feedline's own steps. All else runs as it is, in
    `num_workers` processes, with `random`, NumPy and torch seeded for each row.

    `cache=True` keeps in memory what comes before the first random transform, or the files if that does not
    fit. The rows of a dataset that feedline does not know are kept for this loader alone, unless `cache` is
    a version, such as "v1", which you change whenever its files do.
    """

    _engine = TORCH

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        cache: bool | str = False,
    ) -> None:
        super().__init__(
            dataset,
            batch_size,
            shuffle,
            sampler,
            batch_sampler,
            num_workers,
            collate_fn,
            pin_memory,
            drop_last,
            timeout,
            worker_init_fn,
            multiprocessing_context,
            generator,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
        )
        if not isinstance(cache, bool | str):
            raise TypeError(f"cache must be True, False or a version as text, got {cache!r}")
        if cache and (isinstance(dataset, IterableDataset) or not hasattr(dataset, "__len__")):
            raise ValueError("cache needs a dataset with __getitem__ and __len__")
        self.in_order, self.cache = in_order, cache
        self._running = Running()

    def __iter__(self) -> Any:
        # Their sharding and shuffling are wired into torch's own workers.
        return super().__iter__() if isinstance(self.dataset, IterDataPipe) else Pass(self)

    def __repr__(self) -> str:
        where = f"in {self.num_workers} worker processes" if self.num_workers else "in this process"
        lines = [*_lowering.explain(self.dataset, bool(self.cache)), f"any Python that is left runs {where}"]
        return "\n  ".join([f"<feedline.torch.{type(self).__name__}", *lines]) + ">"

    def _unpinned_feed(self, order: Order) -> Feed:
        if self._has_workers():
            return self._feed_from(None, order)
        rows = self._running.rows = rows_for(self, self._running.rows)
        is_stacked = self.batch_sampler is not None and is_default(self.collate_fn)
        # A worker_init_fn may change the dataset or do anything else, so it gets its workers.
        needs_workers = self.num_workers and self.worker_init_fn and not _only_seeds(self.worker_init_fn)
        if isinstance(rows, _lowering.Lowered) and rows.is_whole and is_stacked and not needs_workers:
            return _feeds.natively(rows, order)
        return self._feed_from(TorchMaker(self, rows), order)

    def _feed(self, order: Order) -> Feed:
        feed = self._unpinned_feed(order)
        if self.pin_memory and torch.cuda.is_available():
            return _feeds.pinned(feed)
        if self.pin_memory:
            warnings.warn("pin_memory has no effect, since there is no CUDA device", stacklevel=5)
        return feed
