"""From features to columns, with a schema and without."""

import json
import random
import struct

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from support.tfrecords import (
    BYTES_LIST,
    FLOAT_LIST,
    INT64_LIST,
    entry,
    example,
    field,
    varint,
    write_examples,
    write_records,
)


def job(**source):
    return {"source": {"tfrecord": {"files": "data", **source}}}


def lists(rows):
    return [row.tolist() for row in rows]


@pytest.fixture
def with_schema(tmp_path):
    def make(declared, **source):
        (tmp_path / "schema.json").write_text(json.dumps({"columns": declared}, indent=1))
        return job(schema="schema.json", **source)

    return make


def example_class():
    """tf.train.Example, for the protobuf library."""
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    one = file.message_type.add(name="Feature", oneof_decl=[{"name": "kind"}])
    for number, kind in enumerate(["bytes", "float", "int64"], 1):
        value = {"name": "value", "number": 1, "type": f"TYPE_{kind.upper()}", "label": kinds.LABEL_REPEATED}
        file.message_type.add(name=f"{kind}List", field=[value])
        one.field.add(name=kind, number=number, type_name=f"{kind}List", oneof_index=0)
    features = file.message_type.add(name="Features")
    pair = features.nested_type.add(name="FeatureEntry", options={"map_entry": True})
    pair.field.add(name="key", number=1, type=kinds.TYPE_STRING)
    pair.field.add(name="value", number=2, type_name="Feature")
    features.field.add(name="feature", number=1, type_name="FeatureEntry", label=kinds.LABEL_REPEATED)
    file.message_type.add(name="Example").field.add(name="features", number=1, type_name="Features")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


class UnusualWriter:
    """Writes Examples in all the ways that protobuf allows and common writers avoid."""

    KINDS = {"bytes": BYTES_LIST, "float": FLOAT_LIST, "int64": INT64_LIST}
    UNKNOWN = [
        b"\x78\x96\x01",
        b"\x79" + bytes(8),
        b"\x7d" + bytes(4),
        field(900, b"\xff"),
        b"\x7b\x08\x01\x7c",
    ]

    def __init__(self, seed):
        self.random = random.Random(seed)

    def some(self, make, least=0):
        parts = [make() for _ in range(self.random.randint(least, 3))]
        if self.random.random() < 0.3:
            parts.insert(self.random.randint(0, len(parts)), self.random.choice(self.UNKNOWN))
        return b"".join(parts)

    def values(self, kind):
        if kind == BYTES_LIST:
            return field(1, self.random.randbytes(self.random.choice([0, 1, 5, 200])))
        count = self.random.choice([0, 1, 2, 30])
        if kind == FLOAT_LIST:
            tag, values = b"\x0d", [struct.pack("<f", self.random.random()) for _ in range(count)]
        else:
            tag = b"\x08"
            values = [varint(self.random.getrandbits(self.random.randint(1, 64))) for _ in range(count)]
        return field(1, b"".join(values)) if self.random.random() < 0.5 else b"".join(tag + v for v in values)

    def list(self, kind):
        return field(kind, self.some(lambda: self.values(kind)))

    def entry(self):
        name, kind = self.random.choice(list(self.KINDS.items()))
        replaced = [field(2, self.list(kind % 3 + 1))] * self.random.randint(0, 1)
        merged = [field(2, self.some(lambda: self.list(kind), 1)) for _ in range(self.random.randint(1, 2))]
        parts = replaced + merged
        parts.insert(self.random.randint(0, len(parts)), field(1, name.encode()))
        return field(1, b"".join(parts))

    def example(self):
        return self.some(lambda: field(1, self.some(self.entry)))


@pytest.mark.parametrize("simd", ["none", ""])
def test_any_valid_encoding_reads_as_in_the_protobuf_library(feedline, tmp_path, simd):
    writer = UnusualWriter(seed=1)
    payloads = [writer.example() for _ in range(300)]
    write_records(tmp_path / "data", payloads)
    items = feedline.items(job(), env={"FEEDLINE_SIMD": simd})
    parsed = [message.features.feature for message in map(example_class().FromString, payloads)]
    assert lists(items["int64"]) == [list(features["int64"].int64.value) for features in parsed]
    assert lists(items["float"]) == [list(features["float"].float.value) for features in parsed]
    assert list(map(bytes, items["bytes"])) == [
        b"".join(features["bytes"].bytes.value) for features in parsed
    ]


def test_a_malformed_example_is_one_bad_row(feedline, tmp_path):
    good = example({"x": [1, 300], "y": 1.0})
    bad = [good[:length] for length in range(1, len(good))] + [
        field(1, entry("x", field(INT64_LIST, field(1, b"\x01\x80")))),
        field(1, entry("x", field(INT64_LIST, field(1, b"\x80" * 10 + b"\x01")))),
        field(1, entry("y", field(FLOAT_LIST, field(1, b"12345")))),
        b"\x7b" * 5000,
    ]
    write_records(tmp_path / "data", [good, *bad, good])
    assert "data, record 1: the record is not a tf.train.Example" in feedline.failure(job())
    (epoch,) = feedline.run({**job(), "on_error": "skip"})
    assert (epoch["samples"], epoch["errors"]) == (2, len(bad))


def test_a_feature_that_is_absent_or_has_no_list_is_empty(feedline, tmp_path):
    write_examples(tmp_path / "data", [{"b": None, "never": None}, {"a": [b"x", b"yz"], "b": [-1, 2]}, {}])
    items = feedline.items(job())
    assert list(map(bytes, items["a"])) == [b"", b"xyz", b""]
    assert lists(items["b"]) == [[], [-1, 2], []]
    assert {row.dtype for row in items["b"]} == {np.dtype("int64")}
    assert lists(items["never"]) == [[], [], []]


def test_columns_are_sorted_unless_they_are_listed(feedline, tmp_path, with_schema):
    def first_column(source):
        items = feedline.items({**source, "stages": [{"type_cast": "float64"}]})
        (name,) = [name for name, rows in items.items() if rows[0].dtype == np.float64]
        return name

    write_examples(tmp_path / "data", [{"b": 1, "a": 2, "c": 3}])
    column = {"type": "int64", "rank": 1}
    assert first_column(job()) == "a"
    assert first_column(job(columns=["c", "a"])) == "c"
    assert first_column(with_schema({"c": column, "b": column})) == "b"
    assert first_column(with_schema([{"name": "c", **column}, {"name": "b", **column}])) == "c"
    assert first_column(with_schema({"c": column, "b": column}, columns=["c", "b"])) == "c"


def test_a_late_feature_draws_one_warning_and_can_be_asked_for(feedline, tmp_path):
    write_examples(tmp_path / "data", [{"x": 1}] * 1500 + [{"x": 1, "late": 2.5}] * 50)
    result = feedline.attempt(job())
    assert result.returncode == 0
    assert result.stderr.count("feature 'late' is left out") == 1
    items = feedline.items({**job(columns=["late"]), "stages": [{"skip": 1499}, {"take": 2}]})
    assert lists(items["late"]) == [[], [2.5]]
    assert "did you mean 'late'?" in feedline.failure(job(columns=["lane"]), status=2)
    assert "'x' is named twice" in feedline.failure(job(columns=["x", "x"]), status=2)


def test_a_kind_that_is_set_late_still_types_the_column(feedline, tmp_path):
    write_examples(tmp_path / "data", [{"x": 1, "sparse": None}] * 1500 + [{"x": 1, "sparse": 7}])
    rows = feedline.items({**job(), "stages": [{"skip": 1499}]})["sparse"]
    assert [(row.dtype, row.tolist()) for row in rows] == [(np.int64, []), (np.int64, [7])]


def test_a_feature_that_changes_its_kind_is_a_bad_row(feedline, tmp_path):
    write_examples(tmp_path / "data", [{"x": 1}, {"x": 1.5}])
    assert "data, record 1: feature 'x' holds float values here, but was int64" in feedline.failure(job())


def test_large_strings_reach_their_batch(feedline, tmp_path):
    images = [random.Random(seed).randbytes(20_000) for seed in range(12)]
    write_examples(tmp_path / "data", [{"image": image} for image in images])
    assert list(map(bytes, feedline.items(job())["image"])) == images
    batches = feedline.items({**job(), "stages": [{"batch": 3}]})["image"]
    assert [row.tobytes() for batch in batches for row in batch] == images


def test_a_schema_casts_and_shapes(feedline, tmp_path, with_schema):
    record = {"n": 300, "box": [1.5, 2.5, -3.5, 4.0], "words": ["a", "", "ccc"], "one": "hi", "many": [1, 2]}
    write_examples(tmp_path / "data", [{**record, "byte": "A"}])
    columns = {
        "byte": {"type": "uint8", "rank": 0},
        "n": {"type": "uint8", "rank": 0},
        "box": {"type": "float16", "rank": 2, "shape": [-1, 2]},
        "words": {"type": "string", "rank": 1},
        "one": {"type": "string", "rank": 0},
        "many": {"type": "float64", "rank": 0},
    }
    expected = {
        "byte": np.array([65], np.uint8),
        "n": np.array(44, np.uint8),
        "box": np.array([[1.5, 2.5], [-3.5, 4]], np.float16),
        "words": np.array([b"a", b"", b"ccc"]),
        "one": np.array(b"hi"),
        "many": np.array([1.0, 2.0]),
    }
    items = feedline.items(with_schema(columns))
    for name, array in expected.items():
        np.testing.assert_array_equal(items[name][0], array, strict=True)


@pytest.mark.parametrize(
    ("name", "column", "cause"),
    [
        (
            "lable",
            {"type": "int64", "rank": 1},
            "is missing, and the schema requires it; did you mean 'label'?",
        ),
        ("label", {"type": "int64", "rank": 1, "shape": [2]}, "has 3 values, but the schema says int64[2]"),
        ("label", {"type": "int64", "rank": 2, "shape": [-1, 2]}, "has 3 values"),
        ("label", {"type": "string", "rank": 1}, "holds int64 values, but the schema says string"),
        (
            "text",
            {"type": "int32", "rank": 1},
            "holds bytes values, but the schema says int32; make it uint8",
        ),
    ],
)
def test_a_record_that_does_not_fit_the_schema_is_named(feedline, tmp_path, with_schema, name, column, cause):
    write_examples(tmp_path / "data", [{"label": [1, 2, 3], "text": "a"}])
    assert f"data, record 0: feature '{name}' {cause}" in feedline.failure(with_schema({name: column}))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"type": "int46", "rank": 1}, "line 4: type: 'int46' is not one of its values"),
        (
            {"type": "int64", "rank": 1, "shap": [1]},
            "line 6: a column has no key 'shap'; did you mean 'shape'?",
        ),
        ({"type": "int64"}, "line 3: column 'x' needs a 'rank'"),
        ({"type": "int64", "rank": 2, "shape": [-1, -1]}, "line 3: shape: only one size may be -1"),
        ("int64", "line 3: expected a column"),
    ],
)
def test_a_bad_schema_is_refused_by_line(feedline, tmp_path, with_schema, column, message):
    write_examples(tmp_path / "data", [{"x": 1}])
    assert f"schema.json, {message}" in feedline.failure(with_schema({"x": column}), status=2)


def test_a_schema_saved_on_windows_caps_the_rows(feedline, tmp_path):
    write_examples(tmp_path / "data", [{"x": number} for number in range(5)])
    text = json.dumps({"numRows": 3, "columns": {"x": {"type": "int32", "rank": 0}}}, indent="\t")
    (tmp_path / "schema.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert lists(feedline.items(job(schema="schema.json"))["x"]) == [0, 1, 2]
