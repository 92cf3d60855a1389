"""Training batches from image folders and TFRecord files, with the API of `mindspore.dataset`.

import feedline as ds
from feedline import vision

data = ds.ImageFolderDataset("data/train").auto_cache().map(vision.Decode())
data = data.map([vision.RandomResizedCrop(224, antialias=True), vision.ToTensor()]).batch(64)
for images, labels in data.to_torch():
    ...
"""

from . import _on_import, config, mindrecord, samplers, transforms, vision
from ._arrow import ArrowDataset
from ._cache import DatasetCache
from ._callbacks import DSCallback
from ._dataset import Dataset, mix, zip
from ._generators import GeneratorDataset, NumpySlicesDataset, PaddedDataset
from ._language import JsonlDataset, TextFileDataset, TokenDataset
from ._loading import load
from ._mind_dataset import MindDataset
from ._native import version as __version__
from ._parquet import ParquetDataset
from ._regroups import BatchInfo
from ._scenes import CocoDataset, VOCDataset
from ._schema import Schema
from ._sources import (
    Cifar10Dataset,
    Cifar100Dataset,
    FashionMnistDataset,
    ImageFolderDataset,
    KMnistDataset,
    MnistDataset,
    TFRecordDataset,
)
from ._stream import attach
from ._webdataset import WebDataset
from .config import ErrorSamplesMode
from .samplers import (
    DistributedSampler,
    PKSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    Shuffle,
    SubsetRandomSampler,
    SubsetSampler,
    WeightedRandomSampler,
)

__all__ = [
    "ArrowDataset",
    "BatchInfo",
    "Cifar10Dataset",
    "Cifar100Dataset",
    "CocoDataset",
    "DSCallback",
    "Dataset",
    "DatasetCache",
    "DistributedSampler",
    "ErrorSamplesMode",
    "FashionMnistDataset",
    "GeneratorDataset",
    "ImageFolderDataset",
    "JsonlDataset",
    "KMnistDataset",
    "MindDataset",
    "MnistDataset",
    "NumpySlicesDataset",
    "PKSampler",
    "PaddedDataset",
    "ParquetDataset",
    "RandomSampler",
    "Sampler",
    "Schema",
    "SequentialSampler",
    "Shuffle",
    "SubsetRandomSampler",
    "SubsetSampler",
    "TFRecordDataset",
    "TextFileDataset",
    "TokenDataset",
    "VOCDataset",
    "WebDataset",
    "WeightedRandomSampler",
    "__version__",
    "attach",
    "config",
    "load",
    "mindrecord",
    "mix",
    "samplers",
    "transforms",
    "vision",
    "zip",
]

_on_import.watch()
