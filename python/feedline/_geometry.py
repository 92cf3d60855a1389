"""Whether Python callables move an image's pixels, as far as their classes tell."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

# torchvision's transforms, of both versions.
_KEEP = """
    ColorJitter ConvertImageDtype GaussianBlur GaussianNoise Grayscale Identity JPEG Normalize PILToTensor
    RGB RandomAdjustSharpness RandomAutocontrast RandomChannelPermutation RandomEqualize RandomErasing
    RandomGrayscale RandomInvert RandomPhotometricDistort RandomPosterize RandomSolarize ToDtype ToImage
    ToPILImage ToPureTensor ToTensor
"""
_CHANGE = """
    AugMix AutoAugment CenterCrop ElasticTransform FiveCrop Pad RandAugment RandomAffine RandomCrop
    RandomHorizontalFlip RandomIoUCrop RandomPerspective RandomResize RandomResizedCrop RandomRotation
    RandomShortestSize RandomVerticalFlip RandomZoomOut Resize ScaleJitter TenCrop TrivialAugmentWide
"""
_KNOWN = {
    **{("torchvision", name): "kept" for name in _KEEP.split()},
    **{("torchvision", name): "changed" for name in _CHANGE.split()},
    ("albumentations", "ToTensorV2"): "kept",
    ("albumentations", "NoOp"): "kept",
    ("albumentations", "BaseDropout"): "kept",
    ("albumentations", "PixelDropout"): "kept",
    ("albumentations", "Lambda"): None,
    ("albumentations", "ImageOnlyTransform"): "kept",
    ("albumentations", "DualTransform"): "changed",
}


def _of_one(function: Any) -> str | None:
    if getattr(function, "keeps_geometry", False) is True or hasattr(function, "is_helper"):
        return "kept"
    kinds = [(kind.__module__.partition(".")[0], kind.__name__) for kind in type(function).__mro__]
    if kinds[0][0] not in ("torchvision", "albumentations"):
        return None
    if hasattr(function, "transforms"):
        return of(function.transforms)
    return next((_KNOWN[kind] for kind in kinds if kind in _KNOWN), None)


def of(callables: Iterable[Any]) -> str | None:
    """The `geometry` of a call that runs them all, or None if that is not known."""
    each = set(map(_of_one, callables))
    return "changed" if "changed" in each else None if None in each else "kept"
