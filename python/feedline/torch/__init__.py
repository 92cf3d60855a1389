"""PyTorch's DataLoader, on feedline.

from feedline.torch import DataLoader

loader = DataLoader(dataset, batch_size=64, shuffle=True, num_workers=8)
"""

from ._loader import DataLoader

__all__ = ["DataLoader"]
