"""Noticing, for each row that is made, whether what a cached function sees is still what it was.

An identity takes too long for that. So the places nearest to the function are compared with what they held,
and the identity is taken again only when one of them differs. Of large arrays and lists only a sample is
compared, so the identity is also taken now and then, and when the rows stop coming.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import operator
import sys
import time
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from ._code import is_machinery, library_in, uses_of

_MOST_PLACES = 1024
_MOST_ITEMS = 128  # Of a longer container, only the length and a sample are watched.
_MOST_BYTES = 1 << 14
_MOST_SAMPLED = 16  # Arrays and lists.
_SAMPLED_ELEMENTS, _SAMPLED_ITEMS = 64, 8
_SAMPLE = "a sample"  # In a key. No variable has this name.
_LEAST_PAUSE = 1.0  # Seconds between two identities in one pass,
_PAUSE_FOR_EACH_SECOND = 50  # and for each second that the last one took.

_Key = tuple[int, Any]  # An object, and the name of a variable in it or None for its content.
_Reader = Callable[[], Any]


def _content(value: Any) -> bytes:
    return memoryview(value).tobytes()


def _as_array(value: Any) -> np.ndarray[Any, Any]:
    return np.asarray(value if isinstance(value, np.ndarray) else memoryview(value))


def _elements(value: Any, places: np.ndarray[Any, Any]) -> bytes:
    return _as_array(value).flat[places].tobytes()


def _spread(count: int, length: int) -> np.ndarray[Any, Any]:
    """Not at even steps, which could all fall into one column."""
    return (np.arange(1, count + 1) * 0.6180339887 % 1 * length).astype(np.intp)


class Pace:
    """Lets a costly check take a fiftieth of the time."""

    def __init__(self, seconds: float) -> None:
        """It has just taken that long."""
        self._wait_after(seconds)

    def _wait_after(self, seconds: float) -> None:
        self._due = time.monotonic() + max(_LEAST_PAUSE, seconds * _PAUSE_FOR_EACH_SECOND)

    def run_if_due(self, check: Callable[[], None]) -> None:
        if (began := time.monotonic()) >= self._due:
            check()
            self._wait_after(time.monotonic() - began)


class _Places:
    """Readers and what they gave. Both lists are compared at the speed of C."""

    def __init__(self, same: Callable[[Any, Any], bool]) -> None:
        self._same = same
        self.keys: list[_Key] = []
        self.readers: list[_Reader] = []
        self.values: list[Any] = []

    def hold(self) -> bool:
        try:
            return all(map(self._same, map(operator.call, self.readers), self.values))
        except Exception:
            return False

    def differing(self) -> Iterator[_Key]:
        for key, read, value in zip(self.keys, self.readers, self.values, strict=True):
            with contextlib.suppress(Exception):
                if self._same(read(), value):
                    continue
            yield key


class _Survey:
    """The nearest places first."""

    def __init__(self, root: Any, left_out: set[_Key]) -> None:
        self.references, self.measures = _Places(operator.is_), _Places(operator.eq)
        self._left_out = left_out
        self._sampled = 0
        self._queue = collections.deque([root])
        self._seen: dict[int, Any] = {}  # It also keeps each id() its object's own.
        while self._queue and len(self.references.keys) + len(self.measures.keys) < _MOST_PLACES:
            value = self._queue.popleft()
            if id(value) not in self._seen and not issubclass(type(value), str | int | float | bytes | None):
                self._seen[id(value)] = value
                with contextlib.suppress(Exception):  # Looking at an object may run its code.
                    self._visit(value)

    def _add(self, places: _Places, key: _Key, read: _Reader) -> Any:
        if key in self._left_out:
            return None
        value = read()
        places.keys.append(key)
        places.readers.append(read)
        places.values.append(value)
        return value

    def _follow(self, key: _Key, read: _Reader) -> None:
        self._queue.append(self._add(self.references, key, read))

    def _variables(self, owner: Any, variables: Mapping[str, Any], names: Iterable[str]) -> None:
        for name in list(names):
            self._follow((id(owner), name), partial(variables.get, name))

    def _may_sample(self) -> bool:
        self._sampled += 1
        return self._sampled <= _MOST_SAMPLED

    def differing(self) -> set[_Key]:
        return {*self.references.differing(), *self.measures.differing()}

    def _container(self, value: Any) -> None:
        key = id(value), None
        self._add(self.measures, key, partial(len, value))
        if len(value) > _MOST_ITEMS:
            if isinstance(value, list) and self._may_sample():
                for place in _spread(_SAMPLED_ITEMS, len(value)).tolist():
                    self._add(self.references, (id(value), _SAMPLE), partial(list.__getitem__, value, place))
            return
        if isinstance(value, set):
            self._add(self.measures, key, partial(frozenset, value))
        else:
            read = partial(dict.get, value) if isinstance(value, dict) else value.__getitem__
            for place in list(value) if isinstance(value, dict) else range(len(value)):
                self._follow(key, partial(read, place))

    def _function(self, function: types.FunctionType) -> None:
        if not library_in(function.__globals__.get("__name__")):
            names = sorted(uses_of(function.__code__).globals & function.__globals__.keys())
            self._variables(function.__globals__, function.__globals__, names)
        self._queue += function.__defaults__, function.__kwdefaults__
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # It has no value yet.
                self._follow((id(cell), None), partial(getattr, cell, "cell_contents"))

    def _object(self, value: Any) -> None:
        torch: Any = sys.modules.get("torch")
        if hasattr(torch, "Tensor") and isinstance(value, torch.Tensor):
            self._add(self.measures, (id(value), "_version"), partial(getattr, value, "_version"))
            self._queue.append(value.detach().numpy())
        with contextlib.suppress(TypeError, ValueError, BufferError):
            if memoryview(value).nbytes <= _MOST_BYTES:
                self._add(self.measures, (id(value), None), partial(_content, value))
            elif self._may_sample():
                places = _spread(_SAMPLED_ELEMENTS, _as_array(value).size)
                self._add(self.measures, (id(value), _SAMPLE), partial(_elements, value, places))
        if isinstance(value, list | dict | set):
            self._container(value)
        if type(value).__dictoffset__:
            self._add(self.measures, (id(value), "__dict__"), partial(len, vars(value)))
            self._variables(value, vars(value), vars(value))
        for base in type(value).__mro__:
            for name, member in vars(base).items() if "__slots__" in vars(base) else ():
                if isinstance(member, types.MemberDescriptorType):
                    self._follow((id(value), name), partial(getattr, value, name, None))
        self._queue.append(type(value))

    def _visit(self, value: Any) -> None:
        kind: Any = type(value)
        if isinstance(value, tuple | frozenset):
            self._queue += value if len(value) <= _MOST_ITEMS else ()
        elif isinstance(value, types.FunctionType):
            self._function(value)
        elif isinstance(value, types.MethodType | staticmethod | classmethod):
            self._queue += getattr(value, "__self__", None), value.__func__
        elif isinstance(value, property):
            self._queue.append(value.fget)
        elif isinstance(value, functools.partial):
            self._queue += value.func, value.args, value.keywords
        elif isinstance(value, type | types.ModuleType):
            if not library_in(value.__module__ if isinstance(value, type) else value.__name__):
                self._variables(value, vars(value), vars(value))
                self._queue += getattr(value, "__bases__", ())
        elif not is_machinery(kind):
            self._object(value)


class Watch:
    def __init__(self, root: Any, is_same: Callable[[], bool]) -> None:
        """`is_same` compares the identity with the one that the rows are stored under."""
        self._root, self._is_same = root, is_same
        self._own: set[_Key] | None = None  # What the code changes itself, such as a count or a memo.
        self._survey = _Survey(root, set())
        self.has_changed = False
        self.may_be_late = False  # A sample has shown it, so other items may have changed long before.
        self._changes_itself = False

    def check(self) -> bool:
        """Whether it has changed by now. That stays so."""
        survey = self._survey
        if not self.has_changed and not (survey.references.hold() and survey.measures.hold()):
            is_sampled = any(name == _SAMPLE for _, name in survey.differing())
            survey = _Survey(self._root, self._own or set())
            if not self._is_same():
                self.may_be_late |= is_sampled
                self.has_changed = True
            self._survey = survey
        return self.has_changed

    def check_after_call(self) -> bool:
        """The loop waits for the first call, so what changes during that one is the code's own doing."""
        if self._own is None:
            self._own = self._survey.differing()
            if self._own:
                self._survey = _Survey(self._root, self._own)
                self._changes_itself = not self._is_same()
        return self.check()

    def has_missed_a_change(self) -> bool:
        """One too deep to be watched, so that later rows may have been stored. It takes an identity."""
        if self.check():
            return self.may_be_late
        return not (self._changes_itself or self._is_same())
