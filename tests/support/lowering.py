"""Small torchvision datasets, and comparing what lowering makes of them with what they give themselves."""

import numpy as np
import pytest
import torch
from feedline import _lowering
from PIL import Image
from torch.utils.data import default_collate
from torchvision import datasets

from support.images import noise


def scene(height, width, seed=0):
    """Slopes that tell where a pixel was, under some grain, and with room for more contrast."""
    y, x = np.mgrid[:height, :width]
    slopes = np.stack([x / width, y / height, ((x // 5 + y // 7) % 2) * (1 - x / width)], 2)
    return (30 + 150 * slopes + noise(height, width, 3, seed=seed) // 7).astype(np.uint8)


def folder_of(root, images, transform=None, extension="png", **options):
    for number, pixels in enumerate(images):
        (root / str(number % 3)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / str(number % 3) / f"{number:03}.{extension}")
    return datasets.ImageFolder(root, transform, **options)


def in_memory(images, transform=None, kind=None, target_transform=None):
    """As its constructor would leave it, which insists on the real files."""
    images = np.array(images)
    is_grey = images.ndim == 3
    dataset = object.__new__(kind or (datasets.MNIST if is_grey else datasets.CIFAR10))
    targets = torch.arange(len(images)) % 7
    dataset.data, dataset.targets = (torch.tensor(images), targets) if is_grey else (images, targets.tolist())
    dataset.transform, dataset.target_transform = transform, target_transform
    return dataset


def rows(dataset, indices=None, cache=None):
    indices = list(range(len(dataset))) if indices is None else indices
    return list(_lowering.lower(dataset, cache).rows(indices, list(range(len(indices)))))


def is_native(dataset):
    return not any("as it is" in line for line in _lowering.explain(dataset, False))


def assert_alike(actual, expected, tolerance=0):
    """In type, mode, dtype and shape too."""
    assert type(actual) is type(expected)
    if isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_alike(*pair, tolerance)
        return
    if isinstance(expected, Image.Image):
        assert actual.mode == expected.mode
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol=0, atol=tolerance)


def assert_same_rows(dataset, tolerance=0):
    assert_alike(rows(dataset), [dataset[index] for index in range(len(dataset))], tolerance)


def assert_same_batches(dataset, batches, lowered=None):
    if lowered is None:
        lowered = _lowering.lower(dataset, None)
        assert lowered.is_whole
    expected = [default_collate([dataset[index] for index in batch]) for batch in batches]
    assert_alike(list(lowered.batches(batches, [[0] * len(batch) for batch in batches], 2)), expected)


@pytest.fixture(autouse=True)
def one_thread():
    """torch's threads spin on a busy machine, and these images are tiny."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
