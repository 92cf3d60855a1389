"""Resizing, against OpenCV and Pillow."""

import cv2
import numpy as np
import PIL
import pytest
from PIL import Image
from support.images import arrays_source, assert_same, encode, files_source, images, noise, transformed

MODES = {
    "nearest": (cv2.INTER_NEAREST, Image.Resampling.NEAREST),
    "linear": (cv2.INTER_LINEAR, Image.Resampling.BILINEAR),
    "cubic": (cv2.INTER_CUBIC, Image.Resampling.BICUBIC),
    "area": (cv2.INTER_AREA, Image.Resampling.BOX),
    "lanczos": (None, Image.Resampling.LANCZOS),
}
every_filter = pytest.mark.parametrize(
    ("mode", "antialias"),
    [(mode, antialias) for mode in MODES for antialias in (False, True) if antialias or mode != "lanczos"],
)


def resize(size, mode="linear", antialias=False):
    return {"resize": {"size": size, "interpolation": mode, "antialias": antialias}}


def reference(image, height, width, mode, antialias):
    opencv_mode, pillow_mode = MODES[mode]
    if not antialias:
        return cv2.resize(image, (width, height), interpolation=opencv_mode).reshape(
            height, width, *image.shape[2:]
        )
    if image.ndim == 3 and image.shape[2] != 3:
        planes = np.moveaxis(image, 2, 0)
        return np.stack([reference(plane, height, width, mode, antialias) for plane in planes], 2)
    # Pillow 12 does just this in one call. Pillow 13 sometimes takes the passes in the other order.
    across = Image.fromarray(image).resize((width, image.shape[0]), pillow_mode)
    return np.asarray(across.resize((width, height), pillow_mode))


def assert_close(actual, image, mode, antialias):
    expected = reference(image, *actual.shape[:2], mode, antialias)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    exact = mode == "nearest" or (mode in ("cubic", "lanczos") and antialias)
    assert np.abs(actual.astype(np.int16) - expected).max() <= (0 if exact else 1)


@pytest.fixture(scope="module")
def photographs(data):
    paths = sorted((data / "imagenet").glob("*/*"))[::42]
    return {path: np.asarray(Image.open(path).convert("RGB")) for path in paths}


@pytest.mark.parametrize("mode", MODES)
def test_with_a_release_of_pillow_the_values_are_its_own(feedline, mode):
    arrays = [noise(*size, 3) for size in [(90, 31), (31, 90), (49, 35), (9, 11)]]
    stage = resize(25, mode, True)
    stage["resize"]["pillow"] = int(PIL.__version__.partition(".")[0])
    for array in arrays:
        size = [25 * side // min(array.shape[:2]) for side in array.shape[1::-1]]
        assert_same(
            transformed(feedline, array, stage),
            np.asarray(Image.fromarray(array).resize(size, MODES[mode][1])),
        )


@every_filter
def test_photographs_are_within_one_level_of_the_reference(feedline, photographs, mode, antialias):
    source = files_source(feedline, photographs)
    for size in ([224, 224], [125, 250], [531, 607], [97, 640], [13, 7]):
        resized = images(feedline, source, ["decode", resize(size, mode, antialias)])
        for actual, image in zip(resized, photographs.values(), strict=True):
            assert list(actual.shape[:2]) == size
            assert_close(actual, image, mode, antialias)


@every_filter
def test_tiny_and_thin_images_are_too(feedline, mode, antialias):
    shapes = [(1, 1), (1, 9), (2, 2), (3, 70), (70, 1), (10, 12), (5, 6), (15, 4), (5, 2000)]
    originals = [noise(*shape, 3) for shape in shapes]
    source = files_source(feedline, [encode(image, "PNG") for image in originals])
    for size in ([1, 1], [5, 6], [33, 35]):
        resized = images(feedline, source, ["decode", resize(size, mode, antialias)])
        for actual, image in zip(resized, originals, strict=True):
            assert_close(actual, image, mode, antialias)


@every_filter
def test_ties_between_two_pixels_fall_as_in_the_reference(feedline, mode, antialias):
    originals = [noise(2, width, 3) for width in range(15, 505, 5)]
    source = files_source(feedline, [encode(image, "PNG") for image in originals])
    for width in (140, 370):
        resized = images(feedline, source, ["decode", resize([2, width], mode, antialias)])
        for actual, image in zip(resized, originals, strict=True):
            assert_close(actual, image, mode, antialias)


@pytest.mark.parametrize("channels", [(), (1,), (2,), (4,), (5,)], ids=str)
@pytest.mark.parametrize("antialias", [False, True])
def test_any_number_of_channels_is_kept(feedline, channels, antialias):
    image = noise(31, 45, *channels)
    assert_close(
        transformed(feedline, image, resize([20, 50], "linear", antialias)), image, "linear", antialias
    )


@every_filter
def test_floats_are_neither_rounded_nor_clamped(feedline, mode, antialias):
    image = noise(31, 45).astype(np.float32) / 64 - 2
    for size in ([12, 20], [40, 30]):
        actual = transformed(feedline, image, resize(size, mode, antialias))
        assert actual.dtype == np.float32
        np.testing.assert_allclose(actual, reference(image, *size, mode, antialias), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.uint16, np.int16])
def test_wider_integers_are_rounded_and_clamped(feedline, dtype):
    image = np.where(noise(20, 20, 3) > 127, np.iinfo(dtype).max, np.iinfo(dtype).min).astype(dtype)
    exact = reference(image.astype(np.float64), 40, 40, "cubic", False)
    expected = np.rint(exact).clip(image.min(), image.max()).astype(dtype)
    assert_same(transformed(feedline, image, resize(40, "cubic")), expected)


def test_nearest_keeps_64_bit_labels_whole(feedline):
    mask = noise(6, 8).astype(np.int64) + 2**62
    assert_same(transformed(feedline, mask, resize([3, 4], "nearest")), mask[::2, ::2])


def test_one_number_sets_the_shorter_side_by_mindspores_float32_rule(feedline):
    shapes = [(375, 500), (500, 333), (40, 40), (25, 53), (50, 105)]
    source = files_source(feedline, [encode(np.zeros(shape, np.uint8), "PNG") for shape in shapes])
    for actual, shape in zip(images(feedline, source, ["decode", {"resize": 100}]), shapes, strict=True):
        longer = int(np.float32(max(shape)) / np.float32(min(shape)) * np.float32(100))
        assert actual.shape == ((100, longer, 3) if shape[0] < shape[1] else (longer, 100, 3))


def test_the_default_filter_and_the_other_names(feedline):
    source = arrays_source(feedline, [noise(30, 30, 3)])

    def digest(stage):
        return feedline.digests({"source": source, "stages": [stage]})

    assert digest({"resize": 11}) == digest(resize(11, "linear")) == digest(resize(11, "bilinear"))
    assert digest(resize(11, "bicubic")) == digest(resize(11, "cubic")) != digest({"resize": 11})


def test_a_result_beyond_the_limit_is_refused(feedline):
    source = files_source(feedline, [encode(noise(1, 3000, 3), "PNG")])
    assert "beyond the limit" in feedline.failure({"source": source, "stages": ["decode", {"resize": 1000}]})
