"""Ranks that the real mpirun starts, with one cache server for each machine."""

import json
import subprocess

import numpy as np
import pytest
from support.cache import ROWS
from support.programs import BIN, TIMEOUT, load_dump

RANKS = 4
MPIRUN = [
    "mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
    "--host",
    f"localhost:{RANKS}",
    "-n",
    str(RANKS),
]
ON_LOOPBACK = ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self"]
RANK = """
rank=$OMPI_COMM_WORLD_RANK machines=$1 epoch=$2
shift 2
export MS_CACHE_PORT=$((MS_CACHE_PORT ^ (rank * machines / OMPI_COMM_WORLD_SIZE)))
exec "$0" run "$@" --json --set "stages.dump.path=rows-$epoch-$rank" > "report-$epoch-$rank"
"""


def run_epoch(server, shard, machines, epoch):
    """Each rank's rows, and the misses of all. Ranks that run two epochs at once would not keep in step."""
    feedline, job = server.feedline, {**server.job(), "shard": shard}
    job["source"]["image_folder"]["with_index"] = True
    job["stages"] += [{"project": ["index"]}, {"dump": {"path": "unset"}}]
    arguments = [machines, epoch, feedline.job_file(job), "--resume" if epoch else "--save-state", "state"]
    command = [*MPIRUN, *ON_LOOPBACK, "sh", "-c", RANK, BIN / "feedline", *map(str, arguments)]
    result = subprocess.run(
        command, cwd=feedline.folder, env=feedline.env, capture_output=True, text=True, timeout=TIMEOUT
    )
    assert result.returncode == 0 and "feedline:" not in result.stderr, result.stderr
    rows = [np.ravel(load_dump(feedline.folder / f"rows-{epoch}-{rank}")["index"]) for rank in range(RANKS)]
    assert sorted(np.concatenate(rows)) == list(range(ROWS))
    reports = [json.loads(path.read_text()) for path in feedline.folder.glob(f"report-{epoch}-*")]
    return list(map(set, rows)), sum(report["epochs"][0]["cache"]["misses"] for report in reports)


def run_two_epochs(server, shard, machines):
    (first, cold), (second, warm) = (run_epoch(server, shard, machines, epoch) for epoch in range(2))
    assert cold == ROWS and first[0] != second[0]
    return warm


def test_four_ranks_get_disjoint_and_complete_shards_and_share_one_cache(server):
    server.start()
    assert run_two_epochs(server, "auto", machines=1) == 0
    assert server.cache()["memory_rows"] == ROWS


@pytest.mark.parametrize("machine_local", [True, False])
def test_two_machines_miss_in_the_second_epoch_unless_their_shards_are_local(server, machine_local):
    second = {"MS_CACHE_PORT": str(server.port ^ 1)}
    server.start()
    server.admin("--start", env=second)
    try:
        shard = {"machine_local": True, "num_machines": 2} if machine_local else "auto"
        assert (run_two_epochs(server, shard, machines=2) == 0) == machine_local
        assert (server.cache()["memory_rows"] == ROWS // 2) == machine_local
    finally:
        server.admin("--stop", env=second)
