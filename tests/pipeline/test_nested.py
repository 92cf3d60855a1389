"""Nested columns through ops, filters, batches and combined sources."""

import numpy as np
import pytest
from support.nested import ROWS, delivered, divide, nested_source
from support.outputs import described
from support.tables import listed

BUCKETS = {"column_names": ["id"], "bucket_boundaries": [9], "bucket_batch_sizes": [2, 2]}


@pytest.fixture
def job(tmp_path):
    return lambda *stages: {"source": nested_source(tmp_path), "stages": list(stages)}


def only(*names, rows=ROWS):
    return [{name: row[name] for name in names} for row in rows]


def names_of(feedline, job):
    return [column["name"] for column in described(feedline, job)["columns"]]


@pytest.mark.parametrize(
    "stage",
    [
        {"batch": 1},
        {"batch": 2},
        {"batch": 5},
        {"padded_batch": 3},
        {"bucket_batch_by_length": BUCKETS},
        {"batch": {"batch_size": 3, "ragged": ["score", "words"]}},
    ],
)
def test_a_batch_adds_a_level_that_has_a_list_for_each_row(feedline, job, stage):
    assert delivered(feedline, job(stage), is_batch=True) == ROWS


def test_a_batch_of_batches_adds_another(feedline, job):
    items = feedline.items(job({"project": ["steps"]}, {"take": 4}, {"batch": 2}, {"batch": 2}))
    value = items["steps"][0].tolist()
    for level in ("", "2", "3"):
        value = divide(value, items[f"steps_offsets{level}"][0])
    assert value == [[ROWS[0]["steps"], []], [ROWS[2]["steps"], []]]
    assert items["steps_valid"][0].tolist() == [[True, True], [True, False]]


def test_an_empty_null_is_zeros_of_the_other_rows_shape(feedline, job):
    (scores,) = feedline.items(job({"skip": 1}, {"batch": 4}))["score"]
    assert scores.tolist() == [[0], [2.5], [0], [4.5]]


def test_project_keeps_a_columns_offsets_and_validity(feedline, job):
    projected = job({"project": ["blobs", "id"]})
    assert names_of(feedline, projected) == ["blobs", "id", "blobs_offsets", "blobs_valid", "blobs_offsets2"]
    assert delivered(feedline, projected) == only("blobs", "id")
    assert delivered(feedline, job({"batch": 2}, {"project": ["blobs"]}), is_batch=True) == only("blobs")
    assert names_of(feedline, job({"project": ["steps_valid"]}, {"batch": 2})) == ["steps_valid"]


def test_the_offsets_of_a_ragged_column_stay_columns_of_their_own(feedline, job):
    ragged = [{"project": ["id"]}, {"batch": {"batch_size": 2, "ragged": "id"}}]
    assert names_of(feedline, job(*ragged, {"project": ["id"]})) == ["id"]
    renaming = {"rename": {"input_columns": "id", "output_columns": "n"}}
    assert names_of(feedline, job(*ragged, renaming)) == ["n", "id_offsets"]


def test_rename_and_duplicate_take_the_whole_group(feedline, job):
    swap = {"rename": {"input_columns": ["words", "blobs"], "output_columns": ["blobs", "words"]}}
    copy = {"duplicate": {"column": "words", "output_column": "again"}}
    expected = [{**row, "words": row["blobs"], "blobs": row["words"], "again": row["blobs"]} for row in ROWS]
    assert delivered(feedline, job(swap, copy, {"batch": 2}), is_batch=True) == expected


@pytest.mark.parametrize(
    ("comparison", "ids"),
    [
        ({"column": "blobs", "of": "length", "at_least": 2}, [1, 4]),
        ({"column": "words", "of": "length", "less_than": 2}, [1, 3]),
        ({"column": "score", "not_equal": 2.5}, [0, 4]),
        ({"column": "score_valid", "equal": False}, [1, 3]),
    ],
)
@pytest.mark.parametrize("shard", [{}, {"shard": {"num_shards": 1, "shard_id": 0}}])
def test_a_filter_counts_the_outermost_list_and_passes_no_null(feedline, job, comparison, ids, shard):
    assert delivered(feedline, {**job({"filter": comparison}), **shard}) == [ROWS[number] for number in ids]


def test_an_op_sees_the_values_and_leaves_the_offsets(feedline, job):
    rows = delivered(
        feedline, job({"clip": {"column": "steps", "min": 0, "max": 5}}, {"batch": 2}), is_batch=True
    )
    assert [row["steps"] for row in rows] == [[[1], [], [2, 3]], [], [[0, 5, 5]], None, [[5], [5]]]


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        (
            {"slice": {"column": "steps", "slices": ":2"}},
            "column 'steps', now int64[2], no longer fits its offsets",
        ),
        ({"slice": {"column": "steps_offsets", "slices": "1:"}}, "no longer fits its offsets"),
        ({"filter": {"column": "words", "equal": "a"}}, "column 'words' holds lists; use `of: length`"),
        ({"padded_batch": {"batch_size": 2, "pad_info": {"steps": 1}}}, "add pad_lists before the batch"),
        ({"resize": {"column": "steps", "size": 2}}, "resize"),
    ],
)
def test_what_would_break_a_list_is_refused(feedline, job, stage, cause):
    assert cause in feedline.failure({**job(stage), "on_error": "skip"}, status=2)


def test_pad_lists_makes_each_level_a_dimension(feedline, job):
    items = feedline.items(
        job({"pad_lists": {"column": "steps", "pad_value": -1}}, {"pad_lists": {"column": "blobs"}})
    )
    assert "steps_offsets" not in items and "steps_valid" in items
    assert [row.tolist() for row in items["steps"]] == [
        [[1, -1], [-1, -1], [2, 3]],
        [],
        [[-4, 5, 600]],
        [],
        [[6], [7]],
    ]
    expected = np.zeros((3, 2, 3), np.uint8)
    expected[2, 0, :2] = list(b"yz")
    np.testing.assert_array_equal(items["blobs"][1], expected, strict=True)
    (batch,) = feedline.items(job({"skip": 2}, {"batch": 3}, {"pad_lists": {"column": "steps"}}))["steps"]
    assert batch.tolist() == [[[-4, 5, 600], [0, 0, 0]], [[0, 0, 0], [0, 0, 0]], [[6, 0, 0], [7, 0, 0]]]


def test_concat_zip_and_mix_keep_the_groups(feedline, job):
    def rows(source):
        return delivered(feedline, {"source": source, "stages": [{"batch": 3}]}, is_batch=True)

    assert rows({"concat": {"jobs": [job(), job({"take": 2})]}}) == ROWS + ROWS[:2]
    assert (
        sorted(rows({"mix": {"jobs": [job({"take": 2}), job({"skip": 2})]}}), key=lambda row: row["id"])
        == ROWS
    )
    assert rows(
        {"zip": {"jobs": [job({"project": ["blobs"]}), job({"skip": 1}, {"project": ["steps"]})]}}
    ) == [{"blobs": a["blobs"], "steps": b["steps"]} for a, b in zip(ROWS[:-1], ROWS[1:], strict=True)]


def test_concat_refuses_a_plain_column_in_the_place_of_a_validity(feedline, job):
    plain = job(
        {"project": ["id", "steps_valid"]},
        {"rename": {"input_columns": ["id", "steps_valid"], "output_columns": ["score", "score_valid"]}},
        {"type_cast": "float32"},
    )
    message = feedline.failure(
        {"source": {"concat": {"jobs": [job({"project": ["score"]}), plain]}}}, status=2
    )
    assert "column 'score_valid' is not part of the same nested column in jobs 0 and 1" in message


def test_a_ragged_string_is_its_bytes(feedline):
    texts = ["née", "x" * 99, "ab"]
    source = listed(text=texts)
    source["file_list"]["columns"]["text"]["type"] = "string"
    items = feedline.items({"source": source, "stages": [{"batch": {"batch_size": 3, "ragged": "text"}}]})
    assert [text.tobytes().decode() for text in divide(items["text"][0], items["text_offsets"][0])] == texts


@pytest.mark.parametrize("shard", [{}, {"shard": {"num_shards": 2, "shard_id": 1}}])
def test_nest_checks_the_offsets_before_any_op_follows_them(feedline, tmp_path, shard):
    """Also where the planner tries a filter on every row."""
    np.save(tmp_path / "x.npy", np.arange(6).reshape(2, 3))
    source = {"npy": {"x": "x.npy", "x_offsets": "offsets.npy"}}
    stages = [{"nest": "x"}, "pad_lists", {"filter": {"column": "x", "of": "length", "at_least": 2}}]
    job = {"source": source, "stages": stages, **shard}
    np.save(tmp_path / "offsets.npy", np.int64([[0, 3, 3], [0, 1, 3]]))
    assert feedline.items(job)["x"][-1].tolist() == [[3, 0], [4, 5]]
    np.save(tmp_path / "offsets.npy", np.int64([[0, 3, 3], [0, 1, 99999]]))
    assert "which its offsets do not divide" in feedline.failure(job)
