"""make_stubs.py vision|transforms: print that module's type stub. The built package must be importable."""

import importlib
import sys
import textwrap
from typing import Any

from feedline import _ops

SCALARS = {
    "bool": "bool",
    "int": "int",
    "float": "float",
    "text": "str | float",
    "path": "str | PathLike[str]",
}
OTHERS = {"stages": "list[Callable[..., Any]]", "mapping": "dict[str, Any]"}
ENUMS = {
    "interpolation": "Inter",
    "resample": "Inter",
    "padding_mode": "Border",
    "policy": "AutoAugmentPolicy",
    "image_batch_format": "ImageBatchFormat",
}
HEADER = """# Made from the parameter tables by scripts/make_stubs.py; `make generated` runs it.
# ruff: noqa: F401, I001
# fmt: off
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

from . import {module} as transforms
from ._ops import Op
"""


def annotation(parameter: dict[str, Any]) -> str:
    kind, name = parameter["type"], parameter["name"]
    if kind == "choice":
        return (
            f"{ENUMS[name]} | str"
            if name in ENUMS
            else "Any"
            if _ops.kind_of(parameter) == "data type"
            else "str"
        )
    if kind.endswith(" list"):
        item = SCALARS[kind.removesuffix(" list")]
        return f"{item} | Sequence[{'Any' if name == 'pad_width' else item}]"
    return OTHERS.get(kind) or SCALARS[kind]


def argument(parameter: dict[str, Any]) -> str:
    declared = f"{_ops.argument_name(parameter)}: {annotation(parameter)}"
    default = parameter["default"]
    if parameter["required"]:
        return declared
    written = repr(default).replace("'", '"')
    return f"{declared} | None = None" if default is None else f"{declared} = {written}"


def class_stub(table: dict[str, Any]) -> str:
    lines = [
        wrapped
        for line in _ops.documentation(table).splitlines()
        for wrapped in textwrap.wrap(line, 100, subsequent_indent=" " * 8 * line.startswith(" ")) or [""]
    ]
    arguments = "".join(f"    {each},\n" for each in ["self", *map(argument, _ops.arguments_of(table))])
    body = '"""' + "\n".join(lines) + f'\n"""\n\ndef __init__(\n{arguments}) -> None: ...\n'
    return f"class {_ops.class_name(table['name'])}(Op):\n{textwrap.indent(body, '    ')}"


def main() -> None:
    module = sys.argv[1]
    written = importlib.import_module(f"feedline._{module}").__all__
    print(HEADER.format(module=module), end="")
    print(*(f"from ._{module} import {name} as {name}" for name in written), sep="\n")
    for table in _ops.tables_of(module):
        if _ops.class_name(table["name"]) not in written:
            print(f"\n{class_stub(table)}", end="")


if __name__ == "__main__":
    main()
