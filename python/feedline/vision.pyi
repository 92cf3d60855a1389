# Made from the parameter tables by scripts/make_stubs.py; `make generated` runs it.
# ruff: noqa: F401, I001
# fmt: off
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

from . import vision as transforms
from ._ops import Op
from ._vision import AdjustGamma as AdjustGamma
from ._vision import AutoAugmentPolicy as AutoAugmentPolicy
from ._vision import Border as Border
from ._vision import BoundingBoxAugment as BoundingBoxAugment
from ._vision import ConvertColor as ConvertColor
from ._vision import ConvertMode as ConvertMode
from ._vision import Decode as Decode
from ._vision import Erase as Erase
from ._vision import FiveCrop as FiveCrop
from ._vision import HsvToRgb as HsvToRgb
from ._vision import ImageBatchFormat as ImageBatchFormat
from ._vision import ImageReadMode as ImageReadMode
from ._vision import Implementation as Implementation
from ._vision import Inter as Inter
from ._vision import LinearTransformation as LinearTransformation
from ._vision import MixUp as MixUp
from ._vision import NormalizePad as NormalizePad
from ._vision import PadToSize as PadToSize
from ._vision import Perspective as Perspective
from ._vision import RandomAdjustSharpness as RandomAdjustSharpness
from ._vision import RandomAutoContrast as RandomAutoContrast
from ._vision import RandomCropWithBBox as RandomCropWithBBox
from ._vision import RandomEqualize as RandomEqualize
from ._vision import RandomHorizontalFlipWithBBox as RandomHorizontalFlipWithBBox
from ._vision import RandomInvert as RandomInvert
from ._vision import RandomLighting as RandomLighting
from ._vision import RandomResizeWithBBox as RandomResizeWithBBox
from ._vision import RandomResizedCropWithBBox as RandomResizedCropWithBBox
from ._vision import RandomSelectSubpolicy as RandomSelectSubpolicy
from ._vision import RandomVerticalFlipWithBBox as RandomVerticalFlipWithBBox
from ._vision import ResizeWithBBox as ResizeWithBBox
from ._vision import ResizedCrop as ResizedCrop
from ._vision import RgbToHsv as RgbToHsv
from ._vision import SliceMode as SliceMode
from ._vision import SlicePatches as SlicePatches
from ._vision import TenCrop as TenCrop
from ._vision import ToNumpy as ToNumpy
from ._vision import ToPIL as ToPIL
from ._vision import UniformAugment as UniformAugment
from ._vision import encode_jpeg as encode_jpeg
from ._vision import encode_png as encode_png
from ._vision import get_image_num_channels as get_image_num_channels
from ._vision import get_image_size as get_image_size
from ._vision import read_file as read_file
from ._vision import read_image as read_image
from ._vision import write_file as write_file
from ._vision import write_jpeg as write_jpeg
from ._vision import write_png as write_png

class Resize(Op):
    """Scale an image.

    Args:
        size: [height, width], or one number for the shorter side, keeping the proportions.
        interpolation: The filter. bilinear and bicubic are other names for linear and cubic. lanczos
            always antialiases.
        antialias: true matches Pillow and torchvision, which widen the filter when shrinking. false
            matches OpenCV and MindSpore.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
        pillow: A release of Pillow, such as 13. The result is then exactly torchvision's with that
            release, in size and values, and takes longer.
        max_size: Without `size`, the length of the longer side. With one number for `size`, the most
            that the longer side may get. Sizes are rounded as in torchvision.
    """

    def __init__(
        self,
        size: int | Sequence[int] | None = None,
        interpolation: Inter | str = "linear",
        antialias: bool = False,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
        pillow: int | None = None,
        max_size: int | None = None,
    ) -> None: ...

class CenterCrop(Op):
    """Keep the middle of an image. A smaller image is padded with zeros.

    Args:
        size: [height, width], or one number for a square.
        round_offset: Where the margins cannot be equal, place the crop as torchvision does, and not as
            MindSpore does. They differ by up to one pixel.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        round_offset: bool = False,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class Crop(Op):
    """Keep a given rectangle of an image.

    Args:
        coordinates: [y, x] of the top left corner.
        size: [height, width], or one number for a square.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        coordinates: int | Sequence[int],
        size: int | Sequence[int],
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandomCrop(Op):
    """Pad an image if asked to, then keep a rectangle at a random place.

    Args:
        size: [height, width], or one number for a square.
        padding: Pixels added: one number for all sides, [left and right, top and bottom], or [left,
            top, right, bottom].
        pad_if_needed: Pad an image that is still too small, where it would otherwise be an error.
        fill_value: For constant padding: one value, or one for each channel.
        padding_mode: What the padding holds, as in numpy.pad.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        padding: int | Sequence[int] | None = None,
        pad_if_needed: bool = False,
        fill_value: int | Sequence[int] = 0,
        padding_mode: Border | str = "constant",
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandomResizedCrop(Op):
    """Crop a rectangle of random area, proportions and place, and scale it to one size.

    Args:
        size: Of the output: [height, width], or one number for a square.
        scale: The range of the crop's share of the image's area, drawn uniformly.
        ratio: The range of its width over its height, drawn log-uniformly.
        interpolation: The filter. bilinear and bicubic are other names for linear and cubic. lanczos
            always antialiases.
        max_attempts: Draws that may fail to fit the image before a centred crop is taken.
        antialias: true matches Pillow and torchvision, which widen the filter when shrinking. false
            matches OpenCV and MindSpore.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
        round_sides: Round the crop's sides each by itself, as torchvision does. MindSpore takes the
            height from the rounded width.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        scale: float | Sequence[float] = [0.08, 1.0],
        ratio: float | Sequence[float] = [0.75, 1.3333333333333333],
        interpolation: Inter | str = "linear",
        max_attempts: int = 10,
        antialias: bool = False,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
        round_sides: bool = False,
    ) -> None: ...

class RandomCropDecodeResize(Op):
    """The same as decode followed by random_resized_crop, in result and in speed.

    Args:
        size: Of the output: [height, width], or one number for a square.
        scale: The range of the crop's share of the image's area, drawn uniformly.
        ratio: The range of its width over its height, drawn log-uniformly.
        interpolation: The filter. bilinear and bicubic are other names for linear and cubic. lanczos
            always antialiases.
        max_attempts: Draws that may fail to fit the image before a centred crop is taken.
        antialias: true matches Pillow and torchvision, which widen the filter when shrinking. false
            matches OpenCV and MindSpore.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
        round_sides: Round the crop's sides each by itself, as torchvision does. MindSpore takes the
            height from the rounded width.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        scale: float | Sequence[float] = [0.08, 1.0],
        ratio: float | Sequence[float] = [0.75, 1.3333333333333333],
        interpolation: Inter | str = "linear",
        max_attempts: int = 10,
        antialias: bool = False,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
        round_sides: bool = False,
    ) -> None: ...

class HorizontalFlip(Op):
    """Mirror an image left to right.

    Args:
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class VerticalFlip(Op):
    """Mirror an image top to bottom.

    Args:
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandomHorizontalFlip(Op):
    """Mirror an image left to right, by chance.

    Args:
        prob: The chance that an image is flipped.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        prob: float = 0.5,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandomVerticalFlip(Op):
    """Mirror an image top to bottom, by chance.

    Args:
        prob: The chance that an image is flipped.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        prob: float = 0.5,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class Invert(Op):
    """255 - x, for uint8.
    """

    def __init__(
        self,
    ) -> None: ...

class Normalize(Op):
    """(x - mean) / std for each channel, as float32. It does not divide by 255.

    Args:
        mean: One value, or one for each channel, in the input's units: 0 to 255 after decode.
        std: Likewise, and above 0.
        is_hwc: Whether channels come last. Set it to false after hwc2chw or to_tensor.
    """

    def __init__(
        self,
        mean: float | Sequence[float],
        std: float | Sequence[float],
        is_hwc: bool = True,
    ) -> None: ...

class Rescale(Op):
    """x * rescale + shift, as float32.

    Args:
        rescale: What every value is multiplied by.
        shift: What is then added.
    """

    def __init__(
        self,
        rescale: float,
        shift: float,
    ) -> None: ...

class HWC2CHW(Op):
    """Turn [H, W, C] into [C, H, W], in a batch too. [H, W] is left alone.
    """

    def __init__(
        self,
    ) -> None: ...

class ToTensor(Op):
    """Divide by 255, or uint16 by 65535, and turn [H, W, C] into [C, H, W]. A normalize after it needs
    is_hwc: false.

    Args:
        output_type: The type of the result. One that is no float holds only 0 and 1, and draws a
            warning.
    """

    def __init__(
        self,
        output_type: Any = "float32",
    ) -> None: ...

class EncodeJpeg(Op):
    """Turn a uint8 image of 1 or 3 channels into the bytes of a baseline JPEG file.

    Args:
        quality: From 1, the smallest file, to 100, the most faithful.
        subsampling: Keep colour at half the height and width, at half the width, or in full.
    """

    def __init__(
        self,
        quality: int = 75,
        subsampling: str = "4:2:0",
    ) -> None: ...

class EncodePng(Op):
    """Turn a uint8 or uint16 image of 1 to 4 channels into the bytes of a PNG file.

    Args:
        compression_level: From 0, the fastest, to 9, the smallest file.
    """

    def __init__(
        self,
        compression_level: int = 6,
    ) -> None: ...

class ImageSize(Op):
    """Add an image's height and width as the last two columns, int32. A file is not decoded for it.

    Args:
        output_columns: The names of the two new columns.
        strict: With false, a file that cannot be measured gets 0 and 0, and is no bad row.
    """

    def __init__(
        self,
        output_columns: str | float | Sequence[str | float] = ["height", "width"],
        strict: bool = True,
    ) -> None: ...

class Pad(Op):
    """Add a border to an image.

    Args:
        padding: Pixels added: one number for all sides, [left and right, top and bottom], or [left,
            top, right, bottom].
        fill_value: For constant padding: one value, or one for each channel.
        padding_mode: What the padding holds, as in numpy.pad.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        padding: int | Sequence[int],
        fill_value: int | Sequence[int] = 0,
        padding_mode: Border | str = "constant",
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandomRotation(Op):
    """Turn an image by a random angle.

    Args:
        degrees: The range of the angle, anticlockwise, drawn uniformly. One number d means [-d, d].
        resample: The filter. bilinear and bicubic are other names for linear and cubic, and area acts
            as linear, as in OpenCV.
        expand: Make the output large enough for the whole image. `center` then has no effect.
        center: [x, y] of the point that stays, from the top left corner. Unset, it is the middle.
        fill_value: For the area that the image leaves bare: one value, or one for each channel.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        resample: Inter | str = "nearest",
        expand: bool = False,
        center: float | Sequence[float] | None = None,
        fill_value: int | Sequence[int] = 0,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandomAffine(Op):
    """Shear, turn, scale and shift an image at random about its middle, keeping its size.

    Args:
        degrees: The range of the angle, clockwise, drawn uniformly. One number d means [-d, d].
        translate: The shift, in fractions of the size: [least x, most x] or [least x, most x, least y,
            most y]. torchvision's (a, b) is [-a, a, -b, b] here.
        scale: The range of the factor that enlarges the image.
        shear: In degrees: one number d for [-d, d] along x, [least x, most x], or [least x, most x,
            least y, most y].
        resample: The filter. bilinear and bicubic are other names for linear and cubic, and area acts
            as linear, as in OpenCV.
        fill_value: For the area that the image leaves bare: one value, or one for each channel.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
        round_shift: Shift by whole pixels, as torchvision does.
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: float | Sequence[float] | None = None,
        scale: float | Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        resample: Inter | str = "nearest",
        fill_value: int | Sequence[int] = 0,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
        round_shift: bool = False,
    ) -> None: ...

class Rotate(Op):
    """Turn an image by a stated angle.

    Args:
        degrees: The angle, anticlockwise.
        resample: The filter. bilinear and bicubic are other names for linear and cubic, and area acts
            as linear, as in OpenCV.
        expand: Make the output large enough for the whole image. `center` then has no effect.
        center: [x, y] of the point that stays, from the top left corner. Unset, it is the middle.
        fill_value: For the area that the image leaves bare: one value, or one for each channel.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        degrees: float,
        resample: Inter | str = "nearest",
        expand: bool = False,
        center: float | Sequence[float] | None = None,
        fill_value: int | Sequence[int] = 0,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class Affine(Op):
    """Shear, turn, scale and shift an image about its middle by stated amounts, keeping its size.

    Args:
        degrees: The angle, clockwise.
        translate: The shift [x, y], in fractions of the size.
        scale: The factor that enlarges the image.
        shear: In degrees: along x, or [x, y].
        resample: The filter. bilinear and bicubic are other names for linear and cubic, and area acts
            as linear, as in OpenCV.
        fill_value: For the area that the image leaves bare: one value, or one for each channel.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        degrees: float,
        translate: float | Sequence[float],
        scale: float,
        shear: float | Sequence[float],
        resample: Inter | str = "nearest",
        fill_value: int | Sequence[int] = 0,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandomResize(Op):
    """Scale an image to a random size, keeping its proportions, or to one size with a random filter.

    Args:
        size: As for resize. The filter is then drawn from nearest, linear, cubic and area, as in
            MindSpore.
        min_size: Instead of `size`: the least length of the shorter side, which is drawn uniformly, as
            in torchvision.
        max_size: The greatest length of the shorter side, inclusive.
        interpolation: The filter. bilinear and bicubic are other names for linear and cubic. lanczos
            always antialiases.
        antialias: true matches Pillow and torchvision, which widen the filter when shrinking. false
            matches OpenCV and MindSpore.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        size: int | Sequence[int] | None = None,
        min_size: int | None = None,
        max_size: int | None = None,
        interpolation: Inter | str = "linear",
        antialias: bool = False,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class Letterbox(Op):
    """Scale an image to fit a size, keeping its proportions, and pad the rest.

    Args:
        size: Of the output: [height, width], or one number for a square.
        fill_value: The colour of the margins: one value, or one for each channel. YOLO uses 114.
        position: Where the image lies. In the centre, an odd pixel of margin comes last.
        scale_up: With false, a smaller image is only padded.
        interpolation: The filter. bilinear and bicubic are other names for linear and cubic. lanczos
            always antialiases.
        antialias: true matches Pillow and torchvision, which widen the filter when shrinking. false
            matches OpenCV and MindSpore.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        fill_value: int | Sequence[int] = 0,
        position: str = "center",
        scale_up: bool = True,
        interpolation: Inter | str = "linear",
        antialias: bool = False,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class ScaleJitter(Op):
    """Scale an image to a random multiple of a size, keeping its proportions. With a random_crop after it,
    this is large-scale jitter.

    Args:
        target_size: What the image just fits at a scale of 1: [height, width], or one number for a
            square.
        scale_range: The range of the scale, drawn uniformly.
        interpolation: The filter. bilinear and bicubic are other names for linear and cubic. lanczos
            always antialiases.
        antialias: true matches Pillow and torchvision, which widen the filter when shrinking. false
            matches OpenCV and MindSpore.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        target_size: int | Sequence[int],
        scale_range: float | Sequence[float] = [0.1, 2.0],
        interpolation: Inter | str = "linear",
        antialias: bool = False,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandomIoUCrop(Op):
    """SSD's crop: a random one that overlaps some box well. Objects whose centres lie outside it are
    dropped, and an image with no object stays whole.

    Args:
        min_scale: The least share of the image's width, and of its height, that the crop has.
        max_scale: The greatest.
        min_aspect_ratio: The least that its width over its height may be.
        max_aspect_ratio: The greatest.
        sampler_options: One is drawn: the intersection over union that the crop must have with some
            box. 1 means no crop.
        trials: Crops to try before another option is drawn. After 100 options the image stays whole.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        min_scale: float = 0.3,
        max_scale: float = 1.0,
        min_aspect_ratio: float = 0.5,
        max_aspect_ratio: float = 2.0,
        sampler_options: float | Sequence[float] = [0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0],
        trials: int = 40,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandomZoomOut(Op):
    """Put an image at a random place on a larger canvas, as SSD does to make its objects smaller.

    Args:
        fill_value: The colour of the canvas: one value, or one for each channel.
        side_range: The range of the canvas's sides over the image's, drawn uniformly.
        prob: The chance that it is done.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        fill_value: int | Sequence[int] = 0,
        side_range: float | Sequence[float] = [1.0, 4.0],
        prob: float = 0.5,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandomPerspective(Op):
    """Tilt an image at random, by moving its four corners inwards. It keeps its size.

    Args:
        distortion_scale: How far each corner may move inwards, as a share of half the width and half
            the height.
        prob: The chance that it is done.
        interpolation: The filter: by default MindSpore's, where torchvision has linear. bilinear and
            bicubic are other names for linear and cubic, and area acts as linear.
        fill_value: For the area that the image leaves bare: one value, or one for each channel.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        distortion_scale: float = 0.5,
        prob: float = 0.5,
        interpolation: Inter | str = "bicubic",
        fill_value: int | Sequence[int] = 0,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class Annotate(Op):
    """Say which columns are an image's masks, boxes and keypoints. Every later op that moves the image
    moves them too.

    Args:
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
        instance_masks: Columns of [N, H, W], with a mask for each box. They are padded with 0.
        keypoints: Columns of x, y and perhaps a visibility: [N, K, 2 or 3] with K points for each box,
            or [K, 2 or 3] for the whole image.
        flip_pairs: The keypoints that swap places in a mirror image, such as the left eye and the
            right, as in [[1, 2], [3, 4]].
        plain: Columns that are no longer annotations, and stay as they are from here on.
    """

    def __init__(
        self,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
        instance_masks: str | float | Sequence[str | float] | None = None,
        keypoints: str | float | Sequence[str | float] | None = None,
        flip_pairs: int | Sequence[int] | None = None,
        plain: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class MakeBoxes(Op):
    """Build the boxes of an image, which then move with it: float32 [N, 4], as x1, y1, x2, y2 in pixels.

    Args:
        coordinates: Four columns of N values, in the order of `format`; or one, as [N, 4] or flat. The
            boxes replace them.
        format: Two corners; a corner and the size, as in COCO; the centre and the size, as in YOLO; or
            two corners with y first.
        normalized: The values are fractions of the width and height of the decoded image, which is the
            op's `column`.
        output: The name of the new column.
    """

    def __init__(
        self,
        coordinates: str | float | Sequence[str | float],
        format: str = "xyxy",
        normalized: bool = False,
        output: str | float = "boxes",
    ) -> None: ...

class DropSmallBoxes(Op):
    """Drop an image's boxes that are too small, with their labels, instance masks and keypoints.

    Args:
        min_size: The least width and height of a box that stays, in pixels.
        min_area: Its least area, in pixels.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        min_size: float = 1,
        min_area: float = 1,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandomColorAdjust(Op):
    """Colour jitter: change the brightness, contrast, saturation and hue of a uint8 or float32 image, in
    random order.

    Args:
        brightness: The range of a factor, drawn uniformly, where 0 gives black and 1 changes nothing. A
            number v means [max(0, 1 - v), 1 + v].
        contrast: Likewise, where 0 gives the image's mean grey.
        saturation: Likewise, where 0 gives each pixel's grey.
        hue: The range of a shift, as a share of the colour circle. A number v means [-v, v].
    """

    def __init__(
        self,
        brightness: float | Sequence[float] = [1, 1],
        contrast: float | Sequence[float] = [1, 1],
        saturation: float | Sequence[float] = [1, 1],
        hue: float | Sequence[float] = [0, 0],
    ) -> None: ...

class RandomColor(Op):
    """Change the saturation of a uint8 or float32 image by a random factor.

    Args:
        degrees: The range of the factor, drawn uniformly. 0 gives grey, and 1 changes nothing.
    """

    def __init__(
        self,
        degrees: float | Sequence[float] = [0.1, 1.9],
    ) -> None: ...

class RandomSharpness(Op):
    """Change the sharpness of a uint8 or float32 image by a random factor.

    Args:
        degrees: The range of the factor, drawn uniformly. 0 smooths, and 1 changes nothing.
    """

    def __init__(
        self,
        degrees: float | Sequence[float] = [0.1, 1.9],
    ) -> None: ...

class RandomPosterize(Op):
    """Keep only the highest bits of each value of a uint8 image.

    Args:
        bits: How many bits to keep: a number, or an inclusive range to draw from uniformly.
    """

    def __init__(
        self,
        bits: int | Sequence[int] = [8, 8],
    ) -> None: ...

class RandomSolarize(Op):
    """Invert the values of a uint8 image that lie in a random range, or above a threshold.

    Args:
        threshold: Two levels are drawn from this inclusive range, and the values from one to the other
            are inverted. If they are equal, as when one number is given, so is every value above.
    """

    def __init__(
        self,
        threshold: int | Sequence[int] = [0, 255],
    ) -> None: ...

class AdjustBrightness(Op):
    """Change the brightness of a uint8 or float32 image by a stated amount.

    Args:
        brightness_factor: 0 gives black, and 1 changes nothing.
    """

    def __init__(
        self,
        brightness_factor: float,
    ) -> None: ...

class AdjustContrast(Op):
    """Change the contrast of a uint8 or float32 image by a stated amount.

    Args:
        contrast_factor: 0 gives the image's mean grey, and 1 changes nothing.
    """

    def __init__(
        self,
        contrast_factor: float,
    ) -> None: ...

class AdjustSaturation(Op):
    """Change the saturation of a uint8 or float32 image by a stated amount.

    Args:
        saturation_factor: 0 gives each pixel's grey, and 1 changes nothing.
    """

    def __init__(
        self,
        saturation_factor: float,
    ) -> None: ...

class AdjustSharpness(Op):
    """Change the sharpness of a uint8 or float32 image by a stated amount.

    Args:
        sharpness_factor: 0 gives a smoothed image, and 1 changes nothing.
    """

    def __init__(
        self,
        sharpness_factor: float,
    ) -> None: ...

class AdjustHue(Op):
    """Change the hue of a uint8 or float32 image by a stated amount.

    Args:
        hue_factor: A share of the colour circle.
    """

    def __init__(
        self,
        hue_factor: float,
    ) -> None: ...

class Posterize(Op):
    """Keep a stated number of the highest bits of each value of a uint8 image.

    Args:
        bits: How many.
    """

    def __init__(
        self,
        bits: int,
    ) -> None: ...

class Solarize(Op):
    """Invert the values of a uint8 image from a threshold up, or within a range.

    Args:
        threshold: The lowest value that is inverted, or the lowest and the highest.
    """

    def __init__(
        self,
        threshold: int | Sequence[int],
    ) -> None: ...

class Equalize(Op):
    """Flatten the histogram of each channel of a uint8 image.

    Args:
        as_opencv: Leave the lowest value out of the count, and not the highest. Python sets it for
            arrays, as MindSpore does.
    """

    def __init__(
        self,
        as_opencv: bool = False,
    ) -> None: ...

class AutoContrast(Op):
    """Stretch each channel of a uint8 image to run from 0 to 255.

    Args:
        cutoff: The percentage of the darkest pixels, and of the lightest, that do not count. Below 50.
        ignore: Values that do not count, such as a background's.
    """

    def __init__(
        self,
        cutoff: float = 0.0,
        ignore: int | Sequence[int] | None = None,
    ) -> None: ...

class Grayscale(Op):
    """0.299 R + 0.587 G + 0.114 B, for a uint8 image. A grey image keeps its values.

    Args:
        num_output_channels: 1 gives [H, W, 1], and 3 gives three equal channels.
    """

    def __init__(
        self,
        num_output_channels: int = 1,
    ) -> None: ...

class RandomGrayscale(Op):
    """Turn a uint8 image grey, by chance. It keeps its number of channels.

    Args:
        prob: The chance of turning grey.
    """

    def __init__(
        self,
        prob: float = 0.1,
    ) -> None: ...

class GaussianBlur(Op):
    """Blur an image of uint8 or floats, in single precision. Its edges are reflected.

    Args:
        kernel_size: An odd number, or two as [width, height].
        sigma: The standard deviation in pixels, or two as [across, down]. 0 means 0.15 * kernel_size +
            0.35.
    """

    def __init__(
        self,
        kernel_size: int | Sequence[int],
        sigma: float | Sequence[float] = 0,
    ) -> None: ...

class RandomGaussianBlur(Op):
    """gaussian_blur with a random sigma. It always blurs: put it in random_apply to blur by chance.

    Args:
        kernel_size: An odd number, or two as [width, height].
        sigma: The range of the standard deviation in pixels. One uniform draw serves both directions.
    """

    def __init__(
        self,
        kernel_size: int | Sequence[int],
        sigma: float | Sequence[float] = [0.1, 2.0],
    ) -> None: ...

class RandomErasing(Op):
    """Paint over a random rectangle of a [C, H, W] image of any type, by chance.

    Args:
        prob: The chance of erasing.
        scale: The range of the rectangle's share of the image's area, drawn uniformly.
        ratio: The range of its height over its width, drawn log-uniformly as in torchvision.
        value: A number, one for each channel, or random: standard normal noise for floats, and uniform
            noise from 0 to 255 for integers.
        inplace: Has no effect: no op changes its input.
        max_attempts: Draws that may fail to fit the image before it is left alone.
    """

    def __init__(
        self,
        prob: float = 0.5,
        scale: float | Sequence[float] = [0.02, 0.33],
        ratio: float | Sequence[float] = [0.3, 3.3],
        value: str | float | Sequence[str | float] = 0,
        inplace: bool = False,
        max_attempts: int = 10,
    ) -> None: ...

class CutOut(Op):
    """Set squares at random places in an image of any type to 0.

    Args:
        length: The side of a square. Its centre is any pixel, so the image's edges may clip it.
        num_patches: How many squares. They may overlap.
        is_hwc: Whether channels come last. Set it to false after hwc2chw or to_tensor.
    """

    def __init__(
        self,
        length: int,
        num_patches: int = 1,
        is_hwc: bool = True,
    ) -> None: ...

class AutoAugment(Op):
    """AutoAugment: draw one of a policy's 25 pairs of moves, and make each by its chance, on a uint8
    image.

    Args:
        policy: The dataset that the policy was learnt on.
        interpolation: The filter for rotating and shearing.
        fill_value: The colour of what rotating, shearing and translating uncover: one value, or one for
            each channel.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        policy: AutoAugmentPolicy | str = "imagenet",
        interpolation: Inter | str = "nearest",
        fill_value: int | Sequence[int] = 0,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandAugment(Op):
    """RandAugment: make several of 14 colour and geometry moves on a uint8 image, at one strength.

    Args:
        num_ops: How many moves to make, each drawn afresh.
        magnitude: The strength of every move: a bin, counted from 0.
        num_magnitude_bins: How many strengths there are, evenly spaced from none to the most.
        interpolation: The filter for rotating and shearing.
        fill_value: The colour of what rotating, shearing and translating uncover: one value, or one for
            each channel.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Inter | str = "nearest",
        fill_value: int | Sequence[int] = 0,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class TrivialAugmentWide(Op):
    """TrivialAugment: make one of 14 colour and geometry moves on a uint8 image, at a random strength.

    Args:
        num_magnitude_bins: How many strengths there are, evenly spaced from none to the most.
        interpolation: The filter for rotating and shearing.
        fill_value: The colour of what rotating, shearing and translating uncover: one value, or one for
            each channel.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Inter | str = "nearest",
        fill_value: int | Sequence[int] = 0,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class RandomMove(Op):
    """Make one colour or geometry move on a uint8 image, at a random level. timm's policies are
    random_choice and random_apply over these.

    Args:
        move: Its amount is a slope to shear, a share of the side to translate, pixels to shift, degrees
            to rotate, bits to posterize, a threshold to solarize, what solarize_add adds to values
            below 128, and otherwise a factor of at least 0.1.
        reach: How much the amount changes from level 0 to level 10.
        base: The amount at level 0.
        both_ways: Negate the change half of the time.
        level: A number, or a range to draw from uniformly.
        level_std: The standard deviation of normal noise that is added to the level.
        level_max: The level is then clipped to lie from 0 to this.
        interpolation: The filter of the moves that warp. random draws linear or cubic.
        fill_value: The colour of what they uncover: one value, or one for each channel.
        masks: Columns of the image's size that move with it from here on, by nearest-neighbour
            sampling.
        mask_fill: What masks hold where the image is filled with a constant. Unless it is given, a mask
            keeps the value that it was annotated with.
        boxes: Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image from here
            on. They are clipped to it, and dropped if nothing is left.
        box_labels: Columns with one entry for each box of the first `boxes` column, dropped with it.
    """

    def __init__(
        self,
        move: str,
        reach: float,
        base: float = 0,
        both_ways: bool = False,
        level: float | Sequence[float] = 10,
        level_std: float = 0,
        level_max: float = 10,
        interpolation: Inter | str = "linear",
        fill_value: int | Sequence[int] = 0,
        masks: str | float | Sequence[str | float] | None = None,
        mask_fill: int = 0,
        boxes: str | float | Sequence[str | float] | None = None,
        box_labels: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class ToType(Op):
    """MindSpore's other name for type_cast.

    Args:
        data_type: The new type. Integers wrap, and floats become integers by truncation.
    """

    def __init__(
        self,
        data_type: Any,
    ) -> None: ...

class MixUpBatch(Op):
    """MixUp: after batch, blend each image and its one-hot label with those of another row, by one share
    for the whole batch. Images are uint8 or float, in any layout, and keep their type. Labels become
    float32.

    Args:
        alpha: An image's own share is drawn from Beta(alpha, alpha). Smaller values mix less.
    """

    def __init__(
        self,
        alpha: float = 1,
    ) -> None: ...

class CutMixBatch(Op):
    """CutMix: after batch, paste a box from another row into each image, and blend their one-hot labels by
    area. Each image gets its own box, and keeps its type. Labels become float32.

    Args:
        image_batch_format: The batch's layout: nchw after hwc2chw or to_tensor, and otherwise nhwc.
        alpha: An image's own share is drawn from Beta(alpha, alpha). Smaller values mix less.
        prob: The chance that an image gets a box.
    """

    def __init__(
        self,
        image_batch_format: ImageBatchFormat | str,
        alpha: float = 1,
        prob: float = 1,
    ) -> None: ...

class Views(Op):
    """Make several augmentations of one image, each with its own random draws, as SimCLR and DINO need.
    The image is decoded once. The views replace its column, and come first in the row.

    Args:
        views: Each view by the name of its column, as in {global: {count: 2, stages: [...]}}.
    """

    def __init__(
        self,
        views: dict[str, Any],
    ) -> None: ...

class Examine(Op):
    """Replace the row by a table of facts, with an entry for each column: its type, length and range, and
    an image's format, size, depth, transparency, orientation and faults. `feedline inspect` and
    `verify` are built on it.

    Args:
        example: The first column is a raw record: give an entry for each of its features.
        images: Columns or features that must hold image files. Others count as images where their first
            bytes say so.
        check: Decode each image to its end, looking for damage, and hash each entry.
        moments: Give each channel's mean and variance: as RGB, for an image file.
        values: How many of each entry's first values to give as text.
    """

    def __init__(
        self,
        example: bool = False,
        images: str | float | Sequence[str | float] | None = None,
        check: bool = False,
        moments: bool = False,
        values: int = 0,
    ) -> None: ...
