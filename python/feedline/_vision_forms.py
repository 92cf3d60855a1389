"""MindSpore's image ops that are other forms of the library's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _checks, _ops

Transform = Callable[..., Any]


def _op(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return _ops.class_of(name)(*args, **kwargs)


def _sometimes(transform: Transform, prob: float) -> Any:
    return _op("random_apply", [transform], prob)


class _Form(_ops.Op):
    _name = "compose"

    def _stands_for(self, *transforms: Transform) -> None:
        super().__init__(list(transforms))


class RandomInvert(_Form):
    """Invert, with that probability."""

    def __init__(self, prob: float = 0.5) -> None:
        self._stands_for(_sometimes(_op("invert"), prob))


class RandomEqualize(_Form):
    """Equalize, with that probability."""

    def __init__(self, prob: float = 0.5) -> None:
        self._stands_for(_sometimes(_op("equalize"), prob))


class RandomAutoContrast(_Form):
    """AutoContrast, with that probability."""

    def __init__(
        self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None, prob: float = 0.5
    ) -> None:
        self._stands_for(_sometimes(_op("auto_contrast", cutoff, ignore), prob))


class RandomAdjustSharpness(_Form):
    """AdjustSharpness, with that probability."""

    def __init__(self, degree: float, prob: float = 0.5) -> None:
        self._stands_for(_sometimes(_op("adjust_sharpness", degree), prob))


class RandomSelectSubpolicy(_Form):
    """Pick one list of (op, probability), and apply each of its ops with its probability."""

    def __init__(self, policy: list[list[tuple[Transform, float]]]) -> None:
        steps = [
            _checks.of_type("each of policy", each, list) for each in _checks.of_type("policy", policy, list)
        ]
        choices = [_op("compose", [_sometimes(*step) for step in each]) for each in steps]
        self._stands_for(_op("random_choice", choices))


class UniformAugment(_Form):
    """`num_ops` times, pick one of the ops and apply it half of the time."""

    def __init__(self, transforms: list[Transform], num_ops: int = 2) -> None:
        count = _checks.whole("num_ops", num_ops, 1, len(_checks.of_type("transforms", transforms, list)))
        self._stands_for(*[_sometimes(_op("random_choice", transforms), 0.5)] * count)


class ResizedCrop(_Form):
    """Crop, and then Resize."""

    def __init__(
        self,
        top: int,
        left: int,
        height: int,
        width: int,
        size: int | Sequence[int],
        interpolation: Any = "linear",
    ) -> None:
        self._stands_for(_op("crop", (top, left), (height, width)), _op("resize", size, interpolation))


class NormalizePad(_Form):
    """Normalize, and add a channel of zeros."""

    def __init__(
        self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32", is_hwc: bool = True
    ) -> None:
        if _checks.of_type("dtype", dtype, str) not in ("float32", "float16"):
            raise ValueError(f"dtype must be 'float32' or 'float16', got {dtype!r}")
        widths = [(0, 0), (0, 0), (0, 1)][:: 1 if is_hwc else -1]
        self._stands_for(
            _op("normalize", mean, std, is_hwc), _op("pad_array", widths), _op("type_cast", dtype)
        )


class _ArgumentsOfItsOp:
    def __get__(self, instance: Any, owner: type[_WithBoxes]) -> Any:
        return None if instance is not None else _ops.class_of(owner._op).__signature__


class _WithBoxes:
    """As the op of that name, of an image and its boxes: rows of x, y, width, height and further values.

    A box that is left with no area is dropped. annotate() does the same without Python, and faster.
    """

    _op: str
    __signature__ = _ArgumentsOfItsOp()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._move = _op(self._op, *args, **kwargs, boxes="boxes", box_labels="row numbers")
        if not self._move._table["random"]:
            self.random, self.version = False, 1

    def __call__(self, image: Any, boxes: Any) -> tuple[Any, Any]:
        boxes = np.asarray(boxes)
        if boxes.ndim != 2 or boxes.shape[1] < 4:
            raise RuntimeError(f"{type(self).__name__} takes boxes as [N, 4 or more], got {boxes.shape}")
        starts, sizes = boxes[:, :2].astype(np.float32), boxes[:, 2:4].astype(np.float32)
        image, corners, kept = self._move(
            np.asarray(image), np.hstack([starts, starts + sizes]), np.arange(len(boxes))
        )
        moved = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2], boxes[kept, 4:]])
        return image, moved.astype(boxes.dtype)


class ResizeWithBBox(_WithBoxes):
    _op = "resize"


class RandomResizeWithBBox(_WithBoxes):
    _op = "random_resize"


class RandomCropWithBBox(_WithBoxes):
    _op = "random_crop"


class RandomResizedCropWithBBox(_WithBoxes):
    _op = "random_resized_crop"


class RandomHorizontalFlipWithBBox(_WithBoxes):
    _op = "random_horizontal_flip"


class RandomVerticalFlipWithBBox(_WithBoxes):
    _op = "random_vertical_flip"
