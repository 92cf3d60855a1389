"""Decoding JPEG, PNG and WebP, and refusing what is no image."""

import hashlib
import io
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from support.images import assert_same, encode, files_source, images, noise

UNFUSED = {"FEEDLINE_FUSION": "none"}
TOP_CORNER = {"crop": {"coordinates": [0, 0], "size": 1}}
JPEG = encode(noise(96, 80, 3), "JPEG")
PROGRESSIVE = encode(noise(96, 80, 3), "JPEG", progressive=True)
PNG = encode(noise(96, 80, 3), "PNG")


def readable_files(folder):
    answers = json.loads((folder / "expected.json").read_text())
    return {folder / name: answer for name, answer in answers.items() if "rgb_sha256" in answer}


def refusal(feedline, file, *later_stages):
    message = feedline.failure(
        {"source": files_source(feedline, [file]), "stages": ["decode", *later_stages]}
    )
    assert "0000.jpg" in message and "decode (" in message
    assert len(message.strip().splitlines()) == 1, "a codec printed something"
    return message


def skipping(feedline, files, *later_stages):
    return {"source": files_source(feedline, files), "on_error": "skip", "stages": ["decode", *later_stages]}


def segment(marker, content):
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def without_segments(jpeg, marker):
    kept, at = jpeg[:2], 2
    while jpeg[at + 1] != 0xDA:
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
        kept += jpeg[at:end] if jpeg[at + 1] != marker else b""
        at = end
    return kept + jpeg[at:]


def flipped_byte(file, at):
    return file[:at] + bytes([file[at] ^ 0x55]) + file[at + 1 :]


@pytest.mark.parametrize("folder", ["jpeg", "png"])
def test_every_public_file_gives_its_expected_pixels(feedline, data, folder):
    answers = readable_files(data / folder)
    decoded = images(feedline, files_source(feedline, answers), ["decode"])
    assert len(decoded) == len(answers) > 60
    for (path, answer), image in zip(answers.items(), decoded, strict=True):
        assert image.shape == (answer["height"], answer["width"], 3), path.name
        assert hashlib.sha256(image.tobytes()).hexdigest() == answer["rgb_sha256"], path.name


@pytest.mark.parametrize("scale", [[0.0001, 0.02], [0.02, 1]])
def test_a_region_of_every_public_jpeg_equals_that_of_the_full_decode(feedline, data, scale):
    crop = {"size": 64, "scale": scale, "ratio": [0.1, 10], "antialias": True}
    job = {
        "source": files_source(feedline, readable_files(data / "jpeg")),
        "stages": ["decode", {"random_resized_crop": crop}],
    }
    assert feedline.digests(job, "--epochs", 4) == feedline.digests(job, "--epochs", 4, env=UNFUSED)


def test_codec_warnings_are_not_printed(feedline, data):
    files = [data / "jpeg" / name for name in ("imagers_extraneous-data.jpg", "pillow_junk_jpeg_header.jpg")]
    text_with_bad_checksum = struct.pack(">I", 3) + b"tEXta\0b" + bytes(4)
    files.append(PNG[:33] + text_with_bad_checksum + PNG[33:])
    result = feedline.attempt({"source": files_source(feedline, files), "stages": ["decode"]})
    assert (result.returncode, result.stderr) == (0, "")


def test_twelve_bit_jpeg_is_refused_by_name(feedline, data):
    assert "12-bit JPEG is not supported" in refusal(feedline, data / "jpeg" / "turbo_monkey12.jpg")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><title>404</title>", "an HTML page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"abc", "GIF or PNM image (it starts with the bytes 61 62 63)"),
    ],
)
def test_files_that_are_no_image_say_what_they_are(feedline, content, words):
    assert words in refusal(feedline, content)


@pytest.mark.parametrize("file", [JPEG, PROGRESSIVE, PNG], ids=["baseline", "progressive", "png"])
def test_a_file_cut_anywhere_is_an_error_whatever_the_crop(feedline, file):
    assert "truncated" in refusal(feedline, file[: len(file) * 9 // 10], TOP_CORNER)
    lengths = [*range(1, len(file) - 13, 101), len(file) - (13 if file is PNG else 3)]
    job = skipping(feedline, [file, *(file[:length] for length in lengths)], TOP_CORNER)
    (epoch,) = feedline.run(job)
    assert (epoch["samples"], epoch["errors"]) == (1, len(lengths))


def test_a_thumbnails_end_marker_does_not_hide_truncation(feedline):
    with_thumbnail = JPEG[:2] + segment(0xE1, b"Exif\0\0" + encode(noise(8, 8, 3), "JPEG")) + JPEG[2:]
    assert "truncated" in refusal(feedline, with_thumbnail[:-500], TOP_CORNER)


def test_zeros_in_place_of_the_end_do_not_hide_truncation(feedline):
    assert "truncated" in refusal(feedline, JPEG[:-500] + bytes(50000), TOP_CORNER)


def test_junk_after_the_end_is_ignored(feedline):
    files = [JPEG, PROGRESSIVE, PNG]
    decoded = images(feedline, files_source(feedline, [file + b"junk\xff" * 9 for file in files]), ["decode"])
    for file, image in zip(files, decoded, strict=True):
        assert_same(image, np.asarray(Image.open(io.BytesIO(file))))


def test_png_damage_below_the_crop_is_an_error(feedline):
    assert "PNG cannot be decoded" in refusal(feedline, flipped_byte(PNG, len(PNG) - 100), TOP_CORNER)


def test_tables_do_not_carry_over_from_the_previous_file(feedline):
    own_huffman_tables = encode(noise(16, 16, 3), "JPEG", optimize=True)
    files = [own_huffman_tables, without_segments(JPEG, 0xC4), without_segments(JPEG, 0xDB)]
    decoded = feedline.items(skipping(feedline, files), "--workers", 1)["image"]
    assert len(decoded) == 2
    assert_same(decoded[1], np.asarray(Image.open(io.BytesIO(JPEG))))


def test_damage_found_while_rendering_is_blamed_on_decode(feedline):
    assert "Quantization table" in refusal(feedline, without_segments(JPEG, 0xDB), {"resize": 8})


@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 0}, {"progressive": True}, {"restart_marker_blocks": 3}], ids=str
)
def test_damaged_jpegs_fare_the_same_with_and_without_fusion(feedline, options):
    file = encode(noise(48, 64, 3), "JPEG", **options)
    damaged = [flipped_byte(file, at) for at in range(2, len(file), 7)]
    job = skipping(feedline, damaged, {"random_crop": 9})
    (fused,), (unfused,) = feedline.run(job), feedline.run(job, env=UNFUSED)
    assert 0 < fused["errors"] < len(damaged)
    assert (fused["errors"], fused["digest"]) == (unfused["errors"], unfused["digest"])


def test_images_beyond_the_pixel_limit_are_refused(feedline):
    at = JPEG.index(b"\xff\xc0") + 5
    header = b"IHDR" + struct.pack(">II", 30000, 30000) + PNG[24:29]
    for file in (
        JPEG[:at] + struct.pack(">HH", 30000, 30000) + JPEG[at + 4 :],
        PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:],
    ):
        assert "width 30000 is beyond the limit of 268435456 pixels" in refusal(feedline, file)


def test_a_jpeg_with_too_many_scans_is_refused(feedline):
    last_scan = PROGRESSIVE[PROGRESSIVE.rindex(b"\xff\xda") : -2]
    assert "more scans than the limit" in refusal(feedline, PROGRESSIVE[:-2] + last_scan * 300 + b"\xff\xd9")
