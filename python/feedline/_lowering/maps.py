"""The transforms in a dataset's map() as native stages."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import _mapping, _runner
from .._cache import DatasetCache, cached
from .._job import Job, Node, Standin, name_of, node
from .._rows import Rows
from .chain import Chain, Form
from .exact import library_of
from .transforms import divide


class _InForm:
    """Gives the functions that are left what the transforms would have given them."""

    is_helper, random, version = True, False, "1"

    def __init__(self, chain: Chain) -> None:
        self._chain = Chain(chain.form, chain.channels)

    def __call__(self, array: Any) -> Any:
        return self._chain.in_form(array)


class _Split(NamedTuple):
    chain: Chain
    inside: list[Any]  # What is left of a Compose. It stays one function, since its steps may pass tuples.
    after: list[Any]


def _is_candidate(function: Any) -> bool:
    """One with a version is cached on its author's word, which a random native op would not accept."""
    return library_of(function) in ("torchvision", "timm") and not hasattr(function, "version")


def _split(callables: list[Any], channels: int) -> _Split:
    chain = Chain(Form.ARRAY, channels)
    for number, function in enumerate(callables):
        if function is _mapping._first_to_pillow and chain.form in (Form.ARRAY, Form.PILLOW):
            chain = chain._replace(form=Form.PILLOW)
            continue
        if not _is_candidate(function):
            return _Split(chain, [], callables[number:])
        division = divide(chain, [function])
        if not division.native and chain.form is Form.ARRAY:
            # What takes Pillow images and no arrays can only have been meant for one.
            division = divide(chain._replace(form=Form.PILLOW), [function])
        if not division.native:
            return _Split(chain, [], callables[number:])
        chain = division.chain
        if division.rest:
            return _Split(chain, division.rest, callables[number + 1 :])
    return _Split(chain, [], [])


def _channels(job: Job, column: str | None) -> int:
    """0 unless the column is known to hold one grey or RGB uint8 image."""
    if name_of(job.head["source"]) == "stream":
        return 0
    # Those two would read rows, and change no type.
    stages = tuple(stage for stage in job.stages if name_of(stage) not in ("filter", "cache"))
    try:
        columns = _runner.describe(job._replace(stages=stages, alone=True))["columns"]
        slot = [each["name"] for each in columns].index(column) if column else 0
    except (RuntimeError, ValueError):
        return 0  # The first pass will say what is wrong.
    dtype, shape = columns[slot]["type"], columns[slot]["shape"]
    (source,) = job.head["source"].values()
    if (
        isinstance(source.get("function"), Rows)
        and all(map(_keeps_rows, stages))
        and slot < len(source["columns"])
    ):
        array = source["function"].outputs[slot][0]
        dtype, shape = array.dtype.name, array.shape[1:]
    return shape[2] if dtype == "uint8" and len(shape) == 3 and shape[2] in (1, 3) else 0


def _keeps_rows(stage: Node) -> bool:
    return name_of(stage).endswith(("shuffle", "shard", "repeat", "take", "skip", "split", "sampler"))


class LoweringMap:
    """The step from a dataset's job to its map's."""

    def __init__(self, stages: list[Node], in_processes: bool | None, cache: DatasetCache | None) -> None:
        self._stages, self._in_processes, self._cache = stages, in_processes, cache
        self._splits: list[tuple[list[Any], int, _Split]] = []

    def is_outdated(self) -> bool:
        """A transform's attributes have changed, as when images grow from epoch to epoch."""
        return any(_split(callables, channels) != split for callables, channels, split in self._splits)

    def __call__(self, job: Job) -> Job:
        self._splits = []
        stages: list[Node] = []
        for stage in self._stages:
            stages += self._lowered(stage, job.then(*stages)) or [stage]
        return cached(job.then(*stages), self._cache)

    def _lowered(self, stage: Node, before: Job) -> list[Node]:
        call = stage.get("call", {})
        columns, outputs = call.get("columns"), call.get("output_columns")
        if not call or len(columns or ()) > 1 or not any(map(_is_candidate, call["function"].callables)):
            return []
        column, callables = columns[0] if columns else None, call["function"].callables
        if not (channels := _channels(before, column)):
            return []
        self._splits.append((callables, channels, split := _split(callables, channels)))
        chain, left = split.chain, [] if split.after == [_mapping._all_to_numpy] else split.after
        if not chain.stages:
            return []
        if split.inside:
            from torchvision.transforms import Compose

            left = [Compose(split.inside), *left]
        stages = list(chain.stages)
        if not left and chain.form is Form.PILLOW and chain.channels == 1:
            stages.append(node("squeeze", axis=2))
        stages = [node(name_of(each), **each[name_of(each)], column=column) for each in stages]
        if left:
            workers, are_named = call["function"].workers, bool(call["function"].outputs)
            stages.append(
                _mapping._call(
                    [_InForm(chain), *left],
                    columns,
                    outputs or columns,
                    are_named,
                    workers,
                    self._in_processes,
                )
            )
        elif outputs:
            stages.append(node("rename", input_columns=columns, output_columns=outputs))
        return [Standin(each, [] if number else [stage]) for number, each in enumerate(stages)]
