"""TensorFlow's serialized tensors. tests/engines/test_serialized_tensors.py has TensorFlow's own."""

import json
import struct

import numpy as np
import pytest
from support.images import assert_same
from support.tfrecords import field, tensor_proto, varint, write_examples

FLOAT, DOUBLE, INT32, STRING, COMPLEX = 1, 2, 3, 7, 8
ARRAY = np.arange(384, dtype=np.float32).reshape(128, 3)
SERIALIZED = tensor_proto(FLOAT, ARRAY.shape, field(4, ARRAY.tobytes()))


def job_of(feedline, values, *stages, **source):
    write_examples(feedline.folder / "in", [{"x": value} for value in values])
    return {"source": {"tfrecord": {"files": "in", **source}}, "stages": list(stages)}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (SERIALIZED, ARRAY),
        (tensor_proto(FLOAT, (0, 2), b""), np.zeros((0, 2), np.float32)),
        (tensor_proto(DOUBLE, (), b"\x31" + struct.pack("<d", 0.1)), np.array(0.1)),
        (tensor_proto(INT32, (4,), field(7, varint(-2) + varint(7))), np.int32([-2, 7, 7, 7])),
        (tensor_proto(INT32, (2,), b""), np.int32([0, 0])),
        (
            tensor_proto(STRING, (3,), field(8, b"ab") + field(8, b"") + field(8, b"c")),
            np.array([b"ab", b"", b"c"]),
        ),
    ],
    ids=["content", "empty", "unpacked", "repeated", "zeros", "strings"],
)
def test_a_tensor_has_its_own_type_and_shape(feedline, message, expected):
    assert_same(feedline.items(job_of(feedline, [message], "parse_tensor"))["x"][0], expected)


def test_tensors_of_a_text_column_are_batched(feedline):
    schema = json.dumps({"columns": {"x": {"type": "string", "rank": 0}}})
    job = job_of(feedline, [SERIALIZED] * 2, "parse_tensor", {"batch": 2}, schema=schema)
    assert_same(feedline.items(job)["x"][0], np.stack([ARRAY] * 2))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (ARRAY.tobytes(), "no serialized tensor"),
        (SERIALIZED[:-1], "no serialized tensor"),
        ([SERIALIZED] * 2, "several tensors"),
        (tensor_proto(FLOAT, (2,), field(4, bytes(4))), "float32[2], but holds 4 bytes"),
        (tensor_proto(INT32, (1,), field(7, b"\1\2")), "its values do not fit"),
        (tensor_proto(COMPLEX, (1,), field(4, bytes(8))), "type 8"),
        (tensor_proto(FLOAT, (1,) * 9, b""), "limit of 8"),
        (tensor_proto(FLOAT, (2**30,) * 3, b""), "beyond the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_a_bad_row(feedline, value, cause):
    assert cause in feedline.failure(job_of(feedline, [value], "parse_tensor"))


@pytest.mark.parametrize("before", [[], [{"batch": 1}]], ids=["row", "batch"])
@pytest.mark.parametrize("data_type", ["float32", "uint8", "int64"])
def test_decode_raw_names_the_op_for_them(feedline, data_type, before):
    job = {**job_of(feedline, [SERIALIZED], *before, {"decode_raw": data_type}), "on_error": "skip"}
    assert "use parse_tensor" in feedline.failure(job, status=2)


def test_decode_raw_takes_bytes_that_only_start_like_one(feedline):
    start = SERIALIZED[:100]
    assert feedline.items(job_of(feedline, [start], {"decode_raw": "uint8"}))["x"][0].tobytes() == start
