"""MindSpore's further names, which need no MindSpore."""

import colorsys
import json
import time

import cv2
import feedline as ds
import numpy as np
import pytest
from feedline import transforms, vision
from PIL import Image, ImageEnhance, ImageOps
from support.images import assert_same, encode, noise

IMAGE = noise(20, 30, 3)
PICTURE = Image.fromarray(IMAGE)
SKY = np.where(np.arange(20)[:, None, None] < 8, np.uint8(255), IMAGE // 2 + 1)


def numbers(count):
    return ds.NumpySlicesDataset(np.arange(count), ["x"], shuffle=False)


def firsts(data):
    return [row[0].tolist() for row in data]


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (lambda: vision.AdjustBrightness(1.3), lambda: ImageEnhance.Brightness(PICTURE).enhance(1.3)),
        (lambda: vision.AdjustContrast(0.4), lambda: ImageEnhance.Contrast(PICTURE).enhance(0.4)),
        (lambda: vision.AdjustSaturation(1.7), lambda: ImageEnhance.Color(PICTURE).enhance(1.7)),
        (lambda: vision.AdjustSharpness(2), lambda: ImageEnhance.Sharpness(PICTURE).enhance(2)),
        (lambda: vision.RandomAdjustSharpness(2, 1), lambda: ImageEnhance.Sharpness(PICTURE).enhance(2)),
        (lambda: vision.AdjustHue(1 / 3), lambda: np.roll(IMAGE, 1, -1)),
        (lambda: vision.AdjustGamma(2), lambda: np.uint8(255 * (IMAGE / 255) ** 2)),
        (lambda: vision.Posterize(3), lambda: ImageOps.posterize(PICTURE, 3)),
        (lambda: vision.Solarize(100), lambda: ImageOps.solarize(PICTURE, 100)),
        (lambda: vision.Solarize((9, 99)), lambda: np.where((IMAGE >= 9) & (IMAGE <= 99), ~IMAGE, IMAGE)),
        (lambda: vision.RandomInvert(1), lambda: ~IMAGE),
        (lambda: vision.RandomInvert(0), lambda: IMAGE),
        (lambda: vision.RandomAutoContrast(10, prob=1), lambda: ImageOps.autocontrast(PICTURE, 10)),
        (
            lambda: vision.RandomSelectSubpolicy([[(vision.Invert(), 1), (vision.Posterize(1), 0)]]),
            lambda: ~IMAGE,
        ),
        (lambda: vision.Rotate(30, expand=True), lambda: PICTURE.rotate(30, expand=True)),
        (
            lambda: vision.Affine(180, (0.1, 0), 1, 0),
            lambda: np.pad(IMAGE[::-1, :2:-1], ((0, 0), (3, 0), (0, 0))),
        ),
        (
            lambda: vision.ResizedCrop(1, 2, 5, 6, (10, 12), "nearest"),
            lambda: IMAGE[1:6, 2:8].repeat(2, 0).repeat(2, 1),
        ),
        (
            lambda: vision.NormalizePad([1] * 3, [2] * 3),
            lambda: np.float32(np.pad((IMAGE - 1.0) / 2, ((0, 0), (0, 0), (0, 1)))),
        ),
        (lambda: vision.PadToSize(31, (2, 0)), lambda: np.pad(IMAGE, ((2, 9), (0, 1), (0, 0)))),
        (
            lambda: vision.Erase(0, 0, 99, 99, (1, 2, 3)),
            lambda: np.broadcast_to(np.uint8([1, 2, 3]), IMAGE.shape),
        ),
        (
            lambda: vision.Perspective(
                [(0, 0), (9, 0), (9, 9), (0, 9)], [(2, 0), (11, 0), (11, 9), (2, 9)], "nearest"
            ),
            lambda: np.pad(IMAGE[:, :-2], ((0, 0), (2, 0), (0, 0))),
        ),
    ],
)
def test_an_image_op_gives_its_reference_by_itself_and_in_a_map(op, expected):
    assert_same(op()(IMAGE), np.asarray(expected()))
    ((mapped,),) = ds.NumpySlicesDataset(IMAGE[None], ["image"]).map(op())
    assert_same(mapped, np.asarray(expected()))


@pytest.mark.parametrize("mode", vision.ConvertMode)
def test_colours_are_converted_as_opencv_does(mode):
    channels = len(mode.name.removeprefix("COLOR_").split("2")[0].replace("GRAY", "Y"))
    image = noise(20, 30, channels)
    assert np.abs(vision.ConvertColor(mode)(image) - cv2.cvtColor(image, mode).astype(int)).max() <= (
        mode in (6, 7, 10, 11)
    )


def test_hsv_is_that_of_colorsys():
    rgb = np.concatenate([IMAGE, SKY]) / 255
    hsv = np.apply_along_axis(lambda pixel: colorsys.rgb_to_hsv(*pixel), -1, rgb)
    np.testing.assert_allclose(vision.RgbToHsv(is_hwc=True)(rgb), hsv, atol=1e-12)
    np.testing.assert_allclose(vision.HsvToRgb()(hsv.transpose(2, 0, 1)), rgb.transpose(2, 0, 1), atol=1e-12)


def test_an_array_is_equalized_as_opencv_does_and_a_picture_as_pillow_does():
    assert_same(vision.Equalize()(SKY), np.dstack([cv2.equalizeHist(SKY[..., n].copy()) for n in range(3)]))
    assert vision.Equalize()(Image.fromarray(SKY)) == ImageOps.equalize(Image.fromarray(SKY))


def test_a_picture_is_shifted_either_way_along_both_axes():
    dot = Image.fromarray(np.pad(np.uint8([[255]]), 50))
    op = vision.RandomAffine(0, translate=(0.1, 0.2))
    shifts = np.array([np.argwhere(np.asarray(op(dot)))[0] - 50 for _ in range(200)])
    assert np.abs(shifts.min(0) + (20, 10)).max() <= 3 and np.abs(shifts.max(0) - (20, 10)).max() <= 3


def test_called_by_themselves_ops_give_the_kinds_that_mindspore_gives():
    (image,) = transforms.Compose([vision.ToPIL(), vision.Resize((8, 8)), vision.ToTensor()])(IMAGE)
    assert image.shape == (3, 8, 8)
    assert transforms.Compose([vision.Invert(), vision.HWC2CHW()])(IMAGE).shape == (3, 20, 30)
    assert_same(vision.HorizontalFlip()(PICTURE), IMAGE[:, ::-1])


def test_every_frame_gets_the_same_crop():
    frames = vision.RandomCrop(5)(np.stack([[IMAGE, ~IMAGE]] * 3))
    assert frames.shape == (3, 2, 5, 5, 3)
    assert_same(frames[2, 1], ~frames[0, 0])


def test_one_image_becomes_several():
    crops = vision.TenCrop((4, 6))(IMAGE)
    assert_same(
        np.stack(crops[:5]),
        np.stack([IMAGE[y : y + 4, x : x + 6] for y, x in ((0, 0), (0, 24), (16, 0), (16, 24), (8, 12))]),
    )
    assert_same(crops[5], IMAGE[:4, :23:-1])
    patches = vision.SlicePatches(3, 2, fill_value=7)(IMAGE)
    assert_same(
        np.vstack([np.hstack(patches[n : n + 2]) for n in (0, 2, 4)]),
        np.pad(IMAGE, ((0, 1), (0, 0), (0, 0)), constant_values=7),
    )


def test_boxes_of_a_corner_and_a_size_move_with_their_further_values():
    boxes = np.float32([[2, 4, 6, 8, 71], [0, 0, 30, 20, 72]])
    rows = ds.NumpySlicesDataset((IMAGE[None], boxes[None]), ["image", "bbox"])
    ops = [vision.ResizeWithBBox((40, 15)), vision.RandomHorizontalFlipWithBBox(1)]
    ((image, moved),) = rows.map(ops, ["image", "bbox"])
    assert (image.shape, moved.tolist()) == ((40, 15, 3), [[11, 8, 3, 16, 71], [0, 0, 15, 40, 72]])
    inverted, _ = vision.BoundingBoxAugment(vision.Invert(), 1)(IMAGE, boxes[:1])
    assert_same(inverted[4:12, 2:8], ~IMAGE[4:12, 2:8])
    assert_same(inverted[12:], IMAGE[12:])


def test_random_functions_draw_from_the_row():
    def rows(workers):
        data = ds.NumpySlicesDataset((np.stack([IMAGE] * 8), np.eye(8)), ["image", "label"], shuffle=False)
        data = data.map(vision.RandomLighting(1), num_parallel_workers=workers).batch(4)
        return list(data.map(vision.MixUp(4, 1), ["image", "label"], num_parallel_workers=workers))

    (images, labels), _ = rows(1)
    assert_same(images, rows(3)[0][0])
    np.testing.assert_allclose(labels.sum(1), 1)
    assert [sorted(np.flatnonzero(row)) for row in labels] == [[0, 1], [1, 2], [2, 3], [0, 3]]


def test_mask_and_unique():
    assert transforms.Mask(transforms.Relational.GE, 2)([1, 2, 3]).tolist() == [False, True, True]
    assert [each.tolist() for each in transforms.Unique()([[7, 3], [7, 5]])] == [
        [7, 3, 5],
        [[0, 1], [0, 2]],
        [2, 1, 1],
    ]


def test_image_files_are_written_and_read(tmp_path):
    vision.write_png(tmp_path / "a.png", IMAGE)
    assert_same(np.asarray(Image.open(tmp_path / "a.png")), IMAGE)
    assert_same(vision.read_image(tmp_path / "a.png", vision.ImageReadMode.COLOR), IMAGE)
    assert vision.get_image_size(PICTURE) == vision.get_image_size(IMAGE[..., 0]) == [20, 30]
    assert bytes(vision.encode_jpeg(IMAGE)[:2]) == b"\xff\xd8"


def test_csv_cells_take_their_defaults_types(tmp_path):
    (tmp_path / "1.csv").write_bytes('\ufeffa,b,c\r\n1,2.5,"x,\ny"\r\n\r\n'.encode())
    (tmp_path / "2.csv").write_text("a,b,c\n,,\n")
    data = ds.CSVDataset(tmp_path / "*.csv", column_defaults=[7, 0.5, "none"], shuffle=False)
    assert [[cell.item() for cell in row] for row in data] == [[1, 2.5, "x,\ny"], [7, 0.5, "none"]]
    assert (data.get_col_names(), data.output_types()[:2]) == (["a", "b", "c"], [np.int32, np.float32])
    with pytest.raises(RuntimeError, match=r"1\.csv, line 3.*'2\.5'"):
        ds.CSVDataset(tmp_path / "*.csv", column_defaults=[0, 0, ""])


def test_a_manifest_gives_the_images_of_one_usage(tmp_path):
    (tmp_path / "a.png").write_bytes(encode(IMAGE, "PNG"))
    entries = [("TRAIN", ["dog"]), ("EVAL", ["eel"]), ("TRAIN", ["dog", "cat"])]
    lines = [
        json.dumps(
            {
                "source": str(tmp_path / "a.png"),
                "usage": usage,
                "annotation": [{"name": name} for name in names],
            }
        )
        for usage, names in entries
    ]
    (tmp_path / "manifest").write_text("\n".join(lines))
    data = ds.ManifestDataset(tmp_path / "manifest", shuffle=False, decode=True).take(2)
    assert [(image.shape, label.tolist()) for image, label in data] == [
        (IMAGE.shape, 1),
        (IMAGE.shape, [1, 0]),
    ]
    assert (data.get_class_indexing(), data.num_classes()) == ({"cat": 0, "dog": 1}, 2)


def test_random_rows_have_the_schemas_types():
    schema = ds.Schema()
    schema.add_column("image", "uint8", [4, 5])
    schema.add_column("label", "int32", [1])
    data = ds.RandomDataset(6, schema, shuffle=False)
    assert (len(data), data.output_shapes(), data.output_types()) == (6, [[4, 5], [1]], [np.uint8, np.int32])
    assert firsts(data) == firsts(data) and firsts(data)[0] != firsts(data)[1]


def test_a_sampler_may_be_indexed_or_a_list_with_a_limit():
    class Picks:
        def __len__(self):
            return 2

        def __getitem__(self, slot):
            return [3, 1, 0][slot]

    assert firsts(ds.GeneratorDataset(range(6), ["x"], sampler=Picks())) == [3, 1]
    data = ds.GeneratorDataset(range(6), ["x"], sampler=[5, 4, 3], num_samples=2)
    assert (firsts(data), data[1], data.source_len) == ([5, 4], [4], 6)


@pytest.mark.parametrize("source", [range(6), lambda: iter(range(6))], ids=["indexed", "generator"])
def test_an_init_step_begins_within_a_later_epoch(source):
    data = ds.GeneratorDataset(source, ["x"], shuffle=False).batch(2)
    data.set_init_step(4)
    assert data.state_dict()["epoch"] == 1
    assert [firsts(data), firsts(data)] == [[[2, 3], [4, 5]], [[0, 1], [2, 3], [4, 5]]]


def test_rows_wait_for_each_update():
    added = [0]
    data = numbers(12).sync_wait("policy", callback=added.append).map(lambda x: x + added[-1]).batch(4)
    batches = []
    for (batch,) in data:
        batches.append(batch.tolist())
        time.sleep(0.02)  # In which a pipeline that did not wait would run ahead.
        data.sync_update("policy", data=100 * len(batches))
    assert batches == [[0, 1, 2, 3], [104, 105, 106, 107], [208, 209, 210, 211]]


def test_a_pipeline_tells_its_steps_and_is_serialized(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "a.png").write_bytes(encode(IMAGE, "PNG"))
    source = ds.ImageFolderDataset(tmp_path / "images", decode=True)
    data = (source + source).batch(2)
    assert isinstance(data, ds.engine.datasets.BatchDataset) and data.children[0].children == [source, source]
    assert isinstance(data.children[0], ds.ConcatDataset) and data.dataset_size == 1
    ds.serialize(data, tmp_path / "job.json")
    again = ds.deserialize(json_filepath=tmp_path / "job.json")
    assert ds.compare(data, again) and not ds.compare(data, source)
    assert_same(next(iter(again))[0], np.stack([IMAGE] * 2))


def test_a_name_that_is_left_to_mindspore_says_so_without_it():
    with pytest.raises(AttributeError, match="CelebADataset.*MindSpore's"):
        ds.CelebADataset  # noqa: B018
