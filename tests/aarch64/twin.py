"""A pytest plugin: each job that a test runs must give the same digests in the aarch64 build, under qemu."""

import json
import shutil

import pytest
from support.programs import ROOT, Feedline


def emulated(program):
    return shutil.which("qemu-aarch64"), ROOT / "build/aarch64/bin" / program


def outcome(result):
    epochs = json.loads(result.stdout)["epochs"] if result.returncode == 0 else []
    return result.returncode, [epoch["digest"] for epoch in epochs]


@pytest.fixture(autouse=True)
def also_on_aarch64(monkeypatch):
    natively = Feedline.attempt

    def attempt(self, job, *arguments, env=None):
        job = self.job_file(job)
        twin = self.call(*emulated("feedline"), "run", job, "--json", "--digest", *arguments, env=env)
        native = natively(self, job, *arguments, env=env)
        assert outcome(twin) == outcome(native), f"aarch64 differs on {job.read_text()}\n{twin.stderr}"
        return native

    monkeypatch.setattr(Feedline, "attempt", attempt)
