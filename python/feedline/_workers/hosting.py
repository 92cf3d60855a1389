"""A job's function in worker processes.

The library's threads hand rows to them through python/extension/workers.c, and come here only to start one or
to hear of a failure.
"""

from __future__ import annotations

import socket
import threading
from typing import TYPE_CHECKING, Any

from .. import _native, _opened_files, config
from .._functions import Function, Host, Seeding
from . import child, exceptions
from .messages import cause_of_death

if TYPE_CHECKING:
    from .template import Template


class _Work:
    def __init__(self, function: Function, name: str, passes: int, is_cached: bool, stream_seed: int) -> None:
        self._function, self._name, self._passes = function, name, passes
        self._is_cached, self._stream_seed = is_cached, stream_seed
        self._watches_files = _opened_files.is_watching()

    def __call__(self, number: int, connection: socket.socket, memory: int) -> None:
        host = self._function.host(self._name, self._passes, {})
        host.join(self._function, self._is_cached)
        host.stream_seed, host.is_alone = self._stream_seed, True
        host.seeding = Seeding(host)
        if not host.keeps_place:
            host.seeding.draws.seed_copies()
        count = 1 if host.keeps_place else self._function.workers or config.get_num_parallel_workers()
        child.set_worker_info(number, max(count, number + 1), self._stream_seed + number, self._function.code)
        if self._watches_files:
            _opened_files.watch()

        def call(*arguments: Any) -> Any:
            try:
                return host.outputs(*arguments)
            except BaseException as error:
                return exceptions.pack(error)

        _native.serve(connection.fileno(), memory, call)


class ProcessHost(Host):
    serves_one_pass = True

    def __init__(
        self, function: Function, name: str, passes: int, failures: dict[int, BaseException]
    ) -> None:
        super().__init__(name, failures)
        model = function.host(name, passes, failures)
        self.blames_row, self.keeps_place = model.blames_row, model.keeps_place
        self.native.use_processes(1 if self.keeps_place else function.workers or 0)
        self._function, self._passes = function, passes
        self._template: Template | None = None
        self._forking = threading.Lock()
        self._is_closed = False

    def begin(self) -> None:
        from .template import Template  # Most programs need not wait for multiprocessing to load.

        with self._forking:
            if not self._template and not self._is_closed:
                self.look_for_change()  # The workers get it as it is now.
                work = _Work(self._function, self.name, self._passes, self.is_cached, self.stream_seed)
                self._template = Template(work, config.get_multiprocessing_start_method())

    def close(self) -> None:
        super().close()
        self._is_closed = True
        if self._template:
            self._template.close()

    end = close

    def start_worker(self, number: int) -> tuple[int, int] | tuple[bool, str, int]:
        """Its socket and memory, or a failure."""
        try:
            self.begin()  # Planning may call a function before any pass has begun.
            assert self._template
            connection, memory = self._template.start(number)
            return connection.detach(), memory
        except Exception as error:
            return False, *self._remember(error, False)

    def worker_failed(self, packed: bytes) -> tuple[bool, str, int]:
        return self.failure(exceptions.unpack(packed))

    def worker_died(self, exit_code: int | None) -> tuple[bool, str, int]:
        cause = cause_of_death(exit_code)
        return self.blames_row, f"a worker process died twice on this row ({cause})", 0
