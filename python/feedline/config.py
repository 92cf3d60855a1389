"""Settings for every dataset of the process. They apply from a dataset's next pass."""

from __future__ import annotations

import random as _random
import sys as _sys
from collections.abc import Callable as _Callable
from enum import IntEnum as _IntEnum
from typing import Any as _Any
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
    engine_seed: int | None = None


_current = _inherited = _Settings()
_start_method = "fork"


def _now() -> _Settings:
    settings = _with_seeds()
    return settings._replace(workers=1, errors=ErrorSamplesMode.RETURN) if _debug_mode else settings


def _with_seeds() -> _Settings:
    """With MindSpore's seed, unless feedline's own is set. MindSpore is not imported to find it."""
    if _current.seed is not None or _current.engine_seed is not None:
        return _current
    engine_seed = getattr(_sys.modules.get("mindspore.common.seed"), "get_seed", lambda: None)()
    if engine_seed is not None:
        return _current._replace(engine_seed=engine_seed)
    return _current._replace(seed=_inherited.seed, engine_seed=_inherited.engine_seed)


def _inherit(sender: _Settings) -> None:
    """A spawned process that sets no seed has its parent's, as a forked one does."""
    global _inherited
    _inherited = sender


def set_seed(seed: int) -> None:
    """Decide every shuffle and random op. As in MindSpore, it also seeds `random` and NumPy."""
    global _current
    _current = _current._replace(seed=_checks.whole("seed", seed, 0, _checks.UINT32_MAX), engine_seed=None)
    _random.seed(_current.seed)
    _np.random.seed(_current.seed)


def _set_engine_seed(seed: int) -> None:
    global _current
    if _current.seed is None:
        _current = _current._replace(engine_seed=_checks.whole("seed", seed, 0, _checks.UINT32_MAX))


def get_seed() -> int:
    """The seed in use: that of set_seed(), or else that of mindspore.set_seed(), or else 0."""
    settings = _now()
    return settings.seed or settings.engine_seed or 0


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


def set_multiprocessing_start_method(start_method: str = "fork") -> None:
    """How worker processes start. With "spawn" their code must pickle, and may use a GPU."""
    global _start_method
    if _checks.of_type("start_method", start_method, str) not in ("fork", "spawn"):
        raise ValueError(f"start_method must be 'fork' or 'spawn', got {start_method!r}")
    _start_method = start_method


def get_multiprocessing_start_method() -> str:
    return _start_method


def _idle(
    argument: str, state: _Any, check: _Callable[[str, _Any], _Any] = _checks.flag
) -> tuple[_Callable[..., None], _Callable[[], _Any]]:
    def set_value(*values: _Any, **named: _Any) -> None:
        """Has no effect: it tunes a part of MindSpore that feedline does without."""
        nonlocal state
        if not values and argument not in named:
            raise TypeError(f"the setting needs the argument {argument!r}")
        state = check(argument, values[0] if values else named[argument])

    return set_value, lambda: state


def _positive(name: str, value: _Any) -> int:
    return _checks.whole(name, value, 1, _checks.INT32_MAX)


set_auto_num_workers, get_auto_num_workers = _idle("enable", False)
set_auto_offload, get_auto_offload = _idle("offload", False)
set_autotune_interval, get_autotune_interval = _idle(
    "interval", 0, lambda name, value: _checks.whole(name, value, 0)
)
set_callback_timeout, get_callback_timeout = _idle("timeout", 60, _positive)
set_enable_autotune, get_enable_autotune = _idle("enable", False)
set_enable_shared_mem, get_enable_shared_mem = _idle("enable", True)
set_enable_watchdog, get_enable_watchdog = _idle("enable", True)
set_fast_recovery, get_fast_recovery = _idle("fast_recovery", True)
set_monitor_sampling_interval, get_monitor_sampling_interval = _idle("interval", 1000, _positive)

set_multiprocessing_timeout_interval, get_multiprocessing_timeout_interval = _idle("interval", 300, _positive)
set_numa_enable, get_numa_enable = _idle("numa_enable", False)
set_prefetch_size, get_prefetch_size = _idle("size", 16, _positive)
set_sending_batches, _ = _idle("batch_num", 0, lambda name, value: _checks.whole(name, value, 0))
_iterator_mode = {"do_copy": False, "parallel_convert": False}
_debug_mode = False


def set_iterator_mode(do_copy: bool = False, parallel_convert: bool = False) -> None:
    """Has no effect: a batch is always the caller's own."""
    _iterator_mode.update(
        do_copy=_checks.flag("do_copy", do_copy),
        parallel_convert=_checks.flag("parallel_convert", parallel_convert),
    )


def get_iterator_mode() -> dict[str, bool]:
    return dict(_iterator_mode)


def set_debug_mode(debug_mode_flag: bool, debug_hook_list: list[_Any] | None = None) -> None:
    """Run each pipeline on one thread, and raise an error for any bad row. Hooks are refused."""
    global _debug_mode
    if debug_hook_list:
        raise ValueError("feedline runs no debug hooks; put a function in map(), or transforms.Dump")
    _debug_mode = _checks.flag("debug_mode_flag", debug_mode_flag)


def get_debug_mode() -> bool:
    return _debug_mode


def load(file: str) -> None:
    """Take the settings in a JSON file of MindSpore's. Keys that it does not know are passed over."""
    _load(file, set_seed)


def _load(file: str, seed_setter: _Callable[[int], None]) -> None:
    import json

    setters: dict[str, _Callable[[_Any], None]] = {
        "seed": seed_setter,
        "numParallelWorkers": set_num_parallel_workers,
        "opConnectorSize": set_prefetch_size,
        "monitorSamplingInterval": set_monitor_sampling_interval,
        "fast_recovery": set_fast_recovery,
        "debug_mode_flag": set_debug_mode,
        "error_samples_mode": lambda mode: set_error_samples_mode(ErrorSamplesMode(mode)),
    }
    with _checks.early(), open(_checks.file("file", file), "rb") as opened:
        for key, value in json.load(opened).items():
            setters.get(key, id)(value)
