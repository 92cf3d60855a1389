"""Transforms' attributes as parameters. Whatever has no exact equal is refused."""

from __future__ import annotations

import numbers
from typing import Any

from .exact import require

# By torchvision's names, and by Pillow's numbers.
_FILTERS: dict[str | int, str] = {
    "nearest": "nearest",
    "bilinear": "linear",
    "bicubic": "cubic",
    "lanczos": "lanczos",
    "box": "area",
    0: "nearest",
    1: "lanczos",
    2: "linear",
    3: "cubic",
    4: "area",
}


def whole(value: Any) -> int:
    require(isinstance(value, numbers.Real) and value % 1 == 0, f"{value!r} is not a whole number")
    return int(value)


def wholes(value: Any) -> list[int]:
    return [whole(each) for each in (value if isinstance(value, list | tuple) else [value])]


def pair(value: Any) -> list[int]:
    require(len(wholes(value)) == 2, f"the size {value!r} is not a height and a width")
    return wholes(value)


def floats(value: Any) -> list[float]:
    value = value.tolist() if hasattr(value, "tolist") else value
    return [float(each) for each in (value if isinstance(value, list | tuple) else [value])]


def span(value: Any) -> list[float]:
    least, most = floats(value)
    return [least, most]


def chance(value: Any) -> float:
    return min(max(float(value), 0), 1)


def filter_name(interpolation: Any) -> str:
    key = getattr(interpolation, "value", interpolation)
    require(key in _FILTERS, f"there is no native filter like {key!r}")
    return _FILTERS[key]


def colour(fill: Any, channels: int) -> list[int]:
    values = wholes(0 if fill is None else fill)
    require(len(values) in (1, channels), f"the fill {fill!r} does not suit {channels} channels")
    return values
