"""What PyTorch's and JAX's loaders share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from . import _checks
from ._consuming import Consumable
from ._native import Column
from ._passes import Pass
from ._runner import Runner, State
from ._structures import Form


class Loader:
    """A dataset's loop, length and state, with an engine's arrays."""

    def __init__(self, data: Consumable, as_dict: bool | None) -> None:
        self._data = data
        self._form = data._form
        if as_dict is not None:
            self._form = Form.DICT if _checks.flag("as_dict", as_dict) else Form.NAMED

    def _column(self, name: str, column: Column) -> Any:
        raise NotImplementedError

    def _batch(self, columns: tuple[Column, ...], runner: Runner) -> Any:
        names = runner.native.names
        return self._packed(names, map(self._column, names, columns))

    def _packed(self, names: Sequence[str], values: Iterable[Any]) -> Any:
        return self._form.packed(names, values)

    def __iter__(self) -> Iterator[Any]:
        return Pass(self._data._passes, self._data._job, self._batch)

    def __len__(self) -> int:
        return len(self._data)

    def set_epoch(self, epoch: int) -> None:
        self._data.set_epoch(epoch)

    def state_dict(self) -> State:
        return self._data.state_dict()

    def load_state_dict(self, state: State) -> None:
        self._data.load_state_dict(state)

    def stats(self) -> dict[str, Any]:
        return self._data.stats()

    @property
    def classes(self) -> list[str]:
        return self._data.classes
