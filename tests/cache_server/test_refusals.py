"""A server that cannot do as it is asked says why, and harms nothing."""

import contextlib
import os
import shutil
import struct

import pytest
from support import protocol
from support.cache import MIB, ROWS, is_sanitized, own_memory
from support.hashes import checksummed
from support.programs import BIN

DONE = 0


def refusal(server, *options, env=None):
    result = server.attempt("--start", *options, env=env)
    assert result.returncode == 1, result.stdout
    return result.stderr


def own_directory(server):
    return server.spill / f"feedline-{os.geteuid()}-{server.port}"


def test_a_link_in_place_of_its_spill_directory_is_not_followed(server, tmp_path):
    (tmp_path / "kept.rows").touch()
    own_directory(server).symlink_to(tmp_path)
    assert "choose another --spilldir" in refusal(server, "--spilldir", server.spill)
    assert (tmp_path / "kept.rows").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory away")
def test_another_users_spill_directory_is_not_used(server):
    own_directory(server).mkdir()
    os.chown(own_directory(server), 65534, 65534)
    assert "belongs to another user" in refusal(server, "--spilldir", server.spill)


def test_two_servers_do_not_share_a_spill_directory(server):
    """As in two containers, each with its own /tmp."""
    server.start("--spilldir", server.spill)
    job = server.job(size=1, spilling=True)
    server.run(job)
    elsewhere = {"FEEDLINE_RUNTIME_DIR": str(server.runtime / "other")}
    try:
        assert "another cache server uses" in refusal(server, "--spilldir", server.spill, env=elsewhere)
    finally:
        server.attempt("--stop", env=elsewhere)
    assert server.run(job).misses == [0]


def test_a_spill_directory_that_is_deleted_only_stops_the_spilling(server, uncached):
    server.start("--spilldir", server.spill, "--persist")
    shutil.rmtree(server.spill)
    run = server.run(server.job(size=1, spilling=True), epochs=2)
    assert run.digests == uncached[:2] and run.misses[1] == ROWS - server.cache()["memory_rows"] < ROWS
    assert len(run.warnings) == 1 and "cannot make a file in" in run.warnings[0]
    assert "may not survive a restart" in server.log()


def test_a_log_that_could_not_be_opened_costs_no_memory_and_is_tried_again(server):
    (server.runtime / "log").mkdir()
    (obstacle := server.runtime / "log" / f"cache_server_p{server.port}.log").mkdir()
    pid = server.start("--loglevel", 0)
    before = own_memory(pid)
    with server.connect() as connection:
        for _ in range(2000):
            ask(connection, protocol.message(protocol.DESTROY_SESSION, struct.pack("=I", 7)))
    obstacle.rmdir()
    assert is_sanitized() or own_memory(pid) < before + MIB
    assert f"created session {server.new_session()}" in server.log()


def catalogue_value(number):
    return checksummed(struct.pack("=Q", number))


def test_a_catalogue_of_another_version_is_left_as_it_is(server):
    options = ["--spilldir", server.spill, "--persist"]
    server.start(*options)
    server.run(server.job())
    server.admin("--stop")
    (catalogue,) = server.spill.rglob("catalogue.mdb")
    original = catalogue.read_bytes()
    catalogue.write_bytes(original.replace(catalogue_value(2), catalogue_value(3)))
    assert "has format 3, and this feedline reads formats up to 2" in refusal(server, *options)
    catalogue.write_bytes(original)
    server.start(*options)
    assert server.run(server.job()).misses == [0]


def ask(connection, request):
    connection.sendall(request)
    reply = connection.recv(4096)
    return struct.unpack_from("=IHHI", reply)[2], reply[12:]


def test_a_job_runs_uncached_while_every_cache_is_in_use(server, uncached):
    assert server.execute(["prlimit", "--nofile=60", BIN / "cache_admin", "--start"]).returncode == 0
    with contextlib.ExitStack() as stack:
        for fingerprint in range(3):
            assert (
                ask(stack.enter_context(server.connect()), protocol.open_request(1, fingerprint))[0] == DONE
            )
        run = server.run(server.job())
    assert run.digests == uncached[:1]
    assert len(run.warnings) == 1 and "limit of 3 caches in use" in run.warnings[0]
