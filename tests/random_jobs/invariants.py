"""What must hold for every job. Each invariant raises Broken, or returns whether it was put to the test."""

import json
from collections.abc import Callable
from typing import NamedTuple

from random_jobs.jobs import OUTPUT_FOLDER, TAILS, is_batcher, name_of, names_in
from random_jobs.runs import (
    EPOCHS,
    FAILED,
    REFUSED,
    Broken,
    Failure,
    Package,
    StateRefused,
    digests,
    marks,
    row_marks,
)
from support.executors import Inline, twice_in_turn
from support.helpers import helped


class Invariant(NamedTuple):
    check: Callable  # Of a Trial, and a generator of its own.
    applies: Callable
    needs: str  # The part of the Bench.
    share: float  # Of all jobs, at least so many must put it to the test. It is half of the usual, or less.


INVARIANTS = {}


def invariant(applies, share, needs="command"):
    def register(check):
        INVARIANTS[check.__name__] = Invariant(check, applies, needs, share)
        return check

    return register


def reads(trial):
    return not trial.writes


def delivers(trial):
    return not trial.writes and trial.succeeds


def writes(trial):
    return trial.writes and trial.succeeds


def expect(job, actual, expected, how=""):
    if actual == expected:
        return
    if isinstance(actual, dict) and isinstance(expected, dict):
        actual, expected = (
            sorted(actual.items() - expected.items()),
            sorted(expected.items() - actual.items()),
        )
    raise Broken(job, f"{how}\nexpected {expected}\nbut got  {actual}".lstrip())


def flat(lists):
    return [each for one in lists for each in one]


# Settings that change no byte, and no error.


def _same_with(trial, *arguments, env=None):
    actual = trial.command.reports(trial.plain, *arguments, env=env)
    expect(trial.plain, digests(actual), digests(trial.result), f"with {arguments or env}")
    return trial.has_rows


@invariant(reads, 0.3)
def workers_change_nothing(trial, random):
    return _same_with(trial, "--workers", 5)


@invariant(reads, 0.3)
def fusion_changes_nothing(trial, random):
    return _same_with(trial, env={"FEEDLINE_FUSION": "none"}) and trial.is_decoded


@invariant(reads, 0.3)
def simd_changes_nothing(trial, random):
    return _same_with(trial, env={"FEEDLINE_SIMD": random.choice(["none", "avx2"])}) and trial.is_decoded


# The cache.


def _hits_with_cache(trial, random, job, how):
    """In the first epoch, of a run that must give the usual result."""
    actual = trial.command.reports(job, "--workers", random.choice([1, 3]))
    if isinstance(actual, Failure) and not trial.succeeds:
        # A message names a line of the job, which a cache moves.
        expect(job, actual.status, trial.result.status, how)
        return 0
    expect(job, digests(actual), digests(trial.result), how)
    return actual[0]["cache"]["memory_hits"] + actual[0]["cache"]["disk_hits"]


def reads_through_cache(trial):
    return not trial.writes and trial.has_cache


@invariant(reads_through_cache, 0.15)
def a_cache_that_earlier_jobs_used_changes_nothing(trial, random):
    _hits_with_cache(trial, random, trial.job, "in the default session")
    return trial.has_rows


@invariant(reads_through_cache, 0.15)
def a_cold_partial_warm_full_or_spilled_cache_changes_nothing(trial, random):
    job = trial.with_new_cache(**random.choice([{}, {"size": 1}, {"size": 1, "spilling": True}]))
    if random.random() < 0.5:
        trial.command.reports({**job, "seed": 999}, "--stop-after", 2)
    _hits_with_cache(trial, random, job, "cold, or partly filled under another seed")
    return _hits_with_cache(trial, random, job, "warm") > 0


@invariant(reads, 0.2)
def an_automatic_cache_changes_nothing(trial, random):
    job = trial.with_auto_cache(**random.choice([{}, {"size": 1}]))
    return _hits_with_cache(trial, random, job, "cold") + _hits_with_cache(trial, random, job, "warm") > 0


# Python, and resuming.


@invariant(delivers, 0.3, needs="package")
def python_gives_what_the_command_does(trial, random):
    data = trial.package.load(trial.plain)
    counts = [sum(1 for _ in data) for _ in range(2)]
    expect(trial.plain, counts, list(map(len, trial.epochs[:2])), "the items of each pass")
    expect(trial.plain, marks(trial.package.read(trial.plain, EPOCHS)[0]), flat(trial.epochs))
    return trial.has_rows


@invariant(delivers, 0.1, needs="package")
def len_is_the_number_of_items(trial, random):
    names = {name for _, name in names_in(trial.plain)}
    if names & {"filter", "bucket_batch_by_length"} or '"on_error": "skip"' in json.dumps(trial.plain):
        return False
    expect(trial.plain, len(trial.package.load(trial.plain)), len(trial.epochs[0]))
    return trial.has_rows


@invariant(delivers, 0.3, needs="package")
def set_epoch_gives_that_epoch(trial, random):
    items, _ = trial.package.read(trial.maybe_cached, first_epoch=EPOCHS - 1)
    expect(trial.maybe_cached, marks(items), trial.epochs[-1])
    return trial.has_rows


@invariant(delivers, 0.3, needs="package")
def python_resumes_again_and_again(trial, random):
    epoch = random.randrange(EPOCHS - 1)
    last, items, steps, state = len(trial.epochs[epoch]) - 1, [], [], None
    if last < 1:
        return False
    while len(items) < last:
        steps.append(random.randint(1, last - len(items)))
        job = random.choice([trial.maybe_cached, trial.plain])
        more, state = trial.package.read(
            job, state=state, stop=steps[-1], first_epoch=None if state else epoch
        )
        items += more
    items += trial.package.read(trial.maybe_cached, epochs=2, state=state)[0]
    expect(
        trial.maybe_cached, marks(items), flat(trial.epochs[epoch : epoch + 2]), f"in {epoch=}, by {steps=}"
    )
    return True


def _resumes(trial, random, saver, job):
    """From a state that `saver` leaves within the first two epochs."""
    both = len(trial.epochs[0]) + len(trial.epochs[1])
    if both < 2:
        return False
    stop = random.randint(1, both - 1)
    first, state = saver.read(job, epochs=2, stop=stop)
    rest = marks(trial.command.read(job, epochs=2, state=state)[0])
    expected = flat(trial.epochs[: state["epoch"] + 2])
    # Another build's own items are another invariant's concern.
    start = marks(first) if saver is trial.command else expected[:stop]
    expect(job, start + rest, expected, f"stopped after {stop}, with {state}")
    return True


@invariant(delivers, 0.3)
def the_command_resumes(trial, random):
    return _resumes(trial, random, trial.command, trial.maybe_cached)


# Shards.


def _sharded(trial, count, rank, size):
    """The job up to its batches, with an exact shard and batches of `size` in place of its own."""
    job = {key: value for key, value in trial.maybe_cached.items() if key != "shard"}
    stages = [stage for stage in job["stages"] if "shard" not in stage and stage not in flat(TAILS)]
    stages = stages[: next((at for at, stage in enumerate(stages) if is_batcher(stage)), None)]
    shard = {"shard": {"num_shards": count, "shard_id": rank, "remainder": "exact"}}
    batches = [{"resize": [5, 5]} if trial.is_decoded else {"pad_end": [999]}, {"batch": size}]
    # After the shard, these would work on each rank's rows alone.
    if {"take", "skip", "repeat", "shuffle", "mosaic"} & set(map(name_of, stages)):
        return {**job, "stages": [*stages, shard, *batches]}
    return {**job, **shard, "stages": [*stages, *batches]}


def _all_rows(trial, reader, count):
    """Their marks, sorted; or None if the job cannot be sharded."""
    if not trial.command.accepts(_sharded(trial, count, 0, 1)):
        return None
    whole = _sharded(trial, 1, 0, 5)
    # It may meet a bad row that the job's own shard or batches left out.
    result = trial.command.call("run", whole)
    if isinstance(result, Failure):
        expect(whole, result.status, FAILED, result.message)
        return None
    return row_marks(reader.read(whole)[0])


@invariant(delivers, 0.25)
def shards_have_every_row_once(trial, random):
    reader, count, size = trial.package or trial.command, random.randint(2, 4), random.randint(1, 3)
    expected = _all_rows(trial, reader, count)
    if expected is None:
        return False
    batches = flat(reader.read(_sharded(trial, count, rank, size))[0] for rank in range(count))
    expect(_sharded(trial, count, 0, size), row_marks(batches), expected, "from all ranks")
    return len(expected) > 1


@invariant(delivers, 0.08)
def a_state_resumes_on_other_ranks(trial, random):
    reader, (old, new) = trial.package or trial.command, random.sample(range(1, 6), 2)
    old_size, new_size = random.randint(1, 3), random.randint(1, 3)
    expected = _all_rows(trial, reader, max(old, new))
    if expected is None:
        return False
    jobs = [_sharded(trial, old, rank, old_size) for rank in range(old)]
    parts = [reader.read(job)[0] for job in jobs]
    full_steps = min(sum(len(batch["label"]) == old_size for batch in part) for part in parts)
    if full_steps < 2:
        return False
    steps = random.randint(1, full_steps - 1)
    _, state = reader.read(random.choice(jobs), stop=steps)
    batches = flat(part[:steps] for part in parts)
    try:
        for rank in range(new):
            batches += reader.read(_sharded(trial, new, rank, new_size), state=state)[0]
    except StateRefused as refusal:
        # Some stages tie an epoch to its ranks, and the refusal names this way out. A second shard does too,
        # but its count may be taken for the job's, and then the batch size is blamed.
        if "a state saved between epochs" in str(refusal) or json.dumps(jobs[0]).count("num_shards") > 1:
            return False
        raise
    how = f"after {steps} steps, on {new} ranks with batches of {new_size}"
    expect(jobs[0], row_marks(batches), expected, how)
    return True


# Helpers.


def _with_helpers(trial, random):
    package = Package(trial.package.module)
    package.load = lambda job: helped(trial.package.load(job), random.random())
    return package


def _has_no_positions(error):
    return "only compute rows by their position" in str(error)


@invariant(delivers, 0.1, needs="package")
def helpers_change_no_batch_and_no_state(trial, random):
    package, job = _with_helpers(trial, random), trial.maybe_cached
    try:
        items = package.read(job, 2)[0]
    except RuntimeError as error:
        if _has_no_positions(error):
            return False
        raise
    expect(job, marks(items), flat(trial.epochs[:2]), "with helpers")
    if trial.epochs[0]:
        stop = random.randint(1, len(trial.epochs[0]))
        state = package.read(job, stop=stop)[1]
        expect(job, state, trial.package.read(job, stop=stop)[1], f"with helpers, after {stop}")
    return trial.has_rows


@invariant(delivers, 0.05, needs="package")
def helpers_finish_an_epoch_that_other_ranks_began(trial, random):
    old, new = (
        _sharded(trial, count, count - 1, random.randint(1, 3)) for count in random.sample(range(1, 5), 2)
    )
    try:
        state = trial.package.read(old, stop=1)[1]
        expected = marks(trial.package.read(new, 2, state)[0])
    except (RuntimeError, StateRefused, StopIteration):
        return False
    try:
        items = _with_helpers(trial, random).read(new, 2, state)[0]
    except StateRefused as error:
        if _has_no_positions(error):
            return False
        raise
    expect(new, marks(items), expected, f"with helpers, from {state}")
    return True


# Outputs.


def _writes_the_same(trial, job, *arguments, how="", **options):
    expect(job, trial.command.write(job, *arguments, **options), trial.result, how)
    return trial.has_rows


@invariant(writes, 0.1)
def workers_and_fusion_change_no_file(trial, random):
    return _writes_the_same(trial, trial.plain, "--workers", 5, env={"FEEDLINE_FUSION": "none"})


@invariant(writes, 0.06)
def an_interrupted_output_is_finished(trial, random):
    stop = random.randint(1, 12)
    stopped = trial.command.write(trial.plain, "--stop-after", stop)
    if isinstance(stopped, Failure):
        raise Broken(trial.plain, f"stopped after {stop}: {stopped}")
    _writes_the_same(trial, trial.plain, afresh=False, how=f"stopped after {stop}")
    return stopped != trial.result


@invariant(writes, 0.1)
def a_second_run_keeps_the_files_and_replaces_a_missing_one(trial, random):
    _writes_the_same(trial, trial.plain)
    if not _writes_the_same(trial, trial.plain, afresh=False, how="in the second run"):
        return False
    name = random.choice(list(trial.result))
    (trial.command.folder / OUTPUT_FOLDER / name).unlink()
    return _writes_the_same(trial, trial.plain, afresh=False, how=f"after {name} was removed")


@invariant(lambda trial: writes(trial) and trial.has_cache, 0.03)
def a_cache_changes_no_file(trial, random):
    job = trial.with_new_cache()
    _writes_the_same(trial, job, how="cold")
    return _writes_the_same(trial, job, how="warm")


@invariant(writes, 0.1)
def ranks_write_what_one_process_does(trial, random):
    job, count = {**trial.plain, "shard": "auto"}, random.randint(2, 4)
    ranks = random.sample(range(count), count)
    for rank in ranks:
        env = {"RANK": str(rank), "WORLD_SIZE": str(count)}
        files = trial.command.write(job, afresh=rank == ranks[0], env=env)
        if isinstance(files, Failure):
            expect(job, (files.status, rank), (REFUSED, ranks[0]), files.message)
            return False
    expect(job, files, trial.result, f"from the ranks {ranks}, one after another")
    return trial.has_rows


@invariant(writes, 0.1, needs="package")
def tasks_write_what_one_process_does(trial, random):
    ((kind, options),) = trial.plain["output"].items()
    rest = {name: value for name, value in options.items() if name not in ("path", "shards")}
    expected = trial.result
    trial.command.remove(OUTPUT_FOLDER)
    data = trial.package.load(trial.plain)
    data.save(options["path"], options.get("shards", 1), kind, executor=Inline(twice_in_turn), **rest)
    expect(trial.plain, trial.command.written(), expected, "from an executor's tasks")
    return trial.has_rows


# Another build, such as the last release.


def _has_another_order(trial):
    """Release 0.1 shuffled and dealt compressed files in another way."""
    text = json.dumps(trial.plain)
    return "gzip-" in text and any(name in text for name in ("shuffle", "shard", "split", "sampler"))


def _same_as_reference(trial, theirs, essence):
    if (isinstance(theirs, Failure) and theirs.status == REFUSED) or _has_another_order(trial):
        return False
    if isinstance(theirs, Failure) and not trial.succeeds:
        return False  # Messages may be reworded.
    expect(trial.plain, essence(trial.result), essence(theirs))
    return trial.has_rows


@invariant(reads, 0.3, needs="reference")
def the_reference_gives_the_same_digests(trial, random):
    return _same_as_reference(trial, trial.reference.reports(trial.plain), digests)


@invariant(lambda trial: trial.writes, 0.1, needs="reference")
def the_reference_writes_the_same_files(trial, random):
    return _same_as_reference(trial, trial.reference.write(trial.plain), lambda files: files)


@invariant(delivers, 0.3, needs="reference")
def the_references_states_resume(trial, random):
    if not trial.reference.accepts(trial.plain):
        return False
    if not _has_another_order(trial):
        return _resumes(trial, random, trial.reference, trial.plain)
    reports = trial.reference.reports(trial.plain)
    if isinstance(reports, Failure) or reports[0]["batches"] < 2:
        return False
    stop = random.randint(1, reports[0]["batches"] - 1)
    state = trial.reference.read(trial.plain, stop=stop)[1]
    ours, theirs = (
        marks(each.read(trial.plain, state=state)[0]) for each in (trial.command, trial.reference)
    )
    expect(trial.plain, ours, theirs, f"stopped after {stop}, with {state}")
    return True
