"""A dataset is a job that grows by one step with each method."""

from __future__ import annotations

import builtins
import contextlib
import functools
import itertools
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import (
    _arrays,
    _callbacks,
    _checks,
    _dealing,
    _draws,
    _job,
    _mapping,
    _maps,
    _ops,
    _regroups,
    _runner,
    _versions,
    config,
    samplers,
)
from ._batching import Batching, Columns
from ._cache import DatasetCache, cached
from ._indexing import Indexable
from ._job import Job, Node, checked, node
from ._structures import Form
from ._syncing import Condition

if TYPE_CHECKING:
    from ._jax import JaxLoader
    from ._ops import Op
    from ._torch import TorchLoader


def _append(*stages: Node, job: Job) -> Job:
    return functools.reduce(_regroups.appended, stages, job)


def _shuffle_by(stage: Node, job: Job) -> Job:
    """It goes to the source, which would otherwise have read its files in another order already."""
    is_shuffled = job.head.get("shuffle", False) in ({}, True)
    is_plain = job.head.get("shuffle", False) is False and "shard" not in job.head
    only_maps = not any(
        name in ("shuffle", "shard", "repeat", "take", "skip", "flat_map", "hooks", "pack") or "batch" in name
        for name in map(_job.name_of, job.stages)
    )
    if is_shuffled or (is_plain and only_maps):
        job = job._replace(head={**job.head, **stage})
        if only_maps:
            return job
    return _append(stage, job=job)


def _append_pack(stage: Node, job: Job) -> Job:
    """Shards that only MindSpore's default has left unequal become equal, since they deal packed rows."""
    if job.evened_by and "shard" in job.head and "within_shard" not in stage["pack"]:
        shard = {key: value for key, value in job.head["shard"].items() if key != "remainder"}
        job = job._replace(head={**job.head, "shard": shard}, evened_by="")
    return _append(stage, job=job)


def _append_repeat(stage: Node, job: Job) -> Job:
    """A job has one endless repeat at most. Rows that never end are never repeated, so none is lost."""
    after_take = itertools.takewhile(lambda each: "take" not in each, reversed(job.stages))
    is_endless = any(each.get("repeat", {}).get("count", 1) < 0 for each in after_take)
    return job if is_endless and stage["repeat"]["count"] < 0 else _append(stage, job=job)


def _append_split(stage: Node, job: Job) -> Job:
    """It goes before any last shuffles, through which the parts would leak into each other."""
    if "by" in stage["split"]:  # It goes by values, which a later step may make.
        return _append(stage, job=job)
    place = end = len(job.stages)
    while end > 0 and _job.name_of(job.stages[end - 1]) in (
        "shuffle",
        "call",
        "project",
        "rename",
        *_ops.tables(),
    ):
        end -= 1
        place = end if "shuffle" in job.stages[end] else place
    return _append(stage, job=job._replace(stages=job.stages[:place])).then(*job.stages[place:])


def _append_cached(stages: list[Node], cache: DatasetCache | None, job: Job) -> Job:
    return cached(job.then(*stages), cache)


def _append_cache(stage: Node, version: str | int | None, job: Job) -> Job:
    return _append(stage, job=_versions.for_cache(job, version))


def _add_auto_cache(stage: Node, version: str | int | None, job: Job) -> Job:
    return _versions.for_auto_cache(job._replace(head=job.head | stage), version)


def _deal_unpadded(sampler: samplers.DistributedSampler, job: Job) -> Job:
    is_in_turn = _job.has_generator(job) and not sampler.child_sampler
    dealt = (
        job.then(*sampler._in_sequence()) if is_in_turn else samplers._apply(sampler._without_padding(), job)
    )
    return dealt._replace(evened_by='a PaddedDataset, or .shard("auto") in place of the sampler')


class _Truth:
    def __call__(self, verdict: Any) -> bool:
        return bool(verdict)

    is_helper = True


class Dataset(Batching["Dataset"]):
    """Rows, or batches of them. Each method that adds a step returns a new dataset, and reads nothing yet."""

    def __init__(
        self, job: Job, parent: Dataset | None = None, step: Callable[..., Job] | None = None
    ) -> None:
        super().__init__()
        self._built = job
        self._parent = parent if step else None
        self._built_on = self._parent._job if self._parent else None
        self._step = step
        self.children = []
        if parent is not None:
            self._inherit([parent])
            self._passes.descend_from(parent._passes, job)
        self._adopt(list(job.stages) if parent else job.nested())

    @property
    def _job(self) -> Job:
        """A source's sampler or a lowered transform can be changed in place, and the datasets follow."""
        is_outdated = getattr(self._step, "is_outdated", bool)
        if (
            self._parent is not None
            and self._step
            and (self._parent._job is not self._built_on or is_outdated())
        ):
            self._built_on = self._parent._job
            self._built = _versions.for_auto_cache(self._step(job=self._built_on))
        return self._built

    def _derive(self, step: Callable[..., Job], kind: type[Dataset] | None = None) -> Dataset:
        return (kind or Dataset)(_versions.for_auto_cache(step(job=self._job)), self, step)

    def _then(self, *stages: Node) -> Dataset:
        return self._derive(functools.partial(_append, *stages), _KINDS.get(_job.name_of(stages[-1])))

    def map(
        self,
        operations: Callable[..., Any] | Sequence[Callable[..., Any]],
        input_columns: Columns | None = None,
        output_columns: Columns | None = None,
        num_parallel_workers: int | None = None,
        *,
        python_multiprocessing: bool = False,
        max_rowsize: Any = None,
        cache: DatasetCache | None = None,
        callbacks: _callbacks.DSCallback | Sequence[_callbacks.DSCallback] | None = None,
        offload: bool | None = None,
    ) -> Dataset:
        """Apply ops and Python functions, in order, to `input_columns`: by default the first.

        A function gets NumPy arrays, text as `str` and objects as they were. It returns one value, a tuple,
        or a dict whose keys become columns. If it has a parameter `rng`, it gets a NumPy generator keyed to
        the row. It runs on several threads at once, or with `python_multiprocessing` in worker processes, as
        torchvision's, timm's and Albumentations' objects always do. `num_parallel_workers` says how many.
        With as many outputs as inputs the columns keep their places; otherwise the outputs come first.
        """
        if operations is None or isinstance(operations, list | tuple) and not operations:
            raise _checks.EarlyError("operations must hold at least one operation")
        if callbacks and cache:
            raise ValueError("callbacks may change what a map gives, so put the cache on an earlier step")
        inputs, outputs = (
            _checks.optional_names("input_columns", input_columns),
            _checks.optional_names("output_columns", output_columns),
        )
        keys = (
            None
            if outputs or self._as_mindspore or not _mapping.may_give_dict(operations)
            else self._keys_from(operations, inputs, bool(python_multiprocessing))
        )
        outputs = outputs or keys
        if not inputs and (outputs or _mapping.changes_columns_inside(operations)):
            inputs = self.get_col_names()[:1]
        # Callbacks change the functions here, which a process would not see.
        in_processes = False if callbacks else bool(python_multiprocessing) or None
        stages = _mapping.stages(
            operations, inputs, outputs, _checks.workers(num_parallel_workers), in_processes
        )
        if callbacks:
            function = _callbacks.Callbacks(callbacks, self._as_mindspore)
            stages = [node("hooks", function=function, step_size=function.step_size, stages=stages)]
        step: Callable[..., Job] = functools.partial(_append_cached, stages, cache)
        if not callbacks and "torchvision" in sys.modules:
            from ._lowering.maps import LoweringMap

            step = LoweringMap(stages, in_processes, cache)
        mapped = self._derive(step, MapDataset)
        mapped.num_parallel_workers = num_parallel_workers
        mapped._form = Form.DICT if keys else self._form
        return mapped

    def _keys_from(self, operations: Any, inputs: list[str] | None, in_processes: bool) -> list[str] | None:
        """Those of the dict that a map gives for the first row. A pass will tell of any failure."""

        with contextlib.suppress(RuntimeError), _draws.set_aside():
            if not self._reads_once():
                trial = _mapping.stages(
                    operations, inputs or self.get_col_names()[:1], [_maps.KEYS], 1, in_processes
                )
                job = self._job.then(*trial, node("project", columns=[_maps.KEYS]))
                row: list[Any] = next(self._aside(job._replace(alone=True)), [None])
                keys: list[str] | None = row[0]
                return keys
        return None

    def filter(
        self,
        predicate: Callable[..., Any],
        input_columns: Columns | None = None,
        num_parallel_workers: int | None = None,
    ) -> Dataset:
        """Keep the rows for which `predicate` is true. It gets `input_columns`: by default all."""
        columns = _checks.optional_names("input_columns", input_columns)
        steps: list[Callable[..., Any]] = [_checks.function("predicate", predicate), _Truth()]
        if columns and len(columns) > 1:
            names = self.get_col_names()
            steps.insert(0, _Pick(names, columns))
        function = _maps.Map(steps).run_on(_checks.workers(num_parallel_workers))
        return self._then(
            node("filter", function=function, column=columns[0] if columns and len(columns) == 1 else None)
        )

    def cache(
        self,
        session_id: int | None = None,
        port: int | None = None,
        size: int | None = None,
        spilling: bool | None = None,
        *,
        version: str | int | None = None,
    ) -> Dataset:
        """Keep the rows so far in memory that all of the user's processes share.

        Without a `session_id` it starts a server if none runs. `size` limits its memory, in MiB.

        A `version` declares that the Python source and functions before it are not random. Changes to their
        code and to what they hold are noticed. Change it for the rest, such as the files that they open.
        """
        stage = checked(node("cache", session_id=session_id, port=port, size=size, spilling=spilling))
        return self._derive(functools.partial(_append_cache, stage, version))

    def auto_cache(
        self,
        session_id: int | None = None,
        port: int | None = None,
        size: int | None = None,
        spilling: bool | None = None,
        *,
        version: str | int | None = None,
    ) -> Dataset:
        """As cache(), but wherever it saves most work within its memory. It changes no byte.

        That may be among the steps so far or the later ones. It stays before any Python that has no version,
        from not_random() or, for the steps so far, from `version`.
        """
        stage = checked(node("cache", session_id=session_id, port=port, size=size, spilling=spilling))
        return self._derive(functools.partial(_add_auto_cache, stage, version))

    def shard(
        self,
        num_shards: int | str = "auto",
        shard_id: int | None = None,
        remainder: str = "pad",
        *,
        with_valid: bool = False,
        machine_local: bool = False,
        num_machines: int | None = None,
    ) -> Dataset:
        """Keep one rank's part.

        "auto" takes the rank from torch.distributed or JAX if one is initialised when a pass begins, and
        otherwise from the launcher. Rows that do not divide evenly are padded by wrapping round ("pad"), left
        out ("drop"), or leave the shards unequal ("exact"). `with_valid` adds the column "valid", which is
        False for padding. `machine_local` keeps each machine to the same rows in every epoch; it needs
        `num_machines` if the launcher does not tell.
        """
        if num_shards != "auto":
            count = _checks.whole("num_shards", num_shards, 1)
            rank = {"num_shards": count, "shard_id": _checks.whole("shard_id", shard_id, 0, count - 1)}
        elif shard_id is not None:
            raise ValueError("give both num_shards and shard_id, or neither")
        else:
            rank = {}
        stage = node(
            "shard",
            **rank,
            remainder=remainder,
            with_valid=_checks.flag("with_valid", with_valid) or None,
            machine_local=_checks.flag("machine_local", machine_local) or None,
            num_machines=None if num_machines is None else _checks.whole("num_machines", num_machines, 1),
        )
        return self._then(checked(stage))

    def pack(
        self,
        length: int,
        method: str = "concat",
        *,
        columns: Columns | None = None,
        pad: Mapping[str, float] | None = None,
        too_long: str = "split",
        drop_remainder: bool = False,
        window: int | None = None,
        measure: bool = False,
        within_shard: bool = False,
    ) -> Dataset:
        """Fill rows of `length` tokens with documents, and add the columns `segment_ids` and `positions`.

        "concat" joins the documents and cuts them anywhere. "best_fit" keeps each whole, choosing among
        `window` rows' worth, and pads with the values in `pad`: by default 0, and -100 for `labels`. A
        document that is longer than a row is split, or with too_long="error" refused. `columns` are packed
        side by side; by default all but text.

        Any shard deals the packed rows, so ranks get equally many, unless each packs `within_shard`. With
        `measure`, documents of unknown length are all read at the start, which gives the rows numbers.
        """
        stage = node(
            "pack",
            length=_checks.whole("length", length, 1),
            method=_checks.of_type("method", method, str),
            columns=_checks.optional_names("columns", columns),
            pad={name: {"value": _checks.number("a padding value", value)} for name, value in pad.items()}
            if pad
            else None,
            too_long=None if too_long == "split" else too_long,
            drop_remainder=_checks.flag("drop_remainder", drop_remainder) or None,
            window=_checks.optional_whole("window", window, 1),
            measure=_checks.flag("measure", measure) or None,
            within_shard=_checks.flag("within_shard", within_shard) or None,
        )
        return self._derive(functools.partial(_append_pack, checked(stage)))

    def shuffle(self, buffer_size: int | None = None, *, by: str | None = None) -> Dataset:
        """Shuffle within consecutive windows of this many rows, anew in each epoch.

        With `by`, shuffle all of them by "rows", "blocks" or "files", in place of the source's own shuffle.
        By blocks or files, `buffer_size` is about how many rows are mixed at once.
        """
        if buffer_size is None and by is None:
            raise TypeError('give a buffer_size, or shuffle all rows with by="rows", "blocks" or "files"')
        size = (
            buffer_size
            if buffer_size is None
            else _checks.whole("buffer_size", buffer_size, 2, _checks.INT32_MAX)
        )
        if by is None:
            return self._then(node("shuffle", buffer_size=size))
        stage = checked(node("shuffle", buffer_size=size, by=_checks.of_type("by", by, str)))
        return self._derive(functools.partial(_shuffle_by, stage))

    def repeat(self, count: int | None = None) -> Dataset:
        """Make each epoch this many passes, or with None or -1 an endless number."""
        if count is not None and _checks.whole("count", count, -1, _checks.INT32_MAX) == 0:
            raise ValueError("count must be 1 or more, or -1 for no end")
        stage = node("repeat", count=-1 if count is None else int(count))
        return self._derive(functools.partial(_append_repeat, stage), RepeatDataset)

    def take(self, count: int = -1) -> Dataset:
        """Keep the first items of each epoch; with -1, all."""
        if _checks.whole("count", count, -1) == 0:
            raise ValueError("count must be 1 or more, or -1 for all")
        return self._then(node("take", count=int(count)))

    def skip(self, count: int) -> Dataset:
        """Leave out the first items of each epoch."""
        return self._then(node("skip", count=_checks.whole("count", count, 0)))

    def mosaic(
        self,
        size: int | Sequence[int],
        center: Sequence[float] | None = None,
        fill_value: int | Sequence[int] | None = None,
        column: str | None = None,
    ) -> Dataset:
        """Put each image together with three others, and join their annotations, as YOLO does.

        They meet at a point that is drawn from the range `center`, as a share of the output's `size`.
        """
        numbers = {"size": size, "center": center, "fill_value": fill_value}
        listed = {key: np.asarray(value).tolist() for key, value in numbers.items()}
        return self._then(node("mosaic", **listed, column=column))

    def project(self, columns: Columns) -> Dataset:
        """Keep only these columns, in this order."""
        return self._then(node("project", columns=_checks.names("columns", columns)))

    def rename(self, input_columns: Columns, output_columns: Columns) -> Dataset:
        before, after = (
            _checks.names("input_columns", input_columns),
            _checks.names("output_columns", output_columns),
        )
        if len(before) != len(after):
            raise ValueError(f"give one new name for each column; got {before} and {after}")
        return self._then(node("rename", input_columns=before, output_columns=after))

    def nest(self, columns: Columns) -> Dataset:
        """Make each of these one nested column with its NAME_offsets, NAME_offsets2... and NAME_valid."""
        return self._then(node("nest", columns=_checks.names("columns", columns)))

    def sync_wait(
        self, condition_name: str, num_batch: int = 1, callback: Callable[[Any], None] | None = None
    ) -> Dataset:
        """Let `num_batch` batches pass, and as many again at each sync_update(). That calls `callback`."""
        if _checks.of_type("condition_name", condition_name, str) in self._conditions:
            raise RuntimeError(f"this dataset has a sync_wait() named {condition_name!r} already")
        condition = Condition(condition_name, _checks.whole("num_batch", num_batch, 1), callback)
        waiting = self._then(node("hooks", function=condition, step_size=1))
        waiting._conditions = {**self._conditions, condition_name: condition}
        return waiting

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> ConcatDataset:
        """This dataset's rows, and then the others'."""
        return ConcatDataset([self, *datasets] if isinstance(datasets, Sequence) else [self, datasets])

    __add__ = concat

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """The datasets' columns side by side, until the shortest ends."""
        return _combine("zip", [self, *datasets] if isinstance(datasets, list | tuple) else [self, datasets])

    def split(
        self, sizes: Sequence[int] | Sequence[float], randomize: bool = True, *, by: str | None = None
    ) -> tuple[SampledDataset, ...]:
        """Disjoint parts, by counts that sum to the rows or shares that sum to 1.

        They are the same in every run. With `by`, that column's value chooses each row's part: rows with one
        value stay together, and new rows move no old one. A generator's rows are counted now, and each part
        reads them all.
        """
        are_counts = all(isinstance(size, int | np.integer) for size in sizes)
        numbers = [_checks.number("sizes", size) for size in sizes]
        if (
            not numbers
            or min(numbers) <= 0
            or not (are_counts or math.isclose(sum(numbers), 1, abs_tol=1e-5))
        ):
            raise ValueError(f"sizes must be counts, or shares that sum to 1, all above 0; got {sizes!r}")
        if "shard" in self._job.head or self._job.parameters("shard", "distributed_sampler"):
            raise RuntimeError("a dataset cannot be split after sharding; split first")
        options = {
            "sizes": numbers,
            "randomize": _checks.flag("randomize", randomize),
            "seed": config._now().seed,
            "by": None if by is None else _checks.of_type("by", by, str),
        }
        if by is None and _job.has_generator(self._job):
            options["rows"] = self._length()
        steps = (
            functools.partial(_append_split, node("split", part=part, **options))
            for part in range(len(numbers))
        )
        parts = tuple(SampledDataset(self._derive(step), pads_shards=True) for step in steps)
        _runner.describe(parts[0]._job._replace(alone=True))
        return parts

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        return _checks.of_type(
            "the result of apply_func", _checks.function("apply_func", apply_func)(self), Dataset
        )

    def flat_map(self, func: Callable[..., Dataset], num_parallel_workers: int | None = None) -> Dataset:
        """The rows of the datasets that `func` makes, one from each row's columns.

        It is called on the first row now. Several of the datasets are made and read at once, unless
        `num_parallel_workers` is 1.
        """
        function = _regroups.Regrouping(_regroups.FlatMap, _checks.function("func", func))
        in_turn = _checks.workers(num_parallel_workers) == 1 or None
        for row in self._aside(self._job._replace(alone=True)):
            made = _runner.describe(
                _regroups.job_of(func(*builtins.map(_arrays.to_argument, row)))._replace(alone=True)
            )
            columns = [column["name"] for column in made["columns"]]
            stage = node("flat_map", function=function, output_columns=columns, in_turn=in_turn)
            return self._then(stage, *_regroups.nestings(made))
        raise RuntimeError("flat_map needs at least one row")

    def to_torch(
        self,
        device: Any = None,
        pin_memory: bool = False,
        as_dict: bool | None = None,
        *,
        on_device: Sequence[Op] | Op | Mapping[str, Sequence[Op] | Op] | None = None,
    ) -> TorchLoader:
        """A stand-in for a DataLoader, with this dataset's loop, length and state. `label` is int64.

        A batch is a dict if the rows were, or with `as_dict`, and otherwise a list.

        With a CUDA `device`, the next batches are copied there while the current one is in use. `pin_memory`
        is for loops that move the batches themselves. `on_device` holds ops to run after the copy, so that
        uint8 travels: ToTensor, Normalize, Rescale, HWC2CHW and TypeCast, for the first column or by column.
        """
        from ._torch import TorchLoader

        return TorchLoader(self, device, pin_memory, as_dict, on_device)

    def to_jax(self, sharding: Any = None, as_dict: bool | None = None) -> JaxLoader:
        """The same with JAX's arrays, on the default device or spread by `sharding`."""
        from ._jax import JaxLoader

        return JaxLoader(self, sharding, as_dict)

    def _unbatched(self, whole: bool) -> Dataset:
        """Its rows; if `whole`, those of all ranks."""
        job = self._job
        stages = tuple(
            stage
            for stage in job.stages[: _dealing.first_batch(job)]
            if not (whole and _dealing.deals(stage))
        )
        return (_AllRows if whole else Dataset)(
            job._replace(
                head={key: value for key, value in job.head.items() if not whole or key != "shard"},
                stages=stages,
            )
        )


class _AllRows(Dataset, Indexable):
    """A loader's `dataset`."""


class SampledDataset(Dataset):
    """What concat() and split() give. Like a source, it can take a sampler."""

    def __init__(self, rows: Dataset, pads_shards: bool) -> None:
        super().__init__(rows._job, rows, _append)
        self._pads_shards = pads_shards

    def use_sampler(self, sampler: samplers.Sampler) -> None:
        """Replace the sampler, in this dataset and those made from it.

        As in MindSpore, a concat's shards are not padded, since a PaddedDataset is there for that.
        """
        if isinstance(sampler, samplers.DistributedSampler) and not self._pads_shards:
            self._step = functools.partial(_deal_unpadded, sampler)
        else:
            self._step = functools.partial(samplers._apply, sampler)
        self._built_on = None
        self._built = self._job


class ConcatDataset(SampledDataset):
    def __init__(self, datasets: Sequence[Dataset]) -> None:
        super().__init__(_combine("concat", datasets), pads_shards=False)
        self.children = list(datasets)


# Scripts tell the last step of a pipeline by these.
class BatchDataset(Dataset): ...


class FilterDataset(Dataset): ...


class MapDataset(Dataset): ...


class RepeatDataset(Dataset): ...


class ShuffleDataset(Dataset): ...


class ZipDataset(Dataset): ...


_KINDS: dict[str, type[Dataset]] = {
    "batch": BatchDataset,
    "function_batch": BatchDataset,
    "filter": FilterDataset,
    "shuffle": ShuffleDataset,
}


class _Pick:
    is_helper = True

    def __init__(self, names: list[str], picked: list[str]) -> None:
        self._slots = _checks.slots(names, picked)

    def __call__(self, *columns: Any) -> tuple[Any, ...]:
        return tuple(columns[slot] for slot in self._slots)


def _combine(name: str, datasets: Sequence[Any], **parameters: Any) -> Dataset:
    jobs = [_checks.of_type("each of datasets", dataset, Dataset)._job for dataset in datasets]
    job = _job.combine(name, jobs)
    job.head["source"][name].update(parameters)
    combined = (ZipDataset if name == "zip" else Dataset)(job, datasets[0])
    combined._inherit(list(datasets))
    return combined


def mix(
    datasets: Sequence[Dataset], weights: Sequence[float] | None = None, num_samples: int | None = None
) -> Dataset:
    """The datasets' rows interleaved at random, in exact proportion to `weights`: by default equally.

    An epoch has `num_samples` rows, or as many as all the datasets. One that runs out starts again. If pack()
    follows, each dataset is packed by itself, and the weights count packed rows.
    """
    if not isinstance(datasets, tuple | list) or not datasets:
        raise TypeError(f"datasets must be a list of datasets, got {datasets!r}")
    if weights is not None and len(weights) != len(datasets):
        raise ValueError(f"give one weight for each of the {len(datasets)} datasets, got {len(weights)}")
    parameters = node(
        "",
        weights=None if weights is None else [_checks.number("weights", weight) for weight in weights],
        num_samples=_checks.optional_whole("num_samples", num_samples, 1),
    )
    return _combine("mix", datasets, **parameters[""])


def zip(datasets: Sequence[Dataset]) -> Dataset:
    """The datasets' columns side by side, until the shortest ends."""
    if not isinstance(datasets, tuple | list):
        raise TypeError(f"datasets must be a tuple of datasets, got {datasets!r}")
    if len(datasets) < 2:
        raise ValueError("zip needs at least two datasets")
    return _combine("zip", datasets)
