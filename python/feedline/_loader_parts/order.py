"""Which rows a pass holds, their seeds, and going back to a place in it.

The user's sampler draws from the generators that it would under the engine's DataLoader, and as much. A saved
state holds those generators as they were when the pass began, and resuming runs the sampler again.
"""

from __future__ import annotations

import contextlib
import dataclasses
import random
import re
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _draws
from .._ranks import engine_rank
from . import samplers
from .making import Request

VERSION = 1

_END = object()
_ADDRESS = re.compile(" at 0x[0-9a-f]+")  # In the text of an index that is an object. It differs next time.


@dataclasses.dataclass
class Place:
    """A saved state. All its fields are plain JSON values."""

    shape: dict[str, Any]  # What must be the same when it is loaded.
    generators: dict[str, Any]
    epoch: int | None  # The sampler's.
    passes: int  # That began at this epoch before.
    batches: int | None = None  # Delivered; None between passes.
    checksum: int = 0  # Of their indices.
    rank: int = 0
    now: int = 0  # A checksum of the engine's generator when it was saved.
    version: int = VERSION


def _length(value: Any) -> int | None:
    try:
        return len(value)
    except (TypeError, NotImplementedError):
        return None


def shape_of(loader: Any) -> dict[str, Any]:
    shape = {"batch_size": loader.batch_size, "number of ranks": (engine_rank() or (0, 1))[1]}
    if loader._engine.is_iterable(loader.dataset):
        return shape | {"num_workers": max(loader.num_workers, 1)}
    return shape | {
        "len(dataset)": _length(loader.dataset),
        "len(loader)": _length(samplers.outermost(loader)),
    }


def _keys(seed: int, numbers: Any) -> list[int]:
    """SplitMix64."""
    keys = np.asarray(numbers, np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        keys = (keys ^ keys >> np.uint64(shift)) * np.uint64(factor)
    return list(((keys ^ keys >> np.uint64(31)) >> np.uint64(1)).tolist())


_latest_pass = 0, 0, 0  # Of any loader: its epoch's seed, its own, and a checksum of the generator after it.


def _seed_of_pass(of_epoch: int, before: int, after: int) -> int:
    """Loaders that begin together, as for two views of each row, must not draw alike."""
    global _latest_pass
    earlier_epoch, earlier_seed, earlier_after = _latest_pass
    seed = _draws.mix(earlier_seed) if (earlier_epoch, earlier_after) == (of_epoch, before) else of_epoch
    _latest_pass = of_epoch, seed, after
    return seed


class History:
    """What a loader keeps from pass to pass."""

    def __init__(self) -> None:
        self.resume: Place | None = None
        self.used: set[str] = set()  # The global generators that its sampler has drawn from.
        # Their states, if the program has loaded the loader's state and not theirs. They stay its own.
        self.private: dict[str, Any] = {}
        self.private_since: int | None = 0  # The engine's seed then.
        self.epoch: int | None = None
        self.passes = 0
        self.trainers_epoch: int | None = None  # Accelerate's, which counts in place of the sampler's.

    def place(self, loader: Any) -> Place:
        """Before the next pass."""
        if self.resume:
            return self.resume
        if self.private_since != loader._engine.initial_seed():
            self.private = {}
        sampler = samplers.with_epoch(loader)
        epoch = getattr(sampler, "epoch", None) if self.trainers_epoch is None else self.trainers_epoch
        states = {
            name: _draws.state_of(generator)
            for name, generator in samplers.generators(loader).items()
            if name in self.used | loader._engine.always_used or name not in loader._engine.global_generators
        }
        passes = self.passes if epoch == self.epoch else 0
        return Place(
            shape_of(loader), states | self.private, epoch, passes, rank=(engine_rank() or (0, 1))[0]
        )

    def load(self, loader: Any, state: Any) -> None:
        if (
            not isinstance(state, dict)
            or state.keys() != Place.__annotations__.keys()
            or state["version"] != VERSION
        ):
            raise RuntimeError("this is not a DataLoader's saved state; pass what its state_dict() returned")
        place = Place(**state)
        for name, value in shape_of(loader).items() if place.batches is not None else ():
            if place.shape.get(name) != value:
                raise RuntimeError(
                    f"the state was saved within a pass whose {name} was {place.shape.get(name)}, and it is "
                    f"now {value}; only a state that was saved between passes suits another"
                )
        sampler = samplers.with_epoch(loader)
        if sampler is not None and place.epoch is not None:
            sampler.set_epoch(place.epoch) if hasattr(sampler, "set_epoch") else setattr(
                sampler, "epoch", place.epoch
            )
        if self.trainers_epoch is not None and place.epoch is not None:
            self.trainers_epoch = place.epoch
        self.resume = place

    def begin(self, loader: Any) -> tuple[Place, dict[str, Any]]:
        """Where the pass begins, and the states to use in place of the global generators'."""
        saved, self.resume = self.resume, None
        private = None
        if saved:
            for name, generator in samplers.generators(loader).items():
                if name in saved.generators and name not in loader._engine.global_generators:
                    _draws.set_state(generator, saved.generators[name])
            private = {
                name: saved.generators[name]
                for name in loader._engine.global_generators
                if name in saved.generators
            }
            self.used |= private.keys()
            self.epoch, self.passes = saved.epoch, saved.passes
            self.private, self.private_since = (
                {} if saved.now == loader._engine.checksum() else private,
                loader._engine.initial_seed(),
            )
        place = self.place(loader)
        self.epoch, self.passes = place.epoch, place.passes + 1
        if saved and private is not None and saved.batches is not None and saved.epoch == place.epoch:
            return dataclasses.replace(saved, generators=dict(saved.generators)), private
        return dataclasses.replace(place, batches=0), self.private


class Order:
    """One pass's requests, each with the checksum of the indices up to it."""

    def __init__(self, loader: Any, history: History) -> None:
        self.start, self._private = history.begin(loader)
        self._is_batched = loader.batch_sampler is not None
        self._rows = self._checksum = 0
        self._globals = loader._engine.global_generators
        rank, ranks = engine_rank() or (0, 1)
        unused = self._globals.keys() - history.used - loader._engine.always_used
        before = {name: _draws.state_of(self._globals[name]) for name in unused}
        with self._drawing():
            checksums = [loader._engine.checksum(loader.generator)]
            self._sampler = iter(samplers.outermost(loader))
            self.base_seed: int = loader._engine.draw_seed(loader.generator)
            self._first = [next(self._sampler, _END)]
            checksums.append(loader._engine.checksum(loader.generator))
            initial_seed = loader._engine.initial_seed(loader.generator)
            # Without workers, ranks may rely on equal seeds of `random` or NumPy to shuffle a stream alike.
            is_shared = ranks > 1 and not loader.num_workers and history.trainers_epoch is None
            self.stream_seeds = (
                {"random": random.getrandbits(32), "numpy": int(np.random.randint(1 << 32))}
                if is_shared and loader._engine.is_iterable(loader.dataset)
                else {}
            )
        for name, state in before.items():
            if state != _draws.state_of(self._globals[name]):
                history.used.add(name)
                self.start.generators[name] = state
        # What the generator gives now depends on how much this rank has drawn. An epoch's number does not.
        self._seed = self.base_seed
        if initial_seed is not None and (self.start.epoch or history.trainers_epoch is not None):
            self._seed = _seed_of_pass(
                _draws.mix(initial_seed, self.start.epoch, self.start.passes), *checksums
            )
        if history.trainers_epoch is not None:  # Such a trainer resumes without the generator's state.
            self.base_seed = self._seed >> 1
        self._by_index = samplers.gives_rows_once(loader)
        self._seed = _draws.mix(self._seed, 0 if self._by_index else rank)
        if not loader._engine.is_iterable(loader.dataset):
            saved, skipped = self.start.batches, samplers.skipped(loader)
            self.start.batches = saved if skipped is None else skipped
            self._catch_up(is_own_state=rank == self.start.rank and saved == self.start.batches)
        self.start.rank, self.start.checksum = rank, self._checksum

    @contextlib.contextmanager
    def _drawing(self) -> Iterator[None]:
        with _draws.set_aside() if self._private else contextlib.nullcontext():
            for name, state in self._private.items():
                _draws.set_state(self._globals[name], state)
            yield
            self._private |= {name: _draws.state_of(self._globals[name]) for name in self._private}

    def _catch_up(self, is_own_state: bool) -> None:
        """Some trainers keep only the first rank's state, whose checksum is not the others'."""
        with self._drawing():
            for _ in range(self.start.batches or 0):
                self._draw()
        if is_own_state and self._checksum != self.start.checksum:
            raise RuntimeError(
                "the sampler does not give the rows that it gave before the state was saved; it must be "
                "the same sampler, and if it draws random numbers during a pass, have a generator of its own"
            )

    def _draw(self) -> list[Any] | None:
        picked: Any = self._first.pop() if self._first else next(self._sampler, _END)
        if picked is _END:
            return None
        indices = list(picked) if self._is_batched else [picked]
        self._rows += len(indices)
        self._checksum = zlib.crc32(_ADDRESS.sub("", repr(indices)).encode(), self._checksum)
        return indices

    def __iter__(self) -> Order:
        return self

    def __next__(self) -> tuple[Request, int]:
        with self._drawing():
            indices = self._draw()
        if indices is None:
            raise StopIteration
        # By its index, a row draws the same on any rank. Where rows may come again, they go by position.
        by_index = self._by_index and all(type(index) is int for index in indices[:1])
        numbers = indices if by_index else np.arange(self._rows - len(indices), self._rows)
        return Request(indices, _keys(self._seed, numbers)), self._checksum
