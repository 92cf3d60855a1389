"""The feeds that only torch's loader has; see _loader_parts/feeds.py."""

from __future__ import annotations

import collections
import concurrent.futures
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data._utils.pin_memory import pin_memory

from .._loader_parts.feeds import Feed, Requests
from .._loader_parts.making import Made, Request
from .._lowering import Lowered
from ._making import cache_counts

# The library gets this much of the order at a time, so that a sampler may be endless, or follow the training.
_WINDOW_BATCHES = 64


def natively(lowered: Lowered, requests: Requests) -> Feed:
    def start() -> tuple[list[tuple[Request, int]], Iterator[Any]]:
        window = list(itertools.islice(requests, _WINDOW_BATCHES))
        lists = [each.indices for each, _ in window], [each.keys for each, _ in window]
        return window, lowered.batches(*lists, 0) if window else iter(())

    counts = cache_counts(lowered)
    window, batches = start()
    yield None
    while window:
        request, checksum = window.pop(0)
        made: Made | Exception
        try:
            made = Made(next(batches), len(request.indices), cache_counts(lowered, counts))
            counts = cache_counts(lowered)
        except Exception as error:
            made = error
        if not window:
            window, batches = start()
        yield made, checksum


def pinned(feed: Feed) -> Feed:
    """A thread copies the next batch while the loop uses this one."""

    def pin(made: Made | Exception) -> Made | Exception:
        return made._replace(batch=pin_memory(made.batch)) if isinstance(made, Made) else made

    device = torch.cuda.current_device()
    with concurrent.futures.ThreadPoolExecutor(1, "feedline-pin", torch.cuda.set_device, (device,)) as thread:
        yield next(feed)
        ahead: collections.deque[tuple[concurrent.futures.Future[Made | Exception], int]] = (
            collections.deque()
        )
        for item in itertools.chain(feed, [None]):
            if item:
                ahead.append((thread.submit(pin, item[0]), item[1]))
            while len(ahead) > bool(item):
                yield ahead[0][0].result(), ahead.popleft()[1]
