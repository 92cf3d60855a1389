"""Training batches from image folders and TFRecord files, with the API of `mindspore.dataset`.

import feedline as ds
from feedline import vision

data = ds.ImageFolderDataset("data/train").auto_cache().map(vision.Decode())
data = data.map([vision.RandomResizedCrop(224, antialias=True), vision.ToTensor()]).batch(64)
for images, labels in data.to_torch():
    ...
"""

import sys as _sys
import typing as _typing

from . import _mindspore, _on_import, config, mindrecord, samplers, transforms, vision
from . import ray as ray  # Not in __all__, where it would hide Ray itself.
from ._arrow import ArrowDataset
from ._cache import DatasetCache
from ._callbacks import DSCallback
from ._dataset import (
    BatchDataset,
    ConcatDataset,
    Dataset,
    FilterDataset,
    MapDataset,
    RepeatDataset,
    ShuffleDataset,
    ZipDataset,
    mix,
    zip,
)
from ._file_systems import add_file_system
from ._generators import GeneratorDataset, NumpySlicesDataset, PaddedDataset
from ._language import JsonlDataset, TextFileDataset, TokenDataset
from ._loading import load
from ._mind_dataset import MindDataset
from ._mindspore import patch_mindspore
from ._native import version as __version__
from ._parquet import ParquetDataset
from ._regroups import BatchInfo
from ._scenes import CocoDataset, VOCDataset
from ._schema import Schema
from ._serializing import compare, deserialize, serialize, show
from ._small_sources import CSVDataset, ManifestDataset, RandomDataset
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
from ._transforms import Implementation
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
    "BatchDataset",
    "BatchInfo",
    "CSVDataset",
    "Cifar10Dataset",
    "Cifar100Dataset",
    "CocoDataset",
    "ConcatDataset",
    "DSCallback",
    "Dataset",
    "DatasetCache",
    "DistributedSampler",
    "ErrorSamplesMode",
    "FashionMnistDataset",
    "FilterDataset",
    "GeneratorDataset",
    "ImageFolderDataset",
    "Implementation",
    "JsonlDataset",
    "KMnistDataset",
    "ManifestDataset",
    "MapDataset",
    "MindDataset",
    "MnistDataset",
    "NumpySlicesDataset",
    "PKSampler",
    "PaddedDataset",
    "ParquetDataset",
    "RandomDataset",
    "RandomSampler",
    "RepeatDataset",
    "Sampler",
    "Schema",
    "SequentialSampler",
    "Shuffle",
    "ShuffleDataset",
    "SubsetRandomSampler",
    "SubsetSampler",
    "TFRecordDataset",
    "TextFileDataset",
    "TokenDataset",
    "VOCDataset",
    "WebDataset",
    "WeightedRandomSampler",
    "ZipDataset",
    "__version__",
    "add_file_system",
    "attach",
    "compare",
    "config",
    "deserialize",
    "load",
    "mindrecord",
    "mix",
    "patch_mindspore",
    "samplers",
    "serialize",
    "show",
    "transforms",
    "vision",
    "zip",
]

# MindSpore's scripts also reach these names through its inner modules.
engine = datasets = callback = core = _sys.modules[__name__]
_sys.modules.update(
    {f"{__name__}.{inner}": engine for inner in ("engine", "engine.datasets", "callback", "core")}
)
_sys.modules[f"{__name__}.core.config"] = config

if not _typing.TYPE_CHECKING:
    __getattr__ = _mindspore.borrow

_on_import.watch()
