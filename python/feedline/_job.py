"""A job under construction, and its text. Python functions stand in it as Function objects."""

from __future__ import annotations

import copy
import json
import operator
import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from . import _checks, _native, _urls, config
from ._functions import Function, Host, Identity, NativeHost
from ._gate import Gate
from ._listed import snapshots_in
from ._numbers import Numbers
from ._ranks import engine_rank
from ._workers.hosting import ProcessHost

if TYPE_CHECKING:
    from ._watch import Pace

Node = dict[str, dict[str, Any]]  # One name, with its parameters.

_ON_ERROR = ("raise", "replace", "skip")


def node(name: str, /, **parameters: Any) -> Node:
    return {name: {key: value for key, value in parameters.items() if value is not None}}


def name_of(stage: Node) -> str:
    return next(iter(stage))


class Standin(dict[str, dict[str, Any]]):
    """A stage that was lowered or corrected, with those that it stands for, for _old_states.py."""

    def __init__(self, stage: Node, written: list[Node]) -> None:
        super().__init__(stage)
        self.written = written


class File(NamedTuple):
    """While a loaded job is unchanged its own text is run, so that messages give its lines."""

    path: str
    text: str | None
    overrides: list[tuple[str, bytes]]
    document: dict[str, Any]

    def open(self) -> _native.Job:
        job = _native.Job(self.text, self.path)
        for key, value in self.overrides:
            job.set(key, value)
        return job


class Message(NamedTuple):
    text: str
    token: int
    is_bad_row: bool


class Supply(Protocol):
    """Gets an iterator's rows from other processes."""

    def begin(self) -> None:
        """Before each pass."""

    def next(self, iterator: _native.Iterator, milliseconds: int) -> tuple[_native.Column, ...] | None: ...


class Helpers(Protocol):
    def supply(self, job: Job, opened: Opened) -> Supply: ...


class Job(NamedTuple):
    head: dict[str, Any]  # Every key but `stages`.
    stages: tuple[Node, ...] = ()
    file: File | None = None
    caches: tuple[Callable[[int], None], ...] = ()  # Each is told the cache's id when a pass begins.
    alone: bool = False  # Only asked about its columns, which are the same for any number of ranks.
    is_eager: bool = False  # An op called on arrays, which no worker process is worth starting for.
    evened_by: str = ""  # The argument, where MindSpore's default leaves its shards unequal.
    helpers: Helpers | None = None  # They compute its rows.
    # In a job that another process has sent:
    settings: config._Settings | None = None  # The sender's.
    titles: tuple[str, ...] = ()  # Of its functions there, since a class may arrive under another name.
    part: str = ""  # Of the output, if it is to write only that.
    brief: str = ""  # If it is one of the sender's helpers.

    def then(self, *stages: Node) -> Job:
        return self._replace(stages=self.stages + stages)

    def parameters(self, *names: str) -> list[dict[str, Any]]:
        return [stage[name] for stage in self.stages for name in names if name in stage]

    def nested(self) -> dict[str, Any]:
        document = {**self.head, "stages": list(self.stages)} if self.stages else dict(self.head)
        document.pop("seed", None)
        document.pop("engine_seed", None)
        return document

    def document(self) -> dict[str, Any]:
        """With the process's settings, where the job has none of its own."""
        settings = self.settings or config._now()
        document: dict[str, Any] = {}
        seed = self.head.get("seed", settings.seed)
        if seed is not None:
            document["seed"] = seed
        engine_seed = self.head.get("engine_seed", None if "seed" in self.head else settings.engine_seed)
        if engine_seed:
            document["engine_seed"] = engine_seed
        if settings.errors:
            document["on_error"] = _ON_ERROR[settings.errors]
        return {**document, **self.nested()}


def repeats(stages: Any) -> int:
    """How many epochs pass beneath these stages in one of theirs.

    The library numbers an endless repeat's so.
    """
    product = 1
    for stage in stages:
        if "repeat" in stage:
            count = stage["repeat"].get("count", -1)
            product *= count if count > 0 else 2**32
    return product


def nodes_in(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The job, for its own keys, and each stage, at any depth."""
    yield from (document, *document.get("stages", ()))
    (parameters,) = document["source"].values()
    for inner in parameters.get("jobs", ()):
        yield from nodes_in(inner)


class Combined(dict[str, Any]):
    """The parameters of a zip or concat. A concat of concats is one, however long the chain of `+` is."""

    joins: tuple[tuple[int, int], ...]  # The run of jobs that each call joined, for _old_states.py.


def combine(name: str, jobs: list[Job]) -> Job:
    parts: list[dict[str, Any]] = []
    joins: list[tuple[int, int]] = []
    for part in map(Job.nested, jobs):
        auto = {"cache": part["cache"]} if "cache" in part else {}
        inner = part["source"].get("concat") if name == "concat" and len(part) == 1 + len(auto) else None
        if isinstance(inner, Combined):
            joins += [(len(parts) + first, len(parts) + end) for first, end in inner.joins]
        parts += [auto | each for each in inner["jobs"]] if isinstance(inner, Combined) else [part]
    source = Combined(jobs=parts)
    source.joins = (*joins, (0, len(parts)))
    # Only a loaded job has a seed of its own. The first holds for the whole.
    seed = next(({"seed": job.head["seed"]} for job in jobs if "seed" in job.head), {})
    helpers = next((job.helpers for job in jobs if job.helpers), None)
    return Job(
        {**seed, "source": {name: source}}, caches=sum((job.caches for job in jobs), ()), helpers=helpers
    )


def functions_in(value: Any, passes: int = 1) -> Iterator[tuple[Function, int]]:
    """Each function, with the passes that its job makes in an epoch of the whole."""
    if isinstance(value, Function):
        yield value, passes
    elif isinstance(value, dict):
        passes *= repeats(value["stages"]) if "source" in value and "stages" in value else 1
        for child in value.values():
            yield from functions_in(child, passes)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for child in value:
            yield from functions_in(child, passes)


def with_parameters(job: Job, change: Callable[[str, dict[str, Any]], dict[str, Any]]) -> Job:
    """With what `change` makes of each name and its parameters, at any depth."""

    def changed(value: Any) -> Any:
        """What does not change stays the same object."""
        if isinstance(value, list | tuple) and value and isinstance(value[0], dict):
            items = list(map(changed, value))
            return value if all(map(operator.is_, items, value)) else type(value)(items)
        if not isinstance(value, dict):
            return value
        entries = {
            key: change(key, changed(each)) if isinstance(each, dict) else changed(each)
            for key, each in value.items()
        }
        if all(map(operator.is_, entries.values(), value.values())):
            return value
        other = copy.copy(value)
        other.update(entries)
        return other

    return job._replace(head=changed(job.head), stages=changed(job.stages))


def _identified_in(value: Any) -> Iterator[Function]:
    if isinstance(value, dict) and isinstance(value.get("identity"), Identity):
        yield value["function"]
    elif isinstance(value, dict):
        for child in value.values():
            yield from _identified_in(child)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for child in value:
            yield from _identified_in(child)


def _before_caches(document: dict[str, Any]) -> set[Function]:
    """With `cache: auto`, all that it may follow."""
    found = set()
    for job in nodes_in(document) if "source" in document else ():
        stages = job.get("stages", []) if "source" in job else []
        ends = [number for number, stage in enumerate(stages) if "cache" in stage]
        if ends:
            found |= {function for function, _ in functions_in([job["source"], *stages[: ends[-1]]])}
        if "source" in job and "cache" in job:
            found.update(_identified_in(job))
    return found


def has_generator(job: Job) -> bool:
    return any("generator" in each.get("source", ()) for each in nodes_in(job.nested()))


def has_shard(job: Job) -> bool:
    return any("shard" in each or "distributed_sampler" in each for each in nodes_in(job.nested()))


class Opened:
    """A job in the library's hands, with a host for each of its functions."""

    def __init__(self, job: Job, epoch: int | None = None, earlier: Opened | None = None) -> None:
        """With an `epoch`, it is about to run from there. `earlier` has been prepared for that already."""
        document = job.document()
        self.failures: dict[int, BaseException] = {}
        self.hosts: dict[Function, Host] = {}
        self._names: dict[
            Function, list[str]
        ] = {}  # Of its hosts, for the uses that are still to be written.
        self._arrays: dict[str, Numbers] = {}
        self._identities: dict[Identity, str] = {}
        self._identity_seconds = 0.0
        self.gate = Gate()
        cached = {function for function in _before_caches(document) if function.code is not None}
        # While those are watched on threads, no other function may draw.
        watches_all = any(not function.in_processes for function in cached)
        for number, (function, passes) in enumerate(functions_in(document)):
            if function in self.hosts and not self.hosts[function].keeps_place:
                continue
            namesakes = sum(other.name == function.name for other in self.hosts)
            title = job.titles[number] if job.titles else function.title
            name = f"{title} #{namesakes + 1}" if namesakes else title
            is_apart = function.in_processes and not job.is_eager
            host = (
                ProcessHost(function, name, passes, self.failures)
                if is_apart
                else function.host(name, passes, self.failures)
            )
            host.join(function, function in cached)
            is_seeded = function.is_seeded and not function.is_data
            if not is_apart and (is_seeded or (watches_all and function.code is not None)):
                self.gate.admit(host, is_seeded)
            host.skips = document.get("on_error", "raise") != "raise"
            self.hosts[copy.copy(function) if function in self.hosts else function] = host
            self._names.setdefault(function, []).append(name)
            if earlier:
                host.take_over(earlier.hosts[function])
            else:
                host.prepare(epoch)
        written = {key: value for key, value in document.items() if key != "engine_seed"}
        if job.file and job.file.document in (document, written):
            self.native = job.file.open()
            self.native.set("engine_seed", b"%d" % document.get("engine_seed", 0))
        else:
            self.native = _native.Job(json.dumps(document, ensure_ascii=False, default=self._write), "")
        for identity, digest in self._identities.items() if epoch is not None else ():
            if identity.of in cached:
                self.hosts[identity.of].watch = identity.watch(digest)
        for host in self.hosts.values():
            self.native.add_function(host.name, host.native)
        for name, numbers in self._arrays.items():
            self.native.add_array(name, numbers.data, numbers.is_float)
        for snapshot in snapshots_in(document) if "source" in document else ():
            self.native.add_snapshot(snapshot)
        for path in (path for function in self.hosts for path in function.files()):
            self.native.add_input(os.fsencode(path))
        self.rank = (0, 1) if job.alone else engine_rank()
        if self.rank:
            self.native.set_rank(*self.rank)
        if job.helpers:
            self.native.use_helpers()
        if job.part:
            self.native.set_part(job.part)
        if job.brief:
            self.native.set_brief(job.brief)

    def more_workers(self) -> int:
        """Threads beyond the usual ones: one to wait for each process, and enough for any step's calls."""
        steps = [(function, host) for function, host in self.hosts.items() if not host.keeps_place]
        apart = sum(function.workers or 0 for function, host in steps if isinstance(host, ProcessHost))
        on_threads = [(function.workers or 1) - 1 for function, _ in steps if not function.in_processes]
        return min(apart + max(on_threads, default=0), _checks.INT32_MAX)

    def forget_identities(self) -> None:
        self._identities.clear()
        for host in self.hosts.values():
            host.watch = None

    def pace(self) -> Pace | None:
        """For changed_unseen(), if it has anything to look at."""
        if not self._identities:
            return None
        from ._watch import Pace

        return Pace(self._identity_seconds)

    def changed_unseen(self) -> Function | None:
        """One that has changed while it ran in this process. Workers keep it as it was."""
        for identity, digest in self._identities.items():
            host = self.hosts[identity.of]
            if isinstance(host, NativeHost) and identity.now() != digest:
                return identity.of
            if host.watch and not isinstance(host, ProcessHost) and host.watch.has_missed_a_change():
                return identity.of
        return None

    def changed(self) -> list[Identity]:
        """Those of the cached functions that now see something else."""
        for identity, digest in self._identities.items():
            identity.changes = 0 if identity.now() == digest else identity.changes + 1
        return [identity for identity in self._identities if identity.changes]

    def _write(self, value: Any) -> Any:
        """Numbers and a Function stand for their names, and a Length for the length that its host found."""
        if isinstance(value, Identity):
            if value not in self._identities:
                began = time.monotonic()
                self._identities[value] = value.now()
                self._identity_seconds += time.monotonic() - began
            return self._identities[value]
        if isinstance(value, Numbers):
            self._arrays[value.name] = value
            return {"array": value.name}
        if isinstance(value, Function):
            return self._names[value].pop(0) if self.hosts[value].keeps_place else self.hosts[value].name
        return self.hosts[value.of].length


def check(part: dict[str, Any]) -> None:
    """Raise ValueError for what the library refuses in this part of a job, whatever the rows."""
    try:
        Opened(Job(part)).native.check()
    except RuntimeError as error:
        raise ValueError(str(error)) from None


def checked(stage: Node) -> Node:
    check({"stages": [stage]})
    return stage


def as_json(text: str) -> str:
    return _native.Job(text, "").to_json()


def to_yaml(document: dict[str, Any], write_function: Any, most_numbers: int | None = None) -> str:
    """A line for each key and stage. JSON is YAML's flow style."""

    def write(value: Any) -> Any:
        return value.values[:most_numbers].tolist() if isinstance(value, Numbers) else write_function(value)

    def flow(value: Any) -> str:
        return _urls.public_json(json.dumps(value, ensure_ascii=False, default=write))

    def named(stage: Node) -> str:
        name = name_of(stage)
        return f"{name}: {flow(stage[name])}" if stage[name] else name

    lines = []
    for key, value in document.items():
        if key == "stages":
            lines += ["stages:", *(f"  - {named(stage)}" for stage in value)]
        elif key == "source":
            lines += ["source:", f"  {named(value)}"]
        else:
            lines.append(
                f"{key}: {flow(value)}"
                if value != {}
                else f"{key}: {'auto' if key in ('shard', 'cache') else 'true'}"
            )
    return "\n".join(lines) + "\n"
