"""The loader."""

from __future__ import annotations

import itertools
import multiprocessing
import zlib
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

import numpy as np

from .. import _checks, _draws
from .._loader_parts.engine import Engine
from .._loader_parts.feeds import Feed
from .._loader_parts.making import Made
from .._loader_parts.order import Order
from .._loader_parts.passes import Loader, Pass, Running
from . import _samplers
from ._collating import as_tensors, default_convert
from ._datasets import IterableDataset
from ._making import ArrayMaker, leaves_arrays
from ._samplers import BatchSampler, DistributedSampler, RandomSampler, SequentialSampler

T = TypeVar("T", covariant=True)


class _NumPy(Engine):
    def is_iterable(self, dataset: Any) -> bool:
        return isinstance(dataset, IterableDataset)

    def gives_rows_once(self, sampler: Any) -> bool:
        if type(sampler) is RandomSampler:
            return not sampler.replacement and len(sampler) <= len(sampler.data_source)
        return type(sampler) in (BatchSampler, DistributedSampler, SequentialSampler)

    def draw_seed(self, generator: Any) -> int:
        return int(generator.integers(1 << 63))

    def checksum(self, generator: Any = None) -> int:
        return zlib.crc32(repr(_draws.state_of(generator or np.random)).encode())


def _refuse(condition: str, **given: Any) -> None:
    if names := [name for name, is_given in given.items() if is_given]:
        raise ValueError(f"{' and '.join(names)} cannot be given {condition}")


class DataLoader(Loader, Generic[T]):
    """MindSpore's DataLoader, with its arguments. Batches come in order, and `pin_memory` has no effect.

    `random` and NumPy are seeded for each row, so a batch does not depend on `num_workers`. state_dict() and
    load_state_dict() resume within a pass.
    """

    _engine = _NumPy()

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
        timeout: float = 0.0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: np.random.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        in_order: bool = True,
    ) -> None:
        self.dataset, self.collate_fn, self.worker_init_fn = dataset, collate_fn, worker_init_fn
        self.generator = _samplers.optional_generator(generator) or _samplers.new_generator()
        self.batch_size = _checks.optional_whole("batch_size", batch_size, 1)
        self.drop_last = _checks.flag("drop_last", drop_last)
        self._choose_samplers(
            shuffle is not None and _checks.flag("shuffle", shuffle), sampler, batch_sampler
        )
        self.num_workers = _checks.whole("num_workers", num_workers, 0)
        self.pin_memory, self.in_order = (
            _checks.flag("pin_memory", pin_memory),
            _checks.flag("in_order", in_order),
        )
        self.persistent_workers = _checks.flag("persistent_workers", persistent_workers)
        self.timeout = _checks.number("timeout", timeout)
        if self.timeout < 0:
            raise ValueError(f"timeout must be at least 0, got {timeout}")
        if not num_workers:
            _refuse(
                "without num_workers",
                multiprocessing_context=multiprocessing_context,
                prefetch_factor=prefetch_factor is not None,
                persistent_workers=persistent_workers,
            )
        self.prefetch_factor = _checks.optional_whole("prefetch_factor", prefetch_factor, 1) or (
            2 if num_workers else None
        )
        if isinstance(multiprocessing_context, str):
            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)
        elif not hasattr(multiprocessing_context or multiprocessing, "get_start_method"):
            raise TypeError(
                f"multiprocessing_context must be a context or its name, got {multiprocessing_context!r}"
            )
        self.multiprocessing_context = multiprocessing_context
        self._running = Running()

    def _choose_samplers(self, shuffle: bool, sampler: Any, batch_sampler: Any) -> None:
        picks = {"shuffle": shuffle, "sampler": sampler is not None}
        if self._engine.is_iterable(self.dataset):
            _refuse("for an iterable dataset", **picks, batch_sampler=batch_sampler is not None)
            sampler = itertools.repeat(None)
        elif not hasattr(self.dataset, "__getitem__"):
            raise NotImplementedError(
                f"{type(self.dataset).__name__} must define __getitem__, or derive from IterableDataset"
            )
        elif sampler is not None:
            _refuse("with a sampler", shuffle=shuffle)
        else:
            sampler = (
                RandomSampler(self.dataset, generator=self.generator)
                if shuffle
                else SequentialSampler(self.dataset)
            )
        if batch_sampler is not None:
            _refuse(
                "with a batch_sampler", **picks, batch_size=self.batch_size != 1, drop_last=self.drop_last
            )
            self.batch_size = None
        elif self.batch_size:
            batch_sampler = BatchSampler(sampler, self.batch_size, self.drop_last)
        self.sampler, self.batch_sampler = sampler, batch_sampler

    def __iter__(self) -> Pass:
        return Pass(self)

    def __len__(self) -> int:
        if self._engine.is_iterable(self.dataset):
            return _samplers.count_parts(len(self.dataset), self.batch_size or 1, self.drop_last)
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def _feed(self, order: Order) -> Feed:
        maker = None if self._has_workers() else ArrayMaker(self)
        feed = self._feed_from(maker, order)
        return (
            _converted(feed, as_tensors if self.batch_sampler is not None else default_convert)
            if leaves_arrays(self)
            else feed
        )


def _converted(feed: Feed, convert: Callable[[Any], Any]) -> Feed:
    try:
        for item in feed:
            if item and isinstance(item[0], Made):
                item = item[0]._replace(batch=convert(item[0].batch)), item[1]
            yield item
            del item  # Its slot is free sooner.
    finally:
        feed.close()
