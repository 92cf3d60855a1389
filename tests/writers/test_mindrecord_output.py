"""The output `mindrecord`, as tests/support/mindrecords.py reads it."""

import json

import numpy as np
import pytest
from support.mindrecords import SCHEMA, SMALL, header_of, plain, read_file, rows_of_every_type, write_file
from support.outputs import photos, tree
from support.tfrecords import write_examples

KEEP_ALL = {"filter": {"column": "data", "of": "length", "at_least": 1}}


def output(path="out/x.mindrecord", **options):
    return {"output": {"mindrecord": {"path": path, **SMALL, **options}}}


def arrays(tmp_path, **columns):
    for name, array in columns.items():
        np.save(tmp_path / f"{name}.npy", array)
    return {"source": {"npy": {"columns": {name: f"{name}.npy" for name in columns}}}}


@pytest.fixture
def typed(tmp_path):
    write_file(tmp_path / "in", SCHEMA, rows_of_every_type(400), group_rows=20)
    return {"source": {"mindrecord": "in"}}


def test_every_type_is_written_over_many_pages(feedline, tmp_path, typed):
    feedline.run(typed | output())
    path = tmp_path / "out/x.mindrecord"
    assert list(map(plain, read_file(path))) == list(map(plain, rows_of_every_type(400)))
    header = header_of(path)
    assert header["schema"][0]["schema"] == SCHEMA
    assert [entry["index_field"] for entry in header["index_fields"]] == [
        "big",
        "id",
        "name",
        "score",
        "weight",
    ]
    assert sum(page["page_type"] == "RAW_DATA" for page in header["page"]) > 2
    assert feedline.digests({"source": {"mindrecord": str(path)}}) == feedline.digests(typed)


def test_shards_are_the_same_from_ranks_from_batches_and_in_sequence(feedline, tmp_path, typed):
    def written(folder, job, *ranks):
        for env in ranks or [{}]:
            feedline.run(typed | job | output(f"{folder}/x", shards=11), env=env)
        return tree(tmp_path / folder, hidden=False)

    expected = written("one", {})
    assert list(expected) == [f"x{number:02}{suffix}" for number in range(11) for suffix in ("", ".db")]
    shards = [read_file(tmp_path / f"one/x{number:02}") for number in range(11)]
    assert [row["id"] for shard in shards for row in shard] == list(range(400))
    assert set(map(len, shards)) == {36, 37}
    ranks = [{"RANK": str(rank), "WORLD_SIZE": "3"} for rank in range(3)]
    assert written("ranks", {"shard": "auto"}, *ranks) == expected
    assert written("sequence", {"stages": [KEEP_ALL]}) == expected
    assert written("batches", {"stages": [{"batch": 1}]}) == expected


def test_an_unfinished_set_is_refused_and_a_second_run_completes_it(feedline, tmp_path, typed):
    job, reading = typed | output(shards=4), {"source": {"mindrecord": "out/x.mindrecord[01]"}}
    feedline.run(job, "--stop-after", 250)
    assert "has not been finished" in feedline.failure(reading)
    assert feedline.run(job)[0]["samples"] == 200
    (tmp_path / "out/x.mindrecord3.db").unlink()
    assert feedline.run(job)[0]["samples"] == 100
    assert feedline.digests({"source": {"mindrecord": "out/x.mindrecord0"}}) == feedline.digests(typed)


def test_force_replaces_only_the_sets_own_files(feedline, tmp_path, typed):
    feedline.run(typed | output("out/part12"))
    feedline.run(typed | output("out/part", shards=3))
    other = typed | {"stages": [{"take": 5}]} | output("out/part", shards=2)
    assert "--force" in feedline.failure(other)
    feedline.run(other, "--force")
    assert list(tree(tmp_path / "out", hidden=False)) == [
        "part0",
        "part0.db",
        "part1",
        "part1.db",
        "part12",
        "part12.db",
    ]


def test_it_never_overwrites_a_member_of_the_set_that_it_reads(feedline, tmp_path, typed):
    feedline.run(typed | output("x", shards=2))
    before = tree(tmp_path / ".")["x1"]
    feedline.failure({"source": {"mindrecord": "x0"}} | output("x1"), "--force", status=2)
    assert (tmp_path / "x1").read_bytes() == before


def test_types_are_widened(feedline, tmp_path):
    kinds = {"bool": "int32", "int8": "int32", "uint8": "int32", "uint16": "int32", "uint32": "int64"}
    kinds |= {"uint64": "int64", "float16": "float32"}
    columns = {
        kind: np.array([[[0, 1]], [[1, -1 if kind != "uint64" else 9]]]).astype(kind) for kind in kinds
    }
    columns |= {"byte": np.array([7, 255], np.uint8), "bytes": np.array([[1, 0], [2, 0]], np.uint8)}
    feedline.run(arrays(tmp_path, **columns, text=np.array([b"\xff", b"ab"])) | output())
    row = plain(read_file(tmp_path / "out/x.mindrecord")[1])
    expected = {kind: columns[kind][1].astype(wide) for kind, wide in kinds.items()}
    assert row == plain(expected) | {"byte": 255, "bytes": b"\2\0", "text": b"ab"}


@pytest.mark.parametrize(
    ("column", "options", "status", "message"),
    [
        (np.array([1, 2**63], np.uint64), {}, 1, "row 1: the column 'x' has a value beyond int64"),
        (np.array([b"a", b"\xff"]), {}, 1, "row 1: the field 'x' is text, and this value is not UTF-8"),
        (np.array([[b"a", b"b"]]), {}, 1, "MindRecord holds no lists of text"),
        (
            np.zeros((1, 9000), np.float32),
            {},
            2,
            "takes 36008 bytes, and a page has 32768; raise the page size",
        ),
        (np.zeros((120, 5000), np.float32), {}, 2, "raise the header size or the page size"),
        (np.zeros((1, 2)), {"index_fields": ["x"]}, 2, "'x' cannot be an index field: it is not one number"),
        (np.zeros(1), {"index_fields": ["y"]}, 2, "there is no such field"),
        (np.zeros(1), {"path": "out/"}, 2, "must end in a file's name"),
        (np.zeros(1), {"shards": 1001}, 2, "1000"),
    ],
    ids=range(9),
)
def test_what_mindrecord_cannot_hold_is_refused(feedline, tmp_path, column, options, status, message):
    assert message in feedline.failure(arrays(tmp_path, x=column) | output(**options), status=status)
    assert not list(tmp_path.glob("out/x*"))


def test_images_may_vary_in_one_size_only(feedline, tmp_path):
    job = {"source": photos(tmp_path / "in", 6), "stages": ["decode"]} | output()
    assert "let only one size vary" in feedline.failure(job)


def test_names_become_mindspores_and_only_those_that_it_allows_are_indexed(feedline, tmp_path):
    write_examples(tmp_path / "in", [{"a/b": 1, "A_B": 2, "1st": 3, "inc": 4}])
    columns = {name: {"type": "int64", "rank": 0} for name in ("a/b", "A_B", "1st", "inc")}
    job = {"source": {"tfrecord": {"files": "in", "schema": json.dumps({"columns": columns})}}} | output()
    feedline.run(job)
    assert read_file(tmp_path / "out/x.mindrecord") == [{"a_b": 1, "A_B": 2, "1st": 3, "inc": 4}]
    assert header_of(tmp_path / "out/x.mindrecord")["index_fields"] == [
        {"index_field": "A_B", "schema_id": 0}
    ]
    clash = {"stages": [{"rename": {"input_columns": "inc", "output_columns": "a.b"}}]}
    assert "would both be the field 'a_b'" in feedline.failure(job | clash, status=2)


def test_shards_without_rows_are_files_all_the_same(feedline, tmp_path):
    result = feedline.attempt(arrays(tmp_path, x=np.arange(1)) | output(shards=3))
    assert "2 of the 3 shards will be empty" in result.stderr
    assert [read_file(tmp_path / f"out/x.mindrecord{number}") for number in range(3)] == [[], [], [{"x": 0}]]


def test_convert_keeps_files_and_classes_there_and_back(feedline, tmp_path):
    photos(tmp_path / "in", 9)
    for arguments in (["in", "out/train.mindrecord", "--shards", 2], ["out", "back", "--to", "image_folder"]):
        result = feedline.call("feedline", "convert", *arguments)
        assert result.returncode == 0, result.stderr
    assert tree(tmp_path / "back", hidden=False) == tree(tmp_path / "in")
    assert sorted(path.name for path in tmp_path.glob("out/*mindrecord*")) == [
        f"train.mindrecord{number}{suffix}" for number in range(2) for suffix in ("", ".db")
    ]
    row = read_file(tmp_path / "out/train.mindrecord0")[0]
    assert (
        row["image"]
        == (
            tmp_path / "in" / ["cat", "dog", "eel"][row["label"]] / row["file_name"].split("/")[-1]
        ).read_bytes()
    )
    source = {"files": "out/train.mindrecord0", "class_indexing": {"cat": 5, "dog": 0, "eel": 2}}
    assert (
        sorted(map(int, feedline.items({"source": {"mindrecord": source}})["label"]))
        == [0] * 3 + [2] * 3 + [5] * 3
    )


@pytest.mark.parametrize("kind", ["tfrecord", "webdataset"])
def test_convert_takes_other_records_and_gives_them(feedline, tmp_path, kind):
    photos(tmp_path / "in", 6)
    steps = [("in", "a/", kind), ("a", "b/", "mindrecord"), ("b", "c/", kind), ("c", "back", "image_folder")]
    for source, destination, to in steps:
        result = feedline.call("feedline", "convert", source, destination, "--to", to)
        assert result.returncode == 0, result.stderr
    assert len(read_file(tmp_path / "b/a.mindrecord")) == 6
    pairs = [
        sorted(
            (name.split("/")[0], content) for name, content in tree(tmp_path / folder, hidden=False).items()
        )
        for folder in ("in", "back")
    ]
    assert pairs[0] == pairs[1]


def test_a_nested_column_becomes_its_values_and_offsets(feedline, tmp_path):
    write_examples(tmp_path / "in", [{"words": [b"a", b"bc"]}, {"words": [b"def"]}])
    feedline.run({"source": {"tfrecord": {"files": "in", "lists": ["words"]}}} | output())
    rows = read_file(tmp_path / "out/x.mindrecord")
    assert [(row["words"], row["words_offsets"].tolist()) for row in rows] == [
        (b"abc", [0, 1, 3]),
        (b"def", [0, 3]),
    ]
