"""One job on several ranks: equal shards, and machine-local shards."""

import numpy as np
import pytest
from support.folders import class_folders
from support.launchers import torchrun
from support.tables import numbers, table, values
from support.tfrecords import write_examples


@pytest.fixture
def ten(feedline):
    return {"source": numbers(feedline, range(10))}


def rows(feedline, job, env=None):
    return np.ravel(feedline.items(job, env=env).get("x", [])).tolist()


@pytest.mark.parametrize("stage", ["shard", {"shard": "auto"}, {"shard": {"remainder": "exact"}}])
def test_a_shard_may_be_a_stage_after_ops(feedline, ten, stage):
    job = {**ten, "shuffle": True, "stages": [{"type_cast": "float32"}, stage]}
    assert rows(feedline, job, torchrun(1, 2, 2)) == rows(feedline, {**ten, "shuffle": True})[1::2]


def test_ranks_with_no_shard_are_warned(feedline, ten):
    def warnings(job, count=4):
        return feedline.attempt(job, env=torchrun(0, count, count)).stderr

    assert "torchrun has started 4 ranks" in warnings(ten) and "shard: auto" in warnings(ten)
    assert warnings(ten, count=1) == ""
    assert warnings({**ten, "shard": "auto"}) == ""
    assert warnings({**ten, "shard": {"num_shards": 1, "shard_id": 0}}) == ""
    assert warnings({"source": {"concat": {"jobs": [{**ten, "shard": "auto"}]}}}) == ""


def test_gaps_under_a_shard_are_warned_of_until_repeat_and_take_close_them(feedline, ten):
    job = {**ten, "shard": {"num_shards": 2, "shard_id": 0}}
    small = {"filter": {"less_than": 7}}
    for gaps in ({"on_error": "skip"}, {"stages": [small]}, {"stages": ["repeat", {"take": 9}, small]}):
        assert "leaves the shards unequal" in feedline.attempt({**job, **gaps}).stderr
    for none in ({"on_error": "replace"}, {"stages": [small, {"batch": 2}, "repeat", {"take": 9}]}):
        assert feedline.attempt({**job, **none}).stderr == ""


@pytest.mark.parametrize("compression", [None, "GZIP"])
@pytest.mark.parametrize(
    ("remainder", "batches"), [("pad", [2] * 4), ("drop", [1] * 4), ("exact", [2, 2, 2, 1])]
)
def test_files_of_any_sizes_give_every_rank_its_share(feedline, remainder, batches, compression):
    for first, end in ((0, 1), (1, 4), (4, 43)):
        write_examples(
            feedline.folder / f"part-{first:02}", [{"x": x} for x in range(first, end)], compression
        )
    job = {"source": {"tfrecord": {"files": "part-*"}}, "shuffle": True, "stages": [{"batch": 10}]}
    shard = {"num_shards": 4, "remainder": remainder, "with_valid": True}
    ranks = [feedline.items({**job, "shard": {**shard, "shard_id": rank}}) for rank in range(4)]
    assert [len(rank["x"]) for rank in ranks] == batches
    x, valid = (np.concatenate([batch for rank in ranks for batch in rank[name]]) for name in ("x", "valid"))
    assert valid.dtype == bool and valid.shape == (len(x),)
    assert np.count_nonzero(~valid) == (remainder == "pad")
    assert len(set(x[valid].ravel())) == len(x[valid]) == (40 if remainder == "drop" else 43)


def test_a_rank_beyond_the_rows_gets_only_padding(feedline, ten):
    items = feedline.items({**ten, "shard": {"num_shards": 25, "shard_id": 24, "with_valid": True}})
    assert np.ravel(items["x"]).tolist() == [4] and items["valid"] == [False]


@pytest.mark.parametrize(
    ("compression", "shuffle", "remainder"),
    [
        (None, True, "pad"),
        (None, {"buffer_size": 5}, "exact"),
        ("GZIP", True, "pad"),
        ("GZIP", True, "exact"),
    ],
)
def test_machines_keep_to_their_rows_and_shuffle_among_them(feedline, compression, shuffle, remainder):
    job = {"source": table(feedline, [{"x": x} for x in range(45)], "t", compression), "shuffle": shuffle}
    shard = {"num_shards": 4, "remainder": remainder, "machine_local": True, "num_machines": 2}
    ranks = [values(feedline, {**job, "shard": {**shard, "shard_id": rank}}, epochs=3) for rank in range(4)]
    parts = [range(23), range(23, 45)] if compression else [range(0, 45, 2), range(1, 45, 2)]
    for epoch in range(3):
        assert [set(ranks[rank][epoch] + ranks[rank + 1][epoch]) for rank in (0, 2)] == list(map(set, parts))
        assert [len(rank[epoch]) for rank in ranks] == ([12] * 4 if remainder == "pad" else [12, 11, 11, 11])
    assert all(len({frozenset(epoch) for epoch in rank}) == 3 for rank in ranks)


def test_the_launcher_says_which_machine_a_rank_is_on(feedline, ten):
    job = {**ten, "shard": {"machine_local": True}}
    assert [rows(feedline, job, torchrun(rank, 4, 2)) for rank in range(4)] == [
        [0, 4, 8],
        [2, 6, 0],
        [1, 5, 9],
        [3, 7, 1],
    ]
    assert rows(feedline, job) == list(range(10))


LOCAL = {"machine_local": True}


@pytest.mark.parametrize(
    ("job", "variables", "message"),
    [
        ({"shard": LOCAL}, {"RANK": "0", "WORLD_SIZE": "4"}, "give num_machines"),
        ({"shard": LOCAL}, {**torchrun(0, 8, 4), "GROUP_WORLD_SIZE": "3"}, "same number of ranks"),
        ({"shard": LOCAL}, {**torchrun(1, 4, 2), "LOCAL_RANK": "0"}, "consecutive"),
        ({"shard": {**LOCAL, "num_machines": 3}}, torchrun(0, 4, 2), "among 3 machines"),
        ({"shard": {"num_machines": 2}}, {}, "without `machine_local: true`"),
        ({"shard": LOCAL, "stages": ["random_sampler"]}, {}, "cannot follow random_sampler"),
        ({"shuffle": True, "stages": [{"take": 4}, {"shard": LOCAL}]}, {}, "cannot follow take"),
        ({"stages": [{"repeat": 2}, {"shard": LOCAL}]}, {}, "cannot follow repeat"),
        ({"stages": [{"batch": 2}, {"shard": {"with_valid": True}}]}, {}, "before the batch"),
    ],
)
def test_a_shard_that_cannot_keep_its_word_is_refused(feedline, ten, job, variables, message):
    result = feedline.attempt({**ten, **job}, env=variables)
    assert result.returncode == 2 and message in result.stderr


@pytest.mark.parametrize(
    ("ops", "columns"),
    [([{"project": "label"}], ["label"]), (["image_size"], ["image", "label", "valid", "height", "width"])],
)
def test_a_cache_does_not_change_where_valid_goes(feedline, tmp_path, running_server, ops, columns):
    shard = {"num_shards": 3, "shard_id": 1, "with_valid": True}
    job = {"source": class_folders(tmp_path / "data", "ab"), "shard": shard, "stages": ops}
    cached = {**job, "stages": [*ops, "cache"]}
    assert sorted(feedline.items(cached)) == sorted(columns)
    assert feedline.run(cached, "--digest")[0]["digest"] == feedline.run(job, "--digest")[0]["digest"]
