"""The ops that change values or layout, against NumPy."""

import numpy as np
import pytest
from support.images import arrays_source, assert_same, images, noise, transformed

MEAN, STD = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])
NORMALIZE = {"mean": MEAN.tolist(), "std": STD.tolist()}
RGB = noise(33, 70, 3)
any_rank = pytest.mark.parametrize(
    "shape", [(9,), (5, 7), (5, 7, 1), (5, 7, 4), (3, 7, 9), (2, 5, 7, 3)], ids=str
)
some_types = pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])


@some_types
def test_normalize_works_on_each_channel_in_either_layout(feedline, dtype):
    image = RGB.astype(dtype)
    expected = (image.astype(np.float32) - MEAN) / STD
    planar = {"normalize": {**NORMALIZE, "is_hwc": False}}
    assert_same(transformed(feedline, image, {"normalize": NORMALIZE}), expected)
    assert_same(
        transformed(feedline, image, {"normalize": NORMALIZE}, "hwc2chw"), expected.transpose(2, 0, 1)
    )
    assert_same(transformed(feedline, image, "hwc2chw", planar), expected.transpose(2, 0, 1))
    assert_same(transformed(feedline, image.transpose(2, 0, 1), planar), expected.transpose(2, 0, 1))


@any_rank
def test_value_ops_take_any_rank(feedline, shape):
    array = noise(*shape)
    floats = array.astype(np.float32)
    assert_same(transformed(feedline, array, "invert"), 255 - array)
    assert_same(transformed(feedline, array, {"normalize": {"mean": 100, "std": 7}}), (floats - 100) / 7)
    rescale = {"rescale": {"rescale": 0.1, "shift": -3}}
    assert_same(transformed(feedline, array, rescale), floats * np.float32(0.1) - 3)


def test_value_and_layout_ops_work_after_batch(feedline):
    batch = noise(4, 20, 30, 3)
    source = arrays_source(feedline, batch)
    (actual,) = images(feedline, source, [{"batch": 4}, "invert", {"normalize": NORMALIZE}, "hwc2chw"])
    assert_same(actual, (((255 - batch) - MEAN) / STD).transpose(0, 3, 1, 2))
    mean, std = MEAN / 255, STD / 255
    scaled = {"mean": mean.tolist(), "std": std.tolist(), "is_hwc": False}
    (actual,) = images(feedline, source, [{"batch": 4}, "to_tensor", {"normalize": scaled}])
    assert_same(actual, ((batch / np.float32(255) - mean) / std).transpose(0, 3, 1, 2))


@some_types
def test_to_tensor_divides_values_up_to_255_by_255(feedline, dtype):
    assert_same(
        transformed(feedline, RGB.astype(dtype), "to_tensor"), RGB.transpose(2, 0, 1) / np.float32(255)
    )


@pytest.mark.parametrize("output_type", ["float16", "float64"])
def test_to_tensor_gives_the_type_asked_for(feedline, output_type):
    expected = (RGB.transpose(2, 0, 1) / 255).astype(output_type)
    assert_same(transformed(feedline, RGB, {"to_tensor": output_type}), expected)


def test_a_plain_image_gains_a_channel_only_from_to_tensor(feedline):
    image = noise(5, 7)
    assert_same(transformed(feedline, image, "hwc2chw"), image)
    assert_same(transformed(feedline, image, "to_tensor"), image[None] / np.float32(255))


@pytest.mark.parametrize("data_type", ["bool", "int8", "uint8", "int32", "uint64", "float16", "float64"])
def test_type_cast_follows_numpy(feedline, data_type):
    for array in (RGB, np.arange(-300, 300), np.linspace(0, 127, 50, dtype=np.float32)):
        assert_same(transformed(feedline, array, {"type_cast": data_type}), array.astype(data_type))


def test_large_images_reach_the_batch_whole(feedline):
    """These are written past the CPU's caches, where their rows are aligned."""
    for width in (160, 161):
        batch = noise(3, 150, width, 3)
        stages = ["horizontal_flip", {"normalize": NORMALIZE}, "hwc2chw", {"batch": 3}]
        (actual,) = images(feedline, arrays_source(feedline, batch), stages)
        assert_same(actual, ((batch[:, :, ::-1] - MEAN) / STD).transpose(0, 3, 1, 2))
