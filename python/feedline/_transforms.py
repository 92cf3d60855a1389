"""What `transforms` has beyond the parameter tables."""

from __future__ import annotations

import types
from enum import IntEnum
from types import EllipsisType
from typing import Any, TypeVar

import numpy as np

from . import _checks, _ops
from ._numpy_ops import Mask, Relational, Unique

__all__ = ["Implementation", "Mask", "Relational", "Slice", "Unique", "keeps_geometry", "not_random"]

T = TypeVar("T")


class Implementation(IntEnum):
    """MindSpore's scripts mark their own transforms with it. It has no effect."""

    C = 0
    PY = 1


def _slice_text(part: Any) -> str:
    if isinstance(part, str):
        return part
    if part is None or part is Ellipsis or part is True:
        return ":"
    if isinstance(part, slice):
        return ":".join(
            "" if bound is None else str(_checks.whole("a slice", bound))
            for bound in (part.start, part.stop, part.step)
        )
    return f"{_checks.whole('each of slices', part)}, None"


class _Gather:
    """A Slice with lists of indices, which the library's op does not take."""

    random = False

    def __init__(self, slices: tuple[Any, ...]) -> None:
        self._parts: list[slice | list[int]] = []
        for part in slices:
            if part is None or part is Ellipsis or isinstance(part, slice):
                self._parts.append(part if isinstance(part, slice) else slice(None))
            else:
                indices = part if isinstance(part, list) else [part]
                self._parts.append([_checks.whole("each index", index) for index in indices])
        self.version = repr(self._parts)

    def __call__(self, array: Any) -> Any:
        try:
            for axis, part in enumerate(self._parts):
                array = np.asarray(array)[(*[slice(None)] * axis, part)]
        except IndexError as error:
            raise RuntimeError(f"Slice: {error}") from None
        return array


class Slice(_ops.Op):
    """Take part of an array, with a slice for each dimension.

    As in MindSpore, a number keeps its dimension, and None, True or `...` takes all of one. Text is read as
    NumPy would read it between brackets. A list picks those indices of its dimension, and makes the step a
    Python function.
    """

    _name = "slice"

    def __new__(cls, *slices: Any) -> Any:
        return _Gather(slices) if any(isinstance(part, list) for part in slices) else super().__new__(cls)

    def __init__(self, *slices: int | slice | list[int] | EllipsisType | str | None) -> None:
        super().__init__([_slice_text(part) for part in slices])


def not_random(function: T, version: str | int | None = None) -> T:
    """Declare that a function's result depends only on its input, or a source's row only on its number.

    A cache may follow it if it has a `version`. Changes to its code and to what it holds are noticed. Change
    the version for the rest, such as the files that it opens.
    """
    if not hasattr(function, "__getitem__"):
        _checks.function("function", function)
    if not hasattr(function, "__dict__"):
        raise TypeError(
            f"{function!r} cannot be marked; give the version to the cache, as in cache(version=1)"
        )
    vars(function)["random"] = False
    if version is not None:
        vars(function)["version"] = version
    return function


def keeps_geometry(function: T) -> T:
    """Declare that a function leaves an image's pixels in their places, as a change of colours does.

    It may then get an image without that image's masks, boxes and keypoints.
    """
    _checks.function("function", function)
    if not hasattr(function, "__dict__") or isinstance(function, types.MethodType):
        raise TypeError(f"{function!r} cannot be marked; wrap it in a lambda")
    vars(function)["keeps_geometry"] = True
    return function
