"""What has been fetched from a bucket is kept by a cache, and never outlives its object."""

import threading

import pytest
from support.cache import pictures, server  # noqa: F401
from support.programs import BIN
from support.tars import write_samples
from support.twins import FILES, IMAGES, ROWS, SIZE, SOURCES, fetched, jobs

# ruff: noqa: F811


@pytest.mark.parametrize(
    ("kind", "cache"), [("folder", {}), ("tar", {}), ("parquet", {"size": 4, "spilling": True})]
)
def test_a_warm_epoch_makes_no_request(server, proxy, twins, kind, cache):
    server.start("--spilldir", server.spill)
    local, remote = jobs(twins, kind, shuffle={"by": "blocks"})
    cold, warm = server.feedline.run({**remote, "stages": [{"cache": cache}]}, "--epochs", 2)
    assert [cold["digest"], warm["digest"]] == server.feedline.digests(local, "--epochs", 2)
    assert warm["storage"] == {"requests": 0, "bytes": 0} and bool(warm["cache"]["disk_hits"]) == bool(cache)
    assert fetched(proxy) < 1.1 * SIZE
    server.feedline.run({**remote, "stages": [{"cache": cache}]})
    # A tar archive's first samples tell its columns.
    assert kind == "tar" or fetched(proxy) < SIZE / 100


def test_a_replaced_object_is_served_from_neither_the_cache_nor_its_old_index(server, bucket, tmp_path):
    server.start()
    job = {"source": {"webdataset": f"{bucket.url}/0.tar"}, "stages": [{"cache": {}}]}
    sizes = set()
    for contents in ([b"a" * 600, b"b" * 10, b"c"], [b"d", b"b" * 10, b"e" * 600]):
        archive = write_samples(tmp_path / "0.tar", [{"bin": content} for content in contents]).read_bytes()
        sizes.add(len(archive))
        bucket.put("0.tar", archive)
        assert [row.tobytes() for row in server.feedline.items(job)["bin"]] == contents
    assert len(sizes) == 1


def test_an_object_that_is_replaced_during_a_run_is_not_mixed_with_its_old_self(
    feedline, bucket, proxy, twins
):
    old = next(twins[0].glob("tfrecord/*-of-*")).read_bytes()
    record = len(old) // (ROWS // FILES)
    url, once = bucket.put("records", old), threading.Lock()

    def replace(request):
        if request.is_read and not request.headers["range"].startswith("bytes=0-"):
            with once:
                bucket.put("records", old[record:] + old[:record])

    proxy.fault = replace
    assert "has changed since the job started" in feedline.failure(
        {"source": {"tfrecord": {"files": url, "raw": True}}}
    )


@pytest.mark.filterwarnings("ignore:.*list.csv")
@pytest.mark.parametrize("kind", ["folder", "list"])
def test_python_rechecks_an_old_listing_in_bulk_and_reports_what_it_fetched(
    server, set_variables, monkeypatch, proxy, twins, kind
):
    monkeypatch.syspath_prepend(BIN.parent / "python")
    library = pytest.importorskip("feedline")
    server.start()
    set_variables(MS_CACHE_PORT=server.port, FEEDLINE_RUNTIME_DIR=server.runtime)
    job = {"source": SOURCES[kind](twins[1]), "shuffle": True, "cache": "auto"}
    for is_cold in (True, False):
        data = library.load(job)
        assert len(data) == IMAGES
        fetched(proxy)
        assert sum(1 for _ in data) == IMAGES
        storage = data.stats()["epochs"][0]["storage"]
        assert sorted(storage) == ["bytes", "requests", "retries", "wait_seconds"]
        assert storage["bytes"] >= SIZE if is_cold else len(proxy.requests) < IMAGES / 4
