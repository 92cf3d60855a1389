"""Datasets of what a Python program holds or makes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Any

import numpy as np

from . import _arrays, _batch_samplers, _checks, _functions, _regroups, _rows, _structures
from ._indexing import Positioned
from ._job import node
from ._schema import Schema
from ._sources import AnySampler, SourceDataset
from ._structures import Form, Structure

MOST_PADDING = 1 << 20

_WHOLE_ROWS = Structure(["row"], Form.WHOLE)


class GeneratorDataset(SourceDataset, Positioned):
    """Rows from Python: a tuple, list or dict for each, or one value if there is one column.

    `source` is an object with `__getitem__` and `__len__`, which is shuffled unless `shuffle` is False. Or it
    is a generator function or an iterable, which is read in sequence. A generator object's rows are kept for
    later epochs, up to 256 MiB. With `num_parallel_workers` above 1 it runs in worker processes, or with
    `python_multiprocessing=False` on threads. `column_types` and `max_rowsize` have no effect.

    Without `column_names` the first row is made now, and a dict's keys name the columns. Names that are a
    dict's keys pick them, and one other name takes it whole.

    `batch_sampler` gives lists of row numbers. Each list's rows are stacked, or handed to `collate_fn`. With
    no batch_sampler, `collate_fn` makes the batches of a batch() that follows, and otherwise batches of one.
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
        if column_names is None and schema is not None:
            column_names = (schema if isinstance(schema, Schema) else Schema(schema))._names()
        named = None if column_names is None else Structure(_checks.names("column_names", column_names))
        collate = None if collate_fn is None else _checks.function("collate_fn", collate_fn)
        workers = (
            _checks.workers(num_parallel_workers) or 1,
            bool(python_multiprocessing),
        )
        length = len(source) if isinstance(source, Sized) else None
        is_indexed = hasattr(source, "__getitem__") and (length is not None or batch_sampler is not None)
        is_indexed &= not isinstance(source, GeneratorDataset)  # It has its own order and epochs.
        if batch_sampler is not None:
            if not is_indexed or not isinstance(batch_sampler, Iterable):
                raise TypeError("batch_sampler must be iterable, and source must have __getitem__")
            if (num_samples, shuffle, sampler, num_shards, shard_id) != (None,) * 5:
                raise ValueError(
                    "batch_sampler cannot be combined with num_samples, shuffle, a sampler or shards"
                )
        elif not (is_indexed or isinstance(source, Iterable) or callable(source)):
            raise TypeError(
                "source must be a generator function, an iterable, or have __getitem__ and __len__; got "
                f"{source!r}"
            )
        elif not is_indexed and (sampler is not None or num_shards is not None):
            raise ValueError("a sampler or shards need a source with __getitem__ and __len__")
        rows = source if is_indexed else _rows.Iterated(source)
        structure = named or (_structures.BATCH if collate else _found(rows, *workers))
        stages = []
        if batch_sampler is None:
            of_rows = _WHOLE_ROWS if collate else structure
            function = _rows.Source(_functions.name_of(source), rows, not is_indexed, of_rows, source)
            function.is_data = type(source) in (list, tuple) or isinstance(source, np.ndarray)
            function.is_in_memory = function.is_data and is_indexed
            kind = "function_source" if is_indexed else "generator"
            stage = node(kind, function=function.for_workers(*workers), columns=of_rows.columns, rows=length)
            stages = [_regroups.collation_of_one(collate, function, structure)] if collate else []
        elif isinstance(batch_sampler, Sized):
            collated = _batch_samplers.Collated(source, structure, collate)
            stage, *stages = _batch_samplers.Picks(batch_sampler, collated, workers).nodes()
        else:
            collated = _batch_samplers.Collated(source, structure, collate)
            stage = _batch_samplers.in_sequence(batch_sampler, collated, *workers)
        shuffle = shuffle if is_indexed and batch_sampler is None else False
        self._open(
            stage, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, None, stages
        )
        self._form = structure.form
        self.source, self.source_len = source, -1 if length is None else length
        self.column_names = list(structure.columns)

    def __getitem__(self, index: int) -> list[Any]:
        """The row at that place in the first epoch."""
        return list(map(_arrays.to_numpy, self._columns_at(index)[0]))


def _found(rows: Any, workers: int, may_use_processes: bool) -> Structure:
    is_apart = _rows.runs_apart(rows, workers, may_use_processes)
    if isinstance(rows, _rows.Iterated):
        return _structures.find(rows.first_row(), is_apart)
    return _structures.find(lambda: None if isinstance(rows, Sized) and len(rows) == 0 else rows[0], is_apart)


def _is_uneven_text(column: Any) -> bool:
    """An array would pad each string to the longest of all, so one long text could fill the memory."""
    is_listed = isinstance(column, list | tuple) or str(getattr(column, "dtype", "")) == "object"
    if not is_listed or not all(isinstance(text, str) for text in column):
        return False
    return max(map(len, column)) * len(column) > 4 * sum(map(len, column)) + MOST_PADDING


def _is_read_by_row(column: Any) -> bool:
    """An array of it would be a copy of what may not fit in memory, as with HDF5's and Zarr's."""
    if isinstance(column, np.ndarray):
        return column.dtype.kind == "U" and isinstance(column, np.memmap)
    is_in_memory = any(hasattr(column, name) for name in ("__dlpack__", "asnumpy", "to_numpy"))
    return hasattr(column, "shape") and not is_in_memory and not isinstance(column, memoryview)


class _Slices:
    def __init__(self, columns: list[Any]) -> None:
        # pandas would take a row's number for its label.
        self.columns = [np.asarray(each) if hasattr(each, "iloc") else each for each in columns]

    def __getitem__(self, index: int) -> list[Any]:
        return [column[index] for column in self.columns]


def _slices(columns: list[Any]) -> _functions.Function:
    name = _rows.Rows.name  # Saved states hold it.
    if not any(_is_read_by_row(column) or _is_uneven_text(column) for column in columns):
        try:
            return _rows.Rows(columns)
        except (ValueError, TypeError):  # Objects, or rows of unequal shape.
            name = "lists"
    # Few readers of files may be called by two threads at once.
    workers = 1 if any(map(_is_read_by_row, columns)) else None
    function = _rows.Source(name, _Slices(columns), False).run_on(workers)
    function.is_data, function.is_in_memory = True, workers is None
    return function


class NumpySlicesDataset(SourceDataset):
    """Slices along the first dimension of an array, or of each in a tuple or dict. The arrays are not copied.

    A list of dicts gives a column for each key. It is shuffled unless `shuffle` is False.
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
        keys = _structures.keys_of(data[0]) if isinstance(data, list) and data else None
        if keys and (column_names is None or set(_checks.names("column_names", column_names)) <= set(keys)):
            structure = (
                Structure(keys, Form.DICT)
                if column_names is None
                else Structure(_checks.names("", column_names))
            )
            rows = list(map(structure.values, data))
            data = {name: [row[slot] for row in rows] for slot, name in enumerate(structure.columns)}
        else:
            structure = Structure([])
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
        self._form = structure.form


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
