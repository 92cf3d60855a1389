"""Samplers choose which rows of a source an epoch holds, and in what order."""

from __future__ import annotations

import copy
import itertools
import math
import threading
from collections.abc import Iterable, Iterator, Sequence, Sized
from enum import Enum
from typing import Any, Self

import numpy as np

from . import _arrays, _checks, _job, _runner, _torch_samplers
from ._arrays import Array
from ._functions import Function, Host, Length, name_of
from ._job import Job, node
from ._numbers import Numbers

__all__ = [
    "DistributedSampler",
    "PKSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "Shuffle",
    "SubsetRandomSampler",
    "SubsetSampler",
    "WeightedRandomSampler",
]

_ROWS_IN_FLIGHT = 1 << 22
_MOST_UNCOUNTED = 100_000_000  # From an iterable without a length.
_CHUNK = 1 << 16


class Shuffle(str, Enum):  # noqa: UP042
    """Every kind but FALSE shuffles all the rows, except FILES and INFILE in a MindDataset."""

    FALSE = "false"
    ADAPTIVE = "adaptive"
    GLOBAL = "global"
    PARTIAL = "partial"
    FILES = "files"
    INFILE = "infile"


def _is_shuffled(shuffle: Any) -> bool:
    return shuffle != Shuffle.FALSE if isinstance(shuffle, Shuffle) else _checks.flag("shuffle", shuffle)


class Sampler:
    """Derive from this and define `__iter__` to give row numbers. `dataset_size` is set before it is called.

    It runs on the caller's thread, once for each pass. If it has a method `set_epoch`, that is the caller's
    to call.
    """

    dataset_size = 0
    num_samples: int | None = None
    child_sampler: Sampler | None = None

    def __init__(self, num_samples: int | None = None) -> None:
        self.num_samples = _checks.optional_whole("num_samples", num_samples, 0)

    def __iter__(self) -> Iterator[int]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def reset(self) -> None:
        """Called between two passes."""

    def add_child(self, sampler: Sampler) -> None:
        """Let this sampler pick among the rows that `sampler` picks."""
        if self.child_sampler is not None:
            raise RuntimeError("the sampler has a child already")
        self.child_sampler = _checks.of_type("sampler", sampler, Sampler)

    def get_child(self) -> Sampler | None:
        return self.child_sampler

    def get_num_samples(self) -> int | None:
        """The tightest limit of this sampler and its children, if they have one."""
        limits = [self.num_samples, self.child_sampler and self.child_sampler.get_num_samples()]
        return min((limit for limit in limits if isinstance(limit, int)), default=None)

    def _stage(self, job: Job) -> _job.Node:
        return _python_stage(self, job)


class _BuiltIn(Sampler):
    def __init__(self, name: str, num_samples: int | None, /, **parameters: Any) -> None:
        super().__init__(num_samples)
        vars(self).update(parameters)
        with _checks.early():
            self._node = _job.checked(node(name, **parameters, num_samples=self.num_samples))

    def _stage(self, job: Job) -> _job.Node:
        return self._node

    def _with(self, **changes: Any) -> Self:
        ((name, parameters),) = self._node.items()
        other = copy.copy(self)
        other._node = node(name, **parameters | changes)
        return other


class SequentialSampler(_BuiltIn):
    """Rows in order, from `start_index`."""

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(
            "sequential_sampler",
            num_samples,
            start_index=None if start_index is None else _checks.whole("start_index", start_index),
        )


class RandomSampler(_BuiltIn):
    """Rows at random, anew in each epoch."""

    def __init__(
        self, replacement: bool = False, num_samples: int | None = None, shuffle: Shuffle = Shuffle.GLOBAL
    ) -> None:
        if not isinstance(shuffle, Shuffle) or shuffle == Shuffle.FALSE:
            raise TypeError(f"shuffle must be a Shuffle other than FALSE, got {shuffle!r}")
        super().__init__("random_sampler", num_samples, replacement=_checks.flag("replacement", replacement))
        self._shuffle = shuffle


class DistributedSampler(_BuiltIn):
    """One rank's part, padded so that all ranks get as many rows.

    An `offset` other than -1 turns padding off.
    """

    def __init__(
        self,
        num_shards: int,
        shard_id: int,
        shuffle: bool | Shuffle = True,
        num_samples: int | None = None,
        offset: int = -1,
    ) -> None:
        with _checks.early():
            num_shards = _checks.whole("num_shards", num_shards, 1)
            shard_id = _checks.whole("shard_id", shard_id, 0, num_shards - 1)
            offset = _checks.whole("offset", offset, -1, num_shards)
        super().__init__(
            "distributed_sampler",
            num_samples,
            num_shards=num_shards,
            shard_id=shard_id,
            shuffle=_is_shuffled(shuffle),
            offset=offset,
        )
        self._shuffle = shuffle

    def _without_padding(self) -> DistributedSampler:
        return self._with(offset=max(self._node["distributed_sampler"]["offset"], 0))

    def _in_sequence(self) -> list[_job.Node]:
        """The same for rows that have no numbers. Shuffling those is refused as the pipeline is planned."""
        given = self._node["distributed_sampler"]
        if given["shuffle"]:
            return [self._node]
        shard = node("shard", num_shards=given["num_shards"], shard_id=given["shard_id"], remainder="exact")
        return [shard, node("take", count=self.num_samples)] if self.num_samples else [shard]


class PKSampler(_BuiltIn):
    """`num_val` rows of each class."""

    def __init__(
        self,
        num_val: int,
        num_class: int | None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        if num_class is not None:
            raise NotImplementedError("num_class is not supported, as in MindSpore")
        super().__init__(
            "pk_sampler",
            num_samples,
            num_val=_checks.whole("num_val", num_val),
            shuffle=_checks.flag("shuffle", shuffle),
            class_column=_checks.of_type("class_column", class_column, str),
        )

    def _by_default(self, column: str) -> PKSampler:
        """For a source that has no column `label`."""
        return (
            self._with(class_column=column) if self._node["pk_sampler"]["class_column"] == "label" else self
        )


def _numbers(name: str, values: Any, kinds: str) -> Array:
    if isinstance(values, Iterator):
        return _read(name, values, kinds, _MOST_UNCOUNTED)
    array = np.atleast_1d(_arrays.to_array(list(values) if isinstance(values, set) else values))
    if array.size and (array.ndim != 1 or array.dtype.kind not in kinds):
        raise TypeError(
            f"{name} must be a list of {'' if 'f' in kinds else 'whole '}numbers, got {array.dtype} in "
            f"{array.ndim} dimensions"
        )
    return array


def _read(name: str, values: Iterator[Any], kinds: str, most: float) -> Array:
    """In chunks, so that Ctrl-C is heard, and an endless iterator is refused before it fills the memory."""
    chunks, count = [], 0
    while chunk := list(itertools.islice(values, _CHUNK)):
        chunks.append(_numbers(name, chunk, kinds))
        count += len(chunk)
        if count > most:
            raise ValueError(
                f"{name} must end, and there are over {most:,} numbers; give one pass's rows and use "
                "repeat(), or if there truly are more, give the sampler a __len__"
            )
    return np.concatenate(chunks) if chunks else np.empty(0, np.int64)


class SubsetSampler(Sampler):
    """The listed rows, in that order."""

    _name = "subset_sampler"

    def __init__(self, indices: Iterable[int], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.indices = _numbers("indices", indices, "iu")

    def get_num_samples(self) -> int:
        return min(super().get_num_samples() or len(self.indices), len(self.indices))

    def _stage(self, job: Job) -> _job.Node:
        indices = Numbers(np.asarray(self.indices), False, name_of(self))
        return node(self._name, indices=indices, num_samples=self.num_samples)


class SubsetRandomSampler(SubsetSampler):
    """The listed rows, in a new order in each epoch."""

    _name = "subset_random_sampler"


class WeightedRandomSampler(Sampler):
    """Rows in proportion to their weights, one weight for each row."""

    def __init__(
        self, weights: Iterable[float], num_samples: int | None = None, replacement: bool = True
    ) -> None:
        super().__init__(num_samples)
        self.weights = _numbers("weights", weights, "iuf")
        self.replacement = _checks.flag("replacement", replacement)
        if not (np.isfinite(self.weights).all() and (self.weights >= 0).all() and self.weights.any()):
            raise _checks.EarlyError("weights must be finite and not negative, and one must be above 0")

    def _stage(self, job: Job) -> _job.Node:
        return node(
            "weighted_random_sampler",
            weights=Numbers(np.asarray(self.weights), True, name_of(self)),
            num_samples=self.num_samples,
            replacement=self.replacement,
        )


def _is_indexed(sampler: Any) -> bool:
    """MindSpore's tutorial writes a sampler with only these two methods."""
    has_own_order = getattr(type(sampler), "__iter__", Sampler.__iter__) is not Sampler.__iter__
    return not has_own_order and hasattr(sampler, "__getitem__") and isinstance(sampler, Sized)


def _apply(sampler: Any, job: Job) -> Job:
    """`sampler` may also be a list of rows, or anything that iterates over their numbers."""
    if isinstance(sampler, int | list | tuple | range | np.ndarray | Iterator):
        sampler = SubsetSampler(sampler)  # type: ignore[arg-type]
    if not (isinstance(sampler, Iterable) or _is_indexed(sampler)) or isinstance(sampler, str):
        raise TypeError(f"sampler must be a Sampler or an iterable of row numbers, got {sampler!r}")
    if not isinstance(sampler, Sampler):
        return job.then(_python_stage(sampler, job))
    if sampler.child_sampler is not None:
        job = _apply(sampler.child_sampler, job)
    return job.then(sampler._stage(job))


def _python_stage(sampler: Iterable[int], job: Job) -> _job.Node:
    function = _Drawn(sampler, job)
    return node(
        "function_sampler",
        function=function,
        num_samples=Length(function),
        is_dealt=function.is_dealt or None,
    )


class _Drawn(Function):
    def __init__(self, sampler: Iterable[int], picks_from: Job | None) -> None:
        self.name = name_of(sampler)
        self.sampler = sampler
        self._picks_from = picks_from if isinstance(sampler, Sampler) else None
        self._latest: int | None = None  # The pass that was drawn last.
        self.is_dealt = _torch_samplers.dealer(sampler) is not None

    def set_epoch(self, epoch: int) -> None:
        if not isinstance(self.sampler, Sampler):
            _torch_samplers.set_epoch(self.sampler, epoch)

    def draw(self, epoch: int) -> Array:
        sampler: Any = self.sampler
        if isinstance(sampler, Sampler) and self._picks_from:
            sampler.dataset_size = _runner.describe(self._picks_from)["batches_per_epoch"]
            self._picks_from = None
        if isinstance(sampler, Sampler) and self._latest is not None and epoch > self._latest:
            sampler.reset()
        self._latest = epoch
        most = sampler.num_samples if isinstance(sampler, Sampler) else None
        if self.as_mindspore and not most and isinstance(sampler, Sized):
            most = len(sampler)
        limit = math.inf if most or isinstance(sampler, Sized) else _MOST_UNCOUNTED
        picks = map(sampler.__getitem__, range(len(sampler))) if _is_indexed(sampler) else sampler
        rows = _read("what a sampler gives", itertools.islice(picks, most or None), "iu", limit)
        return rows.astype(np.int64, copy=False)

    def table(self, rows: Array) -> _arrays.Output:
        return _arrays.to_output(rows)

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return _SamplerHost(self, name, passes, failures)


class _SamplerHost(Host):
    """Under `repeat` an epoch has several passes.

    A worker that reaches a new one waits for the caller to draw it.
    """

    blames_row = False
    needs_caller = True

    def __init__(self, function: _Drawn, name: str, passes: int, failures: dict[int, BaseException]) -> None:
        super().__init__(name, failures)
        self._function = function
        self._passes = passes
        self._changed = threading.Condition()
        self._drawn: dict[int, Array] = {}
        self._newest = self._wanted = -1
        self._generation = 0

    def prepare(self, epoch: int | None) -> None:
        sampler = self._function.sampler
        if epoch is None and isinstance(sampler, Sized) and not isinstance(sampler, Sampler):
            self.length = len(sampler)
            return
        first = (epoch or 0) * self._passes
        with _torch_samplers.recording(sampler) as record:
            rows = self._function.draw(first)
        self.record = None if isinstance(sampler, Sampler) else record
        self.length = len(rows)
        with self._changed:
            self._generation += 1
            self._drawn.clear()
            self._wanted = first
        self._publish(first, rows)

    def replay(self, epoch: int, record: dict[str, Any]) -> None:
        if record and record != self.record:
            with _torch_samplers.replaying(self._function.sampler, record):
                self.prepare(epoch)

    def take_over(self, earlier: Host) -> None:
        assert isinstance(earlier, _SamplerHost)
        self.record = earlier.record
        self.length, self._wanted = earlier.length, earlier._newest
        self._publish(earlier._newest, earlier._drawn[earlier._newest])

    def _publish(self, number: int, rows: Array) -> None:
        self.native.serve(number, [self._function.table(rows)])
        with self._changed:
            self._drawn[number], self._newest = rows, number
            self._drawn.pop(number - 2 - _ROWS_IN_FLIGHT // max(self.length, 1), None)
            self._changed.notify_all()

    def attend(self) -> None:
        while self._newest < self._wanted:
            rows = self._function.draw(self._newest + 1)
            if len(rows) != self.length:
                raise RuntimeError(
                    f"{self.name} gave {self.length} rows and then {len(rows)}; under repeat() every pass "
                    "must be as long"
                )
            self._publish(self._newest + 1, rows)

    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any]:
        with self._changed:
            generation = self._generation
            if epoch // self._passes == self._newest // self._passes:
                self._wanted = max(self._wanted, epoch)
                self._changed.wait_for(lambda: self._newest >= epoch or self._generation != generation)
            # A row that an abandoned pass asked for is never delivered.
            return (self._drawn[epoch][index] if epoch in self._drawn else 0,)

    def close(self) -> None:
        super().close()
        with self._changed:
            self._generation += 1
            self._changed.notify_all()
