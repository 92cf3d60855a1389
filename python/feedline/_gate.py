"""Seeding code that runs in the trainer's own process.

It shares `random`, NumPy's and torch's generators with the training loop. So code that draws from them runs
only while the loop waits for a batch, and the loop gets its own states back. Code that has been seen to draw
nothing is let go, and works ahead.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from . import _draws
from ._functions import Host, Seeding

# The call may be waiting for the loop itself, as a generator that reads from a queue does.
_LONGEST_WAIT = 10.0


class Gate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._guests: list[_Guest] = []
        self._inside: _Guest | None = None
        self._is_open = False
        self.has_given_up = ""  # The name of a function that drew, and whose call did not end.

    def admit(self, host: Host, is_seeded: bool) -> None:
        """A host that is not seeded only keeps out of the way while the others are watched."""
        host.seeding = guest = _Guest(self, host, is_seeded)
        self._guests.append(guest)

    def reset(self) -> None:
        for guest in self._guests:
            guest.is_free = guest.has_run = False
            guest.stream = None

    def free_all(self) -> None:
        with self._changed:
            for guest in self._guests:
                guest.is_free = True
            self._inside = None
            self._changed.notify_all()

    def opened(self) -> contextlib.AbstractContextManager[None]:
        if all(guest.is_free for guest in self._guests):
            return contextlib.nullcontext()
        # A caller on another thread is seldom the training loop, which then goes on drawing.
        if threading.current_thread() is not threading.main_thread():
            self.free_all()
            return contextlib.nullcontext()
        return self._opened()

    @contextlib.contextmanager
    def _opened(self) -> Iterator[None]:
        with _draws.set_aside():
            with self._changed:
                self._is_open = True
                self._changed.notify_all()
            try:
                yield
            except KeyboardInterrupt:
                self.free_all()
                raise
            finally:
                self._close()

    def _close(self) -> None:
        with self._changed:
            self._is_open = False
            for guest in self._guests:
                guest.is_free |= guest.has_run and not guest.has_drawn
            inside = self._inside
            if inside and not self._changed.wait_for(
                lambda: inside.is_free or not self._inside, _LONGEST_WAIT
            ):
                self.has_given_up = inside.name if inside.has_drawn else ""
                inside.is_free = True
            self._inside = None
            self._changed.notify_all()

    def enter(self, guest: _Guest) -> bool:
        """False if the guest is free."""
        with self._changed:
            self._changed.wait_for(lambda: guest.is_free or (self._is_open and not self._inside))
            if not guest.is_free:
                self._inside = guest
            return not guest.is_free

    def leave(self, guest: _Guest) -> None:
        with self._changed:
            guest.has_run = True
            if self._inside is guest:
                self._inside = None
            self._changed.notify_all()


class _Guest(Seeding):
    def __init__(self, gate: Gate, host: Host, is_seeded: bool) -> None:
        super().__init__(host)
        self._gate = gate
        self._is_seeded = is_seeded
        self.is_free = self.has_run = self.has_drawn = False
        self.stream: _draws.States | None = None  # A generator's, between its rows.

    @contextlib.contextmanager
    def __call__(self, epoch: int, index: int, seed: int) -> Iterator[None]:
        if self.is_free or not self._gate.enter(self):
            yield
            return
        try:
            if not self.seed(epoch, index, seed) and self.stream:
                _draws.restore(self.stream)
            before = self.draws.mark() if self._is_seeded and not self.has_drawn else None
            try:
                with self.checked():
                    yield
            except _draws.DrawsBeforeCache:
                if not self.is_free:  # Otherwise the loop has gone on, and the draws may be its own.
                    raise
            self.has_drawn |= before is not None and not self.is_free and self.draws.mark() != before
            self.stream = _draws.save() if self.is_sequence else None
        finally:
            self._gate.leave(self)
