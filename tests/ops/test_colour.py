"""The colour ops and blurs, against Pillow and OpenCV."""

import itertools

import cv2
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from support.chances import assert_drawn_from, assert_uniform, draws
from support.colours import photograph
from support.images import arrays_source, assert_same, encode, files_source, images, noise, transformed

ENHANCERS = {
    "brightness": ImageEnhance.Brightness,
    "contrast": ImageEnhance.Contrast,
    "saturation": ImageEnhance.Color,
}
RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)


def enhanced(enhancer, factor):
    return lambda image: enhancer(image).enhance(factor)


LIKE_PILLOW = [
    ("equalize", ImageOps.equalize),
    ("auto_contrast", ImageOps.autocontrast),
    (
        {"auto_contrast": {"cutoff": 7.5, "ignore": [0, 255]}},
        lambda x: ImageOps.autocontrast(x, 7.5, [0, 255]),
    ),
    ({"random_posterize": 3}, lambda x: ImageOps.posterize(x, 3)),
    ({"random_solarize": 128}, lambda x: ImageOps.solarize(x, 128)),
    ({"grayscale": 3}, lambda x: x.convert("L").convert("RGB")),
    ("grayscale", lambda x: np.asarray(x.convert("L"))[..., None]),
    ({"random_color": [1.7, 1.7]}, enhanced(ImageEnhance.Color, 1.7)),
    *(({"random_sharpness": [f, f]}, enhanced(ImageEnhance.Sharpness, f)) for f in (0.3, 1.9)),
    *(
        ({"random_color_adjust": {name: [f, f]}}, enhanced(enhancer, f))
        for name, enhancer in ENHANCERS.items()
        for f in (0.35, 1.6)
    ),
]


@pytest.fixture(scope="module")
def pictures(data):
    """Photographs, and the sizes and histograms that are special cases."""
    photos = [photograph(data, 0, (301, 230)), photograph(data, 50, (97, 64)) // 2 + 40]
    flat = np.full((20, 20, 3), (0, 77, 255), np.uint8)
    return [*photos, flat, *(noise(*size, 3) for size in [(1, 1), (2, 9), (9, 2), (3, 3), (40, 67)])]


def results_of(feedline, pictures, stage):
    source = files_source(feedline, [encode(picture, "PNG", compress_level=0) for picture in pictures])
    return zip(pictures, images(feedline, source, ["decode", stage]), strict=True)


@pytest.mark.parametrize(("stage", "reference"), LIKE_PILLOW, ids=[str(stage) for stage, _ in LIKE_PILLOW])
def test_rgb_and_grey_images_come_out_as_in_pillow(feedline, pictures, stage, reference):
    for picture, result in results_of(feedline, pictures, stage):
        assert_same(result, np.asarray(reference(Image.fromarray(picture))))
    grey = pictures[1][..., 1].copy()
    assert_same(transformed(feedline, grey, stage), np.asarray(reference(Image.fromarray(grey))))


@pytest.mark.parametrize("shift", [-0.5, -0.07, 0.001, 0.31])
def test_hue_turns_as_in_opencvs_float_hsv(feedline, pictures, shift):
    for picture, result in results_of(feedline, pictures, {"random_color_adjust": {"hue": [shift, shift]}}):
        hsv = cv2.cvtColor(np.float32(picture), cv2.COLOR_RGB2HSV)
        hsv[..., 0] = (hsv[..., 0] + 360 * shift) % 360
        assert np.abs(result - cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)).max() <= 0.52


@pytest.mark.parametrize(
    ("size", "sigma"),
    [([3, 3], [0, 0]), ([23, 23], [0.4, 2.0]), ([1, 9], [1, 5]), ([51, 5], [30, 0])],
    ids=str,
)
def test_blur_is_opencvs_rounded(feedline, pictures, size, sigma):
    across, down = (
        given or 0.3 * ((side - 1) / 2 - 1) + 0.8 for side, given in zip(size, sigma, strict=True)
    )
    for picture, result in results_of(
        feedline, pictures, {"gaussian_blur": {"kernel_size": size, "sigma": sigma}}
    ):
        expected = cv2.GaussianBlur(np.float32(picture), size, sigmaX=across, sigmaY=down)
        assert result.dtype == np.uint8
        assert np.abs(result - expected).max() <= 0.52


@pytest.mark.parametrize("shape", [(30, 41), (30, 41, 5)], ids=str)
def test_blur_keeps_floats_unrounded(feedline, shape):
    image = np.float32(noise(*shape)) / 100 - 1
    result = transformed(feedline, image, {"gaussian_blur": {"kernel_size": 7, "sigma": 1.5}})
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, cv2.GaussianBlur(image, (7, 7), 1.5), atol=1e-5)


def test_random_blur_draws_one_uniform_sigma_for_both_directions(feedline):
    point = np.zeros((9, 9), np.float32)
    point[4, 4] = 1
    results = draws(feedline, point, 1000, {"random_gaussian_blur": {"kernel_size": 5, "sigma": [0.5, 2]}})
    np.testing.assert_allclose(results[:, 4, 5], results[:, 5, 4], rtol=1e-5)
    assert_uniform((-2 * np.log(results[:, 4, 5] / results[:, 4, 4])) ** -0.5, 0.5, 2)


@pytest.mark.parametrize(
    ("stage", "reference", "low", "high"),
    [
        ({"random_color_adjust": {"brightness": 0.4}}, ImageEnhance.Brightness, 0.6, 1.4),
        ({"random_color_adjust": {"contrast": 1.2}}, ImageEnhance.Contrast, 0, 2.2),
        ({"random_color_adjust": {"saturation": [0.5, 1.5]}}, ImageEnhance.Color, 0.5, 1.5),
        ("random_color", ImageEnhance.Color, 0.1, 1.9),
        ("random_sharpness", ImageEnhance.Sharpness, 0.1, 1.9),
    ],
    ids=["brightness", "contrast", "saturation", "random_color", "random_sharpness"],
)
def test_factors_are_uniform_in_their_range(feedline, stage, reference, low, high):
    image = noise(12, 12, 3) // 3 + 85
    base = np.float64(reference(Image.fromarray(image)).enhance(0))
    direction = (image - base).ravel()
    # Truncation loses half a level on average.
    changes = (draws(feedline, image, 1000, stage) + 0.5 - base).reshape(1000, -1)
    assert_uniform(changes @ direction / (direction @ direction), low, high)


def test_hue_shifts_are_uniform_either_way(feedline):
    results = draws(feedline, np.uint8([[[0, 255, 255]]]), 1000, {"random_color_adjust": {"hue": 0.2}})
    assert_uniform(cv2.cvtColor(np.float32(results[:, 0]), cv2.COLOR_RGB2HSV)[:, 0, 0] / 360 - 0.5, -0.2, 0.2)


def test_colour_jitter_takes_every_order_equally_often(feedline):
    image = noise(8, 8, 3)
    factors = {"brightness": 1.4, "contrast": 0.6, "saturation": 1.8}
    steps = [enhanced(ENHANCERS[name], factor) for name, factor in factors.items()]
    # A third of a turn passes each channel's value on to the next.
    steps.append(lambda x: Image.fromarray(np.roll(x, 1, axis=2)))
    outcomes = []
    for order in itertools.permutations(steps):
        result = Image.fromarray(image)
        for step in order:
            result = step(result)
        outcomes.append((result, 1))
    ranges = {name: [value, value] for name, value in {**factors, "hue": 1 / 3}.items()}
    assert_drawn_from(draws(feedline, image, 2000, {"random_color_adjust": ranges}), outcomes)


def test_posterize_solarize_and_grayscale_draw_as_documented(feedline):
    posterized = [(ImageOps.posterize(Image.fromarray(RAMP), bits), 1) for bits in range(2, 7)]
    assert_drawn_from(draws(feedline, RAMP, 1000, {"random_posterize": [2, 6]}), posterized)

    spans = [(min(a, b), max(a, b) if a != b else 255) for a in range(100, 105) for b in range(100, 105)]
    solarized = [(np.where((low <= RAMP) & (high >= RAMP), 255 - RAMP, RAMP), 1) for low, high in spans]
    assert_drawn_from(draws(feedline, RAMP, 1000, {"random_solarize": [100, 104]}), solarized)

    image = noise(4, 4, 3)
    grey = Image.fromarray(image).convert("L").convert("RGB")
    assert_drawn_from(draws(feedline, image, 2000, "random_grayscale"), [(grey, 0.1), (image, 0.9)])


def test_defaults_that_ask_for_nothing_change_nothing(feedline):
    image = noise(9, 9, 3)
    assert_same(
        transformed(feedline, image, "random_color_adjust", "random_posterize", {"rand_augment": 0}), image
    )


def test_one_digest_for_any_workers_kernels_and_fusion(feedline, data):
    jitter = {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1}
    stages = [
        "decode",
        {"random_resized_crop": [50, 67]},
        {"random_posterize": [5, 8]},
        "random_horizontal_flip",
        {"random_color_adjust": jitter},
        "random_sharpness",
        "equalize",
        "random_solarize",
        {"random_gaussian_blur": 9},
        "rand_augment",
        "random_grayscale",
        {"cut_out": 8},
        "to_tensor",
        {"random_erasing": {"value": "random"}},
        {"batch": 5},
    ]
    source = files_source(feedline, sorted((data / "imagenet").glob("*/*"))[:10])
    job = {"source": source, "stages": stages}
    expected = feedline.digests(job, "--workers", 1)
    for env in ({"FEEDLINE_SIMD": "none"}, {"FEEDLINE_SIMD": "avx2"}, {"FEEDLINE_FUSION": "none"}):
        assert feedline.digests(job, "--workers", 3, env=env) == expected


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        (
            [{"normalize": {"mean": 1, "std": 1}}, "equalize"],
            "expected uint8, got float32[8, 9, 3]; move it before",
        ),
        (["hwc2chw", "random_color"], "move it before hwc2chw"),
        (["grayscale", {"squeeze": 2}, {"batch": 2}, "random_solarize"], "move it before batch"),
        ([{"type_cast": "int32"}, {"gaussian_blur": 3}], "add `type_cast: float32`"),
        ([{"gaussian_blur": [3, 4]}], "give an odd number, such as 5"),
        (
            [{"random_gaussian_blur": {"kernel_size": 3, "sigma": [2, 1]}}],
            "sigma: [2, 1] is no range; give the lower",
        ),
        ([{"random_color_adjust": {"contrast": [2, 1]}}], "contrast: [2, 1] is no range; give the lower"),
        ([{"random_color_adjust": {"hue": -0.1}}], "`hue` is -0.1; give a number of 0 or more"),
        ([{"random_posterize": [6, 2]}], "bits: [6, 2] is no range"),
        ([{"auto_contrast": 50}], "give less than 50"),
        ([{"grayscale": 2}], "give 1 or 3"),
        (["random_erasing"], "move it after hwc2chw"),
        (["hwc2chw", {"random_erasing": {"value": "noise"}}], "one for each channel, or random"),
        (["hwc2chw", {"random_erasing": {"value": [1, 2]}}], "`value` has 2 numbers"),
        (["hwc2chw", {"random_erasing": {"value": 300}}], "300, which uint8 cannot"),
        (["hwc2chw", {"cut_out": 2}], "set `is_hwc: false`"),
        ([{"rand_augment": {"magnitude": 31}}], "give one below `num_magnitude_bins`"),
        (["grayscale", {"auto_augment": {"fill_value": [1, 2, 3]}}], "`fill_value` has 3 values"),
    ],
)
def test_mistakes_are_refused_at_planning_with_the_fix(feedline, stages, message):
    job = {"source": arrays_source(feedline, [noise(8, 9, 3)]), "stages": stages}
    assert message in feedline.failure(job, status=2)


def test_four_channels_are_refused(feedline):
    job = {"source": arrays_source(feedline, [noise(8, 9, 4)]), "stages": ["equalize"]}
    assert "with 1 or 3 channels, got uint8[8, 9, 4]" in feedline.failure(job, status=2)
