"""Ops refuse pixels in a layout or a range that they would misread."""

import numpy as np
import pytest
from support.images import arrays_source, assert_same, encode, files_source, images, noise, transformed
from support.tfrecords import field, tensor_proto, write_examples

FOR_BYTES = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}
FOR_UNITS = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
RGB = noise(40, 48, 3)
CHANNELS_LAST_OPS = [
    "horizontal_flip",
    "random_vertical_flip",
    {"resize": [16, 16]},
    {"random_resize": {"size": [8, 9]}},
    {"random_resized_crop": 8},
    {"center_crop": 2},
    {"crop": {"coordinates": [0, 0], "size": 2}},
    {"random_crop": 2},
    {"pad": 1},
    {"random_rotation": 10},
    {"random_affine": 10},
    {"gaussian_blur": 3},
    {"cut_out": 2},
    "hwc2chw",
    "to_tensor",
    "image_size",
    {"random_apply": {"prob": 1, "stages": ["horizontal_flip"]}},
]


def unforeseen(feedline, array):
    """A job that gives this array, and whose plan knows nothing of it, as after a program's function."""
    kind = {"float32": 1, "uint8": 4, "int16": 5, "uint16": 17}[array.dtype.name]
    write_examples(
        feedline.folder / "in", [{"image": tensor_proto(kind, array.shape, field(4, array.tobytes()))}]
    )
    return {"source": {"tfrecord": {"files": "in"}}, "stages": ["parse_tensor"]}


def planned(feedline, array):
    return {"source": arrays_source(feedline, [array]), "stages": []}


def then(job, *stages, **more):
    return {**job, "stages": [*job["stages"], *stages], **more}


@pytest.mark.parametrize("start", [planned, unforeseen])
@pytest.mark.parametrize("channels", [1, 3, 4, 13])
def test_channels_first_is_refused_by_every_op_that_wants_them_last(feedline, start, channels):
    job = start(feedline, noise(channels, 40, 48))
    for op in CHANNELS_LAST_OPS:
        assert "expected [H, W, C]" in feedline.failure(then(job, op, on_error="skip"), status=2), op


def test_the_advised_transpose_makes_a_flip_horizontal(feedline):
    job = then(unforeseen(feedline, RGB.transpose(2, 0, 1)), {"transpose": [1, 2, 0]}, "horizontal_flip")
    assert_same(feedline.items(job)["image"][0], RGB[:, ::-1])


def test_erasing_refuses_channels_last_that_only_the_data_shows(feedline):
    job = then(unforeseen(feedline, RGB), {"random_erasing": {"prob": 1}})
    assert "expected [C, H, W]" in feedline.failure(job, status=2)


@pytest.mark.parametrize("shape", [(9, 9, 200), (40, 48, 13), (3, 40, 3), (1, 40, 4), (3, 40)], ids=str)
def test_many_channels_and_thin_images_are_no_mistake(feedline, shape):
    image = noise(*shape)
    job = then(unforeseen(feedline, image), "horizontal_flip")
    assert_same(feedline.items(job)["image"][0], image[:, ::-1])


def test_a_layout_that_the_job_made_is_known_whatever_the_sizes(feedline):
    job = then(planned(feedline, noise(20, 20, 20)), "hwc2chw", {"type_cast": "float32"})
    assert "channels come first" in feedline.failure(then(job, "horizontal_flip"), status=2)
    assert feedline.run(then(job, {"transpose": [1, 2, 0]}, "horizontal_flip"))[0]["samples"] == 1


@pytest.mark.parametrize(
    "op", ["horizontal_flip", {"resize": 8}, "hwc2chw", "to_tensor", "encode_png"], ids=str
)
def test_a_batch_of_grey_images_is_not_taken_for_one_image(feedline, op):
    job = {"source": arrays_source(feedline, noise(40, 4, 4)), "stages": [{"batch": 40}, op]}
    assert "move it before batch" in feedline.failure(job, status=2)


def test_to_tensor_makes_white_1_in_16_bits_and_in_booleans(feedline):
    deep = np.uint16([[0, 4095, 65535]])
    source = files_source(feedline, [encode(deep, "PNG")])
    (actual,) = images(feedline, source, [{"decode": {"mode": "unchanged"}}, "to_tensor"])
    assert_same(actual, np.float32(deep[None] / 65535))
    assert_same(
        transformed(feedline, RGB % 2, {"type_cast": "bool"}, "to_tensor"),
        np.float32(RGB % 2).transpose(2, 0, 1),
    )


@pytest.mark.parametrize(
    "image",
    [
        np.ones((4, 4, 3), "f4"),
        np.float32(RGB / 255),
        np.float32(RGB / 50 - 2.5),
        np.int16(RGB) * 16,
        np.int16(RGB) - 9,
    ],
    ids=["ones", "scaled", "standardized", "12 bits", "negative"],
)
@pytest.mark.parametrize("fusion", ["", "none"])
def test_to_tensor_refuses_values_that_are_not_from_0_to_255(feedline, image, fusion):
    feedline.env["FEEDLINE_FUSION"] = fusion
    message = feedline.failure(then(unforeseen(feedline, image), "horizontal_flip", "to_tensor"))
    assert "from 0 to 255, but these values" in message and "hwc2chw" in message


def test_to_tensor_takes_black_floats_and_dark_ones_that_were_bytes(feedline):
    assert not transformed(feedline, np.zeros((4, 4, 3), "f4"), "to_tensor").any()
    assert transformed(feedline, RGB % 2, {"type_cast": "float32"}, "to_tensor").max() == np.float32(1 / 255)


@pytest.mark.parametrize(
    ("start", "image", "before", "statistics", "status"),
    [
        (planned, RGB, [], FOR_UNITS, 2),
        (planned, RGB, [], {"mean": 0.5, "std": 1}, 2),
        (planned, RGB, [{"type_cast": "float32"}], FOR_UNITS, 1),
        (unforeseen, RGB, [], FOR_UNITS, 2),
        (unforeseen, np.uint16(RGB), [], FOR_UNITS, 2),
        (unforeseen, np.float32(RGB), [], FOR_UNITS, 1),
        (planned, RGB, ["to_tensor"], {**FOR_BYTES, "is_hwc": False}, 2),
        (planned, RGB, ["to_tensor", {"batch": 1}], {"mean": 0, "std": 255}, 2),
        (planned, RGB, [{"rescale": {"rescale": 1 / 255, "shift": 0}}], FOR_BYTES, 2),
        (unforeseen, np.float32(RGB / 255), [], FOR_BYTES, 1),
    ],
)
def test_normalize_refuses_statistics_in_other_units(feedline, start, image, before, statistics, status):
    message = feedline.failure(
        then(start(feedline, image), *before, {"normalize": statistics}), status=status
    )
    assert f"are for pixels from 0 to {255 if np.max(statistics['std']) > 1 else 1}," in message


@pytest.mark.parametrize(
    ("image", "before", "statistics"),
    [
        (RGB, [], {"mean": 0, "std": 255}),
        (RGB, [], {"mean": 0, "std": 1}),
        (RGB % 2, [{"type_cast": "float32"}], FOR_UNITS),
        (np.float32(RGB / 255), [], FOR_UNITS),
        (np.float32(RGB), [], FOR_BYTES),
        (np.float32(RGB % 2), [], FOR_BYTES),
    ],
)
def test_normalize_takes_statistics_that_may_be_meant(feedline, image, before, statistics):
    job = then(unforeseen(feedline, image), *before, {"normalize": statistics})
    expected = (np.float32(image) - np.float32(statistics["mean"])) / np.float32(statistics["std"])
    assert_same(feedline.items(job)["image"][0], expected)
