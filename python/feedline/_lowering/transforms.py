"""Dividing a list of transforms into a native start and the rest."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from .._job import Job, Opened, node
from .._rows import Rows
from . import timm_rules, torchvision_rules  # noqa: F401  They fill in the rules.
from .chain import Chain, extended, flattened
from .exact import Refusal


class Division(NamedTuple):
    chain: Chain
    native: list[Any]  # The transforms that it stands for.
    rest: list[Any]
    reason: str  # Why the first of the rest is not native.

    def apply_rest(self, image: Any) -> Any:
        for transform in self.rest:
            image = transform(image)
        return image


@lru_cache(maxsize=256)
def _objection(stages: str, channels: int) -> str:
    """What the library has against these stages, whatever the image."""
    source = node("function_source", function=Rows([[0]]), columns=["image"], rows=1)
    decode = node("decode", mode="gray" if channels == 1 else "rgb")
    try:
        Opened(Job({"source": source}, (decode, *json.loads(stages)), alone=True)).native.describe()
    except RuntimeError as error:
        return str(error)
    return ""


def divide(start: Chain, transforms: Iterable[Any]) -> Division:
    steps, chain = list(flattened(transforms)), start
    for number, transform in enumerate(steps):
        try:
            longer = extended(chain, transform)
            reason = _objection(json.dumps(longer.stages), start.channels)
        except Refusal as refusal:
            reason = str(refusal)
        if reason:
            return Division(chain, steps[:number], steps[number:], reason)
        chain = longer
    return Division(chain, steps, [], "")
