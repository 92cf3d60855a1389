"""Seeded random jobs, each held to every invariant. Job N depends only on the seed and N.

FEEDLINE_RANDOM_JOBS=SEED:N or SEED:FIRST-LAST runs only those.
FEEDLINE_REFERENCE_BUILD names the folder of another build, whose results and states this one must keep to.
"""

import collections
import contextlib
import importlib
import json
import os
import re
import shlex
import signal
import sys
import traceback
from pathlib import Path
from random import Random

import pytest
from random_jobs.invariants import INVARIANTS
from random_jobs.jobs import write_datasets
from random_jobs.runs import Broken, Command, Package
from random_jobs.tables import ENTRIES, EXEMPT, WANTED
from random_jobs.trial import Bench, draw_trial
from support.cache import is_sanitized
from support.faults import IS_THOROUGH
from support.looking import report
from support.programs import BIN, TIMEOUT

# The first jobs are each for one entry of the tables, and the rest are free.
FREE_JOBS = 270 if IS_THOROUGH else 10 if is_sanitized() else 45
SEEDS, JOBS = range(8 if IS_THOROUGH else 1), range(len(WANTED) + FREE_JOBS)
MOST_COMPLAINTS = 20
CHOSEN = os.environ.get("FEEDLINE_RANDOM_JOBS")
if CHOSEN:
    seed, first, last = re.fullmatch(r"(\d+):(\d+)(?:-(\d+))?", CHOSEN).groups()
    SEEDS, JOBS = [int(seed)], range(int(first), int(last or first) + 1)
REFERENCE = os.environ.get("FEEDLINE_REFERENCE_BUILD")
REFERENCE_BIN = REFERENCE and Path(REFERENCE).resolve() / "bin"


def test_every_source_stage_and_output_is_drawn_or_exempt(feedline):
    listed = report(feedline, "ops")
    names = [(entry["kind"], entry["name"]) for entry in listed["ops"] if entry["kind"] != "op"]
    names += [("output", entry["name"]) for entry in listed["outputs"]]
    assert sorted([*ENTRIES, *EXEMPT]) == sorted(names), "give each one entry in tests/random_jobs/tables.py"
    assert all(EXEMPT.values())


@pytest.fixture
def package(server, monkeypatch):
    """None in a sanitized build, which no ordinary Python can load."""
    if is_sanitized():
        return None
    monkeypatch.syspath_prepend(BIN.parent / "python")
    monkeypatch.chdir(server.feedline.folder)
    for name in ("XDG_CACHE_HOME", "MS_CACHE_PORT", "FEEDLINE_RUNTIME_DIR"):
        monkeypatch.setenv(name, server.feedline.env[name])
    return Package(importlib.import_module("feedline"))


@pytest.fixture(params=SEEDS)
def bench(request, feedline, server, package):
    server.start("--memory", "300M", "--spilldir", server.spill)
    datasets = write_datasets(request.param, feedline.folder / "data")
    # An older build need not read this one's indexes.
    own_files = {"XDG_CACHE_HOME": str(feedline.folder / "reference-cache")}
    reference = Command(feedline, REFERENCE_BIN, own_files) if REFERENCE else None
    return Bench(request.param, datasets, server, Command(feedline), package, reference)


@contextlib.contextmanager
def deadline():
    """The package runs in this process, where nothing else would end a hang."""

    def give_up(number, frame):
        raise TimeoutError("it hung")

    earlier = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(2 * TIMEOUT)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, earlier)


def how_to_repeat(seed, number):
    variables = {"FEEDLINE_BUILD": BIN.parent, "FEEDLINE_RANDOM_JOBS": f"{seed}:{number}"}
    if REFERENCE:
        variables["FEEDLINE_REFERENCE_BUILD"] = REFERENCE_BIN.parent
    command = ["env", *(f"{name}={value}" for name, value in variables.items())]
    command += [sys.executable, "-m", "pytest", str(Path(__file__).parent)]
    return (
        f"To run it alone: {shlex.join(command)}\n"
        f"To run the earlier jobs too, which share the default cache session, say {seed}:0-{number}."
    )


def try_job(bench, number, invariants, reached):
    """A complaint for each invariant that it breaks."""
    complaints, trial = [], None

    @contextlib.contextmanager
    def checking(name):
        try:
            with deadline():
                yield
        except Broken as error:
            complaints.append(f"{name}: {error}")
        except Exception:
            complaints.append(f"{name}: {traceback.format_exc()}in the job {json.dumps(trial and trial.job)}")

    with checking("drawing it"):
        trial = draw_trial(bench, number)
    if trial:
        for name, invariant in invariants.items():
            with checking(name):
                random = Random(f"{bench.seed} {number} {name}")
                reached[name] += invariant.applies(trial) and invariant.check(trial, random)
        with checking("destroying its sessions"):
            trial.close()
    return [f"{complaint}\n{how_to_repeat(bench.seed, number)}" for complaint in complaints]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_random_jobs_keep_every_invariant(bench):
    invariants = {name: each for name, each in INVARIANTS.items() if getattr(bench, each.needs)}
    reached, complaints = collections.Counter(), []
    for number in JOBS:
        complaints += try_job(bench, number, invariants, reached)
        if len(complaints) >= MOST_COMPLAINTS:
            break
    if complaints:
        pytest.fail("\n\n".join(complaints), pytrace=False)
    print(f"Of {len(JOBS)} jobs, so many put each invariant to the test:")
    print("\n".join(f"{reached[name]:6} {name}" for name in invariants))
    neglected = [name for name, each in invariants.items() if reached[name] < int(each.share * len(JOBS))]
    assert CHOSEN or not neglected, f"too few jobs put these to the test: {neglected}"
