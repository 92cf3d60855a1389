#!/usr/bin/env python3
"""Measure the scan of a big image folder against `find`, and print a Markdown table.

The folders are of empty files, made under TMPDIR, so put that on the storage to be measured. The kernel's
caches are warm. A time covers the whole command, up to and including the first row.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from common import job_command

REPEATS = 3
FILES_PER_CLASS = 1000
RANKS = 4


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float


def make_folder(root: Path, files: int, flat: bool) -> int:
    """Returns the bytes in the files' own names, which are like ImageNet's."""

    def make_class(start: int) -> int:
        label = f"n{start // FILES_PER_CLASS:08}"
        folder = root if flat else root / label
        folder.mkdir(parents=True, exist_ok=True)
        names = [f"{label}_{number}.JPEG" for number in range(min(FILES_PER_CLASS, files - start))]
        for name in names:
            os.mknod(f"{folder}/{name}")
        return sum(map(len, names))

    with ThreadPoolExecutor(1 if flat else 4) as pool:
        return sum(pool.map(make_class, range(0, files, FILES_PER_CLASS)))


def cost_of(command: list[str], copies: int = 1) -> Cost:
    def once() -> Cost:
        before, start = os.times(), time.perf_counter()
        processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(copies)]
        statuses = [process.wait() for process in processes]
        if any(statuses):
            raise SystemExit(f"{command[0]} failed")
        seconds, after = time.perf_counter() - start, os.times()
        return Cost(seconds, sum(after[2:4]) - sum(before[2:4]))

    return min(once() for _ in range(REPEATS))


def first_row(root: Path, **options: str) -> list[str]:
    source = {"image_folder": {"path": str(root), **options}}
    return job_command(root.parent, {"source": source, "stages": [{"take": 1}]}, "--json")


def peak_bytes(command: list[str]) -> int:
    """From the process itself: wait4() would count the memory of this script, from which it was forked."""
    return int(json.loads(subprocess.check_output([*command, "--profile"]))["profile"]["peak_memory_bytes"])


def measure(scratch: Path, files: int, flat: bool) -> None:
    layout = "one folder" if flat else "class folders"
    root, tiny = scratch / layout, scratch / f"tiny {layout}"
    name_bytes = make_folder(root, files, flat)
    make_folder(tiny, 1, flat)
    find, scan = cost_of(["find", str(root), "-printf", "%s"]), cost_of(first_row(root))
    beyond_names = (peak_bytes(first_row(root)) - peak_bytes(first_row(tiny)) - name_bytes) / files
    together = cost_of(first_row(root), RANKS)
    kept = cost_of(first_row(root, manifest=f"{root}.manifest"))
    times = f"{scan.seconds / find.seconds:.2f}× ({scan.seconds:.2f} s; {find.seconds:.2f} s)"
    for what, target, result in [
        ("time, against `find -printf '%s'`", "at most 1×", times),
        ("peak bytes a file, beyond the names", "at most 100", f"{beyond_names:.0f}"),
        (f"CPU time of {RANKS} ranks, against one", "", f"{together.cpu_seconds / scan.cpu_seconds:.2f}×"),
        ("time with a manifest, against the scan", "", f"{kept.seconds / scan.seconds:.2f}×"),
    ]:
        print(f"| {files:,} files in {layout}: {what} | {target} | {result} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1_000_000)
    parser.add_argument("--layout", choices=["classes", "flat"], default="classes")
    arguments = parser.parse_args()
    print("| Measure | Target | Result |\n|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="feedline-bench-") as scratch:
        measure(Path(scratch), arguments.files, arguments.layout == "flat")


if __name__ == "__main__":
    main()
