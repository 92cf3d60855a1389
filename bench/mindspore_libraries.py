#!/usr/bin/env python3
"""mindcv's, mindyolo's and mindocr's own training loaders, with and without feedline.patch_mindspore().

It installs them at first use. Each run is a new process, with one worker for each core.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from common import BUILD
from environments import BENCH, TOOLS, python_with

LIBRARIES = ("mindcv", "mindyolo", "mindocr")


def run(options: argparse.Namespace, *arguments: object) -> float:
    python = python_with("mindspore_libraries", options.tools)
    command = [python, "-W", "ignore", BENCH / "mindspore_libraries_peer.py", *arguments, options.seconds]
    settings = {"PYTHONPATH": str(BUILD / "python"), "NO_ALBUMENTATIONS_UPDATE": "1", "GLOG_v": "3"}
    done = subprocess.run(list(map(str, command)), env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return float(json.loads(done.stdout.splitlines()[-1]))


def compare(options: argparse.Namespace, library: str, folder: Path) -> str:
    rounds = [
        [run(options, library, way, options.photos.resolve(), folder) for way in ("patched", "plain")]
        for _ in range(options.rounds)
    ]
    ratios = [ours / theirs for ours, theirs in rounds]
    cells = [f"{statistics.median(each):,.0f}" for each in zip(*rounds, strict=True)]
    cells += [f"**{statistics.median(ratios):.2f}×**", f"{min(ratios):.2f} to {max(ratios):.2f}"]
    bound = (
        ""
        if library == "mindcv"
        else f"{run(options, library, 'alone', options.photos.resolve(), folder):,.0f}"
    )
    return f"| {library} | {' | '.join(cells)} | {bound} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="an image folder of JPEG photographs")
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=LIBRARIES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--tools", type=Path, default=TOOLS, help="where the libraries are installed")
    options = parser.parse_args()
    print("| Images a second | Patched | MindSpore | Ratio | By round | Its `__getitem__` alone |")
    print("|---|--:|--:|--:|---|--:|")
    for library in options.libraries:
        with tempfile.TemporaryDirectory() as folder:
            print(compare(options, library, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
