"""Finding files, compression, damage, order and the stored index."""

import gzip
import json
import os
import random
import resource
import struct
import subprocess
import zlib

import numpy as np
import pytest
from support.tfrecords import COMPRESSORS, example, frame, header, write_examples, write_records

COMPRESSIONS = pytest.mark.parametrize("compression", COMPRESSORS)
ROWS = 6000


def job(files="data", **keys):
    source = {"tfrecord": {"files": files, "columns": ["id"]}}
    return {"source": source, "stages": [{"batch": 1000}], **keys}


def ids(feedline, *files, arguments=(), **keys):
    return np.concatenate(feedline.items(job(*files, **keys), *arguments)["id"]).ravel().tolist()


def numbered(*numbers):
    return [{"id": number} for number in numbers]


@pytest.fixture(scope="module")
def frames():
    """About 4 MB, so several chunks, in records of mixed sizes."""
    generator = random.Random(0)
    sizes = [generator.choices([0, 300, 20_000, 150_000], [200, 790, 9, 1])[0] for _ in range(ROWS)]
    return [
        frame(example({"id": i, "pad": generator.randbytes(size // 2) * 2})) for i, size in enumerate(sizes)
    ]


def test_files_are_sorted_bytewise_and_duplicates_stay(feedline, tmp_path):
    for number, name in enumerate(["set/B.rec", "set/a.rec", "set/deep/er/a.rec", "set/x[1].rec"]):
        write_examples(tmp_path / name, numbered(number))
    write_examples(tmp_path / "set/.hidden.rec", numbered(9))
    (tmp_path / "set/deep/loop").symlink_to("..")
    assert ids(feedline, "set/**/*.rec") == [0, 1, 2, 3]
    assert ids(feedline, f"{tmp_path}/s?t/**") == [0, 1, 2, 3]
    assert ids(feedline, ["set/x[1].rec", "set/[aB].rec", "set/a.rec"]) == [0, 1, 1, 3]


def test_a_name_that_gives_no_file_is_explained(feedline, tmp_path):
    write_examples(tmp_path / "set/a", numbered(0))
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("gone")
    (tmp_path / "empty").touch()
    assert "no file matches 'set/b*'" in feedline.failure(job(["set/a", "set/b*"]))
    assert "'set' is a folder; name the files in it, as in 'set/*'" in feedline.failure(job("set"))
    assert "'pipe' is a pipe" in feedline.failure(job("pipe"))
    assert "cannot read 'link'" in feedline.failure(job("link"))
    assert "there are no records" in feedline.failure(job("empty"))


def test_compressions_and_empty_files_mix(feedline, tmp_path):
    for number, compression in enumerate(COMPRESSORS):
        write_examples(tmp_path / f"{number}-empty.gz", [], compression)
        write_examples(tmp_path / f"{number}-full.gz", numbered(2 * number, 2 * number + 1), compression)
    assert ids(feedline, "*.gz") == list(range(6))
    assert sorted(ids(feedline, "*.gz", shuffle=True)) == list(range(6))


@pytest.mark.parametrize("length", [376, 35615, 40056])
def test_a_first_length_that_looks_compressed_is_plain(feedline, tmp_path, length):
    candidates = (example({"id": 5, "pad": bytes(size)}) for size in range(length - 60, length))
    write_records(tmp_path / "data", [next(payload for payload in candidates if len(payload) == length)])
    assert ids(feedline) == [5]


def gzip_with_every_header_field(data):
    start = b"\x1f\x8b\x08\x1e" + bytes(6) + struct.pack("<H", 60_000) + bytes(60_000) + b"name\0comment\0"
    return start + struct.pack("<H", zlib.crc32(start) & 0xFFFF) + gzip.compress(data)[10:]


@pytest.mark.parametrize(
    "compress",
    [
        gzip.compress,
        lambda data: gzip.compress(data, 0) + bytes(7),
        gzip_with_every_header_field,
        zlib.compress,
    ],
    ids=["usual", "stored and padded", "long header", "zlib"],
)
def test_members_may_end_anywhere(feedline, tmp_path, frames, compress):
    data = b"".join(frames)
    cuts = sorted([0, 0, 5, 1 << 20, len(data), *random.Random(1).sample(range(len(data)), 40)])
    (tmp_path / "data").write_bytes(
        b"".join(compress(data[a:b]) for a, b in zip(cuts, cuts[1:], strict=False))
    )
    assert ids(feedline) == list(range(ROWS))
    assert sorted(ids(feedline, shuffle=True)) == list(range(ROWS))


def flipped(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x10]) + data[offset:][1:]


def expect_one_bad_row(feedline, tmp_path, content, record, cause, survivors):
    (tmp_path / "data").write_bytes(content)
    write_examples(tmp_path / "next", numbered(-1))
    assert f"data, record {record}: {cause}" in feedline.failure(job(["data", "next"]))
    assert ids(feedline, ["data", "next"], on_error="skip") == [*survivors, -1]
    (epoch,) = feedline.run(job(["data", "next"], on_error="skip", shuffle=True))
    assert (epoch["samples"], epoch["errors"]) == (len(survivors) + 1, 1)


@pytest.mark.parametrize("compression", [None, "GZIP"])
@pytest.mark.parametrize(
    ("damage", "cause", "rest_is_lost"),
    [
        (lambda rest: flipped(rest, 15), "the record's data fails its checksum", False),
        (lambda rest: flipped(rest, 0), "the record's length fails its checksum", True),
        (lambda rest: rest[:5], "the file is truncated", True),
        (lambda rest: rest[:20], "the file is truncated", True),
        (
            lambda rest: header(1 << 40) + rest,
            "the record states 1099511627776 bytes, and the limit is 1.0 GiB",
            True,
        ),
    ],
    ids=["payload", "length", "cut header", "cut payload", "oversized"],
)
def test_a_damaged_record_is_one_bad_row(
    feedline, tmp_path, frames, compression, damage, cause, rest_is_lost
):
    content = COMPRESSORS[compression](b"".join(frames[:3000]) + damage(b"".join(frames[3000:3010])))
    survivors = [*range(3000), *([] if rest_is_lost else range(3001, 3010))]
    expect_one_bad_row(feedline, tmp_path, content, 3000, cause, survivors)


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda stream: flipped(stream, -1), "the compressed stream fails its checksum"),
        (lambda stream: stream[:-4], "the file is truncated"),
        (lambda stream: stream + b"some text at the end", "a compressed stream should start here"),
    ],
    ids=["wrong trailer", "no trailer", "junk"],
)
def test_a_damaged_end_of_a_stream_is_one_more_row(feedline, tmp_path, frames, compression, damage, cause):
    content = damage(COMPRESSORS[compression](b"".join(frames[:50])))
    expect_one_bad_row(feedline, tmp_path, content, 50, cause, range(50))


@pytest.mark.parametrize(
    ("rest", "cause"), [(b"\x07" * 99, "the compressed stream is damaged"), (b"", "the file is truncated")]
)
def test_records_before_the_damage_in_a_stream_survive(feedline, tmp_path, frames, rest, cause):
    compressor = zlib.compressobj(wbits=31)
    start = compressor.compress(b"".join(frames[:3000]) + frames[3000][:20]) + compressor.flush(
        zlib.Z_SYNC_FLUSH
    )
    expect_one_bad_row(feedline, tmp_path, start + rest, 3000, cause, range(3000))


@COMPRESSIONS
def test_a_file_of_another_format_is_told_so(feedline, tmp_path, compression):
    content = COMPRESSORS[compression](b"id,label\n1,cat\n2,dog\n")
    expect_one_bad_row(feedline, tmp_path, content, 0, "this is not a TFRecord file", [])
    assert "data, record 0: this is not a TFRecord file" in feedline.failure(job())


@pytest.fixture
def shards(tmp_path, frames, compression):
    for number, (start, end) in enumerate([(0, 3), (3, 4000), (4000, ROWS)]):
        (tmp_path / f"part{number}").write_bytes(COMPRESSORS[compression](b"".join(frames[start:end])))
    return "part*"


@COMPRESSIONS
def test_a_shuffle_has_every_row_once_in_a_new_order(feedline, shards):
    both = ids(feedline, shards, shuffle=True, arguments=["--epochs", 2])
    first, second = both[:ROWS], both[ROWS:]
    assert sorted(first) == sorted(second) == list(range(ROWS))
    assert first != second
    assert abs(np.corrcoef(first, range(ROWS))[0, 1]) < 0.1


@COMPRESSIONS
@pytest.mark.parametrize("shuffle", [False, True])
def test_shards_are_disjoint_and_complete(feedline, shards, shuffle):
    parts = [
        ids(feedline, shards, shuffle=shuffle, shard={"num_shards": 4, "shard_id": rank}) for rank in range(4)
    ]
    assert [len(part) for part in parts] == [ROWS // 4] * 4
    assert sorted(sum(parts, [])) == list(range(ROWS))


@COMPRESSIONS
@pytest.mark.parametrize("shuffle", [False, True])
def test_the_digest_depends_on_neither_workers_nor_the_stored_index(feedline, tmp_path, shards, shuffle):
    def digest(workers, cache="user-cache"):
        whole_rows = {"source": {"tfrecord": {"files": shards}}, "shuffle": shuffle}
        env = {"XDG_CACHE_HOME": str(tmp_path / cache)}
        return feedline.digests(whole_rows, "--workers", workers, "--epochs", 2, env=env)

    first = digest(1)
    stored = {path: path.read_bytes() for path in tmp_path.glob("user-cache/feedline/*/*")}
    indexes = {path: path.stat().st_ino for path in stored if path.suffix == ".index"}
    assert len(indexes) == 3
    assert digest(2) == digest(7) == first
    assert {path: path.stat().st_ino for path in indexes} == indexes
    assert digest(7, cache="another") == digest(2, cache="part0/unwritable") == first
    for damage in [lambda content: flipped(content, len(content) - 2), lambda content: content[:45]]:
        for path, content in stored.items():
            path.write_bytes(damage(content))
        assert digest(2) == first
        assert all(path.read_bytes() == stored[path] for path in indexes)


@COMPRESSIONS
def test_a_rewritten_file_is_indexed_anew(feedline, tmp_path, compression):
    path = write_examples(tmp_path / "data", numbered(1, 1000), compression)
    assert ids(feedline) == [1, 1000]
    times = path.stat()
    write_examples(path, numbered(1000, 1), compression)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert ids(feedline) == [1000, 1]
    assert sorted(path.suffix for path in tmp_path.glob("user-cache/feedline/*/*")) == [".index", ".owner"]


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_there_may_be_more_files_than_descriptors(feedline, tmp_path, compression):
    for number in range(1500):
        write_examples(tmp_path / f"set/{number:04}", numbered(number, number), compression)
    path = feedline.job_file(job("set/*", shuffle=True))
    result = feedline.call(
        *("feedline", "run", path, "--json", "--workers", 7),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)),
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["epochs"][0]["samples"] == 3000


def test_a_shuffle_within_windows_reads_whole_chunks_and_still_checks_each_record(feedline, tmp_path):
    frames = [frame(example({"id": number, "pad": bytes(400)})) for number in range(ROWS)]
    frames[4321] = flipped(frames[4321], 100)
    (tmp_path / "data").write_bytes(b"".join(frames))
    keys = {"on_error": "skip", "stages": [{"shuffle": {"buffer_size": 2500}}, {"batch": 1000}]}
    seen = ids(feedline, **keys)
    assert seen != sorted(seen) == [number for number in range(ROWS) if number != 4321]
    assert feedline.system_calls("pread64", job(**keys), "--workers", 1).count("pread64(") < ROWS / 10


@COMPRESSIONS
def test_explain_says_when_a_shuffle_is_only_by_block(feedline, shards, compression):
    plan = feedline.call("feedline", "explain", feedline.job_file(job(shards, shuffle=True))).stdout
    assert "Order    shuffle" in plan
    assert ("compressed, so shuffled and sharded by block" in plan) == bool(compression)


@pytest.mark.parametrize(
    "pattern",
    [
        "p{08..11}",
        "p{11..08}",
        "q{8..11}",
        "{p08,q{9,10}}",
        "{p,q}{10..11}",
        "p{0,1}*",
        "p1{,0}0",
        "r{1}",
        "r{1",
    ],
)
def test_braces_name_the_files_that_bash_names(feedline, tmp_path, pattern):
    names = [f"p{n:02}" for n in range(7, 13)] + [f"q{n}" for n in range(7, 13)] + ["p100", "r{1}", "r{1"]
    for number, name in enumerate(names):
        write_examples(tmp_path / name, numbered(number))
    named = subprocess.check_output(["bash", "-c", f"echo {pattern}"], cwd=tmp_path, text=True).split()
    assert ids(feedline, pattern) == [names.index(name) for name in sorted(named)]


def test_every_value_of_the_braces_needs_a_file_unless_they_are_part_of_a_name(feedline, tmp_path):
    for number, name in enumerate(["p0", "p2", "{a,b}/x", "a/x", "b/x"]):
        write_examples(tmp_path / name, numbered(number))
    assert "no file matches 'p1'" in feedline.failure(job("p{0..2}"))
    assert ids(feedline, "{a,b}/*") == [2]
