"""One random job, with the plain runs of it that the invariants compare others with."""

import functools
import itertools
from random import Random
from typing import NamedTuple

from random_jobs.jobs import Drawing, traits_of, with_cache
from random_jobs.runs import Broken, Command, Failure, Package, marks
from random_jobs.tables import WANTED
from support.cache import Server

MOST_DRAWS = 100_000
MOST_REFUSALS = 100


class Bench(NamedTuple):
    """What all the jobs of a seed share."""

    seed: int
    datasets: dict
    server: Server
    command: Command
    package: Package | None
    reference: Command | None


class Trial:
    def __init__(self, bench, drawn):
        self.bench = bench
        self.command, self.package, self.reference = bench.command, bench.package, bench.reference
        self.job, self.is_decoded = drawn
        self.plain = with_cache(self.job, None)
        self.has_cache = self.job != self.plain
        self.writes = "output" in self.job
        self._sessions = []

    @functools.cached_property
    def result(self):
        """With one worker and no cache: the files, or each epoch's report, or a Failure."""
        run = self.command.write if self.writes else self.command.reports
        return run(self.plain, "--workers", 1)

    @property
    def succeeds(self):
        return not isinstance(self.result, Failure)

    @property
    def has_rows(self):
        return self.succeeds and bool(self.result if self.writes else self.result[0]["samples"])

    @functools.cached_property
    def epochs(self):
        """The marks of each one's items."""
        counts = [report["batches"] for report in self.result]
        items = marks(self.command.read(self.plain, len(counts))[0])
        if len(items) != sum(counts):
            raise Broken(self.plain, f"it reports {counts} items, and dumps {len(items)}")
        return [items[start:end] for start, end in itertools.pairwise([0, *itertools.accumulate(counts)])]

    def _in_new_session(self, options):
        self._sessions.append(self.bench.server.new_session())
        return {"session_id": self._sessions[-1], **options}

    def with_new_cache(self, **options):
        return with_cache(self.job, self._in_new_session(options))

    def with_auto_cache(self, **options):
        return {**self.plain, "cache": self._in_new_session(options)}

    @functools.cached_property
    def maybe_cached(self):
        """For invariants that are about something else, and so meet a cache in any state."""
        if self.job["seed"] % 2 == 0:
            return self.plain
        return self.with_new_cache() if self.has_cache else self.with_auto_cache()

    def close(self):
        if self._sessions:
            self.bench.server.admin("--destroy_session", *self._sessions)


def draw_trial(bench, number):
    """A job that feedline accepts. Job N gives rows through entry N, so that no entry is left to chance."""
    drawing = Drawing(Random(f"{bench.seed} {number}"), bench.datasets)
    wanted = set(WANTED[number : number + 1])
    drawn = (drawing.job() for _ in range(MOST_DRAWS))
    for each in itertools.islice((each for each in drawn if wanted <= traits_of(each.job)), MOST_REFUSALS):
        trial = Trial(bench, each)
        if bench.command.accepts(trial.job) and (not wanted or trial.has_rows):
            return trial
    raise AssertionError(f"no job was drawn that feedline runs; it was to have {wanted or 'anything'}")
