"""Accelerate makes a plain DataLoader from the parts of any that it is given. These functions keep ours.

Each stands in front of one of Accelerate's, and calls it unchanged for all other loaders.
"""

from __future__ import annotations

import functools
import inspect
import json
import types
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._consuming import Consumable
from .._torch import TorchLoader
from ._loader import DataLoader
from ._prepared_datasets import PreparedDataset, for_trainer, prepare_dataset
from ._prepared_loaders import Prepared, prepare_loader, skip_in_loader

Arguments = dict[str, Any]


def _prepare(original: Callable[..., Any], arguments: Arguments) -> Any:
    loader = arguments["dataloader"]
    if isinstance(loader, TorchLoader):
        return prepare_dataset(original, loader, arguments)
    # Such a DataLoader cannot run by itself. Hugging Face's Trainer makes one only to have it prepared.
    dataset = getattr(loader, "dataset", None)
    if isinstance(dataset, Consumable | TorchLoader) and not hasattr(dataset, "__getitem__"):
        return for_trainer(original, loader, arguments)
    return prepare_loader(original, arguments) if isinstance(loader, DataLoader) else original(**arguments)


def _skip(original: Callable[..., Any], arguments: Arguments) -> Any:
    loader, count = arguments["dataloader"], arguments.get("num_batches", 0)
    if isinstance(loader, TorchLoader):
        return PreparedDataset.skipping(loader, count)
    return (
        skip_in_loader(original, loader, count) if isinstance(loader, DataLoader) else original(**arguments)
    )


def _gather(original: Callable[..., Any], arguments: Arguments) -> Any:
    loader = arguments["self"].gradient_state.active_dataloader
    if not isinstance(loader, PreparedDataset):
        return original(**arguments)
    as_objects = arguments.get("use_gather_object", False)
    gather = functools.partial(original, arguments["self"], use_gather_object=as_objects)
    return loader.gather(arguments["input_data"], gather, as_objects)


def _state_files(folder: Any, arguments: Arguments, rank: int) -> list[tuple[Any, Path]]:
    """One for each rank, since all would write Accelerate's own file for a loader at once."""
    return [
        (loader, Path(folder, f"feedline_{number}_{rank}.json"))
        for number, loader in enumerate(arguments["dataloaders"])
        if isinstance(loader, Prepared | PreparedDataset)
    ]


def _save(original: Callable[..., Any], arguments: Arguments) -> Any:
    result = original(**arguments)
    for loader, path in _state_files(arguments["output_dir"], arguments, arguments["process_index"]):
        path.write_text(json.dumps(loader.state_dict()))
    return result


def _load(original: Callable[..., Any], arguments: Arguments) -> Any:
    """Programs load a checkpoint for its weights too, so a state that does not fit is no error."""
    result = original(**arguments)
    own, first = (
        _state_files(arguments["input_dir"], arguments, rank) for rank in (arguments["process_index"], 0)
    )
    for (loader, path), (_, first_path) in zip(own, first, strict=True):
        path = path if path.exists() else first_path
        try:
            if path.exists():
                loader.load_state_dict(json.loads(path.read_text()))
        except RuntimeError as error:
            warnings.warn(f"the place in the data was not restored from {path}: {error}", stacklevel=5)
    return result


def _relay(*values: Any, _to: Any, **named: Any) -> Any:
    return _to(*values, **named)


def _put_in_front(ours: Callable[[Callable[..., Any], Arguments], Any], theirs: Any) -> None:
    """The function itself is changed, since other modules may have imported it by name already."""
    if theirs.__code__ is _relay.__code__:  # Its package has been reloaded.
        return
    original = types.FunctionType(theirs.__code__, theirs.__globals__, None, theirs.__defaults__)
    original.__kwdefaults__ = theirs.__kwdefaults__
    functools.update_wrapper(original, theirs)
    del original.__wrapped__  # type: ignore[attr-defined]
    names = inspect.getfullargspec(original).args

    def call(*values: Any, **named: Any) -> Any:
        arguments = dict(zip(names, values, strict=False))
        is_wrong = len(values) > len(names) or arguments.keys() & named.keys()
        if is_wrong or names[0] not in arguments | named:
            return original(*values, **named)
        return ours(original, arguments | named)

    theirs.__code__, theirs.__kwdefaults__, theirs.__wrapped__ = _relay.__code__, {"_to": call}, original


def adapt(accelerate: types.ModuleType) -> None:
    pairs = [
        (_prepare, accelerate.data_loader.prepare_data_loader),
        (_skip, accelerate.data_loader.skip_first_batches),
        (_gather, accelerate.Accelerator.gather_for_metrics),
        (_save, accelerate.checkpointing.save_accelerator_state),
        (_load, accelerate.checkpointing.load_accelerator_state),
    ]
    if any(theirs.__closure__ for _, theirs in pairs):
        raise AttributeError("one of its functions has been wrapped")
    for ours, theirs in pairs:
        _put_in_front(ours, theirs)
