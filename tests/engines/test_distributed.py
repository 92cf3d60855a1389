"""Real launchers and real process groups, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from support.programs import TIMEOUT
from support.tfrecords import write_examples

ROWS = 1103
SLOPES, INTERCEPT = [2.0, -3.0], 0.5


@pytest.fixture
def start(feedline):
    """Starts Python in a folder with files of 3, 100 and 1,000 records."""
    xs = np.random.default_rng(0).normal(size=(ROWS, 2))
    for first, end in ((0, 3), (3, 103), (103, ROWS)):
        rows = [{"id": row, "x": xs[row], "y": xs[row] @ SLOPES + INTERCEPT} for row in range(first, end)]
        write_examples(feedline.folder / f"part-{first:03}", rows)
    env = {**feedline.env, "GLOO_SOCKET_IFNAME": "lo", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    processes = []

    def start(*arguments):
        command = [sys.executable, *map(str, arguments)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(command, cwd=feedline.folder, env=env, **options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.terminate()


def finish(process, succeeds=True):
    stdout, stderr = process.communicate(timeout=TIMEOUT)
    assert (process.returncode == 0) == succeeds, stderr
    return stdout


def torchrun(start, ranks, name, *arguments):
    """The ranks meet through files, since PyTorch's TCP store listens on every address."""
    meeting = ["--rdzv-backend=c10d", f"--rdzv-endpoint={name}.rendezvous", "--rdzv-conf=store_type=file"]
    launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}", "--local-addr=127.0.0.1"]
    return start(*launcher, *meeting, Path(__file__).with_name("ddp_trainer.py"), name, *arguments)


def steps_of(folder, name):
    return [list(map(json.loads, log.read_text().splitlines())) for log in folder.glob(f"{name}-*.log")]


def rows_of(ranks, epoch, last_step=ROWS):
    steps = [step for rank in ranks for step in rank if step["epoch"] == epoch and step["step"] <= last_step]
    return sorted(row for step in steps for row in step["rows"])


def assert_one_trained_model(folder, name, ranks):
    weights = [json.loads(path.read_text()) for path in folder.glob(f"{name}-*.weights")]
    assert weights == [weights[0]] * ranks
    np.testing.assert_allclose(weights[0], [*SLOPES, INTERCEPT], atol=0.01)


def test_ddp_finishes_on_files_of_very_different_lengths(start, tmp_path):
    finish(torchrun(start, 3, "whole", 2))
    ranks = steps_of(tmp_path, "whole")
    assert list(map(len, ranks)) == [2 * 23] * 3
    assert rows_of(ranks, 0) == rows_of(ranks, 1) == list(range(ROWS))
    assert_one_trained_model(tmp_path, "whole", 3)


def test_three_ranks_are_killed_and_two_finish_their_epoch(start, tmp_path):
    finish(torchrun(start, 3, "killed", 3, 34), succeeds=False)
    finish(torchrun(start, 2, "resumed", 3))
    killed, resumed = steps_of(tmp_path, "killed"), steps_of(tmp_path, "resumed")
    assert [rank[0]["step"] for rank in resumed] == [33, 33]
    before, after = rows_of(killed, 1, last_step=32), rows_of(resumed, 1)
    assert len(before) == 9 * 48 and sorted(before + after) == list(range(ROWS))
    assert rows_of(resumed, 2) == list(range(ROWS))
    assert_one_trained_model(tmp_path, "resumed", 2)


# The dataset is made, and even used, before the engine knows its rank.
RANK = """
import glob, json, sys, warnings, feedline
rank, address = int(sys.argv[1]), sys.argv[2]
whole = feedline.TFRecordDataset(sorted(glob.glob("part-*")), columns_list=["id"], shuffle=False)
data = whole.shard("auto", remainder="exact")
assert len(data) == 1103 and next(iter(data))
assert "torch" not in sys.modules and "jax" not in sys.modules
{initialise}
rows = [row.item() for row, in data]
assert len(data) == len(rows)
with warnings.catch_warnings(record=True) as caught:
    next(iter(whole))
assert "has no shard" in str(caught[0].message)
{finalise}
print(json.dumps(rows))
"""
TORCH = {
    "initialise": "import os, torch.distributed as dist\n"
    "dist.init_process_group('gloo', 'file://' + os.path.abspath('store'), rank=rank, world_size=2)",
    "finalise": "dist.barrier(); dist.destroy_process_group()",
}
JAX = {
    "initialise": "import jax\n"
    "jax.distributed.initialize(address, 2, rank, [0], 'deactivate', coordinator_bind_address=address)",
    "finalise": "assert not jax._src.xla_bridge.backends_are_initialized(); jax.distributed.shutdown()",
}


def free_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]


@pytest.mark.parametrize("engine", [TORCH, JAX], ids=["torch", "jax"])
def test_with_no_launcher_the_rank_comes_from_an_initialised_engine(start, engine):
    address = f"127.0.0.1:{free_port()}"
    processes = [start("-c", RANK.format(**engine), rank, address) for rank in range(2)]
    for rank, process in enumerate(processes):
        assert json.loads(finish(process).splitlines()[-1]) == list(range(rank, ROWS, 2))


SEEDS = """
import os, sys, numpy as np, feedline
rank, address = int(sys.argv[1]), sys.argv[2]
os.environ["FEEDLINE_RUNTIME_DIR"] = {runtime!r} + "/" + str(rank)  # As on two machines.
{initialise}
for seed in (5, 6 + rank):
    feedline.config.set_seed(seed)
    try:
        print(len(list(feedline.NumpySlicesDataset(np.arange(8)).shard("auto"))))
    except RuntimeError as error:
        print("another seed" in str(error))
{finalise}
"""


@pytest.mark.parametrize("engine", [TORCH, JAX], ids=["torch", "jax"])
def test_a_process_groups_store_tells_of_a_rank_with_another_seed(start, engine):
    address = f"127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory(prefix="feedline-test-", dir="/tmp") as runtime:
        script = SEEDS.format(runtime=runtime, **engine)
        processes = [start("-c", script, rank, address) for rank in range(2)]
        assert sorted(finish(process).split()[-2:] for process in processes) == [["4", "4"], ["4", "True"]]


MSRUN_WORKER = """
import glob, json, os, feedline
if os.environ["MS_ROLE"] == "MS_WORKER":
    data = feedline.TFRecordDataset(sorted(glob.glob("part-*")), columns_list=["id"], shuffle=False)
    with open(f"rows-{os.environ['DEVICE_ID']}", "w") as file:
        json.dump([row.item() for row, in data.shard("auto", remainder="exact")], file)
"""


def test_msrun_tells_its_workers_their_ranks(start, tmp_path):
    (tmp_path / "worker.py").write_text(MSRUN_WORKER)
    options = ["--worker_num=2", "--local_worker_num=2", "--master_addr=127.0.0.1", "--join=True"]
    finish(
        start(Path(sys.executable).with_name("msrun"), *options, f"--master_port={free_port()}", "worker.py")
    )
    for rank in range(2):
        assert json.loads((tmp_path / f"rows-{rank}").read_text()) == list(range(rank, ROWS, 2))
