"""MindSpore's own sources, as the start of a feedline pipeline."""

from __future__ import annotations

import atexit
import functools
import importlib
import inspect
import threading
from collections.abc import Iterator
from typing import Any

from .. import samplers
from .._cache import DatasetCache
from .._generators import GeneratorDataset
from .originals import THEIRS, TheirSampler

_NOT_IMPORTED = {"audio": ".audio", "py_transforms_util": ".vision.py_transforms_util"}


# MindSpore frees iterators at exit, and while it measures a dataset. No worker may be inside one then.
_turn = threading.RLock()
_has_ended = False


def _end_turns() -> None:
    global _has_ended
    with _turn:
        _has_ended = True


def _translated(value: Any) -> Any:
    if isinstance(value, samplers.Shuffle):
        return THEIRS["Shuffle"][value.name]
    if not isinstance(value, samplers.Sampler):
        return value
    if type(value).__module__ == samplers.__name__:
        kind = THEIRS[type(value).__name__]
        given = {name: getattr(value, name, None) for name in inspect.signature(kind).parameters}
        sampler = kind(**{name: _plain(each) for name, each in given.items() if each is not None})
    else:
        sampler = _Drawing(value)
    if value.child_sampler:
        sampler.add_child(_translated(value.child_sampler))
    return sampler


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


class _Drawing(TheirSampler):
    def __init__(self, sampler: samplers.Sampler) -> None:
        super().__init__(sampler.num_samples)
        self._sampler = sampler

    def __iter__(self) -> Iterator[int]:
        self._sampler.dataset_size = self.dataset_size
        return iter(self._sampler)


class _Rows:
    """One iterator serves pass after pass, since with a seed each new one would repeat the first order."""

    def __init__(self, data: Any) -> None:
        with _turn:
            self.columns, self._length = data.get_col_names(), data.get_dataset_size()
        self._data = data
        self._resting: Any = None

    def __len__(self) -> int:
        return int(self._length)

    def _start(self) -> Any:
        with _turn:
            rows = self._data.create_tuple_iterator(output_numpy=True)
        # The last to be registered runs first, and the iterator has just registered its own release.
        atexit.unregister(_end_turns)
        atexit.register(_end_turns)
        return rows

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        rows, self._resting = self._resting or self._start(), None
        while True:
            with _turn:
                row = None if _has_ended else next(rows, None)
            if row is None:
                break
            yield tuple(row)
        self._resting = rows


class Borrowed(GeneratorDataset):
    """MindSpore reads, shuffles and shards the rows."""

    _kind: type

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if any(isinstance(each, DatasetCache) for each in (*args, *kwargs.values())):
            raise ValueError(
                f"{type(self).__name__} is MindSpore's own source, whose rows come in sequence and cannot be "
                "cached; write them once with save(), and cache those files"
            )
        self._begin(
            self._kind(*map(_translated, args), **{key: _translated(each) for key, each in kwargs.items()})
        )

    def _begin(self, data: Any) -> None:
        self._theirs = data
        super().__init__(rows := _Rows(data), rows.columns)

    def use_sampler(self, new_sampler: Any) -> None:
        self._theirs.use_sampler(_translated(new_sampler))
        self._begin(self._theirs)

    def add_sampler(self, new_sampler: Any) -> None:
        self._theirs.add_sampler(_translated(new_sampler))
        self._begin(self._theirs)

    def _own_classes(self) -> dict[str, int]:
        with _turn:
            return dict(self._theirs.get_class_indexing())

    def _count_classes(self) -> int | None:
        with _turn:
            count: int | None = self._theirs.num_classes()
        return count


@functools.cache
def member(name: str) -> Any:
    if name in _NOT_IMPORTED:
        return importlib.import_module(_NOT_IMPORTED[name], "mindspore.dataset")
    found = THEIRS.get(name)
    if not isinstance(found, type) or not name.endswith("Dataset"):
        return found
    body = {"_kind": found, "__module__": "feedline", "__doc__": found.__doc__}
    return type(name, (Borrowed,), body | {"__signature__": inspect.signature(found)})
