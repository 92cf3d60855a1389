"""What needs MindSpore itself. Importing this module does not import that."""

from __future__ import annotations

import importlib
import sys
from typing import Any

# Besides the sources for single named datasets.
_BORROWED = {
    "audio",
    "text",
    "debug",
    "LineReader",
    "WaitedDSCallback",
    "sync_wait_for_dataset",
    "py_transforms_util",
}


def patch_mindspore() -> None:
    """From now on, other code's `mindspore.dataset` and `mindspore.mindrecord` are feedline.

    Call it before importing that code. Datasets made through those modules give tensors in a `for` loop and
    save MindRecord, as MindSpore's do.
    """
    from .patch import apply

    apply(sys.modules[__name__.partition(".")[0]])


def borrow(name: str) -> Any:
    """What feedline leaves to MindSpore, and the loader, which most programs need not wait for."""
    if name == "dataloader":
        return importlib.import_module("..dataloader", __name__)
    missing = f"module 'feedline' has no attribute {name!r}"
    if name not in _BORROWED and not name.endswith("Dataset"):
        raise AttributeError(missing)
    try:
        from .borrowed import member
    except ModuleNotFoundError as error:
        raise AttributeError(f"{missing}; it would take MindSpore's, but: {error}") from None
    if (found := member(name)) is None:
        raise AttributeError(missing)
    return found
