"""Finishing an epoch that an earlier release began with a sampler of over 100,000 entries.

That release drew such a sampler's rows with NumPy, and its states count positions in that order. The library
draws another, in which the rest of the epoch would repeat some rows and lose others.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from . import config
from ._arrays import Array
from ._functions import Length
from ._job import Job, node
from ._numbers import Numbers
from .samplers import Sampler, _Drawn

_MOST_DRAWN_BY_LIBRARY = 100_000


class _DrawnByNumPy(_Drawn):
    def __init__(self, stage: str, parameters: dict[str, Any], numbers: Numbers) -> None:
        super().__init__(Sampler(), None)
        self.name = numbers.owner  # A state's hash has it.
        self._stage, self._parameters, self._numbers = stage, parameters, numbers

    def draw(self, epoch: int) -> Array:
        rng = np.random.default_rng((config._current.seed or 0, epoch))
        values, most = self._numbers.values, self._parameters.get("num_samples") or None
        if self._stage != "weighted_random_sampler":
            return (values if self._stage == "subset_sampler" else rng.permutation(values))[:most]
        weights, replacement = values.astype(self._numbers.given_type), self._parameters["replacement"]
        available = len(weights) if replacement else int(np.count_nonzero(weights))
        chances = weights / weights.sum(dtype=np.float64)
        return rng.choice(
            len(chances), min(most or available, available), replacement, chances / chances.sum()
        )


def _replaced(value: Any) -> Any:
    """What holds no such sampler stays the same object."""
    if isinstance(value, list | tuple):
        items = list(map(_replaced, value))
        return value if items == list(value) else type(value)(items)
    if not isinstance(value, dict):
        return value
    for name, parameters in value.items():
        for numbers in parameters.values() if isinstance(parameters, dict) else ():
            if isinstance(numbers, Numbers) and not 0 < len(numbers.values) <= _MOST_DRAWN_BY_LIBRARY:
                function = _DrawnByNumPy(name, parameters, numbers)
                return node("function_sampler", function=function, num_samples=Length(function))
    entries = {key: _replaced(each) for key, each in value.items()}
    if entries == value:
        return value
    changed = copy.copy(value)
    changed.update(entries)
    return changed


def with_old_samplers(job: Job) -> Job:
    """The job that it ran for this one. It is equal to it unless it has such a sampler."""
    return job._replace(head=_replaced(job.head), stages=_replaced(job.stages))
