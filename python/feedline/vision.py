"""Ops on images, with MindSpore's names and arguments. Sizes are (height, width)."""

import sys as _sys
from typing import Any as _Any

from . import _ops, _vision


def __getattr__(name: str) -> _Any:
    return _ops.member(__name__, _vision, name)


def __dir__() -> list[str]:
    return list(_ops.member(__name__, _vision, "__all__"))


# MindSpore's scripts also reach these as vision.transforms.X and vision.utils.X.
transforms = utils = _sys.modules[f"{__name__}.transforms"] = _sys.modules[f"{__name__}.utils"] = (
    _sys.modules[__name__]
)
