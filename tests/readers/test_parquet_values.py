"""Parquet's types, encodings and codecs, with pyarrow as the reference."""

import datetime
import decimal
import struct
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.parquet import (
    assert_reads_as_pyarrow,
    columns_of,
    crafted,
    delivered_columns,
    expected_columns,
    runs,
    varied_table,
    write,
)

SMALL_PAGES = {"data_page_size": 200, "write_batch_size": 16, "row_group_size": 130}
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
STRINGS = ["text", "blob", "words.list.element"]


def encoded(**columns):
    names = {name: encoding for encoding, some in columns.items() for name in some}
    return {"use_dictionary": False, "column_encoding": names}


WAYS = {
    "defaults": {},
    "plain": {"compression": "none", "use_dictionary": False, "data_page_version": "1.0", **SMALL_PAGES},
    "version 1": {"data_page_version": "1.0", "write_page_index": False, "version": "2.4", **SMALL_PAGES},
    "version 2": {
        "data_page_version": "2.0",
        "write_page_index": False,
        "compression": "zstd",
        **SMALL_PAGES,
    },
    "page index": {
        "write_page_index": True,
        "write_page_checksum": True,
        "compression": "gzip",
        **SMALL_PAGES,
    },
    "full dictionary": {"dictionary_pagesize_limit": 64, "compression": "lz4", **SMALL_PAGES},
    "no statistics": {
        "write_statistics": False,
        "write_page_index": False,
        "use_compliant_nested_type": False,
    },
    "deltas": encoded(DELTA_BINARY_PACKED=INTEGERS, DELTA_BYTE_ARRAY=[*STRINGS, "digest"], RLE=["flag"]),
    "split": encoded(
        BYTE_STREAM_SPLIT=["int8", "int64", "float16", "float32", "float64", "digest"],
        DELTA_LENGTH_BYTE_ARRAY=STRINGS,
    ),
}


def source(path, **options):
    return {"source": {"parquet": {"files": str(path), **options}}}


def types_of(feedline, path, **options):
    return {
        each["name"]: (each["type"], each["shape"]) for each in columns_of(feedline, source(path, **options))
    }


@pytest.mark.parametrize("way", WAYS)
def test_every_type_with_nulls_at_every_depth(feedline, tmp_path, way):
    assert_reads_as_pyarrow(feedline, write(tmp_path / "a", varied_table(Random(way), 300), **WAYS[way]))


@pytest.mark.parametrize("way", ["defaults", "no statistics"])
def test_columns_without_nulls_get_no_marks_though_they_may_have_them(feedline, tmp_path, way):
    path = write(tmp_path / "a", varied_table(Random(1), 100, has_nulls=False), **WAYS[way])
    assert_reads_as_pyarrow(feedline, path)
    types = types_of(feedline, path, columns=["text", "blob", "digest", "tokens", "words", "many", "one.id"])
    assert types == {
        "text": ("string", []),
        "blob": ("uint8", [-1]),
        "digest": ("uint8", [3]),
        "tokens": ("int32", [-1]),
        "words": ("uint8", [-1]),
        "many.id": ("int16", [-1]),
        "many.box": ("float32", [-1]),
        "many.name": ("uint8", [-1]),
        "one.id": ("int16", []),
        **{f"{name}_offsets": ("int64", [-1]) for name in ("words", "many.box", "many.name")},
    }


def test_the_format_s_own_samples(feedline, data):
    paths = sorted((data / "parquet").glob("*.parquet"))
    assert len(paths) >= 24
    for path in paths:
        print(path.name)
        assert_reads_as_pyarrow(feedline, path)


def test_dictionary_numbers_and_deltas_of_every_width(feedline, tmp_path):
    rng = np.random.default_rng(0)
    rows = 5000
    columns = {f"d{bits}": rng.permutation(rows) % (1 << bits) for bits in range(14)}
    deltas = {
        f"w{bits}": rng.integers(0, 1 << bits, rows, np.uint64) for bits in (0, 1, 31, 33, 56, 57, 63, 64)
    }
    options = {
        "use_dictionary": list(columns),
        "column_encoding": dict.fromkeys(deltas, "DELTA_BINARY_PACKED"),
    }
    assert_reads_as_pyarrow(feedline, write(tmp_path / "a", columns | deltas, **options))
    many = rng.permutation(300_000).astype(np.int32)
    path = write(tmp_path / "b", {"x": many}, dictionary_pagesize_limit=1 << 22)
    (batch,) = feedline.items({**source(path), "stages": [{"batch": len(many)}]})["x"]
    assert np.array_equal(batch, many)


LIST = [{3: 1, 4: b"x", 5: 1, 6: 3}, {3: 2, 4: b"list", 5: 1}]


@pytest.mark.parametrize("kind", [1, 6], ids=["numbers", "strings"])
def test_a_list_may_go_on_over_several_pages(feedline, tmp_path, kind):
    def page(repetitions, definitions, *numbers):
        values = [
            struct.pack("<i", n) if kind == 1 else struct.pack("<I", n) + bytes([n]) * n for n in numbers
        ]
        return len(repetitions), runs(repetitions) + runs(definitions) + b"".join(values)

    pages = [
        page([0, 1, 0, 1], [3, 3, 3, 3], 1, 2, 3, 4),
        page([1, 1], [2, 3], 5),
        page([1, 0, 0], [3, 1, 0], 6),
        page([0], [3], 7),
        page([1], [3], 8),
    ]
    path = tmp_path / "a"
    path.write_bytes(crafted([*LIST, {1: kind, 3: 1, 4: b"element"}], 5, pages))
    table = pq.read_table(path)
    assert [row and len(row) for row in table["x"].to_pylist()] == [2, 5, [], None, 2]
    backwards = {**source(path), "stages": [{"subset_sampler": [4, 3, 2, 1, 0]}]}
    assert delivered_columns(feedline, table, backwards)["x"] == expected_columns(table)["x"][::-1]


@pytest.mark.parametrize("name", [b"array", b"x_tuple", b"bag"])
def test_older_forms_of_lists_are_named_as_pyarrow_nests_them(feedline, tmp_path, name):
    elements = [{3: 0, 4: b"x", 5: 1, 6: 3}, {3: 2, 4: name, 5: 1}, {1: 1, 3: 0, 4: b"y"}]
    (tmp_path / "a").write_bytes(
        crafted(elements, 2, [(3, runs([0, 1, 0]) + runs([1, 1, 0]) + bytes(range(8)))])
    )
    assert_reads_as_pyarrow(feedline, tmp_path / "a")


@pytest.mark.parametrize("is_framed", [True, False])
def test_lz4_as_hadoop_wrote_it(feedline, tmp_path, is_framed):
    def block(part):
        return pa.compress(part, "lz4_raw", asbytes=True)

    def framed(body):
        return b"".join(
            struct.pack(">II", 200, len(block(half))) + block(half) for half in (body[:200], body[200:])
        )

    body = (np.arange(100, dtype="<i4") // 7).tobytes()
    (tmp_path / "a").write_bytes(
        crafted([{1: 1, 3: 0, 4: b"x"}], 100, [(100, body)], 5, framed if is_framed else block)
    )
    assert_reads_as_pyarrow(feedline, tmp_path / "a")


OTHERS = {
    "when": ([datetime.datetime(2020, 1, 1)], "a timestamp"),
    "day": ([datetime.date(2020, 1, 1)], "a date"),
    "price": ([decimal.Decimal("1.5")], "a decimal"),
    "pairs": (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), "a map"),
    "nothing": ([None], "of the type null"),
    "packed": ([1], "compressed with Brotli"),
}


def test_a_column_of_another_type_is_named_and_the_rest_is_read(feedline, tmp_path):
    columns = {name: values for name, (values, _) in OTHERS.items()} | {"x": [5]}
    path = write(tmp_path / "a", columns, compression={"packed": "brotli"})
    assert feedline.items(source(path)) == {"x": [5]}
    warning = feedline.attempt(source(path)).stderr
    for name, (_, what) in OTHERS.items():
        assert warning.count(f"'{name}', which is {what}") == 1
        assert f"column '{name}' is {what}" in feedline.failure(source(path, columns=["x", name]), status=2)
    assert feedline.attempt(source(path, columns=["x"])).stderr == ""
    assert "did you mean 'price'" in feedline.failure(source(path, columns=["prise"]), status=2)


def test_a_null_that_was_not_foreseen_is_a_bad_row_until_it_is_declared(feedline, tmp_path):
    """With no statistics, and beyond the pages that planning looks at."""
    size = 17 << 20
    pages = [
        (1, runs([0]) + runs([3]) + struct.pack("<I", size) + bytes(size)),
        (2, runs([0, 0]) + runs([2, 0])),
    ]
    path = tmp_path / "a"
    path.write_bytes(crafted([*LIST, {1: 6, 3: 1, 4: b"element"}], 3, pages))
    last = {"stages": [{"skip": 1}]}
    assert "record 1: column 'x' has a null in a list" in feedline.failure(source(path) | last)
    message = feedline.failure(source(path, nullable=["x_present"]) | last)
    assert "record 2: column 'x' is null" in message and "add 'x' to `nullable`" in message
    marks = feedline.items(source(path, nullable=["x", "x_present"]) | last)
    assert (marks["x_valid"], [each.tolist() for each in marks["x_present"]]) == (
        [True, False],
        [[False], []],
    )
    assert "`nullable` names 'y'" in feedline.failure(source(path, nullable=["y"]), status=2)


def test_files_may_differ_in_the_order_of_columns_and_in_nulls_but_not_in_types(feedline, tmp_path):
    required = pa.schema([pa.field("x", pa.int64(), False), pa.field("y", pa.string(), False)])
    write(tmp_path / "0.parquet", pa.table({"x": [1], "y": ["a"]}, required))
    write(tmp_path / "1.parquet", pa.table({"z": pa.array([], pa.int8())}))
    write(tmp_path / "2.parquet", {"z": [0, 0], "y": ["b", "c"], "x": [None, 3]})
    table = pa.table({"x": [1, None, 3], "y": ["a", "b", "c"]})
    assert delivered_columns(feedline, table, source("*.parquet")) == expected_columns(table)
    write(tmp_path / "3.parquet", {"x": [[1.5]]})
    message = feedline.failure(source("*.parquet"), status=2)
    assert "column 'x' is int64 in '0.parquet' but a list of float64 in '3.parquet'" in message
    assert "'y' is text in '0.parquet' but missing in" in feedline.failure(
        source("*.parquet", columns=["y"]), status=2
    )
