"""Settings for every dataset of the process. They apply from a dataset's next pass."""

from __future__ import annotations

import random as _random
from collections.abc import Callable as _Callable
from enum import IntEnum as _IntEnum
from typing import NamedTuple as _NamedTuple

import numpy as _np

from . import _checks


class ErrorSamplesMode(_IntEnum):
    """What becomes of a row that cannot be read or processed."""

    RETURN = 0
    REPLACE = 1
    SKIP = 2


class _Settings(_NamedTuple):
    seed: int | None = None
    workers: int = 0
    errors: ErrorSamplesMode = ErrorSamplesMode.RETURN


_UNSET_SEED = 5489  # What MindSpore reports.
_current = _Settings()
_prefetch_size = 16


def set_seed(seed: int) -> None:
    """Decide every shuffle and random op. As in MindSpore, it also seeds `random` and NumPy."""
    global _current
    _current = _current._replace(seed=_checks.whole("seed", seed, 0, _checks.UINT32_MAX))
    _random.seed(_current.seed)
    _np.random.seed(_current.seed)


def get_seed() -> int:
    """The seed, or 5489 if none has been set. Datasets then use the seed 0."""
    return _UNSET_SEED if _current.seed is None else _current.seed


def set_num_parallel_workers(num: int) -> None:
    """Size each pipeline's one pool of threads. By default it has one for each usable CPU."""
    global _current
    _current = _current._replace(workers=_checks.whole("num", num, 1, _checks.INT32_MAX))


def get_num_parallel_workers() -> int:
    import os

    return _current.workers or len(os.sched_getaffinity(0))


def set_error_samples_mode(error_samples_mode: ErrorSamplesMode) -> None:
    """Raise an error for a bad row, or warn and replace or skip it."""
    global _current
    _current = _current._replace(
        errors=_checks.of_type("error_samples_mode", error_samples_mode, ErrorSamplesMode)
    )


def get_error_samples_mode() -> ErrorSamplesMode:
    return _current.errors


def set_prefetch_size(size: int) -> None:
    """Has no effect: prefetch is bounded in bytes."""
    global _prefetch_size
    _prefetch_size = _checks.whole("size", size, 1, _checks.INT32_MAX)


def get_prefetch_size() -> int:
    return _prefetch_size


def _idle_switch(state: bool) -> tuple[_Callable[[bool], None], _Callable[[], bool]]:
    def set_switch(enable: bool) -> None:
        """Has no effect: it tunes a part of MindSpore that feedline does without."""
        nonlocal state
        state = _checks.flag("enable", enable)

    return set_switch, lambda: state


set_auto_num_workers, get_auto_num_workers = _idle_switch(False)
set_enable_autotune, get_enable_autotune = _idle_switch(False)
set_enable_shared_mem, get_enable_shared_mem = _idle_switch(True)
set_enable_watchdog, get_enable_watchdog = _idle_switch(True)
set_numa_enable, get_numa_enable = _idle_switch(False)
