"""Annotations among Python's functions and generators."""

import warnings

import feedline as ds
import numpy as np
import pytest
from feedline import transforms, vision
from support.images import assert_same
from support.scenes import BOXES, COLOURS, LABELS, scene_mask

MASK = scene_mask()
INSTANCES = np.uint8(LABELS[:, None, None] == MASK)
FLIP = vision.HorizontalFlip


def scenes():
    return ds.GeneratorDataset([(COLOURS[MASK], MASK, BOXES)], ["image", "mask", "boxes"])


def annotated():
    return scenes().map(vision.Annotate(masks="mask", boxes="boxes"), "image")


def first(data):
    return next(data.create_dict_iterator(1, output_numpy=True))


@pytest.mark.parametrize(
    "step",
    [
        lambda data: data.map(lambda mask: mask.astype("i4"), "mask"),
        lambda data: data.map(lambda *row: row, ["image", "mask", "boxes"]),
        lambda data: data.map(
            lambda *row: (*row, 1), ["image", "mask", "boxes"], ["image", "mask", "boxes", "n"]
        ),
        lambda data: data.map(transforms.keeps_geometry(lambda image: 255 - image), "image", "negative"),
        lambda data: data.filter(lambda boxes: len(boxes) > 0, "boxes"),
        lambda data: data.rename(["image"], ["photo"]).project(["photo", "boxes", "mask"]),
    ],
)
def test_roles_stay_through_functions(step):
    with warnings.catch_warnings(action="error"):
        row = first(step(annotated()).map(FLIP()))
    assert (row["mask"] == MASK[:, ::-1]).all() and row["boxes"][0].tolist() == [40, 6, 60, 22]


def test_a_function_may_rename_an_annotation_but_not_make_fractions_of_boxes_that_still_move():
    row = first(annotated().map(np.copy, "mask", "classes").map(FLIP()))
    assert_same(row["classes"], MASK[:, ::-1])
    for scale in (lambda boxes: boxes / 64, vision.Rescale(1 / 64, 0)):
        fractions = scenes().map(FLIP(boxes="boxes")).map(scale, "boxes")
        with pytest.raises(RuntimeError, match="fractions and not pixels"):
            first(fractions.map(vision.Resize(9)))
        assert_same(
            first(fractions.map([vision.Annotate(plain="boxes"), vision.Resize(9)]))["boxes"][:, 1],
            BOXES[:, 1] / 64,
        )


def test_an_op_on_several_columns_takes_each_for_what_it_is():
    row = first(annotated().map(FLIP(), ["image", "boxes", "mask"]))
    assert_same(row["mask"], MASK[:, ::-1])
    assert row["boxes"][0].tolist() == [40, 6, 60, 22]


def test_a_function_on_the_image_alone_is_refused_or_in_a_job_that_only_names_targets_warned_of():
    with pytest.raises(RuntimeError, match="may move 'image' away from the mask 'mask'.*keeps_geometry"):
        first(annotated().map(np.fliplr, "image"))
    with pytest.raises(RuntimeError, match="away from the boxes 'boxes'"):
        first(annotated().map(lambda *both: both, ["image", "mask"]))
    released = scenes().map([FLIP(masks="mask"), lambda image: 255 - image, FLIP(masks="mask")], "image")
    with pytest.warns(Warning, match="may move 'image' away from the mask 'mask'"):
        assert_same(first(released)["mask"], MASK)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_column_called_masks_loses_the_mask_of_each_box_in_either_layout(axis):
    def rows():
        for count in (3, 1, 0):
            yield COLOURS[MASK], BOXES[:count], np.moveaxis(INSTANCES[:count], 0, axis)

    crop = vision.Crop((0, 30), (25, 34), boxes="boxes", masks="masks")
    data = ds.GeneratorDataset(rows, ["image", "boxes", "masks"]).map([crop, FLIP()], "image")
    kept = [
        np.moveaxis(masks, axis, 0)
        for _, _, masks in data.create_tuple_iterator(num_epochs=1, output_numpy=True)
    ]
    assert_same(kept[0], INSTANCES[1:2, :25, :29:-1])
    assert kept[1].shape == kept[2].shape == (0, 25, 34)


def test_a_mask_with_as_many_channels_as_there_are_boxes_keeps_them():
    data = ds.GeneratorDataset([(COLOURS[MASK], BOXES, COLOURS[MASK])], ["image", "boxes", "mask"])
    row = first(data.map(vision.Crop((0, 30), (25, 34), boxes="boxes", masks="mask"), "image"))
    assert len(row["boxes"]) == 1 and row["mask"].shape == (25, 34, 3)


def test_an_image_with_no_object_may_have_empty_lists():
    names = ["image", "boxes", "labels", "masks", "points"]
    full = (COLOURS[MASK], BOXES, ["a", "bc", "def"], INSTANCES > 0, np.ones((3, 2, 2)))
    annotate = vision.Annotate(boxes="boxes", box_labels="labels", instance_masks="masks", keypoints="points")
    data = ds.GeneratorDataset([(COLOURS[MASK], [], [], [], []), full], names, shuffle=False)
    data = data.map([annotate, vision.Letterbox(32)], "image")
    assert [first(data)[name].shape for name in names[1:4]] == [(0, 4), (0,), (0, 32, 32)]
    assert_same(
        list(data.create_dict_iterator(1, output_numpy=True))[1]["masks"][:, 4:28],
        INSTANCES[:, 1::2, 1::2] > 0,
    )
    joined = first(data.mosaic(64, center=(0.5, 0.5)))
    assert joined["labels"].tolist() == ["a", "bc", "def"] * 3 and joined["masks"].shape == (9, 64, 64)
    assert joined["masks"].dtype == bool and joined["points"].shape == (9, 2, 2)


def test_mosaic_refuses_rows_that_come_in_sequence():
    data = ds.GeneratorDataset(lambda: iter([(COLOURS[MASK],)]), ["image"])
    with pytest.raises(RuntimeError, match="here they come in sequence"):
        first(data.mosaic(64))
