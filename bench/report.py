#!/usr/bin/env python3
"""Turn the results of compare.py into Markdown tables, and draw the chart."""

import argparse
import json
import math
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Rounds = list[dict[str, Any]]
Results = dict[str, dict[str, Rounds]]  # By workload and peer.
SPEED = "samples_per_s"


def load(path: Path) -> Results:
    results: Results = {}
    for run in map(json.loads, path.read_text().splitlines()):
        results.setdefault(run["workload"], {}).setdefault(run["peer"], []).append(run)
    return results


def median(rounds: Rounds, figure: str = SPEED) -> float:
    return float(statistics.median(run[figure] for run in rounds))


def is_ours(peer: str) -> bool:
    return peer.startswith("feedline")


def rivals(peers: dict[str, Rounds]) -> list[str]:
    """The fastest first."""
    return sorted(
        (name for name in peers if not is_ours(name) and name != "floor"),
        key=lambda name: -median(peers[name]),
    )


def comparisons(results: Results) -> Iterator[tuple[str, str, str]]:
    """Workload, one of ours, and what it is held against."""
    for workload, peers in results.items():
        for ours in filter(is_ours, peers):
            if ours in ("feedline", "feedline-noaa", "feedline-whole"):
                yield from ((workload, ours, rival) for rival in rivals(peers)[:1])
            elif "feedline" in peers:
                yield workload, ours, "feedline"
        if {"feedline", "floor"} <= peers.keys():
            yield workload, "feedline", "floor"


def ratio_table(results: Results) -> Iterator[str]:
    yield "| Workload | Ours | Samples/s | Against | Samples/s | Ratio | By round |"
    yield "|---|---|--:|---|--:|--:|---|"
    for workload, ours, other in comparisons(results):
        a, b = results[workload][ours], results[workload][other]
        ratios = [x[SPEED] / y[SPEED] for x, y in zip(a, b, strict=True)]
        yield (
            f"| `{workload}` | `{ours}` | {median(a):,.0f} | `{other}` | {median(b):,.0f} "
            f"| **{median(a) / median(b):.2f}×** | {min(ratios):.2f} to {max(ratios):.2f} |"
        )


def detail_table(results: Results) -> Iterator[str]:
    yield "| Workload | Loader | Samples/s | Spread | CPU µs a sample | Peak MB | First batch, s |"
    yield "|---|---|--:|--:|--:|--:|--:|"
    for workload, peers in results.items():
        for place, (peer, rounds) in enumerate(sorted(peers.items(), key=lambda item: -median(item[1]))):
            speeds = [run[SPEED] for run in rounds]
            yield (
                f"| {'' if place else f'`{workload}`'} | `{peer}` | {median(rounds):,.0f} "
                f"| {(max(speeds) - min(speeds)) / median(rounds):.0%} "
                f"| {float(f'''{1000 * median(rounds, 'cpu_ms_per_sample'):.3g}'''):,g} "
                f"| {median(rounds, 'peak_rss_mb'):,.0f} | {median(rounds, 'first_batch_s'):.2f} |"
            )


def markdown(results: Results) -> str:
    runs = [run for peers in results.values() for rounds in peers.values() for run in rounds]
    notes = ["Versions: " + "; ".join(sorted({run["version"] for run in runs})) + "."]
    if pauses := [run["paused_cpu_s"] for run in runs if run["paused_cpu_s"] is not None]:
        notes.append(f"While its consumer paused, feedline used at most {1000 * max(pauses):.2f} ms of CPU.")
    return "\n".join([*ratio_table(results), "", *detail_table(results), "", *notes])


def chart(results: Results) -> str:
    """Each workload's bar is to one scale, on which its fastest peer is 1. Bars begin at a half."""
    bars = [
        (workload, rival, median(peers["feedline"]) / median(peers[rival]))
        for workload, peers in results.items()
        for rival in rivals(peers)[:1]
    ]
    left, top, step, width = 130, 40, 24, 720
    unit, bottom = 450 / max(math.log2(2 * ratio) for _, _, ratio in bars), top + step * len(bars)
    title = "The speed of feedline, where the fastest peer (the line) is 1. The scale is logarithmic."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 10}" width="{width}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="22" font-weight="bold">{title}</text>',
    ]
    for number, (workload, rival, ratio) in enumerate(bars):
        y, length = top + step * number, unit * max(math.log2(2 * ratio), 0)
        parts += [
            f'<text x="{left - 8}" y="{y + 14}" text-anchor="end">{workload}</text>',
            f'<rect x="{left}" y="{y}" width="{length:.0f}" height="18" fill="#3b7dbd"/>',
            f'<text x="{left + max(length, unit) + 6:.0f}" y="{y + 14}">{ratio:.1f}× {rival}</text>',
        ]
    return "\n".join(
        [*parts, f'<path d="M{left + unit:.0f} {top - 6}V{bottom}" stroke="black"/>', "</svg>\n"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    options = parser.parse_args()
    results = load(options.results)
    print(markdown(results))
    if options.chart:
        options.chart.write_text(chart(results))


if __name__ == "__main__":
    main()
