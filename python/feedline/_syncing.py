"""sync_wait(): rows that wait for the training loop."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from . import config
from ._arrays import Array
from ._functions import Function, Host


class Condition(Function):
    """The function of a `hooks` stage, which lets so many rows through for each release."""

    def __init__(self, name: str, rows: int, callback: Callable[[Any], None] | None) -> None:
        self.name, self.rows, self._callback = f"sync_wait {name}", rows, callback
        self.changed = threading.Condition()
        self.released = 0  # Beyond the first `rows`.

    def release(self, rows: int | None, data: Any) -> None:
        with self.changed:
            if self._callback:
                self._callback(data)
            self.released += self.rows if rows is None else rows
            self.changed.notify_all()

    def host(self, name: str, passes: int, failures: dict[int, BaseException]) -> Host:
        return _ConditionHost(self, name, failures)


class _ConditionHost(Host):
    blames_row = False

    def __init__(self, condition: Condition, name: str, failures: dict[int, BaseException]) -> None:
        super().__init__(name, failures)
        self._condition = condition
        self._passed = condition.released
        self._is_open = False

    def compute(self, inputs: list[Array], epoch: int, index: int, seed: int) -> Sequence[Any]:
        condition = self._condition
        if not inputs:  # The epoch's end.
            return ()
        with condition.changed:
            if not condition.changed.wait_for(self._may_pass, config.get_callback_timeout()):
                warnings.warn(
                    f"{condition.name}: sync_update() has not been called for "
                    f"{config.get_callback_timeout()} s, so rows wait for it no more",
                    RuntimeWarning,
                    stacklevel=1,
                )
                self._is_open = True
            self._passed += 1
        return ()

    def _may_pass(self) -> bool:
        return self._is_open or self._passed < self._condition.rows + self._condition.released

    def close(self) -> None:
        with self._condition.changed:
            self._is_open = True
            self._condition.changed.notify_all()
        super().close()
