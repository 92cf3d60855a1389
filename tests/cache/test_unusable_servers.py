"""A job whose server cannot be started, or answers nonsense, warns once and runs uncached."""

import shutil
import socket

import pytest
from support.cache import ROWS, Outcome
from support.programs import BIN, TIMEOUT
from support.protocol import message


def assert_runs_uncached(run, uncached, words):
    assert (run.digests, run.misses) == (uncached[:1], [ROWS])
    assert len(run.warnings) == 1 and words in run.warnings[0] and "without the cache" in run.warnings[0]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("FEEDLINE_RUNTIME_DIR", "relative", "must be an absolute path"),
        ("FEEDLINE_RUNTIME_DIR", "/" + "long" * 30, "must be an absolute path of at most"),
        ("FEEDLINE_RUNTIME_DIR", "/dev/null/below", "Not a directory"),
        ("FEEDLINE_CACHE_IDLE_TIMEOUT", "0", "1 or more seconds"),
        ("FEEDLINE_CACHE_IDLE_TIMEOUT", "30m", "but is '30m'"),
        ("GLOG_v", "loud", "GLOG_v"),
    ],
)
def test_a_wrong_variable(server, uncached, name, value, words):
    assert_runs_uncached(server.run(server.job(), env={name: value}), uncached, words)


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (None, "install feedline again"),
        ("#!/bin/sh\n", "without a word"),
        ("half a download", "format error"),
    ],
)
def test_a_broken_installation(server, uncached, tmp_path, program, words):
    for folder, pattern in (("bin", "feedline"), ("lib", "libfeedline.so.0")):
        (tmp_path / folder).mkdir()
        shutil.copy(BIN.parent / folder / pattern, tmp_path / folder)
    if program:
        (tmp_path / "bin" / "cache_server").write_text(program)
        (tmp_path / "bin" / "cache_server").chmod(0o755)
    command = [
        tmp_path / "bin" / "feedline",
        "run",
        server.feedline.job_file(server.job()),
        "--json",
        "--digest",
    ]
    assert_runs_uncached(Outcome(server.execute(command)), uncached, words)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (b"HTTP/1.1 400 Bad Request", "Protocol error"),
        (message(0, size=2**31), "Protocol error"),
        (message(0, b"short"), "malformed reply"),
        (message(0, bytes(8)), "malformed reply"),
        (message(1, b"speaks protocol 2", version=2), "speaks protocol 2"),
    ],
    ids=["magic", "size", "body", "no descriptors", "version"],
)
def test_a_wrong_reply(server, uncached, reply, words):
    with socket.socket(socket.AF_UNIX) as mock:
        mock.settimeout(TIMEOUT)
        mock.bind(str(server.socket))
        mock.listen()
        process = server.launch(server.job())
        with mock.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(reply)
            assert_runs_uncached(server.finish(process), uncached, words)
