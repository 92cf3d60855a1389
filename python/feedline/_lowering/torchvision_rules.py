"""torchvision's transforms, of v1 and v2, as stages."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .._job import Node, node
from .arguments import chance, colour, filter_name, floats, pair, span, whole, wholes
from .chain import TENSORS, Chain, Form, nested, rule
from .exact import require

V1 = "torchvision.transforms.transforms."
V2 = "torchvision.transforms.v2."


def _both(module: str, name: str) -> tuple[str, str]:
    return V1 + name, f"{V2}{module}.{name}"


def _is_v2(transform: Any) -> bool:
    return type(transform).__module__.startswith(V2)


def _fill(transform: Any, chain: Chain) -> list[int]:
    if not _is_v2(transform):
        return colour(transform.fill, chain.channels)
    require(list(transform._fill) == ["others"], "its fill depends on the type")
    return colour(transform._fill["others"], chain.channels)


def _ratio(transform: Any) -> list[float]:
    """v2 draws from what its constructor worked out."""
    ratio = span(transform.ratio)
    drawn = map(math.exp, floats(transform._log_ratio)) if _is_v2(transform) else ratio
    require(
        all(abs(a - b) < 1e-5 * b for a, b in zip(drawn, ratio, strict=True)), "its ratio has been changed"
    )
    return ratio


# Forms and types


def _dtype(dtype: Any) -> str:
    name = str(dtype).removeprefix("torch.")
    require(name in ("uint8", "float16", "float32", "float64"), f"it converts to {dtype}")
    return name


def _cast(chain: Chain, dtype: str) -> Chain:
    require(dtype != "uint8" or chain.dtype == dtype, "it converts floats to uint8")
    return chain if chain.dtype == dtype else chain.on_values(node("type_cast", data_type=dtype), dtype)


def _divided(chain: Chain) -> Chain:
    require(not chain.values, "it follows an erasing")
    return chain._replace(values=(node("to_tensor"),), dtype="float32")


@rule(*_both("_deprecated", "ToTensor"))
def to_tensor(transform: Any, chain: Chain) -> Chain:
    import torch

    chain.expect(Form.PILLOW, Form.ARRAY)
    require(torch.get_default_dtype() == torch.float32, "torch's default dtype is not float32")
    return _divided(chain)._replace(form=Form.TENSOR)


@rule(*_both("_type_conversion", "PILToTensor"))
def pil_to_tensor(transform: Any, chain: Chain) -> Chain:
    chain.expect(Form.PILLOW)
    return chain._replace(form=Form.TENSOR)


@rule(V2 + "_type_conversion.ToImage")
def _to_image(transform: Any, chain: Chain) -> Chain:
    chain.expect(Form.PILLOW, Form.ARRAY, *TENSORS)
    return chain._replace(form=Form.IMAGE)


@rule(V2 + "_type_conversion.ToPureTensor")
def _to_pure_tensor(transform: Any, chain: Chain) -> Chain:
    return chain._replace(form=Form.TENSOR) if chain.form is Form.IMAGE else chain


@rule(*_both("_type_conversion", "ToPILImage"))
def _to_pil_image(transform: Any, chain: Chain) -> Chain:
    chain.expect(Form.ARRAY, *TENSORS, *[Form.PILLOW] * _is_v2(transform), dtype="uint8")
    require(transform.mode is None and not chain.values, "it has a mode, or follows an erasing")
    return chain._replace(form=Form.PILLOW)


@rule(*_both("_misc", "ConvertImageDtype"), V2 + "_misc.ToDtype")
def _to_dtype(transform: Any, chain: Chain) -> Chain:
    chain.expect(*TENSORS)
    dtype = _dtype(transform.dtype)
    if chain.dtype != "uint8" or dtype == "uint8" or not getattr(transform, "scale", True):
        return _cast(chain, dtype)
    require(dtype == "float32", f"it scales in {dtype}")
    # v2 multiplies where v1 divides, and the last bit differs.
    return (
        chain.on_values(node("rescale", rescale=1 / 255, shift=0), dtype)
        if _is_v2(transform)
        else _divided(chain)
    )


@rule(*_both("_misc", "Normalize"))
def _normalize(transform: Any, chain: Chain) -> Chain:
    chain.expect(*TENSORS, dtype="float32")
    stage = node("normalize", mean=floats(transform.mean), std=floats(transform.std), is_hwc=False)
    return chain.on_values(stage, "float32")


# Geometry


def _resampling(transform: Any, chain: Chain) -> dict[str, Any]:
    name = filter_name(transform.interpolation)
    if chain.form is not Form.PILLOW:
        require(
            name == "linear" and transform.antialias,
            "on tensors only the antialiased bilinear filter is native",
        )
    return {"interpolation": name, "antialias": True}


@rule(*_both("_geometry", "Resize"))
def _resize(transform: Any, chain: Chain) -> Chain:
    import PIL

    require(transform.max_size is None, "it has a max_size")
    pillow = int(PIL.__version__.partition(".")[0])
    # Tensors are always resampled across first.
    release = pillow if chain.form is Form.PILLOW else 12
    return chain.on_pixels(
        node("resize", size=wholes(transform.size), **_resampling(transform, chain), pillow=release)
    )


def resized_crop(size: Any, scale: Any, ratio: list[float], **resampling: Any) -> Node:
    return node(
        "random_resized_crop", size=pair(size), scale=span(scale), ratio=ratio, **resampling, round_sides=True
    )


@rule(*_both("_geometry", "RandomResizedCrop"))
def _random_resized_crop(transform: Any, chain: Chain) -> Chain:
    return chain.on_pixels(
        resized_crop(transform.size, transform.scale, _ratio(transform), **_resampling(transform, chain))
    )


@rule(*_both("_geometry", "CenterCrop"))
def _center_crop(transform: Any, chain: Chain) -> Chain:
    require(not any("normalize" in stage for stage in chain.values), "its padding would be normalized")
    return chain.moving(node("center_crop", size=wholes(transform.size), round_offset=True))


def _border(transform: Any, chain: Chain) -> dict[str, Any]:
    return {"fill_value": _fill(transform, chain), "padding_mode": transform.padding_mode}


@rule(*_both("_geometry", "Pad"))
def _pad(transform: Any, chain: Chain) -> Chain:
    return chain.on_pixels(node("pad", padding=wholes(transform.padding), **_border(transform, chain)))


@rule(*_both("_geometry", "RandomCrop"))
def _random_crop(transform: Any, chain: Chain) -> Chain:
    size = pair(transform.size)
    if not transform.padding and not transform.pad_if_needed:
        return chain.moving(node("random_crop", size=size))
    padding = wholes(transform.padding or 0)
    if _is_v2(transform) and transform.padding:
        left, right, top, bottom = padding
        padding = [left, top, right, bottom]
    is_mirrored = transform.padding_mode in ("reflect", "symmetric")
    require(not (is_mirrored and transform.pad_if_needed), "it may mirror its own padding")
    return chain.on_pixels(
        node(
            "random_crop",
            size=size,
            padding=padding,
            pad_if_needed=bool(transform.pad_if_needed),
            **_border(transform, chain),
        )
    )


@rule(*_both("_geometry", "RandomHorizontalFlip"), *_both("_geometry", "RandomVerticalFlip"))
def _flip(transform: Any, chain: Chain) -> Chain:
    way = "horizontal" if "Horizontal" in type(transform).__name__ else "vertical"
    return chain.moving(node(f"random_{way}_flip", prob=chance(transform.p)))


def _warp_filter(transform: Any, chain: Chain) -> str:
    name = filter_name(transform.interpolation)
    require(name in ("nearest", "linear", "cubic"), f"it cannot warp with the filter {name}")
    require(name == "nearest" or chain.form is Form.PILLOW, "on tensors it blends the image with the fill")
    require(getattr(transform, "center", None) is None, "it has a center")
    return name


@rule(*_both("_geometry", "RandomRotation"))
def _rotation(transform: Any, chain: Chain) -> Chain:
    require(not transform.expand or chain.form is Form.PILLOW, "on tensors it expands to another size")
    return chain.on_pixels(
        node(
            "random_rotation",
            degrees=span(transform.degrees),
            resample=_warp_filter(transform, chain),
            expand=bool(transform.expand),
            fill_value=_fill(transform, chain),
        )
    )


@rule(*_both("_geometry", "RandomAffine"))
def _affine(transform: Any, chain: Chain) -> Chain:
    across, down = span(transform.translate or (0, 0))
    return chain.on_pixels(
        node(
            "random_affine",
            degrees=span(transform.degrees),
            translate=[-across, across, -down, down],
            scale=span(transform.scale or (1, 1)),
            shear=floats(transform.shear or (0, 0)),
            resample=_warp_filter(transform, chain),
            fill_value=_fill(transform, chain),
            round_shift=True,
        )
    )


# Colour


@rule(*_both("_color", "ColorJitter"))
def _color_jitter(transform: Any, chain: Chain) -> Chain:
    given = {name: getattr(transform, name) for name in ("brightness", "contrast", "saturation", "hue")}
    ranges = {name: span(value) for name, value in given.items() if value is not None}
    is_fixed = all(least == most for least, most in ranges.values())
    is_exact = chain.form is Form.PILLOW and "hue" not in ranges
    require(is_exact or not is_fixed or not ranges, "its amounts are fixed, and would be rounded differently")
    return chain.on_pixels(node("random_color_adjust", **ranges))


@rule(*_both("_color", "Grayscale"))
def _grayscale(transform: Any, chain: Chain) -> Chain:
    channels = whole(transform.num_output_channels)
    return chain.on_pixels(node("grayscale", num_output_channels=channels))._replace(channels=channels)


@rule(*_both("_color", "RandomGrayscale"))
def _random_grayscale(transform: Any, chain: Chain) -> Chain:
    return chain.on_pixels(node("random_grayscale", prob=chance(transform.p)))


@rule(*_both("_misc", "GaussianBlur"))
def _gaussian_blur(transform: Any, chain: Chain) -> Chain:
    return chain.on_pixels(
        node("random_gaussian_blur", kernel_size=pair(transform.kernel_size), sigma=span(transform.sigma))
    )


_BY_CHANCE: dict[str, Callable[[Any], Node]] = {
    "RandomInvert": lambda _: node("invert"),
    "RandomEqualize": lambda _: node("equalize"),
    "RandomAutocontrast": lambda _: node("auto_contrast"),
    "RandomPosterize": lambda given: node("random_posterize", bits=[whole(given.bits)]),
    "RandomSolarize": lambda given: node("random_solarize", threshold=[math.ceil(given.threshold)]),
    "RandomAdjustSharpness": lambda given: node(
        "random_sharpness", degrees=[float(given.sharpness_factor)] * 2
    ),
}


def by_chance(stage: Node, probability: Any) -> Node:
    return node("random_apply", stages=[stage], prob=chance(probability))


@rule(*(each for name in _BY_CHANCE for each in _both("_color", name)))
def _colour_by_chance(transform: Any, chain: Chain) -> Chain:
    return chain.on_pixels(by_chance(_BY_CHANCE[type(transform).__name__](transform), transform.p))


@rule(*_both("_augment", "RandomErasing"))
def _erasing(transform: Any, chain: Chain) -> Chain:
    chain.expect(*TENSORS)
    is_noise = transform.value is None or isinstance(transform.value, str)
    require(not is_noise or chain.dtype != "uint8", "it casts normal noise to uint8")
    stage = node(
        "random_erasing",
        prob=chance(transform.p),
        scale=span(transform.scale),
        ratio=_ratio(transform),
        value=["random"] if is_noise else list(map(repr, floats(transform.value))),
    )
    return chain.on_values(stage, chain.dtype)


# Policies and combinators

# Each with its op, and the whole numbers that both name alike.
_POLICIES = {
    "AutoAugment": ("auto_augment", ()),
    "RandAugment": ("rand_augment", ("num_ops", "magnitude", "num_magnitude_bins")),
    "TrivialAugmentWide": ("trivial_augment_wide", ("num_magnitude_bins",)),
}


@rule(
    *(
        home + name
        for name in _POLICIES
        for home in ("torchvision.transforms.autoaugment.", V2 + "_auto_augment.")
    )
)
def _policy(transform: Any, chain: Chain) -> Chain:
    name, counts = _POLICIES[type(transform).__name__]
    parameters: dict[str, Any] = {count: whole(getattr(transform, count)) for count in counts}
    require(
        not {"_AUGMENTATION_SPACE", "_augmentation_space"} & set(vars(transform)),
        "its moves have been changed",
    )
    if name == "auto_augment":
        pairs = transform._policies if _is_v2(transform) else transform.policies
        require(pairs == transform._get_policies(transform.policy), "its policy has been changed")
        parameters["policy"] = transform.policy.value
    return chain.on_pixels(
        node(
            name,
            **parameters,
            interpolation=_warp_filter(transform, chain),
            fill_value=_fill(transform, chain),
        )
    )


@rule(*_both("_container", "RandomApply"))
def _random_apply(transform: Any, chain: Chain) -> Chain:
    return chain.on_pixels(by_chance(nested(chain, transform.transforms), transform.p))


@rule(*_both("_container", "RandomChoice"))
def _random_choice(transform: Any, chain: Chain) -> Chain:
    stages = [nested(chain, [each]) for each in transform.transforms]
    weights = None if transform.p is None else floats(transform.p)
    return chain.on_pixels(node("random_choice", stages=stages, weights=weights))


@rule(*_both("_container", "RandomOrder"))
def _random_order(transform: Any, chain: Chain) -> Chain:
    return chain.on_pixels(
        node("random_order", stages=[nested(chain, [each]) for each in transform.transforms])
    )
