"""Input past a limit is refused cheaply and by name, and very large input below them works."""

import contextlib
import resource
import struct
import zlib

import numpy as np
import pytest
from support.cache import ROWS, is_sanitized, wait_until
from support.images import encode, files_source, images, noise
from support.protocol import CREATE_SESSION, CREATE_STREAM, message, open_request
from support.tfrecords import frame, header, write_examples

GIB = 1 << 30


def cap():
    # ThreadSanitizer makes parsing some twenty times as slow.
    seconds = 200 if is_sanitized() else 10
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    if not is_sanitized():
        resource.setrlimit(resource.RLIMIT_DATA, (GIB // 2, GIB // 2))


def false_size(height, width, pixels=None, **options):
    def make(feedline):
        file = encode(noise(8, 8, 3) if pixels is None else pixels, "PNG")
        chunk = b"IHDR" + struct.pack(">II", width, height) + file[24:29]
        file = file[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + file[33:]
        return {"source": files_source(feedline, [file]), "stages": [{"decode": options}]}

    return make


def applying(*stages, shape=(1, 4, 4), **job):
    def make(feedline):
        np.save(feedline.folder / "x.npy", np.zeros(shape, np.uint8))
        return {"source": {"npy": {"path": "x.npy"}}, "stages": stages, **job}

    return make


def too_large_a_file(feedline):
    source = files_source(feedline, [b""])
    with open(source["image_folder"]["path"] / "class" / "0000.jpg", "wb") as file:
        file.truncate(GIB + 1)
    return {"source": source}


def too_many_cells(feedline):
    (feedline.folder / "list.csv").write_text(",".join(["1"] * 100_000))
    return {"source": {"file_list": {"path": "list.csv"}}}


def too_many_scans(feedline):
    file = encode(noise(64, 64, 3), "JPEG", progressive=True)
    last = file[file.rindex(b"\xff\xda") : -2]
    return {"source": files_source(feedline, [file[:-2] + last * 5000 + file[-2:]]), "stages": ["decode"]}


def too_long_a_record(feedline, compress=bytes):
    (feedline.folder / "data").write_bytes(compress(header(3 * GIB) + bytes(1 << 20)))
    return {"source": {"tfrecord": {"files": "data", "raw": True}}}


def too_many_columns(feedline):
    write_examples(feedline.folder / "data", [{f"f{number}": 1 for number in range(5000)}])
    return {"source": {"tfrecord": {"files": "data"}}}


def too_many_values(feedline):
    return "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 50))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (false_size(60_000, 60_000), "limit of 268435456 pixels; make it smaller, or raise `max_pixels`"),
        (false_size(65_537, 65_536, max_pixels=2**32), "limit of 4294967296 pixels"),
        (false_size(1, 1_000_001), "1000000 a side"),
        (false_size(8, 8, max_pixels=2**32 + 1), "at most 4294967296"),
        (applying({"resize": [20_000, 20_000]}), "limit of 268435456 pixels"),
        (applying({"pad": 10_000}), "limit of 268435456 pixels"),
        (applying({"resize": 2}, shape=(1, 4, 4, 1025)), "1 to 1024 channels"),
        (applying({"batch": 2}, shape=(1,) * 9), "more than 8 dimensions"),
        (applying(output={"tfrecord": {"path": "out", "shards": 100_000}}), "at most 99999"),
        (too_large_a_file, "limit of 1 GiB"),
        (too_many_cells, "limit of 4096"),
        (too_many_scans, "limit of 256"),
        (too_long_a_record, "limit is 1.0 GiB"),
        (lambda feedline: too_long_a_record(feedline, zlib.compress), "limit is 1.0 GiB"),
        (too_many_columns, "more than 4096 features"),
        (too_many_values, "limit of 4000000"),
        (lambda feedline: "stages: " + "[" * 100_000 + "]" * 100_000, "limit of 64"),
        (lambda feedline: "stages: [" + "1," * 4_100_000 + "]", "limit of 4000000"),
        (lambda feedline: "".join(f"k{n}: 1\n" for n in range(500_000)), "limit of 20000"),
        (lambda feedline: "".join(f"- &a{n} 1\n" for n in range(500_000)), "limit of 1000"),
        (lambda feedline: f"a: &a {'x' * 100_000}\nb: [{'*a,' * 100_000}]", "limit of 64.0 MiB"),
        (lambda feedline: "%YAML 1." + "1" * (15 << 20) + "\n---\nseed: 1", "limit of 4096 bytes"),
        (lambda feedline: "".join(f"%TAG !a{n}! x\n" for n in range(100_000)), "limit of 4096 bytes"),
        (lambda feedline: "#" * (65 << 20), "limit of 64.0 MiB"),
    ],
)
def test_past_a_limit(feedline, make, words):
    result = feedline.call(
        "feedline", "run", feedline.job_file(make(feedline)), "--workers", 2, preexec_fn=cap
    )
    assert result.returncode in (1, 2) and words in result.stderr, result


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer cannot run under a cap on memory")
@pytest.mark.parametrize(("item", "job"), [("1,", '{"stages": [%s]}'), ("x\\n", 'seed: "%s"')])
def test_a_job_that_the_parser_has_no_memory_for_is_not_called_malformed(feedline, item, job):
    file = feedline.job_file(job % (item * 3_900_000))
    cap = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (GIB // 8, GIB // 8))}
    assert "out of memory" in feedline.call("feedline", "run", file, **cap).stderr


def test_past_the_limits_of_a_server(server, uncached):
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (60, 60))}
    assert server.feedline.call("cache_admin", "--start", **limit).returncode == 0

    def refusal(requests, job):
        with contextlib.ExitStack() as held:
            for request in requests:
                connection = held.enter_context(server.connect())
                connection.sendall(request)
                connection.recv(4096)
            run = server.run(job)
            assert (run.digests, run.misses) == (uncached[:1], [ROWS])
        wait_until(lambda: not any(cache["clients"] for cache in server.caches()))
        return "".join(run.warnings)

    assert "limit of 20 clients" in refusal([open_request(1)] * 20, server.job())
    assert "limit of 3 caches" in refusal([open_request(1, n) for n in range(3)], server.job())
    with server.connect() as connection:
        for _ in range(4096):
            connection.sendall(message(CREATE_SESSION))
            connection.recv(4096)
    assert "limit of 4096 sessions" in server.attempt("-g").stderr


def test_past_the_limit_on_streams(server):
    server.start()
    with contextlib.ExitStack() as held:
        for number in range(64):
            connection = held.enter_context(server.connect())
            connection.sendall(message(CREATE_STREAM, (b"%d" % number).ljust(256, b"\0")))
            connection.recv(4096)
        job = server.feedline.job_file(applying()(server.feedline))
        result = server.feedline.call("feedline", "serve", job, "--name", "x", "--consumers", 1)
    assert result.returncode == 1 and "limit of 64 streams" in result.stderr


@pytest.mark.parametrize("name", ["JPEG", "PNG", "WebP"])
def test_a_lower_pixel_limit_holds_even_for_cached_rows(feedline, running_server, name):
    source = files_source(feedline, [encode(noise(10, width, 3), name) for width in (20, 21)])

    def job(**options):
        return {"source": source, "stages": [{"decode": options}, "cache"]}

    assert feedline.run(job(), "--epochs", 2)[1]["cache"]["memory_hits"] == 2
    assert "width 21 is beyond the limit of 200 pixels" in feedline.failure(job(max_pixels=200))
    (epoch,) = feedline.run({**job(max_pixels=200), "on_error": "skip"})
    assert (epoch["samples"], epoch["errors"]) == (1, 1)


def test_a_run_may_be_resumed_with_a_higher_pixel_limit(feedline):
    source = files_source(feedline, [encode(noise(10, width, 3), "PNG") for width in (20, 21)])
    strict = {"source": source, "stages": [{"decode": {"max_pixels": 200}}]}
    feedline.run(strict, "--stop-after", 1, "--save-state", "state")
    (rest,) = feedline.items({"source": source, "stages": ["decode"]}, "--resume", "state")["image"]
    assert rest.shape == (10, 21, 3)


def test_a_higher_pixel_limit_lets_an_image_through_the_ops(feedline):
    side = 16_392
    blocks = noise(1, side // 8).repeat(8, axis=1)
    file = encode(np.broadcast_to(blocks, (side, side)), "JPEG", quality=100)
    source = files_source(feedline, [file])
    assert "raise `max_pixels`" in feedline.failure({"source": source, "stages": ["decode"]})
    stages = [
        "image_size",
        {"decode": {"mode": "gray", "max_pixels": side * side}},
        {"pad": 0},
        "vertical_flip",
        {"resize": {"size": [2, side // 8], "interpolation": "nearest"}},
    ]
    (image,) = images(feedline, source, stages)
    assert (image[..., 0] == blocks[:, ::8]).all()


def test_a_png_is_not_taken_for_whole_when_its_size_wraps_in_32_bits(feedline):
    job = false_size(65_537, 65_535, noise(1, 65_535), max_pixels=2**32, mode="gray")(feedline)
    assert "Not enough image data" in feedline.failure(job)


def test_more_than_four_billion_rows(feedline, tmp_path):
    rows = 2**32 + 2**30
    array = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, (rows,))
    array[-3:] = [7, 8, 9]
    del array
    source = {"npy": {"columns": {"x": "x.npy"}, "with_index": True}}
    last = feedline.items({"source": source, "stages": [{"skip": rows - 3}, {"batch": 3}]})
    assert (last["x"][0].tolist(), last["index"][0].tolist()) == ([7, 8, 9], list(range(rows - 3, rows)))
    job = {"source": source, "shuffle": True, "stages": [{"skip": 2**32}, {"take": 500}, {"batch": 500}]}
    (drawn,) = feedline.items(job)["index"]
    assert len(set(drawn)) == 500 and drawn.max() < rows and 60 < (drawn >= 2**32).sum() < 140


def test_a_tfrecord_file_over_four_gigabytes(feedline, tmp_path):
    with open(tmp_path / "data", "wb") as file:
        for _ in range(5):
            file.write(header(GIB - 100))
            file.seek(GIB - 100 + 4, 1)
        file.write(frame(b"far") + frame(b"off"))
    job = {"source": {"tfrecord": {"files": "data", "raw": True}}, "stages": [{"skip": 5}]}
    for _ in ("scanned", "from its index"):
        assert [row.tobytes() for row in feedline.items(job)["record"]] == [b"far", b"off"]
