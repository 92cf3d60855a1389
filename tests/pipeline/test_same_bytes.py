"""Seeded random jobs give one digest for any workers, with or without fusion and a cache."""

import json
import random

import numpy as np
import pytest
from PIL import Image

ROWS = 14
BEFORE_CACHE = [
    {"resize": [11, 13]},
    "horizontal_flip",
    "invert",
    {"center_crop": 9},
    {"repeat": 2},
    "shuffle",
]
SELECTIONS = [
    {"split": {"sizes": [0.7, 0.3], "part": 0}},
    {"random_sampler": {"replacement": True}},
    {"pk_sampler": {"num_val": 3, "shuffle": True}},
    {"repeat_each": 2},
]
AFTER_CACHE = [
    {"random_resized_crop": {"size": 8, "antialias": True}},
    {"random_crop": {"size": 7, "padding": 2}},
    "random_vertical_flip",
    {"random_apply": ["invert"]},
    {"filter": {"column": "label", "not_equal": 1}},
    {"shuffle": {"buffer_size": 4}},
    {"skip": 1},
    {"take": 11},
    {"repeat": 2},
]
ENDINGS = [
    [],
    [{"padded_batch": 3}],
    [{"resize": [6, 6]}, "to_tensor", {"batch": 4}, {"shuffle": 2}],
    [
        {
            "bucket_batch_by_length": {
                "column_names": "image",
                "bucket_boundaries": [12],
                "bucket_batch_sizes": [2, 3],
            }
        }
    ],
]


@pytest.fixture
def folder(tmp_path):
    generator = np.random.default_rng(0)
    for number in range(ROWS):
        path = tmp_path / "data" / f"class{number % 3}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(generator.integers(0, 256, (*generator.integers(9, 30, 2), 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[:-40])
    return {"image_folder": "data"}


def random_job(draw, folder):
    """The job without its stages, and the stages before and after its cache."""
    selections = draw.sample(SELECTIONS, draw.randint(0, 1))
    needs_one = any("pk_sampler" in stage or "split" in stage for stage in selections)
    job = {
        "source": folder if needs_one or draw.random() < 0.7 else {"concat": [{"source": folder}] * 2},
        "seed": draw.randrange(100),
        "shuffle": draw.random() < 0.5,
        "shard": {"num_shards": draw.randint(1, 3), "shard_id": 0},
        "on_error": draw.choice(["skip", "replace"]),
    }
    before = ["decode", *selections, *draw.sample(BEFORE_CACHE, draw.randint(0, 3))]
    return job, before, [*draw.sample(AFTER_CACHE, draw.randint(0, 4)), *draw.choice(ENDINGS)]


@pytest.mark.parametrize("seed", range(4))
def test_random_jobs(feedline, folder, running_server, seed):
    draw, delivering = random.Random(seed), 0
    for _ in range(8):
        job, before, after = random_job(draw, folder)
        plain, cached = ({**job, "stages": [*before, *cache, *after]} for cache in ([], ["cache"]))
        expected = feedline.digests(plain, "--epochs", 2, "--workers", 1, env={"FEEDLINE_FUSION": "none"})
        for variant, workers in ((plain, 7), (cached, 3), (cached, 2)):
            epochs = feedline.run(variant, "--epochs", 2, "--workers", workers)
            assert [epoch["digest"] for epoch in epochs] == expected, variant
        # A job that cannot use its cache runs without, and would be compared with itself.
        assert epochs[0]["cache"]["memory_hits"] > 0 or epochs[0]["samples"] == 0, cached
        delivering += epochs[0]["samples"] > 0
    assert delivering >= 6


def test_the_variable_really_turns_fusion_off(feedline, folder):
    """Many tests compare a run under it with one without. A fused pass never makes the large image."""
    stages = [{"take": 1}, "decode", {"resize": [5000, 5000]}, {"center_crop": 8}]

    def peak(env):
        result = feedline.attempt({"source": folder, "stages": stages}, "--profile", env=env)
        return json.loads(result.stdout)["profile"]["peak_memory_bytes"]

    assert peak({"FEEDLINE_FUSION": "none"}) - peak({"FEEDLINE_FUSION": ""}) > 5000 * 5000 * 2
