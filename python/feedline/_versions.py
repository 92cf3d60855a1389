"""What lets a cache, or a save that goes on, trust the rows of Python's functions and arrays."""

from __future__ import annotations

import functools
from typing import Any

from ._functions import Function, Identity
from ._job import Job, with_parameters


def _identified(version: Any, for_cache: bool, name: str, parameters: dict[str, Any]) -> dict[str, Any]:
    function = parameters.get("function")
    if name not in ("call", "function_source") or not isinstance(function, Function):
        return parameters
    if for_cache and (objection := function.objection_to_cache()):
        raise RuntimeError(f"a cache cannot follow {function.title}, which {objection}")
    is_trusted = version is not None or function.has_version() or (for_cache and function.is_data)
    return {**parameters, "identity": Identity(function, version)} if is_trusted else parameters


def for_cache(job: Job, version: str | int | None = None) -> Job:
    """`version` stands for that of every function so far. The library refuses those that have none."""
    return with_parameters(job, functools.partial(_identified, version, True))


def for_auto_cache(job: Job, version: str | int | None = None) -> Job:
    """As for_cache(), if the job has `cache: auto`. That stops short of what it cannot follow."""

    def change(name: str, parameters: dict[str, Any]) -> dict[str, Any]:
        function = parameters.get("function")
        if not isinstance(function, Function) or function.objection_to_cache():
            return parameters
        if "identity" in parameters and version is None:
            return parameters
        identified = _identified(version, True, name, parameters)
        return {**identified, "in_memory": True} if function.is_in_memory else identified

    return with_parameters(job, change) if "cache" in job.head else job


def for_output(job: Job) -> Job:
    def change(name: str, parameters: dict[str, Any]) -> dict[str, Any]:
        return parameters if "identity" in parameters else _identified(None, False, name, parameters)

    return with_parameters(job, change)
