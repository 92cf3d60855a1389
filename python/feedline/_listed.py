"""A source's parameters, with the files that it first listed. All datasets made from it have those rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from . import _native


class Listed(dict[str, Any]):
    """It goes wherever the source does, and is written as any other dict."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        super().__init__(parameters)
        self.snapshot = _native.Snapshot()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process lists the files for itself."""
        return Listed, (dict(self),)


def with_snapshots(source: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    ((name, parameters),) = source.items()
    if "jobs" not in parameters:
        return {name: parameters if isinstance(parameters, Listed) else Listed(parameters)}
    jobs = [{**job, "source": with_snapshots(job["source"])} for job in parameters["jobs"]]
    return {name: {**parameters, "jobs": jobs}}


def snapshots_in(document: dict[str, Any]) -> Iterator[_native.Snapshot]:
    """In the order that the library takes them."""
    (parameters,) = document["source"].values()
    if isinstance(parameters, dict) and "jobs" in parameters:
        for job in parameters["jobs"]:
            yield from snapshots_in(job)
    else:
        yield parameters.snapshot if isinstance(parameters, Listed) else _native.Snapshot()


def listed_in(document: dict[str, Any]) -> Iterator[Listed]:
    (parameters,) = document["source"].values()
    if isinstance(parameters, Listed):
        yield parameters
    elif isinstance(parameters, dict):
        for job in parameters.get("jobs", ()):
            yield from listed_in(job)
