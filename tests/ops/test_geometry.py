"""Crops and flips, against NumPy, and the distributions of the random ones."""

import collections

import numpy as np
import pytest
from support.chances import assert_drawn_from, draws
from support.images import assert_same, encode, files_source, noise, transformed

DRAWS = 3000
ARRAYS = {
    "rgb": noise(21, 38, 3),
    "plain": noise(21, 38),
    "one channel": noise(21, 38, 1),
    "rgba": noise(21, 38, 4),
    "float32": noise(21, 38, 3).astype(np.float32) / 7,
    "int64": noise(21, 38).astype(np.int64) << 40,
}
every_array = pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)


def padded(array, rows, columns, mode="constant"):
    return np.pad(array, [rows, columns, (0, 0)][: array.ndim], mode)


def coordinates(height, width):
    """An image whose first two channels say where each pixel is."""
    y, x = np.indices((height, width), np.uint8)
    return np.dstack([y, x, np.full_like(y, 255)])


def assert_same_distribution(sample, model):
    """Kolmogorov and Smirnov's test, at a level of about 1 in 100,000."""
    values = np.unique(model)
    shares = [np.searchsorted(np.sort(each), values, "right") / len(each) for each in (sample, model)]
    assert np.abs(shares[0] - shares[1]).max() < 2.5 * (1 / len(sample) + 1 / len(model)) ** 0.5


@every_array
def test_crops_and_flips_match_numpy(feedline, array):
    crop = {"crop": {"coordinates": [2, 5], "size": [7, 30]}}
    assert_same(transformed(feedline, array, crop), array[2:9, 5:35])
    assert_same(transformed(feedline, array, "horizontal_flip"), array[:, ::-1])
    assert_same(transformed(feedline, array, "vertical_flip"), array[::-1])
    assert_same(
        transformed(feedline, array, "vertical_flip", "horizontal_flip", crop), array[::-1, ::-1][2:9, 5:35]
    )
    assert_same(transformed(feedline, array, {"center_crop": 10}), array[5:15, 14:24])


@pytest.mark.parametrize(
    ("size", "top", "left"), [(8, 0, 2), (6, 2, 2), (7, 1, 2), (12, -1, 0), (14, -2, -1)]
)
def test_center_crop_can_take_torchvisions_offsets(feedline, size, top, left):
    array = np.arange(1, 100, dtype=np.uint8).reshape(9, 11, 1)
    expected = padded(array, (3, 3), (3, 3))[top + 3 :, left + 3 :][:size, :size]
    assert_same(transformed(feedline, array, {"center_crop": {"size": size, "round_offset": True}}), expected)


@every_array
def test_center_crop_pads_with_the_odd_pixel_at_the_top_or_left(feedline, array):
    assert_same(transformed(feedline, array, {"center_crop": [24, 41]}), padded(array, (2, 1), (2, 1)))
    assert_same(
        transformed(feedline, array, {"center_crop": [24, 9]}), padded(array, (2, 1), (0, 0))[:, 14:23]
    )


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize(
    ("padding", "rows", "columns"),
    [(2, (2, 2), (2, 2)), ([1, 3], (3, 3), (1, 1)), ([11, 0, 2, 9], (0, 9), (11, 2))],
)
def test_random_crop_pads_as_numpy_does(feedline, mode, padding, rows, columns):
    array = noise(4, 5, 3).astype(np.float32)
    expected = padded(array, rows, columns, mode)
    stage = {"random_crop": {"size": expected.shape[:2], "padding": padding, "padding_mode": mode}}
    assert_same(transformed(feedline, array, stage), expected)


@pytest.mark.parametrize("fill", [9, [1, 2, 3]])
def test_random_crop_fills_with_a_value_or_a_colour(feedline, fill):
    expected = np.full((6, 7, 3), fill, np.uint8)
    expected[1:-1, 1:-1] = image = noise(4, 5, 3)
    assert_same(
        transformed(feedline, image, {"random_crop": {"size": [6, 7], "padding": 1, "fill_value": fill}}),
        expected,
    )


@pytest.mark.parametrize(
    ("options", "rows", "columns"),
    [
        ({"size": [3, 4]}, (0, 0), (0, 0)),
        ({"size": [5, 6], "padding": 2}, (2, 2), (2, 2)),
        ({"size": [2, 3], "padding": 1, "padding_mode": "edge"}, (1, 1), (1, 1)),
        ({"size": [8, 4], "pad_if_needed": True}, (3, 3), (0, 0)),
        ({"size": [5, 9], "padding": [1, 0, 0, 0], "pad_if_needed": True}, (0, 0), (3, 2)),
    ],
)
def test_random_crop_takes_every_window_equally_often(feedline, options, rows, columns):
    image = coordinates(5, 6)
    whole = padded(image, rows, columns, options.get("padding_mode", "constant"))
    windows = np.lib.stride_tricks.sliding_window_view(whole, (*options["size"], 3)).reshape(
        -1, *options["size"], 3
    )
    results = draws(feedline, image, DRAWS, {"random_crop": options})
    assert_drawn_from(results, [(window, 1) for window in windows])


@pytest.mark.parametrize(("op", "axis"), [("random_horizontal_flip", 1), ("random_vertical_flip", 0)])
@pytest.mark.parametrize("prob", [None, 0, 0.2, 1])
def test_random_flips_happen_with_their_probability(feedline, op, axis, prob):
    image = coordinates(2, 3)
    counts = collections.Counter(
        map(bytes, draws(feedline, image, DRAWS, op if prob is None else {op: prob}))
    )
    flipped, chance = counts[np.flip(image, axis).tobytes()], 0.5 if prob is None else prob
    assert flipped + counts[image.tobytes()] == DRAWS
    assert abs(flipped - DRAWS * chance) <= 4.5 * (DRAWS * chance * (1 - chance)) ** 0.5


def drawn_boxes(feedline, height, width, **options):
    """Top, left, height and width. Enlarging by nearest keeps the corners of the crop."""
    image = coordinates(height, width)
    stage = {"random_resized_crop": {"size": 48, "interpolation": "nearest", **options}}
    batch = draws(feedline, image, DRAWS, stage)
    first, last = batch[:, 0, 0, :2].astype(int), batch[:, -1, -1, :2].astype(int)
    return np.hstack([first, last - first + 1]).T


@pytest.mark.parametrize("options", [{}, {"scale": [0.2, 0.4], "ratio": [0.4, 3]}], ids=["default", "chosen"])
def test_random_resized_crop_draws_a_uniform_area_and_a_log_uniform_ratio(feedline, options):
    rng = np.random.default_rng(0)
    area = 40 * 48 * rng.uniform(*options.get("scale", (0.08, 1)), 100_000)
    ratio = np.exp(rng.uniform(*np.log(options.get("ratio", (3 / 4, 4 / 3))), len(area)))
    widths = np.rint(np.sqrt(area * ratio)).astype(int)
    heights = np.rint(widths / ratio).astype(int)
    fits = (heights <= 40) & (widths <= 48)
    heights, widths = heights[fits], widths[fits]

    top, left, height, width = drawn_boxes(feedline, 40, 48, **options)
    assert_same_distribution(height * width, heights * widths)
    assert_same_distribution(width / height, widths / heights)
    assert_same_distribution(top, rng.integers(0, 40 - heights + 1))
    assert_same_distribution(left, rng.integers(0, 48 - widths + 1))


@pytest.mark.parametrize(("shape", "box"), [((6, 40), (0, 16, 6, 8)), ((40, 6), (16, 0, 8, 6))])
def test_random_resized_crop_falls_back_to_the_centre(feedline, shape, box):
    assert set(map(tuple, drawn_boxes(feedline, *shape, scale=[0.9, 1]).T)) == {box}


def test_random_crop_decode_resize_is_decode_and_random_resized_crop(feedline):
    source = files_source(feedline, [encode(noise(70, 90, 3), kind) for kind in ("JPEG", "PNG")] * 5)
    options = {"size": [20, 30], "antialias": True}
    joined = feedline.digests({"source": source, "stages": [{"random_crop_decode_resize": options}]})
    assert joined == feedline.digests(
        {"source": source, "stages": ["decode", {"random_resized_crop": options}]}
    )


@pytest.mark.parametrize(
    ("stage", "fix"),
    [
        ({"random_crop": 9}, "pad_if_needed: true"),
        ({"crop": {"coordinates": [4, 0], "size": 5}}, "resize it first"),
    ],
)
def test_an_image_too_small_for_its_crop_is_a_bad_row(feedline, stage, fix):
    source = files_source(feedline, [encode(noise(8, 20, 3), "JPEG")])
    message = feedline.failure({"source": source, "stages": ["decode", stage]})
    assert "0000.jpg" in message and "uint8[8, 20, 3]" in message and fix in message
