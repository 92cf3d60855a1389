"""What each launcher says of a process: its rank, and its share of the machine.

MPICH and Open MPI are real. The others' variables are set as their sources set them.
"""

import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pytest
from support import launchers
from support.programs import BIN, TIMEOUT, load_dump
from support.tables import numbers

# Hydra listens on every address, so it gets a network of its own.
OWN_NETWORK = ["unshare", "-Urn"]
MPICH = [*OWN_NETWORK, "mpiexec.hydra", "-launcher", "fork", "-hosts", "127.0.0.1"]
OPEN_MPI = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost:4"]
OPEN_MPI += ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self"]
REAL = pytest.mark.parametrize("mpi", [MPICH, OPEN_MPI], ids=["MPICH", "Open MPI"])
SHOW = shlex.quote(str(BIN / "show_ranks"))
MEETING = {"MASTER_ADDR": "node0", "MASTER_PORT": "29500"}
MSRUN = {"MS_WORKER_NUM": "5", "MS_ROLE": "MS_WORKER", "MS_SCHED_HOST": "127.0.0.1"}
ALONE = [0, 1, 0, 1]


def named(names, *values):
    return dict(zip(names.split(), map(str, values), strict=True))


def by_hand(rank, count):
    return named("RANK WORLD_SIZE", rank, count)


def torchrun(rank, count, local):
    return {**launchers.torchrun(rank, count, local), **MEETING, "GROUP_RANK": str(rank // local)}


def deepspeed(rank, count, local):
    return by_hand(rank, count) | MEETING | named("LOCAL_RANK LOCAL_SIZE CROSS_SIZE", rank % local, local, 2)


def msrun(rank, count):
    return named(
        "RANK_ID RANK_SIZE MS_WORKER_NUM MS_SCHED_HOST MS_SCHED_PORT", rank, count, count, "node0", 8118
    )


def slurm(rank, count, local):
    names = "JOB_ID STEP_ID NTASKS PROCID STEP_NUM_TASKS LOCALID NODEID STEP_TASKS_PER_NODE"
    values = 7, 0, 99, rank, count, rank % local, rank // local, f"{local}(x{count // local})"
    return {f"SLURM_{name}": value for name, value in named(names, *values).items()}


def four_numbers(names, **others):
    return lambda rank, count, local: named(names, rank, count, rank % local, local) | others


hydra = four_numbers("PMI_RANK PMI_SIZE MPI_LOCALRANKID MPI_LOCALNRANKS")
pmi = four_numbers("PMI_RANK PMI_SIZE PMI_LOCAL_RANK PMI_LOCAL_SIZE")
submitit = four_numbers("RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE", **MEETING)
open_mpi = four_numbers(
    " ".join(f"OMPI_COMM_WORLD_{x}" for x in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE"))
)
mpirun_rsh = four_numbers(
    "MV2_COMM_WORLD_RANK MV2_COMM_WORLD_SIZE MV2_COMM_WORLD_LOCAL_RANK MV2_COMM_WORLD_LOCAL_SIZE",
    MPIRUN_ID="41",
    PMI_PORT="node0:5000",
)
horovod = four_numbers(
    "HOROVOD_RANK HOROVOD_SIZE HOROVOD_LOCAL_RANK HOROVOD_LOCAL_SIZE",
    HOROVOD_GLOO_RENDEZVOUS_ADDR="node0",
    HOROVOD_GLOO_RENDEZVOUS_PORT="5000",
)


def pals(rank, local):
    return named("PALS_RANKID PALS_LOCAL_RANKID PALS_LOCAL_SIZE PALS_APID", rank, rank % local, local, "a1")


def srun_mpi(rank, count):
    """What --mpi=pmi2, pmix and cray_shasta add."""
    names = "PMI_RANK PMI_SIZE PMI_JOBID PMIX_RANK PMIX_NAMESPACE PALS_RANKID"
    return named(names, rank, count, "7.0", rank, "slurm.pmix.7.0", rank)


@pytest.fixture
def ten(feedline):
    return {"source": numbers(feedline, range(10))}


def rows(feedline, job, env=None):
    return np.ravel(feedline.items(job, env=env).get("x", [])).tolist()


def launch(feedline, *command, env=None):
    if (
        "mpiexec.hydra" in str(command)
        and subprocess.run([*OWN_NETWORK, "true"], capture_output=True).returncode
    ):
        pytest.skip("this machine does not let a user make a private network")
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": TIMEOUT}
    return subprocess.run(command, cwd=feedline.folder, env=feedline.env | (env or {}), **options)


def shown(feedline, variables, *own_ranks):
    return json.loads(launch(feedline, BIN / "show_ranks", *map(str, own_ranks), env=variables).stdout)


def nested(layers, *command):
    """A command line in which each set of variables is given to a child of the process before."""
    for layer in reversed(layers):
        command = "env", *(f"{name}={value}" for name, value in layer.items()), *command
        command = "sh", "-c", '"$@"; exit', "sh", *command
    return command


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, list(range(10))),
        (by_hand(1, 5) | slurm(0, 5, 1), [1, 6]),
        ({"OMPI_COMM_WORLD_RANK": "2", "OMPI_COMM_WORLD_SIZE": "5"}, [2, 7]),
        ({"PMI_RANK": "2", "PMI_SIZE": "5"}, [2, 7]),
        (slurm(3, 5, 1), [3, 8]),
        ({"SLURM_PROCID": "3", "SLURM_NTASKS": "5"}, [3, 8]),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "5", "SLURM_JOB_ID": "7"}, list(range(10))),
        ({**MSRUN, "RANK_ID": "4"} | slurm(0, 5, 1), [4, 9]),
        ({**MSRUN, "MS_NODE_ID": "4"}, [4, 9]),
        ({"RANK_ID": "1", "RANK_SIZE": "5"}, [1, 6]),
        (named("SUBMITIT_LOCAL_GLOBALID SUBMITIT_LOCAL_NTASKS", 1, 5), [1, 6]),
        ({"PMIX_RANK": "0"}, list(range(10))),
    ],
)
def test_an_automatic_shard_takes_its_rank_from_the_launcher(feedline, ten, variables, expected):
    assert rows(feedline, {**ten, "shard": "auto"}, variables) == expected


SIXTH_OF_EIGHT = {
    "torchrun": torchrun(5, 8, 4),
    "torchrun --virtual-local-rank": torchrun(5, 8, 4) | {"LOCAL_RANK": "0"},
    "DeepSpeed": deepspeed(5, 8, 4),
    "Horovod": horovod(5, 8, 4),
    "Hydra": hydra(5, 8, 4),
    "mpirun_rsh": mpirun_rsh(5, 8, 4),
    "PALS with PMI": pmi(5, 8, 4) | pals(5, 4),
    "PALS with RANK": by_hand(5, 8) | pals(5, 4) | {"PMIX_RANK": "5"},
    "srun --mpi": slurm(5, 8, 4) | srun_mpi(5, 8),
    "srun with RANK": slurm(5, 8, 4) | by_hand(5, 8),
    "Open MPI with RANK": open_mpi(5, 8, 4) | by_hand(5, 8),
    "torchrun in srun": torchrun(5, 8, 4) | slurm(1, 2, 1) | srun_mpi(1, 2),
    "torchrun in Hydra": torchrun(5, 8, 4) | hydra(1, 2, 1),
    "Hydra in srun": slurm(1, 2, 1) | srun_mpi(1, 2) | hydra(5, 8, 4),
    "Open MPI in srun": slurm(1, 2, 1) | srun_mpi(1, 2) | open_mpi(5, 8, 4),
}


@pytest.mark.parametrize("variables", SIXTH_OF_EIGHT.values(), ids=SIXTH_OF_EIGHT)
def test_a_rank_knows_its_place_on_its_machine(feedline, ten, variables):
    assert shown(feedline, variables)["place"] == shown(feedline, variables, 5, 8)["place"] == [5, 8, 1, 4]
    by_launcher, stated = {"machine_local": True}, {"num_shards": 8, "shard_id": 5, "num_machines": 2}
    expected = rows(feedline, {**ten, "shard": by_launcher | stated})
    assert rows(feedline, {**ten, "shard": by_launcher}, variables) == expected


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (by_hand(2, 2), "RANK='2' and WORLD_SIZE='2'"),
        (MSRUN, "--node_rank"),
        (pals(0, 4), "set RANK to its PALS_RANKID and WORLD_SIZE"),
        (slurm(0, 2, 1) | {"PMIX_RANK": "1"}, "set RANK to its PMIX_RANK and WORLD_SIZE"),
        (by_hand(0, 8) | slurm(3, 8, 4), "RANK=0 and WORLD_SIZE=8 were set before Slurm started its 8 ranks"),
    ],
)
def test_an_unusable_rank_stops_only_a_job_that_needs_it(feedline, ten, variables, message):
    result = feedline.attempt({**ten, "shard": "auto"}, env=variables)
    assert result.returncode == 2 and message in result.stderr
    assert feedline.attempt(ten, env=variables).returncode == 0


def test_the_real_mpich_gives_each_rank_its_rows(feedline, ten):
    job = feedline.job_file({**ten, "shard": "auto", "stages": [{"dump": {"path": "unset"}}]})
    rank = 'exec "$0" run "$1" --set "stages.dump.path=rows-$PMI_RANK"'
    result = launch(feedline, *MPICH, "-n", "5", "sh", "-c", rank, BIN / "feedline", job)
    assert (result.returncode, result.stderr) == (0, "")
    dealt = [np.ravel(load_dump(feedline.folder / f"rows-{rank}")["x"]).tolist() for rank in range(5)]
    assert dealt == [[0, 5], [1, 6], [2, 7], [3, 8], [4, 9]]


def test_the_real_mpich_is_refused_where_it_gives_no_count(feedline, ten):
    job = feedline.job_file({**ten, "shard": "auto"})
    result = launch(feedline, *MPICH, "-pmi-port", "-n", "2", BIN / "feedline", "run", job)
    assert result.returncode != 0 and "set RANK to its PMI_ID" in result.stderr


@REAL
def test_a_rank_from_before_the_launch_is_refused_and_one_set_within_it_counts(feedline, ten, mpi):
    job = feedline.job_file({**ten, "shard": "auto"})
    result = launch(feedline, *mpi, "-n", "2", BIN / "feedline", "run", job, env=by_hand(0, 1))
    assert result.returncode != 0 and "RANK=0 and WORLD_SIZE=1 were set before" in result.stderr
    for ranks, outside, inside in ("2", {}, by_hand(3, 9)), ("1", by_hand(3, 9), {}):
        result = launch(feedline, *mpi, "-n", ranks, *nested([inside], BIN / "show_ranks"), env=outside)
        assert [json.loads(line)["place"][:2] for line in result.stdout.splitlines()] == [[3, 9]] * int(ranks)


@REAL
def test_real_ranks_share_a_run_that_another_launch_does_not(feedline, mpi):
    """Both launches are in one network, and inherit the variables of a rank that equals their first."""
    network = OWN_NETWORK if mpi is MPICH else []
    command = *mpi[len(network) :], "-n", "2", *nested([{}], BIN / "show_ranks")
    launch(
        feedline,
        *network,
        "sh",
        "-c",
        '"$@" > one; "$@" > two',
        "sh",
        *command,
        env=named("PMI_RANK PMI_SIZE", 0, 2),
    )
    runs = []
    for name in "one", "two":
        lines = (feedline.folder / name).read_text().splitlines()
        first, second = sorted(map(json.loads, lines), key=lambda each: each["place"])
        assert (first["place"], second["place"]) == ([0, 2, 0, 2], [1, 2, 1, 2])
        assert first["run"] == second["run"] != 0
        runs.append(first["run"])
    assert runs[0] != runs[1]


@pytest.mark.parametrize(
    ("launcher", "differs"),
    [
        (torchrun, "MASTER_PORT"),
        (torchrun, "SLURM_JOB_ID"),
        (deepspeed, "MASTER_ADDR"),
        (horovod, "HOROVOD_GLOO_RENDEZVOUS_PORT"),
        (mpirun_rsh, "PMI_PORT"),
        (slurm, "SLURM_STEP_ID"),
        (lambda rank, count, local: msrun(rank, count), "MS_SCHED_PORT"),
        (lambda rank, count, local: by_hand(rank, count) | slurm(rank, count, local), "SLURM_STEP_ID"),
        (lambda rank, count, local: pmi(rank, count, local) | pals(rank, local), "PALS_APID"),
    ],
)
def test_a_run_names_one_launch(feedline, launcher, differs):
    first, second = (shown(feedline, launcher(rank, 8, 4))["run"] for rank in range(2))
    assert 0 != first == second != shown(feedline, launcher(1, 8, 4) | {differs: "1"})["run"]


def test_a_run_is_unknown_unless_something_names_it(feedline):
    for variables in {}, by_hand(0, 2), by_hand(0, 2) | {"MASTER_ADDR": "node0"}, hydra(0, 2, 2):
        assert shown(feedline, variables)["run"] == shown(feedline, variables, 0, 2)["run"] == 0
    first, second = (shown(feedline, MEETING, rank, 2)["run"] for rank in range(2))
    assert 0 != first == second != shown(feedline, MEETING | {"MASTER_PORT": "1"}, 0, 2)["run"]


# As slurmstepd starts task 0 under --pty. The first argument is what the user types.
ON_TERMINAL = """
import os, pty, sys
task, terminal = pty.fork()
if task == 0:
    os.execvpe(sys.argv[2], sys.argv[2:], {**os.environ, "SLURM_TASK_PID": str(os.getpid())})
os.write(terminal, sys.argv[1].encode() + b"\\n")
try:
    while os.read(terminal, 4096):
        pass
except OSError:
    os.wait()
"""
PROMPT = ["bash", "--rcfile", "/dev/null"]


def under_stepd(step, command):
    task = shlex.quote(f"export SLURM_TASK_PID=$$; {command}")
    return f"""(exec -a 'slurmstepd: [7.{step}]' bash -c '"$@"; exit' sh sh -c {task})"""


@pytest.mark.parametrize(
    ("task", "typed", "expected"),
    [
        (PROMPT, f"{SHOW} > shown", ALONE),
        (PROMPT, f"sh -c {shlex.quote(SHOW + ' > shown; :')}", ALONE),
        (PROMPT, f"mkfifo go end; ( (cat go; {SHOW} > shown; : > end) & ); : > go; cat end", ALONE),
        (["sh", "-c", shlex.join(PROMPT) + "; :"], f"{SHOW} > shown", ALONE),
        (PROMPT, under_stepd("batch", f"{SHOW} > shown"), ALONE),
        (PROMPT, under_stepd("1", f"{SHOW} > shown"), [0, 8, 0, 8]),
        (PROMPT, f"{shlex.join(MPICH)} -n 2 {SHOW} | sort | head -n 1 > shown", [0, 2, 0, 2]),
        (["sh", "-c", f"timeout 100 {SHOW} > shown; :"], "", [0, 8, 0, 8]),
        (["bash", "--norc", "-ic", f"{SHOW} > shown; :"], "", [0, 8, 0, 8]),
    ],
    ids=["typed", "script", "orphan", "inner shell", "sbatch", "srun", "mpiexec", "no shell", "bash -ic"],
)
def test_under_srun_pty_only_what_every_task_runs_is_a_rank(feedline, task, typed, expected):
    variables = slurm(0, 8, 8) | srun_mpi(0, 8) | {"SLURM_PTY_PORT": "5000", "HISTFILE": "/dev/null"}
    stepd = "bash", "-c", """exec -a 'slurmstepd: [7.0]' bash -c '"$@"; exit' sh "$@" """, "sh"
    launch(feedline, *stepd, sys.executable, "-c", ON_TERMINAL, f"{typed}; exit", *task, env=variables)
    assert json.loads((feedline.folder / "shown").read_text())["place"] == expected


@pytest.fixture
def on_64_cpus(feedline, ten):
    """Gives the workers of a job within these layers of launchers."""
    feedline.env["LD_PRELOAD"] = str(BIN.parent / "lib" / "libmany_cpus.so")
    feedline.env["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    explain = BIN / "feedline", "explain", feedline.job_file(ten), "--json"

    def workers(layers, *arguments):
        return json.loads(launch(feedline, *nested(layers, *explain, *arguments)).stdout)["workers"]

    if workers([]) != 64:
        pytest.skip("a cgroup's quota limits the CPUs")
    return workers


def bound(cpus):
    return {"BOUND_TO": f"0-{cpus - 1}"}


SHARES = {
    "torchrun": ([torchrun(0, 16, 8)], 8),
    "rounded up": ([torchrun(0, 5, 5)], 13),
    "more ranks than CPUs": ([torchrun(0, 4096, 4096)], 1),
    "one rank on each machine": ([torchrun(0, 8, 1)], 64),
    "torchrun --numa-binding=exclusive": ([torchrun(0, 8, 8) | bound(8)], 8),
    "torchrun --numa-binding=socket": ([torchrun(0, 8, 8) | bound(32)], 8),
    "torchrun under taskset": ([bound(16), torchrun(0, 8, 8)], 2),
    "a wrapper of a bound rank": ([torchrun(0, 8, 8) | bound(8), {}], 8),
    "DeepSpeed": ([deepspeed(0, 16, 8)], 8),
    "deepspeed --bind_cores_to_rank": ([deepspeed(0, 16, 8) | bound(8)], 8),
    "Horovod": ([horovod(0, 16, 8)], 8),
    "Intel MPI": ([hydra(0, 16, 8) | bound(8)], 8),
    "Open MPI under taskset": ([bound(16), open_mpi(1, 8, 8) | {"PMIX_RANK": "1"}], 2),
    "Open MPI on single cores": ([open_mpi(0, 2, 2) | bound(1)], 1),
    "on loopback": ([by_hand(0, 2) | {"MASTER_ADDR": "localhost"}], 32),
    "machines unknown": ([by_hand(0, 2) | MEETING], 64),
    "msrun": ([{**MSRUN, "MS_WORKER_NUM": "2", "RANK_ID": "0", "MS_NODE_ID": "0"}], 32),
    "an uneven step's lone task": ([slurm(2, 5, 1) | {"SLURM_STEP_TASKS_PER_NODE": "1(x3),2"}], 64),
    "an uneven step's pair": ([slurm(3, 5, 1) | {"SLURM_STEP_TASKS_PER_NODE": "1(x3),2"}], 32),
    "a part of a machine": ([slurm(0, 8, 8) | bound(16) | {"SLURM_CPUS_ON_NODE": "16"}], 2),
    "a daemon on CPUs of its own": ([{"BOUND_TO": "62-63"}, slurm(0, 8, 8) | bound(8)], 8),
    "srun --mpi": ([slurm(1, 16, 8) | srun_mpi(1, 16)], 8),
    "submitit": ([slurm(0, 16, 8) | bound(8), submitit(0, 16, 8)], 8),
    "unbound srun with RANK": ([slurm(0, 16, 8), by_hand(0, 16)], 8),
    "two tasks for each shard": ([slurm(2, 8, 8) | bound(8), by_hand(1, 4)], 8),
    "a job array": ([slurm(0, 1, 1) | bound(16), by_hand(7, 100)], 16),
    "torchrun in srun": ([slurm(0, 2, 1) | bound(32), torchrun(0, 16, 8)], 4),
    "two torchruns in srun": ([slurm(0, 2, 2), torchrun(0, 8, 4)], 8),
    "two bound torchruns in srun": ([slurm(0, 2, 2) | bound(32), torchrun(0, 8, 4)], 8),
    "msrun in srun": ([slurm(0, 2, 1), msrun(0, 16)], 8),
}


@pytest.mark.parametrize(("layers", "expected"), SHARES.values(), ids=SHARES)
def test_the_cpus_are_divided_among_the_ranks_on_this_machine(on_64_cpus, layers, expected):
    assert on_64_cpus(layers) == expected


def test_a_stated_number_of_workers_is_not_divided(on_64_cpus):
    assert on_64_cpus([torchrun(0, 8, 8)], "--workers", "3") == 3


@pytest.mark.usefixtures("on_64_cpus")
@pytest.mark.parametrize(
    ("variables", "count", "expected"),
    [
        ({"MASTER_ADDR": "127.0.0.1"}, 8, 8),
        (MEETING, 8, 64),
        (slurm(0, 2, 1), 16, 8),
        (slurm(0, 16, 8) | bound(8), 16, 8),
        (slurm(0, 4, 4), 1, 16),
    ],
)
def test_the_cpus_are_divided_among_ranks_that_the_program_has_numbered(feedline, variables, count, expected):
    assert shown(feedline, variables, 0, count)["cpus"] == expected
