"""MindRecord files, written and read from the format's description, with nothing of feedline's."""

import contextlib
import json
import sqlite3
import struct

import numpy as np

SMALL = {"header_size": 16 << 10, "page_size": 32 << 10}
COLUMNS = [
    "ROW_ID",
    "PAGE_ID_RAW",
    "PAGE_OFFSET_RAW",
    "PAGE_OFFSET_RAW_END",
    "ROW_GROUP_ID",
    "PAGE_ID_BLOB",
    "PAGE_OFFSET_BLOB",
    "PAGE_OFFSET_BLOB_END",
]
SCHEMA = {
    "id": {"type": "int32"},
    "big": {"type": "int64"},
    "weight": {"type": "float32"},
    "score": {"type": "float64"},
    "name": {"type": "string"},
    "data": {"type": "bytes"},
    "tokens": {"type": "int64", "shape": [-1]},
    "boxes": {"type": "int32", "shape": [-1, 4]},
    "grid": {"type": "float32", "shape": [2, 3]},
    "trace": {"type": "float64", "shape": [2, -1]},
}
# Around each width at which MessagePack or the packing of arrays changes.
EDGES = [
    sign * (1 << bits) + step
    for bits in (0, 5, 7, 8, 15, 16, 31, 32)
    for sign in (1, -1)
    for step in (-1, 0, 1)
] + [2**63 - 1, -(2**63), -(2**32) - 5]
_NUMBERS = dict(zip(b"\xca\xcb\xcc\xcd\xce\xcf\xd0\xd1\xd2\xd3", "fdBHIQbhiq", strict=True))


def rows_of_every_type(count, longest=700):
    rng = np.random.default_rng(count)
    return [
        {
            "id": number,
            "big": EDGES[number % len(EDGES)],
            "weight": number / 4,
            "score": number / 10,
            "name": "é写" * (number % 3) + "x" * (number * 7 % 300),
            "data": rng.bytes(int(rng.integers(longest))) + b"\0",
            "tokens": rng.choice(np.array(EDGES, np.int64), number % 11),
            "boxes": rng.choice([edge for edge in EDGES if abs(edge + 0.5) < 2**31], (number % 3, 4)).astype(
                np.int32
            ),
            "grid": rng.random((2, 3), np.float32),
            "trace": rng.random((2, number % 4)),
        }
        for number in range(count)
    ]


def plain(row):
    """A row from any reader, as values that compare by type and shape too."""

    def value_of(value):
        if not isinstance(value, np.ndarray):
            return value
        if value.dtype == np.uint8:
            return value.tobytes()
        if value.ndim == 0:
            return value.item().decode() if value.dtype.kind == "S" else value.item()
        return value.dtype.name, value.shape, value.tolist()

    return {name: value_of(value) for name, value in row.items()}


def _blob_fields(schema):
    return [name for name in sorted(schema) if "shape" in schema[name] or schema[name]["type"] == "bytes"]


def _pack_value(value):
    if isinstance(value, str):
        text = value.encode()
        return (bytes([0xA0 + len(text)]) if len(text) < 32 else struct.pack(">BH", 0xDA, len(text))) + text
    if isinstance(value, int) and -32 <= value < 128:
        return struct.pack("b", value)
    for mark, code in _NUMBERS.items():
        if isinstance(value, float) == (code in "fd"):
            with contextlib.suppress(struct.error):
                if struct.unpack(code, struct.pack(code, value))[0] == value:
                    return struct.pack(f">B{code}", mark, value)
    raise ValueError(value)


def _take_value(data):
    mark, rest = data[0], data[1:]
    if mark < 0x80 or mark >= 0xE0:
        return struct.unpack("b", data[:1])[0], rest
    if mark in _NUMBERS:
        return struct.unpack_from(f">{_NUMBERS[mark]}", rest)[0], rest[struct.calcsize(_NUMBERS[mark]) :]
    width = 0 if mark < 0xC0 else 1 << (mark - 0xD9)
    end = width + (int.from_bytes(rest[:width]) if width else mark - 0xA0)
    return rest[width:end].decode(), rest[end:]


def _pack_integers(array):
    values = array.ravel().tolist()
    codes = [sum(not -(1 << bits) <= value < 1 << bits for bits in (7, 15, 31)) for value in values]
    fours = [
        sum(code << 6 - 2 * i for i, code in enumerate(codes[at : at + 4])) for at in range(0, len(codes), 4)
    ]
    packed = (
        value.to_bytes(1 << code, "little", signed=True) for value, code in zip(values, codes, strict=True)
    )
    return struct.pack(">I", len(values)) + bytes(fours) + b"".join(packed)


def _unpack_integers(data):
    count = int.from_bytes(data[:4])
    values, at = [], 4 + (count + 3) // 4
    for number in range(count):
        width = 1 << (data[4 + number // 4] >> 6 - 2 * (number % 4) & 3)
        values.append(int.from_bytes(data[at : at + width], "little", signed=True))
        at += width
    assert at == len(data)
    return values


def parts_of(schema, row, version="3.0"):
    """Its raw part and its blob, each with its length."""
    blobs = _blob_fields(schema)
    raw = {name: row[name] for name in sorted(schema) if name not in blobs} or {"id": 0}
    packs = version == "3.0"
    values = [
        _pack_integers(row[name])
        if packs and "int" in schema[name]["type"]
        else memoryview(row[name]).tobytes()
        for name in blobs
    ]
    parts = (
        struct.pack(">BH", 0xDE, len(raw))
        + b"".join(_pack_value(each) for pair in raw.items() for each in pair),
        values[0]
        if len(values) == 1
        else b"".join(struct.pack(">Q", len(each)) + each for each in values) or bytes(4),
    )
    return [struct.pack("<Q", len(part)) + part for part in parts]


def write_file(path, schema, rows, version="3.0", names=None, group_rows=7, **changes):
    """In small pages, of which each raw one serves two groups. Gives each row's offsets: raw, and blob."""
    names = names or [path.name]
    pages, contents, index = [], [], []

    def new_page(kind, number, **rows):
        page = {
            "page_id": len(pages),
            "shard_id": names.index(path.name),
            "page_type": kind,
            "page_type_id": number,
        }
        pages.append(page | {"start_row_id": 0, "end_row_id": 0, "row_group_ids": [], "page_size": 0} | rows)
        contents.append(bytearray())
        return pages[-1]

    def place(page, part):
        contents[page["page_id"]] += part
        page["page_size"] += len(part)
        return page["page_id"], page["page_size"] - len(part), page["page_size"]

    for group, first in enumerate(range(0, len(rows), group_rows)):
        end = min(first + group_rows, len(rows))
        blob_page = new_page("BLOB_DATA", group, start_row_id=first, end_row_id=end)
        blob_page["row_group_ids"].append({"id": 0, "offset": 0})
        if group % 2 == 0:
            raw_page = new_page("RAW_DATA", group)
        raw_page["row_group_ids"].append({"id": group, "offset": raw_page["page_size"]})
        for number in range(first, end):
            raw, blob = parts_of(schema, rows[number], version)
            index.append((number, *place(raw_page, raw), group, *place(blob_page, blob)))
    header = {
        **SMALL,
        "index_fields": None,
        "page": pages or None,
        "schema": [{"blob_fields": _blob_fields(schema), "desc": "", "schema": schema}],
        "shard_addresses": names,
        "shard_id": names.index(path.name),
        "statistics": None,
        "version": version,
    } | changes
    sizes = {name: max(SMALL[name], header[name]) for name in SMALL}
    text = json.dumps(header, separators=(",", ":")).encode()
    assert len(text) + 8 <= sizes["header_size"] and all(len(each) <= sizes["page_size"] for each in contents)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for number, content in enumerate(contents):
            file.seek(sizes["header_size"] + number * sizes["page_size"])
            file.write(content)
    index_of(path).unlink(missing_ok=True)
    with database(path) as connection:
        connection.execute("CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)")
        connection.execute("INSERT INTO SHARD_NAME VALUES(?)", [path.name])
        connection.execute(f"CREATE TABLE INDEXES({' INT, '.join(COLUMNS)} INT, PRIMARY KEY(ROW_ID))")
        connection.executemany("INSERT INTO INDEXES VALUES(?, ?, ?, ?, ?, ?, ?, ?)", index)
    return [
        [sizes["header_size"] + row[at] * sizes["page_size"] + row[at + 1] for at in (1, 5)] for row in index
    ]


def index_of(path):
    return path.with_name(f"{path.name}.db")


@contextlib.contextmanager
def database(path):
    with contextlib.closing(sqlite3.connect(index_of(path))) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        yield connection


def write_set(path, schema, rows, counts, **options):
    """Files with so many of the rows each."""
    names = [f"{path.name}{number}" for number in range(len(counts))]
    for number, name in enumerate(names):
        first = sum(counts[:number])
        write_file(path.with_name(name), schema, rows[first : first + counts[number]], names=names, **options)
    return [path.with_name(name) for name in names]


def header_of(path):
    with path.open("rb") as file:
        return json.loads(file.read(int.from_bytes(file.read(8), "little")))


def _row_from(schema, raw, blob):
    count, raw = (int.from_bytes(raw[1:3]), raw[3:]) if raw[0] == 0xDE else (raw[0] - 0x80, raw[1:])
    row, blobs = {}, _blob_fields(schema)
    for _ in range(count):
        name, raw = _take_value(raw)
        row[name], raw = _take_value(raw)
    assert not raw
    if len(blobs) == len(schema):
        assert row.pop("id") == 0
    for name in blobs:
        start, end = (8, 8 + int.from_bytes(blob[:8])) if len(blobs) > 1 else (0, len(blob))
        value, blob, kind = blob[start:end], blob[end:], schema[name]["type"]
        if kind != "bytes":
            value = np.array(_unpack_integers(value), kind) if "int" in kind else np.frombuffer(value, kind)
            value = value.reshape(schema[name]["shape"])
        row[name] = value
    assert blob == bytes(0 if blobs else 4)
    return row


def read_file(path):
    """The rows of a file of version 3.0, by its index, once that and the header have been checked."""
    header = header_of(path)
    schema, pages = header["schema"][0]["schema"], header["page"] or []
    assert [page["page_id"] for page in pages] == list(range(len(pages)))
    indexed = [entry["index_field"] for entry in header["index_fields"] or []]
    with database(path) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("SELECT NAME FROM SHARD_NAME").fetchall() == [(path.name,)]
        columns = ", ".join(COLUMNS + [f"{name}_0" for name in indexed])
        index = connection.execute(f"SELECT {columns} FROM INDEXES ORDER BY ROW_ID").fetchall()
    assert len(index) == sum(page["end_row_id"] - page["start_row_id"] for page in pages)
    rows = []
    with path.open("rb") as file:

        def part(page, start, end):
            assert end <= pages[page]["page_size"] <= header["page_size"]
            file.seek(header["header_size"] + page * header["page_size"] + start)
            assert int.from_bytes(file.read(8), "little") == end - start - 8
            return file.read(end - start - 8)

        for entry in index:
            blob_page = pages[entry[5]]
            assert (
                blob_page["page_type_id"] == entry[4]
                and blob_page["start_row_id"] <= entry[0] < blob_page["end_row_id"]
            )
            rows.append(_row_from(schema, part(*entry[1:4]), part(*entry[5:8])))
            assert list(entry[8:]) == [rows[-1][name] for name in indexed]
    return rows
