"""Four images in one, with their annotations."""

import json

import numpy as np
from support.annotated import ANNOTATE, job, record, rows_of
from support.images import assert_same, encode
from support.scenes import COLOURS, classes_seen, scene_mask

MOSAIC = {"mosaic": {"size": [80, 100], "fill_value": 7}}


def numbered(number):
    """Its background tells its number, and its labels do too."""
    objects = number % 4
    colours = COLOURS.copy()
    colours[0] = 10 + number
    image = encode(colours[scene_mask(objects)], "PNG")
    return record(objects, image=image, labels=10 * number + np.arange(1, objects + 1), number=number)


def backgrounds(image):
    return set(np.unique(image[..., 0][image.min(-1) > 7]) - 10)


def test_each_row_gets_three_others_and_all_their_annotations(feedline):
    rows = [numbered(number) for number in range(24)]
    items = feedline.items(job(feedline, rows, ANNOTATE, "decode", MOSAIC))
    assert np.ravel(items["number"]).tolist() == list(range(24))
    assert np.mean([len(backgrounds(image)) for image in items["image"]]) > 3.5
    for number, row in enumerate(rows_of(items)):
        mask = row["mask"][..., 0]
        assert number in backgrounds(row["image"]) >= set(row["labels"] // 10)
        assert_same(mask, np.uint8(np.where((row["image"] == 7).all(-1), 255, classes_seen(row["image"]))))
        assert_same(
            np.uint8((row["instances"].T * (row["labels"] % 10)).T.sum(0)), np.where(mask == 255, 0, mask)
        )
        for box, instance, points in zip(row["boxes"], row["instances"], row["points"], strict=True):
            y, x = np.nonzero(instance)
            assert box.tolist() == [x.min(), y.min(), x.max() + 1, y.max() + 1]
            assert all(instance[min(int(y), 79), min(int(x), 99)] for x, y, seen in points if seen)


def test_the_images_meet_at_the_centre_and_a_single_row_is_its_own_partner(feedline):
    stages = [ANNOTATE, "decode", {"mosaic": {"size": [96, 128], "center": [0.5, 0.5]}}]
    (row,) = rows_of(feedline.items(job(feedline, [record()], *stages)))
    assert_same(row["image"], np.tile(COLOURS[scene_mask()], (2, 2, 1)))
    assert row["labels"].tolist() == [1, 2, 3] * 4


def test_rows_are_the_same_on_any_workers_with_a_cache_and_after_resuming(feedline, running_server):
    rows = [numbered(number) for number in range(14)]
    batch = {"batch": {"batch_size": 2, "ragged": ["boxes", "labels", "instances", "points"]}}
    stages = ["random_horizontal_flip", MOSAIC, {"random_affine": 10}, batch]
    plain = job(feedline, rows, ANNOTATE, "decode", *stages, shuffle=True)
    first, second = feedline.digests(plain, "--epochs", 2, "--workers", 1)
    assert first != second
    assert feedline.digests({**plain, "cache": "auto"}, "--epochs", 2, "--workers", 4) == [first, second]
    whole = feedline.items(plain)["image"]
    feedline.run(plain, "--stop-after", 3, "--save-state", "state")
    assert_same(np.stack(feedline.items(plain, "--resume", "state")["image"]), np.stack(whole[3:]))
    cached_after = job(feedline, rows, ANNOTATE, "decode", MOSAIC, "cache")
    assert "is random" in feedline.failure(cached_after, status=2)


def test_a_bad_row_is_no_partner_and_is_reported_once(feedline):
    rows = [numbered(number) for number in range(6)]
    rows[2]["image"] = b"no image"
    skipping = job(feedline, rows, ANNOTATE, "decode", MOSAIC, on_error="skip")
    result = feedline.attempt(skipping)
    assert result.returncode == 0 and result.stderr.count("record 2") == 1
    assert np.ravel(feedline.items(skipping)["number"]).tolist() == [0, 1, 3, 4, 5]
    assert feedline.run({**skipping, "on_error": "replace"})[0]["samples"] == 6
    assert "record 2" in feedline.failure({**skipping, "on_error": "raise"})


def test_a_later_filter_on_the_rows_own_columns_reads_no_image_at_planning(feedline):
    rows = [record(image=b"no image", number=number) for number in range(8)]
    dealing = [{"filter": {"column": "number", "at_most": 3}}, {"shard": {"num_shards": 2, "shard_id": 0}}]
    file = feedline.job_file(job(feedline, rows, ANNOTATE, "decode", MOSAIC, *dealing))
    assert json.loads(feedline.call("feedline", "explain", file, "--json").stdout)["batches_per_epoch"] == 2
