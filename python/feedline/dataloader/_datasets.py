"""The bases of users' datasets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Generic, TypeVar

T = TypeVar("T", covariant=True)


class Dataset(Generic[T]):
    """Rows by index. A loader takes any object with `__getitem__`."""

    def __getitem__(self, index: Any) -> T:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")


class IterableDataset(Dataset[T]):
    """Rows in sequence. Each worker reads all of them, unless it picks its own by get_worker_info()."""

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class TensorDataset(Dataset[tuple[Any, ...]]):
    """Slices of tensors or arrays along their first dimension."""

    def __init__(self, *tensors: Any) -> None:
        lengths = {each.shape[0] for each in tensors}
        if len(lengths) != 1:
            raise ValueError(f"give tensors that are equally long; got the lengths {sorted(lengths)}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Any, ...]:
        return tuple(each[index] for each in self.tensors)

    def __len__(self) -> int:
        return int(self.tensors[0].shape[0])
