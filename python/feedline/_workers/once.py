"""One call in a worker process."""

from __future__ import annotations

import os
import pickle
import socket
from collections.abc import Callable
from typing import TypeVar

from .. import _pickling
from . import exceptions
from .messages import DONE, EXITED, FAILED, REPLY, cause_of_death
from .template import Template

T = TypeVar("T")


def run_once(work: Callable[[], T]) -> T:
    def answer(number: int, connection: socket.socket, memory: int) -> None:
        try:
            kind, result = DONE, _pickling.dumps(work())
        except Exception as error:
            kind, result = FAILED, exceptions.pack(error)
        connection.sendall(REPLY.pack(kind, 0, len(result)) + result)

    template = Template(answer)
    try:
        connection, memory = template.start(0)
        os.close(memory)
        with connection, connection.makefile("rb") as replies:
            kind, exit_code, size = (
                REPLY.unpack(head) if (head := replies.read(REPLY.size)) else (EXITED, None, 0)
            )
            result = replies.read(size)
    finally:
        template.close()
    if kind == EXITED:
        raise RuntimeError(f"a worker process died on the first row ({cause_of_death(exit_code)})")
    if kind == FAILED:
        raise exceptions.unpack(result)
    value: T = pickle.loads(result)
    return value
