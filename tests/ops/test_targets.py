"""Masks and boxes that move with their image, and the ready jobs that use them."""

import numpy as np
import pytest
from support.images import assert_same, encode
from support.programs import ROOT, load_dump
from support.scenes import (
    BOXES,
    COLOURS,
    HEIGHT,
    LABELS,
    WIDTH,
    assert_boxes_fit,
    assert_mask_fits,
    classes_seen,
    palette_png,
    scene_mask,
)
from support.tfrecords import write_examples

TARGETS = {"masks": "mask", "mask_fill": 255, "boxes": "boxes", "box_labels": "labels"}
DECODE_MASK = {"decode": {"column": "mask", "mode": "unchanged"}}
PREPARE = ["decode", DECODE_MASK, {"make_boxes": "corners"}]
MEAN, STD = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])
SIDES = [f"image/object/bbox/{side}" for side in ("xmin", "ymin", "xmax", "ymax")]
CHANGES = [
    ("resize", {"size": [31, 90]}),
    ("center_crop", {"size": [60, 30]}),
    ("crop", {"coordinates": [22, 3], "size": [20, 40]}),
    ("random_crop", {"size": 24, "padding": 9}),
    ("random_resized_crop", {"size": [40, 30], "antialias": True}),
    ("random_crop_decode_resize", {"size": 36}),
    ("horizontal_flip", {}),
    ("vertical_flip", {}),
    ("random_horizontal_flip", {}),
    ("random_vertical_flip", {}),
    ("pad", {"padding": [1, 2, 3, 4]}),
    ("random_resize", {"min_size": 30, "max_size": 70}),
    ("random_rotation", {"degrees": 180, "expand": True}),
    (
        "random_affine",
        {"degrees": 40, "translate": [-0.5, 0.5], "scale": [0.7, 2], "shear": 9, "resample": "linear"},
    ),
]


def scene(objects=3, **changes):
    mask = scene_mask(objects)
    row = {"image": encode(COLOURS[mask], "PNG"), "mask": palette_png(mask)}
    return {**row, "corners": BOXES[:objects], "labels": LABELS[:objects], **changes}


def job(feedline, rows, *stages):
    path = write_examples(feedline.folder / "scenes", rows)
    return {"source": {"tfrecord": {"files": path, "columns": list(rows[0])}}, "stages": stages}


@pytest.mark.parametrize(("op", "options"), CHANGES, ids=[op for op, _ in CHANGES])
def test_masks_and_boxes_stay_on_their_objects(feedline, op, options):
    rows = [scene()] * 15 + [scene(0)]
    prepare = PREPARE[1:] if "decode" in op else PREPARE
    together = job(feedline, rows, *prepare, {op: {**options, **TARGETS}})
    items = feedline.items(together)
    alone = feedline.items(job(feedline, rows, *prepare, {op: options}))
    assert len(items["image"]) == len(rows) and items["boxes"][-1].shape == (0, 4)
    for row, image in enumerate(items["image"]):
        assert_same(image, alone["image"][row])
        mask = items["mask"][row][..., 0]
        assert_mask_fits(image, mask, 255, 0)
        slack = 1.5 if op == "random_rotation" else 0.51
        assert_boxes_fit(mask, items["boxes"][row], items["labels"][row], slack, tight=op != "random_affine")
    plain = {"FEEDLINE_FUSION": "none", "FEEDLINE_SIMD": "none"}
    assert feedline.digests(together) == feedline.digests(together, "--workers", 3, env=plain)


def test_boxes_are_clipped_and_those_that_only_touch_go_with_their_labels(feedline):
    crop = {"crop": {"coordinates": [10, 24], "size": 30, **TARGETS}}
    items = feedline.items(job(feedline, [scene()], *PREPARE, crop))
    assert_same(items["boxes"][0], np.float32([[12, 0, 30, 10], [0, 20, 26, 30]]))
    assert_same(items["labels"][0], LABELS[1:])


def test_a_turned_box_is_dropped_when_only_the_upright_one_around_it_is_in_sight(feedline):
    rows = [scene(corners=np.float32([[0, 0, 64, 1], [0, 0, 64, 48]]), labels=[1, 2])]
    move = {"degrees": [-45, -45], "translate": [-0.4, -0.4, -0.4, -0.4], **TARGETS}
    assert feedline.items(job(feedline, rows, *PREPARE, {"random_affine": move}))["labels"][0].tolist() == [2]


@pytest.mark.parametrize(
    ("box_format", "values"),
    [("xyxy", [1, 2, 4, 8]), ("xywh", [1, 2, 3, 6]), ("cxcywh", [2.5, 5, 3, 6]), ("yxyx", [2, 1, 8, 4])],
)
def test_make_boxes_reads_each_format(feedline, box_format, values):
    make = {"make_boxes": {"coordinates": "corners", "format": box_format, "normalized": True}}
    items = feedline.items(job(feedline, [scene(corners=np.float32(values) / 16)], "decode", make))
    assert_same(items["boxes"][0], np.float32([[4, 6, 16, 24]]))
    assert "corners" not in items


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"mask": palette_png(scene_mask()[1:])},
            "mask 'mask': it has height 47 and width 64, but its image",
        ),
        ({"labels": [1, 2]}, "'labels': it has 2 entries for 3 boxes"),
        ({"corners": BOXES[:, ::-1]}, "box 0 is [22, 24, 6, 4], which is not x1, y1, x2, y2"),
        ({"corners": BOXES * np.nan}, "which is not x1, y1, x2, y2"),
        ({"corners": BOXES[:, :3]}, "9 values, which is not four for each box"),
    ],
)
def test_a_row_is_bad_whatever_is_drawn(feedline, changes, words):
    never = {"random_horizontal_flip": {"prob": 0, **TARGETS}}
    assert words in feedline.failure(job(feedline, [scene(**changes)], *PREPARE, never))


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        ({"vertical_flip": {"masks": "mask"}}, "decode it first"),
        ({"vertical_flip": {"masks": "image"}}, "named twice"),
        ({"vertical_flip": {"boxes": "corners"}}, "build them with make_boxes"),
        ({"vertical_flip": {"box_labels": "labels"}}, "`box_labels` needs `boxes`"),
        (
            {
                "compose": [
                    {"decode": {"column": "mask"}},
                    {"pad": {"padding": 1, "masks": "mask", "mask_fill": -1}},
                ]
            },
            "uint8 cannot hold",
        ),
        ({"make_boxes": ["corners", "labels"]}, "`coordinates` has 2 columns"),
        ({"pad": [1, 2, 3]}, "`padding` has 3 values"),
        ({"random_rotation": -5}, "must be at least 0"),
        ({"random_rotation": {"degrees": 5, "fill_value": [1, 2]}}, "`fill_value` has 2 values"),
        ({"random_affine": {"degrees": 5, "translate": [0.2, 0.1]}}, "lower bound first"),
        ({"random_resize": {"min_size": 5}}, "give either"),
    ],
)
def test_a_wrong_job_is_refused_with_the_fix(feedline, stage, words):
    assert words in feedline.failure(job(feedline, [scene()], "decode", stage), status=2)


def ready_batch(feedline, name, *arguments):
    feedline.run((ROOT / "configs" / f"{name}.yaml").read_text() + "  - dump: out\n", *arguments)
    batch = {column: batches[0] for column, batches in load_dump(feedline.folder / "out").items()}
    return {**batch, "image": np.rint(batch["image"].transpose(0, 2, 3, 1) * STD + MEAN)}


def test_the_segmentation_job_keeps_masks_on_their_objects(feedline):
    folder = feedline.folder / "data"
    folder.mkdir()
    mask = scene_mask().repeat(8, 0).repeat(8, 1)
    (folder / "a.png").write_bytes(encode(COLOURS[mask], "PNG"))
    (folder / "a_mask.png").write_bytes(palette_png(mask))
    (folder / "train.csv").write_text("image,mask\n" + "a.png,a_mask.png\n" * 8)
    batch = ready_batch(feedline, "segmentation")
    assert (batch["mask"].dtype, batch["mask"].shape) == (np.int64, (8, 480, 480))
    assert set(np.unique(batch["mask"])) == {0, 1, 2, 3, 255}
    for image, moved in zip(batch["image"], batch["mask"], strict=True):
        assert_mask_fits(image, moved, 255, 0)


def test_the_detection_job_keeps_boxes_on_their_objects(feedline):
    def record(objects):
        image = encode(COLOURS[scene_mask(objects).repeat(8, 0).repeat(8, 1)], "PNG")
        sides = dict(zip(SIDES, (BOXES[:objects] / ([WIDTH, HEIGHT] * 2)).T, strict=True))
        return {
            "image/encoded": image,
            **({"image/object/class/label": LABELS[:objects], **sides} if objects else {}),
        }

    write_examples(feedline.folder / "data" / "train-0", [record(objects) for objects in (3, 3, 0, 2, 3, 1)])
    batch = ready_batch(feedline, "detection_tfrecord")
    assert batch["image"].shape == (6, 640, 640, 3) and len(batch["boxes"]) > 6
    assert_same(batch["boxes_offsets"], batch["labels_offsets"])
    boxes, labels = (np.split(batch[name], batch["boxes_offsets"][1:-1]) for name in ("boxes", "labels"))
    for row, image in enumerate(batch["image"]):
        assert_boxes_fit(classes_seen(image), boxes[row], labels[row], slack=1)


def test_the_detection_job_reads_public_records(feedline, data):
    files = f"source.tfrecord.files={data}/tfrecord/datumaro/*"
    whole = ("--set", "stages.random_resize.max_size=320", "--set", "shuffle=false")
    batch = ready_batch(feedline, "detection_tfrecord", "--set", files, *whole)
    assert batch["boxes_offsets"].tolist() == [0, 0, 3, 4]
