"""The dataset of tar archives."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from . import _checks, _native
from ._cache import DatasetCache
from ._job import node
from ._sources import AnySampler, Path, SourceDataset, _class_table, _patterns
from .samplers import Shuffle


def _archives(files: Path | Sequence[Path]) -> list[str]:
    """Each name gets its start at the current directory, so those joined by "::" are taken apart here."""
    names: list[Path] = []
    for name in files if isinstance(files, list | tuple) else [files]:
        if not isinstance(name, str) or os.path.exists(name):
            names.append(name)  # type: ignore[arg-type]
            continue
        if name.startswith("pipe:"):
            try:
                _native.check_pattern(os.fsencode(name))
            except RuntimeError as error:
                raise ValueError(str(error)) from None
        names += re.split(r"::(?![^[\]]*\])", name)  # Not within the brackets of an IPv6 address.
    return _patterns(names, "files")


def _column(fields: Any) -> Any:
    return ";".join(fields) if isinstance(fields, list | tuple) else fields


class WebDataset(SourceDataset):
    """Tar archives in which adjacent files named KEY.FIELD make one row. By default all rows are shuffled.

    `files` is a name, a pattern such as "train-{000..127}.tar", a wids index, or a list. Each field is a
    column, the image first, unless `columns` chooses: ["jpg", "cls"], or {"image": "jpg;png", "label":
    "json.label"}. `defaults` gives the values of fields that a sample lacks, and columns in `nullable` get a
    column NAME_valid. For an Energon dataset, `files` is its .nv-meta/split.yaml, and `split` is "train" by
    default.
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
        defaults: Mapping[str, Any] | None = None,
        nullable: str | Sequence[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        with_keys: bool = False,
        with_index: bool = False,
        split: str | None = None,
    ) -> None:
        if columns is not None and not isinstance(columns, Mapping):
            columns = {name: name for name in _checks.names("columns", columns)}
        source = node(
            "webdataset",
            files=_archives(files),
            columns={name: _column(fields) for name, fields in columns.items()} if columns else None,
            defaults=dict(defaults) if defaults else None,
            nullable=_checks.names("nullable", nullable) if nullable else None,
            class_indexing=_class_table(class_indexing),
            with_keys=_checks.flag("with_keys", with_keys) or None,
            with_index=_checks.flag("with_index", with_index) or None,
            split=None if split is None else _checks.of_type("split", split, str),
        )
        self._open(source, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache)
