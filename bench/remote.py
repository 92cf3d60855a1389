#!/usr/bin/env python3
"""Reading from a MinIO that answers each request 30 ms late, against the disk and against peers.

The server and the relay that delays it have one core, and the loaders another. All of it runs in a network
namespace that has only loopback, which takes root or `unshare -Ur`.
"""

import argparse
import contextlib
import importlib
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from common import BUILD, FEEDLINE, ROOT, jpegs_under
from environments import BENCH, TOOLS, python_with
from feedline_peer import job_text

CLASSES, SHARDS, RANKS, PEER_WORKERS = 10, 16, 8, 2
FOLDER = "one object for each image"
QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1", "LITDATA_DISABLE_VERSION_CHECK": "1"}


def by_feedline(output: str, photos: Path, out: Path, tools: Path) -> None:
    job = {
        "source": {"image_folder": str(photos)},
        "shuffle": True,
        "output": {output: {"path": str(out / "train"), "shards": SHARDS}},
    }
    (out.parent / "write.json").write_text(json.dumps(job))
    subprocess.run([FEEDLINE, "run", out.parent / "write.json"], check=True, capture_output=True)


def bare_tar(photos: Path, out: Path, tools: Path) -> None:
    by_feedline("webdataset", photos, out, tools)
    for index in out.glob("*.idx"):
        index.unlink()


def by_script(name: str, before: list[str], after: list[str], photos: Path, out: Path, tools: Path) -> None:
    command = [
        str(python_with("streaming", tools)),
        str(BENCH / name),
        *before,
        str(photos),
        str(out),
        *after,
    ]
    subprocess.run(command, check=True, stdout=sys.stderr)


class Format(NamedTuple):
    write: Callable[[Path, Path, Path], None] | None  # From the image folder. The third is --tools.
    source: str
    pattern: str
    share: float = 0.85  # The target: of the speed from disk.


FORMATS = {
    "tar": Format(bare_tar, "webdataset", "*.tar"),
    "indexed tar": Format(partial(by_feedline, "webdataset"), "webdataset", "*.tar"),
    "Parquet": Format(
        partial(by_script, "parquet_peers.py", [], [str(SHARDS), "plain"]), "parquet", "*.parquet"
    ),
    "Snappy Parquet": Format(
        partial(by_script, "parquet_peers.py", [], [str(SHARDS), "defaults"]), "parquet", "*.parquet"
    ),
    "TFRecord": Format(partial(by_feedline, "tfrecord"), "tfrecord", "*-of-*"),
    "MindRecord": Format(partial(by_feedline, "mindrecord"), "mindrecord", "train??"),
    FOLDER: Format(None, "image_folder", "", 0.8),
    "LitData": Format(partial(by_script, "streaming_peers.py", ["convert"], []), "", ""),
}
USUAL = ["tar", "Parquet", "TFRecord", "MindRecord", FOLDER]
PEERS = {"webdataset": "tar", "datasets": "Parquet", "litdata": "LitData"}


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path, bucket: Any, relay: Any, core: int) -> None:
        self.options, self.folder, self.bucket, self.relay = options, folder, bucket, relay
        self.pinned = ["taskset", "-c", str(core)]
        self.endpoint = f"http://127.0.0.1:{int(relay.stdout.readline())}"
        self.photos = folder / "photos"
        originals = jpegs_under(options.photos)
        for number in range(options.images):
            path = self.photos / f"class{number % CLASSES}" / f"{number:06}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(originals[number % len(originals)], path)

    @contextlib.contextmanager
    def stored(self, name: str) -> Iterator[tuple[Path, str]]:
        """The same files in a folder and in the bucket."""
        write = FORMATS[name].write
        local = self.folder / name.replace(" ", "-") if write else self.photos
        if write:
            local.mkdir()
            write(self.photos, local, self.options.tools)
        url = self.bucket.upload(local)
        os.sync()  # Or the disk would be busy while they are timed.
        yield local, url
        if write:
            shutil.rmtree(local)

    def traffic(self) -> tuple[int, int]:
        """The requests and bytes so far, by the relay's count."""
        print(file=self.relay.stdin, flush=True)
        requests, size = map(int, self.relay.stdout.readline().split())
        return requests, size

    def variables(self) -> dict[str, str]:
        """With a new home, so that no index is left from another run."""
        home = tempfile.mkdtemp(dir=self.folder)
        kept = {name: value for name, value in os.environ.items() if name in ("PATH", "LD_LIBRARY_PATH")}
        kept["AWS_DEFAULT_REGION"] = self.bucket.env["AWS_REGION"]  # The name that boto3 knows.
        return {**kept, **QUIET, **self.bucket.env, "AWS_ENDPOINT_URL": self.endpoint, "HOME": home}

    def start(
        self, text: str, source: Any, variables: dict[str, str], *arguments: str
    ) -> subprocess.Popen[str]:
        job = Path(tempfile.mkdtemp(dir=self.folder)) / "job.yaml"
        job.write_text(text)
        command = [
            str(FEEDLINE),
            "run",
            str(job),
            "--set",
            f"source={json.dumps(source)}",
            "--json",
            "--workers",
            "1",
        ]
        return subprocess.Popen(
            [*self.pinned, *command, *arguments], env=variables, stdout=subprocess.PIPE, text=True
        )

    def train(self, name: str, place: object, *arguments: str) -> float:
        """The seconds from the program's start to its end."""
        start, before = time.perf_counter(), os.times()
        report = report_of(
            self.start(job_text("train"), source_of(name, place), self.variables(), *arguments)
        )
        assert arguments or report["epochs"][0]["samples"] == self.options.images
        seconds, after = time.perf_counter() - start, os.times()
        user, system = (
            after.children_user - before.children_user,
            after.children_system - before.children_system,
        )
        print(f"{place}: {seconds:.2f} s, of CPU {user:.2f} user and {system:.2f} system", file=sys.stderr)
        return seconds


def source_of(name: str, place: object, copies: int = 1) -> dict[str, Any]:
    entry = FORMATS[name]
    return {entry.source: {"files": [f"{place}/{entry.pattern}"] * copies} if entry.write else str(place)}


def report_of(process: subprocess.Popen[str]) -> Any:
    output = process.communicate()[0]
    if process.returncode != 0:
        sys.exit(f"{process.args!r} failed")
    return json.loads(output.splitlines()[-1])


def speed(bench: Bench) -> None:
    print(
        "| First epoch of `train` from | Disk, images/s | Bucket | Share | Target | First batch | Requests |"
    )
    print("|---|---|---|---|---|---|---|")
    for name in bench.options.formats:
        with bench.stored(name) as (local, url):
            first, before = bench.train(name, url, "--stop-after", "1"), bench.traffic()
            pairs = [(bench.train(name, local), bench.train(name, url)) for _ in range(bench.options.rounds)]
        speeds = [f"{bench.options.images / median(seconds):.0f}" for seconds in zip(*pairs, strict=True)]
        shares = sorted(near / far for near, far in pairs)
        cells = [name, *speeds, f"{median(shares):.0%} ({shares[0]:.0%} to {shares[-1]:.0%})"]
        cells += [f"{FORMATS[name].share:.0%}", f"{first:.1f} s"]
        print(f"| {' | '.join(cells)} | {(bench.traffic()[0] - before[0]) // len(pairs)} |", flush=True)


def peers(bench: Bench) -> None:
    bench.bucket.publish()
    speeds, ours = {}, []
    for peer in bench.options.peers:
        name = PEERS[peer]
        with bench.stored(name) as (local, url):
            base = url.replace("s3:/", bench.endpoint) if peer == "webdataset" else url
            pattern = FORMATS[name].pattern
            files = [f"{base}/{file.name}" for file in sorted(local.glob(pattern))] if pattern else [url]
            command = [
                str(python_with("streaming", bench.options.tools)),
                str(BENCH / "streaming_peers.py"),
                peer,
            ]
            command = [*bench.pinned, *command, str(PEER_WORKERS), str(bench.options.seconds), *files]
            result = report_of(
                subprocess.Popen(command, env=bench.variables(), stdout=subprocess.PIPE, text=True)
            )
            speeds[result["version"]] = result["samples_per_s"]
            if pattern:
                ours.append((name, bench.options.images / bench.train(name, url)))
    print("| `train` from the bucket | Images/s | Of the fastest peer's | Target |\n|---|---|---|---|")
    for version, theirs in speeds.items():
        print(f"| {version} | {theirs:.0f} | | |")
    for name, own in ours:
        print(f"| feedline, {name} | {own:.0f} | {own / max(speeds.values()):.1f}× | 3× |")


def traffic(bench: Bench) -> None:
    def peak(name: str, url: str, copies: int) -> float:
        source = source_of(name, url, copies)
        if name == FOLDER and copies == 1:
            source = {"image_folder": {"path": url, "class_indexing": {"class0": 0}}}
        report = report_of(bench.start("source: {}\nshuffle: true\n", source, bench.variables(), "--profile"))
        return float(report["profile"]["peak_memory_bytes"]) / (1 << 20)

    # Not the files' sizes, since MindRecord's are mostly padding.
    size = sum(file.stat().st_size for file in bench.photos.glob("*/*"))
    print(f"| From | Bytes fetched by {RANKS} ranks | Target | Peak memory, MiB | At ten times the data |")
    print("|---|---|---|---|---|")
    for name in bench.options.formats:
        with bench.stored(name) as (_, url):
            before, variables = bench.traffic()[1], bench.variables()
            text = f"source: {{}}\nshuffle: true\nshard: {{num_shards: {RANKS}, shard_id: RANK}}\n"
            ranks = [
                bench.start(text.replace("RANK", str(rank)), source_of(name, url), variables)
                for rank in range(RANKS)
            ]
            rows = sum(report_of(rank)["epochs"][0]["samples"] for rank in ranks)
            assert 0 <= rows - bench.options.images < RANKS
            fetched = (bench.traffic()[1] - before) / size
            cells = [
                name,
                f"{fetched:.2f}×",
                "1.1×",
                *(f"{peak(name, url, copies):.0f}" for copies in (1, 10)),
            ]
        print(f"| {' | '.join(cells)} |", flush=True)


MEASURES = {"speed": (speed, 8000), "peers": (peers, 8000), "traffic": (traffic, 4000)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("photos", type=Path, help="a folder of JPEG photographs, at any depth")
    parser.add_argument("--images", type=int, help="how many copies of them make the dataset")
    parser.add_argument("--formats", nargs="+", choices=list(FORMATS)[:-1], default=USUAL)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--latency", type=int, default=30, help="in milliseconds")
    parser.add_argument("--rounds", type=int, default=3, help="of `speed`")
    parser.add_argument("--seconds", type=float, default=5.0, help="for each peer")
    parser.add_argument("--tools", type=Path, default=TOOLS)
    options = parser.parse_args()
    measure, images = MEASURES[options.measure]
    options.images = options.images or images
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2 or not jpegs_under(options.photos):
        parser.error("it needs two cores, and a folder with JPEG files")
    python_with("streaming", options.tools)
    program = subprocess.check_output(["make", "--silent", "minio"], cwd=ROOT, text=True).splitlines()[-1]
    subprocess.run(["cmake", "--build", BUILD, "--target", "delay"], check=True, stdout=sys.stderr)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    sys.path.append(str(ROOT / "tests"))
    buckets, network = map(importlib.import_module, ("support.buckets", "support.network"))
    with tempfile.TemporaryDirectory(prefix="feedline-bench-") as folder, network.Network().entered():
        pinned = ["taskset", "-c", str(cores[0])]
        server = buckets.Minio(program, Path(folder), pinned)
        try:
            command = [*pinned, str(BUILD / "bin" / "delay"), str(server.port), str(options.latency)]
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as relay:
                measure(Bench(options, Path(folder), server.new_bucket(), relay, cores[1]))
        finally:
            server.stop()


if __name__ == "__main__":
    main()
