"""What a server meets on a shared machine: cleaners of /tmp, and a home folder that other machines mount."""

import os
import shutil
import signal
import subprocess

import pytest
from support.cache import ROWS, has_ended, interruption, wait_until
from support.programs import BIN, in_own_namespaces


def test_systemd_tmpfiles_takes_nothing_that_a_live_server_needs(server, tmp_path):
    pid = server.start("--spilldir", server.spill, "--persist")
    server.run(server.job())
    litter = [server.runtime / "litter", server.spill / "litter"]
    for path in litter:
        path.touch()
    before = set(server.leftovers())
    rules = tmp_path / "rules.conf"
    rules.write_text(f'e {server.runtime} - - - 0\ne "{server.spill}" - - - 0\n')
    subprocess.run(["systemd-tmpfiles", "--clean", rules], check=True)
    assert before - set(server.leftovers()) == set(litter)
    assert server.info()["pid"] == pid


def test_a_second_start_leaves_the_first_alone_though_its_lock_is_gone(server):
    pid = server.start()
    server.socket.with_suffix(".lock").unlink()
    assert "already" in server.attempt("--start").stderr
    assert server.info()["pid"] == pid
    server.admin("--stop")
    assert server.leftovers() == []


def test_a_server_whose_socket_is_removed_makes_way_for_the_next(server, uncached):
    first = server.start()
    os.kill(first, signal.SIGSTOP)  # So that it ends only once the second runs.
    shutil.rmtree(server.runtime)
    try:
        second = server.start()
    finally:
        os.kill(first, signal.SIGCONT)
    wait_until(lambda: has_ended(first))
    assert server.info()["pid"] == second and server.socket.with_suffix(".lock").exists()
    assert server.run(server.job()).digests == uncached[:1]


@pytest.fixture
def start_on(server):
    def start(host, env):
        command = [BIN / "cache_admin", "--start", "--spilldir", server.spill, "--persist"]
        result = server.execute(in_own_namespaces("-u", [["hostname", host]], *command), env)
        assert result.returncode == 0, result.stderr

    return start


def test_machines_that_share_a_folder_keep_their_own_sessions(server, start_on):
    sessions = {}
    for host in ("node1", "node2", "node1", "node2"):
        start_on(host, interruption("nfs"))
        assert server.info()["sessions"] == sorted(sessions.setdefault(host, []))
        sessions[host].append(server.new_session())
        server.admin("--stop")


@pytest.mark.parametrize("env", [{}, interruption("nfs")], ids=["own disk", "shared"])
def test_what_was_kept_without_a_hosts_name_is_found(server, start_on, env):
    start_on("pod-1", {})
    job = server.job(session_id=server.new_session())
    server.run(job)
    server.admin("--stop")
    start_on("pod-2", env)
    assert server.run(job).disk_hits == [ROWS]
    assert len(list(server.spill.iterdir())) == 1
