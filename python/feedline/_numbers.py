"""A list of numbers in a job, which reaches the library as an array and not as text."""

from __future__ import annotations

import numpy as np

from ._arrays import Array


class Numbers:
    def __init__(self, values: Array, is_float: bool, owner: str) -> None:
        """`owner` is the class of the sampler that has them."""
        self.data = values.astype(np.float64 if is_float else np.int64, copy=False).tobytes()
        self.is_float = is_float
        self.owner = owner
        self.given_type = values.dtype

    @property
    def values(self) -> Array:
        return np.frombuffer(self.data, np.float64 if self.is_float else np.int64)

    @property
    def name(self) -> str:
        """It tells lists apart. Bytes keep their hash, so comparing two jobs does not read them again."""
        return f"{self.owner} {hash(self.data):x}"
