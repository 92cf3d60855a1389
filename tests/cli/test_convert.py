"""`feedline convert`"""

import io
import os

import numpy as np
import pytest
from PIL import Image, ImageOps
from support.looking import encoded, put_files, report, tinted
from support.outputs import photos, read_examples, tree
from support.tfrecords import write_examples


def convert(feedline, *arguments, status=0, **options):
    result = feedline.call("feedline", "convert", *arguments, **options)
    assert result.returncode == status, result.stderr
    return result


def examples_in(folder, compression="none"):
    return [row for path in sorted(folder.glob("*.tfrecord")) for row in read_examples(path, compression)]


def opened(content):
    return Image.open(io.BytesIO(content))


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("back", [["out/train"], ["out"], ["out/train-*"], "the shell's expansion"])
def test_a_folder_comes_back_with_the_same_bytes(feedline, back, compression):
    files = {
        "cat/a.jpg": encoded(tinted(0)),
        "cat/deep/er/a.JPEG": encoded(tinted(1), mode="L"),
        "cat/broken.jpg": b"<html>\0\0",
        "cat/empty.png": b"",
        'd: "og", é/ \x1b\n*.png': encoded(tinted(2), "PNG"),
        os.fsdecode(b"\xff/\xfe.webp"): encoded(tinted(3), "WEBP"),
    }
    source = put_files(feedline.folder / "in: [a]", files)
    (source / "bare").mkdir()
    convert(feedline, source, "out/train", "--shards", 3, "--compression", compression)
    convert(feedline, *(back if isinstance(back, list) else sorted(feedline.folder.glob("out/*"))), "back")
    assert tree(feedline.folder / "back", hidden=False) == files
    assert set(os.listdir(feedline.folder / "back")) == {".feedline", *os.listdir(source)}


def test_records_have_imagenets_features(feedline):
    files = {"cat/a.jpg": encoded(tinted(0, 20, 30)), "dog/b.png": encoded(tinted(1, 7, 5), "PNG")}
    put_files(feedline.folder / "pets", files)
    convert(feedline, "pets/", "out/")
    assert read_examples(feedline.folder / "out/pets-00000-of-00001.tfrecord") == [
        {
            "image/encoded": [files[f"{folder}/{name}"]],
            "image/class/label": [label],
            "image/class/text": [folder.encode()],
            "image/filename": [name.encode()],
            "image/height": [height],
            "image/width": [width],
        }
        for label, (folder, name, height, width) in enumerate(
            [("cat", "a.jpg", 20, 30), ("dog", "b.png", 7, 5)]
        )
    ]


def test_a_folder_without_classes_comes_back(feedline):
    files = {"a.jpg": encoded(tinted(0)), "b.jpg": encoded(tinted(1))}
    convert(feedline, put_files(feedline.folder / "in", files), "packed")
    convert(feedline, "packed", "back")
    assert tree(feedline.folder / "back", hidden=False) == files


@pytest.mark.parametrize(("options", "quality"), [([], 90), (["--quality", 40], 40)])
def test_resizing_gives_what_pillow_does(feedline, options, quality):
    original = encoded(tinted(0, 40, 60))
    put_files(feedline.folder / "in", {"cat/a.jpg": original})
    convert(feedline, "in", "out/a", "--resize", 16, *options)
    convert(feedline, "in", "small", "--resize", 16, "--to", "image_folder", *options)
    (row,) = examples_in(feedline.folder / "out")
    assert (row["image/height"], row["image/width"]) == ([16], [24])
    assert tree(feedline.folder / "small", hidden=False) == {"cat/a.jpg": row["image/encoded"][0]}
    smaller = np.asarray(opened(original).resize((24, 16), Image.Resampling.BILINEAR))
    ours, theirs = opened(row["image/encoded"][0]), opened(encoded(smaller, quality=quality))
    assert ours.quantization == theirs.quantization
    assert np.abs(np.asarray(ours, int) - theirs).mean() < 1.5


def test_records_that_are_resized_keep_nothing_outdated(feedline):
    row = {"image/encoded": encoded(tinted(0, 40, 60), "PNG"), "image/format": b"png", "weight": 0.5}
    write_examples(feedline.folder / "in.tfrecord", [{**row, "image/height": 40, "image/width": 60}] * 3)
    convert(feedline, "in.tfrecord", "out/a", "--resize", 20, "--shards", 2)
    rows = examples_in(feedline.folder / "out")
    assert [opened(row.pop("image/encoded")[0]).size for row in rows] == [(30, 20)] * 3
    assert rows == [{"weight": [0.5], "image/height": [20], "image/width": [30]}] * 3


def test_another_writers_records_become_class_folders(feedline):
    images = [encoded(tinted(0)), encoded(tinted(1), "PNG")]
    write_examples(
        feedline.folder / "in", [{"id": b"x", "photo": images[n], "target": n + 4} for n in (0, 1)]
    )
    convert(feedline, "in", "out")
    expected = {"00004/00000000.jpg": images[0], "00005/00000001.png": images[1]}
    assert tree(feedline.folder / "out", hidden=False) == expected


def test_arrays_of_pixels_become_pngs_and_each_1024_rows_a_shard(feedline):
    pixels = np.random.default_rng(0).integers(0, 256, (1025, 9, 8, 3), np.uint8)
    np.save(feedline.folder / "x.npy", pixels)
    np.save(feedline.folder / "y.npy", np.arange(1025) % 3)
    convert(feedline, "x.npy", "y.npy", "out/a")
    assert len(list(feedline.folder.glob("out/a-*-of-00002.tfrecord"))) == 2
    rows = examples_in(feedline.folder / "out")
    np.testing.assert_array_equal([opened(row["image/encoded"][0]) for row in rows], pixels)
    assert [row["image/class/label"] for row in rows] == [[n % 3] for n in range(1025)]


def test_a_list_keeps_its_other_columns(feedline):
    put_files(feedline.folder, {"a.jpg": encoded(tinted(0)), "l.csv": b"image,label,age\na.jpg,cat,7\n"})
    convert(feedline, "l.csv", "out/a")
    (row,) = examples_in(feedline.folder / "out")
    assert (row["image/encoded"], row["image/class/label"], row["age"]) == ([encoded(tinted(0))], [0], [7])
    convert(feedline, "l.csv", "back", "--to", "image_folder")
    assert list(tree(feedline.folder / "back", hidden=False)) == ["cat/a.jpg"]


def test_the_printed_job_is_the_one_that_runs_and_ranks_share_it(feedline):
    photos(feedline.folder / "in", 12)
    words = ["in", "out/a", "--resize", 8, "--shards", 4, "--shuffle"]
    job = convert(feedline, *words, "--print-job").stdout
    assert not (feedline.folder / "out").exists()
    feedline.run(job)
    expected = tree(feedline.folder / "out")
    labels = [row["image/class/label"] for row in examples_in(feedline.folder / "out")]
    assert labels != sorted(labels)
    assert report(feedline, "convert", *words)["epochs"][0]["samples"] == 0
    assert "--force" in convert(feedline, *words, "--quality", 5, status=1).stderr
    convert(feedline, *words, "--quality", 5, "--force")
    for rank in "10":
        result = convert(feedline, *words, "--force", env={"RANK": rank, "WORLD_SIZE": "2"})
        assert "6 samples" in result.stdout
        assert "stays until the other ranks" in result.stderr if rank == "1" else result.stderr == ""
    assert tree(feedline.folder / "out") == expected


def test_a_bad_image_stops_it_unless_it_is_to_be_skipped(feedline):
    put_files(feedline.folder / "in", {"a/1.jpg": b"junk", "a/2.jpg": encoded(tinted(0))})
    message = convert(feedline, "in", "out/a", "--quality", 50, status=1).stderr
    assert "in/a/1.jpg: decode: " in message and ", line" not in message
    assert "in/a/1.jpg" in convert(feedline, "in", "out/a", "--quality", 50, "--skip-bad").stderr
    assert [row["image/filename"] for row in examples_in(feedline.folder / "out")] == [[b"2.jpg"]]


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        (["in"], 2, "a destination must follow"),
        (["lost", "out"], 1, "cannot open 'lost'"),
        (["in", "in/new/a"], 2, "inside the input"),
        (["records", "records/small", "--force"], 2, "inside the input"),
        (
            ["in", "out", "--to", "lmdb"],
            2,
            "--to takes tfrecord, webdataset, mindrecord or image_folder, not 'lmdb'",
        ),
        (["in", "out", "--to", "image_folder", "--shards", 2], 2, "are for TFRecord files"),
        (["in", os.fsdecode(b"\xff")], 2, "'\\xff', which is not UTF-8"),
        (["records/words", "out"], 2, "found no images"),
        (["records/words", "out", "--shards", 2], 2, "'words' holds lists"),
        (["records/masks", "out", "--shards", 2, "--resize", 8], 2, "'mask' has images too"),
    ],
)
def test_what_would_go_wrong_is_refused(feedline, words, status, expected):
    photos(feedline.folder / "in", 1)
    write_examples(feedline.folder / "records/words", [{"words": b"a"}] * 300 + [{"words": [b"a", b"b"]}])
    write_examples(feedline.folder / "records/masks", [dict.fromkeys(["image", "mask"], encoded(tinted(0)))])
    before = set(feedline.folder.glob("[!u]*/**/*"))
    assert expected in convert(feedline, *words, status=status).stderr
    assert set(feedline.folder.glob("[!u]*/**/*")) == before and not list(feedline.folder.glob("out*"))


def test_control_characters_are_escaped(feedline):
    put_files(feedline.folder / "in", {"a/\x1b[2J.png": encoded(tinted(0), "PNG"), "a/\x1b.jpg": b"junk"})
    result = convert(feedline, "in", "\x1bout", "--to", "image_folder", "--quality", 9, "--skip-bad")
    assert "\x1b" not in result.stderr and result.stderr.count("\\x1b") == 2
    assert "\x1b" not in convert(feedline, "in", "\x1bout", "--print-job").stdout
    assert "\x1b" not in convert(feedline, "in", "\x1bout", "--to", "image_folder", status=1).stderr


def test_training_and_test_rows_are_joined_only_when_asked_to(feedline):
    row = bytes(1 + 3 * 32 * 32)
    put_files(
        feedline.folder / "in", {f"data_batch_{n}.bin": row for n in range(1, 6)} | {"test_batch.bin": row}
    )
    assert "--usage" in convert(feedline, "in", "out/a", status=2).stderr
    for usage, rows in {"train": 5, "test": 1, "all": 6}.items():
        convert(feedline, "in", f"{usage}/a", "--usage", usage)
        assert len(examples_in(feedline.folder / usage)) == rows
    assert report(feedline, "inspect", "in")["rows"] == 6


def test_the_splits_in_a_folder_are_not_mixed_into_records(feedline):
    files = {f"{split}/cat/{split}.jpg": encoded(tinted(0)) for split in ("train", "val")}
    put_files(feedline.folder / "photos", files)
    for split in ("train", "test"):
        write_examples(feedline.folder / f"records/pets-{split}-0", [{"x": 1}])
        (feedline.folder / "arrays").mkdir(exist_ok=True)
        np.save(feedline.folder / f"arrays/x_{split}.npy", np.arange(3))
    for source in ("photos", "records", "arrays"):
        assert "held-out" in convert(feedline, source, "out/a", "--shards", 1, status=2).stderr
    convert(feedline, "records/pets-*", "out/a", "--shards", 1)
    assert len(examples_in(feedline.folder / "out")) == 2
    convert(feedline, "photos", "copy", "--to", "image_folder")
    assert tree(feedline.folder / "copy", hidden=False) == files


def test_a_feature_that_first_comes_late_is_kept(feedline):
    write_examples(feedline.folder / "in", [{"x": 1}] * 1200 + [{"x": 2, "extra": [3, 4], "note": b"hi"}])
    convert(feedline, "in", "out/a", "--shards", 1)
    rows = examples_in(feedline.folder / "out")
    assert rows[-1] == {"x": [2], "extra": [3, 4], "note": [b"hi"]} and rows[0]["extra"] == []


def test_float64_comes_back_exactly_through_two_conversions_and_a_resize(feedline):
    times = np.array([1700000000.25, 0.5, 1700000001.5])
    np.save(feedline.folder / "time.npy", times)
    np.save(feedline.folder / "x.npy", [tinted(seed) for seed in range(3)])
    convert(feedline, "x.npy", "time.npy", "a/t")
    convert(feedline, "a", "b/t", "--shards", 2, "--resize", 8)
    assert feedline.items({"source": {"tfrecord": {"files": "b/t-*"}}})["time"] == list(times)


def test_a_list_keeps_its_digits_its_text_and_its_paths(feedline):
    text = b"caption,image,label,time,share\na cat,a.jpg,cat,1700000000.25,0.1\na dog,d/b.jpg,dog,5,1e-7\n"
    put_files(feedline.folder, {"l.csv": text, **dict.fromkeys(["a.jpg", "d/b.jpg"], encoded(tinted(0)))})
    convert(feedline, "l.csv", "out/a")
    rows = examples_in(feedline.folder / "out")
    assert [(row["caption"], row["image/path"], row["image/class/label"]) for row in rows] == [
        ([b"a cat"], [b"a.jpg"], [0]),
        ([b"a dog"], [b"d/b.jpg"], [1]),
    ]
    items = feedline.items({"source": {"tfrecord": {"files": "out/a-*"}}})
    np.testing.assert_array_equal(items["time"], np.array([1700000000.25, 5]), strict=True)
    np.testing.assert_array_equal(items["share"], np.float32([0.1, 1e-7]), strict=True)
    assert report(feedline, "inspect", "out")["rows"] == 2
    assert '["cat", "dog"]' in (feedline.folder / "out/a.classes.json").read_text()


def test_a_photograph_stays_upright_and_a_damaged_one_stays_out(feedline):
    exif = Image.Exif()
    exif[0x0112] = 6
    whole = encoded(tinted(0, 200, 200))
    files = {"a/tall.jpg": encoded(tinted(0, 40, 80), exif=exif), "a/hurt.jpg": whole[:5000] + b"\xff\xd9"}
    put_files(feedline.folder / "in", files)
    words = ["in", "out", "--resize", 20, "--to", "image_folder"]
    assert "hurt.jpg: decode: the JPEG is damaged" in convert(feedline, *words, status=1).stderr
    assert "hurt.jpg" in convert(feedline, *words, "--skip-bad", "--force").stderr
    assert list(tree(feedline.folder / "out", hidden=False)) == ["a/tall.jpg"]
    assert ImageOps.exif_transpose(Image.open(feedline.folder / "out/a/tall.jpg")).size == (20, 40)


def test_transparency_is_lost_only_with_rgb(feedline):
    put_files(
        feedline.folder / "in",
        {"a/1.png": encoded(np.dstack([tinted(0), tinted(1)])[..., :4], "PNG", "RGBA")},
    )
    assert "--rgb" in convert(feedline, "in", "out/a", "--quality", 80, "--skip-bad", status=2).stderr
    convert(feedline, "in", "rgb/a", "--quality", 80, "--rgb")
    assert opened(examples_in(feedline.folder / "rgb")[0]["image/encoded"][0]).format == "JPEG"


def test_unpacking_leaves_a_feature_out_only_when_told_to(feedline):
    row = {"image/encoded": encoded(tinted(0, 4, 4)), "label": 1}
    write_examples(feedline.folder / "in", [row] * 1001 + [{**row, "caption": b"late"}])
    assert "would lose the feature 'caption'" in convert(feedline, "in", "out", status=2).stderr
    convert(feedline, "in", "out", "--to", "image_folder")
    assert len(tree(feedline.folder / "out", hidden=False)) == 1002


@pytest.mark.parametrize("name", ["x1", "ymax", "image/object/bbox/xmin", "keypoints"])
def test_resizing_refuses_positions_in_pixels_and_keeps_fractions(feedline, name):
    for file, value in {"pixels": 30.0, "fractions": 0.5}.items():
        write_examples(feedline.folder / file, [{"image": encoded(tinted(0)), name: value, "box_labels": 9}])
    words = ["out/a", "--resize", 8, "--shards", 1]
    assert f"'{name}' has positions in pixels" in convert(feedline, "pixels", *words, status=2).stderr
    convert(feedline, "fractions", *words)
    assert examples_in(feedline.folder / "out")[0][name] == [0.5]
