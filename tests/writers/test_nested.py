"""Each output, given nested columns and ragged batches."""

import json

import numpy as np
import pytest
from support.images import encode, noise
from support.nested import ROWS, delivered, nested_source, rows_in
from support.outputs import read_examples, tree
from support.tables import table
from support.tfrecords import sequence_example, write_records

BATCHES = [[], [{"batch": 2}], [{"batch": {"batch_size": 3, "ragged": "score"}}]]
TOKENS = [[1, 2, 3], [], [4], [5, 6]]
FILES = [encode(noise(4, 5, 3, seed=seed), "PNG") for seed in range(3)]


def write(feedline, source, stages, output, **options):
    feedline.run({"source": source, "stages": stages, "output": {output: options}})


def arrays_in(folder):
    return {path.stem: np.load(path) for path in folder.glob("*.npy")}


@pytest.mark.parametrize("stages", BATCHES)
def test_tfrecord_gives_back_the_lists_and_nulls(feedline, tmp_path, stages):
    write(feedline, nested_source(tmp_path), stages, "tfrecord", path="out/t", shards=2)
    assert delivered(feedline, {"source": {"tfrecord": {"files": "out/t-*"}}}) == ROWS
    declared = json.loads((tmp_path / "out/t.schema.json").read_text())["columns"]
    assert [column["name"] for column in declared] == sorted(ROWS[0])


def test_tfrecord_writes_a_list_as_strings_and_a_null_as_no_feature(feedline, tmp_path):
    write(feedline, nested_source(tmp_path), [{"project": ["words", "score"]}], "tfrecord", path="t")
    expected = [{name: row[name] for name in ("words", "score") if row[name] is not None} for row in ROWS]
    assert read_examples(tmp_path / "t-00000-of-00001.tfrecord") == expected


def test_tfrecord_keeps_the_types_and_shapes_of_steps(feedline, tmp_path):
    stages = [{"project": ["steps"]}, {"type_cast": "float64"}]
    stages += [{"expand_dims": 1}, {"concatenate": {"axis": 1, "append": 0.1}}]
    source = nested_source(tmp_path)
    write(feedline, source, stages, "tfrecord", path="out/t")
    rows = delivered(feedline, {"source": {"tfrecord": {"files": "out/t-*"}}})
    assert [row["steps"] for row in rows] == [
        row["steps"] and [[[value, 0.1] for value in step] for step in row["steps"]] for row in ROWS
    ]


def test_tfrecord_keeps_the_zeros_of_a_binary_feature_list(feedline, tmp_path):
    steps = [b"\0\1\0\0", b"\2\0\0\0"]
    source = {"tfrecord": {"files": write_records(tmp_path / "in", [sequence_example({}, {"rgb": steps})])}}
    write(feedline, source, [], "tfrecord", path="t")
    assert read_examples(tmp_path / "t-00000-of-00001.tfrecord")[0]["rgb"] == steps


@pytest.mark.parametrize("stages", BATCHES)
def test_npy_is_laid_out_as_one_batch(feedline, tmp_path, stages):
    rows = ROWS[1:] + ROWS[:2]  # It starts and ends with a null.
    write(feedline, nested_source(tmp_path, rows), stages, "npy", path="out")
    assert rows_in(arrays_in(tmp_path / "out")) == rows


def test_npy_of_no_rows_has_offsets_that_start_at_0(feedline, tmp_path):
    write(feedline, nested_source(tmp_path), [{"project": ["steps"]}, {"skip": 5}], "npy", path="out")
    arrays = {name: array.tolist() for name, array in arrays_in(tmp_path / "out").items()}
    assert arrays == {"steps": [], "steps_offsets": [0], "steps_offsets2": [0], "steps_valid": []}


def test_a_ragged_batch_is_written_as_its_rows(feedline, tmp_path):
    source = table(feedline, [{"tokens": np.int64(tokens)} for tokens in TOKENS])
    ragged = [{"batch": {"batch_size": 3, "ragged": "tokens"}}]
    write(feedline, source, ragged, "tfrecord", path="t")
    assert read_examples(tmp_path / "t-00000-of-00001.tfrecord") == [{"tokens": tokens} for tokens in TOKENS]
    write(feedline, source, ragged, "npy", path="out")
    assert rows_in(arrays_in(tmp_path / "out")) == [{"tokens": tokens} for tokens in TOKENS]
    cut = {"source": source, "stages": [*ragged, {"slice": ":2"}], "output": {"npy": {"path": "cut"}}}
    assert "'tokens' is int64[2], and not one row after another" in feedline.failure(cut)


@pytest.mark.parametrize("stages", [[], [{"batch": {"batch_size": 2, "ragged": ["file_name"]}}]])
def test_image_folder_writes_a_file_for_each_image_of_a_list(feedline, tmp_path, stages):
    rows = [
        {"image": FILES[:2], "file_name": "a.png", "label": 0},
        {"file_name": "b", "label": 0},
        {"image": FILES[2], "file_name": "c", "label": 1},
    ]
    write(feedline, table(feedline, rows), stages, "image_folder", path="out")
    names = ["00000/a_00000.png", "00000/a_00001.png", "00001/c_00000.png"]
    assert tree(tmp_path / "out", hidden=False) == dict(zip(names, FILES, strict=True))


def test_image_folder_takes_a_ragged_batch_but_no_padded_one(feedline, tmp_path):
    source = table(feedline, [{"image": file} for file in FILES])
    write(feedline, source, [{"batch": {"batch_size": 2, "ragged": "image"}}], "image_folder", path="out")
    assert tree(tmp_path / "out", hidden=False) == {f"{n:08}.png": file for n, file in enumerate(FILES)}
    padded = {
        "source": source,
        "stages": [{"padded_batch": 2}],
        "output": {"image_folder": {"path": "padded"}},
    }
    assert "remove the batch, or list 'image' under its `ragged`" in feedline.failure(padded, status=2)


def test_image_folder_has_no_file_for_a_null_image_and_no_folder_for_a_null_class(feedline, tmp_path):
    source = table(feedline, [{"label": 1}, {"image": FILES[0], "label": 1}, {"image": FILES[1]}])
    source["tfrecord"].update(nullable=["image", "label"], defaults={"label": 0})
    write(feedline, source, [{"take": 2}], "image_folder", path="out")
    assert tree(tmp_path / "out", hidden=False) == {"00001/00000001.png": FILES[0]}
    message = feedline.failure({"source": source, "output": {"image_folder": {"path": "all"}}})
    assert "record 2: the column 'label' is null" in message
