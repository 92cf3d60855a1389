"""Producers and trainers of streams, as real processes."""

import json
import subprocess

import numpy as np
import pytest

from support.cache import wait_until
from support.programs import TIMEOUT

NAME = "sweep"
TRAINER = {"source": {"stream": {"name": NAME, "timeout": 120}}}


class Sweep:
    def __init__(self, server):
        self.server = server
        self.feedline = server.feedline

    def start(self, program, *arguments, env=None):
        process = self.feedline.start(program, *arguments, env=env, stdin=subprocess.PIPE)
        self.server.processes.append(process)
        return process

    def long_job(self):
        """An epoch of it is longer than the ring and a trainer's prefetch together."""
        path = self.feedline.folder / "x.npy"
        np.save(path, np.random.default_rng(0).integers(0, 256, (1201, 2000), dtype=np.uint8))
        source = {"npy": {"columns": {"x": str(path)}, "with_index": True}}
        return {"source": source, "shuffle": True, "stages": [{"batch": {"batch_size": 2}}]}

    def serve(self, job, consumers, *arguments, name=NAME):
        options = ["--name", name, "--consumers", consumers, "--json", "--digest", *arguments]
        return self.start("feedline", "serve", self.feedline.job_file(job), *options)

    def run(self, epochs=1, job=TRAINER):
        return self.server.launch(job, epochs=epochs)

    def trainer(self, *steps, job=TRAINER, env=None):
        """See streams/trainer/main.c for the steps."""
        return self.start("test_trainer", json.dumps(job), *steps, env=env)

    def streams(self):
        result = self.server.attempt("--list_streams", "--json")
        return json.loads(result.stdout)["streams"] if result.returncode == 0 else []

    def await_stream(self, **fields):
        (stream,) = wait_until(lambda: [one for one in self.streams() if fields.items() <= one.items()])
        return stream


def ending(process, status=0):
    """Its stdout and stderr. This also ends a trainer's `pause`."""
    stdout, stderr = process.communicate(timeout=TIMEOUT)
    assert process.returncode == status, stderr
    return stdout, stderr


def failure(process, status=1):
    return ending(process, status)[1]


def contents(epochs):
    return [{key: epoch[key] for key in ("samples", "batches", "errors", "digest")} for epoch in epochs]


def report(process):
    """Of `feedline run` or `feedline serve`."""
    return contents(json.loads(ending(process)[0])["epochs"])


def steps(process):
    return [json.loads(line) for line in ending(process)[0].splitlines()]


def digests(reports):
    return [one["digest"] for one in reports]


def reach_pause(process, lines=1):
    """Wait for a trainer's first steps."""
    assert all(process.stdout.readline() for _ in range(lines))
    return process


@pytest.fixture
def sweep(server):
    return Sweep(server)
