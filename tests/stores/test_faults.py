"""What a server may do to a request, and what the job makes of it."""

import collections
import json
import os
import threading
import time

import pytest
from support.every_source import SOURCES, outcome
from support.mock_stores import files_of
from support.programs import TIMEOUT
from support.proxy import s3_error
from support.tfrecords import write_examples

PHOTOS = {"image_folder": "s3://set/photos"}


@pytest.fixture
def server(mock_s3, tree):
    mock_s3.files |= files_of(tree)
    del mock_s3.files["photos/list.csv"]  # It would draw a warning.
    return mock_s3


def at_first(fault, times=1):
    """Each different request meets the fault so many times."""
    seen = collections.Counter()

    def decide(request):
        seen[key := (request.method, request.target, request.headers.get("range"))] += 1
        return fault if seen[key] <= times else None

    return decide


def is_image(request):
    return request.is_read and request.path.endswith(".jpg")


def test_each_kind_of_fault_is_retried_and_is_no_bad_row(feedline, server, tree):
    source = {"npy": {"x": "s3://set/large.npy"}}
    expected = outcome(feedline, {"npy": {"x": f"{tree}/large.npy"}})
    other_range = (206, {"content-range": "bytes 99999999-99999999/100000000"}, b"x")
    for fault in ["429", "500", "502", "503", "504", "reset", "short", "whole", other_range]:
        decide = at_first(fault, 2)
        server.fault = lambda request, decide=decide, fault=fault: (
            decide(request) if request.is_read or fault != other_range else None
        )
        assert outcome(feedline, source) == expected, fault
    for fault in [
        (200, {}, b"<ListBucketResult><Contents><Key>pho"),
        (200, *s3_error(200, "InternalError")[1:]),
        s3_error(400, "RequestTimeout"),
    ]:
        decide = at_first(fault)
        server.fault = lambda request, decide=decide: decide(request) if request.is_listing else None
        assert outcome(feedline, PHOTOS) == outcome(feedline, SOURCES["image_folder"](tree)), fault


@pytest.mark.parametrize("fault", ["stall", "hang"])
def test_a_slow_request_is_raced_while_it_is_still_open(feedline, server, tree, fault):
    decide = at_first(fault, 2)
    server.fault = lambda request: decide(request) if request.path.endswith("/7 +.jpg") else None
    # With no patience, a retry would end the job.
    got = outcome(feedline, PHOTOS, {"FEEDLINE_STORE_PATIENCE": "0"})
    assert got == outcome(feedline, SOURCES["image_folder"](tree))
    assert [request.fault for request in server.requests].count(fault) == 2


def test_pauses_grow_and_are_as_long_as_a_server_asks(feedline, server):
    times = []

    def throttle(request):
        if request.method == "HEAD" and request.path.endswith("small.npy") and len(times) < 9:
            times.append(time.monotonic())
            return (429, {"retry-after": 1}, b"") if len(times) == 8 else "503" if len(times) < 8 else None

    server.fault = throttle
    feedline.run({"source": {"npy": {"y": "s3://set/small.npy"}}})
    assert times[7] - times[0] > 0.15 and times[8] - times[7] >= 1


def test_an_outage_pauses_the_job_with_one_warning(feedline, server, tree):
    began = threading.Event()
    server.fault = lambda request: (began.set() or "reset") if is_image(request) else None
    job = feedline.job_file({"source": PHOTOS, "shuffle": {"by": "rows"}, "on_error": "skip"})
    with feedline.start("feedline", "run", job, "--json", "--digest") as run:
        assert began.wait(TIMEOUT)
        server.go_down()
        warning = run.stderr.readline()
        time.sleep(300 if os.environ.get("FEEDLINE_THOROUGH") else 0.5)
        server.fault = lambda request: None
        server.listen()
        (epoch,), rest = json.loads(run.stdout.read())["epochs"], run.stderr.read()
    assert "warning: " in warning and "trying again for up to 900 s" in warning and rest == ""
    assert (epoch["samples"], epoch["errors"], epoch["digest"]) == outcome(
        feedline, SOURCES["image_folder"](tree)
    )


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("503", "503 SlowDown, and it has been tried for 1 s"),
        ((404, {}, b"<html>no backend</html>"), "something other than the store"),
        (s3_error(403, "AccessDenied"), "access is denied"),
        (s3_error(404, "NoSuchBucket"), "there is no bucket"),
    ],
)
def test_skipping_hides_no_outage(feedline, server, fault, expected):
    server.fault = lambda request: fault if is_image(request) else None
    result = feedline.attempt({"source": PHOTOS, "on_error": "skip"}, env={"FEEDLINE_STORE_PATIENCE": "1"})
    assert result.returncode == 1 and expected in result.stderr and "bad row" not in result.stderr


def test_only_a_missing_object_is_a_bad_row(feedline, server):
    server.fault = lambda request: s3_error(404, "NoSuchKey") if request.path.endswith("/7 +.jpg") else None
    assert outcome(feedline, PHOTOS)[:2] == (59, 1)


def test_an_endpoint_that_never_answers_is_an_error_and_no_outage(feedline, server):
    server.go_down()
    assert f"cannot reach {server.endpoint}" in feedline.failure({"source": PHOTOS})


def test_a_replaced_object_is_never_mixed_with_its_old_self(feedline, mock_s3, tmp_path):
    """The two have the same layout and good checksums, so only their versions tell them apart."""
    for name in "ab":
        write_examples(tmp_path / name, [{"x": name.encode() * 10_000} for _ in range(60)])
    mock_s3.files["x.tfrecord"] = (tmp_path / "a").read_bytes()

    def replace(request):
        if request.is_read and any(earlier.is_read and earlier.status == 206 for earlier in mock_s3.requests):
            mock_s3.files["x.tfrecord"] = (tmp_path / "b").read_bytes()

    mock_s3.fault = replace
    result = feedline.attempt({"source": {"tfrecord": "s3://set/x.tfrecord"}})
    assert result.returncode == 1 and "has changed since the job started" in result.stderr


def test_connections_are_used_again(feedline, server):
    server.page = 2
    server.files = {f"{n}.jpg": b"" for n in range(8)}
    feedline.call("feedline", "explain", feedline.job_file({"source": {"tfrecord": "s3://set/*.none"}}))
    assert server.connections <= len(server.requests) - 2
