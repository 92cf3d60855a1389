"""Datasets that read files."""

from __future__ import annotations

import functools
import glob
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _checks, _mapping, _native, samplers
from ._cache import DatasetCache, cached
from ._dataset import Dataset
from ._job import Job, Node, node
from ._listed import with_snapshots
from ._runner import describe, interruptibly
from ._schema import Schema
from .samplers import Shuffle, _is_shuffled

Path = str | os.PathLike[str]
AnySampler = samplers.Sampler | Iterable[int]


def _is_one_file(source: Node) -> bool:
    (parameters,) = source.values()
    files = parameters.get("files", ())
    return len(files) == 1 and os.path.isfile(files[0])


class SourceDataset(Dataset):
    """The start of a pipeline, whose rows can be asked for by number."""

    def _open(
        self,
        source: Node,
        num_samples: int | None,
        num_parallel_workers: int | None,
        shuffle: bool | Shuffle | None,
        sampler: AnySampler | None,
        num_shards: int | None,
        shard_id: int | None,
        cache: DatasetCache | None = None,
        stages: Sequence[Node] = (),
        evened_by: str = "",
    ) -> None:
        _checks.workers(num_parallel_workers)
        num_samples = _checks.optional_whole("num_samples", num_samples, 0)
        self.num_parallel_workers = num_parallel_workers
        if isinstance(sampler, list | tuple | range | np.ndarray):
            sampler, num_samples = samplers.SubsetSampler(sampler, num_samples), None
        if sampler is not None and (shuffle, num_samples, num_shards, shard_id) != (None,) * 4:
            raise RuntimeError(
                "a sampler cannot be combined with shuffle, num_samples, num_shards or shard_id"
            )
        if (num_shards is None) != (shard_id is None):
            raise RuntimeError("give both num_shards and shard_id, or neither")
        head: dict[str, Any] = {"source": with_snapshots(source)}
        if self._as_mindspore and shuffle is Shuffle.FILES and _is_one_file(source):
            shuffle = False
        if sampler is None and (shuffle is None or _is_shuffled(shuffle)):
            head["shuffle"] = {}
        if num_shards is not None:
            count = _checks.whole("num_shards", num_shards, 1, _checks.INT32_MAX)
            head |= node(
                "shard",
                num_shards=count,
                shard_id=_checks.whole("shard_id", shard_id, 0, count - 1),
                remainder="exact" if evened_by else None,
            )
        self._reading = (list(stages), cache)
        self._order = Job(
            head,
            (node("take", count=num_samples),) if num_samples else (),
            evened_by=evened_by if num_shards else "",
        )
        if sampler is not None:
            self._order = samplers._apply(sampler, self._order)
        super().__init__(self._ordered())

    def _ordered(self) -> Job:
        stages, cache = self._reading
        self._adopt(list(self._order.stages))
        return cached(self._order.then(*stages), cache)

    def use_sampler(self, new_sampler: AnySampler) -> None:
        """Replace the sampler, shuffle, shards and num_samples, in this dataset and those made from it."""
        if new_sampler is None:
            raise TypeError("new_sampler must be a sampler, got None")
        self._order = samplers._apply(new_sampler, Job({"source": self._order.head["source"]}))
        self._built = self._ordered()

    def add_sampler(self, new_sampler: AnySampler) -> None:
        """Let another sampler pick among the rows that this dataset has now."""
        head = self._order.head
        earlier = [node("random_sampler")] if "shuffle" in head else []
        if "shard" in head:
            earlier = [
                node(
                    "distributed_sampler",
                    num_shards=head["shard"]["num_shards"],
                    shard_id=head["shard"]["shard_id"],
                    shuffle="shuffle" in head,
                )
            ]
        self._order = samplers._apply(
            new_sampler, Job({"source": head["source"]}, (*earlier, *self._order.stages))
        )
        self._built = self._ordered()


def _folder(dataset_dir: Path) -> str:
    path = _checks.path("dataset_dir", dataset_dir)
    if _checks.is_url(path):
        return path
    if os.path.isfile(path):
        raise ValueError(f"{path!r} is a file; dataset_dir is the folder that holds the dataset")
    if not os.path.isdir(path):
        raise ValueError(f"there is no folder {path!r}")
    return path


def _class_table(class_indexing: Mapping[str, int] | None) -> dict[str, Any] | None:
    labels = _checks.of_type("class_indexing", {} if class_indexing is None else class_indexing, dict)
    return {name: {"label": _checks.whole("a label", label)} for name, label in labels.items()} or None


class _Decrypt:
    def __init__(self, decrypt: Callable[[str], bytes], keeps_path: bool) -> None:
        self.func = _checks.function("decrypt", decrypt)
        self._keeps_path = keeps_path

    def __call__(self, image: Any, path: Any) -> Any:
        plain = self.func(str(path))
        return (plain, path) if self._keeps_path else plain


class ImageFolderDataset(SourceDataset):
    """FOLDER/CLASS/NAME.jpg as the columns `image`, the file's bytes, and `label`, the class's number in
    sorted order.

    It is shuffled unless `shuffle` is False. `with_path` and `with_index` add the columns `path` and `index`.
    """

    def __init__(
        self,
        dataset_dir: Path,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: AnySampler | None = None,
        extensions: Sequence[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        decrypt: Callable[[str], bytes] | None = None,
        *,
        with_path: bool = False,
        with_index: bool = False,
        manifest: Path | None = None,
        mix_splits: bool = False,
    ) -> None:
        source = node(
            "image_folder",
            path=_folder(dataset_dir),
            extensions=_checks.names("extensions", extensions) if extensions else None,
            class_indexing=_class_table(class_indexing),
            with_path=_checks.flag("with_path", with_path) or decrypt is not None or None,
            with_index=_checks.flag("with_index", with_index) or None,
            manifest=None if manifest is None else _checks.path("manifest", manifest),
            mix_splits=_checks.flag("mix_splits", mix_splits) or None,
        )
        stages = (
            []
            if decrypt is None
            else _mapping.stages(
                _Decrypt(decrypt, with_path), ["image", "path"], None if with_path else ["image"]
            )
        )
        if _checks.flag("decode", decode):
            stages.append(node("decode"))
        self._open(
            source, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache, stages
        )


def _with_every_part(source: Node) -> Node:
    """What the library refuses as unclear is a warning here, since the call may be in a library."""
    ((name, parameters),) = source.items()
    whole = node(name, **parameters, usage="all")
    try:
        describe(Job({"source": source}, alone=True))
    except RuntimeError as refusal:
        describe(Job({"source": whole}, alone=True))
        warnings.warn(f"{refusal}. Both are read, as in MindSpore", RuntimeWarning, stacklevel=3)
        return whole
    return source


class _ArrayFiles(SourceDataset):
    _source: str

    def __init__(
        self,
        dataset_dir: Path,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: AnySampler | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        if usage is not None and _checks.of_type("usage", usage, str) not in ("train", "test", "all"):
            raise ValueError(f"usage must be 'train', 'test' or 'all', got {usage!r}")
        if self._source == "cifar100" and isinstance(sampler, samplers.PKSampler):
            sampler = sampler._by_default("coarse_label")
        source = node(self._source, path=_folder(dataset_dir), usage=usage)
        if self._as_mindspore and usage is None:
            source = _with_every_part(source)
        self._open(source, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache)


class MnistDataset(_ArrayFiles):
    """MNIST's idx files, as the columns `image` and `label`. It is shuffled unless `shuffle` is False."""

    _source = "mnist"


class FashionMnistDataset(_ArrayFiles):
    """Fashion-MNIST's idx files, as the columns `image` and `label`.

    It is shuffled unless `shuffle` is False.
    """

    _source = "mnist"


class KMnistDataset(_ArrayFiles):
    """Kuzushiji-MNIST's idx files, as the columns `image` and `label`.

    It is shuffled unless `shuffle` is False.
    """

    _source = "mnist"


class Cifar10Dataset(_ArrayFiles):
    """CIFAR-10's binary files, as the columns `image` and `label`.

    It is shuffled unless `shuffle` is False.
    """

    _source = "cifar10"


class Cifar100Dataset(_ArrayFiles):
    """CIFAR-100's binary files, as `image`, `coarse_label` and `fine_label`.

    It is shuffled unless `shuffle` is False.
    """

    _source = "cifar100"


def _patterns(dataset_files: Path | Sequence[Path], argument: str = "dataset_files") -> list[str]:
    patterns: list[str] = []
    for name in dataset_files if isinstance(dataset_files, list | tuple) else [dataset_files]:
        path = _checks.path(argument, name)
        # Each URL of a long list would take its own round trips. Planning looks for the rest together.
        if not os.path.exists(path) and not (patterns and _checks.is_url(path)):
            if not _checks.is_url(path):
                # The current directory's name is no pattern.
                path = os.path.join(glob.escape(os.getcwd()), os.path.expanduser(name))  # type: ignore[arg-type]
            try:
                interruptibly(functools.partial(_native.check_pattern, os.fsencode(path)))
            except RuntimeError as error:
                raise ValueError(str(error)) from None
        patterns.append(path)
    if not patterns:
        raise ValueError(f"{argument} must name at least one file")
    return patterns


class TFRecordDataset(SourceDataset):
    """Example and SequenceExample records, from files or patterns. Compression is told by content.

    Shards are dealt by row. With `shard_equal_rows` they are padded to one length; otherwise each row is read
    once. `defaults` gives the values of features that a record lacks, and `class_indexing` new labels for the
    classes that feedline wrote beside the files. Features in `lists` keep their strings or steps apart, with
    a column NAME_offsets, and those in `nullable` get a column NAME_valid.
    """

    def __init__(
        self,
        dataset_files: Path | Sequence[Path],
        schema: Path | Schema | None = None,
        columns_list: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        shard_equal_rows: bool = False,
        cache: DatasetCache | None = None,
        compression_type: str | None = None,
        *,
        defaults: Mapping[str, Any] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        lists: str | Sequence[str] | None = None,
        nullable: str | Sequence[str] | None = None,
        with_index: bool = False,
    ) -> None:
        if compression_type not in (None, "", "GZIP", "ZLIB"):
            raise ValueError(f"compression_type must be '', 'GZIP' or 'ZLIB', got {compression_type!r}")
        if schema is None:
            written = None
        elif num_samples:
            written = (schema if isinstance(schema, Schema) else Schema(schema))._without_row_limit()
        else:
            written = schema.to_json() if isinstance(schema, Schema) else _checks.file("schema", schema)
        source = node(
            "tfrecord",
            files=_patterns(dataset_files),
            columns=_checks.names("columns_list", columns_list) if columns_list else None,
            schema=written,
            defaults=dict(defaults) if defaults else None,
            lists=_checks.names("lists", lists) if lists else None,
            nullable=_checks.names("nullable", nullable) if nullable else None,
            class_indexing=_class_table(class_indexing),
            with_index=_checks.flag("with_index", with_index) or None,
        )
        self._open(
            source,
            num_samples,
            num_parallel_workers,
            shuffle,
            None,
            num_shards,
            shard_id,
            cache,
            evened_by="" if _checks.flag("shard_equal_rows", shard_equal_rows) else "shard_equal_rows=True",
        )
