"""feedline on a Ray cluster; see docs/ray.md. Ray itself is imported only when one of these is called.

data.save("s3://sets/train", 4096, executor=feedline.ray.executor())
for images, labels in feedline.ray.remote(data, workers=32).to_torch("cuda"):
    ...
"""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING, Any

from .. import _checks, _runner
from .._dataset import Dataset
from .._job import Job

if TYPE_CHECKING:
    from ._executor import RayExecutor
    from ._pool import Pool

__all__ = ["RemoteDataset", "executor", "remote", "to_dataset"]


def _require_ray() -> None:
    try:
        importlib.import_module("ray")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}; run `pip install 'feedline[ray]'`", name=error.name) from None


def executor(**options: Any) -> RayExecutor:
    """A concurrent.futures executor whose calls are Ray's tasks, for Dataset.save().

    `options` are those of ray.remote(). A task has one thread for each of its `num_cpus`, by default 1, and
    is tried up to ten more times if its process or its machine is lost.
    """
    _require_ray()
    from ._executor import RayExecutor

    return RayExecutor(options)


class RemoteDataset(Dataset):
    """The datasets that are made from it have the same actors."""

    _pool: Pool

    def add_workers(self, count: int = 1) -> None:
        """Start so many more actors, at any time and from any thread."""
        self._pool.add(_checks.whole("count", count, 1))

    def close(self) -> None:
        """End the actors now, and not when it is deleted. Another pass starts new ones."""
        self._pool.close()


def _helped_by(pool: Pool, job: Job) -> Job:
    return job._replace(helpers=pool)


def remote(data: Dataset, workers: int, *, local: int = 0, **options: Any) -> RemoteDataset:
    """The same batches, length and state, with the rows computed by Ray's actors.

    `workers` actors are spread over the cluster, with the `options` of ray.remote(). Each has one thread for
    each of its `num_cpus`, by default 1. `local` more run on this machine, and reserve nothing. A job whose
    rows cannot be computed by position is a RuntimeError.
    """
    _require_ray()
    from ._pool import Pool

    _checks.of_type("data", data, Dataset)
    counts = _checks.whole("workers", workers, 0), _checks.whole("local", local, 0)
    if sum(counts) == 0:
        raise ValueError("give at least one of workers and local a count above 0")
    pool = Pool(*counts, options)
    _runner.describe(_helped_by(pool, data._job))
    helped: Any = data._derive(functools.partial(_helped_by, pool), RemoteDataset)
    helped._pool = pool
    if data._passes.clock.is_restored:
        helped.load_state_dict(data.state_dict())
    return helped  # type: ignore[no-any-return]


def to_dataset(data: Dataset, epoch: int = 0, *, tasks: int | None = None, **options: Any) -> Any:
    """One epoch's rows as a ray.data.Dataset, with any batches taken apart.

    It is read by `tasks` tasks, by default two for each of the cluster's CPUs, with the `options` of
    ray.remote(). A job whose rows cannot be computed by position is a RuntimeError.
    """
    _require_ray()
    from ._data import read

    job = _checks.of_type("data", data, Dataset)._job
    return read(job, _checks.whole("epoch", epoch, 0), _checks.optional_whole("tasks", tasks, 1), options)
