"""The actor. It holds nothing that another could not make again, so any can take any other's place."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

import numpy as np
import ray

from .._arrays import Array
from .._job import Message
from .._runner import Runner
from .._shipping import unpacked, visiting
from .._workers import exceptions

JOBS_KEPT = 2  # Such as one for training and one for evaluation.


class Load(NamedTuple):
    """What to plan. The job and its listings are references, which are fetched only for that."""

    key: str
    job: Any
    listings: Any
    folder: str
    brief: str


class Reply(NamedTuple):
    parcel: Array
    seconds: float  # Without any planning.
    warnings: list[str]
    failures: dict[int, bytes]  # The exceptions that the parcel's tokens stand for.


class Helper:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._runners: dict[tuple[str, str], Runner] = {}  # The latest is last.
        self._heard: list[Message] = []

    def machine(self) -> str:
        return str(ray.get_runtime_context().get_node_id())

    def _runner(self, load: Load) -> Runner:
        runner = self._runners.pop((load.key, load.brief), None)
        if runner is None:
            while len(self._runners) >= JOBS_KEPT:
                self._runners.pop(next(iter(self._runners))).close()
            job = unpacked(*ray.get([load.job, load.listings]))._replace(brief=load.brief)
            runner = Runner(job, 0, workers=self._threads, listener=self._heard.append)
        self._runners[load.key, load.brief] = runner
        return runner

    def compute(self, load: Load, tickets: bytes) -> Reply:
        with visiting(load.folder):
            runner = self._runner(load)
            began = time.monotonic()
            parcel, failures = runner.compute(tickets)
        warnings = [message.text for message in self._heard]
        self._heard.clear()
        packed = {token: exceptions.pack(error) for token, error in failures.items()}
        return Reply(np.frombuffer(memoryview(parcel), np.uint8), time.monotonic() - began, warnings, packed)
