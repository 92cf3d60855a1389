"""What is fetched from a bucket, and when: each byte about once, and ahead of its row."""

import json
import os
import re
import threading

import pytest
from support.cache import is_sanitized, open_files, wait_until
from support.proxy import FAULTS, one_in
from support.twins import IMAGES, ROW_BYTES, ROWS, SIZE, SOURCES, fetched, jobs, reads

MEANS = {"folder": "rows", "list": "rows", "tar": "files", "tfrecord": "files", "gzip": "files"}
ORDERS = [False, {"by": "rows"}, {"by": "blocks", "buffer_size": 100}, {"by": "files", "buffer_size": 100}]
IS_THOROUGH = bool(os.environ.get("FEEDLINE_THOROUGH"))


@pytest.mark.parametrize("kind", SOURCES)
def test_the_batches_are_those_from_disk_with_one_request_in_ten_failing(feedline, proxy, twins, kind):
    proxy.fault = one_in(10, FAULTS if IS_THOROUGH else [fault for fault in FAULTS if fault != "stall"])
    for shuffle in ORDERS if IS_THOROUGH else [ORDERS[list(SOURCES).index(kind) % len(ORDERS)]]:
        local, remote = jobs(twins, kind, shuffle=shuffle, on_error="skip")
        assert feedline.digests(remote, "--epochs", 2) == feedline.digests(local, "--epochs", 2)
    assert any(request.fault for request in proxy.requests)


@pytest.mark.parametrize("kind", SOURCES)
def test_a_plain_shuffle_suits_the_format_and_fetches_each_byte_once_in_large_ranges(
    feedline, proxy, twins, kind
):
    local, remote = jobs(twins, kind, shuffle=True)
    (epoch,) = feedline.run(remote)
    assert [epoch["digest"]] == feedline.digests({**local, "shuffle": {"by": MEANS.get(kind, "blocks")}})
    assert (
        len(reads(proxy)) <= epoch["storage"]["requests"] and SIZE <= epoch["storage"]["bytes"] <= proxy.bytes
    )
    assert len(reads(proxy)) <= (IMAGES + 2 if MEANS.get(kind) == "rows" else ROWS / 4)
    assert SIZE <= fetched(proxy) < 1.1 * SIZE
    if list(feedline.folder.glob("user-cache/feedline/*/*")):  # What a run has stored changes no order.
        assert feedline.digests(remote) == [epoch["digest"]]
        assert fetched(proxy) < 1.1 * SIZE


@pytest.mark.parametrize("kind", ["tfrecord", "snappy", *["folder", "mindrecord", "npy"] * IS_THOROUGH])
def test_ranks_fetch_only_their_own_rows(feedline, proxy, twins, kind):
    local, remote = jobs(twins, kind, shuffle={"by": "blocks"})
    if kind == "tfrecord":
        feedline.run({**remote, "stages": [{"take": 1}]})
        assert fetched(proxy) > SIZE
    total = 0
    for rank in range(8):
        shard = {"shard": {"num_shards": 8, "shard_id": rank}}
        digests = feedline.digests(remote | shard)
        assert rank % 4 or digests == feedline.digests(local | shard)
        total += fetched(proxy)
    assert SIZE <= total < 1.1 * SIZE


def test_the_ranks_of_a_machine_fetch_files_without_an_index_once_between_them(feedline, proxy, twins):
    ranks, have_met = [], threading.Event()

    def hold_back(request):
        is_data = request.is_read and "-of-" in request.path and request.headers["range"] != "bytes=0-15"
        assert not is_data or have_met.wait(60)

    proxy.fault = hold_back
    pairs = [
        jobs(twins, "tfrecord", shuffle={"by": "files"}, shard={"num_shards": 3, "shard_id": rank})
        for rank in range(3)
    ]
    for number, (_, remote) in enumerate(pairs):
        own = {"XDG_CACHE_HOME": str(feedline.folder / f"cache{number}")}
        ranks.append(
            feedline.start("feedline", "run", feedline.job_file(remote), "--json", "--digest", env=own)
        )
    wait_until(lambda: all("feedline-exchange" in str(open_files(rank.pid)) for rank in ranks))
    have_met.set()
    digests = [json.loads(rank.communicate()[0])["epochs"][0]["digest"] for rank in ranks]
    assert digests == [feedline.digests(local)[0] for local, _ in pairs]
    assert SIZE <= proxy.bytes < 2 * SIZE  # Some may have been raced.


@pytest.mark.parametrize(
    ("kind", "by"),
    [("folder", "rows"), ("mindrecord", "blocks"), ("parquet", "blocks"), ("tfrecord", "files")],
)
def test_a_resumed_run_fetches_only_what_is_left(feedline, proxy, twins, kind, by):
    local, remote = jobs(twins, kind, shuffle=True if by == "rows" else {"by": by, "buffer_size": 96})
    feedline.run(remote, "--stop-after", (IMAGES if by == "rows" else ROWS) * 3 // 4, "--save-state", "state")
    fetched(proxy)
    assert feedline.digests(remote, "--resume", "state") == feedline.digests(local, "--resume", "state")
    assert SIZE / 4 <= fetched(proxy) < SIZE / 3


def test_a_file_that_was_counted_in_part_is_not_fetched_again_to_find_a_row(feedline, proxy, twins):
    local, remote = jobs(twins, "tfrecord", stages=[{"skip": 20}, {"take": 10}])
    feedline.run({**remote, "stages": [{"take": 1}]})
    assert list(feedline.folder.glob("user-cache/**/*.begun"))
    fetched(proxy)
    assert feedline.digests(remote) == feedline.digests(local)
    assert min(start for start, size in reads(proxy) if size > 1000) > 20 * ROW_BYTES
    feedline.run({"source": remote["source"]})
    assert not list(feedline.folder.glob("user-cache/**/*.begun"))


def test_files_without_an_index_give_a_batch_early_and_the_rest_in_bounded_memory(feedline, bucket, twins):
    copies = 40
    job = {"source": {"webdataset": {"files": [f"{twins[1]}/tar/*.tar"] * copies}}, "shuffle": True}

    def profile(*arguments):
        result = feedline.attempt(job, "--profile", *arguments, env={"XDG_CACHE_HOME": "/dev/null"})
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)["profile"]

    assert profile("--stop-after", 1)["storage"]["bytes"] < 250e6
    if IS_THOROUGH and not is_sanitized():
        whole = profile("--workers", 2)
        assert whole["storage"]["bytes"] < 1.1 * copies * SIZE
        assert whole["peak_memory_bytes"] < 400e6


def test_one_worker_has_many_requests_in_flight(feedline, proxy, twins):
    many = threading.Event()

    def hold_back(request):
        if proxy.in_flight >= 64:
            many.set()
        assert not request.is_read or many.wait(60)

    proxy.fault = hold_back
    assert feedline.run(jobs(twins, "folder", shuffle=True)[1], "--workers", 1)[0]["samples"] == IMAGES
    assert many.is_set()


def test_the_profile_counts_requests_bytes_retries_and_waiting(feedline, proxy, twins):
    proxy.latency, proxy.fault = 0.02, one_in(5, ["503"])
    result = feedline.attempt(jobs(twins, "npy", shuffle=True)[1], "--profile")
    storage = json.loads(result.stdout)["profile"]["storage"]
    # A slow request that is raced counts too.
    assert 0 < sum(bool(request.fault) for request in proxy.requests) <= storage["retries"]
    assert (
        storage["requests"] >= len(reads(proxy)) + storage["retries"]
        and SIZE <= storage["bytes"] <= proxy.bytes
    )
    assert storage["wait_seconds"] >= 0.02
    text = feedline.call("feedline", "run", feedline.job_file(jobs(twins, "npy")[1]), "--profile").stdout
    assert re.search(r"Remote storage: \d+ requests, [\d.]+ MiB, \d+ retries", text)


@pytest.mark.parametrize(
    "rest",
    [
        {"stages": [{"split": {"sizes": [0.5, 0.5], "part": 0}}], "shuffle": {"by": "blocks"}},
        {"shuffle": {"by": "files"}, "stages": [{"repeat": 3}, {"take": 900}], "on_error": "replace"},
        {"shuffle": {"buffer_size": 50}, "shard": {"num_shards": 3, "shard_id": 1}},
        {"stages": [{"weighted_random_sampler": {"weights": [1, 3] * (ROWS // 2), "num_samples": 50}}]},
    ],
)
def test_other_orders_give_the_batches_from_disk(feedline, bucket, twins, rest):
    local, remote = jobs(twins, "indexed tar", **rest)
    assert feedline.digests(remote, "--epochs", 2) == feedline.digests(local, "--epochs", 2)


def test_local_and_remote_files_share_a_job_that_resumes_on_other_ranks(feedline, bucket, twins):
    def job(second, ranks):
        parts = [{"source": SOURCES["npy"](at)} for at in (twins[0], second)]
        shard = {"num_shards": ranks, "shard_id": 1}
        return {
            "source": {"concat": parts},
            "shuffle": {"by": "blocks"},
            "shard": shard,
            "stages": [{"batch": 8}],
        }

    feedline.run(job(twins[1], 2), "--stop-after", 9, "--save-state", "state")
    local, mixed = (feedline.run(job(at, 3), "--resume", "state", "--epochs", 2) for at in twins)
    assert [epoch["digest"] for epoch in mixed] == [epoch["digest"] for epoch in local]
    assert mixed[0]["storage"]["bytes"] > SIZE / 8
