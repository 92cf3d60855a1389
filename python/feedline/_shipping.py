"""A job on its way to another process, with all that makes its rows the same there."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import pickle
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _native, config
from ._arrays import Array
from ._job import Job, functions_in
from ._listed import listed_in


def has_code(job: Job) -> bool:
    return any(not function.is_data for function, _ in functions_in(job.nested()))


def listings_of(job: Job) -> list[Array]:
    """What each source has found in storage, once the job has been planned."""
    return [np.frombuffer(memoryview(each.snapshot.save()), np.uint8) for each in listed_in(job.nested())]


def _pickler(job: Job) -> Any:
    """Pickle itself sends a function by name, which leaves out lambdas and all that a script defines."""
    for name in ("cloudpickle", "ray.cloudpickle") if next(functions_in(job.nested()), None) else ():
        with contextlib.suppress(ModuleNotFoundError):
            return importlib.import_module(name)
    return pickle


def packed(job: Job) -> bytes:
    """Without its listings, which are larger and change less."""
    pickler = _pickler(job)
    titles = tuple(function.title for function, _ in functions_in(job.nested()))
    job = job._replace(caches=(), helpers=None, settings=job.settings or config._now(), titles=titles)
    try:
        return bytes(pickler.dumps(job, pickle.HIGHEST_PROTOCOL))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        names = ", ".join(titles) or "the source"
        remedy = (
            "install cloudpickle, which also sends lambdas and closures"
            if pickler is pickle
            else "let it open files, connections and locks at its first call"
        )
        raise TypeError(f"cannot send {names} to another process: {error}; {remedy}") from error


def unpacked(job_bytes: bytes, listings: list[Array]) -> Job:
    job: Job = pickle.loads(job_bytes)
    for source, listing in zip(listed_in(job.nested()), listings, strict=True):
        if len(listing):
            source.snapshot = _native.load_snapshot(listing)
    return job


class _Visits:
    """A process has one current folder, so jobs from different ones take turns."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._count, self._folder, self._own = 0, "", ""

    @contextlib.contextmanager
    def __call__(self, folder: str) -> Iterator[None]:
        """Relative paths start where the sender's did, if this machine has that folder."""
        with self._changed:
            self._changed.wait_for(lambda: self._count == 0 or self._folder == folder)
            if self._count == 0:
                self._folder, self._own = folder, current_folder()
                with contextlib.suppress(OSError):
                    os.chdir(folder)
            self._count += 1
        try:
            yield
        finally:
            with self._changed:
                self._count -= 1
                if self._count == 0:
                    with contextlib.suppress(OSError):
                        os.chdir(self._own)
                    self._changed.notify_all()


visiting = _Visits()


def current_folder() -> str:
    """Empty if it has been removed."""
    with contextlib.suppress(FileNotFoundError):
        return os.getcwd()
    return ""


class Shipment:
    """It is packed at most once, and only if an executor pickles it."""

    def __init__(self, job: Job) -> None:
        self._job = job._replace(helpers=None, settings=job.settings or config._now())
        self._folder = current_folder()
        # Threads share the functions, and some must never be called twice at once.
        takes_turns = any(
            each.workers == 1 and not each.in_processes for each, _ in functions_in(job.nested())
        )
        self._turn = threading.Lock() if takes_turns else contextlib.nullcontext()

    @functools.cached_property
    def _packed(self) -> tuple[bytes, list[Array], str]:
        return packed(self._job), listings_of(self._job), self._folder

    def __reduce__(self) -> tuple[Any, ...]:
        return _Delivered, self._packed

    @contextlib.contextmanager
    def opened(self) -> Iterator[Job]:
        with self._turn:
            yield self._job


class _Delivered(Shipment):
    def __init__(self, job_bytes: bytes, listings: list[Array], folder: str) -> None:
        self._packed = job_bytes, listings, folder

    @contextlib.contextmanager
    def opened(self) -> Iterator[Job]:
        job_bytes, listings, folder = self._packed
        with visiting(folder):
            yield unpacked(job_bytes, listings)
