"""Running a job again and again, with another call going wrong each time."""

import itertools
import os
import random
import subprocess
from typing import NamedTuple

import pytest

from support.programs import BIN

KINDS = ["memory", "thread", "io", "interrupted", "short"]
HARMLESS = ("interrupted", "short")
SAMPLE = 25
IS_THOROUGH = bool(os.environ.get("FEEDLINE_THOROUGH"))
FL_ERR_DATA = -2

needs_faults = pytest.mark.skipif(not (BIN / "faulty_run").exists(), reason="a sanitizer has the allocator")


def chosen_calls(count):
    """A fixed sample, or with FEEDLINE_THOROUGH all of them."""
    calls = range(1, count + 1)
    return calls if count <= SAMPLE or IS_THOROUGH else sorted(random.Random(0).sample(calls, SAMPLE))


def each_fault(feedline, kind):
    """The environment for each run of one of the commands, until a run ends before its fault."""
    mark = feedline.folder / "mark"
    for number in itertools.count(1, 1 if IS_THOROUGH else 41):
        print("failing call", number)
        yield {
            "LD_PRELOAD": str(BIN.parent / "lib" / "libfaults.so"),
            "FAULT": f"{kind} {number}",
            "FAULT_MARK": str(mark),
        }
        if not mark.exists():
            assert number > 1, f"not even the first call failed, so no '{kind}' fault was tested"
            return
        mark.unlink()


def stop(process):
    """The call that fails may be the one by which libevent passes the first signal on."""
    process.terminate()
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        process.terminate()


class Outcome(NamedTuple):
    status: int
    digest: str
    calls: int
    blocks: int
    descriptors: int
    message: str


def faulty_run(feedline, job_file, kind, number, *arguments):
    """An Outcome, or the text of what went wrong with the process."""
    # A cached stack keeps a block of its own.
    variables = {
        **feedline.env,
        "FAULT": f"{kind} {number}",
        "GLIBC_TUNABLES": "glibc.pthread.stack_cache_size=0",
    }
    command = [BIN / "faulty_run", job_file, *arguments]
    try:
        result = subprocess.run(
            command, cwd=feedline.folder, env=variables, capture_output=True, text=True, timeout=60
        )
    except subprocess.TimeoutExpired:
        return "it hung"
    if result.returncode != 0 or result.stderr:
        return f"it ended with {result.returncode}, and printed {result.stderr!r}"
    status, digest, calls, blocks, descriptors, message = result.stdout.split("\n", 5)
    return Outcome(int(status), digest, int(calls), int(blocks), int(descriptors), message.strip())


def flaw(outcome, clean, kind):
    if isinstance(outcome, str):
        return outcome
    if outcome.status == 0 and outcome.digest != clean.digest:
        return "it gave other rows"
    if outcome.status != 0 and (kind in HARMLESS or not names_the_cause(outcome.message, kind)):
        return f"it said {outcome.message!r}"
    if outcome.status == FL_ERR_DATA and kind != "io":
        return f"it blamed a row, which `on_error` would drop, with {outcome.message!r}"
    if outcome.blocks > clean.blocks or outcome.descriptors > 0:
        return f"it left {outcome.blocks - clean.blocks} blocks and {outcome.descriptors} descriptors"
    return None


def names_the_cause(message, kind):
    causes = {"memory": ["memory", "thread"], "thread": ["thread"]}.get(kind)
    causes = causes or ["Too many open files", "No space left", "Input/output error", "memory"]
    return any(cause in message for cause in causes)


def assert_survives(
    feedline, job, kind, *arguments, before=lambda: None, check=lambda outcome: None, calls=None
):
    """Assert that no run has a flaw. `before` and `check` surround each run. `calls` replaces the sample."""
    job_file, flaws = feedline.job_file(job), {}
    before()
    clean = faulty_run(feedline, job_file, kind, 0, *arguments)
    assert clean.status == clean.descriptors == 0, clean
    assert clean.calls > 0, f"the job makes no call that a '{kind}' fault could strike"
    for number in calls or chosen_calls(clean.calls):
        before()
        outcome = faulty_run(feedline, job_file, kind, number, *arguments)
        if found := flaw(outcome, clean, kind) or check(outcome):
            flaws.setdefault(found, []).append(number)
    assert not flaws, "\n".join(f"{numbers}: {found}" for found, numbers in flaws.items())
