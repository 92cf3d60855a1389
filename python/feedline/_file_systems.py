"""fsspec's file systems, for the schemes that the library has no store for. Its threads call these."""

from __future__ import annotations

import contextlib
import datetime
import os
import posixpath
import re
import uuid
from collections.abc import Callable
from typing import Any

from . import _native

Entry = tuple[bytes, int, str | None]  # fl_file_facts

# fl_status
_OK, _TIMEOUT, _ERR_JOB, _ERR_IO, _ERR_DATA = 0, 2, -1, -3, -2

_BUILT_IN = ("s3", "gs", "hf", "http", "https")
# What file systems call the things that change with a file's bytes.
_CHECKSUMS = ("ETag", "etag", "generation", "blob_id", "sha", "md5", "checksum")
_TIMES = ("mtime", "LastModified", "last_modified", "updated", "modified", "modify", "created")

_added: dict[str, Any] = {}
_calls: list[None] = []  # One for each in progress.


class _NoFileSystem(Exception):
    pass


def add_file_system(scheme: str, file_system: Any) -> None:
    """From now on, SCHEME://PATH is PATH in this fsspec file system.

    Only one that needs options, or lies inside another, has to be added. fsspec finds the rest by their URLs.
    """
    if not re.fullmatch("[a-z][a-z0-9+.-]*", scheme) or scheme in _BUILT_IN:
        raise ValueError(
            f"a scheme is a word in lower case other than {', '.join(_BUILT_IN)}; got {scheme!r}"
        )
    _added[scheme] = file_system


def is_calling() -> bool:
    return bool(_calls)


def _locate(url: str) -> tuple[Any, str]:
    scheme, _, path = url.partition("://")
    if (added := _added.get(scheme.lower())) is not None:
        return added, path
    try:
        import fsspec

        fsspec.get_filesystem_class(scheme)
    except (ImportError, ValueError) as error:
        advice = "install fsspec" if getattr(error, "name", "") == "fsspec" else str(error)
        raise _NoFileSystem(f"there is no store for '{scheme}://'; {advice}") from None
    file_system, path = fsspec.core.url_to_fs(url)
    return file_system, path


def _text(value: Any) -> str:
    """A file system may give one time as a number in a listing, and as a datetime elsewhere."""
    value = value.timestamp() if isinstance(value, datetime.datetime) else value
    return f"{value:.6f}" if isinstance(value, float) else str(value).replace('"', "")


def _entry(info: dict[str, Any]) -> Entry:
    name = os.fsencode(posixpath.basename(info["name"].rstrip("/")))
    if info["type"] == "directory":
        return name, -1, None
    return (
        name,
        int(info["size"]),
        next((_text(info[key]) for key in _CHECKSUMS + _TIMES if info.get(key)), None),
    )


def _describe(file_system: Any, path: str) -> list[Entry]:
    for stale in (path, posixpath.dirname(path)):
        file_system.invalidate_cache(stale)
    return [_entry(file_system.info(path))]


def _describe_if_there(file_system: Any, path: str) -> list[Entry]:
    """Another process may have removed it since it was listed."""
    try:
        return _describe(file_system, path)
    except FileNotFoundError:
        return []


def _list(file_system: Any, path: str) -> list[Entry]:
    path = path.rstrip("/") or path
    file_system.invalidate_cache(path)
    infos = [info for info in file_system.ls(path, detail=True) if info["name"].strip("/") != path.strip("/")]
    # Each read is checked against its file's description, with which the listing must therefore agree.
    sample = next((info for info in infos if info["type"] == "file"), None)
    agrees = sample is None or [_entry(sample)] == _describe_if_there(file_system, sample["name"])
    return [
        entry
        for info in infos
        for entry in (
            [_entry(info)]
            if info["type"] == "directory" or (agrees and not info.get("islink"))
            else _describe_if_there(file_system, info["name"]) or [_entry(info)]
        )
    ]


def _read(file_system: Any, path: str, offset: int, size: int) -> bytes:
    return bytes(file_system.cat_file(path, start=offset, end=offset + size))


def _renames(file_system: Any) -> bool:
    """fsspec's own mv() copies, and takes names for patterns. An object store needs no other."""
    while hasattr(file_system, "fs"):  # As DirFileSystem wraps one.
        file_system = file_system.fs
    return not (
        getattr(file_system, "async_impl", False) or file_system.mv.__qualname__.startswith("Abstract")
    )


def _write(file_system: Any, path: str, content: bytes) -> None:
    folder = posixpath.dirname(path)
    draft = posixpath.join(folder, f".feedline-{uuid.uuid4().hex}") if _renames(file_system) else path
    # A rank that tidies up may remove the folder while it is still empty.
    for attempts_left in reversed(range(3)):
        try:
            file_system.makedirs(folder, exist_ok=True)
            file_system.pipe_file(draft, content)
            if draft != path:
                file_system.mv(draft, path)
            return
        except Exception as error:
            if draft != path:
                with contextlib.suppress(Exception):
                    file_system.rm_file(draft)
            if not attempts_left or not isinstance(error, FileNotFoundError | FileExistsError):
                raise


def _remove(file_system: Any, path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        file_system.rm_file(path)


def _remove_folder(file_system: Any, path: str) -> None:
    file_system.invalidate_cache(path)
    with contextlib.suppress(OSError):
        if not file_system.ls(path):
            file_system.rmdir(path.rstrip("/"))


_VERBS: dict[str, Callable[..., Any]] = {
    "describe": _describe,
    "list": _list,
    "read": _read,
    "write": _write,
    "remove": _remove,
    "remove_folder": _remove_folder,
}


def _failure(error: Exception) -> tuple[int, str]:
    """Only a missing file is a bad row, so that skipping those hides no outage."""
    if isinstance(error, _NoFileSystem):
        return _ERR_JOB, str(error)
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return _ERR_DATA, "there is no such file"
    code = getattr(error, "status", None) or getattr(error, "status_code", None)
    will_pass = isinstance(error, ConnectionError | TimeoutError) or code in (408, 429, 500, 502, 503, 504)
    return _TIMEOUT if will_pass else _ERR_IO, f"{type(error).__name__}: {error}"


def _serve(verb: str, url: bytes, *arguments: Any) -> tuple[int, Any]:
    _calls.append(None)
    verb = "remove_folder" if verb == "remove" and url.endswith(b"/") else verb
    try:
        return _OK, _VERBS[verb](*_locate(os.fsdecode(url)), *arguments)
    except Exception as error:
        status, message = _failure(error)
        return status, message.replace("\0", " ").encode(errors="replace")
    finally:
        _calls.pop()


_native.set_file_system(_serve)
os.register_at_fork(after_in_child=_calls.clear)
