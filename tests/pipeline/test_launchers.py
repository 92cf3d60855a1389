"""What each launcher says of a process: its rank, and its share of the machine."""

import json
import os

import numpy as np
import pytest
from support.launchers import torchrun
from support.tables import numbers

MSRUN = {"MS_WORKER_NUM": "5", "MS_ROLE": "MS_WORKER", "MS_SCHED_HOST": "127.0.0.1"}
SLURM_STEP = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "8", "SLURM_STEP_NUM_TASKS": "5"}


@pytest.fixture
def ten(feedline):
    return {"source": numbers(feedline, range(10))}


def rows(feedline, job, env=None):
    return np.ravel(feedline.items(job, env=env).get("x", [])).tolist()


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


@pytest.mark.parametrize(
    ("variables", "message"),
    [({"RANK": "2", "WORLD_SIZE": "2"}, "RANK='2' and WORLD_SIZE='2'"), (MSRUN, "--node_rank")],
)
def test_an_unusable_rank_stops_only_a_job_that_needs_it(feedline, ten, variables, message):
    result = feedline.attempt({**ten, "shard": "auto"}, env=variables)
    assert result.returncode == 2 and message in result.stderr
    assert feedline.attempt(ten, env=variables).returncode == 0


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
