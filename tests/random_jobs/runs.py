"""Running a job with the command or with the Python package, for results that can be compared."""

import hashlib
import json
import shutil
from typing import NamedTuple

import numpy as np
from random_jobs.jobs import OUTPUT_FOLDER
from support.nested import rows_in
from support.outputs import tree
from support.programs import BIN, load_dump

EPOCHS = 3
FAILED, REFUSED = 1, 2


class Broken(Exception):
    """An invariant does not hold for this job."""

    def __init__(self, job, problem):
        super().__init__(f"{problem}\nin the job {json.dumps(job)}")


class StateRefused(Broken):
    pass


class Failure(NamedTuple):
    status: int
    message: str


def _as_str(array):
    """The command dumps text as bytes, and Python gives str. Either may be wider than its longest string."""
    return np.array(array.astype(str).tolist(), str) if array.dtype.kind in "SU" else array


def mark(item):
    """A hash of {column: array}."""
    digest = hashlib.sha256()
    for name, array in sorted(item.items()):
        array = _as_str(array)
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:10]


def marks(items):
    return list(map(mark, items))


def row_marks(batches):
    """A hash of each row, sorted. It is of lists, since a batch joins nested columns and pads text."""
    marks = []
    for batch in batches:
        types = {
            name: array.dtype.str if array.dtype.kind not in "SU" else "text" for name, array in batch.items()
        }
        marks += [
            repr((sorted(types.items()), sorted(row.items())))
            for row in rows_in({name: _as_str(array) for name, array in batch.items()})
        ]
    return sorted(hashlib.sha256(text.encode()).hexdigest()[:10] for text in marks)


def digests(reports):
    """What of a run's result no setting may change."""
    if isinstance(reports, Failure):
        return reports
    return [(epoch["digest"], epoch["samples"], epoch["batches"], epoch["errors"]) for epoch in reports]


class Command:
    """`feedline`, of the build under test or of another."""

    def __init__(self, feedline, programs=BIN, env=None):
        self.feedline = feedline
        self.folder = feedline.folder
        self.program = programs / "feedline"
        self.env = env or {}

    def call(self, verb, job, *arguments, env=None):
        """What it prints, or a Failure. Any other ending is Broken."""
        # Messages name the file and its lines, so runs that are compared must agree on both.
        (self.folder / "job.json").write_text(json.dumps(job, indent=0))
        env = {**self.env, **(env or {})}
        result = self.feedline.call(self.program, verb, "job.json", "--json", *arguments, env=env)
        status, said = result.returncode, result.stderr
        # A sanitizer, too, ends with status 1.
        is_orderly = status in (FAILED, REFUSED) and said and "Sanitizer" not in said
        if "runtime error" in said or not (status == 0 or is_orderly):
            raise Broken(job, f"`{verb}` with {arguments} and {env} ended with {status}, and said:\n{said}")
        return Failure(status, said.splitlines()[-1]) if status else json.loads(result.stdout)

    def accepts(self, job):
        return not isinstance(self.call("explain", job), Failure)

    def reports(self, job, *arguments, env=None):
        result = self.call("run", job, "--digest", "--epochs", EPOCHS, *arguments, env=env)
        return result if isinstance(result, Failure) else result["epochs"]

    def write(self, job, *arguments, afresh=True, env=None):
        """A hash of each file that the output's folder then has, by its name; or a Failure."""
        if afresh:
            self.remove(OUTPUT_FOLDER)
        result = self.call("run", job, *arguments, env=env)
        return result if isinstance(result, Failure) else self.written()

    def written(self):
        files = tree(self.folder / OUTPUT_FOLDER, hidden=False)
        return {name: hashlib.sha256(content).hexdigest()[:10] for name, content in files.items()}

    def remove(self, name):
        if (self.folder / name).exists():
            shutil.rmtree(self.folder / name)

    def read(self, job, epochs=1, state=None, stop=None):
        """The items, each as {column: array}, of a job that must succeed; and after a `stop`, the state."""
        file, arguments = self.folder / "state.json", ["--epochs", epochs]
        if state:
            file.write_text(json.dumps(state))
            arguments += ["--resume", file]
        if stop:
            arguments += ["--stop-after", stop, "--save-state", file]
        self.remove("dumped")
        result = self.call("run", {**job, "stages": [*job["stages"], {"dump": "dumped"}]}, *arguments)
        if isinstance(result, Failure):
            kind = StateRefused if state and result.status == REFUSED else Broken
            raise kind(job, f"with the state {state}: {result}")
        columns = load_dump(self.folder / "dumped")
        items = [dict(zip(columns, arrays, strict=True)) for arrays in zip(*columns.values(), strict=True)]
        return items, json.loads(file.read_text()) if stop else None


class Package:
    """The Python package. Each method loads the job anew, so that it starts at epoch 0."""

    def __init__(self, module):
        self.module, self.load = module, module.load

    def read(self, job, epochs=1, state=None, stop=None, first_epoch=None):
        """As Command.read(), except that it stops only within the first of the epochs."""
        data = self.load(job)
        if first_epoch is not None:
            data.set_epoch(first_epoch)
        if state:
            try:
                data.load_state_dict(state)
            except RuntimeError as error:
                raise StateRefused(job, f"with the state {state}: {error}") from error
        if stop:
            iterator = iter(data)
            items = [next(iterator) for _ in range(stop)]
            state = json.loads(json.dumps(data.state_dict()))
        else:
            items, state = [item for _ in range(epochs) for item in data], None
        names = data.get_col_names()
        return [dict(zip(names, map(np.asarray, item), strict=True)) for item in items], state
