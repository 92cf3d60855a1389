"""Telling the library which files Python code reads, so that a save never overwrites them."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _native


def mapped_files(values: Iterable[Any]) -> list[str]:
    """Of those values that are views of an np.memmap."""
    paths = []
    # isinstance() would ask a proxy for its class, which may fail.
    for value in (each for each in values if issubclass(type(each), np.ndarray)):
        while isinstance(value, np.ndarray) and not isinstance(value, np.memmap):
            value = value.base
        if isinstance(value, np.memmap) and value.filename:
            paths.append(os.fspath(value.filename))
    return paths


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and not isinstance(arguments[0], int):
        _native.check_input(arguments[0])


@functools.cache
def watch() -> None:
    """From now on: Python cannot take such a hook away. Outside a job's functions it finds nothing."""
    sys.addaudithook(_audit)


def is_watching() -> bool:
    return watch.cache_info().currsize > 0
