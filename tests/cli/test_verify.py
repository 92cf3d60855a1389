import io
import json

import pytest
from PIL import Image
from support.looking import encoded, put_files, report, tinted
from support.tfrecords import example, frame, write_examples, write_records

JPEG, PNG = encoded(tinted(0, 200, 200), quality=95), encoded(tinted(1), "PNG")


def causes(findings):
    return {
        (one["path"], one["record"]) if "record" in one else one["path"]: one["cause"] for one in findings
    }


def assert_causes(findings, expected):
    found = causes(findings)
    assert list(found) == sorted(expected)
    for place, words in expected.items():
        assert words in found[place]


def test_every_bad_file_is_listed_with_its_cause(feedline, tmp_path):
    bad = {
        "d/a/cut.jpg": (JPEG[:-200], "truncated"),
        "d/a/cut.png": (PNG[:-20], "truncated"),
        "d/a/empty.jpg": (b"", "empty"),
        "d/b/flipped.png": (PNG[:99] + bytes([PNG[99] ^ 1]) + PNG[100:], "PNG cannot be decoded"),
        "d/b/icon.jpg": (encoded(tinted(2), "ICO"), "ICO format"),
        "d/b/page.jpg": (b"<html>404", "HTML page"),
    }
    put_files(tmp_path, {"d/a/good.jpg": JPEG, **{name: file for name, (file, _) in bad.items()}})
    (tmp_path / "d/b/link: lost.jpg").symlink_to("nowhere")
    expected = {name: words for name, (_, words) in bad.items()} | {"d/b/link: lost.jpg": "No such file"}
    found = report(feedline, "verify", "d", status=1)
    assert_causes(found["bad"], expected)
    assert (found["rows"], found["warnings"], found["misnamed"], found["duplicates"]) == (8, [], [], [])
    lines = feedline.call("feedline", "verify", "d").stdout.splitlines()
    assert lines[:-1] == [f"bad        {path}: {cause}" for path, cause in causes(found["bad"]).items()]
    assert lines[-1].startswith("8 rows checked: 7 bad")


@pytest.mark.parametrize("progressive", [False, True])
def test_damage_that_decoding_passes_over_is_bad(feedline, tmp_path, progressive):
    file = encoded(tinted(0, 200, 200), quality=95, progressive=progressive)
    at = len(file) * 9 // 10
    damaged = {
        "d/hole.jpg": (file[:at] + file[-2:], "premature end"),
        "d/ones.jpg": (file[:at] + b"\xff\0" * 6 + file[at + 12 :], "bad Huffman code"),
        "d/twice.jpg": (file[:at] + file[at - 900 :], "Corrupt JPEG data"),
    }
    put_files(tmp_path, {name: content for name, (content, _) in damaged.items()})
    assert all(
        Image.open(io.BytesIO(content)).tobytes() != Image.open(io.BytesIO(file)).tobytes()
        for content, _ in damaged.values()
    )
    assert feedline.run({"source": {"image_folder": "d"}, "stages": ["decode"]})[0]["samples"] == 3
    assert_causes(
        report(feedline, "verify", "d", status=1)["bad"],
        {name: words for name, (_, words) in damaged.items()},
    )


def test_padding_misnaming_and_duplicates_are_listed_but_not_bad(feedline, tmp_path):
    files = {
        "a/1.jpg": JPEG,
        "a/2.JPEG": JPEG,
        "a/3.png": PNG,
        "b/4.jpg": PNG,
        "b/5.jpg": JPEG[:-2] + bytes(99) + JPEG[-2:],
    }
    put_files(tmp_path / "d", files)
    found = report(feedline, "verify", "d")
    assert found["bad"] == []
    assert_causes(found["warnings"], {"d/b/5.jpg": "extraneous bytes"})
    assert_causes(found["misnamed"], {"d/b/4.jpg": "PNG"})
    assert found["duplicates"] == [
        {"labels_differ": False, "rows": [{"path": "d/a/1.jpg"}, {"path": "d/a/2.JPEG"}]},
        {"labels_differ": True, "rows": [{"path": "d/a/3.png"}, {"path": "d/b/4.jpg"}]},
    ]
    assert (
        "d/b/4.jpg: the same as d/a/3.png, but with another label"
        in feedline.call("feedline", "verify", "d").stdout
    )


def test_of_the_public_images_only_those_that_pillow_refuses_are_bad(feedline, data):
    answers = json.loads((data / "jpeg" / "expected.json").read_text())
    found = report(feedline, "verify", data / "jpeg", status=1)
    assert list(causes(found["bad"])) == [
        str(data / "jpeg" / name) for name, one in answers.items() if one.get("reference_refuses")
    ]
    warned = [path.rpartition("/")[2] for path in causes(found["warnings"])]
    assert warned == ["imagers_extraneous-data.jpg", "imagers_mjpeg.jpg", "pillow_junk_jpeg_header.jpg"]
    assert report(feedline, "verify", data / "png")["bad"] == []


def test_every_bad_record_is_listed_with_its_file_and_number(feedline, tmp_path):
    def record(number, **changes):
        return example(
            {"photo": encoded(tinted(number, 8, 8)), "label": number, "image/format": "JPEG", **changes}
        )

    payloads = [
        record(0),
        record(1, photo=b"<html>"),
        b"\x0a\x7fjunk",
        record(3, label=0.5),
        record(4, photo=PNG),
        example({"label": 5}),
    ]
    write_records(tmp_path / "d/part-0", payloads, "GZIP")
    flipped = bytearray(frame(record(7)))
    flipped[50] ^= 1
    files = {
        "part-1": frame(record(0, label=6)) + flipped + frame(record(8)) + frame(record(9))[:-9],
        "part-2": bytes(4) + frame(record(10))[4:],
        "notes": b"no shard",
    }
    put_files(tmp_path / "d", files)
    found = report(feedline, "verify", "d", status=1)
    expected = {
        ("d/part-0", 1): "photo: this is an HTML page",
        ("d/part-0", 2): "not a tf.train.Example",
        ("d/part-0", 3): "'label' holds float",
        ("d/part-0", 5): "'photo' is missing",
        ("d/part-1", 1): "checksum",
        ("d/part-1", 3): "truncated",
        ("d/part-2", 0): "",
    }
    assert_causes(found["bad"], expected)
    assert (found["rows"], len(found["bad"])) == (11, 7)
    assert_causes(found["misnamed"], {("d/part-0", 4): "PNG"})
    (group,) = found["duplicates"]
    assert group == {"labels_differ": True, "rows": [{"path": f"d/part-{n}", "record": 0} for n in (0, 1)]}
    assert (
        "ignored 1 file with no records, such as 'd/notes'" in feedline.call("feedline", "verify", "d").stderr
    )


def test_records_without_images_are_duplicates_if_all_their_features_are(feedline, tmp_path):
    examples = [{"a": 1, "b": 2}, {"a": 2, "b": 1}, {"b": 2, "a": 1}, {"a": 1, "b": [2, 2]}]
    write_examples(tmp_path / "records", examples)
    (group,) = report(feedline, "verify", "records")["duplicates"]
    assert [one["record"] for one in group["rows"]] == [0, 2]


def test_a_list_has_its_masks_checked_too(feedline, tmp_path):
    put_files(
        tmp_path,
        {"a.jpg": JPEG, "a.png": PNG, "b.png": PNG[:99], "l.csv": b"image,mask\na.jpg,a.png\na.jpg,b.png"},
    )
    (bad,) = report(feedline, "verify", "l.csv", status=1)["bad"]
    assert "line 3" in bad["path"] and bad["cause"].startswith("mask: the PNG is truncated")


def test_an_image_that_few_records_have_is_not_missed(feedline, tmp_path):
    write_records(tmp_path / "d", [example({"image/encoded": PNG}), example({"n": 1}), example({"n": 2})])
    assert report(feedline, "verify", "d")["bad"] == []


def test_depth_transparency_and_orientation_are_reported(feedline, tmp_path):
    turned, opaque = Image.Exif(), Image.fromarray(tinted(0)).convert("RGBA")
    turned[274] = 6
    clear = opaque.copy()
    clear.putpixel((1, 1), (0, 0, 0, 9))
    (tmp_path / "d").mkdir()
    opaque.save(tmp_path / "d/opaque.png")
    clear.save(tmp_path / "d/clear.png")
    opaque.convert("RGB").save(tmp_path / "d/turned.jpg", exif=turned)
    opaque.convert("L").convert("I;16").save(tmp_path / "d/deep.pnm")
    opaque.convert("F").save(tmp_path / "d/float.tif")
    (tmp_path / "d/open.jpg").write_bytes(JPEG[:-2])
    found = report(feedline, "verify", "d")
    assert_causes(found["deep"], {"d/deep.pnm": "16-bit", "d/float.tif": "float32"})
    assert_causes(found["transparent"], {"d/clear.png": "transparent"})
    assert_causes(found["turned"], {"d/turned.jpg": "orientation is 6"})
    assert_causes(found["warnings"], {"d/open.jpg": "end marker"})
    assert found["misnamed"] == []
    assert feedline.call("feedline", "verify", "d").stdout.count("note  ") == 3
    (images,) = report(feedline, "inspect", "d", "--stats")["images"]
    assert images["depths"] == {"8-bit": 4, "16-bit": 1, "float32": 1}
    assert (images["transparent"], images["turned"]) == (2, 1)  # It goes by the headers.
    assert all(0 < mean < 255 for mean in images["mean"])
    text = feedline.call("feedline", "inspect", "d").stdout
    assert all(words in text for words in ("16-bit in 1", "transparency in 2", "EXIF orientation in 1"))
