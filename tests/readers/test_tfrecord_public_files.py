"""Other projects' files, against what TensorFlow reads from them."""

import hashlib
import json

import numpy as np
import pytest

DTYPES = {"int64": np.int64, "float": np.float32, "bytes": np.uint8}


@pytest.fixture(scope="session")
def expected(data):
    return json.loads((data / "tfrecord" / "expected.json").read_text())


def check_feature(rows, facts, records, where):
    assert len(rows) == records, where
    assert all(row.ndim == 1 for row in rows), where
    values = np.concatenate(rows)
    if facts["kind"] is None:
        assert values.size == 0, where
        return
    assert values.dtype == DTYPES[facts["kind"]], where
    if facts["kind"] == "bytes":
        assert values.size == facts["bytes_total"], where
        return
    lengths = [len(row) for row in rows]
    assert max(lengths) == facts["max_len"], where
    assert min(lengths) == (facts["min_len"] if facts["present"] == records else 0), where
    if facts["kind"] == "int64":
        assert sum(values.tolist()) == facts["int64_sum"], where
    else:
        assert values.sum(dtype=np.float64) == pytest.approx(facts["float_sum"], rel=1e-9, abs=1e-9), where


def check_feature_list(rows, facts, where):
    assert len(rows) == facts["present"], where
    assert (min(map(len, rows)), max(map(len, rows))) == (facts["min_steps"], facts["max_steps"]), where
    steps = [step for row in rows for step in row]
    if facts["kind"] == "bytes":
        assert {len(step) for step in steps} == {facts["min_len"], facts["max_len"]}, where
        assert sum(len(string) for step in steps for string in step) == facts["bytes_total"], where
    else:
        check_feature(steps, {**facts, "present": len(steps)}, len(steps), where)


def test_raw_records_are_the_payloads(feedline, data, expected):
    for name, facts in expected.items():
        if facts["record_kind"] == "other" or name.endswith(("sequence_example.tfrecord", "0001.data")):
            rows = feedline.items({"source": {"tfrecord": {"files": data / "tfrecord" / name, "raw": True}}})[
                "record"
            ]
            assert len(rows) == facts["record_count"], name
            assert hashlib.sha256(np.concatenate(rows)).hexdigest() == facts["payload_sha256"], name


def test_every_example_file_reads_as_in_tensorflow(feedline, data, expected):
    examples = {name: facts for name, facts in expected.items() if facts["record_kind"] != "other"}
    assert len(examples) > 30
    for name, facts in examples.items():
        # A file for each row and column is slow, so a long file is dumped as one batch if its shapes allow.
        is_batched = facts["record_count"] > 1000 and all(
            feature["min_len"] == feature["max_len"] for feature in facts["features"].values()
        )
        stages = [{"batch": {"batch_size": facts["record_count"]}}] if is_batched else []
        items = feedline.items(
            {"source": {"tfrecord": {"files": data / "tfrecord" / name}}, "stages": stages}
        )
        lists = facts.get("feature_lists", {})
        assert sorted(items) == sorted(
            feature.replace("/", "_") for feature in [*facts["features"], *lists]
        ), name
        for feature, list_facts in lists.items():
            check_feature_list(items[feature], list_facts, (name, feature))
        for feature, feature_facts in facts["features"].items():
            rows = items[feature.replace("/", "_")]
            check_feature(
                rows[0] if is_batched else rows, feature_facts, facts["record_count"], (name, feature)
            )


def test_records_of_another_message_type_are_refused(feedline, data, expected):
    others = [name for name, facts in expected.items() if facts["record_kind"] == "other"]
    assert others
    for name in others:
        message = feedline.failure({"source": {"tfrecord": {"files": data / "tfrecord" / name}}})
        assert f"{name}, record 0: the record is not a tf.train.Example" in message


def test_joined_gzip_files_read_as_both(feedline, data, expected, tmp_path):
    names = [f"mindspore/tf_file_dataset/test{number}.data.gz" for number in (1, 2)]
    (tmp_path / "joined").write_bytes(b"".join((data / "tfrecord" / name).read_bytes() for name in names))
    rows = feedline.items({"source": {"tfrecord": {"files": "joined"}}})["scalars"]
    assert len(rows) == 20
    assert np.sum(rows) == sum(expected[name]["int64_sum"] for name in names)


def test_mindspores_schemas_give_their_types_and_shapes(feedline, data):
    paths = sorted((data / "tfrecord" / "mindspore").glob("*/*.json"))
    assert len(paths) > 15
    for path in paths:
        schema = json.loads(path.read_text())
        files = min(file for file in path.parent.iterdir() if file.suffix != ".json")
        job = {"source": {"tfrecord": {"files": files, "schema": path}}}
        if path.name == "datasetSchemaPadBytes10.json":
            assert "'col_binary' has 1 value, but the schema says uint8[-1, 10]" in feedline.failure(job)
            continue
        items, untyped = feedline.items(job), feedline.items({"source": {"tfrecord": {"files": files}}})
        assert sorted(items) == sorted(schema["columns"]), path
        for name, column in schema["columns"].items():
            assert len(items[name]) == min(len(untyped[name]), schema.get("numRows", np.inf)), path
            for row, values in zip(items[name], untyped[name], strict=False):
                assert row.ndim == (column["rank"] or column["type"] == "uint8"), (path, name)
                if column["type"] == "string":
                    assert b"".join(row.ravel().tolist()) == values.tobytes(), (path, name)
                else:
                    want = values.astype(column["type"]).reshape(column.get("shape", row.shape))
                    np.testing.assert_array_equal(row, want, strict=True)
