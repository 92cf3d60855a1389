"""What can be asked of a dataset: its rows, its place, and facts about it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _arrays, _checks, _job, _runner, _saving, _versions, config
from ._arrays import Array
from ._functions import Function
from ._iterators import EpochIterator, converter
from ._job import Job
from ._passes import Pass, Passes, as_arrays
from ._ranks import engine_rank
from ._runner import State
from ._structures import Form

_USES_UP = "counting could use the generator up; pass the function that makes it"


class Consumable:
    _form = Form.NAMED
    _as_mindspore = False  # It comes from a source that was made through patch_mindspore()'s modules.

    def __init__(self) -> None:
        self._passes = Passes()
        self._facts: dict[str, Any] = {}
        self._facts_of: tuple[Job, Any] | None = None

    @property
    def _job(self) -> Job:
        raise NotImplementedError

    def _unbatched(self, whole: bool) -> Consumable:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        """A copy lists the files for itself."""
        return {**vars(self), "_facts": {}, "_facts_of": None, "_sender": (os.getpid(), config._now())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        process, settings = state.pop("_sender", (os.getpid(), None))
        if process != os.getpid():
            config._inherit(settings)
        vars(self).update(state)

    def _fact(self, name: str, find: Any) -> Any:
        """Finding one plans the job, so it is kept."""
        job, setting = self._job, (config._now(), engine_rank())
        if not self._facts_of or self._facts_of[0] is not job or self._facts_of[1] != setting:
            self._facts, self._facts_of = {}, (job, setting)
        if name not in self._facts:
            self._facts[name] = find(job)
        return self._facts[name]

    def _adopt(self, part: Any) -> None:
        """Give the functions in that part of its job its manners."""
        for function, _ in _job.functions_in(part) if self._as_mindspore else ():
            function.as_mindspore = True

    def __iter__(self) -> Iterator[Any]:
        """One epoch, as a list of NumPy arrays for each row or batch, or as what collate_fn has made.

        Each pass takes the next epoch. One look at a first item, between two passes, uses none.
        """
        if self._as_mindspore:
            return self.create_tuple_iterator(num_epochs=1)
        return Pass(self._passes, self._job, _as_whole if self._form is Form.WHOLE else as_arrays)

    def create_tuple_iterator(
        self,
        columns: str | list[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> EpochIterator[list[Any]]:
        """Lists of MindSpore's tensors, or of NumPy arrays.

        After each StopIteration it goes on with the next epoch.
        """
        convert = converter(output_numpy, self._as_mindspore)
        if columns is None:
            return EpochIterator(self._passes, self._job, lambda row, _: list(map(convert, row)), num_epochs)
        slots = _checks.slots(self.get_col_names(), _checks.names("columns", columns))
        return EpochIterator(
            self._passes, self._job, lambda row, _: [convert(row[slot]) for slot in slots], num_epochs
        )

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> EpochIterator[dict[str, Any]]:
        """As create_tuple_iterator(), with a dict by column name for each row or batch."""
        convert = converter(output_numpy, self._as_mindspore)
        return EpochIterator(
            self._passes,
            self._job,
            lambda row, runner: dict(zip(runner.native.names, map(convert, row), strict=True)),
            num_epochs,
        )

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch, from 0. A loaded state of that same epoch keeps its position."""
        self._passes.set_epoch(epoch)
        self._tell_samplers(int(epoch))

    def _tell_samplers(self, epoch: int) -> None:
        for function, _ in _job.functions_in(self._job.nested()):
            function.set_epoch(epoch)

    def state_dict(self) -> State:
        """Where the consumer stands, as plain JSON values. Prefetched batches do not count."""
        return self._passes.state(self._passes.trainers_job or self._job)

    def load_state_dict(self, state: State) -> None:
        """Make the next pass go on from there.

        A state of another pipeline or other files is a RuntimeError.
        """
        Passes.check_state(state)
        self._passes.restore(self._passes.trainers_job or self._job, state)

    def stats(self) -> dict[str, Any]:
        """The figures of `feedline run --json --profile`.

        "epochs" has each finished pass, and last the one in progress. "profile" tells where the time has gone
        and names the bottleneck; it is None before the first pass.
        """
        return self._passes.stats()

    def reset(self) -> None:
        """Does nothing, as in MindSpore."""

    def _aside(self, job: Job) -> Iterator[list[Array]]:
        """A pass that uses no epoch and leaves no trace."""
        head = _unobserved({**job.head, "stages": job.stages})
        return Pass(
            Passes(quiet=True),
            job._replace(stages=tuple(head.pop("stages")), head=head, helpers=None),
            as_arrays,
        )

    def _describe(self) -> dict[str, Any]:
        """What is the same for any number of ranks."""
        description: dict[str, Any] = self._fact(
            "plan", lambda job: _runner.describe(job._replace(alone=True))
        )
        return description

    def _reads_once(self) -> bool:
        return bool(self._generator_objects())

    def _generator_objects(self) -> list[Any]:
        document = self._job.nested()
        sources = (getattr(function, "rows", None) for function, _ in _job.functions_in(document))
        return [rows for rows in sources if getattr(rows, "reads_once", False)]

    def _count(self, job: Job) -> int:
        description = _runner.describe(job)
        length: int | None = description["batches_per_epoch"]
        if length is not None:
            return length
        if description["endless"]:
            raise TypeError("an endless dataset has no length; give repeat() a count, or end with take()")
        objects = self._generator_objects()
        if self._reads_once() and not (objects and all(rows.can_be_counted() for rows in objects)):
            raise TypeError(_USES_UP)
        return sum(1 for _ in self._aside(job))

    def _length(self) -> int:
        length: int = self._fact("length", self._count)
        return length

    def __len__(self) -> int:
        if self._as_mindspore:
            return self.get_dataset_size()
        # list() and progress bars ask unbidden, and a generator object may wait for ever.
        if self._generator_objects() and self._describe()["batches_per_epoch"] is None:
            raise TypeError(_USES_UP)
        return self._length()

    def __bool__(self) -> bool:
        return True

    def get_dataset_size(self) -> int:
        """Items in an epoch: batches after batch(), and only this shard's.

        After a filter it runs the pipeline, once. Unlike len(), it counts an endless repeat() as one pass.
        """
        if _once(self._job) == self._job or not self._describe()["endless"]:
            return self._length()
        length: int = self._fact("length of a pass", lambda job: self._count(_once(job)))
        return length

    def _first_row(self) -> list[tuple[list[int], Any]]:
        def find(job: Job) -> list[tuple[list[int], Any]]:
            return list(map(_arrays.describe, next(self._aside(job), [])))

        row: list[tuple[list[int], Any]] = self._fact("first row", find)
        return row

    def output_shapes(self, estimate: bool = False) -> list[list[Any]]:
        """The first item's shapes. With `estimate` it reads them all, and puts None where they differ."""
        shapes: list[list[Any]] = [list(shape) for shape, _ in self._first_row()]
        for row in self._aside(self._job) if _checks.flag("estimate", estimate) else ():
            others = [shape for shape, _ in map(_arrays.describe, row)]
            if list(map(len, others)) != list(map(len, shapes)):
                raise RuntimeError("the rows differ in their number of dimensions")
            shapes = [
                [size if size == other else None for size, other in zip(shape, own, strict=True)]
                for shape, own in zip(shapes, others, strict=True)
            ]
        return shapes

    def output_types(self) -> list[np.dtype[Any]]:
        types = [dtype for _, dtype in self._first_row()]
        return [np.dtype(each.type) if self._as_mindspore and each.kind in "US" else each for each in types]

    def get_col_names(self) -> list[str]:
        return [column["name"] for column in self._describe()["columns"]]

    def get_batch_size(self) -> int:
        """That of the last batch stage; 1 without one or for buckets, and -1 for a function."""
        size: int = self._describe()["batch_size"]
        return 1 if size == 0 or (size < 0 and self._job.parameters("bucket_batch_by_length")) else size

    def get_repeat_count(self) -> int:
        """That of the last repeat; 1 without one."""
        count: int = [{"count": 1}, *self._job.parameters("repeat")][-1].get("count", -1)
        return count

    @property
    def classes(self) -> list[str]:
        """The name of each label; empty if the source has none."""
        source = self._fact(
            "source", lambda job: _runner.describe(Job({"source": job.head["source"]}, alone=True))
        )
        return list(source["source"]["classes"])

    def num_classes(self) -> int | None:
        return len(self.get_class_indexing()) or None

    def get_class_indexing(self) -> dict[str, int]:
        (source,) = self._job.head["source"].values()
        given = source.get("class_indexing")
        if given and max(entry["label"] for entry in given.values()) + 1 == len(self.classes):
            return {name: entry["label"] for name, entry in given.items()}
        return {name: label for label, name in enumerate(self.classes) if name is not None}

    def save(
        self,
        file_name: str | os.PathLike[str],
        num_files: int = 1,
        file_type: str | None = None,
        *,
        force: bool = False,
        executor: Any = None,
        **options: Any,
    ) -> None:
        """Write the first epoch's rows as "tfrecord", "webdataset", "mindrecord", "tokens", "npy" or
        "image_folder".

        A name that ends in .mindrecord is written as "mindrecord" by default, and any other as "tfrecord".
        `file_name` is the start of the shards' names, or else the folder. `options` are the output's other
        parameters, such as compression="gzip". Called again after an interruption, it keeps the finished
        files. Another pipeline's files, and any from Python's functions or arrays, need `force`.

        With an `executor`, such as concurrent.futures' or feedline.ray.executor(), its tasks write the files.
        """
        if file_type is None:
            is_mindrecord = self._as_mindspore or os.fspath(file_name).endswith(".mindrecord")
            file_type = "mindrecord" if is_mindrecord else "tfrecord"
        kind = _checks.of_type("file_type", file_type, str).lower()
        has_shards = kind not in ("npy", "image_folder")
        if _checks.whole("num_files", num_files, 1) > 1 and not has_shards:
            raise ValueError(
                f"num_files is only for files of records, such as file_type='tfrecord', got {file_type!r}"
            )
        output = _job.node(
            kind,
            path=os.fspath(file_name),
            shards=int(num_files) if has_shards else None,
            force=_checks.flag("force", force),
            **options,
        )
        _job.check({"output": output})
        job = _versions.for_output(self._job)
        _saving.save(job._replace(head={**job.head, "output": output}), executor)

    def to_yaml(self) -> str:
        """The job, for `feedline run` and feedline.load(). It cannot hold Python functions or arrays."""

        def refuse(value: Any) -> None:
            function = value if isinstance(value, Function) else value.of
            raise ValueError(f"a job file cannot hold what exists only in Python: {function.name}")

        if any("arrow" in each.get("source", ()) for each in _job.nodes_in(self._job.nested())):
            raise ValueError("a job file cannot hold what exists only in Python: an Arrow table")
        return _job.to_yaml(self._job.document(), refuse)

    def __repr__(self) -> str:
        document = _by_title(self._job.document())
        plan = _job.to_yaml(document, lambda value: getattr(value, "title", "?"), 200)
        lines = [line if len(line) <= 200 else f"{line[:200]}..." for line in plan.splitlines()]
        return "\n  ".join([f"<feedline.{type(self).__name__}", *lines]) + ">"


def _as_whole(columns: Any, runner: _runner.Runner) -> Any:
    return Form.WHOLE.packed(runner.native.names, as_arrays(columns, runner))


def _by_title(value: Any) -> Any:
    """A step that is nothing but a function goes by the function's name."""
    if isinstance(value, list):
        return list(map(_by_title, value))
    if not isinstance(value, dict):
        return value
    for name in value.keys() & {"call", "function_source", "generator"}:
        if isinstance(value[name], dict) and isinstance(value[name].get("function"), Function):
            shown = {key: each for key, each in value[name].items() if key not in ("function", "identity")}
            return {value[name]["function"].title: shown}
    return {key: _by_title(each) for key, each in value.items()}


def _unobserved(document: dict[str, Any]) -> dict[str, Any]:
    """Without its dumps, callbacks and `cache: auto`, at any depth."""
    ((name, source),) = document["source"].items()
    if "jobs" in source:
        source = {**source, "jobs": list(map(_unobserved, source["jobs"]))}
    stages = [
        each for stage in document.get("stages", ()) for each in stage.get("hooks", {}).get("stages", [stage])
    ]
    return {
        **{key: value for key, value in document.items() if key != "cache"},
        "source": {name: source},
        "stages": [stage for stage in stages if "dump" not in stage],
    }


def _once(job: Job) -> Job:
    return job._replace(
        stages=tuple(
            stage for stage in job.stages if "repeat" not in stage or stage["repeat"].get("count", -1) > 0
        )
    )
