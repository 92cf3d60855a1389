"""Data that lacks rows is not read in silence."""

import pytest
from support.folders import numbered_folder
from support.launchers import on
from support.tables import listed, values
from support.tfrecords import write_examples

OUTPUTS = {
    "shards": ({"tfrecord": {"path": "out/a", "shards": 6}}, {"tfrecord": "out/a-*"}),
    "one shard": (
        {"tfrecord": {"path": "out/a", "shards": 6}},
        {"tfrecord": "out/a-00000-of-00006.tfrecord"},
    ),
    "images": ({"image_folder": "out"}, {"image_folder": "out"}),
    "one class": ({"image_folder": "out"}, {"image_folder": "out/class"}),
    "an output for each class": ({"image_folder": "out/cat"}, {"image_folder": "out"}),
}


@pytest.mark.parametrize("kind", OUTPUTS)
@pytest.mark.parametrize("how", ["stopped", "one rank"])
def test_an_output_can_be_read_only_once_it_is_whole(feedline, tmp_path, kind, how):
    output, source = OUTPUTS[kind]
    job = {
        "source": numbered_folder(tmp_path / "in", 12, bad=[7]),
        "shard": "auto",
        "on_error": "skip",
        "output": output,
        "stages": ["decode", "encode_png"],
    }
    feedline.run(job, *["--stop-after", 5] * (how == "stopped"), env=on(2, 0) if how == "one rank" else None)
    assert "has not been finished" in feedline.failure({"source": source})
    feedline.run(job, env=on(2, 1) if how == "one rank" else None)
    assert feedline.run({"source": source})[0]["samples"] == (2 if kind == "one shard" else 11)
    feedline.run(job, env=on(3, 1))
    assert feedline.attempt({"source": source}).returncode == 0


def test_an_output_with_no_shard_yet_counts_only_where_the_pattern_would_match_it(feedline):
    for stem, stop in (("a", 9), ("b", 1)):
        feedline.run(
            {"source": listed(x=range(4)), "output": {"tfrecord": f"out/{stem}"}}, "--stop-after", stop
        )
    assert "has not been finished" in feedline.failure({"source": {"tfrecord": "out/*"}})
    assert values(feedline, {"source": {"tfrecord": "out/a*"}}) == [[0, 1, 2, 3]]


def test_arrays_that_are_being_written_again_are_refused_and_their_neighbours_are_not(feedline, tmp_path):
    job = {"source": listed(x=range(4), y=range(4)), "output": {"npy": "out"}}
    feedline.run(job)
    (tmp_path / "out/y.npy").rename(tmp_path / "out/mine.npy")
    feedline.run(job, "--stop-after", 1)
    assert "has not been finished" in feedline.failure({"source": {"npy": {"x": "out/x.npy"}}})
    assert values(feedline, {"source": {"npy": {"x": "out/mine.npy"}}}) == [[0, 1, 2, 3]]


@pytest.mark.parametrize(
    ("names", "files", "missing"),
    [
        ("t-00000-of-00003 t-00002-of-00003", "t-*", "t-00001-of-00003"),
        ("t-00001-of-00003 t-00002-of-00003", "t-*", "t-00000-of-00003"),
        ("t.tfrecord-00000-of-00002", "**/t.*", "t.tfrecord-00001-of-00002"),
        ("t-1-of-3.gz t-3-of-3.gz", "t-*", "t-2-of-3.gz"),
        ("a/t-0-of-2 a/t-1-of-2 b/t-0-of-2", "*/t-*", "b/t-1-of-2"),
        ("t-0-of-2 t-1-of-2 v-1-of-2", "?-*", "v-0-of-2"),
        ("t-1-of-3 t-2-of-3 t-3-of-3", "t-*", None),
        ("t-00000-of-00003 t-00002-of-00003", "t-0000[02]-*", None),
        ("t-00000-of-00003 t-00002-of-00003", ["t-00000-of-00003", "t-00002-*"], None),
        ("a/t-0-of-2 b/t-1-of-2", "*/t-*", None),
        ("one-of-3 2-of-them", "*-of-*", None),
    ],
)
def test_a_missing_shard_is_an_error_where_the_pattern_would_have_matched_it(
    feedline, tmp_path, names, files, missing
):
    for name in names.split():
        write_examples(tmp_path / name, [{"x": 1}])
    job = {"source": {"tfrecord": {"files": files}}}
    if missing:
        assert f"'{missing}' is missing" in feedline.failure(job)
    else:
        assert feedline.run(job)[0]["samples"] == len(names.split())
