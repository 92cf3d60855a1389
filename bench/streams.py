#!/usr/bin/env python3
"""Compare trainers on one stream with as many independent training jobs, and print a Markdown table.

CORPUS_DIR/jpeg/CLASS/ holds photographs. The trainers drop their batches, so the input sets the pace.
"""

import statistics
import time

from cache import BATCH, TRAINING, Bench, bench_from_arguments, shuffled

REPEATS = 3
EPOCHS = 4
TRAINERS = 4
SPANS = ("from start to exit", "after the first epoch")
JOBS = {
    "`train`": ["decode", *TRAINING],
    "`train`, sent as uint8": ["decode", *TRAINING[:2], BATCH],
}


def total_rates(bench: Bench, trainer: object, producer: object = None) -> tuple[float, float]:
    """Samples that all the trainers get in a second, for each of SPANS."""
    start, epochs = time.perf_counter(), ("--epochs", EPOCHS)
    serving = ("--name", "bench", "--consumers", TRAINERS, *epochs)
    processes = [bench.start(producer, *serving, verb="serve")] if producer else []
    processes += [bench.start(trainer, *epochs) for _ in range(TRAINERS)]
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
    with bench_from_arguments(__doc__, 2000) as bench:
        trainer = {"source": {"stream": {"name": "bench"}}}
        print(f"| Job | {TRAINERS} independent jobs | {TRAINERS} trainers on one stream | Ratio | Target |")
        print("|---|---|---|---|---|")
        with bench.server():
            for label, stages in JOBS.items():
                job = shuffled(stages)
                runs = [(total_rates(bench, job), total_rates(bench, trainer, job)) for _ in range(REPEATS)]
                target = "at least 2.5×" if label == "`train`" else ""
                for number, span in enumerate(SPANS):
                    apart, shared = (statistics.median(run[way][number] for run in runs) for way in (0, 1))
                    rates = f"{apart:,.0f}/s | {shared:,.0f}/s | {shared / apart:.2f}×"
                    print(f"| {label}, {span} | {rates} | {target} |", flush=True)


if __name__ == "__main__":
    main()
