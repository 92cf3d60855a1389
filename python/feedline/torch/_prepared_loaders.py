"""A DataLoader under Accelerate: its own wrapper and samplers, around our loader in place of torch's."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from accelerate import data_loader
from torch.utils.data import IterableDataset

from .. import _draws
from .._loader_parts import samplers
from .._loader_parts.order import Place
from ._engine import TORCH
from ._loader import DataLoader


def _like(plain: Any, own: DataLoader[Any]) -> DataLoader[Any]:
    """A loader with the arguments of `plain`, that shares its state and figures with `own`."""
    loader: DataLoader[Any] = object.__new__(DataLoader)
    vars(loader).update(vars(plain), in_order=own.in_order, cache=own.cache, _running=own._running)
    if plain.dataset is not own.dataset:
        own._running.pool = None
    return loader


def _copy(wrapper: Any, kind: Any) -> Any:
    other = object.__new__(kind)
    vars(other).update(vars(wrapper))
    return other


class Prepared:
    """The epoch is kept in the loader, so that it is saved and is the same with and without a skip."""

    base_dataloader: DataLoader[Any]
    end_of_dataloader: bool
    _skipped: int | None = None  # By the wrapper, which reads those batches.

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (type(self),), vars(self)

    def __len__(self) -> int:
        length: int = super().__len__()  # type: ignore[misc]
        return max(length - (self._skipped or 0), 0)

    def __repr__(self) -> str:
        return repr(self.base_dataloader)

    def set_epoch(self, epoch: int) -> None:
        self.base_dataloader._running.history.trainers_epoch = epoch
        super().set_epoch(epoch)  # type: ignore[misc]

    def state_dict(self) -> dict[str, Any]:
        return self.base_dataloader.state_dict()

    def _skips_by_reading(self) -> bool:
        """Where the wrapper's batches are not the sampler's, one for one."""
        return isinstance(self, _Dispatcher) or isinstance(self.base_dataloader.dataset, IterableDataset)

    def _update_state_dict(self) -> None:
        """Accelerate calls this before it reads ahead."""
        self._before_reading_ahead = copy.copy(self.base_dataloader._running.latest)

    def _take_up(self, resume: Place) -> int:
        """Gives the batches to read past."""
        if resume.batches is None:  # Now, so that Accelerate gives all ranks the first one's.
            for name, generator in samplers.generators(self.base_dataloader).items():
                if name in resume.generators and name not in TORCH.global_generators:
                    _draws.set_state(generator, resume.generators.pop(name))
        if not resume.batches or resume.epoch != self.iteration or not self._skips_by_reading():
            return 0
        count, resume.batches, resume.checksum = resume.batches, 0, 0
        return count

    def __iter__(self) -> Iterator[Any]:
        running = self.base_dataloader._running
        history = running.history
        self.iteration = epoch = history.trainers_epoch or 0
        delivered = self._take_up(history.resume) if history.resume else 0
        self.skip_batches = delivered = delivered if self._skipped is None else self._skipped
        live: Any = None  # The pass's own place, which is ahead.
        for batch in super().__iter__():  # type: ignore[misc]
            delivered += 1
            live = live or running.latest
            if self.end_of_dataloader:
                running.place, history.trainers_epoch = None, epoch + 1
            elif self._skips_by_reading():
                running.place = dataclasses.replace(live, batches=delivered, checksum=0)
            else:
                running.place = self._before_reading_ahead
            yield batch
            running.latest = live
        if live is None:
            running.place, history.trainers_epoch = None, epoch + 1


class _Shard(Prepared, data_loader.DataLoaderShard):
    pass


class _Dispatcher(Prepared, data_loader.DataLoaderDispatcher):
    pass


_KINDS = {data_loader.DataLoaderShard: _Shard, data_loader.DataLoaderDispatcher: _Dispatcher}


def prepare_loader(original: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    own = arguments["dataloader"]
    theirs = original(**arguments | {"use_stateful_dataloader": False})  # That would ask for torchdata's.
    if type(theirs) not in _KINDS:
        return theirs
    prepared = _copy(theirs, _KINDS[type(theirs)])
    prepared.base_dataloader = own._running.stand_in = _like(theirs.base_dataloader, own)
    history = own._running.history
    history.trainers_epoch = (history.resume.epoch if history.resume else history.trainers_epoch) or 0
    return prepared


def skip_in_loader(original: Callable[..., Any], loader: Any, count: int) -> Any:
    """The count is from the pass's start, also after a state has been loaded."""
    if isinstance(loader, Prepared) and loader._skips_by_reading():
        skipping = _copy(loader, type(loader))
        skipping._skipped = (loader._skipped or 0) + count
        return skipping
    theirs = original(loader, count)
    if not isinstance(theirs, data_loader.DataLoaderAdapter):
        return _like(theirs, loader)
    skipping = _copy(theirs, _KINDS.get(type(theirs), type(theirs)))
    skipping.base_dataloader = _like(theirs.base_dataloader, loader)
    return skipping
