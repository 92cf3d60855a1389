"""to_torch()'s loader under Accelerate, and a Dataset under Hugging Face's Trainer."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterator
from typing import Any

import torch
from accelerate.state import GradientState
from accelerate.utils import recursively_apply, send_to_device

from .. import _dealing, _draws
from .._ahead import Snapshot
from .._job import name_of
from .._ranks import engine_rank
from .._structures import Form
from .._torch import TorchLoader

_END = object()


class _ForModel:
    """What Trainer's default collator would have done to the columns."""

    def __init__(self, collate: Any) -> None:
        self._wanted = getattr(collate, "signature_columns", None)
        self._is_trainers = self._wanted is not None or "transformers" in getattr(collate, "__module__", "")

    def __call__(self, batch: Any) -> Any:
        if not isinstance(batch, dict) or not self._is_trainers:
            return batch
        return {
            "labels" if name in ("label", "label_ids") else name: value
            for name, value in batch.items()
            if self._wanted is None or name in self._wanted
        }


class PreparedDataset(TorchLoader):
    """It reads one batch ahead, to tell Accelerate which is the last. No state counts that batch."""

    end_of_dataloader = False
    remainder = 0  # gather() drops the padding, which is not always where Accelerate would cut.
    _to_device: Any = None
    _non_blocking = False
    _skipped = 0
    _rows = 0  # That `_collate` gets at once; 0 if it gets one of the dataset's own batches.
    _collate: Callable[[Any], Any] | None = None
    _drops_last = False

    @staticmethod
    def like(loader: TorchLoader, **members: Any) -> PreparedDataset:
        other = object.__new__(PreparedDataset)
        other.__dict__.update(vars(loader), **members)
        return other

    @staticmethod
    def skipping(loader: TorchLoader, count: int) -> PreparedDataset:
        return PreparedDataset.like(loader, _skipped=getattr(loader, "_skipped", 0) + count)

    @property
    def batch_size(self) -> int:
        return self._rows or super().batch_size

    @property
    def total_batch_size(self) -> int:
        return self.batch_size * (engine_rank() or (0, 1))[1]

    @property
    def total_dataset_length(self) -> int:
        return len(self.dataset)

    def _steps(self) -> int:
        rows = self._rows or 1
        return (len(self._data) + (0 if self._drops_last else rows - 1)) // rows

    def __len__(self) -> int:
        return max(self._steps() - self._skipped, 0)

    def _batches(self) -> Iterator[Any]:
        data = self._data
        data._tell_samplers(data._passes.next_epoch(data._job))
        skipped = self._skipped * (self._rows or 1)
        if skipped and data._passes.skip_to(data._job, skipped):
            skipped = 0
        items = itertools.islice(super().__iter__(), skipped, None)
        if not self._rows:
            return map(self._collate, items) if self._collate else items
        return self._collated(items)

    def _collated(self, items: Iterator[Any]) -> Iterator[Any]:
        """A collator may draw, as for masked words. Its seed comes from the place, so that it resumes."""
        assert self._collate
        draws = _draws.Draws(self._collate)
        while (rows := list(itertools.islice(items, self._rows))) and (
            len(rows) == self._rows or not self._drops_last
        ):
            seed = _draws.mix(torch.initial_seed(), engine_rank(), json.dumps(self.state_dict()))
            with _draws.set_aside():
                draws.seed(seed)
                batch = self._collate(rows)
            yield batch

    def _state(self, latest: Any) -> dict[str, Any]:
        return {} if latest is _END else self.state_dict()

    def __iter__(self) -> Iterator[Any]:
        passes, gradients = self._data._passes, GradientState()
        batches = self._batches()
        self.end_of_dataloader = False
        gradients._add_dataloader(self)
        try:
            batch, is_first = next(batches, _END), True
            state, look = self._state(batch), (passes.clock.epoch, passes.clock.look, passes.resume)
            while batch is not _END:
                following, choices = next(batches, _END), passes.choices
                place, state = Snapshot(state, []), self._state(following)
                self.end_of_dataloader = following is _END
                if not self.end_of_dataloader:
                    passes.standing = place
                    if is_first:  # One look at it uses no epoch, although a second has been read.
                        passes.clock.epoch, passes.clock.look, passes.resume = look
                if self._to_device is not None:
                    batch = send_to_device(batch, self._to_device, non_blocking=self._non_blocking)
                yield batch
                if is_first and not self.end_of_dataloader and choices == passes.choices:
                    passes.note_pass(look[0], look[1])
                batch, is_first = following, False
        finally:
            gradients._remove_dataloader(self)

    def gather(self, values: Any, gather: Callable[..., Any], as_objects: bool) -> Any:
        """In the order of a single process, and without padding."""
        rank, ranks = engine_rank() or (0, 1)
        job = self._data._job
        stages = [job.head, *job.stages]
        at = next((at for at, stage in enumerate(stages) if _dealing.deals(stage)), None)
        if ranks == 1 or at is None or (torch.is_tensor(values) and values.ndim == 0):
            return gather(values)
        shard = stages[at].get("shard") or stages[at].get("distributed_sampler") or {}
        if shard.get("num_shards", ranks) != ranks:
            return gather(values)
        as_objects = as_objects or _has_objects(values)
        if at > 0 and _dealing.has_batches_before(job, at - 1):
            real = self._ranks_with_batches(at - 1, ranks)
            if as_objects:
                return gather(values if rank < real else [], use_gather_object=True)
            return recursively_apply(lambda each: each[: len(each) // ranks * real], gather(values))
        size = max(self.batch_size, 1)
        left = self._rows_left(ranks * size) if self.end_of_dataloader else ranks * size
        rows = -(-left // ranks)

        def arranged(gathered: Any) -> Any:
            each, odd = divmod(len(gathered), ranks)
            if odd or each not in (rows, size):  # It has no entry for each row.
                return gathered
            order = torch.arange(len(gathered))
            order = order.view(ranks, each).T.flatten()[:left].tolist()
            return gathered[order] if torch.is_tensor(gathered) else [gathered[index] for index in order]

        gathered = gather(values)
        return arranged(gathered) if as_objects else recursively_apply(arranged, gathered)

    def _rows_left(self, full: int) -> int:
        """Those of the last step that are no padding, on all ranks together."""
        try:
            left = len(self.dataset) - full * (self._steps() - 1)
        except TypeError:  # Counting would use a generator up.
            return full
        return left if 0 < left < full else full

    def _ranks_with_batches(self, at: int, ranks: int) -> int:
        """That stage deals whole batches, so the last ranks' last ones are padding."""
        job = self._data._job
        if not self.end_of_dataloader or job.stages[at].get("shard", {}).get("remainder", "pad") != "pad":
            return ranks
        if "_undealt" not in vars(self):
            self._undealt = _dealing.with_job(self._data, job._replace(stages=job.stages[:at], alone=True))
        return len(self._undealt) % ranks or ranks


def _has_objects(values: Any) -> bool:
    try:
        recursively_apply(lambda each: each, values, error_on_other_type=True)
    except TypeError:
        return True
    return False


def _split(size: int, ranks: int) -> int:
    if size % ranks:
        raise ValueError(f"with split_batches, the batch size ({size}) must divide among {ranks} processes")
    return size // ranks


def prepare_dataset(
    original: Callable[..., Any], loader: TorchLoader, arguments: dict[str, Any], **members: Any
) -> PreparedDataset:
    # Accelerate tells the device and the rank, which a device mesh changes, by preparing a loader of its own.
    plain = {"dispatch_batches": False, "split_batches": False, "use_stateful_dataloader": False}
    probe = original(**arguments | plain | {"dataloader": torch.utils.data.DataLoader([0])})
    rank, ranks = (
        getattr(probe.batch_sampler, "process_index", 0),
        getattr(probe.batch_sampler, "num_processes", 1),
    )
    data, job = loader._data, loader._data._job
    if arguments.get("split_batches") and ranks > 1 and not _dealing.is_divided(job):
        at = _dealing.first_batch(job)
        if members.get("_rows"):
            members["_rows"] = _split(members["_rows"], ranks)
        elif at == len(job.stages) or "batch_size" not in job.stages[at][name_of(job.stages[at])]:
            raise ValueError("split_batches needs batches of a fixed size")
        else:
            ((name, given),) = job.stages[at].items()
            stage = {name: given | {"batch_size": _split(given["batch_size"], ranks)}}
            data = _dealing.with_job(
                data, job._replace(stages=(*job.stages[:at], stage, *job.stages[at + 1 :]))
            )
    members["_data"] = _dealing.divided(data, rank, ranks, arguments.get("even_batches", True))
    members |= {"_to_device": probe.device, "_non_blocking": arguments.get("non_blocking", False)}
    prepared = PreparedDataset.like(loader, **members)
    data._passes.trainers_job = None if prepared._data is loader._data else prepared._data._job
    prepared.sampler = prepared._sampler()
    return prepared


def for_trainer(original: Callable[..., Any], plain: Any, arguments: dict[str, Any]) -> PreparedDataset:
    """`plain` is a DataLoader of a Dataset, which keeps its own order, and its batches if it has any."""
    data = plain.dataset
    loader = (
        data if isinstance(data, TorchLoader) else data.to_torch(as_dict=data._form is Form.NAMED or None)
    )
    job = loader._data._job
    if _dealing.has_batches_before(job, len(job.stages)) or loader._data._describe()["batch_rank"] > 0:
        return prepare_dataset(original, loader, arguments, _collate=_ForModel(plain.collate_fn))
    batching = {"_rows": plain.batch_size or 1, "_collate": plain.collate_fn, "_drops_last": plain.drop_last}
    return prepare_dataset(original, loader, arguments, **batching)
