"""What a remote dataset's jobs share: the actors, and what has been sent to them."""

from __future__ import annotations

import functools
import hashlib
import uuid
from typing import Any

import ray

from .. import _shipping, config
from .._job import Job, Opened
from .._listed import listed_in
from ._actor import Load
from ._supply import Supply
from ._workers import Workers


class Pool:
    """The actors end when it is deleted, since it has their only handles."""

    def __init__(self, count: int, local: int, options: dict[str, Any]) -> None:
        self._workers = Workers(count, local, options)
        self._listings: tuple[list[Any], str, Any] | None = (
            None  # The snapshots, a name, and Ray's reference.
        )
        self._latest: tuple[Any, Any, Load] | None = None  # Not the job itself, which holds this pool.

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has actors of its own."""
        return Pool, (self._workers.count, self._workers.local, self._workers.options)

    def add(self, count: int) -> None:
        with self._workers.lock:
            self._workers.count += count
            if self._workers.all:
                self._workers.fill()

    def close(self) -> None:
        with self._workers.lock:
            self._workers.close()
            self._listings = self._latest = None

    def supply(self, job: Job, opened: Opened) -> Supply:
        return Supply(self._workers, opened, functools.partial(self._pack, job))

    def _pack(self, job: Job) -> Load:
        """Functions are packed for each pass, since their owner may have changed them. Actors plan again only
        if that gives other bytes.
        """
        with self._workers.lock:
            self._workers.fill()
            earlier, settings, load = self._latest or (None, None, None)
            is_same = earlier is not None and earlier[0] is job.head and earlier[1] is job.stages
            if load and is_same and settings == config._now() and not _shipping.has_code(job):
                return load
            snapshots = [source.snapshot for source in listed_in(job.nested())]
            if not self._listings or self._listings[0] != snapshots:
                self._listings = snapshots, uuid.uuid4().hex, ray.put(_shipping.listings_of(job))
            _, name, listings = self._listings
            job_bytes = _shipping.packed(job)
            key = f"{name} {hashlib.sha256(job_bytes).hexdigest()}"
            if not load or load.key != key:
                load = Load(key, ray.put(job_bytes), listings, _shipping.current_folder(), "")
            self._latest = (job.head, job.stages), config._now(), load
            return load
