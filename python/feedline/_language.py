"""The datasets of tokens, JSON lines and text."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _checks
from ._cache import DatasetCache
from ._job import node
from ._sources import AnySampler, Path, SourceDataset, _patterns
from .samplers import Shuffle


def _token_pattern(name: Path) -> str:
    """A name that matches nothing may be a prefix, which the library completes when it lists the files."""
    try:
        return _patterns(name, "files")[0]
    except ValueError:
        for ending in (".bin", "-*.bin"):
            with contextlib.suppress(ValueError):
                return _patterns(os.fspath(name) + ending, "files")[0].removesuffix(ending)
        raise


class TokenDataset(SourceDataset):
    """Megatron's .bin and .idx, raw files of a stated `dtype`, or .npy files, as the column `tokens`.

    A row is a document, or with `length` a window of that many tokens. `with_targets` adds the column
    `targets`, the window that starts one token later. It is shuffled unless `shuffle` is False.
    """

    def __init__(
        self,
        files: Path | Sequence[Path],
        length: int | None = None,
        dtype: npt.DTypeLike | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        sampler: AnySampler | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        *,
        with_targets: bool = False,
        mix_splits: bool = False,
        with_index: bool = False,
    ) -> None:
        if dtype is not None and not (np.dtype(dtype).kind in "iu" and np.dtype(dtype).isnative):
            raise ValueError(f"dtype must be a little-endian type of whole numbers, got {dtype!r}")
        names: Sequence[Any] = files if isinstance(files, list | tuple) else [files]
        if not names:
            raise ValueError("files must name at least one file")
        source = node(
            "tokens",
            files=list(map(_token_pattern, names)),
            length=_checks.optional_whole("length", length, 1),
            dtype=None if dtype is None else np.dtype(dtype).name,
            with_targets=_checks.flag("with_targets", with_targets) or None,
            mix_splits=_checks.flag("mix_splits", mix_splits) or None,
            with_index=_checks.flag("with_index", with_index) or None,
        )
        self._open(source, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache)


class JsonlDataset(SourceDataset):
    """Files with a JSON object on each line, plain, GZIP or Zstandard. By default it is shuffled.

    Each key of the first lines is a column, unless `columns` chooses: ["text", "meta.url"], or {"tokens":
    {"from": "ids", "type": "int32"}}. An object, or a list of them, comes as its JSON. Columns in `nullable`
    may be missing or null, and get a column NAME_valid.
    """

    def __init__(
        self,
        files: Path | Sequence[Path],
        columns: str | Sequence[str] | Mapping[str, Any] | None = None,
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
        if columns is not None and not isinstance(columns, Mapping):
            columns = {name: name for name in _checks.names("columns", columns)}
        source = node(
            "jsonl",
            files=_patterns(files, "files"),
            columns=dict(columns) if columns else None,
            nullable=_checks.names("nullable", nullable) if nullable else None,
            mix_splits=_checks.flag("mix_splits", mix_splits) or None,
            with_index=_checks.flag("with_index", with_index) or None,
        )
        self._open(source, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache)


class TextFileDataset(SourceDataset):
    """Each line of UTF-8 files, plain, GZIP or Zstandard, as the column `text`.

    As in MindSpore, empty lines are left out, and shards have each line once. They are dealt by line, so they
    differ by one at most.
    """

    def __init__(
        self,
        dataset_files: Path | Sequence[Path],
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        *,
        keep_empty: bool = False,
        mix_splits: bool = False,
        with_index: bool = False,
    ) -> None:
        source = node(
            "text",
            files=_patterns(dataset_files),
            keep_empty=_checks.flag("keep_empty", keep_empty) or None,
            mix_splits=_checks.flag("mix_splits", mix_splits) or None,
            with_index=_checks.flag("with_index", with_index) or None,
        )
        self._open(
            source,
            num_samples,
            num_parallel_workers,
            shuffle,
            None,
            num_shards,
            shard_id,
            cache,
            evened_by='.shard("auto") in place of num_shards and shard_id',
        )
