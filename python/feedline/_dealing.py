"""Dividing a job among ranks for a trainer that does so to any DataLoader, and undoing it for metrics."""

from __future__ import annotations

import copy
from typing import Any, TypeVar

from ._consuming import Consumable
from ._job import Job, functions_in, has_shard, name_of, node, nodes_in
from ._ranks import engine_rank

D = TypeVar("D", bound=Consumable)

BATCH_STAGES = ("batch", "padded_batch", "bucket_batch_by_length", "function_batch")


def first_batch(job: Job) -> int:
    """The number of its first batch stage; without one, that of a next stage."""
    return next((at for at, each in enumerate(job.stages) if name_of(each) in BATCH_STAGES), len(job.stages))


def has_batches_before(job: Job, stage: int) -> bool:
    (source,) = job.head["source"].values()
    return bool(source.get("batched")) or first_batch(job) < stage


def deals(stage: dict[str, Any]) -> bool:
    is_dealt = stage.get("function_sampler", {}).get("is_dealt", False)
    return is_dealt or "shard" in stage or "distributed_sampler" in stage


def reads(job: Job, source: str) -> bool:
    return any(source in each.get("source", ()) for each in nodes_in(job.nested()))


def is_divided(job: Job) -> bool:
    """Whether it says itself what each rank gets. A stream's producer does."""
    by_sampler = any(getattr(function, "is_dealt", False) for function, _ in functions_in(job.nested()))
    return by_sampler or has_shard(job) or reads(job, "stream")


def with_job(data: D, job: Job) -> D:
    """It shares the epochs, the state and the figures, so the program's own dataset still tells them."""
    other: Any = copy.copy(data)
    other._parent, other._built = None, job
    return other  # type: ignore[no-any-return]


def divided(data: D, rank: int, ranks: int, pads: bool = True) -> D:
    """With a shard before its batch. Batches that vary in size are dealt whole, to keep the ranks in step."""
    job = data._job
    if ranks == 1 or is_divided(job):
        return data
    at = first_batch(job)
    at += at < len(job.stages) and "batch_size" not in job.stages[at][name_of(job.stages[at])]
    numbers = {} if engine_rank() == (rank, ranks) else {"num_shards": ranks, "shard_id": rank}
    shard = node("shard", **numbers, remainder="pad" if pads else "exact")
    return with_job(data, job._replace(stages=(*job.stages[:at], shard, *job.stages[at:])))
