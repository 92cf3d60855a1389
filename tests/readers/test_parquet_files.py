"""Parquet files under shuffles, ranks, the cache, damage and the commands."""

import re
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.looking import encoded, report, tinted
from support.parquet import OLD_IMAGES, PLAIN_IMAGES, as_bytes, crafted, varint, write, write_images
from support.tfrecords import write_examples

ROWS = 200
LAYOUTS = {
    "plain": PLAIN_IMAGES,
    "one Snappy page": OLD_IMAGES,
    "small Snappy pages": {
        "data_page_version": "2.0",
        "dictionary_pagesize_limit": 99_000,
        "write_batch_size": 4,
    },
}


def source(files, **options):
    return {"source": {"parquet": {"files": str(files), **options}}}


def blobs(rows=ROWS):
    """Partly noise and partly repeats, so that Snappy has both literals and copies. One is empty."""
    rng = np.random.default_rng(0)
    return [(rng.bytes(int(rng.integers(9000, 30_000))) + rng.bytes(50) * 80) * (n != 7) for n in range(rows)]


def write_blobs(path, **options):
    return write_images(path, blobs(), range(ROWS), map(str, range(ROWS)), **options)


def bytes_read(feedline, job):
    """By position, as Parquet files are. What is read ahead depends on timing, and is left out."""
    trace = feedline.system_calls("pread64,prctl", job, "--workers", 1)
    ahead = re.findall(r'^(\d+) .*"feedline-read"', trace, re.MULTILINE)
    reads = re.findall(r"^(\d+) .*pread64.* = (\d+)$", trace, re.MULTILINE)
    assert reads
    return sum(int(size) for thread, size in reads if thread not in ahead)


def has_random_access(feedline, job):
    return report(feedline, "explain", feedline.job_file(job))["source"]["random_access"]


def column(feedline, job, name, *arguments):
    return np.concatenate(feedline.items(job, *arguments)[name]).tolist()


def rows_of(feedline, job, *arguments):
    batch = {"batch": {"batch_size": 10, "ragged": ["image"]}}
    items = feedline.items(job | {"stages": [*job.get("stages", []), batch]}, *arguments)
    return [
        (int(label), image.tobytes())
        for images, offsets, labels in zip(
            items["image"], items["image_offsets"], items["label"], strict=True
        )
        for label, image in zip(labels, np.split(images, offsets[1:-1]), strict=True)
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_shuffle_is_a_true_one_and_reads_no_page_for_each_row(feedline, tmp_path, layout):
    path = write_blobs(tmp_path / "a", **LAYOUTS[layout])
    job, size = source(path) | {"shuffle": True}, path.stat().st_size
    np.save(tmp_path / "n.npy", np.arange(ROWS))
    order = column(
        feedline, {"source": {"npy": {"n": "n.npy"}}, "shuffle": True, "stages": [{"batch": ROWS}]}, "n"
    )
    files = blobs()
    assert rows_of(feedline, job, "--workers", 3) == [(row, files[row]) for row in order]
    # A later job has the outlines, and reads a row's own bytes, or the two Snappy pieces around them.
    few = job | {"stages": [{"take": 5}]}
    assert bytes_read(feedline, few) < 5 * (36_000 if layout == "plain" else 136_000) + 60_000
    feedline.env["XDG_CACHE_HOME"] = "/dev/null/nowhere"
    assert bytes_read(feedline, job) < size * (2.1 if layout == "plain" else 6)


def test_stored_outlines_may_be_damaged_or_of_an_older_file(feedline, tmp_path):
    path = write_blobs(tmp_path / "a", **OLD_IMAGES)
    expected = list(enumerate(blobs()))
    assert rows_of(feedline, source(path)) == expected
    (stored,) = tmp_path.glob("user-cache/feedline/parquet-*/*.outlines")
    sound = stored.read_bytes()
    for at in (3, 9, 30, 200, len(sound) - 1):
        stored.write_bytes(sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :])
        assert rows_of(feedline, source(path)) == expected
    write_images(path, blobs()[::-1], range(ROWS), map(str, range(ROWS)), **OLD_IMAGES)
    assert rows_of(feedline, source(path)) == list(enumerate(blobs()[::-1]))


@pytest.mark.parametrize("repeats", [3, 80], ids=["one piece", "too large a piece"])
def test_snappy_may_refer_across_its_usual_pieces(feedline, tmp_path, repeats):
    value = np.random.default_rng(0).bytes(70_000)
    first = struct.pack("<I", len(value)) + value

    def compress(body):
        copies = (len(body) - len(first)) // 44 * (bytes([43 << 2 | 3]) + struct.pack("<I", len(first)))
        return varint(len(body)) + bytes([62 << 2]) + (len(first) - 1).to_bytes(3, "little") + first + copies

    assert len(first) % 44 == 0
    (tmp_path / "a").write_bytes(
        crafted([{1: 6, 3: 0, 4: b"x"}], repeats, [(repeats, first * repeats)], 1, compress)
    )
    assert pq.read_table(tmp_path / "a")["x"].to_pylist() == [value] * repeats
    rows = feedline.items(source("a") | {"stages": [{"subset_sampler": [repeats - 1, 0, 1]}]})["x"]
    assert [row.tobytes() for row in rows] == [value] * 3


def test_only_the_columns_that_are_asked_for_are_read(feedline, tmp_path):
    path = write_blobs(tmp_path / "a", **OLD_IMAGES)
    assert bytes_read(feedline, source(path, columns=["label"])) < 50_000
    settled = {
        "stages": [{"filter": {"column": "label", "equal": 150}}, {"split": {"sizes": [1], "part": 0}}]
    }
    assert bytes_read(feedline, source(path) | settled) < 0.6 * path.stat().st_size


def test_too_much_to_hold_is_shuffled_by_blocks(feedline, tmp_path):
    rows = 9000
    wide = pa.array([b"%8d" % n * 1000 for n in range(rows)])
    path = write(tmp_path / "a", {"n": np.arange(rows), "wide": wide}, compression="zstd", row_group_size=100)
    assert [has_random_access(feedline, source(path, columns=names)) for names in (["n"], ["n", "wide"])] == [
        True,
        False,
    ]
    job = source(path) | {"shuffle": True, "stages": [{"project": ["n"]}, {"batch": 3000}]}
    order = column(feedline, job, "n")
    assert sorted(order) == list(range(rows)) != order
    assert bytes_read(feedline, job) < 4 * path.stat().st_size + 200_000


def write_numbers(folder):
    rng = np.random.default_rng(0)
    for part, (first, end) in enumerate([(0, 3000), (3000, 3000), (3000, 7001)]):
        n = np.arange(first, end)
        table = {
            "n": n,
            "half": pa.array(n / 2, mask=n % 5 == 0),
            "noise": rng.integers(0, 9, len(n), np.int8),
        }
        write(folder / f"{part}.parquet", table, row_group_size=1100, data_page_size=900, write_batch_size=70)
    return source(folder / "*.parquet")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shuffle": True, "on_error": "replace"},
        {"shard": {"num_shards": 3, "shard_id": 1}, "stages": [{"skip": 5}, {"repeat": 2}]},
        {"stages": [{"repeat_each": 2}]},
    ],
    ids=str,
)
def test_numbers_come_many_at_a_time_as_they_do_one_by_one(feedline, tmp_path, options):
    job = write_numbers(tmp_path) | options
    after = [{"batch": 1300}, {"type_cast": {"column": "noise", "data_type": "int8"}}]
    many = job | {"stages": [*job.get("stages", []), *after]}
    singly = job | {"stages": [*job.get("stages", []), *after[::-1]]}
    assert feedline.digests(many, "--epochs", 2, "--workers", 3) == feedline.digests(singly, "--epochs", 2)
    rows = {name: np.concatenate(batches) for name, batches in feedline.items(many).items()}
    assert np.array_equal(rows["half_valid"], rows["n"] % 5 != 0)
    assert np.array_equal(rows["half"], rows["n"] / 2 * rows["half_valid"])


def test_a_wide_table_s_columns_take_turns_at_holding_pages(feedline, tmp_path):
    """Their pages are together more than the chunk cache starts with."""
    rows = np.arange(9000)
    table = {f"c{n}": pa.array(rows % 4000 + n, mask=rows == n) for n in range(200)}
    path = write(tmp_path / "a", table, max_rows_per_page=6000)
    job = source(path) | {
        "stages": [{"skip": 5990}, {"take": 20}, {"batch": 7}, {"project": ["c0", "c32", "c199"]}]
    }
    for name, batches in feedline.items(job, "--workers", 3).items():
        expected = True if name.endswith("_valid") else np.arange(1990, 2010) + int(name[1:])
        assert np.all(np.concatenate(batches) == expected)
    write(path, {"x": [None, 1], "x_valid": [1, 2]})
    assert "two columns would be named 'x_valid'" in feedline.failure(source(path), status=2)


@pytest.mark.parametrize("shuffle", [True, {"by": "blocks", "buffer_size": 500}, {"by": "files"}], ids=str)
def test_shards_are_equal_and_resume_on_other_ranks(feedline, tmp_path, shuffle):
    def rows(count, rank, *arguments):
        shard = {"num_shards": count, "shard_id": rank}
        return column(
            feedline,
            numbers | {"shuffle": shuffle, "shard": shard, "stages": [{"batch": 1000}]},
            "n",
            *arguments,
        )

    numbers = write_numbers(tmp_path)
    before = [rows(2, rank, "--stop-after", 1, "--save-state", f"s{rank}") for rank in range(2)]
    after = [rows(3, rank, "--resume", "s0") for rank in range(3)]
    assert [len(part) for part in after] == [1667] * 3 and before[0] != sorted(before[0])
    assert sorted(row for part in before + after for row in part) == list(range(7001))


def test_the_cache_serves_rows_until_their_file_changes(feedline, running_server, tmp_path):
    job = source("*.parquet") | {"stages": ["cache"]}
    write(tmp_path / "0.parquet", {"words": [["a", "b"], None]})
    first = feedline.run(job, "--epochs", 2)
    assert first[0]["digest"] == first[1]["digest"] and first[1]["cache"]["misses"] == 0
    write(tmp_path / "0.parquet", {"words": [["a", "c"], None]})
    assert feedline.items(job)["words"][0].tobytes() == b"ac"


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :]


@pytest.mark.parametrize(
    ("where", "options", "lost", "cause"),
    [
        (45, {"write_page_checksum": True}, range(10, 20), "a page fails its checksum"),
        (45, {"compression": "gzip"}, range(10, 20), "a page's GZIP data is damaged"),
        (0, {"write_page_index": True}, range(10, 20), "a page's header is damaged"),
        (0, {"write_page_index": False}, range(10, 30), "a page's header is damaged"),
    ],
)
def test_a_damaged_page_costs_its_own_rows(feedline, tmp_path, where, options, lost, cause):
    options |= {
        "use_dictionary": False,
        "write_statistics": False,
        "row_group_size": 30,
        "max_rows_per_page": 10,
    }
    content = as_bytes({"n": np.arange(60)}, **options)
    alone = pq.read_metadata(pa.BufferReader(as_bytes({"n": np.arange(10)}, **options)))
    second_page = 4 + alone.row_group(0).column(0).total_compressed_size
    (tmp_path / "a").write_bytes(flipped(content, second_page + where))
    assert f"a, record 10: cannot read column 'n': {cause}" in feedline.failure(
        source("a") | {"stages": [{"batch": 7}]}
    )
    kept = column(feedline, source("a") | {"on_error": "skip", "stages": [{"batch": 7}]}, "n")
    shuffled = source("a") | {"on_error": "replace", "shuffle": True, "stages": [{"batch": 60}]}
    assert set(column(feedline, shuffled, "n")) == set(kept)
    assert kept == [n for n in range(60) if n not in lost]


SOUND = as_bytes({"n": [1, 2]})
FOOTER = len(SOUND) - 8 - struct.unpack("<I", SOUND[-8:-4])[0]
INT = [{1: 1, 3: 0, 4: b"n"}]
BAD_FILES = {
    "the file is empty": b"",
    "the file is truncated": SOUND[:-1],
    "this is not a Parquet file": b"version https://git-lfs.github.com/spec/v1\n",
    "the file is encrypted": b"PARE" + SOUND[4:-4] + b"PARE",
    "its footer is damaged": SOUND[:FOOTER] + b"\xff" * 9 + SOUND[FOOTER + 9 :],
    "it is longer than the file": SOUND[:-8] + b"\xff\xff\0\0PAR1",
    "deeper than the limit of 62": crafted([{3: 0, 4: b"s", 5: 1}] * 62 + INT, 1, [(1, bytes(4))]),
    "name is longer than the limit": crafted([{1: 1, 3: 0, 4: b"n" * 1025}], 1, [(1, bytes(4))]),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_file_without_a_sound_footer_is_one_bad_row(feedline, tmp_path, cause):
    (tmp_path / "0.parquet").write_bytes(BAD_FILES[cause])
    assert cause in feedline.failure(source("*.parquet"))
    (tmp_path / "1.parquet").write_bytes(SOUND)
    assert re.search(f"0.parquet, record 0: .*{cause}", feedline.failure(source("*.parquet")))
    assert feedline.items(source("*.parquet") | {"on_error": "skip", "shuffle": True})["n"] in (
        [1, 2],
        [2, 1],
    )


def test_a_few_bytes_cannot_ask_for_gigabytes(feedline, tmp_path):
    rows = (1 << 31) - 1
    nulls = varint(rows << 1) + b"\0"
    (tmp_path / "a").write_bytes(
        crafted([{1: 1, 3: 1, 4: b"n"}], rows, [(rows, struct.pack("<I", 6) + nulls)])
    )
    assert "a page's values are larger than the limit of 1" in feedline.failure(source("a"))
    (tmp_path / "a").write_bytes(crafted(INT, 1, [(1, bytes(4))], 1, header={2: (1 << 30) + 1}))
    assert "a page is larger than the limit of 1" in feedline.failure(source("a"))


@pytest.mark.parametrize(
    "wrong",
    [{"tfrecord": "in/a"}, {"npy": {"x": "in/a"}}, {"file_list": "in/a"}, {"image_folder": "in"}],
    ids=str,
)
def test_a_parquet_file_is_named_for_what_it_is(feedline, tmp_path, wrong):
    write(tmp_path / "in/a", {"n": [1]})
    result = feedline.attempt({"source": wrong})
    assert result.returncode != 0 and "a Parquet file" in result.stderr and "`parquet`" in result.stderr


def test_so_is_another_file_that_it_is_given(feedline, tmp_path):
    write_examples(tmp_path / "b", [{"id": 1}])
    write(tmp_path / "a", {"n": [1]})
    for files in ("b", "[ab]"):
        assert "a TFRecord file, which `parquet` does not read" in feedline.failure(source(files))


def test_the_commands_take_a_dataset_s_folder(feedline, tmp_path):
    files = [encoded(tinted(n)) for n in range(9)]
    data = tmp_path / "set/data"
    write_images(data / "train-00000-of-00002.parquet", files[:4], [0, 1, 1, 0], ["cat", "dog"])
    write_images(data / "train-00001-of-00002.parquet", files[4:7], [1, 1, 1], ["cat", "dog"])
    write_images(data / "validation-00000-of-00001.parquet", [files[7], b"<html>"], [0, 1], ["cat", "dog"])
    found = report(feedline, "inspect", "set/data/train")
    assert (found["source"], found["files"], found["rows"]) == ("parquet", 2, 7)
    assert [(each["name"], each["rows"]) for each in found["classes"]] == [("cat", 2), ("dog", 5)]
    (bad,) = report(feedline, "verify", "set", status=1)["bad"]
    assert (bad["path"], bad["record"]) == ("set/data/validation-00000-of-00001.parquet", 1)
    assert feedline.call("feedline", "init", "set", "-o", "job.yaml").returncode == 0
    assert feedline.run(tmp_path / "job.yaml")[0]["samples"] == 7
    assert "Drew 7 samples" in feedline.call("feedline", "preview", "job.yaml", "-o", "sheet.png").stdout
    report(feedline, "convert", "set/data/train", "records/a")
    report(feedline, "convert", "records", "folder", "--to", "image_folder")
    written = {file.read_bytes(): file.parent.name for file in tmp_path.glob("folder/*/*.jpg")}
    assert written == dict(zip(files, ["cat", "dog", "dog", "cat", "dog", "dog", "dog"], strict=False))
