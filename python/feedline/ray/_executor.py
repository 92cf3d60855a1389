"""Ray's tasks behind the interface of concurrent.futures."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import ray

from .._shipping import Shipment
from ._options import threads_for

MOST_RETRIES = 10


def _call(function: Callable[..., Any], keywords: dict[str, Any], /, *arguments: Any) -> Any:
    return function(*arguments, **keywords)


def _settle(future: Future[Any], finished: Future[Any]) -> None:
    error = finished.exception()
    with contextlib.suppress(concurrent.futures.InvalidStateError):  # It has been cancelled.
        if error is None:
            future.set_result(finished.result())
        else:
            future.set_exception(error.cause if isinstance(error, ray.exceptions.RayTaskError) else error)


class RayExecutor(concurrent.futures.Executor):
    """Ray does not tell when a task starts, so cancel() also interrupts one that has."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.threads_per_task = threads_for(options)
        self._task = ray.remote(**{"num_cpus": 1, "max_retries": MOST_RETRIES, **options})(_call)
        self._pending: dict[Future[Any], Any] = {}
        self._stored: weakref.WeakKeyDictionary[Shipment, Any] = weakref.WeakKeyDictionary()
        self._is_shut_down = False

    def _argument(self, value: Any) -> Any:
        """A job and its listing go to each machine once, and not with each task."""
        if not isinstance(value, Shipment):
            return value
        if value not in self._stored:
            self._stored[value] = ray.put(value)
        return self._stored[value]

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        if self._is_shut_down:
            raise RuntimeError("cannot schedule new futures after shutdown")
        future: Future[Any] = Future()
        reference = self._task.remote(function, keywords, *map(self._argument, arguments))
        self._pending[future] = reference
        future.add_done_callback(self._forget)
        reference.future().add_done_callback(functools.partial(_settle, future))
        return future

    def _forget(self, future: Future[Any]) -> None:
        reference = self._pending.pop(future)
        if future.cancelled():
            future.set_running_or_notify_cancel()
            ray.cancel(reference)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._is_shut_down = True
        for future in list(self._pending) if cancel_futures else ():
            future.cancel()
        if wait:
            concurrent.futures.wait(list(self._pending))
