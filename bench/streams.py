#!/usr/bin/env python3
"""Compare trainers on one stream with as many independent training jobs, and print a Markdown table.

CORPUS_DIR/jpeg/CLASS/ holds photographs. The trainers drop their batches, so the input sets the pace.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from cache import BATCH, BIN, TRAINING, Bench

REPEATS = 3
EPOCHS = 4
TRAINERS = 4
SPANS = ("from start to exit", "after the first epoch")
JOBS = {
    "`train`": ["decode", *TRAINING],
    "`train`, sent as uint8": ["decode", *TRAINING[:2], BATCH],
}


def write_job(bench: Bench, name: str, job: object) -> Path:
    file = bench.folder / f"{name}.yaml"
    file.write_text(json.dumps(job))
    return file


def total_rates(bench: Bench, trainer: Path, producer: Path | None = None) -> tuple[float, float]:
    """Samples that all the trainers get in a second, for each of SPANS."""
    commands = [["run", str(trainer)]] * TRAINERS
    if producer:
        commands.insert(0, ["serve", str(producer), "--name", "bench", "--consumers", str(TRAINERS)])
    start = time.perf_counter()
    processes = [
        subprocess.Popen(
            [str(BIN / "feedline"), *command, "--json", "--epochs", str(EPOCHS)],
            cwd=bench.folder,
            env=bench.env,
            stdout=subprocess.PIPE,
        )
        for command in commands
    ]
    reports = [bench.finish(process) for process in processes]
    seconds = time.perf_counter() - start
    trainers = reports[-TRAINERS:]
    whole = sum(epoch["samples"] for report in trainers for epoch in report) / seconds
    later = sum(
        sum(epoch["samples"] for epoch in report[1:]) / sum(epoch["seconds"] for epoch in report[1:])
        for report in trainers
    )
    return whole, later


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS_DIR")
    parser.add_argument("--rows", type=int, default=2000, help="the corpus is repeated to this size")
    options = parser.parse_args()
    # A socket's path must be short, which TMPDIR may not be.
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory(dir="/tmp") as runtime:
        bench = Bench(Path(folder), runtime, options.corpus, options.rows)
        trainer = write_job(bench, "trainer", {"source": {"stream": {"name": "bench"}}})
        print(f"| Job | {TRAINERS} independent jobs | {TRAINERS} trainers on one stream | Ratio | Target |")
        print("|---|---|---|---|---|")
        with bench.server():
            for label, stages in JOBS.items():
                source = {"image_folder": {"path": "data"}}
                job = write_job(bench, "job", {"source": source, "shuffle": True, "stages": stages})
                runs = [(total_rates(bench, job), total_rates(bench, trainer, job)) for _ in range(REPEATS)]
                target = "at least 2.5×" if label == "`train`" else ""
                for number, span in enumerate(SPANS):
                    apart, shared = (statistics.median(run[way][number] for run in runs) for way in (0, 1))
                    rates = f"{apart:,.0f}/s | {shared:,.0f}/s | {shared / apart:.2f}×"
                    print(f"| {label}, {span} | {rates} | {target} |", flush=True)


if __name__ == "__main__":
    main()
