"""Ops on images, with MindSpore's names and arguments. Sizes are (height, width)."""

import sys as _sys
from typing import Any as _Any

from . import _ops


def __getattr__(name: str) -> _Any:
    from . import _vision

    if name == "py_transforms_util":  # MindSpore's helpers for Pillow.
        return getattr(_sys.modules[__package__], name)
    return _ops.member(__name__, _vision, name)


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))


# MindSpore's scripts also reach these as vision.transforms.X and vision.utils.X.
transforms = utils = _sys.modules[f"{__name__}.transforms"] = _sys.modules[f"{__name__}.utils"] = (
    _sys.modules[__name__]
)
