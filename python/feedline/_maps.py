"""Users' functions in map() and filter()."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _albumentations, _arrays, _structures
from ._functions import Function, Host, as_tuple, declares_version, name_of, title_of, wants_rng
from ._objects import Whole

KEYS = "keys of the dict"  # As a map's one output, it asks what columns the function's dict would become.


class Map(Function):
    """Callables in a row. What one gives the next gets as it is, so Pillow images can pass between them.

    `outputs` are the names that the user has given to their results.
    """

    def __init__(
        self,
        callables: Sequence[Callable[..., Any]],
        columns: Sequence[str] = (),
        outputs: Sequence[str] = (),
    ) -> None:
        self.code = self.callables = list(callables)
        self.columns, self.outputs = list(columns), list(outputs)
        self._own = [each for each in callables if not hasattr(each, "is_helper")]
        self.name = ", ".join(map(name_of, self._own))

    @property
    def title(self) -> str:
        return ", ".join(map(title_of, self._own))

    def sees(self) -> Any:
        return self.callables, self.columns, self.outputs

    def has_version(self) -> bool:
        return all(declares_version(each) and not wants_rng(each) for each in self.callables)

    def objection_to_cache(self) -> str | None:
        if any(map(wants_rng, self.callables)):
            return "takes `rng`, so every epoch would repeat the first; move the cache before it"
        return None

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return _MapHost(self, name, failures)


def _refusing_arrays(transform: Callable[..., Any]) -> Callable[..., Any]:
    """torchvision's v2 transforms give back what they do not take for an image, and say nothing."""
    if not _ignores_arrays(transform):
        return transform

    def call(*values: Any) -> Any:
        if isinstance(values[0], np.ndarray):
            raise TypeError(
                f"torchvision's {type(transform).__name__} would leave a NumPy array as it is; put "
                "vision.ToPIL() or v2.ToImage() before it in the same map"
            )
        return transform(*values)

    return call


def _ignores_arrays(transform: Any) -> bool:
    if not type(transform).__module__.startswith("torchvision.transforms.v2."):
        return False
    if type(transform).__name__ == "Compose":
        return _ignores_arrays(transform.transforms[0])
    # One that holds other transforms may hold anything.
    takes = () if hasattr(transform, "transforms") else getattr(transform, "_transformed_types", ())
    return bool(takes) and np.ndarray not in takes and object not in takes


class _MapHost(Host):
    def __init__(self, function: Map, name: str, failures: dict[int, BaseException]) -> None:
        # Albumentations keeps each call's draws in the transform object.
        stateful = list(map(_albumentations.is_transform, function.callables))
        super().__init__(name, failures, any(stateful))
        self._columns, self._outputs = function.columns, function.outputs
        self._steps = [
            (
                _albumentations.by_keyword(each, function.columns) if by_keyword else _refusing_arrays(each),
                wants_rng(each),
            )
            for each, by_keyword in zip(function.callables, stateful, strict=True)
        ]

    def compute(self, inputs: list[Any], epoch: int, index: int, seed: int) -> Sequence[Any]:
        values: Sequence[Any] = inputs
        for rank, (step, takes_rng) in enumerate(self._steps):
            result = step(*values, rng=np.random.default_rng((seed, rank))) if takes_rng else step(*values)
            values = as_tuple(result)
        # An object that is changed stays one object.
        keeps_object = len(inputs) == 1 and not isinstance(inputs[0], np.ndarray | str)
        if self._outputs == [KEYS]:
            return (Whole(None if keeps_object else _structures.keys_of(result)),)
        if keeps_object and not self._outputs and isinstance(result, Mapping | list):
            return (result,)
        if isinstance(result, Mapping):
            return self._columns_of(result)
        if isinstance(result, list) and not (result and isinstance(result[0], Mapping)):
            return (_as_one_column(result),)
        return (_structures.given(result),) if result is None else values

    def _columns_of(self, result: Mapping[Any, Any]) -> Sequence[Any]:
        if self.as_mindspore and len(self._outputs or self._columns) <= 1:
            return (result,)
        if not self._outputs and result.keys() != set(self._columns):
            raise TypeError(
                f"it gave a dict; make columns of it with output_columns={list(result)}, or keep it whole "
                "with one other name"
            )
        return _structures.picked(result, self._outputs or self._columns, "output_columns")


def _as_one_column(values: list[Any]) -> Any:
    try:
        array = _arrays.to_array(values)
    except ValueError as error:
        error.add_note("A list is one column; give several columns as a tuple.")
        raise
    return values if array.dtype == object else array
