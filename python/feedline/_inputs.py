"""A derived dataset is a generator to the library, so its state needs an account of the jobs beneath it."""

from __future__ import annotations

from typing import Any

from . import _derived
from ._job import Job
from ._passes import Passes
from ._runner import State

Input = dict[str, Any]


def inputs_of(job: Job) -> list[Input]:
    source = _derived.source_of(job)
    if not source or not isinstance(source.rows, _derived.Derivation):
        return []
    size = getattr(source.rows, "size", 0)
    inputs = []
    for inner in source.rows.jobs:
        state = Passes(quiet=True).state(inner)
        sizes = [state["batch_size"], -1 if callable(size) else size]
        inputs.append({"stage": source.name, "job": state["job"], "shards": state["shards"], "sizes": sizes})
        inputs += inputs_of(inner)
    return inputs


def check_inputs(state: State, inputs: list[Input]) -> None:
    """By the library's rules for a stage that is read in sequence."""
    try:
        saved = [(each["job"], each["shards"], each["sizes"]) for each in state.get("inputs", ())]
        has_moved = any(state.get("progress", ()))
    except (KeyError, TypeError):
        raise RuntimeError("the saved state is damaged") from None
    if [job for job, _, _ in saved] != [each["job"] for each in inputs]:
        raise RuntimeError(
            "the state was saved from another job or other files; restore those, or start afresh"
        )
    for (_, shards, _), now in zip(saved, inputs, strict=True):
        if has_moved and shards != now["shards"]:
            raise RuntimeError(
                f"the state was saved with {shards} shards and this job has {now['shards']}, but its stage "
                f"'{now['stage']}' keeps an epoch on the ranks that began it; resume on {shards}, or from a "
                "state saved between epochs"
            )
    if has_moved and [sizes for _, _, sizes in saved] != [each["sizes"] for each in inputs]:
        raise RuntimeError("the state was saved from another job, with another batch_size")
