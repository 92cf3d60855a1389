"""MindSpore's rarer ops, as functions on NumPy arrays."""

from __future__ import annotations

import operator as operators
from collections.abc import Callable, Sequence
from enum import Enum, IntEnum
from typing import Any

import numpy as np

from . import _checks, _mapping, _ops
from ._arrays import Array, to_array


class _Fixed:
    """A cache may follow it."""

    random, version = False, 1


class _OnImages(_Fixed):
    def _apply(self, image: Array) -> Any:
        raise NotImplementedError

    def __call__(self, image: Any) -> Any:
        if (array := to_array(image)).ndim < 2:
            raise RuntimeError(
                f"{type(self).__name__} takes an image, got the shape {array.shape}; decode it"
            )
        return self._apply(array)


def _in_kind(given: Any, made: Array) -> Any:
    return _mapping.to_pillow(made) if _mapping.is_pillow(given) else made


def _pair(name: str, value: int | Sequence[int], least: int) -> tuple[int, int]:
    values = value if isinstance(value, list | tuple) else [value] * 2
    if len(values) != 2:
        raise ValueError(f"{name} must be one number or two, got {value!r}")
    return _checks.whole(name, values[0], least), _checks.whole(name, values[1], least)


def _not_negative(name: str, value: float) -> float:
    if _checks.number(name, value) < 0:
        raise ValueError(f"{name} must be at least 0, got {value}")
    return float(value)


class AdjustGamma(_Fixed):
    """top × gain × (value / top) ** gamma, where top is 255, or 1 for floats."""

    def __init__(self, gamma: float, gain: float = 1) -> None:
        self.gamma, self.gain = _not_negative("gamma", gamma), _checks.number("gain", gain)

    def __call__(self, image: Any) -> Any:
        array = to_array(image)
        top = 1 if array.dtype.kind == "f" else 255
        return _in_kind(
            image, np.clip(top * self.gain * (array / top) ** self.gamma, 0, top).astype(array.dtype)
        )


class ConvertMode(IntEnum):
    """OpenCV's codes."""

    COLOR_BGR2BGRA = COLOR_RGB2RGBA = 0
    COLOR_BGRA2BGR = COLOR_RGBA2RGB = 1
    COLOR_BGR2RGBA = COLOR_RGB2BGRA = 2
    COLOR_RGBA2BGR = COLOR_BGRA2RGB = 3
    COLOR_BGR2RGB = COLOR_RGB2BGR = 4
    COLOR_BGRA2RGBA = COLOR_RGBA2BGRA = 5
    COLOR_BGR2GRAY = 6
    COLOR_RGB2GRAY = 7
    COLOR_GRAY2BGR = COLOR_GRAY2RGB = 8
    COLOR_GRAY2BGRA = COLOR_GRAY2RGBA = 9
    COLOR_BGRA2GRAY = 10
    COLOR_RGBA2GRAY = 11


class ConvertColor(_OnImages):
    """Reorder, add or drop channels, or make the image grey."""

    def __init__(self, convert_mode: ConvertMode) -> None:
        self.convert_mode = _checks.of_type("convert_mode", convert_mode, ConvertMode)

    def _apply(self, image: Array) -> Array:
        given, wanted = self.convert_mode.name.removeprefix("COLOR_").replace("GRAY", "Y").split("2")
        planes = list(np.moveaxis(np.atleast_3d(image), -1, 0))
        if len(planes) not in ((1,) if given == "Y" else (3, 4)):
            raise RuntimeError(f"{self.convert_mode.name} does not suit an image of the shape {image.shape}")
        is_float = image.dtype.kind == "f"
        named = {"A": np.full_like(planes[0], 1 if is_float else np.iinfo(image.dtype).max)}
        named |= dict.fromkeys("RGB", planes[0]) | dict(zip(given, planes, strict=False))
        if wanted != "Y":
            return np.stack([named[channel] for channel in wanted], -1)
        grey = 0.299 * named["R"] + 0.587 * named["G"] + 0.114 * named["B"]
        return np.asarray(grey if is_float else np.rint(grey), image.dtype)


class Erase(_OnImages):
    """Fill a rectangle of an HWC image with one value, or with one for each channel."""

    def __init__(
        self, top: int, left: int, height: int, width: int, value: Any = 0.0, inplace: bool = False
    ) -> None:
        top, left = _pair("top and left", (top, left), 0)
        height, width = _pair("height and width", (height, width), 1)
        self._area, self.value = np.s_[top : top + height, left : left + width], value

    def _apply(self, image: Array) -> Array:
        erased = image.copy()
        erased[self._area] = self.value
        return erased


class FiveCrop(_Fixed):
    """The four corners, top left first and row by row, and then the middle."""

    def __init__(self, size: int | Sequence[int]) -> None:
        self.size = _pair("size", size, 1)

    def _crops(self, image: Array) -> list[Array]:
        (height, width), (down, across) = self.size, np.subtract(image.shape[:2], self.size)
        if min(down, across) < 0:
            raise ValueError(f"a crop of {self.size} is larger than the image, which is {image.shape[:2]}")
        corners = [(0, 0), (0, across), (down, 0), (down, across), (round(down / 2), round(across / 2))]
        return [image[top : top + height, left : left + width] for top, left in corners]

    def __call__(self, image: Any) -> tuple[Any, ...]:
        return tuple(_in_kind(image, crop) for crop in self._crops(to_array(image)))


class TenCrop(FiveCrop):
    """FiveCrop of the image, and then of its mirror image."""

    def __init__(self, size: int | Sequence[int], use_vertical_flip: bool = False) -> None:
        super().__init__(size)
        self.use_vertical_flip = _checks.flag("use_vertical_flip", use_vertical_flip)

    def _crops(self, image: Array) -> list[Array]:
        return super()._crops(image) + super()._crops(np.flip(image, 0 if self.use_vertical_flip else 1))


class _Recolouring(_OnImages):
    """Of floats from 0 to 1, in one image or a batch."""

    def __init__(self, is_hwc: bool = False) -> None:
        self.is_hwc = _checks.flag("is_hwc", is_hwc)

    def _convert(self, first: Array, second: Array, third: Array) -> list[Array]:
        raise NotImplementedError

    def _apply(self, image: Array) -> Array:
        axis = -1 if self.is_hwc else -3
        if image.ndim not in (3, 4) or image.shape[axis] != 3:
            raise TypeError(
                f"{type(self).__name__} takes 3 channels, got the shape {image.shape}; check is_hwc"
            )
        return np.stack(self._convert(*np.moveaxis(image.astype(np.float64), axis, 0)), axis)


class RgbToHsv(_Recolouring):
    def _convert(self, red: Array, green: Array, blue: Array) -> list[Array]:
        value = np.maximum.reduce([red, green, blue])
        spread = value - np.minimum.reduce([red, green, blue])
        unit = np.where(spread > 0, spread, 1)
        sixths = np.select(
            [red == value, green == value],
            [(green - blue) / unit, 2 + (blue - red) / unit],
            4 + (red - green) / unit,
        )
        return [sixths / 6 % 1, spread / np.where(spread > 0, value, 1), value]


class HsvToRgb(_Recolouring):
    def _convert(self, hue: Array, saturation: Array, value: Array) -> list[Array]:
        turns = ((start + 6 * hue) % 6 for start in (5, 3, 1))
        return [value * (1 - saturation * np.clip(np.minimum(turn, 4 - turn), 0, 1)) for turn in turns]


class LinearTransformation(_OnImages):
    """(flattened image - mean_vector) @ transformation_matrix, in the image's shape."""

    def __init__(self, transformation_matrix: Array, mean_vector: Array) -> None:
        self.transformation_matrix = _checks.of_type(
            "transformation_matrix", transformation_matrix, np.ndarray
        )
        self.mean_vector = _checks.of_type("mean_vector", mean_vector, np.ndarray)
        if transformation_matrix.shape != (len(mean_vector),) * 2:
            raise ValueError("transformation_matrix must be square, and as wide as mean_vector is long")

    def _apply(self, image: Array) -> Array:
        flat: Array = (image.reshape(-1) - self.mean_vector) @ self.transformation_matrix
        return flat.reshape(image.shape)


class PadToSize(_OnImages):
    """Pad to this size, evenly or with `offset` above and to the left."""

    def __init__(
        self,
        size: int | Sequence[int],
        offset: int | Sequence[int] | None = None,
        fill_value: int | Sequence[int] = 0,
        padding_mode: Any = "constant",
    ) -> None:
        self.size = _pair("size", size, 1)
        self.offset = _pair("offset", offset, 0) if offset not in (None, [], ()) else None
        self._filling = fill_value, padding_mode
        _ops.class_of("pad")(0, *self._filling)

    def _apply(self, image: Array) -> Any:
        down, across = np.subtract(self.size, image.shape[:2])
        top, left = self.offset or (down // 2, across // 2)
        if min(padding := (left, top, across - left, down - top)) < 0:
            raise RuntimeError(f"an image of {image.shape[:2]} at {top, left} does not fit in {self.size}")
        return _ops.class_of("pad")(padding, *self._filling)(image)


class Perspective(_Fixed):
    """Tilt the image so that the four `start_points`, as (x, y), come to lie at the `end_points`."""

    def __init__(
        self,
        start_points: Sequence[Sequence[int]],
        end_points: Sequence[Sequence[int]],
        interpolation: Any = "linear",
    ) -> None:
        if not np.shape(start_points) == np.shape(end_points) == (4, 2):
            raise ValueError("start_points and end_points must each be four points, as (x, y)")
        name = getattr(interpolation, "name", interpolation).lower().removeprefix("bi")
        self._filter = {"nearest": "NEAREST", "cubic": "BICUBIC", "pilcubic": "BICUBIC"}.get(name, "BILINEAR")
        equations = [
            row
            for (u, v), (x, y) in zip(start_points, end_points, strict=True)
            for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
        ]
        self._coefficients = np.linalg.solve(np.array(equations, float), np.ravel(start_points)).tolist()

    def __call__(self, image: Any) -> Any:
        from PIL import Image

        picture = _mapping.to_pillow(image)
        tilted = picture.transform(
            picture.size, Image.Transform.PERSPECTIVE, self._coefficients, Image.Resampling[self._filter]
        )
        return tilted if picture is image else np.array(tilted)


class SliceMode(IntEnum):
    PAD = 0
    DROP = 1


class SlicePatches(_OnImages):
    """A grid of equal patches, row by row, each as a column."""

    def __init__(
        self,
        num_height: int = 1,
        num_width: int = 1,
        slice_mode: SliceMode = SliceMode.PAD,
        fill_value: int = 0,
    ) -> None:
        self._grid = _pair("num_height and num_width", (num_height, num_width), 1)
        self.slice_mode = _checks.of_type("slice_mode", slice_mode, SliceMode)
        self.fill_value = _checks.whole("fill_value", fill_value, 0, 255)

    def _apply(self, image: Array) -> tuple[Array, ...]:
        if np.greater(self._grid, image.shape[:2]).any():
            raise RuntimeError(f"an image of {image.shape[:2]} has too few pixels for {self._grid} patches")
        if self.slice_mode == SliceMode.PAD:
            lacking = [(0, -size % count) for size, count in zip(image.shape, self._grid, strict=False)]
            image = np.pad(image, lacking + [(0, 0)] * (image.ndim - 2), constant_values=self.fill_value)
        height, width = np.floor_divide(image.shape[:2], self._grid)
        return tuple(
            image[row * height : (row + 1) * height, column * width : (column + 1) * width]
            for row, column in np.ndindex(self._grid)
        )


class RandomLighting:
    """AlexNet's noise along ImageNet's principal colours, with the standard deviation `alpha`."""

    _COMPONENTS = np.array([55.46, 4.794, 1.148]) * np.array(
        [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.814], [-0.5836, -0.6948, 0.4203]]
    )

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = _not_negative("alpha", alpha)

    def __call__(self, image: Any, *, rng: Any = np.random) -> Any:
        array = to_array(image)
        shift = self._COMPONENTS @ rng.normal(0, self.alpha, 3)
        return _in_kind(image, np.clip(array + shift, 0, 255).astype(array.dtype))


class MixUp:
    """Mix each image and one-hot label of a batch with the next in it."""

    def __init__(self, batch_size: int, alpha: float, is_single: bool = True) -> None:
        self.batch_size = _checks.whole("batch_size", batch_size, 1)
        self.alpha = _checks.number("alpha", alpha)
        if self.alpha <= 0:
            raise ValueError(f"alpha must be above 0, got {alpha}")
        if not _checks.flag("is_single", is_single):
            raise ValueError(
                "is_single=False mixes each batch with the one before, so no batch could be made or resumed "
                "by itself; leave it out to mix within the batch"
            )

    def __call__(self, image: Array, label: Array, *, rng: Any = np.random) -> tuple[Array, ...]:
        share = rng.beta(self.alpha, self.alpha, len(image))
        return tuple((share * each.T + (1 - share) * np.roll(each, -1, 0).T).T for each in (image, label))


class BoundingBoxAugment:
    """Apply `transform` within that share of an image's boxes, which are rows of x, y, width and height."""

    def __init__(self, transform: Callable[..., Any], ratio: float = 0.3) -> None:
        self.transform = _checks.function("transform", transform)
        if not 0 <= _checks.number("ratio", ratio) <= 1:
            raise ValueError(f"ratio must be from 0 to 1, got {ratio}")
        self.ratio = ratio

    def __call__(self, image: Any, boxes: Array, *, rng: Any = np.random) -> tuple[Array, Array]:
        changed = np.array(image)
        for x, y, width, height in boxes[rng.random(len(boxes)) < self.ratio, :4].astype(int):
            if min(x, y) < 0 or y + height > changed.shape[0] or x + width > changed.shape[1]:
                raise RuntimeError(f"the box {x, y, width, height} leaves the image of {changed.shape[:2]}")
            area = changed[y : y + height, x : x + width]
            area[...] = _ops.class_of("resize")((height, width))(self.transform(area))
        return changed, boxes


class Relational(Enum):
    EQ, NE, GT, GE, LT, LE = range(6)


class Mask(_Fixed):
    """Where each value stands in that relation to `constant`."""

    def __init__(self, operator: Relational, constant: str | float | bytes, dtype: Any = np.bool_) -> None:
        self.operator = _checks.of_type("operator", operator, Relational)
        if not isinstance(constant, str | bytes | int | float):
            raise TypeError(f"constant must be a number or text, got {constant!r}")
        self.constant, self.dtype = constant, _ops.type_name("dtype", dtype)

    def __call__(self, values: Any) -> Array:
        array = to_array(values)
        if (array.dtype.kind in "US") != isinstance(self.constant, str | bytes):
            raise RuntimeError(f"Mask cannot compare {array.dtype} with {self.constant!r}")
        return np.asarray(getattr(operators, self.operator.name.lower())(array, self.constant), self.dtype)


class Unique(_Fixed):
    """The distinct values in the order met, each value's place among those, and their counts."""

    def __call__(self, values: Any) -> tuple[Array, Array, Array]:
        array = to_array(values)
        distinct, first, places, counts = np.unique(array, True, True, True)
        order = np.argsort(first)
        ranks = np.argsort(order).astype(np.int32)
        return distinct[order], ranks[places].reshape(array.shape), counts[order].astype(np.int32)
