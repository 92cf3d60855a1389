"""Whichever of its calls fails, the server carries on or ends with a message, and no job gets wrong rows."""

import json
import shutil

import pytest
from support.faults import HARMLESS, KINDS, each_fault, needs_faults, stop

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


@pytest.mark.parametrize("kind", KINDS)
def test_each_call(server, uncached, kind):
    for fault in each_fault(server.feedline, kind):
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
        shutil.rmtree(server.spill)
        server.spill.mkdir()
