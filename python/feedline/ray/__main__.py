"""Write a job's output with the tasks of a Ray cluster: the one that RAY_ADDRESS names, or that runs here."""

from __future__ import annotations

import argparse
import sys
import warnings

from .. import _saving
from .._job import Job
from .._loading import load
from . import executor


def _setting(text: str) -> tuple[str, str]:
    key, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, got {text!r}")
    return key, value


def _job_of(path: str, overrides: dict[str, str], force: bool) -> Job:
    """With its output, which load() leaves out."""
    job = load(path, overrides)._job
    assert job.file
    if not (output := job.file.document.get("output")):
        raise ValueError("the job has no `output`; add one, or use `feedline run`")
    if force:
        return _job_of(path, {**overrides, f"output.{next(iter(output))}.force": "true"}, False)
    return job._replace(head={**job.head, "output": output})


def main() -> int:
    parser = argparse.ArgumentParser("python -m feedline.ray", description=__doc__)
    parser.add_argument("job", metavar="JOB", help="a job file that has an `output`")
    parser.add_argument(
        "--set", type=_setting, action="append", default=[], metavar="KEY=VALUE", help="as for `feedline run`"
    )
    parser.add_argument("--force", action="store_true", help="replace another job's files")
    parser.add_argument("--cpus", type=int, default=1, metavar="N", help="for each task; by default 1")
    options = parser.parse_args()
    if options.cpus < 1:
        parser.error("--cpus must be 1 or more")
    warnings.formatwarning = lambda message, *_, **__: f"feedline: warning: {message}\n"
    try:
        _saving.save(_job_of(options.job, dict(options.set), options.force), executor(num_cpus=options.cpus))
    except (ValueError, RuntimeError, OSError, ModuleNotFoundError) as error:
        print(f"feedline: {error}", file=sys.stderr)
        return 1 if isinstance(error, RuntimeError) else 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
