"""What all the peers share."""

import itertools
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BATCH = 64
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
SCALE, BIAS = [1 / s for s in STD], [-m / s for m, s in zip(MEAN, STD, strict=True)]

Pipeline = tuple[str, Iterator[Any]]  # version, endless (samples, labels, ...) batches


def folder_labels(files: list[str]) -> list[int]:
    names = [Path(file).parent.name for file in files]
    classes = sorted(set(names))
    return [classes.index(name) for name in names]


def index_batches(count: int, shuffle: bool) -> Iterator[list[int]]:
    """Endless epochs, so that no peer pays for an epoch boundary of this small corpus."""
    epochs = (random.sample(range(count), count) if shuffle else range(count) for _ in itertools.count())
    stream = itertools.chain.from_iterable(epochs)
    while True:
        yield list(itertools.islice(stream, BATCH))
