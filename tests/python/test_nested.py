"""Nested columns and uneven text through Python's sources, functions and steps."""

import tracemalloc

import feedline as ds
import numpy as np
import pytest
from support.datasets import numbers
from support.nested import OPTIONS, ROWS, divide, nested_source, rows_in, unnested
from support.tfrecords import sequence_example, write_records

WORDS = [{"words": row["words"]} for row in ROWS]
WORD_COLUMNS = ["words", "words_offsets", "words_valid"]
TEXTS = ["x" * 10_000, *(f"caption {number}\0é".ljust(99, ".") for number in range(9999))]


@pytest.fixture
def data(tmp_path):
    return ds.TFRecordDataset(nested_source(tmp_path)["tfrecord"]["files"], shuffle=False, **OPTIONS)


def items(data):
    return list(data.create_dict_iterator(num_epochs=1, output_numpy=True))


def rows(data):
    return [row for batch in items(data) for row in rows_in(batch)]


def dense_words(row):
    words = row["words"] or []
    return b"".join(words), np.cumsum([0, *map(len, words)]), row["words"] is not None


def own_words(sequential):
    source = (lambda: map(dense_words, ROWS)) if sequential else list(map(dense_words, ROWS))
    return ds.GeneratorDataset(source, WORD_COLUMNS, shuffle=False).nest("words")


def everything(*columns):
    return True


STEPS = {
    "batch": lambda data: data.batch(2),
    "padded": lambda data: data.padded_batch(2),
    "size function": lambda data: data.batch(lambda info: info.get_batch_num() + 1),
    "per_batch_map": lambda data: data.batch(2, per_batch_map=lambda ids, info: ids, input_columns="id"),
    "length function": lambda data: data.bucket_batch_by_length(["id"], [9], [2, 2], len),
    "map of values": lambda data: data.map(lambda words: words, "words").batch(2),
    "map of a group": lambda data: data.map(lambda *group: group, WORD_COLUMNS).batch(2),
    "map of a batch": lambda data: data.batch(2).map(lambda steps: steps, "steps"),
    "filter": lambda data: data.filter(everything).batch(2),
    "concat of filtered": lambda data: (data.filter(everything).take(2) + data.skip(2)).batch(3),
    "zip of filtered": lambda data: ds.zip(
        [data.filter(everything).project(["id", "blobs"]), data.project(["score", "steps", "words"])]
    ).batch(2),
    "flat_map": lambda data: numbers(5).flat_map(lambda x: data.skip(int(x)).take(1)).batch(2),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_step_keeps_the_rows_and_resumes_and_saves_them(data, step):
    made = STEPS[step](data)
    assert rows(made) == ROWS
    made.set_epoch(0)
    first = rows_in(next(made.create_dict_iterator(output_numpy=True)))
    again = STEPS[step](data)
    again.load_state_dict(made.state_dict())
    assert first + rows(again) == ROWS
    made.save("out/t")
    assert list(map(unnested, items(ds.TFRecordDataset("out/t-*", shuffle=False)))) == ROWS


def test_a_shuffle_buffer_and_a_shard_after_buckets_keep_the_groups(data):
    shuffled = data.filter(everything).take(5).shuffle(4).bucket_batch_by_length(["id"], [9], [2, 2])
    found = [row for rank in range(2) for row in rows(shuffled.shard(2, rank, "exact"))]
    assert found != ROWS == sorted(found, key=lambda row: row["id"])


def test_buckets_go_by_the_outermost_list(data):
    batches = items(data.bucket_batch_by_length(["words"], [2], [9, 9]))
    assert [batch["id"].ravel().tolist() for batch in batches] == [[1, 2, 3], [0, 4]]


@pytest.mark.parametrize("sequential", [False, True])
def test_nest_makes_a_nested_column_of_a_sources_own(data, sequential):
    own = own_words(sequential)
    assert rows(own.project("words").batch(2)) == WORDS
    assert rows((own + data.project("words")).batch(3)) == WORDS * 2
    own.save("t")
    assert rows(ds.TFRecordDataset("t-*", shuffle=False).batch(5)) == WORDS
    own.save("arrays", file_type="npy")
    assert (
        rows_in({name: np.load(f"arrays/{name}.npy") for name in [*WORD_COLUMNS, "words_offsets2"]}) == WORDS
    )


def test_a_function_may_change_the_lists_and_may_make_new_ones(data):
    def first_step(values, offsets):
        return values[: offsets[:2][-1]], offsets[:2]

    def singly(values):
        return values, np.arange(len(values) + 1), np.array([0, len(values)])

    cut = rows(data.map(first_step, ["steps", "steps_offsets"]).batch(5))
    assert [row["steps"] for row in cut] == [row["steps"] and row["steps"][:1] for row in ROWS]
    made = data.project("id").map(singly, "id", ["n", "n_offsets", "n_offsets2"]).nest("n")
    assert rows(made.batch(2)) == [{"n": [[row["id"]]]} for row in ROWS]
    with pytest.raises(
        RuntimeError, match="record 0: .*<lambda>.*: column 'steps', now int64.1., no longer fits"
    ):
        items(data.map(lambda values: values[:1], "steps"))


@pytest.mark.parametrize(
    ("offsets", "valid", "cause"),
    [
        ([0, 1], True, "'x' is int64.2., which its offsets do not divide"),
        ([1, 2], True, "do not divide"),
        ([0, 3, 2], True, "do not divide"),
        (np.int32([0, 2]), True, "must be int64"),
        ([0, 2], 1, "'x_valid' is int64.*one bool for each row"),
        ([0, 2], [True], "one bool for each row"),
    ],
)
def test_offsets_that_do_not_fit_are_a_bad_row(offsets, valid, cause):
    source = [([7, 8], offsets, valid), ([9], [0, 1], True)]
    data = ds.GeneratorDataset(source, ["x", "x_offsets", "x_valid"], shuffle=False).nest("x")
    with pytest.raises(RuntimeError, match=f"row 0.*{cause}"):
        items(data)
    ds.config.set_error_samples_mode(ds.config.ErrorSamplesMode.SKIP)
    with pytest.warns(RuntimeWarning):
        assert rows(data.batch(2)) == [{"x": [[9]]}]


def test_nest_needs_a_column_to_adopt():
    with pytest.raises(RuntimeError, match="there is no column 'x_offsets' or 'x_valid'"):
        items(numbers(1).nest("x"))


def test_per_batch_map_gets_a_whole_group_or_none_of_it(data):
    def count(words, offsets, valid, info):
        return np.array([len(starts) - 1 for starts in offsets])

    counted = data.batch(5, per_batch_map=count, input_columns=WORD_COLUMNS, output_columns="n")
    assert [(row["n"], row["blobs"]) for row in rows(counted)] == [
        (len(row["words"] or []), row["blobs"]) for row in ROWS
    ]
    with pytest.raises(RuntimeError, match="'words' and 'words_offsets' are parts of one nested column"):
        items(data.batch(5, per_batch_map=count, input_columns="words"))


def test_shards_may_be_named_with_braces(tmp_path):
    for number in range(3):
        nested_source(tmp_path, ROWS[2 * number : 2 * number + 2], f"part-{number:02}")
    assert rows(ds.TFRecordDataset("part-{00..02}", shuffle=False, **OPTIONS).batch(2)) == ROWS
    with pytest.raises(ValueError, match="part-03"):  # At once, as for any other pattern.
        ds.TFRecordDataset("part-{00..03}")


@pytest.mark.parametrize("steps", [[b"\0\1\0\0", b"\0\0\0\0"], [b"\xff\0", b"\0\0\0"]])
def test_a_binary_feature_list_arrives_as_bytes_with_its_zeros(tmp_path, steps):
    file = write_records(tmp_path / "data", [sequence_example({}, {"x": steps})])
    for data in (ds.TFRecordDataset(file), ds.TFRecordDataset(file).map(lambda x: x, "x")):
        (row,) = items(data)
        assert row["x"].dtype == np.uint8
        strings = divide(row["x"], row["x_offsets"]) if "x_offsets" in row else row["x"]
        assert [string.tobytes() for string in strings] == steps


def captions(source):
    if source == "file_list":
        texts = [text.replace("\0", "") for text in TEXTS]
        columns = {"text": {"type": "string", "values": texts}}
        return ds.load({"source": {"file_list": {"root": "/", "columns": columns}}}), texts
    kind = ds.NumpySlicesDataset if source == "slices" else ds.GeneratorDataset
    return kind(TEXTS, "text", shuffle=False), TEXTS


@pytest.mark.parametrize("source", ["slices", "generator", "file_list"])
def test_a_megabyte_of_uneven_text_is_never_padded_in_a_ragged_batch(source):
    tracemalloc.start()
    data, texts = captions(source)
    (batch,) = items(data.batch(len(texts), ragged="text"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20
    assert [bytes(text).decode() for text in divide(batch["text"], batch["text_offsets"])] == texts
    assert next(iter(data.batch(3)))[0].tolist() == texts[:3]
