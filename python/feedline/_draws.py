"""The random generators that users' code draws from without being given one."""

from __future__ import annotations

import base64
import collections
import contextlib
import functools
import hashlib
import itertools
import json
import random
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

States = tuple[Any, ...]  # Of random, NumPy, and torch if it is loaded.

_MOST_OBJECTS = 4000
_MOST_ITEMS = 64  # Of one container: a longer one holds data, and not transforms.


class DrawsBeforeCache(RuntimeError):
    """No row is at fault, so `on_error` does not apply."""


def mix(*parts: Any) -> int:
    """A seed below 2**63 from numbers and text, the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little") >> 1


def _torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def save() -> States:
    generator = _torch_generator()
    return random.getstate(), np.random.get_state(), generator and generator.get_state()


def restore(states: States) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])
    if states[2] is not None:
        _torch_generator().set_state(states[2])


@contextlib.contextmanager
def set_aside() -> Iterator[None]:
    """Whatever is seeded or drawn inside leaves no trace."""
    states = save()
    try:
        yield
    finally:
        restore(states)


def _members(value: Any) -> list[Any]:
    kind = type(value)  # isinstance() would ask a proxy for its class, which may fail.
    if issubclass(kind, dict | list | tuple):
        return list(itertools.islice(dict.values(value) if issubclass(kind, dict) else value, _MOST_ITEMS))
    if kind is types.FunctionType:
        members = [value.__globals__.get(name) for name in value.__code__.co_names]
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # It is empty.
                members.append(cell.cell_contents)
        return [*members, value.__defaults__]
    if kind is types.MethodType:
        return [value.__self__, value.__func__]
    if issubclass(kind, functools.partial):
        return [value.func, value.args, value.keywords]
    if issubclass(kind, types.ModuleType | type) or not kind.__dictoffset__:
        return []
    inherited = (each for base in kind.__mro__[:2] for each in vars(base).values())
    return [*vars(value).values(), *inherited]


def _reachable(root: Any) -> Iterator[Any]:
    """The nearest objects first, without entering an Albumentations pipeline."""
    seen: dict[int, Any] = {}
    queue = collections.deque([root])
    while queue and len(seen) < _MOST_OBJECTS:
        value = queue.popleft()
        if id(value) not in seen and not issubclass(type(value), str | int | float | bytes | None):
            seen[id(value)] = value
            yield value
            if not _is_albumentations(value):
                queue.extend(_members(value))


def _is_albumentations(value: Any) -> bool:
    """Since version 1.4.21 each pipeline has generators of its own."""
    return "albumentations" in sys.modules and hasattr(type(value), "set_random_state")


def state_of(generator: Any) -> Any:
    """As plain JSON values. The modules `random` and `np.random` count as generators."""
    if hasattr(generator, "getstate"):
        version, words, gaussian = generator.getstate()
        return [version, list(words), gaussian]
    if hasattr(generator, "manual_seed"):
        return base64.b64encode(generator.get_state().numpy().data).decode()
    is_new = isinstance(generator, np.random.Generator)
    state = generator.bit_generator.state if is_new else generator.get_state(legacy=False)
    return json.loads(json.dumps(state, default=np.ndarray.tolist))


def set_state(generator: Any, state: Any) -> None:
    if hasattr(generator, "setstate"):
        generator.setstate((state[0], tuple(state[1]), state[2]))
    elif hasattr(generator, "manual_seed"):
        generator.set_state(
            sys.modules["torch"].from_numpy(np.frombuffer(base64.b64decode(state), np.uint8).copy())
        )
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        generator.set_state(state)


def seed_one(generator: Any, seed: int) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    elif hasattr(generator, "manual_seed"):
        generator.manual_seed(seed)
    else:
        generator.seed(seed & 0xFFFFFFFF)


class Draws:
    """Those of one function or dataset."""

    def __init__(self, code: Any) -> None:
        self._code = code
        self._pipelines = (
            list(filter(_is_albumentations, self._held)) if "albumentations" in sys.modules else []
        )
        self._copies: list[tuple[Any, int]] = []

    @functools.cached_property
    def _held(self) -> list[Any]:
        return list(_reachable(self._code))

    @functools.cached_property
    def _own_generators(self) -> list[Any]:
        kinds = (np.random.Generator, np.random.RandomState, random.Random, type(_torch_generator()))
        shared = (vars(random)["_inst"], vars(np.random.mtrand)["_rand"], _torch_generator())
        return [each for each in self._held if type(each) in kinds and each not in shared]

    def seed_copies(self) -> None:
        """In a worker, also seed the generators that the code holds, whose numbers every fork repeats."""
        self._copies = [(each, mix(state_of(each))) for each in self._own_generators]

    def seed(self, seed: int) -> None:
        # NumPy and torch would make the same stream of the same 32 bits.
        random.seed(seed)
        np.random.seed(seed >> 32 & 0xFFFFFFFF)
        if generator := _torch_generator():
            generator.manual_seed(seed)
        for generator, origin in self._copies:
            seed_one(generator, mix(origin, seed))
        if self._pipelines:
            generators = np.random.default_rng(seed), random.Random(seed + 1)
            for pipeline in self._pipelines:
                pipeline.set_random_state(*generators)

    def seeds_more(self) -> bool:
        """Than `random`, NumPy and torch."""
        return bool(self._pipelines or self._copies)

    def seed_and_watch(self, seed: int) -> None:
        self.seed(seed)
        self._next = random.random(), np.random.random()
        self.seed(seed)

    def has_drawn(self) -> bool:
        """From `random` or NumPy, since seed_and_watch(). It is quicker than mark(), but draws."""
        return self._next != (random.random(), np.random.random())

    def mark(self, with_own: bool = False) -> list[Any]:
        """It changes when anything is drawn. `with_own` adds the generators that the code holds."""
        generators = [_torch_generator(), *(self._own_generators if with_own else ())]
        generators += [each.py_random for each in self._pipelines]
        state: Any = np.random.get_state()
        return [random.getstate(), state[1].tobytes(), state[2:], *map(state_of, filter(None, generators))]

    @contextlib.contextmanager
    def forbidden(self, name: str) -> Iterator[None]:
        before = self.mark(with_own=True)
        yield
        if self.mark(with_own=True)[: len(before)] != before:
            raise DrawsBeforeCache(
                f"{name} draws random numbers, so every epoch would get the first one's from the cache; move "
                "its random steps after the cache, or leave the cache out"
            )
