"""Keeping one iterator supplied: its tickets go out to the actors, and their parcels come in.

It has no thread. Whatever is under way when the loop asks for a batch has had the whole step to arrive.
"""

from __future__ import annotations

import collections
import statistics
import time
from collections.abc import Callable

import numpy as np

from .. import _native
from .._arrays import Array
from .._job import Opened
from .._runner import AWAITED_TICKET, FIRST_OPEN_TICKET
from .._workers import exceptions
from ._actor import Load, Reply
from ._homes import by_machine
from ._workers import CALLS_EACH, Outcome, Worker, Workers

# fl_ticket
TICKET = np.dtype([("number", "i8"), ("epoch", "i8"), ("pass", "i8"), ("index", "i8"), ("home", "u8")])
NO_TICKETS = np.empty(0, TICKET)

# A call is as large as all of these allow, since each costs the trainer the same.
CALL_SECONDS, CALL_BYTES, CALL_TICKETS = 0.4, 64 << 20, 1 << 14
CALLS_AHEAD = 3  # For each actor.

LATE_FACTOR = 4  # Times the usual call.
# The least that an actor is waited for. With a cache, another machine would compute its rows anew.
PATIENCE, CACHED_PATIENCE, PLANNING_PATIENCE = 1.0, 3.0, 15.0
GATHERING_SECONDS = 5.0
SECONDS_BEFORE_WARNING = 30.0
MOST_DEATHS = 5  # Over one row.
SECONDS_BETWEEN_ROUNDS = 0.05  # While there are items to give. Each round is a call to Ray.


class Supply:
    def __init__(self, workers: Workers, opened: Opened, pack: Callable[[], Load]) -> None:
        self._workers, self._pack = workers, pack
        self._messages, self._failures = opened.native.messages, opened.failures
        self._told = {text for text, *_ in self._messages}
        self._load: Load | None = None
        self._waiting: dict[str, Array] = {}  # Tickets to be sent, in order, by machine.
        self._outcomes: collections.deque[Outcome] = collections.deque()
        self._deaths: collections.Counter[int] = collections.Counter()
        self._seconds: collections.deque[float] = collections.deque([0.0], maxlen=32)
        self._call_size = 1
        self._has_homes = self._has_sent = False
        self._last_round = 0.0

    def begin(self) -> None:
        self._load = self._pack()

    def next(self, iterator: _native.Iterator, milliseconds: int) -> tuple[_native.Column, ...] | None:
        is_starved = iterator.statistic(AWAITED_TICKET) >= 0
        if is_starved or time.monotonic() - self._last_round > SECONDS_BETWEEN_ROUNDS:
            self._go_round(iterator, milliseconds / 1000 if is_starved else 0)
        return iterator.next(milliseconds if iterator.statistic(AWAITED_TICKET) < 0 else 0)

    def _go_round(self, iterator: _native.Iterator, seconds: float) -> None:
        workers = self._workers
        with workers.lock:
            workers.fill()
            if seconds > 0:
                self._send(iterator)
            workers.collect(seconds if iterator.statistic(AWAITED_TICKET) >= 0 and not self._outcomes else 0)
            self._take_outcomes(iterator)
            if iterator.statistic(AWAITED_TICKET) >= 0:
                workers.pass_over_late(self._patience)
                self._take_outcomes(iterator)
            self._send(iterator)
        self._last_round = time.monotonic()

    def _patience(self, worker: Worker) -> float:
        least = PLANNING_PATIENCE if worker.is_planning else CACHED_PATIENCE if self._has_homes else PATIENCE
        return max(least, LATE_FACTOR * statistics.median(self._seconds))

    def _warn(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._messages.append((text, 0, False))

    def _take_outcomes(self, iterator: _native.Iterator) -> None:
        while self._outcomes:
            tickets, reply, error, death = self._outcomes.popleft()
            first, last = tickets["number"][[0, -1]].tolist()
            if last < iterator.statistic(FIRST_OPEN_TICKET):
                continue
            if reply:
                iterator.supply(reply.parcel, last)
                self._learn(reply, len(tickets))
                continue
            self._queue("", tickets)
            if error:
                raise error
            self._deaths.update([first] if death else [])
            if self._deaths[first] >= MOST_DEATHS:
                del self._deaths[first]
                raise RuntimeError(f"{MOST_DEATHS} actors have died on the same rows. The last: {death}")

    def _learn(self, reply: Reply, count: int) -> None:
        self._failures.update({token: exceptions.unpack(each) for token, each in reply.failures.items()})
        for text in reply.warnings:
            self._warn(text)
        self._seconds.append(reply.seconds)
        most_bytes = min(CALL_BYTES, self._workers.room / CALLS_AHEAD / max(len(self._workers.all), 1))
        scale = min(CALL_SECONDS / max(reply.seconds, 1e-6), most_bytes / len(reply.parcel))
        self._call_size = min(max(int(count * scale), 1), CALL_TICKETS)

    def _queue(self, machine: str, tickets: Array) -> None:
        joined = np.concatenate([self._waiting.get(machine, NO_TICKETS), tickets])
        self._waiting[machine] = joined[np.argsort(joined["number"], kind="stable")]

    def _take_tickets(self, iterator: _native.Iterator, usable: list[Worker]) -> bool:
        count = self._call_size * len(usable)
        tickets = np.frombuffer(memoryview(iterator.take_tickets(CALLS_AHEAD * count, count)), TICKET)
        self._has_homes |= bool(tickets["home"].any())
        if len(tickets):
            self._queue("", tickets)
        return len(tickets) > 0

    def _is_gathering(self) -> bool:
        """The first actors to start would otherwise cache rows whose homes are about to be elsewhere."""
        workers = self._workers
        return (
            self._has_homes
            and not self._has_sent
            and not all(worker.machine for worker in workers.all)
            and time.monotonic() - workers.latest_start < GATHERING_SECONDS
        )

    def _find_homes(self, usable: list[Worker], first_open: int) -> None:
        """For new tickets, and those of a machine that has no usable actor left."""
        weights = {worker.machine: self._workers.most_on[worker.machine] for worker in usable}
        for name in list(self._waiting):
            tickets = self._waiting.pop(name)
            tickets = tickets[np.searchsorted(tickets["number"], first_open) :]
            is_placed = name in weights or (name == "" and not self._has_homes)
            for machine, share in ({name: tickets} if is_placed else by_machine(tickets, weights)).items():
                if machine in self._waiting:
                    self._queue(machine, share)
                elif len(share):
                    self._waiting[machine] = share

    def _cut(self, worker: Worker) -> Array:
        """Its next call: the most urgent tickets that it may have, all of one epoch."""
        names = [name for name in (worker.machine, "") if len(self._waiting.get(name, ()))]
        if not names:
            return NO_TICKETS
        name = min(names, key=lambda each: int(self._waiting[each]["number"][0]))
        tickets = self._waiting[name]
        count = min(self._call_size, int(np.searchsorted(tickets["epoch"], tickets["epoch"][0], "right")))
        self._waiting[name] = tickets[count:]
        return tickets[:count]

    def _send(self, iterator: _native.Iterator) -> None:
        workers = self._workers
        usable = workers.usable()
        if not usable and time.monotonic() - workers.latest_start > SECONDS_BEFORE_WARNING:
            self._warn(
                "still waiting for Ray to start an actor; see `ray status`, or compute here with local=N"
            )
        while free := [worker for worker in usable if len(worker.calls) < CALLS_EACH]:
            has_taken = self._take_tickets(iterator, usable) if self._lacks_work(free) else False
            if self._is_gathering():
                return
            self._find_homes(usable, iterator.statistic(FIRST_OPEN_TICKET))
            has_sent = False
            for worker in sorted(free, key=lambda each: len(each.calls)):
                if len(tickets := self._cut(worker)):
                    assert self._load
                    workers.send(worker, self._load._replace(brief=iterator.brief()), tickets, self._outcomes)
                    has_sent = self._has_sent = True
            if not has_sent and not has_taken:
                return

    def _lacks_work(self, free: list[Worker]) -> bool:
        """Whether one of them would get less than a full call."""
        shared = len(self._waiting.get("", ()))
        return any(shared + len(self._waiting.get(worker.machine, ())) < self._call_size for worker in free)
