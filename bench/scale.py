#!/usr/bin/env python3
"""Time resuming late in a long epoch, weigh its shuffle, and print two Markdown tables.

The rows are single numbers, so that nothing hides the cost of finding a place among them. The TFRecord
files' indexes are stored before anything is timed.
"""

import argparse
import contextlib
import os
import re
import statistics
import struct
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from common import job_command

REPEATS = 7
BATCH = 1000
FILES = 16
EXAMPLE = bytes.fromhex("0a0c0a0a0a017812051a030a0101")  # {"x": 1}

Job = dict[str, Any]


def masked_crc(data: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def write_records(folder: Path, rows: int) -> Job:
    length = struct.pack("<Q", len(EXAMPLE))
    record = length + masked_crc(length) + EXAMPLE + masked_crc(EXAMPLE)
    for number in range(FILES):
        (folder / f"records-{number:02}").write_bytes(record * (rows // FILES))
    return {"tfrecord": {"files": "records-*"}}


def write_array(folder: Path, rows: int) -> Job:
    header = f"{{'descr': '<i8', 'fortran_order': False, 'shape': ({rows},)}}".ljust(117) + "\n"
    with open(folder / "x.npy", "wb") as file:
        file.write(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode())
        file.write(bytes(8 * rows))
    return {"npy": {"x": "x.npy"}}


def start(folder: Path, job: Job, *arguments: object) -> subprocess.Popen[bytes]:
    command = job_command(folder, {**job, "stages": [{"batch": BATCH}]}, *arguments)
    env = {**os.environ, "XDG_CACHE_HOME": str(folder / "indexes")}
    return subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL)


def seconds(folder: Path, job: Job, *arguments: object) -> float:
    began = time.perf_counter()
    if start(folder, job, *arguments).wait() != 0:
        raise SystemExit("feedline failed")
    return time.perf_counter() - began


def peak_bytes(folder: Path, job: Job) -> int:
    """The most anonymous memory during one epoch. Pages of files are the kernel's to drop."""
    process, peak = start(folder, job), 0
    while process.poll() is None:
        with contextlib.suppress(OSError):
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) * 1024 if found else 0)
        time.sleep(0.005)
    if process.returncode != 0:
        raise SystemExit("feedline failed")
    return peak


def shard(count: int) -> Job:
    return {"shard": {"num_shards": count, "shard_id": 0}}


def print_resumes(folder: Path, jobs: dict[str, Job], rows: int) -> None:
    print("| First batch, saved on 8 ranks at 90% | Fresh start | Resumed | Ratio | State | Target |")
    print("|---|---|---|---|---|---|")
    for label, job in jobs.items():
        seconds(folder, {**job, **shard(8)}, "--stop-after", rows * 9 // 80 // BATCH, "--save-state", "state")
        size = (folder / "state").stat().st_size
        for ranks in (8, 7):
            run = (folder, {**job, **shard(ranks)}, "--stop-after", 1)
            pairs = [(seconds(*run), seconds(*run, "--resume", "state")) for _ in range(REPEATS)]
            fresh, resumed = (statistics.median(times) for times in zip(*pairs, strict=True))
            print(
                f"| {label}, on {ranks} ranks | {fresh * 1e3:.1f} ms | {resumed * 1e3:.1f} ms "
                f"| {resumed / fresh:.2f}× | {size} bytes | at most 1.5×; under 1 KB |"
            )


def print_shuffles(folder: Path, sources: dict[str, Job], rows: int) -> None:
    print("| Peak memory of an epoch | In order | Shuffled | Added for each row | Target |")
    print("|---|---|---|---|---|")
    for label, source in sources.items():
        plain, shuffled = (peak_bytes(folder, {"source": source, "shuffle": on}) for on in (False, True))
        print(
            f"| {label} | {plain / 2**20:.1f} MiB | {shuffled / 2**20:.1f} MiB "
            f"| {(shuffled - plain) / rows:.2f} bytes | none |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sources = {"TFRecord": write_records(folder, rows), "npy": write_array(folder, rows)}
        jobs = {
            f"{label}, {'shuffled' if shuffle else 'in order'}": {"source": source, "shuffle": shuffle}
            for label, source in sources.items()
            for shuffle in (True, False)
        }
        print_resumes(folder, jobs, rows)
        print()
        print_shuffles(folder, sources, rows)


if __name__ == "__main__":
    main()
