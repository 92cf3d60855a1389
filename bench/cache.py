#!/usr/bin/env python3
"""Measure the cache against its targets, and print a Markdown table.

CORPUS_DIR/jpeg/CLASS/ holds photographs. Spill files go under TMPDIR, so put that on the disk to be measured.
"""

import argparse
import contextlib
import itertools
import json
import os
import re
import statistics
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import CACHE_ADMIN, MEAN, STD, job_command

REPEATS = 5
MANY_FILES = 100_000
MIB = 1 << 20

TO_256 = ["decode", {"resize": {"size": 256, "antialias": True}}]
TO_224 = [*TO_256, {"center_crop": {"size": 224}}]
BATCH = {"batch": {"batch_size": 64}}
TRAINING = [
    {"random_resized_crop": {"size": 224, "antialias": True}},
    "random_horizontal_flip",
    {"normalize": {"mean": MEAN, "std": STD}},
    "hwc2chw",
    BATCH,
]
# A limit that leaves room for the index and next to nothing else.
SPILLED = [*TO_224, {"cache": {"size": 1, "spilling": True}}, BATCH]

Line = tuple[str, str, str]  # What is measured, its target, and the result.


def shuffled(stages: list[Any]) -> object:
    return {"source": {"image_folder": {"path": "data"}}, "shuffle": True, "stages": stages}


class Bench:
    """A dataset of `rows` links to the corpus, and a server of its own."""

    def __init__(self, folder: Path, runtime: str, corpus: Path, rows: int) -> None:
        self.folder = folder
        self.rows = rows
        self.env = {**os.environ, "FEEDLINE_RUNTIME_DIR": runtime}
        photographs = sorted(path for path in corpus.glob("jpeg/*/*") if path.is_file())
        if not photographs:
            raise SystemExit(f"there are no photographs in {corpus}/jpeg/CLASS/")
        (folder / "data" / "all").mkdir(parents=True)
        for number, photograph in zip(range(rows), itertools.cycle(photographs)):
            (folder / "data" / "all" / f"{number}.jpg").symlink_to(photograph.resolve())

    def admin(self, *arguments: str) -> Any:
        return json.loads(subprocess.check_output([CACHE_ADMIN, "--json", *arguments], env=self.env))

    def cache(self) -> Any:
        return self.admin("--list_sessions")["sessions"][0]["caches"][0]

    @contextlib.contextmanager
    def server(self, *options: str) -> Iterator[int]:
        pid = self.admin("--start", "--spilldir", str(self.folder), *options)["pid"]
        try:
            yield pid
        finally:
            self.admin("--stop")

    def start(self, job: object, *arguments: object, verb: str = "run") -> "subprocess.Popen[bytes]":
        command = job_command(self.folder, job, "--json", *arguments, verb=verb)
        return subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE)

    def finish(self, process: "subprocess.Popen[bytes]") -> Any:
        output = process.communicate()[0]
        if process.returncode != 0:
            raise SystemExit("feedline run failed")
        return json.loads(output)["epochs"]

    def seconds(self, stages: list[Any], epochs: int = 1) -> list[float]:
        return [epoch["seconds"] for epoch in self.finish(self.start(shuffled(stages), "--epochs", epochs))]


def first_epoch(bench: Bench) -> Iterator[Line]:
    # With no cache, the training job decodes only what its random crop keeps, while a cache must be given
    # whole pictures. The second job does the same work either way, and so shows the cost of storing alone.
    jobs: dict[str, tuple[list[Any], list[Any]]] = {
        "256-pixel training job": (TO_256, TRAINING),
        "cropped before the cache": (TO_224, [BATCH]),
    }
    for name, (before, after) in jobs.items():
        ratios = []
        for _ in range(REPEATS):
            (plain,) = bench.seconds([*before, *after])
            with bench.server():
                (filling,) = bench.seconds([*before, "cache", *after])
            ratios.append(filling / plain)
        yield (
            f"First epoch, {name}",
            "at most 1.1× no cache, on equal pixels",
            f"{statistics.median(ratios):.2f}×",
        )


def four_processes(bench: Bench) -> Iterator[Line]:
    stages = [*TO_224, "cache", BATCH]
    with bench.server():
        processes = [bench.start(shuffled(stages)) for _ in range(4)]
        decodes = sum(bench.finish(process)[0]["cache"]["misses"] for process in processes)
        used, reserved = bench.cache()["memory_bytes"], bench.admin("--server_info")["memory_reserved"]
    payload = bench.rows * (224 * 224 * 3 + struct.calcsize("i"))
    yield (
        "Four processes on one cold cache",
        "at most 1.1 decodes a row, one copy",
        f"{decodes / bench.rows:.3f} decodes, {reserved / payload:.3f} copies",
    )
    yield "Index and padding", "at most 32 bytes a row", f"{(used - payload) / bench.rows:.1f} bytes"


def evict(file: Path) -> None:
    with file.open("rb") as stream:
        os.fdatasync(stream.fileno())
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def seconds_to_read(file: Path) -> float:
    buffer = bytearray(1 << 20)
    start = time.perf_counter()
    with file.open("rb", buffering=0) as stream:
        while stream.readinto(buffer):
            pass
    return time.perf_counter() - start


def spill(bench: Bench) -> Iterator[Line]:
    with bench.server():
        memory = statistics.median(bench.seconds([*TO_224, "cache", BATCH], 22)[2:])
    with bench.server():
        bench.seconds(SPILLED)
        (file,) = bench.folder.rglob("*.rows")
        gigabytes = file.stat().st_size / 1e9
        warm = statistics.median(bench.seconds(SPILLED, 21)[1:])
        sequential_times, cold_times = [], []
        for _ in range(REPEATS):
            evict(file)
            sequential_times.append(seconds_to_read(file))
            evict(file)
            cold_times += bench.seconds(SPILLED)
    sequential, cold = statistics.median(sequential_times), statistics.median(cold_times)
    yield (
        "Spill, in the page cache",
        "at least 70% of memory hits",
        f"{memory / warm:.0%} ({bench.rows / warm:,.0f} against {bench.rows / memory:,.0f} rows/s)",
    )
    yield (
        "Spill, not in the page cache",
        "at least 70% of sequential reading",
        f"{sequential / cold:.0%} ({gigabytes / cold:.2f} against {gigabytes / sequential:.2f} GB/s)",
    )


def short_rows(bench: Bench) -> Iterator[Line]:
    """Where the cost of a hit itself shows. FEEDLINE_BUILD names another build to compare with."""
    rows, header = (
        200_000,
        b"{'descr': '|u1', 'fortran_order': False, 'shape': (200000, 32)}".ljust(117) + b"\n",
    )
    (bench.folder / "short.npy").write_bytes(
        b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + os.urandom(32 * rows)
    )
    job = {"source": {"npy": {"x": "short.npy"}}, "shuffle": True, "stages": ["cache", {"batch": 256}]}
    with bench.server():
        epochs = bench.finish(bench.start(job, "--epochs", 41))[1:]
    yield (
        "Memory hits of 32 bytes",
        "",
        f"{rows / statistics.median(each['seconds'] for each in epochs):,.0f} rows/s",
    )


def one_new_file(bench: Bench) -> Iterator[Line]:
    """The files are tiny, so that the time is the start's and not the epoch's."""
    job = {"source": {"image_folder": "many"}, "stages": ["decode", "cache", {"batch": 1000}]}

    def write(number: int) -> None:
        def chunk(content: bytes) -> bytes:
            return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

        header, pixel = struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0), zlib.compress(struct.pack(">I", number))
        path = bench.folder / "many" / str(number % 100) / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [b"IHDR" + header, b"IDAT" + pixel, b"IEND"]))
        )

    def seconds(expected_misses: int) -> float:
        start = time.perf_counter()
        (epoch,) = bench.finish(bench.start(job))
        if epoch["cache"]["misses"] != expected_misses:
            raise SystemExit(f"{epoch['cache']['misses']} rows were missed, and not {expected_misses}")
        return time.perf_counter() - start

    for number in range(MANY_FILES):
        write(number)
    files = MANY_FILES
    for options in ([], ["--persist"]):
        with bench.server(*options):
            seconds(files)
            warm, changed = [], []
            for _ in range(3):
                warm.append(seconds(0))
                write(files)
                files += 1
                changed.append(seconds(1))
            bench.admin("--prune")
        base, more = statistics.median(warm), statistics.median(changed) - statistics.median(warm)
        yield (
            " ".join([f"One new file among {MANY_FILES:,}", *options]),
            "under 1 s more than a warm start",
            f"{more:.2f} s more than {base:.2f} s",
        )


GROWER = """
import sys, time
rate, kept, start = float(sys.argv[1]), [], time.perf_counter()
while len(kept) < 60:
    kept.append(b"x" * (5 << 20))
    time.sleep(max(0, start + 5 * len(kept) / rate - time.perf_counter()))
print(300 / (time.perf_counter() - start))
"""


def make_cgroup(limit: int) -> Path | None:
    """Below this process's own, if the machine allows that."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(f"/sys/fs/cgroup/{controllers}{path}/feedline-bench-{os.getpid()}")
        file = group / ("memory.limit_in_bytes" if controllers else "memory.max")
        if controllers in ("", "memory"):
            with contextlib.suppress(OSError):
                group.mkdir()
                if file.exists():
                    file.write_text(str(limit))
                    return group
                group.rmdir()
    return None


def growth(bench: Bench) -> Iterator[Line]:
    """A job reads a cache that fills its cgroup of 600 MiB, and a program beside it grows by half of that."""
    group = make_cgroup(600 * MIB)
    if not group:
        yield "Growth that the cache makes way for", "", "not measured: no memory cgroup can be made"
        return
    inside = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")]
    stages = [
        "decode",
        {"resize": {"size": [1024, 1024], "interpolation": "nearest"}},
        "cache",
        {"center_crop": 8},
    ]
    command = [
        *inside,
        *job_command(
            bench.folder, shuffled([{"take": 200}, *stages, BATCH]), "--epochs", 10**9, "--workers", 1
        ),
    ]

    def trial(rate: float) -> float:
        """The rate reached, or 0 if anything was killed."""
        subprocess.run([*inside, str(CACHE_ADMIN), "--start"], env=bench.env, check=True, capture_output=True)
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, cwd=bench.folder, env=bench.env, stdout=quiet, stderr=quiet) as reader:
            while bench.admin("--server_info")["memory_reserved"] < 440 * MIB and reader.poll() is None:
                time.sleep(0.05)
            grower = subprocess.run(
                [*inside, sys.executable, "-S", "-c", GROWER, str(rate)], capture_output=True
            )
            is_reading = reader.poll() is None
            reader.kill()
        stop = subprocess.run([CACHE_ADMIN, "--stop"], env=bench.env, capture_output=True)
        return float(grower.stdout) if is_reading and grower.returncode == stop.returncode == 0 else 0

    try:
        for name, rate, runs in (("at 300 MiB/s", 300, 5), ("as fast as it can", 1e9, 20)):
            rates = [each for each in map(trial, [rate] * runs) if each]
            reached = f", at {statistics.median(rates):,.0f} MiB/s" if rates else ""
            yield (
                f"A program grows by half the limit, {name}",
                "nothing is killed",
                f"{len(rates)} of {runs} runs{reached}",
            )
    finally:
        while (group / "cgroup.procs").read_text():
            time.sleep(0.05)
        group.rmdir()


def status_field(status: Path, name: str) -> int:
    return sum(map(int, re.findall(rf"{name}:\s+(\d+)", status.read_text())))


def idle_server(bench: Bench) -> Iterator[Line]:
    def wake_ups(pid: int) -> int:
        return sum(status_field(file, "ctxt_switches") for file in Path(f"/proc/{pid}").glob("task/*/status"))

    with bench.server() as pid:
        time.sleep(0.5)
        before = wake_ups(pid)
        time.sleep(3)
        woken, resident = wake_ups(pid) - before, status_field(Path(f"/proc/{pid}/status"), "VmRSS")
    yield "Idle server", "under 10 MB, no CPU", f"{resident * 1024 / 1e6:.1f} MB, {woken} wake-ups in 3 s"


@contextlib.contextmanager
def bench_from_arguments(description: str, rows: int) -> Iterator[Bench]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=Path, metavar="CORPUS_DIR")
    parser.add_argument("--rows", type=int, default=rows, help="the corpus is repeated to this size")
    options = parser.parse_args()
    # A socket's path must be short, which TMPDIR may not be.
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory(dir="/tmp") as runtime:
        yield Bench(Path(folder), runtime, options.corpus, options.rows)


def main() -> None:
    with bench_from_arguments(__doc__, 2500) as bench:
        print("| Measure | Target | Measured |\n|---|---|---|")
        for measure in (first_epoch, four_processes, spill, short_rows, one_new_file, growth, idle_server):
            for line in measure(bench):
                print("|", " | ".join(line), "|", flush=True)


if __name__ == "__main__":
    main()
