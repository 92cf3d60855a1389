"""MindSpore's general sources whose lists are read into memory."""

from __future__ import annotations

import csv
import glob
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path as LocalPath
from typing import Any

import numpy as np

from . import _checks, _rows, config
from ._cache import DatasetCache
from ._generators import _slices
from ._job import node
from ._schema import Schema
from ._sources import AnySampler, Path, SourceDataset, _patterns
from .samplers import Shuffle

_CELL_TYPES: dict[type, Any] = {int: np.int32, float: np.float32, str: str}


def _records(path: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    with open(path, encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=delimiter, strict=True)
        try:
            yield from ((reader.line_num, cells) for cells in reader if cells)
        except (csv.Error, UnicodeDecodeError) as error:
            raise RuntimeError(f"{path}, line {reader.line_num}: {error}") from None


def _matching(pattern: str) -> list[str]:
    return glob.glob(pattern, recursive=True) or [pattern]


def _cell(text: str, default: Any) -> Any:
    return _CELL_TYPES[type(default)](type(default)(text) if text else default)


class CSVDataset(SourceDataset):
    """A column for each of the files'. The first line names them, unless `column_names` does.

    Cells are text. With `column_defaults` they are int32, float32 or text as each default is, and an empty
    cell takes its default. The files are read now, and kept in memory.
    """

    def __init__(
        self,
        dataset_files: Path | Sequence[Path],
        field_delim: str = ",",
        column_defaults: Sequence[int | float | str] | None = None,
        column_names: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        if len(_checks.of_type("field_delim", field_delim, str)) != 1 or field_delim in '"\r\n':
            raise ValueError(
                f"field_delim must be one character, and no quote or line end; got {field_delim!r}"
            )
        if not all(type(each) in _CELL_TYPES for each in column_defaults or ()):
            raise TypeError(
                f"column_defaults must hold whole numbers, floats or text, got {column_defaults!r}"
            )
        names = _checks.names("column_names", column_names) if column_names else []
        rows = []
        for path in sorted(path for pattern in _patterns(dataset_files) for path in _matching(pattern)):
            records = _records(path, field_delim)
            if not column_names and (header := next(records, None)):
                names = names or _checks.names(f"the header of {path}", header[1])
                if header[1] != names:
                    raise RuntimeError(f"{path} has the columns {header[1]}, and the first file {names}")
            defaults = column_defaults or [""] * len(names)
            for line, cells in records:
                if not len(cells) == len(names) == len(defaults):
                    raise RuntimeError(
                        f"{path}, line {line}: there are {len(cells)} cells, {len(names)} names and "
                        f"{len(defaults)} defaults; check field_delim"
                    )
                try:
                    rows.append(list(map(_cell, cells, defaults)))
                except (ValueError, OverflowError) as error:
                    raise RuntimeError(f"{path}, line {line}: {error}; check column_defaults") from None
        if not rows:
            raise RuntimeError(f"there is no row in {dataset_files!r}")
        columns = [list(column) for column in zip(*rows, strict=True)]
        source = node("function_source", function=_slices(columns), columns=names, rows=len(rows))
        self._open(source, num_samples, num_parallel_workers, shuffle, None, num_shards, shard_id, cache)


class _Images:
    def __init__(self, entries: list[tuple[str, list[int]]]) -> None:
        self._entries = entries

    def __getitem__(self, index: int) -> tuple[bytes, Any]:
        path, labels = self._entries[index]
        return LocalPath(path).read_bytes(), np.array(labels[0] if len(labels) == 1 else labels, np.int32)


def _manifest_entries(path: str, usage: str) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(LocalPath(path).read_text("utf-8-sig").split("\n"), 1):
        try:
            entry: Any = json.loads(line) if line.strip() else {"usage": ""}
            if entry["usage"].lower() == usage:
                names = [each["name"] for each in entry["annotation"]]
                yield _checks.path("source", entry["source"].removeprefix("file://")), names
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise RuntimeError(
                f"{path}, line {number}: expected JSON with `source`, `usage` and `annotation`: {error!r}"
            ) from None


class ManifestDataset(SourceDataset):
    """The images of a ModelArts manifest that have this `usage`, as the columns `image` and `label`.

    An image with several classes has a vector of labels. It is shuffled unless `shuffle` is False.
    """

    def __init__(
        self,
        dataset_file: Path,
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: AnySampler | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        usage = _checks.of_type("usage", usage, str).lower()
        found = list(_manifest_entries(_checks.file("dataset_file", dataset_file), usage))
        names = sorted({name for _, own in found for name in own})
        labels = dict(class_indexing or {name: label for label, name in enumerate(names)})
        self._class_indexing = {name: labels[name] for name in names if name in labels}
        entries = [(path, [labels[name] for name in own if name in labels]) for path, own in found]
        entries = [entry for entry in entries if entry[1]]
        if not entries:
            raise RuntimeError(f"{dataset_file} has no image of those classes with the usage {usage!r}")
        function = _rows.Source("manifest", _Images(entries), False)
        source = node("function_source", function=function, columns=["image", "label"], rows=len(entries))
        stages = [node("decode")] if _checks.flag("decode", decode) else []
        self._open(
            source, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache, stages
        )

    def _own_classes(self) -> dict[str, int]:
        return dict(self._class_indexing)


class _Noise:
    random, version = False, 1  # A row depends only on its number.
    _MOST = 32  # Of a size that the schema leaves open.

    def __init__(self, columns: list[dict[str, Any]], seed: int) -> None:
        self._columns, self._seed = columns, seed

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        rng, row = np.random.default_rng((self._seed, index)), []
        for column in self._columns:
            sizes = column.get("shape", [-1] * column["rank"])
            shape = [size if size >= 0 else rng.integers(1, self._MOST + 1) for size in sizes]
            row.append(
                np.asarray(rng.integers(0, 100, shape)).astype(column["type"].replace("string", "str"))
            )
        return tuple(row)


class RandomDataset(SourceDataset):
    """Whole numbers under 100, in the schema's types and shapes. They depend only on the seed and the row."""

    def __init__(
        self,
        total_rows: int | None = None,
        schema: Schema | Path | None = None,
        columns_list: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        cache: DatasetCache | None = None,
        shuffle: bool | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        document = json.loads((schema if isinstance(schema, Schema) else Schema(schema)).to_json())
        columns = document["columns"] or [
            {"name": name, "type": "uint8", "rank": 2} for name in columns_list or ("c0", "c1")
        ]
        names = [column["name"] for column in columns]
        picked = _checks.names("columns_list", columns_list) if columns_list else names
        rows = _checks.optional_whole("total_rows", total_rows, 0) or document.get("numRows") or 1024
        noise = _Noise([columns[slot] for slot in _checks.slots(names, picked)], config.get_seed())
        source = node(
            "function_source", function=_rows.Source("random", noise, False), columns=picked, rows=rows
        )
        self._open(source, num_samples, num_parallel_workers, shuffle, None, num_shards, shard_id, cache)
