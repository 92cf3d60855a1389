"""Lists of strings, steps of unequal length, nulls, and features that hold several images."""

import io
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from support.images import encode, noise
from support.nested import ROWS, delivered, nested_source
from support.outputs import described
from support.tfrecords import sequence_example, write_examples, write_records

FRAMES = [encode(noise(9, 7, 3, seed=seed), kind) for seed, kind in enumerate(["PNG", "JPEG", "PNG", "JPEG"])]
PIXELS = np.stack([Image.open(io.BytesIO(frame)) for frame in FRAMES])
SURVEYED = 1000


def job(*stages, **options):
    return {"source": {"tfrecord": {"files": "data", **options}}, "stages": list(stages)}


def schema(**columns):
    entries = {
        name: {"type": dtype, "rank": len(shape), "shape": shape} for name, (dtype, shape) in columns.items()
    }
    return json.dumps({"columns": entries})


def test_lists_and_nulls_come_as_they_were_written(feedline, tmp_path):
    assert delivered(feedline, {"source": nested_source(tmp_path)}) == ROWS


def test_explain_tells_which_columns_belong_together(feedline, tmp_path):
    columns = described(
        feedline, {"source": nested_source(tmp_path, columns=["blobs"], lists="blobs", nullable="blobs")}
    )
    assert columns["columns"] == [
        {"name": "blobs", "type": "uint8", "shape": [-1]},
        {"name": "blobs_offsets", "type": "int64", "shape": [-1], "role": "offsets", "parent": "blobs"},
        {
            "name": "blobs_offsets2",
            "type": "int64",
            "shape": [-1],
            "role": "offsets",
            "parent": "blobs_offsets",
        },
        {"name": "blobs_valid", "type": "bool", "shape": [], "role": "validity", "parent": "blobs"},
    ]


def test_a_schema_types_the_lists_and_the_nulls(feedline, tmp_path):
    declared = schema(
        score=("float16", []), words=("string", [-1]), steps=("int16", [-1]), blobs=("uint8", [-1])
    )
    source = nested_source(tmp_path, schema=declared)
    assert delivered(feedline, {"source": source}) == [
        {k: v for k, v in row.items() if k != "id"}
        for row in [{**row, "score": row["score"] and row["score"][0]} for row in ROWS]
    ]
    items = feedline.items({"source": source})
    assert_array_equal(items["score"], np.float16([0.5, 0, 2.5, 0, 4.5]), strict=True)
    assert items["steps"][0].dtype == np.int16


def test_a_default_is_what_a_null_holds(feedline, tmp_path):
    items = feedline.items({"source": nested_source(tmp_path, defaults={"score": -1, "words": ["p", "q"]})})
    assert np.ravel(items["score"]).tolist() == [0.5, -1, 2.5, -1, 4.5]
    assert (items["words"][2].tobytes(), items["words_offsets"][2].tolist()) == (b"pq", [0, 1, 2])
    assert np.array(items["score_valid"]).tolist() == [True, False, True, False, True]


def test_offsets_count_the_items_of_a_schemas_shape(feedline, tmp_path):
    write_records(tmp_path / "data", [sequence_example({}, {"boxes": [range(8), [], range(4)]})])
    assert delivered(feedline, job(lists="boxes", schema=schema(boxes=("int32", [-1, 4])))) == [
        {"boxes": [[[0, 1, 2, 3], [4, 5, 6, 7]], [], [[0, 1, 2, 3]]]}
    ]
    assert "does not fit the schema's int32[-1, 3]" in feedline.failure(
        job(lists="boxes", schema=schema(boxes=("int32", [-1, 3])))
    )
    assert "make its first size -1" in feedline.failure(
        job(lists="boxes", schema=schema(boxes=("int32", [3, 4]))), status=2
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lists": "word"}, "lists: there is no column 'word'; did you mean 'words'?"),
        ({"nullable": "word"}, "nullable: there is no column 'word'"),
        ({"lists": ["words", "words"]}, "lists: 'words' is named twice"),
        ({"nullable": "words"}, "there is already a column 'words_valid'"),
        ({"lists": "words", "raw": True}, "`raw` gives only the column 'record'"),
    ],
)
def test_mistakes_are_refused_at_planning(feedline, tmp_path, options, cause):
    write_examples(tmp_path / "data", [{"words": ["a", "b"], "words_valid": 1}])
    assert cause in feedline.failure(job(**options), status=2)


def test_decode_gives_every_image_of_a_feature(feedline, tmp_path):
    write_examples(tmp_path / "data", [{"video": FRAMES[:1]}, {"video": FRAMES}, {}])
    one, four, none = feedline.items(job("decode"))["video"]
    assert_array_equal(one, PIXELS[:1], strict=True)
    assert_array_equal(four, PIXELS, strict=True)
    assert none.shape == (0, 0, 0, 3)
    batch = feedline.items(job("decode", {"batch": {"batch_size": 3, "ragged": "video"}}))
    assert_array_equal(batch["video"][0], np.concatenate([PIXELS[:1], PIXELS]), strict=True)
    assert batch["video_offsets"][0].tolist() == [0, 1, 5, 5]


def test_decode_gives_every_image_of_a_feature_list_or_a_ragged_batch(feedline, tmp_path):
    write_records(tmp_path / "data", [sequence_example({}, {"video": [FRAMES[:2], FRAMES[2:]]})])
    assert_array_equal(feedline.items(job("decode"))["video"][0], PIXELS.reshape(2, 2, 9, 7, 3), strict=True)
    write_examples(tmp_path / "data", [{"image": frame} for frame in FRAMES])
    items = feedline.items(job({"batch": {"batch_size": 4, "ragged": "image"}}, "decode"))
    assert list(items) == ["image"]
    assert_array_equal(items["image"][0], PIXELS, strict=True)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        (
            [[FRAMES[0], encode(noise(5, 5, 3), "PNG")]],
            "image 1 of the list: it is uint8[5, 5, 3], and the first is",
        ),
        ([[FRAMES[0], FRAMES[1][:99]]], "image 1 of the list: "),
        ([FRAMES[:2], FRAMES[:1]], "its lists hold unequal numbers of images"),
    ],
)
def test_images_that_make_no_one_array_are_a_bad_row(feedline, tmp_path, steps, cause):
    write_records(tmp_path / "data", [sequence_example({}, {"video": steps})])
    assert cause in feedline.failure(job("decode"))


@pytest.mark.parametrize(
    "stage", [{"random_crop_decode_resize": 5}, "image_size", {"views": {"a": {"stages": ["decode"]}}}]
)
def test_no_other_op_takes_a_list_of_images_for_its_first(feedline, tmp_path, stage):
    write_examples(tmp_path / "data", [{"video": FRAMES}])
    assert "column 'video' holds lists" in feedline.failure(job(stage), status=2)


@pytest.mark.parametrize("options", [{"columns": ["video"]}, {"schema": schema(video=("uint8", [-1]))}])
def test_images_are_never_joined_where_planning_saw_only_one(feedline, tmp_path, options):
    write_examples(tmp_path / "data", [{"video": FRAMES[0]}, {"video": FRAMES}])
    assert "record 1: feature 'video' holds several images; name it in `lists`" in feedline.failure(
        job("decode", **options)
    )
    assert_array_equal(feedline.items(job("decode", lists="video", **options))["video"][1], PIXELS)


def test_one_image_in_several_strings_is_still_joined(feedline, tmp_path):
    write_examples(tmp_path / "data", [{"image": [FRAMES[0][:50], FRAMES[0][50:]]}])
    assert_array_equal(feedline.items(job("decode"))["image"][0], PIXELS[0], strict=True)


def test_binary_strings_of_unequal_length_are_lists_unasked(feedline, tmp_path):
    steps = [[[b"a\0"]], [[b"a"], [b"\0\0\0", b""]]]
    write_records(tmp_path / "data", [sequence_example({}, {"blobs": one}) for one in steps])
    assert delivered(feedline, job(columns=["blobs"])) == [{"blobs": one} for one in steps]


@pytest.mark.parametrize("usual", [b"text", b"\0\1\2\0"])
def test_a_late_string_whose_length_would_be_lost_is_a_bad_row(feedline, tmp_path, usual):
    records = [sequence_example({}, {"s": [usual]})] * SURVEYED + [sequence_example({}, {"s": [b"ab\0"]})]
    write_records(tmp_path / "data", records)
    assert f"record {SURVEYED}: feature list 's' has a binary string" in feedline.failure(job())
    assert delivered(feedline, job({"skip": SURVEYED}, lists="s")) == [{"s": [[b"ab\0"]]}]
