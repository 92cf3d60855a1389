"""The ops of detection recipes, against torchvision v2 and Albumentations."""

import albumentations as A
import feedline as ds
import numpy as np
import pytest
import torch
from feedline import vision
from PIL import Image
from support.images import noise
from support.scenes import BOXES, COLOURS, HEIGHT, LABELS, WIDTH, scene_mask
from torchvision import tv_tensors
from torchvision.transforms import v2

pytestmark = pytest.mark.usefixtures("own_settings")

SIZES = [(48, 64), (64, 48), (37, 111), (50, 50), (201, 33), (75, 100)]
SCENE = COLOURS[scene_mask()]


def rows(op, count=1, image=SCENE, **columns):
    roles = {"boxes": "boxes", "labels": "box_labels", "mask": "masks", "points": "keypoints"}
    data = ds.GeneratorDataset([(image, *columns.values())] * count, ["image", *columns], shuffle=False)
    ops = [vision.Annotate(**{roles[name]: name for name in columns})] if columns else []
    return list(data.map([*ops, op], "image").create_dict_iterator(1, output_numpy=True))


def their_boxes(boxes=BOXES, size=(HEIGHT, WIDTH)):
    return tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=size)


def assert_close(ours, theirs, tolerance=1e-3):
    np.testing.assert_allclose(np.float64(ours), np.float64(np.asarray(theirs)), rtol=0, atol=tolerance)


def assert_same_distribution(ours, theirs):
    """By Kolmogorov and Smirnov's distance for each column, which chance exceeds once in 10,000."""
    for a, b in zip(np.sort(ours, 0).T, np.sort(theirs, 0).T, strict=True):
        both = np.concatenate([a, b])
        distance = np.abs(
            np.searchsorted(a, both, "right") / len(a) - np.searchsorted(b, both, "right") / len(b)
        )
        assert distance.max() < 2.2 * np.sqrt(1 / len(a) + 1 / len(b))


@pytest.mark.parametrize(("size", "most"), [(None, 80), (40, 70)])
def test_resize_with_a_longest_side_is_torchvisions(size, most):
    for shape in SIZES:
        image, boxes = noise(*shape, 3), np.float32([[3, 4, 20, 30]])
        (row,) = rows(vision.Resize(size, antialias=True, max_size=most), image=image, boxes=boxes)
        theirs, moved = v2.Resize(size, max_size=most)(Image.fromarray(image), their_boxes(boxes, shape))
        assert_close(row["image"], theirs, 1)
        assert_close(row["boxes"], moved)


@pytest.mark.parametrize("position", ["center", "top_left"])
def test_letterbox_is_albumentations_longest_side_and_padding(position):
    steps = [A.LongestMaxSize(max_size_hw=(70, 90)), A.PadIfNeeded(70, 90, position=position, fill=114)]
    theirs = A.Compose(steps, A.BboxParams("pascal_voc", ["labels"]))
    for shape in SIZES:
        image, boxes = noise(*shape, 3), np.float32([[3, 4, 20, 30]])
        (row,) = rows(vision.Letterbox((70, 90), 114, position), image=image, boxes=boxes)
        expected = theirs(image=image, bboxes=boxes, labels=[1])
        assert_close(row["image"], expected["image"], 1)
        assert_close(row["boxes"], expected["bboxes"])


def test_scale_jitter_gives_torchvisions_sizes():
    for shape, scale in zip(SIZES, [0.25, 0.5, 0.75, 1, 1.5, 2], strict=True):
        image = noise(*shape, 3)
        (row,) = rows(vision.ScaleJitter(96, (scale, scale), antialias=True), image=image)
        assert_close(row["image"], v2.ScaleJitter((96, 96), (scale, scale))(Image.fromarray(image)), 1)


def summary(shape, boxes):
    return [*shape, len(boxes), *np.asarray(boxes).mean(0)]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda: vision.RandomIoUCrop(trials=5), v2.RandomIoUCrop(trials=5)),
        (lambda: vision.RandomZoomOut(), v2.RandomZoomOut()),
        (lambda: vision.ScaleJitter(64, (0.5, 2)), v2.ScaleJitter((64, 64), (0.5, 2))),
        (lambda: vision.RandomPerspective(), v2.RandomPerspective()),
    ],
    ids=["iou_crop", "zoom_out", "scale_jitter", "perspective"],
)
def test_draws_are_distributed_as_torchvisions(ours, theirs):
    torch.manual_seed(0)
    image, expected = Image.fromarray(SCENE), []
    for _ in range(400):
        moved, boxes = theirs(image, their_boxes())
        expected.append(summary(moved.size[::-1], boxes[boxes[:, 2] > boxes[:, 0]]))
    got = [summary(row["image"].shape[:2], row["boxes"]) for row in rows(ours(), 1000, boxes=BOXES)]
    assert_same_distribution(np.round(got, 2), np.round(expected, 2))


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic"])
def test_perspective_is_torchvisions_for_the_corners_drawn(interpolation):
    image, mode = noise(HEIGHT, WIDTH, 3), v2.InterpolationMode(interpolation)
    start = [[0, 0], [WIDTH - 1, 0], [WIDTH - 1, HEIGHT - 1], [0, HEIGHT - 1]]
    op = vision.RandomPerspective(0.7, 1, interpolation, (1, 2, 3))
    for row in rows(op, 12, image, boxes=BOXES, points=np.float32(start), mask=scene_mask()):
        end = row["points"].round().astype(int).tolist()
        assert_close(row["points"], end)
        theirs = v2.functional.perspective(Image.fromarray(image), start, end, mode, [1, 2, 3])
        # Their coefficients are float32, so a centre on a pixel's edge may fall on either side.
        assert (np.abs(row["image"].astype(int) - theirs) > 1).any(-1).mean() < 0.005
        assert_close(row["boxes"], v2.functional.perspective(their_boxes(), start, end), 0.01)
        mask = v2.functional.perspective(tv_tensors.Mask(scene_mask()), start, end)
        assert (row["mask"] != mask.numpy()).mean() < 0.005
    floats, whole = (rows(op, 1, each)[0]["image"] for each in (np.float32(image), image))
    assert_close(floats.clip(0, 255), whole, 1)


def test_small_boxes_are_dropped_as_torchvision_does():
    random = np.random.default_rng(0)
    corners = random.integers(-5, 60, (300, 2))
    boxes, labels = (
        np.float32(np.hstack([corners, corners + random.integers(0, 9, (300, 2))])),
        np.arange(300),
    )
    (row,) = rows(vision.DropSmallBoxes(3, 15), boxes=boxes, labels=labels)
    steps = v2.Compose([v2.ClampBoundingBoxes(), v2.SanitizeBoundingBoxes(3, 15)])
    expected = steps({"boxes": their_boxes(boxes), "labels": torch.tensor(labels)})
    assert row["labels"].tolist() == expected["labels"].tolist() and 30 < len(row["labels"]) < 200
    assert_close(row["boxes"], expected["boxes"], 0)


def test_transforms_are_judged_by_their_classes():
    for harmless in (
        A.Compose([A.RandomBrightnessContrast(), A.CoarseDropout()]),
        v2.Compose([v2.ToImage(), v2.GaussianBlur(3)]),
    ):
        assert_close(rows(harmless, boxes=BOXES, labels=LABELS)[0]["boxes"], BOXES, 0)
    for moving in (
        A.Compose([A.OneOf([A.Blur(), A.HorizontalFlip()])]),
        v2.Compose([v2.ToImage(), v2.ElasticTransform()]),
    ):
        with pytest.raises(RuntimeError, match="would move 'image' away from the boxes"):
            rows(moving, boxes=BOXES)
