"""Albumentations takes and gives its targets by name, and leaves those that it does not know unmoved."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

_OWN_NAMES = {"boxes": "bboxes", "bbox": "bboxes", "box": "bboxes", "keypoint": "keypoints"}
_PARAMETERS = {"bboxes": "bbox_params", "keypoints": "keypoint_params"}
_TARGETS = ("mask", "masks", "images", "volume", "volumes", "mask3d", "masks3d", *_PARAMETERS)


def is_transform(transform: Any) -> bool:
    return any(kind.__module__.startswith("albumentations.") for kind in type(transform).__mro__)


def by_keyword(transform: Any, columns: Sequence[str]) -> Callable[..., Any]:
    """The first column is the image, whatever its name. A dict's entries count as columns."""

    def call(image: Any, *others: Any) -> tuple[Any, ...]:
        columns_given = dict(zip(columns[1:], others, strict=True))
        holders = [columns_given, *(value for value in others if isinstance(value, dict))]
        entries = [(holder, name) for holder in holders for name in holder]
        entries = [(holder, name) for holder, name in entries if not isinstance(holder[name], dict)]
        image, *results = _apply(transform, image, [(name, holder[name]) for holder, name in entries])
        for (holder, name), result in zip(entries, results, strict=True):
            holder[name] = result
        return image, *columns_given.values()

    return call


def _apply(transform: Any, image: Any, entries: list[tuple[str, Any]]) -> list[Any]:
    processors = getattr(transform, "processors", {})
    labels = [field for each in processors.values() for field in each.params.label_fields or ()]
    kinds = {name: name for name in (*getattr(transform, "available_keys", ()), *_TARGETS)}
    kinds |= {**dict.fromkeys(labels, "labels"), **getattr(transform, "_additional_targets", {})}
    targets = [name if name in kinds else _OWN_NAMES.get(name) for name, _ in entries]
    arguments = {"image": image}
    for target, (name, value) in zip(targets, entries, strict=True):
        if target in arguments:
            raise TypeError(f"Albumentations would get two columns as {target!r}; rename {name!r}")
        if target and kinds[target] in _PARAMETERS and kinds[target] not in processors:
            raise TypeError(
                f"Albumentations does not know the format of {name!r}; wrap the transforms in "
                f"A.Compose(..., {_PARAMETERS[kinds[target]]}=...)"
            )
        if target:
            arguments[target] = _argument(kinds[target], value, image)
    for target, (name, value) in zip(targets, entries, strict=True):
        if not target:
            _refuse_unmoved(name, value, arguments)
    results = _run(transform, arguments)
    return [
        results["image"],
        *(
            _result(kinds[target], results[target], value) if target else value
            for target, (_, value) in zip(targets, entries, strict=True)
        ),
    ]


def _refuse_unmoved(name: str, value: Any, arguments: Mapping[str, Any]) -> None:
    shape = getattr(value, "shape", (len(value),) if isinstance(value, list) else ())
    if len(shape) > 1:
        raise TypeError(
            f"Albumentations would leave {name!r} as it is while the image moves; name it mask, masks, boxes "
            f"or keypoints, add it as in A.Compose(..., additional_targets={{{name!r}: 'mask'}}), or leave "
            "it out of input_columns"
        )
    for target, parameters in _PARAMETERS.items():
        if target in arguments and shape == (len(arguments[target]),) and shape[0] > 1:
            raise TypeError(
                f"Albumentations may drop some of the {target}, and would keep all of {name!r}; list it in "
                f"the label_fields of {parameters}"
            )


def _argument(kind: str, value: Any, image: Any) -> Any:
    if kind in _PARAMETERS:
        array = np.asarray(value, np.float32)
        return array.reshape(-1, array.shape[-1] if array.ndim > 1 else 4 if kind == "bboxes" else 2)
    if kind == "masks" and len(value) == 0:  # OpenCV takes no empty array.
        return np.zeros((1, *image.shape[:2]), np.uint8)
    if kind == "labels":
        return np.asarray(value).reshape(-1).tolist()
    return np.asarray(value) if kind in _TARGETS else value


def _run(transform: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Albumentations keeps the mask of a box that it drops, so each box carries its number through."""
    boxes = arguments.get("bboxes", ())
    if len(boxes) == 0 or len(arguments.get("masks", ())) != len(boxes):
        return dict(transform(**arguments))
    numbers = np.arange(len(boxes), dtype=np.float32)
    results = dict(transform(**{**arguments, "bboxes": np.column_stack([boxes, numbers])}))
    kept = np.asarray(results["bboxes"]).reshape(-1, boxes.shape[1] + 1)
    masks = results["masks"] if hasattr(results["masks"], "shape") else np.stack(results["masks"])
    return results | {"bboxes": kept[:, :-1], "masks": masks[kept[:, -1].round().astype(int).tolist()]}


def _result(kind: str, result: Any, before: Any) -> Any:
    """Of the type that it had, also in an image that has no objects."""
    if kind == "labels":
        old = np.asarray(before)
        result = np.asarray(result, str if old.dtype.kind == "U" else old.dtype)
    elif kind in _PARAMETERS:
        old = np.asarray(before)
        width = _argument(kind, old, None).shape[1]
        result = np.asarray(result, old.dtype if old.dtype.kind == "f" else np.float32).reshape(-1, width)
        if old.ndim > 2 and result.size != old.size:
            raise ValueError("Albumentations has dropped some keypoints; give it remove_invisible=False")
        result = result.reshape(old.shape) if old.ndim > 2 else result
    elif kind == "masks" and len(before) == 0:
        result = np.zeros((0, *result[0].shape), np.asarray(before).dtype)
    return result
