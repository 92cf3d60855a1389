"""The datasets of images with annotated objects: COCO and Pascal VOC."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _checks, _mapping
from ._cache import DatasetCache
from ._job import Node, node
from ._sources import AnySampler, Path, SourceDataset, _class_table, _Decrypt, _folder

OWN_TASK = "Objects"


def _task(task: str | None, known: Sequence[str]) -> str:
    if _checks.of_type("task", task := known[0] if task is None else task, str) not in (*known, OWN_TASK):
        raise ValueError(f"task must be one of {', '.join(map(repr, (*known, OWN_TASK)))}, got {task!r}")
    return task


def _shared_parameters(task: str, extra_metadata: bool, options: dict[str, Any]) -> dict[str, Any]:
    return {
        "mindspore": None if task == OWN_TASK else task.lower(),
        "with_stem": _checks.flag("extra_metadata", extra_metadata) or None,
        **options,
    }


def _decrypting(decrypt: Callable[[str], bytes] | None, parameters: dict[str, Any]) -> list[Node]:
    """It makes the source give each path, and its stored bytes are no image whose size could be checked."""
    if decrypt is None:
        return []
    keeps_path = bool(parameters.get("with_path"))
    parameters.update(with_path=True, check_sizes=False)
    return list(
        _mapping.stages(_Decrypt(decrypt, keeps_path), ["image", "path"], None if keeps_path else ["image"])
    )


class CocoDataset(SourceDataset):
    """A folder of images and COCO's JSON file. It is shuffled unless `shuffle` is False.

    MindSpore's tasks give its columns, which stay as they are when the image is resized: "Detection" has
    `bbox` as x, y, width and height, `category_id` and `iscrowd`; the others are "Stuff", "Keypoint",
    "Panoptic" and "Captioning".

    The task "Objects" gives `boxes` as x1, y1, x2, y2 and `labels`, which follow the image through every op.
    `options` are the other parameters of the source `coco`, such as masks=True.
    """

    def __init__(
        self,
        dataset_dir: Path,
        annotation_file: Path,
        task: str | None = "Detection",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: AnySampler | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        extra_metadata: bool = False,
        decrypt: Callable[[str], bytes] | None = None,
        *,
        class_indexing: Mapping[str, int] | None = None,
        **options: Any,
    ) -> None:
        self.task = _task(task, ("Detection", "Stuff", "Keypoint", "Panoptic", "Captioning"))
        self.annotation_file = _checks.path("annotation_file", annotation_file)
        parameters = _shared_parameters(self.task, extra_metadata, options)
        stages = _decrypting(decrypt, parameters)
        if _checks.flag("decode", decode):
            stages.append(node("decode"))
        source = node(
            "coco",
            images=_folder(dataset_dir),
            annotations=self.annotation_file,
            class_indexing=_class_table(class_indexing),
            **parameters,
        )
        self._open(
            source, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache, stages
        )

    def get_class_indexing(self) -> dict[str, Any]:
        """As in MindSpore, each name has a list: its id, and for "Panoptic" whether it is a thing."""
        if self.task == OWN_TASK:
            return super().get_class_indexing()
        if self.task == "Detection":
            return {name: [label] for name, label in super().get_class_indexing().items()}
        if self.task != "Panoptic":
            raise NotImplementedError("only the tasks 'Detection', 'Panoptic' and 'Objects' have classes")
        with open(self.annotation_file, encoding="utf-8-sig") as file:
            return {each["name"]: [each["id"], each["isthing"]] for each in json.load(file)["categories"]}


class _DecryptTarget:
    def __init__(self, decrypt: Callable[[str], bytes]) -> None:
        self.func = decrypt

    def __call__(self, target: Any, path: Any) -> Any:
        folder, _, name = str(path).rpartition("JPEGImages/")
        return self.func(f"{folder}SegmentationClass/{name.rpartition('.')[0]}.png"), path


class VOCDataset(SourceDataset):
    """The split `usage` of a folder in Pascal VOC's layout. It is shuffled unless `shuffle` is False.

    MindSpore's tasks give its columns, which stay as they are when the image is resized: "Segmentation" has
    `target`, which `decode` makes RGB; "Detection" has `bbox` as x, y, width and height, `label`, `difficult`
    and `truncate`.

    The task "Objects" gives `boxes` as x1, y1, x2, y2 and `labels`, which follow the image through every op.
    `options` are the other parameters of the source `voc`, such as masks=True.
    """

    def __init__(
        self,
        dataset_dir: Path,
        task: str | None = "Segmentation",
        usage: str | None = "train",
        class_indexing: Mapping[str, int] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: AnySampler | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        extra_metadata: bool = False,
        decrypt: Callable[[str], bytes] | None = None,
        **options: Any,
    ) -> None:
        self.task = _task(task, ("Segmentation", "Detection"))
        if class_indexing and self.task == "Segmentation":
            raise ValueError("class_indexing numbers objects, so it needs the task 'Detection' or 'Objects'")
        parameters = _shared_parameters(self.task, extra_metadata, options)
        mask = "target" if self.task == "Segmentation" else "masks" if options.get("masks") else None
        stages = _decrypting(decrypt, parameters)
        if decrypt is not None and mask:
            stages[:0] = _mapping.stages(_DecryptTarget(decrypt), [mask, "path"], None)
        if _checks.flag("decode", decode):
            stages += [
                node("decode", column=column) for column in ("image", mask) if column in ("image", "target")
            ]
        source = node(
            "voc",
            path=_folder(dataset_dir),
            split=None if usage is None else _checks.of_type("usage", usage, str),
            class_indexing=_class_table(class_indexing),
            **parameters,
        )
        self._open(
            source, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache, stages
        )

    def get_class_indexing(self) -> dict[str, int]:
        if self.task == "Segmentation":
            raise NotImplementedError("only the tasks 'Detection' and 'Objects' have classes")
        return super().get_class_indexing()
