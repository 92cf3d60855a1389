"""pad, random_rotation, random_affine and random_resize, against NumPy and Pillow."""

import numpy as np
import pytest
from PIL import Image
from support.chances import assert_uniform
from support.images import arrays_source, assert_same, encode, images, noise, transformed
from support.tfrecords import write_examples

FILL = (9, 99, 200)
FILTERS = {"nearest": (Image.NEAREST, 0), "linear": (Image.BILINEAR, 1), "cubic": (Image.BICUBIC, 1)}
every_filter = pytest.mark.parametrize("resample", FILTERS)
DRAWS = 2000


@pytest.fixture(scope="module")
def photo(data):
    return Image.open(min((data / "imagenet").glob("*/*"))).convert("RGB").resize((101, 76))


def assert_within(actual, expected, tolerance):
    assert actual.shape == np.shape(expected)
    assert np.abs(actual.astype(float) - np.asarray(expected)).max() <= tolerance


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_pad_is_numpys(feedline, mode):
    image = noise(5, 7, 3)
    actual = transformed(feedline, image, {"pad": {"padding": [1, 12, 3, 0], "padding_mode": mode}})
    assert_same(actual, np.pad(image, [(12, 0), (1, 3), (0, 0)], mode))


@every_filter
@pytest.mark.parametrize(
    ("angle", "options"),
    [(23, {}), (-131, {"expand": True}), (90, {"expand": True}), (8, {"center": (10, 60)})],
)
def test_rotation_is_pillows(feedline, photo, resample, angle, options):
    stage = {
        "random_rotation": {"degrees": [angle, angle], "resample": resample, "fill_value": FILL, **options}
    }
    method, tolerance = FILTERS[resample]
    expected = photo.rotate(angle, method, fillcolor=FILL, **options)
    assert_within(transformed(feedline, np.asarray(photo), stage), expected, tolerance)


@every_filter
@pytest.mark.parametrize("mode", ["RGB", "L", "F"])
def test_affine_is_pillows_transform(feedline, photo, resample, mode):
    image = photo.convert(mode)
    angle, shear_x, shear_y = np.radians([17, 6, -11])
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    inverse = np.linalg.inv(1.2 * turn @ [[1, 0], [-np.tan(shear_y), 1]] @ [[1, -np.tan(shear_x)], [0, 1]])
    middle = np.array(image.size) / 2
    matrix = np.column_stack([inverse, middle - inverse @ (middle + np.multiply(image.size, [0.1, -0.2]))])
    method, tolerance = FILTERS[resample]
    expected = image.transform(image.size, Image.AFFINE, matrix.ravel().tolist(), method)
    values = {
        "degrees": [17, 17],
        "translate": [0.1, 0.1, -0.2, -0.2],
        "scale": [1.2, 1.2],
        "shear": [6, 6, -11, -11],
    }
    actual = transformed(feedline, np.asarray(image), {"random_affine": {**values, "resample": resample}})
    assert_within(actual, expected, 1e-3 if mode == "F" else tolerance)


def moved_centres(feedline, stage, box):
    """Where the centre of a box in a 40 by 40 image goes in each draw, from the image's middle."""
    path = write_examples(feedline.folder / "row", [{"image": encode(noise(40, 40), "PNG"), "at": box}])
    ((op, options),) = stage.items()
    stages = [
        {"repeat": DRAWS},
        {"decode": "gray"},
        {"make_boxes": "at"},
        {op: {**options, "boxes": "boxes"}},
    ]
    source = {"tfrecord": {"files": path, "columns": ["image", "at"]}}
    (boxes,) = feedline.items({"source": source, "stages": [*stages, {"batch": DRAWS}]})["boxes"]
    return ((boxes[:, 0, :2] + boxes[:, 0, 2:]) / 2 - 20).T


def test_rotation_draws_its_angle_uniformly(feedline):
    x, y = moved_centres(feedline, {"random_rotation": {"degrees": [-10, 70]}}, [29, 19, 31, 21])
    assert_uniform(np.degrees(np.arctan2(-y, x)), -10, 70)


def test_affine_draws_each_value_uniformly(feedline):
    x, y = moved_centres(feedline, {"random_affine": {"degrees": 30, "scale": [0.5, 1.5]}}, [29, 19, 31, 21])
    assert_uniform(np.degrees(np.arctan2(y, x)), -30, 30)
    assert_uniform(np.hypot(x, y), 5, 15)
    shift = {"random_affine": {"degrees": 0, "translate": [-0.1, 0.2, 0, 0.3]}}
    x, y = moved_centres(feedline, shift, [19, 19, 21, 21])
    assert_uniform(x, -4, 8)
    assert_uniform(y, 0, 12)
    assert abs(np.corrcoef(x, y)[0, 1]) < 0.1
    x, y = moved_centres(feedline, {"random_affine": {"degrees": 0, "shear": 25}}, [19, 29, 21, 31])
    assert_uniform(np.degrees(np.arctan2(x, y)), -25, 25)


def test_random_resize_draws_every_size_or_every_filter_equally_often(feedline):
    image = noise(10, 20, 3)
    source = arrays_source(feedline, [image])
    filters = [{"size": [7, 9], "interpolation": name} for name in ("nearest", "linear", "cubic", "area")]
    sizes = [{"size": size} for size in range(5, 9)]
    for options, outcomes in (({"size": [7, 9]}, filters), ({"min_size": 5, "max_size": 8}, sizes)):
        drawn = [
            each.tobytes() for each in images(feedline, source, [{"repeat": 240}, {"random_resize": options}])
        ]
        counts = [drawn.count(transformed(feedline, image, {"resize": each}).tobytes()) for each in outcomes]
        assert sum(counts) == 240 and min(counts) > 35
