"""A worker's exception, raised again in the trainer with its type and traceback."""

from __future__ import annotations

import ast
import contextlib
import pickle
import traceback
import types
from typing import Any

from .._pickling import find_class

_MOST_CAUSES = 8


def _copy_or_text(value: Any) -> Any:
    try:
        pickle.loads(pickle.dumps(value))
    except Exception:
        return repr(value)
    return value


def _pickled(error: BaseException) -> bytes:
    """Empty unless pickle gives the same again. Some classes can be made in no other way."""
    with contextlib.suppress(Exception):
        copy = pickle.loads(whole := pickle.dumps(error))
        if type(copy) is type(error) and str(copy) == str(error):
            return whole
    return b""


def _parts(error: BaseException, depth: int) -> tuple[Any, ...]:
    # A class goes by its address, which a fork keeps, so a local or a notebook's one is found too.
    kinds = [(id(kind), kind.__module__, kind.__qualname__) for kind in type(error).__mro__]
    frames = [
        (frame.f_code.co_filename, frame.f_code.co_name, line or 1)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    # The built-in classes keep some members outside __dict__.
    names = [*vars(error), *filter(lambda name: hasattr(error, name), ("errno", "strerror", "filename"))]
    members = {
        name: _copy_or_text(getattr(error, name)) for name in names if getattr(error, name) is not None
    }
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    arguments = tuple(map(_copy_or_text, error.args))
    causes = cause and depth and _parts(cause, depth - 1)
    return _pickled(error), kinds, arguments, members, str(error), frames, causes


def pack(error: BaseException) -> bytes:
    return pickle.dumps(_parts(error, _MOST_CAUSES))


def _class_among(kinds: list[tuple[int, str, str]]) -> type:
    """The most derived one that this process knows too."""
    found = (find_class(BaseException, module, name, address) for address, module, name in kinds)
    return next((kind for kind in found if kind is not None), RuntimeError)


def _traceback_of(frames: list[tuple[str, str, int]]) -> types.TracebackType | None:
    """A frame cannot be made but by running code, so each is a line that raises, placed in that file."""
    result = None
    for file, name, line in reversed(frames):
        tree = ast.parse("raise LookupError")
        for node in ast.walk(tree):  # With no columns, or the wrong part of the user's line would be marked.
            if isinstance(node, ast.stmt | ast.expr):
                node.col_offset = node.end_col_offset = -1
        code = compile(tree, file, "exec").replace(co_name=name, co_firstlineno=line)
        try:
            exec(code, {})
        except LookupError as error:
            inner = error.__traceback__ and error.__traceback__.tb_next
            assert inner
            result = types.TracebackType(result, inner.tb_frame, inner.tb_lasti, line)
    return result


def _made(whole: bytes, kinds: list[tuple[int, str, str]], arguments: tuple[Any, ...]) -> Any:
    with contextlib.suppress(Exception):
        return pickle.loads(whole)
    kind = _class_among(kinds)
    # A user's __init__ often takes other arguments than it hands on, so it is left out.
    built_in = next(each for each in kind.__mro__ if each.__module__ == "builtins")
    error = built_in.__new__(kind, *arguments)
    built_in.__init__(error, *arguments)  # type: ignore[misc]
    return error


def _rebuilt(parts: tuple[Any, ...]) -> BaseException:
    whole, kinds, arguments, members, text, frames, cause = parts
    try:
        error = _made(whole, kinds, arguments)
        for name, value in members.items():
            setattr(error, name, value)
        if str(error) != text:
            error.add_note(text)
    except Exception:
        error = RuntimeError(f"{kinds[0][2]}: {text}")
    error.__cause__ = _rebuilt(cause) if cause else None
    result: BaseException = error.with_traceback(_traceback_of(frames))
    return result


def unpack(packed: bytes) -> BaseException:
    return _rebuilt(pickle.loads(packed))
