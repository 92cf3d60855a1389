"""What `vision` has beyond the parameter tables."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, IntEnum
from typing import Any

import numpy as np

from . import _checks, _mapping, _ops
from ._image_files import (
    ImageReadMode,
    encode_jpeg,
    encode_png,
    get_image_num_channels,
    get_image_size,
    read_file,
    read_image,
    write_file,
    write_jpeg,
    write_png,
)
from ._numpy_ops import (
    AdjustGamma,
    BoundingBoxAugment,
    ConvertColor,
    ConvertMode,
    Erase,
    FiveCrop,
    HsvToRgb,
    LinearTransformation,
    MixUp,
    PadToSize,
    Perspective,
    RandomLighting,
    RgbToHsv,
    SliceMode,
    SlicePatches,
    TenCrop,
)
from ._transforms import Implementation
from ._vision_forms import (
    NormalizePad,
    RandomAdjustSharpness,
    RandomAutoContrast,
    RandomCropWithBBox,
    RandomEqualize,
    RandomHorizontalFlipWithBBox,
    RandomInvert,
    RandomResizedCropWithBBox,
    RandomResizeWithBBox,
    RandomSelectSubpolicy,
    RandomVerticalFlipWithBBox,
    ResizedCrop,
    ResizeWithBBox,
    UniformAugment,
)

__all__ = [
    "AdjustGamma",
    "AutoAugmentPolicy",
    "Border",
    "BoundingBoxAugment",
    "ConvertColor",
    "ConvertMode",
    "Decode",
    "Erase",
    "FiveCrop",
    "HsvToRgb",
    "ImageBatchFormat",
    "ImageReadMode",
    "Implementation",
    "Inter",
    "LinearTransformation",
    "MixUp",
    "NormalizePad",
    "PadToSize",
    "Perspective",
    "RandomAdjustSharpness",
    "RandomAutoContrast",
    "RandomCropWithBBox",
    "RandomEqualize",
    "RandomHorizontalFlipWithBBox",
    "RandomInvert",
    "RandomLighting",
    "RandomResizeWithBBox",
    "RandomResizedCropWithBBox",
    "RandomSelectSubpolicy",
    "RandomVerticalFlipWithBBox",
    "ResizeWithBBox",
    "ResizedCrop",
    "RgbToHsv",
    "SliceMode",
    "SlicePatches",
    "TenCrop",
    "ToNumpy",
    "ToPIL",
    "UniformAugment",
    "encode_jpeg",
    "encode_png",
    "get_image_num_channels",
    "get_image_size",
    "read_file",
    "read_image",
    "write_file",
    "write_jpeg",
    "write_png",
]


class Inter(IntEnum):
    """Filters for resizing. ANTIALIAS is Lanczos, and PILCUBIC is cubic with antialiasing."""

    NEAREST = 0
    ANTIALIAS = 1
    LINEAR = BILINEAR = 2
    CUBIC = BICUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Border(str, Enum):  # noqa: UP042
    """What padding is filled with."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class ImageBatchFormat(IntEnum):
    NHWC = 0
    NCHW = 1


class AutoAugmentPolicy(str, Enum):  # noqa: UP042
    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


class Decode(_ops.Op):
    """Decode a JPEG, PNG, WebP, TIFF, BMP, GIF or PNM file's bytes.

    Args:
        to_pil: As if ToPIL() followed.
        mode: "rgb", "gray", or "unchanged" to keep palette indices, alpha and 16 bits.
        apply_exif: Turn the image as its EXIF orientation says.
        min_size: Decode a large JPEG at 1/2, 1/4 or 1/8 scale, keeping both sides this long.
        max_pixels: Refuse a file with more pixels than this. By default 268,435,456.
        background: The colour to put a transparent image on, as 255 or (R, G, B).
    """

    _name = "decode"

    def __init__(
        self,
        to_pil: bool = False,
        mode: str | None = None,
        apply_exif: bool | None = None,
        min_size: int | None = None,
        max_pixels: int | None = None,
        background: int | Sequence[int] | None = None,
    ) -> None:
        super().__init__(mode, apply_exif, min_size, max_pixels, background=background)
        self.to_pil = _checks.flag("to_pil", to_pil)


class ToPIL(_mapping.Conversion):
    """Give the Python functions that follow in this map Pillow images, and resize as Pillow does."""

    to_pillow = True

    def __call__(self, image: Any) -> Any:
        return _mapping.to_pillow(image)


class ToNumpy(_mapping.Conversion):
    """Give the Python functions that follow NumPy arrays again."""

    to_pillow = False

    def __call__(self, image: Any) -> Any:
        return np.array(image)
