"""Input past a limit is refused cheaply and by name, and very large input below them works."""

import resource
import struct
import zlib

import numpy as np
import pytest
from support.cache import is_sanitized
from support.images import encode, files_source, noise
from support.tfrecords import frame, header, write_examples

GIB = 1 << 30


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    if not is_sanitized():
        resource.setrlimit(resource.RLIMIT_DATA, (GIB // 2, GIB // 2))


def too_many_pixels(feedline):
    file = encode(noise(8, 8, 3), "PNG")
    chunk = b"IHDR" + struct.pack(">II", 100_000, 100_000) + file[24:29]
    file = file[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + file[33:]
    return {"source": files_source(feedline, [file]), "stages": ["decode"]}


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
        (too_many_pixels, "limit of 268435456 pixels"),
        (too_many_scans, "limit of 256"),
        (too_long_a_record, "limit is 1.0 GiB"),
        (lambda feedline: too_long_a_record(feedline, zlib.compress), "limit is 1.0 GiB"),
        (too_many_columns, "more than 4096 features"),
        (too_many_values, "limit of 4000000"),
        (lambda feedline: "stages: " + "[" * 100_000 + "]" * 100_000, "limit of 64"),
        (lambda feedline: "#" * (17 << 20), "limit of 16"),
    ],
)
def test_past_a_limit(feedline, make, words):
    result = feedline.call(
        "feedline", "run", feedline.job_file(make(feedline)), "--workers", 2, preexec_fn=cap
    )
    assert result.returncode in (1, 2) and words in result.stderr, result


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
