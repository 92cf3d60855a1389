"""The loader, and one pass over it."""

from __future__ import annotations

import collections
import copy
import dataclasses
import os
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch.utils.data import IterableDataset, IterDataPipe

from .. import _lowering
from .._functions import name_of
from .._passes import MOST_REPORTS
from . import _feeds, _samplers, _stacking
from ._making import Maker, Rows, rows_for
from ._order import History, Order, Place, torch_checksum
from ._pool import Pool

T = TypeVar("T")


def _only_seeds(worker_init_fn: Any) -> bool:
    """Lightning adds this one after seed_everything(workers=True)."""
    return name_of(worker_init_fn) == "pl_worker_init_function"


class _Running:
    """All of a loader that is not an argument. A copy of the loader starts afresh, at the same place."""

    def __init__(self) -> None:
        self.history = History()
        self.place: Place | None = None  # Within the latest pass.
        self.latest: Place | None = None  # The pass's own, where a trainer has read ahead of `place`.
        self.unread: Place | None = None  # A loaded state, until its pass is read: Lightning drops some.
        self.stand_in: DataLoader[Any] | None = None  # What Accelerate has made of the loader.
        self.reports: collections.deque[dict[str, Any]] = collections.deque(maxlen=MOST_REPORTS)
        self.rows: Rows | None = None
        self.pool: Pool | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), {"history": self.history}


class DataLoader(torch.utils.data.DataLoader[T]):
    """torch's DataLoader, with its arguments. `print(loader)` shows what runs where.

    torchvision's and timm's datasets and transforms become feedline's own steps. All else runs as it is, in
    `num_workers` processes, with `random`, NumPy and torch seeded for each row.

    `cache=True` keeps in memory what comes before the first random transform, or the files if that does not
    fit. The rows of a dataset that feedline does not know are kept for this loader alone, unless `cache` is
    a version, such as "v1", which you change whenever its files do.
    """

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
        self._running = _Running()

    def __iter__(self) -> Any:
        # Their sharding and shuffling are wired into torch's own workers.
        return super().__iter__() if isinstance(self.dataset, IterDataPipe) else Pass(self)

    def _in_use(self) -> DataLoader[Any]:
        return self if self._running.stand_in is None else self._running.stand_in

    def state_dict(self) -> dict[str, Any]:
        """Where the loop stands, as plain JSON values. Prefetched batches do not count."""
        history = self._running.history
        place = history.resume or dataclasses.replace(
            self._running.place or history.place(self._in_use()), now=torch_checksum()
        )
        return dataclasses.asdict(place)

    def _state_between_passes(self) -> dict[str, Any]:
        """As if the latest pass had ended."""
        return dataclasses.asdict(
            dataclasses.replace(self._running.history.place(self), now=torch_checksum())
        )

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make the next pass go on from there, unless the sampler is then set to another epoch."""
        self._running.history.load(self._in_use(), copy.deepcopy(state))
        self._running.place = None

    def stats(self) -> dict[str, Any]:
        """As a dataset's: "epochs" has each pass's figures, and "profile" is that of the lowered steps."""
        rows = self._running.rows
        return {
            "epochs": copy.deepcopy(list(self._running.reports)),
            "profile": rows and rows.stats().get("profile"),
        }

    def __repr__(self) -> str:
        where = f"in {self.num_workers} worker processes" if self.num_workers else "in this process"
        lines = [*_lowering.explain(self.dataset, bool(self.cache)), f"any Python that is left runs {where}"]
        return "\n  ".join([f"<feedline.torch.{type(self).__name__}", *lines]) + ">"

    def _feed(self, order: Order) -> _feeds.Feed:
        running = self._running
        if not running.pool or running.pool.process != os.getpid():
            rows = running.rows = rows_for(self, running.rows)
            is_stacked = self.batch_sampler is not None and _stacking.is_default(self.collate_fn)
            # A worker_init_fn may change the dataset or do anything else, so it gets its workers.
            needs_workers = self.num_workers and self.worker_init_fn and not _only_seeds(self.worker_init_fn)
            if isinstance(rows, _lowering.Lowered) and rows.is_whole and is_stacked and not needs_workers:
                return _feeds.natively(rows, order)
            maker = Maker(self, rows)
            if not self.num_workers:
                maker.stream_seeds = order.stream_seeds
                return _feeds.in_trainer(maker, order, order.base_seed)
            running.pool = Pool(self, maker, order.base_seed)
        pool, running.pool = running.pool, running.pool if self.persistent_workers else None
        requests = None if isinstance(self.dataset, IterableDataset) else order
        return _feeds.in_workers(pool, requests, order.base_seed, order.start.passes, self.persistent_workers)


class Pass:
    def __init__(self, loader: DataLoader[Any]) -> None:
        self._loader = loader
        self._running = loader._running
        self._begin()

    def _begin(self) -> None:
        loader, running = self._loader, self._running
        running.unread = running.history.resume = running.history.resume or running.unread
        order = Order(loader, running.history)
        running.place = running.latest = self._place = order.start
        self._feed = loader._feed(order)
        if loader.pin_memory and torch.cuda.is_available():
            self._feed = _feeds.pinned(self._feed)
        elif loader.pin_memory:
            warnings.warn("pin_memory has no effect, since there is no CUDA device", stacklevel=4)
        next(self._feed)
        # Only now, since a sampler may count its own epochs as it is read ahead.
        self._sampler = _samplers.with_epoch(loader)
        self._epoch = getattr(self._sampler, "epoch", None)
        # Only reading an iterable dataset finds a place in it.
        self._to_skip = (self._place.batches or 0) * isinstance(loader.dataset, IterableDataset)
        self._report: dict[str, Any] | None = None
        self._start = time.perf_counter()
        self._is_broken = False

    def __iter__(self) -> Pass:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def _first_report(self) -> dict[str, Any]:
        """Some trainers call set_epoch() or load a state after iter()."""
        history = self._running.history
        if history.resume or getattr(self._sampler, "epoch", None) != self._epoch:
            self._feed.close()
            self._begin()
        self._running.unread = None
        cache = {"memory_hits": 0, "disk_hits": 0, "misses": 0}
        self._running.reports.append(
            {"samples": 0, "batches": 0, "seconds": 0.0, "errors": 0, "cache": cache}
        )
        return self._running.reports[-1]

    def __next__(self) -> Any:
        if self._is_broken:
            raise RuntimeError("this pass was interrupted; begin another, after load_state_dict() to go on")
        report = self._report = self._report or self._first_report()
        self._is_broken = True
        while (item := next(self._feed, None)) and self._to_skip:
            self._to_skip -= 1
        self._is_broken = False
        if item is None:
            if self._running.place is self._place:
                self._running.place = None
            raise StopIteration
        made, self._place.checksum = item
        self._place.batches = (self._place.batches or 0) + 1
        if isinstance(made, Exception):
            raise made
        report["samples"] += made.samples
        report["batches"] += 1
        report["seconds"] = time.perf_counter() - self._start
        for name, count in (made.cache or {}).items():
            report["cache"][name] += count
        return made.batch
