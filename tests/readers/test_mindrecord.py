"""The source `mindrecord`, on files that tests/support/mindrecords.py writes."""

import json
import os
import random
import struct

import numpy as np
import pytest
from support.images import encode, noise
from support.mindrecords import (
    SCHEMA,
    database,
    index_of,
    plain,
    rows_of_every_type,
    write_file,
    write_set,
)
from support.tfrecords import write_examples

NUMBERED = {"id": {"type": "int32"}, "data": {"type": "bytes"}}


def numbered(count, size=40):
    return [{"id": number, "data": bytes([number % 251]) * (size + number % 5)} for number in range(count)]


def job_of(files, **options):
    return {"source": {"mindrecord": {"files": files, **options}}}


def rows(feedline, job, *arguments):
    columns = feedline.items(job, *arguments)
    return [plain(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]


def ids(feedline, job, *arguments):
    stages = [*job.get("stages", []), {"project": "id"}, {"batch": 1000}]
    return np.concatenate(feedline.items({**job, "stages": stages}, *arguments)["id"]).tolist()


def patch(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize("version", ["2.0", "3.0"])
@pytest.mark.parametrize("has_index", [True, False])
def test_every_type_is_read(feedline, tmp_path, version, has_index):
    written = rows_of_every_type(52)
    write_file(tmp_path / "a", SCHEMA, written, version)
    if not has_index:
        index_of(tmp_path / "a").unlink()
    assert rows(feedline, job_of("a")) == list(map(plain, written))


@pytest.mark.parametrize("names", [["id"], ["tokens"], ["data"], ["name", "grid"]])
def test_a_file_may_have_no_raw_field_no_blob_or_one(feedline, tmp_path, names):
    written = rows_of_every_type(9)
    expected = [plain({name: row[name] for name in names}) for row in written]
    write_file(tmp_path / "some", {name: SCHEMA[name] for name in names}, written)
    write_file(tmp_path / "all", SCHEMA, written)
    assert rows(feedline, job_of("some")) == rows(feedline, job_of("all", columns=names)) == expected


def test_columns_are_sorted_or_as_the_job_names_them(feedline, tmp_path):
    def columns(**options):
        result = feedline.call("feedline", "explain", feedline.job_file(job_of("a", **options)), "--json")
        return [(each["name"], each["type"], each["shape"]) for each in json.loads(result.stdout)["columns"]]

    write_file(tmp_path / "a", SCHEMA, [])
    assert [name for name, *_ in columns()] == sorted(SCHEMA)
    assert columns(columns=["weight", "boxes", "data"]) == [
        ("weight", "float32", []),
        ("boxes", "int32", [-1, 4]),
        ("data", "uint8", [-1]),
    ]
    assert "did you mean 'tokens'" in feedline.failure(job_of("a", columns=["token"]), status=2)


def test_one_name_is_its_set_and_a_list_is_itself(feedline, tmp_path):
    write_set(tmp_path / "d" / "x.mindrecord", NUMBERED, numbered(12), [3, 0, 4, 5])
    (tmp_path / "link").symlink_to("d/x.mindrecord2")
    for files in ("d/x.mindrecord2", "link", "d/x.mindrecord*", "d/*", "d/x.mindrecord{0..3}"):
        assert ids(feedline, job_of(files)) == list(range(12))
    assert ids(feedline, job_of("d/x.mindrecord2", whole_set=False)) == [3, 4, 5, 6]
    assert ids(feedline, job_of("d/x.mindrecord[2]")) == [3, 4, 5, 6]
    assert ids(feedline, job_of(["d/x.mindrecord3", "d/x.mindrecord[01]"])) == [7, 8, 9, 10, 11, 0, 1, 2]


def test_a_missing_member_is_named(feedline, tmp_path):
    write_set(tmp_path / "d" / "x", NUMBERED, numbered(6), [2, 2, 2])[1].unlink()
    for files in ("d/x0", "d/x*"):
        assert "'d/x1' is missing, one of the 3 files" in feedline.failure(job_of(files))
    assert "'d/x1' is missing" in feedline.call("feedline", "inspect", "d").stderr
    assert ids(feedline, job_of("d/x[02]")) == ids(feedline, job_of(["d/x0", "d/x2"])) == [0, 1, 4, 5]


def test_a_renamed_file_is_never_taken_for_the_one_that_has_its_old_name(feedline, tmp_path):
    write_file(tmp_path / "a", NUMBERED, numbered(2))
    (tmp_path / "a").rename(tmp_path / "b")
    write_file(tmp_path / "a", NUMBERED, numbered(5))
    assert ids(feedline, job_of("b")) == [0, 1]
    for path in write_set(tmp_path / "x", NUMBERED, numbered(4), [2, 2]):
        path.rename(path.with_name(f"y{path.name}"))
    assert "was written as 'x0', one of 2 files" in feedline.failure(job_of("yx0"), status=2)
    assert ids(feedline, job_of("yx*")) == [0, 1, 2, 3]


def test_files_may_differ_in_version_and_sizes_but_not_in_fields(feedline, tmp_path):
    written = rows_of_every_type(3)
    write_file(tmp_path / "a", SCHEMA, written, "2.0")
    write_file(tmp_path / "b", SCHEMA, written, page_size=40000, header_size=20000)
    write_file(tmp_path / "c", SCHEMA | {"id": {"type": "int64"}}, written)
    write_file(tmp_path / "d", NUMBERED, written)
    assert rows(feedline, job_of(["a", "b"])) == list(map(plain, written * 2))
    assert "'id' is int32 in 'a' and int64 in 'c'" in feedline.failure(job_of(["a", "c"]), status=2)
    assert "'big' is missing in 'd' and int64 in 'a'" in feedline.failure(job_of(["d", "a"]), status=2)


def run_sql(script):
    def change(path):
        with database(path) as connection:
            connection.executescript(script)

    return change


ENDLESS = (
    "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) SELECT old.* FROM n, old WHERE i < 0"
)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: index_of(path).write_bytes(b""),
        lambda path: index_of(path).write_bytes(b"not a database" * 999),
        lambda path: os.truncate(index_of(path), 8192),
        lambda path: (index_of(path).unlink(), index_of(path).mkdir()),
        lambda path: (
            write_file(path.with_name("b"), NUMBERED, numbered(30, 41)),
            index_of(path.with_name("b")).rename(index_of(path)),
        ),
        run_sql("DELETE FROM INDEXES WHERE ROW_ID = 29"),
        run_sql("UPDATE INDEXES SET PAGE_OFFSET_BLOB_END = 1 << 62 WHERE ROW_ID = 20"),
        run_sql(f"ALTER TABLE INDEXES RENAME TO old; CREATE VIEW INDEXES AS {ENDLESS}"),
    ],
    ids=["empty", "garbage", "truncated", "folder", "another's", "short", "wild", "endless"],
)
def test_an_index_that_does_not_suit_its_file_is_passed_over(feedline, tmp_path, spoil):
    write_file(tmp_path / "a", NUMBERED, numbered(30))
    spoil(tmp_path / "a")
    assert rows(feedline, job_of("a")) == numbered(30)


@pytest.mark.parametrize("part", [0, 1])
def test_a_damaged_length_costs_one_row_or_without_an_index_the_rest_of_its_group(feedline, tmp_path, part):
    offsets = write_file(tmp_path / "a", NUMBERED, numbered(20))
    patch(tmp_path / "a", offsets[9][part], b"\x03")
    job = job_of("a") | {"on_error": "skip"}
    assert "a, record 9: the record's length is not what the index says" in feedline.failure(job_of("a"))
    assert [row["id"] for row in rows(feedline, job)] == [*range(9), *range(10, 20)]
    index_of(tmp_path / "a").unlink()
    assert "a, record 9: a length in its page is damaged" in feedline.failure(job_of("a"))
    assert [row["id"] for row in rows(feedline, job)] == [*range(9), *range(14, 20)]


@pytest.mark.parametrize("has_index", [True, False])
def test_a_truncated_file_keeps_its_count_and_its_whole_rows(feedline, tmp_path, has_index):
    offsets = write_file(tmp_path / "a", NUMBERED, numbered(14))
    os.truncate(tmp_path / "a", offsets[10][1] + 20)
    if not has_index:
        index_of(tmp_path / "a").unlink()
    assert "a, record 10: the file is truncated" in feedline.failure(job_of("a"))
    (epoch,) = feedline.run(job_of("a") | {"on_error": "skip"})
    assert (epoch["samples"], epoch["errors"]) == (10, 4)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("id", 2**31, "'id' does not hold a value of its type, int32"),
        ("id", 1.5, "'id' does not hold a value of its type, int32"),
        ("big", 2**63, "'big' does not hold a value of its type, int64"),
        ("score", "1", "'score' does not hold a value of its type, float64"),
        ("name", 1, "'name' does not hold a value of its type, string"),
        ("boxes", np.arange(5), "'boxes' has 20 bytes of values, which do not fit its type, int32[-1, 4]"),
        ("boxes", np.full(4, 2**31), "the packed integers of the field 'boxes' are damaged"),
        ("grid", np.zeros(5, np.float32), "'grid' has 20 bytes of values"),
    ],
)
def test_a_value_that_does_not_suit_its_field_is_a_bad_row(feedline, tmp_path, name, value, message):
    written = rows_of_every_type(3)
    written[1][name] = value
    write_file(tmp_path / "a", SCHEMA, written)
    assert f"a, record 1: {'' if 'packed' in message else 'the field '}{message}" in feedline.failure(
        job_of("a")
    )
    assert [row["id"] for row in rows(feedline, job_of("a") | {"on_error": "skip"})] == [0, 2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": "1.0"}, "its version is 1.0, and only MindRecord 2.0 and 3.0 can be read"),
        ({"page_size": 5}, '"page_size" is missing or out of range'),
        ({"page": [{"page_type": "BLOB_DATA"}]}, "its pages do not add up"),
        ({"shard_id": 4}, "do not name the file"),
        (b"", "its writer may not have reached commit()"),
        (bytes(99), "its writer may not have reached commit()"),
        (struct.pack("<Q", 500) + b'{"header_size":', "it ends inside its header"),
        (struct.pack("<Q", 9) + b'{"a": [1,', "its header is damaged"),
        (b"<html>", "it is not a MindRecord file"),
    ],
    ids=range(9),
)
def test_a_damaged_header_is_one_bad_row_among_sound_files(feedline, tmp_path, changes, message):
    write_file(tmp_path / "good", NUMBERED, numbered(3))
    if isinstance(changes, bytes):
        (tmp_path / "bad").write_bytes(changes)
    else:
        write_file(tmp_path / "bad", NUMBERED, numbered(3), **changes)
    assert message in feedline.failure(job_of("bad") | {"on_error": "skip"})
    failure = feedline.failure(job_of(["bad", "good"]))
    assert "bad, record 0: " in failure and message in failure
    (epoch,) = feedline.run(job_of(["bad", "good"]) | {"on_error": "skip"})
    assert (epoch["samples"], epoch["errors"]) == (3, 1)


def test_a_header_cannot_ask_for_more_rows_than_the_file_could_hold(feedline, tmp_path):
    size = 256 << 20
    page = {"page_id": 0, "page_type_id": 0, "page_size": size, "row_group_ids": [{"id": 0, "offset": 0}]}
    pages = [
        page | {"page_type": kind, "start_row_id": 0, "end_row_id": size // 8}
        for kind in ("BLOB_DATA", "RAW_DATA")
    ]
    write_file(tmp_path / "a", NUMBERED, [], page=pages, page_size=size)
    assert "too short for the rows in its header" in feedline.failure(job_of("a"))


def test_an_encrypted_file_is_refused_and_never_skipped(feedline, tmp_path):
    write_file(tmp_path / "a.mindrecord", NUMBERED, numbered(3))
    (tmp_path / "b.mindrecord").write_bytes(random.Random(0).randbytes(40000) + b"ENCRYPT")
    message = "'b.mindrecord': it is an encrypted MindRecord file"
    for files in ("b.mindrecord", "*.mindrecord", ["a.mindrecord", "b.mindrecord"]):
        assert message in feedline.failure(job_of(files) | {"on_error": "skip"})
    assert message in feedline.call("feedline", "inspect", "b.mindrecord").stderr


def test_a_file_given_to_the_wrong_source_is_named(feedline, tmp_path):
    write_file(tmp_path / "mind", NUMBERED, numbered(3))
    write_examples(tmp_path / "records", [{"id": 1}])
    assert "a MindRecord file" in feedline.failure({"source": {"tfrecord": "mind"}})
    assert "use the source `tfrecord`" in feedline.failure(job_of("records"))
    assert "use the source `tfrecord`" in feedline.failure(job_of(["mind", "records"]))
    assert "name the MindRecord file, and not its index" in feedline.failure(job_of("mind.db"))


@pytest.mark.parametrize("by", ["rows", "blocks"])
def test_a_shuffle_mixes_all_files_and_resumes_on_other_ranks(feedline, tmp_path, by):
    def rank(count, number, *arguments):
        job = job_of("x0") | {"shuffle": {"by": by}, "shard": {"num_shards": count, "shard_id": number}}
        batches = feedline.items(job | {"stages": [{"project": "id"}, {"batch": 20}]}, *arguments)["id"]
        return np.concatenate(batches).tolist()

    write_set(tmp_path / "x", NUMBERED, numbered(600), [100] * 6, group_rows=40)
    begun = [rank(2, number, "--stop-after", 3, "--save-state", "state") for number in range(2)]
    assert {number // 100 for number in begun[0] + begun[1]} == set(range(6))
    rest = [rank(3, number, "--resume", "state") for number in range(3)]
    assert list(map(len, rest)) == [160] * 3
    assert by != "rows" or len({number // 100 for number in begun[0][:20]}) > 4
    assert sorted(ids(feedline, job_of("x0") | {"shuffle": {"by": "files"}})) == list(range(600))
    assert sorted(np.concatenate(begun + rest)) == list(range(600))


def test_short_rows_are_the_same_in_order_and_at_random(feedline, tmp_path):
    """In order, they are read many at a time."""
    written = numbered(3000, 300)
    write_file(tmp_path / "a", NUMBERED, written, group_rows=90)
    stages = [{"pad_end": {"pad_shape": [304], "column": "data"}}, {"batch": 1000}]
    for order in ({}, {"shuffle": True}, {"shard": {"num_shards": 3, "shard_id": 1}}):
        found = feedline.items(job_of("a") | order | {"stages": stages}, "--workers", 3)
        for number, data in zip(np.concatenate(found["id"]), np.concatenate(found["data"]), strict=True):
            assert data.tobytes() == written[number]["data"].ljust(304, b"\0")


def test_labels_are_chosen_without_reading_the_blobs(feedline, tmp_path):
    schema = NUMBERED | {"label": {"type": "int32"}}
    offsets = write_file(tmp_path / "a", schema, [row | {"label": row["id"] % 2} for row in numbered(12)])
    for number in range(1, 12, 2):
        patch(tmp_path / "a", offsets[number][1], b"\xff")
    stages = [{"filter": {"column": "label", "equal": 0}}, {"shard": {"num_shards": 2, "shard_id": 1}}]
    assert [row["id"] for row in rows(feedline, job_of("a") | {"stages": stages})] == [2, 6, 10]
    assert ids(feedline, job_of("a", columns=["id"])) == list(range(12))


def test_the_cache_serves_rows_until_their_file_changes(feedline, running_server, tmp_path):
    job = job_of("a") | {"stages": ["cache"]}
    write_file(tmp_path / "a", NUMBERED, numbered(10))
    assert rows(feedline, job) == numbered(10)
    assert feedline.run(job)[0]["cache"]["memory_hits"] == 10
    write_file(tmp_path / "a", NUMBERED, numbered(10)[::-1])
    assert rows(feedline, job) == numbered(10)[::-1]


@pytest.fixture
def pictures(tmp_path):
    schema = {"image": {"type": "bytes"}, "label": {"type": "int32"}, "file_name": {"type": "string"}}
    written = [
        {
            "image": encode(noise(20, 24, 3, seed=number), "JPEG"),
            "label": number % 3,
            "file_name": f"{number}.jpg",
        }
        for number in range(12)
    ]
    return write_set(tmp_path / "data" / "train.mindrecord", schema, written, [4, 4, 4])


@pytest.mark.parametrize(
    "path", ["data", "data/train.mindrecord", "data/train.mindrecord1", "data/train.mindrecord*"]
)
def test_inspect_finds_the_whole_set(feedline, pictures, path):
    result = feedline.call("feedline", "inspect", path, "--json")
    report = json.loads(result.stdout)
    assert (report["source"], report["files"], report["rows"], result.stderr) == ("mindrecord", 3, 12, "")


def test_init_preview_and_verify(feedline, tmp_path, pictures):
    job = feedline.call("feedline", "init", "data").stdout
    assert "train.mindrecord{0..2}" in job
    assert feedline.run(job, "--set", "stages.batch.batch_size=4")[0]["samples"] == 12
    assert feedline.call("feedline", "preview", feedline.job_file(job), "-o", "sheet.png").returncode == 0
    assert (tmp_path / "sheet.png").read_bytes().startswith(b"\x89PNG")
    assert "12 rows checked" in feedline.call("feedline", "verify", "data").stdout
    patch(pictures[2], pictures[2].read_bytes().rindex(b"\xff\xd8"), b"??")
    result = feedline.call("feedline", "verify", "data")
    assert result.returncode == 1 and "train.mindrecord2, record 3" in result.stdout + result.stderr
