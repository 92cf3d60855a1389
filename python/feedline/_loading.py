"""A written job as a dataset."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from . import _checks, _urls
from ._dataset import Dataset
from ._job import File, Job
from ._listed import with_snapshots
from ._stream import StreamDataset


def _as_json(value: Any) -> str:
    return json.dumps(
        value,
        ensure_ascii=False,
        default=lambda other: os.fspath(other) if isinstance(other, os.PathLike) else other.tolist(),
    )


def _override(value: Any) -> bytes:
    """Text is taken as `--set` takes it."""
    return os.fsencode(value) if isinstance(value, str | os.PathLike) else _as_json(value).encode()


def _read(file: File) -> dict[str, Any]:
    try:
        document: dict[str, Any] = json.loads(file.open().to_json())
    except RuntimeError as error:
        raise ValueError(str(error)) from None
    return document


def load(
    job: str | os.PathLike[str] | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> Dataset:
    """A job file, or a dict of the same form, as a dataset.

    `overrides` are dotted keys with values, as for `feedline run --set`. The job's `output` is left out, so
    that reading it writes nothing; use save().
    """
    changes = [(key, _override(value)) for key, value in (overrides or {}).items()]
    file = None
    if isinstance(job, Mapping):
        document = _read(File("", _as_json(dict(job)), changes, {}))
    else:
        path = os.fspath(job)
        if not _checks.is_url(path) and not os.path.exists(path):
            raise FileNotFoundError(f"there is no job file {path!r}")
        if os.path.isdir(path):
            raise ValueError(f"{path!r} is a folder, and not a job file; ImageFolderDataset reads a folder")
        document = _read(File(path, None, changes, {}))
        with _urls.opened(path) as opened:
            file = File(path, opened.read().decode(), changes, document)
    head = {key: value for key, value in document.items() if key not in ("stages", "output")}
    head["source"] = with_snapshots(head["source"])
    kind = StreamDataset if "stream" in document["source"] else Dataset
    return kind(Job(head, tuple(document.get("stages", ())), file))
