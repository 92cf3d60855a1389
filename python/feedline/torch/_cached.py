"""The rows of a dataset that cannot be lowered, kept in the cache as pickles."""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import secrets
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _draws, _pickling, _rows
from .._arrays import to_numpy
from .._identity import identity_of
from .._job import Job, node
from .._lowering.windows import COUNTS, Table
from .._runner import Runner
from .._watch import Pace, Watch

_unverified: weakref.WeakSet[CachedRows] = weakref.WeakSet()  # They have stored rows since their last check.


class _Pickled:
    def __init__(self, dataset: Any, is_watched: bool) -> None:
        self._dataset = dataset
        self._draws = _draws.Draws(dataset) if is_watched else None

    def __getitem__(self, index: int) -> bytes:
        name = type(self._dataset).__name__
        with self._draws.forbidden(name) if self._draws else contextlib.nullcontext():
            return _pickling.dumps(self._dataset[index])


class CachedRows:
    """For one pass."""

    def __init__(self, dataset: Any, version: bool | str, earlier: CachedRows | None, prepare: Any) -> None:
        """`prepare` is the worker_init_fn, which may change the dataset."""
        self._dataset, self._seen, self._has_version = dataset, (dataset, prepare), version is not True
        # Nothing tells when the files that it reads change, so without a version no other loader shares them.
        self._secret: str = earlier._secret if earlier else secrets.token_hex(16)
        began = time.monotonic()
        self._identity = identity_of(self._seen, self._has_version)
        self._pace = Pace(time.monotonic() - began)
        self._version = f"{self._secret if version is True else version} {self._identity}"
        self._watch: tuple[int, Watch] | None = None
        self._own_watch()
        self.is_watched = True  # For random draws. Not beside a loop that draws on another thread.
        self._process = 0
        self._runner: tuple[int, Runner] | None = None
        if earlier and earlier._identity != self._identity:
            earlier._verify_stored_rows()
        elif earlier:
            _unverified.discard(earlier)

    def _verify_stored_rows(self) -> None:
        if self in _unverified and self._runner and self._process == os.getpid():
            _unverified.discard(self)
            if self._own_watch().has_missed_a_change():
                self._runner[1].drop_caches(type(self._dataset).__name__)

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if is_exiting():  # Modules may have been emptied by then.
            return
        # The collector may have stopped the runner first, and a warning may be an error.
        with contextlib.suppress(Exception):
            self._verify_stored_rows()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_picks"} | {
            "_runner": None,
            "_watch": None,
        }

    def _own_watch(self) -> Watch:
        """A worker's begins after its worker_init_fn."""
        if not self._watch or self._watch[0] != os.getpid():
            seen, has_version, identity = self._seen, self._has_version, self._identity
            self._watch = (
                os.getpid(),
                Watch(self._dataset, lambda: identity_of(seen, has_version) == identity),
            )
        return self._watch[1]

    def _runner_for(self, count: int) -> Runner:
        if self._process != os.getpid():
            self._process, self._runner, self._counts = os.getpid(), None, dict.fromkeys(COUNTS, 0)
        if not self._runner or self._runner[0] != count:
            name = type(self._dataset).__name__
            function = _rows.Source(name, _Pickled(self._dataset, self.is_watched), False).run_on(1)
            function.code, function.watch, self._picks = None, self._own_watch(), Table("indices")
            source = node(
                "function_source",
                function=function,
                columns=["row"],
                rows=len(self._dataset),
                version=self._version,
            )
            sampler = node("function_sampler", function=self._picks, num_samples=count, is_dealt=True)
            job = Job({"source": source, "seed": 0, "on_error": "raise"}, (sampler, node("cache")))
            self._runner = count, Runner(job, 0, workers=1)
        return self._runner[1]

    def rows(self, indices: list[int], keys: list[int]) -> Iterator[Any]:
        picks = np.asarray(indices)
        if picks.ndim != 1 or picks.dtype.kind not in "iu":
            raise TypeError(f"cache needs a sampler that gives whole numbers, got {indices[:1]!r}")
        if self._own_watch().check():
            self._verify_stored_rows()
            return map(self._dataset.__getitem__, indices)
        runner, kept = self._runner_for(len(picks)), self._runner
        self._runner = None  # After a failure its worker may still be reading the table.
        self._picks.serve(np.where(picks < 0, picks + len(self._dataset), picks).astype(np.int64))
        before = {name: runner.native.statistic(number) for name, number in COUNTS.items()}
        runner.move(0)
        pickles = list(iter(lambda: runner.next(0), None))
        for name, number in COUNTS.items():
            self._counts[name] += runner.native.statistic(number) - before[name]
        self._runner = kept
        if runner.native.statistic(COUNTS["misses"]) > before["misses"]:
            _unverified.add(self)
        self._pace.run_if_due(self._verify_stored_rows)
        return (pickle.loads(to_numpy(columns[0]).data) for columns in pickles)

    def cache_counts(self) -> dict[str, int]:
        return dict(self._counts) if self._process == os.getpid() else dict.fromkeys(COUNTS, 0)

    def stats(self) -> dict[str, Any]:
        return {"cache": self.cache_counts()}


@atexit.register
def _verify_all() -> None:
    """It runs before the runners are stopped, since they registered earlier."""
    for rows in list(_unverified):
        rows._verify_stored_rows()
