"""auto_cache() among Python's steps."""

import feedline as ds
import numpy as np
import pytest
from feedline import transforms, vision
from support.datasets import photo_folder

pytestmark = pytest.mark.usefixtures("server")


def passes(data, count=2):
    return [[[column.tolist() for column in row] for row in iter(data)] for _ in range(count)]


def misses(data):
    return [epoch["cache"]["misses"] for epoch in data.stats()["epochs"]]


def hits(data):
    return data.stats()["epochs"][-1]["cache"]["memory_hits"]


@pytest.mark.parametrize("where", range(4))
def test_it_covers_the_whole_pipeline_wherever_it_is_called(tmp_path, where):
    folder = photo_folder(tmp_path / "photos")
    steps = [
        lambda data: data.map([vision.Decode(), vision.Resize(12)]),
        lambda data: data.map(vision.RandomCrop(8)),
        lambda data: data.shard(2, 1).batch(2),
    ]
    plain, cached = ds.ImageFolderDataset(folder), ds.ImageFolderDataset(folder)
    for step in steps:
        plain = step(plain)
    for step in [*steps[:where], ds.Dataset.auto_cache, *steps[where:]]:
        cached = step(cached)
    assert len(cached) == len(plain) and passes(cached) == passes(plain)
    named = ds.ImageFolderDataset(folder).map([vision.Decode(), vision.Resize(12)]).cache()
    assert passes(named, 1) and hits(named) >= sum(misses(cached)) > 0
    assert cached.state_dict() == plain.state_dict() and "\ncache: auto\n" in cached.to_yaml()


@pytest.mark.filterwarnings("ignore:the cache .* nearly matches")
def test_it_follows_only_functions_with_a_version_and_tells_them_apart():
    def make(k, drawn):
        data = ds.NumpySlicesDataset(np.arange(40), shuffle=False).auto_cache()
        data = data.map(transforms.not_random(lambda x: x * k, 1))
        return data.map(lambda x: drawn.append(x) or x + 1)

    for k, cold in (2, 40), (3, 40), (2, 0):
        drawn = []
        data = make(k, drawn)
        assert passes(data) == [[[k * each + 1] for each in range(40)]] * 2
        assert misses(data) == [cold, 0] and len(drawn) == 80


class Counted:
    calls = 0

    def __len__(self):
        return 40

    def __getitem__(self, index):
        self.calls += 1
        return index


def test_a_source_is_cached_with_a_version_and_otherwise_left_alone():
    for version, calls in (None, 80), (1, 40):
        source = Counted()
        data = ds.GeneratorDataset(source, "x", shuffle=False).auto_cache(version=version)
        assert passes(data) == [[[each] for each in range(40)]] * 2 and source.calls == calls


def test_rows_are_sized_once_and_not_for_each_pass():
    source = Counted()
    data = ds.GeneratorDataset(source, "x").map(np.square).auto_cache(version=1)
    assert len(data) == 40 and source.calls == 0
    passes(data, 3)
    assert misses(data) == [40, 0, 0] and source.calls == 40 + 16


@pytest.mark.parametrize(
    "make",
    [
        lambda: ds.NumpySlicesDataset(np.arange(8)).map(transforms.TypeCast("int8")),
        lambda: ds.NumpySlicesDataset(np.arange(8)).map(lambda x, rng: x + rng.integers(99)),
        lambda: ds.GeneratorDataset(lambda: iter(range(8)), "x"),
        lambda: ds.GeneratorDataset(list(range(8)), "x", batch_sampler=[[0, 1], [5, 2]]),
    ],
    ids=["arrays", "rng", "generator", "batch_sampler"],
)
def test_what_it_cannot_or_need_not_keep_runs_uncached(make):
    data = make().auto_cache(version=1)
    assert passes(data) == passes(make()) and misses(data) == [0, 0] and hits(data) == 0


def test_the_parts_of_a_sum_keep_theirs(tmp_path):
    folder = photo_folder(tmp_path / "photos")

    def part():
        return ds.ImageFolderDataset(folder).map([vision.Decode(), vision.RandomHorizontalFlip()])

    plain, cached = part() + part() + part(), (part() + part()).auto_cache() + part()
    assert passes(cached) == passes(plain) and hits(cached) == 2 * len(part())
    assert cached.state_dict() == plain.state_dict()
