"""What decode does to annotations: EXIF orientations, `min_size`, and masks that are still files."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps
from support.annotated import ANNOTATE, job, record, rows_of
from support.images import assert_same, encode
from support.scenes import BOXES, COLOURS, LABELS, assert_boxes_fit, classes_seen, palette_png, scene_mask

DECODE_MASK = {"decode": {"column": "mask", "mode": "unchanged"}}
NAMING = {"vertical_flip": {"masks": "mask", "boxes": "boxes", "box_labels": "labels"}}
# No multiple of 8, so a scaled JPEG ends in a part of a block.
LARGE = np.pad(scene_mask().repeat(4, 0).repeat(4, 1), [(0, 3), (0, 5)])


def photograph(pixels, orientation, image_format="JPEG"):
    exif = Image.Exif()
    exif[274] = orientation
    return encode(pixels, image_format, exif=exif, quality=95, subsampling=0)


def upright(pixels, orientation):
    return np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(photograph(pixels, orientation, "PNG")))))


def large_record(orientation=1, mask=LARGE):
    corners = [
        (x.min(), y.min(), x.max() + 1, y.max() + 1) for y, x in (np.nonzero(mask == n) for n in LABELS)
    ]
    boxes = np.float32(corners)
    points = np.ones((3, 3, 3), np.float32)
    points[..., :2] = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    points[:, 0, 2] = 2
    instances = np.uint8(mask == LABELS[:, None, None]).tobytes()
    image = photograph(COLOURS[LARGE], orientation)
    return record(image=image, mask=palette_png(mask), boxes=boxes, points=points, instances=instances)


def assert_fits(row, slack):
    mask, seen = row["mask"][..., 0], classes_seen(row["image"])
    assert mask.shape == seen.shape and (mask == seen).mean() > 0.96
    assert_boxes_fit(mask, row["boxes"], row["labels"], slack)


@pytest.mark.parametrize("min_size", [0, 40])
def test_annotations_turn_and_shrink_with_the_photograph(feedline, min_size):
    rows = [large_record(orientation) for orientation in range(1, 9)]
    decode = {"decode": {"apply_exif": True, "min_size": min_size}}
    items = feedline.items(job(feedline, rows, ANNOTATE, decode, DECODE_MASK, size=LARGE.shape))
    for orientation, row in enumerate(rows_of(items), 1):
        assert sorted(row["image"].shape) == ([3, 49, 66] if min_size else [3, 195, 261])
        assert_fits(row, 0)
        expected = upright(np.pad(scene_mask(), [(0, 1), (0, 2)]) if min_size else LARGE, orientation)
        assert_same(row["mask"][..., 0], expected)
        assert_same(row["instances"], np.uint8(expected == LABELS[:, None, None]))
        assert_same(row["points"][:, 0, :2], (row["boxes"][:, :2] + row["boxes"][:, 2:]) / 2)
        assert (row["points"][:, int(orientation in (2, 4, 5, 7)), 2] == 2).all()


@pytest.mark.parametrize("min_size", [0, 40])
def test_annotations_of_the_upright_photograph_only_shrink(feedline, min_size):
    mask = upright(LARGE, 6)
    decode = {"apply_exif": True, "min_size": min_size}
    said = [ANNOTATE, {"decode": {**decode, "upright_annotations": True}}]
    for stages in said, [{"decode": decode}, DECODE_MASK, ANNOTATE]:
        (row,) = rows_of(feedline.items(job(feedline, [large_record(6, mask)], *stages, size=mask.shape)))
        assert row["image"].shape[0] == (66 if min_size else 261)
        assert_fits(row, 0)
    unsaid = [{"annotate": {"boxes": "boxes"}}, {"decode": decode}]
    message = feedline.failure(job(feedline, [large_record(6, mask)], *unsaid, size=mask.shape), status=2)
    assert "fit the upright photograph" in message and "upright_annotations" in message


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([ANNOTATE], []),
        ([], [{"make_boxes": "boxes"}]),
        ([], [DECODE_MASK, "cache", {"random_apply": [NAMING]}]),
        (
            [],
            [
                {"rename": {"input_columns": "image", "output_columns": "x"}},
                {"pad": {"padding": 1, "column": "x", "boxes": "boxes"}},
            ],
        ),
    ],
    ids=["known", "made", "named after a cache", "renamed"],
)
def test_a_rotation_with_annotations_is_an_error_until_the_job_chooses(
    feedline, running_server, before, after
):
    rows = [record(), record(image=photograph(COLOURS[scene_mask()], 3))]
    unannotated = job(feedline, rows, "decode", DECODE_MASK, "cache", on_error="skip")
    assert feedline.run(unannotated)[0]["samples"] == 2

    def deciding(**options):
        return {**unannotated, "stages": [*unannotated["stages"][:3], *before, {"decode": options}, *after]}

    message = feedline.failure(deciding(), status=2)
    assert "record 1" in message and "EXIF rotation" in message and "`apply_exif: false`" in message
    assert feedline.run(deciding(apply_exif=False))[0]["samples"] == 2
    assert feedline.run(deciding(apply_exif=True))[0]["samples"] == 2


def test_a_rotation_of_another_image_than_the_annotated_one_is_no_error(feedline):
    rows = [record(other=photograph(COLOURS[scene_mask()], 3))]
    assert feedline.run(job(feedline, rows, "decode", {"decode": {"column": "other"}}, DECODE_MASK, NAMING))


@pytest.mark.parametrize(
    ("between", "height"),
    [
        ([DECODE_MASK], 49),
        ([DECODE_MASK, "cache"], 49),
        ([{"decode": {"column": "mask", "mode": "unchanged"}}, {"make_boxes": "boxes"}], 195),
        ([DECODE_MASK, {"clip": {"column": "boxes", "min": 0}}], 195),
    ],
    ids=["named later", "after a cache", "made later", "changed on the way"],
)
def test_min_size_scales_what_a_later_op_names_or_else_leaves_the_image_whole(
    feedline, running_server, between, height
):
    stages = [{"decode": {"min_size": 40}}, *between, NAMING]
    (row,) = rows_of(feedline.items(job(feedline, [large_record()], *stages, size=LARGE.shape)))
    assert row["image"].shape[0] == height
    assert_fits(row, 0)


def test_min_size_still_scales_an_image_whose_boxes_are_fractions(feedline):
    rows = [large_record() | {"boxes": BOXES * 4 / np.float32([261, 195] * 2)}]
    make = {"make_boxes": {"coordinates": "boxes", "normalized": True}}
    stages = [{"decode": {"min_size": 40}}, make, {"vertical_flip": {"boxes": "boxes"}}]
    (row,) = rows_of(feedline.items(job(feedline, rows, *stages, size=LARGE.shape)))
    assert row["image"].shape[0] == 49
    assert_boxes_fit(classes_seen(row["image"]), row["boxes"], row["labels"], 0.8)


def test_a_mask_of_16_bits_keeps_its_ids_or_stops_the_job(feedline):
    ids = np.uint16([0, 1, 300, 65535])[scene_mask()]
    rows = [record(mask=encode(ids, "PNG"))]

    def job_of(*stages):
        return job(feedline, rows, *stages, on_error="skip")

    double = {"resize": [96, 128]}
    for stages in (
        [ANNOTATE, "decode", double],
        [
            ANNOTATE,
            {"decode": {"column": "mask"}},
            "decode",
            {"resize": {"column": "mask", "size": [96, 128]}},
        ],
    ):
        assert_same(feedline.items(job_of(*stages))["mask"][0][..., 0], ids.repeat(2, 0).repeat(2, 1))
    for stages, words in [
        (["decode", {"decode": {"column": "mask"}}, NAMING], "give decode `mode: unchanged`"),
        ([ANNOTATE, {"decode": {"column": "mask", "mode": "gray"}}], "would lose its ids"),
        ([ANNOTATE, "decode", {"type_cast": {"column": "mask", "data_type": "uint8"}}], "the id 300"),
        ([ANNOTATE, "decode", {"type_cast": {"column": "mask", "data_type": "int16"}}], "the id 65535"),
    ]:
        assert words in feedline.failure(job_of(*stages), status=2)
