#!/usr/bin/env python3
"""`train` from each container format, against the image folder and against the format's own loaders.

A format is one entry in container_formats.py. This file is also what runs in each peer's environment.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from common import jpegs_under
from container_formats import FORMATS
from environments import TOOLS, python_with
from feedline_peer import feedline, feedline_on
from peers import timed

CLASSES = 10
FOLDER, OURS = "image folder", "feedline"
OFFLINE = dict.fromkeys(["HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"], "1")

Results = dict[tuple[str, str, int], list[dict[str, Any]]]  # By format, peer and copies of the photographs.


def place(corpus: Path, name: str, copies: int) -> Path:
    return corpus / f"{name.replace(' ', '-').replace(',', '')}-{copies}"


def make_corpus(photos: list[Path], corpus: Path, options: argparse.Namespace) -> None:
    for copies in (1, 10):
        folder = place(corpus, FOLDER, copies)
        for number, photo in enumerate(photos * copies):
            path = folder / f"class{number % CLASSES}" / f"{number:06}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(photo, path)
        for name in options.formats:
            place(corpus, name, copies).mkdir()
            FORMATS[name].write(folder, place(corpus, name, copies), options.tools)
    os.sync()  # Or the disk would be busy while the first are timed.


def time_one(name: str, peer: str, folder: Path, options: argparse.Namespace) -> None:
    files = sorted(map(str, folder.glob("*/*" if name == FOLDER else FORMATS[name].files)))
    if name == FOLDER:
        build = partial(feedline, "train", files, options.workers)
    elif peer == OURS:
        build = partial(feedline_on, FORMATS[name].source(files), options.workers)
    else:
        build = partial(FORMATS[name].peers[peer].build, files, options.workers)
    print(json.dumps(timed(build, files, options.workers, options.seconds)))


def measure(name: str, peer: str, copies: int, corpus: Path, options: argparse.Namespace) -> dict[str, Any]:
    python = (
        sys.executable if peer == OURS else python_with(FORMATS[name].peers[peer].environment, options.tools)
    )
    command = [python, __file__, place(corpus, name, copies), "--only", name, peer]
    command += ["--seconds", str(options.seconds), "--workers", str(options.workers)]
    variables = {
        **os.environ,
        **OFFLINE,
        "XDG_CACHE_HOME": str(corpus / "user-cache"),
        "HF_HOME": str(corpus / "hub"),
    }
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    result = subprocess.run(command, capture_output=True, text=True, env=variables)
    if result.returncode != 0:
        sys.exit(f"{peer} failed on {name}:\n{result.stderr}")
    line = result.stdout.splitlines()[-1]
    print(f"{name}, {copies}×, {peer}: {line}", file=sys.stderr)
    return dict(json.loads(line))


def print_tables(results: Results, rows: int, names: list[str]) -> None:
    def median(name: str, peer: str = OURS, copies: int = 1, of: str = "samples_per_s") -> float:
        return float(statistics.median(run[of] for run in results[name, peer, copies]))

    print("| `train` from | Images/s | Of the folder's | Target | Fastest peer | Images/s | Ratio | Target |")
    print("|---|---|---|---|---|---|---|---|")
    print(f"| {FOLDER} | {median(FOLDER):.0f} | | | | | | |")
    for name in names:
        speed, entry = median(name), FORMATS[name]
        cells = [name, f"{speed:.0f}", f"{speed / median(FOLDER):.0%}", f"{entry.share:.0%}", "", "", "", ""]
        if entry.peers:
            best = max(entry.peers, key=partial(median, name))
            theirs, lead = median(name, best), f"{entry.lead}×" if entry.lead else ""
            cells[4:] = [
                results[name, best, 1][0]["version"],
                f"{theirs:.0f}",
                f"{speed / theirs:.1f}×",
                lead,
            ]
        print(f"| {' | '.join(cells)} |")
    print(f"\n| From {rows} rows to {10 * rows} | Time for each row | Target | Peak memory |")
    print("|---|---|---|---|")
    for name in names:
        before, after = (median(name, OURS, copies, "peak_rss_mb") for copies in (1, 10))
        slowdown = median(name) / median(name, OURS, 10)
        print(f"| {name} | {slowdown:.2f}× | 1.10× | {before:.0f} MB, then {after:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG photographs, at any depth")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--tools", type=Path, default=TOOLS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2.0)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only:
        time_one(options.only[0], options.only[1], options.photos, options)
        return
    if not (photos := jpegs_under(options.photos)):
        parser.error(f"there is no JPEG in {options.photos}")
    turns = [(FOLDER, OURS, 1)]
    for name in options.formats:
        turns += [(name, OURS, 10), (name, OURS, 1), *((name, peer, 1) for peer in FORMATS[name].peers)]
    results: Results = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="feedline-bench-") as corpus:
        make_corpus(photos, Path(corpus), options)
        for name, peer, copies in turns * options.rounds:
            results[name, peer, copies].append(measure(name, peer, copies, Path(corpus), options))
    print_tables(results, len(photos), options.formats)


if __name__ == "__main__":
    main()
