#!/usr/bin/env python3
"""The Python package against the command on the same jobs, and what importing it adds to NumPy.

Run it with a Python that has NumPy, after `make test` has built the package.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import BUILD, FEEDLINE, start_server
from feedline_peer import job_text

SAMPLES = {"train": 6_000, "hits": 300_000}  # In the timed epoch: about three seconds.
LOOP = """
import json, sys, feedline
data = feedline.load(sys.argv[1], {"source.image_folder.path": sys.argv[2]})
for _ in range(2):
    for images, labels in data:
        pass
print(json.dumps(data.stats()))
"""
IMPORT = """
import time, numpy
start = time.perf_counter()
from feedline import transforms, vision
print(1000 * (time.perf_counter() - start))
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def speed(*command: str | Path) -> float:
    """Of the second epoch, since the first also starts the workers and fills the cache."""
    epoch = json.loads(output_of(*command))["epochs"][1]
    return float(epoch["samples"] / epoch["seconds"])


def compare(workload: str, photos: Path, folder: Path, rounds: int) -> str:
    job = folder / f"{workload}.yaml"
    job.write_text(
        job_text(workload).replace("  - batch:", f"  - repeat\n  - take: {SAMPLES[workload]}\n  - batch:")
    )
    run = ["run", str(job), "--json", "--epochs", "2", "--set", f"source.image_folder.path={photos}"]
    pairs = [(speed(sys.executable, "-c", LOOP, job, photos), speed(FEEDLINE, *run)) for _ in range(rounds)]
    python, command = map(statistics.median, zip(*pairs, strict=True))
    ratios = [ours / theirs for ours, theirs in pairs]
    spread = f"{min(ratios):.0%} to {max(ratios):.0%}"
    return f"| `{workload}` | {python:,.0f} | {command:,.0f} | **{python / command:.0%}** | {spread} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="an image folder of JPEG photographs")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="feedline-bench-") as folder:
        # An installed package has its bytecode compiled already.
        os.environ.update(
            PYTHONPATH=str(BUILD / "python"), PYTHONPYCACHEPREFIX=folder, PYTHONDONTWRITEBYTECODE=""
        )
        start_server()
        print("| Workload | Python | The command | Ratio | By round |\n|---|--:|--:|--:|---|")
        for workload in SAMPLES:
            print(compare(workload, options.photos, Path(folder), options.rounds), flush=True)
        milliseconds = statistics.median(float(output_of(sys.executable, "-c", IMPORT)) for _ in range(15))
        print(f"\nImporting feedline adds {milliseconds:.0f} ms to NumPy's import.")


if __name__ == "__main__":
    main()
