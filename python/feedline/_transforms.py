"""What `transforms` has beyond the parameter tables."""

from __future__ import annotations

from types import EllipsisType
from typing import TypeVar

from . import _checks, _ops

__all__ = ["Slice", "not_random"]

T = TypeVar("T")


def _slice_text(part: int | slice | EllipsisType | str | None) -> str:
    if isinstance(part, str):
        return part
    if part is None or part is Ellipsis:
        return ":"
    if isinstance(part, slice):
        return ":".join(
            "" if bound is None else str(_checks.whole("a slice", bound))
            for bound in (part.start, part.stop, part.step)
        )
    index = _checks.whole("each of slices", part)
    return f"{index}:{index + 1 or ''}"


class Slice(_ops.Op):
    """Take part of an array, with a slice for each dimension.

    As in MindSpore, a number keeps its dimension, and None or `...` takes all of one. Text is read as NumPy
    would read it between brackets.
    """

    _name = "slice"

    def __init__(self, *slices: int | slice | EllipsisType | str | None) -> None:
        super().__init__([_slice_text(part) for part in slices])


def not_random(function: T, version: str | int | None = None) -> T:
    """Declare that a function's result depends only on its input.

    A cache may follow it only if it has a `version`, which must change whenever its results do.
    """
    vars(_checks.function("function", function))["random"] = False
    if version is not None:
        vars(function)["version"] = version
    return function
