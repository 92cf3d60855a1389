"""A progress bar, drawn only on a terminal."""

from __future__ import annotations

import sys
import time

WIDTH = 20


class Bar:
    def __init__(self, parts: int, items: int) -> None:
        self._parts, self._items = parts, items
        self._parts_done = self._items_done = 0
        self._started = time.monotonic()
        self._terminal = sys.stderr if sys.stderr and sys.stderr.isatty() else None
        self._draw()

    def add_part(self, items: int) -> None:
        self._parts_done += 1
        self._items_done += items
        self._draw()

    def _draw(self) -> None:
        share = self._items_done / max(self._items, 1)
        filled = "#" * int(share * WIDTH)
        line = f"writing [{filled:{WIDTH}}] {share:4.0%} {self._parts_done}/{self._parts} parts"
        if share > 0:
            minutes, seconds = divmod(int((time.monotonic() - self._started) * (1 - share) / share), 60)
            line += f", {minutes}:{seconds:02} left"
        # Wrapping is off while it is written, so that a narrow terminal still redraws one line.
        self._write(f"\r\033[?7l{line}\033[K\033[?7h")

    def erase(self) -> None:
        self._write("\r\033[K")

    def _write(self, text: str) -> None:
        if self._terminal:
            print(text, end="", file=self._terminal, flush=True)
