"""Random chains of ops give the same bytes however they are run."""

import random

import numpy as np
import pytest
from support.images import arrays_source, encode, files_source, noise

WAYS = [{"FEEDLINE_FUSION": "none"}, {"FEEDLINE_SIMD": "none"}, {"FEEDLINE_SIMD": "avx2"}]


def random_source(rng, feedline):
    """A source, the stages that make pixels of it, and their number of channels (0 for [H, W])."""
    if rng.random() < 0.5:
        kinds = [("PNG", {}), ("JPEG", {}), ("JPEG", {"subsampling": 0}), ("JPEG", {"progressive": True})]
        files = [
            encode(noise(rng.randint(1, 120), rng.randint(1, 120), 3), kind, **options)
            for kind, options in kinds
        ]
        return files_source(feedline, files), ["decode"], 3
    channels = rng.choice([0, 1, 2, 3, 3, 4, 6])
    shape = [rng.randint(4, 70), rng.randint(4, 70), channels][: 3 if channels else 2]
    return arrays_source(feedline, np.stack([noise(*shape, seed=seed) for seed in range(3)])), [], channels


def random_geometry(rng):
    size = [rng.randint(4, 80), rng.randint(4, 80)]
    resampling = {
        "interpolation": rng.choice(["nearest", "linear", "cubic", "area"]),
        "antialias": rng.random() < 0.5,
    }
    border = {
        "padding": rng.randint(0, 5),
        "padding_mode": rng.choice(["constant", "edge", "reflect", "symmetric"]),
        "fill_value": rng.randrange(256),
    }
    corner = [rng.randint(0, side - 4) for side in size]
    return rng.choice(
        [
            [{"resize": {"size": size, **resampling}}],
            [{"resize": {"size": size, **resampling}}, {"crop": {"coordinates": corner, "size": 4}}],
            [{"random_resized_crop": {"size": size, **resampling}}],
            [{"center_crop": size}],
            [{"letterbox": {"size": size, "fill_value": border["fill_value"], **resampling}}],
            [{"pad": {"padding": [rng.randint(0, 9) for _ in range(4)], "fill_value": border["fill_value"]}}],
            [{"random_crop": {"size": [rng.randint(4, 30), size[1]], "pad_if_needed": True, **border}}],
            [rng.choice(["horizontal_flip", "vertical_flip"])],
            [rng.choice(["random_horizontal_flip", "random_vertical_flip"])],
            [{"random_apply": {"stages": ["vertical_flip", "horizontal_flip"]}}],
        ]
    )


def random_values(rng, channels, is_hwc):
    """Its statistics suit pixels of any range."""
    count = rng.choice([1, max(channels, 1)])
    mean, std = ([rng.uniform(1, 15) for _ in range(count)] for _ in range(2))
    return rng.choice(
        [
            [{"normalize": {"mean": mean, "std": std, "is_hwc": is_hwc}}],
            [{"rescale": {"rescale": rng.uniform(-2, 2), "shift": rng.uniform(0, 9)}}],
            [{"type_cast": rng.choice(["uint8", "int16", "int64", "float16", "float32", "float64"])}],
            [{"type_cast": "uint8"}, rng.choice(["invert", {"random_apply": {"stages": ["invert"]}}])],
        ]
    )


def random_job(rng, feedline):
    source, stages, channels = random_source(rng, feedline)
    for _ in range(rng.randint(1, 6)):
        stages += random_geometry(rng) if rng.random() < 0.75 else random_values(rng, channels, True)
    layout = rng.choice([[], ["hwc2chw"], ["to_tensor"]])
    if layout == ["to_tensor"] and any("normalize" in stage or "rescale" in stage for stage in stages):
        stages.append({"type_cast": "uint8"})
    stages += layout
    for _ in range(rng.randint(0, 2)):
        stages += random_values(rng, channels, not layout)
    return {"source": source, "stages": [{"repeat": 3}, *stages, *rng.choice([[], [{"batch": 1}]])]}


@pytest.mark.parametrize("seed", range(100))
def test_fusion_and_simd_change_no_byte(feedline, seed):
    job = random_job(random.Random(seed), feedline)
    expected = feedline.digests(job)
    for way in WAYS:
        assert feedline.digests(job, env=way) == expected, (way, job["stages"])
