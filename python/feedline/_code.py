"""What can be told of Python code without running it: whose it is, and which names it uses."""

from __future__ import annotations

import contextlib
import dis
import functools
import importlib.util
import inspect
import itertools
import json
import os
import re
import sys
from collections.abc import Mapping
from types import CodeType, FunctionType
from typing import Any, NamedTuple

_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD")
_READS = (*_LOADS, "LOAD_SUPER_ATTR", "LOAD_CONST", "IMPORT_FROM")
_NO_EFFECT = ("RESUME", "NOP", "PUSH_NULL", "EXTENDED_ARG", "COPY", "COPY_FREE_VARS", "MAKE_CELL")
_MAKES_MAPPING = re.compile(r"(?i)dict$|tokenizer|^loads$")
_MOST_CALLS_FOLLOWED = 3
_ENTRY_POINTS = ("__getitem__", "__getitems__", "__call__", "forward")

# Modules whose objects hold nothing that a row may depend on.
_MACHINERY = (
    *(
        "_thread",
        "threading",
        "_queue",
        "queue",
        "logging",
        "concurrent.futures",
        "multiprocessing.heap",
        "multiprocessing.synchronize",
    ),
    *("_abc", "_multiprocessing", "random", "numpy.random", "tqdm"),
)


@functools.cache
def library_of(package: str) -> str | None:
    """Tells an installed package from its other releases. None for the user's own code."""
    file = getattr(sys.modules.get(package), "__file__", None) or os.__file__
    if package in sys.stdlib_module_names and file.startswith(os.path.dirname(os.__file__)):
        return f"{package} {sys.version}"
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):  # As for a script or a notebook.
        return None
    places = [spec.origin] if spec and spec.origin else spec and spec.submodule_search_locations or []
    place = next(iter(places), "")
    is_installed = package == __package__ or {"site-packages", "dist-packages"} & set(place.split("/"))
    if package == "__main__" or not is_installed or not os.path.exists(place):
        return None
    from importlib import metadata

    # A package may be installed again, changed, under the same version.
    version = next((each.version for each in metadata.distributions(name=package)), "")
    return f"{package} {version} {os.stat(place).st_mtime_ns}"


def library_in(module: Any) -> str | None:
    return library_of(module.partition(".")[0]) if isinstance(module, str) and module else None


@functools.lru_cache(256)
def is_machinery(kind: type) -> bool:
    return any(f"{kind.__module__}.".startswith(f"{module}.") for module in _MACHINERY)


class Uses(NamedTuple):
    """The names in some code and the code nested in it."""

    globals: set[str]
    reads: set[str]  # Variables, attributes, and text, which getattr() may take for one.
    tallies: set[str]  # Variables that it adds to, as `calls += 1` and `seen.append(index)` do.
    tallied_attributes: set[str]
    assigned_attributes: set[str]
    imports: set[str]
    instructions: set[str]


def _tallied(line: list[dis.Instruction]) -> list[dis.Instruction]:
    """The loads that find what this line adds to, if it is such a statement."""
    start = 1 if line[0].opname.startswith("LOAD_FAST") else 0
    chain = line[start : start + 1] if start == 0 and line[0].opname in _LOADS else []
    chain += itertools.takewhile(lambda each: each.opname in _LOADS[3:], line[start + len(chain) :])
    ending = [each.opname for each in line if not each.opname.startswith(("JUMP", "RETURN", "LOAD_CONST"))]
    if not chain or not ending:
        return []
    if chain[-1].argval in ("append", "add") and ending[-1] == "POP_TOP":
        # A line that only begins a longer statement has no call to end it.
        return chain[:-1] if "CALL" in ending and not any("JUMP_IF" in name for name in ending) else []
    is_sum = any(each.argrepr == "+=" for each in line[-6:]) and ending[-1].startswith("STORE_")
    return chain if is_sum and not any("JUMP_IF" in name or "STORE_FAST" in name for name in ending) else []


@functools.lru_cache(4096)
def uses_of(code: CodeType) -> Uses:
    uses = Uses(*(set() for _ in Uses._fields))
    steps = (each for each in dis.get_instructions(code) if each.opname not in _NO_EFFECT)
    for _, group in itertools.groupby(steps, lambda each: each.positions and each.positions.lineno):
        line = list(group)
        chain = _tallied(line)
        is_attribute = bool(chain) and chain[0] is not line[0]
        (uses.tallied_attributes if is_attribute else uses.tallies).update(each.argval for each in chain)
        for each in line:
            uses.instructions.add(each.opname)
            if each.opname in _LOADS[:2]:
                uses.globals.add(each.argval)
            if each.opname == "STORE_ATTR":
                uses.assigned_attributes.add(each.argval)
            elif each.opname == "IMPORT_NAME":
                uses.imports.add(each.argval)
            elif each.opname in _READS and isinstance(each.argval, str) and each not in chain:
                uses.reads.add(each.argval)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            for ours, theirs in zip(uses, uses_of(inner), strict=True):
                ours.update(theirs)
    return uses


@functools.lru_cache(256)
def row_methods(kind: type) -> list[Uses]:
    """Of the user's methods that making a row may call."""
    found, names = [], list(_ENTRY_POINTS)
    for name in names:
        for base in kind.__mro__:
            member = vars(base).get(name)
            member = member.fget if isinstance(member, property) else member
            if isinstance(member, FunctionType) and not library_in(base.__module__):
                found.append(uses_of(member.__code__))
                names += found[-1].reads.difference(names)
    return found


def may_give_mapping(function: Any, depth: int = 0) -> bool:
    """Whether it is worth calling to find out: it makes a dict or uses a tokenizer, or calls what does."""
    function = getattr(function, "func", function)
    owner = getattr(function, "__self__", function)
    kind = owner if isinstance(owner, type) else type(owner)
    is_made = isinstance(function, type) and issubclass(function, Mapping)
    if (
        is_made
        or function is json.loads
        or any(base.__module__.startswith("transformers.") for base in kind.__mro__)
    ):
        return True
    function = inspect.unwrap(getattr(function, "__func__", function)) if callable(function) else None
    if function and not isinstance(function, FunctionType | type):
        function = getattr(kind, "forward", kind.__call__)
    if (
        not isinstance(function, FunctionType)
        or library_in(function.__module__)
        or depth > _MOST_CALLS_FOLLOWED
    ):
        return False
    uses = uses_of(function.__code__)
    builds = (
        uses.instructions & {"BUILD_MAP", "BUILD_CONST_KEY_MAP"} and "DICT_MERGE" not in uses.instructions
    )
    if builds or any(map(_MAKES_MAPPING.search, uses.reads)):
        return True
    reached = [function.__globals__.get(name) for name in uses.globals]
    reached += (inspect.getattr_static(owner, name, None) for name in uses.reads)
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It has no value yet.
            reached.append(cell.cell_contents)
    return any(may_give_mapping(each, depth + 1) for each in reached if callable(each))
