"""Each kind of stage and op, planned and run while one allocation fails."""

import numpy as np
import pytest
from support.faults import assert_survives, needs_faults
from support.folders import numbered_folder
from support.nested import nested_source
from support.tables import table

pytestmark = needs_faults

ROWS = 8
BATCH = {"batch": 2}
BUCKETS = {"column_names": "words", "bucket_boundaries": [2], "bucket_batch_sizes": [2, 1]}
ORDERS = [
    [{"split": {"sizes": [0.5, 0.5], "part": 1}}, {"sequential_sampler": {"start_index": 1}}, {"repeat": 2}],
    [{"random_sampler": {"replacement": True}}, {"subset_random_sampler": {"indices": [0, 3, 5]}}],
    [{"weighted_random_sampler": {"weights": [1] * ROWS, "replacement": False}}, {"repeat_each": 2}],
    [{"weighted_random_sampler": {"weights": [1, 2, 3]}}, {"skip": 1}, {"take": 4}],
    [{"pk_sampler": {"num_val": 1}}, {"distributed_sampler": {"num_shards": 2, "shard_id": 1}}],
    ["shuffle", {"shard": {"num_shards": 3, "shard_id": 2, "with_valid": True}}, {"padded_batch": 2}],
    [{"filter": {"column": "label", "not_equal": 1}}, {"shuffle": 3}, {"skip": 1}, {"repeat": 2}],
    [{"bucket_batch_by_length": {**BUCKETS, "pad_info": {"words": {"value": 9}}}}, {"take": 5}],
    [{"bucket_batch_by_length": BUCKETS}, {"shard": {"num_shards": 3, "shard_id": 2}}, *[{"skip": 0}] * 7],
    [{"batch": {"batch_size": 3, "ragged": "words"}}, {"repeat": 2}],
    [{"project": ["label"]}, {"rename": {"input_columns": "label", "output_columns": "y"}}, BATCH, BATCH],
]
OPS = [
    [{"pad": 2}, {"random_rotation": 20}, {"random_affine": 20}, {"random_crop": 8}, "image_size"],
    [{"random_color_adjust": {"hue": 0.2}}, "random_sharpness", "equalize", "auto_contrast", "grayscale"],
    [{"gaussian_blur": 3}, {"cut_out": 2}, "encode_png", "decode", "encode_jpeg"],
    ["auto_augment", "rand_augment", "trivial_augment_wide"],
    [{"random_choice": ["invert", "equalize"]}, {"random_order": ["invert", "vertical_flip"]}],
    [{"random_apply": ["invert"]}, {"compose": ["invert"]}, {"resize": 9}, "to_tensor", "random_erasing"],
    [{"type_cast": "float32"}, "transpose", {"slice": ["::2"]}, {"reshape": [-1]}, {"pad_end": [900]}],
    [{"one_hot": {"num_classes": 2, "column": "label"}}, BATCH, "mix_up_batch"],
]


def name_of(stages):
    return "+".join(stage if isinstance(stage, str) else next(iter(stage)) for stage in stages)


@pytest.fixture
def rows(feedline):
    return table(feedline, [{"label": n % 3, "words": list(range(1 + n % 4))} for n in range(ROWS)])


@pytest.mark.parametrize("stages", ORDERS, ids=name_of)
def test_orders(feedline, rows, stages):
    job = {"source": rows, "stages": stages}
    feedline.run(job)
    assert_survives(feedline, job, "memory", "resume")


@pytest.mark.parametrize("stages", OPS, ids=name_of)
def test_ops(feedline, stages):
    source = numbered_folder(feedline.folder / "data", 2)
    job = {"source": source, "stages": ["decode", {"resize": [10, 12]}, *stages]}
    assert_survives(feedline, job, "memory", "describe")


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_bad_rows(feedline, on_error):
    source = numbered_folder(feedline.folder / "data", 5)
    min((feedline.folder / "data").glob("*/*")).write_bytes(b"no image")
    job = {"source": source, "on_error": on_error, "stages": ["decode", BATCH]}
    assert_survives(feedline, job, "memory", "resume")


@pytest.mark.parametrize("combined", ["concat", "mix"])
def test_several_sources(feedline, combined):
    np.save(feedline.folder / "x.npy", np.arange(4))
    part = {"source": {"npy": {"path": "x.npy"}}, "shuffle": True}
    assert_survives(feedline, {"source": {combined: [part, part]}, "stages": [BATCH]}, "memory", "describe")


@pytest.mark.parametrize(
    "output", [{}, {"output": {"tfrecord": {"path": "out/t"}}}, {"output": {"npy": {"path": "out"}}}]
)
def test_nested_columns(feedline, output):
    stages = [
        {"duplicate": {"column": "words"}},
        {"rename": {"input_columns": "blobs", "output_columns": "b"}},
        {"filter": {"column": "b", "of": "length", "at_least": 1}},
        BATCH,
    ]
    stages += [] if output else [{"project": ["b"]}, "pad_lists"]
    assert_survives(
        feedline, {"source": nested_source(feedline.folder), "stages": stages, **output}, "memory"
    )


@pytest.mark.parametrize("combiner", ["zip", "concat"])
def test_jobs_that_are_read_in_sequence(feedline, rows, combiner):
    kept = [{"filter": {"column": "label", "not_equal": 1}}, {"project": ["label"]}, {"skip": 1}]
    other = (
        [*kept, {"rename": {"input_columns": "label", "output_columns": "y"}}] if combiner == "zip" else kept
    )
    parts = [{"source": rows, "stages": stages} for stages in (kept, other)]
    job = {"source": {combiner: parts}, "stages": [BATCH]}
    feedline.run(job)
    assert_survives(feedline, job, "memory", "resume")
