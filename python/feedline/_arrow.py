"""The dataset of a table that another library holds in Arrow."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _checks, _native
from ._cache import DatasetCache
from ._job import node
from ._listed import Listed
from ._sources import AnySampler, SourceDataset
from .samplers import Shuffle


def _is_from_datasets(table: Any, *names: str) -> bool:
    module = sys.modules.get("datasets")
    kinds = (getattr(module, name, None) for name in names)
    return any(isinstance(kind, type) and isinstance(table, kind) for kind in kinds)


def _unwrapped(dataset: Any) -> tuple[Any, bytes | None]:
    """A Hugging Face Dataset's table with its features as they are now, and the rows that it has picked."""
    if dataset.format["type"] == "custom":
        raise ValueError(
            "the Dataset has a transform, which would not be applied; pass dataset.with_format(None), and "
            "give the function to map()"
        )
    features = json.dumps({"info": {"features": dataset.features.to_dict()}}, ensure_ascii=False)
    picks = None if dataset._indices is None else dataset._indices.column(0).to_numpy()
    table = dataset.data.table.replace_schema_metadata({"huggingface": features})
    return table, None if picks is None else picks.astype(np.int64).tobytes()


def _snapshot_of(table: Any) -> _native.Snapshot:
    if _is_from_datasets(table, "DatasetDict", "IterableDatasetDict"):
        raise TypeError(f"choose one of the splits {list(table)}, as in ArrowDataset(dataset['train'])")
    if _is_from_datasets(table, "IterableDataset"):
        raise TypeError("a streamed Dataset has no table; read its files with ParquetDataset")
    table, picks = _unwrapped(table) if _is_from_datasets(table, "Dataset") else (table, None)
    if not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(
            f"table must have __arrow_c_stream__, as pyarrow's tables do, or be a Hugging Face Dataset; got "
            f"a {type(table).__name__}"
        )
    return _native.Snapshot(table.__arrow_c_stream__(), picks)


class _Held(Listed):
    def __init__(self, parameters: dict[str, Any], table: Any) -> None:
        super().__init__(parameters)
        self._table, self.snapshot = table, _snapshot_of(table)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Held, (dict(self), self._table)


class ArrowDataset(SourceDataset):
    """The rows of a Hugging Face Dataset, or of anything with Arrow's C stream interface, such as a table of
    pyarrow, Polars or DuckDB. They are not copied. It is shuffled unless `shuffle` is False.

    `columns` and `nullable` are as in ParquetDataset. A stream is read to its end now.
    """

    def __init__(
        self,
        table: Any,
        columns: str | Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        sampler: AnySampler | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        *,
        nullable: str | Sequence[str] | None = None,
        with_index: bool = False,
    ) -> None:
        if not columns and _is_from_datasets(table, "Dataset") and not table.format["output_all_columns"]:
            chosen = table.format["columns"]
            columns = None if chosen == table.column_names else chosen
        parameters = node(
            "arrow",
            columns=_checks.names("columns", columns) if columns else None,
            nullable=_checks.names("nullable", nullable) if nullable else None,
            with_index=_checks.flag("with_index", with_index) or None,
        )["arrow"]
        source: dict[str, dict[str, Any]] = {"arrow": _Held(parameters, table)}
        self._open(source, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache)
