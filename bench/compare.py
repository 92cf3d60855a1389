#!/usr/bin/env python3
"""Run feedline and its peers in turns on the same cores, and print each workload's ratio as Markdown."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from peers import INPUTS, PEERS

BENCH = Path(__file__).resolve().parent
PACKAGES = {
    "torch": ["pytorch=*=cpu*", "torchvision", "pillow", "py-opencv"],
    "tf": ["tensorflow-cpu", "pillow"],
    "dali": ["nvidia-dali-python"],
}

Results = dict[str, list[dict[str, Any]]]  # Each peer's rounds.


def python_with(environment: str, tools: Path) -> Path:
    prefix = tools / "peers" / environment
    if environment == "mindspore":  # It is not on conda-forge.
        script = BENCH.parent / "scripts" / "make_venv.sh"
        subprocess.run([script, prefix, BENCH / "mindspore_requirements.txt"], check=True, stdout=sys.stderr)
    elif not (prefix / "bin" / "python").exists():
        installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if not installer:
            sys.exit(
                "The peers come from conda-forge: install micromamba, mamba or conda, and run this again."
            )
        print(f"Installing {environment} in {prefix}", file=sys.stderr)
        channel = ["--override-channels", "-c", "conda-forge"]
        command = [installer, "create", "-y", "-q", "-p", str(prefix), *channel, "python=3.11"]
        subprocess.run([*command, *PACKAGES[environment]], check=True, stdout=sys.stderr)
    return prefix / "bin" / "python"


def measure(peer: str, workload: str, corpus: Path, options: argparse.Namespace) -> dict[str, Any]:
    family = "torch" if peer == "opencv" else peer.split("-")[0]
    python = sys.executable if peer == "feedline" else python_with(family, options.tools)
    command = [
        python,
        BENCH / "peers.py",
        peer,
        workload,
        corpus,
        "--seconds",
        options.seconds,
        "--workers",
        options.workers,
    ]
    # TFRecord indexes of a corpus that is about to be deleted do not belong in the user's cache.
    environment = {**os.environ, "XDG_CACHE_HOME": str(corpus / "user-cache")}
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment)
    if result.returncode != 0:
        sys.exit(f"{peer} failed on {workload}:\n{result.stderr}")
    line = result.stdout.splitlines()[-1]
    print(line, file=sys.stderr)
    figures: dict[str, Any] = json.loads(line)
    return figures


def speeds(rounds: list[dict[str, Any]]) -> list[float]:
    return [figures["samples_per_s"] for figures in rounds]


def table_row(workload: str, results: Results) -> str:
    medians = {peer: statistics.median(speeds(rounds)) for peer, rounds in results.items()}
    ours = medians.pop("feedline")
    rival = max(medians, key=lambda peer: medians[peer])
    ratios = [a / b for a, b in zip(speeds(results["feedline"]), speeds(results[rival]), strict=True)]
    memory = [max(figures["peak_rss_mb"] for figures in results[peer]) for peer in ("feedline", rival)]
    return (
        f"| `{workload}` | {ours:,.0f} | `{rival}` | {medians[rival]:,.0f} "
        f"| **{ours / medians[rival]:.2f}×** | {min(ratios):.2f} to {max(ratios):.2f} "
        f"| {memory[0]} / {memory[1]} |"
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", help="a folder of JPEG photographs, at any depth")
    parser.add_argument("--tools", type=Path, default=Path.home() / ".cache" / "feedline-dev")
    parser.add_argument("--workloads", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3.0)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    if not os.path.isdir(options.photos):
        parser.error("name a folder of JPEG photographs, as in `make bench DATA=DIR`")
    return options


def main() -> None:
    options = parse_options()
    rows = []
    with tempfile.TemporaryDirectory(prefix="feedline-bench-") as folder:
        corpus = Path(folder)
        subprocess.run(
            [python_with("tf", options.tools), BENCH / "make_corpus.py", options.photos, corpus], check=True
        )
        for workload in options.workloads:
            results: Results = defaultdict(list)
            for _ in range(options.rounds):
                for peer, (_, workloads) in PEERS.items():
                    if workload in workloads:
                        results[peer].append(measure(peer, workload, corpus, options))
            rows.append(table_row(workload, results))
    print("| Workload | feedline | Fastest peer | Its speed | Ratio | By round | Peak MB, ours / its |")
    print("|---|--:|---|--:|--:|---|--:|", *rows, sep="\n")


if __name__ == "__main__":
    main()
