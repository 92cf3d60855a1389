"""torch's samplers, and those written like them, as a source's: their ranks, epochs and generators."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from . import _draws


def chain(sampler: Any) -> list[Any]:
    """The sampler, and those that it wraps."""
    samplers = [sampler]
    for each in samplers:
        members = getattr(each, "__dict__", {})
        inner = members.get("batch_sampler", members.get("sampler"))
        if inner is not None and not any(inner is other for other in samplers):
            samplers.append(inner)
    return samplers


def dealer(sampler: Any) -> Any:
    """The one that picks a rank's rows, or None. DistributedSampler's relatives seldom derive from it."""
    return next(
        (each for each in chain(sampler) if hasattr(each, "num_replicas") and hasattr(each, "rank")), None
    )


def set_epoch(sampler: Any, epoch: int) -> None:
    for each in chain(sampler):
        if hasattr(each, "set_epoch"):
            each.set_epoch(epoch)
            return


def _generators(sampler: Any) -> dict[str, Any]:
    torch = sys.modules.get("torch")
    if torch is None:
        return {}
    own = (getattr(each, "generator", None) for each in chain(sampler))
    generator = next((each for each in own if isinstance(each, torch.Generator)), torch.default_generator)
    return {"torch" if generator is torch.default_generator else "generator": generator}


@contextlib.contextmanager
def recording(sampler: Any) -> Iterator[dict[str, Any]]:
    """Around a pass of the sampler. The dict gets what decided its order, as plain JSON values."""
    epochs = [each.epoch for each in chain(sampler) if type(getattr(each, "epoch", None)) is int]
    record: dict[str, Any] = {"epoch": epochs[0]} if epochs else {}
    generators = _generators(sampler)
    before = {name: _draws.state_of(each) for name, each in generators.items()}
    yield record
    record |= {name: state for name, state in before.items() if state != _draws.state_of(generators[name])}


@contextlib.contextmanager
def replaying(sampler: Any, record: dict[str, Any]) -> Iterator[None]:
    """Around a pass that is to give that order again. torch's global generator stays the program's."""
    if "epoch" in record:
        set_epoch(sampler, record["epoch"])
    with _draws.set_aside() if "torch" in record else contextlib.nullcontext():
        for name, generator in _generators(sampler).items():
            if name in record:
                _draws.set_state(generator, record[name])
        yield
