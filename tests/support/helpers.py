"""Helpers in this process, for what needs no cluster. They answer late, out of order and sometimes twice."""

import random

import numpy as np

TICKET = np.dtype([(name, "i8") for name in ("number", "epoch", "pass", "index", "home")])


class Helpers:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.tickets = []

    def supply(self, job, opened):
        return _Supply(self, job, opened)


class _Supply:
    def __init__(self, helpers, job, opened):
        self._helpers, self._job, self._failures = helpers, job, opened.failures
        self._runners, self._held = {}, []

    def begin(self):
        from feedline import _shipping

        self._packed = _shipping.packed(self._job), _shipping.listings_of(self._job)

    def _compute(self, brief, tickets):
        from feedline import _runner, _shipping

        key = brief, self._helpers.random.randrange(2)
        if key not in self._runners:
            job = _shipping.unpacked(*self._packed)._replace(brief=brief)
            self._runners[key] = _runner.Runner(job, 0, quiet=True, workers=1 + key[1])
        parcel, failures = self._runners[key].compute(tickets.tobytes())
        self._failures.update(failures)
        return parcel, int(tickets["number"][-1])

    def next(self, iterator, milliseconds):
        from feedline._runner import AWAITED_TICKET

        draw = self._helpers.random
        tickets = np.frombuffer(iterator.take_tickets(draw.randint(0, 20), draw.randint(1, 12)), TICKET)
        self._helpers.tickets += tickets.tolist()
        shares = [share for share in (tickets[::2], tickets[1::2]) if len(share)]
        self._held += [self._compute(iterator.brief(), share) for share in shares]
        draw.shuffle(self._held)
        for _ in range(draw.randint(0, len(self._held))):
            iterator.supply(*(self._held[-1] if draw.random() < 0.2 else self._held.pop()))
        return iterator.next(milliseconds if iterator.statistic(AWAITED_TICKET) < 0 else 0)


def helped(data, seed=0):
    """As feedline.ray.remote()."""
    helpers = Helpers(seed)
    return data._derive(lambda job: job._replace(helpers=helpers))
