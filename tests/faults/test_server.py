"""Whichever of its calls fails, the server carries on or ends with a message, and no job gets wrong rows."""

import itertools
import json
import shutil
import subprocess

import pytest
from support.faults import HARMLESS, IS_THOROUGH, KINDS, needs_faults
from support.programs import BIN

pytestmark = needs_faults


def use(server, uncached, must_work):
    def succeeded(result):
        assert result.returncode == 0 or (not must_work and result.returncode > 0 and result.stderr), result
        return result.returncode == 0

    session = server.attempt("-g", "--json")
    if succeeded(session):
        number = json.loads(session.stdout)["session_id"]
        run = server.feedline.attempt(server.job(session_id=number, size=2, spilling=True), "--epochs", 2)
        if succeeded(run):
            assert [epoch["digest"] for epoch in json.loads(run.stdout)["epochs"]] == uncached[:2]
        succeeded(server.attempt("--list_sessions"))
        succeeded(server.attempt("-d", number))


def stop(process):
    """The call that fails may be the one by which libevent passes the first signal on."""
    process.terminate()
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        process.terminate()


@pytest.mark.parametrize("kind", KINDS)
def test_each_call(server, uncached, kind):
    mark = server.feedline.folder / "mark"
    for number in itertools.count(1, 1 if IS_THOROUGH else 41):
        print("failing call", number)
        fault = {
            "LD_PRELOAD": str(BIN.parent / "lib" / "libfaults.so"),
            "FAULT": f"{kind} {number}",
            "FAULT_MARK": str(mark),
        }
        options = ["--start", "--foreground", "--persist", "--spilldir", server.spill]
        process = server.feedline.start("cache_server", *options, env=fault)
        server.processes.append(process)
        if process.stdout.readline():
            use(server, uncached, must_work=kind in HARMLESS)
            stop(process)
        complaints = process.communicate(timeout=30)[1]
        assert process.returncode == 0 or (kind not in HARMLESS and process.returncode > 0 and complaints), (
            complaints
        )
        if not mark.exists():
            break
        mark.unlink()
        shutil.rmtree(server.spill)
        server.spill.mkdir()
