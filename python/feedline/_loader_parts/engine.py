"""What differs between the engines' loaders."""

from __future__ import annotations

import random
from typing import Any

import numpy as np


class Engine:
    """A loader has one as `_engine`. A `generator` is the loader's, or None for the engine's global one."""

    global_generators: dict[str, Any] = {"numpy": np.random, "random": random}
    generator_types: tuple[type, ...] = (np.random.Generator, np.random.RandomState, random.Random)
    always_used: frozenset[str] = frozenset()  # The global generators that any pass may draw from.

    def is_iterable(self, dataset: Any) -> bool:
        raise NotImplementedError

    def gives_rows_once(self, sampler: Any) -> bool:
        """As far as this one of a chain of samplers goes."""
        raise NotImplementedError

    def draw_seed(self, generator: Any) -> int:
        raise NotImplementedError

    def checksum(self, generator: Any = None) -> int:
        raise NotImplementedError

    def initial_seed(self, generator: Any = None) -> int | None:
        """None if generators do not keep theirs."""
        return None
