"""Whichever call fails in a trainer, producer or server, a stream gives the right rows or an error."""

import json

import numpy as np
import pytest
from support.cache import wait_until
from support.faults import HARMLESS, KINDS, assert_survives, each_fault, needs_faults, stop
from support.streams import NAME, TRAINER

pytestmark = needs_faults


@pytest.fixture
def job(feedline):
    np.save(feedline.folder / "x.npy", np.arange(12_000).reshape(12, -1))
    return {"source": {"npy": {"path": "x.npy"}}, "shuffle": True, "stages": [{"batch": 3}]}


def serve_one_epoch(sweep, job, expected, kind, env=None):
    options = ["--name", NAME, "--consumers", 1, "--epochs", 1]
    producer = sweep.start("feedline", "serve", sweep.feedline.job_file(job), *options, env=env)
    wait_until(lambda: producer.poll() is not None or sweep.streams())
    if producer.poll() is None:
        trainer = sweep.feedline.attempt({"source": {"stream": {"name": NAME, "timeout": 1}}})
        if trainer.returncode == 0:
            assert [epoch["digest"] for epoch in json.loads(trainer.stdout)["epochs"]] == expected
        else:
            assert kind not in HARMLESS and trainer.returncode > 0 and trainer.stderr, trainer
            producer.kill()
            producer.communicate()
            return
    complaints = producer.communicate(timeout=30)[1]
    assert producer.returncode == 0 or (kind not in HARMLESS and producer.returncode > 0 and complaints)


# A trainer copies from shared memory, and has no read or write to cut short.
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "short"])
def test_trainer(sweep, job, kind):
    sweep.server.start()

    def serve_anew():
        for process in sweep.server.processes:
            process.kill()
            process.communicate()
        sweep.server.processes.clear()
        wait_until(lambda: not sweep.streams())
        sweep.serve(job, 1, "--epochs", 1)
        sweep.await_stream()

    assert_survives(sweep.feedline, TRAINER, kind, before=serve_anew)


@pytest.mark.parametrize("kind", KINDS)
def test_producer(sweep, job, kind):
    sweep.server.start()
    expected = sweep.feedline.digests(job)
    for fault in each_fault(sweep.feedline, kind):
        serve_one_epoch(sweep, job, expected, kind, fault)
        wait_until(lambda: not sweep.streams())


@pytest.mark.parametrize("kind", KINDS)
def test_server(sweep, job, kind):
    expected = sweep.feedline.digests(job)
    for fault in each_fault(sweep.feedline, kind):
        server = sweep.start("cache_server", "--start", "--foreground", env=fault)
        if server.stdout.readline():
            serve_one_epoch(sweep, job, expected, kind)
            stop(server)
        complaints = server.communicate(timeout=30)[1]
        assert server.returncode == 0 or (kind not in HARMLESS and server.returncode > 0 and complaints)
