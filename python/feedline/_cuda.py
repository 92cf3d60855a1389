"""Copies to a GPU that overlap the caller's work: through pinned blocks, on a stream of their own."""

from __future__ import annotations

import collections
import itertools
from functools import cache
from typing import Any, NamedTuple

import torch

from ._ahead import AHEAD

BLOCKS = AHEAD + 1
ALIGNMENT = 64


class Flight(NamedTuple):
    values: list[Any]  # Tensors on the device, and text as it came.
    copied: Any  # An event.


@cache
def _side_stream(device: torch.device) -> Any:
    """One for good, since PyTorch reuses device memory only on the stream that allocated it."""
    return torch.cuda.Stream(device)


class Feed:
    """For one pass."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._used: collections.deque[tuple[torch.Tensor, Any]] = collections.deque()  # Blocks, with events.

    def _block(self, size: int) -> torch.Tensor:
        if len(self._used) == BLOCKS:
            block, copied = self._used.popleft()
            copied.synchronize()
            if len(block) >= size:
                return block
        return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)

    def send(self, values: list[Any]) -> Flight:
        """Start the copy. Each column gets its own device memory, so keeping one does not keep the rest."""
        if self._device.index is None:
            # Not sooner, since a loader may be made before torch.cuda.set_device() is called.
            self._device = torch.device(self._device.type, torch.cuda.current_device())
        sizes = [value.nbytes if isinstance(value, torch.Tensor) else 0 for value in values]
        starts = [0, *itertools.accumulate(-(-size // ALIGNMENT) * ALIGNMENT for size in sizes)]
        stream = _side_stream(self._device)
        sent = []
        # Pinning opens a context on the current GPU. And what is made in inference mode could be neither
        # refilled nor trained on, should the caller have left that mode by then.
        with torch.cuda.device(self._device), torch.cuda.stream(stream), torch.inference_mode(False):
            block = self._block(starts[-1])
            for value, start, size in zip(values, starts, sizes, strict=False):
                if isinstance(value, torch.Tensor):
                    pinned = block[start : start + size].view(value.dtype).view(value.shape).copy_(value)
                    value = pinned.to(self._device, non_blocking=True)
                sent.append(value)
        copied = stream.record_event()
        self._used.append((block, copied))
        return Flight(sent, copied)

    def receive(self, flight: Flight) -> list[Any]:
        """The values, for the caller's current stream. That stream waits for the copy; the host does not."""
        stream = torch.cuda.current_stream(self._device)
        stream.wait_event(flight.copied)
        for value in flight.values:
            if isinstance(value, torch.Tensor):
                # Or a later copy could be given its memory while kernels that read it are still queued.
                value.record_stream(stream)
        return flight.values
