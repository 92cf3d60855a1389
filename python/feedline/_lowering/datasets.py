"""A dataset as a tree of Subset and ConcatDataset, whose leaves may be lowered."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import Array
from .._functions import name_of
from .chain import Chain, Form
from .exact import DATASET_METHODS, Refusal, class_name, function_name, require
from .images import Files, Pixels
from .transforms import divide

AS_IT_IS = -1  # In place of a leaf's number.

# From indices to each one's leaf, and its index there.
Locator = Callable[[Array], tuple[Array, Array]]

_FOLDER = "torchvision.datasets.folder"


def _folder_samples(dataset: Any) -> Any:
    loader = dataset.loader
    if (
        function_name(loader, _FOLDER) == "default_loader"
        and sys.modules["torchvision"].get_image_backend() == "PIL"
    ):
        loader = loader.__globals__["pil_loader"]
    require(function_name(loader, _FOLDER) == "pil_loader", "it has a loader of its own")
    return dataset.samples


def _timm_samples(dataset: Any) -> Any:
    reader = class_name(dataset.reader, DATASET_METHODS)
    require(reader == "timm.data.readers.reader_image_folder.ReaderImageFolder", "it does not read a folder")
    is_plain = not dataset.load_bytes and getattr(dataset, "additional_features", None) is None
    require(is_plain and dataset.input_img_mode == "RGB", "its rows are not an RGB image and a target")
    return dataset.reader.samples


def _mnist(dataset: Any) -> Pixels:
    require(dataset.data.ndim == 3 and dataset.data.is_cpu, "its data is not grey images")
    targets = dataset.targets
    return Pixels(
        dataset.data.numpy(), list(map(int, targets.tolist() if hasattr(targets, "tolist") else targets))
    )


def _cifar(dataset: Any) -> Pixels:
    require(isinstance(dataset.data, np.ndarray), "its data is not an array")
    return Pixels(dataset.data, dataset.targets)


_LISTS: dict[str, Callable[[Any], Any]] = {
    f"{_FOLDER}.DatasetFolder": _folder_samples,
    f"{_FOLDER}.ImageFolder": _folder_samples,
    "torchvision.datasets.imagenet.ImageNet": _folder_samples,
    "timm.data.dataset.ImageDataset": _timm_samples,
}
_ARRAYS: dict[str, Callable[[Any], Pixels]] = {
    **{f"torchvision.datasets.mnist.{kind}MNIST": _mnist for kind in ("", "Fashion", "K", "E")},
    **{f"torchvision.datasets.cifar.CIFAR{classes}": _cifar for classes in (10, 100)},
}


class Leaf:
    def __init__(self, dataset: Any, name: str, caches: bool, earlier: Leaf | None) -> None:
        self.dataset = dataset
        self.images: Files | Pixels
        if name in _LISTS:
            samples = _LISTS[name](dataset)
            require(type(samples) is list, "its samples are not a list")
            kept = earlier.images if earlier else None
            self.images = kept if isinstance(kept, Files) and kept.holds(samples) else Files(samples)
            # timm makes that -1.
            is_plain = self.images.labels is not None or all(target is not None for _, target in samples)
            require(is_plain, "some of its samples have no target")
        else:
            require(name in _ARRAYS, "there is no native source like it")
            self.images = _ARRAYS[name](dataset)
        transforms = [] if dataset.transform is None else [dataset.transform]
        self.division = division = divide(Chain(Form.PILLOW, self.images.channels), transforms)
        self.target_transform = dataset.target_transform
        if division.rest and not division.chain.stages and not (caches and isinstance(self.images, Files)):
            raise Refusal(f"so does its first transform, {name_of(division.rest[0])}: {division.reason}")

    @property
    def is_whole(self) -> bool:
        """Native batches have Pillow's files read one by one in the trainer, so those must be rare."""
        is_native = (
            not (self.division.rest or self.images.often_needs_pillow) and self.target_transform is None
        )
        return is_native and self.division.chain.form is not Form.PILLOW and self.images.labels is not None

    def untransformed(self, index: int) -> tuple[Any, Any]:
        """The image and the target, by the dataset's own code."""
        bare = copy.copy(self.dataset)
        bare.transform = bare.target_transform = None
        image, target = bare[index]
        return image, target

    def explain(self, caches: bool) -> list[str]:
        native, rest = self.division.native, self.division.rest
        lines = [f"{type(self.dataset).__name__}: native"]
        if caches:
            lines[0] += ", cached" if isinstance(self.images, Files) else ", and in memory without a cache"
        if self.images.often_needs_pillow:
            lines[0] += ", but for the files that only Pillow reads"
        lines += [f"  {name_of(each)}: native" for each in native]
        for number, each in enumerate(rest):
            reason = f"it follows {name_of(rest[0])}" if number else self.division.reason
            lines.append(f"  {name_of(each)}: runs as it is, since {reason}")
        if self.target_transform is not None:
            lines.append(f"  target_transform {name_of(self.target_transform)}: runs as it is")
        return lines


def _within(indices: Array, count: int) -> tuple[Array, Array]:
    """Counted from the start, with 0 for those out of range; and which are in range."""
    is_inside = (indices >= -count) & (indices < count)
    return np.where(is_inside, indices % max(count, 1), 0), is_inside


class Tree:
    def __init__(self, dataset: Any, caches: bool, earlier: Tree | None) -> None:
        self.dataset = dataset
        self.leaves: list[Leaf] = []
        self.parts: list[Leaf | str] = []  # With a line about each dataset that runs as it is.
        self._caches = caches
        self._earlier = {id(leaf.dataset): leaf for leaf in earlier.leaves} if earlier else {}
        self._locators: dict[int, Locator] = {}
        self.locate = self._visit(dataset)
        self._earlier.clear()

    def _visit(self, dataset: Any) -> Locator:
        if id(dataset) not in self._locators:
            try:
                self._locators[id(dataset)] = self._open(dataset)
            except (Refusal, AttributeError, TypeError, ValueError) as error:
                reason = (
                    str(error)  # The exception would hold the callers' frames in a cycle.
                    if isinstance(error, Refusal)
                    else f"its attributes are not the usual ones ({error})"
                )
                self.parts.append(f"{type(dataset).__name__}: runs as it is, since {reason}")
                self._locators[id(dataset)] = lambda indices: (np.full_like(indices, AS_IT_IS), indices)
        return self._locators[id(dataset)]

    def _open(self, dataset: Any) -> Locator:
        name = class_name(dataset, DATASET_METHODS)
        if name == "torch.utils.data.dataset.Subset":
            return self._subset(dataset)
        if name == "torch.utils.data.dataset.ConcatDataset":
            return self._concat(dataset)
        leaf, number = Leaf(dataset, name, self._caches, self._earlier.get(id(dataset))), len(self.leaves)
        self.leaves.append(leaf)
        self.parts.append(leaf)

        def locate(indices: Array) -> tuple[Array, Array]:
            indices, is_inside = _within(indices, leaf.images.count)
            return np.where(is_inside, number, AS_IT_IS), indices

        return locate

    def _subset(self, subset: Any) -> Locator:
        chosen = np.array(subset.indices)
        require(
            chosen.ndim == 1 and chosen.size and chosen.dtype.kind in "iu",
            "its indices are not whole numbers",
        )
        inner = self._visit(subset.dataset)

        def locate(indices: Array) -> tuple[Array, Array]:
            indices, is_inside = _within(indices, len(chosen))
            leaves, indices = inner(chosen[indices].astype(np.int64))
            return np.where(is_inside, leaves, AS_IT_IS), indices

        return locate

    def _concat(self, concat: Any) -> Locator:
        starts = np.array([0, *concat.cumulative_sizes], np.int64)
        require(
            len(starts) == len(concat.datasets) + 1 and starts[-1], "its sizes are not those of its parts"
        )
        parts = list(map(self._visit, concat.datasets))

        def locate(indices: Array) -> tuple[Array, Array]:
            indices, is_inside = _within(indices, int(starts[-1]))
            numbers, leaves = np.searchsorted(starts, indices, "right") - 1, np.empty_like(indices)
            for number in np.unique(numbers):
                is_its = numbers == number
                leaves[is_its], indices[is_its] = parts[number](indices[is_its] - starts[number])
            return np.where(is_inside, leaves, AS_IT_IS), indices

        return locate
