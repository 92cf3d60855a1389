"""Parquet files, and their rows as pyarrow and feedline give them, both as Python's own values."""

import io
import json
import re
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from support.nested import divide

IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
# What `datasets` has written since 4.6, and what it wrote before 4.1.
PLAIN_IMAGES = {
    "compression": "none",
    "use_dictionary": False,
    "write_page_index": True,
    "write_batch_size": 4,
}
OLD_IMAGES = {"row_group_size": 100, "data_page_version": "1.0", "write_page_index": False}


def write(path, table, features=None, **options):
    table = table if isinstance(table, pa.Table) else pa.table(table)
    if features:
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)
    return path


def as_bytes(table, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(table), file, **options)
    return file.getvalue()


def write_images(path, files, labels, classes, **options):
    """As Hugging Face does."""
    images = pa.array([{"bytes": file, "path": f"{n}.jpg"} for n, file in enumerate(files)], IMAGE)
    features = {"image": {"_type": "Image"}, "label": {"names": list(classes), "_type": "ClassLabel"}}
    return write(path, {"image": images, "label": pa.array(labels, pa.int64())}, features, **options)


def _leaves(name, kind, get, depth=0):
    """Each leaf's name, type and depth, and the function that takes its value out of the column's."""
    if pa.types.is_struct(kind):
        for field in kind:
            inner = lambda value, key=field.name: _within(get(value), depth, lambda item: item[key])  # noqa: E731
            yield from _leaves(f"{name}.{field.name}", field.type, inner, depth)
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        yield from _leaves(name, kind.value_type, get, depth + 1)
    elif not (pa.types.is_temporal(kind) or pa.types.is_decimal(kind) or pa.types.is_nested(kind)):
        yield name, kind.value_type if pa.types.is_dictionary(kind) else kind, depth, get


def _within(value, depth, change):
    if value is None:
        return None
    return change(value) if depth == 0 else [_within(item, depth - 1, change) for item in value]


def _comparable(value):
    """Text as its bytes, and floats by their bits, since a NaN equals nothing."""
    if isinstance(value, float | np.floating):
        return struct.pack("d", value)
    return value.encode() if isinstance(value, str) else value


def _is_string(kind):
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _described(table):
    return [
        (field.name, *leaf)
        for field in table.schema
        for leaf in _leaves(field.name, field.type, lambda row: row)
    ]


def expected_columns(table):
    """{leaf: [each row's value]}"""
    return {
        name: [_within(get(row), depth, _comparable) for row in table[column].to_pylist()]
        for column, name, _, depth, get in _described(table)
    }


def _rebuilt(batch, name, kind, depth):
    array = batch[name]
    levels = [
        batch[other] for other in sorted(batch) if re.fullmatch(rf"{re.escape(name)}_offsets\d?", other)
    ]
    if _is_string(kind):
        items = divide(array.tobytes(), levels.pop(0))
    elif pa.types.is_fixed_size_binary(kind):
        items = [value.tobytes() for value in array]
    else:
        assert array.dtype == kind.to_pandas_dtype(), name
        items = [_within(value, array.ndim - 1, _comparable) for value in array.tolist()]
    for outwards in range(depth - len(levels), depth + 1):
        marks = "_valid" if outwards == depth else f"_present{outwards + 1}" if outwards else "_present"
        if name + marks in batch:
            items = [
                item if is_there else None for item, is_there in zip(items, batch[name + marks], strict=True)
            ]
        items = divide(items, levels.pop(0)) if levels else items
    return items


def columns_of(feedline, job):
    result = feedline.call("feedline", "explain", feedline.job_file(job), "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["columns"]


def delivered_columns(feedline, table, job, *arguments):
    """As expected_columns(), for a job whose rows have the table's types."""
    ragged = [
        column["name"]
        for column in columns_of(feedline, job)
        if "role" not in column and (column["type"] == "string" or column["shape"][:1] == [-1])
    ]
    stages = [
        *job.get("stages", []),
        {"batch": {"batch_size": 1500, **({"ragged": ragged} if ragged else {})}},
    ]
    dumped = feedline.items({**job, "stages": stages}, *arguments)
    return rebuilt_columns(
        table, [dict(zip(dumped, arrays, strict=True)) for arrays in zip(*dumped.values(), strict=True)]
    )


def rebuilt_columns(table, batches):
    """As expected_columns(), from batches whose text and lists are ragged."""
    return {
        name: [row for batch in batches for row in _rebuilt(batch, name, kind, depth)]
        for _, name, kind, depth, _ in _described(table)
    }


def assert_reads_as_pyarrow(feedline, path, **options):
    table = pq.read_table(path, columns=options.get("columns"))
    delivered = delivered_columns(feedline, table, {"source": {"parquet": {"files": str(path), **options}}})
    for name, expected in expected_columns(table).items():
        assert delivered[name] == expected, name


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def _thrift(value):
    """Its type and its bytes in the compact protocol. A dict is a struct, by its fields' numbers."""
    if isinstance(value, int):
        return (6 if isinstance(value, Long) else 5), varint(value << 1 ^ value >> 63)
    if isinstance(value, bytes):
        return 8, varint(len(value)) + value
    if isinstance(value, list):
        kinds, parts = zip(*map(_thrift, value), strict=True)
        return 9, bytes([0xF0 | kinds[0]]) + varint(len(value)) + b"".join(parts)
    fields = [(number, *_thrift(inner)) for number, inner in value.items()]
    return 12, b"".join(bytes([kind]) + varint(2 * number) + part for number, kind, part in fields) + b"\0"


class Long(int):
    """Thrift's i64."""


def runs(levels):
    """As a page of version 1 has them."""
    body = b"".join(bytes([2, level]) for level in levels)
    return struct.pack("<I", len(body)) + body


def crafted(elements, rows, pages, codec=0, compress=lambda body: body, header=None):
    """A file of one leaf, for what pyarrow does not write. A page is its number of levels, and its body."""
    data = b""
    for count, body in pages:
        stored = compress(body)
        data += _thrift(
            {1: 0, 2: len(body), 3: len(stored), 5: {1: count, 2: 0, 3: 3, 4: 3}} | (header or {})
        )[1]
        data += stored
    size, levels = Long(len(data)), Long(sum(count for count, _ in pages))
    inflated = Long(sum(len(body) for _, body in pages))
    path = [element[4] for element in elements]
    chunk = {1: elements[-1][1], 2: [0, 3], 3: path, 4: codec, 5: levels, 6: inflated, 7: size, 9: Long(4)}
    group = {1: [{2: Long(4), 3: chunk}], 2: size, 3: Long(rows)}
    footer = _thrift({1: 1, 2: [{4: b"schema", 5: 1}, *elements], 3: Long(rows), 4: [group]})[1]
    return b"PAR1" + data + footer + struct.pack("<I", len(footer)) + b"PAR1"


def varied_table(random, rows, has_nulls=True):
    """Every type that can be read, with empty values and nulls at every depth."""

    def maybe(value):
        return None if has_nulls and random.random() < 0.15 else value

    def some(make):
        return lambda: maybe([make() for _ in range(random.choice([0, 1, 2, 5]))])

    def integer(bits, is_signed):
        low = -(1 << bits - 1) * is_signed
        return lambda: maybe(random.choice([low, low + (1 << bits) - 1, 7, low + random.getrandbits(bits)]))

    def text():
        return maybe(random.choice(["", "naïve", "prefix " * 3 + str(random.random())]))

    def blob():
        return maybe(random.choice([b"", b"\0", random.randbytes(random.randrange(40)) + b"\0"]))

    def real():
        return maybe(random.choice([float("nan"), -0.0, float("inf"), random.randrange(2000) / 8]))

    small = integer(16, True)
    thing = pa.struct([("id", pa.int16()), ("box", pa.list_(pa.float32())), ("name", pa.string())])
    makers = {
        **{f"int{bits}": (getattr(pa, f"int{bits}")(), integer(bits, True)) for bits in (8, 16, 32, 64)},
        **{f"uint{bits}": (getattr(pa, f"uint{bits}")(), integer(bits, False)) for bits in (8, 16, 32, 64)},
        **{f"float{bits}": (getattr(pa, f"float{bits}")(), real) for bits in (16, 32, 64)},
        "flag": (pa.bool_(), lambda: maybe(random.random() < 0.5)),
        "text": (pa.string(), text),
        "blob": (pa.binary(), blob),
        "digest": (pa.binary(3), lambda: maybe(b"a" + random.randbytes(2))),
        "tokens": (pa.list_(pa.int32()), some(integer(32, True))),
        "words": (pa.list_(pa.string()), some(text)),
        "cube": (pa.list_(pa.list_(pa.list_(pa.int16()))), some(some(some(small)))),
        "pages": (pa.list_(pa.list_(pa.binary())), some(some(blob))),
        "one": (thing, lambda: maybe({"id": small(), "box": some(real)(), "name": text()})),
        "many": (pa.list_(thing), some(lambda: maybe({"id": small(), "box": some(real)(), "name": text()}))),
    }
    return pa.table(
        {name: pa.array([make() for _ in range(rows)], kind) for name, (kind, make) in makers.items()}
    )
