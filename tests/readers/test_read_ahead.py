"""Files on slow storage are fetched by threads of their own, which must change nothing but the speed."""

import random
import re

import numpy as np
import pytest
from support.cache import interruption, is_sanitized, kilobytes
from support.tfrecords import COMPRESSORS, frame

SLOW = interruption("slow_read", 2)
FILES = 300


@pytest.fixture
def folder(feedline):
    folder = feedline.folder / "data"
    folder.mkdir()
    for number in range(FILES):
        (folder / f"{number:03}.jpg").write_bytes(b"%03d" % number * 50)
    return folder


def job_for(source, **more):
    return {"source": source, "shuffle": True, "stages": [{"batch": 8}], **more}


def outcome(feedline, job, *arguments, env=None):
    return [
        (epoch["digest"], epoch["errors"]) for epoch in feedline.run(job, "--epochs", 2, *arguments, env=env)
    ]


@pytest.mark.parametrize("kind", ["image_folder", "file_list"])
def test_most_files_are_read_once_and_off_the_worker(feedline, folder, kind):
    names = sorted(map(str, folder.iterdir()))
    job = job_for(
        {kind: {"path": folder} if kind == "image_folder" else {"columns": {"image": {"values": names}}}}
    )
    assert outcome(feedline, job, env=SLOW) == outcome(feedline, job)
    trace = feedline.system_calls("openat", job, "--workers", 1, env=SLOW)
    openers = re.findall(r'^(\d+) +openat\(\d+, "[^"]*\.jpg"', trace, re.MULTILINE)
    assert len(openers) == FILES
    assert openers.count(openers[0]) < FILES / 2


@pytest.mark.parametrize("stages", [[], [{"repeat_each": 3}], ["cache"], [{"take": 150}]])
def test_the_rows_are_those_of_fast_storage(feedline, running_server, folder, stages):
    job = job_for({"image_folder": {"path": folder}}, stages=[*stages, {"batch": 8}])
    # With the cache, it would be served whatever the slow run had read.
    uncached = {**job, "stages": [stage for stage in job["stages"] if stage != "cache"]}
    assert outcome(feedline, job, "--workers", 3, env=SLOW) == outcome(feedline, uncached)


@pytest.fixture
def large_files(feedline):
    """Together they are twice as large as the buffer that they are fetched into."""
    folder, sizes = feedline.folder / "large", random.Random(0)
    folder.mkdir()
    for number in range(FILES):
        (folder / f"{number:03}.jpg").write_bytes(sizes.randbytes(sizes.randrange(1, 450_000)))
    return folder


def test_files_of_any_size_come_whole(feedline, large_files):
    for megabytes in (20, 31, 33):
        (large_files / f"{megabytes}M.jpg").write_bytes(bytes([megabytes]) * (megabytes << 20))
    job = job_for({"image_folder": {"path": large_files}}, stages=[])
    assert outcome(feedline, job, "--workers", 3, env=SLOW) == outcome(feedline, job)


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer's own memory would be counted")
def test_it_costs_one_buffer_of_memory_however_long_it_runs(feedline, large_files):
    # Whole files would also fill the queues, as far as timing decides.
    stages = [{"slice": ["0:1"]}, {"repeat": 2}]
    job = feedline.job_file(job_for({"image_folder": {"path": large_files}}, stages=stages))

    def peak(env):
        with feedline.start("feedline", "run", job, "--epochs", 9999, "--workers", 2, env=env) as process:
            try:
                assert all(process.stdout.readline().startswith("epoch") for _ in range(15))
                return kilobytes(f"/proc/{process.pid}/status", "VmHWM")
            finally:
                process.kill()

    assert peak(SLOW) - peak(None) < 40 << 10


def test_files_that_changed_or_vanished_are_met_as_usual(feedline, folder):
    job = job_for(
        {"image_folder": {"path": folder, "manifest": feedline.folder / "manifest"}}, on_error="skip"
    )
    feedline.run(job)
    for number in range(0, FILES, 10):
        (folder / f"{number:03}.jpg").unlink()
        (folder / f"{number + 1:03}.jpg").write_bytes(b"new" * 50)
    slow = outcome(feedline, job, env=SLOW)
    assert slow == outcome(feedline, job)
    assert [errors for _, errors in slow] == [FILES // 10] * 2


@pytest.mark.parametrize("combined", ["concat", "mix"])
def test_a_job_of_many_folders_has_the_threads_of_one(feedline, combined):
    jobs = []
    for part in range(6):
        folder = feedline.folder / f"part{part}"
        folder.mkdir()
        for number in range(80):
            (folder / f"{number:02}.jpg").write_bytes(b"%d%02d" % (part, number))
        jobs.append({"source": {"image_folder": {"path": folder}}})
    job = {"source": {combined: jobs}, "stages": [{"batch": 8}]}
    assert outcome(feedline, job, env=SLOW) == outcome(feedline, job)
    trace = feedline.system_calls("prctl", job, "--workers", 1, env=SLOW)
    assert 0 < trace.count('"feedline-read"') <= 32


RECORDS = 1500


def write_ranges(folder, kind):
    """About 5 MB, which no source holds in memory."""
    rows = np.random.default_rng(0).integers(0, 256, (RECORDS, 3073), np.uint8)
    if kind == "npy":
        np.save(folder / "x.npy", rows)
        np.save(folder / "y.npy", rows[::-1])
        return {"npy": {"x": "x.npy", "y": "y.npy"}}
    if kind == "cifar10":
        (folder / "test_batch.bin").write_bytes(rows.tobytes())
        return {"cifar10": "."}
    # The checksum is slow in Python, so few records differ. They are too long for a chunk to be copied whole.
    frames = [frame(row.tobytes() * 2) for row in rows[:7]]
    (folder / "records").write_bytes(COMPRESSORS[kind](b"".join(frames[n % 7] for n in range(RECORDS))))
    return {"tfrecord": {"files": "records", "raw": True}}


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("kind", ["npy", "cifar10", None], ids=["npy", "cifar10", "tfrecord"])
def test_parts_of_a_file_are_read_off_the_worker_and_in_order_in_large_pieces(feedline, kind, shuffle):
    job = job_for(write_ranges(feedline.folder, kind), shuffle=shuffle)
    assert outcome(feedline, job, "--workers", 3, env=SLOW) == outcome(feedline, job)
    trace = feedline.system_calls("pread64,prctl", job, "--workers", 1, "--epochs", 2, env=SLOW)
    fetchers = set(re.findall(r'^(\d+) +prctl\(PR_SET_NAME, "feedline-read"', trace, re.MULTILINE))
    readers = re.findall(r"^(\d+) +pread64\(", trace, re.MULTILINE)
    assert fetchers and sum(reader not in fetchers for reader in readers) < RECORDS / (4 if shuffle else 12)
    assert shuffle or len(readers) < RECORDS / 6


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_a_scan_for_records_reads_ahead(feedline, compression):
    frames = [frame(random.Random(n).randbytes(40_000)) for n in range(2)]
    (feedline.folder / "records").write_bytes(COMPRESSORS[compression](b"".join(frames) * 200))
    job = {"source": {"tfrecord": {"files": "records", "raw": True}}, "stages": [{"skip": 399}]}
    trace = feedline.system_calls("pread64,prctl", job, "--workers", 1, env=SLOW)
    fetchers = set(re.findall(r'^(\d+) +prctl\(PR_SET_NAME, "feedline-read"', trace, re.MULTILINE))
    readers = re.findall(r"^(\d+) +pread64\(", trace, re.MULTILINE)
    assert fetchers and sum(reader not in fetchers for reader in readers) < 32


def test_records_that_change_while_they_are_fetched_are_met_as_usual(feedline):
    job = feedline.job_file(job_for(write_ranges(feedline.folder, "npy")))
    with feedline.start("feedline", "run", job, "--epochs", 9999, env=SLOW) as process:
        try:
            process.stdout.readline()
            with open(feedline.folder / "y.npy", "r+b") as file:
                file.write(b"\x93")
            assert "y.npy: the file has changed" in process.communicate(timeout=30)[1]
        finally:
            process.kill()
