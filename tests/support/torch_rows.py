"""Datasets and comparisons for the tests of feedline.torch.DataLoader."""

import dataclasses
import random

import numpy as np
import torch
from torch.utils import data
from torchvision import tv_tensors


@dataclasses.dataclass
class Box:
    value: object


class Rows(data.Dataset):
    def __init__(self, make=lambda index: index, count=22):
        self.make, self.count = make, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


def assert_equal(got, want):
    assert type(got) is type(want)
    if isinstance(want, torch.Tensor):
        assert (got.dtype, got.shape, vars(got)) == (want.dtype, want.shape, vars(want))
        assert torch.equal(got.to_dense(), want.to_dense())
    elif isinstance(want, np.ndarray):
        np.testing.assert_array_equal(got, want, strict=True)
    elif isinstance(want, dict):
        assert_equal(list(got.items()), list(want.items()))
    elif isinstance(want, list | tuple):
        for pair in zip(got, want, strict=True):
            assert_equal(*pair)
    elif isinstance(want, Box):
        assert_equal(got.value, want.value)
    else:
        assert got == want


def large(index, dtype=torch.float32):
    return (torch.arange(3 * 80 * 80) % 251 + index).view(3, 80, 80).to(dtype)


def detection(index):
    boxes = tv_tensors.BoundingBoxes(torch.ones(index % 3, 4), format="XYXY", canvas_size=(9, index + 1))
    return tv_tensors.Image(large(index)), {"boxes": boxes, "sparse": torch.eye(3).to_sparse(), "id": index}


def seeded():
    return torch.Generator().manual_seed(9)


def draw(index):
    return torch.tensor([index, random.random(), np.random.rand(), torch.rand(1).item()], dtype=torch.float64)


def train(loader):
    rows = []
    for batch in loader:
        rows += batch.tolist()
        draw(0)
    return rows
