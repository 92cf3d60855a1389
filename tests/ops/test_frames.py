"""Ops that are written for one image, on videos, on batches and on floats."""

import colorsys

import cv2
import numpy as np
import pytest
from support.images import arrays_source, assert_same, images, noise, transformed

VIDEO = noise(2, 3, 12, 16, 3)
FLOATS = (noise(9, 11, 3) / np.float32(255)).astype(np.float32)
GREY = cv2.cvtColor(FLOATS, cv2.COLOR_RGB2GRAY)[..., None]


@pytest.mark.parametrize(
    "op",
    [
        {"resize": [5, 7]},
        {"random_resized_crop": 6},
        {"random_crop": {"size": 8, "padding": 2}},
        {"random_rotation": 40},
        {"random_color_adjust": [0.5, 1.5]},
        {"random_apply": {"stages": ["vertical_flip", "equalize"], "prob": 1}},
        {"gaussian_blur": 3},
        "grayscale",
        "rand_augment",
    ],
    ids=str,
)
def test_each_frame_gets_what_it_would_get_as_the_rows_only_image(feedline, op):
    made = transformed(feedline, VIDEO, op)
    for frame in (0, 0), (1, 2):
        assert_same(made[frame], transformed(feedline, VIDEO[frame], op))


def test_the_images_of_a_batch_draw_for_themselves_and_their_frames_alike(feedline):
    clips = noise(32, 2, 6, 8, 3)
    (batch,) = images(feedline, arrays_source(feedline, clips), [{"batch": 32}, "random_horizontal_flip"])
    is_flipped = (batch == clips[:, :, :, ::-1]).all((1, 2, 3, 4))
    assert 5 < is_flipped.sum() < 27
    assert_same(batch[~is_flipped], clips[~is_flipped])


def test_a_batch_is_cropped_and_goes_on_to_later_ops(feedline):
    rows = noise(5, 6, 8, 3)
    stages = [{"batch": 3}, {"center_crop": 4}, "hwc2chw"]
    made = np.concatenate(images(feedline, arrays_source(feedline, rows), stages))
    assert_same(made, rows[:, 1:5, 2:6].transpose(0, 3, 1, 2))


def test_sizes_that_differ_within_a_batch_are_refused(feedline):
    job = {"source": arrays_source(feedline, noise(8, 6, 8, 3)), "stages": [{"batch": 8}, "random_zoom_out"]}
    assert "different sizes; move it before batch" in feedline.failure(job, status=2)


def test_annotations_do_not_follow_a_batch(feedline):
    stages = ["duplicate", {"batch": 2}, {"horizontal_flip": {"masks": "image_copy"}}]
    job = {"source": arrays_source(feedline, noise(2, 6, 8, 3)), "stages": stages}
    assert "annotations follow one image" in feedline.failure(job, status=2)


def turned(pixel, turn):
    hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
    return colorsys.hsv_to_rgb((hue + turn) % 1, saturation, value)


def sharpened(factor):
    smooth = cv2.filter2D(FLOATS, -1, np.float32([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13)
    made = FLOATS.copy()
    made[1:-1, 1:-1] = (smooth + factor * (FLOATS - smooth))[1:-1, 1:-1]
    return made


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ({"adjust_brightness": 1.5}, FLOATS * 1.5),
        ({"adjust_contrast": 1.7}, 1.7 * FLOATS - 0.7 * GREY.mean()),
        ({"adjust_saturation": 0.3}, 0.3 * FLOATS + 0.7 * GREY),
        ({"adjust_hue": -0.2}, np.apply_along_axis(turned, 2, FLOATS, -0.2)),
        ({"random_sharpness": [2, 2]}, sharpened(2)),
        ({"random_color_adjust": {"brightness": [2, 2], "saturation": [0, 0]}}, np.repeat(2 * GREY, 3, 2)),
    ],
    ids=lambda each: str(each)[:24],
)
def test_floats_are_adjusted_and_not_clipped(feedline, op, expected):
    made = transformed(feedline, FLOATS, op)
    assert made.dtype == np.float32
    np.testing.assert_allclose(made, expected, atol=1e-5)


def test_a_grey_image_takes_a_grey_fill_of_three_values(feedline):
    grey = noise(4, 5, 1)
    made = transformed(feedline, grey, {"pad": {"padding": 1, "fill_value": [20, 20, 20]}})
    assert_same(made, np.pad(grey, [(1, 1), (1, 1), (0, 0)], constant_values=20))
