"""What can be told of a loader's samplers, which are the user's own objects."""

from __future__ import annotations

import random
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, DistributedSampler, RandomSampler, SequentialSampler

from .. import _torch_samplers

GLOBAL_GENERATORS = {"torch": torch.default_generator, "numpy": np.random, "random": random}

_GENERATOR_TYPES = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)


def _unskipped(loader: Any) -> tuple[Any, int | None]:
    sampler, count = loader.sampler if loader.batch_sampler is None else loader.batch_sampler, None
    while (type(sampler).__module__, type(sampler).__name__) == (
        "accelerate.data_loader",
        "SkipBatchSampler",
    ):
        sampler, count = sampler.batch_sampler, (count or 0) + sampler.skip_batches
    return sampler, count


def outermost(loader: Any) -> Any:
    return _unskipped(loader)[0]


def skipped(loader: Any) -> int | None:
    """By Accelerate's skip_first_batches(). Those batches must count, since seeds may go by position."""
    return _unskipped(loader)[1]


def chain(loader: Any) -> list[Any]:
    """The sampler that the loader iterates over, and those that it wraps."""
    return _torch_samplers.chain(outermost(loader))


def generators(loader: Any) -> dict[str, Any]:
    """All that its order may be drawn from, by names that hold in another process."""
    found = {"loader": loader.generator} | {
        f"sampler {depth}, {name}": value
        for depth, sampler in enumerate(reversed(chain(loader)))
        for name, value in getattr(sampler, "__dict__", {}).items()
    }
    own = {name: each for name, each in found.items() if type(each) in _GENERATOR_TYPES}
    return GLOBAL_GENERATORS | {
        name: each for name, each in own.items() if each is not torch.default_generator
    }


def with_epoch(loader: Any) -> Any:
    """The sampler that counts epochs; None if there is none."""
    return next((each for each in chain(loader) if type(getattr(each, "epoch", None)) is int), None)


def gives_rows_once(loader: Any) -> bool:
    """In a pass, over all ranks, padding aside."""

    def is_known(sampler: Any) -> bool:
        if isinstance(sampler, RandomSampler) and (
            sampler.replacement or len(sampler) > len(sampler.data_source)
        ):
            return False
        plain = (BatchSampler, DistributedSampler, RandomSampler, SequentialSampler)
        return type(sampler) in plain or type(sampler).__module__ == "accelerate.data_loader"

    return all(map(is_known, chain(loader)))
