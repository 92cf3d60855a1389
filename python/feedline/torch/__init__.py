"""PyTorch's DataLoader, on feedline.

from feedline.torch import DataLoader

loader = DataLoader(dataset, batch_size=64, shuffle=True, num_workers=8)
"""

import importlib

from ._loader import DataLoader

__all__ = ["DataLoader", "patch_transformers"]


def patch_transformers() -> None:
    """From now on, Hugging Face's Trainer and its subclasses use feedline's DataLoader."""
    vars(importlib.import_module("transformers.trainer"))["DataLoader"] = DataLoader
