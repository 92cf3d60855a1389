"""Once a column is an image's annotation, every op that moves the image moves it too."""

import json

import numpy as np
import pytest
from support.annotated import ANNOTATE, job, points_of, record, rows_of
from support.images import assert_same, encode
from support.scenes import BOXES, LABELS, assert_boxes_fit, classes_seen, scene_mask

PREPARE = [ANNOTATE, "decode"]
PLAIN = {"FEEDLINE_FUSION": "none", "FEEDLINE_SIMD": "none"}
CROP = {"random_crop": {"size": 40, "padding": 12}}
TURN = {"random_rotation": 40}
UPRIGHT = {
    "resize": [{"resize": {"max_size": 90}}],
    "letterbox": [{"letterbox": {"size": [70, 50]}}, "vertical_flip"],
    "jitter": [{"scale_jitter": {"target_size": 64, "scale_range": [0.8, 2]}}, CROP],
    "ssd": ["random_zoom_out", "random_horizontal_flip", {"random_iou_crop": {"sampler_options": 1}}],
    "random_apply": [{"random_apply": [CROP, "horizontal_flip"]}],
    "random_choice": [{"random_choice": ["horizontal_flip", CROP, {"compose": [{"pad": 3}, CROP]}]}],
    "random_order": [{"random_order": ["random_vertical_flip", CROP, {"resize": [60, 70]}]}],
}
WARPED = {
    "perspective": [{"random_perspective": {"prob": 1, "interpolation": "nearest"}}],
    "rotation": [TURN, "horizontal_flip"],
    "moves": [
        {"random_move": {"move": "shear_x", "reach": 0.3, "both_ways": True, "interpolation": "nearest"}},
        {"random_move": {"move": "brightness", "reach": 0, "base": 1}},
        {"random_move": {"move": "translate_y", "reach": 0.25, "both_ways": True}},
    ],
}


def assert_objects_agree(row):
    """Labels, instance masks and keypoints are still those of their boxes."""
    mask, labels, points = row["mask"][..., 0], row["labels"], row["points"]
    assert_same(row["instances"], np.uint8(mask == labels[:, None, None]))
    assert points.shape == (len(labels), 3, 3) and not points[:, 2].any()
    for label, own in zip(labels, points, strict=True):
        for x, y, visibility in own:
            if visibility:
                assert mask[min(int(y), mask.shape[0] - 1), min(int(x), mask.shape[1] - 1)] == label
            else:
                assert x == y == 0


@pytest.mark.parametrize("name", [*UPRIGHT, *WARPED])
def test_every_annotation_follows_with_nothing_named_on_the_op(feedline, name):
    stages, rows = {**UPRIGHT, **WARPED}[name], [record()] * 11 + [record(0)]
    together = job(feedline, rows, *PREPARE, *stages)
    items = feedline.items(together)
    if name != "ssd":
        alone = feedline.items(job(feedline, rows, "decode", *stages))
        assert all(map(np.array_equal, items["image"], alone["image"]))
    assert items["boxes"][-1].shape == (0, 4) and sum(map(len, items["boxes"])) > 11
    assert sum(points[..., 2].sum() for points in items["points"]) > 11
    for row in rows_of(items):
        mask = row["mask"][..., 0]
        assert (np.where(mask == 255, 0, mask) == classes_seen(row["image"])).mean() > 0.97
        assert ((mask == 255) == (row["image"] == 0).all(-1)).mean() > 0.97
        assert_boxes_fit(mask, row["boxes"], row["labels"], 1.5, tight=name in UPRIGHT)
        assert_objects_agree(row)
    assert feedline.digests(together) == feedline.digests(together, "--workers", 3, env=PLAIN)


@pytest.mark.parametrize(
    "policy", ["rand_augment", "trivial_augment_wide", {"auto_augment": "svhn"}], ids=str
)
def test_a_policy_keeps_each_region_of_the_mask_in_one_colour(feedline, policy):
    """Colours change at will, but only sharpening treats two pixels of one object differently."""
    rows = [record()] * 60
    items = feedline.items(job(feedline, rows, *PREPARE, policy))
    alone = feedline.items(job(feedline, rows, "decode", policy))
    assert all(map(np.array_equal, items["image"], alone["image"]))
    assert sum(not np.array_equal(mask[..., 0], scene_mask()) for mask in items["mask"]) > 10
    for row in rows_of(items):
        mask = row["mask"][..., 0]
        around = np.lib.stride_tricks.sliding_window_view(np.pad(mask, 3, constant_values=9), (7, 7))
        for label in [0, *LABELS]:
            assert len(np.unique(row["image"][(around == label).all((2, 3))], axis=0)) <= 1
        assert_boxes_fit(mask, row["boxes"], row["labels"], 1.5, tight=False)
        assert_objects_agree(row)


def test_a_mirror_swaps_left_and_right_and_a_half_turn_does_not(feedline):
    def points(*stages):
        return feedline.items(job(feedline, [record()], *PREPARE, *stages))["points"][0][:, :2]

    x, y, visibility = np.moveaxis(points_of(BOXES)[:, :2], -1, 0)
    assert_same(points("horizontal_flip"), np.stack([64 - x, y, visibility], -1)[:, ::-1])
    assert_same(points("vertical_flip"), np.stack([x, 48 - y, visibility], -1)[:, ::-1])
    assert_same(points({"random_rotation": [180, 180]}), np.stack([64 - x, 48 - y, visibility], -1))


def test_keypoints_of_the_whole_image_are_not_dropped_and_those_with_no_visibility_may_leave_it(feedline):
    stages = [
        {"slice": {"column": "points", "slices": "0, :, :2"}},
        {"annotate": {"boxes": "boxes", "keypoints": "points"}},
        "decode",
        {"crop": {"coordinates": [30, 10], "size": 15}},
    ]
    items = feedline.items(job(feedline, [record()], *stages))
    assert len(items["boxes"][0]) == 1
    assert_same(items["points"][0], points_of(BOXES)[0, :, :2] - np.float32([10, 30]))


def test_naming_targets_on_every_op_on_the_first_or_on_the_last_gives_the_same_rows(feedline):
    named = {"masks": "mask", "boxes": "boxes", "box_labels": "labels"}
    ops = [("random_crop", {"size": 40}), ("rand_augment", {}), ("random_horizontal_flip", {})]

    def digests(*naming, before=()):
        stages = [{op: {**options, **(named if n in naming else {})}} for n, (op, options) in enumerate(ops)]
        decode = ["decode", {"decode": {"column": "mask", "mode": "unchanged"}}]
        return feedline.digests(job(feedline, [record()] * 12, *before, *decode, *stages))

    expected = digests(0, 1, 2)
    assert digests(0) == digests(2) == digests(0, 1, 2, before=[{"annotate": named}]) == expected != digests()


def test_an_image_may_be_resized_to_its_mask_before_the_two_are_tied(feedline):
    stages = [
        "decode",
        {"decode": {"column": "mask", "mode": "unchanged"}},
        {"resize": [24, 32]},
        {"resize": [48, 64]},
        {"horizontal_flip": {"masks": "mask"}},
        {"resize": {"column": "mask", "size": [96, 128]}},
    ]
    mask = feedline.items(job(feedline, [record()], *stages))["mask"][0][..., 0]
    assert_same(mask, scene_mask()[:, ::-1].repeat(2, 0).repeat(2, 1))


def test_roles_stay_through_rename_project_zip_concat_cache_and_batch(feedline, running_server):
    rows, last = [record(), record(0), record(2)], [CROP, "random_horizontal_flip"]
    expected = feedline.items(job(feedline, rows, *PREPARE, *last))
    names = {"input_columns": ["image", "boxes"], "output_columns": ["photo", "frames"]}
    part = job(feedline, rows, *PREPARE, {"rename": names})
    columns = ["photo", "mask", "frames"], ["labels", "instances", "points"]
    halves = [{**part, "stages": [*part["stages"], {"project": some}]} for some in columns]
    jobs = [
        {"source": {"zip": {"jobs": halves}}, "stages": last},
        {"source": {"concat": {"jobs": [part]}}, "stages": last},
        *[{**part, "stages": [*part["stages"], "cache", *last]}] * 2,
    ]
    for each in jobs:
        items = feedline.items(each)
        assert sum(map(len, items["frames"])) > 0
        for row in rows_of(items):
            assert_boxes_fit(row["mask"][..., 0], row["frames"], row["labels"], 0.51)
            assert_objects_agree(row)
    assert all(map(np.array_equal, items["frames"], expected["boxes"]))
    ragged = ["boxes", "labels", "instances", "points"]
    batched = job(feedline, rows, *PREPARE, *last, {"batch": {"batch_size": 3, "ragged": ragged}})
    assert_same(feedline.items(batched)["instances"][0], np.concatenate(expected["instances"]))
    plan = json.loads(feedline.call("feedline", "explain", feedline.job_file(batched), "--json").stdout)
    kinds = {column["name"]: column.get("annotation") for column in plan["columns"]}
    assert [kinds[name] for name in ["image", *ragged]] == [
        None,
        "boxes",
        "box_labels",
        "instance_masks",
        "keypoints",
    ]


def test_roles_reach_a_streams_trainer(feedline, running_server):
    served = job(feedline, [record(), record(0)], *PREPARE)
    last = [{"pad": 2}, "horizontal_flip"]
    expected = feedline.digests({**served, "stages": [*served["stages"], *last]})
    serve = "serve", feedline.job_file(served), "--name", "scenes", "--consumers", 1
    with feedline.start("feedline", *serve) as producer:
        try:
            assert feedline.digests({"source": {"stream": "scenes"}, "stages": last}) == expected
        finally:
            producer.kill()


def test_objects_that_were_annotated_before_their_boxes_are_dropped_with_them(feedline):
    early = {"annotate": {"masks": "mask", "instance_masks": "instances", "keypoints": "points"}}
    crop = {"crop": {"coordinates": [0, 30], "size": 25, "boxes": "boxes", "box_labels": "labels"}}
    (row,) = rows_of(feedline.items(job(feedline, [record()], early, "decode", crop)))
    assert row["labels"].tolist() == [2]
    assert_objects_agree(row)


def test_a_cache_tells_a_mask_that_follows_from_one_that_does_not(feedline, running_server):
    def mask(*between):
        stages = [*PREPARE, *between, {"compose": ["horizontal_flip"]}, "cache"]
        return feedline.items(job(feedline, [record()], *stages))["mask"][0][..., 0]

    assert_same(mask(), scene_mask()[:, ::-1])
    assert_same(mask({"annotate": {"plain": "mask"}}), scene_mask())


def test_small_boxes_go_with_their_objects(feedline):
    def labels(**least):
        (row,) = rows_of(feedline.items(job(feedline, [record()], *PREPARE, {"drop_small_boxes": least})))
        assert_objects_agree(row)
        return row["labels"].tolist()

    assert [labels(min_size=14), labels(min_size=15), labels(min_area=384)] == [[1, 2, 3], [1, 2], [2, 3]]


def test_an_iou_crop_overlaps_some_box_and_keeps_those_whose_centres_it_holds(feedline):
    crop = {"random_iou_crop": {"sampler_options": 0.5}}
    corner = np.float32([[0, 0, 0.5, 0.5], [63, 47, 64, 48]])
    rows = [record()] * 20 + [record(0), record(2, boxes=corner)]
    *cropped, empty, hopeless = rows_of(feedline.items(job(feedline, rows, *PREPARE, crop)))
    assert empty["image"].shape == hopeless["image"].shape == (48, 64, 3)
    for row in cropped:
        height, width = row["image"].shape[:2]
        assert_objects_agree(row)
        whole, shown = (np.prod(b[:, 2:] - b[:, :2], -1) for b in (BOXES[row["labels"] - 1], row["boxes"]))
        assert (shown / (whole + height * width - shown)).max() >= 0.5 and (shown > whole / 4).all()


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ([{"slice": "2:"}], "it moves the pixels of 'image', and the mask 'mask' cannot follow"),
        ([{"slice": "..., ::-1, :"}], "cannot follow"),
        (["hwc2chw", {"slice": "..., ::-1"}], "cannot follow"),
        ([{"transpose": [1, 0, 2]}], "cannot follow"),
        (["transpose"], "cannot follow"),
        ([{"pad_array": [[1, 0], [0, 0], [0, 0]]}], "cannot follow"),
        ([{"random_apply": [{"slice": "::-1"}]}], "cannot follow"),
        ([{"views": {"views": {"one": {"stages": [CROP]}}}}], "cannot follow"),
        ([{"batch": 2}, {"slice": ":, ::-1"}], "cannot follow"),
        (
            [{"batch": 2}, {"cut_mix_batch": {"columns": ["image", "points"], "image_batch_format": "nhwc"}}],
            "cannot follow",
        ),
        ([{"horizontal_flip": {"column": "mask"}}], "the mask 'mask' would move without 'image'"),
        ([{"annotate": {"keypoints": "points", "flip_pairs": [0, 3]}}, CROP], "there are only 3"),
        ([{"annotate": {"keypoints": "points", "flip_pairs": [0, 1, 2]}}], "give pairs"),
        ([{"annotate": {"keypoints": "points", "flip_pairs": [0, 1, 1, 2]}}], "keypoint 1 twice"),
        ([{"annotate": {"keypoints": "boxes"}}, CROP], "expected x, y and perhaps a visibility"),
        ([{"annotate": {"instance_masks": "boxes"}}, CROP], "expected numbers as [N, H, W]"),
        ([{"project": "image"}, "random_iou_crop"], "the image 'image' has no boxes"),
        ([{"resize": {"size": [3, 4], "max_size": 9}}], "remove `max_size`"),
    ],
    ids=str,
)
def test_an_op_that_cannot_follow_is_refused_at_planning(feedline, stages, words):
    planned = feedline.call(
        "feedline", "explain", feedline.job_file(job(feedline, [record()], *PREPARE, *stages))
    )
    assert planned.returncode == 2 and words in planned.stderr, planned.stderr


def test_ops_that_move_no_pixel_are_not_refused(feedline):
    stages = [
        {"slice": "..., ::-1"},
        {"pad_array": [[0, 0], [0, 0], [1, 0]]},
        {"slice": ":, :, 1:"},
        {"transpose": [2, 0, 1]},
        {"transpose": [1, 2, 0]},
        {"views": {"views": {"one": {"stages": ["invert"]}}}},
        "horizontal_flip",
    ]
    assert_same(
        feedline.items(job(feedline, [record()], *PREPARE, *stages))["mask"][0][..., 0], scene_mask()[:, ::-1]
    )


def test_boxes_in_the_wrong_unit_stop_the_job_whatever_on_error_says(feedline):
    def job_of(boxes, *stages):
        return job(feedline, [record(boxes=np.float32(boxes)), record(0)], "decode", *stages, on_error="skip")

    make = {"make_boxes": {"coordinates": "boxes", "normalized": True}}
    assert "which are pixels and not fractions" in feedline.failure(job_of(BOXES, make), status=2)
    fractions, flip = BOXES / 64, {"horizontal_flip": {"boxes": "boxes"}}
    assert "they are fractions and not pixels" in feedline.failure(job_of(fractions, flip), status=2)
    # One wrong box among sound ones is the row's fault, and a box may reach a little past the edge.
    assert feedline.run(job_of([fractions[0], BOXES[1]], make))[0]["samples"] == 1
    assert feedline.run(job_of([[0.5, 0.5, 1.1, 1.02]], make, CROP))[0]["samples"] == 2


@pytest.mark.parametrize("size", [(1, 1), (2, 90)], ids=str)
@pytest.mark.parametrize("objects", [0, 1])
def test_the_smallest_images_and_a_dataset_with_no_object_get_through(feedline, size, objects):
    ones = np.ones(size, np.uint8)
    row = record(
        objects,
        image=encode(ones, "PNG"),
        mask=encode(ones, "PNG"),
        boxes=np.float32([0, 0, size[1], size[0]] * objects),
        instances=ones.tobytes() * objects,
    )
    stages = [
        {"random_perspective": 1},
        "random_iou_crop",
        "random_zoom_out",
        {"scale_jitter": 8},
        {"resize": {"max_size": 5}},
        {"letterbox": 6},
        {"mosaic": {"size": 7, "center": [0, 1]}},
        {"batch": {"batch_size": 40, "ragged": ["boxes", "labels", "instances", "points"]}},
    ]
    (batch,) = rows_of(feedline.items(job(feedline, [row] * 40, *PREPARE, *stages, size=size)))
    count = len(batch["boxes"])
    assert batch["instances"].shape == (count, 7, 7) and batch["points"].shape == (count, 3, 3)
    assert batch["mask"].shape == (40, 7, 7, 1) and (count > 0) == (objects > 0)
