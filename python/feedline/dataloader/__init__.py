"""MindSpore's `dataset.dataloader`, on feedline. It needs neither MindSpore nor PyTorch.

from feedline.dataloader import DataLoader

loader = DataLoader(dataset, batch_size=64, shuffle=True, num_workers=8)
"""

from ._collating import default_collate, default_convert
from ._datasets import Dataset, IterableDataset, TensorDataset
from ._loader import DataLoader
from ._making import get_worker_info
from ._samplers import BatchSampler, DistributedSampler, RandomSampler, Sampler, SequentialSampler

__all__ = [
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "DistributedSampler",
    "IterableDataset",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "TensorDataset",
    "default_collate",
    "default_convert",
    "get_worker_info",
]
