"""Judging what random ops and samplers draw."""

import numpy as np

from support.images import arrays_source, images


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
    """Each count is within four standard deviations, and so are all together, by Pearson's test."""
    shares = np.asarray(chances) / np.sum(chances)
    expected = np.sum(counts) * shares
    assert len(counts) == len(shares) and expected.any()
    assert (np.abs(counts - expected) <= 4 * np.sqrt(expected * (1 - shares))).all()
    counts, expected = np.asarray(counts)[shares > 0], expected[shares > 0]
    freedom = len(expected) - 1
    assert ((counts - expected) ** 2 / expected).sum() < freedom + 4 * (2 * freedom) ** 0.5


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
