"""Which machine computes a row that may be cached."""

from __future__ import annotations

import functools

import numpy as np

from .._arrays import Array

SLOTS = 1 << 14


@functools.lru_cache(maxsize=4)
def _table(weights: tuple[tuple[str, int], ...]) -> Array:
    """Each slot goes to the machine that draws the least for it.

    So one that comes or goes moves only its own rows, and trainers with the same machines agree.
    """
    draws = [np.random.default_rng(int(name, 16)).exponential(1 / weight, SLOTS) for name, weight in weights]
    table: Array = np.argmin(draws, axis=0)
    return table


def by_machine(tickets: Array, weights: dict[str, int]) -> dict[str, Array]:
    """In proportion to the machines' weights. Tickets that have no home go to "", which is any."""
    if not tickets["home"].any():
        return {"": tickets}
    machines = tuple(sorted(weights.items()))
    numbers = np.where(tickets["home"], _table(machines)[tickets["home"] % SLOTS], len(machines))
    names = [*(name for name, _ in machines), ""]
    return {names[number]: tickets[numbers == number] for number in np.unique(numbers)}
