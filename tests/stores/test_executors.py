"""Tasks and helpers, with their input and output in a bucket."""

import contextlib
import importlib
from pathlib import Path

import pytest
from support.bucket_outputs import objects
from support.cache import is_sanitized
from support.executors import Inline, losing, twice_at_once
from support.helpers import helped
from support.outputs import photos, tree
from support.programs import BIN

pytestmark = pytest.mark.skipif(is_sanitized(), reason="no ordinary Python can load a sanitized build")


@pytest.fixture
def ds(feedline, monkeypatch):
    monkeypatch.syspath_prepend(BIN.parent / "python")
    monkeypatch.chdir(feedline.folder)
    return importlib.import_module("feedline")


@pytest.fixture
def pictures(ds, feedline, bucket):
    photos(feedline.folder / "in", 24)
    return ds.ImageFolderDataset(bucket.upload(feedline.folder / "in"))


@pytest.mark.parametrize(("kind", "name", "count"), [("webdataset", "a", 3), ("image_folder", "", 1)])
def test_a_bucket_gets_one_processs_files_from_lost_twin_and_late_tasks(pictures, bucket, kind, name, count):
    pictures.save(f"out/{name}", count, kind)
    expected, arguments = tree(Path("out")), (f"{bucket.url}/out/{name}", count, kind)
    with pytest.raises(OSError, match="the machine was lost"):
        pictures.save(*arguments, executor=(first := Inline(losing(1))))
    with pytest.raises(RuntimeError, match="is not going on"):
        first.tasks[1]()
    with pytest.warns(RuntimeWarning, match="keeping"):
        pictures.save(*arguments, executor=(second := Inline(twice_at_once)))
    assert (objects(bucket), len(second.tasks)) == (expected, 1)
    for task in first.tasks + second.tasks:
        task()
    assert objects(bucket) == expected
    bucket.delete(f"out/{max(expected)}" if kind == "image_folder" else "out/a-00001-of-00003.tar")
    with pytest.warns(RuntimeWarning, match="keeping"):
        pictures.save(*arguments, executor=Inline())
    assert objects(bucket) == expected


def test_force_swaps_a_functions_files_in_and_an_earlier_runs_task_adds_nothing(pictures, bucket):
    def adding(number):
        return pictures.project("label").map(lambda label: label + number)

    path = f"{bucket.url}/out/a"
    adding(30).save("out/a", 3)
    adding(10).save(path, 3, executor=Inline())
    old = objects(bucket)
    with pytest.raises(OSError):
        adding(20).save(path, 3, force=True, executor=(earlier := Inline(losing(2))))
    assert objects(bucket, hidden=False) == {name: old[name] for name in old if name[0] != "."}

    def beside_the_earlier(number, task):
        result = twice_at_once(number, task)
        with contextlib.suppress(RuntimeError):  # Unless it takes the old output for its own, it is refused.
            earlier.tasks[number]()
        return result

    adding(30).save(path, 3, force=True, executor=Inline(beside_the_earlier))
    assert objects(bucket) == tree(Path("out"))


def test_helpers_list_no_class_and_fetch_only_their_tickets_files(pictures, proxy, ds, bucket):
    data = ds.ImageFolderDataset(f"{bucket.url}/in", shuffle=False)
    expected = [file.read_bytes() for file in sorted(Path("in").glob("*/*"))]
    assert len(data) == len(expected) and any(request.is_listing for request in proxy.requests)
    proxy.requests.clear()
    there = helped(data)
    assert [row[0].tobytes() for row in there] == expected
    fetched = [request.path for request in proxy.requests if request.is_read]
    assert len(fetched) == len(there._job.helpers.tickets)
    # Asking for one name is how a folder is known to exist.
    assert {request.query.get("max-keys") for request in proxy.requests if request.is_listing} <= {"1"}
