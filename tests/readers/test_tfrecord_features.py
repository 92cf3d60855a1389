"""Defaults, feature lists, raw records, and decoding the wrong column."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.folders import put_image
from support.tfrecords import example, field, sequence_example, write_examples, write_records


@pytest.fixture
def job(tmp_path):
    def make(schema=None, **options):
        if schema:
            columns = {
                name: {"type": dtype, "rank": len(shape), "shape": shape}
                for name, (dtype, shape) in schema.items()
            }
            (tmp_path / "schema.json").write_text(json.dumps({"columns": columns}))
            options["schema"] = "schema.json"
        return {"source": {"tfrecord": {"files": "data", **options}}}

    return make


def lists(column):
    return [row.tolist() for row in column]


def test_defaults_stand_in_for_absent_features_but_not_for_empty_ones(feedline, tmp_path, job):
    full = {"i": [1, 2], "f": 0.5, "s": "x"}
    write_examples(tmp_path / "data", [full, {"i": None}, {"i": np.int64([]), "f": [1.0, 2.0]}])
    defaults = {"i": -1, "f": [3, "nan"], "s": 12, "never": 2.5}
    items = feedline.items(job(columns=list(defaults), defaults=defaults))
    assert lists(items["i"]) == [[1, 2], [-1], []]
    assert_array_equal(items["f"][1], np.float32([3, np.nan]), strict=True)
    assert [row.tobytes() for row in items["s"]] == [b"x", b"12", b"12"]
    assert_array_equal(items["never"], np.float32([[2.5]] * 3), strict=True)


def test_defaults_take_the_schemas_types_and_shapes(feedline, tmp_path, job):
    full = {"label": 7, "grid": [1, 2, 3, 4], "boxes": [0.5] * 8, "name": "cat"}
    write_examples(tmp_path / "data", [full, {"other": 1}])
    schema = {
        "label": ("uint8", []),
        "grid": ("int16", [2, 2]),
        "boxes": ("float16", [-1, 4]),
        "name": ("string", []),
    }
    items = feedline.items(job(schema, defaults={"label": 255, "grid": -300, "boxes": [], "name": "none"}))
    assert_array_equal(items["label"], np.uint8([7, 255]), strict=True)
    assert_array_equal(items["grid"][1], np.full((2, 2), -300, np.int16), strict=True)
    assert [(row.shape, row.dtype) for row in items["boxes"]] == [((2, 4), np.float16), ((0, 4), np.float16)]
    assert lists(items["name"]) == [b"cat", b"none"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"defaults": {"lable": 0}}, "defaults: there is no column 'lable'; did you mean 'label'?"),
        ({"defaults": {"label": 0.5}}, "must be a whole number, not '0.5'"),
        (
            {"defaults": {"label": [1, 2]}, "schema": {"label": ("int32", [3])}},
            "2 values cannot fill 'label'",
        ),
        ({"defaults": {"label": 0}, "raw": True}, "`raw` gives only the column 'record'"),
    ],
)
def test_a_default_that_does_not_fit_is_refused_at_planning(feedline, tmp_path, job, options, cause):
    write_examples(tmp_path / "data", [{"label": 1}])
    assert cause in feedline.failure(job(**options), status=2)


def test_feature_lists_are_steps_by_values(feedline, tmp_path, job):
    first = {"id": [[1, -2], [300, 4], [5, 6]], "f": [0.5], "word": [["a", "bc"], ["def", ""]]}
    # Protobuf merges messages that are joined.
    joined = sequence_example({"id": 8}, {"f": [1.0, 2.0]}) + sequence_example({}, {"word": []})
    write_records(tmp_path / "data", [sequence_example({"id": 7}, first), joined])
    items = feedline.items(job())
    assert lists(items["id"]) == [[7], [8]]
    assert_array_equal(items["feature_lists_id"][0], np.int64(first["id"]), strict=True)
    assert items["feature_lists_id"][1].shape == (0, 0)
    assert_array_equal(items["f"][1], np.float32([[1], [2]]), strict=True)
    assert lists(items["word"]) == [[[b"a", b"bc"], [b"def", b""]], []]
    assert lists(feedline.items(job(columns=["feature_lists/id"]))["feature_lists_id"]) == [first["id"], []]


def test_uneven_steps_are_padded_or_flattened_on_request(feedline, tmp_path, job):
    write_records(
        tmp_path / "data", [sequence_example({}, {"n": [[1], None, [2, 3, 4]], "s": [["a", "b"], "c"]})]
    )
    assert "record 0: the steps of feature list 'n' have from 0 to 3 values" in feedline.failure(job())
    items = feedline.items(job(defaults={"n": -1, "s": ""}))
    assert lists(items["n"]) == [[[1, -1, -1], [-1, -1, -1], [2, 3, 4]]]
    assert lists(items["s"]) == [[[b"a", b"b"], [b"c", b""]]]
    assert_array_equal(feedline.items(job({"n": ("int8", [-1])}))["n"][0], np.int8([1, 2, 3, 4]), strict=True)
    cast = feedline.items(job({"n": ("float32", [-1, 3])}, defaults={"n": -1}))
    assert_array_equal(cast["n"][0], np.float32(items["n"][0]), strict=True)


def test_a_schema_shapes_the_steps(feedline, tmp_path, job):
    values = np.arange(12).reshape(3, 4)
    write_records(tmp_path / "data", [sequence_example({}, {"n": list(values), "frames": [b"ab", b"cd"]})])
    items = feedline.items(job({"n": ("float32", [-1, 2, 2]), "frames": ("uint8", [-1, 2])}))
    assert_array_equal(items["n"][0], np.float32(values).reshape(3, 2, 2), strict=True)
    assert lists(items["frames"]) == [[list(b"ab"), list(b"cd")]]
    assert "has 12 values, but the schema says" in feedline.failure(job({"n": ("int64", [-1, 6])}))
    assert "has 3 steps, but the schema says" in feedline.failure(job({"n": ("int64", [4, 3])}))


@pytest.mark.parametrize("bad", [sequence_example({}, {"n": [1, 0.5]}), example({}) + field(2, b"\x0a\x7f")])
def test_a_faulty_feature_list_is_a_bad_row(feedline, tmp_path, job, bad):
    write_records(tmp_path / "data", [sequence_example({}, {"n": [1]}), bad])
    assert "record 1: feature list 'n' is malformed" in feedline.failure(job())


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_raw_records_may_hold_anything(feedline, tmp_path, job, compression):
    payloads = [b"\xff", b"", bytes(range(256)) * 80, b"text"]
    write_records(tmp_path / "data", payloads, compression)
    assert [row.tobytes() for row in feedline.items(job(raw=True))["record"]] == payloads


def test_decoding_the_wrong_column_names_those_that_hold_images(feedline, tmp_path, job):
    image = put_image(tmp_path / "1.png").read_bytes()
    write_examples(tmp_path / "data", [{"class": 3, "format": "png", "mask": image, "photo": image}])
    message = feedline.failure({**job(), "stages": ["decode"]}, status=2)
    assert "its column is 'class', but the images are in 'mask', 'photo'" in message
    stages = [{"decode": {"column": "mask"}}, {"decode": {"column": "format"}}]
    assert "its column is 'format', but the images are in 'photo'," in feedline.failure(
        {**job(), "stages": stages}
    )
