"""Making batches for MindSpore's loader."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._loader_parts import stacking
from .._loader_parts.making import Allocate, Maker
from ._collating import default_collate, default_convert, stacked


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    seed: int
    dataset: Any  # This process's copy.


_worker: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """None outside a loader's worker process."""
    return _worker


def leaves_arrays(loader: Any) -> bool:
    """Whether the trainer is to make the tensors, as it does of feedline's own collation."""
    return loader.collate_fn in (None, default_convert if loader.batch_sampler is None else default_collate)


def _unchanged(row: Any) -> Any:
    return row


class ArrayMaker(Maker):
    def __init__(self, loader: Any) -> None:
        super().__init__(loader, leaves_arrays(loader) and loader.batch_sampler is not None)
        if leaves_arrays(loader):
            self._collate = stacked if self._is_batched else _unchanged

    def become_worker(self, number: int, count: int, seed: int) -> None:
        global _worker
        _worker = WorkerInfo(number, count, seed, self.dataset)
        if mindspore := sys.modules.get("mindspore"):  # Too slow to do for each row.
            mindspore.set_seed(seed & 0xFFFFFFFF)
            mindspore.manual_seed(seed)

    def _stacked(self, rows: Iterable[Any], count: int, allocate: Allocate) -> Any:
        return stacking.collate_into(rows, count, allocate, stacked, np.asarray)
