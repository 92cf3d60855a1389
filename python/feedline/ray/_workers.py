"""A dataset's actors: starting and replacing them, their calls, and which of them can be counted on."""

from __future__ import annotations

import collections
import dataclasses
import functools
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import ray

from .._arrays import Array
from ._actor import Helper, Load, Reply
from ._options import threads_for

CALLS_EACH = 2  # One to work on, and one to go on with.
MOST_FAILED_STARTS = 10  # In a row.
LONGEST_REST = 300.0
MOST_ROOM, SHARE_OF_STORE = 4 << 30, 0.25


@functools.cache
def _actor_class() -> Any:
    return ray.remote(Helper)


class Call(NamedTuple):
    tickets: Array
    plan: tuple[str, str]
    outcomes: collections.deque[Outcome]  # Its sender's.


class Outcome(NamedTuple):
    """Without a reply, its tickets are to be sent again."""

    tickets: Array
    reply: Reply | None = None
    error: BaseException | None = None  # That the job has raised.
    death: str = ""  # Why its actor has died while working on it.


@dataclasses.dataclass(eq=False)
class Worker:
    handle: Any
    is_local: bool
    machine: str = ""  # Empty until it has started.
    calls: dict[Any, Call] = dataclasses.field(default_factory=dict)
    plan: tuple[str, str] | None = None  # That of its latest reply.
    busy_since: float = 0.0
    is_late: bool = False  # Its calls have been given to others too.
    rest: float = 0.0  # It doubles each time that it is late.
    rests_until: float = 0.0

    @property
    def is_planning(self) -> bool:
        return next(iter(self.calls.values())).plan != self.plan


class Workers:
    """Use it under its lock."""

    def __init__(self, count: int, local: int, options: dict[str, Any]) -> None:
        self.lock = threading.RLock()
        self.count, self.local, self.options = count, local, options
        self.all: list[Worker] = []
        self.latest_start = 0.0  # When one was last asked for, or became ready.
        self.most_on: dict[str, int] = {}  # How many each machine has had at once.
        self.room = 0.0  # The bytes of rows that may wait in this machine's object store.
        self._awaited: dict[Any, Worker] = {}
        self._failed_starts = 0

    def _start(self, is_local: bool) -> None:
        if not ray.is_initialized():
            ray.init()
        node = ray.get_runtime_context().get_node_id()
        if not self.all:
            (resources,) = (each["Resources"] for each in ray.nodes() if each["NodeID"] == node)
            self.room = min(MOST_ROOM, SHARE_OF_STORE * resources["object_store_memory"])
        options = {"num_cpus": 1, "scheduling_strategy": "SPREAD", **self.options}
        if is_local:
            here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node, soft=False)
            options = {"num_cpus": 0, "scheduling_strategy": here, "runtime_env": options.get("runtime_env")}
        worker = Worker(_actor_class().options(**options).remote(threads_for(options)), is_local)
        self.all.append(worker)
        self._awaited[worker.handle.machine.remote()] = worker
        self.latest_start = time.monotonic()

    def fill(self) -> None:
        """Ask for those that are missing. Ray starts each when the cluster has room for it."""
        while len(self.all) < self.count + self.local:
            self._start(sum(worker.is_local for worker in self.all) < self.local)

    def usable(self) -> list[Worker]:
        now = time.monotonic()
        ready = [worker for worker in self.all if worker.machine and not worker.is_late]
        return [worker for worker in ready if worker.rests_until <= now] or ready

    def send(self, worker: Worker, load: Load, tickets: Array, outcomes: collections.deque[Outcome]) -> None:
        if not worker.calls:
            worker.busy_since = time.monotonic()
        reference = worker.handle.compute.remote(load, tickets.tobytes())
        worker.calls[reference] = Call(tickets, (load.key, load.brief), outcomes)
        self._awaited[reference] = worker

    def collect(self, seconds: float) -> None:
        """Take in all that has arrived, and wait so long if nothing has."""
        references = list(self._awaited)
        ready, rest = ray.wait(references, timeout=seconds) if references and seconds else ([], references)
        if rest and (ready or not seconds):
            ready += ray.wait(rest, num_returns=len(rest), timeout=0)[0]
        for reference in ready:
            if worker := self._awaited.pop(reference, None):
                self._take(worker, reference)

    def _take(self, worker: Worker, reference: Any) -> None:
        result = error = None
        try:
            result = ray.get(reference)
        except ray.exceptions.RayTaskError as raised:
            error = raised.cause
        except ray.exceptions.RayError as lost:
            self._lose(worker, str(lost))
            return
        if reference in worker.calls:
            call = worker.calls.pop(reference)
            call.outcomes.append(Outcome(call.tickets, result, error))
            worker.plan, worker.busy_since = call.plan, time.monotonic()
            if worker.is_late and not worker.calls:
                worker.is_late, worker.rests_until = False, worker.busy_since + worker.rest
        elif error:
            self._lose(worker, str(error))
        else:
            worker.machine, self._failed_starts, self.latest_start = str(result), 0, time.monotonic()
            count = sum(other.machine == worker.machine for other in self.all)
            self.most_on[worker.machine] = max(count, self.most_on.get(worker.machine, 0))

    def _remove(self, worker: Worker, death: str) -> None:
        self.all.remove(worker)
        for number, (reference, call) in enumerate(worker.calls.items()):
            self._awaited.pop(reference, None)
            call.outcomes.append(Outcome(call.tickets, death=death if number == 0 else ""))
        if ray.is_initialized():
            ray.kill(worker.handle)

    def _lose(self, worker: Worker, cause: str) -> None:
        self._remove(worker, cause)
        self._failed_starts += not worker.machine
        if self._failed_starts >= MOST_FAILED_STARTS:
            self._failed_starts = 0
            raise RuntimeError(f"the actors do not start; is feedline installed on every machine? {cause}")

    def pass_over_late(self, patience: Callable[[Worker], float]) -> None:
        """Have others do the work of those that have been silent for too long. The first reply counts."""
        now, usable = time.monotonic(), self.usable()
        ready = sum(bool(worker.machine) and not worker.is_late for worker in self.all)
        for worker in sorted((each for each in usable if each.calls), key=lambda each: each.busy_since):
            if ready > 1 and now - worker.busy_since > patience(worker):
                worker.is_late, ready = True, ready - 1
                if not worker.is_planning:
                    worker.rest = min(max(2 * worker.rest, 4 * patience(worker)), LONGEST_REST)
                for call in worker.calls.values():
                    call.outcomes.append(Outcome(call.tickets))

    def close(self) -> None:
        for worker in list(self.all):
            self._remove(worker, "")
        self._awaited.clear()
        self.most_on.clear()
