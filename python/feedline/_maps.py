"""Users' functions in map() and filter()."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._arrays import Array
from ._functions import Function, Host, as_tuple, name_of, wants_rng


def _version_of(function: Any) -> str | None:
    """Its code joins in, so that two lambdas of one version do not share a cache."""
    if getattr(function, "random", True) or not hasattr(function, "version") or wants_rng(function):
        return None
    code = getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None)
    constants = [each for each in code.co_consts if isinstance(each, int | float | str)] if code else []
    digest = zlib.crc32(code.co_code + repr((constants, code.co_names)).encode()) if code else 0
    return f"{name_of(function)} {function.version} {digest:08x}"


class Map(Function):
    """Callables in a row. What one gives the next gets as it is, so Pillow images can pass between them."""

    def __init__(
        self,
        callables: Sequence[Callable[..., Any]],
        columns: Sequence[str] = (),
    ) -> None:
        self.code = self.callables = list(callables)
        self.columns = list(columns)
        self.name = ", ".join(name_of(each) for each in callables if not hasattr(each, "is_helper"))

    def version(self) -> str | None:
        versions = [_version_of(each) for each in self.callables]
        return None if None in versions else "; ".join(map(str, versions))

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return _MapHost(self, name, failures)


def _is_albumentations(transform: Any) -> bool:
    return any(kind.__module__.startswith("albumentations.") for kind in type(transform).__mro__)


def _by_keyword(transform: Any, columns: list[str]) -> Callable[..., Any]:
    """Albumentations takes and gives its targets by name. The first is the image, whatever its column."""
    targets = ["image", *columns[1:]]

    def call(*values: Any) -> tuple[Any, ...]:
        results = transform(**dict(zip(targets, values, strict=True)))
        return tuple(results[target] for target in targets)

    return call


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
        stateful = list(map(_is_albumentations, function.callables))
        super().__init__(name, failures, any(stateful))
        self._steps = [
            (_by_keyword(each, function.columns) if by_keyword else _refusing_arrays(each), wants_rng(each))
            for each, by_keyword in zip(function.callables, stateful, strict=True)
        ]

    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any]:
        values: Sequence[Any] = inputs
        for rank, (step, takes_rng) in enumerate(self._steps):
            values = as_tuple(
                step(*values, rng=np.random.default_rng((seed, rank))) if takes_rng else step(*values)
            )
        return values
