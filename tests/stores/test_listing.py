"""Long listings, and how few requests a long list of names takes."""

import hashlib
import itertools
import threading

import numpy as np
import pytest
from support.looking import report
from support.programs import TIMEOUT
from support.proxy import one_in
from support.tfrecords import write_examples

NAMES = {
    "numbered": lambda n: f"img_{n:07}",
    "unpadded": lambda n: f"{n}",
    "hashed": lambda n: hashlib.md5(str(n).encode()).hexdigest(),
    "nested": lambda n: f"é{n // 2:05}{'/x' * (n % 2)}",
}


def rows_of(feedline, source):
    return report(feedline, "explain", feedline.job_file({"source": source}))["batches_per_epoch"]


@pytest.mark.parametrize("scheme", NAMES)
def test_one_large_folder_is_listed_in_stretches(feedline, mock_s3, scheme):
    count = 400 if scheme == "nested" else 2000
    mock_s3.files |= {f"cat/{NAMES[scheme](n)}.jpg": b"" for n in range(count)}
    mock_s3.page, mock_s3.fault = 20, one_in(10, ["503", "reset", "short"])
    assert rows_of(feedline, {"image_folder": "s3://set"}) == count
    pages = [each for each in mock_s3.requests if each.query.get("prefix") == "cat/" and not each.fault]
    assert len(pages) < 2.5 * count / mock_s3.page + 20
    assert sum("start-after" in each.query for each in pages) > 4


def test_folders_are_listed_together_and_a_long_wait_shows(feedline, mock_s3):
    mock_s3.files |= {f"{n:02}/a.jpg": b"" for n in range(30)}
    together, shown, arrivals = threading.Barrier(30), threading.Event(), itertools.count()

    def hold(request):
        if request.query.get("prefix", "")[:2].isdigit() and not shown.is_set():
            if next(arrivals) < 30:
                together.wait(TIMEOUT)
            shown.wait(2.2)

    mock_s3.fault = hold
    with feedline.start(
        "feedline", "explain", feedline.job_file({"source": {"image_folder": "s3://set"}})
    ) as run:
        line = run.stderr.readline()
        shown.set()
    assert line.startswith("feedline: listing 's3://set/': ") and "names so far" in line


def test_the_ranks_of_a_machine_share_one_listing(feedline, mock_s3):
    mock_s3.files |= {f"{n % 2}/{n}.jpg": b"x" for n in range(8)}
    job = feedline.job_file({"source": {"image_folder": "s3://set"}})

    def guests():
        with open("/proc/thread-self/net/unix") as sockets:
            return sum("@feedline-scan" in line for line in sockets) - 1

    def hold_until_all_have_come(request):
        while request.query.get("max-keys") == "1000" and not come.wait(0.02):
            if guests() == 3:
                come.set()

    come = threading.Event()
    mock_s3.fault = hold_until_all_have_come
    ranks = [feedline.start("feedline", "run", job) for _ in range(4)]
    has_met = come.wait(4)  # The host takes guests for 5 s.
    come.set()
    assert all("8 samples" in rank.communicate(timeout=TIMEOUT)[0] for rank in ranks)
    if not has_met:
        pytest.skip("the machine is too busy to start four ranks together")
    assert sum(request.query.get("prefix") == "0/" for request in mock_s3.requests) < 4


def test_many_names_cost_a_listing_and_no_request_each(feedline, mock_s3, tmp_path):
    write_examples(tmp_path / "shard", [{"x": 1}])
    mock_s3.files |= {f"records/{n:03}.tfrecord": (tmp_path / "shard").read_bytes() for n in range(100)}
    mock_s3.files |= {f"photos/{n % 3}/{n}.jpg": bytes([n]) for n in range(200)}
    mock_s3.files["photos/list.csv"] = "".join(f"{n % 3}/{n}.jpg,1\n" for n in range(200)).encode()
    for source, rows in [
        ({"tfrecord": "s3://set/records/{000..099}.tfrecord"}, 100),
        ({"tfrecord": "s3://set/*/*.tfrecord"}, 100),
        ({"file_list": {"path": "s3://set/photos/list.csv"}}, 200),
    ]:
        mock_s3.requests.clear()
        assert feedline.run({"source": source})[0]["samples"] == rows
        assert sum(not request.is_read for request in mock_s3.requests) < 40, source
    assert "no file matches 's3://set/records/100.tfrecord'" in feedline.failure(
        {"source": {"tfrecord": "s3://set/records/{000..100}.tfrecord"}}
    )


def test_inspect_does_not_ask_about_each_shard_in_turn(feedline, mock_s3, tmp_path):
    write_examples(tmp_path / "shard", [{"x": 1}])
    mock_s3.files |= {f"{n:03}.tfrecord": (tmp_path / "shard").read_bytes() for n in range(50)}
    mock_s3.files["notes.txt"] = b"no records"
    found = report(feedline, "inspect", "s3://set", "--head", 0)
    assert (found["rows"], found["files"]) == (50, 50)
    assert sum(request.method == "HEAD" for request in mock_s3.requests) < 50


def test_a_few_names_do_not_cost_the_listing_of_a_huge_folder(feedline, mock_s3):
    mock_s3.files |= {f"{n:05}.jpg": bytes([n % 256]) for n in range(20_000)}
    mock_s3.page = 100
    names = [f"{n}.jpg" for n in range(19_990, 19_995)]
    source = {"file_list": {"root": "s3://set", "columns": {"x": {"type": "file", "values": names}}}}
    assert np.concatenate(feedline.items({"source": source})["x"]).tolist() == [
        n % 256 for n in range(19_990, 19_995)
    ]
    assert len(mock_s3.requests) < 100


def test_an_unfinished_class_is_still_refused(feedline, mock_s3):
    mock_s3.files |= {"a/1.jpg": b"", "b/1.jpg": b"", "b/.feedline.unfinished": b""}
    assert "has not been finished" in feedline.failure({"source": {"image_folder": "s3://set"}})
