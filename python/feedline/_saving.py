"""Running a job that has an output: here, or part by part on an executor."""

from __future__ import annotations

import concurrent.futures
import contextlib
import queue
import time
from collections.abc import Callable, Iterator
from typing import Any

from . import _opened_files, _runner
from ._job import Job, Message, Opened, functions_in
from ._progress import Bar
from ._shipping import Shipment

MOST_BAD_ROWS_NAMED = 1000
POLL_SECONDS = 0.2


def _guard_inputs(job: Job) -> None:
    (output,) = job.head["output"].values()
    if output.get("force") and next(functions_in(job.nested()), None):
        _opened_files.watch()


def _write(job: Job, listener: Callable[[Message], None] | None = None, threads: int = 0) -> None:
    _guard_inputs(job)
    runner = _runner.Runner(job, 0, workers=threads, listener=listener)
    try:
        while runner.next(0) is not None:
            pass
    finally:
        runner.close()


class Report:
    """What one part has to tell."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.bad_rows: list[str] = []  # The first ones.
        self.bad_count = 0

    def hear(self, message: Message) -> None:
        self.bad_count += message.is_bad_row
        if not message.is_bad_row:
            self.warnings.append(message.text)
        elif len(self.bad_rows) < MOST_BAD_ROWS_NAMED:
            self.bad_rows.append(message.text)


def write_part(shipment: Shipment, part: str, threads: int) -> Report:
    """What an executor runs."""
    report = Report()
    with shipment.opened() as job:
        _write(job._replace(part=part), report.hear, threads)
    return report


def _as_completed(futures: list[Any]) -> Iterator[int]:
    """Their numbers. submitit's jobs take no callback, and must be asked."""
    done: queue.SimpleQueue[int] = queue.SimpleQueue()
    silent = set()
    for number, future in enumerate(futures):
        if hasattr(future, "add_done_callback"):
            future.add_done_callback(lambda _, number=number: done.put(number))
        else:
            silent.add(number)
    for _ in futures:
        while silent and done.empty():
            for number in [number for number in silent if futures[number].done()]:
                silent.remove(number)
                done.put(number)
            time.sleep(POLL_SECONDS if done.empty() else 0)
        yield done.get()


def _share_out(job: Job, parts: list[tuple[str, int]], executor: Any, reports: dict[int, Report]) -> None:
    shipment, threads = Shipment(job), getattr(executor, "threads_per_task", 0)
    futures: list[Any] = []
    bar = Bar(len(parts), sum(items for _, items in parts))
    try:
        futures.extend(executor.submit(write_part, shipment, part, threads) for part, _ in parts)
        for number in _as_completed(futures):
            reports[number] = futures[number].result()
            bar.add_part(parts[number][1])
    except BaseException as error:
        running = [future for future in futures if not future.done() and not future.cancel()]
        # What those finish is kept for the next run.
        if isinstance(error, Exception):
            concurrent.futures.wait([each for each in running if isinstance(each, concurrent.futures.Future)])
        raise
    finally:
        bar.erase()


def _tell(reports: list[Report], told: list[str], on_error: str) -> None:
    """Each warning once, and all the bad rows in one, in the order of the rows."""
    for text in dict.fromkeys(text for report in reports for text in report.warnings if text not in told):
        _runner._warn(text)
    if count := sum(report.bad_count for report in reports):
        named = [text for report in reports for text in report.bad_rows][:MOST_BAD_ROWS_NAMED]
        rest = [f"and {count - len(named)} more"] if count > len(named) else []
        outcome = "replaced" if on_error == "replace" else "skipped"
        title = f"{count} bad {'row was' if count == 1 else 'rows were'} {outcome}:"
        _runner._warn("\n  ".join([title, *named, *rest]))


def _write_in_parts(job: Job, executor: Any) -> None:
    _guard_inputs(job)
    opened = Opened(job)
    told: list[str] = []
    reports: dict[int, Report] = {}

    def pass_on_warnings() -> None:
        while opened.native.messages:
            told.append(opened.native.messages.pop(0)[0])
            _runner._warn(told[-1])

    def pass_on_news(message: Message) -> None:
        if message.text not in told:
            _runner._warn(message.text)

    try:
        parts = _runner.plan(opened, opened.native.list_parts)
    finally:
        for host in opened.hosts.values():
            host.end()
    if parts is None:  # Its rows come in sequence, as one of the warnings says.
        pass_on_warnings()
        _write(job._replace(alone=True), pass_on_news)
        return
    with contextlib.closing(parts):
        pass_on_warnings()
        try:
            _share_out(job, parts.missing(), executor, reports)
            _runner.plan(opened, parts.commit)
        finally:
            pass_on_warnings()
            _tell([reports[number] for number in sorted(reports)], told, job.document().get("on_error", ""))


def save(job: Job, executor: Any = None) -> None:
    job = job._replace(helpers=None)
    if executor is None:
        _write(job)
    elif not callable(getattr(executor, "submit", None)):
        raise TypeError(f"executor must have submit(), as those of concurrent.futures do; got {executor!r}")
    else:
        _write_in_parts(job, executor)
