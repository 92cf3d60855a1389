"""What a worker's socket carries to the trainer. python/extension/workers.c has the same layout."""

from __future__ import annotations

import ctypes
import os
import signal
import struct

_libc = ctypes.CDLL(None, use_errno=True)
_MFD_CLOEXEC = 1

REPLY = struct.Struct("=iiq")  # Its kind, a number, and a size in the shared memory.
DONE, FAILED, ENDED, EXITED, OPENS = range(5)  # EXITED is the template's, and its number the exit code.


def new_memory(name: bytes) -> int:
    """An empty memfd. conda's Python is built without os.memfd_create()."""
    descriptor: int = _libc.memfd_create(name, _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def cause_of_death(exit_code: int | None) -> str:
    if exit_code is None:
        return "it vanished"
    if exit_code >= 0:
        return f"it exited with status {exit_code}"
    advice = ", which is how the kernel ends a process that runs out of memory" * (
        exit_code == -signal.SIGKILL
    )
    return f"signal {-exit_code}: {signal.strsignal(-exit_code)}{advice}"
