"""mix_up_batch and cut_mix_batch. Each row has its own class, so a mixed label tells what was drawn."""

import numpy as np
import pytest
from support.images import arrays_source, noise

ROWS = 6
ONE_HOT = {"one_hot": {"num_classes": ROWS, "column": "index"}}


def job_of(feedline, images, *stages):
    source = arrays_source(feedline, images)
    source["tfrecord"]["with_index"] = True
    return {"source": source, "stages": list(stages)}


def mixed(feedline, images, stage, batches, before=()):
    """Images and labels, as [batch, row, ...]."""
    stages = [*before, ONE_HOT, {"batch": ROWS}, stage, {"repeat": batches}, {"batch": batches}]
    items = feedline.items(job_of(feedline, images, *stages))
    (images,), (labels,) = items["image"], items["index"]
    assert labels.dtype == np.float32
    np.testing.assert_allclose(labels.sum(-1), 1, atol=1e-6)
    return images, labels


def own_shares(labels):
    return np.diagonal(labels, axis1=1, axis2=2)


def distance(sample, reference):
    """Kolmogorov and Smirnov's statistic."""
    points = np.linspace(0.001, 0.999, 500)
    below = [np.searchsorted(np.sort(values.ravel()), points) / values.size for values in (sample, reference)]
    return np.abs(below[0] - below[1]).max()


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("uint8", 0.505), ("float16", 0.063), ("float32", 1e-4), ("float64", 1e-4)]
)
def test_mix_up_blends_images_as_it_blends_labels(feedline, dtype, tolerance):
    originals = noise(ROWS, 21, 19, 3)
    images, labels = mixed(feedline, originals, "mix_up_batch", 5, [{"type_cast": dtype}])
    assert images.dtype == dtype
    expected = np.einsum("bij,jhwc->bihwc", labels.astype(float), originals)
    assert np.abs(images - expected).max() <= tolerance
    assert ((labels > 0).sum(-1) == 2).all()
    assert (np.ptp(own_shares(labels), axis=1) == 0).all()


@pytest.mark.parametrize("alpha", [0.001, 0.2, 1, 8])
def test_mix_up_draws_its_share_from_a_beta_distribution(feedline, alpha):
    _, labels = mixed(feedline, noise(ROWS, 1, 1), {"mix_up_batch": alpha}, 4000)
    assert distance(own_shares(labels)[:, 0], np.random.default_rng(0).beta(alpha, alpha, 100_000)) < 0.03


def test_every_other_row_is_an_equally_likely_partner(feedline):
    _, labels = mixed(feedline, noise(ROWS, 1, 1), "mix_up_batch", 2000)
    counts = (labels > 0).sum(0)[~np.eye(ROWS, dtype=bool)]
    assert counts.min() > 330 and counts.max() < 470


@pytest.mark.parametrize(
    ("layout", "shape", "dtype"),
    [("NHWC", (9, 14, 3), "uint8"), ("NCHW", (3, 9, 14), "float32"), ("NCHW", (9, 14), "float16")],
)
def test_cut_mix_pastes_one_box_and_weighs_labels_by_its_area(feedline, layout, shape, dtype):
    originals = noise(*shape) // 2 + np.arange(ROWS, dtype=np.uint8).reshape(-1, *[1] * len(shape))
    images, labels = mixed(feedline, originals, {"cut_mix_batch": layout}, 20, [{"type_cast": dtype}])
    assert images.dtype == dtype
    came_from = (images - originals[0]).astype(int)
    if layout == "NHWC":
        came_from = np.moveaxis(came_from, -1, 2)
    came_from = came_from.reshape(20, ROWS, -1, 9, 14)
    assert (came_from == came_from[:, :, :1]).all()
    np.testing.assert_allclose(labels, np.eye(ROWS)[came_from].mean((2, 3, 4)), atol=1e-6)
    pasted = came_from[:, :, 0] != np.arange(ROWS)[:, None, None]
    assert pasted.any()
    assert (pasted == pasted.any(2, keepdims=True) & pasted.any(3, keepdims=True)).all()


def test_cut_mix_draws_boxes_as_the_paper_does(feedline):
    stage = {"cut_mix_batch": {"image_batch_format": "nhwc", "alpha": 0.5, "prob": 0.7}}
    _, labels = mixed(feedline, noise(ROWS, 20, 30), stage, 700)
    rng, count = np.random.default_rng(0), 100_000
    fraction, area = np.sqrt(1 - rng.beta(0.5, 0.5, count)), rng.random(count) < 0.7
    for size in (20, 30):
        centre, half = rng.integers(size, size=count), (fraction * size / 2).astype(int)
        area = area * (np.minimum(centre + half, size) - np.maximum(centre - half, 0)) / size
    assert distance(own_shares(labels), (1 - area).astype(np.float32)) < 0.03


def test_random_choice_picks_one_way_of_mixing_for_each_batch(feedline):
    originals = np.arange(ROWS, dtype=np.float32)[:, None, None] * np.ones((8, 8), np.float32)
    choice = {"random_choice": ["mix_up_batch", {"cut_mix_batch": "nhwc"}]}
    images, labels = mixed(feedline, originals, choice, 400)
    np.testing.assert_allclose(images.mean((2, 3)), labels @ np.arange(ROWS), atol=1e-5)
    was_cut = (images == images.round()).all((2, 3))
    assert (was_cut == was_cut[:, :1]).all() and 160 < was_cut[:, 0].sum() < 240
    job = job_of(feedline, originals, {"repeat": 9}, ONE_HOT, {"batch": 4}, choice)
    assert feedline.digests(job, "--workers", 1) == feedline.digests(job, "--workers", 3)


def test_a_batch_of_one_is_left_as_it_is(feedline):
    originals = noise(ROWS, 5, 5, 3)
    stages = [ONE_HOT, {"batch": 1}, "mix_up_batch", {"cut_mix_batch": "nhwc"}]
    items = feedline.items(job_of(feedline, originals, *stages))
    assert (np.concatenate(items["image"]) == originals).all()
    assert (np.concatenate(items["index"]) == np.eye(ROWS)).all()


def test_mixing_in_the_wrong_place_is_refused_with_the_fix(feedline):
    batch = {"batch": 2}
    for stages, words in [
        ([ONE_HOT, "mix_up_batch", batch], "move it after batch"),
        ([batch, {"cut_mix_batch": "nhwc"}], "add one_hot before it"),
        ([ONE_HOT, batch, batch, "mix_up_batch"], "before the second batch"),
        ([ONE_HOT, batch, {"mix_up_batch": {"columns": ["index", "image"]}}], "expected a batch of images"),
        ([ONE_HOT, {"type_cast": "int32"}, batch, "mix_up_batch"], "add type_cast"),
        ([ONE_HOT, batch, {"cut_mix_batch": "nchw"}], "set `image_batch_format: nhwc`"),
        ([ONE_HOT, "hwc2chw", batch, {"cut_mix_batch": "nhwc"}], "set `image_batch_format: nchw`"),
        ([ONE_HOT, batch, {"mix_up_batch": 0}], "must be at least"),
    ]:
        assert words in feedline.failure(job_of(feedline, noise(ROWS, 8, 8, 3), *stages), status=2)
