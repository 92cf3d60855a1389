"""What can be told of a loader's samplers, which are the user's own objects."""

from __future__ import annotations

from typing import Any

from .. import _torch_samplers


def _unskipped(loader: Any) -> tuple[Any, int | None]:
    sampler, count = loader.sampler if loader.batch_sampler is None else loader.batch_sampler, None
    while (type(sampler).__module__, type(sampler).__name__) == (
        "accelerate.data_loader",
        "SkipBatchSampler",
    ):
        sampler, count = sampler.batch_sampler, (count or 0) + sampler.skip_batches
    return sampler, count


def outermost(loader: Any) -> Any:
    return _unskipped(loader)[0]


def skipped(loader: Any) -> int | None:
    """By Accelerate's skip_first_batches(). Those batches must count, since seeds may go by position."""
    return _unskipped(loader)[1]


def chain(loader: Any) -> list[Any]:
    """The sampler that the loader iterates over, and those that it wraps."""
    return _torch_samplers.chain(outermost(loader))


def generators(loader: Any) -> dict[str, Any]:
    """All that its order may be drawn from, by names that hold in another process."""
    found = {"loader": loader.generator} | {
        f"sampler {depth}, {name}": value
        for depth, sampler in enumerate(reversed(chain(loader)))
        for name, value in getattr(sampler, "__dict__", {}).items()
    }
    own = {name: each for name, each in found.items() if type(each) in loader._engine.generator_types}
    shared: dict[str, Any] = loader._engine.global_generators
    return shared | {name: each for name, each in own.items() if each is not shared.get("torch")}


def with_epoch(loader: Any) -> Any:
    """The sampler that counts epochs; None if there is none."""
    return next((each for each in chain(loader) if type(getattr(each, "epoch", None)) is int), None)


def gives_rows_once(loader: Any) -> bool:
    """In a pass, over all ranks, padding aside."""
    return all(map(loader._engine.gives_rows_once, chain(loader)))
