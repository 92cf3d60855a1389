"""MindDataset. tests/engines/test_mindspore_mindrecord.py holds it to MindSpore's own."""

import pickle
from collections import Counter

import feedline as ds
import numpy as np
import pytest
from feedline import Shuffle
from support.mindrecords import SCHEMA, plain, read_file, rows_of_every_type, write_set
from support.outputs import photos

ROWS = rows_of_every_type(10)
FILES = [[0, 1], [2, 3, 4], [], [5, 6, 7, 8, 9]]


@pytest.fixture(autouse=True)
def files(tmp_path):
    return write_set(tmp_path / "x", SCHEMA, ROWS, list(map(len, FILES)))


def dicts(data):
    return list(data.create_dict_iterator(num_epochs=1, output_numpy=True))


def ids(data):
    return [int(row["id"]) for row in dicts(data)]


def shards(count, **options):
    return [
        ids(ds.MindDataset("x0", ["id"], num_shards=count, shard_id=rank, **options)) for rank in range(count)
    ]


def test_a_name_is_its_set_and_a_list_is_read_in_its_order(files):
    assert list(map(plain, dicts(ds.MindDataset(files[3], shuffle=False)))) == list(map(plain, ROWS))
    assert ids(ds.MindDataset(["x1"], shuffle=False)) == [2, 3, 4]
    assert ids(ds.MindDataset(["x1", "x0"], shuffle=False, num_samples=4)) == [2, 3, 4, 0]
    assert ds.MindDataset("x0", ["name", "id"]).get_col_names() == ["name", "id"]


@pytest.mark.parametrize("shuffle", [None, True, Shuffle.ADAPTIVE, Shuffle.GLOBAL, Shuffle.PARTIAL])
def test_it_is_shuffled_anew_in_each_epoch(shuffle):
    data = ds.MindDataset("x0", ["id"], shuffle=shuffle)
    first, second = ids(data), ids(data)
    assert first != second and sorted(first) == sorted(second) == list(range(10))


@pytest.mark.parametrize(
    "options",
    [
        lambda kind: {"shuffle": kind},
        lambda kind: {"shuffle": kind, "num_shards": 1, "shard_id": 0},
        lambda kind: {"sampler": ds.RandomSampler(shuffle=kind)},
        lambda kind: {"sampler": ds.DistributedSampler(1, 0, kind)},
    ],
)
def test_only_the_files_or_only_their_rows_are_shuffled(options):
    def epochs(kind):
        data = ds.MindDataset("x0", ["id"], **options(kind))
        return [ids(data) for _ in range(8)]

    by_files, in_files = epochs(Shuffle.FILES), epochs(Shuffle.INFILE)
    for epoch in by_files:
        assert epoch == [
            row for file in sorted(filter(None, FILES), key=lambda rows: epoch.index(rows[0])) for row in file
        ]
    for epoch in in_files:
        assert [sorted(epoch[:2]), sorted(epoch[2:5]), [], sorted(epoch[5:])] == FILES
    assert min(len(set(map(tuple, each))) for each in (by_files, in_files)) > 2


def test_shards_wrap_around_in_turns_or_in_runs(monkeypatch):
    assert shards(4, shuffle=False) == [[0, 4, 8], [1, 5, 9], [2, 6, 0], [3, 7, 1]]
    monkeypatch.setenv("MS_DEV_MINDRECORD_SHARD_BY_BLOCK", "True")
    assert shards(4, shuffle=False) == [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 0, 1]]
    assert shards(4, shuffle=False, num_samples=2) == [[0, 1], [3, 4], [6, 7], [9, 0]]
    assert ids(ds.MindDataset("x0", sampler=ds.DistributedSampler(2, 1, False))) == [5, 6, 7, 8, 9]


@pytest.mark.parametrize("shuffle", [False, True, Shuffle.FILES])
def test_padding_evens_the_shards_and_repeats_no_row(shuffle):
    dealt = shards(4, shuffle=shuffle, padded_sample={"id": -1}, num_padded=2)
    assert sorted(np.concatenate(dealt)) == [-1, -1, *range(10)] and set(map(len, dealt)) == {3}
    assert shuffle is True or [shard[-1] for shard in dealt[2:]] == [-1, -1]


def test_padding_takes_each_columns_type():
    sample = rows_of_every_type(6)[5]
    given = sample | {"grid": sample["grid"].tolist(), "tokens": sample["tokens"].tobytes(), "unused": 1}
    data = ds.MindDataset(
        "x0", list(SCHEMA), shuffle=False, padded_sample=given, num_padded=2, with_index=True
    )
    assert list(map(plain, dicts(data)[-2:])) == [plain(sample) | {"index": index} for index in (10, 11)]
    assert len(pickle.loads(pickle.dumps(data))) == 12


def test_a_padded_dataset_is_cached_and_resumes_on_other_ranks(feedline, server):
    def rank(count, number):
        padding = {"padded_sample": {"id": -1}, "num_padded": 2}
        return ds.MindDataset("x0", ["id"], None, True, count, number, cache=cache, **padding)

    cache = ds.DatasetCache(int(feedline.call("cache_admin", "-g").stdout.split()[-1]))
    begun = [rank(2, number) for number in range(2)]
    passes = list(map(iter, begun))
    seen = [int(next(each)[0]) for each in passes for _ in range(3)]
    for number in range(3):
        data = rank(3, number)
        data.load_state_dict(begun[0].state_dict())
        seen += ids(data)
    assert sorted(seen) == [-1, -1, *range(10)]
    assert cache.get_stat().num_mem_cached == 10


def test_samplers():
    def sampled(sampler):
        return ids(ds.MindDataset("x0", ["id"], sampler=sampler))

    assert sampled(ds.SequentialSampler(7, 2)) == [7, 8]
    assert sampled(ds.SubsetSampler([4, 4, 1])) == [4, 4, 1]
    assert sorted(sampled(ds.SubsetRandomSampler([9, 0, 3]))) == [0, 3, 9]
    assert len(sampled(ds.RandomSampler(True, 13))) == 13
    chain = ds.SequentialSampler(1, 2)
    chain.add_child(ds.SubsetSampler([1, 3, 5, 7]))
    assert sampled(chain) == [3, 5]


def test_a_pk_sampler_takes_text_for_classes_and_needs_no_column_for_them(tmp_path):
    schema = {"id": {"type": "int32"}, "kind": {"type": "string"}}
    kinds = ["eel", "cat", "cats", "eel", "", "cat", "eel"]
    write_set(
        tmp_path / "k", schema, [{"id": number, "kind": kind} for number, kind in enumerate(kinds)], [3, 4]
    )
    data = ds.MindDataset("k0", ["id"], sampler=ds.PKSampler(2, class_column="kind"))
    assert data.get_col_names() == ["id"]
    assert [kinds[number] for number in ids(data)] == sorted(2 * list(set(kinds)))


def test_an_index_is_a_position_in_the_first_epoch():
    data = ds.MindDataset("x0", ["id", "tokens"], num_shards=2, shard_id=1)
    assert [int(data[position][0]) for position in (0, 1, 2, 3, 4)] == ids(data)
    assert ds.MindDataset("x0", ["tokens"], shuffle=False)[7][0].tolist() == ROWS[7]["tokens"].tolist()
    with pytest.raises(IndexError, match="there are 5 rows"):
        data[5]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"dataset_files": "y"}, ValueError, "no file matches"),
        ({"num_padded": 1}, RuntimeError, "both padded_sample and num_padded"),
        ({"padded_sample": {"id": 1}, "num_padded": -1}, ValueError, "at least 0"),
        (
            {"padded_sample": {"id": 1}, "num_padded": 1, "columns_list": None},
            RuntimeError,
            "needs a columns_list",
        ),
        ({"padded_sample": {"big": 1}, "num_padded": 1}, ValueError, "lacks 'id'"),
        ({"padded_sample": {"id": 0.5}, "num_padded": 1}, RuntimeError, "does not suit its column, int32"),
        (
            {"padded_sample": {"id": 1}, "num_padded": 1, "num_shards": 4, "shard_id": 0},
            RuntimeError,
            "use num_padded=2",
        ),
        (
            {"padded_sample": {"id": 1}, "num_padded": 1, "sampler": ds.DistributedSampler(3, 0)},
            RuntimeError,
            "3 shards",
        ),
        (
            {"padded_sample": {"id": 1}, "num_padded": 1, "sampler": ds.PKSampler(1)},
            RuntimeError,
            "PKSampler",
        ),
        ({"shuffle": Shuffle.INFILE, "num_samples": 2}, ValueError, "num_samples"),
        ({"shuffle": Shuffle.FILES, "sampler": ds.RandomSampler()}, RuntimeError, "cannot be combined"),
        ({"shuffle": "files"}, TypeError, "shuffle"),
    ],
    ids=range(12),
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        ds.MindDataset(**{"dataset_files": "x0", "columns_list": ["id"]} | options)


def test_save_writes_a_generators_rows_and_a_folders_classes(tmp_path):
    def generate():
        for row in ROWS:
            yield row["id"], row["name"], row["data"], row["boxes"]

    names = ["id", "name", "data", "boxes"]
    ds.GeneratorDataset(generate, names).save("made", 2, "mindrecord")
    written = read_file(tmp_path / "made0") + read_file(tmp_path / "made1")
    assert list(map(plain, written)) == [plain({name: row[name] for name in names}) for row in ROWS]
    photos(tmp_path / "in", 6)
    ds.ImageFolderDataset("in").save("photos.mindrecord")
    data = ds.MindDataset("photos.mindrecord")
    assert data.classes == ["cat", "dog", "eel"]
    decoded = dicts(data.map(ds.vision.Decode(), "image"))
    assert Counter((int(row["label"]), row["image"].shape[2]) for row in decoded) == {
        (0, 3): 2,
        (1, 3): 2,
        (2, 3): 2,
    }
