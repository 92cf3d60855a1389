"""encode_jpeg, encode_png and image_size, against Pillow."""

import io

import numpy as np
import pytest
from PIL import Image
from support.arrays import job_of
from support.images import noise


def encoded(feedline, cases):
    """The file that each (array, stage) gives."""
    stages = [{"compose": {"column": f"c{n}", "stages": [stage]}} for n, (_, stage) in enumerate(cases)]
    items = feedline.items(job_of(feedline.folder, [array for array, _ in cases], stages))
    return [items[f"c{n}"][0].tobytes() for n in range(len(cases))]


def pixels(file):
    return np.asarray(Image.open(io.BytesIO(file)))


def test_a_jpeg_has_the_pixels_of_pillows(feedline):
    cases = [
        (noise(37, 53, 3), {}),
        (noise(1, 1, 3), {"quality": 1}),
        (noise(90, 70, 3), {"quality": 100, "subsampling": "4:4:4"}),
        (noise(17, 33, 3), {"quality": 90, "subsampling": "4:2:2"}),
        (noise(20, 31), {"quality": 50}),
        (noise(20, 31, 1), {}),
    ]
    files = encoded(feedline, [(array, {"encode_jpeg": options}) for array, options in cases])
    for (array, options), file in zip(cases, files, strict=True):
        reference = io.BytesIO()
        Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array).save(
            reference, "JPEG", **options
        )
        np.testing.assert_array_equal(pixels(file), pixels(reference.getvalue()))


def test_a_png_gives_back_its_pixels(feedline):
    arrays = [
        noise(9, 14),
        noise(9, 14, 2),
        noise(90, 140, 3),
        noise(9, 14, 4),
        noise(9, 14, dtype=np.uint16),
    ]
    for array, file in zip(
        arrays, encoded(feedline, [(array, "encode_png") for array in arrays]), strict=True
    ):
        np.testing.assert_array_equal(pixels(file), array)


def test_a_higher_compression_level_gives_a_smaller_png(feedline):
    flat = np.zeros((64, 64, 3), np.uint8)
    stored, packed = encoded(feedline, [(flat, {"encode_png": level}) for level in (0, 9)])
    assert len(packed) < flat.size / 10 < flat.size < len(stored)


@pytest.mark.parametrize(
    ("array", "op", "advice"),
    [
        (noise(4, 4, 4), "encode_jpeg", "use encode_png"),
        (noise(1, 65501), "encode_jpeg", "at most 65500"),
        (np.zeros((4, 4, 3), np.float32), "encode_png", "before normalize"),
        (noise(3, 8, 8), "encode_png", "hwc2chw"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(feedline, array, op, advice):
    assert advice in feedline.failure(job_of(feedline.folder, [array], [op]), status=2)


def test_image_size_measures_files_and_pixels(feedline):
    (feedline.folder / "images").mkdir()
    for name, size in {"a.jpg": (31, 20), "b.png": (7, 300), "c.webp": (18, 9)}.items():
        Image.new("RGB", size).save(feedline.folder / "images" / name)
    source = {"image_folder": {"path": "images"}}
    stages = ["image_size", "decode", {"resize": [5, 6]}, {"image_size": ["h", "w"]}]
    items = feedline.items({"source": source, "stages": stages})
    assert [items[name] for name in ("height", "width")] == [[20, 300, 9], [31, 7, 18]]
    assert (items["h"], items["w"], items["image"][0].shape) == ([5] * 3, [6] * 3, (5, 6, 3))

    (feedline.folder / "images" / "b.png").write_bytes(b"\x89PNG")
    assert "b.png" in feedline.failure({"source": source, "stages": ["image_size"]})
    assert feedline.items({"source": source, "stages": [{"image_size": {"strict": False}}]})["height"] == [
        20,
        0,
        9,
    ]
