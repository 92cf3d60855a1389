"""A job that writes keeps what its source holds, or stops."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps
from support.arrays import assert_equal
from support.cache import pictures, server  # noqa: F401
from support.images import encode, files_source, images, noise
from support.outputs import read_examples, tree
from support.tfrecords import example, sequence_example, write_examples, write_records

RECORDS, FOLDER = {"tfrecord": "out/t"}, {"image_folder": "out"}
SHARD = "out/t-00000-of-00001.tfrecord"
PIXELS = noise(40, 56, 3)
DAMAGED = encode(noise(200, 200, 3), "JPEG")[:5000] + b"\xff\xd9"


def photograph(orientation, kind="JPEG"):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encode(PIXELS, kind, exif=exif)


def as_shown(content):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))))


def written(feedline):
    return list(tree(feedline.folder / "out", hidden=False).values())


@pytest.mark.parametrize("encoder", ["encode_png", {"encode_jpeg": {"quality": 100, "subsampling": "444"}}])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_each_orientation_survives_decoding_and_encoding(feedline, kind, encoder):
    files = [photograph(orientation, kind) for orientation in (6, 1, 2, 3, 4, 5, 7, 8)]
    stages = ["decode", "duplicate", {"project": "image_copy"}, {"compose": [encoder]}]
    feedline.run(
        {"source": files_source(feedline, files), "stages": stages, "output": FOLDER}, "--workers", 2
    )
    for copy, original in zip(written(feedline), files, strict=True):
        np.testing.assert_allclose(
            as_shown(copy), as_shown(original), atol=0 if encoder == "encode_png" else 5
        )
        assert Image.open(io.BytesIO(copy)).size == (56, 40)


def test_a_mask_still_fits_and_a_job_that_writes_nothing_keeps_the_orientation_too(feedline):
    mask = np.uint8(np.arange(40 * 56).reshape(40, 56) % 7)
    write_examples(feedline.folder / "in", [{"image": photograph(6, "PNG"), "mask": encode(mask, "PNG")}])
    stages = [
        {"decode": {"apply_exif": False}},
        {"decode": {"column": "mask", "mode": "unchanged"}},
        {"crop": {"coordinates": [1, 2], "size": [10, 20], "masks": "mask"}},
        "encode_png",
    ]
    items = feedline.items({"source": {"tfrecord": {"files": "in"}}, "stages": stages})
    assert_equal(as_shown(items["image"][0].tobytes()), np.rot90(PIXELS[1:11, 2:22], -1))
    assert_equal(items["mask"][0][..., 0], mask[1:11, 2:22])


@pytest.mark.parametrize("between", ["horizontal_flip", {"transpose": [1, 0, 2]}, {"repeat": 1}], ids=str)
def test_where_the_orientation_cannot_follow_the_job_must_choose(feedline, between):
    source = files_source(feedline, [photograph(1), photograph(6)])
    job = {"source": source, "on_error": "skip", "output": FOLDER}
    message = feedline.failure({**job, "stages": ["decode", between, "encode_png"]}, status=2)
    assert "0001.jpg" in message and "`apply_exif: true`" in message
    shapes = []
    for applies in (True, False):
        feedline.run(
            {**job, "stages": [{"decode": {"apply_exif": applies}}, between, "encode_png"]}, "--force"
        )
        shapes.append([as_shown(content).shape[:2] for content in written(feedline)])
    assert shapes[0][1] == shapes[0][0][::-1] and shapes[1][1] == shapes[1][0]


@pytest.mark.parametrize(
    ("stages", "output"),
    [
        (["decode", {"center_crop": 8}, "encode_jpeg"], FOLDER),
        (["decode", {"center_crop": 8}], {"npy": "out"}),
        ([{"random_crop_decode_resize": 8}], RECORDS),
    ],
    ids=["encoded", "pixels", "fused"],
)
def test_a_damaged_jpeg_is_a_bad_row_only_in_a_job_that_writes(feedline, stages, output):
    job = {"source": files_source(feedline, [DAMAGED, photograph(1)]), "stages": stages}
    assert feedline.run(job)[0]["samples"] == 2
    assert "the JPEG is damaged" in feedline.failure({**job, "output": output})
    assert feedline.run({**job, "output": output, "on_error": "skip"}, "--force")[0]["samples"] == 1


def test_a_training_jobs_cache_does_not_launder_rows_and_stays_warm(feedline, server):  # noqa: F811
    server.start()
    write_examples(feedline.folder / "late", [{"x": 1}] * 1000 + [{"x": 1, "extra": 2}])
    damaged = {"source": files_source(feedline, [DAMAGED]), "stages": ["decode", "cache"]}
    late = {"source": {"tfrecord": {"files": "late"}}, "stages": ["cache"]}
    for job, status, cause in [(damaged, 1, "is damaged"), (late, 2, "'extra'")]:
        feedline.run(job)
        assert cause in feedline.failure({**job, "output": RECORDS}, "--force", status=status)
        assert feedline.run(job)[0]["cache"]["misses"] == 0
    turned = {"source": files_source(feedline, [photograph(6)]), "output": {"image_folder": "folder"}}
    feedline.run({**turned, "stages": [{"decode": {"apply_exif": False}}, "cache", "encode_png"]})
    job = {**turned, "stages": ["decode", "cache", "encode_png"]}
    assert "EXIF orientation" in feedline.failure(job, "--force", status=2)


def animation(kind):
    return encode(PIXELS, kind, save_all=True, append_images=[Image.fromarray(~PIXELS)])


@pytest.mark.parametrize(
    ("content", "loss"),
    [
        (encode(noise(8, 8, 4), "PNG"), "transparency"),
        (encode(noise(8, 8, 2), "PNG"), "transparency"),
        (encode(noise(8, 8, 4), "WEBP"), "transparency"),
        (encode(noise(8, 8), "PNG", transparency=int(noise(8, 8)[0, 0])), "transparency"),
        (encode(np.uint16(noise(8, 8)), "PNG"), "16-bit samples"),
        (animation("PNG"), "an animation"),
        (animation("WEBP"), "an animation"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_image_is_flattened_only_if_the_job_states_the_mode(feedline, content, loss):
    opaque = encode(np.dstack([PIXELS, np.full((40, 56), 255, np.uint8)]), "PNG")
    job = {"source": files_source(feedline, [opaque, content]), "output": FOLDER, "on_error": "skip"}
    message = feedline.failure({**job, "stages": ["decode", "encode_png"]}, status=2)
    assert "0001.jpg" in message and f"has {loss}," in message
    feedline.run({**job, "stages": [{"decode": "rgb"}, "encode_png"]}, "--force")
    assert_equal(as_shown(written(feedline)[1]), images(feedline, job["source"], ["decode"])[1])


@pytest.mark.parametrize(
    "last",
    [example({"x": 2, "extra": 3}), sequence_example({"x": 2}, {"extra": [[3]]})],
    ids=["feature", "list"],
)
def test_a_late_feature_stops_a_job_that_was_not_told_to_leave_it_out(feedline, last):
    write_records(feedline.folder / "in", [example({"x": 1})] * 1000 + [last])
    whole = {"source": {"tfrecord": {"files": "in"}}}
    projected = {**whole, "stages": [{"project": "x"}]}
    for job in (whole, {"source": {"concat": [projected, whole]}}):
        message = feedline.failure({**job, "on_error": "skip", "output": RECORDS}, "--force", status=2)
        assert "record 1000: the output would lose the feature 'extra'" in message
    for job in (projected, {"source": {"concat": [whole]}, "stages": [{"project": "x"}]}):
        assert feedline.run({**job, "output": RECORDS}, "--force")[0]["samples"] == 1001
    feedline.run(
        {"source": {"tfrecord": {"files": "in", "columns": ["x", "extra"]}}, "output": RECORDS}, "--force"
    )
    assert read_examples(feedline.folder / SHARD)[-1]["extra"] == [3]


def test_datasets_whose_schemas_differ_are_not_written_flat(feedline):
    for name, shape in {"a": (1, 2, 3), "b": (1, 3, 2)}.items():
        np.save(feedline.folder / "x.npy", np.ones(shape, np.int32))
        feedline.run({"source": {"npy": {"x": "x.npy"}}, "output": {"tfrecord": f"in/{name}"}})
    message = feedline.failure({"source": {"tfrecord": {"files": "in/*"}}, "output": RECORDS}, status=2)
    assert "schemas differ" in message and "'x'" in message


def test_float64_comes_back_exactly_and_costs_a_feature_only_where_float32_would_round(feedline):
    values = np.array([[0.5, np.nan], [0.1, 1700000000.25], [1e300, -1e-300], [np.inf, -0.0]])
    np.save(feedline.folder / "x.npy", values)
    feedline.run({"source": {"npy": {"x": "x.npy"}}, "output": RECORDS})
    assert [len(row) for row in read_examples(feedline.folder / SHARD)] == [1, 2, 2, 1]
    for stages in ([], [{"batch": 2}]):
        items = feedline.items({"source": {"tfrecord": {"files": SHARD}}, "stages": stages})
        assert b"".join(item.tobytes() for item in items["x"]) == values.tobytes()
