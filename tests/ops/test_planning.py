"""What the image ops tell and refuse before any data is read."""

import re

import pytest
from support.images import encode, files_source, images, noise

NORMALIZE = {"mean": [1, 2, 3], "std": [1, 2, 3]}
SQUARE = {"resize": [8, 8]}


@pytest.fixture
def source(feedline):
    return files_source(feedline, [encode(noise(20, 30, 3), "JPEG")])


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ([SQUARE], "add decode before it"),
        (["random_horizontal_flip"], "add decode before it"),
        (["invert"], "add decode before it"),
        (["to_tensor"], "add decode before it"),
        ([{"normalize": NORMALIZE}], "add decode before it"),
        (["decode", "decode"], "already decoded"),
        (["decode", {"random_crop_decode_resize": 8}], "already decoded"),
        ([{"decode": {"column": "label"}}], "with `column`"),
        (["decode", "hwc2chw", SQUARE], "move it before hwc2chw"),
        (["decode", SQUARE, "to_tensor", "horizontal_flip"], "move it before hwc2chw or to_tensor"),
        (["decode", SQUARE, {"batch": 2}, "hwc2chw", {"center_crop": 4}], "move it before hwc2chw"),
        (["decode", "to_tensor", {"normalize": NORMALIZE}], "set `is_hwc: false`"),
        (["decode", SQUARE, {"normalize": {**NORMALIZE, "is_hwc": False}}], "set `is_hwc: true`"),
        (["decode", {"normalize": {"mean": [1, 2], "std": [1, 2]}}], "one for each channel"),
        (
            ["decode", {"normalize": {"mean": [1, 2], "std": [1, 2, 3]}}],
            "`mean` has 2 values and `std` has 3",
        ),
        (["decode", {"normalize": {"mean": 0, "std": 0}}], "must be above 0"),
        (["decode", {"normalize": NORMALIZE}, "invert"], "expected uint8, got float32"),
        (["decode", {"to_tensor": "string"}], "choose a float type"),
        ([{"type_cast": "string"}], "numeric `data_type`"),
        (["decode", {"resize": [100000, 100000]}], "beyond the limit"),
        ([{"random_crop_decode_resize": 100000}], "beyond the limit"),
        (["decode", SQUARE, {"crop": {"coordinates": [0, 1], "size": 8}}], "a width of 9"),
        (["decode", SQUARE, {"random_crop": 9}], "pad_if_needed"),
        (["decode", {"random_crop": {"size": 4, "padding": [1, 2, 3]}}], "`padding` has 3 values"),
        (["decode", {"random_crop": {"size": 4, "fill_value": [1, 2]}}], "`fill_value` has 2 values"),
        (["decode", {"random_resized_crop": {"size": 4, "scale": [1, 0.5]}}], "lower bound first"),
    ],
)
def test_a_wrong_chain_is_refused_with_the_fix(feedline, source, stages, words):
    assert words in feedline.failure({"source": source, "stages": stages}, status=2)


@pytest.mark.parametrize(
    ("stages", "image_type"),
    [
        ([{"resize": 8}], "uint8[-1, -1, 3]"),
        ([{"center_crop": [10, 25]}, {"resize": 4}, "vertical_flip"], "uint8[4, 10, 3]"),
        ([{"random_resized_crop": [6, 7]}, {"normalize": NORMALIZE}, "hwc2chw"], "float32[3, 6, 7]"),
        ([{"random_crop": 5}, {"to_tensor": "float16"}], "float16[3, 5, 5]"),
    ],
)
def test_explain_shows_the_inferred_type(feedline, source, stages, image_type):
    result = feedline.call(
        "feedline", "explain", feedline.job_file({"source": source, "stages": ["decode", *stages]})
    )
    assert image_type in result.stdout


def test_explain_shows_the_training_recipe_as_one_pass(feedline, source):
    stages = [
        "decode",
        {"random_resized_crop": 8},
        "random_horizontal_flip",
        {"normalize": NORMALIZE},
        "hwc2chw",
    ]
    result = feedline.call("feedline", "explain", feedline.job_file({"source": source, "stages": stages}))
    assert re.search(
        r"decode\W+random_resized_crop\W+random_horizontal_flip\W+normalize\W+hwc2chw", result.stdout
    )


def test_ops_take_a_column_whose_type_only_the_data_tells(feedline, source):
    either = {"random_apply": {"stages": ["decode", {"type_cast": "float32"}], "prob": 1}}
    rest = [SQUARE, {"random_crop": 6}, "vertical_flip", {"normalize": NORMALIZE}, "to_tensor", {"batch": 1}]
    (batch,) = images(feedline, source, [either, *rest])
    assert (batch.dtype, batch.shape) == ("float32", (1, 3, 6, 6))
    either["random_apply"]["prob"] = 0
    assert "add decode before it" in feedline.failure({"source": source, "stages": [either, *rest]})
