"""An output in a bucket equals the one on disk, whatever the ranks, the faults and the interruptions."""

import resource
import signal
import subprocess
import time
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from support.bucket_outputs import (
    Google,
    Held,
    assert_succeeded,
    at_once,
    below,
    change_number,
    objects,
    on_disk,
    open_uploads,
    puts,
)
from support.faults import IS_THOROUGH
from support.folders import put_image
from support.launchers import on
from support.outputs import photos, tree
from support.programs import BIN, TIMEOUT, in_own_mounts
from support.proxy import one_in, s3_error
from support.tables import listed, values
from support.tfrecords import write_examples

ENCODED = ["decode", "random_horizontal_flip", "encode_jpeg"]
SMALL = {"page_size": 32768, "header_size": 16384}
JOBS = {
    "tfrecord": {"stages": ENCODED, "output": {"tfrecord": {"path": "out/a b+ü%", "shards": 3}}},
    "webdataset": {"stages": ENCODED, "output": {"webdataset": {"path": "out/a", "shards": 3}}},
    "mindrecord": {"stages": ENCODED, "output": {"mindrecord": {"path": "out/a", "shards": 3, **SMALL}}},
    "npy": {"stages": ["decode", {"random_resized_crop": 8}], "output": {"npy": {"path": "out"}}},
    "image_folder": {"stages": ENCODED, "output": {"image_folder": {"path": "out"}}},
    "tokens": {"stages": [{"project": "image"}], "output": {"tokens": {"path": "out/a", "shards": 3}}},
    "in_sequence": {
        "on_error": "skip",
        "stages": [*ENCODED, {"skip": 1}],
        "output": {"tfrecord": {"path": "out/a", "shards": 3, "compression": "gzip"}},
    },
}
FAULTS = ("500", "503", "reset", "lost", "short")
ENTRY = "-0000000000000000"  # How the name of a record in the journal ends.
SHARDS = [f"a-0000{n}-of-00003.tfrecord" for n in range(3)]


def job_of(feedline, kind, count=12):
    return {"source": photos(feedline.folder / "in", count), "shuffle": True, "shard": "auto", **JOBS[kind]}


def numbers(*rows, shards=3):
    return {
        "source": listed(x=rows),
        "shard": "auto",
        "output": {"tfrecord": {"path": "out/a", "shards": shards}},
    }


def large_rows(feedline, output, **more):
    """Two shards of them are sent in two pieces each."""
    np.save(feedline.folder / "x.npy", np.random.default_rng(0).integers(0, 256, (18, 1 << 20), np.uint8))
    return {"source": {"npy": {"x": "x.npy"}}, "shard": "auto", "output": output, **more}


def upload_keys(proxy):
    return {request.path.split("/", 2)[2] for request in proxy.requests if request.method == "POST"}


@pytest.mark.parametrize("kind", JOBS)
def test_ranks_at_once_write_what_one_process_writes_on_disk_while_requests_fail(
    feedline, bucket, proxy, kind
):
    job = job_of(feedline, kind)
    expected, job = on_disk(feedline, job), below(bucket.url, job)
    proxy.fault = one_in(10, FAULTS, kind)
    assert_succeeded(at_once(feedline, job, ranks=range(3)))
    assert objects(bucket) == expected and any(request.fault for request in proxy.requests)
    proxy.fault = lambda request: None
    assert feedline.run(job)[0]["samples"] == (11 if kind == "in_sequence" else 0)
    assert objects(bucket) == expected


@pytest.mark.parametrize("kind", JOBS if IS_THOROUGH else ["webdataset", "image_folder"])
def test_another_jobs_output_needs_force_and_is_then_replaced_by_ranks_at_once(feedline, bucket, proxy, kind):
    job = job_of(feedline, kind)
    other = {**job, "source": photos(feedline.folder / "other", 5, ["ant"])}
    expected, job = on_disk(feedline, job), below(bucket.url, job)
    feedline.run(below(bucket.url, other))
    bucket.put("out/.mine", b"x")
    before = objects(bucket)
    assert "--force" in feedline.failure(job)
    feedline.run(job, "--force", "--stop-after", 7)
    assert objects(bucket) == before
    proxy.fault = one_in(10, FAULTS, kind)
    assert_succeeded(at_once(feedline, job, "--force", ranks=range(3)))
    assert objects(bucket) == {**expected, ".mine": b"x"}


@pytest.mark.parametrize("replaces", [False, True])
def test_a_run_killed_at_any_request_shows_whole_data_or_none_and_the_next_finishes(
    feedline, minio, bucket, replaces
):
    old, new = numbers(7, 8, 9, shards=2), numbers(1, 2, 3, shards=2)
    old_files, expected = on_disk(feedline, old), on_disk(feedline, new)
    force, step = ["--force"] * replaces, 1 if IS_THOROUGH else 6
    for number in range(step // 2, 100, step):
        bucket = minio.new_bucket()
        for name, content in old_files.items() if replaces else ():
            bucket.put(f"out/{name}", content)
        with Held(feedline, bucket, below(bucket.url, new), change_number(number), *force) as run:
            pass
        reading = {"source": {"tfrecord": f"{bucket.url}/out/*"}}
        if (result := feedline.attempt(reading)).returncode == 0:
            assert values(feedline, reading)[0] in ([1, 2, 3], [7, 8, 9] * replaces)
        else:
            assert "not been finished" in result.stderr or not objects(bucket, hidden=False)
        feedline.run(below(bucket.url, new), *force)
        assert objects(bucket) == expected, number
        if not run.is_held:
            break
    assert number > 8 and not run.is_held


def test_a_second_run_on_other_ranks_writes_only_what_is_missing_or_cut_short(feedline, bucket):
    job = numbers(*range(6))
    expected, job = on_disk(feedline, job), below(bucket.url, job)
    feedline.run(job, env=on(3, 0))
    with Held(feedline, bucket, job, puts(SHARDS[1]), env=on(3, 1)):
        pass
    # Every entry is there now, but not every file.
    feedline.run(job, env=on(3, 2))
    assert "not been finished" in feedline.failure({"source": {"tfrecord": f"{bucket.url}/out/a-*"}})
    assert [feedline.run(job, env=on(2, rank))[0]["samples"] for rank in range(2)] == [2, 0]
    assert objects(bucket) == expected
    bucket.delete(f"out/{SHARDS[0]}")
    bucket.put(f"out/{SHARDS[2]}", b"short")
    assert [feedline.run(job, *more)[0]["samples"] for more in ([], [], ["--force"])] == [4, 0, 6]
    assert objects(bucket) == expected


@pytest.mark.parametrize(
    ("replaces", "request_of_twin"),
    [(False, ".a.feedline"), (False, ENTRY), (True, ".a.feedline"), (True, SHARDS[1])],
)
def test_a_rank_that_runs_twice_changes_nothing_however_late(feedline, bucket, replaces, request_of_twin):
    job, force = numbers(*range(6)), ["--force"] * replaces
    expected, job = on_disk(feedline, job), below(bucket.url, job)
    if replaces:
        feedline.run(below(bucket.url, numbers(9, shards=1)))
    with Held(feedline, bucket, job, puts(request_of_twin), *force, env=on(3, 1)) as twin:
        assert twin.is_held
        feedline.run(job, *force)
        status, messages = twin.go_on()
    assert status == 0, messages
    assert objects(bucket) == expected


def test_a_job_that_is_writing_keeps_others_out_and_stops_when_one_forces_its_way_in(feedline, bucket):
    first, second = below(bucket.url, numbers(1, 2, 3)), numbers(4, 5, 6)
    expected, second = on_disk(feedline, second), below(bucket.url, second)
    with Held(feedline, bucket, first, puts(ENTRY)) as run:
        assert "another process is writing" in feedline.failure(second)
        feedline.run(second, "--force")
        status, messages = run.go_on()
    assert status == 1 and "has taken over" in messages
    assert objects(bucket, hidden=False) == {
        name: content for name, content in expected.items() if name[0] != "."
    }
    assert feedline.run(second)[0]["samples"] == 0 and objects(bucket) == expected


def test_a_job_that_failed_before_its_first_file_is_in_nobodys_way(feedline, bucket):
    job = below(bucket.url, {**job_of(feedline, "tfrecord"), "shuffle": False})
    (feedline.folder / "in/cat/0000.jpg").write_bytes(b"")
    assert "0000.jpg" in feedline.failure(job)
    put_image(feedline.folder / "in/cat/0000.jpg")
    (feedline.folder / "in/eel/0011.jpg").write_bytes(b"")
    assert "0011.jpg" in feedline.failure(job)
    assert len(objects(bucket, hidden=False)) == 2


def test_a_server_without_conditions_or_copies_still_serves_ranks(feedline, bucket, proxy):
    job = numbers(*range(6))
    expected, unknown = on_disk(feedline, job), {"if-match", "if-none-match", "x-amz-copy-source"}
    proxy.fault = lambda request: (
        s3_error(501, "NotImplemented")
        if request.method == "PUT" and unknown & request.headers.keys()
        else None
    )
    feedline.run(below(bucket.url, numbers(9, shards=1)))
    for rank in range(2):
        feedline.run(below(bucket.url, job), "--force", env=on(2, rank))
    assert objects(bucket) == expected


def test_google_gets_its_own_conditions_and_copies(feedline, bucket, set_variables):
    job, url = numbers(*range(6)), f"gs://{bucket.name}"
    expected = on_disk(feedline, job)
    with Google(bucket.server) as google:
        set_variables(STORAGE_EMULATOR_HOST=google.endpoint, GOOGLE_OAUTH_ACCESS_TOKEN=google.TOKEN)
        feedline.run(below(url, numbers(9, shards=1)))
        assert_succeeded(at_once(feedline, below(url, job), "--force", ranks=range(2)))
    assert objects(bucket) == expected
    ledgers = [each for each in google.requests if puts("/.a.feedline")(each)]
    assert ledgers and all("x-goog-if-generation-match" in each.headers for each in ledgers)
    assert not [each for each in google.requests if each.is_read and each.path.endswith(".tfrecord")]


def test_google_with_hmac_keys_gets_no_conditions_that_it_would_ignore(
    feedline, bucket, proxy, set_variables
):
    job = numbers(1, 2, 3)
    expected, forward = on_disk(feedline, job), proxy.answer

    def answer(request):
        assert "/auto/s3/" in request.headers["authorization"]
        path, _, query = request.target.partition("?")
        kept = {
            name: request.headers[name] for name in ("content-length", "range") if name in request.headers
        }
        return forward(
            replace(request, headers=bucket.server.signed(request.method, path, query, request.body, kept))
        )

    proxy.answer = answer
    set_variables(STORAGE_EMULATOR_HOST=proxy.endpoint, GS_ACCESS_KEY_ID="made", GS_SECRET_ACCESS_KEY="up")
    feedline.run(below(f"gs://{bucket.name}", job))
    assert objects(bucket) == expected
    assert not [
        name for each in proxy.requests if each.method == "PUT" for name in each.headers if "match" in name
    ]


def test_the_local_disk_holds_about_one_part_however_slow_the_store(feedline, bucket, proxy, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((1, 1 << 20), np.uint8))
    job = {
        "source": {"npy": {"x": "x.npy"}},
        "stages": [{"repeat": 96}],
        "output": {"tfrecord": {"path": f"{bucket.url}/a", "shards": 4}},
    }
    # The pieces are dropped unread, which leaves MinIO nothing to do.
    proxy.fault = lambda request: (
        (time.sleep(0.1) or (200, {"etag": '"0"'}, b"<CompleteMultipartUploadResult/>"))
        if "uploadId" in request.query
        else None
    )
    (tmp_path / "scratch").mkdir()
    command = in_own_mounts({tmp_path / "scratch": "44m"}, BIN / "feedline", "run", feedline.job_file(job))
    env = {**feedline.env, "TMPDIR": str(tmp_path / "scratch")}
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 0, result.stderr
    assert sum(len(each.body) for each in proxy.requests) > 96 << 20


@pytest.mark.parametrize("seed", range(4 * len(JOBS)) if IS_THOROUGH else [2 * len(JOBS)])
def test_ranks_that_are_killed_retried_and_run_twice_at_random_end_with_the_same_files(
    feedline, bucket, proxy, seed
):
    random, job = Random(seed), job_of(feedline, list(JOBS)[seed % len(JOBS)], 40)
    expected, job, force = (
        on_disk(feedline, job),
        below(bucket.url, job),
        ["--force"] * (seed // (2 * len(JOBS))),
    )
    if force:
        feedline.run({**job, "seed": 1})
    proxy.fault, path = one_in(10, FAULTS, seed), feedline.job_file(job)
    for _ in range(3):
        count, enough = random.randint(1, 4), len(proxy.requests) + random.randrange(150)
        ranks = [
            feedline.start("feedline", "run", path, *force, env=on(count, rank)) for rank in range(count)
        ]
        while len(proxy.requests) < enough and any(rank.poll() is None for rank in ranks):
            time.sleep(0.001)
        for rank in ranks:
            rank.kill()
            assert rank.communicate() and rank.returncode in (0, -signal.SIGKILL)
    assert_succeeded(at_once(feedline, job, *force, ranks=[0, 1, 2, 0, 1, 2], count=3))
    assert objects(bucket) == expected


def test_large_files_go_in_pieces_and_no_fault_or_kill_leaves_an_upload_open(feedline, bucket, proxy):
    job = large_rows(feedline, {"tfrecord": {"path": "out/a", "shards": 2}})
    expected, job = on_disk(feedline, job), below(bucket.url, job)
    keys = [f"out/{name}" for name in expected if name.endswith("tfrecord")]
    with Held(feedline, bucket, job, lambda request: "partNumber" in request.query):
        pass
    assert open_uploads(bucket, keys) == keys[:1] and objects(bucket, hidden=False) == {}
    beginnings, endings = iter([None, "lost"]), iter([s3_error(200, "InternalError"), "lost"])
    proxy.fault = lambda request: (
        next(beginnings if "uploads" in request.query else endings, None)
        if request.method == "POST"
        else None
    )
    feedline.run(job)
    assert objects(bucket) == expected and open_uploads(bucket, keys) == []


@pytest.mark.parametrize("ending", ["refused", "interrupted"])
def test_a_run_that_ends_in_mid_upload_aborts_it(feedline, bucket, proxy, ending):
    job = feedline.job_file(below(bucket.url, large_rows(feedline, {"npy": {"path": "out"}})))

    def fault(request):
        if request.query.get("partNumber") != "2":
            return "partNumber" in request.query and "stall" if ending == "interrupted" else None
        if ending == "refused":
            return s3_error(403, "AccessDenied")
        process.send_signal(signal.SIGINT)
        return "stall"

    proxy.fault = fault
    with feedline.start("feedline", "run", job) as process:
        messages = process.communicate()[1]
    assert process.returncode != 0 and (ending != "refused" or "x.npy': access is denied" in messages)
    assert upload_keys(proxy) == {"out/x.npy"} and open_uploads(bucket, ["out/x.npy"]) == []
    assert bucket.keys("out/.feedline.work/claims") == []


def test_sigterm_ends_a_run_whose_store_stalls_while_the_files_are_swapped_in(feedline, bucket, proxy):
    job = numbers(1, 2, 3)
    expected, job = on_disk(feedline, job), below(bucket.url, job)
    feedline.run(below(bucket.url, numbers(9, shards=1)))
    proxy.fault = lambda request: (
        (process.terminate() or "stall") if "x-amz-copy-source" in request.headers else None
    )
    with feedline.start("feedline", "run", feedline.job_file(job), "--force") as process:
        assert process.wait(TIMEOUT) == -signal.SIGTERM
    proxy.fault = lambda request: None
    feedline.run(job, "--force")
    assert objects(bucket) == expected


def test_rows_in_sequence_wait_in_the_bucket_and_not_on_the_local_disk(feedline, bucket):
    job = large_rows(
        feedline, {"tfrecord": {"path": "out/a", "shards": 9}}, on_error="skip", stages=[{"skip": 1}]
    )
    expected = on_disk(feedline, job)
    result = feedline.call(
        "feedline", "run", feedline.job_file(below(bucket.url, job)), preexec_fn=files_up_to(3 << 20)
    )
    assert result.returncode == 0, result.stderr
    assert objects(bucket) == expected


def files_up_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_scratch_folder_that_cannot_be_used_is_named(feedline, bucket, set_variables):
    set_variables(TMPDIR=feedline.folder / "none")
    assert "set TMPDIR" in feedline.failure(below(bucket.url, numbers(1, 2, 3)))
    assert bucket.keys() == []


def test_skipped_rows_are_tried_again_and_a_class_without_rows_keeps_its_label(feedline, bucket, proxy):
    source = bucket.upload(photos(feedline.folder / "in", 12)["image_folder"]["path"])
    job = {
        "source": {"image_folder": source},
        "on_error": "skip",
        "output": {"image_folder": f"{bucket.url}/out"},
    }
    proxy.fault = lambda request: (
        s3_error(404, "NoSuchKey") if request.is_read and "/in/cat/" in request.path else None
    )
    assert feedline.run(job)[0]["samples"] == 8
    written = {"source": {"image_folder": f"{bucket.url}/out"}, "stages": [{"project": "label"}]}
    assert values(feedline, written, column="label") == [[1] * 4 + [2] * 4]
    proxy.fault = lambda request: None
    assert [feedline.run(job)[0]["samples"] for _ in range(2)] == [4, 0]
    assert objects(bucket, hidden=False) == tree(feedline.folder / "in")


def test_two_rows_of_one_name_and_files_of_others_are_refused(feedline, bucket):
    image = put_image(feedline.folder / "a.png").read_bytes()
    write_examples(feedline.folder / "records", [{"image": image, "file_name": "b.png"}] * 2)
    job = {
        "source": {"tfrecord": "records"},
        "shard": "auto",
        "output": {"image_folder": f"{bucket.url}/out"},
    }
    for more in ([], [], ["--force"]):
        assert f"record 1: '{bucket.url}/out/b.png' exists already" in feedline.failure(job, *more)
    bucket.put(f"theirs/{SHARDS[0]}", b"x")
    job = {"source": listed(x=[1]), "output": {"tfrecord": f"{bucket.url}/theirs/a"}}
    assert "this job did not write it" in feedline.failure(job)
    assert objects(bucket, "theirs/") == {SHARDS[0]: b"x"}


def test_no_job_overwrites_its_input_even_with_force(feedline, bucket):
    url = bucket.url
    photos(feedline.folder / "in", 3)
    bucket.upload(feedline.folder / "in")
    feedline.run(below(url, numbers(1, 2, 3)))
    feedline.run({"source": listed(x=[1]), "output": {"npy": f"{url}/arrays"}})
    (feedline.folder / "list.csv").write_text(f"image,label\n{url}/in/cat/0000.jpg,0\n")
    before = objects(bucket, "")
    for source, output in [
        ({"image_folder": f"{url}/in"}, {"image_folder": f"{url}/in/"}),
        ({"image_folder": f"{url}/in/cat"}, {"image_folder": f"S3{url[2:]}/in"}),
        ({"image_folder": f"{url}/in"}, {"tfrecord": f"{url}/in/train"}),
        ({"tfrecord": f"{url}/out/*"}, {"tfrecord": f"{url}/out/b"}),
        ({"tfrecord": f"{url}/out/a-0000{{0..2}}-of-00003.tfrecord"}, {"tfrecord": f"{url}/out/a"}),
        ({"npy": {"y": f"{url}/arrays/x.npy"}}, {"npy": f"{url}/arrays"}),
        ({"file_list": "list.csv"}, {"image_folder": f"{url}/in"}),
    ]:
        message = feedline.failure({"source": source, "output": output}, "--force", status=2)
        assert "inside the input" in message or "which the job reads" in message
    assert objects(bucket, "") == before
    feedline.run({"source": {"tfrecord": f"{url}/out/a-*"}, "output": {"tfrecord": f"{url}/out/b"}})


def test_a_place_that_cannot_hold_an_output_is_named(feedline, bucket):
    for path, status, cause in [
        ("s3://no-such-bucket/out/a", 1, "no bucket 'no-such-bucket'"),
        (bucket.url, 2, "a bucket and a name"),
    ]:
        assert cause in feedline.failure(
            {"source": listed(x=[1]), "output": {"tfrecord": path}}, status=status
        )


def test_convert_packs_and_unpacks_within_a_bucket(feedline, bucket):
    photos(feedline.folder / "in", 6)
    url = bucket.url
    for source, destination in [("in", f"{url}/packed/"), (f"{url}/packed", f"{url}/out")]:
        result = feedline.call("feedline", "convert", source, destination)
        assert result.returncode == 0, result.stderr
    assert "packed/in-00000-of-00001.tfrecord" in bucket.keys("packed")
    assert objects(bucket, hidden=False) == tree(feedline.folder / "in")
    result = feedline.call("feedline", "convert", f"{url}/packed", f"{url}/packed/more", "--force")
    assert result.returncode == 2 and "inside the input" in result.stderr


def test_an_output_that_was_begun_on_disk_is_finished_in_a_bucket(feedline, bucket):
    job = numbers(*range(6))
    expected = on_disk(feedline, job)
    feedline.run(job, env=on(3, 1))
    bucket.upload(feedline.folder / "out")
    assert feedline.run(below(bucket.url, job))[0]["samples"] == 4
    assert objects(bucket) == expected
