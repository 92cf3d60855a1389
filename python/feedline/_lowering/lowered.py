"""A dataset's rows and batches from native jobs."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._arrays import Array, to_numpy
from .._job import Node
from .datasets import AS_IT_IS, Leaf, Tree
from .images import Files, Pixels, decoding, files_source, pixels_source
from .windows import Columns, Tally, Windows


def _stages(leaf: Leaf) -> tuple[Node, ...]:
    stages = leaf.division.chain.stages
    return stages if isinstance(leaf.images, Pixels) else (decoding(), *stages)


class _Group:
    """Leaves with the same stages, which one job reads one after another."""

    def __init__(self, leaves: list[Leaf], cache: dict[str, Any] | None, earlier: _Group | None) -> None:
        self._files = [leaf.images for leaf in leaves if isinstance(leaf.images, Files)]
        arrays = [leaf.images.array for leaf in leaves if isinstance(leaf.images, Pixels)]
        # One array is read in place. The window keeps it alive, so its address tells it.
        self._place = arrays[0].__array_interface__ if len(arrays) == 1 else None
        self.windows: Windows
        if (
            earlier
            and (self._files or self._place)
            and (self._files, self._place) == (earlier._files, earlier._place)
        ):
            self.windows = earlier.windows
        else:
            source = pixels_source(arrays) if arrays else files_source(self._files)
            self.windows = Windows(source, _stages(leaves[0]), None if arrays else cache)
            if self._files:
                self.windows.list_files()


class Lowered:
    def __init__(self, tree: Tree, cache: dict[str, Any] | None, earlier: Lowered | None) -> None:
        self.tree = tree
        self._tally = Tally()
        members: dict[str, list[Leaf]] = {}
        names, starts = [], []
        for leaf in tree.leaves:
            shape = leaf.images.array.shape[1:] if isinstance(leaf.images, Pixels) else None
            names.append(json.dumps([shape, _stages(leaf), cache]))
            group = members.setdefault(names[-1], [])
            starts.append(sum(each.images.count for each in group))
            group.append(leaf)
        self._groups: dict[str, _Group] = {
            name: _Group(leaves, cache, earlier._groups.get(name) if earlier else None)
            for name, leaves in members.items()
        }
        # By a leaf's number. The last entry is for AS_IT_IS.
        self._group_numbers = np.array([*map(list(members).index, names), AS_IT_IS])
        self._starts = np.array([*starts, 0])
        # Whether batches() can be used: no Python is left in a row, and default_collate would stack the rows.
        self.is_whole = len(members) == 1 and all(
            isinstance(each, Leaf) and each.is_whole for each in tree.parts
        )
        labels = [leaf.images.labels for leaf in tree.leaves if leaf.images.labels is not None]
        self._labels = np.concatenate(labels) if len(labels) == len(tree.leaves) else np.empty(0, np.int64)

    def _own_tally(self) -> Tally:
        if self._tally.process != os.getpid():
            self._tally = Tally()
        return self._tally

    def _locate(self, indices: Sequence[Any]) -> tuple[Array, Array]:
        """Any index that is not a plain one in range is the dataset's to answer or refuse."""
        try:
            numbers = np.array(indices)
        except ValueError:
            numbers = np.empty(0)
        if numbers.ndim == 1 and numbers.dtype.kind == "i":
            return self.tree.locate(numbers.astype(np.int64))
        return np.full(len(indices), AS_IT_IS), np.zeros(len(indices), np.int64)

    def rows(self, indices: list[int], keys: list[int]) -> Iterator[Any]:
        """What dataset[i] gives, for each. The Python that is left runs inside each next()."""
        leaves, places = self._locate(indices)
        groups, numbers = self._group_numbers[leaves], self._starts[leaves] + places
        results = {
            number: group.windows.run(
                numbers[is_its], np.array(keys, np.int64)[is_its], None, 1, self._own_tally()
            )
            for number, group in enumerate(self._groups.values())
            if (is_its := groups == number).any()
        }

        def row(index: int, key: int, leaf: int, place: int, group: int) -> Any:
            if leaf == AS_IT_IS:
                return self.tree.dataset[index]
            return self._row(self.tree.leaves[leaf], place, key, next(results[group]))

        return map(row, indices, keys, leaves.tolist(), places.tolist(), groups.tolist())

    def _row(self, leaf: Leaf, index: int, key: int, columns: Columns | None) -> Any:
        chain, target, info = leaf.division.chain, leaf.images.target(index), None
        if columns is None:
            # Only the reading is left to the dataset, so that the key still decides the draws.
            read, target = leaf.untransformed(index)
            source = pixels_source([np.asarray(read).reshape(1, read.height, read.width, -1)])
            window = Windows(source, chain.stages).run(
                np.zeros(1, np.int64), np.array([key]), None, 1, Tally()
            )
            columns, info = next(window), read.info
        if columns is None:
            return leaf.dataset[index]
        image = chain.in_form(to_numpy(columns[0]))
        if chain.keeps_info and isinstance(leaf.images, Files):
            image.info = leaf.images.info(index) if info is None else info
        image = leaf.division.apply_rest(image)
        return image, target if leaf.target_transform is None else leaf.target_transform(target)

    def batches(self, batches: list[list[int]], keys: list[list[int]], threads: int) -> Iterator[Any]:
        """What default_collate gives for each list of indices. Work starts at once, on that many threads."""
        sizes = list(map(len, batches))
        leaves, places = self._locate(list(itertools.chain.from_iterable(batches)))
        if not sizes or 0 in sizes or (leaves == AS_IT_IS).any():
            return map(self._collated, batches, keys)
        numbers = self._starts[leaves] + places
        (group,) = self._groups.values()
        all_keys = np.fromiter(itertools.chain.from_iterable(keys), np.int64, len(numbers))
        results = group.windows.run(numbers, all_keys, sizes, threads, self._own_tally())
        wanted = (
            numbers[end - size : end] for size, end in zip(sizes, itertools.accumulate(sizes), strict=True)
        )
        return map(self._batch, batches, keys, wanted, results)

    def _collated(self, indices: list[int], keys: list[int]) -> Any:
        from torch.utils.data import default_collate

        return default_collate(list(self.rows(indices, keys)))

    def _batch(self, indices: list[int], keys: list[int], wanted: Array, columns: Columns | None) -> Any:
        import torch

        if columns is None:
            return self._collated(indices, keys)
        images, labels = torch.from_dlpack(columns[0]), self._labels[wanted]
        substitutes = np.flatnonzero(to_numpy(columns[1]) != wanted).tolist()
        if substitutes:
            rows = self.rows([indices[slot] for slot in substitutes], [keys[slot] for slot in substitutes])
            for slot, (image, label) in zip(substitutes, rows, strict=True):
                if image.shape != images.shape[1:]:
                    return self._collated(indices, keys)
                images[slot], labels[slot] = torch.as_tensor(image), label
        return [images, torch.from_numpy(labels)]

    def cache_counts(self) -> dict[str, int]:
        """In this process. It is quick, which a profile is not."""
        return dict(self._own_tally().cache)

    def stats(self) -> dict[str, Any]:
        latest = self._own_tally().latest
        return {"cache": self.cache_counts(), "profile": latest.profile() if latest else None}
