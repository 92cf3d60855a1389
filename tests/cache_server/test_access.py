"""Who gets in, what a misbehaving client can do, and what the server shows of itself."""

import contextlib
import os
import random
import re
import select
import socket
import stat
import struct
import urllib.request
from pathlib import Path

import pytest
from support.cache import ROWS, is_sanitized, open_files, picture_job, wait_until, write_pictures
from support.protocol import (
    CREATE_STREAM,
    DESTROY_SESSION,
    GROW_RING,
    OPEN,
    REPORT,
    RESERVE,
    STOP,
    message,
    open_request,
)


def read_to_end(connection):
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while part := connection.recv(65536):
            received += part
    return received


def test_a_malformed_message_costs_only_its_connection(server, uncached):
    server.start()
    bystander = server.pause_in_mid_epoch(server.job(), epochs=2)
    offences = [
        random.Random(0).randbytes(4096),
        message(99),
        message(OPEN, size=2**32 - 1),
        message(REPORT, b"surplus"),
        message(RESERVE, struct.pack("=QQ", 0, 8)),
        open_request(-1),
        open_request(2**62),
        open_request(1) + open_request(1),
        open_request(2),
        open_request(1) + message(RESERVE, struct.pack("=QQ", 9, 8)),
        open_request(1) + message(RESERVE, struct.pack("=QQ", 0, 2**64 - 1)),
        message(GROW_RING, struct.pack("=QQ", 8, 8)),
        message(CREATE_STREAM, b"x" * 256) + message(GROW_RING, struct.pack("=QQ", 8, 2**64 - 1)),
        message(CREATE_STREAM, b"y" * 256) + message(RESERVE, struct.pack("=QQ", 0, 8)),
    ]
    for offence in offences:
        with server.connect() as connection:
            connection.sendall(offence)
            read_to_end(connection)
    assert len(re.findall("malformed|cannot be answered", server.log())) == len(offences)
    run = server.finish(bystander)
    assert (run.digests, run.misses, run.warnings) == (uncached[:2], [ROWS, 0], [])


def test_clients_that_stop_reading_or_writing_are_dropped_and_delay_nobody(server, uncached):
    pid = server.start()
    # Only once it answers is the server sure to have closed its pipe to the starter.
    with server.connect() as probe:
        probe.sendall(message(REPORT))
        assert probe.recv(1)
        descriptors = len(open_files(pid)) - 1
    with server.connect() as deaf, server.connect() as halting, server.connect() as silent:
        deaf.sendall(message(REPORT) * 2000)
        halting.sendall(open_request(1)[:40])
        assert server.run(server.job()).digests == uncached[:1]
        for connection in (deaf, halting, silent):
            watcher = select.poll()
            watcher.register(connection, select.POLLRDHUP)
            assert watcher.poll(60000)
    assert "stopped reading" in server.log()
    server.admin("--prune")
    wait_until(lambda: len(open_files(pid)) == descriptors)


def test_another_version_is_told_so_but_can_stop_the_server(server):
    server.start()
    with server.connect() as connection:
        connection.sendall(message(REPORT, version=1))
        assert b"speaks protocol 2, not 1" in read_to_end(connection)
    with server.connect() as connection:
        connection.sendall(message(STOP, version=1))
        read_to_end(connection)
    assert server.leftovers() == []


def test_the_socket_is_private_and_no_tcp_port_is_open(server):
    pid = server.start()
    assert stat.S_IMODE(server.socket.stat().st_mode) == stat.S_ISVTX | 0o600

    def has_only_unix_sockets():
        inodes = {name[len("socket:[") : -1] for name in open_files(pid) if name.startswith("socket:")}
        return inodes <= {line.split()[6] for line in Path("/proc/net/unix").read_text().splitlines()}

    # The connection that saw it start may close between the two looks.
    wait_until(has_only_unix_sockets)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_is_refused_even_if_the_modes_let_it_in(server):
    server.start()
    server.runtime.chmod(0o755)
    server.socket.chmod(0o666)
    os.seteuid(65534)
    try:
        connection = server.connect()
    finally:
        os.seteuid(0)
        server.runtime.chmod(0o700)
    with connection, contextlib.suppress(BrokenPipeError):
        connection.sendall(message(STOP))
        assert read_to_end(connection) == b""
    assert server.info()["sessions"] == []
    assert "of user 65534" in server.log()


def test_the_log_has_levels_and_a_bounded_size(server):
    server.start("--loglevel", 2)
    server.new_session()
    assert server.log() == ""
    server.admin("--stop")
    server.start("--loglevel", 0)
    with server.connect() as connection:
        for session in range(1, 9000):
            connection.sendall(message(DESTROY_SESSION, struct.pack("=I", session)))
            connection.recv(4096)
    assert "DEBUG" in server.log() and "session 8999 " in server.log() and "session 1 " not in server.log()
    assert len(server.log()) <= 1 << 20


def test_an_idle_server_is_small_and_never_wakes(server):
    pid = server.start("--spilldir", server.spill, "--persist")

    def status(name):
        return int(re.search(rf"^{name}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1])

    # An endless timeout in the event loop's wait is the proof that no timer is set.
    call = Path(f"/proc/{pid}/syscall")
    if not os.access(call, os.R_OK) or os.geteuid() != 0:
        pytest.skip("only root may see where another process waits")
    wait_until(lambda: call.read_text().split()[4:5] in (["0xffffffff"], ["0xffffffffffffffff"]))
    assert is_sanitized() or status("VmRSS") < 10000


def test_metrics_are_served_on_loopback_with_paths_as_plain_text(server, tmp_path):
    folder = write_pictures(tmp_path / 'a"b\\c\nd\x1b', 4)
    with socket.socket() as finder:
        finder.bind(("127.0.0.1", 0))
        port = finder.getsockname()[1]
        finder.listen()
        assert "--metrics_port" in server.attempt("--start", "--metrics_port", port).stderr
    server.start("--metrics_port", port)
    server.run(picture_job(folder, {}), epochs=3)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/metrics") as response:
        text = response.read().decode()
    sample = r'(\w+)(\{session="0",cache="\d+",source="(?:[^"\\]|\\["\\])*"\})? (\d+)'
    samples = [re.fullmatch(sample, line) for line in text.splitlines() if not line.startswith("#")]
    values = {match[1]: int(match[3]) for match in samples}
    assert (values["feedline_cache_hits_total"], values["feedline_cache_misses_total"]) == (8, 4)
    assert values["feedline_cache_server_memory_used_bytes"] == server.info()["memory_used"]
    listeners = [line.split()[1] for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert {address for address in listeners if address.endswith(f":{port:04X}")} == {f"0100007F:{port:04X}"}
    assert "\x1b" not in text + server.admin("--top") + server.log() + server.cache()["source"]
