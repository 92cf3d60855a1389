"""A list of ops and Python callables as stages."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from . import _arrays, _checks, _draws, _functions, _geometry, _maps, _rows
from ._job import Job, Node, Opened, Standin, node
from ._runner import attempt

# Called by themselves on a Pillow image, MindSpore's ops of these names give an array.
_ONLY_ON_ARRAYS = {"horizontal_flip", "vertical_flip", "crop", "random_resize", "rotate", "affine", "cut_out"}
_ONLY_ON_ARRAYS |= {"posterize", "random_posterize", "solarize", "random_solarize", "adjust_sharpness"}
_ONLY_ON_ARRAYS |= {"gaussian_blur", "auto_augment", "rand_augment", "trivial_augment_wide"}


class NativeOp:
    """An op of the library's with its arguments, which _ops.Op has read."""

    _name: ClassVar[str]
    _parameters: dict[str, Any]

    @property
    def _table(self) -> dict[str, Any]:
        """Its entry from fl_describe_ops()."""
        raise NotImplementedError

    def _takes(self, parameter: str) -> bool:
        return any(each["name"] == parameter for each in self._table["parameters"])

    def _other_columns(self) -> list[str]:
        """Those that its arguments name, such as masks."""
        keys = [each["name"] for each in self._table["parameters"] if each.get("names_columns")]
        listed = [self._parameters.get(key, []) for key in keys]
        return [name for names in listed for name in ([names] if isinstance(names, str) else names)]

    def _columns_after(self, columns: list[str] | None) -> list[str] | None:
        if columns and self._table["copy_suffix"]:
            return [
                columns[0],
                self._parameters.get("output_column", columns[0] + self._table["copy_suffix"]),
            ]
        return columns[:1] if columns and self._table["joins_columns"] else columns

    def _gives_pillow(self, gets_pillow: bool) -> bool:
        return getattr(self, "to_pil", gets_pillow) and not self._table["ends_image"]

    def _stage(self, columns: Sequence[str] | None, as_pillow: bool = False) -> Node:
        stage = self._plain_stage(columns, as_pillow)
        reach = stage.get("random_affine", {}).get("translate", ())
        if not as_pillow or len(reach) != 2:
            return stage
        # For a Pillow image MindSpore reads the pair as torchvision does: how far it may go in x, and in y.
        shifts = {"translate": [sign * abs(each) for each in reach for sign in (-1, 1)], "round_shift": True}
        return Standin({"random_affine": stage["random_affine"] | shifts}, [stage])

    def _plain_stage(self, columns: Sequence[str] | None, as_pillow: bool) -> Node:
        parameters = dict(self._parameters)
        if as_pillow and self._takes("antialias") and parameters.get("interpolation") != "area":
            parameters.setdefault("antialias", True)
        if as_pillow and self._takes("round_offset"):
            parameters.setdefault("round_offset", True)
        if not as_pillow and self._takes("as_opencv"):
            parameters.setdefault("as_opencv", True)
        if not columns:
            return node(self._name, **parameters)
        if self._name == "random_apply" and changes_columns_inside(self):
            return node(
                self._name, **parameters | {"stages": stages(vars(self)["transforms"], list(columns))}
            )
        if self._name == "random_choice" and changes_columns_inside(self):
            parameters["stages"] = nested_stages(vars(self)["transforms"], columns)
        if self._takes("columns"):
            return node(self._name, **parameters, columns=list(columns))
        unnamed = [name for name in columns[1:] if name not in self._other_columns()]
        if unnamed and self._takes("masks") and "masks" not in parameters:
            parameters["masks"] = unnamed
        elif unnamed:
            if not self._takes("stages"):
                raise RuntimeError(f"{type(self).__name__} works on one column, got {list(columns)}")
            parameters["stages"] = nested_stages(vars(self)["transforms"], columns)
        return node(self._name, **parameters, column=columns[0] if self._takes("column") else None)


Step = tuple[NativeOp, bool] | list[Callable[..., Any]]


class Conversion:
    """It says what form Python functions get images in. The library's own ops take either."""

    to_pillow: bool

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def is_pillow(value: Any) -> bool:
    return type(value).__module__.startswith("PIL.")


def to_pillow(image: Any) -> Any:
    from PIL import Image

    if not isinstance(image, np.ndarray):
        return image
    return Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)


def _first_to_pillow(image: Any, *others: Any) -> tuple[Any, ...]:
    return to_pillow(image), *others


def _all_to_numpy(*values: Any) -> tuple[Any, ...]:
    return tuple(value if isinstance(value, Mapping) else np.array(value) for value in values)


for _helper in (_first_to_pillow, _all_to_numpy):
    vars(_helper).update(random=False, version="1", is_helper=True)


def _flattened(operations: Any) -> Iterator[Any]:
    for operation in operations if isinstance(operations, list | tuple) else [operations]:
        if isinstance(operation, NativeOp) and operation._name == "compose":
            yield from _flattened(vars(operation)["transforms"])
        elif isinstance(operation, type) and issubclass(operation, NativeOp | Conversion):
            raise ValueError(
                f"operations must hold instances; write {operation.__name__}(), with the brackets"
            )
        else:
            yield _checks.operation("each operation", operation)


def changes_columns_inside(operations: Any) -> bool:
    """Whether a RandomApply or RandomChoice joins columns, whose names its ops must then be told."""
    natives = [each for each in _flattened(operations) if isinstance(each, NativeOp)]
    held = [vars(each)["transforms"] for each in natives if each._name in ("random_apply", "random_choice")]
    return any(
        isinstance(op, NativeOp) and op._table["joins_columns"] for each in held for op in _flattened(each)
    )


def _needs_process(operation: Any) -> bool:
    """These libraries draw from generators that all threads share."""
    packages = {kind.__module__.partition(".")[0] for kind in type(operation).__mro__}
    return not packages.isdisjoint(("torchvision", "timm", "albumentations"))


def _call(
    callables: list[Callable[..., Any]],
    inputs: list[str] | None,
    outputs: list[str] | None,
    are_named: bool,
    workers: int | None,
    in_processes: bool | None,
) -> Node:
    is_apart = any(map(_needs_process, callables)) if in_processes is None else in_processes
    function = _maps.Map(callables, inputs or (), outputs if outputs and are_named else ()).run_on(
        workers, is_apart
    )
    return node(
        "call",
        function=function,
        columns=inputs,
        output_columns=outputs if outputs != inputs else None,
        geometry=_geometry.of(callables),
    )


def _steps(operations: Any) -> list[Step]:
    """Ops, each with whether MindSpore would have Pillow do it, and runs of callables."""
    steps: list[Step] = []
    in_pillow = False
    for operation in _flattened(operations):
        run = steps[-1] if steps and isinstance(steps[-1], list) else None
        if isinstance(operation, NativeOp):
            steps.append((operation, in_pillow))
            in_pillow = operation._gives_pillow(in_pillow)
        elif isinstance(operation, Conversion):
            in_pillow = operation.to_pillow
            if run:
                run.append(_first_to_pillow if in_pillow else _all_to_numpy)
        elif run:
            run.append(operation)
        else:
            steps.append([_first_to_pillow, operation] if in_pillow else [operation])
    return steps


def may_give_dict(operations: Any) -> bool:
    last = _steps(operations)[-1]
    if not isinstance(last, list) or _needs_process(last[-1]):
        return False
    from ._code import may_give_mapping  # Programs with no functions need not wait for it to load.

    return may_give_mapping(last[-1])


def stages(
    operations: Any,
    inputs: list[str] | None,
    outputs: list[str] | None = None,
    workers: int | None = None,
    in_processes: bool | None = None,
) -> list[Node]:
    """`inputs` may be None, for the first column, only if `outputs` is.

    If `in_processes` is None, each run of callables goes where it needs to.
    """
    result = []
    steps = _steps(operations)
    last_run = max((number for number, step in enumerate(steps) if isinstance(step, list)), default=-1)
    columns = inputs
    for number, step in enumerate(steps):
        if isinstance(step, tuple):
            result.append(step[0]._stage(columns, as_pillow=step[1]))
            columns = step[0]._columns_after(columns)
        else:
            reshaped_later = any(
                isinstance(later, tuple)
                and (later[0]._table["copy_suffix"] or later[0]._table["joins_columns"])
                for later in steps[number:]
            )
            is_last = number == last_run and not reshaped_later
            made = outputs or inputs if is_last else columns
            result.append(_call(step, columns, made, is_last and bool(outputs), workers, in_processes))
            columns = made
    if columns and outputs and columns != outputs:
        if len(columns) != len(outputs):
            raise RuntimeError(
                f"the operations give {len(columns)} columns, and output_columns names {len(outputs)}"
            )
        result.append(node("rename", input_columns=columns, output_columns=outputs))
    return result


def nested_stages(operations: Sequence[Any], columns: Sequence[str] | None = None) -> list[Node]:
    """One stage for each operation, as a combinator counts them."""
    if not operations:
        raise ValueError("transforms must hold at least one operation")
    each = [stages(operation, list(columns) if columns else None) for operation in operations]
    return [own[0] if len(own) == 1 else node("compose", stages=own) for own in each]


def run_natively(op: NativeOp, as_pillow: bool, values: Sequence[Any], seed: int) -> tuple[Any, ...]:
    arrays = [_arrays.to_array(value) for value in values]
    others = op._other_columns()
    names = [f"input {number}" for number in range(len(arrays) - len(others))] + others
    if not arrays or len(names) != len(arrays):
        raise TypeError(f"{type(op).__name__} takes {1 + len(others)} arrays, got {len(arrays)}")
    if op._table["needs_batch"] and len({array.shape[:1] for array in arrays}) > 1:
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise RuntimeError(f"{type(op).__name__} takes batches of one size, got the shapes {shapes}")
    batching = (
        [node("batch", batch_size=len(arrays[0]) if arrays[0].ndim else 1)]
        if op._table["needs_batch"]
        else []
    )
    rows = _rows.Rows(arrays if batching else [array[np.newaxis] for array in arrays])
    source = node("function_source", function=rows, columns=names, rows=len(arrays[0]) if batching else 1)
    opened = Opened(
        Job(
            {"source": source, "seed": seed, "on_error": "raise"},
            (*batching, op._stage(names, as_pillow)),
            is_eager=True,
        )
    )
    iterator = attempt(opened, lambda: opened.native.start(1, 1))
    try:
        columns = attempt(opened, lambda: iterator.next(-1))
    finally:
        iterator.close()
    return tuple(map(_arrays.to_numpy, columns or ()))


def run_now(op: NativeOp, values: Sequence[Any], seed: int) -> Any:
    seeds = itertools.count(seed)
    for operation in _flattened(op):
        as_pillow = bool(values) and is_pillow(values[0])
        if not isinstance(operation, NativeOp):
            values = _functions.as_tuple(operation(*values))
            continue
        if operation._table["random"] and getattr(_functions.this_call, "is_cached", False):
            raise _draws.DrawsBeforeCache(
                f"{type(operation).__name__} is random, so every epoch would get the first one's rows from "
                "the cache; move it after the cache"
            )
        values = run_natively(operation, as_pillow, values, next(seeds))
        if operation._gives_pillow(as_pillow and not (operation is op and op._name in _ONLY_ON_ARRAYS)):
            values = _first_to_pillow(*values)
    # As in MindSpore, whose scripts take [0] of it.
    if any(
        getattr(each, "to_pillow", getattr(each, "to_pil", False))
        for each in _flattened(op)
        if each is not op
    ):
        return list(values)
    return values[0] if len(values) == 1 else tuple(values)
