"""Running a job on one list of rows after another, without planning it again."""

from __future__ import annotations

import collections
import json
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import _native, config
from .._arrays import Array, to_output
from .._functions import Function, Host, NativeHost
from .._job import Job, Node, Opened, node
from .._runner import (
    DISK_HITS,
    ERRORS,
    MEMORY_HITS,
    MISSES,
    SIGNAL_MILLISECONDS,
    _leave_if_exiting,
    _warn,
    plan,
)

# Each holds the memory of a few batches. A pass needs one for its full windows, and one for its last rows.
_MOST_IDLE = 2

COUNTS = {"memory_hits": MEMORY_HITS, "disk_hits": DISK_HITS, "misses": MISSES}

Columns = tuple[_native.Column, ...]


class Tally:
    """What the windows of one pass have done, in one process."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self.cache = collections.Counter(dict.fromkeys(COUNTS, 0))
        self.latest: Window | None = None


class Shape(NamedTuple):
    rows: int
    batch_size: int | None  # None for single rows, and 0 if the sizes vary.
    threads: int


class Table(Function):
    """Answers that are replaced for each window. Workers read them without the GIL."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._native = _native.Function(None)

    def serve(self, *columns: Array) -> None:
        self._native.serve(0, list(map(to_output, columns)))

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        host = NativeHost(name, failures)
        host.native = self._native
        return host


class Window:
    def __init__(self, job: Job, shape: Shape) -> None:
        self.shape = shape
        self._picks, self._sizes = Table("indices"), Table("sizes")
        sampler = node(
            "function_sampler",
            function=self._picks,
            num_samples=shape.rows,
            with_keys=True,
            is_dealt=True,
            looks_ahead=True,
        )
        batching = (
            []
            if shape.batch_size is None
            else [node("batch", batch_size=shape.batch_size)]
            if shape.batch_size
            else [node("function_batch", size_function=self._sizes)]
        )
        # A substitute keeps a bad row's place in its batch, until the dataset's own code has read it.
        head = {**job.head, "seed": 0, "on_error": "replace" if batching else "raise"}
        self._opened = opened = Opened(Job(head, (sampler, *job.stages, *batching)))
        threads = shape.threads or config._now().workers
        self._iterator = plan(opened, lambda: opened.native.start(threads, 1))
        self._counted = dict.fromkeys(COUNTS, 0)
        self._bad_rows = 0

    def start(self, indices: Array, keys: Array, sizes: Array) -> None:
        self._picks.serve(indices, keys)
        self._sizes.serve(sizes)
        self._iterator.seek(0)
        # A job with functions starts at the first request, which may be too soon to give anything.
        self._first = self._poll(0)

    def _poll(self, milliseconds: int) -> Columns | None:
        try:
            return self._iterator.next(milliseconds)
        except RuntimeError:
            _leave_if_exiting()
            return None

    def next(self) -> Columns | None:
        """None for a row or batch that failed."""
        columns, self._first = self._first, ()
        while columns == ():
            columns = self._poll(SIGNAL_MILLISECONDS)
        return columns

    def report(self, tally: Tally) -> None:
        messages = self._opened.native.messages
        # The last ones are about the latest batch's bad rows, which the dataset will read itself.
        earlier, self._bad_rows = self._bad_rows, self._iterator.statistic(ERRORS)
        warnings = messages[: len(messages) - (self._bad_rows - earlier)]
        messages.clear()
        for message, *_ in warnings:
            _warn(message)
        for name, statistic in COUNTS.items():
            count = self._iterator.statistic(statistic)
            tally.cache[name] += count - self._counted[name]
            self._counted[name] = count

    def profile(self) -> dict[str, Any]:
        profile: dict[str, Any] = json.loads(self._iterator.profile())
        return profile


class Windows:
    def __init__(self, source: Node, stages: tuple[Node, ...], cache: dict[str, Any] | None = None) -> None:
        self._job = Job({"source": source} | ({} if cache is None else {"cache": cache}), stages)
        self._idle: list[Window] = []
        self._process = os.getpid()

    def list_files(self) -> None:
        """Now, so that forked processes share the listing."""
        opened = Opened(self._job._replace(alone=True))
        plan(opened, lambda: opened.native.start(0, 1)).close()

    def _take(self, shape: Shape) -> Window:
        if self._process != os.getpid():
            self._idle, self._process = [], os.getpid()
        window = next((each for each in reversed(self._idle) if each.shape == shape), None)
        if window is None:
            return Window(self._job, shape)
        self._idle.remove(window)
        return window

    def run(
        self, indices: Array, keys: Array, sizes: list[int] | None, threads: int, tally: Tally
    ) -> Iterator[Columns | None]:
        """Each row, or with `sizes` each batch: its image and its index. Work starts at once."""
        is_even = sizes and set(sizes[:-1]) <= {sizes[0]} and sizes[-1] <= sizes[0]
        window = self._take(
            Shape(len(indices), sizes[0] if sizes and is_even else 0 if sizes else None, threads)
        )
        window.start(indices, keys, np.array([*(sizes or ()), 1], np.int64))
        tally.latest = window
        return self._results(window, len(sizes or indices), tally)

    def _results(self, window: Window, count: int, tally: Tally) -> Iterator[Columns | None]:
        """A window that is left unfinished ends, since its workers may still be reading its tables."""
        for left in reversed(range(count)):
            columns = window.next()
            if window.shape.batch_size is not None or not left:
                window.report(tally)
            if not left:
                self._idle = [*self._idle, window][-_MOST_IDLE:]
            yield columns
