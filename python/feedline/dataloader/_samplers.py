"""The samplers of a DataLoader. With equal generators or seeds, they shuffle as MindSpore's do."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Iterator, Sized
from typing import Any, Generic, TypeVar

import numpy as np

from .. import _checks

T = TypeVar("T", covariant=True)

_DRAWN_AT_ONCE = 32  # As in MindSpore, since the numbers depend on it.


def new_generator() -> np.random.Generator:
    """It follows NumPy's global seed, which every set_seed() sets."""
    return np.random.default_rng(np.random.randint(1 << 63, dtype=np.int64))


def optional_generator(generator: Any) -> np.random.Generator | None:
    return None if generator is None else _checks.of_type("generator", generator, np.random.Generator)


class Sampler(Generic[T]):
    """Derive from this and define `__iter__` to give indices."""

    def __init__(self, data_source: Sized | None = None) -> None:
        pass

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequentialSampler(Sampler[int]):
    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """A new order for each pass. Without replacement, more `num_samples` than rows begin another."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: np.random.Generator | None = None,
    ) -> None:
        self.data_source, self.replacement = data_source, _checks.flag("replacement", replacement)
        self._num_samples = _checks.optional_whole("num_samples", num_samples, 1)
        self.generator = optional_generator(generator)

    @property
    def num_samples(self) -> int:
        return self._num_samples or len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        rows, generator = len(self.data_source), self.generator or new_generator()
        if rows == 0:
            raise ValueError("there are no rows to draw from")
        run = _DRAWN_AT_ONCE if self.replacement else rows
        for left in range(len(self), -1, -run):
            count = min(left, run)
            drawn = generator.integers(rows, size=count) if self.replacement else generator.permutation(rows)
            yield from drawn[:count].tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[Any]]):
    """Another sampler's indices in lists."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        self.sampler: Any = sampler
        self.batch_size = _checks.whole("batch_size", batch_size, 1)
        self.drop_last = _checks.flag("drop_last", drop_last)

    def __iter__(self) -> Iterator[list[Any]]:
        indices, least = iter(self.sampler), self.batch_size if self.drop_last else 1
        while len(batch := list(itertools.islice(indices, self.batch_size))) >= least:
            yield batch

    def __len__(self) -> int:
        return count_parts(len(self.sampler), self.batch_size, self.drop_last)


def count_parts(rows: int, size: int, drop_last: bool) -> int:
    return rows // size if drop_last else -(-rows // size)


def _ask_mindspore(name: str, question: str) -> int:
    if "mindspore" not in sys.modules:
        raise RuntimeError(f"give {name}, or import MindSpore and initialise its process group")
    return int(getattr(sys.modules["mindspore"].mint.distributed, question)())


class DistributedSampler(Sampler[int]):
    """One rank's rows, padded by wrapping round unless `drop_last`. Call set_epoch() for each new order."""

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        count = _ask_mindspore("num_replicas", "get_world_size") if num_replicas is None else num_replicas
        self.dataset, self.num_replicas = dataset, _checks.whole("num_replicas", count, 1)
        own = _ask_mindspore("rank", "get_rank") if rank is None else rank
        self.rank = _checks.whole("rank", own, 0, self.num_replicas - 1)
        self.shuffle, self.drop_last = _checks.flag("shuffle", shuffle), _checks.flag("drop_last", drop_last)
        self.seed, self.epoch = _checks.whole("seed", seed), 0
        self.num_samples = count_parts(len(dataset), self.num_replicas, self.drop_last)
        self.total_samples = self.num_samples * self.num_replicas

    def __iter__(self) -> Iterator[int]:
        order = np.arange(len(self.dataset))
        if self.shuffle:
            order = np.random.default_rng(self.seed + self.epoch).permutation(order)
        own: list[int] = np.resize(order, self.total_samples)[self.rank :: self.num_replicas].tolist()
        return iter(own)

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        self.epoch = _checks.whole("epoch", epoch)
