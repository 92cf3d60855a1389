"""Making batches with the user's own code, in a worker process or in the trainer."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import IterableDataset, Subset, TensorDataset

from .. import _draws, _lowering
from .._arrays import Array
from . import _stacking
from ._cached import CachedRows
from ._samplers import GLOBAL_GENERATORS

Allocate = Callable[[int], Array]

_QUIET_ROWS = 32


class Request(NamedTuple):
    """A batch. An iterable dataset's has no indices; its keys are a seed and a count of earlier passes."""

    indices: list[Any]
    keys: list[int]  # A seed for each row.
    number: int = 0  # An iterable dataset's: how many this worker has given.


class Made(NamedTuple):
    batch: Any
    samples: int
    cache: dict[str, int] | None = None  # Hits and misses.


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


class Maker:
    def __init__(self, loader: Any, rows: Rows | None) -> None:
        self.dataset, self._collate, self._source = loader.dataset, loader.collate_fn, rows
        self._cache = loader.cache
        self._is_batched = loader.batch_sampler is not None
        self._batch_size, self._drop_last = loader.batch_size, loader.drop_last
        self._stacks = self._is_batched and _stacking.is_default(loader.collate_fn)
        self.is_iterable = isinstance(loader.dataset, IterableDataset)
        self._takes_batches = self._is_batched and _takes_batches(loader.dataset)
        self.may_seed = True
        self.progress: Any = [0]  # Its one item is the row that is being made, or -1.
        self._quiet_rows: int | None = 0  # That have drawn nothing; None once one has.
        self._expected: Request | None = None
        self._stream: Iterator[Any] = iter(())
        self.stream_seeds: dict[str, int] = {}  # For some of the global generators, in place of torch's.
        self._chosen_states: dict[str, Any] = {}  # Of the generators that worker_init_fn has seeded.

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker lowers the dataset for itself."""
        return vars(self) | ({} if isinstance(self._source, CachedRows) else {"_source": None})

    def lower_again(self) -> None:
        if not isinstance(self._source, CachedRows):
            self._source = _lowering.lower(self.dataset, {} if self._cache else None, self._source)

    def start(self, is_worker: bool) -> None:
        """In the process that it runs in."""
        self._draws = _draws.Draws([self.dataset, self._collate])
        if is_worker and not self.is_iterable:
            self._draws.seed_copies()
        self._quiet_rows = None if self._draws.seeds_more() else 0
        if isinstance(self._source, CachedRows):
            self._source.is_watched = self.may_seed

    def initialize(self, worker_init_fn: Callable[[int], None], number: int) -> None:
        """Workers may seed themselves alike, to shuffle an iterable dataset alike and then share it out."""
        generators = GLOBAL_GENERATORS if self.is_iterable else {}
        before = {name: _draws.state_of(each) for name, each in generators.items()}
        worker_init_fn(number)
        after = {name: _draws.state_of(each) for name, each in generators.items()}
        self._chosen_states = {name: state for name, state in after.items() if state != before[name]}

    def seed(self, key: int) -> None:
        if self.may_seed:
            self._draws.seed(key)

    def make(self, request: Request, allocate: Allocate | None = None) -> Made | None:
        """None at the end of an iterable dataset."""
        if self.is_iterable:
            return self._next(request)
        if self._stacks and not self._source and (batch := _gathered(self.dataset, request.indices)):
            return Made(batch, len(request.indices))
        before = cache_counts(self._source)
        rows: Any
        if self._takes_batches and not self._source:
            self.progress[0] = -1
            self.seed(_draws.mix(request.keys))
            rows = self.dataset.__getitems__(request.indices)
        else:
            rows = self._quick_rows(request) or self._seeded_rows(request)
            if self._stacks and allocate and request.indices:
                batch = _stacking.collate_into(rows, len(request.indices), allocate)
                return Made(batch, len(request.indices), cache_counts(self._source, before))
            rows = list(rows)
        if not self._stacks:
            self.seed(_draws.mix("collate", request.keys))
        batch = self._collate(rows if self._is_batched else rows[0])
        return Made(batch, len(request.indices), cache_counts(self._source, before))

    def _rows(self, request: Request, seed: Callable[[int], Any]) -> Iterator[Any]:
        source = self._source and self._source.rows(request.indices, request.keys)
        for number, index in enumerate(request.indices):
            self.progress[0] = number
            seed(request.keys[number])
            try:
                row = next(source) if source else self.dataset[index]
            except Exception as error:
                error.add_note(f"in row {index!r} of {type(self.dataset).__name__}")
                raise
            yield row
        self.progress[0] = -1

    def _seeded_rows(self, request: Request) -> Iterator[Any]:
        if self._quiet_rows is None or self._quiet_rows >= _QUIET_ROWS or not self.may_seed:
            return self._rows(request, self.seed)
        return self._watched_rows(request)

    def _watched_rows(self, request: Request) -> Iterator[Any]:
        for row in self._rows(request, self._draws.seed_and_watch):
            if self._draws.has_drawn() or _stacking.has_large_member(row):
                self._quiet_rows = None
            elif self._quiet_rows is not None:
                self._quiet_rows += 1
            yield row

    def _quick_rows(self, request: Request) -> list[Any] | None:
        """Seeding `random` and NumPy costs more than many a small row. Where no row has drawn from them, one
        check serves a whole batch, which is made again if it fails.
        """
        if self._quiet_rows is None or self._quiet_rows < _QUIET_ROWS or len(request.keys) < 4:
            return None
        if not self.may_seed:
            return None
        self._draws.seed_and_watch(request.keys[0])
        rows = list(self._rows(request, torch.default_generator.manual_seed))
        if self._draws.has_drawn():
            self._quiet_rows = None
            return None
        return rows

    def _next_batch(self) -> Made | None:
        """No generator, since an iterator may go on after an exception."""
        size = self._batch_size if self._is_batched else 1
        rows = list(itertools.islice(self._stream, size))
        if len(rows) < size:
            self._stream = iter(())
            if self._drop_last or not rows:
                return None
        return Made(self._collate(rows if self._is_batched else rows[0]), len(rows))

    def _start_stream(self, seed: int, passes: int) -> None:
        self.seed(seed)
        for name, own in self.stream_seeds.items() if self.may_seed else ():
            _draws.seed_one(GLOBAL_GENERATORS[name], own)
        for name, state in self._chosen_states.items():
            _draws.set_state(GLOBAL_GENERATORS[name], state)
            if passes:
                _draws.seed_one(GLOBAL_GENERATORS[name], _draws.mix(state, passes))
        self._stream = iter(())  # What is left if __iter__ raises.
        self._stream = iter(self.dataset)

    def _next(self, request: Request) -> Made | None:
        """A worker that replaces another first catches up with it."""
        self.progress[0] = -1
        is_expected, self._expected = request == self._expected, request._replace(number=request.number + 1)
        if not is_expected:
            self._start_stream(*request.keys)
            for _ in range(request.number):
                with contextlib.suppress(Exception):  # The trainer has had it.
                    self._next_batch()
        return self._next_batch()
