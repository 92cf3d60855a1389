"""Running colour ops, and judging what they draw."""

import numpy as np
from PIL import Image

from support.images import arrays_source, images


def photograph(data, number, size):
    """A real photograph, shrunk to (width, height)."""
    file = sorted((data / "imagenet").glob("*/*"))[number]
    return np.asarray(Image.open(file).convert("RGB").resize(size))


def draws(feedline, image, count, *stages):
    """What the stages make of one image in `count` tries, as one array."""
    (batch,) = images(
        feedline, arrays_source(feedline, [image]), [{"repeat": count}, *stages, {"batch": count}]
    )
    return batch


def assert_uniform(values, low, high):
    """Kolmogorov and Smirnov's test, at a level of one in a thousand."""
    shares = (np.sort(values) - low) / (high - low)
    assert np.abs(shares - (np.arange(len(shares)) + 0.5) / len(shares)).max() < 1.95 / len(shares) ** 0.5


def assert_frequencies(counts, chances):
    """Pearson's test, at four standard deviations."""
    expected = np.sum(counts) * np.asarray(chances) / np.sum(chances)
    freedom = len(expected) - 1
    assert ((np.asarray(counts) - expected) ** 2 / expected).sum() < freedom + 4 * (2 * freedom) ** 0.5


def assert_drawn_from(results, outcomes):
    """`outcomes` lists (image, chance). Each result must be one of them exactly, and about that often."""
    chances = {}
    for image, chance in outcomes:
        key = np.asarray(image).tobytes()
        chances[key] = chances.get(key, 0) + chance
    counts = {key: 0 for key, chance in chances.items() if chance > 0}
    for number, result in enumerate(results):
        assert result.tobytes() in counts, f"result {number} is none of the possible outcomes"
        counts[result.tobytes()] += 1
    assert_frequencies(list(counts.values()), [chances[key] for key in counts])
