"""Writing and reading MindRecord files row by row, with the API of `mindspore.mindrecord`."""

from __future__ import annotations

import json
import os
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _checks, _native, _runner
from ._mind_dataset import MindDataset
from ._sources import Path

__all__ = [
    "FileReader",
    "FileWriter",
    "MRMDefineIndexError",
    "MRMInvalidSchemaError",
    "ParamTypeError",
    "ParamValueError",
]


class ParamValueError(ValueError, RuntimeError):
    """An argument is out of range."""


class ParamTypeError(TypeError):
    """An argument has the wrong type."""


class MRMInvalidSchemaError(ValueError, RuntimeError):
    """MindRecord cannot hold such a schema."""


class MRMDefineIndexError(ValueError, RuntimeError):
    """That field cannot be in the index."""


_STRUCT_CODES = {"int32": "=i", "int64": "=q", "float32": "=f", "float64": "=d"}


def _path(file_name: Any) -> str:
    if not isinstance(file_name, str | os.PathLike) or not os.fspath(file_name):
        raise ParamValueError(f"file_name must be a path, got {file_name!r}")
    return _checks.path("file_name", file_name)


def _describe(path: str) -> dict[str, Any]:
    header: dict[str, Any] = json.loads(_native.mindrecord_describe(os.fsencode(path)))
    return header


def _to_bytes(name: str, field: dict[str, Any], row: dict[str, Any]) -> bytes:
    """ValueError unless the row has a value of the field's type. The library checks how many there are."""
    if name not in row:
        raise ValueError(f"it lacks the field {name!r}")
    value, kind = row[name], field["type"]
    if "shape" in field:
        if isinstance(value, np.ndarray) and value.dtype.name == kind:
            return value.astype(kind, copy=False).tobytes()
    elif kind == "string":
        if isinstance(value, str):
            return value.encode()
    elif kind == "bytes":
        if isinstance(value, bytes | bytearray | memoryview):
            return bytes(value)
    elif isinstance(value, float | np.floating if "float" in kind else int | np.integer):
        try:
            return struct.pack(_STRUCT_CODES[kind], value)
        except (struct.error, OverflowError):
            raise ValueError(f"the field {name!r} is {kind}, which cannot hold {value}") from None
    given = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else type(value).__name__
    raise ValueError(f"the field {name!r} is {'an array of ' * ('shape' in field)}{kind}, and got {given}")


class FileWriter:
    """Writes `shard_num` files, each with its index. Several each add their number to `file_name`.

    Nothing appears before commit(), and files that are overwritten stay as they are until then.
    """

    def __init__(self, file_name: Path, shard_num: int = 1, overwrite: bool = False) -> None:
        if not isinstance(shard_num, int) or not isinstance(overwrite, bool):
            raise ParamValueError("shard_num must be a whole number, and overwrite True or False")
        self._options: dict[str, Any] = {}
        self._native: _native.MindRecordWriter | None = None
        self._kept: list[str] = []  # The files whose rows come first.
        self._dealt = 0
        self._is_committed = False
        self._lock = threading.Lock()
        self._set(ParamValueError, path=_path(file_name), shards=int(shard_num), force=overwrite)

    @classmethod
    def open_for_append(cls, file_name: Path) -> FileWriter:
        """A writer whose files start with the rows of this file and its set, and replace those."""
        header = _describe(_path(file_name))
        if "path" not in header:
            raise RuntimeError(
                f"{os.fspath(file_name)!r} was renamed, so the rest of its set cannot be found"
            )
        writer = cls(header.pop("path"), header.pop("shards"), overwrite=True)
        writer._kept = header.pop("files")
        writer._set(ParamValueError, **header)
        return writer

    def _set(self, error: Callable[[str], Exception], **options: Any) -> None:
        if self._native:
            raise RuntimeError("the schema, the index and the sizes must be set before the first row")
        try:
            text = json.dumps(self._options | options, ensure_ascii=False, default=np.generic.item)
            _native.mindrecord_check(text)
        except (ValueError, TypeError) as refusal:
            raise error(str(refusal)) from None
        self._options = json.loads(text)

    def add_schema(self, content: dict[str, dict[str, Any]], desc: str | None = None) -> None:
        """`content` is as {"label": {"type": "int32"}, "ids": {"type": "int64", "shape": [-1]}}.

        The types are int32, int64, float32, float64, string and bytes.
        """
        if "schema" in self._options:
            raise RuntimeError("the files have a schema already")
        self._set(MRMInvalidSchemaError, schema=content, desc=desc or "")

    def add_index(self, index_fields: list[str]) -> None:
        """Repeat only these fields in the index, and not each that is one number or text."""
        if not index_fields or not isinstance(index_fields, list):
            raise ParamTypeError(f"index_fields must be a list of names, got {index_fields!r}")
        if not all(isinstance(name, str) for name in index_fields):
            raise ParamTypeError(f"each of index_fields must be a name, got {index_fields!r}")
        self._set(MRMDefineIndexError, index_fields=self._options.get("index_fields", []) + index_fields)

    def set_header_size(self, header_size: int) -> None:
        """From 16 KiB to 128 MiB; by default 16 MiB. The header takes about 200 bytes for each page."""
        self._set(ParamValueError, header_size=header_size)

    def set_page_size(self, page_size: int) -> None:
        """From 32 KiB to 256 MiB; by default 32 MiB. A row must fit in one."""
        self._set(ParamValueError, page_size=page_size)

    def _started(self) -> _native.MindRecordWriter:
        if self._native:
            return self._native
        if "schema" not in self._options:
            raise RuntimeError("call add_schema() first")
        try:
            native = _native.MindRecordWriter(json.dumps(self._options, ensure_ascii=False))
        except RuntimeError as error:
            raise RuntimeError(str(error).replace("`force=True`", "`overwrite=True`")) from None
        for shard, path in enumerate(self._kept):
            reader = FileReader([path])
            for row in reader.get_next() if reader.len() else ():
                native.write(shard, self._values(row))
        self._native = native
        return native

    def _values(self, row: dict[str, Any]) -> list[bytes]:
        schema = self._options["schema"]
        return [_to_bytes(name, schema[name], row) for name in sorted(schema)]

    def write_raw_data(self, raw_data: list[dict[str, Any]], parallel_writer: bool = False) -> None:
        """Each file gets a run of the rows, or with `parallel_writer` the next file gets them all.

        A row that does not suit the schema is left out, with a warning, and is removed from the list.
        """
        _checks.flag("parallel_writer", parallel_writer)
        if not isinstance(raw_data, list) or not all(isinstance(row, dict) for row in raw_data):
            raise ParamTypeError("raw_data must be a list of dicts")
        with self._lock:
            native, shards, kept = self._started(), self._options["shards"], []
            # The files take turns at the rows that do not divide evenly.
            count = 1 if parallel_writer else len(raw_data)
            turns = sorted((self._dealt + number) % shards for number in range(count))
            self._dealt += count
            for number, row in enumerate(raw_data):
                try:
                    native.write(turns[number % count], self._values(row))
                    kept.append(row)
                except ValueError as error:
                    _runner._warn(f"row {number} of this call is left out: {error}")
        raw_data[:] = kept
        if not kept:
            raise RuntimeError("there is no row that suits the schema")

    def commit(self) -> None:
        """Write the headers and the indexes, and give the files their names."""
        with self._lock:
            if not self._is_committed:
                self._started().commit()
            self._is_committed = True


class FileReader:
    """The rows of a file and its set, or of just the listed files, in order. `num_consumer` has no effect."""

    def __init__(
        self,
        file_name: Path | Sequence[Path],
        num_consumer: int = 4,
        columns: list[str] | None = None,
        operator: Any = None,
    ) -> None:
        if not isinstance(num_consumer, int) or num_consumer < 1:
            raise ParamValueError(f"num_consumer must be a whole number above 0, got {num_consumer!r}")
        if columns and not isinstance(columns, list):
            raise ParamTypeError(f"columns must be a list, got {columns!r}")
        is_list = isinstance(file_name, list | tuple)
        paths = list(map(_path, file_name if isinstance(file_name, list | tuple) else [file_name]))
        if not paths:
            raise ParamValueError("file_name must name at least one file")
        self._schema: dict[str, dict[str, Any]] = _describe(paths[0])["schema"]
        self._data = MindDataset(paths if is_list else paths[0], columns, shuffle=False)
        self._names = self._data.get_col_names()
        # Whatever the process's settings say, no bad row is skipped.
        job = self._data._job
        self._rows = _runner.rows_of(job._replace(head={**job.head, "on_error": "raise"}), 0)

    def get_next(self) -> Iterator[dict[str, Any]]:
        """The rows that are left, as dicts of numbers, str, bytes and arrays."""
        for row in self._rows:
            yield {name: self._to_value(name, array) for name, array in zip(self._names, row, strict=True)}

    def _to_value(self, name: str, array: Any) -> Any:
        field = self._schema[name]
        return array if "shape" in field else array.tobytes() if field["type"] == "bytes" else array.item()

    def schema(self) -> dict[str, dict[str, Any]]:
        """As add_schema() takes it."""
        return self._schema

    def len(self) -> int:
        """The rows in all the files."""
        return len(self._data)

    def close(self) -> None:
        """Stop reading."""
        self._rows = iter(())
