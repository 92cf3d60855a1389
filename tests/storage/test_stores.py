"""Every source reads through a store that is not local, whatever passing failures it has."""

import shutil

import numpy as np
import pytest
from support.every_source import EVERY_SOURCE, ROWS, SOURCES, outcome
from support.looking import report

pytestmark = pytest.mark.xdist_group("extended")


def upload(feedline, folder):
    """To the store of CONTRIBUTING.md, where no path leads."""
    keys = feedline.folder / "keys"
    keys.mkdir(exist_ok=True)
    feedline.env["FLAT_STORE"] = str(keys)
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        shutil.copy(file, keys / str(file.relative_to(folder.parent)).replace("/", "%"))
    return f"flat://{folder.name}"


@EVERY_SOURCE
def test_the_rows_are_those_of_the_same_files_on_disk(feedline, extended, tree, kind):
    expected = outcome(feedline, SOURCES[kind](tree))
    assert expected[:2] == (ROWS, 0)
    assert outcome(feedline, SOURCES[kind](upload(feedline, tree))) == expected
    assert outcome(feedline, SOURCES[kind](f"flaky://{tree}"), {"FLAKY": "lsor 3 passing"}) == expected


@pytest.mark.parametrize(
    "path",
    [
        "photos",
        "photos/list.csv",
        "digits",
        "cifar",
        "small.npy",
        "records",
        "records/**",
        "archives",
        "mind",
        "tokens",
        "lines",
    ],
)
def test_the_commands_find_in_a_store_what_they_find_on_disk(feedline, extended, tree, path):
    expected = report(feedline, "inspect", f"{tree}/{path}", "--head", 0)
    assert expected["rows"] == ROWS
    assert report(feedline, "inspect", f"{upload(feedline, tree)}/{path}", "--head", 0) == expected


@pytest.mark.parametrize(
    ("fault", "cause"), [("fatal", "the key has expired"), ("passing", "slow down, and it has")]
)
@pytest.mark.parametrize(
    ("kind", "calls", "suffix"),
    [("image_folder", "o", ".jpg"), ("npy", "r", ""), ("tfrecord", "r", ""), ("webdataset", "r", "")],
)
def test_an_outage_ends_the_job_and_is_no_bad_row(
    feedline, extended, tree, kind, calls, suffix, fault, cause
):
    job = {"source": SOURCES[kind](f"flaky://{tree}"), "on_error": "skip"}
    result = feedline.attempt(job, env={"FLAKY": f"{calls} 1 {fault} {suffix}", "FLAKY_FROM": "200000"})
    assert result.returncode == 1 and cause in result.stderr and f"flaky://{tree}/" in result.stderr


def test_an_archive_of_arrays_is_read_from_its_store(feedline, extended, tmp_path):
    (tmp_path / "arrays").mkdir()
    x = np.arange(6 << 17).reshape(6, -1)
    np.savez(tmp_path / "arrays/plain.npz", x=x)
    np.savez_compressed(tmp_path / "arrays/packed.npz", y=x[:, :3])
    at = upload(feedline, tmp_path / "arrays")
    items = feedline.items({"source": {"npy": {"x": f"{at}/plain.npz", "y": f"{at}/packed.npz"}}})
    assert np.array_equal(items["x"], x) and np.array_equal(items["y"], x[:, :3])


def test_a_mindrecord_index_is_read_from_its_store(feedline, extended, tree):
    job = {"source": SOURCES["mindrecord"](f"flaky://{tree}"), "on_error": "skip"}
    result = feedline.attempt(job, env={"FLAKY": "o 1 fatal .db"})
    assert result.returncode == 1 and "the key has expired" in result.stderr


@pytest.mark.parametrize("kind", ["image_folder", "file_list", "mnist", "cifar", "npy", "tfrecord"])
def test_a_store_that_fails_is_not_taken_to_lack_a_file(feedline, extended, tree, kind):
    suffix = {"file_list": "7", "mnist": ".gz", "cifar": "_1.bin", "npy": "classes.json"}.get(
        kind, ".unfinished"
    )
    source = SOURCES[kind](f"flaky://{tree}")
    if kind == "file_list":
        source = {
            kind: {
                "root": f"flaky://{tree}",
                "columns": {"x": {"type": "file", "values": ["small.npy", "7"]}},
            }
        }
    if kind == "tfrecord":
        source, suffix = {kind: {"files": f"flaky://{write_shards(feedline, tree)}/*"}}, ".schema.json"
    result = feedline.attempt({"source": source, "on_error": "skip"}, env={"FLAKY": f"so 1 fatal {suffix}"})
    assert result.returncode == 1 and "the key has expired" in result.stderr


def write_shards(feedline, tree):
    output = {"tfrecord": {"path": "written/a", "shards": 3}}
    feedline.run({"source": SOURCES["image_folder"](tree), "output": output})
    return feedline.folder / "written"


def test_what_an_output_wrote_beside_its_shards_is_read_from_the_store(feedline, extended, tree):
    url = upload(feedline, write_shards(feedline, tree))
    job = {"source": {"tfrecord": {"files": f"{url}/a-*", "class_indexing": {"a": 7, "b": 3}}}}
    labels = feedline.items(job)["label"]
    assert sorted(map(int, labels)) == [3] * (ROWS // 2) + [7] * (ROWS // 2)
    (feedline.folder / "keys" / "written%a-00001-of-00003.tfrecord").unlink()
    assert f"'{url}/a-00001-of-00003.tfrecord' is missing" in feedline.failure(job)
    (feedline.folder / "keys" / "written%.a.feedline.unfinished").touch()
    assert "has not been finished" in feedline.failure(job)


def test_a_manifest_may_lie_in_a_store(feedline, extended, tree):
    source = {"image_folder": {"path": f"{upload(feedline, tree)}/photos", "manifest": "flat://lists/photos"}}
    first = outcome(feedline, source)
    (feedline.folder / "keys" / "set%photos%a%new.jpg").touch()
    assert outcome(feedline, source) == first
    (feedline.folder / "keys" / "lists%photos").unlink()
    assert outcome(feedline, source)[0] == ROWS + 1


def test_a_replaced_object_is_not_served_from_the_cache(feedline, extended, running_server, tree):
    job = {"source": SOURCES["npy"](upload(feedline, tree)), "stages": ["cache", {"batch": ROWS}]}
    assert feedline.items(job)["y"][0].tolist() == list(range(ROWS))
    np.save(feedline.folder / "keys" / "set%small.npy", -np.arange(ROWS))
    assert feedline.items(job)["y"][0].tolist() == [-n for n in range(ROWS)]


@EVERY_SOURCE
def test_an_unknown_scheme_is_named(feedline, kind):
    message = feedline.failure({"source": SOURCES[kind]("gopher://set")}, status=2)
    assert "there is no store for 'gopher://'" in message and "'gopher://set/" in message
