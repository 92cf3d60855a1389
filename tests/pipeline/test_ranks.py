"""One job on several ranks: finding the rank, equal shards, and machine-local shards."""

import json
import os

import numpy as np
import pytest
from support.tables import numbers, table, values
from support.tfrecords import write_examples

MSRUN = {"MS_WORKER_NUM": "5", "MS_ROLE": "MS_WORKER", "MS_SCHED_HOST": "127.0.0.1"}
SLURM_STEP = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "8", "SLURM_STEP_NUM_TASKS": "5"}


@pytest.fixture
def ten(feedline):
    return {"source": numbers(feedline, range(10))}


def rows(feedline, job, env=None):
    return np.ravel(feedline.items(job, env=env).get("x", [])).tolist()


def torchrun(rank, count, local_count):
    variables = {
        "RANK": rank,
        "WORLD_SIZE": count,
        "LOCAL_RANK": rank % local_count,
        "LOCAL_WORLD_SIZE": local_count,
        "GROUP_WORLD_SIZE": count // local_count,
    }
    return {name: str(value) for name, value in variables.items()}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, list(range(10))),
        ({"RANK": "1", "WORLD_SIZE": "5", "SLURM_PROCID": "0", **SLURM_STEP}, [1, 6]),
        ({"OMPI_COMM_WORLD_RANK": "2", "OMPI_COMM_WORLD_SIZE": "5"}, [2, 7]),
        ({"SLURM_PROCID": "3", **SLURM_STEP}, [3, 8]),
        ({"SLURM_PROCID": "3", "SLURM_NTASKS": "5"}, [3, 8]),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "5", "SLURM_JOB_ID": "7"}, list(range(10))),
        ({**MSRUN, "RANK_ID": "4", "SLURM_PROCID": "0", **SLURM_STEP}, [4, 9]),
        ({**MSRUN, "MS_NODE_ID": "4"}, [4, 9]),
        ({"RANK_ID": "1", "RANK_SIZE": "5"}, [1, 6]),
    ],
)
def test_an_automatic_shard_takes_its_rank_from_the_launcher(feedline, ten, variables, expected):
    assert rows(feedline, {**ten, "shard": "auto"}, variables) == expected


@pytest.mark.parametrize("stage", ["shard", {"shard": "auto"}, {"shard": {"remainder": "exact"}}])
def test_a_shard_may_be_a_stage_after_ops(feedline, ten, stage):
    job = {**ten, "shuffle": True, "stages": [{"type_cast": "float32"}, stage]}
    assert rows(feedline, job, torchrun(1, 2, 2)) == rows(feedline, {**ten, "shuffle": True})[1::2]


@pytest.mark.parametrize(
    ("variables", "message"),
    [({"RANK": "2", "WORLD_SIZE": "2"}, "RANK='2' and WORLD_SIZE='2'"), (MSRUN, "--node_rank")],
)
def test_an_unusable_rank_stops_only_a_job_that_needs_it(feedline, ten, variables, message):
    result = feedline.attempt({**ten, "shard": "auto"}, env=variables)
    assert result.returncode == 2 and message in result.stderr
    assert feedline.attempt(ten, env=variables).returncode == 0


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
        assert "on_error: replace" in feedline.attempt({**job, **gaps}).stderr
    for none in ({"on_error": "replace"}, {"stages": [small, {"batch": 2}, "repeat", {"take": 9}]}):
        assert feedline.attempt({**job, **none}).stderr == ""


def test_the_cpus_are_divided_among_the_ranks_on_this_machine(feedline, ten):
    file = feedline.job_file({**ten, "shard": "auto"})

    def workers(variables, *arguments):
        result = feedline.call("feedline", "explain", file, "--json", *arguments, env=variables)
        return json.loads(result.stdout)["workers"]

    cpus = workers({})
    if cpus < 2:
        pytest.skip("one CPU cannot be divided")
    half = -(-cpus // 2)
    slurm = {**SLURM_STEP, "SLURM_PROCID": "0", "SLURM_STEP_TASKS_PER_NODE": "1(x3),2"}
    assert workers(torchrun(0, 8, 2)) == half
    assert workers(torchrun(0, 8, 1)) == cpus
    assert workers(torchrun(0, 4096, 4096)) == 1
    assert workers(torchrun(0, 8, 2), "--workers", 3) == 3
    assert workers({"RANK": "0", "WORLD_SIZE": "2", "MASTER_ADDR": "localhost"}) == half
    assert workers({"RANK": "0", "WORLD_SIZE": "2", "MASTER_ADDR": "node7"}) == cpus
    assert workers({**slurm, "SLURM_NODEID": "2"}) == cpus
    if len(os.sched_getaffinity(0)) == os.cpu_count():
        assert workers({**slurm, "SLURM_NODEID": "3"}) == half
        assert workers({**MSRUN, "MS_WORKER_NUM": "2", "RANK_ID": "0"}) == half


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
