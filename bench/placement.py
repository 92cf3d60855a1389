#!/usr/bin/env python3
"""Measure each way to keep photographs in the cache, and print a Markdown table.

CORPUS_DIR/jpeg/CLASS/ holds photographs. The error is that of the whole picture, against its own decoding.
"""

import resource
import sys
from typing import Any

import numpy as np
from common import BUILD

from cache import TO_256, TRAINING, Bench, bench_from_arguments

COMPARED, EPOCHS = 250, 4


def encoded(quality: int) -> list[Any]:
    return [{"encode_jpeg": {"quality": quality}}]


# The stages before the cache, those after it, and those that give the pictures to compare with.
WAYS: dict[str, tuple[list[Any], list[Any], list[Any] | None]] = {
    "Pixels": (["decode"], [], None),
    "Files": ([], ["decode"], None),
    **{f"JPEG of quality {q}": (["decode", *encoded(q)], ["decode"], ["decode"]) for q in (90, 75, 50)},
    "Pixels at 256": (TO_256, [], None),
    **{f"JPEG of quality {q} at 256": ([*TO_256, *encoded(q)], ["decode"], TO_256) for q in (90, 75)},
}


def error(bench: Bench, stages: list[Any], exact: list[Any]) -> str:
    sys.path.insert(0, str(BUILD / "python"))
    import feedline

    source = {"image_folder": str(bench.folder / "data")}
    sides = (feedline.load({"source": source, "stages": each}).take(COMPARED) for each in (stages, exact))
    differences = (ours[0].astype(np.float32) - theirs[0] for ours, theirs in zip(*sides, strict=True))
    means, squares = np.mean([(np.abs(each).mean(), np.square(each).mean()) for each in differences], axis=0)
    return f"{means:.1f}; {10 * np.log10(255**2 / squares):.0f} dB"


def cost(bench: Bench, stages: list[Any]) -> str:
    """Milliseconds of CPU for each row."""

    def seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = seconds()
    bench.seconds(stages, EPOCHS)
    return f"{1000 * (seconds() - before) / (EPOCHS * bench.rows):.2f}"


def main() -> None:
    with bench_from_arguments(__doc__, 500) as bench:
        print("| Kept | KB a row | Rows in the pixels' room | Mean error of 255; PSNR | CPU ms a row |")
        print("|---|---|---|---|---|")
        print(f"| Nothing | | | | {cost(bench, ['decode', *TRAINING])} |", flush=True)
        pixels = 0
        for name, (before, after, exact) in WAYS.items():
            with bench.server():
                stages = [*before, "cache", *after, *TRAINING]
                bench.seconds(stages)
                size, warm = bench.cache()["memory_bytes"], cost(bench, stages)
            pixels = pixels or size
            lost = error(bench, [*before, *after], exact) if exact else "0"
            print(f"| {name} | {size / bench.rows / 1000:.0f} | {pixels / size:.1f}× | {lost} | {warm} |")


if __name__ == "__main__":
    main()
