#!/usr/bin/env python3
"""Windows against nanoGPT's get_batch, packing against Grain's, a huge file's start, and large mixes.

Run it with the Python of tests/engines, which has torch and Grain. Each speed is the median of a few rounds,
in which the two sides take turns.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import BUILD, job_command

sys.path.insert(0, str(BUILD / "python"))

VOCABULARY, PACKED_LENGTH, PACKED_BATCH, GRAIN_BINS = 50_257, 2048, 8, 128
HUGE_TOKENS = 10**11
# A small process of its own, since a child's peak memory starts at its parent's.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""


def rate(batches: Iterable[Any], seconds: float) -> float:
    """Batches a second. The time includes the start, and so nothing is prefetched for free."""
    start = time.perf_counter()
    for count, _ in enumerate(batches, 1):
        if (elapsed := time.perf_counter() - start) > seconds:
            return count / elapsed
    raise AssertionError("the batches must not end")


def compare(sides: list[Callable[[], Iterable[Any]]], tokens: int, options: argparse.Namespace) -> str:
    rounds = [[rate(side(), options.seconds) for side in sides] for _ in range(options.rounds)]
    ours, theirs = (statistics.median(each) * tokens / 1e6 for each in zip(*rounds, strict=True))
    return f"{ours:,.0f} | {theirs:,.1f} | {statistics.median(a / b for a, b in rounds):.1f}×"


def like_nanogpt(path: Path, length: int, batch_size: int) -> Iterator[Any]:
    """Its method: map the file anew, draw starts, and stack each window and its targets as int64."""
    import torch

    while True:
        tokens = np.memmap(path, np.uint16, "r")
        starts = torch.randint(len(tokens) - length, (batch_size,))
        yield [
            torch.stack(
                [torch.from_numpy(tokens[at + shift : at + shift + length].astype(np.int64)) for at in starts]
            )
            for shift in (0, 1)
        ]


def windows(path: Path, length: int, batch_size: int) -> Iterable[Any]:
    import feedline as ds

    data: ds.Dataset = ds.TokenDataset(path, length, with_targets=True).repeat()
    for column in ("tokens", "targets"):
        data = data.map(ds.transforms.TypeCast("int64"), column)
    return data.batch(batch_size).to_torch()


def packed(path: Path, method: str, in_sequence: bool) -> Any:
    """An endless repeat before it hides the documents' number, so that they are packed as they come."""
    import feedline as ds

    data: ds.Dataset = ds.TokenDataset(path)
    data = (
        data.repeat().pack(PACKED_LENGTH, method)
        if in_sequence
        else data.pack(PACKED_LENGTH, method).repeat()
    )
    return data.batch(PACKED_BATCH)


def packed_by_grain(documents: list[Any], method: str) -> Any:
    """From memory and without its threads, which is its fastest."""
    import grain

    rows = grain.MapDataset.source(documents).shuffle(0).repeat().to_iter_dataset(grain.ReadOptions(0, 0))
    pack = grain.experimental.ConcatThenSplitIterDataset
    if method == "best_fit":
        pack = partial(grain.experimental.BestFitPackIterDataset, num_packing_bins=GRAIN_BINS)
    return pack(rows, length_struct={"tokens": PACKED_LENGTH}).batch(PACKED_BATCH)


def write_corpus(path: Path, count: int) -> list[Any]:
    """Documents of 600 tokens on average. Grain's best fit takes none that is longer than a row."""
    import feedline as ds

    rng = np.random.default_rng(0)
    lengths = np.clip(rng.lognormal(6, 1, count), 1, PACKED_LENGTH).astype(int)
    lists = np.split(rng.integers(1, VOCABULARY, lengths.sum(), np.uint16), np.cumsum(lengths)[:-1])
    ds.GeneratorDataset([(each,) for each in lists], "tokens", shuffle=False).save(
        path, 1, "tokens", dtype="uint16"
    )
    return [{"tokens": each} for each in lists]


def report_speeds(folder: Path, options: argparse.Namespace) -> None:
    path = folder / "corpus.bin"
    documents = write_corpus(path, options.documents)
    print(
        "| Millions of tokens a second | feedline | Peer | Ratio | Fill of the rows |\n|---|--:|--:|--:|---|"
    )
    for length, size in (1024, 12), (256, 64):
        sides = [partial(side, path, length, size) for side in (windows, like_nanogpt)]
        speeds = compare([*sides], length * size, options)
        print(f"| Shuffled windows, {size} × {length}, against nanoGPT | {speeds} | |")
    for method, in_sequence in itertools.product(("concat", "best_fit"), (False, True)):
        ours, theirs = partial(packed, path, method, in_sequence), partial(packed_by_grain, documents, method)
        fills = [
            np.mean([batch[column] > 0 for batch in itertools.islice(side(), 256)])
            for side, column in ((ours, 1), (theirs, "tokens_segment_ids"))
        ]
        speeds = compare([ours, theirs], PACKED_LENGTH * PACKED_BATCH, options)
        name = f"`{method}`, {'in sequence' if in_sequence else 'lengths known'}, against Grain"
        print(f"| {name} | {speeds} | {fills[0]:.2%} against {fills[1]:.2%} |", flush=True)


def report_start(folder: Path) -> None:
    path, state = folder / "huge.bin", folder / "state"
    with open(path, "wb") as file:
        file.truncate(2 * HUGE_TOKENS)
    source = {"tokens": {"files": str(path), "dtype": "uint16", "length": PACKED_LENGTH}}
    job = {"source": source, "shuffle": True, "stages": [{"batch": PACKED_BATCH}]}
    print("\n| A sparse file of 100 billion tokens | Seconds | Peak MB |\n|---|--:|--:|")
    for name, option in ("First batch", "--save-state"), ("First batch after resuming at 90%", "--resume"):
        command = [
            sys.executable,
            "-S",
            "-c",
            MEASURE,
            *job_command(folder, job, "--stop-after", 1, option, state),
        ]
        seconds, megabytes = map(float, subprocess.check_output(command).split())
        print(f"| {name} | {seconds:.3f} | {megabytes:.0f} |")
        position = HUGE_TOKENS // PACKED_LENGTH * 9 // 10
        state.write_text(json.dumps({**json.loads(state.read_text()), "position": position}))


def report_mixes(folder: Path, rounds: int) -> None:
    """The parts are small and in memory, so that choosing among them is most of the work."""
    np.save(folder / "part.npy", np.arange(64))
    part = {"source": {"npy": {"x": str(folder / "part.npy")}}, "stages": ["repeat"]}
    rows = 2_000_000
    print("\n| Nanoseconds a row | 5 parts | 5,000 parts |\n|---|--:|--:|")
    for name in ("mix", "concat"):
        cells = []
        for count in (5, 5000):
            jobs = [{**part, "stages": [{"repeat": rows // 64 // count}]}] * count
            job = {"source": {name: {"jobs": jobs}}, "shuffle": name == "concat", "stages": [{"batch": 1024}]}
            command = job_command(folder, job, "--json", "--epochs", rounds, "--workers", 1)
            epochs = json.loads(subprocess.check_output(command))["epochs"]
            cells.append(statistics.median(1e9 * epoch["seconds"] / epoch["samples"] for epoch in epochs))
        print(f"| {'`mix`' if name == 'mix' else 'A shuffled `concat`'} | {cells[0]:.0f} | {cells[1]:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=200_000)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="feedline-bench-") as folder:
        report_speeds(Path(folder), options)
        report_start(Path(folder))
        report_mixes(Path(folder), options.rounds)


if __name__ == "__main__":
    main()
