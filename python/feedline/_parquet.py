"""The dataset of Parquet files."""

from __future__ import annotations

from collections.abc import Sequence

from . import _checks
from ._cache import DatasetCache
from ._job import node
from ._sources import AnySampler, Path, SourceDataset, _patterns
from .samplers import Shuffle


class ParquetDataset(SourceDataset):
    """The rows of Parquet files, from names or patterns. It is shuffled unless `shuffle` is False.

    Only `columns` are read, by default all. A struct's fields are NAME.FIELD, and a Hugging Face image is its
    file's bytes, ready for `vision.Decode()`. A column with nulls, or one in `nullable`, gets a column
    NAME_valid. One pattern may match both training and held-out files only with `mix_splits`.
    """

    def __init__(
        self,
        files: Path | Sequence[Path],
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
        mix_splits: bool = False,
        with_index: bool = False,
    ) -> None:
        source = node(
            "parquet",
            files=_patterns(files, "files"),
            columns=_checks.names("columns", columns) if columns else None,
            nullable=_checks.names("nullable", nullable) if nullable else None,
            mix_splits=_checks.flag("mix_splits", mix_splits) or None,
            with_index=_checks.flag("with_index", with_index) or None,
        )
        self._open(source, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache)
