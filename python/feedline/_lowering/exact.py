"""Telling whether an object does just what its library's code says."""

from __future__ import annotations

import sys
from typing import Any

LIBRARIES = ("torch", "torchvision", "timm")

TRANSFORM_METHODS = ("__call__", "forward", "transform", "make_params", "get_params")
DATASET_METHODS = ("__getitem__", "__getitems__", "__len__")


class Refusal(Exception):
    """Why something runs as it is."""


def require(condition: Any, reason: str) -> None:
    if not condition:
        raise Refusal(reason)


def library_of(value: Any) -> str:
    return str(type(value).__module__).partition(".")[0]


def function_name(function: Any, module: str) -> str | None:
    """Its name, if it is a function of that module. functools.wraps() cannot fake the globals."""
    is_own = getattr(function, "__globals__", {}).get("__name__") == module
    return function.__code__.co_name if is_own else None


def class_name(value: Any, methods: tuple[str, ...]) -> str:
    """Its class's name with the module, if the class is a library's and nothing has been patched."""
    kind = type(value)
    is_own = getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind
    require(is_own and library_of(value) in LIBRARIES, "it is not one of torchvision's or timm's own classes")
    own = getattr(value, "__dict__", {})
    for name in methods:
        method = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
        home = getattr(getattr(method, "__func__", method), "__globals__", {}).get("__name__", "")
        is_kept = name not in own and (method is None or home.partition(".")[0] in LIBRARIES)
        require(is_kept, f"its {name} has been replaced")
    require(not own.get("_forward_hooks") and not own.get("_forward_pre_hooks"), "it has hooks")
    return f"{kind.__module__}.{kind.__qualname__}"
