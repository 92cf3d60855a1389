"""URLs in the Python package: its sources, fsspec's schemes, forks and secrets."""

import multiprocessing
import pickle
import subprocess
import sys
import uuid

import feedline as ds
import fsspec
import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from support.every_source import SOURCES, some_of, tree  # noqa: F401
from support.mock_stores import Site, files_of
from support.programs import TIMEOUT
from support.stores import *  # noqa: F403

pytestmark = [pytest.mark.usefixtures("offline"), pytest.mark.filterwarnings("ignore:.*list.csv")]
CLASSES = [
    lambda at: ds.ImageFolderDataset(f"{at}/photos", shuffle=False),
    lambda at: ds.MnistDataset(f"{at}/digits", shuffle=False),
    lambda at: ds.TFRecordDataset(f"{at}/records/part-0", shuffle=False),
    lambda at: ds.WebDataset([f"{at}/archives/0.tar::{at}/archives/1.tar"], shuffle=False),
    lambda at: ds.ParquetDataset(f"{at}/tables/*.parquet", shuffle=False),
    lambda at: ds.MindDataset(f"{at}/mind/x0", shuffle=False),
]


def rows(data):
    return [
        [np.asarray(column).tobytes() for column in row]
        for row in data.create_tuple_iterator(num_epochs=1, output_numpy=True)
    ]


@pytest.fixture
def memory(tree):  # noqa: F811
    url = f"memory://{uuid.uuid4().hex}"
    fsspec.filesystem("memory").pipe(files_of(tree, f"{url}/"))
    yield url
    fsspec.filesystem("memory").rm(url, recursive=True)


@pytest.fixture
def files(tree):  # noqa: F811
    return tree


def test_the_classes_take_urls(mock_s3, files):
    mock_s3.files |= files_of(files)
    for make in CLASSES:
        assert rows(make("s3://set")) == rows(make(files))
    mock_s3.files["job.yaml"] = b"source: {npy: {y: s3://set/small.npy}}"
    assert len(rows(ds.load("s3://set/job.yaml"))) == 60
    with pytest.raises(ValueError, match="there is no bucket 'other'"):
        ds.ParquetDataset("s3://other/*.parquet")


def test_fsspec_serves_every_source(memory, files):
    for kind, source in some_of(SOURCES.items(), 2):
        expected = rows(ds.load({"source": source(files)}))
        for url in (memory, f"file://{files}"):
            assert rows(ds.load({"source": source(url)})) == expected, kind


def test_an_added_file_system_is_retried_and_its_failures_are_no_bad_rows(memory, files):
    class Flaky(MemoryFileSystem):
        cachable, errors = False, []

        def cat_file(self, *arguments, **options):
            if self.errors:
                raise self.errors.pop()
            return super().cat_file(*arguments, **options)

    ds.add_file_system("flaky", Flaky())
    job = {"source": SOURCES["image_folder"](memory.replace("memory://", "flaky:///")), "on_error": "skip"}
    Flaky.errors += [ConnectionResetError(), TimeoutError()]
    assert rows(ds.load(job)) == rows(CLASSES[0](files))
    Flaky.errors += [PermissionError("no key")] * 1000
    with pytest.raises(RuntimeError, match="PermissionError: no key"):
        rows(ds.load(job))
    with pytest.raises(ValueError, match="there is no store for 'gopher://'"):
        ds.ParquetDataset("gopher://set/a.parquet")
    with pytest.raises(ValueError, match="other than s3"):
        ds.add_file_system("s3", Flaky())


def test_a_file_that_fsspec_sees_replaced_is_not_mixed_with_its_old_self(memory, files):
    class Replacing(MemoryFileSystem):
        cachable = False

        def cat_file(self, path, start=None, end=None, **options):
            if start:
                self.pipe_file(path, super().cat_file(path))
            return super().cat_file(path, start, end)

    ds.add_file_system("replacing", Replacing())
    with pytest.raises((RuntimeError, ValueError), match="has changed"):
        rows(ds.ParquetDataset(memory.replace("memory://", "replacing:///") + "/tables/a.parquet"))


def test_python_exits_while_fsspec_is_being_read(feedline, files):
    script = f"import feedline; kept = iter(feedline.ImageFolderDataset('file://{files}/photos').repeat())"
    command = [sys.executable, "-Wignore", "-c", f"{script}; next(kept)"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert (result.returncode, result.stderr) == (0, "")


def count_photos(queue):
    queue.put(len(rows(CLASSES[0]("s3://set"))))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_connections_of_its_own(mock_s3, files, set_variables):
    set_variables(AWS_ACCESS_KEY_ID="made-up", AWS_SECRET_ACCESS_KEY="made-up", FEEDLINE_STORE_PATIENCE=0)
    mock_s3.files |= files_of(files)
    expected, context = rows(CLASSES[0](files)), multiprocessing.get_context("fork")
    queue, got = context.SimpleQueue(), []
    children = [context.Process(target=count_photos, args=[queue]) for _ in range(3)]
    for number, row in enumerate(
        CLASSES[0]("s3://set").repeat(3).create_tuple_iterator(num_epochs=1, output_numpy=True)
    ):
        got.append([np.asarray(column).tobytes() for column in row])
        if number % 60 == 1:
            children[number // 60].start()
    for child in children:
        child.join(TIMEOUT)
        assert child.exitcode == 0 and queue.get() == 60
    assert got == expected * 3


def test_a_signed_url_shows_nowhere_but_survives_pickling(files):
    with Site(files_of(files)) as site:
        site.fault = lambda request: None if request.query.get("sig") == "hidden" else "403"
        data = ds.WebDataset(f"{site.endpoint}/archives/{{0..1}}.tar?sv=1&sig=hidden", shuffle=False)
        assert rows(data) == rows(CLASSES[3](files))
        assert f'"{site.endpoint}/archives/{{0..1}}.tar"' in data.to_yaml()
        assert "hidden" not in f"{data.to_yaml()} {data!r} {data.state_dict()} {data.stats()}"
        script = "import pickle, sys; print(len(pickle.load(sys.stdin.buffer)))"
        assert subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(data)) == b"40\n"


def test_an_output_goes_to_an_fsspec_file_system(memory, files, tmp_path):
    for url in (f"{memory}/out", f"file://{tmp_path}/out"):
        CLASSES[0](files).save(f"{url}/train", num_files=2, file_type="webdataset")
        written = rows(ds.WebDataset(f"{url}/train-*.tar", shuffle=False))
        assert [row[0] for row in written] == [row[0] for row in rows(CLASSES[0](files))]
