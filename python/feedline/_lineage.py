"""What MindSpore's scripts and its Model ask of a dataset, beyond its rows."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Mapping
from typing import Any

from . import _checks, _job
from ._consuming import Consumable
from ._passes import Pass, as_arrays
from ._syncing import Condition


class Lineage(Consumable):
    children: list[Any]  # The datasets that it was made from.
    num_parallel_workers: int | None = None  # As its step was given.
    input_indexs: tuple[int, ...] = ()  # Model reads and sets this.
    _conditions: Mapping[str, Condition] = {}
    _stated_size: int | None = None
    _init_step = 0

    def _inherit(self, children: list[Any]) -> None:
        self.children = children
        self._form = children[0]._form
        self._as_mindspore = any(child._as_mindspore for child in children)
        self._conditions = {name: each for child in children for name, each in child._conditions.items()}

    def __getstate__(self) -> dict[str, Any]:
        """A long chain of `+` would be too deep to pickle."""
        return super().__getstate__() | {"children": self.children if len(self.children) == 1 else []}

    @property
    def dataset_size(self) -> int:
        """As get_dataset_size(). Setting it changes what both say, and no row."""
        return self.get_dataset_size()

    @dataset_size.setter
    def dataset_size(self, size: int | None) -> None:
        self._stated_size = _checks.optional_whole("dataset_size", size, 0)

    def get_dataset_size(self) -> int:
        return super().get_dataset_size() if self._stated_size is None else self._stated_size

    def _first_ancestor(self) -> Any:
        source = self
        while source.children:
            source = source.children[0]
        return source

    def get_class_indexing(self) -> dict[str, int]:
        own = getattr(self._first_ancestor(), "_own_classes", super().get_class_indexing)
        return dict(own())

    def num_classes(self) -> int | None:
        count: int | None = getattr(self._first_ancestor(), "_count_classes", super().num_classes)()
        return count

    def set_init_step(self, init_step: int) -> None:
        """Begin the next pass after this many items, counted from the first epoch's start."""
        self._init_step = _checks.whole("init_step", init_step, 0)
        epoch, item = divmod(self._init_step, max(self.get_dataset_size(), 1))
        self._passes.restart(epoch)
        if item and not self._passes.skip_to(self._job, item):
            for _ in itertools.islice(reading := Pass(self._passes, self._job, as_arrays), item):
                continue
            state = self.state_dict()
            reading.end()
            self.load_state_dict(state)

    def get_init_step(self) -> int:
        return self._init_step

    def sync_update(self, condition_name: str, num_batch: int | None = None, data: Any = None) -> None:
        """Call that sync_wait()'s callback with `data`, and let so many more batches pass."""
        if _checks.of_type("condition_name", condition_name, str) not in self._conditions:
            raise RuntimeError(f"there is no sync_wait() named {condition_name!r} in this dataset")
        with _checks.early():
            batches = _checks.optional_whole("num_batch", num_batch, 1)
        self._conditions[condition_name].release(batches and batches * self.get_batch_size(), data)

    def to_json(self, filename: str | os.PathLike[str] = "") -> dict[str, Any]:
        """The job of to_yaml() as a dict. It is also written to that file, if one is named."""
        document: dict[str, Any] = json.loads(_job.as_json(self.to_yaml()))
        if filename:
            with open(filename, "w", encoding="utf-8") as file:
                json.dump(document, file, indent=2, ensure_ascii=False)
        return document

    def to_mindspore(self) -> Any:
        """A real mindspore.dataset.Dataset, as sink mode needs."""
        from ._mindspore.converted import Converted

        return Converted(self)

    def device_que(
        self, send_epoch_end: bool = True, create_data_info_queue: bool = False, queue_name: str = ""
    ) -> Any:
        """MindSpore's queue to an accelerator, which Model asks for in sink mode."""
        return self.to_mindspore().device_que(send_epoch_end, create_data_info_queue, queue_name)

    def _build_vocab(self, *args: Any) -> Any:
        """MindSpore's Vocab.from_dataset() calls this."""
        return self.to_mindspore()._build_vocab(*args)

    def _build_sentencepiece_vocab(self, *args: Any) -> Any:
        return self.to_mindspore()._build_sentencepiece_vocab(*args)
