"""Ranks get the same number of batches, or the job is refused. Those of one order have one seed."""

import numpy as np
import pytest
from support.cache import wait_until
from support.folders import class_folders, numbered_folder
from support.launchers import on
from support.tables import listed, numbers, table, values

SMALL = {"filter": {"column": "x", "less_than": 31}}


def rows(feedline, job, *arguments, env=None, column="x"):
    items = feedline.items(job, *arguments, env=env).get(column, [])
    return [x for item in items for x in np.ravel(item).tolist()]


def shards(feedline, job, count, *arguments, **options):
    return [rows(feedline, job, *arguments, env=on(count, rank), **options) for rank in range(count)]


@pytest.mark.parametrize(
    "job",
    [
        {"shard": "auto", "stages": [SMALL]},
        {
            "shard": "auto",
            "stages": [
                {"type_cast": "float32"},
                {"rename": {"input_columns": "x", "output_columns": "y"}},
                {"filter": {"column": "y", "less_than": 31}},
                {"rename": {"input_columns": "y", "output_columns": "x"}},
            ],
        },
        {"shard": "auto", "stages": [{"filter": {"at_most": 50}}, SMALL]},
        {"stages": [SMALL, "shard"]},
    ],
)
def test_a_filter_on_labels_comes_before_the_shard_and_keeps_the_order_of_one_rank(feedline, job):
    job = {**job, "source": numbers(feedline, range(100)), "shuffle": True}
    alone = rows(feedline, job, "--epochs", 2)
    assert sorted(alone[:31]) == list(range(31)) and alone[:31] != alone[31:]
    padded = [epoch + epoch[:2] for epoch in (alone[:31], alone[31:])]
    assert shards(feedline, job, 3, "--epochs", 2) == [padded[0][r::3] + padded[1][r::3] for r in range(3)]


def test_such_a_filter_reads_no_image_that_it_leaves_out_and_changes_no_augmentation(
    feedline, tmp_path, running_server
):
    source = numbered_folder(tmp_path / "data", 12, bad=[9, 11])
    stages = [
        "decode",
        "cache",
        {"random_crop": {"size": 3, "padding": 3}},
        {"filter": {"column": "index", "less_than": 8}},
    ]
    job = {"source": source, "shuffle": True, "shard": "auto", "stages": stages}
    alone = feedline.items({**job, "on_error": "skip"})["image"]
    for rank in range(2):
        np.testing.assert_array_equal(feedline.items(job, env=on(2, rank))["image"], alone[rank::2])


@pytest.mark.parametrize("inside", [False, True])
def test_it_works_through_a_concat_of_shuffled_jobs(feedline, tmp_path, inside):
    keep = [{"filter": {"column": "label", "equal": 1}}]
    parts = [
        {
            "source": class_folders(tmp_path / name, "abc", 5),
            "shuffle": True,
            "stages": ["decode", *keep * inside],
        }
        for name in "xy"
    ]
    job = {"source": {"concat": parts}, "shard": "auto", "stages": keep * (not inside)}
    assert shards(feedline, job, 4, "--epochs", 3, column="label") == [[1] * 9] * 4


def test_it_works_with_an_endless_repeat_machines_and_compressed_files(feedline):
    source = table(feedline, [{"x": x} for x in range(100)], compression="GZIP")
    job = {
        "source": source,
        "shuffle": True,
        "shard": {"machine_local": True, "num_machines": 2},
        "stages": [SMALL],
    }
    dealt = shards(feedline, job, 4, "--epochs", 2)
    assert [len(shard) for shard in dealt] == [16] * 4
    first, second = set(dealt[0] + dealt[1]), set(dealt[2] + dealt[3])
    assert first | second == set(range(31)) and not first & second
    job = {"source": source, "stages": ["repeat", "shard", SMALL, {"take": 31}]}
    assert sorted(sum(shards(feedline, job, 2), [])) == sorted(list(range(31)) * 2)


@pytest.mark.parametrize("count", [1, 2])
def test_its_epoch_resumes_on_other_ranks(feedline, count):
    job = {
        "source": listed(x=range(100)),
        "shuffle": True,
        "shard": "auto",
        "stages": [{"filter": {"less_than": 30}}, {"batch": 2}],
    }
    done = sum(shards(feedline, job, 3, "--stop-after", 2, "--save-state", "state"), [])
    assert sorted(done + sum(shards(feedline, job, count, "--resume", "state"), [])) == list(range(30))


BUCKETS = {
    "bucket_batch_by_length": {
        "column_names": "image",
        "bucket_boundaries": [5],
        "bucket_batch_sizes": [2, 2],
    }
}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"on_error": "skip", "stages": ["decode"]}, "on_error: replace"),
        ({"stages": [BUCKETS]}, "`bucket_batch_by_length`"),
        ({"stages": ["decode", {"filter": {"of": "length", "at_least": 2}}]}, "reads images"),
        ({"stages": ["random_sampler", {"filter": {"column": "index", "at_least": 2}}]}, "other rows"),
        ({"stages": [{"take": 3}, {"filter": {"column": "index", "at_least": 2}}]}, "`filter`"),
        (
            {
                "stages": [
                    {"random_apply": {"column": "label", "stages": [{"fill": 1}]}},
                    {"filter": {"column": "label", "equal": 0}},
                ]
            },
            "`filter`",
        ),
    ],
)
def test_other_gaps_are_refused_unless_unequal_is_meant_or_take_closes_them(
    feedline, tmp_path, change, cause
):
    job = {"source": numbered_folder(tmp_path / "data", 12), "shard": "auto", "stages": [], **change}
    for remainder in ("pad", "drop"):
        result = feedline.call(
            "feedline", "explain", feedline.job_file({**job, "shard": {"remainder": remainder}}), env=on(2, 1)
        )
        assert result.returncode == 2 and cause in result.stderr and "remainder: exact" in result.stderr
    for allowed in ({"shard": {"remainder": "exact"}}, {"stages": [*job["stages"], "repeat", {"take": 3}]}):
        result = feedline.attempt({**job, **allowed}, env=on(2, 1))
        assert (result.returncode, result.stderr) == (0, "")
    assert feedline.attempt(job).returncode == 0


def test_sharding_twice_by_the_same_rank_is_refused(feedline):
    job = {"source": listed(x=range(8)), "shard": {"num_shards": 2, "shard_id": 1}, "stages": ["shard"]}
    result = feedline.attempt(job, env=on(2, 1))
    assert result.returncode == 2 and "this rank's shard already" in result.stderr


SPLIT = {"split": {"sizes": [0.5, 0.5], "part": 0}}


@pytest.mark.parametrize(
    ("change", "other", "env", "is_refused"),
    [
        ({}, "seed=1", {}, True),
        ({}, "seed=0", {}, False),
        ({}, "engine_seed=1", {}, False),
        ({}, "seed=1", {"MASTER_PORT": "2"}, False),
        ({"shuffle": False}, "seed=1", {}, False),
        (
            {"shuffle": False, "stages": [SPLIT, "repeat", {"dump": {"path": "d", "limit": 1}}]},
            "stages.split.seed=1",
            {},
            True,
        ),
    ],
)
def test_a_rank_with_another_seed_is_stopped(
    feedline, running_server, tmp_path, change, other, env, is_refused
):
    stages = ["repeat", {"dump": {"path": "d", "limit": 1}}]
    job = feedline.job_file(
        {"source": listed(x=range(8)), "shuffle": True, "shard": "auto", "stages": stages, **change}
    )
    launch = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1"}
    with feedline.start("feedline", "run", job, "--workers", 1, env={**launch, **on(2, 0)}) as first:
        try:
            wait_until(lambda: (tmp_path / "d").exists())
            result = feedline.attempt(
                job, "--set", other, "--stop-after", 1, env={**launch, **on(2, 1), **env}
            )
        finally:
            first.kill()
    assert (result.returncode, "another seed" in result.stderr) == ((2, True) if is_refused else (0, False))


def test_an_engines_seed_decides_the_order_only_of_a_single_shard(feedline, tmp_path):
    stages = ["decode", {"random_crop": {"size": 3, "padding": 3}}]
    job = {
        "source": numbered_folder(tmp_path / "data", 20),
        "shuffle": True,
        "shard": "auto",
        "stages": stages,
    }
    assert (
        feedline.digests({**job, "engine_seed": 5})
        == feedline.digests({**job, "seed": 5})
        != feedline.digests(job)
    )
    plain, seeded = (feedline.items({**job, "engine_seed": seed}, env=on(2, 1)) for seed in (0, 5))
    assert plain["index"] == seeded["index"] and not np.array_equal(plain["image"], seeded["image"])


@pytest.mark.parametrize(("before", "after"), [(1, 1), (1, 2), (2, 1), (2, 2)])
@pytest.mark.parametrize(("saved_with", "resumed_with"), [(5, 9), (0, 9), (5, 0)])
def test_a_state_resumes_under_any_engine_seed(feedline, before, after, saved_with, resumed_with):
    job = {"source": listed(x=range(24)), "shuffle": True, "shard": "auto"}

    def run(count, seed, *arguments):
        jobs = [{**job, "engine_seed": seed + rank} for rank in range(count)]
        return sum(
            (rows(feedline, each, *arguments, env=on(count, rank)) for rank, each in enumerate(jobs)), []
        )

    done = run(before, saved_with, "--stop-after", 4, "--save-state", "state")
    done += run(after, resumed_with, "--resume", "state", "--stop-after", 2, "--save-state", "state")
    assert sorted(done + run(after, resumed_with, "--resume", "state")) == list(range(24))
    if after == 1:
        own = values(feedline, {**job, "engine_seed": resumed_with}, epochs=2)[1]
        assert run(1, resumed_with, "--resume", "state", "--epochs", 2)[-24:] == own
