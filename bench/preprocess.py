#!/usr/bin/env python3
"""Time `feedline convert` against Pillow and `cat`, weigh it, and print a Markdown table (needs Pillow).

PHOTOS is any folder with JPEGs under it. They are repeated to make the datasets.
"""

import argparse
import itertools
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import FEEDLINE, jpegs_under
from PIL import Image

REPEATS = 3
PACKING_REPEATS = 9  # Both mostly fill the page cache, whose cost varies severalfold in a virtual machine.
CLASSES = 10
SHORT_SIDE, QUALITY = 256, 90
RESIZING = ["--resize", str(SHORT_SIDE), "--quality", str(QUALITY)]

Command = list[str | Path]


def shrink_one(paths: tuple[Path, Path]) -> None:
    with Image.open(paths[0]) as image:
        scale = SHORT_SIDE / min(image.size)
        size = (round(image.width * scale), round(image.height * scale))
        image.convert("RGB").resize(size, Image.Resampling.BILINEAR).save(paths[1], quality=QUALITY)


def shrink_with_pillow(source: Path, target: Path) -> None:
    """The script that feedline replaces."""
    for folder in source.iterdir():
        (target / folder.name).mkdir(parents=True)
    work = [(file, target / file.relative_to(source)) for file in source.glob("*/*")]
    with multiprocessing.Pool(len(os.sched_getaffinity(0))) as pool:
        pool.map(shrink_one, work, chunksize=16)


def make_dataset(photos: list[Path], folder: Path, rows: int) -> Path:
    """Links keep it small on disk, and in the page cache for every peer alike."""
    for number, photo in zip(range(rows), itertools.cycle(photos)):
        link = folder / f"class{number % CLASSES}" / f"{number:07}.jpg"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(photo)
    return folder


def seconds_of(command: Command, out: Path) -> float:
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def compare(ours: Command, theirs: Command, out: Path, repeats: int = REPEATS) -> tuple[float, float]:
    """The median seconds of each, taken in turns."""
    pairs = [(seconds_of(ours, out), seconds_of(theirs, out)) for _ in range(repeats)]
    return statistics.median(pair[0] for pair in pairs), statistics.median(pair[1] for pair in pairs)


def peak_megabytes(command: Command, out: Path) -> float:
    """GNU time starts the command, since a child of Python would count Python's own memory."""
    report = out.with_name("peak")
    seconds_of(["time", "--format", "%M", "--output", report, *command], out)
    return int(report.read_text()) * 1024 / 1e6


def measure(photos: list[Path], scratch: Path, rows: int) -> None:
    out = scratch / "out"
    small, large = (make_dataset(photos, scratch / f"data{count}", count) for count in (rows, 10 * rows))
    print("| Task | feedline | Peer | Ratio | Target |\n|---|---|---|---|---|")

    pillow: Command = [sys.executable, __file__, small, "--pillow", out]
    for kind, target in (("image_folder", out), ("tfrecord", out / "train")):
        ours, theirs = compare([FEEDLINE, "convert", small, target, "--to", kind, *RESIZING], pillow, out)
        print(
            f"| Resize to {SHORT_SIDE} and encode, to `{kind}` | {rows / ours:,.0f} images/s "
            f"| Pillow + `multiprocessing`: {rows / theirs:,.0f} "
            f"| {theirs / ours:.2f}× the rate | at least 2× |"
        )

    cat: Command = ["sh", "-c", 'find "$0" -type f -exec cat {} + > "$1"', large, out / "all"]
    ours, theirs = compare([FEEDLINE, "convert", large, out / "train"], cat, out, PACKING_REPEATS)
    print(
        f"| Pack {10 * rows:,} images | {ours:.2f} s | `cat`: {theirs:.2f} s | {ours / theirs:.2f}× the time "
        "| at most 2× |"
    )

    for task, options in (("packing", []), ("resizing", RESIZING)):
        less, more = (
            peak_megabytes([FEEDLINE, "convert", data, out / "train", *options], out)
            for data in (small, large)
        )
        print(
            f"| Peak memory, {task} {10 * rows:,} images | {more:.0f} MB | A tenth of them: {less:.0f} MB "
            f"| {more / less:.2f}× | under 200 MB, and about 1× |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, metavar="PHOTOS")
    parser.add_argument("--rows", type=int, default=1500, help="of the smaller dataset")
    parser.add_argument("--scratch", type=Path, help="where to write; by default the temporary folder")
    parser.add_argument("--pillow", type=Path, metavar="OUT", help="only run the peer, on an image folder")
    options = parser.parse_args()
    if options.pillow:
        shrink_with_pillow(options.photos, options.pillow)
        return
    originals = jpegs_under(options.photos)
    if not originals:
        parser.error(f"there are no JPEGs under {options.photos}")
    with tempfile.TemporaryDirectory(dir=options.scratch) as name:
        scratch = Path(name)
        chosen = enumerate(originals[: options.rows])
        photos = [shutil.copyfile(original, scratch / f"{number}.jpg") for number, original in chosen]
        measure(photos, scratch, options.rows)


if __name__ == "__main__":
    main()
