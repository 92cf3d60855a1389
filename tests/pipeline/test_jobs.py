"""How a job is read, changed and refused."""

import json

import pytest
from support.folders import numbered_folder

HEAD = "source:\n  image_folder: {path: data}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path):
    numbered_folder(tmp_path / "data", 6)


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("shufle: true", 3, "no key 'shufle'; did you mean 'shuffle'?"),
        ("shuffle: 100", 3, "shuffle: expected true or false, or {buffer_size: N}"),
        ("seed: abc", 3, "seed: expected a whole number, got 'abc'"),
        ("on_error: skipp", 3, "on_error: 'skipp' is not one of its values; did you mean 'skip'?"),
        ("shard: {num_shards: 2}", 3, "give both num_shards and shard_id"),
        ("shard: {num_shards: 2, shard_id: 2}", 3, "must be below num_shards (2)"),
        ("stages: decode", 3, "stages: expected a list"),
        ("stages:\n  - decode\n  - resise: 4", 5, "unknown stage 'resise'; did you mean 'resize'?"),
        (
            "stages:\n  - decode\n  - resize:\n      size: 4\n      antialas: true",
            7,
            "did you mean 'antialias'?",
        ),
        ("stages:\n  - decode\n  - resize:\n    size: 4", 6, "indent it under 'resize'"),
        ("stages:\n  - decode\n  - resize", 5, "resize needs 'size'"),
        ("stages:\n  - decode\n  - resize: [1, 2, 3]", 5, "resize.size: expected a list of at most 2"),
        ("stages:\n  - decode: {column: imag}", 4, "there is no column 'imag'; did you mean 'image'?"),
        ("stages:\n  - invert: 1", 4, "invert takes no value"),
        ("stages:\n  - resize: 4", 4, "decode"),
        ("stages:\n  - batch: {batch_size: 0}", 4, "batch.batch_size: must be at least 1"),
        ("stages:\n  - batch: {size: 2}", 4, "did you mean 'batch_size'?"),
        ("stages:\n  - repeat: 0", 4, "count must be 1 or more"),
        ("stages:\n  - repeat\n  - shuffle", 5, "move it before repeat"),
        ("stages:\n  - random_apply: {stages: [batch]}", 4, "'batch' cannot stand here"),
        (
            "stages:\n  - decode\n  - random_horizontal_flip\n  - cache",
            6,
            "random_horizontal_flip (job1.yaml, line 5)",
        ),
        ("stages:\n  - decode\n  - random_apply: [invert]\n  - take: 3\n  - cache", 7, "which is random"),
        ("stages:\n  - batch: 2\n  - cache", 5, "cannot follow batch"),
        ("stages:\n  - cache\n  - decode\n  - cache", 6, "is a cache already"),
        ("stages:\n  - dump: out\n  - cache", 5, "cannot follow dump"),
        ("stages: [decode,\n  invert", 5, "in the list that starts on line 3"),
    ],
)
def test_a_bad_job_is_refused_with_its_line_and_key(feedline, text, line, expected):
    message = feedline.failure(feedline.job_file(HEAD + text + "\n").relative_to(feedline.folder), status=2)
    assert f"job1.yaml, line {line}: " in message
    assert expected in message


def test_a_job_needs_a_source_and_a_file(feedline, tmp_path):
    assert "job needs 'source'" in feedline.failure("seed: 1", status=2)
    assert "did you mean 'image_folder'?" in feedline.failure("source: {imagefolder: data}", status=2)
    assert "missing.yaml': No such file" in feedline.failure(tmp_path / "missing.yaml", status=2)


def test_a_job_means_the_same_however_it_is_written_or_saved(feedline, tmp_path):
    job = {
        "source": {"image_folder": {"path": "data"}},
        "shuffle": True,
        "stages": [
            "decode",
            {"resize": {"size": [3, 3]}},
            {"center_crop": {"size": [3, 3]}},
            {"batch": {"batch_size": 4}},
        ],
    }
    short = "source: {image_folder: data}\nshuffle: Yes\n"
    short += "stages:\n- decode:\n- resize: &s [3, 3]\n- center_crop: *s\n- batch: 4"
    windows = tmp_path / "windows.yaml"
    windows.write_bytes(b"\xef\xbb\xbf" + short.replace("\n", "\r\n").encode())
    for other in (short, windows, json.dumps(job, indent="\t")):
        assert feedline.digests(other) == feedline.digests(job)
    windows.write_text(short, encoding="utf-16")
    assert "save the file as UTF-8" in feedline.failure(windows, status=2)


@pytest.mark.parametrize(
    ("setting", "equivalent"),
    [
        ("stages.batch.batch_size=3", "stages: [decode, resize: 2, batch: 3]"),
        ("stages.2.batch.drop_remainder=true", "stages: [decode, resize: 2, take: 4, batch: 4]"),
        ("stages.resize.size=[5, 7]", "stages: [decode, resize: [5, 7], batch: 4]"),
        ("stages=[decode]", "stages: [decode]"),
        ("shuffle=true", "shuffle: true\nstages: [decode, resize: 2, batch: 4]"),
        ("shard={num_shards: 6, shard_id: 5}", "stages: [skip: 5, decode, resize: 2, batch: 4]"),
    ],
)
def test_set_changes_one_value(feedline, setting, equivalent):
    job = HEAD + "stages: [decode, resize: 2, batch: 4]"
    assert feedline.digests(job, "--set", setting) == feedline.digests(HEAD + equivalent)
    assert feedline.digests(job) != feedline.digests(HEAD + equivalent)


@pytest.mark.parametrize("name", ["a: b #c", "[x] 1", "null", "12", "*a", "it's=\udcff"])
def test_a_path_given_to_set_stays_text(feedline, tmp_path, name):
    numbered_folder(tmp_path / name, 2)
    assert feedline.run(HEAD, "--set", f"source.image_folder.path={name}")[0]["samples"] == 2


def test_a_mistyped_key_in_set_is_refused(feedline):
    message = feedline.failure(HEAD, "--set", "source.image_folder.pth=x", status=2)
    assert "as overridden" in message and "did you mean 'path'?" in message


def test_set_can_add_a_parameter_to_an_automatic_shard(feedline):
    launcher = {"RANK": "3", "WORLD_SIZE": "4"}
    (epoch,) = feedline.run(HEAD + "shard: auto", "--set", "shard.remainder=exact", env=launcher)
    assert epoch["samples"] == 1


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("stages: [batch: {batch_size: 7, drop_remainder: true}]", "an epoch of this job is empty"),
        ("shard: &half {num_shards: 2, shard_id: 0}\nstages: [shard: *half]", "one shard's already"),
    ],
)
def test_a_job_that_is_unlikely_to_be_meant_draws_a_warning(feedline, text, warning):
    assert warning in feedline.attempt(HEAD + text).stderr
