import numpy as np
import pytest
from PIL import Image
from support import annotated
from support.looking import encoded, put_files, tinted
from support.scenes import BOXES, HEIGHT, LABELS, WIDTH, scene_mask

MARGIN, SIDE = 12, 96
PIXELS = [tinted(seed, SIDE, SIDE) for seed in range(3)]
NORMALIZE = {"normalize": {"mean": [123, 20, 200], "std": [58, 3, 90]}}


@pytest.fixture
def source(tmp_path):
    names = ["cat/0.png", "cat/1.png", "dog/2.png"]
    put_files(
        tmp_path / "data", {name: encoded(pixels, "PNG") for name, pixels in zip(names, PIXELS, strict=True)}
    )
    return {"image_folder": "data"}


def sheet(feedline, source, stages, *arguments, **keys):
    job = feedline.job_file({"source": source, "stages": stages, **keys})
    result = feedline.call("feedline", "preview", job, "-o", "sheet.png", *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return np.array(Image.open(feedline.folder / "sheet.png"))


def cells(drawn):
    """The tiles of a sheet of one row, and what lies under each."""
    strips = [drawn[MARGIN:, left : left + SIDE] for left in range(MARGIN, drawn.shape[1], SIDE + MARGIN)]
    return [strip[:SIDE] for strip in strips], [strip[SIDE:] for strip in strips]


@pytest.mark.parametrize(
    "stages",
    [
        [],
        [NORMALIZE, "hwc2chw", {"batch": 2}],
        [
            "to_tensor",
            {"normalize": {"mean": [0.4, 0.5, 0.1], "std": 0.2, "is_hwc": False}},
            {"type_cast": "float16"},
        ],
        [
            {"rescale": {"rescale": -0.01, "shift": 1}},
            {"rename": {"input_columns": "image", "output_columns": "x"}},
            {"project": ["label", "x"]},
        ],
        [{"views": {"views": {"one": {"stages": [{"compose": [NORMALIZE]}]}}}}, {"batch": 1}, {"batch": 3}],
        [{"batch": 2}, NORMALIZE],
    ],
)
def test_tiles_are_the_images_with_normalization_undone(feedline, source, stages):
    tiles, _ = cells(sheet(feedline, source, ["decode", *stages]))
    np.testing.assert_array_equal(tiles, PIXELS)


def test_captions_name_the_class_whether_one_hot_or_not_and_a_mix_has_two_lines(feedline, source):
    _, (cat, same_cat, dog) = cells(sheet(feedline, source, ["decode"]))
    assert (cat == same_cat).all() and (cat != dog).any()
    smoothed = {"one_hot": {"num_classes": 5, "smoothing_rate": 0.1, "column": "label"}}
    np.testing.assert_array_equal(cells(sheet(feedline, source, ["decode", smoothed]))[1], [cat, cat, dog])
    _, mixed = cells(sheet(feedline, source, ["decode", smoothed, {"batch": 3}, {"mix_up_batch": 50}]))
    assert any((caption[len(cat) - MARGIN :] != cat[-1, -1]).any() for caption in mixed)


def test_views_lie_side_by_side_and_count_columns_and_size_shape_the_sheet(feedline, source):
    views = {
        "views": {"views": {"a": {"stages": [NORMALIZE]}, "b": {"stages": [{"center_crop": 40}], "count": 2}}}
    }
    drawn = sheet(feedline, source, ["decode", views], "--count", 1)[MARGIN:, MARGIN:]
    np.testing.assert_array_equal(drawn[:SIDE, :SIDE], PIXELS[0])
    for top in (0, 44):
        np.testing.assert_array_equal(drawn[top : top + 40, 100:140], PIXELS[0][28:68, 28:68])
    drawn = sheet(
        feedline,
        source,
        ["decode", {"project": "image"}, "repeat"],
        "--count",
        5,
        "--columns",
        2,
        "--size",
        48,
    )
    assert drawn.shape == (3 * 60 + MARGIN, 2 * 60 + MARGIN, 3)
    assert np.abs(drawn[MARGIN:60, MARGIN:60] - PIXELS[0].reshape(48, 2, 48, 2, 3).mean((1, 3))).max() <= 0.5


@pytest.mark.parametrize("target", ["mask", "boxes"])
def test_masks_and_boxes_are_drawn_where_the_job_moved_them(feedline, tmp_path, target):
    columns = {
        "image": np.full((HEIGHT, WIDTH, 3), 7, np.uint8),
        target: scene_mask() if target == "mask" else BOXES,
    }
    for name, array in columns.items():
        np.save(tmp_path / name, [array])
    source = {"npy": {name: f"{name}.npy" for name in columns}}
    flip = {"horizontal_flip": {"masks" if target == "mask" else "boxes": target}}
    batch = {"batch": {"batch_size": 2, "ragged": ["boxes"] if target == "boxes" else []}}
    tile = sheet(feedline, source, [flip, NORMALIZE, batch], "--size", WIDTH)[MARGIN:, MARGIN:][
        :HEIGHT, :WIDTH
    ][:, ::-1]
    expected = scene_mask() > 0
    if target == "boxes":
        for x1, y1, x2, y2 in BOXES.astype(int):
            expected[y1 + 2 : y2 - 2, x1 + 2 : x2 - 2] = False
    else:
        assert len({tuple(np.median(tile[scene_mask() == label], 0)) for label in LABELS}) == 3
    np.testing.assert_array_equal((tile != 7).any(-1), expected)


@pytest.mark.parametrize("column", ["instances", "points"])
def test_instance_masks_and_keypoints_are_drawn_by_what_the_job_says_they_are(feedline, column):
    row = annotated.record(image=encoded(np.full((HEIGHT, WIDTH, 3), 7, np.uint8), "PNG"))
    stages = [annotated.ANNOTATE, "decode", {"project": ["image", column]}, "vertical_flip"]
    job = annotated.job(feedline, [row], *stages, {"batch": {"batch_size": 2, "ragged": column}})
    tile = sheet(feedline, job["source"], job["stages"], "--size", WIDTH)[MARGIN:, MARGIN:][:HEIGHT, :WIDTH][
        ::-1
    ]
    expected = scene_mask() > 0
    if column == "points":
        expected[:] = False
        points = annotated.points_of(BOXES)[:, :2, :2].reshape(-1, 2).astype(int)
        for x, y in points:
            expected[y - 3 : y + 3, x - 3 : x + 3] = True
        assert len({tuple(tile[y, x]) for x, y in points}) == 2
    else:
        assert len({tuple(np.median(tile[scene_mask() == label], 0)) for label in LABELS}) == 3
    np.testing.assert_array_equal((tile != 7).any(-1), expected)


def test_a_preview_starts_no_server_and_writes_only_the_sheet(feedline, tmp_path, source):
    stages = ["decode", "cache", {"compose": [{"dump": "dumped"}, "invert"]}, "encode_png"]
    tiles, _ = cells(sheet(feedline, source, stages, output={"image_folder": "written"}))
    np.testing.assert_array_equal(tiles, 255 - np.array(PIXELS))
    assert not (tmp_path / "dumped").exists() and not (tmp_path / "written").exists()
    assert feedline.call("cache_admin", "--list_sessions").returncode == 1


@pytest.mark.parametrize(
    ("stages", "arguments", "status", "expected"),
    [
        (["decode"], [], 2, "--output FILE.png must follow"),
        (["decode"], ["-o", "job1.yaml"], 2, "must end in .png"),
        ([], ["-o", "sheet.png"], 2, "add `decode`"),
        (["decode", {"skip": 3}], ["-o", "sheet.png"], 1, "no rows"),
        (["decode"], ["-o", "sheet.png", "--size", 4096], 2, "too large"),
        (["decode"], ["-o", "nowhere/sheet.png"], 1, "cannot write 'nowhere/sheet.png'"),
    ],
)
def test_what_cannot_be_drawn_is_refused(feedline, tmp_path, source, stages, arguments, status, expected):
    result = feedline.call(
        "feedline", "preview", feedline.job_file({"source": source, "stages": stages}), *arguments
    )
    assert result.returncode == status and expected in result.stderr
    assert not (tmp_path / "sheet.png").exists()
