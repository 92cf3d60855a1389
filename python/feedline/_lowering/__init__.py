"""torchvision's and timm's datasets and transforms as native steps; see docs/lowering.md.

Nothing here imports those packages, or PyTorch, before the user has.
"""

from __future__ import annotations

from typing import Any

from .datasets import Leaf, Tree
from .lowered import Lowered

__all__ = ["Lowered", "explain", "lower"]


def lower(dataset: Any, cache: dict[str, Any] | None, earlier: Lowered | None = None) -> Lowered | None:
    """For one pass over the dataset as it is now; None if no part can be lowered.

    `cache` has the parameters of `cache: auto`. What `earlier` has listed and started is taken over where
    it still fits.
    """
    tree = Tree(dataset, cache is not None, earlier.tree if earlier else None)
    return Lowered(tree, cache, earlier) if tree.leaves else None


def explain(dataset: Any, cache: bool) -> list[str]:
    """Which steps are native, which run as they are, and why."""
    lines: list[str] = []
    for part in Tree(dataset, cache, None).parts:
        own = part.explain(cache) if isinstance(part, Leaf) else [part]
        if not set(own) <= set(lines):
            lines += own
    return lines
