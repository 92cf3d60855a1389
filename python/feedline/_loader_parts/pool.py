"""A loader's worker processes. Each answers its requests in order."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import errno
import multiprocessing
import os
import pickle
import socket
from collections.abc import Callable
from typing import Any

from .._workers import exceptions
from .._workers.messages import DONE, EXITED, FAILED, REPLY, cause_of_death
from .._workers.template import Template
from .making import Made, Maker, Request
from .slots import Board, Reader, Writer


@dataclasses.dataclass
class _Work:
    maker: Maker
    workers: int
    batches_ahead: int
    base_seed: int
    worker_init_fn: Callable[[int], None] | None
    method: str

    def _start(self, number: int) -> Exception | None:
        self.maker.become_worker(number, self.workers, self.base_seed + number)
        self.maker.start(is_worker=True)
        self.maker.seed(self.base_seed + number)
        try:
            if self.worker_init_fn:
                self.maker.initialize(self.worker_init_fn, number)
            if self.worker_init_fn or self.method != "fork":
                self.maker.lower_again()
        except Exception as error:
            return error
        return None

    def __call__(self, number: int, connection: socket.socket, memory: int) -> None:
        board = Board(memory, self.batches_ahead)
        writer, requests = Writer(board), connection.makefile("rb")
        self.maker.progress = board.row
        board.row[0] = -1
        failure = self._start(number)
        while requests.peek(1):
            request, slot, kind = pickle.load(requests), writer.take(), DONE
            try:
                if failure:
                    raise failure
                slot.write(self.maker.make(request, slot.allocate))
            except Exception as error:
                slot.write(exceptions.pack(error))
                kind = FAILED
            socket.send_fds(
                connection, [REPLY.pack(kind, slot.number, slot.used)], [slot.descriptor] * slot.has_grown
            )
            slot.has_grown = False


class _Worker:
    def __init__(self, template: Template, number: int, batches_ahead: int, timeout: float) -> None:
        self.socket, memory = template.start(number)
        self.socket.settimeout(timeout or None)
        self.board = Board(memory, batches_ahead)
        self.reader = Reader(self.board)

    def send(self, request: Request) -> None:
        with contextlib.suppress(ConnectionError):  # Its reply will tell.
            self.socket.sendall(pickle.dumps(request), socket.MSG_NOSIGNAL)

    def reply(self) -> tuple[int, Any, int]:
        with contextlib.suppress(ConnectionError):
            message, descriptors, flags, _ = socket.recv_fds(self.socket, REPLY.size, 1)
            if flags & socket.MSG_CTRUNC:
                raise OSError(errno.EMFILE, "too many open files to take a worker's batch; raise `ulimit -n`")
            if message:
                kind, number, size = REPLY.unpack(message)
                for descriptor in descriptors:
                    self.reader.map(number, descriptor)
                return kind, number, size
        return EXITED, None, 0

    def __del__(self) -> None:
        if hasattr(self, "socket"):
            self.socket.close()


def _start_method(context: Any) -> str:
    if context:
        return str(context.get_start_method())
    # A rank that was spawned has that method without having asked for it.
    is_asked = multiprocessing.get_start_method(True) == "spawn" and not multiprocessing.parent_process()
    return "spawn" if is_asked else "fork"


class Pool:
    def __init__(self, loader: Any, maker: Maker, base_seed: int) -> None:
        self.count, self.batches_ahead = loader.num_workers, max(loader.prefetch_factor, 1)
        self._timeout, self._name = loader.timeout, type(maker.dataset).__name__
        method = _start_method(loader.multiprocessing_context)
        work = _Work(maker, self.count, self.batches_ahead, base_seed, loader.worker_init_fn, method)
        self._template = Template(work, method)
        self._workers: dict[int, _Worker] = {}
        self._asked: list[collections.deque[Request]] = [collections.deque() for _ in range(self.count)]
        self.process: int | None = os.getpid()  # That can use it.
        self.user: object = None  # The pass that it works for.

    def _worker(self, number: int) -> _Worker:
        if number not in self._workers:
            worker = self._workers[number] = _Worker(
                self._template, number, self.batches_ahead, self._timeout
            )
            for request in self._asked[number]:
                worker.send(request)
        return self._workers[number]

    def send(self, number: int, request: Request) -> None:
        self._worker(number).send(request)
        self._asked[number].append(request)

    def drain(self) -> None:
        """Wait for what an abandoned pass has asked for."""
        for number, asked in enumerate(self._asked):
            while asked:
                self.receive(number)

    def receive(self, number: int) -> Made | Exception | None:
        """The answer to that worker's oldest request."""
        fatal_rows = set()
        while True:
            worker = self._worker(number)
            try:
                kind, slot, size = worker.reply()
            except TimeoutError:
                raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds") from None
            if kind != EXITED:
                self._asked[number].popleft()
                value = worker.reader.read(slot, size)
                return exceptions.unpack(value) if kind == FAILED else value  # type: ignore[return-value]
            del self._workers[number]
            row = worker.board.row[0]
            if row in fatal_rows:
                return self._blame(self._asked[number].popleft(), row, slot)
            fatal_rows.add(row)

    def _blame(self, request: Request, row: int, exit_code: int | None) -> Exception:
        if not request.indices:
            where = f"its batch {request.number}"
        elif 0 <= row < len(request.indices):
            where = f"row {request.indices[row]!r}"
        else:
            where = f"the batch of rows {request.indices!r:.200}"
        return RuntimeError(
            f"a worker process died twice on {where} of {self._name} ({cause_of_death(exit_code)})"
        )

    def close(self) -> None:
        self.process = None
        self._template.close()
        self._workers.clear()
