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


def test_a_stopped_job_gives_up_its_rows_and_computes_them_again(server, uncached):
    cgroup = FakedCgroup(server)
    cgroup.start_server()
    stopped = server.launch_interrupted(
        server.job(), "claim", signal.SIGSTOP, "--workers", 1, epochs=2, after=ROWS
    )
    full = server.info()["memory_reserved"]
    cgroup.leave_free(0)
    wait_until(lambda: server.info()["memory_reserved"] < full / 8)
    run = server.finish(stopped)
    assert (run.digests, run.misses) == (uncached[:2], [ROWS, ROWS])
    assert len(run.warnings) == 1 and "little is left" in run.warnings[0]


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
