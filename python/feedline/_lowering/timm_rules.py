"""The transforms of timm's create_transform as stages."""

from __future__ import annotations

import math
from typing import Any

from .._job import Node, node
from .arguments import chance, colour, filter_name, span, whole
from .chain import Chain, Form, nested, rule
from .exact import function_name, require
from .torchvision_rules import by_chance, pil_to_tensor, resized_crop, to_tensor

TRANSFORMS = "timm.data.transforms."
POLICIES = "timm.data.auto_augment"


@rule(TRANSFORMS + "MaybeToTensor")
def _maybe_to_tensor(transform: Any, chain: Chain) -> Chain:
    return chain if chain.form is Form.TENSOR else to_tensor(transform, chain)


@rule(TRANSFORMS + "MaybePILToTensor")
def _maybe_pil_to_tensor(transform: Any, chain: Chain) -> Chain:
    return chain if chain.form is Form.TENSOR else pil_to_tensor(transform, chain)


@rule(TRANSFORMS + "ToNumpy")
def _to_numpy(transform: Any, chain: Chain) -> Chain:
    chain.expect(Form.PILLOW)
    return chain._replace(form=Form.PLANES)


def _filter_names(interpolation: Any) -> list[str]:
    return list(
        map(filter_name, interpolation if isinstance(interpolation, list | tuple) else [interpolation])
    )


@rule(TRANSFORMS + "RandomResizedCropAndInterpolation")
def _random_resized_crop(transform: Any, chain: Chain) -> Chain:
    chain.expect(Form.PILLOW)
    stages = [
        resized_crop(
            transform.size, transform.scale, span(transform.ratio), interpolation=name, antialias=True
        )
        for name in _filter_names(transform.interpolation)
    ]
    return chain.on_pixels(stages[0] if len(stages) == 1 else node("random_choice", stages=stages))


@rule("timm.data.random_erasing.RandomErasing")
def _erasing(transform: Any, chain: Chain) -> Chain:
    chain.expect(Form.TENSOR, dtype="float32")
    require(transform.per_pixel or not transform.rand_color, "it paints in one random colour")
    require(transform.min_count == transform.max_count == 1, "it erases several rectangles")
    require(str(transform.device) == "cpu", f"it draws on {transform.device}")
    stage = node(
        "random_erasing",
        prob=chance(transform.probability),
        scale=span((transform.min_area, transform.max_area)),
        ratio=[math.exp(each) for each in span(transform.log_aspect_ratio)],
        value=["random" if transform.per_pixel else "0"],
    )
    return chain.on_values(stage, chain.dtype)


_WITHOUT_LEVEL = ("auto_contrast", "equalize", "invert")

# The native moves, by the names of timm's functions.
_MOVES = {
    **{name: name for name in ("shear_x", "shear_y", "rotate", "posterize", "solarize", "solarize_add")},
    **{name: name for name in ("brightness", "color", "contrast", "sharpness")},
    **{f"translate_{axis}_rel": f"translate_{axis}" for axis in "xy"},
    **{f"translate_{axis}_abs": f"shift_{axis}" for axis in "xy"},
}


def _scale(name: str | None, hparams: dict[str, Any]) -> tuple[float, float, bool]:
    """What one of timm's functions makes of a level, as random_move's base, reach and both_ways."""
    scales = {
        "rotate": (0, 30, True),
        "shear": (0, 0.3, True),
        "translate_rel": (0, hparams.get("translate_pct", 0.45), True),
        "translate_abs": (0, hparams.get("translate_const"), True),
        "enhance": (0.1, 1.8, False),
        "enhance_increasing": (1, 0.9, True),
        "posterize": (0, 4, False),
        "posterize_increasing": (4, -4, False),
        "posterize_original": (4, 4, False),
        "solarize": (0, 256, False),
        "solarize_increasing": (256, -256, False),
        "solarize_add": (0, 110, False),
    }
    key = str(name).removeprefix("_").removesuffix("_level_to_arg")
    require(key in scales, "its levels have a scale of their own")
    base, reach, both_ways = scales[key]
    return base, float(reach), both_ways


def _move(op: Any, chain: Chain) -> Node:
    name = function_name(op.aug_fn, POLICIES)
    if name in _WITHOUT_LEVEL:
        return node(name)
    require(name in _MOVES, f"there is no native move like {op.name}")
    require(set(op.kwargs) == {"fillcolor", "resample"}, "it has arguments of its own")
    filters = _filter_names(op.kwargs["resample"])
    require(len(filters) == 1 or sorted(filters) == ["cubic", "linear"], "it draws from other filters")
    # Pillow reads one number as a packed colour.
    require(len(op.kwargs["fillcolor"]) == chain.channels, "its fill does not suit the image")
    base, reach, both_ways = _scale(function_name(op.level_fn, POLICIES), op.hparams)
    is_uniform = op.magnitude_std == math.inf
    return node(
        "random_move",
        move=_MOVES[str(name)],
        reach=reach,
        base=base,
        both_ways=both_ways,
        level=[0.0 if is_uniform else float(op.magnitude), float(op.magnitude)],
        level_std=0 if is_uniform else max(float(op.magnitude_std), 0),
        level_max=float(op.magnitude_max or 10),
        interpolation=filters[0] if len(filters) == 1 else "random",
        fill_value=colour(op.kwargs["fillcolor"], chain.channels),
    )


@rule(POLICIES + ".AugmentOp")
def _augment_op(op: Any, chain: Chain) -> Chain:
    chain.expect(Form.PILLOW)
    return chain.on_pixels(by_chance(_move(op, chain), op.prob))


@rule(POLICIES + ".RandAugment")
def _rand_augment(transform: Any, chain: Chain) -> Chain:
    require(transform.choice_weights is None, "it draws weighted moves without replacement")
    stage = node("random_choice", stages=[nested(chain, [op]) for op in transform.ops])
    for _ in range(whole(transform.num_layers)):
        chain = chain.on_pixels(stage)
    return chain


@rule(POLICIES + ".AutoAugment")
def _auto_augment(transform: Any, chain: Chain) -> Chain:
    return chain.on_pixels(node("random_choice", stages=[nested(chain, ops) for ops in transform.policy]))
