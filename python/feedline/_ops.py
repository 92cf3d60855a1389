"""Ops as classes, made from the library's parameter tables."""

from __future__ import annotations

import json
import os
import random
import re
from collections.abc import Callable
from enum import Enum
from functools import cache
from types import ModuleType
from typing import Any, Self

import numpy as np

from . import _checks, _functions, _job, _native
from ._mapping import NativeOp, nested_stages, run_now

Table = dict[str, Any]

# These are methods of a dataset.
NOT_CLASSES = {"call", "filter", "project", "rename", "nest"}


@cache
def tables() -> dict[str, Table]:
    return {
        table["name"]: table
        for table in json.loads(_native.describe_ops())["ops"]
        if table["kind"] == "op" and table["name"] not in NOT_CLASSES
    }


def tables_of(module: str) -> list[Table]:
    """Those of `transforms` or of `vision`."""
    return [table for table in tables().values() if table["general"] == module.endswith("transforms")]


def class_name(name: str) -> str:
    return "HWC2CHW" if name == "hwc2chw" else name.title().replace("_", "").replace("Iou", "IoU")


def argument_name(parameter: Table) -> str:
    return "transforms" if parameter["type"] == "stages" else str(parameter["name"])


def arguments_of(table: Table) -> list[Table]:
    """Which columns an op works on is map()'s to say."""
    return [parameter for parameter in table["parameters"] if parameter["name"] not in ("column", "columns")]


def type_names() -> list[str]:
    return list(tables()["type_cast"]["parameters"][0]["choices"])


def kind_of(parameter: Table) -> str:
    return "data type" if parameter.get("choices") == type_names() else str(parameter["type"])


def type_name(name: str, value: Any) -> str:
    """A type as NumPy, MindSpore, PyTorch or JAX has it, or by name."""
    if isinstance(value, str):
        return np.dtype(value).name if value in ("int", "float") else value
    try:
        text = (
            np.dtype(value).name
            if isinstance(value, type | np.dtype)
            else str(value).removeprefix("torch.").lower()
        )
    except TypeError:
        text = ""
    text = "string" if text in ("str", "bytes") else text
    if text not in type_names() or isinstance(value, bool):
        raise TypeError(f"{name} must be a data type such as np.int32 or mindspore.int32, got {value!r}")
    return text


def _text(name: str, value: Any) -> str:
    if isinstance(value, np.generic | np.ndarray):
        value = value.item()
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    if not isinstance(value, str | int | float):
        raise TypeError(f"{name} must be a number or text, got {value!r}")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _choice(name: str, value: Any) -> str:
    return (value.name if isinstance(value, Enum) else _checks.of_type(name, value, str)).lower()


def _views(name: str, views: Any) -> dict[str, Any]:
    forms = {
        key: view if isinstance(view, dict) else {"transforms": view}
        for key, view in _checks.of_type(name, views, dict).items()
    }
    return {
        key: {"stages": nested_stages(view["transforms"]), "count": view.get("count", 1)}
        for key, view in forms.items()
    }


_SCALARS: dict[str, Callable[[str, Any], Any]] = {
    "bool": _checks.flag,
    "int": _checks.whole,
    "float": _checks.number,
    "text": _text,
    "path": _text,
    "choice": _choice,
    "data type": type_name,
    "mapping": _views,
}


def _convert(kind: str, name: str, value: Any) -> Any:
    if kind == "stages":
        return nested_stages(
            [_checks.function(f"each of {name}", each) for each in _checks.of_type(name, value, list)]
        )
    if kind.endswith(" list") and (isinstance(value, list | tuple | range) or np.ndim(value) > 0):
        return [_convert(kind, name, item) for item in value]
    return _SCALARS[kind.removesuffix(" list")](name, value)


class Op(NativeOp):
    """A step that the library runs. Give it to `map`, or call it on arrays."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        arguments = {argument_name(each): each for each in arguments_of(self._table)}
        title = type(self).__name__
        if len(args) > len(arguments):
            raise TypeError(f"{title} takes at most {len(arguments)} arguments, got {len(args)}")
        given = dict(zip(arguments, args, strict=False))
        for name, value in kwargs.items():
            if name not in arguments or name in given:
                raise TypeError(
                    f"{title} got {name!r} twice"
                    if name in given
                    else f"{title} has no argument {name!r}; it takes {', '.join(arguments) or 'none'}"
                )
            given[name] = value
        kinds = [each["type"] for each in arguments.values()]
        if (
            list(map(type, args[:2])) == [int, int]
            and kinds[0] == "int list"
            and kinds[1] in ("choice", "bool")
        ):
            raise TypeError(f"{title} takes a height and a width as one size; write {title}({args[:2]})")
        self._parameters = {}
        for name, parameter in arguments.items():
            value = given.get(name)
            setattr(self, name, parameter["default"] if value is None else value)
            if value is not None:
                self._parameters[parameter["name"]] = _convert(kind_of(parameter), name, value)
            elif parameter["required"]:
                raise TypeError(f"{title} is missing a required argument: {name!r}")
        self._name_pillow_filters(arguments)
        try:
            _job.checked(_job.node(self._name, **self._parameters))
        except ValueError as error:
            # With no argument to be wrong, it lacks one of several that would each do.
            raise (error if given else TypeError(str(error))) from None

    @property
    def _table(self) -> Table:
        return tables()[self._name]

    def _name_pillow_filters(self, arguments: dict[str, Table]) -> None:
        if self._parameters.get("interpolation") == "pilcubic" and "antialias" in arguments:
            self._parameters.update(interpolation="cubic", antialias=True)
        if self._parameters.get("interpolation") == "antialias" and "antialias" in arguments:
            self._parameters["interpolation"] = "lanczos"

    def __call__(self, *arrays: Any) -> Any:
        """Random ops draw from `random`, or inside a dataset's function from the row's own seed."""
        seeds = getattr(_functions.this_call, "seeds", None)
        return run_now(self, arrays, next(seeds) if seeds else random.getrandbits(62))

    def device(self, device_target: str = "CPU") -> Self:
        """Has no effect: where MindSpore would use Ascend's image unit, feedline uses the CPU."""
        if _checks.of_type("device_target", device_target, str) not in ("CPU", "Ascend"):
            raise ValueError(f"device_target must be 'CPU' or 'Ascend', got {device_target!r}")
        return self

    def __repr__(self) -> str:
        shown = [
            argument_name(each) for each in arguments_of(self._table) if each["name"] in self._parameters
        ]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


def documentation(table: Table) -> str:
    arguments = [f"    {argument_name(each)}: {each['help']}" for each in arguments_of(table)]
    return "\n".join([table["summary"], *(["", "Args:", *arguments] if arguments else [])])


class _Signature:
    """Made only when help() or an editor asks, since `inspect` is slow to import."""

    def __get__(self, instance: Any, owner: type[Op]) -> Any:
        from inspect import Parameter, Signature

        if instance is not None or owner.__init__ is not Op.__init__:
            return None
        return Signature(
            [
                Parameter(
                    argument_name(each),
                    Parameter.POSITIONAL_OR_KEYWORD,
                    default=Parameter.empty if each["required"] else each["default"],
                )
                for each in arguments_of(tables()[owner._name])
            ]
        )


@cache
def class_of(name: str) -> Any:
    """As its table describes it."""
    table = tables()[name]
    body = {
        "_name": name,
        "__module__": f"{__package__}.{'transforms' if table['general'] else 'vision'}",
        "__doc__": documentation(table),
        "__signature__": _Signature(),
    }
    return type(class_name(name), (Op,), body)


@cache
def members(module: str, written: ModuleType) -> dict[str, Any]:
    """What a module of ops holds.

    Reading the tables would be a third of the import, so it waits for first use.
    """
    made = {class_name(table["name"]): class_of(table["name"]) for table in tables_of(module)}
    made |= {name: getattr(written, name) for name in written.__all__}
    return {**made, "__all__": sorted(made)}


def member(module: str, written: ModuleType, name: str) -> Any:
    is_probe = name.startswith("_") and name != "__all__"
    if is_probe or name not in members(module, written):
        advice = "" if is_probe else _advice_on(name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}{advice}")
    return members(module, written)[name]


def _advice_on(name: str) -> str:
    """torchvision has in `transforms` what is in `vision` here, and names some ops differently."""
    import difflib

    known = {
        class_name(table["name"]): module
        for module in ("vision", "transforms")
        for table in tables_of(module)
    }
    words = set(re.findall("[A-Z][a-z]{3,}", name)) - {"Random"}
    near = difflib.get_close_matches(name, known, 1, 0.8) or [
        each for each in known if any(word in each for word in words)
    ]
    return f"; did you mean {' or '.join(f'{known[each]}.{each}' for each in near)}?" if near else ""
