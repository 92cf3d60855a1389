"""What can be told of a loader's samplers, which are the user's own objects."""

from __future__ import annotations

import random
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, DistributedSampler, RandomSampler, SequentialSampler

GLOBAL_GENERATORS = {"torch": torch.default_generator, "numpy": np.random, "random": random}

_GENERATOR_TYPES = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)


def outermost(loader: Any) -> Any:
    return loader.sampler if loader.batch_sampler is None else loader.batch_sampler


def chain(loader: Any) -> list[Any]:
    """The sampler that the loader iterates over, and those that it wraps."""
    samplers = [outermost(loader)]
    for sampler in samplers:
        members = getattr(sampler, "__dict__", {})
        inner = members.get("batch_sampler", members.get("sampler"))
        if inner is not None and not any(inner is each for each in samplers):
            samplers.append(inner)
    return samplers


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
