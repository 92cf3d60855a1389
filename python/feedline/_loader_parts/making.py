"""Making batches with the user's own code, in a worker process or in the trainer."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from .. import _draws
from .._arrays import Array
from . import stacking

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


class Maker:
    """Each engine derives its own."""

    def __init__(self, loader: Any, stacks: bool) -> None:
        """It `stacks` if the batches are default_collate's."""
        self.dataset, self._collate, self._stacks = loader.dataset, loader.collate_fn, stacks
        self._engine = loader._engine
        self._is_batched = loader.batch_sampler is not None
        self._batch_size, self._drop_last = loader.batch_size, loader.drop_last
        self.is_iterable = self._engine.is_iterable(loader.dataset)
        self.may_seed = True
        self.progress: Any = [0]  # Its one item is the row that is being made, or -1.
        self._quiet_rows: int | None = 0  # That have drawn nothing; None once one has.
        self._expected: Request | None = None
        self._stream: Iterator[Any] = iter(())
        self.stream_seeds: dict[str, int] = {}  # For some of the global generators, in place of the pass's.
        self._chosen_states: dict[str, Any] = {}  # Of the generators that worker_init_fn has seeded.

    def become_worker(self, number: int, count: int, seed: int) -> None:
        """Set what get_worker_info() gives."""
        raise NotImplementedError

    def lower_again(self) -> None:
        """In a worker, whose dataset may differ from the trainer's."""

    def _stacked(self, rows: Iterable[Any], count: int, allocate: Allocate) -> Any:
        raise NotImplementedError

    def _stand_ins(self, request: Request) -> Iterator[Any] | None:
        """The rows, if something other than the dataset makes them."""
        return None

    def _seed_engine(self, key: int) -> None:
        """Only its own generator, which is quick."""

    def start(self, is_worker: bool) -> None:
        """In the process that it runs in."""
        self._draws = _draws.Draws([self.dataset, self._collate])
        if is_worker and not self.is_iterable:
            self._draws.seed_copies()
        self._quiet_rows = None if self._draws.seeds_more() else 0

    def initialize(self, worker_init_fn: Callable[[int], None], number: int) -> None:
        """Workers may seed themselves alike, to shuffle an iterable dataset alike and then share it out."""
        generators = self._engine.global_generators if self.is_iterable else {}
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
        rows = self._quick_rows(request) or self._seeded_rows(request)
        if self._stacks and allocate and request.indices:
            return Made(self._stacked(rows, len(request.indices), allocate), len(request.indices))
        return self._collated(list(rows), request)

    def _collated(self, rows: Any, request: Request) -> Made:
        if not self._stacks:
            self.seed(_draws.mix("collate", request.keys))
        return Made(self._collate(rows if self._is_batched else rows[0]), len(request.indices))

    def _rows(self, request: Request, seed: Callable[[int], Any]) -> Iterator[Any]:
        source = self._stand_ins(request)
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
            if self._draws.has_drawn() or stacking.has_large_member(row):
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
        rows = list(self._rows(request, self._seed_engine))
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
            _draws.seed_one(self._engine.global_generators[name], own)
        for name, state in self._chosen_states.items():
            _draws.set_state(self._engine.global_generators[name], state)
            if passes:
                _draws.seed_one(self._engine.global_generators[name], _draws.mix(state, passes))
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
