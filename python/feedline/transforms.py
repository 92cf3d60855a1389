"""Ops on arrays of any kind, and ways to combine ops, with MindSpore's names and arguments."""

import sys as _sys
from typing import Any as _Any

from . import _ops


def __getattr__(name: str) -> _Any:
    from . import _transforms

    return _ops.member(__name__, _transforms, name)


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))


# MindSpore's scripts also reach these as transforms.transforms.X.
transforms = _sys.modules[f"{__name__}.transforms"] = _sys.modules[__name__]
