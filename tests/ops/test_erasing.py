"""random_erasing and cut_out: what they paint, and where."""

from statistics import NormalDist

import numpy as np
import pytest
from support.chances import assert_drawn_from, assert_frequencies, assert_uniform, draws
from support.images import assert_same, noise


def box_of(mask):
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    return rows[0], columns[0], rows[-1] + 1 - rows[0], columns[-1] + 1 - columns[0]


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "float32"])
def test_erasing_paints_one_rectangle_with_each_channels_value(feedline, dtype):
    image = noise(20, 31, 3) | 8
    erasing = {"random_erasing": {"prob": 1, "value": [1, 2, 3]}}
    for result in draws(feedline, image, 20, {"type_cast": dtype}, "hwc2chw", erasing):
        top, left, height, width = box_of(result[0] == 1)
        expected = image.astype(dtype)
        expected[top : top + height, left : left + width] = [1, 2, 3]
        assert_same(result, expected.transpose(2, 0, 1))


def test_erasing_draws_its_chance_area_proportions_and_place(feedline):
    erasing = {"random_erasing": {"prob": 0.7, "scale": [0.05, 0.25]}}
    masks = draws(feedline, np.ones((100, 120), np.uint8), 600, erasing) == 0
    top, left, height, width = np.transpose([box_of(mask) for mask in masks if mask.any()])
    assert_frequencies([len(top), 600 - len(top)], [0.7, 0.3])
    assert_uniform(height * width / 12000, 0.05, 0.25)
    assert_uniform(np.log(height / width), np.log(0.3), np.log(3.3))
    assert_uniform((top + 0.5) / (101 - height), 0, 1)
    assert_uniform((left + 0.5) / (121 - width), 0, 1)


def test_an_image_that_no_rectangle_fits_is_left_alone(feedline):
    image = noise(3, 1, 50)
    erasing = {"random_erasing": {"prob": 1, "scale": [0.2, 0.3]}}
    assert (draws(feedline, image, 20, erasing) == image).all()


def test_random_values_are_normal_for_floats_and_uniform_for_integers(feedline):
    erasing = {"random_erasing": {"prob": 1, "value": "random"}}
    floats = draws(feedline, np.full((3, 40, 40), 999, np.float32), 20, erasing)
    values = floats[floats != 999]
    assert_uniform([NormalDist().cdf(value) for value in values.tolist()], 0, 1)
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 0.03
    integers = draws(feedline, np.full((3, 40, 40), 999, np.int16), 20, erasing)
    assert_frequencies(np.bincount(integers[integers != 999]), np.ones(256))


@pytest.mark.parametrize(("is_hwc", "dtype"), [(True, np.uint8), (False, np.float32)])
def test_cut_out_centres_each_square_on_any_pixel(feedline, is_hwc, dtype):
    image = (noise(5, 6, 3) | 1).astype(dtype)
    rows, columns = np.indices((5, 6))
    kept = [(np.maximum(abs(rows - y), abs(columns - x)) > 1)[..., None] for y, x in np.ndindex(5, 6)]
    axes = (0, 1, 2) if is_hwc else (2, 0, 1)
    outcomes = [((image * first * second).transpose(axes), 1) for first in kept for second in kept]
    stage = {"cut_out": {"length": 3, "num_patches": 2, "is_hwc": is_hwc}}
    assert_drawn_from(draws(feedline, image.transpose(axes), 5000, stage), outcomes)
