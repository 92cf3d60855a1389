"""Where a dataset's images lie: in files that it lists, or in an array."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from .._arrays import Array
from .._functions import Function, Host
from .._job import Node, node
from .._listed import Listed
from .._rows import Rows
from .exact import require

_SAMPLED = 40


def labels_of(targets: Any) -> Array | None:
    """None unless all are plain ints, which default_collate makes int64."""
    try:
        return np.array(targets, np.int64) if set(map(type, targets)) == {int} else None
    except OverflowError:
        return None


def _is_foreign(path: str) -> bool:
    """Only a guess at whether Pillow must read it."""
    try:
        with open(path, "rb") as file:
            start = file.read(26)
    except OSError:
        return False
    is_deep_grey = start[24:] == b"\x10\0"
    is_plain = start.startswith((b"\xff\xd8", b"II*", b"MM\0*", b"BM", b"GIF8", b"P4", b"P5", b"P6"))
    return not (is_plain or start[8:12] == b"WEBP" or start[1:4] == b"PNG" and not is_deep_grey)


class Files:
    channels = 3

    def __init__(self, samples: list[Any]) -> None:
        require(set(map(type, samples)) <= {tuple, list}, "its samples are not pairs")
        require(set(map(len, samples)) == {2}, "its samples are not pairs, or there are none")
        self.count = len(samples)
        # Comparing tuples that are the very same is quick.
        self._samples = [each if type(each) is tuple else list(each) for each in samples]
        self._folder = os.getcwd()
        kinds = set(map(type, map(itemgetter(0), samples)))
        require(all(issubclass(kind, str | os.PathLike) for kind in kinds), "its samples are not paths")
        sampled = [self.path(index) for index in range(0, self.count, -(-self.count // _SAMPLED))]
        share = sum(map(_is_foreign, sampled)) / len(sampled)
        require(share <= 0.5, "only Pillow reads most of its files")
        self.often_needs_pillow = share > 0.05
        self.labels = labels_of(list(map(itemgetter(1), samples)))

    def holds(self, samples: list[Any]) -> bool:
        try:
            return samples == self._samples and os.getcwd() == self._folder
        except (RuntimeError, ValueError):  # A target is an array.
            return False

    def path(self, index: int) -> str:
        return os.fsdecode(self._samples[index][0])

    def target(self, index: int) -> Any:
        return self._samples[index][1] if self.labels is None else int(self.labels[index])

    def info(self, index: int) -> dict[Any, Any]:
        """A Pillow image carries this, and ImageOps.exif_transpose() for one reads it."""
        from PIL import Image

        with Image.open(self.path(index)) as image:
            return {key: value for key, value in image.info.items() if key != "transparency"}

    def joined_paths(self) -> bytes:
        text = "\0".join(map(os.fspath, map(itemgetter(0), self._samples))) + "\0"
        if text.count("\0") != self.count:
            raise ValueError("a path in the dataset's samples has a null byte")
        return text.encode(sys.getfilesystemencoding(), "surrogateescape")


class Pixels:
    often_needs_pillow = False

    def __init__(self, data: Any, targets: Sequence[Any]) -> None:
        is_image = data.ndim == 3 or data.shape[3:] == (3,)
        require(data.dtype == np.uint8 and is_image and data.size, "its data is not grey or RGB uint8 images")
        require(len(targets) >= len(data), "it has fewer targets than images")
        # A view if it can be, so that edits show.
        self.array = np.ascontiguousarray(data.reshape(*data.shape[:3], -1))
        self.count, self.channels = len(data), self.array.shape[3]
        self.labels = labels_of(targets[: self.count])
        self._targets = targets

    def target(self, index: int) -> Any:
        return self._targets[index]


class _Paths(Function):
    name = "paths"

    def __init__(self, lists: Sequence[Files]) -> None:
        self.lists = lists

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return _PathsHost(self, name, failures)


class _PathsHost(Host):
    def __init__(self, function: _Paths, name: str, failures: dict[int, BaseException]) -> None:
        super().__init__(name, failures)
        self._lists = function.lists

    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any]:
        return [np.frombuffer(b"".join(each.joined_paths() for each in self._lists), np.uint8)]


def files_source(lists: Sequence[Files]) -> Node:
    return {"function_files": Listed({"function": _Paths(lists), "with_index": True})}


def pixels_source(arrays: Sequence[Array]) -> Node:
    array = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    return node(
        "function_source", function=Rows([array]), columns=["image"], rows=len(array), with_index=True
    )


def decoding() -> Node:
    """Beyond its limit Pillow warns or raises, so those files are left to it."""
    from PIL import Image

    limit = Image.MAX_IMAGE_PIXELS
    return node("decode", as_pillow=True, max_pixels=max(min(int(limit), 2**32), 1) if limit else None)
