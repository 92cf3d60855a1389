"""MindSpore's utilities for single images and their files."""

from __future__ import annotations

import os
from enum import IntEnum
from typing import Any

import numpy as np

from . import _checks, _mapping, _ops
from ._arrays import Array

Path = str | os.PathLike[str]


class ImageReadMode(IntEnum):
    UNCHANGED = 0
    GRAYSCALE = 1
    COLOR = 2


def read_file(filename: Path) -> Array:
    with _checks.early():
        return np.fromfile(_checks.file("filename", filename), np.uint8)


def write_file(filename: Path, data: Array) -> None:
    if _checks.of_type("data", data, np.ndarray).dtype != np.uint8 or data.ndim != 1:
        raise RuntimeError(f"data must be a uint8 vector, got {data.dtype} in {data.ndim} dimensions")
    data.tofile(_checks.path("filename", filename))


def read_image(filename: Path, mode: ImageReadMode = ImageReadMode.UNCHANGED) -> Array:
    name = ("unchanged", "gray", "rgb")[_checks.of_type("mode", mode, ImageReadMode)]
    return np.asarray(_ops.class_of("decode")(mode=name)(read_file(filename)))


def encode_jpeg(image: Any, quality: int = 75) -> Array:
    return np.asarray(_ops.class_of("encode_jpeg")(quality)(np.asarray(image)))


def encode_png(image: Any, compression_level: int = 6) -> Array:
    return np.asarray(_ops.class_of("encode_png")(compression_level)(np.asarray(image)))


def write_jpeg(filename: Path, image: Any, quality: int = 75) -> None:
    write_file(filename, encode_jpeg(image, quality))


def write_png(filename: Path, image: Any, compression_level: int = 6) -> None:
    write_file(filename, encode_png(image, compression_level))


def _shape_of(image: Any) -> tuple[int, ...]:
    if _mapping.is_pillow(image):
        return image.height, image.width, len(image.getbands())
    if _checks.of_type("image", image, np.ndarray).ndim < 2:
        raise RuntimeError(f"an image has at least 2 dimensions, got the shape {image.shape}")
    return (*image.shape, 1) if image.ndim == 2 else tuple(image.shape)


def get_image_size(image: Any) -> list[int]:
    """[height, width]."""
    return list(_shape_of(image)[-3:-1])


def get_image_num_channels(image: Any) -> int:
    return _shape_of(image)[-1]
