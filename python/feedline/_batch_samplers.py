"""A batch_sampler's lists of keys, and the batches that are made of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from . import _arrays, _objects
from ._arrays import Array
from ._functions import Length, name_of
from ._job import Node, node
from ._rows import Iterated, Picked, Source
from ._structures import Structure
from .samplers import _Drawn

_KEYS = "keys of the batch"


class Collated:
    """Makes a batch of the rows that have these keys."""

    def __init__(self, source: Any, structure: Structure, collate: Callable[..., Any] | None) -> None:
        self.source, self.structure, self._collate = source, structure, collate

    def __call__(self, keys: Iterable[Any]) -> Any:
        fetch = getattr(self.source, "__getitems__", None)
        rows = fetch(list(keys)) if fetch else [self.source[key] for key in keys]
        if self._collate:
            return self.structure.values_of_batch(self._collate(rows))
        return list(map(_arrays.stacked_column, zip(*map(self.structure.values, rows), strict=True)))


class _InSequence:
    def __init__(self, batch_sampler: Iterable[Any], collated: Collated) -> None:
        self._picks, self._collated = Iterated(batch_sampler), collated
        self.reads_once = self._picks.reads_once

    def __call__(self, epoch: int, first: int) -> Iterator[Any]:
        return map(self._collated, self._picks(epoch, first))


def in_sequence(batch_sampler: Iterable[Any], collated: Collated, *workers: Any) -> Node:
    """A source, for a batch_sampler that need not end."""
    function = Source(name_of(collated.source), _InSequence(batch_sampler, collated), True)
    columns = collated.structure.columns
    return node("generator", function=function.for_workers(*workers), columns=columns, batched=True)


class Picks(_Drawn):
    """All of a pass's lists, drawn as a sampler's rows are, so that any worker can make any batch."""

    def __init__(self, batch_sampler: Iterable[Any], collated: Collated, workers: tuple[int, bool]) -> None:
        super().__init__(batch_sampler, None)
        self.collated, self._workers = collated, workers

    def nodes(self) -> tuple[Node, Node]:
        """A source, and the stage that must follow it."""
        function = Picked(name_of(self.collated.source), self.collated, False).for_workers(*self._workers)
        return (
            node("function_source", function=self, columns=[_KEYS], rows=Length(self), batched=True),
            node("call", function=function, output_columns=self.collated.structure.columns),
        )

    def as_released(self) -> Node:
        return in_sequence(self.sampler, self.collated, *self._workers)

    def draw(self, epoch: int) -> Array:
        lists: Iterable[Any] = self.sampler
        return np.fromiter((_objects.Whole(list(keys)) for keys in lists), object)

    def table(self, rows: Array) -> _arrays.Output:
        each = [_objects.to_bytes(keys.value) for keys in rows]
        table = np.zeros((len(each), max(map(len, each), default=0)), np.uint8)
        for row, data in zip(table, each, strict=True):
            row[: len(data)] = data
        return table, _arrays.OPAQUE

    def objection_to_cache(self) -> str | None:
        return (
            "may choose other batches in each epoch; give the dataset a sampler, and batch() after the cache"
        )
