"""Types and shapes for the columns of TFRecord files."""

from __future__ import annotations

import json
import os
from typing import Any

from . import _checks, _ops, _urls


class Schema:
    """MindSpore's schema, from a JSON file or column by column."""

    def __init__(self, schema_file: str | os.PathLike[str] | None = None) -> None:
        self.schema_file = schema_file
        self._document: dict[str, Any] = {"columns": []}
        if schema_file is None:
            return
        path = _checks.file("schema_file", schema_file)
        with _urls.opened(path) as file:
            try:
                self.from_json(json.load(file))
            except (ValueError, RuntimeError) as error:
                raise RuntimeError(f"{_urls.public(path)}: {error}") from None

    def add_column(self, name: str, de_type: Any, shape: list[int] | None = None) -> None:
        """`de_type` is a name such as "int32", or MindSpore's or NumPy's type. One size may be -1."""
        if not _checks.of_type("name", name, str):
            raise TypeError("name must not be empty")
        if isinstance(de_type, str) and de_type not in _ops.type_names():
            raise TypeError(f"de_type must be one of {', '.join(_ops.type_names())}; got {de_type!r}")
        column: dict[str, Any] = {
            "name": name,
            "type": _ops.type_name("de_type", de_type),
            "rank": 1,
        }
        if shape is not None:
            column["shape"] = [
                _checks.whole("shape", size, -1) for size in _checks.of_type("shape", shape, list)
            ]
            column["rank"] = len(shape)
        self._document["columns"].append(column)

    def parse_columns(self, columns: dict[str, Any] | list[dict[str, Any]]) -> None:
        """Add columns written as in a schema file."""
        if isinstance(columns, dict) and all(isinstance(column, dict) for column in columns.values()):
            columns = [{"name": name, **columns[name]} for name in sorted(columns)]
        if not isinstance(columns, list) or not all(
            isinstance(column, dict) and "name" in column and "type" in column for column in columns
        ):
            raise RuntimeError("a schema needs 'columns', each with a name and a type")
        self._document["columns"] += [{"rank": len(column.get("shape", [])), **column} for column in columns]

    def from_json(self, json_obj: dict[str, Any]) -> None:
        """Take the whole schema from parsed JSON."""
        if not isinstance(json_obj, dict):
            raise ValueError(f"a schema is a JSON object, got {type(json_obj).__name__}")
        self._document = {**json_obj, "columns": []}
        self.parse_columns(json_obj.get("columns"))  # type: ignore[arg-type]

    def to_json(self) -> str:
        return json.dumps(self._document, ensure_ascii=False)

    __str__ = to_json

    def _names(self) -> list[str]:
        return [column["name"] for column in self._document["columns"]]

    def _without_row_limit(self) -> str:
        return json.dumps({**self._document, "numRows": 0}, ensure_ascii=False)
