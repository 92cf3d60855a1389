"""decode's modes, EXIF orientation, scaling, and WebP."""

import hashlib
import io
import json

import cv2
import numpy as np
from PIL import Image, ImageOps
from support.images import assert_same, encode, files_source, images, noise

UPRIGHT = {"decode": {"apply_exif": True}}


def answers_in(data, *patterns):
    paths = sorted(path for pattern in patterns for path in data.glob(pattern))
    folders = {
        folder: json.loads((folder / "expected.json").read_text())
        for folder in {path.parent for path in paths}
    }
    return {
        path: answer for path in paths if "rgb_sha256" in (answer := folders[path.parent].get(path.name, {}))
    }


def assert_answers(decoded, answers):
    for image, answer in zip(decoded, answers, strict=True):
        assert image.shape == (answer["height"], answer["width"], 3)
        assert hashlib.sha256(image.tobytes()).hexdigest() == answer["rgb_sha256"]


def turned_files():
    files = []
    for orientation in range(10):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[0x0112] = orientation
        files += [encode(noise(150, 41, 3), name, exif=exif.tobytes()) for name in ("JPEG", "PNG", "WebP")]
    return files


def test_public_webp_files_give_their_expected_pixels(feedline, data):
    answers = answers_in(data, "other/*.webp")
    assert len(answers) == 5
    assert_answers(images(feedline, files_source(feedline, answers), ["decode"]), answers.values())


def test_an_animated_webp_gives_its_first_frame_on_the_whole_canvas(feedline):
    frames = [np.zeros((40, 50, 4), np.uint8) for _ in range(2)]
    for number, frame in enumerate(frames):
        frame[10:20, 14:30] = np.dstack([noise(10, 16, 3, seed=number), np.full((10, 16), 255)])
    first, second = map(Image.fromarray, frames)
    file = io.BytesIO()
    first.save(file, "WebP", save_all=True, append_images=[second], lossless=True)
    (image,) = images(feedline, files_source(feedline, [file.getvalue()]), ["decode"])
    assert_same(image, np.asarray(Image.open(file).convert("RGB")))


def test_a_webp_cut_anywhere_is_an_error(feedline):
    file = encode(noise(30, 40, 4), "WebP")
    cut = [file[:length] for length in (*range(12, len(file), 53), len(file) - 1)]
    job = {"source": files_source(feedline, [*cut[::-1], file]), "stages": ["decode"]}
    assert "the WebP is truncated" in feedline.failure(job)
    (epoch,) = feedline.run({**job, "on_error": "skip"})
    assert (epoch["samples"], epoch["errors"]) == (1, len(cut))


def test_public_files_are_set_upright(feedline, data):
    answers = {
        path: answer["after_exif"]
        for path, answer in answers_in(data, "jpeg/*", "other/*.webp").items()
        if "after_exif" in answer
    }
    assert len(answers) > 8
    assert_answers(images(feedline, files_source(feedline, answers), [UPRIGHT]), answers.values())


def test_every_orientation_in_every_format_comes_before_crops_and_resizing(feedline):
    files = turned_files()
    source = files_source(feedline, files)
    crop = {"crop": {"coordinates": [3, 17], "size": [30, 21]}}
    whole, cropped = images(feedline, source, [UPRIGHT]), images(feedline, source, [UPRIGHT, crop])
    for file, image, part in zip(files, whole, cropped, strict=True):
        assert_same(image, np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file)))))
        assert_same(part, image[3:33, 17:38])
    for mode in ("rgb", "gray"):
        stages = [
            {"decode": {"mode": mode, "apply_exif": True}},
            {"random_resized_crop": 20},
            "vertical_flip",
        ]
        job = {"source": source, "stages": stages}
        assert feedline.digests(job) == feedline.digests(job, env={"FEEDLINE_FUSION": "none"})


def test_damaged_exif_leaves_the_image_as_stored(feedline):
    exif = Image.Exif()
    exif[0x0112] = 6
    block = exif.tobytes()
    blocks = [block[:length] for length in range(6, 26)] + [block[:10] + b"\xff" * 4 + block[14:]]
    source = files_source(feedline, [encode(noise(8, 16, 3), "JPEG", exif=each) for each in blocks])
    assert {image.shape for image in images(feedline, source, [UPRIGHT])} == {(8, 16, 3)}


def test_gray_is_pillows_conversion_of_the_rgb_pixels(feedline, data):
    source = files_source(feedline, answers_in(data, "png/basn*", "jpeg/pillow_*", "other/*.webp"))
    for rgb, gray in zip(
        *(images(feedline, source, [{"decode": mode}]) for mode in ("rgb", "gray")), strict=True
    ):
        assert_same(gray, np.asarray(Image.fromarray(rgb).convert("L"))[..., None])


def test_unchanged_keeps_channels_indices_and_depth(feedline, data):
    paths = list(answers_in(data, "png/bas*", "jpeg/pillow_*", "other/*.webp"))
    decoded = images(feedline, files_source(feedline, paths), [{"decode": "unchanged"}])
    for path, image in zip(paths, decoded, strict=True):
        expected = np.atleast_3d(Image.open(path))
        if path.match("png/*16.png"):
            order = {"0g": [0], "2c": [2, 1, 0], "4a": [0, 3], "6a": [2, 1, 0, 3]}[path.name[4:6]]
            expected = np.atleast_3d(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))[..., order]
        elif path.match("png/*0g0[124].png"):
            expected = np.atleast_3d(Image.open(path).convert("L")) // (255 // (2 ** int(path.stem[-1]) - 1))
        assert_same(image, expected)


def test_min_size_gives_the_pixels_of_pillows_draft(feedline):
    shapes = [(403, 771, 3), (200, 201, 3), (199, 900, 3), (100, 100), (99, 100, 3), (20, 30, 3)]
    files = [encode(noise(*shape), "JPEG", subsampling=kind) for shape in shapes for kind in (0, 1, 2)]
    files += [encode(noise(411, 433, 3), "JPEG", progressive=True), encode(noise(400, 400, 3), "PNG")]
    source, decode = files_source(feedline, files), {"decode": {"min_size": 50}}
    whole = images(feedline, source, [decode])
    parts = images(feedline, source, [decode, {"crop": {"coordinates": [7, 19], "size": 9}}])
    assert [image.shape[0] for image in whole[::3]] == [51, 50, 100, 50, 99, 20, 52]
    for file, image, part in zip(files, whole, parts, strict=True):
        reference = Image.open(io.BytesIO(file))
        reference.draft(None, (50, 50))
        assert_same(image, np.asarray(reference.convert("RGB")))
        assert_same(part, image[7:16, 19:28])


def test_min_size_and_apply_exif_go_together(feedline):
    files = turned_files()[::3]
    scaled = images(
        feedline, files_source(feedline, files), [{"decode": {"min_size": 10, "apply_exif": True}}]
    )
    for file, image in zip(files, scaled, strict=True):
        reference = Image.open(io.BytesIO(file))
        reference.draft(None, (10, 10))
        assert_same(image, np.asarray(ImageOps.exif_transpose(reference)))
