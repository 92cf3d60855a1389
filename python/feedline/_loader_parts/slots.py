"""Batches from a worker to the trainer, through shared memory that is used again.

A worker writes a batch into one of its slots, each a memfd. The trainer's large tensors point into the slot,
which is free again once they are gone. A few bytes that both map, the board, say which slots are free.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import pickle
import weakref
from typing import Any

import numpy as np

from .. import _pickling
from .._arrays import Array
from .._workers.messages import new_memory

FREE, WRITTEN, LENT, RETIRED = range(4)

MOST_LENT = 4  # Of one worker's slots. A loop that keeps its batches gets copies.
SMALLEST_SHARED = 64 << 10  # Anything smaller is copied, so that keeping the labels keeps no slot.
_ALIGNMENT = 64
_NUMBER_BYTES = 8

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]

_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


os.register_at_fork(before=_count_fork)


def _map(descriptor: int) -> Any:
    """The whole file. Python's mmap would hold a descriptor for as long as a batch is kept."""
    size = os.fstat(descriptor).st_size
    address = _libc.mmap(None, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, descriptor, 0)
    if address == ctypes.c_void_p(-1).value:
        raise OSError(ctypes.get_errno(), f"cannot map {size:,} bytes for a batch")
    memory = (ctypes.c_ubyte * size).from_address(address)
    weakref.finalize(memory, _libc.munmap, address, size).atexit = False
    return memory


class Board:
    def __init__(self, descriptor: int, batches_ahead: int) -> None:
        # Each fork may retire the lent slots, but the worker takes those first.
        os.ftruncate(descriptor, _NUMBER_BYTES + batches_ahead + MOST_LENT + 1)
        whole = memoryview(_map(descriptor)).cast("B")
        os.close(descriptor)
        self.row = whole[:_NUMBER_BYTES].cast("q")  # The one that the worker is at, within its batch.
        self.slots = whole[_NUMBER_BYTES:]


class Slot:
    """The worker's side."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.descriptor = new_memory(b"feedline-batch")
        self.has_grown = False  # Since the trainer was last sent the descriptor.
        self.used = 0
        self._mappings: list[Array] = []  # The last is whole. This batch may have arrays in the others.

    def clear(self) -> None:
        self.used = 0
        del self._mappings[:-1]

    def allocate(self, size: int) -> Array:
        start = -(-self.used // _ALIGNMENT) * _ALIGNMENT
        self.used = start + size
        if not self._mappings or self.used > len(self._mappings[-1]):
            os.ftruncate(self.descriptor, 2 << self.used.bit_length())  # Pages cost nothing until written.
            self._mappings.append(np.frombuffer(_map(self.descriptor), np.uint8))
            self.has_grown = True
        return self._mappings[-1][start : self.used]

    def _place(self, data: Array) -> int:
        """Its offset. It is copied unless it was made here."""
        for mapping in self._mappings:
            if 0 <= (offset := data.ctypes.data - mapping.ctypes.data) < len(mapping):
                return int(offset)
        self.allocate(len(data))[:] = data
        return self.used - len(data)

    def write(self, value: Any) -> None:
        spans = []

        def is_in_band(buffer: pickle.PickleBuffer) -> bool:
            data = np.frombuffer(buffer.raw(), np.uint8)
            if len(data) >= SMALLEST_SHARED:
                spans.append((self._place(data), len(data)))
            return len(data) < SMALLEST_SHARED

        body = _pickling.dumps(value, is_in_band)
        tail = pickle.dumps((body, spans))
        tail += len(tail).to_bytes(_NUMBER_BYTES)
        self.allocate(len(tail))[:] = np.frombuffer(tail, np.uint8)


class Writer:
    def __init__(self, board: Board) -> None:
        self._states = board.slots
        self._slots: dict[int, Slot] = {}

    def take(self) -> Slot:
        """The first that can be used, so that few ever are."""
        number = next(number for number, state in enumerate(self._states) if state in (FREE, RETIRED))
        if self._states[number] == RETIRED:
            os.close(self._slots.pop(number).descriptor)
        self._states[number] = WRITTEN
        if number not in self._slots:
            self._slots[number] = Slot(number)
        self._slots[number].clear()
        return self._slots[number]


def _give_back(states: memoryview, number: int, process: int, forks: int) -> None:
    # A child that was forked meanwhile has the batch too, and must go on seeing it as it was.
    if os.getpid() == process:
        states[number] = FREE if forks == _forks else RETIRED


class Reader:
    """The trainer's side."""

    def __init__(self, board: Board) -> None:
        self._states = board.slots
        self._mappings: dict[int, Any] = {}

    def map(self, number: int, descriptor: int) -> None:
        try:
            self._mappings[number] = _map(descriptor)
        finally:
            os.close(descriptor)

    def discard(self, number: int) -> None:
        self._states[number] = FREE

    def read(self, number: int, size: int) -> Any:
        whole = np.frombuffer(self._mappings[number], np.uint8, size)
        tail = int.from_bytes(whole[-_NUMBER_BYTES:].tobytes())
        body, spans = pickle.loads(whole[-_NUMBER_BYTES - tail : -_NUMBER_BYTES].data)
        buffers = [whole[start : start + length] for start, length in spans]
        if spans and self._states.tolist().count(LENT) < MOST_LENT:
            self._states[number] = LENT
            weakref.finalize(whole, _give_back, self._states, number, os.getpid(), _forks).atexit = False
        else:
            buffers = [buffer.copy() for buffer in buffers]
            self.discard(number)
        return pickle.loads(body, buffers=buffers)
