#!/usr/bin/env python3
"""Run feedline and its peers in turns on the same cores, and print the report as Markdown."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import report
from common import BUILD, INPUTS
from environments import BENCH, TOOLS, python_with
from peers import PEERS

SLOW_BATCHES = ("large", "dino")  # A run must be long beside the batches that were prefetched.


def measure(peer: str, workload: str, corpus: Path, options: argparse.Namespace) -> str:
    """One line of JSON."""
    environment = PEERS[peer].environment
    python = python_with(environment, options.tools) if environment else sys.executable
    # TFRecord indexes of a corpus that is about to be deleted do not belong in the user's cache.
    variables = {**os.environ, "XDG_CACHE_HOME": str(corpus / "user-cache")}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # It would double the peers' time to import.
    if peer == "feedline-slow-storage":
        variables["LD_PRELOAD"] = str(BUILD / "lib" / "libbench_slow_open.so")
    command = [
        python,
        BENCH / "peers.py",
        peer,
        workload,
        corpus / "tenfold" if peer == "feedline-tenfold" else corpus,
    ]
    command += ["--seconds", str(options.seconds * (3 if workload in SLOW_BATCHES else 1))]
    command += ["--workers", str(1 if peer == "feedline-one-worker" else options.workers)]
    result = subprocess.run(command, capture_output=True, text=True, env=variables)
    if result.returncode != 0:
        sys.exit(f"{peer} failed on {workload}:\n{result.stderr}")
    return result.stdout.splitlines()[-1]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", help="a folder of JPEG photographs, at any depth")
    parser.add_argument("--tools", type=Path, default=TOOLS)
    parser.add_argument("--workloads", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3.0)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--results", type=Path, default=BUILD / "bench.jsonl", help="each run, for report.py")
    options = parser.parse_args()
    if not os.path.isdir(options.photos):
        parser.error("name a folder of JPEG photographs, as in `make bench DATA=DIR`")
    return options


def main() -> None:
    options = parse_options()
    with (
        tempfile.TemporaryDirectory(prefix="feedline-bench-") as corpus,
        options.results.open("w") as results,
    ):
        maker = [python_with("tf", options.tools), BENCH / "make_corpus.py", options.photos, corpus]
        subprocess.run(maker, check=True)
        for workload, _, peer in itertools.product(options.workloads, range(options.rounds), options.peers):
            if workload in PEERS[peer].workloads:
                line = measure(peer, workload, Path(corpus), options)
                for file in (sys.stderr, results):
                    print(line, file=file, flush=True)
    print(report.markdown(report.load(options.results)))


if __name__ == "__main__":
    main()
