"""What each output writes, and that feedline reads it back as it went in."""

import json
import os

import numpy as np
import pytest
from support.arrays import NUMBERS, assert_equal, job_of, random_array
from support.folders import numbered_folder, put_image
from support.outputs import DECOMPRESSORS, described, photos, read_examples, tree
from support.tfrecords import write_examples

WRITTEN = {"tfrecord": {"files": "out/*"}}


def tfrecord(**parameters):
    return {"tfrecord": {"path": "out/train", **parameters}}


def assert_same_items(actual, expected):
    assert actual.keys() == expected.keys()
    for name, arrays in expected.items():
        for got, wanted in zip(actual[name], arrays, strict=True):
            assert_equal(got, wanted)


@pytest.mark.parametrize("compression", DECOMPRESSORS)
def test_shards_hold_equal_runs_of_examples(feedline, compression):
    job = {
        "source": photos(feedline.folder / "in", 10),
        "output": tfrecord(shards=4, compression=compression),
    }
    assert feedline.run(job)[0]["samples"] == 10
    out = feedline.folder / "out"
    names = [f"train-0000{n}-of-00004.tfrecord" for n in range(4)]
    assert list(tree(out, hidden=False)) == [*names, "train.classes.json", "train.schema.json"]
    shards = [read_examples(out / name, compression) for name in names]
    assert [len(shard) for shard in shards] == [2, 3, 2, 3]
    assert [example for shard in shards for example in shard] == [
        {"image": [content], "label": [["cat", "dog", "eel"].index(path[:3])]}
        for path, content in tree(feedline.folder / "in").items()
    ]
    assert described(feedline, {"source": WRITTEN})["source"]["classes"] == ["cat", "dog", "eel"]
    assert feedline.digests({"source": WRITTEN}) == feedline.digests({"source": job["source"]})


@pytest.mark.parametrize(
    "text",
    [
        '{"version": 1, "classes": ["ca',
        '{"classes": ["cat"]}',
        '{"version": 2, "classes": ["cat"]}',
        '{"version": 1, "classes": "cat"}',
        '{"version": 1, "classes": []}',
        '{"version": 1, "classes": [["cat"], null, {}]}',
    ],
)
def test_an_unusable_file_of_classes_changes_no_row_and_names_no_class(feedline, text):
    source = photos(feedline.folder / "in", 3)
    feedline.run({"source": source, "output": tfrecord()})
    (feedline.folder / "out" / "train.classes.json").write_text(text)
    assert feedline.digests({"source": WRITTEN}) == feedline.digests({"source": source})
    assert not any(described(feedline, {"source": WRITTEN})["source"].get("classes") or [])
    for command in ("explain", "inspect"):
        assert feedline.call("feedline", command, feedline.job_file({"source": WRITTEN})).returncode == 0


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_a_stream_of_many_blocks_is_the_same_for_any_workers(feedline, compression):
    np.save(feedline.folder / "x.npy", np.random.default_rng(0).integers(0, 4, (30, 50_000), np.uint8) * 64)
    files = []
    for workers, how in [(1, "none"), (1, compression), (3, compression)]:
        job = {"source": {"npy": {"x": "x.npy"}}, "output": tfrecord(compression=how)}
        feedline.run(job, "--workers", workers, "--force")
        files.append((feedline.folder / "out/train-00000-of-00001.tfrecord").read_bytes())
    assert files[1] == files[2] and len(files[1]) < len(files[0]) / 2
    assert DECOMPRESSORS[compression](files[1]) == files[0]


@pytest.mark.parametrize("output", ["tfrecord", "npy"])
def test_every_type_and_shape_comes_back(feedline, output):
    rng = np.random.default_rng(1)
    arrays = [random_array(rng, shape, dtype) for dtype in [*NUMBERS, "S"] for shape in [(), (1,), (2, 3)]]
    arrays = [a.astype("f4").astype("f8") if a.dtype == "f8" else a for a in arrays]
    feedline.run({**job_of(feedline.folder, arrays, []), "output": {output: "out/train"}})
    columns = {f"c{n}": f"out/train/c{n}.npy" for n in range(len(arrays))}
    items = feedline.items({"source": WRITTEN if output == "tfrecord" else {"npy": columns}})
    assert_same_items(items, {f"c{n}": [array] for n, array in enumerate(arrays)})


def test_rounding_float64_is_said(feedline):
    job = {**job_of(feedline.folder, [np.array([0.1])], []), "output": tfrecord()}
    assert "'c0' is rounded to float32" in feedline.attempt(job).stderr


def test_images_of_one_size_get_a_schema_with_their_shape(feedline):
    feedline.run(
        {"source": numbered_folder(feedline.folder / "in", 3), "stages": ["decode"], "output": tfrecord()}
    )
    schema = json.loads((feedline.folder / "out/train.schema.json").read_text())
    assert schema["columns"][:2] == [
        {"name": "image", "type": "uint8", "rank": 3, "shape": [-1, 6, 3]},
        {"name": "label", "type": "int32", "rank": 0},
    ]
    example = read_examples(feedline.folder / "out/train-00000-of-00001.tfrecord")[2]
    assert example == {"image": [bytes([8]) * 72], "label": [0], "index": [2]}


@pytest.mark.parametrize("decode", ["decode", {"decode": "unchanged"}])
def test_images_of_many_sizes_come_back_with_their_shapes(feedline, decode):
    job = {"source": photos(feedline.folder / "in", 12), "stages": [decode]}
    feedline.run({**job, "output": tfrecord(shards=3)})
    assert_same_items(feedline.items({"source": WRITTEN}), feedline.items(job))
    resized = [{"resize": [8, 8]}, {"batch": 4}]
    assert feedline.digests({"source": WRITTEN, "stages": resized}) == feedline.digests(
        {**job, "stages": [decode, *resized]}
    )


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        (["decode"], [[0, 1, 2], [], [6, 8]]),
        (["decode", {"take": 4}], [[0], [1], [2, 6]]),
        (["decode", {"batch": 2}], [[0], [1, 2], [6, 8]]),
    ],
)
def test_skipped_rows_leave_the_rest_in_order(feedline, stages, expected):
    source = numbered_folder(feedline.folder / "in", 9, bad=(3, 4, 5, 7))
    feedline.run({"source": source, "on_error": "skip", "stages": stages, "output": tfrecord(shards=3)})
    shards = sorted((feedline.folder / "out").glob("*.tfrecord"))
    assert [[example["index"][0] for example in read_examples(shard)] for shard in shards] == expected
    assert [path.name for path in (feedline.folder / "out").glob(".*")] == [".train.feedline"]


@pytest.mark.parametrize("batch", [[], [{"batch": 4}]])
def test_npy_files_open_as_mapped_arrays(feedline, batch):
    job = {"source": photos(feedline.folder / "in", 10), "stages": ["decode", {"resize": [160, 150]}]}
    renamed = {"rename": {"input_columns": "label", "output_columns": "../a/b"}}
    feedline.run({**job, "stages": [*job["stages"], renamed, *batch], "output": {"npy": "new/out"}})
    items, out = feedline.items(job), feedline.folder / "new/out"
    assert list(tree(out, hidden=False)) == ["_.._a_b.npy", "classes.json", "image.npy"]
    assert_equal(np.load(out / "image.npy", mmap_mode="r")[:], np.stack(items["image"]))
    assert_equal(np.load(out / "_.._a_b.npy"), np.stack(items["label"]))
    source = {"npy": {"label": out / "_.._a_b.npy"}}
    assert described(feedline, {"source": source})["source"]["classes"] == ["cat", "dog", "eel"]


def test_npy_strings_are_as_wide_as_the_longest(feedline):
    texts = [[b"x" * (n * 37 % 1000), b"y"] for n in range(100)]
    write_examples(feedline.folder / "texts", [{"text": pair} for pair in texts])
    (feedline.folder / "schema").write_text('{"columns": {"text": {"type": "string", "rank": 1}}}')
    feedline.run({"source": {"tfrecord": {"files": "texts", "schema": "schema"}}, "output": {"npy": "out"}})
    assert np.load(feedline.folder / "out/text.npy").tolist() == texts


def test_npy_refuses_rows_of_different_shapes_and_leaves_no_file(feedline):
    message = feedline.failure({"source": photos(feedline.folder / "in", 4), "output": {"npy": "out"}})
    assert "0003.jpg" in message and "decode and resize" in message
    assert list(tree(feedline.folder / "out")) == [".feedline", ".feedline.unfinished"]


def test_a_job_with_no_rows_writes_empty_files(feedline):
    job = {"source": photos(feedline.folder / "in", 2), "stages": [{"skip": 2}, "decode"]}
    assert "no rows" in feedline.attempt({**job, "output": {"npy": "arrays"}}).stderr
    assert np.load(feedline.folder / "arrays/label.npy").shape == (0,)
    feedline.run({**job, "output": tfrecord(compression="gzip")})
    assert read_examples(feedline.folder / "out/train-00000-of-00001.tfrecord", "gzip") == []


def test_an_image_folder_keeps_names_nested_folders_and_empty_classes(feedline):
    source = photos(feedline.folder / "in", 6)
    put_image(feedline.folder / "in/dog/deep/er/a b.PNG")
    (feedline.folder / "in/bat").mkdir()
    feedline.run({"source": source, "shuffle": True, "output": {"image_folder": "out"}})
    assert tree(feedline.folder / "out", hidden=False) == tree(feedline.folder / "in")
    assert sorted(os.listdir(feedline.folder / "out")) == [".feedline", "bat", "cat", "dog", "eel"]


def test_files_encoded_anew_can_change_their_extension(feedline):
    job = {"source": photos(feedline.folder / "in", 2), "stages": ["decode", "encode_png"]}
    assert "'0000.jpg' keeps its name" in feedline.attempt({**job, "output": {"image_folder": "kept"}}).stderr
    feedline.run({**job, "output": {"image_folder": {"path": "out", "extension": "png"}}})
    assert list(tree(feedline.folder / "out", hidden=False)) == ["cat/0000.png", "dog/0001.png"]
    decoded = [{"source": {"image_folder": path}, "stages": ["decode"]} for path in ("in", "out")]
    assert feedline.digests(decoded[0]) == feedline.digests(decoded[1])


def test_rows_without_names_are_numbered(feedline):
    image = put_image(feedline.folder / "a.png").read_bytes()
    write_examples(feedline.folder / "records", [{"photo": image, "label": label} for label in (10, 2)])
    feedline.run({"source": {"tfrecord": "records"}, "output": {"image_folder": "out"}})
    assert tree(feedline.folder / "out", hidden=False) == {
        "00002/00000001.png": image,
        "00010/00000000.png": image,
    }


@pytest.mark.parametrize(
    ("job", "advice"),
    [
        ({"stages": ["decode"], "output": {"image_folder": "out"}}, "encode_jpeg or encode_png"),
        ({"stages": [{"batch": 1}], "output": {"image_folder": "out"}}, "remove the batch"),
        ({"stages": ["repeat"], "output": {"npy": "out"}}, "never end"),
        ({"output": {"tfrecord": "out/"}}, "as 'out/train' does"),
        ({"output": {"tfrecrod": "out/a"}}, "did you mean 'tfrecord'"),
        ({"output": {"lmdb": "out/a"}}, "unknown output"),
        ({"output": {"image_folder": {"path": "out", "extension": "/../x"}}}, "such as jpg"),
    ],
)
def test_a_bad_output_is_refused_before_anything_is_made(feedline, job, advice):
    assert advice in feedline.failure({"source": photos(feedline.folder / "in", 1), **job}, status=2)
    assert not (feedline.folder / "out").exists()


def test_explaining_or_switching_off_an_output_writes_nothing(feedline):
    job = {"source": photos(feedline.folder / "in", 2), "output": tfrecord()}
    assert described(feedline, job)["steps"][-1]["name"] == "tfrecord"
    assert feedline.run(job, "--set", "output=false")[0]["samples"] == 2
    assert "one epoch" in feedline.failure(job, "--epochs", 2, status=2)
    assert not (feedline.folder / "out").exists()
