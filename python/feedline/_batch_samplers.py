"""A batch_sampler's lists of keys, and the batches that are made of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _arrays, _draws, _objects, _torch_samplers
from ._arrays import Array
from ._functions import Function, Host, Length, name_of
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


class _RankKeys(Function):
    """Keeps the batches in order. Every rank numbers its own from 0, so their seeds need the rank too."""

    name = "batch_sampler"

    def __init__(self, rank: int) -> None:
        self.rank = rank

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return _RankKeysHost(self.rank, name, failures)


class _RankKeysHost(Host):
    def __init__(self, rank: int, name: str, failures: dict[int, BaseException]) -> None:
        super().__init__(name, failures)
        self._rank = rank

    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any]:
        return index, _draws.mix(self._rank, epoch, index)


class Picks(_Drawn):
    """All of a pass's lists, drawn as a sampler's rows are, so that any worker can make any batch."""

    def __init__(self, batch_sampler: Iterable[Any], collated: Collated, workers: tuple[int, bool]) -> None:
        super().__init__(batch_sampler, None)
        self.collated, self._workers = collated, workers

    def nodes(self) -> list[Node]:
        """A source, and the stages that must follow it."""
        nodes = [node("function_source", function=self, columns=[_KEYS], rows=Length(self), batched=True)]
        if self.is_dealt:
            keys = _RankKeys(int(_torch_samplers.dealer(self.sampler).rank))
            nodes.append(
                node(
                    "function_sampler", function=keys, num_samples=Length(self), with_keys=True, is_dealt=True
                )
            )
        function = Picked(name_of(self.collated.source), self.collated, False).for_workers(*self._workers)
        return [*nodes, node("call", function=function, output_columns=self.collated.structure.columns)]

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
