import json

import numpy as np
import pytest
from support.folders import put_image
from support.programs import ROOT, load_dump
from support.tables import table
from support.tfrecords import write_examples

LENGTHS = [3, 0, 5, 1, 9, 2, 4]


@pytest.fixture
def job(feedline):
    rows = [{"tokens": list(range(1, length + 1)), "x": number} for number, length in enumerate(LENGTHS)]
    return lambda *stages: {"source": table(feedline, rows), "stages": list(stages)}


def padded(numbers, width, value=0):
    return [list(range(1, LENGTHS[n] + 1)) + [value] * (width - LENGTHS[n]) for n in numbers]


def lists(arrays):
    return [array.tolist() for array in arrays]


@pytest.mark.parametrize(
    ("options", "widths", "value"),
    [
        ({}, [5, 9], 0),
        ({"pad_info": {"tokens": {"value": -1}}}, [5, 9], -1),
        ({"pad_info": {"tokens": {"shape": [10], "value": 7}}}, [10, 10], 7),
        ({"pad_info": {"tokens": {}}, "pad_to_multiple_of": 8}, [8, 16], 0),
    ],
)
def test_padded_batch_pads_to_the_longest_a_shape_or_a_multiple(feedline, job, options, widths, value):
    items = feedline.items(job({"padded_batch": {"batch_size": 4, **options}}))
    assert lists(items["tokens"]) == [
        padded(range(4), widths[0], value),
        padded(range(4, 7), widths[1], value),
    ]
    assert lists(items["x"]) == [[[0], [1], [2], [3]], [[4], [5], [6]]]


def test_images_are_padded_in_both_directions_and_keep_their_channels(feedline, tmp_path):
    sizes = [(3, 9), (7, 2)]
    for number, size in enumerate(sizes):
        put_image(tmp_path / "data" / "class" / f"{number}.png", 50, size)
    stages = ["decode", {"padded_batch": {"batch_size": 2, "pad_to_multiple_of": 4}}]
    (batch,) = feedline.items({"source": {"image_folder": "data"}, "stages": stages})["image"]
    expected = np.zeros((2, 12, 8, 3), np.uint8)
    for image, (width, height) in zip(expected, sizes, strict=True):
        image[:height, :width] = 50
    np.testing.assert_array_equal(batch, expected, strict=True)


def test_a_ragged_column_is_values_and_offsets(feedline, job):
    items = feedline.items(job({"batch": {"batch_size": 4, "ragged": "tokens"}}))
    assert lists(items["tokens"]) == [[1, 2, 3, 1, 2, 3, 4, 5, 1], [*range(1, 10), 1, 2, 1, 2, 3, 4]]
    assert lists(items["tokens_offsets"]) == [[0, 3, 3, 8, 9], [0, 9, 11, 15]]
    assert items["tokens_offsets"][0].dtype == np.int64


def test_text_of_any_width_is_stacked_padded_or_ragged(feedline, tmp_path):
    words = [[b"a", b"bcd"], [b"efghi"], [b"j", b"k", b"l"]]
    source = table(feedline, [{"first": row[0], "words": row} for row in words])
    columns = {"first": {"type": "string", "rank": 0}, "words": {"type": "string", "rank": 1}}
    (tmp_path / "schema.json").write_text(json.dumps({"columns": columns}))
    source["tfrecord"]["schema"] = "schema.json"
    items = feedline.items({"source": source, "stages": [{"padded_batch": 3}]})
    assert lists(items["first"]) == [[b"a", b"efghi", b"j"]]
    assert lists(items["words"]) == [[row + [b""] * (3 - len(row)) for row in words]]
    items = feedline.items({"source": source, "stages": [{"batch": {"batch_size": 3, "ragged": "words"}}]})
    assert lists(items["words"]) == [sum(words, [])]


def buckets(**options):
    defaults = {"column_names": ["tokens"], "bucket_boundaries": [3, 6], "bucket_batch_sizes": [2, 2, 5]}
    return {"bucket_batch_by_length": {**defaults, **options}}


def test_a_bucket_leaves_when_full_and_the_rest_at_the_end(feedline, job):
    groups = [([0, 2], 5), ([1, 3], 1), ([5], 2), ([6], 4), ([4], 9)]
    expected = [padded(numbers, width) for numbers, width in groups]
    assert lists(feedline.items(job(buckets()), "--epochs", 2)["tokens"]) == expected * 2
    assert lists(feedline.items(job(buckets(drop_remainder=True)))["tokens"]) == expected[:2]


def test_padding_to_the_boundary_names_a_row_beyond_the_last(feedline, job):
    stage = buckets(pad_to_bucket_boundary=True, pad_info={"tokens": {}})
    assert "record 4: its length is not below the last boundary, 6" in feedline.failure(job(stage))
    short = {"filter": {"column": "tokens", "of": "length", "less_than": 6}}
    assert [batch.shape for batch in feedline.items(job(short, stage))["tokens"]] == [
        (2, 5),
        (2, 2),
        (1, 2),
        (1, 5),
    ]


def test_a_row_longer_than_its_pad_shape_is_named_and_not_cut(feedline, job):
    message = feedline.failure(job({"padded_batch": {"batch_size": 7, "pad_info": {"tokens": 6}}}))
    assert "record 4: column 'tokens' is int64[9], which is longer than the 6" in message


@pytest.mark.parametrize(
    ("stage", "expected"),
    [
        ({"padded_batch": {"batch_size": 2, "pad_info": {"token": 3}}}, "did you mean 'tokens'?"),
        ({"padded_batch": {"batch_size": 2, "pad_info": {"tokens": [3, 3]}}}, "needs 1 sizes, not 2"),
        (
            {"padded_batch": {"batch_size": 2, "pad_info": {"tokens": {"value": 0.5}}}},
            "cannot hold the pad value",
        ),
        ({"padded_batch": {"batch_size": 2, "pad_info": {"x": 1}, "ragged": "x"}}, "choose one"),
        (buckets(bucket_batch_sizes=[1, 2]), "2 boundaries make 3 buckets"),
        (buckets(bucket_boundaries=[6, 3]), "must rise"),
    ],
)
def test_a_wrong_batch_stage_is_refused_at_planning(feedline, job, stage, expected):
    assert expected in feedline.failure(job(stage), status=2)


def test_explain_shows_the_shapes_that_padding_fixes(feedline, job):
    stage = {
        "padded_batch": {"batch_size": 2, "drop_remainder": True, "pad_info": {"tokens": 9}, "ragged": "x"}
    }
    plan = json.loads(feedline.call("feedline", "explain", feedline.job_file(job(stage)), "--json").stdout)
    assert {column["name"]: column["shape"] for column in plan["columns"]} == {
        "tokens": [2, 9],
        "x": [-1],
        "x_offsets": [3],
    }


def test_the_bert_job_gives_every_sequence_once_in_four_lengths(feedline, tmp_path):
    lengths = np.random.default_rng(0).integers(5, 513, 150)
    rows = [
        {
            "input_ids": [number + 1] * length,
            "input_mask": [1] * length,
            "segment_ids": [0] * length,
            "masked_lm_positions": [1] * (length // 7 + 1),
            "masked_lm_ids": [2] * (length // 7 + 1),
            "masked_lm_weights": [1.0] * (length // 7 + 1),
            "next_sentence_labels": number % 2,
        }
        for number, length in enumerate(lengths)
    ]
    table(feedline, rows, "data/bert-0")
    feedline.run((ROOT / "configs" / "bert_buckets.yaml").read_text() + "  - dump: out\n")
    items = load_dump(tmp_path / "out")
    assert {batch.shape[1] for batch in items["input_ids"]} == {64, 128, 256, 512}
    assert {batch.shape[1] for batch in items["masked_lm_weights"]} == {80}
    assert {batch.shape[1] for batch in items["next_sentence_labels"]} == {1}
    ids, masks = (sum(lists(items[name]), []) for name in ("input_ids", "input_mask"))
    assert sorted((row[0] - 1, sum(mask)) for row, mask in zip(ids, masks, strict=True)) == list(
        enumerate(lengths)
    )


@pytest.mark.parametrize(
    "batch", [{"batch": {"ragged": "list"}}, {"padded_batch": {"pad_info": {"list": {}}}}], ids=str
)
def test_large_columns_beside_uneven_ones_are_right_even_where_their_size_changes(
    feedline, running_server, batch
):
    """They are written in place, in a block that is laid out by the batch before."""
    random = np.random.default_rng(0)
    sizes = [40000] * 36 + [50000] * 8 + [10] * 4 + [40000] * 7
    rows = [{"large": random.bytes(size), "list": np.arange(n % 5 + 1)} for n, size in enumerate(sizes)]
    source = {
        "tfrecord": {"files": write_examples(feedline.folder / "rows", rows), "columns": ["large", "list"]}
    }
    ((name, options),) = batch.items()
    stages = ["cache", "duplicate", {name: {"batch_size": 4, **options}}]
    for workers in (1, 3):
        items = feedline.items({"source": source, "stages": stages}, "--workers", workers)
        for column in ("large", "large_copy"):
            assert [row.tobytes() for each in items[column] for row in each] == [row["large"] for row in rows]
        assert [each.sum() for each in items["list"]] == [
            sum(row["list"].sum() for row in rows[first : first + 4]) for first in range(0, len(rows), 4)
        ]
    rows[33]["large"] = bytes(40001)
    write_examples(feedline.folder / "rows", rows)
    assert "uint8[40001] in" in feedline.failure({"source": source, "stages": stages[1:]})
