"""Finishing an epoch that release 0.1 began with a job that is now laid out otherwise.

It nested each `+`, and lowered no transform. It ran a regroup stage, or a zip or concat of rows that come in
sequence, as a generator over other jobs, each with a seed of its own. Its states count that generator's
items, and list those jobs as "inputs". A batch_sampler's batches were a generator too, and a state's hash had
each function's version.
"""

from __future__ import annotations

import functools
import itertools
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from . import _functions
from ._batch_samplers import Picks
from ._job import Combined, Job, Node, name_of, node, with_parameters
from ._maps import Map
from ._old_samplers import with_old_samplers
from ._regroups import job_of
from ._rows import Source
from ._runner import Runner, State, column_names, rows_of

_SEQUENTIAL = {"generator", "stream", "filter", "bucket_batch_by_length"}
_GENERATORS = {"function_batch": "batch", "flat_map": "flat_map", "hooks": "map"}


class _Old(NamedTuple):
    job: Job
    depth: int = 0  # How many generators lie beneath it.
    inputs: tuple[tuple[Job, int], ...] = ()  # With the size of the batches that were made of each.

    def seeded(self, seed: int, part: int = 0) -> Job:
        return self.job._replace(head={**self.job.head, "seed": seed + (self.depth + (part << 8) << 32)})


def _old_rows(job: Job, epoch: int) -> Iterator[Any]:
    """That release had another order for compressed files."""

    def start(runner: Runner) -> None:
        state = runner.save()
        plain = {key: value for key, value in state.items() if key not in ("lanes", "deals")}
        if plain != state:
            runner.move({**plain, "as_released": True})

    return rows_of(job, epoch, start)


def _generator(
    name: str, rows: Callable[[int], Iterator[Any]], like: Job, parts: list[_Old], seed: int, size: int = 0
) -> _Old:
    function = Source(name, lambda epoch, first: itertools.islice(rows(epoch), first, None), sequential=True)
    job = Job({"source": node("generator", function=function, columns=column_names(like))})
    inputs = tuple(each for part in parts for each in ((part.seeded(seed), size), *part.inputs))
    return _Old(job, 1 + max(part.depth for part in parts), inputs)


def _combined(name: str, parts: list[_Old], seed: int) -> _Old:
    whole = Job({"source": node(name, jobs=[part.job.nested() for part in parts])})
    if all(_SEQUENTIAL.isdisjoint(map(name_of, (job.head["source"], *job.stages))) for job, _, _ in parts):
        return _Old(whole)

    def rows(epoch: int) -> Iterator[Any]:
        each = [_old_rows(part.seeded(seed, number), epoch) for number, part in enumerate(parts)]
        return (
            itertools.chain(*each) if name == "concat" else (sum(row, []) for row in zip(*each, strict=False))
        )

    return _generator(name, rows, whole, parts, seed)


def _flat_rows(job: Job, func: Callable[..., Any], epoch: int) -> Iterator[Any]:
    for number, row in enumerate(_old_rows(job, epoch)):
        yield from _old_rows(as_released(job_of(func(*row))), (epoch % 2**28 << 32) + number)


def _then(old: _Old, stage: Node, seed: int) -> _Old:
    ((name, parameters),) = stage.items()
    if name not in _GENERATORS:
        return old._replace(job=old.job.then(stage))
    before = old.seeded(seed)
    rows = functools.partial(_old_rows, before.then(stage))
    if name == "flat_map":
        rows = functools.partial(_flat_rows, before, parameters["function"].code)
    listed = old._replace(job=old.job.then(*parameters.get("stages", ())))
    size = parameters.get("batch_size", -1) if name == "function_batch" else 0
    return _generator(_GENERATORS[name], rows, before.then(stage), [listed], seed, size)


def _old(document: dict[str, Any], seed: int) -> _Old:
    head = {key: value for key, value in document.items() if key != "stages"}
    old = _Old(Job(head))
    ((name, source),) = head["source"].items()
    stages = document.get("stages", ())
    if isinstance(source.get("function"), Picks):
        old = _Old(Job({**head, "source": source["function"].as_released()}))
        stages = stages[1 + source["function"].is_dealt :]
    if isinstance(source, Combined):
        parts = {number: _old(job, seed) for number, job in enumerate(source["jobs"])}
        for first, end in source.joins:
            joined = [parts.pop(number) for number in range(first, end) if number in parts]
            parts[first] = _combined(name, joined, seed)
        old = parts[0]._replace(job=Job({**head, **parts[0].job.head}))
    stages = [each for stage in stages for each in getattr(stage, "written", [stage])]
    return functools.reduce(lambda old, stage: _then(old, stage, seed), stages, old)


def _version_of(function: Any) -> str:
    code = getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None)
    constants = [each for each in code.co_consts if isinstance(each, int | float | str)] if code else []
    digest = zlib.crc32(code.co_code + repr((constants, code.co_names)).encode()) if code else 0
    return f"{_functions.name_of(function)} {function.version} {digest:08x}"


def _with_version(name: str, parameters: dict[str, Any]) -> dict[str, Any]:
    function = parameters.get("function")
    if name != "call" or not isinstance(function, Map) or not function.has_version():
        return parameters
    return {**parameters, "version": "; ".join(map(_version_of, function.callables))}


def _as_then(name: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """Arrays were equalized as Pillow does."""
    if name == "equalize":
        return {key: value for key, value in parameters.items() if key != "as_opencv"}
    return _with_version(name, parameters)


def _converted(job: Job) -> tuple[Job, tuple[tuple[Job, int], ...]]:
    seed = job.document().get("seed", 0)
    old = _old(with_parameters(with_old_samplers(job), _as_then).nested(), seed)
    return old.seeded(seed), old.inputs


def as_released(job: Job) -> Job:
    return _converted(job)[0]


def is_released_state(job: Job, state: State) -> bool:
    """Whether that release saved it from this job."""
    old, inputs = _converted(job)
    if old.nested() == job.nested():
        return False
    try:
        now = [Runner(each, None, quiet=True).save() for each, _ in ((old, 0), *inputs)]
        saved = [(each["job"], each["shards"], each["sizes"]) for each in state.get("inputs", ())]
    except (RuntimeError, RecursionError, KeyError, TypeError):
        return False  # It could not have run the job, or written the state.
    if [each["job"] for each in now] != [state.get("job"), *(digest for digest, _, _ in saved)]:
        return False
    for each, (_, size), (_, shards, sizes) in zip(now[1:], inputs, saved, strict=True):
        if any(state.get("progress", ())) and (each["shards"], [each["batch_size"], size]) != (shards, sizes):
            raise RuntimeError(
                f"the state was saved with {shards} shards and this job has {each['shards']}, and within its "
                "epoch neither they nor a batch_size can change; resume as it was saved, or from a state "
                "saved between epochs"
            )
    return True
