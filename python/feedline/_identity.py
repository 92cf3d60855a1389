"""A digest of all that a function or object can see, which decides whose rows the cache may serve it.

In doubt it tells two things apart: that costs a miss, where the other mistake serves the wrong rows.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import hashlib
import importlib
import io
import itertools
import marshal
import os
import stat
import sys
import time
import types
import warnings
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from . import _native
from ._code import is_machinery, library_in, row_methods, uses_of

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, type(...)})
_CONTAINERS = frozenset({tuple, list, dict, set, frozenset})
_ITEMS_AT_ONCE = 1024
_MOST_PLAIN_ITEMS = 1 << 16
_MOST_PLAIN_LEVELS = 6
_BYTES_AT_ONCE = 1 << 22
_LEAST_UNREAD_BYTES = 1 << 26
_COARSEST_TICK = 2.02  # Of a file system's clock, in seconds.

# What Python notes in a class, some of it only when first asked.
_BOOKKEEPING = {
    *("__module__", "__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__orig_bases__", "__parameters__"),
    *("__dataclass_fields__", "__dataclass_params__"),
}

# For each object whose state cannot be read: something that keeps its id() its own, and its number among the
# objects of its type that this process has met.
_strangers: dict[int, tuple[Any, int]] = {}
_stranger_counts: collections.defaultdict[str, Iterator[int]] = collections.defaultdict(itertools.count)
_SECRET = os.urandom(16)


def identity_of(value: Any, has_version: bool = False) -> str:
    """A hex digest, the same in every process and run.

    It covers the user's code with its constants, defaults, closures, globals and modules, the state of
    objects and the content of arrays. Installed libraries count by name and version. Of a file that is only
    named, it has only the name. An object whose state cannot be read ties it to this process, unless the user
    has given a version to stand for that.
    """
    return _Walk(has_version).finish(value)


def _name_for_stranger(value: Any, has_version: bool) -> tuple[Any, ...]:
    key, kind = id(value), f"{type(value).__module__}.{type(value).__qualname__}"
    if key not in _strangers:
        try:
            keeper = weakref.ref(value, lambda _: _strangers.pop(key, None))
        except TypeError:
            keeper = value
        _strangers[key] = (keeper, next(_stranger_counts[kind]))
        if has_version and _strangers[key][1] == 0:
            warnings.warn(
                f"cached code holds a {kind}, whose state cannot be read; change the cache's version "
                "whenever that object's settings change",
                RuntimeWarning,
                stacklevel=2,
            )
    return kind, _strangers[key][1], None if has_version else (_SECRET, os.getpid())


def _file_version(path: Any) -> tuple[Any, ...]:
    with contextlib.suppress(OSError, TypeError, ValueError):
        info = os.stat(path)
        if stat.S_ISREG(info.st_mode):
            return info.st_dev, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns
        return (os.fsencode(os.path.realpath(path)),)
    return ()


def _file_content(descriptor: int) -> tuple[Any, ...]:
    """Its times stand for it only where they prove something."""
    version, path = _file_version(descriptor), b"/proc/self/fd/%d" % descriptor
    if not stat.S_ISREG(os.fstat(descriptor).st_mode) or _native.file_is_at_rest(path):
        return version
    digest, offset = hashlib.sha256(), 0
    while piece := os.pread(descriptor, _BYTES_AT_ONCE, offset):
        digest.update(piece)
        offset += len(piece)
    return (digest.digest(),)


def _database_version(path: str) -> tuple[Any, ...]:
    """Opening the file to read it would end SQLite's locks, so this waits until its times do prove it."""
    version = _file_version(path)
    if len(version) > 1:
        tick = 0.02 if version[-1] % 10**9 else _COARSEST_TICK
        time.sleep(min(max(version[-1] / 10**9 + tick - time.time(), 0), tick))
    return version


def _place_in_file(array: np.ndarray[Any, Any]) -> tuple[Any, ...] | None:
    """Stands for the content of an array that is mapped for reading from a file at rest."""
    address = array.__array_interface__["data"][0]
    with contextlib.suppress(OSError), open("/proc/self/maps", "rb") as maps:
        for line in maps:
            span, access, offset, _, inode, *path = line.rstrip(b"\n").split(maxsplit=5)
            start, end = (int(each, 16) for each in span.split(b"-"))
            if start <= address < end and access == b"r--s" and path:
                version = _file_version(path[0])
                if version[1:2] == (int(inode),) and _native.file_is_at_rest(path[0]):
                    return version, int(offset, 16) + address - start, array.strides
    return None


def _opened_file(value: Any) -> tuple[Any, ...] | None:
    """What a handle reads. None for any other object."""
    packages = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    with contextlib.suppress(Exception):  # It is closed, or no handle after all.
        if isinstance(value, io.IOBase):
            is_written = not value.readable() or value is sys.stdin
            return () if is_written else _file_content(value.fileno()) or None
        if "h5py" in packages and value.file.driver != "core":
            with open(value.file.filename, "rb") as file:
                return (*_file_content(file.fileno()), value.name)
        if "sqlite3" in packages:
            files = [name for _, _, name in value.execute("pragma database_list")]
            return (
                tuple(_database_version(name + end) for name in files for end in ("", "-wal"))
                if all(files)
                else None
            )
        if packages & {"zipfile", "tarfile"}:
            return _file_content(value.fp.fileno() if "zipfile" in packages else value.fileobj.fileno())
        if type(value).__name__ == "Environment" and hasattr(value, "max_key_size"):  # LMDB's has no module.
            return _file_version(value.path()), value.info()["last_txnid"]
    return None


class _Walk:
    """Each kind of value is a generator of its parts, so that no depth is too great."""

    def __init__(self, has_version: bool) -> None:
        self._has_version = has_version
        self._digest = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}
        self._reads: set[str] = set()
        self._tallies: set[str] = set()
        self._if_read: list[tuple[str, Any]] = []  # These count only if some code reads their names.
        self._first_folders: set[str] = set()  # Of text, in case that it is a relative path.

    def finish(self, value: Any) -> str:
        self._add(value)
        while read := [entry for entry in self._if_read if entry[0] in self._reads]:
            self._if_read = [entry for entry in self._if_read if entry[0] not in self._reads]
            for entry in read:
                self._add(entry)
        if self._reads & {"environ", "getenv"}:
            self._add(sorted(item for item in os.environ.items() if item[0] in self._reads))
        with contextlib.suppress(OSError):
            if self._first_folders.intersection([".", "..", *os.listdir()]):
                self._add(os.getcwd())
        return self._digest.hexdigest()

    def _add(self, root: Any) -> None:
        stack: list[Iterator[Any]] = [iter((root,))]
        while stack:
            for value in stack[-1]:
                if type(value) in _ATOMS:
                    self._add_plain([value])
                elif id(value) in self._seen:
                    self._digest.update(b"@%d;" % self._seen[id(value)][0])
                else:
                    # Whether equal constants are one object is up to the compiler.
                    if type(value) not in (tuple, frozenset):
                        self._seen[id(value)] = (len(self._seen), value)
                    self._digest.update(b"(")
                    stack.append(self._guarded_parts(value))
                    break
            else:
                self._digest.update(b")")
                stack.pop()

    def _add_plain(self, items: list[Any]) -> bool:
        """At the speed of C, if they are only numbers, text and the built-in containers of those."""
        level = items
        for _ in range(_MOST_PLAIN_LEVELS):
            kinds = set(map(type, level))
            self._first_folders.update(
                each[:256].partition("/")[0] for each in level[:8] if type(each) is str
            )
            if kinds <= _ATOMS:
                self._digest.update(marshal.dumps(items, 2))  # Later versions tell which objects are shared.
                return True
            level = level if kinds <= _CONTAINERS else [each for each in level if type(each) not in _ATOMS]
            if not kinds <= _ATOMS | _CONTAINERS or sum(map(len, level)) > _MOST_PLAIN_ITEMS:
                break
            if not self._seen.keys().isdisjoint(map(id, level)):
                break
            level = gc.get_referents(*level)
        return False

    def _items(self, items: Iterable[Any]) -> Iterator[Any]:
        listed = list(items)
        for first in range(0, len(listed), _ITEMS_AT_ONCE):
            if not self._add_plain(some := listed[first : first + _ITEMS_AT_ONCE]):
                yield from some

    def _variables(self, variables: Iterable[tuple[str, Any]]) -> Iterator[Any]:
        for name, value in variables:
            if name in self._tallies:
                self._if_read.append((name, value))
            else:
                yield from (name, value)

    def _guarded_parts(self, value: Any) -> Iterator[Any]:
        try:
            yield from self._parts(value)
        except Exception:  # Looking at an object may run its code.
            yield _name_for_stranger(value, self._has_version)

    def _parts(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if kind in (list, tuple):
            yield kind.__name__
            yield from self._items(value)
        elif kind in (dict, types.MappingProxyType):
            yield "dict"
            yield from self._items(value.keys())
            yield from self._items(value.values())
        elif kind in (set, frozenset):
            yield "set"
            if not self._add_plain([value]):
                yield from sorted(value, key=self._order_in_set)
        elif kind is types.CodeType:
            yield value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames
            yield value.co_argcount, value.co_kwonlyargcount, value.co_freevars
            yield value.co_consts
        elif kind is types.FunctionType:
            yield from self._function(value)
        elif isinstance(value, type):
            yield from self._class(value)
        elif isinstance(value, types.ModuleType):
            yield library_in(value.__name__) and (library_in(value.__name__), value.__name__)
            if not library_in(value.__name__):
                self._if_read += sorted(vars(value).items(), key=lambda entry: entry[0])
                yield (
                    _file_version(value.__file__) if str(vars(value).get("__file__")).endswith(".so") else ()
                )
        else:
            yield kind
            yield from self._object(value)

    def _order_in_set(self, member: Any) -> str:
        walk = _Walk(self._has_version)
        walk._seen = dict(self._seen)
        return walk.finish(member)

    def _function(self, function: types.FunctionType) -> Iterator[Any]:
        code, library = function.__code__, library_in(function.__globals__.get("__name__"))
        if library:
            yield library, function.__globals__["__name__"], code.co_qualname, code.co_firstlineno
            if "<locals>" not in code.co_qualname:
                return
        else:
            uses = uses_of(code)
            self._reads |= uses.reads
            self._tallies |= uses.tallies
            yield code
            names = sorted(uses.globals & function.__globals__.keys())
            yield from self._variables((name, function.__globals__[name]) for name in names)
            for name in sorted(uses.imports):
                yield library_in(name) or _imported(name, function.__globals__.get("__package__"))
        yield function.__defaults__, function.__kwdefaults__
        yield from self._variables(vars(function).items())
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It has no value yet.
                yield from self._variables([(name, cell.cell_contents)])

    def _class(self, kind: type) -> Iterator[Any]:
        yield kind.__qualname__
        # A class that a library makes for the user, such as a dataclass, may bear the library's name.
        library = library_in(kind.__module__)
        is_made = (
            kind.__module__ in ("types", "abc") and kind not in vars(sys.modules[kind.__module__]).values()
        )
        if library and not is_made:
            yield library, kind.__module__
            return
        for uses in row_methods(kind):
            self._tallies |= uses.tallies | uses.tallied_attributes
        yield kind.__bases__
        yield from self._variables(item for item in vars(kind).items() if item[0] not in _BOOKKEEPING)

    def _array(self, array: np.ndarray[Any, Any]) -> Iterator[Any]:
        yield str(array.dtype) if array.dtype.kind == "V" else array.dtype.str, array.shape
        if array.dtype.hasobject:
            yield from self._items(array.reshape(-1).tolist())
        elif place := array.nbytes >= _LEAST_UNREAD_BYTES and _place_in_file(array):
            yield place
        else:
            yield from array.flat[:1].tolist() if array.dtype.kind == "U" else ()
            self._add_bytes(array)

    def _add_bytes(self, array: np.ndarray[Any, Any]) -> None:
        if array.nbytes <= _BYTES_AT_ONCE or array.ndim == 0:
            self._digest.update(array.tobytes())
        elif (rows := _BYTES_AT_ONCE * len(array) // array.nbytes) == 0:
            for index in range(len(array)):
                self._add_bytes(array[index, ...])
        else:
            for first in range(0, len(array), rows):
                self._add_bytes(array[first : first + rows])

    def _object(self, value: Any) -> Iterator[Any]:
        kind: Any = type(value)
        torch: Any = sys.modules.get("torch")
        if isinstance(value, np.ndarray | np.generic):
            yield from self._array(np.asarray(value))
            yield None if isinstance(value, np.memmap) else getattr(value, "__dict__", None)
        elif hasattr(torch, "Tensor") and isinstance(value, torch.Tensor) and value.layout == torch.strided:
            plain = value.detach().cpu()
            plain = plain.dequantize() if plain.is_quantized else plain.resolve_conj().resolve_neg()
            bits = {1: torch.uint8, 2: torch.int16}.get(plain.element_size(), plain.dtype)
            yield str(value.dtype), vars(value)
            yield from self._array(plain.view(bits).numpy())
        elif isinstance(value, types.MethodType | staticmethod | classmethod):
            yield getattr(value, "__self__", None), value.__func__
        elif isinstance(value, property):
            yield value.fget
        elif isinstance(value, types.GetSetDescriptorType | types.MemberDescriptorType):
            yield value.__name__
        elif isinstance(value, weakref.ref):
            yield value()
        elif kind.__name__ == "_lru_cache_wrapper":
            yield value.__wrapped__
        elif isinstance(value, os.PathLike) and library_in(kind.__module__):
            yield os.fspath(value)
        elif (file := _opened_file(value)) is not None:
            yield file
        elif not is_machinery(kind):
            yield from self._state(value)

    def _state(self, value: Any) -> Iterator[Any]:
        kind: Any = type(value)
        if _is_all_attributes(kind):
            yield from self._all_attributes(value)
            return
        with contextlib.suppress(TypeError, ValueError, BufferError):
            content = np.asarray(memoryview(value))
            yield getattr(value, "__dict__", None)
            yield from self._array(content)
            return
        try:
            recipe = value.__reduce_ex__(5)
        except Exception:
            if _is_all_attributes(kind, however_pickled=True):
                yield from self._all_attributes(value)
            else:
                yield _name_for_stranger(value, self._has_version), getattr(value, "__dict__", None)
            return
        if isinstance(recipe, str):  # The name of a global, such as a function written in C.
            module = getattr(value, "__module__", None)
            yield recipe, sys.modules.get(module) if isinstance(module, str) else None
        elif isinstance(value, set | frozenset):
            yield set(value), recipe[2:]
        else:
            yield from (list(part) if isinstance(part, Iterator) else part for part in recipe)
            # The user's __getstate__ may leave out what it can load again.
            yield None if library_in(kind.__module__) else getattr(value, "__dict__", None)

    def _all_attributes(self, value: Any) -> Iterator[Any]:
        kind: Any = type(value)
        state: Any = object.__getstate__(value)
        in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
        attributes = {**(in_dict or {}), **(in_slots or {})}
        # A handle that making a row opens is the same as none yet, since the rest says what it opens.
        lazy = {name for uses in row_methods(kind) for name in uses.assigned_attributes}
        kept = [
            (name, value)
            for name, value in attributes.items()
            if name not in lazy or (value is not None and _opened_file(value) is None)
        ]
        yield from self._items(kept) if library_in(kind.__module__) else self._variables(kept)


def _imported(name: str, package: str | None) -> Any:
    """A module of the user's that a function imports when it runs."""
    for candidate in (f".{name}", name) if package else (name,):
        with contextlib.suppress(Exception):
            return importlib.import_module(candidate, package)
    return None


@functools.lru_cache(256)
def _is_all_attributes(kind: type, however_pickled: bool = False) -> bool:
    """Whether no part of its state is kept in C, or needs a library's own way of pickling."""
    for base in kind.__mro__[:-1]:
        is_python = vars(base).keys() & {"__slots__", "__dict__"} or any(
            base.__basicsize__ == parent.__basicsize__ for parent in base.__bases__
        )
        pickles = vars(base).keys() & {"__getstate__", "__reduce__", "__reduce_ex__", "__new__"}
        if not is_python or (pickles and library_in(base.__module__) and not however_pickled):
            return False
    return True
