"""Which epoch a dataset's next pass gives.

Each pass takes a new one, as with DataLoader. The exception is one look at a first item, which a rank may
take alone and still stay in step with the others.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import json
import sys
from types import FrameType
from typing import Any, NamedTuple

from ._job import Job, has_shard, name_of

now = itertools.count().__next__  # Orders the events that epochs depend on.


_PICKERS = ("split", "take", "skip", "shard", "sampler", "project")


class Look(NamedTuple):
    """A pass that has so far given only its first item."""

    time: int
    is_free: bool


@dataclasses.dataclass
class Clock:
    epoch: int = 0  # Of the next pass, unless `look` has used it.
    look: Look | None = None
    repeated_look: Look | None = None  # The latest whose epoch another pass has given again.
    allows_looks: bool = True
    is_restored: bool = False  # From a state, which every rank loads.
    chosen_at: int = -1  # By set_epoch(), perhaps on a dataset that this one was made from.

    def epoch_for(self, made_at: int) -> int:
        """For a pass made at that time. One made before the look runs beside it, as in zip(data, data)."""
        return self.epoch + (self.look is not None and (not self.look.is_free or made_at < self.look.time))

    def note_first_item(self, epoch: int, is_whole_epoch: bool) -> None:
        is_free = self.look is None and self.allows_looks and not is_whole_epoch
        if self.look and epoch == self.epoch:
            self.repeated_look = self.look
        self.epoch, self.look = epoch, Look(now(), is_free)

    def note_pass(self, epoch: int, look: Look | None) -> None:
        """The pass that took `look` has gone on."""
        # It was taken for a peek, and another pass has given its epoch again. This loop holds two at once.
        if look and look.is_free and self.repeated_look is look:
            self.allows_looks = False
        if epoch >= self.epoch:
            self.epoch, self.look = epoch + 1, None


class Keys:
    """What a dataset is known by. Each is found once, since a job may hold long lists."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @functools.cached_property
    def pipeline(self) -> int:
        return _hash([self.job.nested(), self.job.helpers is not None])

    @functools.cached_property
    def rows(self) -> int:
        """Its steps, with the arguments that pick rows or columns: a loop over parts is none over epochs."""
        steps = (self.job.head["source"], *self.job.stages)
        return _hash([step if name_of(step).endswith(_PICKERS) else name_of(step) for step in steps])


class Family:
    """The datasets made from one source. A loop may make its dataset anew in each epoch, as in
    `for batch in data.batch(4)`, and each must go on where the last one stopped.

    Others must stay apart, or a rank that evaluates alone would fall out of step. A loop is known by the
    place in the program where it makes them.
    """

    def __init__(self) -> None:
        self._same: dict[int, Clock] = {}  # The latest of each pipeline,
        self._in_loop: dict[tuple[int, int], Clock] = {}  # and of each place's, whatever its ops' arguments.

    def first_clock(self, keys: Keys, place: int, chosen: Clock | None) -> Clock:
        """As of when the dataset is made. `chosen` is from set_epoch() on one that it is made from."""
        earlier = self._in_loop.get((place, keys.rows)) if self._in_loop else None
        if earlier and (not chosen or earlier.chosen_at >= chosen.chosen_at):
            return dataclasses.replace(earlier)
        return dataclasses.replace(chosen) if chosen else Clock()

    def clock_for(self, keys: Keys, own: Clock) -> Clock:
        """For a dataset that has not been read yet."""
        same = self._same.get(keys.pipeline) if self._same else None
        is_known_to_all = same and (same.is_restored or not has_shard(keys.job))
        return (
            dataclasses.replace(same) if same and is_known_to_all and same.chosen_at >= own.chosen_at else own
        )

    def note_use(self, keys: Keys, place: int, clock: Clock) -> None:
        self._same[keys.pipeline] = self._in_loop[place, keys.rows] = clock


def this_place() -> int:
    """A hash of the call stack's lines."""
    lines = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        lines.append((frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return hash(tuple(lines))


def _hash(value: Any) -> int:
    """A function goes by its name, since a loop makes its lambdas anew too."""
    return hash(json.dumps(value, default=lambda function: getattr(function, "name", "")))
