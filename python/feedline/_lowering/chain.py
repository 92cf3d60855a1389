"""Native stages, with the form that the image would have in Python after them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from typing import Any, NamedTuple

from .._arrays import Array
from .._job import Node, node
from .._mapping import to_pillow
from .exact import TRANSFORM_METHODS, Refusal, class_name, require


class Form(Enum):
    PILLOW = "a Pillow image"
    ARRAY = "a NumPy array"  # [H, W, C]
    PLANES = "a NumPy array with the channels first"
    TENSOR = "a tensor"
    IMAGE = "a tv_tensors.Image"


TENSORS = (Form.TENSOR, Form.IMAGE)


class Chain(NamedTuple):
    form: Form
    channels: int
    dtype: str = "uint8"
    pixels: tuple[Node, ...] = ()  # On uint8 as [H, W, C].
    values: tuple[Node, ...] = ()  # Those that follow. The first puts the channels first.

    @property
    def planar_values(self) -> tuple[Node, ...]:
        return self.values or (node("hwc2chw"),)

    @property
    def stages(self) -> tuple[Node, ...]:
        return self.pixels + (() if self.form in (Form.PILLOW, Form.ARRAY) else self.planar_values)

    @property
    def keeps_info(self) -> bool:
        """Pillow's crops, resizes and flips hand on an image's `info`. Most else makes a new image."""
        return self.form is Form.PILLOW and all(
            name.endswith(("crop", "resize", "flip")) and "padding" not in parameters
            for stage in self.pixels
            for name, parameters in stage.items()
        )

    def expect(self, *forms: Form, dtype: str | None = None) -> None:
        require(self.form in forms, f"it gets {self.form.value}")
        require(dtype in (None, self.dtype), f"it gets {self.dtype} values")

    def on_pixels(self, stage: Node) -> Chain:
        self.expect(Form.PILLOW, *TENSORS, dtype="uint8")
        require(not self.values, "it follows an erasing")
        return self._replace(pixels=(*self.pixels, stage))

    def moving(self, stage: Node) -> Chain:
        """For a stage that only moves pixels, and so may go ahead of those that map each value."""
        self.expect(Form.PILLOW, *TENSORS)
        require(not any("random_erasing" in each for each in self.values), "it follows an erasing")
        return self._replace(pixels=(*self.pixels, stage))

    def on_values(self, stage: Node, dtype: str) -> Chain:
        return self._replace(values=(*self.planar_values, stage), dtype=dtype)

    def in_form(self, array: Array) -> Any:
        """What the stages give, as the transforms would have given it."""
        if self.form not in TENSORS:
            return to_pillow(array) if self.form is Form.PILLOW else array
        import torch
        from torchvision import tv_tensors

        tensor = torch.from_numpy(array)
        return tv_tensors.Image(tensor) if self.form is Form.IMAGE else tensor


Rule = Callable[[Any, Chain], Chain]

RULES: dict[str, Rule] = {}  # By a class's name with its module.

_COMPOSE = ("torchvision.transforms.transforms.Compose", "torchvision.transforms.v2._container.Compose")


def rule(*classes: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(classes, function))
        return function

    return register


def flattened(transforms: Iterable[Any]) -> Iterator[Any]:
    for transform in transforms:
        try:
            is_sequence = class_name(transform, TRANSFORM_METHODS) in _COMPOSE
        except Refusal:
            is_sequence = False
        if is_sequence and type(transform.transforms) in (list, tuple):
            yield from flattened(transform.transforms)
        else:
            yield transform


def extended(chain: Chain, transform: Any) -> Chain:
    name = class_name(transform, TRANSFORM_METHODS)
    require(name in RULES, "there is no native step like it")
    # Whether the others keep that type depends on what they draw.
    require(chain.form is not Form.IMAGE or ".v2." in name, f"it gets {chain.form.value}, and is not of v2")
    try:
        return RULES[name](transform, chain)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Refusal(f"its attributes are not the usual ones ({error})") from None


def nested(chain: Chain, transforms: Iterable[Any]) -> Node:
    """One stage for transforms that a combinator may or may not apply."""
    inner = start = chain._replace(pixels=())
    for transform in flattened(transforms):
        try:
            inner = extended(inner, transform)
        except Refusal as refusal:
            raise Refusal(f"of the {type(transform).__name__} in it, {refusal}") from None
    require(inner._replace(pixels=()) == start, "it holds a transform that changes the image's form")
    return inner.pixels[0] if len(inner.pixels) == 1 else node("compose", stages=list(inner.pixels))
