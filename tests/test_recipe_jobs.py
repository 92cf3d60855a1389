"""torchvision's ImageNet recipe and DINO's multi-crop from configs/, end to end on real photographs."""

import itertools

import numpy as np
import pytest
from support.programs import ROOT, load_dump

RECIPE, DINO = (ROOT / "configs" / f"{name}.yaml" for name in ("imagenet_trivial_augment", "dino_multi_crop"))
MEAN, STD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]]).reshape(2, 3, 1, 1)
PHOTOS = 12


@pytest.fixture(autouse=True)
def photos(data, tmp_path):
    """Each in a class of its own, where the ready jobs look for them."""
    for number, original in enumerate(sorted((data / "imagenet").glob("*/*"))[::12][:PHOTOS]):
        folder = tmp_path / "data" / "train" / f"class{number:02}"
        folder.mkdir(parents=True)
        (folder / original.name).symlink_to(original)


def delivered(feedline, job, *arguments):
    feedline.run(job.read_text() + "  - dump: out\n", *arguments)
    return load_dump(feedline.folder / "out")


def is_whole(levels):
    return np.abs(levels - levels.round()).max() < 1e-3


@pytest.mark.parametrize("job", [RECIPE, DINO], ids=["recipe", "dino"])
def test_a_recipe_has_one_digest_for_any_workers_kernels_and_fusion(feedline, job):
    batches = ("--set", "stages.batch.batch_size=5")
    expected = feedline.digests(job, *batches, "--workers", 1)
    for env in ({"FEEDLINE_SIMD": "none"}, {"FEEDLINE_SIMD": "avx2"}, {"FEEDLINE_FUSION": "none"}):
        assert feedline.digests(job, *batches, "--workers", 3, env=env) == expected


def test_the_imagenet_recipe_erases_some_images_and_mixes_each_batch_one_way(feedline):
    columns = delivered(feedline, RECIPE, "--epochs", 5, "--set", "stages.batch.batch_size=4")
    images, labels = np.stack(columns["image"]), np.stack(columns["label"])
    assert (images.dtype, images.shape) == (np.float32, (15, 4, 3, 176, 176))
    assert (labels.dtype, labels.shape) == (np.float32, (15, 4, 1000))
    np.testing.assert_allclose(labels.sum(-1), 1, rtol=1e-5)
    assert (labels > 0).sum(-1).max() == 2
    # Erasing leaves zeros, and CutMix only moves whole levels about. MixUp blends them.
    pasted = [is_whole((batch * STD + MEAN)[batch != 0]) for batch in images]
    assert 2 < sum(pasted) < 13
    assert (images == 0).all(axis=2).any()


def test_dino_gives_ten_different_views_of_each_photograph(feedline):
    columns = {name: batch for name, (batch,) in delivered(feedline, DINO).items()}
    assert sorted(columns.pop("label")) == list(range(PHOTOS))
    sizes = {"global_0": 224, "global_1": 224, **{f"local_{number}": 96 for number in range(8)}}
    assert {name: views.shape for name, views in columns.items()} == {
        name: (PHOTOS, 3, size, size) for name, size in sizes.items()
    }
    levels = [views * STD + MEAN for views in columns.values()]
    assert all(map(is_whole, levels))
    for first, second in itertools.combinations(levels, 2):
        assert first.shape != second.shape or (first != second).any(axis=(1, 2, 3)).all()
    grey = [np.ptp(view, axis=0).max() < 0.01 for views in levels for view in views]
    assert 0.08 < np.mean(grey) < 0.4
