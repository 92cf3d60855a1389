"""Putting feedline's names in MindSpore's modules."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
import types
from collections.abc import Callable
from typing import Any

import mindspore

from .. import config, dataloader, mindrecord, transforms, vision
from .._sources import SourceDataset
from . import borrowed

# These stay MindSpore's, and feedline's map() takes them. Its WaitedDSCallback is one.
_KEPT = {"DSCallback", "config", "vision", "transforms", "samplers"}

# MindSpore's own sources still go by these.
_SHARED_SETTINGS = {"set_seed", "set_num_parallel_workers", "set_prefetch_size"}

_UNSET_SEED = 5489  # What MindSpore's get_seed() gives then.

_ENGINE = ["datasets", "datasets_audio", "datasets_standard_format", "datasets_text", "datasets_user_defined"]
_ENGINE += ["datasets_vision", "samplers", "cache_client", "serializer_deserializer"]
_DATALOADER = ["", ".dataloader", ".dataset", ".distributed", ".sampler", "._utils.collate", "._utils.worker"]


def _public(module: Any) -> dict[str, Any]:
    return {name: getattr(module, name) for name in module.__all__}


@functools.cache
def _with_its_manners(kind: Any) -> Any:
    if not isinstance(kind, type) or not issubclass(kind, SourceDataset) or kind is SourceDataset:
        return kind
    body = {"_as_mindspore": True, "__module__": "mindspore.dataset", "__doc__": kind.__doc__}
    return type(kind.__name__, (kind,), body)


def _datasets(package: types.ModuleType) -> dict[str, Any]:
    sources = {name: borrowed.member(name) for name in mindspore.dataset.__all__ if name.endswith("Dataset")}
    names = sources | _public(package)
    return {name: _with_its_manners(each) for name, each in names.items() if name not in _KEPT}


def _for_both(theirs: Callable[..., None], ours: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(ours)
    def set_both(*args: Any, **kwargs: Any) -> None:
        ours(*args, **kwargs)
        theirs(*args, **kwargs)

    return set_both


def _get_seed() -> int:
    settings = config._now()
    return _UNSET_SEED if settings.seed is None and settings.engine_seed is None else config.get_seed()


def _settings() -> dict[str, Any]:
    theirs = vars(mindspore.dataset.config)
    ours = {name: getattr(config, name) for name in theirs["__all__"] if name in vars(config)}
    # Libraries add the rank to this seed, so it is kept out of the shards' order, as mindspore.set_seed() is.
    ours["set_seed"] = config._set_engine_seed
    # MindSpore refuses more workers than there are CPUs.
    set_workers = theirs["set_num_parallel_workers"]
    theirs = theirs | {"set_num_parallel_workers": lambda num: set_workers(min(num, os.cpu_count() or 1))}
    ours |= {name: _for_both(theirs[name], ours[name]) for name in _SHARED_SETTINGS}
    return ours | {
        "get_seed": _get_seed,
        "load": functools.partial(config._load, seed_setter=ours["set_seed"]),
    }


def _replace(name: str, members: dict[str, Any]) -> None:
    """A package only lists names, and is changed in place. A module's code needs its own, so it is copied."""
    module = importlib.import_module(name)
    if not hasattr(module, "__path__"):
        original, module = module, types.ModuleType(name)
        vars(module).update(vars(original))
        sys.modules[name] = module
        for package in (
            "",
            ".core",
            ".engine",
            ".vision",
            ".transforms",
            ".dataloader",
            ".dataloader._utils",
        ):
            names = getattr(sys.modules.get(f"mindspore.dataset{package}"), "__dict__", {})
            names.update({key: module for key, each in names.items() if each is original})
    vars(module).update({key: each for key, each in members.items() if key in vars(module)})


@functools.cache
def apply(package: types.ModuleType) -> None:
    settings = _settings() | {"ErrorSamplesMode": config.ErrorSamplesMode}
    ops = _public(vision) | _public(transforms)
    datasets = _datasets(package) | settings
    _replace("mindspore.dataset.core.config", settings)
    for name in ("", ".engine", *(f".engine.{each}" for each in _ENGINE)):
        _replace(f"mindspore.dataset{name}", datasets)
    for name in ("vision", "vision.transforms", "vision.utils", "transforms", "transforms.transforms"):
        _replace(f"mindspore.dataset.{name}", ops)
    has_loader = importlib.util.find_spec("mindspore.dataset.dataloader")  # Older releases lack it.
    for name in _DATALOADER if has_loader else ():
        _replace(f"mindspore.dataset.dataloader{name}", _public(dataloader))
    for name in ("mindspore", "mindspore.mindrecord"):
        _replace(name, _public(mindrecord))
