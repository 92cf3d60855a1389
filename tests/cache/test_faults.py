"""Clients and servers that die or stall in mid-epoch."""

import os
import signal

import pytest
from support.cache import ROWS, Outcome, holds_cache_memory, wait_until
from support.programs import BIN

POINTS = ["claim", "write", "publish"]


@pytest.mark.parametrize("point", POINTS)
def test_a_killed_client_leaves_its_finished_rows_and_no_others(server, uncached, point):
    server.start()
    server.launch_interrupted(server.job(), point, signal.SIGKILL, "--workers", 1)
    assert server.cache()["memory_rows"] == 19
    run = server.run(server.job(), epochs=2)
    assert (run.digests, run.misses, run.warnings) == (uncached[:2], [ROWS - 19, 0], [])
    assert server.cache()["clients"] == 0


@pytest.mark.parametrize("point", POINTS)
def test_a_stopped_client_blocks_nobody_and_harms_nothing_when_it_goes_on(server, uncached, point):
    server.start()
    stopped = server.launch_interrupted(server.job(), point, signal.SIGSTOP, "--workers", 1, epochs=2)
    other = server.run(server.job(), epochs=2)
    assert (other.digests, other.misses) == (uncached[:2], [ROWS - 19, 0])
    resumed = server.finish(stopped)
    assert (resumed.digests, resumed.misses, resumed.warnings) == (uncached[:2], [20, 0], [])
    last = server.run(server.job())
    assert (last.digests, last.misses) == (uncached[:1], [0])
    assert server.cache()["memory_rows"] == ROWS


def end_service(server, how, session):
    if how == "kill":
        server.kill()
    else:
        server.admin(*(["--stop"] if how == "stop" else ["-d", session]))


ENDINGS = [("kill", "has gone"), ("stop", "was stopped"), ("destroy", "dropped this job's session")]


@pytest.mark.parametrize(("how", "said"), ENDINGS)
def test_losing_the_cache_in_mid_epoch_costs_one_warning(server, uncached, how, said):
    server.start("--spilldir", server.spill)
    session = server.new_session()
    process = server.pause_in_mid_epoch(server.job(session_id=session, size=1, spilling=True), 3, after=50)
    end_service(server, how, session)
    run = server.finish(process)
    assert run.digests == uncached
    assert len(run.warnings) == 1 and said in run.warnings[0]
    assert run.misses[2] == ROWS

    if how != "destroy":
        server.start("--spilldir", server.spill)
    info = server.info()
    assert info["memory_reserved"] == 0
    wait_until(lambda: not holds_cache_memory(info["pid"]))
    assert list(server.spill.rglob("*.rows")) == []
    assert server.run(server.job()).digests == uncached[:1]
    server.admin("--stop")
    assert server.leftovers() == []


@pytest.mark.parametrize(("how", "said"), ENDINGS)
def test_a_job_that_only_hits_notices_too_and_frees_the_memory_while_it_runs(server, how, said):
    server.start()
    session = server.new_session()
    process = server.launch(server.job(session_id=session), "--workers", 2, epochs=10**9)
    wait_until(lambda: any(cache["hits"] > ROWS for cache in server.caches()))
    assert holds_cache_memory(process.pid)
    end_service(server, how, session)
    assert said in process.stderr.readline()
    wait_until(lambda: not holds_cache_memory(process.pid))
    assert process.poll() is None


def test_a_stalled_server_costs_one_warning_and_is_used_again_when_it_wakes(server, uncached):
    pid = server.start()
    brief = server.pause_in_mid_epoch(server.job(), epochs=2)
    lasting = server.pause_in_mid_epoch(server.job(), epochs=10**9)
    os.kill(pid, signal.SIGSTOP)
    try:
        lasting.send_signal(signal.SIGCONT)
        run = server.finish(brief)
        assert "does not answer" in lasting.stderr.readline()
    finally:
        os.kill(pid, signal.SIGCONT)
    assert run.digests == uncached[:2] and run.memory_hits[1] >= 19
    assert len(run.warnings) == 1 and "does not answer" in run.warnings[0]
    wait_until(lambda: server.cache()["memory_rows"] == ROWS)
    assert server.run(server.job()).digests == uncached[:1]


def test_a_limit_on_file_size_does_not_kill_the_job(server, uncached):
    server.start()
    command = [BIN / "feedline", "run", server.feedline.job_file(server.job()), "--json", "--digest"]
    run = Outcome(server.execute(["prlimit", "--fsize=200000", *command]))
    assert run.digests == uncached[:1]
    assert len(run.warnings) == 1 and "ulimit -f" in run.warnings[0]
