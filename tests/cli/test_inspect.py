import contextlib
import io
import json
import os
import pty
import re
import statistics

import numpy as np
import pytest
from PIL import Image
from support.looking import encoded, put_files, report, tinted
from support.tfrecords import sequence_example, write_examples, write_records

ESCAPE = "\x1b[2J"


@pytest.fixture
def files():
    return {
        "cat/a.jpg": encoded(tinted(0, 31, 47)),
        "cat/b.jpg": encoded(tinted(1, 64, 20), mode="L"),
        "cat/c.jpg": encoded(tinted(2, 9, 9), mode="CMYK"),
        "cat/d.png": encoded(tinted(3, 300, 211), "PNG", "RGBA"),
        "cat/e.png": encoded(tinted(4, 1, 1), "PNG", "P"),
        "dog/f.webp": encoded(tinted(5, 33, 70), "WEBP"),
        "dog/g.jpg": encoded(tinted(6, 50, 50), progressive=True),
    }


def rgb_pixels(contents):
    return np.concatenate(
        [np.reshape(Image.open(io.BytesIO(file)).convert("RGB"), (-1, 3)) for file in contents]
    )


def assert_moments(images, pixels):
    np.testing.assert_allclose(images["mean"], pixels.mean(0, np.float64), rtol=1e-8)
    np.testing.assert_allclose(images["std"], pixels.std(0, np.float64), rtol=1e-8)


def test_a_folder_has_its_rows_bytes_classes_formats_and_sizes(feedline, tmp_path, files):
    put_files(tmp_path / "data", files)
    (tmp_path / "data" / "empty").mkdir()
    found = report(feedline, "inspect", "data")
    assert (found["source"], found["rows"], found["bad"]) == ("image_folder", 7, 0)
    assert found["bytes"] == sum(map(len, files.values()))
    assert [tuple(one.values()) for one in found["classes"]] == [
        (0, "cat", 5),
        (1, "dog", 2),
        (2, "empty", 0),
    ]
    (images,) = found["images"]
    assert images["formats"] == {"JPEG": 4, "PNG": 2, "WebP": 1}
    assert images["channels"] == {"1": 1, "3": 4, "4": 2}
    widths, heights = zip(*(Image.open(io.BytesIO(file)).size for file in files.values()), strict=True)
    for side, sizes in (("height", heights), ("width", widths)):
        assert images[side] == {"min": min(sizes), "median": statistics.median(sizes), "max": max(sizes)}
    assert "mean" not in images
    assert report(feedline, "inspect", "data/dog")["classes"] == []


def test_stats_agree_with_numpy_in_a_folder_and_in_records_whatever_the_workers(feedline, tmp_path, files):
    put_files(tmp_path / "data", {**files, "dog/cut.jpg": files["cat/a.jpg"][:700]})
    write_examples(tmp_path / "records", [{"frames": list(files.values())}])
    pixels = rgb_pixels(files.values())
    found = report(feedline, "inspect", "data", "--stats", "--workers", 1)
    assert_moments(found["images"][0], pixels)
    assert found["bad"] == 1 and found == report(feedline, "inspect", "data", "--stats", "--workers", 3)
    assert_moments(report(feedline, "inspect", "records", "--stats")["images"][0], pixels)
    text = feedline.call("feedline", "inspect", "data", "--stats").stdout
    printed = [json.loads(numbers) for numbers in re.findall(r"\[[\d., ]+\]", text)]
    expected = [moment / unit for moment in (pixels.mean(0), pixels.std(0)) for unit in (1, 255)]
    np.testing.assert_allclose(printed, expected, rtol=5e-5)


def test_stats_of_photographs_agree_with_numpy(feedline, data):
    folder = data / "imagenet" / "group3"
    pixels = rgb_pixels(path.read_bytes() for path in folder.iterdir())
    assert_moments(report(feedline, "inspect", folder, "--stats")["images"][0], pixels)


@pytest.mark.parametrize(
    "array",
    [
        np.random.default_rng(0).normal(1e4, 0.5, (9, 5, 7, 2)).astype(np.float32),
        np.random.default_rng(0).integers(0, 256, (9, 28, 28), np.uint8),
        np.random.default_rng(0).integers(254, 256, (1, 2000, 2000, 1), np.uint8),
    ],
    ids=["large mean", "no channels", "squares past 32 bits"],
)
def test_stats_of_arrays_agree_with_numpy(feedline, tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    np.save(tmp_path / "y.npy", np.arange(len(array)) % 2)
    found = report(feedline, "inspect", ".", "--stats")
    assert_moments(found["images"][0], array.reshape(-1, array.shape[3] if array.ndim == 4 else 1))
    assert found["classes"][0] == {"label": 0, "name": None, "rows": (len(array) + 1) // 2}


def test_features_have_their_type_presence_and_ranges(feedline, tmp_path):
    examples = [{"ids": range(number), "label": number % 3} for number in range(1, 301)]
    examples[-1] |= {"late": [0.5, -2.0], "unset": None, "ids": "text"}
    write_examples(tmp_path / "part-0", examples, "GZIP")
    found = report(feedline, "inspect", "part-0", "--head", 10)
    assert (found["rows"], found["files"], found["compression"]) == (300, 1, "GZIP")
    features = {one.pop("name"): one for one in found["features"]}
    assert list(features) == ["ids", "label", "late", "unset"]
    assert features["ids"] == {
        "type": "int64",
        "present": 300,
        "other_type": 1,
        "length": {"min": 1, "max": 299},
        "values": {"min": 0, "max": 298},
    }
    assert (features["late"]["present"], features["late"]["values"]) == (1, {"min": -2, "max": 0.5})
    assert features["unset"]["type"] is None
    assert [one["rows"] for one in found["classes"]] == [100] * 3
    assert len(found["head"]) == 10
    assert found["head"][9] == {
        "origin": "part-0, record 9",
        "features": {"ids": {"length": 10, "values": list(range(8))}, "label": {"length": 1, "values": [1]}},
    }
    assert report(feedline, "inspect", "part-0", "--head", 0)["head"] == []


def test_public_records_are_as_tensorflow_reads_them(feedline, data):
    answers = json.loads((data / "tfrecord" / "expected.json").read_text())
    for name, expected in answers.items():
        found = report(feedline, "inspect", data / "tfrecord" / name)
        assert found["rows"] == expected["record_count"], name
        assert found["compression"].upper() == expected["compression"], name
        if expected["record_kind"] == "other":
            assert [one["name"] for one in found["features"]] == ["record"], name
            continue
        assert {
            one["name"]: (one["type"], one["present"], *one["length"].values())
            for one in found["features"]
            if "steps" not in one
        } == {
            key: (one["kind"], one["present"], one["min_len"], one["max_len"])
            for key, one in expected["features"].items()
        }, name
        assert {
            one["name"]: (one["type"], *one["steps"].values()) for one in found["features"] if "steps" in one
        } == {
            key: (one["kind"], one["min_steps"], one["max_steps"])
            for key, one in expected.get("feature_lists", {}).items()
        }, name


@pytest.mark.parametrize(
    ("words", "rows"),
    [
        (["d"], 7),
        (["d/train"], 3),
        (["d/train/a*"], 3),
        (["d/**/*-1"], 6),
        (["d/train/a-0", "d/train/a-1", "d/train/a-schema.json"], 3),
        (["job.yaml"], 4),
    ],
)
def test_a_path_may_be_a_folder_a_pattern_several_files_or_a_job(feedline, tmp_path, words, rows):
    write_examples(tmp_path / "d/train/a-0", [{"n": 1}])
    write_examples(tmp_path / "d/train/a-1", [{"n": 2}] * 2, "ZLIB")
    write_records(tmp_path / "d/val/b-1", [sequence_example({"n": 3}, {"s": [1, 2]})] * 4)
    put_files(tmp_path, {"d/train/a-schema.json": b"{}", "job.yaml": b"source: {tfrecord: d/val/b-1}"})
    result = feedline.call("feedline", "inspect", *words, "--json")
    assert (result.stderr, json.loads(result.stdout)["rows"]) == ("", rows)


@pytest.mark.parametrize("command", ["inspect", "init"])
@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("nowhere", "No such file"),
        ("no*", "no file matches"),
        ("empty", "holds no images"),
        ("junk", "no row can be read"),
    ],
)
def test_what_is_no_dataset_is_refused(feedline, tmp_path, command, path, expected):
    (tmp_path / "empty").mkdir()
    (tmp_path / "junk").write_text("neither an image nor a record")
    result = feedline.call("feedline", command, path)
    assert (result.returncode, result.stdout) == (1, "")
    assert expected in result.stderr and "line" not in result.stderr.replace("feedline", "")


@pytest.mark.parametrize("command", [["inspect", "--head", 3], ["verify"], ["init"]])
@pytest.mark.parametrize("kind", ["folder", "records"])
def test_control_characters_are_escaped(feedline, tmp_path, files, command, kind):
    image, odd = files["cat/a.jpg"], f'{ESCAPE}\n\x9b"'
    if kind == "folder":
        put_files(
            tmp_path / odd, {f"{odd}/{odd}.png": image, f"{odd}/\udcff.jpg": image, f"b/{odd}.jpg": b""}
        )
    else:
        write_examples(tmp_path / odd / odd, [{odd: image, "text": odd.encode() + b"\0\xff"}] * 2)
    for form in [[], ["--json"]][: 1 if command == ["init"] else 2]:
        result = feedline.call("feedline", *command, odd, *form)
        assert "[2J" in result.stdout
        assert not re.search(r"[\0-\t\v-\x1f\x7f-\x9f]", result.stdout + result.stderr)
        assert not form or json.loads(result.stdout)["rows"] > 0


@pytest.mark.parametrize("command", ["inspect", "verify"])
def test_a_terminal_gets_the_time_left_and_a_pipe_nothing(feedline, tmp_path, files, command):
    put_files(tmp_path / "data", files)
    piped = feedline.call("feedline", command, "data")
    assert piped.stderr == ""
    screen, terminal = pty.openpty()
    assert feedline.call("feedline", command, "data", stderr=terminal).stdout == piped.stdout
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as reader, contextlib.suppress(OSError):
        while piece := reader.read(4096):
            shown += piece
    assert b"100% 0:00 left 7 rows" in shown and shown.endswith(b"\r\x1b[K")


def test_written_records_keep_their_class_names_and_get_a_working_job(feedline, tmp_path, files):
    put_files(tmp_path / "data", files)
    feedline.run(
        {"source": {"image_folder": "data"}, "output": {"tfrecord": {"path": "out/train", "shards": 2}}}
    )
    assert report(feedline, "inspect", "out")["classes"] == report(feedline, "inspect", "data")["classes"]
    assert feedline.run(feedline.call("feedline", "init", "out").stdout)[0]["samples"] == len(files)


def test_written_pixels_are_seen_as_images_by_every_command(feedline, tmp_path):
    pixels = np.stack([tinted(seed, 12, 10) for seed in range(5)])
    np.save(tmp_path / "x.npy", pixels)
    feedline.run({"source": {"npy": {"columns": {"x": "x.npy"}}}, "output": {"tfrecord": "out/a"}})
    (images,) = report(feedline, "inspect", "out/a", "--stats")["images"]
    assert images["mean"] == pytest.approx(pixels.mean((0, 1, 2)))
    assert report(feedline, "verify", "out")["rows"] == 5
    assert "random_crop" in (job := feedline.call("feedline", "init", "out").stdout)
    assert feedline.run(job)[0]["samples"] == 5
    report(feedline, "convert", "out", "back")
    np.testing.assert_array_equal([Image.open(file) for file in sorted(tmp_path.glob("back/*.png"))], pixels)


def test_missing_shards_and_stats_without_images_are_named(feedline, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(6))
    for stem in ("a", "ab"):
        output = {"tfrecord": {"path": f"out/{stem}", "shards": 3}}
        feedline.run({"source": {"npy": {"columns": {"x": "x.npy"}}}, "output": output})
    assert feedline.call("feedline", "verify", "out").stderr == ""
    (tmp_path / "out/a-00001-of-00003.tfrecord").unlink()
    for path in ("out", "out/a"):
        result = feedline.call("feedline", "verify", path)
        assert result.returncode == 1 and "'out/a-00001-of-00003.tfrecord' is missing" in result.stderr
    assert feedline.call("feedline", "verify", "out/a-00000-*").stderr == ""
    assert "no image to measure" in feedline.call("feedline", "inspect", "out/ab", "--stats").stderr
