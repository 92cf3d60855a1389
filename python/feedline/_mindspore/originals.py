"""The names of `mindspore.dataset`, from before any patch."""

import mindspore.dataset
from mindspore.dataset import GeneratorDataset as TheirGeneratorDataset
from mindspore.dataset import Sampler as TheirSampler

__all__ = ["THEIRS", "TheirGeneratorDataset", "TheirSampler"]

THEIRS = dict(vars(mindspore.dataset))
