"""Datasets of what a Python program holds or makes."""

from __future__ import annotations

import itertools
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np

from . import _arrays, _checks, _functions, _rows
from ._job import node
from ._schema import Schema
from ._sources import AnySampler, SourceDataset

MOST_PADDING = 1 << 20


class _Iterated:
    def __init__(self, source: Any) -> None:
        self._source = source
        # An iterator class of the user's own starts again in its __iter__.
        self.reads_once = isinstance(source, Iterator) and not isinstance(
            type(source).__iter__, types.FunctionType
        )
        self._used = False

    def __call__(self, epoch: int, first: int) -> Iterator[Any]:
        if self.reads_once and self._used:
            raise RuntimeError("a generator can be read only once; pass the function that makes it")
        self._used = True
        rows = self._source if isinstance(self._source, Iterable) else self._source()
        return itertools.islice(rows, first, None)


class _Collated:
    def __init__(
        self, source: Any, batch_sampler: Iterable[Sequence[int]], collate: Callable[..., Any] | None
    ) -> None:
        self._source = source
        self._picks = _Iterated(batch_sampler)
        self._collate = _stack if collate is None else _checks.function("collate_fn", collate)
        self.reads_once = self._picks.reads_once

    def __call__(self, epoch: int, first: int) -> Iterator[Any]:
        return (
            self._collate([self._source[index] for index in picks]) for picks in self._picks(epoch, first)
        )


def _stack(rows: list[Any]) -> tuple[Any, ...]:
    columns = zip(*map(_functions.as_row, rows), strict=True)
    return tuple(np.stack([_arrays.to_array(value) for value in column]) for column in columns)


class GeneratorDataset(SourceDataset):
    """Rows from Python: a tuple or list of arrays for each, or one array if there is one column.

    `source` is an object with `__getitem__` and `__len__`, which is shuffled unless `shuffle` is False. Or it
    is a generator function or an iterable, which is read in sequence. With `num_parallel_workers` above 1 it
    runs in worker processes, or with `python_multiprocessing=False` on threads. `column_types` and
    `max_rowsize` have no effect.

    `batch_sampler` gives lists of row numbers. Each list's rows are stacked, or handed to `collate_fn`.
    """

    def __init__(
        self,
        source: Any,
        column_names: str | Sequence[str] | None = None,
        column_types: Sequence[Any] | None = None,
        schema: Schema | str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: AnySampler | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: Any = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
    ) -> None:
        if column_names is None and schema is None:
            raise ValueError("give column_names or a schema")
        if column_names is None:
            column_names = (schema if isinstance(schema, Schema) else Schema(schema))._names()
        columns = _checks.names("column_names", column_names)
        name = _functions.name_of(source)
        workers = (
            _checks.workers(num_parallel_workers) or 1,
            _checks.flag("python_multiprocessing", python_multiprocessing),
        )
        length = len(source) if isinstance(source, Sized) else None
        if batch_sampler is not None:
            if not hasattr(source, "__getitem__") or not isinstance(batch_sampler, Iterable):
                raise TypeError("batch_sampler must be iterable, and source must have __getitem__")
            if (num_samples, shuffle, sampler, num_shards, shard_id) != (None,) * 5:
                raise ValueError(
                    "batch_sampler cannot be combined with num_samples, shuffle, a sampler or shards"
                )
            length = len(batch_sampler) if isinstance(batch_sampler, Sized) else None
            function = _rows.Source(name, _Collated(source, batch_sampler, collate_fn), True).for_workers(
                *workers
            )
            stage, shuffle = (
                node("generator", function=function, columns=columns, rows=length, batched=True),
                False,
            )
        elif collate_fn is not None:
            raise ValueError("collate_fn needs a batch_sampler")
        elif hasattr(source, "__getitem__") and length is not None:
            function = _rows.Source(name, source, False).for_workers(*workers)
            stage = node("function_source", function=function, columns=columns, rows=length)
        elif isinstance(source, Iterable) or callable(source):
            if sampler is not None or num_shards is not None:
                raise ValueError("a sampler or shards need a source with __getitem__ and __len__")
            stage = node(
                "generator",
                function=_rows.Source(name, _Iterated(source), True).for_workers(*workers),
                columns=columns,
                rows=length,
            )
            shuffle = False
        else:
            raise TypeError(
                "source must be a generator function, an iterable, or have __getitem__ and __len__; got "
                f"{source!r}"
            )
        self._open(stage, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id)


def _is_uneven_text(column: Any) -> bool:
    """An array would pad each string to the longest of all, so one long text could fill the memory."""
    if not isinstance(column, list | tuple) or not all(isinstance(text, str) for text in column):
        return False
    return max(map(len, column)) * len(column) > 4 * sum(map(len, column)) + MOST_PADDING


def _slices(columns: list[Any]) -> _functions.Function:
    name = _rows.Rows.name  # Saved states hold it.
    if not any(map(_is_uneven_text, columns)):
        try:
            return _rows.Rows([_arrays.to_array(column) for column in columns])
        except (ValueError, TypeError):  # Rows of unequal shape, which only Python can hold.
            name = "lists"
    return _rows.Source(name, list(zip(*columns, strict=True)), False)


class NumpySlicesDataset(SourceDataset):
    """Slices along the first dimension of an array, or of each in a tuple or dict. The arrays are not copied.

    It is shuffled unless `shuffle` is False.
    """

    def __init__(
        self,
        data: Any,
        column_names: str | Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: AnySampler | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        values = (
            list(data.values())
            if isinstance(data, Mapping)
            else list(data)
            if isinstance(data, tuple)
            else [data]
        )
        if column_names is None:
            column_names = (
                list(data) if isinstance(data, Mapping) else [f"column_{slot}" for slot in range(len(values))]
            )
        columns = _checks.names("column_names", column_names)
        if len(columns) != len(values):
            raise ValueError(f"there are {len(values)} arrays and {len(columns)} column_names")
        if not all(isinstance(value, Sized) and not isinstance(value, str) for value in values):
            raise TypeError(f"data must be an array or list, or a tuple or dict of them; got {data!r}")
        lengths = {len(value) for value in values}
        if len(lengths) > 1 or lengths == {0}:
            raise ValueError(f"every column needs the same number of rows, above 0; got {sorted(lengths)}")
        stage = node("function_source", function=_slices(values), columns=columns, rows=lengths.pop())
        self._open(stage, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id)


class PaddedDataset(GeneratorDataset):
    """Rows given as dicts, to add to another dataset so that its shards come out even."""

    def __init__(self, padded_samples: list[dict[str, Any]]) -> None:
        samples = [
            _checks.of_type("each of padded_samples", sample, dict)
            for sample in _checks.of_type("padded_samples", padded_samples, list)
        ]
        if not samples or any(sample.keys() != samples[0].keys() for sample in samples):
            raise ValueError("padded_samples must hold at least one row, and the same columns in each")
        columns = list(samples[0])
        super().__init__([tuple(map(sample.get, columns)) for sample in samples], columns, shuffle=False)
