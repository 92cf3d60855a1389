"""TIFF, BMP, GIF and PNM, and what holds for every format: end markers, backgrounds and lost bits."""

import hashlib
import io
import itertools
import json
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image
from support.images import assert_same, encode, files_source, images, noise

RGB, RGBA = noise(21, 19, 3), noise(21, 19, 4, seed=1)
TOP_CORNER = {"crop": {"coordinates": [0, 0], "size": 1}}


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def bmp(width, height, bits, body, compression=0, table=b"", header_size=40, colours=0):
    """`table` is the palette or the masks."""
    if header_size == 12:
        header = struct.pack("<IHHHH", 12, width, height, 1, bits)
    else:
        header = struct.pack("<IiiHHI12xI4x", header_size, width, height, 1, bits, compression, colours)
    header = (header + table).ljust(header_size, b"\0")
    return b"BM" + struct.pack("<I4xI", 14 + len(header) + len(body), 14 + len(header)) + header + body


def by_pillow(file, mode="RGB"):
    return np.atleast_3d(Image.open(io.BytesIO(file)).convert(mode))


def decoded(feedline, files, **options):
    return images(feedline, files_source(feedline, files), [{"decode": options}])


def assert_as_pillow(feedline, files):
    for mode, pillows in (("rgb", "RGB"), ("gray", "L")):
        for file, image in zip(files, decoded(feedline, files, mode=mode), strict=True):
            assert_same(image, np.atleast_3d(Image.fromarray(by_pillow(file)).convert(pillows)))


def bad_rows(feedline, files, *later_stages, **options):
    job = {"source": files_source(feedline, files), "on_error": "skip"}
    result = feedline.attempt({**job, "stages": [{"decode": options}, *later_stages]})
    assert result.returncode == 0, result.stderr
    assert all(line.startswith("feedline: ") for line in result.stderr.splitlines()), "a codec printed"
    return json.loads(result.stdout)["epochs"][0]["errors"]


def test_every_public_file_gives_its_expected_pixels(feedline, data):
    answers = json.loads((data / "other" / "expected.json").read_text())
    found = decoded(feedline, [data / "other" / name for name in answers])
    assert len(found) == len(answers) > 20
    for (name, answer), image in zip(answers.items(), found, strict=True):
        assert image.shape == (answer["height"], answer["width"], 3), name
        assert hashlib.sha256(image.tobytes()).hexdigest() == answer["rgb_sha256"], name


def test_tiffs_give_pillows_pixels(feedline):
    image = Image.fromarray(RGBA)
    files = [
        saved(image.convert(mode), "TIFF", compression=compression, strip_size=200)
        for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK")
        for compression in ("raw", "tiff_lzw", "packbits", "tiff_adobe_deflate")
    ]
    files += [saved(image.convert("1"), "TIFF", compression=name) for name in ("group3", "group4")]
    files += [saved(image.convert(mode), "TIFF", compression="jpeg") for mode in ("L", "RGB", "YCbCr")]
    files += [saved(image.convert("YCbCr"), "TIFF", compression="tiff_lzw")]
    files += [saved(image, "TIFF", compression="tiff_lzw", tiffinfo={274: turn}) for turn in range(1, 9)]
    files += [
        tiff(RGB, tile=(16, 16), byteorder=">"),
        tiff(RGB, bigtiff=True, compression="zlib", predictor=True),
        tiff(RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", rowsperstrip=4),
        tiff(RGBA, photometric="rgb", extrasamples=["assocalpha"]),
        tiff(RGBA, photometric="rgb", extrasamples=["unspecified"]),
        tiff(RGB[..., 0], photometric="miniswhite"),
        tiff(RGB[..., 0] > 99, photometric="miniswhite"),
        tiff(noise(9, 7, 3, dtype=np.uint16)),
    ]
    assert_as_pillow(feedline, files)


def test_a_tiffs_samples_come_unchanged(feedline):
    arrays, files = [], []
    types = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "f2", "f4", "f8"]
    layouts = itertools.cycle([{}, {"tile": (16, 32)}, {"rowsperstrip": 5, "compression": "zlib"}])
    for dtype, channels, order in itertools.product(types, (1, 3, 13), "<>"):
        array = noise(21, 37, channels, np.dtype(dtype).itemsize, seed=len(files)).view(dtype)[..., 0]
        options = {"photometric": "minisblack", "byteorder": order, **next(layouts)}
        if channels == 1:
            files.append(tiff(array[..., 0], **options))
        elif order == "<":
            files.append(tiff(array, planarconfig="contig", **options))
        else:
            files.append(tiff(array.transpose(2, 0, 1), planarconfig="separate", **options))
        arrays.append(array)
    for array, image in zip(arrays, decoded(feedline, files, mode="unchanged"), strict=True):
        assert (image.dtype, image.shape, image.tobytes()) == (array.dtype, array.shape, array.tobytes())


def test_bands_can_be_cropped_and_flipped(feedline):
    bands = np.random.default_rng(0).random((21, 37, 13), np.float32)
    source = files_source(feedline, [tiff(bands, photometric="minisblack", planarconfig="contig")])
    crop = {"crop": {"coordinates": [2, 3], "size": 8}}
    (image,) = images(feedline, source, [{"decode": "unchanged"}, crop, "horizontal_flip", "hwc2chw"])
    assert_same(image, bands[2:10, 10:2:-1].transpose(2, 0, 1))


@pytest.mark.parametrize("array", [np.ones((5, 5), "f4"), np.ones((5, 5), "i2"), noise(5, 5, 6)])
def test_samples_that_are_no_colours_are_not_made_rgb(feedline, array):
    file = tiff(array, photometric="minisblack", planarconfig="contig")
    message = feedline.failure({"source": files_source(feedline, [file]), "stages": ["decode"]})
    assert array.dtype.name in message and "`mode: unchanged`" in message


def test_bmps_give_pillows_pixels(feedline):
    image, body, palette = Image.fromarray(RGB), noise(400).tobytes(), noise(256 * 4).tobytes()
    files = [saved(image.convert(mode), "BMP") for mode in ("1", "L", "P", "RGB", "RGBA")]
    with_alpha = struct.pack("<4I", 0xFF000000, 0xFF0000, 0xFF00, 0xFF)
    # A run, pixels spelled out, the row's end; a move; and runs up to the image's end.
    runs = bytes([2, 0x12, 0, 3, 0x34, 0x50, 7, 0, 0, 0, 1, 9, 0, 2, 2, 1, 2, 0x67, 0, 0, 0, 1])
    files += [
        bmp(5, 3, 4, body, table=palette[:64]),
        bmp(5, -3, 24, body),
        bmp(5, 3, 8, body, table=palette[:768], header_size=12),
        bmp(5, 3, 16, body),
        bmp(5, 3, 16, body, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F)),
        bmp(5, 3, 32, body, 3, with_alpha, header_size=124),
        bmp(5, 3, 8, runs, 1, palette),
        bmp(5, 3, 4, runs[:6] + runs[8:], 2, palette[:64]),
    ]
    assert_as_pillow(feedline, files)


def test_gifs_give_pillows_first_frame(feedline):
    image = Image.fromarray(RGB).quantize(50)
    plain = saved(image, "GIF", interlace=False)
    at = plain.index(b",\0\0\0\0\x13\0\x15\0")
    files = [
        plain,
        saved(image, "GIF", interlace=True, comment=b"x" * 600),
        saved(image, "GIF", transparency=3),
        saved(Image.fromarray(RGB[..., 0]), "GIF"),
        saved(image, "GIF", save_all=True, append_images=[image.rotate(180)]),
        plain[:at] + b"\0," + struct.pack("<HH", 4, 2) + plain[at + 5 :],  # It overhangs the canvas.
    ]
    assert_as_pillow(feedline, files)


def test_pnms_give_pillows_pixels(feedline):
    files = [saved(Image.fromarray(RGB).convert(mode), "PPM") for mode in ("1", "L", "RGB")]
    files += [
        b"P1\n# a comment\n3 2\n010\n1 1 0",
        b"P2 3 2 # size\r\n6\r\n0 1 2 # row\r\n3 5 6\r\n",
        b"P3\t1 2\n1000\n0 1 2 500 999 1000\n",
        b"P5 101 1 100\n" + bytes(range(101)),
        b"P6 19 21 65535\n" + noise(21, 19, 6).tobytes(),
    ]
    assert_as_pillow(feedline, files)


def test_masks_keep_their_ids(feedline):
    ids, deep = noise(9, 7) % 21, noise(9, 7, dtype=np.uint16)
    mask = Image.fromarray(ids)
    mask.putpalette(noise(768).tobytes())
    files = [saved(mask, kind, optimize=False) for kind in ("TIFF", "BMP", "GIF")]
    files += [
        b"P5 7 9 20\n" + ids.tobytes(),
        encode(deep, "PPM"),
        encode(deep, "TIFF"),
        encode(ids > 9, "PPM"),
    ]
    expected = [ids] * 4 + [deep] * 2 + [(ids > 9).astype(np.uint8)]
    for image, array in zip(decoded(feedline, files, mode="unchanged"), expected, strict=True):
        assert_same(image, array[..., None])


FILES = {
    **{kind: encode(RGB, kind) for kind in ("BMP", "GIF", "PPM", "TIFF")},
    "tiles": tiff(RGB, tile=(16, 16), compression="zlib"),
    "fax": saved(Image.fromarray(RGB).convert("1"), "TIFF", compression="group4"),
    "jpeg": encode(RGB, "TIFF", compression="jpeg"),
}


def test_a_file_that_lacks_pixels_is_bad(feedline):
    # The other two end with their tags, of which some can be spared.
    whole = [FILES[name] for name in ("BMP", "GIF", "PPM", "TIFF", "tiles")]
    cut = [file[:length] for file in whole for length in range(1, len(file) - 4, 53)]
    assert bad_rows(feedline, whole + cut, TOP_CORNER) == len(cut)
    for file in whole:
        job = {"source": files_source(feedline, [file[:-40]]), "stages": ["decode"]}
        assert "is truncated" in feedline.failure(job)


def test_damage_is_at_worst_a_bad_row_and_nothing_is_printed(feedline):
    damaged = [
        file[:at] + bytes([file[at] ^ 0x55]) + file[at + 1 :]
        for file in FILES.values()
        for at in [*range(2, 130, 3), *range(-130, -1, 3)]
        if abs(at) < len(file)
    ]
    assert 0 < bad_rows(feedline, damaged, max_pixels=100000) < len(damaged)


def test_the_pixel_limit_holds_and_counts_bands(feedline):
    files = list(FILES.values())
    assert [bad_rows(feedline, files, max_pixels=21 * 19 - less) for less in (0, 1)] == [0, len(files)]
    bands = [tiff(noise(10, 10, 16), photometric="minisblack", planarconfig="contig")]
    assert [bad_rows(feedline, bands, mode="unchanged", max_pixels=most) for most in (200, 199)] == [0, 1]


def test_libtiff_and_giflib_are_loaded_only_when_needed(feedline):
    def opened(kind):
        job = {"source": files_source(feedline, [encode(RGB, kind)]), "stages": ["decode"]}
        trace = feedline.system_calls("openat", job)
        return "libtiff.so" in trace, "libgif.so" in trace

    assert [opened(kind) for kind in ("PNG", "TIFF")] == [(False, False), (True, False)]


def test_a_file_that_lacks_only_its_end_marker_is_whole(feedline):
    kinds = [{}, {"progressive": True}, {"restart_marker_blocks": 2}, {"optimize": True, "subsampling": 0}]
    # Flat images end in zeros that are data.
    pictures = [RGB, *(np.full((8, width, 3), 128, np.uint8) for width in range(64, 96, 8))]
    jpegs = [encode(picture, "JPEG", **options) for picture in pictures for options in kinds]
    assert any(jpeg[-3] == 0 for jpeg in jpegs)
    pairs = [(jpeg, jpeg[:-count]) for jpeg in jpegs for count in (1, 2)]
    pairs += [(jpegs[0], jpegs[0][:-2] + bytes(999)), (FILES["GIF"], FILES["GIF"][:-1])]
    pairs += [(png := encode(RGB, "PNG"), png[:-count]) for count in range(1, 13)]
    for (whole, _), image in zip(pairs, decoded(feedline, [cut for _, cut in pairs]), strict=True):
        assert_same(image, by_pillow(whole))


def test_a_file_cut_at_a_seam_is_not_taken_for_whole(feedline):
    progressive = encode(RGB, "JPEG", progressive=True)
    restarts = encode(RGB, "JPEG", restart_marker_blocks=1)
    png = encode(noise(200, 200, 3), "PNG")
    cut = [
        progressive[: progressive.rindex(b"\xff\xc4")],
        progressive[: progressive.rindex(b"\xff\xda")],
        restarts[: restarts.rindex(b"\xff\xd2")],
        restarts[:-3],
        png[: png.rindex(b"IDAT") - 4],
    ]
    assert bad_rows(feedline, cut, TOP_CORNER) == len(cut)


def test_transparent_images_are_put_on_the_background(feedline):
    image, opaque = Image.fromarray(noise(64, 64, 4)), Image.fromarray(RGB)
    masks = struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    files = [
        *(saved(image.convert(mode), kind) for mode in ("RGBA", "LA") for kind in ("PNG", "TIFF")),
        saved(image, "WEBP", lossless=True),
        saved(image.quantize(30), "PNG"),
        saved(opaque, "PNG", transparency=tuple(RGB[0, 0].tolist())),
        saved(opaque.convert("L"), "PNG", transparency=99),
        saved(opaque.quantize(9), "GIF", transparency=2),
        bmp(5, 3, 32, noise(60).tobytes(), 3, masks, header_size=108),
        *(saved(opaque.convert(mode), kind) for mode in ("RGB", "L") for kind in ("PNG", "JPEG", "PPM")),
    ]
    for background, colour, mode in (([250, 9, 128], (250, 9, 128), "rgb"), (255, "white", "gray")):
        for file, found in zip(
            files, decoded(feedline, files, background=background, mode=mode), strict=True
        ):
            over = Image.open(io.BytesIO(file)).convert("RGBA")
            expected = Image.alpha_composite(Image.new("RGBA", over.size, colour), over)
            assert_same(found, np.atleast_3d(expected.convert("RGB" if mode == "rgb" else "L")))
    job = {
        "source": files_source(feedline, files),
        "stages": [{"decode": {"mode": "unchanged", "background": 0}}],
    }
    assert "leave out `background`" in feedline.failure(job, status=2)


def test_what_is_lost_draws_one_warning(feedline):
    def warnings(file, **options):
        job = {"source": files_source(feedline, [file] * 5), "stages": [{"decode": options}]}
        result = feedline.attempt(job, "--epochs", 2)
        assert result.returncode == 0
        return result.stderr.splitlines()

    deep = noise(9, 7, dtype=np.uint16)
    files = [encode(deep, kind) for kind in ("PNG", "TIFF", "PPM")]
    for file, image in zip(files, decoded(feedline, files), strict=True):
        assert_same(image, np.dstack([(deep >> 8).astype(np.uint8)] * 3))
        (warning,) = warnings(file)
        assert ".jpg has 16 bits a sample" in warning and "`mode: unchanged`" in warning
    assert [len(warnings(files[0], mode=mode)) for mode in ("gray", "rgb", "unchanged")] == [1, 0, 0]
    (warning,) = warnings(tiff(noise(5, 9, 7), photometric="minisblack"), mode="unchanged")
    assert "several pages" in warning
    (warning,) = warnings(tiff(RGBA, photometric="rgb", extrasamples=["unspecified"]))
    assert "channels besides its colours" in warning


@pytest.mark.parametrize(("kind", "name"), [("JPEG2000", "JPEG 2000"), ("ICO", "ICO"), ("PCX", "not a JPEG")])
def test_the_error_for_another_format_has_the_map_that_reads_it(feedline, kind, name):
    import PIL

    class data:  # noqa: N801
        @staticmethod
        def map(function, column):
            return function(np.frombuffer(file, np.uint8))

    file = encode(noise(16, 16, 3), kind)
    message = feedline.failure({"source": files_source(feedline, [file]), "stages": ["decode"]})
    assert name in message
    line = message[message.index("data.map(") : message.index("'image')") + len("'image')")]
    assert_same(eval(line, {"data": data, "np": np, "PIL": PIL, "io": io}), by_pillow(file))
