"""Where Lightning's checkpoints would put a loader in the wrong place. Other loaders are left alone."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

from torch.utils.data import IterableDataset

from .._torch import TorchLoader
from ._loader import DataLoader


def _stateful(loop: Any) -> list[Any]:
    loaders = loop._combined_loader.flattened if loop._combined_loader is not None else []
    return [each for each in loaders if hasattr(each, "state_dict") and hasattr(each, "load_state_dict")]


def _correct(loop: Any, states: list[Any]) -> None:
    """Lightning ends an epoch without reading the pass to its end, and reads ahead if there is no length."""
    for number, loader in enumerate(_stateful(loop)):
        if not isinstance(loader, DataLoader):
            continue
        if loop.epoch_loop.batch_progress.is_last_batch:
            states[number] = loader._state_between_passes()
        elif isinstance(loader.dataset, IterableDataset) and states[number]["batches"]:
            states[number]["batches"] -= len(getattr(loop._data_fetcher, "batches", ()))


def _load_what_is_left(loop: Any) -> None:
    """Lightning loads no state at an epoch's end, nor after estimated_stepping_batches has been read."""
    loaders, states = _stateful(loop), loop._combined_loader_states_to_load
    has_loaded = False
    for loader, state in zip(loaders, states, strict=True) if len(loaders) == len(states) else ():
        is_between_passes = isinstance(loader, DataLoader) and state.get("batches", 0) is None
        if is_between_passes or (loop.restarting and isinstance(loader, DataLoader | TorchLoader)):
            loader.load_state_dict(state)
            has_loaded = True
    if has_loaded:
        iter(loop._data_fetcher)


def _begin_next_epoch(loop: Any, base: Any) -> None:
    """With max_steps, Lightning would follow an epoch's end with an epoch of one batch."""
    progress, loaders = loop.epoch_progress.current, loop._combined_loader.flattened
    is_ours = all(isinstance(each, DataLoader | TorchLoader) for each in loaders)
    if is_ours and loop.restarting and progress.ready == progress.started == progress.processed > 0:
        base.restarting.fset(loop, False)  # The subclass's setter would refuse.


def adapt(fit_loop: ModuleType) -> None:
    kind = fit_loop._FitLoop
    if not hasattr(kind, "_load_combined_loader_states"):  # Before 2.2 it saves no loader's state.
        return
    save, reset, base = kind.on_save_checkpoint, kind.reset, fit_loop._Loop

    @functools.wraps(save)
    def on_save_checkpoint(loop: Any) -> Any:
        checkpoint = save(loop)
        if "combined_loader" in checkpoint:
            _correct(loop, checkpoint["combined_loader"])
        return checkpoint

    @functools.wraps(reset)
    def load_and_reset(loop: Any) -> None:
        if loop._combined_loader is not None:
            _load_what_is_left(loop)
            _begin_next_epoch(loop, base)
        reset(loop)

    kind.on_save_checkpoint, kind.reset = on_save_checkpoint, load_and_reset
