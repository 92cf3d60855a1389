"""What a loader keeps while it runs, and one pass over it."""

from __future__ import annotations

import collections
import copy
import dataclasses
import os
import time
from typing import Any

from .._passes import MOST_REPORTS
from . import feeds, samplers
from .engine import Engine
from .making import Maker
from .order import History, Order, Place
from .pool import Pool


class Running:
    """All of a loader that is not an argument. A copy of the loader starts afresh, at the same place."""

    def __init__(self) -> None:
        self.history = History()
        self.place: Place | None = None  # Within the latest pass.
        self.latest: Place | None = None  # The pass's own, where a trainer has read ahead of `place`.
        self.unread: Place | None = None  # A loaded state, until its pass is read: Lightning drops some.
        self.stand_in: Any = None  # What Accelerate has made of the loader.
        self.reports: collections.deque[dict[str, Any]] = collections.deque(maxlen=MOST_REPORTS)
        self.rows: Any = None  # What stands in for the dataset.
        self.pool: Pool | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), {"history": self.history}


class Loader:
    """The base of an engine's loader, which has DataLoader's arguments as attributes."""

    _engine: Engine
    _running: Running
    dataset: Any
    num_workers: int
    persistent_workers: bool

    def _in_use(self) -> Any:
        return self if self._running.stand_in is None else self._running.stand_in

    def state_dict(self) -> dict[str, Any]:
        """Where the loop stands, as plain JSON values. Prefetched batches do not count."""
        history = self._running.history
        place = history.resume or dataclasses.replace(
            self._running.place or history.place(self._in_use()), now=self._engine.checksum()
        )
        return dataclasses.asdict(place)

    def _state_between_passes(self) -> dict[str, Any]:
        """As if the latest pass had ended."""
        return dataclasses.asdict(
            dataclasses.replace(self._running.history.place(self), now=self._engine.checksum())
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

    def _has_workers(self) -> bool:
        """That were kept from an earlier pass."""
        return self._running.pool is not None and self._running.pool.process == os.getpid()

    def _feed_from(self, maker: Maker | None, order: Order) -> feeds.Feed:
        """Without a `maker`, from the workers that it has."""
        running = self._running
        if maker and not self.num_workers:
            maker.stream_seeds = order.stream_seeds
            return feeds.in_trainer(maker, order, order.base_seed)
        pool = Pool(self, maker, order.base_seed) if maker else running.pool
        assert pool
        running.pool = pool if self.persistent_workers else None
        requests = None if self._engine.is_iterable(self.dataset) else order
        return feeds.in_workers(pool, requests, order.base_seed, order.start.passes, self.persistent_workers)


class Pass:
    def __init__(self, loader: Any) -> None:
        self._loader = loader
        self._running: Running = loader._running
        self._begin()

    def _begin(self) -> None:
        loader, running = self._loader, self._running
        running.unread = running.history.resume = running.history.resume or running.unread
        order = Order(loader, running.history)
        running.place = running.latest = self._place = order.start
        self._feed = loader._feed(order)
        next(self._feed)
        # Only now, since a sampler may count its own epochs as it is read ahead.
        self._sampler = samplers.with_epoch(loader)
        self._epoch = getattr(self._sampler, "epoch", None)
        # Only reading an iterable dataset finds a place in it.
        self._to_skip = (self._place.batches or 0) * loader._engine.is_iterable(loader.dataset)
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
