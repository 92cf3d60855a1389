"""Rows as users have them, such as dicts and tuples, as columns and back."""

from __future__ import annotations

import collections
import enum
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _draws
from ._objects import Whole


class Form(enum.Enum):
    """What a row was before it became columns. A loader gives that back."""

    NAMED = "The user has named the columns."
    TUPLE = "A tuple or a list."
    NAMED_TUPLE = "A named tuple."
    DICT = "A mapping, whose keys are the columns' names."
    SINGLE = "One value."
    WHOLE = "One object that no step takes apart, as collate_fn makes."

    def packed(self, names: Sequence[str], values: Iterable[Any]) -> Any:
        if self is Form.DICT:
            return dict(zip(names, values, strict=True))
        if self is Form.NAMED_TUPLE:
            return _named_tuple(tuple(names))(*values)
        return next(iter(values)) if self in (Form.SINGLE, Form.WHOLE) and len(names) == 1 else list(values)


@functools.lru_cache(64)
def _named_tuple(names: tuple[str, ...]) -> Any:
    return collections.namedtuple("Row", names, rename=True)


class Structure(NamedTuple):
    columns: list[str]
    form: Form = Form.NAMED

    def values(self, row: Any) -> Sequence[Any]:
        """One for each column. As in MindSpore, a source's list is a row of columns."""
        if self.form is Form.WHOLE:
            return (Whole(given(row)),)
        if self.form is Form.SINGLE or row is None:
            return (given(row),)
        if self.form is Form.DICT and not (isinstance(row, Mapping) and row.keys() == set(self.columns)):
            got = f"the keys {list(row)}" if isinstance(row, Mapping) else type(row).__name__
            raise ValueError(
                f"the first row had the keys {self.columns}, and this one has {got}; pick those that all "
                "have with column_names"
            )
        if isinstance(row, Mapping):
            return picked(row, self.columns, "column_names")
        return row if isinstance(row, list | tuple) else (row,)

    def values_of_batch(self, batch: Any) -> Sequence[Any]:
        """collate_fn may return anything, and one name takes it whole."""
        is_several = isinstance(batch, list | tuple) and (
            len(batch) != 1 or isinstance(batch[0], Mapping | tuple)
        )
        return (Whole(batch),) if len(self.columns) == 1 and is_several else self.values(batch)


BATCH = Structure(["batch"], Form.WHOLE)


def given(result: Any) -> Any:
    if result is None:
        raise TypeError("a column must be an array, a number or text, got NoneType; is a `return` missing?")
    return result


def picked(row: Mapping[Any, Any], names: Sequence[str], argument: str) -> Sequence[Any]:
    """Names that are its keys pick them. One other name takes it whole."""
    if all(name in row for name in names):
        return [row[name] for name in names]
    if len(names) > 1:
        raise ValueError(
            f"{argument} are {list(names)}, and the dict has the keys {list(row)}; name some of those, or "
            "give one other name to keep it whole"
        )
    return (row,)


def keys_of(row: Any) -> list[str] | None:
    """None unless it is a mapping whose keys can name columns."""
    is_fit = isinstance(row, Mapping) and row and all(isinstance(key, str) and key for key in row)
    return list(map(str, row)) if is_fit else None


def _structure_of(row: Any) -> Structure:
    if row is None:
        raise ValueError("the source gave no first row to take the columns' names from; give column_names")
    if keys := keys_of(row):
        return Structure(keys, Form.DICT)
    if isinstance(row, tuple) and hasattr(row, "_fields"):
        return Structure(list(row._fields), Form.NAMED_TUPLE)
    # A list of numbers, such as tokens, has another length in the next row.
    is_vector = isinstance(row, list) and len(set(map(type, row))) == 1 and isinstance(row[0], int | float)
    if isinstance(row, tuple | list) and row and not is_vector:
        return Structure([f"column_{slot}" for slot in range(len(row))], Form.TUPLE)
    return Structure(["column_0"], Form.SINGLE)


def find(first_row: Callable[[], Any], in_process: bool) -> Structure:
    """A source that runs in processes is first read in one too, so that it opens nothing in the trainer."""
    if in_process:
        from ._workers.once import run_once

        return run_once(lambda: _structure_of(first_row()))
    with _draws.set_aside():
        return _structure_of(first_row())
