"""MindSpore's MindDataset, over the source `mindrecord`."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _arrays, _checks, _job, _rows, _runner, samplers
from ._cache import DatasetCache, cached
from ._indexing import Positioned
from ._job import Job, Node, node
from ._sources import AnySampler, Path, SourceDataset, _class_table, _patterns
from .samplers import DistributedSampler, PKSampler, RandomSampler, Sampler, Shuffle

_BY_FILE = {Shuffle.FILES: "files", Shuffle.INFILE: "rows"}


def _chain(sampler: Any) -> list[Sampler]:
    return [sampler, *_chain(sampler.child_sampler)] if isinstance(sampler, Sampler) else []


def _padding_value(column: dict[str, Any], value: Any) -> Any:
    """In the column's type. Bytes stand for an array's values too, as in MindSpore."""
    if column["type"] == "string":
        return np.array(_checks.of_type(f"padded_sample[{column['name']!r}]", value, str))
    try:
        if isinstance(value, bytes):
            array = np.frombuffer(value, column["type"])
        elif column["type"] == "uint8":
            array = np.frombuffer(value.encode() if isinstance(value, str) else value.tobytes(), np.uint8)
        else:
            array = np.asarray(value).astype(column["type"])
            if array.dtype.kind == "i" and not np.array_equal(array, value):
                raise ValueError("it has other values than that type holds")
        return array.reshape(column["shape"])
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise _checks.EarlyError(
            f"padded_sample[{column['name']!r}] does not suit its column, "
            f"{column['type']}{column['shape']}: {error}"
        ) from None


def _padding(source: Node, sample: dict[str, Any], count: int, shards: int) -> Job:
    description = _runner.describe(Job({"source": source}, alone=True))
    rows, columns = description["batches_per_epoch"], description["columns"]
    if (rows + count) % shards:
        raise RuntimeError(
            f"{rows} rows and num_padded={count} do not divide among {shards} shards; "
            f"use num_padded={-rows % shards}"
        )
    values = [_padding_value(column, sample[column["name"]]) for column in columns]
    function = _rows.Rows([np.broadcast_to(value, (count, *value.shape)) for value in values])
    names = [column["name"] for column in columns]
    return Job({"source": node("function_source", function=function, columns=names, rows=count)})


def _check_padding(sample: Any, count: Any, columns: list[str] | None) -> int:
    if (sample is None) != (count is None):
        raise RuntimeError("give both padded_sample and num_padded, or neither")
    if sample is None:
        return 0
    _checks.of_type("padded_sample", sample, dict)
    if columns is None:
        raise RuntimeError("padded_sample needs a columns_list")
    for name in columns:
        if name not in sample:
            raise ValueError(f"padded_sample lacks {name!r}, which is in columns_list")
    return _checks.whole("num_padded", count, 0)


def _adapted(sampler: Any) -> tuple[Any, str | None]:
    """What MindSpore's samplers do only for a MindDataset, and the part of that which is `file_sampler`'s."""
    if isinstance(sampler, RandomSampler) and vars(sampler)["replacement"]:
        return sampler._with(may_exceed=True), None
    by_file = _BY_FILE.get(getattr(sampler, "_shuffle", Shuffle.GLOBAL))
    if not by_file or sampler.child_sampler:
        return sampler, None
    if isinstance(sampler, RandomSampler):
        return samplers.SequentialSampler(num_samples=sampler.num_samples), by_file
    return sampler._with(shuffle=False), by_file


class MindDataset(Positioned, SourceDataset):
    """MindRecord files, with a column for each field. A `bytes` field is an array of uint8.

    One name stands for all the files that were written with it. A list is read as it is, in its order. It is
    shuffled unless `shuffle` is False, and shards are padded to one length. `num_padded` copies of
    `padded_sample` are added before the rows are dealt. `dataset[i]` is the first epoch's row i.
    """

    def __init__(
        self,
        dataset_files: Path | Sequence[Path],
        columns_list: Sequence[str] | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        sampler: AnySampler | None = None,
        padded_sample: dict[str, Any] | None = None,
        num_padded: int | None = None,
        num_samples: int | None = None,
        cache: DatasetCache | None = None,
        *,
        class_indexing: Mapping[str, int] | None = None,
        with_index: bool = False,
    ) -> None:
        columns = _checks.names("columns_list", columns_list) if columns_list else None
        padding = _check_padding(padded_sample, num_padded, columns)
        index = _checks.flag("with_index", with_index) or None
        # MindSpore finds the classes in the index, whichever columns are read.
        classes = {vars(each)["class_column"] for each in _chain(sampler) if isinstance(each, PKSampler)}
        if classes and padding:
            raise RuntimeError("a PKSampler cannot be combined with padded_sample")
        hidden = sorted(classes.difference(columns)) if columns else []
        stages = [node("project", columns=columns + ["index"] * with_index)] if columns and hidden else []
        source = node(
            "mindrecord",
            files=_patterns(dataset_files),
            columns=columns and columns + hidden,
            whole_set=False if isinstance(dataset_files, list | tuple) else None,
            class_indexing=_class_table(class_indexing),
            with_index=None if padding else index,
        )
        sampler, by_file = _adapted(sampler)
        if sampler is None and isinstance(shuffle, Shuffle) and shuffle in _BY_FILE:
            if num_samples:
                raise ValueError("Shuffle.FILES and Shuffle.INFILE cannot be combined with num_samples")
            by_file, shuffle = _BY_FILE[shuffle], False
        first = [node("file_sampler", shuffle=by_file)] if by_file else []
        if padded_sample is not None and padding:
            dealers = [
                vars(each)["num_shards"] for each in _chain(sampler) if isinstance(each, DistributedSampler)
            ]
            shards = dealers[-1] if dealers else _checks.optional_whole("num_shards", num_shards, 1) or 1
            rows = cached(Job({"source": source}), cache).then(*first)
            joined = _job.combine("concat", [rows, _padding(source, padded_sample, padding, shards)])
            source = node("concat", jobs=joined.head["source"]["concat"]["jobs"], with_index=index)
            self._caches, first, cache = joined.caches, [], None
        self._open(
            source, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache, stages
        )
        self._order = self._order._replace(stages=(*first, *self._order.stages))
        self._built = self._ordered()

    _caches: tuple[Any, ...] = ()  # Those within the source.

    def _ordered(self) -> Job:
        job = super()._ordered()
        if os.environ.get("MS_DEV_MINDRECORD_SHARD_BY_BLOCK", "").lower() == "true":
            job = _in_runs(job)
        return job._replace(caches=job.caches + self._caches)

    def __getitem__(self, index: int) -> list[Any]:
        return list(map(_arrays.to_numpy, self._columns_at(index)[0]))


def _in_runs(job: Job) -> Job:
    """Each rank gets a run of the rows. Of rows that are shuffled anyway, that would change nothing."""
    head = copy.copy(job.head)
    stages = list(job.stages)
    if "shard" in head and "shuffle" not in head:
        after = sum("file_sampler" in stage for stage in stages)
        stages.insert(after, node("distributed_sampler", **head.pop("shard"), shuffle=False))
    for number, stage in enumerate(stages):
        dealer = stage.get("distributed_sampler")
        if dealer and not dealer["shuffle"] and dealer.get("offset", -1) < 0:
            stages[number] = node("distributed_sampler", **dealer, in_runs=True)
    return job._replace(head=head, stages=tuple(stages))
