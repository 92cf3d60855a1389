"""The ways in which a pass's batches come about. Each has begun its work when it first yields, with None."""

from __future__ import annotations

import collections
import contextlib
import itertools
import threading
from collections.abc import Generator, Iterator

from .. import _draws
from .making import Made, Maker, Request
from .pool import Pool
from .stacking import Recycler

Requests = Iterator[tuple[Request, int]]  # Each with a checksum, which is passed along.
Feed = Generator[tuple[Made | Exception, int] | None, None, None]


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
