"""The process that starts workers, and the trainer's handle on it."""

from __future__ import annotations

import _thread
import contextlib
import gc
import multiprocessing
import multiprocessing.connection
import os
import socket
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from . import child
from .messages import EXITED, REPLY, new_memory

Work = Callable[[int, socket.socket, int], None]  # A worker's life, given its number, socket and memory.

_CHECK_SECONDS = 0.1  # Between looks at whether the trainer lives.
_GRACE_SECONDS = 0.3  # For idle workers to run their finalizers.


class Channel(NamedTuple):
    """The trainer's ends, which are the caller's to close."""

    socket: socket.socket
    memory: int  # An empty memfd.


def _work(work: Work, number: int, connection: socket.socket, template: int) -> None:
    child.prepare_worker(template)
    connection.settimeout(None)
    _, (memory,), _, _ = socket.recv_fds(connection, 1, 1)
    with contextlib.suppress(ConnectionError):  # The trainer has left.
        work(number, connection, memory)


def _serve(work: Work, method: str, control: socket.socket, trainer: int) -> None:
    child.leave_signals_to_trainer()
    # Whoever asks for `spawn` may want a GPU in the workers, as DataLoader allows.
    if method == "fork":
        child.hide_devices()
    multiprocessing.current_process().daemon = False  # A daemon may have no children.
    # Through multiprocessing, whose locks, queues and proxies reset themselves in a process that it starts.
    context: Any = multiprocessing.get_context("fork" if method == "fork" else "spawn")
    workers: dict[Any, socket.socket] = {}
    with contextlib.suppress(ConnectionError):  # The pass has ended while a worker was starting.
        while os.getppid() == trainer:
            ready = multiprocessing.connection.wait(
                [control, *(each.sentinel for each in workers)], _CHECK_SECONDS
            )
            for process in [each for each in workers if each.exitcode is not None]:
                with workers.pop(process) as connection, contextlib.suppress(OSError):
                    connection.send(REPLY.pack(EXITED, process.exitcode, 0))
                    connection.shutdown(socket.SHUT_RDWR)
                process.close()
            if control in ready:
                request, descriptors, _, _ = socket.recv_fds(control, 16, 1)
                if not request:
                    break
                connection = socket.socket(fileno=descriptors[0])
                connection.settimeout(None)
                process = context.Process(target=_work, args=(work, int(request), connection, os.getpid()))
                try:
                    process.start()
                    workers[process] = connection
                    control.send(b"started")
                except Exception as error:
                    control.send(f"{type(error).__name__}: {error}".encode(errors="replace")[:1000])
    for connection in workers.values():
        connection.shutdown(socket.SHUT_RDWR)
    deadline = time.monotonic() + _GRACE_SECONDS
    for process in workers:
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()
    for process, connection in workers.items():
        process.join()
        connection.close()


def _reap(process: int) -> None:
    with contextlib.suppress(ChildProcessError):
        os.waitpid(process, 0)


def _stop(control: socket.socket, process: int, trainer: int) -> None:
    if os.getpid() == trainer:
        with contextlib.suppress(OSError):
            control.shutdown(socket.SHUT_RDWR)  # Later forks hold this socket too, so closing would not do.
        control.close()
        # Not `threading`, whose locks the collector may have interrupted. At exit no thread can start.
        with contextlib.suppress(RuntimeError):
            _thread.start_new_thread(_reap, (process,))


class Template:
    """It forks when it is made. Its workers end when it is closed or collected, or the trainer dies."""

    def __init__(self, work: Work, method: str = "fork") -> None:
        self._work, self._method = work, method
        self._turn = threading.Lock()
        self._is_closed = False
        self._fork()

    def _fork(self) -> None:
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._control.settimeout(None)  # Whatever socket.setdefaulttimeout() says.
        trainer = os.getpid()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        positions = child.file_positions()  # The trainer may read on before the template has looked.
        process = child.fork()
        if process == 0:
            try:
                # A collection would copy the trainer's memory by writing to it, and finalize its garbage.
                gc.freeze()
                self._control.close()
                child.unshare_files(positions)
                _serve(self._work, self._method, theirs, trainer)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        theirs.close()
        self._stop = weakref.finalize(self, _stop, self._control, process, trainer)

    def _ask(self, number: int, connection: socket.socket) -> bytes:
        """Nothing if the template is gone."""
        try:
            socket.send_fds(self._control, [b"%d" % number], [connection.fileno()], socket.MSG_NOSIGNAL)
            return self._control.recv(1000)
        except OSError:
            return b""

    def start(self, number: int) -> Channel:
        """From any thread."""
        ours, theirs = socket.socketpair()
        ours.settimeout(None)
        theirs.settimeout(None)
        memory = new_memory(b"feedline-worker")
        with theirs, self._turn:
            socket.send_fds(ours, [b"m"], [memory])
            answer = self._ask(number, theirs)
            if not answer and not self._is_closed:
                self._stop()
                self._fork()
                answer = self._ask(number, theirs)
        if answer != b"started":
            ours.close()
            os.close(memory)
            raise RuntimeError(
                f"cannot start a worker process: {answer.decode(errors='replace') or 'stopped'}"
            )
        return Channel(ours, memory)

    def close(self) -> None:
        self._is_closed = True
        self._stop()
