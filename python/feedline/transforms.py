"""Ops on arrays of any kind, and ways to combine ops, with MindSpore's names and arguments."""

import sys as _sys

from . import _ops, _transforms

globals().update(
    _ops.classes(__name__, are_transforms=True),
    **{name: getattr(_transforms, name) for name in _transforms.__all__},
)
__all__ = [name for name in globals() if not name.startswith("_")]

# MindSpore's scripts also reach these as transforms.transforms.X.
transforms = _sys.modules[f"{__name__}.transforms"] = _sys.modules[__name__]
