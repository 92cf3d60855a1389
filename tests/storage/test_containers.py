"""The engine of readers/records/, under formats that differ from TFRecord; see extras/containers.c."""

import gzip
import itertools
import random
import struct

import pytest
from support.cache import interruption

pytestmark = [pytest.mark.usefixtures("extended"), pytest.mark.xdist_group("extended")]


def payloads():
    """Several chunks of them. Some are longer than a chunk, and than any buffer."""
    generator = random.Random(0)
    sizes = generator.choices([0, 30, 5000, 90_000, 1_200_000], [100, 800, 90, 9, 1], k=1500) + [1_200_000, 7]
    return [generator.randbytes(size // 2).hex().encode() for size in sizes]


def lines():
    return b"\n".join(payloads()), payloads()


def members():
    def member(key, data):
        return struct.pack("<2I", key, len(data)) + data

    records = [member(n + 1, data) + member(n + 1, b"cls") * (n % 3) for n, data in enumerate(payloads())]
    return b"".join(records) + bytes(1024), records


def with_table(pieces, entries):
    """`entries` makes the table's pairs of ranges from the pieces' own."""
    ends = list(itertools.accumulate(map(len, pieces), initial=8 + 32 * len(entries([(0, 0)] * len(pieces)))))
    table = entries([(start, len(piece)) for start, piece in zip(ends, pieces, strict=False)])
    return b"".join([struct.pack("<Q", len(table)), *(struct.pack("<4Q", *a, *b) for a, b in table), *pieces])


def spans():
    blobs = payloads()
    labels = [b"%d" % n for n in range(len(blobs))]
    content = with_table(blobs + labels, lambda at: list(zip(at[len(blobs) :], at, strict=False)))
    return content, [label + blob for label, blob in zip(labels, blobs, strict=True)]


def blocks():
    records = [b"%06d" % n * 20 for n in range(1500)]
    pieces = [bytes(byte ^ 255 for byte in b"".join(records[n : n + 100])) for n in range(0, 1500, 100)]
    return with_table(pieces, lambda at: [(block, (0, 100)) for block in at]), records


def source_of(make):
    return (
        {"lines": {"files": "data*"}} if make is lines else {"toy": {"files": "data*", "kind": make.__name__}}
    )


def rows(feedline, make, env=None, **keys):
    name = "line" if make is lines else "record"
    stages = [{"batch": {"batch_size": 4000, "ragged": name}}]
    items = feedline.items({"source": source_of(make), "stages": stages, **keys}, "--workers", 3, env=env)
    (values,), (offsets,) = items[name], items[f"{name}_offsets"]
    return [values[start:end].tobytes() for start, end in itertools.pairwise(offsets)]


@pytest.mark.parametrize(
    ("make", "is_packed"),
    [(lines, False), (lines, True), (members, False), (members, True), (spans, False), (blocks, False)],
)
def test_every_record_comes_whole_in_any_order_with_or_without_a_stored_index(
    feedline, tmp_path, make, is_packed
):
    content, records = make()
    for name in ("data0", "data1"):
        (tmp_path / name).write_bytes(gzip.compress(content, 1) if is_packed else content)
    assert rows(feedline, make) == records * 2
    shuffled = rows(feedline, make, shuffle=True)
    assert shuffled != records * 2 and sorted(shuffled) == sorted(records * 2)
    assert rows(feedline, make, {"XDG_CACHE_HOME": str(tmp_path / "other")}, shuffle=True) == shuffled
    assert rows(feedline, make, interruption("slow_read", 1)) == records * 2
    assert len(list(tmp_path.glob("user-cache/feedline/*/*.index"))) == (2 if make in (lines, members) else 0)


def test_a_line_that_a_truncated_stream_cuts_off_is_no_row(feedline, tmp_path):
    (tmp_path / "data").write_bytes(gzip.compress(b"one\ntwo\nthree is long", 0)[:-12])
    assert "data, record 2: the file is truncated" in feedline.failure({"source": source_of(lines)})
    assert rows(feedline, lines, on_error="skip") == [b"one", b"two"]


def test_a_damaged_index_is_one_bad_row(feedline, tmp_path):
    content, records = spans()
    (tmp_path / "data0").write_bytes(content[:100])
    (tmp_path / "data1").write_bytes(content)
    assert "data0, record 0: it is cut short" in feedline.failure({"source": source_of(spans)})
    assert rows(feedline, spans, on_error="skip") == records


@pytest.mark.parametrize("env", [None, interruption("slow_read", 2)], ids=["fast", "slow"])
def test_without_checksums_a_file_that_is_written_to_gives_no_more_rows(feedline, tmp_path, env):
    (tmp_path / "data").write_bytes(b"a" * 100_000 + b"\nb")
    job = feedline.job_file({"source": source_of(lines), "stages": [{"repeat": 50}]})
    with feedline.start("feedline", "run", job, "--epochs", 1_000_000, env=env) as process:
        try:
            for _ in range(5):  # By then, slow storage is read ahead.
                process.stdout.readline()
            with open(tmp_path / "data", "r+b") as file:
                file.write(b"c")
            assert "the file has changed since the job started" in process.communicate(timeout=30)[1]
        finally:
            process.kill()
