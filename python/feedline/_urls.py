"""Paths that may be URLs."""

from __future__ import annotations

import io
import json
import os
import re
from typing import BinaryIO

from . import _checks, _native

_LARGEST_DOCUMENT = 64 << 20


def public(path: str) -> str:
    """Without a signed URL's query, or a password."""
    return _native.public_name(os.fsencode(path))


def public_json(text: str) -> str:
    """The same for each URL in JSON."""

    def replace(found: re.Match[str]) -> str:
        return json.dumps(public(json.loads(found[0])), ensure_ascii=False) if "://" in found[0] else found[0]

    return re.sub(r'"(?:[^"\\]|\\.)*"', replace, text) if "://" in text else text


def opened(path: str) -> BinaryIO:
    """A job or a schema."""
    if not _checks.is_url(path):
        return open(path, "rb")
    try:
        return io.BytesIO(_native.load_file(os.fsencode(path), _LARGEST_DOCUMENT))
    except RuntimeError as error:
        raise ValueError(str(error)) from None
