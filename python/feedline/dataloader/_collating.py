"""Rows as a batch: NumPy's arrays, or MindSpore's tensors in a program that has imported it."""

from __future__ import annotations

import contextlib
import copy
import sys
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from .. import _arrays


def _is_container(value: Any) -> bool:
    return isinstance(value, Mapping | Sequence) and not isinstance(value, str | bytes)


def _rebuilt(model: Any, make: Callable[[Any], Any]) -> Any:
    """One like `model`, with what `make` gives for each key or index. A plain tuple becomes a list."""
    if isinstance(model, Mapping):
        members = {key: make(key) for key in model}
        if isinstance(model, MutableMapping):
            other = copy.copy(model)
            other.update(members)
            return other
        return _of_its_type(model, members)
    items = list(map(make, range(len(model))))
    if isinstance(model, tuple):
        return type(model)(*items) if hasattr(model, "_fields") else items
    return _of_its_type(model, items)


def _of_its_type(model: Any, plain: Any) -> Any:
    with contextlib.suppress(TypeError):  # As of a range.
        return type(model)(plain)
    return plain


def stacked(batch: Sequence[Any]) -> Any:
    """default_collate() without MindSpore, whose tensors do not go through shared memory."""
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if _is_container(first):
        if any(len(row) != len(first) for row in batch):
            raise RuntimeError(
                f"the rows of a batch must be equally long, got {sorted(set(map(len, batch)))}"
            )
        gather = list if isinstance(first, Mapping) else tuple  # Text comes in that, as in MindSpore.
        return _rebuilt(first, lambda key: stacked(gather(row[key] for row in batch)))
    if isinstance(first, int | float | np.number | np.bool_):
        return np.array(batch)
    if hasattr(first, "asnumpy") or _arrays.holds_numbers(first):
        return np.stack(list(map(_arrays.to_array, batch)))
    kind = f"arrays of {first.dtype}" if isinstance(first, np.ndarray) else type(first).__name__
    raise TypeError(
        f"default_collate takes arrays, numbers, text and their containers, got {kind}; give a collate_fn"
    )


def default_convert(data: Any) -> Any:
    """With a tensor for each NumPy array or scalar of numbers. It shares an array's memory."""
    if _is_container(data):
        return _rebuilt(data, lambda key: default_convert(data[key]))
    is_numbers = _arrays.holds_numbers(data) or getattr(getattr(data, "dtype", 0), "name", "") == "bfloat16"
    if "mindspore" not in sys.modules or not isinstance(data, np.ndarray | np.generic) or not is_numbers:
        return data
    return sys.modules["mindspore"].Tensor.from_numpy(np.asarray(data))


def as_tensors(batch: Any) -> Any:
    """Of what stacked() gives, whose batches of text stay as they are."""
    if not _is_container(batch):
        return default_convert(batch)
    is_text = isinstance(batch, list | tuple) and batch and isinstance(batch[0], str | bytes)
    return batch if is_text else _rebuilt(batch, lambda key: as_tensors(batch[key]))


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack the rows' numbers, and keep their dicts, lists and named tuples. Text is left as it is."""
    return as_tensors(stacked(batch))
