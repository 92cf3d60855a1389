"""feedline.mindrecord, against the reader and the writer in tests/support/mindrecords.py."""

import os

import feedline as ds
import numpy as np
import pytest
from feedline import mindrecord
from feedline.mindrecord import FileReader, FileWriter
from support.mindrecords import (
    SCHEMA,
    SMALL,
    header_of,
    plain,
    read_file,
    rows_of_every_type,
    write_file,
    write_set,
)
from support.outputs import photos

ROWS = rows_of_every_type(120)


def writer_of(name, shards=1, schema=SCHEMA, **options):
    writer = FileWriter(name, shards, **options)
    writer.set_header_size(SMALL["header_size"])
    writer.set_page_size(SMALL["page_size"])
    writer.add_schema(schema, "for é")
    return writer


def ids(path):
    return [row["id"] for row in read_file(path)]


def test_it_writes_only_the_files_and_their_indexes(tmp_path):
    writer = writer_of("out/x.mindrecord")
    writer.add_index(["name"])
    writer.add_index(["id"])
    writer.write_raw_data(ROWS[:50])
    writer.write_raw_data(ROWS[50:])
    assert not list(tmp_path.glob("out/x*"))
    writer.commit()
    assert sorted(os.listdir("out")) == ["x.mindrecord", "x.mindrecord.db"]
    assert list(map(plain, read_file(tmp_path / "out/x.mindrecord"))) == list(map(plain, ROWS))
    header = header_of(tmp_path / "out/x.mindrecord")
    assert [entry["index_field"] for entry in header["index_fields"]] == ["id", "name"]
    assert header["schema"][0]["desc"] == "for é"
    with pytest.raises(RuntimeError, match="have been committed"):
        writer.write_raw_data(ROWS[:1])


@pytest.mark.parametrize(
    ("parallel", "expected"),
    [(False, [[0, 1, 6], [2, 3, 7], [4, 5, 8]]), (True, [[0, 1, 2, 3, 4, 5, 8], [6], [7]])],
)
def test_each_call_is_cut_into_runs_or_goes_to_the_next_file(tmp_path, parallel, expected):
    writer = writer_of("x", 3)
    for rows in (ROWS[:6], ROWS[6:7], ROWS[7:8], ROWS[8:9]):
        writer.write_raw_data(rows, parallel)
    writer.commit()
    assert [ids(tmp_path / f"x{number}") for number in range(3)] == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": 2**31}, "int32, which cannot hold 2147483648"),
        ({"id": 1.0}, "'id' is int32, and got float"),
        ({"name": b"a"}, "'name' is string, and got bytes"),
        ({"name": "\udcff"}, "surrogates"),
        ({"tokens": np.zeros(2, np.int32)}, "an array of int64, and got an array of int32"),
        ({"boxes": np.zeros(5, np.int32)}, r"do not fit its type, int32\[-1, 4\]"),
        (None, "lacks the field 'big'"),
    ],
)
def test_a_row_that_does_not_suit_the_schema_is_left_out_with_a_warning(tmp_path, change, message):
    writer, rows = writer_of("x"), [ROWS[0], ROWS[1] | change if change else {}, ROWS[2]]
    with pytest.warns(RuntimeWarning, match=f"row 1 of this call is left out: .*{message}"):
        writer.write_raw_data(rows)
    writer.commit()
    assert [row["id"] for row in rows] == ids(tmp_path / "x") == [0, 2]


def test_a_row_that_no_page_holds_and_a_call_with_no_good_row_are_errors():
    with pytest.raises(RuntimeError, match="raise the page size"):
        writer_of("x").write_raw_data([ROWS[0] | {"data": bytes(40000)}])
    with pytest.raises(RuntimeError, match="no row that suits"), pytest.warns(RuntimeWarning):
        writer_of("y").write_raw_data([{}])


def test_old_files_stay_until_the_commit_and_need_overwrite(tmp_path):
    write_file(tmp_path / "x", SCHEMA, ROWS[:2])
    with pytest.raises(RuntimeError, match="exists, .*`overwrite=True`"):
        writer_of("x").write_raw_data(ROWS[5:6])
    abandoned = [writer_of(name, overwrite=True) for name in "xy"]
    for writer in abandoned:
        writer.write_raw_data(ROWS[5:6])
    with pytest.raises(RuntimeError, match="another process"):
        writer_of("y").commit()
    del abandoned, writer
    assert FileReader("x").len() == 2 and not list(tmp_path.glob("*y*"))
    writer = writer_of("x", overwrite=True)
    writer.write_raw_data(ROWS[7:8])
    writer.commit()
    assert ids(tmp_path / "x") == [7] and not list(tmp_path.glob(".x*"))


def test_a_forked_child_leaves_the_parents_writer_alone(tmp_path):
    writer = writer_of("x")
    writer.write_raw_data(ROWS[:1])
    if (child := os.fork()) == 0:
        try:
            writer.write_raw_data(ROWS[1:2])
        except RuntimeError as error:
            is_refused = "another process" in str(error)
        del writer
        os._exit(0 if locals().get("is_refused") else 1)
    assert os.waitpid(child, 0)[1] == 0
    writer.commit()
    assert ids(tmp_path / "x") == [0]


@pytest.mark.parametrize("version", ["2.0", "3.0"])
def test_appending_keeps_each_files_rows_and_the_settings(tmp_path, version):
    paths = write_set(tmp_path / "x", SCHEMA, ROWS, [3, 0], version=version, page_size=40000)
    writer = FileWriter.open_for_append("x1")
    writer.write_raw_data(ROWS[3:7])
    writer.commit()
    assert list(map(plain, read_file(paths[0]) + read_file(paths[1]))) == list(map(plain, ROWS[:7]))
    assert ids(paths[1]) == [5, 6] and header_of(paths[0])["page_size"] == 40000


def test_appending_keeps_the_class_names(tmp_path):
    photos(tmp_path / "in", 3)
    ds.ImageFolderDataset("in").save("x.mindrecord")
    writer = FileWriter.open_for_append("x.mindrecord")
    writer.write_raw_data([{"image": b"new", "label": 2}])
    writer.commit()
    data = ds.MindDataset("x.mindrecord")
    assert (len(data), data.classes) == (4, ["cat", "dog", "eel"])


def test_a_renamed_member_can_be_read_in_a_list_but_not_appended_to(tmp_path):
    write_set(tmp_path / "x", SCHEMA, ROWS, [1, 2])[1].rename(tmp_path / "y1")
    assert [row["id"] for row in FileReader(["y1"]).get_next()] == [1, 2]
    with pytest.raises(RuntimeError, match="'y1' was renamed"):
        FileWriter.open_for_append("y1")


def test_appending_to_a_damaged_file_loses_nothing(tmp_path):
    ds.config.set_error_samples_mode(ds.ErrorSamplesMode.SKIP)
    write_file(tmp_path / "x", SCHEMA, [ROWS[0], ROWS[1] | {"id": "one"}])
    before = (tmp_path / "x").read_bytes()
    with pytest.raises(RuntimeError, match="x, record 1"):
        FileWriter.open_for_append("x").commit()
    assert (tmp_path / "x").read_bytes() == before


def test_the_reader_gives_python_values(tmp_path):
    write_set(tmp_path / "x", SCHEMA, ROWS, [4, 3])
    reader = FileReader("x1")
    assert (reader.len(), reader.schema()) == (7, SCHEMA)
    first = next(reader.get_next())
    assert {name: type(value) for name, value in first.items()} == {
        name: type(value) for name, value in ROWS[0].items()
    }
    assert list(map(plain, [first, *reader.get_next()])) == list(map(plain, ROWS[:7]))
    reader = FileReader(["x1"], columns=["id"])
    assert next(reader.get_next()) == {"id": 4}
    reader.close()
    assert list(reader.get_next()) == []


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: FileWriter("x", 1001), mindrecord.ParamValueError, "from 1 to 1000"),
        (lambda: FileWriter("x", "2"), mindrecord.ParamValueError, "whole number"),
        (lambda: FileWriter("out/"), mindrecord.ParamValueError, "must end in a file's name"),
        (lambda: FileWriter(None), mindrecord.ParamValueError, "must be a path"),
        (lambda: FileWriter("x").set_page_size(4000), RuntimeError, "page_size must be from 32768"),
        (lambda: FileWriter("x").commit(), RuntimeError, "add_schema"),
        (lambda: writer_of("x", schema={}), mindrecord.MRMInvalidSchemaError, "from 1 to 4096 names"),
        (
            lambda: writer_of("x", schema={"a b": {"type": "int32"}}),
            mindrecord.MRMInvalidSchemaError,
            "only letters",
        ),
        (
            lambda: writer_of("x", schema={"a": {"type": "uint8"}}),
            mindrecord.MRMInvalidSchemaError,
            "int32, int64",
        ),
        (
            lambda: writer_of("x", schema={"a": {"type": "bytes", "shape": [2]}}),
            mindrecord.MRMInvalidSchemaError,
            "only numbers",
        ),
        (
            lambda: writer_of("x", schema={"a": {"type": "int32", "shape": [-1, -1]}}),
            mindrecord.MRMInvalidSchemaError,
            "one may be -1",
        ),
        (
            lambda: writer_of("x").add_index(["data"]),
            mindrecord.MRMDefineIndexError,
            "not one number or text",
        ),
        (lambda: writer_of("x").add_index("id"), mindrecord.ParamTypeError, "a list"),
        (lambda: writer_of("x").write_raw_data(ROWS[0]), mindrecord.ParamTypeError, "a list of dicts"),
        (lambda: FileReader("missing"), RuntimeError, "missing"),
    ],
    ids=range(15),
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
