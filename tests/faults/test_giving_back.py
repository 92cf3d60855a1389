"""A program beside the cache grows, and the server gives memory back."""

import signal
import subprocess
import sys

import pytest
from support.cache import MIB, ROWS, is_sanitized, kilobytes, wait_until
from support.cgroups import FakedCgroup, real_cgroup
from support.faults import IS_THOROUGH
from support.programs import BIN, TIMEOUT


def enlarged(side):
    return [{"resize": {"size": [side, side], "interpolation": "nearest"}}]


def mapped_bytes(process):
    return kilobytes(f"/proc/{process.pid}/status", "RssShmem") * 1024


@pytest.mark.parametrize("persist", [False, True])
def test_a_job_that_is_stopped_in_a_row_keeps_that_row_and_gives_up_the_others(server, persist):
    cgroup = FakedCgroup(server)
    cgroup.start_server(*(["--spilldir", server.spill, "--persist"] if persist else []))
    # Each row is a batch so large that its memory is mapped anew, after the row has been looked up.
    stages = ["decode", *enlarged(300), {"take": 40}, *enlarged(1300), {"batch": 1}]
    plain = {"source": {"image_folder": server.pictures}, "stages": stages}
    job = {**plain, "stages": [*stages[:2], "cache", *stages[2:]]}
    assert server.run(job).misses == [40]
    full = server.info()["memory_reserved"]
    stopped = server.launch_interrupted(job, "block", signal.SIGSTOP, "--workers", 1, after=1)
    cgroup.leave_free(0)
    wait_until(lambda: server.info()["memory_reserved"] < full / 8)
    assert mapped_bytes(stopped) < full / 8
    assert (server.cache()["memory_rows"], server.cache()["disk_rows"]) == (0, 40 * persist)
    run = server.finish(stopped)
    assert run.digests == server.feedline.digests(plain)
    assert run.memory_hits[0] <= 1 and run.misses[0] + run.disk_hits[0] + run.memory_hits[0] == 40
    assert (run.misses[0] == 0) == persist

    cgroup.leave_free(cgroup.LIMIT)
    wait_until(lambda: server.run(job).memory_hits == [40])


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer's own memory would fill the cgroup")
@pytest.mark.parametrize("state", ["reading", "stopped"])
def test_a_program_that_grows_by_half_a_real_limit_is_not_killed(server, state):
    """It waits for room before each step, so the test does not depend on how soon the server is scheduled."""
    limit, side = 200 * MIB, 800
    grower = f"""
import sys
kept = []
for line in sys.stdin:
    kept.append(b"x" * {5 * MIB})
    print(len(kept), flush=True)
"""
    job = server.feedline.job_file(server.job(enlarged(side)))
    for _ in range(20 if IS_THOROUGH else 1):
        with real_cgroup(limit) as (inside, unused_bytes):
            trainer = None
            try:
                assert server.execute([*inside, BIN / "cache_admin", "--start"]).returncode == 0
                command = [*inside, BIN / "feedline", "run", job, "--workers", "1", "--epochs", str(10**9)]
                trainer = subprocess.Popen(command, env=server.feedline.env, stdout=subprocess.DEVNULL)
                wait_until(lambda trainer=trainer: mapped_bytes(trainer) > 0.6 * limit)
                if state == "stopped":
                    trainer.send_signal(signal.SIGSTOP)
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
                with subprocess.Popen([*inside, sys.executable, "-S", "-c", grower], **pipes) as other:
                    for step in range(1, 21):
                        wait_until(lambda: unused_bytes() > 15 * MIB)
                        print(file=other.stdin, flush=True)
                        assert other.stdout.readline() == f"{step}\n"
                    assert 0 < server.cache()["memory_rows"] < ROWS / 2 and trainer.poll() is None
            finally:
                if trainer:
                    trainer.kill()
                    trainer.wait(TIMEOUT)
                server.attempt("--stop")
