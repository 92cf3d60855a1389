"""The ways in which a pass's batches come about. Each has begun its work when it first yields, with None."""

from __future__ import annotations

import collections
import concurrent.futures
import contextlib
import itertools
import threading
from collections.abc import Generator, Iterator
from typing import Any

import torch
from torch.utils.data._utils.pin_memory import pin_memory

from .. import _draws
from .._lowering import Lowered
from ._making import Made, Maker, Request, cache_counts
from ._pool import Pool
from ._stacking import Recycler

Requests = Iterator[tuple[Request, int]]  # Each with a checksum, which is passed along.
Feed = Generator[tuple[Made | Exception, int] | None, None, None]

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


def _stream(seed: int, passes: int = 0) -> Requests:
    return ((Request([], [seed, passes], number), 0) for number in itertools.count())


def in_trainer(maker: Maker, requests: Requests, base_seed: int) -> Feed:
    # A loader on another thread is seldom in the training loop, which then goes on drawing.
    maker.may_seed = threading.current_thread() is threading.main_thread()
    maker.start(is_worker=False)
    recycler = Recycler()
    yield None
    stream: _draws.States | None = None  # An iterable dataset's, between its batches.
    for request, checksum in _stream(base_seed) if maker.is_iterable else requests:
        maker.may_seed &= threading.current_thread() is threading.main_thread()
        made: Made | Exception | None
        with _draws.set_aside() if maker.may_seed else contextlib.nullcontext():
            if stream and maker.may_seed:
                _draws.restore(stream)
            try:
                made = maker.make(request, recycler.allocate)
            except Exception as error:
                made = error
            stream = _draws.save() if maker.is_iterable else None
        if made is None:
            return
        yield made, checksum


def in_workers(pool: Pool, requests: Requests | None, base_seed: int, passes: int, is_kept: bool) -> Feed:
    """Workers take turns, as under torch's DataLoader. Without `requests`, each reads the dataset itself."""
    sources = [requests or _stream(base_seed + number, passes * is_kept) for number in range(pool.count)]
    turns: collections.deque[tuple[int, int]] = collections.deque()

    def ask(number: int) -> None:
        for request, checksum in itertools.islice(sources[number], 1):
            pool.send(number, request)
            turns.append((number, checksum))

    pool.user = this_pass = object()
    try:
        pool.drain()
        for number in list(range(pool.count)) * pool.batches_ahead:
            ask(number)
        yield None
        while turns:
            if pool.user is not this_pass:
                raise RuntimeError("a later pass has taken the persistent workers; use one pass at a time")
            number, checksum = turns.popleft()
            made = pool.receive(number)
            if made is not None:
                ask(number)
                yield made, checksum
                del made  # Its slot is free sooner.
    except GeneratorExit:
        raise
    except BaseException:
        is_kept &= pool.user is not this_pass  # A worker may be stuck, or a message half sent.
        raise
    finally:
        if not is_kept:
            pool.close()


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
