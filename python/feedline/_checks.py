"""Arguments, refused as MindSpore does: TypeError for the wrong type, ValueError for the wrong value."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

INT32_MAX = 2**31 - 1
UINT32_MAX = 2**32 - 1

T = TypeVar("T")


class EarlyError(ValueError, RuntimeError):
    """A bad value that MindSpore finds only when the pipeline runs, and so raises RuntimeError for."""


@contextlib.contextmanager
def early() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise EarlyError(str(error)) from None


def of_type(name: str, value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, got {value!r}")
    return value


def flag(name: str, value: Any) -> bool:
    return bool(value) if isinstance(value, np.bool_) else of_type(name, value, bool)


def whole(name: str, value: Any, least: int = -(2**63), most: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if not least <= value <= most:
        raise ValueError(
            f"{name} must be {f'at least {least}' if value < least else f'at most {most}'}, got {value}"
        )
    return int(value)


def optional_whole(name: str, value: Any, least: int, most: int = 2**63 - 1) -> int | None:
    return None if value is None else whole(name, value, least, most)


def number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise TypeError(f"{name} must be a number, got {value!r}")
    return float(value)


def function(name: str, value: T) -> T:
    if not callable(value):
        raise TypeError(f"{name} must be callable, got {value!r}")
    return value


def operation(name: str, value: T) -> T:
    """For these, MindSpore's error is not TypeError."""
    if not callable(value):
        raise ValueError(f"{name} must be callable, got {value!r}")
    return value


def names(name: str, value: Any) -> list[str]:
    """One column's name, or several."""
    listed = list(value) if isinstance(value, list | tuple) else [value]
    for each in listed:
        of_type(name, each, str)
    if not listed or "" in listed or len(set(listed)) < len(listed):
        raise ValueError(f"{name} must name each column once, got {value!r}")
    return listed


def optional_names(name: str, value: Any) -> list[str] | None:
    return None if value is None else names(name, value)


def slots(columns: list[str], picked: list[str]) -> list[int]:
    for name in picked:
        if name not in columns:
            raise RuntimeError(f"there is no column {name!r}; choose from: {', '.join(columns)}")
    return [columns.index(name) for name in picked]


def is_url(value: Any) -> bool:
    return isinstance(value, str) and re.match("[A-Za-z][A-Za-z0-9+.-]*://", value) is not None


def path(name: str, value: Any) -> str:
    """Absolute, so that a later change of directory does not move the data."""
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be a path, got {value!r}")
    return (
        os.fspath(value) if is_url(os.fspath(value)) else os.path.join(os.getcwd(), os.path.expanduser(value))
    )


def file(name: str, value: Any) -> str:
    found = path(name, value)
    if not is_url(found) and not os.path.isfile(found):
        raise ValueError(f"{name} must name a file, and there is no {found!r}")
    return found


def workers(value: Any) -> int | None:
    return optional_whole("num_parallel_workers", value, 1, INT32_MAX)
