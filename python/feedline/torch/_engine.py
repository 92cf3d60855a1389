"""torch's generators and samplers, as a loader needs to know them."""

from __future__ import annotations

import zlib
from typing import Any

import torch
from torch.utils.data import (
    BatchSampler,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
)

from .._loader_parts.engine import Engine


class _Torch(Engine):
    global_generators = {"torch": torch.default_generator, **Engine.global_generators}
    generator_types = (torch.Generator, *Engine.generator_types)
    always_used = frozenset({"torch"})

    def is_iterable(self, dataset: Any) -> bool:
        return isinstance(dataset, IterableDataset)

    def gives_rows_once(self, sampler: Any) -> bool:
        if isinstance(sampler, RandomSampler) and (
            sampler.replacement or len(sampler) > len(sampler.data_source)
        ):
            return False
        plain = (BatchSampler, DistributedSampler, RandomSampler, SequentialSampler)
        return type(sampler) in plain or type(sampler).__module__ == "accelerate.data_loader"

    def draw_seed(self, generator: Any) -> int:
        return int(torch.empty((), dtype=torch.int64).random_(generator=generator).item())

    def checksum(self, generator: Any = None) -> int:
        return zlib.crc32((generator or torch.default_generator).get_state().numpy().data)

    def initial_seed(self, generator: Any = None) -> int:
        return int((generator or torch.default_generator).initial_seed())


TORCH = _Torch()
