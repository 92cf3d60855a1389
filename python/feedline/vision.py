"""Ops on images, with MindSpore's names and arguments. Sizes are (height, width)."""

import sys as _sys

from . import _ops, _vision

globals().update(
    _ops.classes(__name__, are_transforms=False), **{name: getattr(_vision, name) for name in _vision.__all__}
)
__all__ = [name for name in globals() if not name.startswith("_")]

# MindSpore's scripts also reach these as vision.transforms.X and vision.utils.X.
transforms = utils = _sys.modules[f"{__name__}.transforms"] = _sys.modules[f"{__name__}.utils"] = (
    _sys.modules[__name__]
)
